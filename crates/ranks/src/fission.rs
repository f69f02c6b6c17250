//! Splits a loop between the statements of its body, so that a message can stand between the halves.

use index_vec::IndexVec;
use itertools::Itertools;
use lxopt_ir::{Block, Loop, Stmt, StmtKind};
use lxopt_poly::StmtId;
use petgraph::algo::condensation;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::nest::Nest;

/// The loops into which `stmt` falls, in an order that keeps every dependence of its `nest`; `None` if it is one.
pub(crate) fn split(stmt: &Stmt, nest: &Nest) -> Option<Block> {
    let counted = stmt.as_loop().filter(|_| nest.model.depth() > 0)?;
    let child_of = children(stmt, nest);
    let mut edges =
        nest.dependences.iter().map(|own| (child_of[own.source], child_of[own.sink])).collect_vec();
    for (position, child) in counted.body.iter().enumerate() {
        if let StmtKind::Decl(decl) = &child.kind {
            let users = counted.body.iter().positions(|other| other.mentions(decl.var));
            edges.extend(users.flat_map(|user| [(position, user), (user, position)]));
        }
    }
    let mut graph = DiGraph::<usize, ()>::new();
    (0..counted.body.len()).for_each(|position| _ = graph.add_node(position));
    graph.extend_with_edges(
        edges.into_iter().unique().map(|(from, to)| (NodeIndex::new(from), NodeIndex::new(to))),
    );
    let components = condensation(graph, true);
    let order = petgraph::algo::toposort(&components, None).expect("components form no cycle");
    let part = |component: NodeIndex| {
        let body = components[component]
            .iter()
            .sorted()
            .map(|&child| counted.body[child].clone())
            .collect();
        let kind = StmtKind::For(Loop {
            var: counted.var,
            range: counted.range.clone(),
            step: counted.step.clone(),
            body,
        });
        Stmt::new(kind, stmt.span)
    };
    (order.len() > 1).then(|| order.into_iter().map(part).collect())
}

/// For each statement of the `nest` of a loop, which statement of the loop's body it is in.
pub(crate) fn children(stmt: &Stmt, nest: &Nest) -> IndexVec<StmtId, usize> {
    let (mut starts, mut next) = (Vec::new(), 1);
    for child in stmt.kind.blocks().into_iter().flatten() {
        starts.push(next);
        child.walk(&mut |_| next += 1);
    }
    nest.model
        .statements
        .iter()
        .map(|own| starts.partition_point(|&start| start <= own.ordinal) - 1)
        .collect()
}
