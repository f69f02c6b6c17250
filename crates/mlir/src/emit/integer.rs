//! Integer arithmetic. `arith` truncates when it divides, so the other roundings are spelled out.

use lxopt_ir::BinaryOp::{self, *};
use lxopt_ir::{Expr, Scalar, Type};

use super::{Emitter, types};
use crate::builder::{Op, Val};

impl<'c> Emitter<'_, 'c> {
    /// An operator that one operation does. A signed division must not overflow.
    pub(super) fn apply_integer(
        &mut self,
        op: BinaryOp,
        a: Val<'c>,
        b: Val<'c>,
        ty: Type,
    ) -> Val<'c> {
        let sign = if ty.scalar.is_unsigned() { "ui" } else { "si" };
        let (stem, suffix) = match op {
            Add => ("add", "i"),
            Sub => ("sub", "i"),
            Mul => ("mul", "i"),
            Div => ("div", sign),
            Rem => ("rem", sign),
            Min => ("min", sign),
            Max => ("max", sign),
            And | BitAnd => ("and", "i"),
            Or | BitOr => ("or", "i"),
            BitXor => ("xor", "i"),
            Shl => ("shl", "i"),
            Shr => ("shr", sign),
            _ => unreachable!("'{}' takes more than one operation", op.symbol()),
        };
        // In the user's MLIR an `index` may wrap.
        let is_exact =
            self.site.is_none() && ty.scalar == Scalar::Index && matches!(op, Add | Sub | Mul);
        let op = Op::new(format!("arith.{stem}{suffix}"), &[a, b]);
        self.b.pure(op.attr_if(is_exact, "overflowFlags", "#arith.overflow<nsw>"), &types::of(ty))
    }

    pub(super) fn division(
        &mut self,
        op: BinaryOp,
        left: &Expr,
        right: &Expr,
        ty: Type,
    ) -> Val<'c> {
        let (a, b) = (self.expr(left), self.expr(right));
        match right.as_uniform_int().filter(|&divisor| divisor > 0) {
            Some(divisor) if divisor.count_ones() == 1 && matches!(op, FloorDiv | Mod) => {
                let (op, operand) =
                    if op == Mod { (BitAnd, divisor - 1) } else { (Shr, divisor.ilog2().into()) };
                let operand = self.integer(operand, ty);
                self.apply(op, a, operand, ty)
            }
            None if !ty.scalar.is_unsigned() => self.divide_by_any(op, a, b, ty),
            _ => self.divide(op, a, b, ty),
        }
    }

    /// The least integer over -1 wraps, where the processor would trap.
    fn divide_by_any(&mut self, op: BinaryOp, a: Val<'c>, b: Val<'c>, ty: Type) -> Val<'c> {
        let [zero, one, minus_one] = [0, 1, -1].map(|value| self.integer(value, ty));
        let negates = self.apply(Eq, b, minus_one, ty);
        let safe = self.arith("select", &[negates, one, b], ty);
        let result = self.divide(op, a, safe, ty);
        if matches!(op, Rem | Mod) {
            return result;
        }
        let negated = self.apply(Sub, zero, result, ty);
        self.arith("select", &[negates, negated, result], ty)
    }

    fn divide(&mut self, op: BinaryOp, a: Val<'c>, b: Val<'c>, ty: Type) -> Val<'c> {
        let is_unsigned = ty.scalar.is_unsigned();
        match op {
            Div | Rem => return self.apply(op, a, b, ty),
            FloorDiv if is_unsigned => return self.apply(Div, a, b, ty),
            Mod if is_unsigned => return self.apply(Rem, a, b, ty),
            _ => {}
        }
        let test = Scalar::Bool.times(ty.lanes);
        let (zero, remainder) = (self.integer(0, ty), self.apply(Rem, a, b, ty));
        let is_below = self.apply(Lt, remainder, zero, ty);
        let is_negative = self.apply(Lt, b, zero, ty);
        if op == Mod {
            let [less, more] = [Sub, Add].map(|op| self.apply(op, remainder, b, ty));
            let raised = self.arith("select", &[is_negative, less, more], ty);
            return self.arith("select", &[is_below, raised, remainder], ty);
        }
        // Truncation has rounded up if the signs differ, and down if they agree.
        let (signs, correction) = if op == FloorDiv { (Ne, Sub) } else { (Eq, Add) };
        let is_wrong_way = self.apply(signs, is_below, is_negative, test);
        let is_inexact = self.apply(Ne, remainder, zero, ty);
        let is_off = self.apply(And, is_inexact, is_wrong_way, test);
        let (quotient, off) = (self.apply(Div, a, b, ty), self.convert(is_off, test, ty.scalar));
        self.apply(correction, quotient, off, ty)
    }

    /// A constant that the `index` expression is never below.
    pub(super) fn least_of(&self, expr: &Expr) -> Option<i64> {
        match expr {
            Expr::Int(value, _) => Some(*value),
            Expr::Var(var) => self.least.get(var).copied(),
            Expr::Binary(Mod, ..) => Some(0),
            Expr::Binary(Max, a, b) => self.least_of(a).max(self.least_of(b)),
            Expr::Binary(op, a, b) => {
                let least = self.least_of(a)?;
                match op {
                    Add => least.checked_add(self.least_of(b)?),
                    Sub => least.checked_sub(b.as_int()?),
                    Min => Some(least.min(self.least_of(b)?)),
                    Mul if least >= 0 => least.checked_mul(self.least_of(b).filter(|&b| b >= 0)?),
                    FloorDiv | CeilDiv => Some(least.div_euclid(b.as_int().filter(|&b| b > 0)?)),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
