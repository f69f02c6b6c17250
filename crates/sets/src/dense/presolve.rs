//! Cheap exact reductions, which decide most systems that come from loops without any simplex.
//!
//! Equalities are substituted, inequalities are tightened and compared with parallel ones, and a variable is
//! eliminated when all its lower or all its upper bounds have a unit coefficient (Pugh, *The Omega Test*, 1991,
//! section 2.3) and that adds few rows. In `0 <= i, 32t <= i, i <= 20, 1 <= t`, eliminating `i` leaves `32t <= 20`,
//! which tightens to `t <= 0` and contradicts `1 <= t`.

use super::number::{add_multiple, content, divide, scale};
use super::system::{Rows, System};
use super::{Number, Outcome};
use crate::Solver;

/// The most rows that eliminating one variable may add.
const MOST_GROWTH: i32 = 4;

/// Leaves no equality and the same values of the tracked rows; false if that shows the system to be empty.
pub(super) fn presolve<N: Number>(solver: &Solver, system: &mut System<N>) -> Outcome<bool> {
    loop {
        if !system.eliminate_equalities(solver)? {
            return Ok(false);
        }
        N::spend(solver, 2 * system.size())?;
        let mut reducer = Reducer::new(system);
        reducer.run(solver)?;
        if reducer.is_contradictory {
            return Ok(false);
        }
        if system.equalities.len() == 0 {
            return Ok(true);
        }
    }
}

/// How the inequalities use one variable. Each pair counts upper bounds, then lower bounds.
#[derive(Clone, Copy, Default)]
struct Usage {
    bounds: [i32; 2],
    non_unit: [i32; 2],
    is_tracked: bool,
}

impl Usage {
    /// How many rows eliminating the variable adds, if that is exact.
    fn growth(&self) -> Option<i32> {
        let [upper, lower] = self.bounds;
        let is_exact = self.non_unit[0] == 0 || self.non_unit[1] == 0;
        (is_exact && !self.is_tracked && upper + lower > 0)
            .then(|| upper.saturating_mul(lower) - upper - lower)
    }
}

struct Reducer<'a, N> {
    system: &'a mut System<N>,
    /// For each admitted inequality, a hash that is linear in its coefficients, so opposite rows have opposite keys.
    keys: Vec<i64>,
    usage: Vec<Usage>,
    is_contradictory: bool,
}

impl<'a, N: Number> Reducer<'a, N> {
    fn new(system: &'a mut System<N>) -> Reducer<'a, N> {
        let mut usage = vec![Usage::default(); system.width()];
        for row in system.tracked.iter() {
            usage.iter_mut().zip(row).for_each(|(usage, entry)| usage.is_tracked |= !entry.is(0));
        }
        Reducer {
            keys: Vec::with_capacity(system.inequalities.len() + 8),
            system,
            usage,
            is_contradictory: false,
        }
    }

    /// Eliminates variables until none is cheap, or an equality or a contradiction appears.
    fn run(&mut self, solver: &Solver) -> Outcome<()> {
        let mut bounds = Rows::with_capacity(self.system.width(), 8);
        loop {
            while self.keys.len() < self.system.inequalities.len() && !self.is_contradictory {
                self.admit()?;
            }
            if self.is_contradictory || self.system.equalities.len() > 0 {
                return Ok(());
            }
            let choices = self
                .usage
                .iter()
                .enumerate()
                .filter_map(|(column, usage)| Some((usage.growth()?, column)));
            match choices.min() {
                Some((..=MOST_GROWTH, column)) => self.eliminate(column, &mut bounds)?,
                _ => return Ok(()),
            }
            N::spend(solver, 4 * bounds.size())?;
        }
    }

    /// Tightens the first inequality that has no key yet, and keeps it unless a parallel one makes it needless.
    fn admit(&mut self) -> Outcome<()> {
        let (rows, index) = (&mut self.system.inequalities, self.keys.len());
        let row = rows.row_mut(index);
        let divisor = content(&row[1..]);
        if divisor.is(0) {
            self.is_contradictory = row[0].sign() < 0;
            rows.swap_remove(index);
            return Ok(());
        }
        divide(row, &divisor);
        let key = key(&row[1..]);
        let mut twin = None;
        for (other, &other_key) in self.keys.iter().enumerate() {
            if other_key != key && other_key != key.wrapping_neg() {
                continue;
            }
            let (new, old) = (rows.row(index), rows.row(other));
            if new[1..] == old[1..] {
                twin = Some(other);
            } else if new[1..]
                .iter()
                .zip(&old[1..])
                .all(|(a, b)| a.plus(b).is_ok_and(|sum| sum.is(0)))
            {
                match new[0].plus(&old[0])?.sign() {
                    0 => _ = self.system.equalities.push(new),
                    sign => self.is_contradictory |= sign < 0,
                }
            }
        }
        if let Some(other) = twin {
            rows.row_mut(other)[0] = rows.row(other)[0].clone().min(rows.row(index)[0].clone());
            rows.swap_remove(index);
        } else {
            count(&mut self.usage, rows.row(index), 1);
            self.keys.push(key);
        }
        Ok(())
    }

    /// Replaces the bounds on a variable by their combinations, which are not yet admitted.
    fn eliminate(&mut self, column: usize, bounds: &mut Rows<N>) -> Outcome<()> {
        let rows = &mut self.system.inequalities;
        bounds.truncate(0);
        for index in (0..rows.len()).rev() {
            if !rows.row(index)[column].is(0) {
                count(&mut self.usage, bounds.push(rows.row(index)), -1);
                rows.swap_remove(index);
                self.keys.swap_remove(index);
            }
        }
        for lower in bounds.iter().filter(|row| row[column].sign() > 0) {
            for upper in bounds.iter().filter(|row| row[column].sign() < 0) {
                let combined = rows.push(lower);
                scale(combined, &upper[column].negated()?)?;
                add_multiple(combined, upper, &lower[column])?;
            }
        }
        Ok(())
    }
}

#[inline]
fn count<N: Number>(usage: &mut [Usage], row: &[N], change: i32) {
    for (usage, entry) in usage.iter_mut().zip(row).skip(1).filter(|(_, entry)| !entry.is(0)) {
        let side = usize::from(entry.sign() > 0);
        usage.bounds[side] += change;
        usage.non_unit[side] += if entry.is_unit() { 0 } else { change };
    }
}

#[inline]
fn key<N: Number>(coefficients: &[N]) -> i64 {
    coefficients
        .iter()
        .fold(0, |key: i64, entry| key.wrapping_mul(33).wrapping_add(entry.narrow().unwrap_or(0)))
}
