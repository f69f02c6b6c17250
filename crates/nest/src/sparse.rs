//! Finds the plans whose loops would mostly turn idly, between the values of a loop with a long step.

use itertools::Itertools;
use lxopt_poly::{LoopId, Plan, StmtId, vars};
use lxopt_sets::{Aff, Atom};

use crate::Nest;

/// A loop with at most this step may be scanned in steps of one.
const SHORT_STEP: i64 = 16;

impl Nest<'_> {
    /// `plan`, unless it fuses or skews a loop with a long step, or cuts it into tiles that are shorter than that.
    pub fn unless_sparse(&self, plan: Plan) -> Option<Plan> {
        let all = self.model.statements.indices().collect_vec();
        let Some(id) = self.sparse_loop(&plan, &all, 0) else { return Some(plan) };
        let message =
            "the new order is dropped: most of its turns would fall between the steps of this loop";
        self.context.remark(self.model.loops[id].span, message);
        None
    }

    fn sparse_loop(&self, plan: &Plan, members: &[StmtId], level: usize) -> Option<LoopId> {
        if members.iter().all(|&id| level >= plan.tuples[id].len()) {
            return None;
        }
        let row = |id| plan.value(id, level);
        let moved = members.iter().flat_map(|&id| {
            let depths = row(id).vars().into_iter().filter_map(vars::depth_of);
            depths.map(move |depth| self.model.statements[id].loops[depth])
        });
        let moved = moved.unique().collect_vec();
        let is_sparse = |&id: &LoopId| {
            let step = self.model.loops[id].step.abs();
            step > SHORT_STEP
                && (moved.len() > 1 || members.iter().any(|&id| has_empty_tiles(&row(id), step)))
        };
        moved.iter().copied().find(is_sparse).or_else(|| {
            let branch = |&id: &StmtId| moved.is_empty().then(|| row(id).constant_term());
            let sorted = members.iter().copied().sorted_by_key(branch).collect_vec();
            let mut branches = sorted.chunk_by(|a, b| branch(a) == branch(b));
            branches.find_map(|own| self.sparse_loop(plan, own, level + 1))
        })
    }
}

/// Tiles that divide the step are skipped evenly, which costs nothing.
fn has_empty_tiles(row: &Aff, step: i64) -> bool {
    row.terms().iter().any(|(atom, _)| {
        matches!(atom, Atom::Floor(tile) if tile.denominator < step && step % tile.denominator != 0)
    })
}
