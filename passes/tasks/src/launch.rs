//! Turns a graph into one threaded loop over its tasks.
//!
//! Threads take the iterations in order, and a task waits only for earlier ones, so no number of threads can deadlock.

use itertools::Itertools;
use lxopt_ir::{
    Access, Attrs, BinaryOp, Block, Decl, Expr, Function, Range, Scalar, Shape, Stmt, StmtKind,
    attr,
};
use lxopt_pass::Context;

use crate::graph::Graph;

/// The least estimated speed-up for which `auto` acts.
const LEAST_GAIN: f64 = 1.3;
/// Keeps each flag on a cache line of its own.
const PADDING: i64 = 16;

pub(crate) fn on_threads(
    mut graph: Graph,
    is_auto: bool,
    function: &mut Function,
    context: &Context,
) -> Option<Block> {
    let span = graph.run.statements[0].span;
    let (before, after) = if graph.run.header.is_some() {
        attach_small_tasks(&mut graph);
        Default::default()
    } else {
        let ends = take_small_ends(&mut graph);
        join_chains(&mut graph);
        ends
    };
    let gain =
        (graph.work() / graph.critical_path()).min(context.settings.target.threads.max(2) as f64);
    if graph.tasks.len() < 2 || gain <= if is_auto { LEAST_GAIN } else { 1.0 } {
        if !is_auto && graph.run.header.is_none() {
            context.remark(span, "no tasks: each statement depends on the one before it");
        }
        return None;
    }
    let mut attrs =
        Attrs::flag(if graph.edges.is_empty() { attr::PARALLEL } else { attr::PIPELINE });
    attrs.set_flag(attr::DYNAMIC);
    if is_auto {
        // The second largest task is the most that running beside the largest can save.
        let second = graph.tasks.iter().sorted_by(|a, b| b.work.total_cmp(&a.work)).nth(1)?;
        attrs.set_expr(
            attr::THREADS_IF,
            Some(second.pays.clone()).filter(|test| *test != Expr::bool(false))?,
        );
    }
    let manner = match (&graph.run.header, graph.edges.is_empty()) {
        (Some(header), _) => {
            format!("tasks overlap across the turns of '{}'", function.name_of(header.counted.var))
        }
        (None, true) => "independent sections run on threads".into(),
        (None, false) => "tasks run on threads as their inputs become ready".into(),
    };
    let ratio = graph.work() / graph.critical_path();
    context.remark(
        span,
        format!("{} {manner}: the work is {ratio:.1} times the critical path", graph.tasks.len()),
    );
    if graph.run.header.is_none() {
        let paths = graph.paths(|_| true);
        graph.regroup(
            &(0..paths.len())
                .sorted_by(|&a, &b| paths[b].total_cmp(&paths[a]))
                .map(|task| vec![task])
                .collect_vec(),
        );
    }
    let tasks = task_loop(&graph, attrs, function);
    Some([graph.run.hoisted, before, tasks, after].concat())
}

/// Lets each statement with no loop run with the nest before it.
fn attach_small_tasks(graph: &mut Graph) {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for task in 0..graph.tasks.len() {
        match groups
            .last_mut()
            .filter(|open| graph.is_small(task) || open.iter().all(|&own| graph.is_small(own)))
        {
            Some(open) => open.push(task),
            None => groups.push(vec![task]),
        }
    }
    graph.regroup(&groups);
    graph.reduce();
}

/// Takes out the statements with no loop that can run before or after all nests.
fn take_small_ends(graph: &mut Graph) -> (Block, Block) {
    let (all, reaches) = (0..graph.tasks.len(), graph.reachability());
    let nests = all.clone().filter(|&task| !graph.is_small(task)).collect_vec();
    let (mut before, mut after, mut groups) = (Vec::new(), Vec::new(), Vec::new());
    for task in all {
        let body = &graph.tasks[task].body;
        match () {
            _ if nests.is_empty() || nests.contains(&task) => groups.push(vec![task]),
            _ if !nests.iter().any(|&nest| reaches[nest][task]) => before.extend(body.clone()),
            _ if !nests.iter().any(|&nest| reaches[task][nest]) => after.extend(body.clone()),
            _ => groups.push(vec![task]),
        }
    }
    graph.regroup(&groups);
    (before, after)
}

/// Joins each task with its only predecessor, if it is that one's only successor.
fn join_chains(graph: &mut Graph) {
    graph.reduce();
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for task in 0..graph.tasks.len() {
        let only =
            graph.edges.keys().filter(|key| key.1 == task).exactly_one().ok().map(|key| key.0);
        let only =
            only.filter(|&source| graph.edges.keys().filter(|key| key.0 == source).count() == 1);
        match groups.iter_mut().find(|group| group.last() == only.as_ref()) {
            Some(group) => group.push(task),
            None => groups.push(vec![task]),
        }
    }
    graph.regroup(&groups);
}

/// The loop over the tasks of all turns, after its flags. A flag counts the turns in which its task has run.
fn task_loop(graph: &Graph, attrs: Attrs, function: &mut Function) -> Block {
    let (span, count) = (graph.run.statements[0].span, Expr::index(graph.tasks.len() as i64));
    let (slot, done) =
        (function.new_iterator("task"), function.new_local("done", Scalar::Index, Some(2)));
    let (mut block, mut body) = (Vec::new(), Vec::new());
    let (mut slots, mut which, mut turn) = (count.clone(), Expr::from(slot), Expr::index(0));
    let mut tasks = graph.tasks.iter().map(|task| task.body.clone()).collect_vec();
    if let Some(header) = &graph.run.header {
        let iterator = function.new_local(
            function.name_of(header.counted.var).to_owned(),
            Scalar::Index,
            None,
        );
        (which, turn) = [BinaryOp::Mod, BinaryOp::FloorDiv]
            .map(|op| Expr::binary(op, slot.into(), count.clone()))
            .into();
        slots = count.clone() * header.trips(function);
        block.extend(header.pins.clone());
        body.push(Stmt::define(iterator, header.at(turn.clone(), function), span));
        tasks.iter_mut().flatten().for_each(|stmt| stmt.rename(header.counted.var, iterator));
    }
    let flag = |task: usize| Access::new(done, vec![(task as i64).into(), 0.into()]);
    for (task, mut own) in tasks.into_iter().enumerate() {
        let incoming = graph
            .edges
            .iter()
            .filter(|(key, _)| key.1 == task)
            .map(|(key, edge)| (key.0, edge.turns));
        // A flag must not go back, so a task also follows its own last turn.
        let awaited = incoming
            .chain(graph.run.header.is_some().then_some((task, 1)))
            .sorted()
            .unique_by(|own| own.0);
        own.splice(
            ..0,
            awaited.map(|(source, turns)| {
                Stmt::new(StmtKind::Wait(flag(source), turn.clone() + (1 - turns)), span)
            }),
        );
        if graph.run.header.is_some() || graph.edges.keys().any(|key| key.0 == task) {
            own.push(Stmt::new(StmtKind::Post(flag(task), turn.clone() + 1), span));
        }
        body.push(Stmt::branch(
            Expr::binary(BinaryOp::Eq, which.clone(), (task as i64).into()),
            own,
            Vec::new(),
            span,
        ));
    }
    if !graph.edges.is_empty() {
        let shape = Some(Shape::dense([count, PADDING.into()]));
        block.push(Stmt::new(StmtKind::Decl(Decl { var: done, shape, init: None }), span));
    }
    block.push(
        Stmt::for_loop(slot, Range::exclusive(0.into(), slots), 1, body, span).with_attrs(attrs),
    );
    block
}
