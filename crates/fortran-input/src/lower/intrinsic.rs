//! The elemental intrinsics, and those that inquire about a type.

use lxopt_ir::{BinaryOp, Expr, MathFn, Scalar, Span, UnaryOp};

use super::Lowerer;
use super::arith::{as_float, operate};
use super::value::{Value, in_memory};
use crate::ast::{self, Arg, Class};
use crate::{MAX_OPERATORS, Result, fail};

/// Each function of one real, with the specific names of Fortran 77, and how to fold a constant.
type Real = (&'static str, MathFn, Option<fn(f64) -> f64>);
const REALS: [Real; 20] = [
    ("sqrt dsqrt", MathFn::Sqrt, Some(f64::sqrt)),
    ("exp dexp", MathFn::Exp, Some(f64::exp)),
    ("log alog dlog", MathFn::Log, Some(f64::ln)),
    ("log10 alog10 dlog10", MathFn::Log10, Some(f64::log10)),
    ("sin dsin", MathFn::Sin, Some(f64::sin)),
    ("cos dcos", MathFn::Cos, Some(f64::cos)),
    ("tan dtan", MathFn::Tan, Some(f64::tan)),
    ("asin dasin", MathFn::Asin, Some(f64::asin)),
    ("acos dacos", MathFn::Acos, Some(f64::acos)),
    ("atan datan", MathFn::Atan, Some(f64::atan)),
    ("sinh dsinh", MathFn::Sinh, Some(f64::sinh)),
    ("cosh dcosh", MathFn::Cosh, Some(f64::cosh)),
    ("tanh dtanh", MathFn::Tanh, Some(f64::tanh)),
    ("asinh", MathFn::Asinh, None),
    ("acosh", MathFn::Acosh, None),
    ("atanh", MathFn::Atanh, None),
    ("erf derf", MathFn::Erf, None),
    ("erfc derfc", MathFn::Erfc, None),
    ("aint dint", MathFn::Trunc, Some(f64::trunc)),
    ("anint dnint", MathFn::Round, Some(f64::round)),
];

/// The generic name of each other intrinsic, its specific names, and its arguments.
const OTHERS: [(&str, &str, &[&str]); 29] = [
    ("abs", "iabs dabs", &["a"]),
    ("sign", "isign dsign", &["a", "b"]),
    ("dim", "idim ddim", &["x", "y"]),
    ("mod", "amod dmod", &["a", "p"]),
    ("modulo", "", &["a", "p"]),
    ("atan2", "datan2", &["y", "x"]),
    ("hypot", "", &["x", "y"]),
    ("dprod", "", &["x", "y"]),
    ("merge", "", &["tsource", "fsource", "mask"]),
    ("iand", "", &["i", "j"]),
    ("ior", "", &["i", "j"]),
    ("ieor", "", &["i", "j"]),
    ("not", "", &["i"]),
    ("ishft", "", &["i", "shift"]),
    ("btest", "", &["i", "pos"]),
    ("dble", "dfloat", &["a"]),
    ("real", "float sngl", &["a", "kind?"]),
    ("int", "ifix idint", &["a", "kind?"]),
    ("nint", "idnint", &["a", "kind?"]),
    ("floor", "", &["a", "kind?"]),
    ("ceiling", "", &["a", "kind?"]),
    ("kind", "", &["x"]),
    ("huge", "", &["x"]),
    ("tiny", "", &["x"]),
    ("epsilon", "", &["x"]),
    ("selected_real_kind", "", &["p?", "r?"]),
    ("selected_int_kind", "", &["r"]),
    ("min", "min0 amin1 dmin1", &[]),
    ("max", "max0 amax1 dmax1", &[]),
];

/// Puts arguments in the order of `dummies`, of which those that end in `?` are optional.
pub fn arrange<'a>(
    name: &str,
    dummies: &[impl AsRef<str>],
    args: &'a [Arg],
    span: Span,
) -> Result<Vec<Option<&'a ast::Expr>>> {
    let mut slots = vec![None; dummies.len()];
    for (position, arg) in args.iter().enumerate() {
        let named = |word: &String| {
            dummies.iter().position(|own| own.as_ref().trim_end_matches('?') == word)
        };
        let slot =
            arg.keyword.as_ref().map_or(Some(position), named).and_then(|own| slots.get_mut(own));
        match (slot, arg.as_value()) {
            (Some(slot @ None), Some(value)) => *slot = Some(value),
            _ => return fail(arg.span, format!("'{name}' takes no such argument")),
        }
    }
    let dummies = dummies.iter().map(AsRef::as_ref);
    match dummies.zip(&slots).find(|(dummy, slot)| slot.is_none() && !dummy.ends_with('?')) {
        Some((dummy, _)) => fail(span, format!("'{name}' needs its argument '{dummy}'")),
        None => Ok(slots),
    }
}

