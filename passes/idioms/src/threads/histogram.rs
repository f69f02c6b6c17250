//! Histograms on threads: each chunk counts into a copy, and the copies are then added up.
//!
//! Where the size is not known, the copies hold the first bins only. A chunk that meets any other runs a second time,
//! alone, for just those.

use itertools::Itertools;
use lxopt_ir::{Access, BinaryOp, Block, Dim, Expr, Function, Range, Scalar, Shape, Stmt, VarId};
use lxopt_loops::Refusal;
use lxopt_poly::tidy;

use super::Chunks;
use crate::body::{Builder, kept, outer_targets};
use crate::update::{self, Form, Update, identity, wrapping};

/// Each copy of a histogram must get this many iterations for each of its cells.
const ITERATIONS_PER_BIN: f64 = 4.0;
/// Keeps the copies of a histogram off each other's cache lines.
const PADDING_BYTES: i64 = 128;
/// The most bins in a copy of a histogram of unknown size, and the iterations that it must get for each.
const MOST_BINS: i64 = 1 << 16;
const ITERATIONS_PER_GUESSED_BIN: i64 = 16;

impl Chunks<'_> {
    /// Shares out a histogram among at most `copies` chunks of a nest with these `extents`. Returns the test that the
    /// copies are not too large for that.
    pub(super) fn histogram(
        &mut self,
        var: VarId,
        op: BinaryOp,
        shape: &Shape,
        extents: &[Expr],
        copies: &Expr,
    ) -> Result<Expr, Refusal> {
        let function = &*self.builder.function;
        match bins(var, shape, &self.body, function) {
            Ok(bins) => {
                let product = |first: f64, factors: &[Expr]| {
                    let first = (first != 1.0).then(|| Expr::f64(first));
                    let factors = factors.iter().map(|own| own.clone().cast(Scalar::F64));
                    Expr::chain(BinaryOp::Mul, first.into_iter().chain(factors))
                        .expect("there is a loop")
                };
                let cells = bins
                    .iter()
                    .map(|range| tidy(range.extent(), function))
                    .chain([copies.clone()])
                    .collect_vec();
                self.copy_bins(var, op, &bins, None);
                Ok(Expr::binary(
                    BinaryOp::Ge,
                    product(1.0, extents),
                    product(ITERATIONS_PER_BIN, &cells),
                ))
            }
            Err(_)
                if shape.dims.len() == 1
                    && outer_targets(&self.header.counted.body)
                        .iter()
                        .all(|own| own.var == var) =>
            {
                self.copy_first_bins(var, op, extents, copies);
                Ok(Expr::bool(true))
            }
            Err(refusal) => Err(refusal),
        }
    }

    fn copy_first_bins(&mut self, var: VarId, op: BinaryOp, extents: &[Expr], copies: &Expr) {
        let (span, at_most) =
            (self.builder.span, |value, most: i64| Expr::binary(BinaryOp::Min, value, most.into()));
        let iterations = extents
            .iter()
            .map(|own| at_most(own.clone(), 1 << 30))
            .reduce(|all, own| at_most(all * own, 1 << 30));
        let each = Expr::index(ITERATIONS_PER_GUESSED_BIN) * copies.clone();
        let count = at_most(
            Expr::binary(BinaryOp::FloorDiv, iterations.unwrap_or(0.into()), each),
            MOST_BINS,
        );
        let bins = Range::exclusive(0.into(), self.builder.define("bins", count).into());
        let again = update::replaced(&self.body, self.builder.function, &mut |own, function| {
            let (mut block, bin) = named_bin(&own, var, function)?;
            let is_left = Expr::unary(lxopt_ir::UnaryOp::Not, is_within(&bin[0], &bins));
            let update = Update { place: Access::new(var, bin), ..own }.to_stmt(function);
            block.push(Stmt::branch(is_left, vec![update], Vec::new(), span));
            Some(block)
        });
        let missed = self.builder.function.new_local("missed", Scalar::Bool, None);
        self.copy_bins(var, op, &[bins], Some(missed));
        let has_missed = self.privatize(missed, Expr::bool(false));
        let (mut again, own) = self.in_chunk(again);
        again.push(own);
        self.combine.push(Stmt::branch(has_missed, again, Vec::new(), span));
    }

    /// Gives each chunk a copy of these bins. With a `missed` flag, an update outside them only sets that.
    fn copy_bins(&mut self, var: VarId, op: BinaryOp, bins: &[Range], missed: Option<VarId>) {
        let (span, scalar) = (self.builder.span, wrapping(self.scalar(var)));
        let iterators =
            bins.iter().map(|_| self.builder.function.new_iterator("bin")).collect_vec();
        let subscripts = iterators.iter().map(|&own| Expr::from(own)).collect_vec();
        let mut ranges = [&[Range::exclusive(0.into(), self.rows.clone())], bins].concat();
        ranges
            .last_mut()
            .into_iter()
            .for_each(|last| last.end = last.end.clone() + PADDING_BYTES / scalar.bytes() as i64);
        let part = self.array(
            var,
            "parts",
            scalar,
            ranges,
            [vec![self.chunk.into()], subscripts.clone()].concat(),
        );
        let over_bins = |stmt| {
            let nest = iterators.iter().zip(bins).rfold(stmt, |inner, (&own, range)| {
                Stmt::for_loop(own, range.clone(), 1, vec![inner], span)
            });
            kept(nest)
        };
        self.start.push(over_bins(Stmt::assign(part.clone(), identity(op, scalar), span)));
        self.body = update::replaced(&self.body, self.builder.function, &mut |own, function| {
            let (mut block, bin) = named_bin(&own, var, function)?;
            let place = Access::new(part.var, [&part.subscripts[..1], &bin].concat());
            let update = Update { place, ..own }.to_stmt(function);
            block.push(missed.iter().fold(update, |update, &flag| {
                let note = Stmt::set(flag, Expr::bool(true), span);
                Stmt::branch(is_within(&bin[0], &bins[0]), vec![update], vec![note], span)
            }));
            Some(block)
        });
        // A bin that no iteration reached may not exist.
        let is_reached = Expr::binary(BinaryOp::Ne, Expr::Load(part.clone()), identity(op, scalar));
        let update = self.update(Access::new(var, subscripts), Form::Fold(op, Expr::Load(part)));
        self.combine.push(over_bins(Stmt::branch(is_reached, vec![update], Vec::new(), span)));
    }
}

