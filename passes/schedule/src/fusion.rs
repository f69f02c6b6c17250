//! Decides which components share loops.

use itertools::Itertools;
use lxopt_ir::VarId;
use lxopt_nest::{Group, estimated_extent};
use lxopt_poly::{Statement, StmtId};
use lxopt_sets::GaveUp;

use crate::Scheduler;
use crate::band::Band;

/// Beyond this many nests in one loop, their streams outnumber what the hardware can follow.
const MOST_FUSED_NESTS: usize = 8;
/// How many clusters back a nest looks for one to fuse with. Those between come along.
const WINDOW: usize = 3;
/// A sum of up to this many terms takes about as long as a pass over its results.
const SHORT_SUM: i64 = 64;

/// Statements that share a band.
pub(crate) struct Cluster<'a> {
    pub group: Group<'a>,
    pub band: Band,
    /// Why several nests are in it.
    pub reason: Option<String>,
}

impl Scheduler {
    /// The clusters of `group`, in the order in which they run.
    pub(crate) fn clusters<'a>(&self, group: &Group<'a>) -> Result<Vec<Cluster<'a>>, GaveUp> {
        let scanned =
            |id: StmtId| group.nest.model.statements[id].depth() - group.span(id).freedom();
        let mut clusters: Vec<Cluster> = Vec::new();
        for component in group.batches(&|id, private_depth| private_depth > scanned(id)) {
            let mut next = Cluster {
                band: Band::of(&component, &self.plan, None)?,
                group: component,
                reason: None,
            };
            let mut back = 1;
            while back <= clusters.len().min(WINDOW) {
                match self.fused(group, &clusters[clusters.len() - back..], &next)? {
                    Some(fused) => {
                        clusters.truncate(clusters.len() - back);
                        (next, back) = (fused, 1);
                    }
                    None => back += 1,
                }
            }
            clusters.push(next);
        }
        Ok(clusters)
    }

    /// The clusters and `next` as one, if `next` gains from sharing loops with the first of them.
    fn fused<'a>(
        &self,
        whole: &Group<'a>,
        earlier: &[Cluster],
        next: &Cluster,
    ) -> Result<Option<Cluster<'a>>, GaveUp> {
        let (statements, first) = (&whole.nest.model.statements, &earlier[0]);
        let members = earlier
            .iter()
            .chain([next])
            .flat_map(|cluster| cluster.group.members.iter().copied())
            .sorted()
            .collect_vec();
        let nests = members.iter().map(|&id| &statements[id].loops).unique().count();
        let array =
            streamed(&first.group).into_iter().find(|array| streamed(&next.group).contains(array));
        let (guide, reason) = match array {
            _ if nests > MOST_FUSED_NESTS
                || first.band.rows.is_empty()
                || next.band.rows.is_empty() =>
            {
                return Ok(None);
            }
            // Two sums along different loops each have register tiles of their own.
            None if first.group.freedom() > 2
                && [first, next].iter().all(|own| accumulates(&statements[own.group.leader()]))
                && !are_twins(
                    &statements[first.group.leader()],
                    &statements[next.group.leader()],
                ) =>
            {
                return Ok(None);
            }
            _ if nests == 1 => (None, None),
            _ if earlier.len() == 1
                && next
                    .group
                    .members
                    .iter()
                    .all(|&id| are_twins(&statements[id], &statements[first.group.leader()])) =>
            {
                (None, None)
            }
            _ if let Some(array) = shared_sum(&first.group, &next.group)
                .filter(|_| earlier.len() == 1 || !next.band.has_parallel_row) =>
            {
                (
                    Some(array),
                    Some(format!(
                        "they start or finish a sum in '{}'",
                        whole.nest.function.name_of(array)
                    )),
                )
            }
            Some(array) if self.fuses_streams && first.group.freedom() == next.group.freedom() => (
                Some(array),
                Some(format!("they stream through '{}'", whole.nest.function.name_of(array))),
            ),
            _ => return Ok(None),
        };
        let group = whole.only(members);
        let band = Band::of(&group, &self.plan, guide)?;
        let had_parallel_row = first.band.has_parallel_row || next.band.has_parallel_row;
        let can_pipeline = band.rows.len() > 1
            && group.members.iter().any(|&id| {
                statements[id].references.iter().any(|own| {
                    own.writes
                        && own.private_depth == 0
                        && own.moving_subscripts() < group.span(id).freedom()
                })
            });
        let keeps_band = band.rows.len() >= first.band.rows.len().max(next.band.rows.len());
        let is_stream = first.group.freedom() == next.group.freedom();
        // The start of a sum gains nothing from threads that the sum itself cannot have.
        let joins_pipeline = first.group.freedom() < next.group.freedom()
            && !next.band.has_parallel_row
            && keeps_band
            && is_short_sum(&next.group)?;
        let is_worthwhile = !band.rows.is_empty()
            && (band.has_parallel_row
                || joins_pipeline
                || is_stream && (!had_parallel_row && keeps_band || can_pipeline));
        Ok(is_worthwhile.then(|| Cluster { group, band, reason: reason.or(first.reason.clone()) }))
    }
}

/// The arrays of which the deepest statements touch each element about once; none if they have reuse.
fn streamed(group: &Group) -> Vec<VarId> {
    let freedom = group.freedom();
    let deepest = group.members.iter().filter(|&&id| group.span(id).freedom() == freedom);
    let references = deepest.flat_map(|&id| &group.nest.model.statements[id].references);
    references
        .filter(|own| own.is_exact && own.moving_subscripts() >= freedom.max(1))
        .map(|own| own.place.var)
        .unique()
        .collect()
}

/// An array that the deeper group accumulates in, and whose cells the other visits once each in the same loops.
fn shared_sum(a: &Group, b: &Group) -> Option<VarId> {
    let (deep, flat) = if a.freedom() > b.freedom() { (a, b) } else { (b, a) };
    let (model, sum, other) = (deep.nest.model, deep.leader(), flat.leader());
    let is_beside = flat.freedom() < deep.freedom()
        && model.common_depth(sum, other) > model.statements[sum].depth() - deep.freedom();
    let cell = model.statements[sum]
        .references
        .iter()
        .find(|own| own.writes && is_beside && accumulates(&model.statements[sum]))?;
    streamed(flat).into_iter().find(|&array| array == cell.place.var)
}

/// Whether the innermost loop of its deepest statement is a short window.
fn is_short_sum(group: &Group) -> Result<bool, GaveUp> {
    let leader = group.leader();
    let innermost = lxopt_poly::vars::iterator(group.nest.model.statements[leader].depth() - 1);
    Ok(estimated_extent(group.nest, leader, &innermost.into())? <= SHORT_SUM)
}

/// Whether they stand in one loop body, and their written cells move alike.
fn are_twins(a: &Statement, b: &Statement) -> bool {
    let moving = |own: &Statement| {
        let written =
            own.references.iter().filter(|own| own.writes).flat_map(|own| &own.subscripts);
        written
            .filter(|own| own.as_ref().is_none_or(|aff| aff.as_constant().is_none()))
            .cloned()
            .collect_vec()
    };
    a.loops == b.loops && moving(a) == moving(b)
}

/// Whether many of its instances write one cell.
fn accumulates(statement: &Statement) -> bool {
    statement
        .references
        .iter()
        .any(|own| own.writes && own.moving_subscripts() + own.private_depth < statement.depth())
}
