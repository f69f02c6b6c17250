//! Functions that are quasi-affine on each of a few pieces, and where tests of them hold.
//!
//! `min` and `max` stay a tree for as long as they can, so that `i <= min(a, b) + 1` is one conjunction.

use itertools::Itertools;
use lxopt_sets::{Aff, Conj, Constraint, Set};

/// Beyond this many pieces an expression counts as not affine.
const MOST_PIECES: usize = 32;
/// A `min` or `max` of n values may have 2ⁿ⁻¹ cases, so no more than these are listed.
const MOST_CASES: usize = 128;
/// Beyond this size a constant would soon overflow the bounds derived from it, so it counts as a parameter.
pub(crate) const LARGEST_CONSTANT: i64 = 1 << 40;

/// A function that is quasi-affine on each of a few pieces.
#[derive(Clone, Debug)]
pub enum Piecewise {
    /// One piece.
    Aff(Aff),
    /// The lesser of two.
    Min(Box<[Piecewise; 2]>),
    /// The greater of two.
    Max(Box<[Piecewise; 2]>),
    /// Disjoint pieces that cover all points.
    Cases(Vec<(Conj, Aff)>),
}

impl Piecewise {
    /// The function on each of some disjoint pieces that cover all points, unless there are too many.
    pub fn cases(&self) -> Option<Vec<(Conj, Aff)>> {
        let (pair, sign) = match self {
            Self::Aff(aff) => return Some(vec![(Conj::universe(), aff.clone())]),
            Self::Cases(cases) => return Some(cases.clone()),
            Self::Min(pair) => (pair, 1),
            Self::Max(pair) => (pair, -1),
        };
        let (firsts, seconds, mut cases) = (pair[0].cases()?, pair[1].cases()?, Vec::new());
        if 2 * firsts.len() * seconds.len() > MOST_CASES {
            return None;
        }
        for ((first_piece, first), (second_piece, second)) in itertools::iproduct!(firsts, seconds)
        {
            let (both, lead) = (first_piece.intersect(&second_piece), (&second - &first) * sign);
            cases.extend([
                (both.with(Constraint::ge(&lead, 0)), first),
                (both.with(Constraint::lt(lead, 0)), second),
            ]);
        }
        cases.retain(|case| !case.0.plain_is_empty());
        Some(cases)
    }

    /// The function, if it has one piece.
    pub fn into_aff(self) -> Option<Aff> {
        match self {
            Self::Aff(aff) => Some(aff),
            Self::Cases(cases) => cases.into_iter().exactly_one().ok().map(|case| case.1),
            Self::Min(ref pair) | Self::Max(ref pair) => {
                let (first, second) = (pair[0].clone().into_aff()?, pair[1].clone().into_aff()?);
                let is_first_less = (&first - &second).as_constant()? < 0;
                Some(if is_first_less == matches!(self, Self::Min(_)) { first } else { second })
            }
        }
    }

    pub(crate) fn leaves(&self) -> Vec<&Aff> {
        match self {
            Self::Aff(aff) => vec![aff],
            Self::Min(pair) | Self::Max(pair) => pair.iter().flat_map(Self::leaves).collect(),
            Self::Cases(cases) => cases.iter().map(|case| &case.1).collect(),
        }
    }

    /// Applies a function that never descends or, if `reverses`, never ascends.
    pub(crate) fn map(&self, reverses: bool, apply: &impl Fn(&Aff) -> Aff) -> Self {
        match self {
            Self::Aff(aff) => Self::Aff(apply(aff)),
            Self::Min(pair) | Self::Max(pair) => {
                self.of_pair(reverses, [pair[0].map(reverses, apply), pair[1].map(reverses, apply)])
            }
            Self::Cases(cases) => {
                Self::Cases(cases.iter().map(|(piece, aff)| (piece.clone(), apply(aff))).collect())
            }
        }
    }

    /// The same extreme of another pair or, if `reverses`, the other extreme.
    fn of_pair(&self, reverses: bool, pair: [Self; 2]) -> Self {
        if matches!(self, Self::Min(_)) != reverses {
            Self::Min(pair.into())
        } else {
            Self::Max(pair.into())
        }
    }

    pub(crate) fn cases_within(&self, piece: &Conj) -> Option<Vec<(Conj, Aff)>> {
        let cases = self.cases()?.into_iter().map(|(own, aff)| (piece.intersect(&own), aff));
        Some(cases.filter(|case| !case.0.plain_is_empty()).collect())
    }