/// If `update` is one of `var`, locals for its subscripts: the plain form names its place twice, and they may be dear.
fn named_bin(update: &Update, var: VarId, function: &mut Function) -> Option<(Block, Vec<Expr>)> {
    let mut block = Builder::new(function, update.span);
    let subscripts = (update.place.var == var).then_some(&update.place.subscripts)?.iter();
    let bin = subscripts.map(|subscript| block.define("bin", subscript.clone()).into()).collect();
    Some((block.block, bin))
}

fn is_within(bin: &Expr, bins: &Range) -> Expr {
    Expr::binary(BinaryOp::Ge, bin.clone(), bins.start.clone()).and(Expr::binary(
        BinaryOp::Lt,
        bin.clone(),
        bins.past_end(),
    ))
}

/// Ranges that hold every subscript of a histogram: its own bounds, or those of the subscripts' type or remainder.
fn bins(
    var: VarId,
    shape: &Shape,
    body: &[Stmt],
    function: &Function,
) -> Result<Vec<Range>, Refusal> {
    fn count(subscript: &Expr, function: &Function) -> Option<i64> {
        let scalar = function.type_of(subscript).scalar;
        match subscript {
            _ if scalar.is_unsigned() && scalar.bytes() <= 2 => Some(1 << (8 * scalar.bytes())),
            Expr::Cast(to, inner)
                if to.is_integer()
                    && to.bytes() >= 4
                    && !function.type_of(inner).scalar.is_float() =>
            {
                count(inner, function)
            }
            Expr::Binary(BinaryOp::Mod, _, divisor) => {
                divisor.as_int().filter(|own| (1..1 << 30).contains(own))
            }
            Expr::Binary(BinaryOp::BitAnd, _, mask) => {
                mask.as_int().filter(|own| (0..1 << 30).contains(own)).map(|mask| mask + 1)
            }
            _ => None,
        }
    }
    let updates =
        update::all(body, function).into_iter().filter(|own| own.place.var == var).collect_vec();
    let range = |(number, dim): (usize, &Dim)| {
        dim.range().cloned().or_else(|| {
            let counts: Option<Vec<_>> =
                updates.iter().map(|own| count(&own.place.subscripts[number], function)).collect();
            Some(Range::exclusive(0.into(), counts?.into_iter().max()?.into()))
        })
    };
    let ranges: Option<Vec<_>> = shape.dims.iter().enumerate().map(range).collect();
    ranges.ok_or_else(|| format!("the size of '{}' is not known", function.name_of(var)).into())
}
