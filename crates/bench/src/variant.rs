//! The ways to build a kernel. A column of the table shows the best of its variants.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::options::{Fp, Options, Peer, Route, name_of};
use crate::process;
use crate::program::{KERNEL_IR, OPENBLAS_C, Program};

const POLLY: &str = "-mllvm -polly -mllvm -polly-vectorizer=stripmine";
const POLLY_THREADS: &str = "-mllvm -polly-parallel -mllvm -polly-omp-backend=LLVM";

#[derive(Clone, Debug, Hash)]
pub struct Variant {
    pub column: String,
    /// Unique, and fit to be a file name.
    pub label: String,
    pub role: Role,
    pub source: Source,
    pub compiler: PathBuf,
    /// Beyond those that all share.
    pub flags: String,
    pub fp: Fp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Lxopt,
    Peer,
    /// Shown beside the peers, but not one of them.
    Yardstick,
}

/// What the C compiler is given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Plain,
    Openblas,
    Lxopt { command: Vec<String>, route: Route },
    Pluto { polycc: PathBuf, unroll_and_jam: bool },
}

impl Variant {
    /// The kernel as it is written, under gcc.
    pub fn plain(label: &str, fp: Fp) -> Self {
        Self {
            column: label.into(),
            label: label.into(),
            role: Role::Peer,
            source: Source::Plain,
            compiler: "gcc".into(),
            flags: String::new(),
            fp,
        }
    }

    pub fn applies_to(&self, program: &Program) -> bool {
        match self.source {
            Source::Openblas => program.has(OPENBLAS_C),
            Source::Lxopt { route: Route::Ir | Route::Obj, .. } => program.has(KERNEL_IR),
            _ => true,
        }
    }

    /// Another variant of the same column.
    fn with(&self, suffix: &str, flags: &str) -> Self {
        Self {
            label: format!("{}-{suffix}", self.label),
            flags: format!("{} {flags}", self.flags),
            ..self.clone()
        }
    }
}

/// The variants that were asked for and are installed. The first gives the headline.
pub fn available(options: &Options) -> Result<Vec<Variant>> {
    let gcc = process::find(&["gcc"]).context("gcc is not on PATH")?;
    let clang = process::find(&["clang-22", "clang"]).context("clang is not on PATH")?;
    let compilers = [("gcc", gcc.as_path()), ("clang", clang.as_path())];
    let mut variants = lxopt(options, &compilers)?;
    for peer in [Peer::Gcc, Peer::Clang, Peer::Polly, Peer::Pluto, Peer::Openblas] {
        let is_named = options.peers.contains(&peer);
        if is_named || options.peers.is_empty() {
            match of_peer(peer, &compilers) {
                Ok(found) => variants.extend(found),
                Err(error) if is_named => return Err(error),
                Err(error) => eprintln!("Leaving out {}: {error:#}", name_of(peer)),
            }
        }
    }
    Ok(variants)
}

fn lxopt(options: &Options, compilers: &[(&str, &Path); 2]) -> Result<Vec<Variant>> {
    let binary = match &options.lxopt {
        Some(path) => std::path::absolute(path)?,
        None => std::env::current_exe()?.with_file_name("lxopt"),
    };
    ensure!(binary.is_file(), "'{}' does not exist: build it, or give --lxopt", binary.display());
    let mut command =
        shlex::split(&options.lxopt_flags).context("--lxopt-flags has an open quote")?;
    command.insert(0, binary.to_string_lossy().into());
    let mut variants = Vec::new();
    for &route in options.routes.iter().unique() {
        // An object file is only linked, and it calls LLVM's OpenMP library.
        for (name, compiler) in &compilers[usize::from(route == Route::Obj)..] {
            let label = match route {
                Route::Source => format!("lxopt+{name}"),
                Route::Obj => "lxopt-obj".into(),
                _ => format!("lxopt-{}+{name}", name_of(route)),
            };
            let source = Source::Lxopt { command: command.clone(), route };
            variants.push(Variant {
                role: Role::Lxopt,
                source,
                compiler: compiler.into(),
                ..Variant::plain(&label, options.fp)
            });
        }
    }
    Ok(variants)
}

fn of_peer(peer: Peer, compilers: &[(&str, &Path); 2]) -> Result<Vec<Variant>> {
    let under = |compiler: &Path| Variant {
        compiler: compiler.into(),
        ..Variant::plain(&name_of(peer), Fp::Contract)
    };
    let [gcc, clang] = compilers.map(|(_, compiler)| under(compiler));
    Ok(match peer {
        Peer::Gcc if cfg!(target_arch = "x86_64") => {
            vec![gcc.with("512", "-mprefer-vector-width=512"), gcc]
        }
        Peer::Gcc => vec![gcc],
        Peer::Clang => vec![clang],
        Peer::Polly => {
            let serial = Variant { flags: POLLY.into(), ..clang };
            probe(&serial, "-c")?;
            vec![serial.with("parallel", POLLY_THREADS), serial]
        }
        Peer::Pluto => {
            let polycc = process::find(&["polycc"]).context("polycc is not on PATH")?;
            let variant = |((name, compiler), unroll_and_jam): (&(&str, &Path), bool)| Variant {
                label: format!("pluto{}+{name}", if unroll_and_jam { "" } else { "-nounrolljam" }),
                source: Source::Pluto { polycc: polycc.clone(), unroll_and_jam },
                ..under(compiler)
            };
            compilers.iter().cartesian_product([true, false]).map(variant).collect()
        }
        Peer::Openblas => {
            let blas = Variant {
                role: Role::Yardstick,
                source: Source::Openblas,
                flags: "-lopenblas".into(),
                ..gcc
            };
            probe(&blas, "-shared")?;
            vec![blas]
        }
        Peer::None => Vec::new(),
    })
}

/// Checks that the compiler takes the variant's flags, on an empty file.
fn probe(variant: &Variant, mode: &str) -> Result<()> {
    let compiler = variant.compiler.to_string_lossy();
    let words = [&compiler, mode, "-xc", "/dev/null", "-o", "/dev/null"];
    let words = words.into_iter().chain(variant.flags.split_whitespace()).collect_vec();
    process::run(&words, Path::new("."), 60.0).map(drop)
}
