//! Shorthands for the index arithmetic and the small statements that the pass writes.

use lxopt_ir::{Attrs, BinaryOp, Block, Expr, Loop, Range, Span, Stmt, StmtKind, VarId, attr};

/// `a floordiv b`.
pub(crate) fn div(a: Expr, b: Expr) -> Expr {
    divide(BinaryOp::FloorDiv, a, b)
}

/// `a ceildiv b`.
pub(crate) fn ceil_div(a: Expr, b: Expr) -> Expr {
    divide(BinaryOp::CeilDiv, a, b)
}

fn divide(op: BinaryOp, a: Expr, b: Expr) -> Expr {
    if a.as_int() == Some(0) || b.as_int() == Some(1) { a } else { Expr::binary(op, a, b) }
}

/// `a mod b`.
pub(crate) fn modulo(a: Expr, b: Expr) -> Expr {
    let is_zero = a.as_int() == Some(0) || b.as_int() == Some(1);
    if is_zero { 0.into() } else { Expr::binary(BinaryOp::Mod, a, b) }
}

pub(crate) fn min(a: Expr, b: Expr) -> Expr {
    let constant = a.as_int().zip(b.as_int()).map(|(a, b)| a.min(b).into());
    constant.unwrap_or_else(|| if a == b { a } else { Expr::binary(BinaryOp::Min, a, b) })
}

pub(crate) fn max(a: Expr, b: Expr) -> Expr {
    let constant = a.as_int().zip(b.as_int()).map(|(a, b)| a.max(b).into());
    constant.unwrap_or_else(|| if a == b { a } else { Expr::binary(BinaryOp::Max, a, b) })
}

pub(crate) fn le(a: Expr, b: Expr) -> Expr {
    Expr::binary(BinaryOp::Le, a, b)
}

pub(crate) fn lt(a: Expr, b: Expr) -> Expr {
    Expr::binary(BinaryOp::Lt, a, b)
}

pub(crate) fn equal(a: Expr, b: Expr) -> Expr {
    Expr::binary(BinaryOp::Eq, a, b)
}

/// `body`, run only if `test` holds.
pub(crate) fn when(test: Expr, body: Block, span: Span) -> Block {
    if test == Expr::bool(true) || body.is_empty() {
        return body;
    }
    vec![Stmt::branch(test, body, Vec::new(), span)]
}

/// `var += amount;`
pub fn advance(var: VarId, amount: Expr, span: Span) -> Stmt {
    let mut stmt = Stmt::set(var, Expr::binary(BinaryOp::Add, var.into(), amount), span);
    if let StmtKind::Assign(assign) = &mut stmt.kind {
        assign.compound = true;
    }
    stmt
}

/// A loop whose step is not a literal.
pub(crate) fn stepped(var: VarId, range: Range, step: Expr, body: Block, span: Span) -> Stmt {
    Stmt::new(StmtKind::For(Loop { var, range, step, body }), span)
}

/// `{ body }`
pub(crate) fn scoped(body: Block, span: Span) -> Stmt {
    Stmt::new(StmtKind::Block(body), span)
}

/// `body`, marked so that later passes leave it alone.
pub(crate) fn kept(mut body: Block, span: Span) -> Block {
    match body.as_mut_slice() {
        [] => body,
        [only] if !matches!(only.kind, StmtKind::Decl(_)) => {
            only.attrs.set_flag(attr::KEEP);
            body
        }
        _ => vec![scoped(body, span).with_attrs(Attrs::flag(attr::KEEP))],
    }
}

/// Whether a loop stands inside `stmt`.
pub(crate) fn holds_loop(stmt: &Stmt) -> bool {
    stmt.kind.blocks().into_iter().flatten().any(|inner| inner.any(&Stmt::repeats))
}

/// Drops the scalars that nothing after their declaration names, at any depth.
pub(crate) fn drop_unused(block: &mut Block) {
    for position in (0..block.len()).rev() {
        block[position].kind.blocks_mut().into_iter().for_each(drop_unused);
        if let StmtKind::Decl(decl) = &block[position].kind
            && decl.shape.is_none()
            && !block[position + 1..].iter().any(|later| later.mentions(decl.var))
        {
            block.remove(position);
        }
    }
}
