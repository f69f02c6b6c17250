//! How the references of one loop body move along each of its remaining rows.

use itertools::Itertools;
use lxopt_nest::{Group, Motion, Work, bounded_extent, ends_in_channels, estimated_extent};
use lxopt_poly::{Dependence, Reference};
use lxopt_sets::{Aff, Atom, GaveUp};

/// A row of the plan that is still to be scanned.
pub(crate) struct Axis {
    pub level: usize,
    pub extent: i64,
    /// The step of the iterators that advances this row alone.
    pub step: Vec<i64>,
    /// Whether it may go outside, or inside, any other axis.
    pub is_permutable: bool,
    /// Whether its loop carries no dependence wherever it stands.
    pub is_parallel: bool,
    /// Whether its loop carries no dependence when it is the innermost.
    pub is_free_inside: bool,
    /// Whether vectors that follow one another keep the dependences that it carries there.
    pub is_ordered_inside: bool,
}

/// One cell that the body touches in each iteration.
pub(crate) struct Stream<'a> {
    pub reference: &'a Reference,
    pub reads: bool,
    pub writes: bool,
    pub bytes: i64,
    /// How many of its subscripts select the `bytes`.
    rank: usize,
    /// Its motion along each axis.
    pub motions: Vec<Motion>,
}

pub(crate) struct Traffic<'a> {
    pub axes: Vec<Axis>,
    pub streams: Vec<Stream<'a>>,
    pub work: Work,
    /// Whether it holds loops of its own.
    pub has_inner_loops: bool,
    /// Whether the extents of all but its outermost loop are known, and not guessed.
    pub is_bounded: bool,
    /// Whether each point is a short loop over channels, which stays innermost and is no axis.
    pub has_channels: bool,
}

impl<'a> Traffic<'a> {
    /// The traffic of the statements of one loop body along those of `levels` that are news to them; `None` if those
    /// do not determine its iterators. `tile_size` bounds a level's extent.
    pub fn of(
        body: &Group<'a>,
        levels: &[usize],
        tile_size: &dyn Fn(usize) -> Option<i64>,
    ) -> Result<Option<Self>, GaveUp> {
        let (nest, leader) = (body.nest, body.leader());
        let row = |level| move |id| nest.plan.value(id, level);
        let (mut span, mut own) = (body.span(leader).clone(), Vec::new());
        for &level in levels {
            own.extend(span.fix(&row(level)(leader))?.then_some(level));
        }
        if own.is_empty() || span.freedom() > 0 {
            return Ok(None);
        }
        let mut axes = Vec::new();
        for &level in &own {
            let innermost = own
                .iter()
                .filter(|&&other| other != level)
                .try_fold(body.clone(), |group, &other| group.after(&row(other)))?;
            let Some(step) = innermost.span(leader).step_along(&row(level)(leader))? else {
                return Ok(None);
            };
            let mut extent = estimated_extent(nest, leader, &row(level)(leader))?
                .min(tile_size(level).unwrap_or(i64::MAX));
            // With the other rows fixed, it ends when the first of the iterators that it moves does.
            for (depth, size) in step.iter().enumerate().filter(|own| *own.1 != 0) {
                let own = bounded_extent(nest, leader, &lxopt_poly::vars::iterator(depth).into())?;
                extent =
                    extent.min(own.map_or(i64::MAX, |own| lxopt_sets::ceil_div(own, size.abs())));
            }
            let is_free_inside =
                innermost.allows(&row(level))? && innermost.is_parallel(&row(level))?;
            let is_permutable = body.allows(&row(level))?;
            let is_parallel = is_permutable && body.is_parallel(&row(level))?;
            let against_text = |own: &Dependence| !nest.model.follows_text(own);
            let is_ordered_inside = is_free_inside
                || innermost.allows(&row(level))?
                    && innermost.first_carried(&row(level), against_text)?.is_none();
            axes.push(Axis {
                level,
                extent,
                step,
                is_permutable,
                is_parallel,
                is_free_inside,
                is_ordered_inside,
            });
        }
        let statements = body.members.iter().map(|&id| &nest.model.statements[id]).collect_vec();
        let depth = nest.model.statements[leader].depth();
        let lasting = statements
            .iter()
            .flat_map(|statement| &statement.references)
            .filter(|own| own.private_depth < depth);
        let mut streams: Vec<Stream> = Vec::new();
        for reference in lasting {
            let var = reference.place.var;
            let position = streams
                .iter()
                .position(|known| known.reference.place == reference.place)
                .unwrap_or_else(|| {
                    let motions = axes
                        .iter()
                        .map(|axis| Motion::of(nest, leader, reference, &axis.step))
                        .collect();
                    streams.push(Stream {
                        reference,
                        reads: false,
                        writes: false,
                        bytes: nest.function.vars[var].ty.scalar.bytes() as i64,
                        rank: reference.subscripts.len(),
                        motions,
                    });
                    streams.len() - 1
                });
            streams[position].writes |= reference.writes;
            streams[position].reads |= !reference.writes;
        }
        let has_inner_loops = statements.iter().any(|own| own.stmt.any(&lxopt_ir::Stmt::repeats));
        let mut is_bounded = true;
        for inner in 1..depth {
            is_bounded = is_bounded
                && bounded_extent(nest, leader, &lxopt_poly::vars::iterator(inner).into())?
                    .is_some();
        }
        let work = body.work();
        let mut traffic =
            Self { axes, streams, work, has_inner_loops, is_bounded, has_channels: false };
        if ends_in_channels(nest, leader) {
            traffic.join_channels();
        }
        Ok(Some(traffic))
    }

