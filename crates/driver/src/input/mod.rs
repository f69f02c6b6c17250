//! The input languages. Each is a file here and a line in [`LANGUAGES`].

pub(crate) mod c;
mod depth;
pub(crate) mod fortran;
mod ir;
#[cfg(feature = "mlir")]
pub(crate) mod mlir;
#[cfg(not(feature = "mlir"))]
#[path = "without_mlir.rs"]
mod mlir;
mod siblings;

use std::path::Path;

use anyhow::Result;
use clap::builder::TypedValueParser;
use lxopt_ir::Module;

use crate::Session;

/// Every input language.
static LANGUAGES: &[&Language] = &[
    // The first also serves for standard input and unknown extensions.
    &ir::LANGUAGE,
    &c::LANGUAGE,
    &fortran::LANGUAGE,
    &mlir::LANGUAGE,
];

/// A front end.
#[derive(Debug)]
pub struct Language {
    /// Its name for `--input`.
    pub name: &'static str,
    /// The extensions of its files, in lower case and without the dot.
    pub extensions: &'static [&'static str],
    /// Translates [`Session::source`]. Warnings and remarks go to [`Session::emit`].
    pub read: fn(&Session) -> Result<Input>,
}

/// A translated input.
pub struct Input {
    /// Its functions, normalized and verified.
    pub module: Module,
    /// Prints the transformed module in the language of the input.
    pub write_back: WriteBack,
}

type WriteBack = Box<dyn FnOnce(&Session, &Module) -> Result<String>>;

pub(crate) fn by_extension(path: &Path) -> &'static Language {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    LANGUAGES
        .iter()
        .find(|language| language.extensions.contains(&extension.to_lowercase().as_str()))
        .unwrap_or(&LANGUAGES[0])
}

pub(crate) fn parser() -> impl TypedValueParser<Value = &'static Language> {
    crate::args::one_of(LANGUAGES.iter().map(|language| (language.name.into(), *language)))
}
