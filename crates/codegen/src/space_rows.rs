//! Keeps each instance on its processor: space rows that the new loops would no longer show are written out.

use lxopt_ir::{AttrValue, Directive, Entry, Expr, Format, Stmt, StmtKind, VarId, attr};
use lxopt_poly::{Model, Region};

/// Gives every statement its `#[on]`, if anything is distributed.
pub(crate) fn make_explicit(model: &mut Model, region: &Region) {
    let distributed = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Directive(Directive::Distribute(own)) => {
            own.formats.iter().filter(|format| **format != Format::Local).count()
        }
        _ => 0,
    };
    let count =
        region.scope.directives.iter().chain(&model.preamble).map(distributed).max().unwrap_or(0);
    for id in model.statements.indices().filter(|_| count > 0) {
        let iterators = outer_iterators(region).chain(model.iterator_vars(id));
        let attrs = &mut model.statements[id].stmt.attrs;
        let rows: Vec<Expr> = match attrs.tuple(attr::SCHEDULE) {
            Some(tuple) => tuple.iter().map(|entry| entry.expr.clone()).collect(),
            None => iterators.map(Expr::from).collect(),
        };
        if !attrs.has(attr::ON) {
            let rows = rows.into_iter().chain(std::iter::repeat(0.into())).take(count);
            attrs.set(attr::ON, AttrValue::Tuple(rows.map(Entry::from).collect()));
        }
    }
}

/// Drops an `#[on]` that says no more than the outermost of these iterators do.
pub(crate) fn drop_if_implied(stmt: &mut Stmt, iterators: impl Iterator<Item = VarId>) {
    let implied = iterators.map(Expr::from).chain(std::iter::repeat(0.into()));
    if stmt
        .attrs
        .tuple(attr::ON)
        .is_some_and(|rows| rows.iter().zip(implied).all(|(row, implied)| row.expr == implied))
    {
        stmt.attrs.remove(attr::ON);
    }
}

pub(crate) fn outer_iterators<'a>(region: &Region<'a>) -> impl Iterator<Item = VarId> + use<'a> {
    region.scope.loops.iter().filter_map(Stmt::as_loop).map(|outer| outer.var)
}
