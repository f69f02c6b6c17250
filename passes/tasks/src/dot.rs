//! A graph in Graphviz's language.

use itertools::Itertools;
use lxopt_ir::{Function, Stmt, StmtKind};

use crate::graph::Graph;

/// The graph as the cluster with this number.
pub(crate) fn cluster(graph: &Graph, number: usize, function: &Function) -> String {
    let (work, path) = (graph.work(), graph.critical_path());
    let title = match &graph.run.header {
        Some(header) => {
            format!("each turn of {}, overlapping", function.name_of(header.counted.var))
        }
        None => "statements".into(),
    };
    let label = format!(
        "label = \"{title}: work {work:.0} / critical path {path:.0} = {:.2}\";",
        work / path
    );
    let nodes = graph.tasks.iter().enumerate().map(|(task, own)| {
        format!(
            "g{number}t{task} [label = \"{}\\nwork {:.0}\"];",
            name(&own.body[0], graph, function),
            own.work
        )
    });
    let edges = graph.edges.iter().map(|(&(source, sink, is_carried), edge)| {
        let mut label = edge.vars.iter().map(|&var| function.name_of(var)).join(", ");
        let style = if is_carried {
            label += &format!(" (+{})", edge.turns);
            "dotted"
        } else if edge.vars.iter().any(|var| graph.run.outcomes.contains(var)) {
            "dashed"
        } else {
            "solid"
        };
        format!("g{number}t{source} -> g{number}t{sink} [label = \"{label}\", style = {style}];")
    });
    let lines = [label].into_iter().chain(nodes).chain(edges).join("\n    ");
    format!("  subgraph cluster_{number} {{\n    {lines}\n  }}\n")
}

/// A statement's label, or else what it is and what it writes.
fn name(stmt: &Stmt, graph: &Graph, function: &Function) -> String {
    let is_outcome = |node: &lxopt_ir::Expr| {
        node.named_var().is_some_and(|var| graph.run.outcomes.contains(&var))
    };
    let mut written = Vec::new();
    stmt.walk(&mut |own| written.extend(own.target().map(|target| function.name_of(target.var))));
    let kind = match &stmt.kind {
        StmtKind::If(branch) if branch.test.any(&is_outcome) => {
            return name(&branch.then[0], graph, function);
        }
        StmtKind::For(counted) => format!("for {}: ", function.name_of(counted.var)),
        StmtKind::If(_) => "if: ".into(),
        StmtKind::While(_) => "while: ".into(),
        _ => String::new(),
    };
    stmt.label.clone().unwrap_or_else(|| kind + &written.into_iter().unique().join(", "))
}
