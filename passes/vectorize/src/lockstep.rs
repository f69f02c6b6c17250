//! Runs iterations of an outer loop side by side, through all the loops inside it.

use lxopt_ir::{Block, Expr, Function, Loop, StmtKind};
use lxopt_poly::Scope;

use crate::survey::obstacle;
use crate::transpose::{Order, by_squares};
use crate::widen::Widener;

/// The body of `counted` for `vectors` times `lanes` independent iterations from `first`; `None` if their loops differ.
///
/// An array that the body declares must have a dimension for those iterations.
pub fn in_lockstep(
    counted: &Loop,
    first: &Expr,
    [vectors, lanes]: [usize; 2],
    function: &mut Function,
    scope: &Scope,
) -> Option<Block> {
    if obstacle(&counted.body, counted.var).is_some() {
        return None;
    }
    let copies = (0..vectors).map(|vector| {
        let first = first.clone() + (vector * lanes) as i64;
        Widener::new(function, scope, (counted.var, &counted.body), first, lanes)
            .block(&counted.body, None)
    });
    let together = zipped(copies.collect());
    Some(transposing(together, lanes, function, scope))
}

/// Independent copies of one block, which have the same statements in the same places, sharing their loops, tests and arrays.
fn zipped(mut copies: Vec<Block>) -> Block {
    let (mut block, mut done) = (Vec::new(), 0);
    for position in 0..copies[0].len() {
        let is_shared = match &copies[0][position].kind {
            StmtKind::Decl(decl) => decl.shape.is_some(),
            kind => {
                !kind.blocks().is_empty()
                    && copies.iter().all(|own| own[position].kind.exprs() == kind.exprs())
            }
        };
        if is_shared {
            block.extend(copies.iter().flat_map(|own| own[done..position].to_vec()));
            let arms = (0..copies[0][position].kind.blocks().len()).map(|arm| {
                zipped(
                    copies
                        .iter_mut()
                        .map(|own| std::mem::take(own[position].kind.blocks_mut()[arm]))
                        .collect(),
                )
            });
            let arms: Vec<Block> = arms.collect();
            let mut shared = copies[0][position].clone();
            shared.kind.blocks_mut().into_iter().zip(arms).for_each(|(own, arm)| *own = arm);
            block.push(shared);
            done = position + 1;
        }
    }
    block.extend(copies.iter().flat_map(|own| own[done..].to_vec()));
    block
}

/// `block` with squares in place of the gathers and scatters of its innermost loops.
fn transposing(block: Block, lanes: usize, function: &mut Function, scope: &Scope) -> Block {
    let each = block.into_iter().flat_map(|mut stmt| {
        by_squares(&stmt, lanes, Order::Unknown, function, scope).unwrap_or_else(|| {
            for inner in stmt.kind.blocks_mut() {
                *inner = transposing(std::mem::take(inner), lanes, function, scope);
            }
            vec![stmt]
        })
    });
    each.collect()
}
