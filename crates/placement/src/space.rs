//! The space rows of a statement: the template coordinates whose owner runs it.

use lxopt_ir::{Expr, Stmt, VarId, attr};

/// Whether a statement says where it runs, by `#[on]` or by its tuple.
pub fn states_rows(stmt: &Stmt) -> bool {
    stmt.attrs.has(attr::ON) || stmt.attrs.has(attr::SCHEDULE)
}

/// The first `count` space rows under `stmt`: its `#[on]`, or else its tuple padded with zeros.
///
/// Rows that are still missing are `iterators`, and then zeros. For a statement that [states its rows](states_rows)
/// those are the iterators of loops inside it, and for any other the outermost ones.
pub fn space_rows(
    stmt: &Stmt,
    iterators: impl IntoIterator<Item = VarId>,
    count: usize,
) -> Vec<Expr> {
    let on = stmt.attrs.tuple(attr::ON);
    let tuple = stmt.attrs.tuple(attr::SCHEDULE).filter(|_| on.is_none());
    let stated = on.or(tuple).into_iter().flatten().map(|entry| entry.expr.clone());
    let loops = iterators.into_iter().filter(|_| tuple.is_none()).map(Expr::from);
    stated.chain(loops).chain(std::iter::repeat(0.into())).take(count).collect()
}
