//! Turns tests that only choose a value into `? :`.

use lxopt_ir::{Assign, BinaryOp, Expr, Function, Stmt, StmtKind};
use lxopt_poly::Scope;

/// The assignment that does what the `if` in `stmt` does, if that tests data and only updates one cell.
pub(crate) fn as_assignment(function: &Function, scope: &Scope, stmt: &Stmt) -> Option<Stmt> {
    let StmtKind::If(branch) = &stmt.kind else { return None };
    let (first, then) = only_assignment(&branch.then)?;
    let old = function.read(&then.target);
    let otherwise = match only_assignment(&branch.otherwise) {
        Some((_, otherwise)) if otherwise.target == then.target => otherwise.value.clone(),
        // Storing the old value cannot fault where the test has read it, but another thread may be reading it too.
        _ if branch.otherwise.is_empty()
            && always_reads(&branch.test, &old)
            && !scope.is_threaded() =>
        {
            old
        }
        _ => return None,
    };
    if scope.is_stable(&branch.test)
        && !branch.test.any(&|node| function.type_of(node).scalar.is_float())
    {
        return None;
    }
    let value = Expr::select(branch.test.clone(), then.value.clone(), otherwise);
    let label = stmt.label.clone().or(first.label.clone());
    Some(Stmt {
        label,
        ..Stmt::assign(then.target.clone(), value, stmt.span).with_attrs(stmt.attrs.clone())
    })
}

fn only_assignment(block: &[Stmt]) -> Option<(&Stmt, &Assign)> {
    match block {
        [stmt @ Stmt { kind: StmtKind::Assign(assign), attrs, .. }] if attrs.is_empty() => {
            Some((stmt, assign))
        }
        _ => None,
    }
}

fn always_reads(expr: &Expr, value: &Expr) -> bool {
    match expr {
        _ if expr == value => true,
        Expr::Select(first, ..) | Expr::Binary(BinaryOp::And | BinaryOp::Or, first, _) => {
            always_reads(first, value)
        }
        _ => expr.operands().into_iter().any(|operand| always_reads(operand, value)),
    }
}
