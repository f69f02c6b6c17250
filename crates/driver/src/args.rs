//! The options of the command line, other than those that come from the tables.
//!
//! A language, form or action keeps its own options in a `clap::Args` struct, flattened into [`Args`].

use std::fmt;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use lxopt_pass::{FpMode, Settings, Target};

/// Restructures loop nests for caches, vector units and threads, and says what it did and why.
#[derive(Debug, clap::Parser)]
#[command(name = "lxopt", version, args_override_self = true)]
pub struct Args {
    /// The input; `-` is standard input
    #[arg(default_value = "-", hide_default_value = true)]
    pub file: PathBuf,

    /// Write the result to this file, which a failed run leaves untouched
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,

    /// The language of the input [default: by its extension, else ir]
    #[arg(long, value_name = "LANGUAGE", value_parser = crate::input::parser())]
    pub input: Option<&'static crate::Language>,

    /// The form of the result [default: the language of the input]
    #[arg(long, value_name = "FORM", value_parser = crate::emit::parser())]
    pub emit: Option<&'static crate::Form>,

    /// What may be done to floating-point operations
    #[arg(long, value_name = "MODE", default_value = "strict", value_parser = fp_parser())]
    pub fp: FpMode,

    /// The machine to tune for: host, avx512, avx2, sse2 or neon, then overrides as in 'avx512,l2=1M,threads=8'
    #[arg(long, env = "LXOPT_TARGET", hide_env_values = true, default_value = "host")]
    pub target: Target,

    /// The most memory for the arrays that passes add; sizes that need more run without them
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(i64).range(0..))]
    pub memory_limit: Option<i64>,

    /// The value of a scalar argument, for reports and runs
    #[arg(long = "param", value_name = "NAME=VALUE", value_delimiter = ',', value_parser = parse_param)]
    pub params: Vec<(String, Number)>,

    /// Give the reason for each decision
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    pub(crate) remarks: Option<RemarkFormat>,

    /// Write a page that shows the result, the remarks, and each nest's dependences, matrices and iteration space
    #[arg(long, value_name = "OUT.html", conflicts_with = "split_input_file")]
    pub report: Option<PathBuf>,

    /// Print the IR after each pass
    #[arg(long, alias = "mlir-print-ir-after-all")]
    pub print_ir_after_all: bool,

    /// Show the time that each pass took
    #[arg(long, alias = "mlir-timing")]
    pub timing: bool,

    /// Treat each part between `// -----` lines as an input of its own
    #[arg(long)]
    pub split_input_file: bool,

    /// Require exactly the diagnostics that `expected-error {{text}}` comments and the like describe
    #[arg(long)]
    pub verify_diagnostics: bool,

    /// List the passes and pipelines, and exit
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    pub(crate) list_passes: Option<ListFormat>,

    /// Print the target with every key, and exit
    #[arg(long)]
    pub(crate) print_target: bool,

    /// Print a completion script for this shell, and exit
    #[arg(long, value_name = "SHELL")]
    pub(crate) completions: Option<clap_complete::Shell>,

    #[command(flatten)]
    pub(crate) running: crate::execute::RunArgs,

    #[command(flatten)]
    pub(crate) c: crate::input::c::CArgs,

    #[command(flatten)]
    pub(crate) fortran: crate::input::fortran::FortranArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum RemarkFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum ListFormat {
    Text,
    Markdown,
}

/// The value of a `--param`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Written as an integer.
    Int(i64),
    /// Written with a point or an exponent.
    Float(f64),
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// The spellings of `--fp`.
pub(crate) const FP_MODES: [(&str, FpMode); 3] = [
    ("strict", FpMode::Strict),
    ("contract", FpMode::Contract),
    ("reassociate", FpMode::Reassociate),
];

impl Args {
    pub(crate) fn settings(&self) -> Settings {
        let integers = self.params.iter().filter_map(|(name, value)| match value {
            Number::Int(value) => Some((name.clone(), *value)),
            Number::Float(_) => None,
        });
        Settings {
            target: self.target.clone(),
            fp: self.fp,
            memory_limit: self.memory_limit,
            params: integers.collect(),
        }
    }
}

/// Reads the name of one of `choices` as its value.
pub(crate) fn one_of<T: Copy + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = (clap::builder::PossibleValue, T)>,
) -> impl TypedValueParser<Value = T> {
    let choices: Vec<_> = choices.into_iter().collect();
    PossibleValuesParser::new(choices.iter().map(|(name, _)| name.clone())).map(move |given| {
        let choice = choices.iter().find(|(name, _)| name.get_name() == given);
        choice.expect("clap has checked the name").1
    })
}

fn fp_parser() -> impl TypedValueParser<Value = FpMode> {
    one_of(FP_MODES.map(|(name, mode)| (name.into(), mode)))
}

fn parse_param(text: &str) -> Result<(String, Number), String> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    let is_whole = value.trim_start_matches(['+', '-']).bytes().all(|byte| byte.is_ascii_digit());
    let number = if is_whole {
        value.parse().map(Number::Int).ok()
    } else {
        value.parse().map(Number::Float).ok()
    };
    Ok((name.into(), number.ok_or(format!("'{value}' is not a 64-bit number"))?))
}
