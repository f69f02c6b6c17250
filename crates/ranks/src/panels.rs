//! Blocks a factorization along a cyclic axis, as ScaLAPACK does, but with a blocking that is free of the distribution.
//!
//! In elimination, step `k` sends column `k` to the columns after it. An update by step `k` can wait for as long as its
//! column is not sent and no later step touches it. So the steps run on three scales:
//!
//! - a *panel* is one cyclic piece. Its owner runs its steps on its own columns, and sends them in one message;
//! - a *band* has a panel or a few for each rank. It first takes all earlier steps of its group, and then each of its panels;
//! - a *group* has about [`GROUP`] steps, whose columns every rank keeps. The columns after it take all of them at once.
//!
//! The bytes are those of single steps, and nearly all the work is in deep products, which later passes tile.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{Access, Block, Dim, Expr, Range, Shape, Stmt, VarId};
use lxopt_poly::{Kind, StmtId, vars};
use lxopt_sets::{Aff, Conj, Constraint, Set, ceil_div};

use crate::builder::{Builder, Solved};
use crate::compute::Window;
use crate::machine::{AxisId, Seat};
use crate::mapping::End;
use crate::nest::Nest;
use crate::operands::{Operands, Room, Site};
use crate::storage::{Packing, intersection};
use crate::syntax::{div, equal, kept, max, min, stepped, when};
use crate::transfer::Transfer;

/// The steps of a group: deep enough for a register tile to repay its loads and stores.
const GROUP: i64 = 128;
/// Each rank has at least this many cells of a band, which is the width of a register tile.
const BAND: i64 = 8;

/// A loop whose steps each send one cell's final values to the cells after it.
pub(crate) struct Factorization {
    axis: AxisId,
    piece: i64,
    /// The cell that a step sends, over its iterator.
    pivot: Aff,
    /// The references that read that cell, by array.
    readers: IndexMap<VarId, Vec<Site>>,
    /// Where the others find their operands.
    pub operands: Operands,
}

/// The cells from the first to before the second.
type Cells<'a> = (&'a Aff, Option<&'a Aff>);

impl Factorization {
    pub fn group(&self) -> i64 {
        ceil_div(GROUP, self.piece) * self.piece
    }

    /// The instances of some steps on some cells.
    fn part(&self, nest: &Nest, id: StmtId, steps: Cells, cells: Cells) -> Conj {
        let between = |value: &Aff, (first, end): Cells| {
            [Constraint::ge(value, first)]
                .into_iter()
                .chain(end.map(|end| Constraint::lt(value, end)))
        };
        between(&self.pivot, steps).chain(between(&nest.row(id, self.axis), cells)).collect()
    }

    /// Its operands, when the readers of each array find the pivots in `storage`.
    fn with_storage(&self, nest: &Nest, storage: &IndexMap<VarId, VarId>) -> Operands {
        let mut operands = self.operands.clone();
        for (array, sites) in &self.readers {
            sites.iter().for_each(|&site| operands.store(nest, site, storage[array]));
        }
        operands
    }
}

