//! Proves that the result stays within its arrays wherever the input does.

use std::collections::hash_map::{Entry, HashMap};

use lxopt_sets::{Conj, Set, Solver};

use crate::model::{Model, Place, Touch};
use crate::piecewise::{Int, Test};
use crate::{Doubt, Proof, vars};

/// Each touch must be within its array's limits, or be of a cell that `source` touches too, or go astray only at
/// sizes at which `source` does.
pub(crate) fn check<'a>(
    solver: &Solver,
    source: &Model,
    touches: impl IntoIterator<Item = &'a Touch>,
) -> Proof {
    let (mut footprints, mut fatal_sizes) = (HashMap::new(), None);
    for touch in touches.into_iter().filter(|touch| !touch.limits.is_empty()) {
        let strays = strays(solver, touch)?;
        let doubtful = strays.clone().unwrap_or_else(|| vec![touch.moment.domain.clone()]);
        if doubtful.is_empty() {
            continue;
        }
        if matches!(touch.place, Place::Outer(_)) {
            let cells = match footprints.entry(touch.place) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(footprint(solver, source, touch.place)?),
            };
            if is_among(solver, cells, touch, std::slice::from_ref(&touch.moment.domain))?
                || is_among(solver, cells, touch, &doubtful)?
            {
                continue;
            }
        }
        if strays.is_none() {
            return Err(Doubt::beyond(touch.moment.span, "whether an access is within bounds"));
        }
        let fatal = match &mut fatal_sizes {
            Some(known) => known,
            unknown => unknown.insert(sizes_that_fail(solver, source)?),
        };
        if let Some(stray) =
            solver.subtract(&doubtful.into_iter().collect(), fatal)?.pieces().first()
        {
            return Err(Doubt::new(touch.moment.span, "an access may be out of bounds").at(stray));
        }
    }
    Ok(())
}

/// Where `touch` is out of bounds; `None` if that is not known.
fn strays(solver: &Solver, touch: &Touch) -> Proof<Option<Vec<Conj>>> {
    let (known, count) = known_limits(touch);
    if count < touch.limits.len() {
        return Ok(None);
    }
    known.negated().within(solver, &touch.moment.domain).map(Some)
}

/// The test that the subscripts which are known keep their known limits, and how many those are.
fn known_limits(touch: &Touch) -> (Test, usize) {
    let tests = touch.dimensions().filter_map(|(subscript, limits)| {
        let (subscript, [first, last]) = (Int::from(subscript.as_ref()?), limits.as_ref()?);
        Some(Test::All(vec![first.at_most(&subscript), subscript.at_most(last)]))
    });
    let tests: Vec<_> = tests.collect();
    let count = tests.len();
    (Test::All(tests), count)
}

fn sizes_that_fail(solver: &Solver, source: &Model) -> Proof<Set> {
    let mut sizes = Set::empty();
    for touch in source.touches.iter().filter(|touch| touch.is_certain) {
        for piece in known_limits(touch).0.negated().within(solver, &touch.moment.domain)? {
            sizes = sizes.union(&solver.project(&piece, &vars::of_instance(&piece))?);
        }
    }
    Ok(solver.coalesce(&sizes)?)
}

/// The cells of `place` that `source` surely accesses.
fn footprint(solver: &Solver, source: &Model, place: Place) -> Proof<Set> {
    let mut cells = Set::empty();
    let is_known =
        |own: &&Touch| own.is_certain && own.place == place && !own.subscripts.contains(&None);
    for touch in source.touches.iter().filter(is_known) {
        let instance = vars::of_instance(&touch.moment.domain);
        cells = cells.union(&solver.project(&touch.graph(), &instance)?);
    }
    Ok(solver.coalesce(&cells)?)
}

/// Whether `touch` stays within `cells` on `pieces`.
fn is_among(solver: &Solver, cells: &Set, touch: &Touch, pieces: &[Conj]) -> Proof<bool> {
    let Some(subscripts) = touch.subscripts.iter().cloned().collect::<Option<Vec<_>>>() else {
        return Ok(false);
    };
    let any: Vec<_> = (0..subscripts.len()).map(vars::subscript).collect();
    let allowed = cells.substitute(&vars::binding(&any, &subscripts));
    for piece in pieces {
        // One piece is mostly enough, and much quicker to try than all together.
        let mut is_inside = false;
        for own in allowed.pieces() {
            is_inside = is_inside
                || Test::All(own.constraints().iter().cloned().map(Test::Atom).collect())
                    .holds(solver, piece)?;
        }
        if !is_inside && !solver.is_subset(&piece.clone().into(), &allowed)? {
            return Ok(false);
        }
    }
    Ok(true)
}
