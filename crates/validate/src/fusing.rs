//! Recognizes a statement whose only change is that products are fused with the sums that take them.

use lxopt_ir::{BinaryOp, Expr, MathFn, UnaryOp};

use crate::tree::Kind;

pub(crate) fn is_fused(old: &Kind, new: &Kind) -> bool {
    match (old, new) {
        (Kind::Assign(a, old), Kind::Assign(b, new)) => a == b && fuses(old, new),
        (Kind::Define(a, old), Kind::Define(b, new)) => a == b && fuses(old, new),
        (Kind::If(old), Kind::If(new)) | (Kind::While(old), Kind::While(new)) => fuses(old, new),
        _ => false,
    }
}

fn fuses(old: &Expr, new: &Expr) -> bool {
    match (old, new) {
        _ if old == new => true,
        (
            Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right),
            Expr::Math(MathFn::Fma, fused),
        ) => {
            let is_difference = *op == BinaryOp::Sub;
            let is_product = |term: &Expr, is_negated| {
                let Expr::Binary(BinaryOp::Mul, a, b) = term else { return false };
                signed(a, is_negated, &fused[0]) && fuses(b, &fused[1])
                    || fuses(a, &fused[0]) && signed(b, is_negated, &fused[1])
            };
            is_product(right, is_difference) && fuses(left, &fused[2])
                || is_product(left, false) && signed(right, is_difference, &fused[2])
        }
        _ => {
            root(old) == root(new)
                && old.operands().into_iter().zip(new.operands()).all(|(a, b)| fuses(a, b))
        }
    }
}

fn signed(old: &Expr, is_negated: bool, new: &Expr) -> bool {
    match (old, new) {
        _ if !is_negated => fuses(old, new),
        (Expr::Float(a, _), Expr::Float(b, _)) => (-f64::from_bits(*a)).to_bits() == *b,
        (_, Expr::Unary(UnaryOp::Neg, operand)) => fuses(old, operand),
        _ => false,
    }
}

/// `expr` without its operands.
fn root(expr: &Expr) -> Expr {
    let mut root = expr.clone();
    root.operands_mut().into_iter().for_each(|operand| *operand = Expr::index(0));
    root
}
