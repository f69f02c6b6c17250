//! Reads the loop nests of a C file as IR functions, and writes the transformed ones back.
//!
//! ```text
//! clang    libclang → `ast` (functions as plain data), `text` (tokens, directives, macros), `flow` (liveness)
//! find     picks the longest runs of statements that `lower` can translate: the regions
//! write    puts `if (guard) kernel(…); else { original }` in place of each region that changed
//! ```
//!
//! `docs/c-input.md` says what is modelled.

mod as_read;
mod ast;
mod cell;
mod clang;
mod find;
mod flags;
mod flow;
mod lower;
mod pragma;
mod region;
mod rounding;
mod self_check;
mod small;
mod text;
mod write;

use itertools::Itertools;
use lxopt_ir::{Diagnostic, Module};

pub use flags::{flags_for_parsing, flags_from_database, takes_value};
pub use write::WriteOptions;

/// How to read a file.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What a C compiler would be given, such as `-I` and `-D`.
    pub flags: Vec<String>,
    /// If not empty, the only functions to look at.
    pub only: Vec<String>,
    /// Functions to leave alone.
    pub skip: Vec<String>,
    /// Other C files of the program, whose functions may be inlined.
    pub libraries: Vec<String>,
}

/// Why a file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The library that parses C is missing.
    #[error(
        "C input needs libclang 17 or later: install it (Debian: 'apt install libclang1-22 libclang-common-22-dev'), or set LIBCLANG_PATH to its directory"
    )]
    NoLibrary,
    /// libclang would not start.
    #[error("libclang does not accept these compiler flags")]
    Flags,
    /// The file has errors.
    #[error("the file does not compile")]
    DoesNotCompile(Vec<ClangMessage>),
    /// A pragma is wrong.
    #[error(transparent)]
    Located(#[from] Diagnostic),
    /// A compilation database is malformed, or does not list the file.
    #[error("{0}")]
    Database(String),
    /// One of [`Options::libraries`] cannot be read, or does not compile.
    #[error("{0}")]
    Library(String),
}

/// One of clang's errors or notes.
#[derive(Debug)]
pub struct ClangMessage {
    /// The line that clang would print.
    pub text: String,
    /// The byte that it is about, if that is in the file itself.
    pub offset: Option<usize>,
}

/// A C file and its regions.
pub struct File {
    source: String,
    /// Starts every name that is added to the file, and occurs nowhere in it.
    prefix: String,
    hosts: Vec<region::Outlined>,
    /// Warnings, and the reasons why loops stay as they are.
    pub diagnostics: Vec<Diagnostic>,
}

impl File {
    /// Parses `source`, which is at `path` as far as `#include` is concerned.
    pub fn read(source: &str, path: &str, options: &Options) -> Result<Self, Error> {
        let (unit, text) = clang::parse(source, path, &options.flags)?;
        let borrow = |unit, library: &String| clang::borrow(unit, library, &options.flags);
        let unit = options.libraries.iter().try_fold(unit, borrow)?;
        let prefixes = (1..)
            .map(|number| if number == 1 { "lxopt_".into() } else { format!("lxopt{number}_") });
        let prefix =
            prefixes.into_iter().find(|prefix| !source.contains(prefix)).unwrap_or_default();
        let (hosts, diagnostics) = find::regions(&unit, &text, options, &prefix)?;
        Ok(Self { source: source.into(), prefix, hosts, diagnostics })
    }

    /// One function for each region.
    pub fn module(&self) -> Module {
        let regions = self.hosts.iter().flat_map(|host| &host.sites).map(|site| &site.region);
        let externs = regions.clone().flat_map(|region| region.externs.clone());
        Module {
            externs: externs.unique_by(|declared| declared.name.clone()).collect(),
            functions: regions.map(|region| region.kernel.function.clone()).collect(),
        }
    }
}
