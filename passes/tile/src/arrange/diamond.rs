//! Diamond tiles, after Bandishti et al., *Tiling Stencil Computations to Maximize Parallelism* (SC 2012).
//!
//! A diamond lies between tiles of the skewed space row `s` and of its mirror image `m*time - s`. The sum of the two
//! tile numbers advances with time alone, so all the diamonds of one front are independent. For a three-point stencil
//! `s` is `t + i`, and with `m = 2` its mirror is `t - i`.

use std::collections::HashMap;

use itertools::Itertools;
use lxopt_nest::Group;
use lxopt_poly::StmtId;
use lxopt_sets::{Aff, Extremum, GaveUp};

use super::{Place, Tiler};

/// The most that the two sides of a diamond may close in on each other in one time step.
const STEEPEST_DIAMOND: i64 = 32;

impl<'a> Tiler<'a> {
    /// Starts the tiles with the row that runs through fronts of diamonds, if the dependences leave room for those.
    pub(super) fn diamonds(
        &mut self,
        place: &mut Place<'a>,
        time: usize,
        (space, size): (usize, i64),
    ) -> Result<bool, GaveUp> {
        let (time, space) = (self.old_row(time), self.old_row(space));
        let statements = &self.nest.model.statements;
        // Statements that share a loop body and a row move as one.
        let unit_of = |id: StmtId| (&statements[id].loops, space(id));
        let units = place.group.members.iter().map(|&id| unit_of(id)).unique().collect_vec();
        let unit: HashMap<_, _> = place
            .group
            .members
            .iter()
            .map(|&id| (id, units.iter().position(|own| *own == unit_of(id)).unwrap_or(0)))
            .collect();
        for slope in 1..=STEEPEST_DIAMOND {
            let unshifted = |id| time(id) * slope - space(id);
            let Some(shifts) = least_shifts(&place.group, &unshifted, &unit, units.len())? else {
                continue;
            };
            let front = |id| {
                space(id).floor_div(size) + (unshifted(id) + shifts[unit[&id]]).floor_div(size)
            };
            place.group.members.iter().for_each(|&id| self.plan.tuples[id].push(front(id).into()));
            place.group = place.group.after(&front)?;
            return Ok(true);
        }
        Ok(false)
    }
}

/// What to add to `row` in each unit so that no dependence runs against it, as the longest paths of their lags.
fn least_shifts(
    group: &Group,
    row: &impl Fn(StmtId) -> Aff,
    unit: &HashMap<StmtId, usize>,
    units: usize,
) -> Result<Option<Vec<i64>>, GaveUp> {
    let mut lags = Vec::new();
    for (dependence, pairs) in &group.unordered.pairs {
        let (from, to) = (unit[&dependence.source], unit[&dependence.sink]);
        match group.nest.solver.minimize(pairs, &dependence.lead(row))? {
            Extremum::Empty => {}
            Extremum::At(lead) if lead >= 0 || from != to => lags.push((from, to, -lead)),
            _ => return Ok(None),
        }
    }
    let mut shifts = vec![0; units];
    for _ in 0..=units {
        let before = shifts.clone();
        lags.iter().for_each(|&(from, to, lag)| {
            shifts[to] = shifts[to].max(lag.saturating_add(shifts[from]))
        });
        if shifts == before {
            return Ok(Some(shifts));
        }
    }
    Ok(None)
}
