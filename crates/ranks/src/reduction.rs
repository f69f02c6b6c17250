//! A variable that a nest accumulates into, while the ranks share out the nest.
//!
//! Every rank must end with the same bits, since all of them steer by their scalars. Each accumulates its own instances
//! and the partial results are reduced. Where regrouping could change a bit, the accumulator itself travels from rank
//! to rank.

use itertools::Itertools;
use lxopt_ir::{Access, BinaryOp, Block, Expr, MathFn, MessageOp, Shape, Stmt, StmtKind, VarId};
use lxopt_pass::FpMode;
use lxopt_poly::StmtId;

use crate::builder::{Builder, Solved};
use crate::nest::Nest;
use crate::syntax::{kept, lt, when};

/// One statement's accumulation.
#[derive(Clone, Debug)]
pub(crate) struct Reduction {
    /// The scalar, or the home of the single cell.
    pub total: VarId,
    /// The scalar that the statement now accumulates into.
    partial: VarId,
    /// How partial results combine; `None` if the accumulator travels.
    pub op: Option<BinaryOp>,
    /// Whether a rank has to keep the order of its own instances.
    pub is_ordered: bool,
}

impl Builder<'_> {
    /// Takes the accumulations out of `nest`. Any other statement that writes a scalar then runs on every rank.
    pub fn take_reductions(&mut self, nest: &mut Nest, fp: FpMode) -> Solved<()> {
        for id in nest.placed() {
            let references = nest.model.statements[id].references.iter();
            let scalars = references.filter(|own| own.writes && own.subscripts.is_empty());
            let Some(var) = scalars.map(|own| own.place.var).find(|&var| !nest.is_private(var))
            else {
                continue;
            };
            match self.reduction(nest, id, var, fp)? {
                Some(reduction) => take_out(nest, id, var, reduction),
                None => nest.rows[id] = Default::default(),
            }
        }
        Ok(())
    }

    fn reduction(
        &mut self,
        nest: &Nest,
        id: StmtId,
        var: VarId,
        fp: FpMode,
    ) -> Solved<Option<Reduction>> {
        let (statements, rows) = (&nest.model.statements, &nest.rows[id]);
        let is_alone = statements.iter().filter(|own| own.touches(var)).count() == 1
            && statements[id].references.iter().all(|own| !own.writes || own.place.var == var);
        if !is_alone || rows.picked().count() < rows.axes.len() {
            return Ok(None);
        }
        let mut follows_ranks =
            matches!(rows.axes[..], [axis] if !self.machine.axes[axis].is_cyclic());
        for dependence in nest.dependences.iter().filter(|own| own.var == var) {
            follows_ranks =
                follows_ranks && nest.is_forward(dependence, rows.axes[0], 1, &self.solver)?;
        }
        let ty = self.function.vars[var].ty;
        let is_free = ty.scalar.is_integer() || fp == FpMode::Reassociate;
        let (op, is_ordered) = match self.accumulation(&statements[id].stmt) {
            Some((op, _)) if is_free => (Some(op), false),
            // Equal magnitudes have equal bits, so it does not matter which comes first.
            Some((op @ (BinaryOp::Min | BinaryOp::Max), Expr::Math(MathFn::Abs, _))) => {
                (Some(op), false)
            }
            Some((op @ (BinaryOp::Min | BinaryOp::Max), _)) if follows_ranks => (Some(op), true),
            _ if follows_ranks => (None, true),
            _ => return Ok(None),
        };
        let partial =
            self.function.new_local(format!("{}_here", self.function.name_of(var)), ty, None);
        let total = nest.homes.get(&var).copied().unwrap_or(var);
        Ok(Some(Reduction { total, partial, op, is_ordered }))
    }

    /// The operator and the operand of `x = x op operand`.
    fn accumulation<'s>(&self, stmt: &'s Stmt) -> Option<(BinaryOp, &'s Expr)> {
        use BinaryOp::{Add, Max, Min, Mul};
        let StmtKind::Assign(assign) = &stmt.kind else { return None };
        let Expr::Binary(op @ (Add | Mul | Min | Max), left, right) = &assign.value else {
            return None;
        };
        let accumulates =
            **left == self.function.read(&assign.target) && !right.mentions(assign.target.var);
        accumulates.then_some((*op, right))
    }

    /// `body`, with what has to come before and after it for `reduction`.
    pub fn reduce(&mut self, reduction: &Reduction, body: Block) -> Block {
        let (ty, span) = (self.function.vars[reduction.total].ty, self.span);
        let (rank, ranks) = (self.machine.rank.clone(), self.machine.ranks.clone());
        let (total, partial) = (Access::new(reduction.total, Vec::new()), reduction.partial);
        let (old, parts) =
            (self.function.read(&total), self.function.new_local("parts", ty, Some(1)));
        let store = |value: Expr| Stmt::assign(Access::new(parts, vec![0.into()]), value, span);
        let message = |op, rest| Stmt::message(op, parts, 0.into(), rest, span);
        let mut before = vec![Stmt::declare_uninit(parts, Some(Shape::dense([1.into()])), span)];
        let (mut after, value) = (vec![store(partial.into())], Expr::load(parts, vec![0.into()]));
        if let Some(op) = reduction.op {
            let neutral = match op {
                BinaryOp::Min | BinaryOp::Max => old.clone(),
                _ => Expr::identity(op, ty.scalar).expect("sums and products have one"),
            };
            before.push(Stmt::define(partial, neutral, span));
            after.push(message(MessageOp::Allreduce(op), vec![1.into()]));
            after.push(Stmt::assign(total, Expr::binary(op, old, value), span));
        } else {
            let pass = |op, peer| vec![message(op, vec![1.into(), peer]), Stmt::complete(span)];
            let receive = [
                pass(MessageOp::Receive, rank.clone() - 1),
                vec![Stmt::set(partial, value.clone(), span)],
            ];
            before.push(Stmt::define(partial, old, span));
            before.extend(kept(when(lt(0.into(), rank.clone()), receive.concat(), span), span));
            after.extend(when(
                lt(rank.clone(), ranks.clone() - 1),
                pass(MessageOp::Send, rank + 1),
                span,
            ));
            after.push(message(MessageOp::Broadcast, vec![1.into(), ranks - 1]));
            after.push(Stmt::assign(total, value, span));
        }
        [before, body, kept(after, span)].into_iter().concat()
    }
}

fn take_out(nest: &mut Nest, id: StmtId, var: VarId, reduction: Reduction) {
    let statement = &mut nest.model.statements[id];
    let mut rename = |expr: &mut Expr| {
        if expr.named_var() == Some(var) {
            *expr = reduction.partial.into();
        }
    };
    statement.stmt.rewrite_exprs(&mut rename);
    // References find their local arrays by their spelling, and a search for a maximum has its position in a subscript.
    let subscripts = statement.references.iter_mut().flat_map(|own| &mut own.place.subscripts);
    subscripts.for_each(|subscript| subscript.rewrite(&mut rename));
    statement.stmt.walk_mut(&mut |inner| match &mut inner.kind {
        StmtKind::Assign(assign) if assign.target.var == var => {
            assign.target.var = reduction.partial
        }
        _ => {}
    });
    nest.homes.shift_remove(&var);
    nest.dependences.retain(|own| own.var != var);
    nest.reductions.push(reduction);
}
