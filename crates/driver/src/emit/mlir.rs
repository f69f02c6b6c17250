//! MLIR and object files as output.

use anyhow::Result;
use lxopt_ir::Module;
use lxopt_mlir::{Dialect, Error};

use crate::{Failure, Form, Session, input};

pub(super) const AFFINE: Form = Form {
    name: "affine",
    summary: "MLIR over memrefs, in the affine dialect wherever its rules allow",
    emit: |session, module| text(session, module, Dialect::Affine),
};

pub(super) const SCF: Form = Form {
    name: "scf",
    summary: "MLIR over memrefs, in the scf dialect",
    emit: |session, module| text(session, module, Dialect::Scf),
};

pub(super) const LLVM: Form = Form {
    name: "llvm",
    summary: "MLIR in the llvm dialect, with the functions of the C output",
    emit: |session, module| text(session, module, Dialect::Llvm),
};

pub(super) const OBJECT: Form = Form {
    name: "obj",
    summary: "An object file for this machine, with the functions of the C output",
    emit: |_, module| lxopt_mlir::to_object(module).map_err(failure),
};

fn text(session: &Session, module: &Module, dialect: Dialect) -> Result<Vec<u8>> {
    if session.language.name == input::mlir::LANGUAGE.name && dialect != Dialect::Llvm {
        return Ok(input::mlir::rewrite(session, module, Some(dialect))?.into_bytes());
    }
    Ok(lxopt_mlir::to_text(module, dialect).map_err(failure)?.into_bytes())
}

/// The error in the form that gets it its place and its exit status.
pub(crate) fn failure(error: Error) -> anyhow::Error {
    match error {
        Error::Located(diagnostic) => diagnostic.into(),
        Error::Internal(reason) => Failure::Internal(reason).into(),
        Error::NoOpenMp(_) => error.into(),
    }
}
