//! MLIR as input.

use anyhow::Result;
use lxopt_ir::Module;
use lxopt_mlir::Dialect;

use crate::emit::mlir::failure;
use crate::{Input, Language, Session};

pub(crate) const LANGUAGE: Language = Language { name: "mlir", extensions: &["mlir"], read };

fn read(session: &Session) -> Result<Input> {
    super::depth::check(&session.source.text, b",{}\n")?;
    let (module, remarks) =
        lxopt_mlir::read(&session.source.text, &|name| session.args.c.picks(name))
            .map_err(failure)?;
    remarks.into_iter().for_each(|remark| session.emit(remark));
    let write_back = |session: &Session, module: &Module| rewrite(session, module, None);
    Ok(Input { module, write_back: Box::new(write_back) })
}

/// The input, with the nests that the passes changed replaced, or given a `dialect` all of them.
pub(crate) fn rewrite(
    session: &Session,
    module: &Module,
    dialect: Option<Dialect>,
) -> Result<String> {
    lxopt_mlir::rewrite(&session.source.text, &|name| session.args.c.picks(name), module, dialect)
        .map_err(failure)
}
