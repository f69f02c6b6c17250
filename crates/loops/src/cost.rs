//! Whether threads would pay. Estimates steer choices, and never decide what is legal.

use itertools::Itertools;
use lxopt_ir::{Expr, Stmt, VarId, attr};
use lxopt_nest::{BUDGET, Group, Nest, Work, estimated_extent, has_instances};
use lxopt_pass::{OptionKind, OptionSpec};
use lxopt_poly::{Model, Plan, StmtId, vars};
use lxopt_sets::{GaveUp, Solver};

use crate::site::Outer;
use crate::{Refusal, Site, Study};

/// The option that makes a pass fit for the automatic pipeline.
pub const AUTO: OptionSpec = OptionSpec {
    name: "auto",
    kind: OptionKind::Flag,
    default: "false",
    help: "act only where nothing else is parallel and the estimates say that it pays",
};

/// The cycles of work from which starting threads pays.
pub const THRESHOLD: f64 = 500_000.0;
/// A parallel loop with fewer iterations is not worth sharing.
const FEWEST_TURNS: f64 = 8.0;

/// Whether `stmt` is a loop that runs on threads, or is to run in vector lanes.
pub fn is_claimed(stmt: &Stmt) -> bool {
    stmt.is_threaded() || stmt.attrs.has(attr::VECTOR) || stmt.attrs.has(attr::JAM)
}

/// How many iterations the loop at `depth` around a statement is taken to have.
fn turns(nest: &Nest, id: StmtId, depth: usize) -> Result<f64, GaveUp> {
    let step = nest.model.loops[nest.model.statements[id].loops[depth]].step.abs();
    Ok((estimated_extent(nest, id, &vars::iterator(depth).into())? as f64 / step as f64).ceil())
}

/// The cycles that these statements take in one iteration of their `outer` outermost loops.
pub fn cycles(nest: &Nest, members: &[StmtId], outer: usize) -> Result<f64, GaveUp> {
    let mut total = 0.0;
    for &id in members {
        let statement = &nest.model.statements[id];
        let own = (Work::of([&statement.stmt], nest.function).operations
            + statement.references.len() as f64)
            / 2.0;
        total += own
            * (outer..statement.depth())
                .map(|depth| turns(nest, id, depth))
                .product::<Result<f64, _>>()?;
    }
    Ok(total)
}

/// The run-time test that these statements have enough work to start threads for, if they run in this many lanes.
pub fn pays(nest: &Nest, members: &[StmtId], lanes: usize) -> Result<Expr, GaveUp> {
    has_cycles(nest, members, 0, THRESHOLD * lanes as f64)
}

/// The run-time test that these statements take `least` cycles in one iteration of their `outer` outermost loops.
pub fn has_cycles(
    nest: &Nest,
    members: &[StmtId],
    outer: usize,
    least: f64,
) -> Result<Expr, GaveUp> {
    let loops = |id: StmtId| &nest.model.statements[id].loops;
    let costs: Vec<_> = members.iter().map(|&id| cycles(nest, &[id], 0)).try_collect()?;
    let Some(heaviest) =
        costs.iter().position_max_by(|a, b| a.total_cmp(b)).map(|place| members[place])
    else {
        return Ok(Expr::bool(false));
    };
    let body = members.iter().copied().filter(|&id| loops(id) == loops(heaviest)).collect_vec();
    let depth = loops(heaviest).len();
    has_instances(
        nest.model,
        heaviest,
        &(outer..depth).collect_vec(),
        least / cycles(nest, &body, depth)?,
        nest.solver,
    )
}

impl Site<'_> {
    /// Whether a loop around this one carries no dependence. Other passes then put that on threads or in vector lanes.
    pub fn is_in_parallel_nest(&self) -> bool {
        self.around.iter().any(|outer| {
            let find = || self.loops_in_parallel(outer).unwrap_or_default();
            outer.loops_in_parallel.get_or_init(find).contains(&self.counted.var)
        })
    }

    /// The iterators of the loops inside `outer` that lie in parts of it that carry no dependence.
    fn loops_in_parallel(&self, outer: &Outer) -> Result<Vec<VarId>, GaveUp> {
        let model = Model::new(self.function, &outer.scope, std::slice::from_ref(&outer.stmt));
        let (solver, plan, mut found) = (Solver::new(BUDGET), Plan::original(&model), Vec::new());
        if model.depth() == 0 {
            return Ok(found);
        }
        let nest = Nest {
            layout: None,
            function: self.function,
            scope: &outer.scope,
            model: &model,
            dependences: &model.sufficient_dependences(&solver)?,
            plan: &plan,
            is_planned: false,
            solver: &solver,
            context: self.context,
        };
        for cycle in Group::whole(&nest).components(&|_, _| false) {
            if cycle.is_parallel(&|id| model.forward(id, 0))?
                && turns(&nest, cycle.members[0], 0)? >= FEWEST_TURNS
            {
                for id in cycle.members {
                    found.extend(model.iterator_vars(id));
                    model.statements[id]
                        .stmt
                        .walk(&mut |own| found.extend(own.as_loop().map(|inner| inner.var)));
                }
            }
        }
        Ok(found)
    }

    /// Models the loop if no pass has claimed it, or one around it, for threads or vectors.
    pub fn study_if_free(&mut self) -> Option<Study> {
        let is_free = self.context.settings.target.threads > 1
            && !self.stmt.any(&is_claimed)
            && !self.scope.loops.iter().any(is_claimed);
        is_free.then(|| self.study().ok()).flatten()
    }

    /// Whether the loop calls a function or the like, so that its time goes into computing and vectors cannot help.
    pub fn is_compute_bound(&self) -> bool {
        !Work::of(&self.counted.body, self.function).suits_vectors
    }

    /// The same as [`Site::study_if_free`], if it also holds no parallel loop.
    pub fn study_if_serial(&mut self) -> Result<Option<Study>, Refusal> {
        let Some(study) = self.study_if_free() else { return Ok(None) };
        let is_serial = !has_parallel_loop(&self.nest(&study))?;
        Ok(is_serial.then_some(study))
    }
}

/// Whether a loop of the nest carries no dependence, and has enough iterations to matter.
fn has_parallel_loop(nest: &Nest) -> Result<bool, GaveUp> {
    for (id, statement) in nest.model.statements.iter_enumerated() {
        for (depth, own) in statement.loops.iter().enumerate() {
            let mut carried =
                nest.dependences.iter().filter(|dependence| dependence.carrier == Some(depth));
            let is_free = carried
                .all(|dependence| nest.model.statements[dependence.source].loops[depth] != *own);
            if is_free && turns(nest, id, depth)? >= FEWEST_TURNS {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
