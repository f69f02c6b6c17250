//! Loops and branches. What they carry and yield lives in variables that they assign.

use itertools::izip;
use lxopt_ir::{
    Access, BinaryOp, Expr, Loop, Range, Scalar, Stmt, StmtKind, Type, VarId, While, attr,
};
use melior::ir::operation::OperationLike;
use melior::ir::{AffineMap, BlockLike};

use super::lift::{Lifted, Lifter, cast};
use super::maps;
use super::ops::{self, Body, Inspect, Node};
use crate::builder::Val;

/// The first value, the bound and the step of one loop, each an `index`.
type Counter = [Expr; 3];

const ITERATOR_NAMES: [&str; 6] = ["i", "j", "k", "l", "m", "p"];

impl<'c> Lifter<'_, 'c> {
    pub(super) fn control(&mut self, op: Node<'c>) -> Lifted<()> {
        let results = match &*op.kind() {
            "affine.for" | "scf.for" => self.sequential(op)?,
            "affine.parallel" => self.affine_parallel(op)?,
            "scf.parallel" => self.scf_parallel(op)?,
            "scf.while" => self.while_loop(op)?,
            _ => self.branch(op)?,
        };
        // Nothing assigns them again.
        op.outputs().into_iter().zip(results).for_each(|(value, var)| self.bind(value, var.into()));
        Ok(())
    }

    fn sequential(&mut self, op: Node<'c>) -> Lifted<Vec<VarId>> {
        let (counter, first) = if op.kind() == "affine.for" {
            let groups = op.groups();
            let lower = self.extreme(BinaryOp::Max, op.map("lowerBoundMap"), &groups[0])?;
            let upper = self.extreme(BinaryOp::Min, op.map("upperBoundMap"), &groups[1])?;
            ([lower, upper, op.int("step").into()], groups[2].clone())
        } else if op.has_attribute("unsignedCmp") {
            return self.decline("its bounds are unsigned");
        } else {
            let inputs = op.inputs();
            (self.counter([inputs[0], inputs[1], inputs[2]])?, inputs[3..].to_vec())
        };
        let (body, arguments) = body_of(op, 0);
        let carried = self.carriers(&arguments[1..], &first)?;
        self.counted(op, &[counter], &arguments, false, &mut |this| {
            this.snapshot(&arguments[1..], &carried);
            this.yield_into(body, &carried)
        })?;
        Ok(carried)
    }

    fn affine_parallel(&mut self, op: Node<'c>) -> Lifted<Vec<VarId>> {
        let inputs = self.values(&op.inputs())?;
        let (lower, upper) = inputs.split_at(op.map("lowerBoundsMap").input_count());
        let bounds = |side: &str, extreme, inputs| {
            let mut terms = maps::results(op.map(&format!("{side}BoundsMap")), inputs).into_iter();
            let groups = op.ints(&format!("{side}BoundsGroups")).into_iter();
            groups.filter_map(move |size| Expr::chain(extreme, terms.by_ref().take(size as usize)))
        };
        let counters = izip!(
            bounds("lower", BinaryOp::Max, lower),
            bounds("upper", BinaryOp::Min, upper),
            op.ints("steps")
        );
        let counters: Vec<_> =
            counters.map(|(lower, upper, step)| [lower, upper, step.into()]).collect();
        let mut sums = Vec::new();
        for (result, kind) in op.outputs().into_iter().zip(op.ints("reductions")) {
            let Some((combine, neutral)) = reduction(kind, self.type_of(result)?) else {
                return self
                    .decline("lxopt models only the sums and products of 'affine.parallel'");
            };
            sums.push((combine, self.variable(self.name(result, "acc"), neutral)));
        }
        let (body, arguments) = body_of(op, 0);
        self.counted(op, &counters, &arguments, sums.is_empty(), &mut |this| {
            for (term, &(combine, sum)) in this.body(body)?.into_iter().zip(&sums) {
                this.assign(Access::new(sum, Vec::new()), Expr::binary(combine, sum.into(), term));
            }
            Ok(())
        })?;
        Ok(sums.into_iter().map(|sum| sum.1).collect())
    }

    /// Reductions are done in the order of the iterations, as `--convert-scf-to-cf` does them.
    fn scf_parallel(&mut self, op: Node<'c>) -> Lifted<Vec<VarId>> {
        let groups = op.groups();
        let counters = izip!(&groups[0], &groups[1], &groups[2])
            .map(|(&a, &b, &step)| self.counter([a, b, step]));
        let counters = counters.collect::<Lifted<Vec<_>>>()?;
        let sums = self.carriers(&op.outputs(), &groups[3])?;
        let (body, arguments) = body_of(op, 0);
        self.counted(op, &counters, &arguments, sums.is_empty(), &mut |this| {
            let reduce = body.terminator().expect("a loop's body has a terminator");
            for (n, (term, &sum)) in this.body(body)?.into_iter().zip(&sums).enumerate() {
                let (combine, operands) = body_of(reduce, n);
                this.snapshot(&operands[..1], &[sum]);
                this.bind(operands[1], term);
                this.yield_into(combine, &[sum])?;
            }
            Ok(())
        })?;
        Ok(sums)
    }

    /// Nests one loop for each counter around what `write` adds.
    fn counted(
        &mut self,
        op: Node<'c>,
        counters: &[Counter],
        iterators: &[Val<'c>],
        is_parallel: bool,
        write: &mut dyn FnMut(&mut Self) -> Lifted<()>,
    ) -> Lifted<()> {
        let Some(([start, end, step], inner)) = counters.split_first() else { return write(self) };
        if step.as_int().is_some_and(|step| step <= 0) {
            return self.decline("its step is not positive");
        }
        let name = self.locator.name(iterators[0]).filter(|name| !name.starts_with("arg"));
        let var = self
            .function
            .new_iterator(name.unwrap_or_else(|| ITERATOR_NAMES[self.iterators.len() % 6].into()));
        let scalar = self.type_of(iterators[0])?.scalar;
        self.bind(iterators[0], cast(var.into(), Scalar::Index, scalar));
        self.iterators.push(var);
        let body =
            self.nested(|this| this.counted(op, inner, &iterators[1..], is_parallel, write))?;
        self.iterators.pop();
        let mut attrs = self.attributes(op)?;
        if is_parallel {
            attrs.set_flag(attr::PARALLEL);
        }
        let range = Range::exclusive(start.clone(), end.clone());
        let counted = Loop { var, range, step: step.clone(), body };
        self.block.push(Stmt::new(StmtKind::For(counted), self.span).with_attrs(attrs));
        Ok(())
    }

    fn counter(&mut self, [start, end, step]: [Val<'c>; 3]) -> Lifted<Counter> {
        let mut index = |value| self.value(value).map(|expr| self.as_index(expr));
        Ok([index(start)?, index(end)?, index(step)?])
    }

    /// The least or the greatest result of a map.
    pub(super) fn extreme(
        &mut self,
        op: BinaryOp,
        map: AffineMap,
        inputs: &[Val<'c>],
    ) -> Lifted<Expr> {
        let results = maps::results(map, &self.values(inputs)?);
        Expr::chain(op, results).map_or_else(|| self.decline("a map has no result"), Ok)
    }

    fn branch(&mut self, op: Node<'c>) -> Lifted<Vec<VarId>> {
        let mut inputs = self.values(&op.inputs())?;
        let test = match op.attr("condition").filter(|_| op.kind() == "affine.if") {
            Some(set) => maps::membership(set, &inputs),
            None => inputs.remove(0),
        };
        let results = self.zeroed(&op.outputs())?;
        let mut arm = |region| {
            self.nested(|this| {
                op.body(region).map_or(Ok(()), |body| this.yield_into(body, &results))
            })
        };
        let (then, otherwise) = (arm(0)?, arm(1)?);
        self.block.push(Stmt::branch(test, then, otherwise, self.span));
        Ok(results)
    }

    /// `while go { before; go = test; if go { after } }`
    fn while_loop(&mut self, op: Node<'c>) -> Lifted<Vec<VarId>> {
        let ((before, before_arguments), (after, after_arguments)) =
            (body_of(op, 0), body_of(op, 1));
        let carried = self.carriers(&before_arguments, &op.inputs())?;
        let results = self.zeroed(&op.outputs())?;
        let go = self.variable("go".into(), Expr::bool(true));
        let body = self.nested(|this| {
            this.snapshot(&before_arguments, &carried);
            this.yield_into(before, &[&[go], &results[..]].concat())?;
            let then = this.nested(|this| {
                this.snapshot(&after_arguments, &results);
                this.yield_into(after, &carried)
            })?;
            this.block.push(Stmt::branch(go.into(), then, Vec::new(), this.span));
            Ok(())
        })?;
        self.block.push(Stmt::new(StmtKind::While(While { test: go.into(), body }), self.span));
        Ok(results)
    }

    /// A variable for each of the `carried` values, which starts as the one in `first`.
    fn carriers(&mut self, carried: &[Val<'c>], first: &[Val<'c>]) -> Lifted<Vec<VarId>> {
        let first = self.values(first)?;
        let name =
            |this: &Self, value| this.locator.name(value).filter(|name| !name.starts_with("arg"));
        Ok(carried
            .iter()
            .zip(first)
            .map(|(&value, first)| self.variable(name(self, value).unwrap_or("acc".into()), first))
            .collect())
    }

    fn zeroed(&mut self, values: &[Val<'c>]) -> Lifted<Vec<VarId>> {
        values
            .iter()
            .map(
                |&value| Ok(self.variable(self.name(value, "t"), Expr::zero(self.type_of(value)?))),
            )
            .collect()
    }

    /// Copies variables, so that the assignments at the end of a block can be made one by one.
    fn snapshot(&mut self, values: &[Val<'c>], vars: &[VarId]) {
        values.iter().zip(vars).for_each(|(&value, &var)| self.define(value, var.into()));
    }

    fn yield_into(&mut self, block: Body<'c>, vars: &[VarId]) -> Lifted<()> {
        for (value, &var) in self.body(block)?.into_iter().zip(vars) {
            self.assign(Access::new(var, Vec::new()), value);
        }
        Ok(())
    }
}

fn body_of(op: Node<'_>, region: usize) -> (Body<'_>, Vec<Val<'_>>) {
    let body = op.body(region).expect("the operation has this region");
    (body, ops::arguments(body))
}

/// The operator and the first value for a kind of `arith::AtomicRMWKind`.
fn reduction(kind: i64, ty: Type) -> Option<(BinaryOp, Expr)> {
    match kind {
        0 | 1 => Some((BinaryOp::Add, Expr::zero(ty))),
        12 => Some((BinaryOp::Mul, Expr::float(1.0, ty.scalar).splat(ty.lanes))),
        13 => Some((BinaryOp::Mul, Expr::Int(1, ty.scalar).splat(ty.lanes))),
        _ => None,
    }
}