    /// Makes one point of all the channels of a pixel, unless a sum over pixels or steps would rather keep them in registers.
    fn join_channels(&mut self) {
        let [.., pixels, channels] = &self.axes[..] else { return };
        let has_sum = (0..self.axes.len()).any(|axis| self.is_reduction(axis));
        if channels.step.last() == Some(&0) || has_sum {
            return;
        }
        for stream in &mut self.streams {
            if stream.motions.pop() != Some(Motion::Unit) {
                continue;
            }
            stream.bytes = stream.bytes.saturating_mul(channels.extent);
            stream.rank = stream.rank.saturating_sub(1);
            let shifts = Motion::shifts(stream.reference, &pixels.step);
            let mut moves = shifts.iter().skip_while(|own| **own == Some(0));
            if matches!((moves.next(), moves.count()), (Some(Some(1 | -1)), 1)) {
                stream.motions[self.axes.len() - 2] = Motion::Unit;
            }
        }
        self.axes.pop();
        self.has_channels = true;
    }

    /// Whether every write stays on its cell along an axis.
    pub fn is_reduction(&self, axis: usize) -> bool {
        self.streams
            .iter()
            .filter(|stream| stream.writes)
            .all(|stream| stream.motions[axis] == Motion::Still)
    }

    /// How many of its loads the next iteration along `axis` makes too, under another subscript.
    pub fn shared_loads(&self, axis: usize) -> usize {
        let loads = self
            .streams
            .iter()
            .filter(|own| own.reads && !own.writes)
            .map(|own| own.reference)
            .collect_vec();
        let follows = |(first, second): &(&&Reference, &&Reference)| {
            let gaps = first
                .subscripts
                .iter()
                .zip(&second.subscripts)
                .map(|(a, b)| (b.as_ref()? - a.as_ref()?).as_constant());
            let shifts = Motion::shifts(first, &self.axes[axis].step);
            first.place.var == second.place.var
                && first != second
                && !shifts.contains(&None)
                && gaps.eq(shifts)
        };
        loads.iter().cartesian_product(&loads).filter(follows).count()
    }

    /// The axis along which the most streams are contiguous; the innermost of equals.
    pub fn contiguous_axis(&self) -> usize {
        let score = |axis: &usize| {
            let weight = |stream: &Stream| match stream.motions[*axis] {
                Motion::Still => 0,
                Motion::Unit => stream.moving_axes() as i64,
                Motion::Strided => -(stream.moving_axes() as i64),
            };
            self.streams.iter().map(weight).sum::<i64>()
        };
        (0..self.axes.len())
            .filter(|&axis| !self.is_serial_diagonal(axis))
            .max_by_key(score)
            .unwrap_or(0)
    }

    /// Whether an outer axis cuts across the loops as they were written, and still carries a dependence when innermost.
    pub fn is_serial_diagonal(&self, axis: usize) -> bool {
        let own = &self.axes[axis];
        axis + 1 < self.axes.len()
            && !own.is_free_inside
            && own.step.iter().filter(|size| **size != 0).count() > 1
    }

    /// Whether it has more iterations than any of its arrays has elements.
    pub fn has_reuse(&self) -> bool {
        let long_axes =
            (0..self.axes.len()).filter(|&axis| self.axes[axis].extent > 3).collect_vec();
        self.streams.iter().all(|stream| {
            let moving =
                long_axes.iter().filter(|&&axis| stream.motions[axis] != Motion::Still).count();
            let open_ended = stream
                .reference
                .subscripts
                .iter()
                .take(stream.rank)
                .filter(|own| {
                    !own.as_ref()
                        .is_some_and(|own| is_remainder(own) || own.as_constant().is_some())
                })
                .count();
            moving.min(open_ended + stream.reference.private_depth) < long_axes.len()
        })
    }

    /// The bytes that a tile with these extents touches.
    pub fn footprint(&self, extents: &[i64]) -> i64 {
        const LINE: f64 = lxopt_pass::Target::LINE_BYTES as f64;
        let arrays = self
            .streams
            .iter()
            .unique_by(|stream| (stream.reference.place.var, stream.motions.clone()));
        let bytes = arrays.map(|stream| {
            let shifts = self
                .axes
                .iter()
                .map(|axis| Motion::shifts(stream.reference, &axis.step))
                .collect_vec();
            let reach = |dimension: usize| {
                1.0 + shifts
                    .iter()
                    .zip(extents)
                    .map(|(shift, extent)| {
                        shift[dimension].map_or(0.0, |shift| shift.abs() as f64)
                            * (extent - 1) as f64
                    })
                    .sum::<f64>()
            };
            let Some(last) = stream.rank.checked_sub(1) else { return 0.0 };
            (0..last).map(reach).product::<f64>() * (reach(last) * stream.bytes as f64).max(LINE)
        });
        bytes.sum::<f64>() as i64
    }
}

impl Stream<'_> {
    /// Along how many axes it moves.
    pub fn moving_axes(&self) -> usize {
        self.motions.iter().filter(|motion| **motion != Motion::Still).count()
    }
}

/// Whether it is like `t mod 2`, which soon comes back to the same cells.
fn is_remainder(subscript: &Aff) -> bool {
    matches!(subscript.terms().last(), Some((Atom::Floor(floor), _)) if (subscript - floor.numerator.modulo(floor.denominator)).as_constant().is_some())
}
