//! A loop of any length as a loop over vectors and a remainder.

use lxopt_ir::{
    Access, Assign, Attrs, BinaryOp, Block, Expr, Function, Loop, Range, Scalar, Span, Stmt, attr,
    declares,
};
use lxopt_nest::Work;
use lxopt_poly::{Model, Scope, are_apart, most_trips, tidy};
use lxopt_sets::GaveUp;

use crate::Site;
use crate::braid::{LONG_CHAIN, braided, chain_length};
use crate::fields::whole_elements;
use crate::survey::{Walk, final_stores, inputs, obstacle, places, unconditional_loads};
use crate::tile_shape::ascending;
use crate::widen::Widener;
use crate::windows::Sliding;

/// Targets with vectors this wide have masks that cost nothing.
pub(crate) const MASKED_VECTOR_BYTES: usize = 64;

/// A loop of fewer vectors than this does not repay aligning its stores.
const SHORT_LOOP: i64 = 16;

/// A C compiler writes out a loop of this many iterations.
const FEW_TRIPS: i64 = 7;

/// What is known of how long a loop runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Length {
    Short,
    Unknown,
}

/// A body with at most this many accesses runs [`UNROLLED`] vectors in each iteration.
const LIGHT_BODY: usize = 6;
const UNROLLED: i64 = 4;

