//! Finds the neighbouring nests that could run side by side, and how much work each has.

use std::ops::Range;

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{BinaryOp, Expr, Function, Role, Stmt, StmtKind, VarId};
use lxopt_poly::tidy;

/// The iterations of a loop whose bounds the arguments do not give.
const UNKNOWN_TRIPS: i64 = 16;
/// The most statements that are looked at together.
const LONGEST_RUN: usize = 64;

/// Neighbouring statements, whose loops fall into sets that pass no array to each other.
pub(crate) struct Run {
    pub positions: Range<usize>,
    /// The positions of the loops in each set.
    pub tasks: Vec<Vec<usize>>,
}

/// The longest runs in `block` that have several tasks, from its start on.
pub(crate) fn runs(block: &[Stmt], arrays: &[VarId]) -> Vec<Run> {
    let (mut found, mut start) = (Vec::new(), 0);
    while start < block.len() {
        let declares_array =
            |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Decl(decl) if decl.shape.is_some());
        let length =
            block[start..].iter().take(LONGEST_RUN).take_while(|own| !declares_array(own)).count();
        let (mut tasks, mut longest) = (Vec::<Vec<usize>>::new(), None);
        for position in (start..start + length).filter(|&own| is_nest(&block[own], arrays)) {
            let is_linked = |task: &mut Vec<usize>| {
                task.iter().any(|&own| conflict([&block[own], &block[position]], arrays))
            };
            let joined =
                tasks.extract_if(.., is_linked).flatten().chain([position]).sorted().collect();
            tasks.push(joined);
            if tasks.len() > 1 {
                let tasks = tasks.iter().cloned().sorted().collect_vec();
                longest = Some(Run { positions: tasks[0][0]..position + 1, tasks });
            }
        }
        start = longest.as_ref().map_or(start + 1, |run| run.positions.end);
        found.extend(longest);
    }
    found
}

fn is_nest(stmt: &Stmt, arrays: &[VarId]) -> bool {
    stmt.has_loop() && arrays.iter().any(|&array| stmt.mentions(array))
}

fn conflict([a, b]: [&Stmt; 2], arrays: &[VarId]) -> bool {
    let feeds = |a: &Stmt, b: &Stmt| {
        a.changed().into_iter().any(|var| arrays.contains(&var) && b.mentions(var))
    };
    feeds(a, b) || feeds(b, a)
}

/// About how many assignments `block` runs, over the arguments. A bound takes the middle value of each outer iterator.
pub(crate) fn work(block: &[Stmt], function: &Function) -> Expr {
    let assigned = function.assigned();
    let is_unknown = |node: &Expr| match node {
        Expr::Binary(op, _, by) => op.is_division() && by.as_int().is_none_or(|own| own <= 0),
        Expr::Load(_) | Expr::Call(..) => true,
        _ => node
            .named_var()
            .is_some_and(|var| assigned[var] || function.vars[var].role != Role::Param),
    };
    let of_stmt = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Assign(_) => 1.into(),
        StmtKind::For(counted) => {
            let middle = Expr::binary(
                BinaryOp::FloorDiv,
                counted.range.start.clone() + counted.range.end.clone(),
                2.into(),
            );
            let mut body = counted.body.clone();
            body.iter_mut().for_each(|inner| {
                inner.substitute(&|var| (var == counted.var).then(|| middle.clone()))
            });
            let trips = tidy(counted.trips_over(&counted.range), function);
            (if trips.any(&is_unknown) { UNKNOWN_TRIPS.into() } else { trips })
                * work(&body, function)
        }
        kind => {
            kind.blocks().into_iter().fold(Expr::index(0), |sum, inner| sum + work(inner, function))
        }
    };
    let mut counts = IndexMap::<Expr, i64>::new();
    block.iter().for_each(|stmt| *counts.entry(of_stmt(stmt)).or_default() += 1);
    counts.into_iter().fold(Expr::index(0), |sum, (each, times)| sum + Expr::index(times) * each)
}
