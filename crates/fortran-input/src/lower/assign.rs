//! Assignments, `WHERE` and `FORALL`. Their right sides are read before anything is stored, so values go
//! through a temporary unless no instance can read what another writes.

use lxopt_guard::simplified;
use lxopt_ir::{Access, BinaryOp, Block, Diagnostic, Expr, Scalar, VarId};

use super::Lowerer;
use super::arith::not;
use super::names::Binding;
use super::space::{Level, Space, any_expr, nest, varies};
use super::value::{Array, Value, conform, difference};
use crate::ast::{self, ExprKind, Indices, StmtKind};
use crate::{Result, fail, unsupported};

impl<'a> Lowerer<'a> {
    pub(super) fn assign(
        &mut self,
        space: &Space,
        target: &'a ast::Expr,
        value: &'a ast::Expr,
    ) -> Result<()> {
        if let ExprKind::Apply(name, dummies) = &target.kind
            && !self.takes_subscripts(name)
        {
            if self.scope.is_dummy(name) || dummies.iter().any(|dummy| dummy.as_name().is_none()) {
                return fail(target.span, format!("'{name}' is not an array"));
            }
            self.scope.bindings.insert(name, Binding::Formula(dummies, value));
            return Ok(());
        }
        let right = self.for_each(space, |this| this.expr(value))?;
        let left = self.for_each(space, |this| this.target(target))?;
        if !left.1.bounds.is_empty()
            || !space.levels.is_empty()
            || space.mask.is_some()
            || !right.1.shape.is_empty()
        {
            return self.assign_array(space, left, right);
        }
        let value = self.convert(right.1, left.1.ty, self.span)?;
        self.store(left.1.element, value.expr);
        Ok(())
    }

    /// Runs `write`. Inside `FORALL`, what it emits is held back to run for each instance.
    fn for_each<T>(
        &mut self,
        space: &Space,
        write: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Block, T)> {
        if space.levels.is_empty() { Ok((Vec::new(), write(self)?)) } else { self.nested(write) }
    }

    /// What is assigned; a scalar is an array with no dimensions.
    fn target(&mut self, target: &'a ast::Expr) -> Result<Array> {
        let name = target.base().unwrap_or_default();
        match (self.resolve(name, target.span)?, &target.kind) {
            (Binding::Array(array), ExprKind::Apply(_, args)) => {
                self.section(&array, args, target.span)
            }
            (Binding::Array(array), _) => Ok((*array).clone()),
            (Binding::Variable(element, ty), _) => {
                Ok(Array { ty, bounds: Vec::new(), element, is_whole: false })
            }
            _ => fail(target.span, format!("'{name}' cannot be assigned here")),
        }
    }

    /// Each side comes with what must run before it, for each instance of `space`.
    pub(super) fn assign_array(
        &mut self,
        space: &Space,
        left: (Block, Array),
        right: (Block, Value),
    ) -> Result<()> {
        let ((before_left, array), (before_right, value), span) = (left, right, self.span);
        let (old, mut value) =
            (self.read_array(&array, span)?, self.convert(value, array.ty, span)?);
        for other in std::iter::once(&value).chain(&space.mask) {
            conform(&old.shape, &other.shape, span)?;
            if old.shape.is_empty() && !other.shape.is_empty() {
                return fail(span, "an array cannot be assigned to a scalar");
            }
        }
        if array.element.subscripts.is_empty() {
            return fail(span, "'forall' assigns only to arrays");
        }
        if space.levels.is_empty() && space.mask.is_none() {
            self.hoist_reads(array.element.var, &mut value.expr);
        }
        let (loops, positions) = self.loops_over(&old.shape, Some(&old.expr));
        let target = self.element_at(&array.element, &positions);
        value.substitute(&self.at(&positions));
        let mut levels = [&space.levels[..], &[Level::Run(before_left)]].concat();
        let outer = levels.len();
        levels.extend(loops);
        if let Some(mut mask) = space.mask.clone() {
            mask.substitute(&self.at(&positions));
            levels.extend([Level::Run(mask.setup), Level::Test(mask.expr)]);
        }
        let mut reading = levels.clone();
        reading.insert(outer, Level::Run(before_right));
        reading.push(Level::Run(value.setup));
        let direct =
            nest(&reading, vec![self.assignment(target.clone(), value.expr.clone())], span);
        if any_expr(&direct, &|node| may_clash(&reading, &target, node)) {
            self.assign_in_two_steps(levels, &reading, target, value.expr);
        } else {
            self.out.extend(direct);
        }
        Ok(())
    }

