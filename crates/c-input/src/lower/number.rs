//! C's arithmetic values, each in two forms.
//!
//! The machine form computes in the C type, with every promotion spelled out. The exact form of an
//! integer is an `index` expression, which the optimizer can see through. Signed arithmetic cannot
//! overflow, so its two forms agree. Unsigned and narrow arithmetic wraps, so its exact form is only
//! congruent to the value until it is *settled* by a [`Need`] that the guard tests.

use lxopt_ir::{BinaryOp, Expr, Function, MathFn, Role, Scalar, UnaryOp};

/// A 64-bit argument counts as a size up to here, which leaves room for the bounds derived from it.
const LARGEST_SIZE: i64 = 1 << 40;
/// Wrapping arithmetic with larger factors is hashing and not indexing.
const LARGEST_FACTOR: u64 = 1 << 20;

/// A larger dividend is not written out again for each of its signs.
const LARGEST_REPEATED: usize = 16;

#[derive(Clone, PartialEq)]
pub(super) struct Number {
    pub(super) ty: Scalar,
    pub(super) expr: Expr,
    pub(super) exact: Option<Exact>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Exact {
    pub(super) expr: Expr,
    pub(super) needs: Vec<Need>,
    /// Whether it is the value itself, and not only congruent to it.
    pub(super) is_settled: bool,
}

/// An exact form holds only where `value` is within `least..=most`.
#[derive(Clone, PartialEq)]
pub(super) struct Need {
    pub(super) value: Expr,
    pub(super) least: i64,
    pub(super) most: i64,
}

/// Whether an expression depends on nothing but iterators and scalar arguments.
pub(super) fn is_pure(expr: &Expr, function: &Function) -> bool {
    !expr.any(&|node| match node {
        Expr::Var(var) => function.vars[*var].role == Role::Local,
        _ => matches!(node, Expr::Load(_)),
    })
}

pub(super) fn size(expr: &Expr) -> usize {
    1 + expr.operands().into_iter().map(size).sum::<usize>()
}

/// Whether arithmetic on a variable of this type may wrap.
pub(super) fn wraps(ty: Scalar) -> bool {
    ty.is_unsigned() || ty.bytes() < 4
}

/// The type in which C computes with values of two types.
pub(super) fn common_type(a: Scalar, b: Scalar) -> Scalar {
    let promoted = |ty: Scalar| if ty.bytes() < 4 { Scalar::I32 } else { ty };
    std::cmp::max_by_key(promoted(a), promoted(b), |ty| {
        (ty.is_float(), ty.bytes(), ty.is_unsigned())
    })
}

fn limits(ty: Scalar) -> (i128, i128) {
    let values = 1_i128 << (8 * ty.bytes());
    match ty {
        Scalar::Bool => (0, 1),
        _ if ty.is_unsigned() => (0, values - 1),
        _ => (-values / 2, values / 2 - 1),
    }
}

impl Need {
    pub(super) fn within_type(value: Expr, ty: Scalar) -> Self {
        let (least, most) = limits(ty);
        Self { value, least: least as i64, most: most.min(i64::MAX.into()) as i64 }
    }

    pub(super) fn at_least(value: Expr, least: i64) -> Self {
        Self { value, least, most: i64::MAX }
    }

    /// Whether it holds, if its value is a constant.
    pub(super) fn truth(&self) -> Option<bool> {
        self.value.as_int().map(|value| (self.least..=self.most).contains(&value))
    }
}

impl Exact {
    fn settled(expr: Expr) -> Self {
        Self { expr, needs: Vec::new(), is_settled: true }
    }

    /// Adds a need, unless the guard could not test it or it plainly fails.
    fn needing(mut self, need: Need, function: &Function) -> Option<Self> {
        match need.truth() {
            Some(holds) => return holds.then_some(self),
            None if !is_pure(&need.value, function) => return None,
            None if !self.needs.contains(&need) => self.needs.push(need),
            None => {}
        }
        Some(self)
    }

