//! From operations to statements. A small `index` expression is written out wherever it is used, so
//! that bounds and subscripts are affine; every other value gets a variable.

use std::collections::HashMap;

use lxopt_ir::{
    Access, Block, Diagnostic, Expr, Extern, Function, Role, Scalar, Shape, Span, Stmt, Type, VarId,
};
use melior::ir::operation::OperationLike;
use melior::ir::{Location, ValueLike};

use super::extract::{Nest, left_alone};
use super::locate::Locator;
use super::memory::Memory;
use super::ops::{self, Body, Inspect, Node};
use super::runs::{KEEP, is_loop};
use crate::builder::{Val, identity};

/// How many nodes an expression may have and still be written out at each use.
const SMALL: usize = 64;
/// How far the `index` arithmetic before a run is followed.
const FOLLOWED: usize = 8;
/// How deep operations may nest; each may take three of the levels that the IR allows.
const DEEPEST: usize = 48;

/// The result of a step that may find that the IR cannot say something.
pub(super) type Lifted<T> = Result<T, Diagnostic>;

/// How much is left for the guard to test.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Care {
    /// Subscripts do not wrap, what is divided is not negative, and first extents are not needed.
    Hopeful,
    /// Every operation is translated as it stands.
    Literal,
}

/// What an argument of the function is, in the MLIR around the run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source<'c> {
    /// A memref or a scalar. An integer is passed as an `index`.
    Value(Val<'c>),
    /// A dynamic extent of a memref.
    Extent(Val<'c>, usize),
    /// A dynamic stride of a memref.
    Stride(Val<'c>, usize),
    /// A cell for a value of the run that is used after it.
    Result(Val<'c>),
}

pub(super) struct Lifter<'a, 'c> {
    pub(super) locator: &'a Locator<'a>,
    pub(super) members: &'a [Node<'c>],
    pub(super) care: Care,
    pub(super) function: Function,
    pub(super) externs: Vec<Extern>,
    pub(super) sources: Vec<Source<'c>>,
    pub(super) memories: HashMap<usize, Memory>,
    /// The iterators in scope, outermost first.
    pub(super) iterators: Vec<VarId>,
    /// What runs before the first nest, and after the last.
    pub(super) before: Block,
    pub(super) after: Block,
    /// The block that is being written.
    pub(super) block: Block,
    /// The operation that is being translated.
    pub(super) span: Span,
    values: HashMap<usize, Expr>,
    locations: HashMap<Span, Location<'c>>,
    followed: usize,
    depth: usize,
}

pub(super) fn is_small(expr: &Expr) -> bool {
    let mut nodes = 0;
    expr.walk(&mut |_| nodes += 1);
    nodes <= SMALL
}

impl<'a, 'c> Lifter<'a, 'c> {
    /// The function for a run, named after the one that holds it, and with no guard yet.
    pub(super) fn run(
        members: &'a [Node<'c>],
        locator: &'a Locator<'a>,
        care: Care,
    ) -> Lifted<Nest<'c>> {
        let holder = members[0].ancestors().find(|outer| outer.kind() == "func.func");
        let name =
            holder.and_then(|holder| ops::string(holder.attr("sym_name")?)).unwrap_or_default();
        let span = locator.span(members[0]);
        let mut lifter = Self {
            locator,
            members,
            care,
            function: Function { name, span, ..Function::default() },
            externs: Vec::new(),
            sources: Vec::new(),
            memories: HashMap::new(),
            iterators: Vec::new(),
            before: Vec::new(),
            after: Vec::new(),
            block: Vec::new(),
            span,
            values: HashMap::new(),
            locations: HashMap::new(),
            followed: 0,
            depth: 0,
        };
        let placement =
            holder.map(|holder| lifter.placement(holder)).transpose()?.unwrap_or_default();
        members.iter().try_for_each(|&member| lifter.operation(member))?;
        lifter.pass_results_out()?;
        let Self { mut function, externs, sources, before, block, after, locations, .. } = lifter;
        function.body = [placement, before, block, after].concat();
        function
            .verify(&externs)
            .map_err(|faults| left_alone(faults[0].span, &faults[0].message))?;
        Ok(Nest { members: members.to_vec(), function, externs, sources, guard: None, locations })
    }

    pub(super) fn decline<T>(&self, reason: impl AsRef<str>) -> Lifted<T> {
        Err(left_alone(self.span, reason.as_ref()))
    }

    /// Whether the operation at hand is in the run, and not one from before it that is being followed.
    pub(super) fn is_inside(&self) -> bool {
        self.followed == 0
    }

    pub(super) fn is_member(&self, op: Node<'c>) -> bool {
        op.ancestors().any(|outer| self.members.contains(&outer))
    }

    /// Translates a block but for its terminator, and returns the operands of that.
    pub(super) fn body(&mut self, block: Body<'c>) -> Lifted<Vec<Expr>> {
        let operations = ops::operations(block);
        let Some((terminator, rest)) = operations.split_last() else { return Ok(Vec::new()) };
        rest.iter().try_for_each(|&op| self.operation(op))?;
        self.values(&terminator.inputs())
    }

    /// The statements that `write` adds.
    pub(super) fn nested(&mut self, write: impl FnOnce(&mut Self) -> Lifted<()>) -> Lifted<Block> {
        if self.depth == DEEPEST {
            return self.decline(format!("it is more than {DEEPEST} levels deep"));
        }
        let outer = std::mem::take(&mut self.block);
        self.depth += 1;
        write(self)?;
        self.depth -= 1;
        Ok(std::mem::replace(&mut self.block, outer))
    }

    fn operation(&mut self, op: Node<'c>) -> Lifted<()> {
        let outer = std::mem::replace(&mut self.span, self.locator.span(op));
        self.locations.entry(self.span).or_insert(op.location());
        let kind = op.kind();
        if op.has_attribute(KEEP) {
            return self.decline(format!("it is marked '{KEEP}'"));
        } else if is_loop(op) || matches!(&*kind, "affine.if" | "scf.if") {
            self.control(op)?;
        } else if !self.memory_operation(op)? {
            let value = self.computation(op)?;
            self.define(op.outputs()[0], value);
        }
        self.span = outer;
        Ok(())
    }

    pub(super) fn values(&mut self, values: &[Val<'c>]) -> Lifted<Vec<Expr>> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    /// A value of the run, or one from before it.
    pub(super) fn value(&mut self, value: Val<'c>) -> Lifted<Expr> {
        if let Some(known) = self.values.get(&identity(value)) {
            return Ok(known.clone());
        }
        let ty = self.type_of(value)?;
        let expr = match self.recomputed(value) {
            Some(expr) => expr,
            None if ty.is_vector() => return self.decline("a vector comes into it from outside"),
            None if ty.scalar.is_integer() => {
                let name = self.name(value, "n");
                cast(
                    self.param(Source::Value(value), name, Scalar::Index, None).into(),
                    Scalar::Index,
                    ty.scalar,
                )
            }
            None => self.param(Source::Value(value), self.name(value, "x"), ty.scalar, None).into(),
        };
        self.values.insert(identity(value), expr.clone());
        Ok(expr)
    }

    /// A constant or a size from before the run, in terms of what it was computed from.
    fn recomputed(&mut self, value: Val<'c>) -> Option<Expr> {
        let op = ops::producer(value)?;
        let is_followed = match &*op.kind() {
            "arith.constant" => true,
            "arith.index_cast" | "arith.addi" | "arith.subi" | "affine.apply" | "memref.dim" => {
                ops::is_index(value) && self.followed < FOLLOWED
            }
            _ => false,
        };
        self.followed += 1;
        let expr = is_followed.then(|| self.computation(op).ok()).flatten();
        self.followed -= 1;
        expr.filter(|expr| op.operand_count() == 0 || is_small(expr))
    }

    pub(super) fn param(
        &mut self,
        source: Source<'c>,
        name: String,
        scalar: Scalar,
        shape: Option<Shape>,
    ) -> VarId {
        if let Some(position) = self.sources.iter().position(|&known| known == source) {
            return self.function.params[position].var;
        }
        self.sources.push(source);
        self.function.new_param(name, scalar, shape)
    }

    pub(super) fn name(&self, value: Val, otherwise: &str) -> String {
        self.locator.name(value).unwrap_or_else(|| otherwise.into())
    }

    pub(super) fn type_of(&self, value: Val) -> Lifted<Type> {
        let ty = value.r#type();
        ops::type_of(ty).map_or_else(|| self.decline(format!("lxopt has no type like '{ty}'")), Ok)
    }

    /// Whether `expr` is a function of iterators and arguments alone.
    pub(super) fn is_static(&self, expr: &Expr) -> bool {
        let is_data =
            |var: VarId| self.function.vars[var].role == Role::Local || self.function.is_array(var);
        !expr.any(&|node| matches!(node, Expr::Call(..)) || node.named_var().is_some_and(is_data))
    }

    /// Makes `expr`, as it is now, the meaning of `value`.
    pub(super) fn define(&mut self, value: Val<'c>, expr: Expr) {
        let ty = self.function.type_of(&expr);
        let is_literal =
            !expr.any(&|node| node.named_var().is_some() || matches!(node, Expr::Call(..)));
        let is_cheap = is_literal && expr.depth() <= 2 || !ty.scalar.is_float() && !ty.is_vector();
        let expr = if is_cheap && self.is_static(&expr) && is_small(&expr) {
            expr
        } else {
            self.variable(self.name(value, "t"), expr).into()
        };
        self.bind(value, expr);
    }

    /// Makes `expr`, which never changes, the meaning of `value`.
    pub(super) fn bind(&mut self, value: Val<'c>, expr: Expr) {
        self.values.insert(identity(value), expr);
    }

    pub(super) fn variable(&mut self, name: String, first: Expr) -> VarId {
        let var = self.function.new_local(name, self.function.type_of(&first), None);
        self.block.push(Stmt::define(var, first, self.span));
        var
    }

    pub(super) fn assign(&mut self, target: Access, value: Expr) {
        let assign = lxopt_ir::Assign { target, value, compound: true };
        self.block.push(Stmt::new(lxopt_ir::StmtKind::Assign(assign), self.span));
    }

    fn pass_results_out(&mut self) -> Lifted<()> {
        for value in self.members.iter().flat_map(|member| member.outputs()) {
            if ops::uses(value).into_iter().all(|(user, _)| self.is_member(user)) {
                continue;
            }
            let ty = self.type_of(value)?;
            if ty.is_vector() {
                return self.decline("a vector from it is used after it");
            }
            let (name, last) = (format!("{}_out", self.name(value, "result")), self.value(value)?);
            let cell = self.param(Source::Result(value), name, ty.scalar, Some(Shape::default()));
            self.assign(Access::new(cell, Vec::new()), last);
        }
        Ok(())
    }
}

/// `expr`, of type `from`, converted to `to`.
pub(super) fn cast(expr: Expr, from: Scalar, to: Scalar) -> Expr {
    match expr {
        _ if from == to => expr,
        Expr::Int(value, _) if !to.is_float() => Expr::Int(to.wrap(value), to),
        _ => expr.cast(to),
    }
}