impl Builder<'_> {
    /// The loop `stmt` as a factorization, if it is one.
    pub fn factorization(&mut self, stmt: &Stmt, nest: &Nest) -> Solved<Option<Factorization>> {
        let is_plain = stmt.as_loop().is_some_and(|own| own.step.as_int() == Some(1))
            && nest.reductions.is_empty()
            && nest.model.depth() > 0;
        let side = nest.rows.iter().map(|rows| rows.side().0).all_equal_value();
        let (true, Ok(&[(axis, true)])) = (is_plain, side.as_deref()) else { return Ok(None) };
        let Some(piece) = self.machine.axes[axis].cyclic_piece() else { return Ok(None) };
        let (mut readers, mut pivots, mut own) =
            (IndexMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
        for site in nest.sites() {
            let reference = nest.reference(site);
            if !nest.model.varying.contains(&reference.place.var) {
                continue;
            }
            let owner =
                self.homes[&nest.homes[&reference.place.var]].mapping.at(&reference.subscripts);
            match owner.as_ref().map(|owner| (&owner.axes[..], &owner.cells[..])) {
                _ if owner.as_ref() == Some(&nest.rows[site.0]) => own.push(site),
                Some((&[along], [Some(cell)])) if along == axis && !reference.writes => {
                    readers.entry(reference.place.var).or_default().push(site);
                    pivots.push(cell.clone());
                }
                _ => return Ok(None),
            }
        }
        let is_step = |pivot: &Aff| {
            (pivot - Aff::from(vars::iterator(0))).vars().into_iter().all(vars::is_parameter)
        };
        let Some(pivot) = pivots.into_iter().all_equal_value().ok().filter(is_step) else {
            return Ok(None);
        };
        if !self.may_wait(nest, axis, &pivot)? {
            return Ok(None);
        }
        let mut operands =
            self.operands_where(nest, |array| !nest.model.varying.contains(&array))?;
        for site in own {
            operands.store(nest, site, nest.homes[&nest.reference(site).place.var]);
        }
        Ok(Some(Factorization { axis, piece, pivot, readers, operands }))
    }

    /// Whether no step touches the cells before its pivot, or changes what it has sent, or shares a temporary with another.
    fn may_wait(&self, nest: &Nest, axis: AxisId, pivot: &Aff) -> Solved<bool> {
        for (id, statement) in nest.model.statements.iter_enumerated() {
            let is_ahead = Conj::from_iter([Constraint::ge(nest.row(id, axis), pivot)]);
            if !self.solver.is_subset(&statement.domain, &is_ahead.into())? {
                return Ok(false);
            }
        }
        for dependence in &nest.dependences {
            let must_stay =
                dependence.kind != Kind::Flow || !nest.homes.contains_key(&dependence.var);
            let stays = Constraint::zero(dependence.lead(&|id| nest.row(id, axis)));
            if must_stay && !self.solver.implies(&dependence.relation, &stays)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The loop over the groups of `plan`.
    pub fn groups_of_steps(&mut self, nest: &Nest, plan: &Factorization) -> Solved<Stmt> {
        let (axis, group) =
            (self.machine.axes[plan.axis].clone(), self.function.new_iterator("group"));
        let start =
            self.parameter(&axis.spread.origin) + self.parameter(&group.into()) * plan.group();
        let end = &start + plan.group();
        let (mut body, mut buffers) = (Vec::new(), IndexMap::new());
        for (&array, sites) in &plan.readers {
            let (buffer, mut needed) =
                (self.new_storage(array, "panels", Vec::new()), Set::empty());
            for &site in sites {
                let steps = plan.part(nest, site.0, (&start, Some(&end)), (&start, None));
                needed = needed.union(&self.touched(nest, site, &steps.into())?);
            }
            body.extend(self.declare_buffer(&Room { buffer, home: nest.homes[&array], needed })?);
            buffers.insert(array, buffer);
        }
        let operands = plan.with_storage(nest, &buffers);
        let update = |this: &mut Self, steps: Cells, cells: Cells| {
            this.compute(nest, &operands, &|id| plan.part(nest, id, steps, cells), &Window::new())
        };

        let (band, mut in_band) = (self.function.new_iterator("band"), Vec::new());
        let width = Expr::index(ceil_div(BAND, plan.piece) * plan.piece) * axis.processors.clone();
        let band_end = self.constant(
            "band_end",
            min(Expr::from(band) + width.clone(), self.expr(&end)),
            &mut in_band,
        );
        let (band_start, after_band) = (self.parameter(&band.into()), self.parameter(&band_end));
        in_band.extend(update(
            self,
            (&start, Some(&band_start)),
            (&band_start, Some(&after_band)),
        )?);

        let panel = self.function.new_iterator("panel");
        let first =
            self.parameter(&axis.spread.origin) + self.parameter(&panel.into()) * plan.piece;
        let after_panel = &first + plan.piece;
        let mut in_panel = self.panel(nest, plan, panel, &first, &buffers)?;
        in_panel.extend(update(
            self,
            (&first, Some(&after_panel)),
            (&after_panel, Some(&after_band)),
        )?);

        let steps =
            nest.model.statements.iter().fold(Set::empty(), |all, own| all.union(&own.domain));
        let steps =
            self.range(&self.project(&steps, |var| vars::depth_of(var) > Some(0))?, &plan.pivot)?;
        let panels = Range::inclusive(
            axis.piece_of(max(band.into(), steps.start.clone())),
            axis.piece_of(min(band_end - 1, steps.end.clone())),
        );
        in_band.push(Stmt::for_loop(panel, panels, 1, in_panel, self.span));
        body.push(stepped(
            band,
            Range::exclusive(self.expr(&start), self.expr(&end)),
            width,
            in_band,
            self.span,
        ));
        body.extend(self.rest_of_group(nest, plan, &operands, &start, &end)?);
        let [first, last] = [steps.start, steps.end]
            .map(|step| div(step - axis.spread.origin.clone(), plan.group().into()));
        Ok(Stmt::for_loop(group, Range::inclusive(first, last), 1, body, self.span))
    }

    /// The steps from `start` to `end` on the cells after them. The group's own rows feed each other, so they run
    /// first where that is legal, and leave a plain product.
    fn rest_of_group(
        &mut self,
        nest: &Nest,
        plan: &Factorization,
        operands: &Operands,
        start: &Aff,
        end: &Aff,
    ) -> Solved<Block> {
        let all = |id| plan.part(nest, id, (start, Some(end)), (end, None));
        let across = |id: StmtId| {
            let statement = &nest.model.statements[id];
            let target =
                statement.references.iter().find(|own| own.writes && !statement.is_compound());
            let mut subscripts = target.into_iter().flat_map(|own| own.subscripts.iter().flatten());
            let other =
                subscripts.find(|&own| (own - nest.row(id, plan.axis)).as_constant().is_none());
            plan.pivot.replace(vars::iterator(0), other.unwrap_or(&Aff::default()))
        };
        if !self.may_cut(nest, &across)? {
            return self.compute(nest, operands, &all, &Window::new());
        }
        let mut half = |side: fn(Aff, Aff) -> Constraint| {
            self.compute(
                nest,
                operands,
                &|id| all(id).with(side(across(id), end.clone())),
                &Window::new(),
            )
        };
        Ok([half(Constraint::lt)?, half(Constraint::ge)?].concat())
    }

    /// Runs the steps of the piece numbered `panel`, from the cell `first`, on its owner, and sends it to `buffers`.
    fn panel(
        &mut self,
        nest: &Nest,
        plan: &Factorization,
        panel: VarId,
        first: &Aff,
        buffers: &IndexMap<VarId, VarId>,
    ) -> Solved<Block> {
        let (axis, end) = (self.machine.axes[plan.axis].clone(), first + plan.piece);
        // Within a piece a slot is a fixed distance from its cell. Views with plain subscripts stand for that.
        let views: IndexMap<_, _> = buffers
            .keys()
            .map(|&array| (array, self.new_storage(array, "view", Vec::new())))
            .collect();
        let mut operands = plan.operands.clone();
        for site in nest.sites() {
            views
                .get(&nest.reference(site).place.var)
                .into_iter()
                .for_each(|&view| operands.store(nest, site, view));
        }
        let steps = (first, Some(&end));
        let seat = Seat { lo: self.expr(first), hi: self.expr(&(&end - 1)), ..axis.me.clone() };
        let is_mine = equal(axis.owner_of_piece(panel.into()), seat.coordinate.clone());
        let mut own = self.compute(
            nest,
            &operands,
            &|id| plan.part(nest, id, steps, steps),
            &Window::from([(plan.axis, seat)]),
        )?;
        for (&array, &view) in &views {
            own = self.on_transposed(nest, plan, [array, view], first, own)?;
        }
        let (mut transfers, mut block) = (Vec::new(), Vec::new());
        for (array, sites) in &plan.readers {
            for &site in sites {
                let later = plan.part(nest, site.0, steps, (&end, None));
                let mut transfer =
                    self.transfer(nest, site, buffers[array], End::To, &later.into())?;
                transfer.source = views[array];
                if !self.is_empty(&transfer.set)? {
                    self.merge(&mut transfers, transfer)?;
                }
            }
        }
        let transfers = self.split_at_corner(transfers, nest, plan, &end)?;
        let shift =
            self.constant("shift", axis.slot(self.expr(first)) - self.expr(first), &mut block);
        block.extend(when(is_mine, own, self.span));
        block.extend(self.exchange(&transfers, Vec::new())?);
        for (array, &view) in &views {
            let home = nest.homes[array];
            for stmt in &mut block {
                stmt.rewrite_places(view, &|place| {
                    place.var = home;
                    for packing in &self.packings[&home] {
                        let subscript = &mut place.subscripts[packing.dimension];
                        *subscript = self.cell_at(packing, subscript) + shift.clone();
                    }
                });
            }
        }
        Ok(block)
    }

    /// Parts the triangle at the head of a panel from the rectangle after it, which is counted and packed faster alone.
    fn split_at_corner(
        &self,
        transfers: Vec<Transfer>,
        nest: &Nest,
        plan: &Factorization,
        end: &Aff,
    ) -> Solved<Vec<Transfer>> {
        let mut parts = Vec::new();
        for transfer in transfers {
            let is_packed = |dimension| {
                let homes = plan.readers.keys().map(|array| &self.packings[&nest.homes[array]]);
                homes.flatten().any(|own| own.dimension == dimension)
            };
            let rank = self.function.vars[transfer.target].rank.unwrap_or(0);
            let Some(dimension) = (0..rank).find(|&own| !is_packed(own)) else {
                parts.push(transfer);
                continue;
            };
            let across = plan.pivot.replace(vars::iterator(0), &vars::subscript(dimension).into());
            for side in [Constraint::lt(&across, end), Constraint::ge(&across, end)] {
                let part = transfer.within(&Conj::from_iter([side]));
                parts.extend((!self.is_empty(&part.set)?).then_some(part));
            }
        }
        Ok(parts)
    }

    /// `body`, which runs the panel from the cell `first`, on a transposed copy of `view` if that is a few columns of a
    /// matrix. Its long side is then contiguous, and can run in vectors.
    fn on_transposed(
        &mut self,
        nest: &Nest,
        plan: &Factorization,
        [array, view]: [VarId; 2],
        first: &Aff,
        mut body: Block,
    ) -> Solved<Block> {
        let (home, end) = (nest.homes[&array], first + plan.piece);
        let whole = self.homes[&home].ranges.clone();
        let (2, [Packing { dimension: 1, cell, .. }]) = (whole.len(), &self.packings[&home][..])
        else {
            return Ok(body);
        };
        let piece = Conj::from_iter([Constraint::ge(cell, first), Constraint::lt(cell, &end)]);
        let (steps, mut touched) = ((first, Some(&end)), Set::empty());
        for site in nest.sites().filter(|&site| nest.reference(site).place.var == array) {
            touched = touched.union(&self.touched(
                nest,
                site,
                &plan.part(nest, site.0, steps, steps).into(),
            )?);
        }
        let rows = intersection(&whole[0], &self.range(&touched, &vars::subscript(0).into())?);
        let columns =
            intersection(&whole[1], &self.range(&piece.into(), &vars::subscript(1).into())?);
        let (copy, span, mut block) =
            (self.new_storage(array, "panel", Vec::new()), self.span, Vec::new());
        let [rows, columns] = [rows, columns].map(|own| {
            Range::exclusive(
                self.constant("panel_from", own.start, &mut block),
                self.constant("panel_to", own.end, &mut block),
            )
        });
        let dims = vec![Dim::Range(columns.clone()), Dim::Range(rows.clone())];
        block.push(Stmt::declare_uninit(copy, Some(Shape { dims, ..Shape::default() }), span));
        let transpose = |place: &mut Access| {
            place.var = copy;
            place.subscripts.reverse();
        };
        body.iter_mut().for_each(|stmt| stmt.rewrite_places(view, &transpose));
        let [fill, empty] = [true, false].map(|fills| {
            let [row, column] = ["row", "column"].map(|name| self.function.new_iterator(name));
            let mut ends = [
                Access::new(view, vec![row.into(), column.into()]),
                Access::new(copy, vec![column.into(), row.into()]),
            ];
            if fills {
                ends.reverse();
            }
            let [to, from] = ends;
            let each = Stmt::for_loop(
                column,
                columns.clone(),
                1,
                vec![Stmt::assign(to, Expr::Load(from), span)],
                span,
            );
            kept(vec![Stmt::for_loop(row, rows.clone(), 1, vec![each], span)], span)
        });
        Ok([block, fill, body, empty].concat())
    }
}