    fn joined(self, other: Self, join: impl FnOnce(Expr, Expr) -> Expr) -> Self {
        let mut needs = self.needs;
        other
            .needs
            .into_iter()
            .for_each(|need| needs.extend((!needs.contains(&need)).then_some(need)));
        Self {
            expr: join(self.expr, other.expr),
            needs,
            is_settled: self.is_settled && other.is_settled,
        }
    }

    /// C's quotient or remainder by a positive constant, whatever the sign of this dividend.
    fn truncated(self, op: BinaryOp, divisor: i64) -> Self {
        let by = |op| Expr::binary(op, self.expr.clone(), divisor.into());
        let (natural, negative) = match op {
            BinaryOp::Div => (by(BinaryOp::FloorDiv), by(BinaryOp::CeilDiv)),
            _ => (
                by(BinaryOp::Mod),
                self.expr.clone() - Expr::index(divisor) * by(BinaryOp::CeilDiv),
            ),
        };
        let is_natural = Expr::binary(BinaryOp::Ge, self.expr.clone(), 0.into());
        Self { expr: Expr::select(is_natural, natural, negative), ..self }
    }
}

/// Whether a value is a difference that changes from one iteration to the next, and so may well be negative in some.
fn is_doubtful(value: &Expr, function: &Function) -> bool {
    value.any(&|node| {
        matches!(node, Expr::Binary(BinaryOp::Sub, ..) | Expr::Unary(..) | Expr::Int(..0, _))
    }) && value
        .any(&|node| matches!(node, Expr::Var(var) if function.vars[*var].role == Role::Iterator))
}

impl Number {
    /// A value of which nothing more is known.
    pub(super) fn opaque(expr: Expr, ty: Scalar) -> Self {
        let exact = (!ty.is_float()).then(|| match expr.as_int() {
            Some(value) => Exact {
                is_settled: value >= 0 || ty != Scalar::U64,
                ..Exact::settled(value.into())
            },
            None => Exact {
                is_settled: ty != Scalar::U64,
                ..Exact::settled(expr.clone().cast(Scalar::Index))
            },
        });
        Self { ty, expr, exact }
    }

    pub(super) fn int(value: i64, ty: Scalar) -> Self {
        Self::opaque(Expr::Int(ty.wrap(value), ty), ty)
    }

    /// The value of type `ty` that an `index` expression equals or, if it is not settled, is congruent to.
    pub(super) fn from_index(expr: Expr, ty: Scalar, is_settled: bool) -> Self {
        match expr.as_int() {
            Some(value) => Self::int(value, ty),
            None => Self {
                ty,
                expr: expr.clone().cast(ty),
                exact: Some(Exact { is_settled, ..Exact::settled(expr) }),
            },
        }
    }

    /// An `index` argument that holds a value of type `ty`.
    pub(super) fn argument(expr: Expr, ty: Scalar) -> Self {
        let mut number = Self::from_index(expr.clone(), ty, true);
        if let (Some(exact), 8) = (&mut number.exact, ty.bytes()) {
            let least = if ty.is_unsigned() { 0 } else { -LARGEST_SIZE };
            exact.needs.push(Need { value: expr, least, most: LARGEST_SIZE });
        }
        number
    }

    /// The exact form that equals the value.
    pub(super) fn settled(&self, function: &Function) -> Option<Exact> {
        let exact = self.exact.clone()?;
        if exact.is_settled {
            return Some(exact);
        }
        let need = Need::within_type(exact.expr.clone(), self.ty);
        let tested = Exact { is_settled: true, ..exact }.needing(need, function);
        tested.or_else(|| {
            Self::opaque(self.expr.clone(), self.ty).exact.filter(|exact| exact.is_settled)
        })
    }

    /// Whether it is not zero.
    pub(super) fn truth(self, function: &Function) -> Self {
        match self.expr {
            _ if self.ty == Scalar::Bool => self,
            Expr::Cast(_, inner) if function.type_of(&inner).scalar == Scalar::Bool => {
                Self::opaque(*inner, Scalar::Bool)
            }
            _ => {
                let zero = Self::opaque(Expr::zero(self.ty.into()), self.ty);
                self.compare(BinaryOp::Ne, zero, function)
            }
        }
    }

