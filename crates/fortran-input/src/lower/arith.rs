//! Operators on scalars. Constants are folded, as kinds and bounds need their values.

use lxopt_guard::simplified;
use lxopt_ir::{BinaryOp, Expr, Scalar, Span, UnaryOp};

use super::Lowerer;
use super::value::Value;
use crate::{Result, fail};

pub fn as_float(expr: &Expr) -> Option<f64> {
    match expr {
        Expr::Float(bits, _) => Some(f64::from_bits(*bits)),
        _ => None,
    }
}

pub(crate) fn not(test: Expr) -> Expr {
    use BinaryOp::{Eq, Ne};
    match test {
        Expr::Binary(op @ (Eq | Ne), a, b) => Expr::Binary(if op == Eq { Ne } else { Eq }, a, b),
        test => lxopt_guard::negation(test),
    }
}

pub fn at_least_zero(count: Expr) -> Expr {
    count.as_int().map_or_else(|| Expr::binary(BinaryOp::Max, count, 0.into()), |n| n.max(0).into())
}

/// How many of `first`, `first + step`, … do not pass `last`; not positive if there are none.
pub fn trip_count(first: &Expr, last: &Expr, step: &Expr, span: Span) -> Result<Expr> {
    let (distance, step) = match step.as_int() {
        Some(0) => return fail(span, "a step cannot be zero"),
        Some(step @ ..0) => (first.clone() - last.clone(), step.saturating_neg().into()),
        _ => (last.clone() - first.clone(), step.clone()),
    };
    let distance = simplified(&distance);
    let steps = match (distance.as_int(), step.as_int()) {
        (_, Some(1)) => distance,
        (Some(distance), Some(step)) => distance.div_euclid(step).into(),
        _ => Expr::binary(BinaryOp::FloorDiv, distance, step),
    };
    Ok(steps + 1)
}

fn fold(op: BinaryOp, a: &Expr, b: &Expr) -> Option<Expr> {
    use BinaryOp::*;
    let order = match (a, b) {
        (Expr::Int(a, _), Expr::Int(b, _)) => a.cmp(b),
        _ => as_float(a)?.partial_cmp(&as_float(b)?)?,
    };
    Some(match (op, a, b) {
        (Lt, ..) => Expr::bool(order.is_lt()),
        (Le, ..) => Expr::bool(order.is_le()),
        (Gt, ..) => Expr::bool(order.is_gt()),
        (Ge, ..) => Expr::bool(order.is_ge()),
        (Eq, ..) => Expr::bool(order.is_eq()),
        (Ne, ..) => Expr::bool(order.is_ne()),
        (Min | And, ..) => if order.is_gt() { b } else { a }.clone(),
        (Max | Or, ..) => if order.is_lt() { b } else { a }.clone(),
        (_, &Expr::Int(a, Scalar::Index), &Expr::Int(b, _)) => Expr::index(match op {
            Add => a.checked_add(b),
            Sub => a.checked_sub(b),
            Mul => a.checked_mul(b),
            Div => a.checked_div(b),
            Rem => a.checked_rem(b),
            _ => None,
        }?),
        (_, &Expr::Float(_, ty), _) => {
            // A double has more than twice the digits of a float, so rounding twice is harmless.
            let (a, b) = (as_float(a)?, as_float(b)?);
            Expr::float(
                [(Add, a + b), (Sub, a - b), (Mul, a * b), (Div, a / b)]
                    .iter()
                    .find(|own| own.0 == op)?
                    .1,
                ty,
            )
        }
        _ => return None,
    })
}

/// `a op b` on operands of one type.
pub fn operate(op: BinaryOp, a: Expr, b: Expr) -> Expr {
    fold(op, &a, &b).unwrap_or_else(|| Expr::binary(op, a, b))
}

