//! A general affine scheduler, after Bondhugula et al., *A Practical Automatic Polyhedral Parallelizer and
//! Locality Optimizer* (PLDI 2008).
//!
//! It cuts the statements into the strongly connected components of their dependences, joins the components
//! that gain from sharing loops, gives each cluster its widest permutable band, and does the same inside that.

mod band;
mod fusion;
mod row_search;

use itertools::Itertools;
use lxopt_ir::{Directive, Function, Stmt, StmtKind, attr};
use lxopt_nest::{Group, replan};
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Plan, StmtId};
use lxopt_sets::{Aff, GaveUp};

use fusion::Cluster;

/// `--schedule`.
pub const SCHEDULE: PassInfo = PassInfo {
    name: "schedule",
    summary: "Plan permutable bands for sequences of imperfect nests",
    description: "Writes a plan whose outermost rows form the widest bands that can be tiled, by permuting, reversing, \
        shifting and skewing; a border may be shifted by a size. A band is skewed only if it has no parallel row, or that is the innermost of three loops. Nests are fused where they share a \
        private variable, where one starts or finishes the other's sum, or where both stream through one array and threads can still share the work; nests with \
        reuse of their own stay apart. Where arrays are distributed, the plan of `--align` is taken if its outer loop is parallel. \
        A nest that already carries a plan keeps it.",
    options: &[OptionSpec {
        name: "fuse",
        kind: OptionKind::Choice(&["auto", "never"]),
        default: "auto",
        help: "whether nests that stream through one array are fused",
    }],
    run,
};

/// One row for each statement of a group.
type Row = std::collections::BTreeMap<StmtId, Aff>;

struct Scheduler {
    fuses_streams: bool,
    plan: Plan,
}

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let has = |test: &dyn Fn(&Stmt) -> bool| function.body.iter().any(|stmt| stmt.any(&test));
    let aligns = has(&|stmt| matches!(stmt.kind, StmtKind::Directive(Directive::Distribute(_))))
        && !has(&|stmt| stmt.attrs.has(attr::SCHEDULE));
    if aligns {
        (lxopt_align::ALIGN.run)(function, &Options::default(), context)?;
        context.changed(function);
    }
    let outcome = replan(function, context, "scheduled", |nest| {
        if nest.is_planned && (!aligns || is_free_of_traffic(&Group::whole(nest), 0)?) {
            return Ok(None);
        }
        let plan = Plan::from_fn(nest.model, |_| Vec::<Aff>::new());
        let mut scheduler = Scheduler { fuses_streams: options.text("fuse") == Some("auto"), plan };
        scheduler.schedule(&Group::whole(nest))?;
        Ok(nest.unless_sparse(scheduler.plan))
    })?;
    Ok(if aligns { Outcome::Changed } else { outcome })
}

/// Whether each outermost loop of the current plan runs along a distributed dimension and is parallel.
fn is_free_of_traffic(group: &Group, level: usize) -> Result<bool, GaveUp> {
    let (nest, leader) = (group.nest, group.leader());
    let row = |id| nest.plan.value(id, level);
    match group.branches(nest.plan, level) {
        _ if level >= nest.plan.levels() => Ok(true),
        Some(branches) => branches
            .iter()
            .try_fold(true, |all, branch| Ok(all && is_free_of_traffic(branch, level + 1)?)),
        None => {
            let is_free = nest.distribution_along(leader, &row(leader)).is_some()
                && group.is_parallel(&row)?;
            if is_free {
                nest.remark(leader, &row(leader), "the aligned plan is kept: its outer loop follows the distribution, and is parallel");
            }
            Ok(is_free)
        }
    }
}

impl Scheduler {
    /// Completes the tuples of `group`. Pairs that stay tied keep their original order.
    fn schedule(&mut self, group: &Group) -> Result<(), GaveUp> {
        if group.freedom() == 0 {
            return Ok(());
        }
        let clusters = self.clusters(group)?;
        let is_sequence = clusters.len() > 1;
        for (position, Cluster { group, band, reason }) in clusters.into_iter().enumerate() {
            group
                .members
                .iter()
                .filter(|_| is_sequence)
                .for_each(|&id| self.plan.tuples[id].push((position as i64).into()));
            let rows = if band.rows.is_empty() {
                next_original_row(&group)?.into_iter().collect()
            } else {
                band.rows
            };
            explain(&group, &rows, reason.as_deref());
            let mut inner = group;
            for row in &rows {
                row.iter().for_each(|(&id, value)| self.plan.tuples[id].push(value.into()));
                inner = inner.after(&|id| row[&id].clone())?;
            }
            if !rows.is_empty() {
                self.schedule(&inner)?;
            }
        }
        Ok(())
    }
}

/// The first row of the original order that still says something. Those before it tie all pairs, so it is legal.
fn next_original_row(group: &Group) -> Result<Option<Row>, GaveUp> {
    let original = group.nest.plan;
    for level in (0..original.levels()).filter(|_| group.freedom() > 0) {
        let row = |id| original.value(id, level);
        if group.varies_along(&row)? || !group.is_parallel(&row)? {
            return Ok(Some(group.members.iter().map(|&id| (id, row(id))).collect()));
        }
    }
    Ok(None)
}

fn explain(group: &Group, rows: &[Row], fused_because: Option<&str>) {
    let (nest, leader) = (group.nest, group.leader());
    if rows.len() > 1 || fused_because.is_some() {
        let band = rows.iter().map(|row| nest.show(leader, &row[&leader])).join(", ");
        let reason =
            fused_because.map_or(String::new(), |reason| format!(", fused because {reason}"));
        nest.remark(
            leader,
            &rows[0][&leader],
            format!("permutable band ({band}) for {}{reason}", group.names()),
        );
    }
}
