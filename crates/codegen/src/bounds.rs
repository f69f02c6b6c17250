//! The header of a loop that covers the ranges of its statements.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Expr, Range};
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Solver, Var};

use crate::counters::Counters;
use crate::level::{Lattice, Placed, is_bound};

/// More idle turns than a tile has, so that as a rule they grow with the sizes.
const FAR: i64 = 1 << 14;
/// How many ways of being far from all statements are followed at a time.
const MOST_PLACES: usize = 4;

/// `numerator / divisor`, to be rounded inwards.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Limit {
    numerator: Aff,
    divisor: i64,
}

/// Which end of the counter's range: the sign of the counter in the constraints that bound it there.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Lower = 1,
    Upper = -1,
}

pub(crate) struct Bounds {
    /// What holds in every iteration.
    pub known: Conj,
    /// Each end is the loosest of these lists, and each list the tightest of its limits.
    lower: Vec<Vec<Limit>>,
    upper: Vec<Vec<Limit>>,
}

impl Bounds {
    pub fn covering(
        placed: &[Placed],
        counter: Var,
        context: &Conj,
        solver: &Solver,
    ) -> Result<Self, GaveUp> {
        let ranges: Vec<Conj> = placed.iter().map(|own| own.range.clone()).unique().collect();
        let shared = match ranges.as_slice() {
            [only] => only.clone(),
            _ => solver.hull(&ranges, context)?,
        };
        let mut known: Conj =
            shared.constraints().iter().filter(|own| is_bound(own, counter)).cloned().collect();
        if ranges.len() > 1 {
            let tidy = solver.gist(&known, context)?;
            known = if tidy.plain_is_empty() { known } else { tidy };
        }
        let inside = context.intersect(&known);
        let lists = |end| -> Result<Vec<Vec<Limit>>, GaveUp> {
            let shared = limits(&known, counter, end);
            let own = ranges.iter().map(|range| limits(range, counter, end)).collect_vec();
            let is_close = !shared.is_empty()
                && (ranges.len() == 1 || !runs_far_past(&own, &inside, counter, end, solver)?);
            if is_close {
                return Ok(vec![shared]);
            }
            Ok(own
                .into_iter()
                .map(|own| own.into_iter().chain(shared.clone()).unique().collect())
                .unique()
                .collect())
        };
        let (lower, upper) = (lists(End::Lower)?, lists(End::Upper)?);
        if lower.iter().chain(&upper).any(Vec::is_empty) {
            return Err(GaveUp::TooLarge);
        }
        Ok(Self { known, lower, upper })
    }

    /// The equality that fixes the counter, if there is one, and the value that it gives if it gives any.
    pub fn forced_value(&self, counter: Var) -> Option<(&Constraint, Aff)> {
        let equality = self.known.constraints().iter().find(|own| own.is_equality())?;
        limits(&Conj::universe().with(equality.clone()), counter, End::Upper)
            .first()
            .map(|limit| (equality, limit.rounded(End::Upper)))
    }

    /// The counter's value, if the bounds leave exactly one.
    pub fn only_value(&self) -> Option<Aff> {
        let (lower, upper) = (
            self.lower.iter().flatten().exactly_one().ok()?,
            self.upper.iter().flatten().exactly_one().ok()?,
        );
        Some(upper.rounded(End::Upper)).filter(|value| *value == lower.rounded(End::Lower))
    }

    /// The range of an iterator that is `sign` times the row.
    pub fn range(
        &self,
        lattice: &Lattice,
        sign: i64,
        counters: &Counters,
    ) -> Result<Range, GaveUp> {
        let has_neat_end = |limit: &Limit| {
            let last = limit.row_value(lattice, End::Upper);
            last.constant_term() == -1 && !last.terms().is_empty()
        };
        // One past a bare size could overflow.
        let is_bare = |limit: &Limit| {
            limit
                .row_value(lattice, End::Upper)
                .as_var()
                .is_some_and(lxopt_poly::vars::is_parameter)
        };
        let is_exclusive = sign > 0
            && self.upper.iter().flatten().any(has_neat_end)
            && !self.upper.iter().flatten().any(is_bare);
        let start = end_expr(&self.lower, End::Lower, lattice, sign, 0, counters)?;
        let end = end_expr(&self.upper, End::Upper, lattice, sign, is_exclusive.into(), counters)?;
        Ok(Range { start, end, inclusive: !is_exclusive })
    }
}

