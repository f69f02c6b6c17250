//! Guesses from some pairs of instances that ought to be equal how all the instances of their two sites pair up.
//!
//! An iterator of the input is taken to be one of the result, plus a multiple of the lane, plus a fixed offset. From
//! `j = 8*t + 4 + l` in lane `l` of iteration `t`, it guesses that for every `t` and `l`. Nothing here is trusted.

use itertools::Itertools;
use lxopt_sets::{Aff, Conj, Constraint, Solver};

use crate::model::Site;
use crate::{Proof, vars};

const MAX_GUESSES: usize = 6;
const LANE_FACTORS: [i64; 3] = [1, 0, -1];

/// Lists of the counters of `source` in those of `target`, the likeliest first. Each site comes with its counters on `domain`.
pub(crate) fn guesses(
    solver: &Solver,
    domain: &Conj,
    (source, old): (&Site, &[Aff]),
    (target, new): (&Site, &[Aff]),
) -> Proof<Vec<Vec<Aff>>> {
    let mut choices = Vec::new();
    for (at, iterator) in source.iterators.iter().enumerate() {
        let wanted = iterator.value().substitute(&vars::binding(&source.vars, old));
        let hinted = target.hinted(source).and_then(|values| values.get(at).cloned());
        let named = target.namesake(iterator).map(|own| own.value());
        let likely = hinted.into_iter().chain(named).chain([0.into()]).collect();
        let mut fits = fitting(solver, domain, &wanted, likely, target, new)?;
        if fits.is_empty() {
            fits = fitting(solver, domain, &wanted, unlikely(target), target, new)?;
        }
        choices.push(fits.into_iter().enumerate().collect_vec());
    }
    if choices.is_empty() {
        return Ok(vec![Vec::new()]);
    }
    let ranked = choices.into_iter().multi_cartesian_product().take(1000);
    let ranked = ranked.sorted_by_key(|values| values.iter().map(|own| own.0).sum::<usize>());
    let counters = |values: Vec<(usize, Aff)>| {
        source.counters_at(&values.into_iter().map(|own| own.1).collect_vec())
    };
    Ok(ranked.take(MAX_GUESSES).map(counters).collect())
}

/// Any iterator of `target` and any subscript that it uses.
fn unlikely(target: &Site) -> Vec<Aff> {
    let subscripts = target.cells().into_iter().flat_map(|cell| cell.affine()).flatten();
    target.iterators.iter().map(|own| own.value()).chain(subscripts).collect()
}

/// The expressions, each one of `bases` with a lane and an offset, that are `wanted` at the counters `new`.
fn fitting(
    solver: &Solver,
    domain: &Conj,
    wanted: &Aff,
    bases: Vec<Aff>,
    target: &Site,
    new: &[Aff],
) -> Proof<Vec<Aff>> {
    let lane = target.lane().map_or(0.into(), Aff::from);
    let forms =
        bases.iter().cartesian_product(LANE_FACTORS).map(|(base, factor)| base + &lane * factor);
    let (mut fits, mut sample) = (Vec::new(), None);
    for form in forms.unique() {
        let offset = wanted - form.substitute(&vars::binding(&target.vars, new));
        let is_fixed = offset.vars().into_iter().all(vars::is_parameter);
        if offset.as_constant().is_none() {
            if sample.is_none() {
                sample = solver.sample(domain)?;
            }
            let value = sample.as_ref().and_then(|point| offset.evaluate(&|var| point.get(var)));
            if let Some(value) = value
                && solver.implies(domain, &Constraint::equal(&offset, value))?
            {
                fits.push((1, &form + value));
            }
        }
        if is_fixed {
            fits.push((0, form + offset));
        } else if let Some(offset) = determined(solver, domain, &offset)? {
            fits.push((2, form + offset));
        }
    }
    // A form that leaves out a counter fits only as long as that counter does not move.
    let counters = |form: &Aff| {
        form.vars().into_iter().filter(|var| target.moment.loops.contains(var)).count()
    };
    fits.sort_by_key(|(rank, form)| (counters(form) == 0, *rank));
    Ok(fits.into_iter().map(|own| own.1).unique().collect())
}

/// `value` in the parameters alone, if the equalities of `domain` allow that.
fn determined(solver: &Solver, domain: &Conj, value: &Aff) -> Proof<Option<Aff>> {
    let unknowns = vars::of_instance(domain);
    let solved = solver.solve_for(domain, &unknowns)?;
    let known = |var| solved[unknowns.iter().position(|own| *own == var)?].clone();
    Ok(Some(value.substitute(&known)).filter(|own| own.vars().into_iter().all(vars::is_parameter)))
}
