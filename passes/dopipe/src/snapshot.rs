//! A statement that only reads a recurrence's scalar lies on its cycle, as the next iteration overwrites that. With a
//! private copy of the value it does not, and the code generator gives the copy a cell for each iteration of a block.

use lxopt_ir::{Access, Function, Stmt, StmtKind};

/// The loop `stmt` with such copies, if any statement gets one.
pub(crate) fn with_copies(stmt: &Stmt, function: &mut Function) -> Option<Stmt> {
    let body = &stmt.as_loop()?.body;
    let is_shared = |place: &&Access| {
        place.lanes == 1
            && place.subscripts.iter().all(|own| own.as_int().is_some())
            && !body.iter().any(|own| own.is_decl_of(place.var))
    };
    let cells: Vec<_> = body.iter().filter_map(Stmt::target).filter(is_shared).collect();
    let mut copied = Vec::new();
    for mut own in body.iter().cloned() {
        let is_reader = match &own.kind {
            StmtKind::Assign(assign) => !cells.contains(&&assign.target),
            kind => matches!(kind, StmtKind::Decl(decl) if decl.init.is_some()),
        };
        for cell in cells.iter().filter(|_| is_reader) {
            let value = function.read(cell);
            if own.kind.exprs().iter().any(|expr| expr.any(&|node| *node == value)) {
                let copy = function.new_local(
                    format!("{}_now", function.name_of(cell.var)),
                    function.vars[cell.var].ty,
                    None,
                );
                own.replace_expr(&value, &copy.into());
                copied.push(Stmt::define(copy, value, own.span));
            }
        }
        copied.push(own);
    }
    (copied.len() > body.len()).then(|| stmt.with_body(copied))
}
