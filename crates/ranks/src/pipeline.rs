//! Wavefronts: nests whose values all flow one way across the blocks.
//!
//! Running the ranks one after another is then legal. To overlap them the nest is cut into strips along another loop,
//! skewed if need be. For each strip a rank receives from those before it, computes, and sends to those after it. What
//! it reads from ranks after it is still the old value, and is fetched before the first strip.

use index_vec::IndexVec;
use itertools::Itertools;
use lxopt_ir::{Block, Expr, Stmt};
use lxopt_poly::StmtId;
use lxopt_sets::{Aff, Conj, Constraint, Set};

use crate::builder::{Builder, Solved, hull};
use crate::machine::AxisId;
use crate::mapping::End;
use crate::nest::Nest;
use crate::operands::Operands;
use crate::syntax::{ceil_div, max};
use crate::transfer::Transfer;

/// With this many strips for each rank, the ranks wait for about a ninth of the time while the pipeline fills.
const STRIPS_PER_RANK: i64 = 8;
/// A narrower strip would not repay its messages.
const NARROWEST_STRIP: i64 = 8;
/// The same for the area of a strip of a cyclic piece.
const SMALLEST_TILE: i64 = 2048;
/// The most that a strip leans, in iterations for each cell.
const STEEPEST_SKEW: i64 = 2;

/// A legal way to run a nest as a wavefront.
#[derive(Clone)]
pub(crate) struct Wavefront {
    /// The first axis along which values move, and in which direction.
    pub axis: AxisId,
    pub sign: i64,
    /// Where the sender's cell is nowhere ahead of the receiver's.
    pub upstream: Conj,
    /// For each statement, the row along which strips are cut.
    pub strips: Option<IndexVec<StmtId, Aff>>,
}

