//! The strongly connected components of a dependence graph.

use std::collections::BTreeSet;

use lxopt_poly::{StmtId, Unordered};
use petgraph::Direction;
use petgraph::graph::DiGraph;

/// The statements of `group` in the smallest sets that can run one after another, in an order that keeps
/// the pairs of `unordered` and is otherwise that of the text. `group` is sorted, and so is each set.
pub(crate) fn components(group: &[StmtId], unordered: &Unordered) -> Vec<Vec<StmtId>> {
    let mut graph = DiGraph::<StmtId, ()>::new();
    let nodes: Vec<_> = group.iter().map(|&id| graph.add_node(id)).collect();
    for (dependence, _) in &unordered.pairs {
        if let (Ok(source), Ok(sink)) =
            (group.binary_search(&dependence.source), group.binary_search(&dependence.sink))
        {
            graph.update_edge(nodes[source], nodes[sink], ());
        }
    }
    let mut cycles = petgraph::algo::condensation(graph, true);
    cycles.node_weights_mut().for_each(|members| members.sort());
    let mut waiting: Vec<_> = cycles
        .node_indices()
        .map(|node| cycles.neighbors_directed(node, Direction::Incoming).count())
        .collect();
    let mut ready: BTreeSet<_> = cycles
        .node_indices()
        .filter(|node| waiting[node.index()] == 0)
        .map(|node| (cycles[node][0], node))
        .collect();
    let mut ordered = Vec::new();
    while let Some((_, node)) = ready.pop_first() {
        ordered.push(cycles[node].clone());
        for next in cycles.neighbors(node) {
            waiting[next.index()] -= 1;
            if waiting[next.index()] == 0 {
                ready.insert((cycles[next][0], next));
            }
        }
    }
    ordered
}