    /// What a comparison needs: it keeps that in its exact form, and has no other.
    pub(super) fn needs(&self) -> Vec<Need> {
        self.exact.iter().flat_map(|exact| exact.needs.clone()).collect()
    }

    /// Converts to any type but `bool`.
    pub(super) fn convert(self, to: Scalar, function: &Function) -> Self {
        let from = self.ty;
        match self.expr {
            _ if from == to => return self,
            Expr::Int(value, _) if to == Scalar::F32 => {
                return Self::opaque(Expr::float((from.widen(value) as f32).into(), to), to);
            }
            Expr::Int(value, _) if to == Scalar::F64 => {
                return Self::opaque(Expr::float(from.widen(value) as f64, to), to);
            }
            Expr::Int(value, _) => return Self::int(value, to),
            Expr::Float(bits, _) if to.is_float() => {
                return Self::opaque(Expr::float(f64::from_bits(bits), to), to);
            }
            _ => {}
        }
        let expr = self.expr.clone().cast(to);
        if from.is_float() || to.is_float() {
            return Self::opaque(expr, to);
        }
        let keeps_values = limits(to).0 <= limits(from).0 && limits(from).1 <= limits(to).1;
        let exact = if to.bytes() > from.bytes() { self.settled(function) } else { self.exact };
        let exact =
            exact.map(|exact| Exact { is_settled: exact.is_settled && keeps_values, ..exact });
        Self::with_forms(expr, exact, to, function)
    }

    fn with_forms(expr: Expr, exact: Option<Exact>, ty: Scalar, function: &Function) -> Self {
        let is_usable = |exact: &Exact| exact.is_settled || is_pure(&exact.expr, function);
        match exact.filter(is_usable) {
            Some(exact) => Self { ty, expr, exact: Some(exact) },
            None => Self::opaque(expr, ty),
        }
    }

    pub(super) fn unary(self, op: UnaryOp, function: &Function) -> Self {
        match (op, &self.expr) {
            (UnaryOp::Neg, Expr::Float(bits, _)) => {
                Self::opaque(Expr::float(-f64::from_bits(*bits), self.ty), self.ty)
            }
            (UnaryOp::Neg, Expr::Int(value, _)) => Self::int(value.wrapping_neg(), self.ty),
            (UnaryOp::Complement, Expr::Int(value, _)) => Self::int(!value, self.ty),
            _ => {
                let exact = self
                    .exact
                    .filter(|exact| op == UnaryOp::Neg && (exact.is_settled || wraps(self.ty)));
                let exact = exact.map(|exact| Exact {
                    expr: Expr::unary(op, exact.expr),
                    is_settled: !wraps(self.ty),
                    ..exact
                });
                Self::with_forms(Expr::unary(op, self.expr), exact, self.ty, function)
            }
        }
    }

    pub(super) fn absolute(self, function: &Function) -> Self {
        let absolute = |expr| Expr::Math(MathFn::Abs, vec![expr]);
        let exact =
            self.settled(function).map(|exact| Exact { expr: absolute(exact.expr), ..exact });
        Self::with_forms(absolute(self.expr), exact, self.ty, function)
    }

    /// Arithmetic on two values of one promoted type.
    pub(super) fn binary(self, op: BinaryOp, right: Self, function: &Function) -> Self {
        if let Some(constant) = fold(op, &self.expr, &right.expr) {
            return Self::opaque(constant, self.ty);
        }
        let exact = self.exact_binary(op, &right, function);
        Self::with_forms(Expr::binary(op, self.expr, right.expr), exact, self.ty, function)
    }

