//! Fetches what a copy will read. Hardware does not follow a short run from one row to the next.

use lxopt_ir::{
    Access, Attrs, Block, Expr, Layout, Loop, Range, Role, Span, Stmt, StmtKind, VarId, attr,
};
use lxopt_poly::Region;

const ROWS_AHEAD: i64 = 4;

/// Asks, before each short run that `stmt` copies, for the same run some rows on.
pub(crate) fn fetch_next_rows(stmt: &mut Stmt, region: &Region) {
    for block in stmt.kind.blocks_mut() {
        block.iter_mut().for_each(|inner| fetch_next_rows(inner, region));
    }
    let StmtKind::For(Loop { body, .. }) = &mut stmt.kind else { return };
    let [Stmt { kind: StmtKind::For(run), span, .. }] = &body[..] else { return };
    let [Stmt { kind: StmtKind::Assign(copy), .. }] = &run.body[..] else { return };
    let requests = rows_read(&copy.value, run.var, region).into_iter().map(|mut place| {
        let row = place.subscripts.len() - 2;
        place.subscripts[row] = place.subscripts[row].clone() + ROWS_AHEAD;
        request(place, run.var, &run.range.start, *span)
    });
    let requests: Block = requests.collect();
    body.splice(0..0, requests);
}

/// A loop of `step` over `rows` that asks for what `operand` reads where `point` has its given value.
pub(crate) fn fetch_column(
    operand: &Expr,
    (step, rows): (VarId, Range),
    (point, value): (VarId, Expr),
    region: &Region,
    span: Span,
) -> Option<Stmt> {
    let places = rows_read(operand, point, region).into_iter();
    let requests: Block = places.map(|place| request(place, point, &value, span)).collect();
    (!requests.is_empty())
        .then(|| Stmt::for_loop(step, rows, 1, requests, span).with_attrs(Attrs::flag(attr::KEEP)))
}

/// Asks for `place` where `iterator` has `value`.
fn request(place: Access, iterator: VarId, value: &Expr, span: Span) -> Stmt {
    let mut address = Expr::Address(place);
    address.substitute(&|var| (var == iterator).then(|| value.clone()));
    Stmt::new(StmtKind::Prefetch(address), span)
}

/// The elements of arguments that `value` reads along `iterator`, whose addresses can be computed anywhere.
fn rows_read(value: &Expr, iterator: VarId, region: &Region) -> Vec<Access> {
    let mut places = Vec::new();
    value.walk(&mut |node| {
        if let Expr::Load(place) = node
            && place.subscripts.len() > 1
            && node.mentions(iterator)
            && !place.subscripts.iter().any(Expr::has_load)
            && region.function.vars[place.var].role == Role::Param
            && region.scope.shapes.get(&place.var).is_some_and(|own| own.layout != Layout::Rows)
        {
            places.push(place.clone());
        }
    });
    places
}