impl Builder<'_> {
    /// The wavefront of `nest`, if all its statements run on the same ranks and every dependence points one way.
    pub fn wavefront(&self, nest: &Nest) -> Solved<Option<Wavefront>> {
        let Ok(side) = nest.rows.iter().map(|rows| rows.side()).all_equal_value() else {
            return Ok(None);
        };
        if side.0.is_empty() || !nest.reductions.is_empty() {
            return Ok(None);
        }
        let (mut upstream, mut moving) = (Conj::universe(), None);
        for (position, axis) in side.picked() {
            let lead = Aff::from(End::To.cell(position)) - Aff::from(End::From.cell(position));
            let [forward, backward] = [1, -1].map(|sign: i64| {
                nest.dependences.iter().try_fold(true, |all, own| {
                    let is_private = nest.is_private(own.var);
                    let allows = |sign| nest.is_forward(own, axis, sign, &self.solver);
                    Solved::Ok(all && allows(sign)? && (!is_private || allows(-sign)?))
                })
            });
            let sign = match (forward?, backward?) {
                (true, true) => {
                    upstream.add(Constraint::zero(lead));
                    continue;
                }
                (false, false) => return Ok(None),
                _ if moving.is_some() && self.machine.axes[axis].is_cyclic() => return Ok(None),
                (true, _) => 1,
                _ => -1,
            };
            upstream.add(Constraint::ge(lead * sign, 0));
            moving = moving.or(Some((axis, sign)));
        }
        let Some((axis, sign)) = moving else { return Ok(None) };
        let depth = nest.model.statements.iter().map(|own| own.depth()).min().unwrap_or(0);
        for (skew, level) in (0..=STEEPEST_SKEW).cartesian_product(0..depth) {
            let along = |id: StmtId| nest.row(id, axis);
            let row = |id: StmtId| nest.model.forward(id, level) + along(id) * (sign * skew);
            let crosses = |id: StmtId| nest.rows[id].uses_only(|own| own != level);
            if nest.rows.indices().all(crosses) && self.may_cut(nest, &row)? {
                return Ok(Some(Wavefront {
                    axis,
                    sign,
                    upstream,
                    strips: Some(nest.rows.indices().map(row).collect()),
                }));
            }
        }
        Ok(Some(Wavefront { axis, sign, upstream, strips: None }))
    }

    /// Whether `nest` may run in strips along `row`.
    pub fn may_cut(&self, nest: &Nest, row: &impl Fn(StmtId) -> Aff) -> Solved<bool> {
        for dependence in &nest.dependences {
            let lead = dependence.lead(row);
            let claim = if nest.is_private(dependence.var) {
                Constraint::zero(lead)
            } else {
                Constraint::ge(lead, 0)
            };
            if !self.solver.implies(&dependence.relation, &claim)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The strips of `nest`. Takes the values that they pass on out of the fetches of `operands`, which write nothing back.
    pub fn pipeline(
        &mut self,
        nest: &Nest,
        wavefront: &Wavefront,
        operands: &mut Operands,
    ) -> Solved<Block> {
        let is_passed_on = |own: &Transfer, builder: &Self| {
            own.is_in_place() && nest.model.varying.contains(&builder.homes[&own.source].array)
        };
        for transfer in operands.fetches.iter_mut().flat_map(|fetch| &mut fetch.transfers) {
            if is_passed_on(transfer, self) {
                transfer.set =
                    self.solver.subtract(&transfer.set, &Set::from(wavefront.upstream.clone()))?;
            }
        }
        let (first, last) = (self.function.new_iterator("strip"), self.index("strip_end"));
        let ends = [first, last].map(|var| self.parameter(&var.into()));
        let only = |id: StmtId| match &wavefront.strips {
            Some(rows) => Conj::from_iter([
                Constraint::ge(&rows[id], &ends[0]),
                Constraint::le(&rows[id], &ends[1]),
            ]),
            None => Conj::universe(),
        };
        let mut reads = |only: &dyn Fn(StmtId) -> Conj| {
            let mut passed = Vec::new();
            for id in nest.rows.indices() {
                for transfer in self.halo_reads(nest, id, operands, &only(id))? {
                    if is_passed_on(&transfer, self) {
                        self.merge(&mut passed, transfer.within(&wavefront.upstream))?;
                    }
                }
            }
            Solved::Ok(passed)
        };
        let mut passed = reads(&only)?;
        if let Some(rows) = &wavefront.strips {
            let earlier = reads(&|id| Conj::from_iter([Constraint::lt(&rows[id], &ends[0])]))?;
            for (transfer, earlier) in passed.iter_mut().zip(earlier) {
                self.spare(transfer, &self.delivered(&earlier)?)?;
                *transfer = self.settled(transfer.clone())?;
            }
        }
        let mut body = self.half_exchange(&passed, End::To)?;
        body.extend(self.compute(nest, operands, &only, &Default::default())?);
        body.extend(self.half_exchange(&passed, End::From)?);
        let Some(rows) = &wavefront.strips else { return Ok(body) };

        let ranges =
            rows.iter().zip(&nest.model.statements).map(|(row, own)| self.range(&own.domain, row));
        let ranges: Vec<_> = ranges.try_collect()?;
        let (whole, mut block) = (hull(&ranges), Vec::new());
        let members = self.machine.axes[wavefront.axis].members.as_ref();
        let count = Expr::index(STRIPS_PER_RANK)
            * (members.map_or(&self.machine.ranks, |own| &own.count).clone() - 1)
            + 1;
        let height = self.machine.axes[wavefront.axis].piece.as_int();
        let narrowest = height.map_or(0, |height| SMALLEST_TILE / height).max(NARROWEST_STRIP);
        let width = self.constant(
            "strip_width",
            max(narrowest.into(), ceil_div(whole.extent(), count)),
            &mut block,
        );
        body.insert(0, Stmt::define(last, Expr::from(first) + width.clone() - 1, self.span));
        block.push(crate::syntax::stepped(first, whole, width, body, self.span));
        Ok(block)
    }
}
