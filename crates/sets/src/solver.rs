//! The budget of work, and the queries that ask for one point or one number.

use std::cell::Cell;

use crate::dense::{self, Optimum};
use crate::{Aff, Conj, Constraint};

/// Why a query has no answer. It says nothing about the set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum GaveUp {
    /// The solver has used all its steps.
    #[error("the solver ran out of steps")]
    Budget,
    /// An expression had overflowed, or the answer is infinite or does not fit an `i64`.
    #[error("a number does not fit 64 bits")]
    TooLarge,
}

/// The least or greatest value of an expression on a set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extremum {
    /// The set has no point.
    Empty,
    /// There are points beyond any bound.
    Unbounded,
    /// Some integer point has this value, and none a better one.
    At(i64),
}

/// Answers queries exactly, within a budget that all of them share.
///
/// A step is about one operation on a short row of numbers, and a typical test for emptiness takes a hundred.
/// The count depends on the queries alone, so the same ones give up on every machine.
#[derive(Debug)]
pub struct Solver {
    budget: u64,
    used: Cell<u64>,
}

impl Default for Solver {
    /// A budget for some seconds of work.
    fn default() -> Solver {
        Solver::new(200_000_000)
    }
}

impl Solver {
    /// A solver that gives up once it has taken `steps` steps.
    pub fn new(steps: u64) -> Solver {
        Solver { budget: steps, used: Cell::new(0) }
    }

    /// The steps taken so far.
    pub fn steps_used(&self) -> u64 {
        self.used.get()
    }

    /// Whether there is no integer point.
    pub fn is_empty(&self, conj: &Conj) -> Result<bool, GaveUp> {
        self.is_empty_with(conj, &[])
    }

    /// Whether `constraint` holds at every point.
    pub fn implies(&self, conj: &Conj, constraint: &Constraint) -> Result<bool, GaveUp> {
        conj.check()?;
        if conj.plain_implies(constraint) {
            return Ok(true);
        }
        for side in constraint.sides() {
            if !self.is_empty_with(conj, &[Constraint::lt(side, 0)])? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The least value of `objective` at an integer point.
    pub fn minimize(&self, conj: &Conj, objective: &Aff) -> Result<Extremum, GaveUp> {
        Ok(
            match dense::optimize(
                self,
                [conj.constraints(), &[]],
                std::slice::from_ref(objective),
                1,
            )? {
                Optimum::Empty => Extremum::Empty,
                Optimum::Unbounded => Extremum::Unbounded,
                Optimum::At(values) => Extremum::At(values[0]),
            },
        )
    }

    /// The greatest value of `objective` at an integer point.
    pub fn maximize(&self, conj: &Conj, objective: &Aff) -> Result<Extremum, GaveUp> {
        Ok(match self.minimize(conj, &-objective)? {
            Extremum::At(value) => Extremum::At(value.checked_neg().ok_or(GaveUp::TooLarge)?),
            other => other,
        })
    }

    /// Whether no point of `conj` satisfies all of `more`. It saves building the intersection.
    pub fn is_empty_with(&self, conj: &Conj, more: &[Constraint]) -> Result<bool, GaveUp> {
        Ok(matches!(dense::optimize(self, [conj.constraints(), more], &[], 0)?, Optimum::Empty))
    }

    pub(crate) fn spend(&self, steps: usize) -> Result<(), GaveUp> {
        self.used.set(self.used.get().saturating_add(steps as u64));
        if self.used.get() > self.budget { Err(GaveUp::Budget) } else { Ok(()) }
    }
}