    fn exact_binary(&self, op: BinaryOp, right: &Self, function: &Function) -> Option<Exact> {
        let constant = right.expr.as_int();
        let power = constant
            .filter(|count| (0..20).contains(count))
            .map(|count| Exact::settled((1 << count).into()));
        let ring = |number: &Self| {
            if wraps(self.ty) { number.exact.clone() } else { number.settled(function) }
        };
        let by = |op| move |a, b| Expr::binary(op, a, b);
        let exact = match op {
            BinaryOp::Add => ring(self)?.joined(ring(right)?, |a, b| a + b),
            BinaryOp::Sub => ring(self)?.joined(ring(right)?, |a, b| a - b),
            BinaryOp::Mul => ring(self)?.joined(ring(right)?, |a, b| a * b),
            BinaryOp::Shl => {
                Exact { is_settled: false, ..power?.joined(ring(self)?, |a, b| a * b) }
            }
            BinaryOp::Shr => {
                return Some(self.settled(function)?.joined(power?, by(BinaryOp::FloorDiv)));
            }
            BinaryOp::BitAnd => {
                let modulus = constant
                    .filter(|mask| (1..1 << 30).contains(mask) && mask & (mask + 1) == 0)?
                    + 1;
                let low_bits =
                    self.exact.clone()?.joined(Exact::settled(modulus.into()), by(BinaryOp::Mod));
                return is_pure(&low_bits.expr, function)
                    .then_some(Exact { is_settled: true, ..low_bits });
            }
            BinaryOp::Div | BinaryOp::Rem => {
                let (dividend, divisor) = (self.settled(function)?, right.settled(function)?);
                if let Some(divisor @ 1..) = divisor.expr.as_int()
                    && !wraps(self.ty)
                    && is_doubtful(&dividend.expr, function)
                {
                    return (size(&dividend.expr) <= LARGEST_REPEATED)
                        .then(|| dividend.truncated(op, divisor));
                }
                let signs = [
                    Need::at_least(dividend.expr.clone(), 0),
                    Need::at_least(divisor.expr.clone(), 1),
                ];
                let op = if op == BinaryOp::Div { BinaryOp::FloorDiv } else { BinaryOp::Mod };
                return signs
                    .into_iter()
                    .try_fold(dividend.joined(divisor, by(op)), |exact, need| {
                        exact.needing(need, function)
                    });
            }
            _ => return None,
        };
        let is_exact = exact.is_settled && !wraps(self.ty);
        (is_exact || weight(&exact.expr) <= LARGEST_FACTOR)
            .then_some(Exact { is_settled: is_exact, ..exact })
    }

    /// A `bool`, whose [needs](Self::needs) must be met wherever it is used.
    pub(super) fn compare(self, op: BinaryOp, right: Self, function: &Function) -> Self {
        if let Some(constant) = fold(op, &self.expr, &right.expr) {
            return Self::opaque(constant, Scalar::Bool);
        }
        let is_telling = |exact: &Exact| {
            !exact.needs.iter().any(|need| is_doubtful(&need.value, function))
                && !exact.expr.any(&|node| matches!(node, Expr::Cast(..) | Expr::Load(_)))
        };
        let sides = match self.divisibility(op, &right, function) {
            Some(remainder) => Some(remainder).zip(right.exact.clone()),
            None => self
                .settled(function)
                .filter(is_telling)
                .zip(right.settled(function).filter(is_telling)),
        };
        let Some((a, b)) = sides else {
            return Self::opaque(Expr::binary(op, self.expr, right.expr), Scalar::Bool);
        };
        let Exact { expr, needs, .. } = a.joined(b, |a, b| Expr::binary(op, a, b));
        Self {
            ty: Scalar::Bool,
            exact: Some(Exact { needs, ..Exact::settled(expr.clone().cast(Scalar::Index)) }),
            expr,
        }
    }

    /// For `a % c == 0`, whose answer does not depend on the sign of `a`, the remainder without that need.
    fn divisibility(&self, op: BinaryOp, right: &Self, function: &Function) -> Option<Exact> {
        let is_test = matches!(op, BinaryOp::Eq | BinaryOp::Ne) && right.expr.as_int() == Some(0);
        let mut exact = self
            .settled(function)
            .filter(|_| is_test && matches!(self.expr, Expr::Binary(BinaryOp::Rem, ..)))?;
        if let Expr::Select(_, natural, _) = exact.expr {
            exact.expr = *natural;
        }
        let Expr::Binary(BinaryOp::Mod, dividend, _) = &exact.expr else { return None };
        let sign = Need::at_least((**dividend).clone(), 0);
        exact.needs.retain(|need| wraps(self.ty) || *need != sign);
        Some(exact)
    }