    /// Reads single elements of `array` once, as in `A = A / A(1)`.
    fn hoist_reads(&mut self, array: VarId, value: &mut Expr) {
        value.rewrite(&mut |node| {
            if let Expr::Load(access) = node
                && access.var == array
                && !access
                    .subscripts
                    .iter()
                    .any(|own| self.positions.iter().any(|&at| own.mentions(at)))
                && access.subscripts.iter().all(|own| self.is_steady(own))
            {
                *node = self.settle("element", node.clone());
            }
        });
    }

    /// Stores every value, and any mask or subscript that the assignment could change, and only then assigns.
    fn assign_in_two_steps(
        &mut self,
        mut levels: Vec<Level>,
        reading: &[Level],
        mut target: Access,
        mut value: Expr,
    ) {
        let array = target.var;
        let message = format!(
            "this may read elements of '{}' that it assigns, so it goes through a temporary",
            self.function.name_of(array)
        );
        self.log.diagnostics.push(Diagnostic::remark(self.span, message));
        let keep = |this: &mut Self, name, levels: &[Level], expr: &mut Expr| {
            let cell = this.cells(name, levels, expr);
            let store = this.assignment(cell.clone(), std::mem::replace(expr, Expr::Load(cell)));
            this.out.extend(nest(levels, vec![store], this.span));
        };
        keep(self, "values", reading, &mut value);
        let original = levels.clone();
        let reads_array = |level: &Level| matches!(level, Level::Run(block) if any_expr(block, &|node| node.named_var() == Some(array)));
        let is_stale = |depth: usize, expr: &Expr| {
            expr.mentions(array)
                || (original[..depth].iter().any(reads_array) && varies(&original[..depth], expr))
        };
        for subscript in target.subscripts.iter_mut().filter(|own| is_stale(original.len(), own)) {
            keep(self, "subscripts", &original, subscript);
        }
        for (depth, level) in levels.iter_mut().enumerate() {
            let exprs = match level {
                Level::Loop(_, first, last, _) => vec![first, last],
                Level::Test(test) => vec![test],
                Level::Run(_) => Vec::new(),
            };
            for expr in exprs.into_iter().filter(|own| is_stale(depth, own)) {
                keep(self, "mask", &original[..depth], expr);
            }
        }
        self.out.extend(nest(&levels, vec![self.assignment(target, value)], self.span));
    }

    /// The statements inside `WHERE` or `FORALL`, or the construct itself.
    pub(super) fn array_statements(&mut self, space: &Space, block: &'a [ast::Stmt]) -> Result<()> {
        for stmt in block {
            self.span = stmt.span;
            match &stmt.kind {
                StmtKind::Assign(target, value) => self.assign(space, target, value)?,
                StmtKind::Where(mask, then, otherwise) => {
                    self.masked(space, mask, [then, otherwise])?
                }
                StmtKind::Forall(indices, body) if space.mask.is_none() => {
                    self.forall(space, indices, body)?
                }
                _ => return fail(stmt.span, "only assignments may stand in 'where' and 'forall'"),
            }
        }
        Ok(())
    }

