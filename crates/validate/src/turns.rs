//! Reads a parallel loop that runs in either direction as the loop that runs forwards.
//!
//! ```text
//! #[parallel] for t in 0..n {                     #[parallel] for i in s..s + n {
//!   var i = s + (test ? n - 1 - t : t); …           …
//! }                                               }
//! ```
//!
//! The two are equal if the loop has no race. The input promises that, and it is proved of the result. The functions
//! between them are only ever compared in this form.

use lxopt_ir::{BinaryOp, Expr, Range};
use lxopt_sets::Conj;

use crate::tree::{Kind, Node, Table, Threading};

/// Replaces each such loop in `block`, at any depth.
pub(crate) fn straighten(table: &Table, block: &mut [Node]) {
    for node in block {
        if let Some(forwards) = forwards(table, node) {
            node.kind = forwards;
            node.blocks[0].remove(0);
        }
        node.blocks.iter_mut().for_each(|inner| straighten(table, inner));
    }
}

fn forwards(table: &Table, node: &Node) -> Option<Kind> {
    let Kind::For { var: turn, range, step: Expr::Int(1, _) } = &node.kind else { return None };
    let [Node { kind: Kind::Define(var, value), .. }, body @ ..] = node.blocks[0].as_slice() else {
        return None;
    };
    let (start, number) = match value {
        Expr::Binary(BinaryOp::Add, a, b) if matches!(**a, Expr::Select(..)) => {
            ((**b).clone(), &**a)
        }
        Expr::Binary(BinaryOp::Add, a, b) => ((**a).clone(), &**b),
        _ => (0.into(), value),
    };
    let Expr::Select(test, backwards, ahead) = number else { return None };
    let is_fixed = |own: &Expr| table.is_unchanging(own) && !own.mentions(*turn);
    let is_mirrored =
        table.are_equal(&Conj::universe(), backwards, &(range.end.clone() - 1 - Expr::from(*turn)));
    let is_either_way = node.threading == Threading::Parallel
        && *range == Range::exclusive(0.into(), range.end.clone())
        && **ahead == Expr::Var(*turn)
        && is_mirrored
        && is_fixed(test)
        && is_fixed(&start)
        && !table.assigned.contains(var)
        && !body.iter().any(|own| own.mentions(*turn));
    let range = Range::exclusive(start.clone(), start + range.end.clone());
    is_either_way.then(|| Kind::For { var: *var, range, step: 1.into() })
}