    /// `test ? self : other`.
    pub(super) fn select(self, test: &Expr, other: Self, function: &Function) -> Self {
        match test.as_int() {
            Some(0) => return other,
            Some(_) => return self,
            None => {}
        }
        let is_float = self.ty.is_float();
        // The needs of one arm would be tested where the other is taken.
        let is_unconditional =
            |exact: &Exact| exact.needs.iter().all(|need| need.value.depth() == 1);
        let arms = self.exact.filter(is_unconditional).zip(other.exact.filter(is_unconditional));
        let exact = arms
            .map(|(a, b)| a.joined(b, |a, b| choice(test, a, b, false)))
            .filter(|exact| !exact.expr.has_load());
        Self::with_forms(choice(test, self.expr, other.expr, is_float), exact, self.ty, function)
    }
}

/// A select, as `min` or `max` where that gives the same bits. The IR's `min(a, b)` is `b < a ? b : a`.
fn choice(test: &Expr, a: Expr, b: Expr, is_float: bool) -> Expr {
    use BinaryOp::{Ge, Gt, Le, Lt, Max, Min};
    let Expr::Binary(op @ (Lt | Le | Gt | Ge), left, right) = test else {
        return Expr::select(test.clone(), a, b);
    };
    let (lesser, greater) =
        if matches!(op, Lt | Le) { (&**left, &**right) } else { (&**right, &**left) };
    let op = match (&a, &b) {
        _ if is_float && matches!(op, Le | Ge) => None,
        arms if arms == (lesser, greater) => Some(Min),
        arms if arms == (greater, lesser) => Some(Max),
        _ => None,
    };
    match op {
        Some(op) if is_float => Expr::binary(op, b, a),
        Some(op) => Expr::binary(op, a, b),
        None => Expr::select(test.clone(), a, b),
    }
}

/// The largest product of constant factors in an expression.
fn weight(expr: &Expr) -> u64 {
    let factor =
        |operand: &Expr| operand.as_int().map_or_else(|| weight(operand), i64::unsigned_abs);
    match expr {
        Expr::Binary(BinaryOp::Mul, a, b) => factor(a).saturating_mul(factor(b)),
        Expr::Int(value, _) => value.unsigned_abs() / LARGEST_FACTOR,
        _ => expr.operands().into_iter().map(weight).fold(1, u64::max),
    }
}

fn fold(op: BinaryOp, left: &Expr, right: &Expr) -> Option<Expr> {
    use BinaryOp::*;
    if let (&Expr::Float(a, ty), &Expr::Float(b, _)) = (left, right) {
        // An `f32` result rounds the same through `f64`, which has more than twice its digits.
        let (a, b) = (f64::from_bits(a), f64::from_bits(b));
        let value = [(Add, a + b), (Sub, a - b), (Mul, a * b), (Div, a / b)]
            .into_iter()
            .find(|entry| entry.0 == op)?
            .1;
        return Some(Expr::float(value, ty));
    }
    let (&Expr::Int(a, ty), &Expr::Int(b, _)) = (left, right) else { return None };
    let (a, b) = (ty.widen(a), ty.widen(b));
    let count = u32::try_from(b).ok().filter(|&count| count < 8 * ty.bytes() as u32);
    let value = match op {
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Div => a.checked_div(b)?,
        Rem => a.checked_rem(b)?,
        BitAnd => a & b,
        BitOr => a | b,
        BitXor => a ^ b,
        Shl => a << count?,
        Shr => a >> count?,
        _ => {
            let tests =
                [(Lt, a < b), (Le, a <= b), (Gt, a > b), (Ge, a >= b), (Eq, a == b), (Ne, a != b)];
            return Some(Expr::bool(tests.into_iter().find(|entry| entry.0 == op)?.1));
        }
    };
    Some(Expr::Int(ty.wrap(value as i64), ty))
}