/// The largest number of a type.
pub fn huge(ty: Scalar) -> Expr {
    match ty {
        Scalar::F32 => Expr::float(f32::MAX.into(), ty),
        Scalar::F64 => Expr::float(f64::MAX, ty),
        _ => Expr::index(i64::MAX >> (64 - 8 * ty.bytes())),
    }
}

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|own| own == name)
}

impl<'a> Lowerer<'a> {
    /// `None` if there is no such intrinsic.
    pub(super) fn intrinsic(
        &mut self,
        name: &str,
        args: &'a [Arg],
        span: Span,
    ) -> Result<Option<Value>> {
        if let Some(&(_, function, fold)) = REALS.iter().find(|real| lists(real.0, name)) {
            let mut value = self.values(&arrange(name, &["x"], args, span)?)?.remove(0);
            value.expr = match fold.zip(as_float(&value.expr)) {
                Some((fold, constant)) => Expr::float(fold(constant), value.ty),
                None if value.ty.is_float() => Expr::Math(function, vec![value.expr]),
                None => return fail(span, format!("'{name}' takes a real")),
            };
            return Ok(Some(value));
        }
        let Some(&(name, _, dummies)) =
            OTHERS.iter().find(|own| own.0 == name || lists(own.1, name))
        else {
            return self.transformational(name, args, span);
        };
        let slots = match name {
            "min" | "max" if (2..=MAX_OPERATORS).contains(&args.len()) => {
                args.iter().map(Arg::as_value).collect()
            }
            _ => arrange(name, dummies, args, span)?,
        };
        if slots.is_empty() || (dummies.is_empty() && slots.iter().any(Option::is_none)) {
            return fail(span, format!("'{name}' takes two or more values"));
        }
        Ok(Some(match name {
            "dble" | "real" | "int" | "nint" | "floor" | "ceiling" => {
                self.conversion(name, &slots, span)?
            }
            "kind" | "huge" | "tiny" | "epsilon" => self.inquiry(name, &slots, span)?,
            "selected_real_kind" | "selected_int_kind" => self.selected_kind(&slots)?,
            _ => {
                let values = self.values(&slots)?;
                self.elemental(values, span, |this, values| this.on_scalars(name, values, span))?
            }
        }))
    }

