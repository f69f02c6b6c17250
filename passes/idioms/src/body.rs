//! Questions about a loop body, and shorthands for building one.

use std::collections::HashSet;

use itertools::Itertools;
use lxopt_ir::{
    Access, Attrs, Block, Decl, Expr, Function, Span, Stmt, StmtKind, VarId, attr, walk, writes,
};

/// Whether `var` is a local or an iterator of `block`.
pub(crate) fn is_own(block: &[Stmt], var: VarId) -> bool {
    block.iter().any(|stmt| stmt.declared().contains(&var))
}

/// Whether `expr` names something that `block` assigns or declares.
pub(crate) fn varies(block: &[Stmt], expr: &Expr) -> bool {
    expr.any(&|node| node.named_var().is_some_and(|var| writes(block, var) || is_own(block, var)))
}

/// The places that `block` assigns and does not declare.
pub(crate) fn outer_targets(block: &[Stmt]) -> Vec<Access> {
    let (mut targets, mut declared) = (Vec::new(), HashSet::new());
    walk(block, &mut |stmt| {
        targets.extend(stmt.target());
        if let StmtKind::Decl(decl) = &stmt.kind {
            declared.insert(decl.var);
        }
    });
    targets.into_iter().filter(|own| !declared.contains(&own.var)).unique().cloned().collect()
}

/// Whether an expression in `block` names `var`.
pub(crate) fn reads(block: &[Stmt], var: VarId) -> bool {
    block.iter().any(|stmt| stmt.any(&|own| own.kind.exprs().iter().any(|expr| expr.mentions(var))))
}

/// The declarations that `exprs`, which stand in statement `at` of `body`, need in order to be evaluated on their own.
///
/// There are none if they read what the body has assigned by then. Unless `is_early`, they are evaluated after the
/// loop, when everything counts as assigned.
pub(crate) fn slice(
    body: &[Stmt],
    at: usize,
    exprs: &[&Expr],
    is_early: bool,
    function: &Function,
) -> Option<Block> {
    let mut needed: Vec<(usize, &Expr)> = exprs.iter().map(|&expr| (at, expr)).collect();
    let mut kept = Vec::new();
    while let Some((at, expr)) = needed.pop() {
        let mut named = Vec::new();
        expr.walk(&mut |node| named.extend(node.named_var()));
        for var in named {
            if writes(if is_early && function.is_array(var) { &body[..at] } else { body }, var) {
                return None;
            }
            if is_own(body, var) {
                let (position, init) =
                    body.iter().enumerate().find_map(|(position, own)| match &own.kind {
                        StmtKind::Decl(Decl { var: own, init: Some(init), .. }) if *own == var => {
                            Some((position, init))
                        }
                        _ => None,
                    })?;
                if !kept.contains(&position) {
                    kept.push(position);
                    needed.push((position, init));
                }
            }
        }
    }
    kept.sort();
    Some(kept.into_iter().map(|position| body[position].clone()).collect())
}

/// Appends statements to a block.
pub(crate) struct Builder<'a> {
    pub function: &'a mut Function,
    pub block: Block,
    pub span: Span,
}

impl<'a> Builder<'a> {
    pub fn new(function: &'a mut Function, span: Span) -> Self {
        Self { function, block: Vec::new(), span }
    }

    /// Declares a local with its first value.
    pub fn define(&mut self, name: &str, value: Expr) -> VarId {
        let var = self.function.new_local(name, self.function.type_of(&value), None);
        self.block.push(Stmt::define(var, value, self.span));
        var
    }

    /// Declares a local that is named after another.
    pub fn define_like(&mut self, other: VarId, suffix: &str, value: Expr) -> VarId {
        self.define(&format!("{}_{suffix}", self.function.name_of(other)), value)
    }

    /// Declares a local that takes the place of another variable, and so its name in remarks.
    pub fn stand_in(&mut self, other: VarId, value: Expr) -> VarId {
        let name = self.function.name_of(other).to_owned();
        self.define(&name, value)
    }

    pub fn set(&mut self, var: VarId, value: Expr) {
        self.block.push(Stmt::set(var, value, self.span));
    }

    /// The statements that `build` appends, which are taken out again.
    pub fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.block);
        build(self);
        std::mem::replace(&mut self.block, outer)
    }

    /// Appends `if test { then }`.
    pub fn when(&mut self, test: Expr, then: Block) {
        self.block.push(Stmt::branch(test, then, Vec::new(), self.span));
    }
}

/// A scalar as a place.
pub(crate) fn plain(var: VarId) -> Access {
    Access::new(var, Vec::new())
}

/// A statement that later passes leave alone.
pub(crate) fn kept(stmt: Stmt) -> Stmt {
    stmt.with_attrs(Attrs::flag(attr::KEEP))
}

/// The body of the loop that is all of `block`, if that always runs; otherwise `block`.
pub(crate) fn through_fixed_loop(block: &[Stmt]) -> &[Stmt] {
    let is_fixed = |own: &&lxopt_ir::Loop| {
        own.step.as_int() == Some(1)
            && own
                .range
                .start
                .as_int()
                .zip(own.range.past_end().as_int())
                .is_some_and(|(start, end)| start < end)
    };
    match block {
        [only] => only.as_loop().filter(is_fixed).map_or(block, |own| &own.body),
        _ => block,
    }
}
