//! Runs the rows of a recurrence in two directions in vector lanes, each lane some steps behind the one before.
//!
//! In `H[i, j] = f(H[i - 1, j], H[i, j - 1])` with `j = s - 2*i`, a lane needs what it computed itself one step ago and
//! what the lane before it computed two steps ago. Both wait in short queues of vectors, and only the first row reads
//! memory. As no load then depends on a store, the stores can wait until a square of them is transposed.

use std::collections::HashMap;

use itertools::Itertools;
use lxopt_ir::{Access, Attrs, BinaryOp, Block, Expr, Loop, Span, Stmt, StmtKind, VarId, attr};
use lxopt_poly::{Dependence, Kind, Model, vars};
use lxopt_sets::{Aff, Constraint, GaveUp};

use crate::register_tile::tidy_subscripts;
use crate::relay::{at, read_from};
use crate::survey::{Walk, places, unconditional_loads};
use crate::tile_shape::{TileNest, loop_of};
use crate::transpose::{Order, by_squares};
use crate::{Site, remove_marks};

/// The most steps that a value waits.
const LONGEST_QUEUE: i64 = 4;
const FEWEST_LANES: usize = 4;

/// A load whose value the tile already has.
struct Feed {
    load: Access,
    /// The position in the body of the store that it comes from; `None` if the load itself has seen it before.
    store: Option<usize>,
    steps: i64,
    is_from_row_before: bool,
}

/// The loop over steps, and the loop over rows inside it.
#[derive(Clone, Copy)]
struct Front<'a> {
    steps: &'a Loop,
    rows: &'a Loop,
    /// For each of the two as it was written, 1 if it counts up and -1 if down.
    senses: [i64; 2],
    lanes: usize,
    span: Span,
}

