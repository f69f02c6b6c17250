//! Quasi-affine expressions: integer combinations of variables and floors, such as `i - 4*floor((i + j)/4) + 1`.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::{GaveUp, floor_div, gcd};

/// An integer variable. Numbers may be used sparsely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(pub u32);

/// What a coefficient multiplies. Variables sort first, by number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    /// A variable.
    Var(Var),
    /// A quotient, rounded down.
    Floor(Arc<Floor>),
}

/// `floor(numerator / denominator)`, as built by [`Aff::floor_div`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Floor {
    /// The dividend.
    pub numerator: Aff,
    /// The divisor, at least 2.
    pub denominator: i64,
}

/// A quasi-affine expression.
///
/// Arithmetic never wraps or panics: a result that does not fit is [`overflowed`](Aff::overflowed), as is everything
/// computed from it, and a solver that meets it answers [`GaveUp::TooLarge`].
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Aff {
    /// Sorted by atom, with no zero coefficient.
    terms: Terms,
    constant: i64,
    overflowed: bool,
}

type Terms = SmallVec<[(Atom, i64); 4]>;

impl Atom {
    /// Whether `var` is this atom or occurs in it.
    pub fn involves(&self, var: Var) -> bool {
        match self {
            Atom::Var(own) => *own == var,
            Atom::Floor(floor) => floor.numerator.involves(var),
        }
    }
}

impl Aff {
    /// The expression `1 * atom`.
    pub fn from_atom(atom: Atom) -> Aff {
        match &atom {
            Atom::Floor(floor) if floor.numerator.overflowed || floor.denominator < 1 => {
                Aff::poisoned()
            }
            _ => Aff::new(smallvec![(atom, 1)], 0),
        }
    }

    /// Whether some step that led to this expression did not fit an `i64`. It then has no terms and no value.
    pub fn overflowed(&self) -> bool {
        self.overflowed
    }

    /// The constant term.
    pub fn constant_term(&self) -> i64 {
        self.constant
    }

    /// The value, if there are no terms.
    pub fn as_constant(&self) -> Option<i64> {
        (self.terms.is_empty() && !self.overflowed).then_some(self.constant)
    }

    /// The variable, if that is the whole expression.
    pub fn as_var(&self) -> Option<Var> {
        match self.terms() {
            [(Atom::Var(var), 1)] if self.constant == 0 => Some(*var),
            _ => None,
        }
    }

    /// The atoms in order, with their non-zero coefficients.
    pub fn terms(&self) -> &[(Atom, i64)] {
        &self.terms
    }

    /// The coefficient of `var` outside floors.
    pub fn coefficient(&self, var: Var) -> i64 {
        self.linear_terms().find(|term| term.0 == var).map_or(0, |term| term.1)
    }

    /// Whether `var` occurs, inside a floor or outside.
    pub fn involves(&self, var: Var) -> bool {
        self.terms.iter().any(|(atom, _)| atom.involves(var))
    }

    /// Whether `var` occurs inside a floor.
    pub fn involves_in_floor(&self, var: Var) -> bool {
        self.terms.iter().any(|(atom, _)| matches!(atom, Atom::Floor(_)) && atom.involves(var))
    }

    /// Whether some term is a floor.
    pub fn has_floor(&self) -> bool {
        matches!(self.terms.last(), Some((Atom::Floor(_), _)))
    }

    /// The variables that occur, inside floors too, sorted.
    pub fn vars(&self) -> Vec<Var> {
        vars_of([self])
    }

    /// The quotient by a positive divisor, rounded down; overflowed for any other divisor.
    ///
    /// Terms that the divisor divides move out of the floor, common factors cancel and directly nested floors merge.
    /// The rest stays as written.
    pub fn floor_div(&self, divisor: i64) -> Aff {
        if self.overflowed || divisor < 1 {
            return Aff::poisoned();
        }
        let whole = self.map_coefficients(0, |c| if c % divisor == 0 { c / divisor } else { 0 });
        let rest = self.map_coefficients(self.constant, |c| if c % divisor == 0 { 0 } else { c });
        let common = gcd(rest.content(), divisor);
        whole + rest.divided(common).reduced_floor(divisor / common)
    }

    /// The quotient by a positive divisor, rounded up.
    pub fn ceil_div(&self, divisor: i64) -> Aff {
        (self + divisor.saturating_sub(1)).floor_div(divisor)
    }

