//! One level of the nest: the lattice that its statements share, and the range of each on it.

use lxopt_poly::vars;
use lxopt_sets::{Aff, Atom, Conj, Constraint, GaveUp, Solver, Var, gcd, lcm};

use crate::part::{Part, Progression};

/// The most copies of a loop body that are made to take tests of remainders out of it.
const MOST_RESIDUES: i64 = 8;

/// The values `offset + step*counter + r` of a row, where `0 <= r < step` is a constant for each statement.
#[derive(Clone)]
pub(crate) struct Lattice {
    pub counter: Var,
    pub offset: Aff,
    pub step: i64,
}

/// A part whose row has been tied to the counter.
#[derive(Clone)]
pub(crate) struct Placed {
    pub part: Part,
    /// The constant `r` of its row.
    pub residue: i64,
    /// The values of the counter for which it may have instances, within the context.
    pub range: Conj,
    /// Its number among the parts that the level was given.
    pub origin: usize,
}

impl Lattice {
    /// The coarsest lattice that holds all the rows.
    pub fn of(rows: &[Progression], level: usize) -> Self {
        let first = &rows.iter().find(|row| row.step != 0).unwrap_or(&rows[0]).offset;
        let mut step = 0;
        for row in rows {
            step = (&row.offset - first)
                .terms()
                .iter()
                .fold(gcd(step, row.step), |step, term| gcd(step, term.1));
        }
        let step = if rows.iter().all(|row| row.step == 0) { 1 } else { step };
        let terms = first
            .terms()
            .iter()
            .map(|(atom, factor)| Aff::from_atom(atom.clone()) * factor.rem_euclid(step));
        let residue =
            rows.iter().map(|row| row.offset.constant_term().rem_euclid(step)).min().unwrap_or(0);
        Self { counter: vars::time(level), offset: terms.sum::<Aff>() + residue, step }
    }

    /// The row's value at the counter.
    pub fn value(&self) -> Aff {
        &self.offset + Aff::from(self.counter) * self.step
    }

    /// Ties a part's row to the counter; `None` if it has no instances.
    pub fn place(
        &self,
        mut part: Part,
        row: &Progression,
        origin: usize,
        context: &Conj,
        solver: &Solver,
    ) -> Result<Option<Placed>, GaveUp> {
        let residue = (&row.offset - &self.offset).constant_term().rem_euclid(self.step);
        let offset = (&row.offset - &self.offset - residue).floor_div(self.step);
        part.bind(
            &Progression { offset, step: row.step / self.step, unknown: row.unknown },
            &self.counter.into(),
        );
        Placed { part, residue, range: Conj::universe(), origin }.measured(
            self.counter,
            context,
            solver,
        )
    }
}

impl Placed {
    /// The instances that satisfy a constraint on the counters, if there are any.
    pub fn restricted(
        &self,
        constraint: &Constraint,
        counter: Var,
        context: &Conj,
        solver: &Solver,
    ) -> Result<Option<Self>, GaveUp> {
        let range = self.range.with(constraint.clone());
        if solver.is_empty_with(context, range.constraints())? {
            return Ok(None);
        }
        Self { part: self.part.with(constraint), range, ..*self }.measured(counter, context, solver)
    }

    /// Whether its range holds one value of the counter at most.
    pub fn is_single(&self, counter: Var) -> bool {
        self.range.constraints().iter().any(|own| own.is_equality() && is_bound(own, counter))
    }

    fn measured(
        mut self,
        counter: Var,
        context: &Conj,
        solver: &Solver,
    ) -> Result<Option<Self>, GaveUp> {
        let mut range = solver.shadow(&self.part.domain, &self.part.unknowns)?;
        if range.constraints().iter().any(|own| own.expr().involves_in_floor(counter)) {
            let relaxed = Part::without_floors(&range, counter, solver)?;
            let bounds: Conj = relaxed
                .constraints()
                .iter()
                .chain(range.constraints())
                .filter(|own| is_bound(own, counter))
                .cloned()
                .collect();
            let others: Conj =
                range.constraints().iter().filter(|own| !is_bound(own, counter)).cloned().collect();
            range = solver.gist(&bounds, context)?.intersect(&others);
            if solver.is_empty_with(context, range.constraints())? {
                return Ok(None);
            }
        } else {
            range = solver.gist(&range, context)?;
        }
        self.range = range;
        Ok(Some(self).filter(|placed| !placed.range.plain_is_empty()))
    }
}

/// Whether a loop's header could enforce it.
pub(crate) fn is_bound(constraint: &Constraint, counter: Var) -> bool {
    constraint.expr().coefficient(counter) != 0 && !constraint.expr().involves_in_floor(counter)
}

/// Copies of the parts, one for each residue of a common period, if that rids them of tests of remainders.
pub(crate) fn unrolled_by_residue(parts: &[Part], rows: &[Progression]) -> Option<Vec<Part>> {
    let mut period = 1;
    for (part, row) in parts.iter().zip(rows).filter(|(_, row)| row.step != 0) {
        (&row.offset - &rows.iter().find(|row| row.step != 0)?.offset).as_constant()?;
        let atoms = part.domain.constraints().iter().flat_map(|own| own.expr().terms());
        let mut divisors = atoms.filter_map(|(atom, _)| match atom {
            Atom::Floor(floor) if floor.numerator.vars() == [row.unknown?] => {
                Some(floor.denominator)
            }
            _ => None,
        });
        period = lcm(period, divisors.try_fold(1, lcm)?.checked_mul(row.step)?)?;
    }
    if period > MOST_RESIDUES || rows.iter().all(|row| row.step == 0 || row.step == period) {
        return None;
    }
    let mut copies = Vec::new();
    for (part, row) in parts.iter().zip(rows) {
        let count = if row.step == 0 { 1 } else { period / row.step };
        for residue in 0..count {
            let mut copy = part.clone();
            row.unknown
                .inspect(|&unknown| copy.replace(unknown, &(Aff::from(unknown) * count + residue)));
            copies.extend(Some(copy).filter(|copy| !copy.domain.plain_is_empty()));
        }
    }
    Some(copies)
}
