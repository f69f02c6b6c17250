//! Proves that the result stays within its arrays wherever the input does.

use lxopt_sets::{Conj, Constraint, Set, Solver};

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
    let mut fatal_sizes = None;
    for touch in touches.into_iter().filter(|touch| !touch.limits.is_empty()) {
        let strays = strays(solver, touch)?;
        let doubtful = strays.clone().unwrap_or_else(|| vec![touch.moment.domain.clone()]);
        if doubtful.is_empty() || is_touched(solver, source, touch, &doubtful)? {
            continue;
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
pub(crate) fn strays(solver: &Solver, touch: &Touch) -> Proof<Option<Vec<Conj>>> {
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
            let instance: Vec<_> =
                piece.vars().into_iter().filter(|&var| !vars::is_parameter(var)).collect();
            sizes = sizes.union(&solver.project(&piece, &instance)?);
        }
    }
    Ok(solver.coalesce(&sizes)?)
}

/// Whether `source` surely accesses every cell that `touch` does in `pieces`.
fn is_touched(solver: &Solver, source: &Model, touch: &Touch, pieces: &[Conj]) -> Proof<bool> {
    let Some(wanted) = touch.subscripts.iter().cloned().collect::<Option<Vec<_>>>() else {
        return Ok(false);
    };
    let mut rest: Set = pieces.iter().cloned().collect();
    let is_alike = |own: &&Touch| own.is_certain && own.place == touch.place;
    let candidates = source.touches.iter().filter(|_| matches!(touch.place, Place::Outer(_)));
    for other in
        candidates.filter(is_alike).filter(|own| own.subscripts.iter().all(Option::is_some))
    {
        let mut same = other.moment.domain.clone();
        let instance: Vec<_> =
            same.vars().into_iter().filter(|&var| !vars::is_parameter(var)).collect();
        let pairs = other.subscripts.iter().flatten().zip(&wanted);
        same.extend(pairs.map(|(a, b)| Constraint::equal(a, b)));
        rest = solver.subtract(&rest, &solver.project(&same, &instance)?)?;
        if rest.pieces().is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