    /// The remainder by a positive divisor, in `0..divisor`.
    pub fn modulo(&self, divisor: i64) -> Aff {
        self.combine(1, &self.floor_div(divisor), divisor.saturating_neg())
    }

    /// Replaces at once every variable for which `value` gives an expression.
    pub fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Aff {
        self.substituted(value).unwrap_or_else(|| self.clone())
    }

    /// Replaces one variable.
    pub fn replace(&self, var: Var, value: &Aff) -> Aff {
        self.substitute(&|other| (other == var).then(|| value.clone()))
    }

    /// The value at a point; `None` when it does not fit.
    pub fn evaluate(&self, value: &impl Fn(Var) -> i64) -> Option<i64> {
        self.evaluate_wide(value)?.try_into().ok()
    }

    pub(crate) fn evaluate_wide(&self, value: &impl Fn(Var) -> i64) -> Option<i128> {
        let start = (!self.overflowed).then_some(i128::from(self.constant))?;
        self.terms.iter().try_fold(start, |sum, (atom, coefficient)| {
            let factor = match atom {
                Atom::Var(var) => value(*var).into(),
                Atom::Floor(floor) => {
                    floor.numerator.evaluate_wide(value)?.div_euclid(floor.denominator.into())
                }
            };
            sum.checked_add(factor.checked_mul((*coefficient).into())?)
        })
    }

    pub(crate) fn check(&self) -> Result<(), GaveUp> {
        if self.overflowed { Err(GaveUp::TooLarge) } else { Ok(()) }
    }

    /// The terms that are plain variables.
    pub(crate) fn linear_terms(&self) -> impl Iterator<Item = (Var, i64)> {
        self.terms.iter().map_while(|(atom, coefficient)| match atom {
            Atom::Var(var) => Some((*var, *coefficient)),
            Atom::Floor(_) => None,
        })
    }

    /// The greatest common divisor of the coefficients.
    pub(crate) fn content(&self) -> i64 {
        self.terms.iter().fold(0, |divisor, term| gcd(divisor, term.1))
    }

    /// Divides by a positive divisor of every coefficient, rounding the constant down.
    pub(crate) fn divided(&self, divisor: i64) -> Aff {
        self.map_coefficients(floor_div(self.constant, divisor), |c| c / divisor)
    }

    /// The same atoms with another constant and other coefficients.
    pub(crate) fn map_coefficients(&self, constant: i64, map: impl Fn(i64) -> i64) -> Aff {
        let terms = self
            .terms
            .iter()
            .map(|(atom, c)| (atom.clone(), map(*c)))
            .filter(|term| term.1 != 0)
            .collect();
        Aff { terms, constant, overflowed: self.overflowed }
    }

    /// Whether the terms are those of `other` times `sign`, which is 1 or -1.
    pub(crate) fn is_parallel(&self, other: &Aff, sign: i64) -> bool {
        self.terms.len() == other.terms.len()
            && self
                .terms
                .iter()
                .zip(&other.terms)
                .all(|(a, b)| Some(a.1) == b.1.checked_mul(sign) && a.0 == b.0)
    }

    /// `a * self + b * other`.
    pub(crate) fn combine(&self, a: i64, other: &Aff, b: i64) -> Aff {
        let mut sum = Aff::default();
        let fits = !self.overflowed && !other.overflowed && sum.merge(self, a, other, b).is_some();
        if fits { sum } else { Aff::poisoned() }
    }

    pub(crate) fn shifted(mut self, amount: i128) -> Aff {
        match i64::try_from(i128::from(self.constant) + amount) {
            Ok(constant) if !self.overflowed => self.constant = constant,
            _ => return Aff::poisoned(),
        }
        self
    }

    /// Replaces the atoms for which `value` gives an expression; `None` if there are none.
    pub fn replace_atoms(&self, mut value: impl FnMut(&Atom) -> Option<Aff>) -> Option<Aff> {
        let mut kept = Aff::from(self.constant);
        let mut replaced: Option<Aff> = None;
        for (atom, coefficient) in &self.terms {
            match value(atom) {
                Some(new) => {
                    replaced = Some(replaced.unwrap_or_default().combine(1, &new, *coefficient))
                }
                None => kept.terms.push((atom.clone(), *coefficient)),
            }
        }
        Some(replaced? + kept)
    }

