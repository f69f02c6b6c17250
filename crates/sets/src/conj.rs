//! Conjunctions of constraints, and what can be done with them without search.

use std::fmt;

use crate::aff::vars_of;
use crate::{Aff, Constraint, GaveUp, Var};

/// The integer points that satisfy all of some constraints. The default has none, and so holds everywhere.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Conj {
    /// Either one false constant, or no constants and at most one bound on each side of any sum of terms.
    constraints: Vec<Constraint>,
}

impl Conj {
    /// All points.
    pub fn universe() -> Conj {
        Conj::default()
    }

    /// No point.
    pub fn empty() -> Conj {
        Conj { constraints: vec![Constraint::never()] }
    }

    /// The constraints, in the order in which they were added.
    pub fn constraints(&self) -> &[Constraint] {
        &self.constraints
    }

    /// Adds a constraint. Of parallel ones the tighter stays, and opposite ones that meet become an equality.
    pub fn add(&mut self, new: Constraint) {
        match new.truth() {
            _ if self.plain_is_empty() => {}
            Some(true) => {}
            Some(false) => *self = Conj::empty(),
            None if new.expr().overflowed() => self.constraints.push(new),
            None => self.add_proper(new),
        }
    }

    /// A copy with one more constraint.
    pub fn with(&self, constraint: Constraint) -> Conj {
        let mut constraints = Vec::with_capacity(self.constraints.len() + 1);
        constraints.extend_from_slice(&self.constraints);
        let mut result = Conj { constraints };
        result.add(constraint);
        result
    }

    /// The points in both.
    pub fn intersect(&self, other: &Conj) -> Conj {
        let mut result = self.clone();
        result.extend(other.constraints.iter().cloned());
        result
    }

    /// Whether a contradiction is already evident. False proves nothing.
    pub fn plain_is_empty(&self) -> bool {
        matches!(self.constraints(), [only] if only.truth() == Some(false))
    }

    /// Whether one of the constraints is `constraint` or a tighter parallel one. False proves nothing.
    pub fn plain_implies(&self, constraint: &Constraint) -> bool {
        let wanted = constraint.expr();
        let implies = |own: &Constraint| {
            let (a, b) =
                (i128::from(own.expr().constant_term()), i128::from(wanted.constant_term()));
            if own.expr().is_parallel(wanted, 1) {
                (own.is_equality() || !constraint.is_equality()) && constraint.accepts(b - a)
            } else {
                own.is_equality() && own.expr().is_parallel(wanted, -1) && constraint.accepts(a + b)
            }
        };
        constraint.truth() == Some(true)
            || (!wanted.terms().is_empty() && self.constraints.iter().any(implies))
    }

    /// See [`Aff::substitute`].
    pub fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Conj {
        self.constraints.iter().map(|constraint| constraint.substitute(value)).collect()
    }

    /// See [`Aff::replace`].
    pub fn replace(&self, var: Var, value: &Aff) -> Conj {
        self.constraints.iter().map(|constraint| constraint.replace(var, value)).collect()
    }

    /// The variables that occur, inside floors too, sorted.
    pub fn vars(&self) -> Vec<Var> {
        vars_of(self.constraints.iter().map(Constraint::expr))
    }

    /// Whether `var` occurs, inside a floor or outside.
    pub fn involves(&self, var: Var) -> bool {
        self.constraints.iter().any(|constraint| constraint.involves(var))
    }

    /// Whether every constraint [holds](Constraint::holds) at a point.
    pub fn contains(&self, value: &impl Fn(Var) -> i64) -> bool {
        self.constraints.iter().all(|constraint| constraint.holds(value))
    }

    pub(crate) fn check(&self) -> Result<(), GaveUp> {
        self.constraints.iter().try_for_each(|constraint| constraint.expr().check())
    }

    /// Removes and returns the constraints that `wanted` selects.
    pub(crate) fn extract(&mut self, wanted: impl Fn(&Constraint) -> bool) -> Vec<Constraint> {
        self.constraints.extract_if(.., |constraint| wanted(constraint)).collect()
    }

    /// The constraints whose flag is set.
    pub(crate) fn subset(&self, keep: &[bool]) -> Conj {
        let kept = self.constraints.iter().zip(keep).filter(|(_, keep)| **keep);
        Conj { constraints: kept.map(|(constraint, _)| constraint.clone()).collect() }
    }

    /// Adds a constraint that has terms.
    fn add_proper(&mut self, mut new: Constraint) {
        let (mut replaced, mut surplus) = (None, None);
        let constant = i128::from(new.expr().constant_term());
        let mut meets = false;
        for (index, old) in self.constraints.iter().enumerate() {
            let Some(sign) =
                [1, -1].into_iter().find(|&sign| old.expr().is_parallel(new.expr(), sign))
            else {
                continue;
            };
            // The value of the new expression where the old one is zero.
            let gap = constant - i128::from(sign) * i128::from(old.expr().constant_term());
            let contradicts = match (old.is_equality(), new.is_equality()) {
                (true, _) => !new.accepts(gap),
                (false, true) => gap * i128::from(sign) > 0,
                (false, false) => sign < 0 && gap < 0,
            };
            if contradicts {
                *self = Conj::empty();
                return;
            }
            if old.is_equality() || (!new.is_equality() && sign > 0 && gap >= 0) {
                return;
            }
            meets |= sign < 0 && gap == 0;
            if new.is_equality() || sign > 0 || gap == 0 {
                if replaced.is_none() { replaced = Some(index) } else { surplus = Some(index) }
            }
        }
        if meets {
            new = Constraint::zero(new.expr().clone());
        }
        match replaced {
            Some(index) => self.constraints[index] = new,
            None => self.constraints.push(new),
        }
        if let Some(index) = surplus {
            self.constraints.remove(index);
        }
    }

    /// The lower and the upper bounds that it states on `var` outside floors.
    pub fn bounds(&self, var: Var) -> [Vec<Aff>; 2] {
        let (mut lower, mut upper) = (Vec::new(), Vec::new());
        let sides = self.constraints().iter().flat_map(Constraint::sides);
        for side in sides.filter(|side| !side.involves_in_floor(var) && !side.overflowed()) {
            let (rest, factor) = (side.replace(var, &0.into()), side.coefficient(var));
            match factor {
                1.. => lower.push((-rest).ceil_div(factor)),
                ..0 => upper.push(rest.floor_div(-factor)),
                0 => {}
            }
        }
        [lower, upper]
    }
}

impl Extend<Constraint> for Conj {
    fn extend<I: IntoIterator<Item = Constraint>>(&mut self, constraints: I) {
        let constraints = constraints.into_iter();
        self.constraints.reserve(constraints.size_hint().0);
        constraints.for_each(|constraint| self.add(constraint));
    }
}

impl FromIterator<Constraint> for Conj {
    fn from_iter<I: IntoIterator<Item = Constraint>>(constraints: I) -> Conj {
        let mut result = Conj::universe();
        result.extend(constraints);
        result
    }
}

impl fmt::Display for Conj {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(&self.constraints).finish()
    }
}

impl fmt::Debug for Conj {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
