//! Writes out the rows and vectors of a register tile, with its resident cells in locals.

use std::collections::HashMap;

use itertools::Itertools;
use lxopt_ir::{Access, Block, Expr, Loop, Span, Stmt, VarId};
use lxopt_poly::tidy;

use crate::Site;
use crate::register_tile::{Tile, tidy_subscripts, unmarked_around};
use crate::relay::{self, read_from};
use crate::survey::unconditional_loads;
use crate::tile_shape::{ascending, loop_of};
use crate::transpose::{Order, by_squares};

/// One copy of the body: a row, and a vector of lanes in it.
#[derive(Clone)]
struct Slot {
    row: Option<Expr>,
    first_lane: Option<Expr>,
    mask: Option<Expr>,
}

impl Site<'_> {
    /// The loops around the tile, with these rows of it written out.
    pub(crate) fn unrolled(
        &mut self,
        tile: &Tile,
        rows: Vec<Option<Expr>>,
        is_masked: bool,
    ) -> Block {
        let mut block = Vec::new();
        let vectors = self.vectors_of(tile, is_masked, &mut block);
        let slots = rows
            .into_iter()
            .cartesian_product(vectors)
            .map(|(row, (first_lane, mask))| Slot { row, first_lane, mask });
        let (mut body, mut storing) = (Vec::new(), Vec::new());
        for slot in slots {
            let [load, step, store] = self.slot(tile, &slot);
            block.extend(load);
            body.extend(step);
            storing.extend(store);
        }
        let mut around = tile.nest.around.iter().rev();
        if let Some(innermost) =
            around.next().map(|own| unmarked_around(own, std::mem::take(&mut body)))
        {
            let squares = (tile.lanes > 1)
                .then(|| {
                    by_squares(&innermost, tile.lanes, Order::Unknown, self.function, self.scope)
                })
                .flatten();
            body = squares.unwrap_or_else(|| vec![innermost]);
        }
        block.extend(around.fold(body, |body, outer| vec![unmarked_around(outer, body)]));
        block.extend(storing);
        // With no lane at all, not even what the lanes share may be read.
        let runs =
            tile.nest.vector().filter(|_| is_masked).and_then(|vector| self.runs(loop_of(vector)));
        runs.into_iter()
            .fold(block, |block, runs| vec![Stmt::branch(runs, block, Vec::new(), tile.span)])
    }

    /// The first lane and the mask of each vector in a row.
    fn vectors_of(
        &mut self,
        tile: &Tile,
        is_masked: bool,
        block: &mut Block,
    ) -> Vec<(Option<Expr>, Option<Expr>)> {
        let Some(vector) = tile.nest.vector() else { return vec![(None, None)] };
        let (point, (low, past)) = (tile.windows.len() - 1, ascending(loop_of(vector)));
        let starts_at_base =
            tidy(low.clone() - self.base(tile, point, 0), self.function) == Expr::index(0);
        let each = (0..tile.windows[point].width).step_by(tile.lanes).map(|offset| {
            let first = self.base(tile, point, offset);
            let (from, to) = (
                (!starts_at_base).then(|| low.clone() - first.clone()),
                past.clone() - first.clone(),
            );
            let mask = is_masked
                .then(|| self.lanes_within(from, Some(to), tile.lanes, vector, block))
                .flatten();
            (Some(first), mask)
        });
        each.collect()
    }

    /// A flag, defined in the first of `parts`, that the second sets where it stores `place` under a test.
    fn flag_store(&mut self, place: &Access, parts: &mut [Block; 3], span: Span) -> VarId {
        let is_set = self.function.new_local("is_set", lxopt_ir::Scalar::Bool, None);
        parts[0].push(Stmt::define(is_set, Expr::bool(false), span));
        lxopt_ir::walk_mut(&mut parts[1], &mut |stmt| {
            for arm in stmt.kind.blocks_mut().into_iter().filter(|arm| stores(arm, place)) {
                arm.push(Stmt::set(is_set, Expr::bool(true), span));
            }
        });
        is_set
    }

    /// One slot's loads of its resident cells, its copy of the body, and its stores.
    fn slot(&mut self, tile: &Tile, slot: &Slot) -> [Block; 3] {
        let mut parts = [Vec::new(), tile.nest.body().to_vec(), Vec::new()];
        if let [around] = tile.nest.around.as_slice() {
            parts[0] = relay::apply(&tile.relays, &mut parts[1], loop_of(around), self.function);
        }
        let body = tile.nest.body();
        let mut flags = HashMap::new();
        for place in &tile.nest.resident {
            let cell = self.function.new_local(
                self.function.name_of(place.var).to_lowercase(),
                self.function.type_of_place(place),
                None,
            );
            let (mut first, mut store) =
                (self.function.read(place), Stmt::assign(place.clone(), cell.into(), tile.span));
            if !stores(body, place) {
                // Cells share a flag only if the same arms store them.
                let mut arms = Vec::new();
                lxopt_ir::walk(body, &mut |stmt| {
                    arms.extend(stmt.kind.blocks().into_iter().map(|arm| stores(arm, place)))
                });
                let is_set = *flags
                    .entry(arms)
                    .or_insert_with(|| self.flag_store(place, &mut parts, tile.span));
                store = Stmt::branch(is_set.into(), vec![store], Vec::new(), tile.span);
                if !unconditional_loads(body).contains(place) {
                    first = Expr::zero(self.function.type_of_place(place));
                }
            }
            parts[0].push(Stmt::define(cell, first, tile.span));
            for stmt in &mut parts[1] {
                read_from(stmt, place, cell);
                stmt.replace_place(place, cell);
            }
            parts[2].push(store);
        }
        if let Some((rows, row)) = tile.nest.rows().zip(slot.row.as_ref()) {
            for stmt in parts.iter_mut().flatten() {
                stmt.substitute(&|var| (var == loop_of(rows).var).then(|| row.clone()));
                tidy_subscripts(stmt, self.function);
            }
        }
        let Some((vector, first)) = tile.nest.vector().zip(slot.first_lane.clone()) else {
            return parts;
        };
        let counted = Loop { body: parts[1].clone(), ..loop_of(vector).clone() };
        let mut widener = self.widened(&counted, first, tile.lanes, slot.mask.clone());
        parts.map(|part| widener.block(&part, None))
    }
}

/// Whether a statement of `block` itself assigns `place`.
fn stores(block: &[Stmt], place: &Access) -> bool {
    block.iter().any(|stmt| stmt.target() == Some(place))
}
