//! One comparison of an expression with zero.

use std::fmt;

use crate::{Aff, Atom, Var};

/// How a constraint compares its expression with zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Relation {
    /// `expr >= 0`.
    NonNegative,
    /// `expr == 0`.
    Zero,
}

/// `expr >= 0` or `expr == 0`, with coprime coefficients: `2x - 3 >= 0` is kept as `x - 2 >= 0`.
/// The first coefficient of an equality is positive.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Constraint {
    expr: Aff,
    relation: Relation,
}

impl Constraint {
    /// Compares `expr` with zero.
    pub fn new(mut expr: Aff, relation: Relation) -> Constraint {
        let content = expr.content();
        if content > 1 {
            if relation == Relation::Zero && expr.constant_term() % content != 0 {
                return Constraint::never();
            }
            expr = expr.divided(content);
        }
        if relation == Relation::Zero && expr.terms().first().is_some_and(|term| term.1 < 0) {
            expr = -expr;
        }
        Constraint { expr, relation }
    }

    /// `expr >= 0`.
    pub fn non_negative(expr: Aff) -> Constraint {
        Constraint::new(expr, Relation::NonNegative)
    }

    /// `expr == 0`.
    pub fn zero(expr: Aff) -> Constraint {
        Constraint::new(expr, Relation::Zero)
    }

    /// `a <= b`.
    pub fn le(a: impl Into<Aff>, b: impl Into<Aff>) -> Constraint {
        Constraint::ge(b, a)
    }

    /// `a < b`.
    pub fn lt(a: impl Into<Aff>, b: impl Into<Aff>) -> Constraint {
        Constraint::gt(b, a)
    }

    /// `a >= b`.
    pub fn ge(a: impl Into<Aff>, b: impl Into<Aff>) -> Constraint {
        Constraint::non_negative(a.into() - b.into())
    }

    /// `a > b`.
    pub fn gt(a: impl Into<Aff>, b: impl Into<Aff>) -> Constraint {
        Constraint::non_negative(a.into() - b.into() - 1)
    }

    /// `a == b`.
    pub fn equal(a: impl Into<Aff>, b: impl Into<Aff>) -> Constraint {
        Constraint::zero(a.into() - b.into())
    }

    /// `expr mod divisor == 0`, for a positive divisor.
    pub fn divisible(expr: Aff, divisor: i64) -> Constraint {
        Constraint::zero(expr.modulo(divisor))
    }

    /// The expression that is compared with zero.
    pub fn expr(&self) -> &Aff {
        &self.expr
    }

    /// How it is compared.
    pub fn relation(&self) -> Relation {
        self.relation
    }

    /// Whether the relation is [`Relation::Zero`].
    pub fn is_equality(&self) -> bool {
        self.relation == Relation::Zero
    }

    /// Whether it holds, if the expression is a constant.
    pub fn truth(&self) -> Option<bool> {
        self.expr.as_constant().map(|value| self.accepts(value.into()))
    }

    /// Whether it holds at a point; false if the expression has overflowed or its value needs over 128 bits.
    pub fn holds(&self, value: &impl Fn(Var) -> i64) -> bool {
        self.expr.evaluate_wide(value).is_some_and(|value| self.accepts(value))
    }

    /// Disjoint alternatives that together hold exactly where this does not.
    pub fn negated(&self) -> Vec<Constraint> {
        self.sides().map(|side| Constraint::lt(side, 0)).collect()
    }

    /// See [`Aff::substitute`].
    pub fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Constraint {
        Constraint::new(self.expr.substitute(value), self.relation)
    }

    /// See [`Aff::replace`].
    pub fn replace(&self, var: Var, value: &Aff) -> Constraint {
        Constraint::new(self.expr.replace(var, value), self.relation)
    }

    /// Whether `var` occurs, inside a floor or outside.
    pub fn involves(&self, var: Var) -> bool {
        self.expr.involves(var)
    }

    pub(crate) fn never() -> Constraint {
        Constraint { expr: Aff::from(-1), relation: Relation::NonNegative }
    }

    /// The one or two expressions that this says are non-negative.
    pub fn sides(&self) -> impl Iterator<Item = Aff> + use<> {
        std::iter::once(self.expr.clone()).chain(self.is_equality().then(|| -&self.expr))
    }

    /// Whether it holds when the expression has this value.
    pub(crate) fn accepts(&self, value: i128) -> bool {
        value == 0 || (value > 0 && !self.is_equality())
    }

    /// The same constraint with a lone floor multiplied out: `floor(n/2) - i >= 0` becomes `n - 2i >= 0`.
    pub fn multiplied_out(self) -> Constraint {
        let (floor, sign) = match self.expr.terms() {
            _ if self.is_equality() => return self,
            [.., (Atom::Floor(_), _), _] => return self,
            [.., (Atom::Floor(floor), sign @ (1 | -1))] => (floor, *sign),
            _ => return self,
        };
        let rest = self.expr.combine(1, &Aff::from_atom(Atom::Floor(floor.clone())), -sign);
        let rounding = if sign < 0 { floor.denominator - 1 } else { 0 };
        let expr = rest.combine(floor.denominator, &floor.numerator, sign) + rounding;
        if expr.overflowed() { self } else { Constraint::non_negative(expr).multiplied_out() }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} 0", self.expr, if self.is_equality() { "==" } else { ">=" })
    }
}

impl fmt::Debug for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
