//! Decides which statements share a loop, and where to split one.
//!
//! A loop is split on one constraint at a time. The two halves of a bound on its counter follow one
//! another, so the pieces are always in order.

use itertools::Itertools;
use lxopt_poly::vars;
use lxopt_sets::{Conj, Constraint, GaveUp, Solver, Var};
use petgraph::graph::{DiGraph, NodeIndex};

use crate::level::{Placed, is_bound};
use crate::part::Part;

/// The parts in groups that can run one after another, in that order.
pub(crate) fn sequence(
    placed: &[Placed],
    counter: Var,
    context: &Conj,
    solver: &Solver,
) -> Result<Vec<Vec<Placed>>, GaveUp> {
    let ranges: Vec<&Conj> = placed.iter().map(|own| &own.range).unique().collect();
    let mut graph = DiGraph::<usize, ()>::new();
    let nodes: Vec<_> = (0..ranges.len()).map(|number| graph.add_node(number)).collect();
    let later = vars::sink_iterator(0);
    for (first, second) in
        (0..ranges.len()).cartesian_product(0..ranges.len()).filter(|(a, b)| a != b)
    {
        let both = ranges[first]
            .intersect(&ranges[second].replace(counter, &later.into()))
            .with(Constraint::le(counter, later));
        if !solver.is_empty_with(context, both.constraints())? {
            // Components come out with their successors first, so the edge points back in time.
            graph.add_edge(nodes[second], nodes[first], ());
        }
    }
    let members = |component: Vec<NodeIndex>| {
        let is_member =
            |own: &&Placed| component.iter().any(|&node| *ranges[graph[node]] == own.range);
        placed.iter().filter(is_member).cloned().collect()
    };
    Ok(petgraph::algo::tarjan_scc(&graph).into_iter().map(members).collect())
}

/// An inequality that one statement needs and another does not, so that it would be a guard in their loop.
pub(crate) fn guard_to_split_on(
    placed: &[Placed],
    level: usize,
    context: &Conj,
    solver: &Solver,
) -> Result<Option<Constraint>, GaveUp> {
    let counter = vars::time(level);
    let distinct: Vec<_> = placed
        .iter()
        .unique_by(|own| {
            (&own.range, own.part.guards().collect_vec(), next_constant(&own.part, level))
        })
        .collect();
    let mut candidates = Vec::new();
    for own in &distinct {
        let guards =
            own.part.guards().filter(|guard| is_bound(guard, counter) || !guard.involves(counter));
        // A bound that only says when the inner loops are empty costs no guard, unless they are shared too.
        let implied = own.range.constraints().iter().filter(|bound| is_bound(bound, counter));
        candidates.extend(
            guards.map(|guard| (guard, None)).chain(implied.map(|bound| (bound, Some(&own.part)))),
        );
    }
    candidates.sort_by_key(|(constraint, _)| !constraint.involves(counter));
    for (constraint, implied_for) in candidates {
        let affected = distinct
            .iter()
            .filter(|other| implied_for.is_none_or(|own| share_next_loop(own, &other.part, level)));
        for (other, side) in affected.cartesian_product(constraint.sides().collect_vec()) {
            let side = Constraint::non_negative(side);
            // The loop's header enforces only the bounds on its counter.
            let is_enforced = |own: &&Constraint| side.involves(counter) || is_bound(own, counter);
            let known: Conj =
                other.range.constraints().iter().filter(is_enforced).cloned().collect();
            if !known.plain_implies(&side) && !solver.implies(&context.intersect(&known), &side)? {
                return Ok(Some(side));
            }
        }
    }
    Ok(None)
}

/// A bound on the counter within which the loops of a tile inside no longer depend on it.
pub(crate) fn full_tile_bound(
    placed: &[Placed],
    counter: Var,
    context: &Conj,
    solver: &Solver,
) -> Result<Option<Constraint>, GaveUp> {
    for own in placed.iter().filter(|own| !own.is_single(counter)) {
        let coupling =
            own.part.domain.constraints().iter().filter(|bound| own.part.has_unknown(bound.expr()));
        for least in coupling.filter_map(|bound| own.part.least_in_tile(bound.expr())) {
            let (full, here) = (Constraint::non_negative(least), context.intersect(&own.range));
            if is_bound(&full, counter)
                && !solver.implies(&here, &full)?
                && !solver.is_empty(&here.with(full.clone()))?
            {
                return Ok(Some(full));
            }
        }
    }
    Ok(None)
}

fn next_constant(part: &Part, level: usize) -> Option<i64> {
    part.rows.get(level + 1)?.as_constant()
}

/// Whether no constant row parts them before both have another loop.
fn share_next_loop(a: &Part, b: &Part, level: usize) -> bool {
    for (first, second) in a.rows.iter().zip(&b.rows).skip(level + 1) {
        if a.has_unknown(first) || b.has_unknown(second) {
            return true;
        }
        if (first - second).as_constant().is_some_and(|gap| gap != 0) {
            return false;
        }
    }
    false
}
