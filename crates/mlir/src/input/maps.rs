//! Affine maps and sets as expressions.

use lxopt_ir::{BinaryOp, Expr};
use melior::ir::{AffineExpr, AffineMap, Attribute, AttributeLike};
use mlir_sys as sys;

/// The results of `map`, whose dimensions and then symbols are the `inputs`.
pub(super) fn results(map: AffineMap, inputs: &[Expr]) -> Vec<Expr> {
    let inputs = inputs.split_at(map.dim_count());
    (0..map.result_count()).filter_map(|n| Some(expr(map.result(n).ok()?, inputs))).collect()
}

/// The test that the `inputs` are in the set of an `affine.if`.
pub(super) fn membership(condition: Attribute, inputs: &[Expr]) -> Expr {
    // SAFETY: the verifier has checked that the condition is a set, and the positions are within it.
    let tests = unsafe {
        let set = sys::mlirIntegerSetAttrGetValue(condition.to_raw());
        let inputs = inputs.split_at(sys::mlirIntegerSetGetNumDims(set) as usize);
        (0..sys::mlirIntegerSetGetNumConstraints(set)).map(move |n| {
            let op =
                if sys::mlirIntegerSetIsConstraintEq(set, n) { BinaryOp::Eq } else { BinaryOp::Ge };
            Expr::binary(
                op,
                expr(AffineExpr::from_raw(sys::mlirIntegerSetGetConstraint(set, n)), inputs),
                0.into(),
            )
        })
    };
    Expr::chain(BinaryOp::And, tests).unwrap_or(Expr::bool(true))
}

fn expr(affine: AffineExpr, inputs: (&[Expr], &[Expr])) -> Expr {
    if affine.is_dim() {
        return inputs.0[affine.dim_position()].clone();
    } else if affine.is_symbol() {
        return inputs.1[affine.symbol_position()].clone();
    } else if affine.is_constant() {
        return affine.constant_value().into();
    }
    let (left, right) = (expr(affine.lhs(), inputs), expr(affine.rhs(), inputs));
    match right {
        Expr::Binary(BinaryOp::Mul, factor, term)
            if affine.is_add() && factor.as_int() == Some(-1) =>
        {
            left - *term
        }
        _ if affine.is_add() => left + right,
        _ if affine.is_mul() => right * left,
        _ if affine.is_mod() => Expr::binary(BinaryOp::Mod, left, right),
        _ if affine.is_floor_div() => Expr::binary(BinaryOp::FloorDiv, left, right),
        _ => Expr::binary(BinaryOp::CeilDiv, left, right),
    }
}
