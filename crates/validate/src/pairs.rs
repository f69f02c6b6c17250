//! Reads a loop over the pairs of two iterators as the two loops that it stands for, which are affine.
//!
//! ```text
//! var w = 0;
//! for o in s..s + n { w = max(w, e(o) - b(o)); }
//! for p in 0..n * w {                                      for r in s..s + n {
//!   var r = s + p floordiv w;                                for c in b(r)..e(r) { … }
//!   var c = b(r) + p mod w;                                }
//!   if c < e(r) { … }
//! }
//! ```
//!
//! If `n <= 0` then `w` is 0 and neither form runs. Otherwise `w` is not negative and covers every row, and `p` runs through
//! the pairs in the same order. Two values of `p` differ in `r` or in `c`, so both loops take its threading.

use lxopt_ir::{BinaryOp, Expr, Range, VarId};
use lxopt_sets::Conj;

use crate::tree::{Kind, Node, Table, Threading};

/// Replaces each such loop in `block`, at any depth.
pub(crate) fn separate(table: &Table, block: &mut Vec<Node>) {
    let mut at = 0;
    while at < block.len() {
        if let Some(nest) = as_nest(table, &block[at..]) {
            block.splice(at..at + 3, [nest]);
        }
        block[at].blocks.iter_mut().for_each(|inner| separate(table, inner));
        at += 1;
    }
}

fn as_nest(table: &Table, nodes: &[Node]) -> Option<Node> {
    let [first, measure, pairs, later @ ..] = nodes else { return None };
    let Kind::Define(width, Expr::Int(0, _)) = first.kind else { return None };
    let ((outer, rows), (pair, count)) = (unit_loop(measure)?, unit_loop(pairs)?);
    let [Node { kind: Kind::Assign(widened, Expr::Binary(BinaryOp::Max, old, extent)), .. }] =
        measure.blocks[0].as_slice()
    else {
        return None;
    };
    let [row_node, column_node, guarded] = pairs.blocks[0].as_slice() else { return None };
    let (row, first_row) = offset_of(row_node, BinaryOp::FloorDiv, pair, width)?;
    let (column, first_column) = offset_of(column_node, BinaryOp::Mod, pair, width)?;
    let Kind::If(Expr::Binary(BinaryOp::Lt, tested, end)) = &guarded.kind else { return None };
    let columns = Range::exclusive(first_column, (**end).clone());
    let mut measured = (**extent).clone();
    measured.substitute(&|var| (var == outer).then(|| row.into()));
    let equal = |a: &Expr, b: &Expr| table.are_equal(&Conj::universe(), a, b);
    // Only what reads nothing that changes is known to equal itself.
    let is_fixed = |bound: &&Expr| equal(bound, bound);
    let is_nest = widened.var == width
        && **old == Expr::Var(width)
        && **tested == Expr::Var(column)
        && *count == Range::exclusive(0.into(), rows.extent() * width.into())
        && equal(&first_row, &rows.start)
        && equal(&measured, &columns.extent())
        && [&rows.end, &columns.start, &columns.end].iter().all(is_fixed)
        && [row, column].iter().all(|var| !table.assigned.contains(var))
        && !columns.end.mentions(column)
        && ![&first_row, &columns.start].iter().any(|own| own.mentions(pair))
        && guarded.blocks[1].is_empty()
        && measure.threading == Threading::None
        && pairs.threading != Threading::Pipeline
        && !guarded.mentions(pair)
        && !later.iter().chain([guarded]).any(|node| node.mentions(width));
    let counted = |var, range, number, body| Node {
        kind: Kind::For { var, range, step: 1.into() },
        blocks: vec![body],
        number,
        span: pairs.span,
        hint: None,
        threading: pairs.threading,
    };
    is_nest.then(|| {
        let inner = counted(column, columns, guarded.number, guarded.blocks[0].clone());
        counted(row, rows.clone(), pairs.number, vec![inner])
    })
}

fn unit_loop(node: &Node) -> Option<(VarId, &Range)> {
    match &node.kind {
        Kind::For { var, range, step: Expr::Int(1, _) } => Some((*var, range)),
        _ => None,
    }
}

/// For `var x = start + pair op width;`, `x` and `start`.
fn offset_of(node: &Node, op: BinaryOp, pair: VarId, width: VarId) -> Option<(VarId, Expr)> {
    let Kind::Define(var, value) = &node.kind else { return None };
    let part = Expr::Binary(op, Box::new(pair.into()), Box::new(width.into()));
    match value {
        _ if *value == part => Some((*var, 0.into())),
        Expr::Binary(BinaryOp::Add, a, b) if **b == part => Some((*var, (**a).clone())),
        Expr::Binary(BinaryOp::Add, a, b) if **a == part => Some((*var, (**b).clone())),
        _ => None,
    }
}
