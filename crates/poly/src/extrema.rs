//! Recognizes the choices that are a `min` or a `max`.

use lxopt_ir::{Assign, BinaryOp, Expr, Function, Scalar, UnaryOp};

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