    pub(crate) fn scaled(&self, factor: i64) -> Self {
        self.map(factor < 0, &|aff| aff * factor)
    }

    /// The sum, unless it has too many pieces.
    pub(crate) fn plus(&self, other: &Self) -> Option<Self> {
        let shifted = |left: &Aff| other.map(false, &|right| left + right);
        match self {
            _ if self.leaves().len() * other.leaves().len() > MOST_PIECES => None,
            Self::Aff(aff) => Some(shifted(aff)),
            Self::Min(pair) | Self::Max(pair) => {
                Some(self.of_pair(false, [pair[0].plus(other)?, pair[1].plus(other)?]))
            }
            Self::Cases(cases) => {
                let sums = cases.iter().map(|(piece, aff)| shifted(aff).cases_within(piece));
                Some(Self::Cases(sums.collect::<Option<Vec<_>>>()?.concat()))
            }
        }
    }

    pub(crate) fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.scaled(-1))
    }

    pub(crate) fn checked(self) -> Option<Self> {
        let is_small = |value: i64| value.unsigned_abs() <= LARGEST_CONSTANT as u64;
        let fits = |aff: &&Aff| {
            !aff.overflowed()
                && is_small(aff.constant_term())
                && aff.terms().iter().all(|term| is_small(term.1))
        };
        let leaves = self.leaves();
        (leaves.len() <= MOST_PIECES && leaves.iter().all(fits)).then_some(self)
    }

    /// Where it is at least `bound`.
    pub(crate) fn at_least(&self, bound: i64) -> Option<Split> {
        match self {
            Self::Min(pair) => pair[0].at_least(bound)?.and(&pair[1].at_least(bound)?),
            Self::Max(pair) => Some(
                pair[0]
                    .at_least(bound)?
                    .negated()
                    .and(&pair[1].at_least(bound)?.negated())?
                    .negated(),
            ),
            _ => Split::of_cases(self.cases()?, |aff| Constraint::ge(aff, bound).multiplied_out()),
        }
    }
}

/// Where a test is true and where it is false, each in disjoint pieces.
#[derive(Clone)]
pub(crate) struct Split {
    pub yes: Set,
    pub no: Set,
}

impl Split {
    pub(crate) fn of_cases(
        cases: Vec<(Conj, Aff)>,
        test: impl Fn(&Aff) -> Constraint,
    ) -> Option<Self> {
        let yes = cases.iter().map(|(piece, aff)| piece.with(test(aff)));
        let no = cases.iter().flat_map(|(piece, aff)| {
            failures(&test(aff)).into_iter().map(|failure| piece.with(failure))
        });
        Self::new(yes.collect(), no.collect())
    }

    pub(crate) fn new(yes: Set, no: Set) -> Option<Self> {
        let pruned = |set: Set| {
            set.into_pieces().into_iter().filter(|piece| !piece.plain_is_empty()).collect::<Set>()
        };
        let (yes, no) = (pruned(yes), pruned(no));
        (yes.pieces().len().max(no.pieces().len()) <= MOST_PIECES).then_some(Self { yes, no })
    }

    pub(crate) fn negated(self) -> Self {
        Self { yes: self.no, no: self.yes }
    }

    pub(crate) fn and(&self, other: &Self) -> Option<Self> {
        Self::new(self.yes.intersect(&other.yes), self.no.union(&self.yes.intersect(&other.no)))
    }
}

/// The ways in which `constraint` fails, without those that ask a remainder to be negative or too large.
fn failures(constraint: &Constraint) -> Vec<Constraint> {
    let is_possible = |failure: &Constraint| {
        failure.clone().multiplied_out().truth() != Some(false) && !is_impossible_remainder(failure)
    };
    constraint.negated().into_iter().filter(is_possible).collect()
}

fn is_impossible_remainder(constraint: &Constraint) -> bool {
    let Some((lxopt_sets::Atom::Floor(floor), factor)) = constraint.expr().terms().last() else {
        return false;
    };
    let remainder = floor.numerator.modulo(floor.denominator);
    let greatest = if *factor > 0 {
        constraint.expr() + remainder
    } else {
        constraint.expr() - remainder + (floor.denominator - 1)
    };
    greatest.as_constant().is_some_and(|greatest| greatest < 0)
}
