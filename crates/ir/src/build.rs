//! Shorthands for building expressions. They fold `index` constants, and nothing else.

use std::ops::{Add, Mul, Sub};

use crate::{Access, BinaryOp, Expr, Scalar, Type, UnaryOp, VarId};

impl Expr {
    /// An `index` literal.
    pub fn index(value: i64) -> Self {
        Self::Int(value, Scalar::Index)
    }

    /// `true` or `false`.
    pub fn bool(value: bool) -> Self {
        Self::Int(value.into(), Scalar::Bool)
    }

    /// The literal of type `scalar` that is nearest to `value`.
    pub fn float(value: f64, scalar: Scalar) -> Self {
        let rounded = if scalar == Scalar::F32 { f64::from(value as f32) } else { value };
        Self::Float(if value.is_nan() { f64::NAN } else { rounded }.to_bits(), scalar)
    }

    /// An `f64` literal.
    pub fn f64(value: f64) -> Self {
        Self::float(value, Scalar::F64)
    }

    /// The value with which `op` leaves its other operand as it is, if `op` is commutative and has one.
    pub fn identity(op: BinaryOp, scalar: Scalar) -> Option<Self> {
        use BinaryOp::{Add, And, BitAnd, BitOr, BitXor, Max, Min, Mul, Or};
        if scalar.is_float() {
            let value = match op {
                Add => -0.0,
                Mul => 1.0,
                Min => f64::INFINITY,
                Max => f64::NEG_INFINITY,
                _ => return None,
            };
            return Some(Self::float(value, scalar));
        }
        let least = if scalar.is_unsigned() { 0 } else { -1 << (8 * scalar.bytes() - 1) };
        let value = match op {
            Add | BitOr | BitXor | Or => 0,
            Mul | And => 1,
            BitAnd => -1,
            Min if scalar.is_integer() => !least,
            Max if scalar.is_integer() => least,
            _ => return None,
        };
        Some(Self::Int(scalar.wrap(value), scalar))
    }

    /// The zero of a type.
    pub fn zero(ty: Type) -> Self {
        let zero = if ty.scalar.is_float() {
            Self::float(0.0, ty.scalar)
        } else {
            Self::Int(0, ty.scalar)
        };
        zero.splat(ty.lanes)
    }

    /// One array element.
    pub fn load(array: VarId, subscripts: Vec<Self>) -> Self {
        Self::Load(Access::new(array, subscripts))
    }

    /// `op operand`.
    pub fn unary(op: UnaryOp, operand: Self) -> Self {
        Self::Unary(op, Box::new(operand))
    }

    /// `left op right`, exactly as given.
    pub fn binary(op: BinaryOp, left: Self, right: Self) -> Self {
        Self::Binary(op, Box::new(left), Box::new(right))
    }

    /// `test ? a : b`.
    pub fn select(test: Self, a: Self, b: Self) -> Self {
        Self::Select(Box::new(test), Box::new(a), Box::new(b))
    }

    /// `self && other`, without an operand that is `true`.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Int(1, Scalar::Bool), only) | (only, Self::Int(1, Scalar::Bool)) => only,
            (left, right) => Self::binary(BinaryOp::And, left, right),
        }
    }

    /// Whether all of `tests` hold, without those that are literals.
    pub fn all(tests: impl IntoIterator<Item = Self>) -> Self {
        let (tests, never) = (Vec::from_iter(tests), Self::bool(false));
        if tests.contains(&never) {
            never
        } else {
            tests.into_iter().fold(Self::bool(true), Self::and)
        }
    }

    /// Its value converted to `scalar`.
    pub fn cast(self, scalar: Scalar) -> Self {
        Self::Cast(scalar, Box::new(self))
    }

    /// This scalar in each of `lanes` lanes; itself for one lane.
    pub fn splat(self, lanes: usize) -> Self {
        if lanes == 1 { self } else { Self::Splat(lanes, Box::new(self)) }
    }

    /// The operands joined by `op` from the left, if there are any.
    pub fn chain(op: BinaryOp, operands: impl IntoIterator<Item = Self>) -> Option<Self> {
        operands.into_iter().reduce(|left, right| Self::binary(op, left, right))
    }

    /// The operands of a tree of `op`, left to right; itself if it is no such tree.
    pub fn unchain(&self, op: BinaryOp) -> Vec<&Self> {
        match self {
            Self::Binary(own, left, right) if *own == op => {
                [left.unchain(op), right.unchain(op)].concat()
            }
            _ => vec![self],
        }
    }

    fn as_index(&self) -> Option<i64> {
        match self {
            Self::Int(value, Scalar::Index) => Some(*value),
            _ => None,
        }
    }

    /// Splits `e + c`, `e - c` or `c` into `e` and the signed `index` constant.
    fn split_constant(&self) -> (Option<&Self>, i64) {
        match self {
            Self::Int(value, Scalar::Index) => (None, *value),
            Self::Binary(op, rest, constant) => match (op, constant.as_index()) {
                (BinaryOp::Add, Some(constant)) => (Some(rest), constant),
                (BinaryOp::Sub, Some(constant)) if constant != i64::MIN => (Some(rest), -constant),
                _ => (Some(self), 0),
            },
            _ => (Some(self), 0),
        }
    }
}

impl From<i64> for Expr {
    fn from(value: i64) -> Self {
        Self::index(value)
    }
}

impl From<VarId> for Expr {
    fn from(var: VarId) -> Self {
        Self::Var(var)
    }
}

impl Add<i64> for Expr {
    type Output = Self;

    fn add(self, offset: i64) -> Self {
        let (rest, constant) = self.split_constant();
        match (rest, constant.checked_add(offset)) {
            (_, None | Some(i64::MIN)) => Self::binary(BinaryOp::Add, self, offset.into()),
            (None, Some(sum)) => sum.into(),
            (Some(rest), Some(0)) => rest.clone(),
            (Some(rest), Some(sum @ 1..)) => Self::binary(BinaryOp::Add, rest.clone(), sum.into()),
            (Some(rest), Some(sum)) => Self::binary(BinaryOp::Sub, rest.clone(), (-sum).into()),
        }
    }
}

impl Sub<i64> for Expr {
    type Output = Self;

    fn sub(self, offset: i64) -> Self {
        self - Self::index(offset)
    }
}

impl Add for Expr {
    type Output = Self;

    fn add(self, right: Self) -> Self {
        match (self.as_index(), right.as_index()) {
            (_, Some(constant)) => self + constant,
            (Some(constant), _) => right + constant,
            _ => Self::binary(BinaryOp::Add, self, right),
        }
    }
}

impl Sub for Expr {
    type Output = Self;

    fn sub(self, right: Self) -> Self {
        match right.as_index().and_then(i64::checked_neg) {
            Some(negated) => self.add(negated),
            None => Self::binary(BinaryOp::Sub, self, right),
        }
    }
}

impl Mul for Expr {
    type Output = Self;

    fn mul(self, right: Self) -> Self {
        match (self.as_index(), right.as_index()) {
            (Some(1), _) => right,
            (_, Some(1)) => self,
            (Some(a), Some(b)) if a.checked_mul(b).is_some() => (a * b).into(),
            _ => Self::binary(BinaryOp::Mul, self, right),
        }
    }
}