impl Limit {
    fn rounded(&self, end: End) -> Aff {
        if end == End::Lower {
            self.numerator.ceil_div(self.divisor)
        } else {
            self.numerator.floor_div(self.divisor)
        }
    }

    /// The row's value at this limit. An upper one need not be on the lattice, which may save a division.
    fn row_value(&self, lattice: &Lattice, end: End) -> Aff {
        if end == End::Upper && lattice.step % self.divisor == 0 {
            &lattice.offset + &self.numerator * (lattice.step / self.divisor)
        } else {
            &lattice.offset + self.rounded(end) * lattice.step
        }
    }

    fn counter_expr(&self, end: End, counters: &Counters) -> Result<Expr, GaveUp> {
        let op = if end == End::Lower { BinaryOp::CeilDiv } else { BinaryOp::FloorDiv };
        let numerator = counters.expr(&self.numerator)?;
        Ok(if self.divisor == 1 {
            numerator
        } else {
            Expr::binary(op, numerator, self.divisor.into())
        })
    }
}

fn limits(range: &Conj, counter: Var, end: End) -> Vec<Limit> {
    let sides =
        range.constraints().iter().filter(|own| is_bound(own, counter)).flat_map(Constraint::sides);
    let mut limits: Vec<_> = sides
        .filter(|side| side.coefficient(counter).signum() == end as i64)
        .map(|side| Limit {
            numerator: side.replace(counter, &0.into()) * -(end as i64),
            divisor: side.coefficient(counter).abs(),
        })
        .collect();
    limits.sort_by_key(|limit| !limit.numerator.terms().is_empty());
    limits
}

/// Whether `inside` lets the counter go far beyond some limit of every list.
///
/// A bound that all statements happen to obey may lie far from each, and the idle turns multiply from loop to loop.
fn runs_far_past(
    lists: &[Vec<Limit>],
    inside: &Conj,
    counter: Var,
    end: End,
    solver: &Solver,
) -> Result<bool, GaveUp> {
    let is_past = |limit: &Limit| {
        let lead = &limit.numerator - Aff::from(counter) * limit.divisor;
        Constraint::gt(lead * end as i64, limit.divisor.saturating_mul(FAR))
    };
    let mut places = vec![inside.clone()];
    for list in lists.iter().unique() {
        let mut narrower = Vec::new();
        for (place, limit) in places.iter().cartesian_product(list) {
            let place = place.with(is_past(limit));
            if narrower.len() < MOST_PLACES && !solver.is_empty(&place)? {
                narrower.push(place);
            }
        }
        places = narrower;
    }
    Ok(!places.is_empty())
}

fn end_expr(
    lists: &[Vec<Limit>],
    end: End,
    lattice: &Lattice,
    sign: i64,
    past: i64,
    counters: &Counters,
) -> Result<Expr, GaveUp> {
    let (tightest, loosest) = if end as i64 == sign {
        (BinaryOp::Max, BinaryOp::Min)
    } else {
        (BinaryOp::Min, BinaryOp::Max)
    };
    let joined = |each: &dyn Fn(&Limit) -> Result<Expr, GaveUp>| {
        let tight = |list: &Vec<Limit>| {
            Ok(Expr::chain(tightest, list.iter().map(each).collect::<Result<Vec<_>, _>>()?))
        };
        let lists = lists.iter().map(tight).collect::<Result<Vec<_>, GaveUp>>()?;
        Ok(Expr::chain(loosest, lists.into_iter().flatten()).expect("each end has a limit"))
    };
    if sign > 0 && lattice.step > 1 && lists.iter().flatten().count() > 1 {
        // In this form a reader, and a later pass, sees that every choice is on the lattice.
        let counter = joined(&|limit| limit.counter_expr(end, counters))?;
        return Ok(counters.expr(&(&lattice.offset + past))? + Expr::index(lattice.step) * counter);
    }
    joined(&|limit| counters.expr(&(limit.row_value(lattice, end) * sign + past)))
}
