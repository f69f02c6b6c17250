//! A scan within one vector (Sklansky, 1960).
//!
//! Each lane starts with the function `x -> a*x + b` of its own iteration. In the step for bit `w`, each lane with that
//! bit set composes its function with that of the last lane before its group of `w`. After all steps lane `l` holds the
//! composition of lanes `0..=l`, and only applying that to the incoming value lies on the path from vector to vector.
//!
//! For a sum of `(p, q, r, s)` the steps add `(0, p, 0, r)` and then `(0, 0, p + q, p + q)`.

use lxopt_ir::{BinaryOp, Block, Expr, MathFn, Scalar, Span, Stmt, VarId};
use lxopt_loops::Refusal;
use lxopt_vectorize::Widener;

use crate::body::{Builder, plain, reads, slice};
use crate::lanes::Lanes;
use crate::update::{Form, Update, identity};

pub(crate) struct Scan {
    pub var: VarId,
    form: Form,
    /// The value after the last vector, in every lane.
    carry: VarId,
    /// What its terms need, if the body reads the old value and so they are computed first.
    ahead: Option<Block>,
    fuses: bool,
    span: Span,
}

impl Scan {
    /// Declares the carry.
    pub fn new(
        var: VarId,
        position: usize,
        form: &Form,
        lanes: &mut Lanes,
    ) -> Result<Self, Refusal> {
        let (body, span) = (&lanes.header.counted.body, lanes.builder.span);
        let update = Update { place: plain(var), form: form.clone(), span };
        let ahead = reads(&body[..position], var).then(|| {
            slice(body, position, &update.operands(), true, lanes.builder.function)
                .ok_or("the terms of its scan cannot be computed before the old value is read")
        });
        let carry = lanes.builder.define_like(var, "carry", Expr::from(var).splat(lanes.lanes));
        let fuses = lanes.fuses && lanes.builder.function.vars[var].ty.scalar.is_float();
        Ok(Self { var, form: update.form, carry, ahead: ahead.transpose()?, fuses, span })
    }

    /// The statement that takes the last value out of the carry.
    pub fn ending(&self, span: Span) -> Stmt {
        Stmt::set(self.var, Expr::Lane(Box::new(self.carry.into()), 0), span)
    }

    /// If the body needs the old values, computes them and the new ones, and gives the new ones.
    pub fn compute_ahead(&self, widener: &mut Widener, wide: &mut Block) -> Option<VarId> {
        wide.extend(widener.block(self.ahead.as_ref()?, None));
        let lanes = widener.lanes;
        let incoming =
            widener.function.new_local("incoming", widener.function.vars[self.carry].ty, None);
        wide.push(Stmt::define(incoming, self.carry.into(), self.span));
        let after = self.compute(widener, wide);
        let mut block = Builder::new(widener.function, self.span);
        let shifted =
            shuffle(incoming.into(), after.into(), (0..lanes).map(|lane| lanes - 1 + lane));
        widener.vectors.insert(self.var, block.define_like(self.var, "before", shifted));
        wide.extend(block.block);
        Some(after)
    }

    /// Appends one vector's scan, and gives the values after each lane's update.
    pub fn compute(&self, widener: &mut Widener, wide: &mut Block) -> VarId {
        let (lanes, scalar) = (widener.lanes, widener.function.vars[self.var].ty.scalar);
        let mut vector = |value| widener.value(value, None, self.span, wide);
        let (op, factor, term) = match &self.form {
            Form::Fold(op, term) => (*op, None, vector(term)),
            Form::Linear { factor, term } => (BinaryOp::Add, Some(vector(factor)), vector(term)),
            Form::Extreme(_) => unreachable!("an extreme is no scan"),
        };
        let mut block = Builder::new(widener.function, self.span);
        let (factor, term) =
            (factor.map(|own| block.define("factors", own)), block.define("terms", term));
        let apply = |factor: Option<Expr>, value: Expr, term: Expr| match factor {
            Some(factor) if self.fuses => Expr::Math(MathFn::Fma, vec![factor, value, term]),
            Some(factor) => Expr::binary(op, Expr::binary(BinaryOp::Mul, factor, value), term),
            None => Expr::binary(op, value, term),
        };
        for width in (0..lanes.ilog2()).map(|level| 1 << level) {
            let earlier = |vector: VarId, op| {
                let picks = (0..lanes).map(|lane| {
                    if lane & width == 0 { lanes + lane } else { (lane & !(width - 1)) - 1 }
                });
                shuffle(vector.into(), neutral(op, scalar).splat(lanes), picks)
            };
            block.set(term, apply(factor.map(Expr::from), earlier(term, op), term.into()));
            factor.inspect(|&own| {
                block.set(own, Expr::binary(BinaryOp::Mul, own.into(), earlier(own, BinaryOp::Mul)))
            });
        }
        let after = block.define_like(
            self.var,
            "lanes",
            apply(factor.map(Expr::from), self.carry.into(), term.into()),
        );
        let last = |vector: VarId| {
            shuffle(vector.into(), vector.into(), std::iter::repeat_n(lanes - 1, lanes))
        };
        block.set(self.carry, apply(factor.map(last), self.carry.into(), last(term)));
        wide.extend(block.block);
        after
    }
}

/// The identity, with the zero that a shuffle gets for nothing.
fn neutral(op: BinaryOp, scalar: Scalar) -> Expr {
    if op == BinaryOp::Add { Expr::zero(scalar.into()) } else { identity(op, scalar) }
}

fn shuffle(first: Expr, second: Expr, picks: impl Iterator<Item = usize>) -> Expr {
    Expr::Shuffle(Box::new(first), Box::new(second), picks.collect())
}
