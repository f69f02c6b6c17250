//! The search for a least integer point, from cheap methods to complete ones: presolving, the simplex, a few Gomory
//! cuts, a limited branch and bound (Schrijver, *Theory of Linear and Integer Programming*, chapters 23 and 24), and
//! at last slicing, which also ends on unbounded sets.

use super::number::scale;
use super::presolve::presolve;
use super::slices::point_by_slices;
use super::system::System;
use super::tableau::{Direction, Tableau};
use super::{Number, Optimum, Outcome};
use crate::Solver;

/// Cuts make the numbers grow, so branching takes over after this many.
const MOST_CUTS: usize = 12;

/// Minimizes the first `objectives` tracked rows lexicographically.
pub(super) fn optimize<N: Number>(
    solver: &Solver,
    mut system: System<N>,
    objectives: usize,
) -> Outcome<Optimum<N>> {
    if !presolve(solver, &mut system)? {
        return Ok(Optimum::Empty);
    }
    if objectives == 0 && system.inequalities.iter().all(|row| row[0].sign() >= 0) {
        return Ok(Optimum::At(system.tracked_at(&[])?));
    }
    system.drop_unused_columns();
    let mut tableau = Tableau::new(system.tracked.iter().take(objectives), &system.inequalities);
    match tableau.minimize_objectives(solver)? {
        None => return Ok(Optimum::Empty),
        // A rational ray leads from any integer point to others.
        Some(false) => {
            return Ok(find_point(solver, system)?.map_or(Optimum::Empty, |_| Optimum::Unbounded));
        }
        Some(true) => {}
    }
    for _ in 0..if objectives > 0 { MOST_CUTS } else { 0 } {
        match tableau.fractional_row() {
            Some(row) if tableau.add_cut(row)? => {}
            _ => break,
        }
        if !tableau.restore(solver)? {
            return Ok(Optimum::Empty);
        }
    }
    let (mut best, is_final) = branch_and_bound(solver, &system, tableau, objectives)?;
    if !is_final {
        if best.is_none() {
            best = point_by_slices(solver, system.clone())?;
        }
        best = best.map(|start| descend(solver, system, objectives, start)).transpose()?;
    }
    Ok(best.map_or(Optimum::Empty, Optimum::At))
}

/// The values of the tracked rows at some integer point.
pub(super) fn find_point<N: Number>(solver: &Solver, system: System<N>) -> Outcome<Option<Vec<N>>> {
    Ok(match optimize(solver, system, 0)? {
        Optimum::At(values) => Some(values),
        Optimum::Empty | Optimum::Unbounded => None,
    })
}

/// The best point found in a limited search, and whether the search was complete.
fn branch_and_bound<N: Number>(
    solver: &Solver,
    system: &System<N>,
    root: Tableau<N>,
    objectives: usize,
) -> Outcome<(Option<Vec<N>>, bool)> {
    let mut branches_left = 8 + root.variables() * (2 + objectives.min(8));
    let mut best: Option<Vec<N>> = None;
    let mut pending = vec![root];
    while let Some(mut node) = pending.pop() {
        if !node.restore(solver)?
            || best.as_ref().is_some_and(|best| node.compare_objectives(best).is_ge())
        {
            continue;
        }
        let Some(row) = node.fractional_row() else {
            best = Some(system.tracked_at(&node.point()?)?);
            if objectives == 0 {
                break;
            }
            continue;
        };
        if branches_left == 0 || pending.len() > 8 + 2 * node.variables() {
            return Ok((best, false));
        }
        branches_left -= 1;
        N::spend(solver, node.size() + 64)?;
        let mut above = node.clone();
        above.add_branch(row, Direction::Up)?;
        node.add_branch(row, Direction::Down)?;
        pending.extend([above, node]);
    }
    Ok((best, true))
}

/// Lowers one objective after the other from the point `best`, by searches in growing and then shrinking steps.
/// The objectives must be bounded below.
fn descend<N: Number>(
    solver: &Solver,
    mut system: System<N>,
    objectives: usize,
    mut best: Vec<N>,
) -> Outcome<Vec<N>> {
    let two = N::from(2);
    for objective in 0..objectives {
        // The row `limit - objective`.
        let room = |system: &System<N>, limit: &N| -> Outcome<Vec<N>> {
            let mut row = system.tracked.row(objective).to_vec();
            row[0] = row[0].minus(limit)?;
            scale(&mut row, &(-1).into())?;
            Ok(row)
        };
        let (mut step, mut too_low) = (N::from(1), None::<N>);
        loop {
            let limit = match &too_low {
                None => best[objective].minus(&step)?,
                Some(low) => low.plus(&best[objective])?.floor_by(&two),
            };
            if too_low.as_ref() == Some(&limit) {
                break;
            }
            let mut trial = system.clone();
            trial.inequalities.push(&room(&system, &limit)?);
            match find_point(solver, trial)? {
                Some(point) => (best, step) = (point, step.times(&two)?),
                None => too_low = Some(limit),
            }
        }
        let fixed = room(&system, &best[objective])?;
        system.equalities.push(&fixed);
    }
    Ok(best)
}