    /// Whether an earlier assignment in `blocks` may change what a later one takes from a header.
    fn is_disturbed(
        &mut self,
        blocks: &[&'a Vec<ast::Stmt>],
        header: &Block,
        value: &Expr,
    ) -> bool {
        let mut assignments = 0;
        blocks.iter().for_each(|block| {
            ast::walk(block, &mut |stmt| {
                assignments += usize::from(matches!(stmt.kind, StmtKind::Assign(..)))
            })
        });
        let written = blocks.iter().flat_map(|block| self.written_vars(block)).collect::<Vec<_>>();
        let is_written = |node: &Expr| node.named_var().is_some_and(|var| written.contains(&var));
        assignments > 1 && (value.any(&is_written) || any_expr(header, &is_written))
    }

    fn masked(
        &mut self,
        space: &Space,
        mask: &'a ast::Expr,
        arms: [&'a Vec<ast::Stmt>; 2],
    ) -> Result<()> {
        let (before, mut own) = self.for_each(space, |this| this.logical(mask))?;
        if own.shape.is_empty() {
            return fail(mask.span, "the mask of 'where' is an array");
        }
        let mut levels = space.levels.clone();
        levels.extend((!before.is_empty()).then(|| Level::Run(before.clone())));
        if self.is_disturbed(&arms, &[before, own.setup.clone()].concat(), &own.expr) {
            let guarded = self.restricted(space, own)?;
            own = self.freeze("mask", &levels, guarded);
        }
        let opposite = Value { expr: not(own.expr.clone()), ..own.clone() };
        for (arm, mask) in arms.into_iter().zip([own, opposite]) {
            let space = Space { levels: levels.clone(), mask: Some(self.restricted(space, mask)?) };
            self.array_statements(&space, arm)?;
        }
        Ok(())
    }

    /// A mask within the one that encloses it.
    fn restricted(&mut self, space: &Space, mask: Value) -> Result<Value> {
        let Some(outer) = space.mask.clone() else { return Ok(mask) };
        self.elemental(vec![outer, mask], self.span, |this, mut pair| {
            this.binary(BinaryOp::And, pair.remove(0), pair.remove(0), this.span)
        })
    }

    fn forall(
        &mut self,
        space: &Space,
        indices: &'a Indices,
        body: &'a Vec<ast::Stmt>,
    ) -> Result<()> {
        let (before, (loops, bindings)) = self.for_each(space, |this| this.index_loops(indices))?;
        if self.is_disturbed(&[body], &before, &Expr::bool(true)) {
            return unsupported(self.span, "bounds of an inner 'forall' that its body assigns");
        }
        let mut space = Space {
            levels: [&space.levels[..], &[Level::Run(before)], &loops].concat(),
            mask: None,
        };
        self.shadowing(bindings, |this| {
            if let Some(mask) = &indices.mask {
                let (before, mut test) = this.nested(|this| this.test(mask))?;
                if this.is_disturbed(&[body], &before, &test) {
                    let levels = [&space.levels[..], &[Level::Run(before)]].concat();
                    test = this.freeze("mask", &levels, Value::scalar(test, Scalar::Bool)).expr;
                } else {
                    space.levels.push(Level::Run(before));
                }
                space.levels.push(Level::Test(test));
            }
            this.array_statements(&space, body)
        })
    }
}

/// Whether `node` may read a cell that another instance of `levels` assigns as `target`.
fn may_clash(levels: &[Level], target: &Access, node: &Expr) -> bool {
    let Expr::Load(read) = node else { return false };
    if read.var != target.var {
        return false;
    }
    let pairs = || target.subscripts.iter().zip(&read.subscripts);
    let is_fixed = |expr: &Expr| !varies(levels, expr);
    let loops = || {
        levels.iter().filter_map(|level| match level {
            Level::Loop(var, first, last, step) => {
                Some((*var, if *step > 0 { [first, last] } else { [last, first] }))
            }
            _ => None,
        })
    };
    let is_apart = |(written, read): (&Expr, &Expr)| {
        let is_outside = |(var, [least, most]): (VarId, [&Expr; 2])| {
            *written == var.into()
                && (difference(least, read) > Some(0) || difference(read, most) > Some(0))
        };
        let differs = is_fixed(written) && difference(written, read).is_some_and(|gap| gap != 0);
        is_fixed(&simplified(read)) && (differs || loops().any(is_outside))
    };
    // The same cell means the same instance if every iterator can be told from a subscript that both share.
    let tells = |var: VarId, (written, read): (&Expr, &Expr)| {
        let mut at_zero = written.clone();
        at_zero.substitute(&|own| (own == var).then(|| 0.into()));
        let slope = simplified(&(written.clone() - at_zero.clone()));
        let is_linear = match &slope {
            Expr::Binary(BinaryOp::Mul, factor, own) => {
                factor.as_int().is_some() && **own == var.into()
            }
            Expr::Unary(_, own) => **own == var.into(),
            own => *own == var.into(),
        };
        is_linear && is_fixed(&simplified(&at_zero)) && difference(written, read) == Some(0)
    };
    !pairs().any(is_apart) && !loops().all(|(var, _)| pairs().any(|pair| tells(var, pair)))
}
