//! The textual IR as input.

use anyhow::Result;

use crate::{Failure, Input, Language, Session};

pub(super) const LANGUAGE: Language = Language { name: "ir", extensions: &["ir"], read };

fn read(session: &Session) -> Result<Input> {
    let module = lxopt_ir::parse(&session.source.text).map_err(Failure::Located)?;
    Ok(Input { module, write_back: Box::new(|_, module| Ok(module.to_string())) })
}
