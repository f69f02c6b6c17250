//! The output forms of `--emit`. Each is a file here and a line in [`FORMS`].

pub(crate) mod c;
mod ir;
#[cfg(feature = "mlir")]
pub(crate) mod mlir;

use anyhow::Result;
use clap::builder::{PossibleValue, TypedValueParser};
use lxopt_ir::Module;

use crate::Session;

/// Every output form.
static FORMS: &[&Form] = &[
    // In the order of `--help`.
    &ir::FORM,
    &c::SOURCE,
    &c::HEADER,
    #[cfg(feature = "mlir")]
    &mlir::AFFINE,
    #[cfg(feature = "mlir")]
    &mlir::SCF,
    #[cfg(feature = "mlir")]
    &mlir::LLVM,
    #[cfg(feature = "mlir")]
    &mlir::OBJECT,
];

/// A back end.
#[derive(Debug)]
pub struct Form {
    /// Its name for `--emit`.
    pub name: &'static str,
    /// One line for `--help`.
    pub summary: &'static str,
    /// Translates the transformed module.
    pub emit: fn(&Session, &Module) -> Result<Vec<u8>>,
}

pub(crate) fn parser() -> impl TypedValueParser<Value = &'static Form> {
    crate::args::one_of(
        FORMS.iter().map(|form| (PossibleValue::new(form.name).help(form.summary), *form)),
    )
}