    fn new(terms: Terms, constant: i64) -> Aff {
        Aff { terms, constant, overflowed: false }
    }

    fn poisoned() -> Aff {
        Aff { overflowed: true, ..Aff::default() }
    }

    fn substituted(&self, value: &impl Fn(Var) -> Option<Aff>) -> Option<Aff> {
        self.replace_atoms(|atom| match atom {
            Atom::Var(var) => value(*var),
            Atom::Floor(floor) => {
                Some(floor.numerator.substituted(value)?.floor_div(floor.denominator))
            }
        })
    }

    /// Sets an empty expression to `a * left + b * right`.
    fn merge(&mut self, left: &Aff, a: i64, right: &Aff, b: i64) -> Option<()> {
        let mix = |x: i64, y: i64| {
            let sum = (i128::from(a) * i128::from(x)).checked_add(i128::from(b) * i128::from(y))?;
            i64::try_from(sum).ok()
        };
        self.constant = mix(left.constant, right.constant)?;
        let (mut left, mut right) = (left.terms(), right.terms());
        loop {
            let order = match (left.first(), right.first()) {
                (Some(x), Some(y)) => x.0.cmp(&y.0),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => return Some(()),
            };
            let x = if order.is_le() { left.split_off_first() } else { None };
            let y = if order.is_ge() { right.split_off_first() } else { None };
            let coefficient = mix(x.map_or(0, |term| term.1), y.map_or(0, |term| term.1))?;
            if coefficient != 0 {
                self.terms.push((x.or(y)?.0.clone(), coefficient));
            }
        }
    }

    /// The floor of a fraction in lowest terms.
    fn reduced_floor(self, denominator: i64) -> Aff {
        if denominator == 1 {
            return self;
        }
        if let [(Atom::Floor(inner), 1)] = self.terms()
            && let Some(product) = inner.denominator.checked_mul(denominator)
        {
            let numerator = inner.numerator.combine(1, &self.constant.into(), inner.denominator);
            if !numerator.overflowed {
                return numerator.floor_div(product);
            }
        }
        Aff::from_atom(Atom::Floor(Arc::new(Floor { numerator: self, denominator })))
    }

    fn collect_vars(&self, vars: &mut Vec<Var>) {
        for (atom, _) in &self.terms {
            match atom {
                Atom::Var(var) => vars.push(*var),
                Atom::Floor(floor) => floor.numerator.collect_vars(vars),
            }
        }
    }
}

/// The variables of several expressions, sorted.
pub(crate) fn vars_of<'a>(exprs: impl IntoIterator<Item = &'a Aff>) -> Vec<Var> {
    let mut vars = Vec::new();
    exprs.into_iter().for_each(|expr| expr.collect_vars(&mut vars));
    vars.sort_unstable();
    vars.dedup();
    vars
}

impl From<i64> for Aff {
    fn from(constant: i64) -> Aff {
        Aff::new(Terms::new(), constant)
    }
}

impl From<Var> for Aff {
    fn from(var: Var) -> Aff {
        Aff::from_atom(Atom::Var(var))
    }
}

impl From<&Aff> for Aff {
    fn from(expr: &Aff) -> Aff {
        expr.clone()
    }
}

impl fmt::Display for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Atom::Var(var) => var.fmt(f),
            Atom::Floor(floor) => write!(f, "floor(({})/{})", floor.numerator, floor.denominator),
        }
    }
}

impl fmt::Display for Aff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.overflowed {
            return f.write_str("<overflow>");
        }
        let sign = |value: i64| if value < 0 { " - " } else { " + " };
        for (position, (atom, coefficient)) in self.terms.iter().enumerate() {
            match position {
                0 if *coefficient < 0 => f.write_str("-")?,
                0 => {}
                _ => f.write_str(sign(*coefficient))?,
            }
            match coefficient.unsigned_abs() {
                1 => write!(f, "{atom}")?,
                size => write!(f, "{size}*{atom}")?,
            }
        }
        match self.constant {
            constant if self.terms.is_empty() => write!(f, "{constant}"),
            0 => Ok(()),
            constant => write!(f, "{}{}", sign(constant), constant.unsigned_abs()),
        }
    }
}

impl fmt::Debug for Aff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