impl Lowerer<'_> {
    /// C's conversion.
    pub(super) fn cast(&self, expr: Expr, to: Scalar) -> Expr {
        match expr {
            _ if self.scalar_of(&expr) == to => expr,
            Expr::Int(value, _) if to == Scalar::F32 => Expr::float(f64::from(value as f32), to),
            Expr::Int(value, _) if to == Scalar::F64 => Expr::float(value as f64, to),
            Expr::Int(value, _) => Expr::Int(to.wrap(value), to),
            Expr::Float(bits, _) if to.is_float() => Expr::float(f64::from_bits(bits), to),
            Expr::Float(bits, _) => Expr::Int(to.wrap(f64::from_bits(bits) as i64), to),
            Expr::Cast(Scalar::Index, inner) if self.scalar_of(&inner).is_integer() => {
                self.cast(*inner, to)
            }
            _ => expr.cast(to),
        }
    }

    /// Fortran's conversion.
    pub(super) fn convert(&self, value: Value, ty: Scalar, span: Span) -> Result<Value> {
        if (value.ty == Scalar::Bool) != (ty == Scalar::Bool) {
            return fail(span, "a logical value and a number do not convert");
        }
        let is_kept = ty.is_integer() && self.scalar_of(&value.expr) == Scalar::Index;
        let expr = match if is_kept { value.expr } else { self.cast(value.expr, ty) } {
            Expr::Int(constant, _) if ty.is_integer() => constant.into(),
            expr => expr,
        };
        Ok(Value { expr, ty, ..value })
    }

    /// Two operands in one type of the IR, and their Fortran type.
    pub(super) fn unify(&self, a: Value, b: Value, span: Span) -> Result<(Expr, Expr, Scalar)> {
        let ty = a.ty.max(b.ty);
        let (a, b) = (self.convert(a, ty, span)?.expr, self.convert(b, ty, span)?.expr);
        if self.scalar_of(&a) == self.scalar_of(&b) {
            return Ok((a, b, ty));
        }
        Ok((self.cast(a, ty), self.cast(b, ty), ty))
    }

    pub(super) fn binary(&mut self, op: BinaryOp, a: Value, b: Value, span: Span) -> Result<Value> {
        use BinaryOp::*;
        let is_counter = |value: &Value| {
            self.scalar_of(&value.expr) == Scalar::Index && value.expr.as_int().is_none()
        };
        if op.is_comparison()
            && a.ty.is_integer()
            && b.ty.is_integer()
            && (is_counter(&a) || is_counter(&b))
        {
            let (a, b) = (self.cast(a.expr, Scalar::Index), self.cast(b.expr, Scalar::Index));
            return Ok(Value::scalar(operate(op, a, b), Scalar::Bool));
        }
        let (a, b, ty) = self.unify(a, b, span)?;
        let expr = match op {
            And | Or if ty != Scalar::Bool => return fail(span, "expected logical operands"),
            And | Or | Eq | Ne => operate(op, a, b),
            _ if ty == Scalar::Bool => return fail(span, "expected numbers"),
            BitAnd | BitOr | BitXor if ty.is_float() => return fail(span, "expected integers"),
            Div | Rem if b.as_int() == Some(0) => return fail(span, "division by zero"),
            Div | Rem if self.scalar_of(&a) == Scalar::Index => self.truncating(op, a, b),
            _ => operate(op, a, b),
        };
        Ok(Value::scalar(expr, if op.is_comparison() { Scalar::Bool } else { ty }))
    }

    /// Division or remainder towards zero, which stays quasi-affine if the divisor is a positive constant.
    fn truncating(&mut self, op: BinaryOp, a: Expr, b: Expr) -> Expr {
        use BinaryOp::*;
        if let Some(constant) = fold(op, &a, &b) {
            return constant;
        }
        if b.as_int().is_none_or(|divisor| divisor < 0) {
            return Expr::binary(op, self.cast(a, Scalar::I64), self.cast(b, Scalar::I64))
                .cast(Scalar::Index);
        }
        let downward = if op == Div { FloorDiv } else { Mod };
        if self.least_of(&a).is_some_and(|least| least >= 0) {
            return Expr::binary(downward, a, b);
        }
        let (a, minus) = (self.share(a), |expr| Expr::unary(UnaryOp::Neg, expr));
        let below = match op {
            Div => Expr::binary(CeilDiv, a.clone(), b.clone()),
            _ => minus(Expr::binary(Mod, minus(a.clone()), b.clone())),
        };
        Expr::select(Expr::binary(Ge, a.clone(), 0.into()), Expr::binary(downward, a, b), below)
    }

    /// A constant that an `index` is never below.
    pub(super) fn least_of(&self, expr: &Expr) -> Option<i64> {
        let natural = |expr| self.least_of(expr).filter(|least| *least >= 0);
        match expr {
            Expr::Int(value, _) => Some(*value),
            Expr::Var(var) => self.least.get(var).copied(),
            Expr::Binary(BinaryOp::Add, a, b) => self.least_of(a)?.checked_add(self.least_of(b)?),
            Expr::Binary(BinaryOp::Sub, a, b) => self.least_of(a)?.checked_sub(b.as_int()?),
            Expr::Binary(BinaryOp::Mul, a, b) => natural(a)?.checked_mul(natural(b)?),
            Expr::Binary(BinaryOp::Max, a, b) => self.least_of(a).max(self.least_of(b)),
            Expr::Binary(BinaryOp::Mod, ..) => Some(0),
            _ => None,
        }
    }

    pub(super) fn negate(&mut self, value: Value, span: Span) -> Result<Value> {
        let expr = match value.expr {
            _ if value.ty == Scalar::Bool => return fail(span, "expected a number"),
            Expr::Float(bits, ty) => Expr::float(-f64::from_bits(bits), ty),
            Expr::Int(constant, ty) if constant != i64::MIN => Expr::Int(ty.wrap(-constant), ty),
            expr => Expr::unary(UnaryOp::Neg, expr),
        };
        Ok(Value::scalar(expr, value.ty))
    }
}