    pub(super) fn values(&mut self, slots: &[Option<&'a ast::Expr>]) -> Result<Vec<Value>> {
        slots.iter().flatten().map(|expr| self.expr(expr)).collect()
    }

    fn conversion(
        &mut self,
        name: &str,
        slots: &[Option<&'a ast::Expr>],
        span: Span,
    ) -> Result<Value> {
        let mut value = self.values(&slots[..1])?.remove(0);
        let (class, rounding) = match name {
            "dble" => (Class::Double, None),
            "real" => (Class::Real, None),
            "int" => (Class::Integer, None),
            "nint" => (Class::Integer, Some(MathFn::Round)),
            "floor" => (Class::Integer, Some(MathFn::Floor)),
            _ => (Class::Integer, Some(MathFn::Ceil)),
        };
        if let Some(rounding) = rounding {
            if !value.ty.is_float() {
                return fail(span, format!("'{name}' takes a real"));
            }
            value.expr = Expr::Math(rounding, vec![value.expr]);
        }
        let ty = self.with_kind(class, slots.get(1).copied().flatten())?;
        self.convert(value, ty, span)
    }

    fn inquiry(
        &mut self,
        name: &str,
        slots: &[Option<&'a ast::Expr>],
        span: Span,
    ) -> Result<Value> {
        let ty = self.nested(|this| this.values(slots))?.1[0].ty;
        let real = |single: f32, double| {
            Expr::float(if ty == Scalar::F32 { single.into() } else { double }, ty)
        };
        Ok(match name {
            "kind" => Value::integer((in_memory(ty).bytes() as i64).into()),
            "huge" if ty != Scalar::Bool => Value::scalar(huge(ty), ty),
            "tiny" if ty.is_float() => {
                Value::scalar(real(f32::MIN_POSITIVE, f64::MIN_POSITIVE), ty)
            }
            "epsilon" if ty.is_float() => Value::scalar(real(f32::EPSILON, f64::EPSILON), ty),
            _ => return fail(span, format!("'{name}' does not apply to this type")),
        })
    }

    fn selected_kind(&mut self, slots: &[Option<&'a ast::Expr>]) -> Result<Value> {
        let needs = slots.iter().map(|slot| slot.map_or(Ok(0), |need| self.constant(need)));
        let kind = match needs.collect::<Result<Vec<_>>>()?[..] {
            [..=6, ..=37] | [5..=9] => 4,
            [..=15, ..=307] | [10..=18] => 8,
            [..=2] => 1,
            [3..=4] => 2,
            _ => 16,
        };
        Ok(Value::integer(kind.into()))
    }

    fn on_scalars(&mut self, name: &str, mut values: Vec<Value>, span: Span) -> Result<Value> {
        use BinaryOp::*;
        let first = values.remove(0);
        let ty = first.ty;
        let mut chain = |op, first, values: Vec<Value>| {
            values.into_iter().try_fold(first, |a, b| self.binary(op, a, b, span))
        };
        match name {
            "min" => chain(Min, first, values),
            "max" => chain(Max, first, values),
            "iand" => chain(BitAnd, first, values),
            "ior" => chain(BitOr, first, values),
            "ieor" => chain(BitXor, first, values),
            "mod" if ty.is_integer() && values[0].ty.is_integer() => chain(Rem, first, values),
            "merge" if values[1].ty == Scalar::Bool => {
                let (mask, (a, b, ty)) =
                    (values.remove(1), self.unify(first, values.remove(0), span)?);
                Ok(Value::scalar(Expr::select(mask.expr, a, b), ty))
            }
            "abs" if ty != Scalar::Bool => Ok(Value::scalar(abs(first.expr), ty)),
            "not" if ty.is_integer() => {
                Ok(Value::scalar(Expr::unary(UnaryOp::Complement, first.expr), ty))
            }
            "ishft" | "btest" if ty.is_integer() && values[0].ty.is_integer() => {
                Ok(self.bits(name, first, values.remove(0)))
            }
            "dprod" => {
                let first = self.convert(first, Scalar::F64, span)?;
                self.binary(Mul, first, values.remove(0), span)
            }
            "sign" | "dim" | "mod" | "modulo" | "atan2" | "hypot" if ty != Scalar::Bool => {
                let (a, b, ty) = self.unify(first, values.remove(0), span)?;
                Ok(Value::scalar(self.on_pair(name, a, b, span)?, ty))
            }
            _ => fail(span, format!("'{name}' does not apply to these types")),
        }
    }

    fn on_pair(&mut self, name: &str, a: Expr, b: Expr, span: Span) -> Result<Expr> {
        use BinaryOp::*;
        let (a, b, ty) = (self.share(a.clone()), self.share(b), self.scalar_of(&a));
        let zero = || Expr::zero(ty.into());
        let sign_test = |op, value: &Expr| operate(op, value.clone(), zero());
        let math = |function| Expr::Math(function, vec![a.clone(), b.clone()]);
        Ok(match (name, ty.is_float()) {
            ("sign", true) => math(MathFn::Copysign),
            ("sign", false) => {
                Expr::select(sign_test(Ge, &b), abs(a.clone()), Expr::unary(UnaryOp::Neg, abs(a)))
            }
            ("dim", _) => {
                let excess = operate(Sub, a, b);
                Expr::select(sign_test(Le, &excess), zero(), excess)
            }
            ("mod", true) => math(MathFn::Fmod),
            ("modulo", true) => {
                let rest = self.settle("rest", math(MathFn::Fmod));
                let signs_differ = operate(Ne, sign_test(Lt, &a), sign_test(Lt, &b));
                let moved =
                    Expr::select(signs_differ, operate(Add, rest.clone(), b.clone()), rest.clone());
                Expr::select(
                    sign_test(Ne, &rest),
                    moved,
                    Expr::Math(MathFn::Copysign, vec![zero(), b]),
                )
            }
            ("modulo", false) if b.as_int() > Some(0) => operate(Mod, a, b),
            ("modulo", false) => {
                operate(Sub, a.clone(), operate(Mul, b.clone(), operate(FloorDiv, a, b)))
            }
            ("atan2", true) => math(MathFn::Atan2),
            ("hypot", true) => math(MathFn::Hypot),
            _ => return fail(span, format!("'{name}' takes reals")),
        })
    }

    /// `ISHFT` and `BTEST`, whose shifts bring in zeros.
    fn bits(&mut self, name: &str, value: Value, count: Value) -> Value {
        use BinaryOp::*;
        let (ty, width) = (value.ty, 8 * value.ty.bytes() as i64);
        let unsigned =
            [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64][ty.bytes().ilog2() as usize];
        let bits = self.share(self.cast(value.expr, unsigned));
        let count = self.share(self.cast(count.expr, Scalar::Index));
        let shift = |op| operate(op, bits.clone(), self.cast(abs(count.clone()), unsigned));
        let constant = |value| Expr::Int(value, unsigned);
        if name == "btest" {
            return Value::scalar(
                operate(Ne, operate(BitAnd, shift(Shr), constant(1)), constant(0)),
                Scalar::Bool,
            );
        }
        let choose = |test: Expr, a, b| match test.as_int() {
            Some(0) => b,
            Some(_) => a,
            None => Expr::select(test, a, b),
        };
        let shifted = choose(operate(Ge, count.clone(), 0.into()), shift(Shl), shift(Shr));
        let is_gone = operate(Ge, abs(count.clone()), width.into());
        Value::scalar(self.cast(choose(is_gone, constant(0), shifted), ty), ty)
    }
}

fn abs(value: Expr) -> Expr {
    match value {
        Expr::Int(constant, Scalar::Index) if constant != i64::MIN => constant.abs().into(),
        Expr::Float(bits, ty) => Expr::float(f64::from_bits(bits).abs(), ty),
        value => Expr::Math(MathFn::Abs, vec![value]),
    }
}
