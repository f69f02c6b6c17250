//! Index-set splitting: passes that rewrite a nest that cannot be tiled into one whose bulk can.

mod pivots;
mod reduction;

pub use pivots::SPLIT_PIVOTS;
pub use reduction::SPLIT_REDUCTION;

use lxopt_ir::{Attrs, Block, Expr, Stmt, attr};
use lxopt_loops::Header;

/// `split` where `test` holds, and elsewhere the loop of `header`, which later passes leave alone.
fn versions(test: Expr, split: Block, header: &Header) -> Block {
    let mut original = header.with(|_| {});
    original.attrs = Attrs::flag(attr::KEEP);
    let span = original.span;
    let mut block = header.pins.clone();
    block.push(Stmt::branch(test, split, vec![original], span));
    block
}
