//! Exact data flow: the instance whose value a read sees, after Feautrier, "Dataflow analysis of array and scalar
//! references" (1991).
//!
//! In `for i in 1..N { A[i] = A[i - 1]; }` the read sees the instance `i - 1` where `i >= 2`, and else the input.

use indexmap::IndexMap;
use lxopt_sets::{Aff, Conj, Constraint, Set, Solver, Var};

use crate::model::{Model, Moment, Place};
use crate::piecewise::Cases;
use crate::{Proof, vars};

/// A site by its position in the model, and its counters.
pub(crate) type Instance = (usize, Vec<Aff>);

/// The last write to a cell before `reader`, on the pieces of its domain; `None` where there is none.
pub(crate) fn last_writes(
    solver: &Solver,
    model: &Model,
    reader: &Moment,
    place: Place,
    subscripts: &[Aff],
) -> Proof<Cases<Option<Instance>>> {
    let mut found = Vec::new();
    let mut rest = Set::from(reader.domain.clone());
    for writers in writers_by_recency(solver, model, reader, place, subscripts)? {
        let mut latest = Vec::new();
        for (site, relation) in writers {
            let unknowns: Vec<_> =
                model.sites[site].vars.iter().map(|&var| vars::primed(var, 1)).collect();
            for piece in rest.pieces() {
                for (part, point) in latest_instances(solver, piece, &relation, &unknowns)? {
                    latest = overlay(solver, model, latest, part, (site, point))?;
                }
            }
        }
        if !latest.is_empty() {
            rest = solver.subtract(&rest, &latest.iter().map(|own| own.0.clone()).collect())?;
            rest = solver.make_disjoint(&solver.coalesce(&rest)?)?;
        }
        found.extend(latest.into_iter().map(|(piece, instance)| (piece, Some(instance))));
    }
    found.extend(rest.into_pieces().into_iter().map(|piece| (piece, None)));
    Ok(found)
}

/// The sites that write the cell before `reader`, each with the instances that do, in groups: all of one group are
/// later than all of the next.
fn writers_by_recency(
    solver: &Solver,
    model: &Model,
    reader: &Moment,
    place: Place,
    subscripts: &[Aff],
) -> Proof<Vec<Vec<(usize, Conj)>>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (position, site) in model.sites.iter().enumerate().filter(|own| own.1.target.place == place)
    {
        let wanted: Vec<_> = subscripts.iter().cloned().map(Some).collect();
        let mut relation = crate::model::coinciding(&wanted, &site.target.affine());
        if relation.plain_is_empty() {
            continue;
        }
        relation = relation.intersect(&site.moment.domain.substitute(&vars::priming(1)));
        let shared = site.moment.shared_loops(reader);
        let ways = site.moment.before(&site.moment.counters(1), reader, &reader.counters(0));
        for (depth, way) in ways.into_iter().enumerate() {
            let relation = relation.intersect(&way);
            if !solver.is_empty_with(&reader.domain, relation.constraints())? {
                // In one iteration, loops and statements follow each other as their numbers do.
                let outermost = site.moment.loops.get(depth).copied();
                let text = outermost.unwrap_or(vars::of_node(site.moment.order));
                let key = (depth, depth < shared, text);
                groups.entry(key).or_default().push((position, relation));
            }
        }
    }
    groups.sort_by(|a, _, b, _| b.cmp(a));
    Ok(groups.into_values().collect())
}

/// The greatest `unknowns` that satisfy `relation`, on the pieces of `domain` where there are any.
fn latest_instances(
    solver: &Solver,
    domain: &Conj,
    relation: &Conj,
    unknowns: &[Var],
) -> Proof<Cases<Vec<Aff>>> {
    // Both are exact for any domain, and much quicker without the constraints that only it has.
    let relation = solver.gist(relation, domain)?;
    let only = solver.solve_for(&relation, unknowns)?.into_iter().collect::<Option<Vec<_>>>();
    let cases = match only {
        Some(point) => {
            let part = relation.substitute(&vars::binding(unknowns, &point));
            vec![(part, point)]
        }
        None => solver.parametric_lexmax(&relation, unknowns)?,
    };
    let mut found = Vec::new();
    for (part, point) in cases {
        let needed = solver.gist(&part, domain)?;
        if !needed.plain_is_empty() {
            found.push((domain.intersect(&needed), point));
        }
    }
    Ok(found)
}

/// Adds `new` on `domain` to `known`, keeping the later instance where both apply.
fn overlay(
    solver: &Solver,
    model: &Model,
    known: Cases<Instance>,
    domain: Conj,
    new: Instance,
) -> Proof<Cases<Instance>> {
    let (mut merged, mut rest) = (Vec::new(), Set::from(domain.clone()));
    for (piece, old) in known {
        let both = piece.intersect(&domain);
        if solver.is_empty(&both)? {
            merged.push((piece, old));
            continue;
        }
        let ways = model.sites[old.0].moment.before(&old.1, &model.sites[new.0].moment, &new.1);
        let superseded: Set = ways.iter().map(|way| both.intersect(way)).collect();
        let kept = solver.subtract(&piece.into(), &superseded)?;
        rest = solver.subtract(&rest, &kept)?;
        merged.extend(kept.into_pieces().into_iter().map(|part| (part, old.clone())));
    }
    merged.extend(rest.into_pieces().into_iter().map(|part| (part, new.clone())));
    Ok(merged)
}

/// Whether `a` and `b` are equal throughout `domain`.
pub(crate) fn are_equal(solver: &Solver, domain: &Conj, a: &[Aff], b: &[Aff]) -> Proof<bool> {
    for (a, b) in a.iter().zip(b) {
        if (a != b || a.overflowed()) && !solver.implies(domain, &Constraint::equal(a, b))? {
            return Ok(false);
        }
    }
    Ok(true)
}