impl Site<'_> {
    /// The loop in vectors, if that is legal and pays; otherwise a remark.
    pub(crate) fn checked_stream(&mut self, stmt: &Stmt) -> Result<Option<Block>, GaveUp> {
        let Some(counted) = stmt.as_loop() else { return Ok(None) };
        if counted.body.iter().any(|inner| {
            inner.any(&|own| {
                own.target().is_some_and(|target| self.function.type_of_place(target).is_vector())
            })
        }) {
            return Ok(None);
        }
        let verdict = match self.refusal(counted) {
            Some(reason) => Err(reason.to_string()),
            None if self.is_under_a_vector(counted) => {
                Err("its few iterations fill no vector".into())
            }
            None => self.order_needed(stmt, counted)?,
        };
        let name = self.function.name_of(counted.var);
        let hazard = match verdict {
            Ok(hazard) => hazard,
            Err(reason) => {
                self.context.remark(stmt.span, format!("'{name}' is not vectorized: {reason}"));
                return Ok(None);
            }
        };
        self.context.remark(
            stmt.span,
            format!("'{name}' runs in {} vector lanes", self.lanes(&counted.body)),
        );
        if let Some(hazard) = hazard {
            return Ok(Some(self.in_order(stmt, counted, hazard)));
        }
        if let Some(halves) = self.split_at_threshold(stmt, counted) {
            return Ok(Some(halves));
        }
        Ok(Some(self.stream(
            stmt,
            counted,
            if stmt.attrs.has(attr::JAM) { Length::Short } else { Length::Unknown },
        )))
    }

    pub(crate) fn lanes(&self, body: &[Stmt]) -> usize {
        Work::of(body, self.function).lanes(self.vector_bytes)
    }

    /// Why vectors cannot or should not run a loop whose iterations are independent.
    pub(crate) fn refusal(&self, counted: &Loop) -> Option<&'static str> {
        refusal(counted, self.lanes(&counted.body), self.function, self.scope)
    }

    /// Whether it would be one masked vector. Such stores overlap those of the next run, and hold up its loads.
    fn is_under_a_vector(&self, counted: &Loop) -> bool {
        let most = FEW_TRIPS.min(self.lanes(&counted.body) as i64 - 1);
        tidy(counted.trips(), self.function).as_int().is_some_and(|trips| trips <= most)
    }

    fn loop_model(&self, stmt: &Stmt) -> Model {
        // Bounds that are not affine would hide the loop from the model, and only make dependences fewer.
        let mut model = self.model(stmt);
        if let (true, Some(counted)) = (model.loops.is_empty(), stmt.as_loop()) {
            let step = if counted.descends() { -1 } else { 1 };
            let range = Range::exclusive((-step << 39).into(), (step << 39).into());
            model = self.model(
                &Stmt::for_loop(counted.var, range, step, counted.body.clone(), stmt.span)
                    .with_attrs(stmt.attrs.clone()),
            );
        }
        model
    }

    /// `None` if its iterations are independent, its [hazard](Self::hazard) if vectors must keep their order, or a refusal.
    fn order_needed(
        &self,
        stmt: &Stmt,
        counted: &Loop,
    ) -> Result<Result<Option<Expr>, String>, GaveUp> {
        let model = self.loop_model(stmt);
        if model.loops.is_empty() {
            return Ok(Err("its body cannot be modelled".into()));
        }
        let dependences = model.sufficient_dependences(&self.solver)?;
        let Some(carried) = dependences.iter().find(|own| own.carrier == Some(0)) else {
            return Ok(Ok(None));
        };
        if !stmt.is_threaded()
            && let Some(hazard) = self.hazard(counted, &model, &dependences)?
        {
            return Ok(Ok(Some(hazard)));
        }
        Ok(Err(format!("it carries the {}", model.describe(carried, self.function, &self.solver))))
    }

    /// A loop whose iterations are independent, in vectors.
    pub(crate) fn stream(&mut self, stmt: &Stmt, counted: &Loop, length: Length) -> Block {
        let (span, lanes) = (stmt.span, self.lanes(&counted.body) as i64);
        let (start, end) = ascending(counted);
        let mut block = Vec::new();
        let [start, end] = [("start", start), ("end", end)]
            .map(|(name, bound)| self.named(name, bound, stmt, &mut block));
        let is_threaded = stmt.may_start_threads();
        let is_short = length == Length::Short
            || most_trips(counted, self.function).is_some_and(|length| length < SHORT_LOOP * lanes);
        if let Some(stores) =
            final_stores(&counted.body, self.function).filter(|_| !is_threaded && !is_short)
            && stores.iter().all(|store| {
                Walk::of(&store.target, counted.var, self.function, self.scope, &|_| false)
                    == Walk::Forward
            })
        {
            let is_long = Expr::binary(BinaryOp::Le, start.clone() + lanes, end.clone());
            let short = self.scalar_loop(counted, start.clone(), end.clone(), span);
            block.push(Stmt::branch(
                is_long,
                self.aligned(stmt, counted, &stores, start, end),
                vec![short],
                span,
            ));
            return block;
        }
        let mut attrs = stmt.attrs.clone();
        attrs.retain(|own| own.name != attr::VECTOR && own.name != attr::JAM);
        let body =
            self.widened(counted, counted.var.into(), lanes as usize, None).whole_body(counted);
        let whole = Range::inclusive(start.clone(), end.clone() - lanes);
        block.push(Stmt {
            label: stmt.label.clone(),
            ..Stmt::for_loop(counted.var, whole, lanes, body, span).with_attrs(attrs)
        });
        let left = tidy(
            Expr::binary(BinaryOp::Mod, end.clone() - start.clone(), lanes.into()),
            self.function,
        );
        if left != Expr::index(0) {
            block.extend(self.remainder(counted, start, end, left, stmt));
        }
        block
    }

    /// The last `left` iterations, which are fewer than a vector holds. A loop that does not run has none.
    fn remainder(
        &mut self,
        counted: &Loop,
        start: Expr,
        end: Expr,
        left: Expr,
        stmt: &Stmt,
    ) -> Block {
        let (span, lanes) = (stmt.span, self.lanes(&counted.body));
        let mut block = Vec::new();
        let rest = self.named(
            "rest",
            Expr::binary(BinaryOp::Max, start.clone(), tidy(end.clone() - left, self.function)),
            stmt,
            &mut block,
        );
        // A mask on a place that is not contiguous takes a test for each lane.
        let is_contiguous = |(place, _): &(&Access, bool)| {
            let is_local = |var| declares(&counted.body, var);
            let walk = Walk::of(place, counted.var, self.function, self.scope, &is_local);
            matches!(walk, Walk::Still | Walk::Forward | Walk::Backward)
        };
        if self.context.settings.target.vector_bytes >= MASKED_VECTOR_BYTES
            && places(&counted.body).iter().all(is_contiguous)
        {
            let (any_left, mut masked) =
                (Expr::binary(BinaryOp::Lt, rest.clone(), end.clone()), Vec::new());
            let mask = self.lanes_within(None, Some(end - rest.clone()), lanes, stmt, &mut masked);
            masked.extend(self.widened(counted, rest, lanes, mask).block(&counted.body, None));
            block.push(Stmt::branch(any_left, masked, Vec::new(), span));
            return block;
        }
        block.push(self.scalar_loop(counted, rest, end, span));
        block
    }

    /// Fewer iterations than a vector holds. The bound tells a C compiler that there is nothing here to vectorize.
    fn scalar_loop(&self, counted: &Loop, start: Expr, end: Expr, span: Span) -> Stmt {
        let bound = Expr::binary(
            BinaryOp::Min,
            end,
            start.clone() + (self.lanes(&counted.body) as i64 - 1),
        );
        Stmt::for_loop(counted.var, Range::exclusive(start, bound), 1, counted.body.clone(), span)
            .with_attrs(Attrs::flag(attr::KEEP))
    }

    /// A loop of at least one vector, whose stores do not straddle cache lines.
    ///
    /// The first and the last vector overlap the others. In an update in place they are computed before anything
    /// is stored and are stored last, so every cell that is written twice gets the same value twice.
    fn aligned(
        &mut self,
        stmt: &Stmt,
        counted: &Loop,
        stores: &[&Assign],
        start: Expr,
        end: Expr,
    ) -> Block {
        let (span, lanes) = (stmt.span, self.lanes(&counted.body));
        let ends = [start.clone(), end.clone() - lanes as i64];
        let is_overwritten =
            |load: &Access| stores.iter().any(|own| !are_apart(&own.target, load, self.function));
        let [mut block, mut late] = match places(&counted.body)
            .iter()
            .any(|own| !own.1 && is_overwritten(own.0))
        {
            true => self.side_by_side(counted, stores, ends, span),
            // The far end of a row is seldom in cache yet, and waiting for it would hold up the start.
            false => ends.map(|first| self.side_by_side(counted, stores, [first], span).concat()),
        };
        let mut first_cell = Expr::Address(stores[0].target.clone());
        first_cell.substitute(&|var| (var == counted.var).then(|| start.clone()));
        let element = Expr::binary(
            BinaryOp::FloorDiv,
            first_cell,
            (self.function.vars[stores[0].target.var].ty.scalar.bytes() as i64).into(),
        );
        let boundary =
            start + lanes as i64 - Expr::binary(BinaryOp::Mod, element, (lanes as i64).into());
        let (mut first, past) =
            (self.named("aligned", boundary, stmt, &mut block), end - lanes as i64);
        // A load just after a store that is a multiple of 4096 bytes away is held up, so light bodies load ahead.
        let values = counted.body.iter().filter_map(|own| own.kind.exprs().pop());
        let chains = values
            .filter(|value| {
                chain_length(value) >= LONG_CHAIN && self.function.type_of(value).scalar.is_float()
            })
            .count() as i64;
        let most = match chains {
            0 if places(&counted.body).len() > LIGHT_BODY => 1,
            _ => (UNROLLED / chains.max(1)).max(1),
        };
        // Sliding windows stop short of the end, and leave the rest to a plain loop.
        let mut plain_counts = Vec::new();
        for (count, may_slide) in [(most, true), (1, false)] {
            if plain_counts.contains(&count) {
                break;
            }
            let step = count * lanes as i64;
            let firsts = (0..count).map(|vector| Expr::from(counted.var) + vector * lanes as i64);
            let body = self.side_by_side(counted, stores, firsts, span).concat();
            let sliding = may_slide
                .then(|| self.sliding(&body, (counted.var, &first, step), &stores[0].target, span))
                .flatten();
            let Sliding { mut ahead, body, reach } =
                sliding.unwrap_or(Sliding { ahead: Vec::new(), body, reach: 0 });
            plain_counts.extend((reach <= 1).then_some(count));
            let last = past.clone() - (step - lanes as i64 + (reach - 1).max(0));
            let range = Range::exclusive(first.clone(), last.clone());
            let vectors = Stmt {
                label: stmt.label.clone(),
                ..Stmt::for_loop(counted.var, range, step, body, span)
            };
            block.push(if ahead.is_empty() {
                vectors
            } else {
                ahead.push(vectors);
                let runs = Expr::binary(BinaryOp::Lt, first.clone(), last.clone());
                Stmt::branch(runs, ahead, Vec::new(), span)
            });
            let turns = Expr::binary(
                BinaryOp::CeilDiv,
                Expr::binary(BinaryOp::Max, last - first.clone(), 0.into()),
                step.into(),
            );
            first = first + Expr::index(step) * turns;
        }
        block.append(&mut late);
        block
    }

    /// Statements that compute the vectors that start at `firsts`, and statements that store them.
    fn side_by_side(
        &mut self,
        counted: &Loop,
        stores: &[&Assign],
        firsts: impl IntoIterator<Item = Expr>,
        span: Span,
    ) -> [Block; 2] {
        let (mut computing, mut storing) = (Vec::new(), Vec::new());
        for first in firsts {
            let mut widener = self.widened(counted, first, self.lanes(&counted.body), None);
            computing
                .extend(widener.block(&counted.body[..counted.body.len() - stores.len()], None));
            for store in stores {
                let value = widener.value(&store.value, None, span, &mut computing);
                let held =
                    widener.function.new_local("next", widener.function.type_of(&value), None);
                computing.push(Stmt::define(held, value, span));
                storing.extend(widener.store(
                    &store.target,
                    held.into(),
                    None,
                    &Stmt::assign(store.target.clone(), held.into(), span),
                ));
            }
        }
        [braided(computing, self.function), storing]
    }

    pub(crate) fn widened(
        &mut self,
        counted: &Loop,
        first: Expr,
        lanes: usize,
        edge: Option<Expr>,
    ) -> Widener<'_> {
        let body = (counted.var, &counted.body[..]);
        Widener { edge, ..Widener::new(self.function, self.scope, body, first, lanes) }
    }

    /// Defines the mask of the lanes from `from` and before `to`, which are small numbers; `None` if neither is given.
    pub(crate) fn lanes_within(
        &mut self,
        from: Option<Expr>,
        to: Option<Expr>,
        lanes: usize,
        stmt: &Stmt,
        block: &mut Block,
    ) -> Option<Expr> {
        let scalar = if lanes * 8 > self.context.settings.target.vector_bytes {
            Scalar::I32
        } else {
            Scalar::I64
        };
        let numbers = Expr::Vector((0..lanes).map(|lane| Expr::Int(lane as i64, scalar)).collect());
        let sides = [(BinaryOp::Ge, from), (BinaryOp::Lt, to)].into_iter();
        let tests = sides.filter_map(|(op, bound)| {
            Some(Expr::binary(
                op,
                numbers.clone(),
                tidy(bound?, self.function).cast(scalar).splat(lanes),
            ))
        });
        let test = Expr::chain(BinaryOp::And, tests)?;
        let mask = self.function.new_local("mask", Scalar::Bool.times(lanes), None);
        block.push(Stmt::define(mask, test, stmt.span));
        Some(mask.into())
    }

    /// `value` itself if it is cheap and cannot change, and otherwise a new constant that holds it.
    pub(crate) fn named(
        &mut self,
        name: &str,
        value: Expr,
        stmt: &Stmt,
        block: &mut Block,
    ) -> Expr {
        if value.depth() <= 2
            && !matches!(value, Expr::Binary(BinaryOp::Min | BinaryOp::Max, ..))
            && self.scope.is_stable(&value)
        {
            return value;
        }
        let var = self.function.new_local(name, Scalar::Index, None);
        block.push(Stmt::define(var, value, stmt.span));
        var.into()
    }
}

