//! The space rows that are worth trying for a statement.

use itertools::Itertools;
use lxopt_access_matrix::is_open;
use lxopt_legalize::{Problem, shared_space};
use lxopt_poly::{StmtId, vars};
use lxopt_sets::Aff;

use crate::is_shared;

/// The most candidates for one statement.
const MOST: usize = 48;

/// Where a statement runs with no plan: on its `#[on]`, or else on its outermost iterators.
pub(crate) fn original(problem: Problem, id: StmtId) -> Vec<Aff> {
    let is_planned = problem.model.statements[id].stmt.attrs.has(lxopt_ir::attr::SCHEDULE);
    let stated: Option<Vec<_>> = problem.layout.statements[id].rows.iter().cloned().collect();
    stated.filter(|_| !is_planned).unwrap_or_else(|| problem.layout.outermost_rows(id))
}

/// The candidates, in the order that breaks ties: the shared matrix first, and within it the written element's owner.
///
/// A constant is tried whether or not an integer `D` gives it, so displacements may leave the lattice of `T`.
/// `reach` is how far from each reference's own constant to look.
pub(crate) fn candidates(problem: Problem, id: StmtId, reach: i64) -> Vec<Vec<Aff>> {
    let (Problem { model, layout, .. }, original) = (problem, original(problem, id));
    if is_open(model, layout, id) {
        return vec![original];
    }
    let shared = shared_space(problem.matrix(id), layout, id);
    let own = cells(problem, id, &shared);
    // Running beside another statement lets the two share what either fetches.
    let neighbours = problem.matrix(id).into_iter().flat_map(|matrix| &matrix.statements);
    let neighbours = neighbours.flat_map(|&other| cells(problem, other, &shared));
    let crossed = (0..shared.len())
        .map(|axis| own.iter().map(|rows| rows[axis].clone()).unique().collect_vec())
        .multi_cartesian_product();
    let steps = (1..=reach).flat_map(|step| [step, -step]).cartesian_product(0..shared.len());
    let near = steps.cartesian_product(&own).map(|((step, axis), rows)| {
        let mut rows = rows.clone();
        rows[axis] += Aff::from(step);
        rows
    });
    let likely = own.iter().cloned().chain([shared.clone(), original.clone()]);
    let mut all = (likely.chain(crossed.take(MOST)).chain(neighbours).chain(near))
        .filter(|rows| rows.len() == shared.len() && !rows.iter().any(Aff::overflowed))
        .unique()
        .take(MOST)
        .collect_vec();
    if !all.contains(&original) {
        all.push(original);
    }
    all.sort_by_cached_key(|rows| !is_shared(problem, id, rows));
    all
}

/// The rows that would make each reference local, the written one first. `fallback` serves along an axis where none would.
fn cells(problem: Problem, id: StmtId, fallback: &[Aff]) -> Vec<Vec<Aff>> {
    let (layout, statement) = (problem.layout, &problem.model.statements[id]);
    let home = layout.home_axes(id);
    let is_outer = |var| vars::depth_of(var).is_none_or(|depth| depth < statement.depth());
    let uses = layout.statements[id].uses.iter();
    uses.filter(|own| layout.axes(own.template).len() == home.len())
        .sorted_by_key(|own| !statement.references[own.reference].writes)
        .map(|own| {
            let axes = layout.coordinates(own).zip(home).zip(fallback);
            let row = axes.map(|(((axis, coordinate), home), fallback)| match coordinate.aff() {
                Some(at) if at.vars().into_iter().all(is_outer) => at - &axis.origin + &home.origin,
                _ => fallback.clone(),
            });
            row.collect_vec()
        })
        .filter(|rows| rows.len() == fallback.len())
        .unique()
        .collect()
}
