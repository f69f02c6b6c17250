//! Finds what a register tile may keep in registers, and the forms in which to write it out.
//!
//! A run-time test picks one of three forms: the full tile; all its rows with masked lanes; or a few rows at a time.

use itertools::Itertools;
use lxopt_ir::{Access, BinaryOp, Block, Expr, Loop, Range, Span, Stmt, StmtKind, attr};
use lxopt_poly::{Dependence, Model, gap, tidy, vars};
use lxopt_sets::{Conj, GaveUp};

use crate::relay::Relay;
use crate::stream::{Length, MASKED_VECTOR_BYTES};
use crate::survey::{obstacle, places};
use crate::tile_shape::{
    TileNest, Window, ascending, fullness, iterations, loop_of, stores_under_test, window,
};
use crate::{Site, remove_marks};

/// What has been found out about a tile nest.
pub(crate) struct Tile<'a> {
    pub nest: TileNest<'a>,
    model: Model,
    pub windows: Vec<Window>,
    pub relays: Vec<Relay>,
    pub lanes: usize,
    pub span: Span,
}

impl Site<'_> {
    /// The register tile that starts at `root`, if one does.
    pub(crate) fn register_tile(&mut self, root: &Stmt) -> Result<Option<Block>, GaveUp> {
        let Some(mut nest) = TileNest::at(root) else { return Ok(None) };
        let mut model = self.model(root);
        let Some(domain) = iterations(&nest, &mut model, self.function) else { return Ok(None) };
        let lanes = if nest.vector().is_some() { self.lanes(nest.body()) } else { 1 };
        let mut windows = Vec::new();
        for (number, point) in nest.points.iter().enumerate() {
            let most = point.attrs.int(attr::JAM).unwrap_or(1).min(64)
                * if point.attrs.has(attr::VECTOR) { lanes as i64 } else { 1 };
            let Some(own) =
                window(&domain, &model.context, nest.around.len() + number, most, &self.solver)?
            else {
                return Ok(None);
            };
            windows.push(own);
        }
        let dependences = model.dependences(&self.solver)?;
        if let Some(vector) = nest.vector() {
            let depth = nest.around.len() + nest.points.len() - 1;
            if lanes == 1
                || obstacle(nest.body(), loop_of(vector).var).is_some()
                || dependences.iter().any(|own| own.carrier == Some(depth))
            {
                return Ok(None);
            }
        }
        let depth = nest.around.len() + nest.points.len();
        let mut resident = Vec::new();
        for place in nest.resident.drain(..).filter(|place| !root.pins(place.var)) {
            resident
                .extend(self.is_alone(&place, &model, nest.around.len()..depth)?.then_some(place));
        }
        nest.resident = resident;
        let relays = self.relays(&nest, &model, &dependences)?;
        let tile = Tile { nest, model, windows, relays, lanes, span: root.span };
        self.versions(&tile, &domain, &dependences, root)
    }

    /// Whether each point of the tile has `place` to itself, under that one spelling and in every iteration.
    fn is_alone(
        &self,
        place: &Access,
        model: &Model,
        points: std::ops::Range<usize>,
    ) -> Result<bool, GaveUp> {
        let all = model
            .statements
            .iter_enumerated()
            .flat_map(|(id, statement)| statement.references.iter().map(move |own| (id, own)));
        let same_array = all.filter(|(_, own)| own.place.var == place.var).collect_vec();
        let is_certain = |(id, own): &&(lxopt_poly::StmtId, &lxopt_poly::Reference)| {
            own.place == *place
                && own.writes
                && own.is_exact
                && !model.statements[*id].is_compound()
        };
        let writes = same_array.iter().filter(|own| own.1.writes && own.1.place == *place);
        let is_tested = |(id, own): &&(lxopt_poly::StmtId, &lxopt_poly::Reference)| {
            stores_under_test(&model.statements[*id].stmt).contains(&place)
                && own.subscripts.iter().all(Option::is_some)
                && own.guard.constraints().is_empty()
        };
        let Some(&write) = same_array
            .iter()
            .find(is_certain)
            .or_else(|| writes.exactly_one().ok().filter(is_tested))
        else {
            return Ok(false);
        };
        for &other in &same_array {
            for pairs in model.conflicts(write, other) {
                let same_point = points.clone().map(|depth| {
                    lxopt_sets::Constraint::equal(vars::iterator(depth), vars::sink_iterator(depth))
                });
                let tests = if other.1.place == *place {
                    same_point.collect_vec()
                } else {
                    vec![lxopt_sets::Constraint::lt(0, 0)]
                };
                for test in &tests {
                    if !self.solver.implies(&pairs, test)? {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    fn versions(
        &mut self,
        tile: &Tile,
        domain: &Conj,
        dependences: &[Dependence],
        root: &Stmt,
    ) -> Result<Option<Block>, GaveUp> {
        let (nest, model) = (&tile.nest, &tile.model);
        let mentions = |stmt: &Stmt, loops: &[&Stmt]| {
            stmt.kind
                .exprs()
                .iter()
                .any(|bound| loops.iter().any(|outer| bound.mentions(loop_of(outer).var)))
        };
        let is_box = !nest.around.iter().any(|outer| mentions(outer, &nest.around));
        let keeps_cells = !nest.resident.is_empty() || !tile.relays.is_empty();
        let is_steady =
            keeps_cells && !nest.points.iter().any(|point| mentions(point, &nest.around));
        if !is_box {
            return Ok(None);
        }
        let full = fullness(domain, nest.around.len(), &tile.windows).unwrap_or_else(Conj::empty);
        let full = self.solver.gist(&full, &model.context)?;
        let lanes_fill = tile.windows.last().is_some_and(|own| own.width % tile.lanes as i64 == 0);
        let mut arms = Vec::new();
        if !full.plain_is_empty() && lanes_fill {
            let rows = (self.base(tile, 0, 0), tile.windows[0].width);
            let arm = match self.wavefront(root, nest, rows, model, dependences)? {
                Some(wavefront) => wavefront,
                None => self.unrolled(tile, self.rows_of(tile), false),
            };
            arms.push((full.clone(), arm));
        }
        let is_always_full = lanes_fill && full.constraints().is_empty();
        let narrower = match is_steady && !is_always_full {
            true => self.narrower_tiles(tile, dependences)?,
            false => None,
        };
        let masks =
            is_steady && narrower.is_none() && (tile.lanes == 1 || self.has_masks_for(nest.body()));
        if masks && nest.vector().is_some() && !is_always_full {
            let rows = nest.rows().into_iter().collect_vec();
            let without_lanes: Conj = domain
                .constraints()
                .iter()
                .filter(|own| !own.involves(vars::iterator(nest.around.len() + rows.len())))
                .cloned()
                .collect();
            if let Some(all_rows) = fullness(&without_lanes, nest.around.len(), &tile.windows)
                .filter(|_| !mentions(nest.points[rows.len()], &rows))
            {
                let all_rows = self.solver.gist(&all_rows, &model.context)?;
                if !all_rows.plain_is_empty() && (all_rows != full || !lanes_fill) {
                    arms.push((all_rows, self.unrolled(tile, self.rows_of(tile), true)));
                }
            }
        }
        if let (Some(rows), Some(vector)) = (nest.rows(), nest.vector())
            && is_steady
            && lanes_fill
            && !is_always_full
            && !self.has_masks_for(nest.body())
            && !mentions(vector, &[rows])
            && self.are_apart(dependences, nest.around.len())?
        {
            let row = vars::iterator(nest.around.len());
            let without_rows: Conj =
                domain.constraints().iter().filter(|own| !own.involves(row)).cloned().collect();
            if let Some(all_lanes) = fullness(&without_rows, nest.around.len(), &tile.windows) {
                arms.push((
                    self.solver.gist(&all_lanes, &model.context)?,
                    self.fewer_rows(tile, rows, false),
                ));
            }
        }
        let rest = match nest.rows() {
            _ if arms.last().is_some_and(|arm| arm.0.constraints().is_empty()) => Vec::new(),
            _ if let Some(narrower) = narrower => narrower,
            Some(rows) if masks && self.are_apart(dependences, nest.around.len())? => {
                self.fewer_rows(tile, rows, true)
            }
            _ => self.rolled(tile, root),
        };
        let test = |conj: &Conj| {
            model.symbols.test(conj, &|_| unreachable!("a tile's test has only parameters"))
        };
        let choice = arms.into_iter().rfold(rest, |rest, (when, arm)| {
            if when.constraints().is_empty() {
                arm
            } else {
                vec![Stmt::branch(test(&when), arm, rest, tile.span)]
            }
        });
        // Resident cells may be touched only if the loops around them run at all.
        let runs = nest
            .around
            .iter()
            .filter(|_| keeps_cells)
            .filter_map(|outer| self.runs(loop_of(outer)))
            .collect_vec();
        Ok(Some(
            Expr::chain(BinaryOp::And, runs).into_iter().fold(choice, |choice, runs| {
                vec![Stmt::branch(runs, choice, Vec::new(), tile.span)]
            }),
        ))
    }

    /// A partial tile as tiles of four rows, two and one. One row alone has too few sums to hide their latency.
    fn fewer_rows(&mut self, tile: &Tile, rows: &Stmt, is_masked: bool) -> Block {
        let (counted, mut block) = (loop_of(rows), Vec::new());
        let (mut first, past) = ascending(counted);
        let is_box = tile
            .nest
            .vector()
            .is_some_and(|own| !own.kind.exprs().iter().any(|bound| bound.mentions(counted.var)));
        // The many corners of a pipeline's triangles would double its code, for a small share of its work.
        let is_in_pipeline = self.scope.loops.iter().any(|own| own.attrs.has(attr::PIPELINE));
        let is_worthwhile = is_box
            && !is_in_pipeline
            && tile.relays.is_empty()
            && tile.windows[1].width <= 3 * tile.lanes as i64;
        for count in
            [4, 2].into_iter().filter(|&count| is_worthwhile && count < tile.windows[0].width)
        {
            first = self.named("row", first, rows, &mut block);
            let fits = Expr::binary(BinaryOp::Le, first.clone() + count, past.clone());
            let some = self.unrolled(
                tile,
                (0..count).map(|row| Some(first.clone() + row)).collect(),
                is_masked,
            );
            block.push(Stmt::branch(fits.clone(), some, Vec::new(), tile.span));
            first = Expr::select(fits, first.clone() + count, first);
        }
        let row = self.unrolled(tile, vec![Some(counted.var.into())], is_masked);
        block.push(Stmt::for_loop(counted.var, Range::exclusive(first, past), 1, row, rows.span));
        block
    }

    /// Whether the target has masked accesses for the elements of all the arrays in `body`.
    fn has_masks_for(&self, body: &[Stmt]) -> bool {
        self.context.settings.target.vector_bytes >= MASKED_VECTOR_BYTES
            || places(body).iter().all(|own| self.function.vars[own.0.var].ty.scalar.bytes() >= 4)
    }

    /// A partial tile of many vectors as a loop over tiles of fewer, since a short extent would leave most of them idle.
    fn narrower_tiles(
        &mut self,
        tile: &Tile,
        dependences: &[Dependence],
    ) -> Result<Option<Block>, GaveUp> {
        let (nest, lanes) = (&tile.nest, tile.lanes as i64);
        let (Some(vector), Some(window)) = (nest.vector(), tile.windows.last()) else {
            return Ok(None);
        };
        let vectors = match window.width / lanes {
            4.. => 2,
            2.. if !self.has_masks_for(nest.body()) => 1,
            _ => return Ok(None),
        };
        let (low, past) = ascending(loop_of(vector));
        let follows_rows = nest
            .rows()
            .is_some_and(|rows| [&low, &past].iter().any(|own| own.mentions(loop_of(rows).var)));
        if follows_rows
            || !self.are_apart(dependences, nest.around.len() + nest.points.len() - 1)?
        {
            return Ok(None);
        }
        let first =
            self.function.new_iterator(self.function.name_of(loop_of(vector).var).to_string());
        let end = Expr::binary(BinaryOp::Min, Expr::from(first) + vectors * lanes, past.clone());
        let range = Range::exclusive(first.into(), end);
        let mut inner =
            Stmt::for_loop(loop_of(vector).var, range, 1, nest.body().to_vec(), vector.span)
                .with_attrs(vector.attrs.clone());
        inner.attrs.set_expr(attr::JAM, vectors);
        let root = nest
            .around
            .iter()
            .copied()
            .chain(nest.rows())
            .rfold(inner, |inner, outer| outer.with_body(vec![inner]));
        let each = |body| {
            Stmt::for_loop(
                first,
                Range::exclusive(low.clone(), past.clone()),
                vectors * lanes,
                body,
                tile.span,
            )
        };
        let (function, context) = (&mut *self.function, self.context);
        let body = self.scope.clone().within(&each(Vec::new()), 0, |scope| {
            Site::new(function, scope, context).register_tile(&root)
        })?;
        Ok(body.map(|body| vec![each(body)]))
    }

    /// Whether no dependence joins different values of the iterator at `depth`.
    fn are_apart(&self, dependences: &[Dependence], depth: usize) -> Result<bool, GaveUp> {
        let same_row =
            lxopt_sets::Constraint::equal(vars::iterator(depth), vars::sink_iterator(depth));
        dependences
            .iter()
            .try_fold(true, |all, own| Ok(all && self.solver.implies(&own.relation, &same_row)?))
    }

    /// The test that a loop has an iteration; `None` if it always has.
    pub(crate) fn runs(&self, counted: &Loop) -> Option<Expr> {
        let (low, past) = ascending(counted);
        (gap(&low, &past, self.function) < Some(1)).then(|| Expr::binary(BinaryOp::Lt, low, past))
    }

    pub(crate) fn base(&self, tile: &Tile, point: usize, offset: i64) -> Expr {
        tile.model.symbols.expr(&(&tile.windows[point].base + offset), &|_| {
            unreachable!("a window has only parameters")
        })
    }

    /// The value of each row, in the order in which they run.
    fn rows_of(&self, tile: &Tile) -> Vec<Option<Expr>> {
        let Some(rows) = tile.nest.rows() else { return vec![None] };
        let mut values =
            (0..tile.windows[0].width).map(|row| Some(self.base(tile, 0, row))).collect_vec();
        if loop_of(rows).descends() {
            values.reverse();
        }
        values
    }

    /// The nest as it was, with its lanes as a plain stream.
    fn rolled(&mut self, tile: &Tile, root: &Stmt) -> Block {
        let (nest, mut plain) = (&tile.nest, root.clone());
        let is_wide = tile
            .windows
            .last()
            .is_some_and(|own| own.width > 2 * tile.lanes as i64 || tile.lanes > 4);
        plain.walk_mut(&mut |stmt| _ = remove_marks(stmt));
        let Some(vector) =
            nest.vector().filter(|own| is_wide && self.refusal(loop_of(own)).is_none())
        else {
            return vec![plain];
        };
        let outer = nest.around.iter().copied().chain(nest.rows());
        outer.rfold(self.stream(vector, loop_of(vector), Length::Short), |body, outer| {
            vec![unmarked_around(outer, body)]
        })
    }
}

pub(crate) fn unmarked_around(outer: &Stmt, body: Block) -> Stmt {
    let mut stmt = outer.with_body(body);
    remove_marks(&mut stmt);
    stmt
}

pub(crate) fn tidy_subscripts(stmt: &mut Stmt, function: &lxopt_ir::Function) {
    let tidy_all = |place: &mut Access| {
        place
            .subscripts
            .iter_mut()
            .for_each(|subscript| *subscript = tidy(subscript.clone(), function))
    };
    stmt.rewrite_exprs(&mut |expr| {
        if let Expr::Load(place) = expr {
            tidy_all(place);
        }
    });
    if let StmtKind::Assign(assign) = &mut stmt.kind {
        tidy_all(&mut assign.target);
    }
}