/// Why this many lanes cannot or should not run a loop, dependences aside.
pub fn refusal(
    counted: &Loop,
    lanes: usize,
    function: &Function,
    scope: &Scope,
) -> Option<&'static str> {
    let fields = whole_elements(counted, lanes, function, scope).unwrap_or_default().concat();
    let (lanes, inputs) =
        (lanes as f64, inputs(&unconditional_loads(&counted.body), &counted.body));
    let (mut scalar, mut vector) = [Work::of(&counted.body, function).operations; 2].into();
    for (place, writes) in places(&counted.body) {
        let is_local = |var| declares(&counted.body, var);
        let (one, wide) =
            match Walk::of_load((place, &inputs), counted.var, function, scope, &is_local) {
                _ if fields.iter().any(|own| own.target == *place) => (1.0, 3.0),
                Walk::Still => (0.0, 0.0),
                Walk::Forward => (1.0, 1.0),
                Walk::Backward => (1.0, 2.0),
                Walk::Skipping(step) => (1.0, 2.0 * step as f64 - 1.0),
                Walk::Scattered => (1.0, lanes * if writes { 2.0 } else { 1.3 }),
            };
        (scalar, vector) = (scalar + one, vector + wide);
    }
    match () {
        _ if !Work::of(&counted.body, function).suits_vectors => Some(
            "it has a call, a while loop, an integer division or something else that has no vector form",
        ),
        _ if lanes == 1.0 => Some("the target's vectors hold only one of its values"),
        _ if counted
            .body
            .iter()
            .any(|own| own.as_loop().is_some() && own.attrs.has(attr::KEEP)) =>
        {
            Some("it holds a loop that is kept as it is")
        }
        _ if !matches!(counted.step.as_int(), Some(1 | -1)) => Some("its step is not 1"),
        _ if vector > 0.8 * lanes * scalar => {
            Some("gathering its operands would cost more than that saves")
        }
        _ => obstacle(&counted.body, counted.var),
    }
}
