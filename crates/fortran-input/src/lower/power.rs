//! `**`. With an integer exponent gfortran squares and multiplies from the lowest bit up, and then takes the
//! reciprocal if the exponent is negative: `x**5` is `x * ((x*x) * (x*x))`. Another order would round differently.

use lxopt_ir::{BinaryOp, Expr, MathFn, Scalar, Span, Stmt, StmtKind, While};

use super::Lowerer;
use super::arith::{as_float, operate};
use super::value::Value;
use crate::{Result, fail};

impl Lowerer<'_> {
    pub(super) fn power(&mut self, base: Value, exponent: Value, span: Span) -> Result<Value> {
        if base.ty == Scalar::Bool || exponent.ty == Scalar::Bool {
            return fail(span, "expected numbers");
        }
        let ty = base.ty.max(exponent.ty);
        let base = self.convert(base, ty, span)?.expr;
        let real_exponent =
            self.cast(exponent.expr.clone(), if exponent.ty.is_float() { ty } else { Scalar::F64 });
        let expr = match (as_float(&base).zip(as_float(&real_exponent)), exponent.expr.as_int()) {
            (Some((base, exponent)), _) => Expr::float(base.powf(exponent), ty),
            _ if exponent.ty.is_float() => Expr::Math(MathFn::Pow, vec![base, real_exponent]),
            (_, Some(count)) if count >= 0 => self.product(base, count.unsigned_abs()),
            (_, Some(count)) if ty.is_float() && exponent.ty == Scalar::I64 => {
                self.product(reciprocal(base, ty), count.unsigned_abs())
            }
            (_, Some(count)) if ty.is_float() => {
                reciprocal(self.product(base, count.unsigned_abs()), ty)
            }
            _ => self.power_loop(self.cast(base, ty), exponent),
        };
        Ok(Value::scalar(expr, ty))
    }

    fn product(&mut self, base: Expr, count: u64) -> Expr {
        let (one, mut square, mut product) =
            (self.cast(1.into(), self.scalar_of(&base)), base, None);
        for bit in 0..u64::BITS - count.leading_zeros() {
            if bit > 0 {
                square = operate(BinaryOp::Mul, square.clone(), square);
            }
            square = self.share(square);
            if count >> bit & 1 == 1 {
                let factor = square.clone();
                product =
                    Some(product.map_or(factor.clone(), |own| operate(BinaryOp::Mul, own, factor)));
            }
        }
        product.unwrap_or(one)
    }

    fn power_loop(&mut self, base: Expr, exponent: Value) -> Expr {
        use BinaryOp::*;
        let ty = self.scalar_of(&base);
        let count = self.settle("exponent", self.cast(exponent.expr, Scalar::Index));
        let is_negative = Expr::binary(Lt, count.clone(), 0.into());
        let (base, one) = (self.settle("base", base), self.cast(1.into(), ty));
        // For a 64-bit exponent gfortran's library takes the reciprocal first.
        let inverts_first = ty.is_float() && exponent.ty == Scalar::I64;
        let invert =
            |value: Expr| Expr::select(is_negative.clone(), reciprocal(value.clone(), ty), value);
        let square = self
            .variable("square", if inverts_first { invert(base.clone()) } else { base.clone() });
        let bits = self.variable("bits", Expr::Math(MathFn::Abs, vec![count]));
        let power = self.variable("power", one.clone());
        let update = |var, op, operand| {
            self.assignment(
                lxopt_ir::Access::new(var, Vec::new()),
                Expr::binary(op, Expr::Var(var), operand),
            )
        };
        let is_odd = Expr::binary(Eq, Expr::binary(Mod, bits.into(), 2.into()), 1.into());
        let body = vec![
            Stmt::branch(is_odd, vec![update(power, Mul, square.into())], Vec::new(), self.span),
            update(square, Mul, square.into()),
            update(bits, FloorDiv, 2.into()),
        ];
        let test = Expr::binary(Gt, bits.into(), 0.into());
        self.emit(Stmt::new(StmtKind::While(While { test, body }), self.span));
        if ty.is_float() {
            return if inverts_first { power.into() } else { invert(power.into()) };
        }
        let is_fraction = Expr::binary(Ne, Expr::Math(MathFn::Abs, vec![base]), one);
        Expr::select(
            Expr::binary(And, is_negative, is_fraction),
            Expr::zero(ty.into()),
            power.into(),
        )
    }
}

fn reciprocal(value: Expr, ty: Scalar) -> Expr {
    Expr::binary(BinaryOp::Div, Expr::float(1.0, ty), value)
}
