//! Whether threads would pay. Estimates steer choices, and never decide what is legal.

use itertools::Itertools;
use lxopt_ir::{Block, Expr, Stmt, VarId, attr};
use lxopt_nest::{Group, Nest, Work, estimated_extent, has_instances};
use lxopt_pass::{OptionKind, OptionSpec};
use lxopt_poly::{Model, Plan, StmtId, vars};
use lxopt_sets::{GaveUp, Solver};

use crate::site::Outer;
use crate::study::BUDGET;
use crate::{Refusal, Site, Study};

/// The option that makes a pass fit for the automatic pipeline.
pub const AUTO: OptionSpec = OptionSpec {
    name: "auto",
    kind: OptionKind::Flag,
    default: "false",
    help: "act only where nothing else is parallel and the estimates say that it pays",
};

/// The cycles of work from which starting threads pays.
const THRESHOLD: f64 = 500_000.0;
/// A parallel loop with fewer iterations is not worth sharing.
const FEWEST_TURNS: f64 = 8.0;

/// Whether `stmt` is a loop that runs on threads.
pub fn is_threaded(stmt: &Stmt) -> bool {
    stmt.attrs.has(attr::PARALLEL) || stmt.attrs.has(attr::PIPELINE)
}

/// How many iterations the loop at `depth` around a statement is taken to have.
pub fn turns(nest: &Nest, id: StmtId, depth: usize) -> Result<f64, GaveUp> {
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

/// The run-time test that these statements have enough work to start threads for.
pub fn pays(nest: &Nest, members: &[StmtId]) -> Result<Expr, GaveUp> {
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
        &(0..depth).collect_vec(),
        THRESHOLD / cycles(nest, &body, depth)?,
        nest.solver,
    )
}

/// Marks generated statements so that later passes leave them.
pub fn kept(mut block: Block) -> Block {
    let compound = block.iter_mut().filter(|stmt| !stmt.kind.blocks().is_empty());
    compound.for_each(|stmt| stmt.attrs.set_flag(attr::KEEP));
    block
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
            dependences: &model.dependences(&solver)?,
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

    /// Whether the loop may take the threads: none run around it or in it, and no loop around it was found parallel.
    pub fn may_take_threads(&self) -> bool {
        self.context.settings.target.threads > 1
            && !self.scope.is_threaded()
            && !self.stmt.any(&is_threaded)
            && !self.is_in_parallel_nest()
    }

    /// Models the loop if threads could not share most of its work, or that of a loop around it, as plain parallel loops.
    pub fn study_if_serial(&mut self) -> Result<Option<Study>, Refusal> {
        let Some(study) = self.may_take_threads().then(|| self.study().ok()).flatten() else {
            return Ok(None);
        };
        let is_serial = parallel_share(&self.nest(&study))? < 0.5;
        Ok(is_serial.then_some(study))
    }
}

/// The part of a nest's work that lies in parallel loops, once it is distributed over its cycles.
fn parallel_share(nest: &Nest) -> Result<f64, GaveUp> {
    fn parallel_cycles(group: &Group, depth: usize) -> Result<f64, GaveUp> {
        let (nest, mut total) = (group.nest, 0.0);
        for component in group.components(&|_, _| false) {
            let mut loops =
                component.members.iter().map(|&id| nest.model.statements[id].loops.get(depth));
            if !loops.all_equal_value().is_ok_and(|shared| shared.is_some()) {
                continue;
            }
            let row = |id| nest.model.forward(id, depth);
            total += if component.is_parallel(&row)?
                && turns(nest, component.members[0], depth)? >= FEWEST_TURNS
            {
                cycles(nest, &component.members, 0)?
            } else {
                parallel_cycles(&component.after(&row)?, depth + 1)?
            };
        }
        Ok(total)
    }
    let whole = Group::whole(nest);
    Ok(parallel_cycles(&whole, 0)? / cycles(nest, &whole.members, 0)?)
}
