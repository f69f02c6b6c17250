//! Directives that say how arrays are laid out over processors. They never change a result.

use crate::{Expr, Shape, VarId};

/// A statement about data placement.
#[derive(Clone, Debug, PartialEq)]
pub enum Directive {
    /// `template E[0..=N, M];` declares an index space with no storage.
    Template(VarId, Shape),
    /// `processors P[2, 4];` gives the processor grid.
    Processors(String, Vec<Expr>),
    /// `align A[i, j] with E[i + 1, j];`
    Align(Align),
    /// `distribute E[cyclic, *];`
    Distribute(Distribute),
}

/// Places each element of an array on a cell of a template or of another array.
#[derive(Clone, Debug, PartialEq)]
pub struct Align {
    /// The array that is placed.
    pub array: VarId,
    /// A name for each of its dimensions; `None` (`*`) collapses one.
    pub dummies: Vec<Option<VarId>>,
    /// The template or array that it is placed on.
    pub target: VarId,
    /// The cell, in terms of the dummies; `None` (`*`) replicates along a dimension.
    pub cell: Vec<Option<Expr>>,
}

/// Spreads the dimensions of a template or an array over processors.
#[derive(Clone, Debug, PartialEq)]
pub struct Distribute {
    /// The template or array.
    pub target: VarId,
    /// A format for each of its dimensions.
    pub formats: Vec<Format>,
}

/// How one dimension is spread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// `*`: it is not.
    Local,
    /// `block`: one contiguous piece for each processor.
    Block,
    /// `cyclic(k)`: pieces of `k` cells, dealt out in turn. `cyclic` is `cyclic(1)`.
    Cyclic(i64),
}