impl Site<'_> {
    /// A full tile of `count` rows from `first` in vectors, if each row depends on the one before.
    pub(crate) fn wavefront(
        &mut self,
        root: &Stmt,
        nest: &TileNest,
        (first, count): (Expr, i64),
        model: &Model,
        dependences: &[Dependence],
    ) -> Result<Option<Block>, GaveUp> {
        let (&[steps], &[rows], None) = (&nest.around[..], &nest.points[..], nest.vector()) else {
            return Ok(None);
        };
        let lanes = self.lanes(nest.body()).min(count as usize);
        let senses = [steps, rows].map(|own| if loop_of(own).descends() { -1 } else { 1 });
        // Lanes count up, so rows that count down go by their negatives.
        let mut upward = loop_of(rows).clone();
        let first = if upward.descends() { Expr::index(1 - count) - first } else { first };
        for stmt in upward.body.iter_mut().filter(|_| senses[1] < 0) {
            stmt.substitute(&|var| {
                (var == loop_of(rows).var).then(|| Expr::index(-1) * var.into())
            });
            tidy_subscripts(stmt, self.function);
        }
        let front = Front { steps: loop_of(steps), rows: &upward, senses, lanes, span: root.span };
        let fills_lanes =
            lanes >= FEWEST_LANES && lanes.is_power_of_two() && count % lanes as i64 == 0;
        if !fills_lanes || !self.is_regular(front) {
            return Ok(None);
        }
        let Some(feeds) = self.feeds(front, model, dependences)? else { return Ok(None) };
        let is_transposed = |load: &Access| {
            [front.steps, front.rows]
                .iter()
                .all(|own| load.subscripts.iter().any(|at| at.mentions(own.var)))
                && feeds.iter().all(|own| own.load != *load)
        };
        // With as many squares to transpose as there are lanes, scalars are quicker.
        let squares =
            unconditional_loads(&upward.body).into_iter().unique().filter(is_transposed).count();
        if squares >= lanes
            || !feeds.iter().any(|own| own.store.is_some() && own.is_from_row_before)
        {
            return Ok(None);
        }
        let name = self.function.name_of(front.rows.var);
        self.context
            .remark(rows.span, format!("'{name}' runs in {count} vector lanes, on a wavefront"));
        let (mut block, body) = self.in_lanes(front, &feeds, first, count as usize / lanes);
        let wide = steps.with_body(body);
        let squares = by_squares(&wide, lanes, Order::Loose, self.function, self.scope);
        block.extend(squares.unwrap_or_else(|| vec![wide]));
        let mut plain = root.clone().with_attrs(Attrs::flag(attr::KEEP));
        plain.walk_mut(&mut |stmt| _ = remove_marks(stmt));
        let is_long = Expr::binary(BinaryOp::Ge, front.steps.trips(), LONGEST_QUEUE.into());
        Ok(Some(vec![Stmt::branch(is_long, block, vec![plain], root.span)]))
    }

    /// Whether the body is a straight line with one store for each array, along its rows, and reads those under no test.
    fn is_regular(&self, front: Front) -> bool {
        let body = &front.rows.body;
        let is_local = |var| lxopt_ir::declares(body, var);
        let is_simple = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Decl(_) => true,
            StmtKind::Assign(assign) => {
                let walk = |own: &Loop| {
                    Walk::of(&assign.target, own.var, self.function, self.scope, &is_local)
                };
                is_local(assign.target.var)
                    || matches!(
                        (walk(front.steps), walk(front.rows)),
                        (Walk::Forward | Walk::Backward, _)
                            | (Walk::Still, Walk::Forward | Walk::Backward)
                    )
            }
            _ => false,
        };
        let (all, always_read) = (places(body), unconditional_loads(body));
        let is_placed = |&(place, writes): &(&Access, bool)| {
            !lxopt_ir::writes(body, place.var)
                || (writes || always_read.contains(place))
                    && !place.subscripts.iter().any(|own| {
                        own.has_load() || own.any(&|node| node.named_var().is_some_and(is_local))
                    })
        };
        !front.steps.trips().has_load()
            && body.iter().all(is_simple)
            && all.iter().all(is_placed)
            && all.iter().filter(|own| own.1).map(|own| own.0.var).all_unique()
    }

    /// The loads that registers can serve; `None` unless they account for every value that passes through memory.
    fn feeds(
        &self,
        front: Front,
        model: &Model,
        dependences: &[Dependence],
    ) -> Result<Option<Vec<Feed>>, GaveUp> {
        let lead = |depth: usize| {
            (Aff::from(vars::sink_iterator(depth)) - Aff::from(vars::iterator(depth)))
                * front.senses[depth]
        };
        let is_as_far = |own: &Dependence, steps: i64, rows: i64| {
            Ok::<_, GaveUp>(
                self.solver.implies(&own.relation, &Constraint::ge(lead(0), steps))?
                    && self.solver.implies(&own.relation, &Constraint::ge(lead(1), rows))?,
            )
        };
        let body = &front.rows.body;
        let loads = unconditional_loads(body).into_iter().unique();
        let feeds = loads.filter_map(|load| self.feed(front, load)).collect_vec();
        let is_fed = |array| {
            let has_feed = |load: &Access| feeds.iter().any(|feed| feed.load == *load);
            let tidied =
                |load: &Access| at(load, front.rows.var, &front.rows.var.into(), self.function);
            let loads = places(body)
                .into_iter()
                .filter(|own| !own.1 && own.0.var == array)
                .map(|own| own.0);
            loads
                .into_group_map_by(|own| tidied(own))
                .values()
                .all(|same| same.iter().map(|own| has_feed(own)).all_equal())
        };
        for own in dependences.iter().filter(|own| !lxopt_ir::declares(body, own.var)) {
            let source = &model.statements[own.source].references[own.source_reference].place;
            let (sink, row) =
                (&model.statements[own.sink].references[own.sink_reference].place, front.rows.var);
            if own.carrier.is_none() && source == sink {
                continue;
            }
            let sink = at(sink, row, &(Expr::index(front.senses[1]) * row.into()), self.function);
            let is_sink = |feed: &&Feed| at(&feed.load, row, &row.into(), self.function) == sink;
            // Two spellings of one cell have feeds that are alike.
            let (steps, rows) = match feeds.iter().find(is_sink).filter(|_| is_fed(own.var)) {
                Some(feed) if own.kind == Kind::Flow => {
                    (feed.steps, feed.is_from_row_before.into())
                }
                None if own.kind == Kind::Flow => return Ok(None),
                _ => (0, 0),
            };
            if own.carrier == Some(1) || !is_as_far(own, steps, rows)? {
                return Ok(None);
            }
        }
        Ok(Some(feeds))
    }

    /// The nearest earlier point of the tile that had the cell of `load` in its hands.
    fn feed(&self, front: Front, load: Access) -> Option<Feed> {
        let body = &front.rows.body;
        let store = body.iter().position(|stmt| stmt.is_write_of(load.var));
        let source = store.and_then(|position| body[position].target()).unwrap_or(&load);
        let back = |place: &Access, steps: i64, rows: i64| {
            let moved = at(
                place,
                front.steps.var,
                &(Expr::from(front.steps.var) - steps * front.senses[0]),
                self.function,
            );
            at(&moved, front.rows.var, &(Expr::from(front.rows.var) - rows), self.function)
        };
        let reads = |stmt: &Stmt| places(std::slice::from_ref(stmt)).contains(&(&load, false));
        let follows_store = store.is_some_and(|store| !body[..=store].iter().any(reads));
        // Lanes that lie side by side in memory are as quick to load, and a subscript is best read as a scalar.
        let is_local = |var| lxopt_ir::declares(body, var);
        let is_worth_keeping = store.is_some()
            || load
                .subscripts
                .iter()
                .all(|own| !own.any(&|node| node.named_var().is_some_and(is_local)))
                && !places(body).iter().any(|own| own.0.subscripts.iter().any(Expr::has_load));
        let (steps, rows) = (0..=LONGEST_QUEUE)
            .cartesian_product(0..=1)
            .filter(|&(steps, rows)| match store {
                Some(_) => steps > 0 || rows == 0 && follows_store,
                None => {
                    steps > 1
                        && rows == 1
                        && is_worth_keeping
                        && back(&load, 1, 0) != back(&load, 0, 0)
                }
            })
            .find(|&(steps, rows)| back(source, steps, rows) == back(&load, 0, 0))?;
        Some(Feed { load, store, steps, is_from_row_before: rows == 1 })
    }

    /// The statements that fill the queues, and one step of this many vectors of rows.
    fn in_lanes(
        &mut self,
        front: Front,
        feeds: &[Feed],
        first: Expr,
        vectors: usize,
    ) -> (Block, Block) {
        let Front { lanes, span, .. } = front;
        let (body, read, sources) = self.with_locals(front, feeds);
        let (mut before, mut step, mut handovers) = (Vec::new(), Vec::new(), Vec::new());
        let mut earlier: Option<HashMap<VarId, VarId>> = None;
        for vector in 0..vectors {
            let rows = Loop { body: body.clone(), ..front.rows.clone() };
            let mut widener =
                self.widened(&rows, first.clone() + (vector * lanes) as i64, lanes, None);
            let mut queues = Vec::new();
            for (feed, &scalar) in feeds.iter().zip(&read) {
                let mut queue = Vec::new();
                for wait in 0..feed.steps {
                    let time = front.steps.range.start.clone() + wait * front.senses[0];
                    let cell = at(&feed.load, front.steps.var, &time, widener.function);
                    let value = widener.vector(&Expr::Load(cell), None);
                    let waiting = widener.function.new_local(
                        "waiting",
                        widener.function.type_of(&value),
                        None,
                    );
                    before.push(Stmt::define(waiting, value, span));
                    queue.push(waiting);
                }
                if let Some(&next) = queue.first() {
                    let mut value = Expr::from(next);
                    if feed.is_from_row_before && vector == 0 {
                        let border = Expr::Load(widener.place_in_lane(&feed.load, 0)).splat(lanes);
                        let picks = [lanes].into_iter().chain(1..lanes).collect();
                        value = Expr::Shuffle(Box::new(value), Box::new(border), picks);
                    }
                    let fed =
                        widener.function.new_local("fed", widener.function.type_of(&value), None);
                    step.push(Stmt::define(fed, value, span));
                    widener.vectors.insert(scalar, fed);
                }
                queues.push(queue);
            }
            step.extend(widener.block(&body, None));
            let own = widener.vectors;
            for ((feed, source), queue) in feeds.iter().zip(&sources).zip(queues) {
                let mut value = Expr::from(own[source]);
                if feed.is_from_row_before {
                    let above = earlier.as_ref().unwrap_or(&own)[source].into();
                    value = Expr::Shuffle(
                        Box::new(above),
                        Box::new(value),
                        (lanes - 1..2 * lanes - 1).collect(),
                    );
                }
                let values = queue.iter().skip(1).map(|&next| Expr::from(next)).chain([value]);
                handovers.extend(
                    queue.iter().zip(values).map(|(&slot, value)| Stmt::set(slot, value, span)),
                );
            }
            earlier = Some(own);
        }
        step.append(&mut handovers);
        (before, step)
    }

    /// The body with a scalar for each fed load and each stored value; and for each feed, its scalar and its source's.
    fn with_locals(&mut self, front: Front, feeds: &[Feed]) -> (Block, Vec<VarId>, Vec<VarId>) {
        let (mut body, mut stored) = (Vec::new(), HashMap::<usize, VarId>::new());
        for (position, stmt) in front.rows.body.iter().enumerate() {
            let mut stmt = stmt.clone();
            for (&store, &cell) in &stored {
                front.rows.body[store]
                    .target()
                    .into_iter()
                    .for_each(|place| read_from(&mut stmt, place, cell));
            }
            if let StmtKind::Assign(assign) = &mut stmt.kind
                && self.function.is_array(assign.target.var)
            {
                let cell =
                    self.function.new_local("cell", self.function.type_of(&assign.value), None);
                body.push(Stmt::define(
                    cell,
                    std::mem::replace(&mut assign.value, cell.into()),
                    front.span,
                ));
                stored.insert(position, cell);
            }
            body.push(stmt);
        }
        let (mut read, mut sources) = (Vec::new(), Vec::new());
        for feed in feeds {
            let source = feed.store.map(|position| stored[&position]);
            let scalar = source.filter(|_| feed.steps == 0).unwrap_or_else(|| {
                self.function.new_local("fed", self.function.type_of_place(&feed.load), None)
            });
            body.iter_mut().for_each(|stmt| read_from(stmt, &feed.load, scalar));
            read.push(scalar);
            sources.push(source.unwrap_or(scalar));
        }
        (body, read, sources)
    }
}
