//! Rewrites of tests that keep their meaning.

use crate::{Assign, BinaryOp, Block, Expr, If, Stmt, StmtKind};

/// Simplifies a choice or a conjunction whose test is a literal.
pub fn fold_test(node: &mut Expr) {
    let [no, yes] = [false, true].map(Expr::bool);
    *node = match &*node {
        Expr::Select(own, a, _)
        | Expr::Binary(BinaryOp::And, own, a)
        | Expr::Binary(BinaryOp::And, a, own)
            if **own == yes =>
        {
            (**a).clone()
        }
        Expr::Select(own, _, b) if **own == no => (**b).clone(),
        Expr::Binary(BinaryOp::And, a, b) if **a == no || **b == no => no,
        _ => return,
    }
}

/// What runs of `stmt`, which may be an `if` whose test is a literal.
pub fn taken_arm(stmt: Stmt) -> Block {
    match stmt.kind {
        StmtKind::If(branch) if branch.test == Expr::bool(true) => branch.then,
        StmtKind::If(branch) if branch.test == Expr::bool(false) => branch.otherwise,
        _ => vec![stmt],
    }
}

/// `if c { x = a; } else { x = b; }` as one assignment, which needs no masked store.
pub fn as_select(branch: &If) -> Option<Assign> {
    let only = |arm: &[Stmt]| match arm {
        [Stmt { kind: StmtKind::Assign(assign), .. }] => Some(assign.clone()),
        [Stmt { kind: StmtKind::If(inner), .. }] => as_select(inner),
        _ => None,
    };
    let (first, second) = (only(&branch.then)?, only(&branch.otherwise)?);
    (first.target == second.target).then(|| Assign {
        value: Expr::select(branch.test.clone(), first.value, second.value),
        ..first
    })
}
