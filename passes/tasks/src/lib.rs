//! Task parallelism on a hierarchical task graph (Girkar and Polychronopoulos, 1992).
//!
//! Each block is a graph of its statements, and a loop or a branch is a node that holds graphs of its own. A branch with
//! several nests is opened up: its test becomes a task, on which the others have a control dependence.

mod dot;
mod graph;
mod groups;
mod launch;
mod runs;

use lxopt_ir::Function;
use lxopt_loops::AUTO;
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};

pub use groups::GROUPS;

/// `--tasks`.
pub const TASKS: PassInfo = PassInfo {
    name: "tasks",
    summary: "Run independent statements, nests and branches at the same time",
    description: "Independent tasks become the sections of a `#[parallel]` loop. Otherwise threads take the tasks as they \
        become free, longest path first, and each waits for the tasks that it depends on. In a loop whose body is such a \
        graph, a task may run ahead into later turns. Nests that already run on threads keep them all.",
    options: &[AUTO],
    run: launch,
};

/// `--print-tasks`.
pub const PRINT_TASKS: PassInfo = PassInfo {
    name: "print-tasks",
    summary: "Print the task graph for Graphviz",
    description: "Each block with several tasks is a cluster, labelled with its estimated work divided by its critical \
        path. Control dependences are dashed, and those on an earlier turn of a loop dotted. A size that is not a constant \
        counts as 1024.",
    options: &[],
    run: print,
};

fn launch(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let is_auto = options.flag("auto");
    if is_auto && context.settings.target.threads < 2 {
        return Ok(Outcome::Unchanged);
    }
    let changed = runs::rewrite(function, context, &mut |graph, function| {
        launch::on_threads(graph, is_auto, function, context)
    });
    Ok(Outcome::changed_if(changed))
}

fn print(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let mut clusters = Vec::new();
    runs::rewrite(&mut function.clone(), context, &mut |graph, function| {
        clusters.push(dot::cluster(&graph, clusters.len(), function));
        None
    });
    context.report(format!(
        "digraph \"{}\" {{\n  node [shape = box];\n{}}}",
        function.name,
        clusters.concat()
    ));
    Ok(Outcome::Unchanged)
}
