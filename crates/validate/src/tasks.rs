//! Reads a pipeline whose iterations are tasks, and finds those that may run together.
//!
//! ```text
//! var done: index[3, 16];
//! #[pipeline] for task in 0..3 {
//!   if task == 0 { …; post done[0, 0] = 1; }
//!   if task == 1 { … }
//!   if task == 2 { wait done[0, 0] >= 1; … }
//! }
//! ```
//!
//! Here task 2 follows task 0, so the pairs are (0, 1) and (1, 2).

use std::collections::BTreeSet;

use lxopt_ir::{Access, BinaryOp, Expr, Range};

use crate::tree::{Kind, Node};

/// Each pair of tasks of which the second does not wait for the first, even through others.
pub(crate) fn unordered(declaration: &Node, pipeline: &Node) -> Option<Vec<[i64; 2]>> {
    let Kind::Declare { var: flags, is_zeroed: true, .. } = declaration.kind else { return None };
    let Kind::For { var, range, step: Expr::Int(1, _) } = &pipeline.kind else { return None };
    let tasks = &pipeline.blocks[0];
    (*range == Range::exclusive(0.into(), (tasks.len() as i64).into())).then_some(())?;
    let flag_of = |task: i64| Access::new(flags, vec![task.into(), 0.into()]);
    let (mut ancestors, mut posted) = (Vec::<BTreeSet<i64>>::new(), Vec::new());
    for (number, task) in (0..).zip(tasks) {
        let is_its_turn =
            Expr::Binary(BinaryOp::Eq, Box::new((*var).into()), Box::new(number.into()));
        (task.kind == Kind::If(is_its_turn) && task.blocks[1].is_empty()).then_some(())?;
        let (mut body, mut earlier) = (task.blocks[0].as_slice(), BTreeSet::new());
        while let [Node { kind: wait @ Kind::Wait(..), .. }, rest @ ..] = body {
            let &awaited =
                posted.iter().find(|&&own| *wait == Kind::Wait(flag_of(own), 1.into()))?;
            earlier.extend(ancestors[awaited as usize].iter().chain([&awaited]));
            body = rest;
        }
        if let [rest @ .., last] = body
            && last.kind == Kind::Post(flag_of(number), 1.into())
        {
            posted.push(number);
            body = rest;
        }
        let mut has_flag = false;
        for node in body {
            node.walk(&mut |inner| {
                has_flag |= matches!(inner.kind, Kind::Post(..) | Kind::Wait(..))
            });
            has_flag |= node.mentions(flags);
        }
        (!has_flag).then(|| ancestors.push(earlier))?;
    }
    let pairs = (0..).zip(&ancestors).flat_map(|(late, earlier)| {
        (0..late).filter(|early| !earlier.contains(early)).map(move |early| [early, late])
    });
    Some(pairs.collect())
}
