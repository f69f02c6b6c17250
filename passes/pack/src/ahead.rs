//! Fetches what a copy will read. Hardware does not follow a short run from one row to the next.

use lxopt_ir::{Access, Block, Expr, Layout, Loop, Range, Stmt, StmtKind, VarId};
use lxopt_poly::Scope;

const ROWS_AHEAD: i64 = 4;

/// Asks, before each short run that `stmt` copies, for the same run some rows on.
pub(crate) fn fetch_next_rows(stmt: &mut Stmt, scope: &Scope) {
    for block in stmt.kind.blocks_mut() {
        block.iter_mut().for_each(|inner| fetch_next_rows(inner, scope));
    }
    let StmtKind::For(Loop { body, .. }) = &mut stmt.kind else { return };
    let [Stmt { kind: StmtKind::For(run), span, .. }] = &body[..] else { return };
    let [Stmt { kind: StmtKind::Assign(copy), .. }] = &run.body[..] else { return };
    let requests = rows_read(&copy.value, run.var, scope).into_iter().map(|mut place| {
        let row = place.subscripts.len() - 2;
        place.subscripts[row] = place.subscripts[row].clone() + ROWS_AHEAD;
        let mut address = Expr::Address(place);
        address.substitute(&|var| (var == run.var).then(|| run.range.start.clone()));
        Stmt::new(StmtKind::Prefetch(address), *span)
    });
    let requests: Block = requests.collect();
    body.splice(0..0, requests);
}

/// A loop of `step` over `rows` that asks for what `operand` reads where `point` has its given value.
pub(crate) fn fetch_column(
    operand: &Expr,
    (step, rows): (VarId, Range),
    (point, value): (VarId, Expr),
    scope: &Scope,
    like: &Stmt,
) -> Stmt {
    let requests = rows_read(operand, point, scope).into_iter().map(|place| {
        let mut address = Expr::Address(place);
        address.substitute(&|var| (var == point).then(|| value.clone()));
        Stmt::new(StmtKind::Prefetch(address), like.span)
    });
    Stmt::for_loop(step, rows, 1, requests.collect(), like.span)
}

/// The elements of matrices that `value` reads along `iterator`, whose addresses can be computed anywhere.
fn rows_read(value: &Expr, iterator: VarId, scope: &Scope) -> Vec<Access> {
    let mut places = Vec::new();
    value.walk(&mut |node| {
        if let Expr::Load(place) = node
            && place.subscripts.len() > 1
            && node.mentions(iterator)
            && !place.subscripts.iter().any(Expr::has_load)
            && scope.shapes.get(&place.var).is_some_and(|own| own.layout != Layout::Rows)
        {
            places.push(place.clone());
        }
    });
    places
}
