//! Keeps each instance on its processor: space rows that the new loops would no longer show are written out.

use lxopt_ir::{AttrValue, Directive, Entry, Expr, Format, Role, Stmt, StmtKind, VarId, attr};
use lxopt_poly::{Model, Region, stated_space_rows};

/// Gives every statement its `#[on]`, if anything is distributed.
pub(crate) fn make_explicit(model: &mut Model, region: &Region) {
    let count = count(model, region);
    for id in model.statements.indices().filter(|_| count > 0) {
        let implied = implied(region, model.iterator_vars(id));
        let stmt = &mut model.statements[id].stmt;
        if !stmt.attrs.has(attr::ON) {
            let rows = first(count, stated_space_rows(stmt).unwrap_or(implied), stmt);
            stmt.attrs.set(attr::ON, AttrValue::Tuple(rows.into_iter().map(Entry::from).collect()));
        }
    }
}

/// Drops an `#[on]` that says no more than the outermost of these iterators do.
pub(crate) fn drop_if_implied(
    stmt: &mut Stmt,
    iterators: impl Iterator<Item = VarId>,
    model: &Model,
    region: &Region,
) {
    let Some(rows) = stated_space_rows(stmt) else { return };
    let count = count(model, region).max(rows.len());
    // A counter that takes one value has become a `var`, and is no loop.
    let iterators = iterators.filter(|&var| region.function.vars[var].role == Role::Iterator);
    if first(count, rows, stmt) == first(count, implied(region, iterators), stmt) {
        stmt.attrs.remove(attr::ON);
    }
}

/// The most distributed dimensions of any template.
fn count(model: &Model, region: &Region) -> usize {
    let distributed = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Directive(Directive::Distribute(own)) => {
            own.formats.iter().filter(|format| **format != Format::Local).count()
        }
        _ => 0,
    };
    region.scope.directives.iter().chain(&model.preamble).map(distributed).max().unwrap_or(0)
}

fn implied(region: &Region, iterators: impl IntoIterator<Item = VarId>) -> Vec<Expr> {
    region.scope.space_rows.iter().cloned().chain(iterators.into_iter().map(Expr::from)).collect()
}

/// The first rows, with zeros for missing ones unless loops inside `stmt` give those.
fn first(count: usize, rows: Vec<Expr>, stmt: &Stmt) -> Vec<Expr> {
    let zeros = if stmt.has_loop() { 0 } else { count };
    rows.into_iter().chain(std::iter::repeat_n(0.into(), zeros)).take(count).collect()
}
