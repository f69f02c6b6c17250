//! Interleaves the steps of long, independent chains of operations.
//!
//! A processor overlaps only what fits its queue, so a sum of 27 products runs at the pace of its latency unless the
//! steps of other sums stand between its own.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Block, Decl, Expr, Function, Stmt, StmtKind};

/// From this many steps, a chain is too long for the processor to overlap with the next by itself.
pub(crate) const LONG_CHAIN: usize = 14;

/// How many operations each wait for the one before, as their left operand.
pub(crate) fn chain_length(expr: &Expr) -> usize {
    match expr {
        Expr::Binary(op, left, _) if is_step(*op) => 1 + chain_length(left),
        _ => 0,
    }
}

fn is_step(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::Add | BinaryOp::Sub)
}

/// `block` with its long chains cut into steps that take turns, if it only defines values that do not use one another.
pub(crate) fn braided(block: Block, function: &mut Function) -> Block {
    let definition = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Decl(Decl { var, init: Some(init), .. }) => Some((*var, chain_length(init))),
        _ => None,
    };
    let Some(defined) = block.iter().map(definition).collect::<Option<Vec<_>>>() else {
        return block;
    };
    let is_free = |position: usize| {
        defined[position].1 >= LONG_CHAIN
            && defined[..position].iter().all(|own| !block[position].mentions(own.0))
    };
    let (chains, others): (Vec<_>, Vec<_>) =
        (0..block.len()).partition(|&position| is_free(position));
    if chains.len() < 2 {
        return block;
    }
    let steps = chains
        .iter()
        .flat_map(|&position| steps_of(block[position].clone(), function).into_iter().enumerate());
    let steps = steps.collect_vec().into_iter().sorted_by_key(|own| own.0).map(|own| own.1);
    steps.chain(others.into_iter().map(|position| block[position].clone())).collect()
}

/// A definition as one for each step of its chain.
fn steps_of(mut stmt: Stmt, function: &mut Function) -> Block {
    let mut steps = Vec::new();
    while let StmtKind::Decl(Decl { init: Some(Expr::Binary(op, left, _)), .. }) = &mut stmt.kind
        && is_step(*op)
        && chain_length(left) > 0
    {
        let part = function.new_local("part", function.type_of(left), None);
        let earlier = Stmt::define(part, std::mem::replace(left, part.into()), stmt.span);
        steps.push(std::mem::replace(&mut stmt, earlier));
    }
    steps.push(stmt);
    steps.reverse();
    steps
}
