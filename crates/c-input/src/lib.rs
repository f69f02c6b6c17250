//! Reads the loop nests of a C file as IR functions, and writes the transformed ones back.
//!
//! ```text
//! clang    libclang → `ast` (functions as plain data), `text` (tokens, directives, macros), `flow` (liveness)
//! find     picks the longest runs of statements that `lower` can translate: the regions
//! stamp    lets other files test, when they run, that a function which they inlined is the one defined here
//! write    puts `if (guard) kernel(…); else { original }` in place of each region that changed, as `dispatch` spells it
//! ```
//!
//! `docs/c-input.md` says what is modelled.

mod as_read;
mod ast;
mod cell;
mod clang;
mod dispatch;
mod find;
mod fingerprint;
mod flags;
mod flow;
mod host;
mod lower;
mod pragma;
mod region;
mod rounding;
mod self_check;
mod small;
mod stamp;
mod text;
mod write;

use itertools::Itertools;
use lxopt_ir::{Diagnostic, Module};

pub use flags::{flags_for_parsing, flags_from_database, takes_value};
pub use write::WriteOptions;

/// How to read a file.
#[derive(Default)]
pub struct Options {
    /// What a C compiler would be given, such as `-I` and `-D`.
    pub flags: Vec<String>,
    /// If not empty, the only functions to look at.
    pub only: Vec<String>,
    /// Functions to leave alone.
    pub skip: Vec<String>,
    /// Other C files of the program, whose functions may be inlined.
    pub libraries: Vec<String>,
    /// If given, the file stamps its small functions, and inlines those of its siblings behind a test of their stamps.
    pub siblings: Option<Box<FindSiblings>>,
}

/// Gives the files that may define some of these functions.
pub type FindSiblings = dyn Fn(&[&str]) -> Vec<OtherFile>;

/// Another C file, which may lend functions.
pub struct OtherFile {
    /// Where it is, as far as `#include` is concerned.
    pub path: String,
    /// Its contents.
    pub text: String,
}

impl Options {
    /// Whether `only` and `skip` leave a function to look at, and it is not one that an earlier run added.
    fn picks(&self, function: &String) -> bool {
        (self.only.is_empty() || self.only.contains(function))
            && !self.skip.contains(function)
            && !function.starts_with("lxopt")
    }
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
    stamps: Vec<stamp::Stamp>,
    /// Warnings, and the reasons why loops stay as they are.
    pub diagnostics: Vec<Diagnostic>,
}

impl File {
    /// Parses `source`, which is at `path` as far as `#include` is concerned.
    pub fn read(source: &str, path: &str, options: &Options) -> Result<Self, Error> {
        let (unit, text) = clang::parse(source, path, options)?;
        let prefixes = (1..)
            .map(|number| if number == 1 { "lxopt_".into() } else { format!("lxopt{number}_") });
        let prefix =
            prefixes.into_iter().find(|prefix| !source.contains(prefix)).unwrap_or_default();
        let (hosts, diagnostics) = find::regions(&unit, &text, options, &prefix)?;
        let stamps = host::stamps(&unit, &text, options, &prefix);
        Ok(Self { source: source.into(), prefix, hosts, stamps, diagnostics })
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
