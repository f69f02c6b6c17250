//! Turns tests that only choose a value into `min`, `max` and `? :`.

use lxopt_ir::{Assign, BinaryOp, Expr, Function, Scalar, Stmt, StmtKind, UnaryOp};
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

/// Rewrites each choice in an assignment that is exactly a `min` or a `max`. Returns whether there was one.
pub fn name_extrema(function: &Function, assign: &mut Assign) -> bool {
    let (old, mut changed) = (function.read(&assign.target), false);
    assign.value.rewrite(&mut |node| {
        if let Expr::Select(test, a, b) = node
            && let Some(extremum) = extremum(function, test, a, b, &old)
        {
            (*node, changed) = (extremum, true);
        }
    });
    changed
}

/// `test ? a : b` as a `min` or a `max`. Where the order is free, `first` goes first.
fn extremum(function: &Function, test: &Expr, a: &Expr, b: &Expr, first: &Expr) -> Option<Expr> {
    let (op, left, right) = match test {
        Expr::Unary(UnaryOp::Not, inner) => return extremum(function, inner, b, a, first),
        Expr::Binary(op, left, right) => (*op, &**left, &**right),
        _ => return None,
    };
    // Equal floats may differ in their sign, and a NaN fails both `<` and `>=`.
    let is_integer = function.type_of(a).scalar.is_integer();
    let is_less = match op {
        BinaryOp::Lt | BinaryOp::Gt => op == BinaryOp::Lt,
        BinaryOp::Le | BinaryOp::Ge if is_integer => op == BinaryOp::Le,
        _ => return None,
    };
    // C compares small integers after widening them, which keeps their order.
    let keeps_order = |to: &Scalar, own: &Expr| {
        let from = function.type_of(own).scalar;
        from.is_integer()
            && to.is_integer()
            && from.bytes() < to.bytes()
            && (from.is_unsigned() || !to.is_unsigned())
    };
    let (left, right) = match (left, right) {
        (Expr::Cast(to, left), Expr::Cast(_, right))
            if is_integer
                && [&**left, &**right]
                    .iter()
                    .all(|&own| (own == a || own == b) && keeps_order(to, own)) =>
        {
            (&**left, &**right)
        }
        pair => pair,
    };
    let takes_less = match (left, right) {
        pair if pair == (a, b) => is_less,
        pair if pair == (b, a) => !is_less,
        _ => return None,
    };
    let (a, b) = if is_integer && a == first { (b, a) } else { (a, b) };
    Some(Expr::binary(if takes_less { BinaryOp::Min } else { BinaryOp::Max }, b.clone(), a.clone()))
}
