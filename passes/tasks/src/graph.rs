//! The tasks of one run of statements, their dependences, and their estimated work.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Itertools, iproduct};
use lxopt_ir::{Block, Expr, Function, VarId};
use lxopt_loops::{Header, cycles, has_cycles, pays};
use lxopt_nest::Nest;
use lxopt_pass::Context;
use lxopt_poly::{Distance, Model, Plan, Scope, StmtId};
use lxopt_sets::{GaveUp, Solver};

use crate::runs::repeats;

/// The steps that the solver may spend on one graph.
const BUDGET: u64 = 10_000_000;
/// The cycles that a task must take in each turn of a loop to repay its flags and the data that changes cores.
const CYCLES_IN_TURN: f64 = 20_000.0;

/// Neighbouring statements.
#[derive(Default)]
pub(crate) struct Run {
    /// The declarations that go before all tasks.
    pub hoisted: Block,
    pub statements: Block,
    /// The locals that hold the outcomes of tests.
    pub outcomes: Vec<VarId>,
    /// The loop that they are the body of, if its turns may overlap.
    pub header: Option<Header>,
}

/// Edges within a turn point to later tasks.
pub(crate) struct Graph {
    pub run: Run,
    pub tasks: Vec<Task>,
    /// By source, sink and whether the sink is in a later turn.
    pub edges: BTreeMap<(usize, usize, bool), Edge>,
}

pub(crate) struct Task {
    pub body: Block,
    /// Its estimated cycles.
    pub work: f64,
    /// The run-time test that it is worth a thread.
    pub pays: Expr,
}

#[derive(Clone, Default)]
pub(crate) struct Edge {
    /// The least number of turns between its ends.
    pub turns: i64,
    pub vars: BTreeSet<VarId>,
}

impl Graph {
    /// The graph with a task for each statement; `None` if the turns of its loop cannot be modelled or need no order.
    pub fn of(
        run: Run,
        function: &Function,
        scope: &Scope,
        context: &Context,
    ) -> Result<Option<Self>, GaveUp> {
        let outer = usize::from(run.header.is_some());
        let body =
            run.header.as_ref().map_or(run.statements.clone(), |header| vec![header.with(|_| {})]);
        let mut scope = scope.clone();
        run.hoisted.iter().for_each(|stmt| scope.pass(stmt, function));
        let model = Model::new(function, &scope, &body);
        if model.statements.iter().any(|statement| statement.depth() < outer) {
            return Ok(None);
        }
        let mut ordinal = outer;
        let ends = run.statements.iter().map(|stmt| {
            stmt.walk(&mut |_| ordinal += 1);
            ordinal
        });
        let ends = ends.collect_vec();
        let task_of = |id: StmtId| ends.partition_point(|&end| end <= model.statements[id].ordinal);
        let solver = Solver::new(BUDGET);
        let dependences = model.dependences_where(&solver, &|source, sink| {
            outer > 0 || task_of(source) != task_of(sink)
        })?;
        let mut edges: BTreeMap<_, Edge> = BTreeMap::new();
        for dependence in &dependences {
            let (source, sink, is_carried) = (
                task_of(dependence.source),
                task_of(dependence.sink),
                outer > 0 && dependence.carrier == Some(0),
            );
            let turns = match is_carried {
                true => {
                    let lead = dependence.lead(&|id| model.forward(id, 0));
                    Distance::of(&lead, &dependence.relation, &solver)?
                        .least
                        .map_or(1, |least| least / model.loops[0].step.abs())
                }
                false if source == sink => continue,
                false => 0,
            };
            let edge = edges
                .entry((source, sink, is_carried))
                .or_insert(Edge { turns, ..Edge::default() });
            edge.turns = edge.turns.min(turns);
            edge.vars.insert(dependence.var);
        }
        if outer > 0 && !edges.keys().any(|key| key.2) {
            return Ok(None);
        }
        let plan = Plan::original(&model);
        let nest = Nest {
            layout: None,
            function,
            scope: &scope,
            model: &model,
            dependences: &dependences,
            plan: &plan,
            is_planned: false,
            solver: &solver,
            context,
        };
        let mut tasks = Vec::new();
        for (number, stmt) in run.statements.iter().enumerate() {
            let members =
                model.statements.indices().filter(|&id| task_of(id) == number).collect_vec();
            let mut tests = vec![pays(&nest, &members, 1)?];
            tests.extend(
                (outer > 0).then(|| has_cycles(&nest, &members, 1, CYCLES_IN_TURN)).transpose()?,
            );
            let pays = Expr::all(tests);
            tasks.push(Task {
                body: vec![stmt.clone()],
                work: cycles(&nest, &members, outer)?.max(1.0),
                pays,
            });
        }
        Ok(Some(Self { run, tasks, edges }))
    }

