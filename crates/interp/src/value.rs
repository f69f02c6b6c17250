//! One scalar, as a word.

use std::fmt;

use lxopt_ir::{BinaryOp, Expr, Scalar, VarId};

use crate::{arithmetic, math};

/// A scalar with its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    /// Its type.
    pub scalar: Scalar,
    /// An integer extended to 64 bits, or the bits of a float in the low end.
    pub bits: u64,
}

impl Value {
    /// `value` converted to `scalar`; an integer type wraps it.
    pub fn int(value: i64, scalar: Scalar) -> Self {
        if scalar.is_float() {
            return Self::float(value as f64, scalar);
        }
        Self { scalar, bits: scalar.wrap(value) as u64 }
    }

    /// `value` rounded to the floating-point type `scalar`.
    pub fn float(value: f64, scalar: Scalar) -> Self {
        let is_single = scalar == Scalar::F32;
        Self {
            scalar,
            bits: if is_single { (value as f32).to_bits().into() } else { value.to_bits() },
        }
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self.scalar {
            Scalar::F64 => f64::from_bits(self.bits),
            Scalar::F32 => f32::from_bits(self.bits as u32).into(),
            scalar => scalar.widen(self.bits as i64) as f64,
        }
    }

    /// The value of an expression over known scalars, unless it needs anything else or is an error.
    pub fn of(expr: &Expr, known: &impl Fn(VarId) -> Option<Self>) -> Option<Self> {
        let of = |operand| Self::of(operand, known);
        let (scalar, bits) = match expr {
            Expr::Int(value, scalar) => (*scalar, *value as u64),
            Expr::Float(bits, scalar) => return Some(Self::float(f64::from_bits(*bits), *scalar)),
            Expr::Var(var) => return known(*var),
            Expr::Unary(op, a) => {
                let a = of(a)?;
                (a.scalar, arithmetic::unary(*op, a.scalar, a.bits).ok()?)
            }
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) => {
                let a = of(a)?;
                return if (a.bits != 0) == (*op == BinaryOp::Or) { Some(a) } else { of(b) };
            }
            Expr::Binary(op, a, b) => {
                let (a, b) = (of(a)?, of(b)?);
                let scalar = if op.is_comparison() { Scalar::Bool } else { a.scalar };
                (scalar, arithmetic::binary(*op, a.scalar, a.bits, b.bits).ok()?)
            }
            Expr::Select(test, a, b) => return of(if of(test)?.bits != 0 { a } else { b }),
            Expr::Cast(scalar, a) => (*scalar, arithmetic::convert(of(a)?, *scalar)?),
            Expr::Math(function, arguments) => {
                let values: Vec<_> = arguments.iter().map(of).collect::<Option<_>>()?;
                let words = std::array::from_fn(|n| values.get(n).map_or(0, |value| value.bits));
                (values[0].scalar, math::apply(*function, values[0].scalar, words).ok()?)
            }
            _ => return None,
        };
        Some(Self { scalar, bits })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            Scalar::F64 => write!(f, "{:?}", self.to_f64()),
            Scalar::F32 => write!(f, "{:?}", self.to_f64() as f32),
            Scalar::Bool => write!(f, "{}", self.bits != 0),
            scalar => write!(f, "{}", scalar.widen(self.bits as i64)),
        }
    }
}
