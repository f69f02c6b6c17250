//! C and its header as output.

use anyhow::Result;
use lxopt_emit_c::Contraction;
use lxopt_ir::Module;
use lxopt_pass::FpMode;

use crate::{Form, Session};

pub(super) const SOURCE: Form = Form {
    name: "c",
    summary: "One self-contained C file",
    emit: |session, module| {
        finish(session, module, lxopt_emit_c::source(module, contraction(session)))
    },
};

pub(super) const HEADER: Form = Form {
    name: "h",
    summary: "A header that declares the functions of the C output",
    emit: |session, module| finish(session, module, lxopt_emit_c::header(module)),
};

/// What `--fp` lets the C compiler do.
pub(crate) fn contraction(session: &Session) -> Contraction {
    if session.settings.fp == FpMode::Strict { Contraction::Off } else { Contraction::Allowed }
}

fn finish(session: &Session, module: &Module, text: String) -> Result<Vec<u8>> {
    lxopt_emit_c::renamings(module).into_iter().for_each(|warning| session.emit(warning));
    Ok(text.into_bytes())
}