    pub fn work(&self) -> f64 {
        self.tasks.iter().map(|task| task.work).sum()
    }

    /// For each task, the work on the longest path from it within one turn, over the tasks that pass `counts`.
    pub fn paths(&self, counts: impl Fn(usize) -> bool) -> Vec<f64> {
        let mut paths = self.tasks.iter().map(|task| task.work).collect_vec();
        for &(source, sink, _) in self.edges.keys().rev().filter(|key| !key.2 && counts(key.1)) {
            paths[source] = paths[source].max(self.tasks[source].work + paths[sink]);
        }
        paths
    }

    /// The work on the critical path. Where turns overlap, that is the slowest task, or the slowest cycle for each turn it spans.
    pub fn critical_path(&self) -> f64 {
        if self.run.header.is_none() {
            return self.paths(|_| true).into_iter().fold(0.0, f64::max);
        }
        let reaches = self.reachability();
        let back_edges = self
            .edges
            .iter()
            .filter(|&(&(last, first, is_carried), _)| is_carried && reaches[first][last]);
        let cycles = back_edges.map(|(&(last, first, _), edge)| {
            self.paths(|via| via == last || reaches[via][last])[first] / edge.turns as f64
        });
        cycles.chain(self.tasks.iter().map(|task| task.work)).fold(0.0, f64::max)
    }

    /// Whether a path leads from one task to another within a turn.
    pub fn reachability(&self) -> Vec<Vec<bool>> {
        let all = 0..self.tasks.len();
        let mut reaches = vec![vec![false; all.len()]; all.len()];
        self.edges.keys().filter(|key| !key.2).for_each(|key| reaches[key.0][key.1] = true);
        for (via, from, to) in iproduct!(all.clone(), all.clone(), all) {
            reaches[from][to] |= reaches[from][via] && reaches[via][to];
        }
        reaches
    }

    /// Drops each edge within a turn that a longer path implies.
    pub fn reduce(&mut self) {
        let reaches = self.reachability();
        self.edges.retain(|&(source, sink, is_carried), _| {
            is_carried || !(source..sink).any(|via| reaches[source][via] && reaches[via][sink])
        });
    }

    /// Makes one task of each group, and drops the tasks that are in none. Edges must still point forwards.
    pub fn regroup(&mut self, groups: &[Vec<usize>]) {
        let group_of = |task| groups.iter().position(|group| group.contains(&task));
        for ((source, sink, is_carried), edge) in std::mem::take(&mut self.edges) {
            if let Some((source, sink)) =
                group_of(source).zip(group_of(sink)).filter(|ends| is_carried || ends.0 != ends.1)
            {
                let joined = self.edges.entry((source, sink, is_carried)).or_insert(edge.clone());
                joined.turns = joined.turns.min(edge.turns);
                joined.vars.extend(edge.vars);
            }
        }
        let joined = |group: &Vec<usize>| {
            let members = || group.iter().map(|&own| &self.tasks[own]);
            let heaviest =
                members().max_by(|a, b| a.work.total_cmp(&b.work)).expect("a group has a task");
            Task {
                body: members().flat_map(|own| own.body.clone()).collect(),
                work: members().map(|own| own.work).sum(),
                pays: heaviest.pays.clone(),
            }
        };
        self.tasks = groups.iter().map(joined).collect();
    }

    pub fn is_small(&self, task: usize) -> bool {
        !self.tasks[task].body.iter().any(repeats)
    }
}
