//! Reads an array that may be missing as a plain local of the branch that has seen that it is there.
//!
//! ```text
//! #[uninit] #[optional] var t: f64[N];          if address(t[0]) != 0 && … {
//! if address(t[0]) != 0 && … { … }                #[uninit] var t: f64[N]; …
//! else { … }                                    } else { … }
//! ```

use lxopt_ir::{Access, BinaryOp, Dim, Expr};

use crate::tree::{Kind, Node};

/// Moves each such declaration in `block`, at any depth.
pub(crate) fn sink(block: &mut Vec<Node>) {
    for at in (0..block.len()).rev() {
        block[at].blocks.iter_mut().for_each(sink);
        if is_tested(&block[at..]) {
            let mut declaration = block.remove(at);
            if let Kind::Declare { is_optional, .. } = &mut declaration.kind {
                *is_optional = false;
            }
            block[at].blocks[0].insert(0, declaration);
        }
    }
}

fn is_tested(nodes: &[Node]) -> bool {
    let [declaration, branch, later @ ..] = nodes else { return false };
    let (Kind::Declare { var, shape: Some(shape), is_optional: true, .. }, Kind::If(test)) =
        (&declaration.kind, &branch.kind)
    else {
        return false;
    };
    let first = Expr::Address(Access::new(*var, shape.dims.iter().map(Dim::origin).collect()));
    let is_there = Expr::Binary(BinaryOp::Ne, first.into(), Box::new(0.into()));
    test.unchain(BinaryOp::And).contains(&&is_there)
        && !test.has_load()
        && !branch.blocks[1].iter().chain(later).any(|node| node.mentions(*var))
}
