//! The command line.

use std::path::PathBuf;

use clap::ValueEnum;

use crate::sizes::Sizes;

const SIZES: [&str; 5] = ["MINI", "SMALL", "MEDIUM", "LARGE", "EXTRALARGE"];

/// Times lxopt against gcc, clang, Polly and Pluto, after checking each result.
#[derive(Debug, clap::Parser)]
pub struct Options {
    /// Only the kernels whose name contains one of these
    pub filters: Vec<String>,

    /// What lxopt may do to floating-point operations; the peers always contract
    #[arg(long, default_value = "contract")]
    pub fp: Fp,

    /// Only these peers [default: all that are installed]
    #[arg(long, value_delimiter = ',')]
    pub peers: Vec<Peer>,

    /// How kernels go through lxopt; the first gives the headline
    #[arg(long = "route", value_delimiter = ',', default_value = "source")]
    pub routes: Vec<Route>,

    #[command(flatten)]
    pub sizes: Sizes,

    /// Take the least time of this many runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: u32,

    /// Stop any build or run after this many seconds
    #[arg(long, default_value_t = 120.0, value_parser = positive)]
    pub timeout: f64,

    /// Stop a peer once it has taken half as long again as the best peer, and a second more
    #[arg(long)]
    pub hurry: bool,

    /// Reuse the peers' times from earlier runs, marked with '~'
    #[arg(long)]
    pub reuse_peers: bool,

    /// Time this PolyBench/C 4.2 tree instead of the project's kernels
    #[arg(long, value_name = "DIR")]
    pub polybench: Option<PathBuf>,

    /// The size at which PolyBench is timed
    #[arg(long, default_value = "LARGE", value_parser = SIZES, requires = "polybench")]
    pub size: String,

    /// Declare PolyBench's arrays with sizes that are known only at run time
    #[arg(long, requires = "polybench")]
    pub variable_arrays: bool,

    /// The size at which PolyBench is checked
    #[arg(long, default_value = "MEDIUM", value_parser = SIZES, requires = "polybench")]
    pub check_size: String,

    /// The lxopt to run [default: the one beside this program]
    #[arg(long, value_name = "FILE")]
    pub lxopt: Option<PathBuf>,

    /// Its passes and options
    #[arg(long, value_name = "FLAGS", default_value = "-O3", allow_hyphen_values = true)]
    pub lxopt_flags: String,

    /// The folder of kernels
    #[arg(long, value_name = "DIR", default_value = "bench/kernels")]
    pub kernels: PathBuf,

    /// Where the builds, the table and the plot go
    #[arg(long, value_name = "DIR", default_value = "target/bench")]
    pub out: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Fp {
    Strict,
    Contract,
    Reassociate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Peer {
    Gcc,
    Clang,
    Polly,
    Pluto,
    /// A yardstick for the matrix products, never counted as the best peer
    Openblas,
    /// lxopt alone
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Route {
    /// `ir` for a kernel that has IR, and otherwise `c`
    Source,
    /// C to C
    C,
    /// IR to C
    Ir,
    /// IR to an object file, through MLIR
    Obj,
}

impl Options {
    pub fn selects(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
    }

    /// What a reader of the results must know of how they were taken.
    pub fn conditions(&self) -> String {
        let size = match self.polybench {
            Some(_) => format!("{}, {}", self.size, self.sizes),
            None => self.sizes.to_string(),
        };
        format!(
            "lxopt {} --fp={}, {size}, best of {}",
            self.lxopt_flags,
            name_of(self.fp),
            self.runs
        )
    }
}

/// How the command line spells `value`.
pub fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value > 0.0)
        .ok_or("expected a positive number")
}
