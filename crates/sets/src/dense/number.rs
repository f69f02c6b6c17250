//! The two kinds of integer that the dense algorithms run on, and operations on rows of them.

use std::cmp::Ordering;

use dashu_int::IBig;
use dashu_int::ops::{DivEuclid, Gcd};

use super::Outcome;
use crate::{GaveUp, Solver, gcd};

/// An integer whose operations report overflow as [`GaveUp::TooLarge`].
pub(crate) trait Number: Clone + Ord + From<i64> {
    /// How many entries of a row one step of the budget pays for.
    const ENTRIES_PER_STEP: usize;

    fn plus(&self, other: &Self) -> Outcome<Self>;
    fn times(&self, other: &Self) -> Outcome<Self>;
    fn negated(&self) -> Outcome<Self>;
    /// The quotient by a positive divisor, rounded down.
    fn floor_by(&self, divisor: &Self) -> Self;
    /// The greatest common divisor.
    fn common_divisor(&self, other: &Self) -> Self;
    fn narrow(&self) -> Outcome<i64>;
    /// The order of `a*b` and `c*d`.
    fn compare_products(a: &Self, b: &Self, c: &Self, d: &Self) -> Ordering;

    /// -1, 0 or 1.
    #[inline]
    fn sign(&self) -> i8 {
        self.cmp(&Self::from(0)) as i8
    }

    #[inline]
    fn is(&self, value: i64) -> bool {
        *self == Self::from(value)
    }

    #[inline]
    fn is_unit(&self) -> bool {
        self.is(1) || self.is(-1)
    }

    fn minus(&self, other: &Self) -> Outcome<Self> {
        self.plus(&other.negated()?)
    }

    fn magnitude(&self) -> Outcome<Self> {
        if self.sign() < 0 { self.negated() } else { Ok(self.clone()) }
    }

    /// The remainder by a positive divisor, never negative.
    fn residue(&self, divisor: &Self) -> Outcome<Self> {
        self.minus(&self.floor_by(divisor).times(divisor)?)
    }

    /// The quotient by a positive divisor, rounded up.
    fn ceil_by(&self, divisor: &Self) -> Outcome<Self> {
        self.negated()?.floor_by(divisor).negated()
    }

    /// The quotient by a positive divisor, rounded to the nearest integer.
    fn round_by(&self, divisor: &Self) -> Outcome<Self> {
        Ok(self.plus(&divisor.floor_by(&2.into()))?.floor_by(divisor))
    }

    /// Pays for work on so many entries.
    fn spend(solver: &Solver, entries: usize) -> Outcome<()> {
        solver.spend(1 + entries / Self::ENTRIES_PER_STEP)
    }
}

impl Number for i64 {
    const ENTRIES_PER_STEP: usize = 16;

    #[inline]
    fn plus(&self, other: &i64) -> Outcome<i64> {
        self.checked_add(*other).ok_or(GaveUp::TooLarge)
    }

    #[inline]
    fn times(&self, other: &i64) -> Outcome<i64> {
        self.checked_mul(*other).ok_or(GaveUp::TooLarge)
    }

    #[inline]
    fn negated(&self) -> Outcome<i64> {
        self.checked_neg().ok_or(GaveUp::TooLarge)
    }

    #[inline]
    fn floor_by(&self, divisor: &i64) -> i64 {
        i64::div_euclid(*self, *divisor)
    }

    #[inline]
    fn common_divisor(&self, other: &i64) -> i64 {
        gcd(*self, *other)
    }

    #[inline]
    fn narrow(&self) -> Outcome<i64> {
        Ok(*self)
    }

    #[inline]
    fn compare_products(a: &i64, b: &i64, c: &i64, d: &i64) -> Ordering {
        (i128::from(*a) * i128::from(*b)).cmp(&(i128::from(*c) * i128::from(*d)))
    }
}

impl Number for IBig {
    const ENTRIES_PER_STEP: usize = 1;

    fn plus(&self, other: &IBig) -> Outcome<IBig> {
        Ok(self + other)
    }

    fn times(&self, other: &IBig) -> Outcome<IBig> {
        Ok(self * other)
    }

    fn negated(&self) -> Outcome<IBig> {
        Ok(-self)
    }

    fn floor_by(&self, divisor: &IBig) -> IBig {
        self.div_euclid(divisor)
    }

    fn common_divisor(&self, other: &IBig) -> IBig {
        if self.is_zero() && other.is_zero() { IBig::ZERO } else { self.gcd(other).into() }
    }

    fn narrow(&self) -> Outcome<i64> {
        i64::try_from(self).map_err(|_| GaveUp::TooLarge)
    }

    fn compare_products(a: &IBig, b: &IBig, c: &IBig, d: &IBig) -> Ordering {
        (a * b).cmp(&(c * d))
    }
}

/// `row += factor * other`.
#[inline]
pub(crate) fn add_multiple<N: Number>(row: &mut [N], other: &[N], factor: &N) -> Outcome<()> {
    for (entry, step) in row.iter_mut().zip(other) {
        *entry = entry.plus(&step.times(factor)?)?;
    }
    Ok(())
}

/// `row *= factor`.
#[inline]
pub(super) fn scale<N: Number>(row: &mut [N], factor: &N) -> Outcome<()> {
    if !factor.is(1) {
        for entry in row {
            *entry = entry.times(factor)?;
        }
    }
    Ok(())
}

/// The greatest common divisor of all entries.
#[inline]
pub(super) fn content<N: Number>(entries: &[N]) -> N {
    let mut divisor = N::from(0);
    for entry in entries.iter().filter(|entry| !entry.is(0)) {
        divisor = entry.common_divisor(&divisor);
        if divisor.is(1) {
            break;
        }
    }
    divisor
}

/// Divides every entry by a positive divisor, rounding down.
#[inline]
pub(super) fn divide<N: Number>(row: &mut [N], divisor: &N) {
    if !divisor.is(1) {
        row.iter_mut()
            .filter(|entry| !entry.is(0))
            .for_each(|entry| *entry = entry.floor_by(divisor));
    }
}
