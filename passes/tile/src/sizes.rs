//! Chooses the cache tiles of a band, from its leading statement's traffic and kernel.

use itertools::Itertools;
use lxopt_nest::Motion;
use lxopt_pass::Target;

use crate::kernel::{Kernel, Style};
use crate::traffic::{Stream, Traffic};

/// What is known of the band to be tiled.
pub(crate) struct Situation<'a> {
    pub traffic: &'a Traffic<'a>,
    pub kernel: &'a Kernel,
    pub target: &'a Target,
    /// The axes that belong to the band and have no tile yet.
    pub axes: Vec<usize>,
    /// Those of them that are parallel.
    pub parallel: Vec<usize>,
    /// Those that run along a distributed dimension.
    pub distributed: Vec<usize>,
    /// Whether a loop around it repeats it.
    pub is_repeated: bool,
    /// Whether loops around it already serve threads and fusion.
    pub is_inside_tile: bool,
    /// Whether other statements share the band with the leading body.
    pub is_shared: bool,
    /// Whether a cycle with other statements pins the leading body within the band's first axis.
    pub is_pinned: bool,
}

/// The axes to tile with their sizes, outermost first, and the reason. A size of 1 moves the whole loop outside.
pub(crate) type Tiles = (Vec<(usize, i64)>, &'static str);

impl Situation<'_> {
    pub fn tiles(&self) -> Tiles {
        let (mut sizes, reason) = match self.kernel.style {
            Style::Accumulate if self.is_short_reduction() => {
                (self.register_tiles(), "each cell is finished while it is in a register")
            }
            Style::Accumulate if self.is_chain_of_filters() => {
                (self.blocks(), "threads can work on it in a pipeline")
            }
            Style::Accumulate if self.traffic.has_reuse() && !self.is_pinned => {
                (self.for_product(), "its operands stay in cache while they are reused")
            }
            _ if self.is_inside_tile => (Vec::new(), ""),
            _ if self.is_time_loop() => {
                (self.for_time_steps(), "its steps reuse the data while it is in cache")
            }
            _ if self.axes.len() > 1 && self.parallel.is_empty() => {
                (self.blocks(), "threads can work on it in a pipeline")
            }
            Style::Stream if self.axes.len() > 1 && !self.parallel.contains(&self.axes[0]) => {
                (self.blocks(), "its parallel loop can go outermost")
            }
            Style::Stream if self.axes.len() > 1 && self.is_transposing() => {
                (self.squares(), "each cache line is used whole")
            }
            _ => (self.strips(), "its statements run on the same part of the data in turn"),
        };
        if self.kernel.style == Style::Accumulate && self.is_short_reduction() {
            return (sizes, reason);
        }
        let tiles = |&(axis, size): &(usize, i64)| {
            lxopt_sets::ceil_div(self.traffic.axes[axis].extent, size)
        };
        let shared: i64 = sizes
            .iter()
            .filter(|own| self.parallel.contains(&own.0))
            .map(tiles)
            .fold(1, i64::saturating_mul);
        // One tile would leave all threads but one with nothing.
        if let Some(own) = sizes
            .iter_mut()
            .find(|own| self.parallel.contains(&own.0))
            .filter(|_| shared == 1 && !self.is_inside_tile)
        {
            *own = self.fitted(
                own.0,
                (self.traffic.axes[own.0].extent / (2 * self.target.threads as i64)).min(own.1),
            );
        }
        // Parallel loops go outside: a distributed one first, and else the one with the most tiles.
        let count = |&(axis, size): &(usize, i64)| {
            lxopt_sets::ceil_div(self.traffic.axes[axis].extent, size)
                .min(8 * self.target.threads as i64)
        };
        sizes.sort_by_key(|own| match self.parallel.contains(&own.0) {
            true if self.distributed.contains(&own.0) => i64::MIN,
            true => -count(own),
            false => 0,
        });
        (sizes, reason)
    }

    /// Whether the band's first axis goes over the same data again and again, in an order that matters.
    pub fn is_time_loop(&self) -> bool {
        self.axes.len() > 1
            && (self.traffic.has_reuse() || self.is_pinned)
            && self.parallel.first() != self.axes.first()
    }

    fn element_bytes(&self) -> i64 {
        self.traffic.work.element_bytes as i64
    }

    /// A run of elements that is long enough for the prefetcher, while several still fit the first-level cache.
    fn run(&self) -> i64 {
        (self.target.l1_bytes as i64 / 8 / self.element_bytes()).max(1)
    }

    /// How many rows, or rows of register tiles, repay what it costs to start a tile.
    fn rows(&self) -> i64 {
        (self.target.l1_bytes as i64 / 512).clamp(4, 64)
    }

    /// How far one visit of a register tile takes its reduction, so that its rows' operands fit the first-level cache.
    fn reduction_steps(&self) -> i64 {
        (self.target.l1_bytes as i64 / 128).clamp(8, 512)
    }

    fn cache_budget(&self) -> i64 {
        self.target.l2_bytes as i64 / 2
    }

    /// `size` as a multiple of the register tile along `axis`.
    fn fitted(&self, axis: usize, size: i64) -> (usize, i64) {
        let width = self.kernel.width(axis);
        (axis, (size / width).max(1) * width)
    }

    /// The vector operands of one tile fill half the second-level cache, and many rows of register tiles pass over them.
    fn for_product(&self) -> Vec<(usize, i64)> {
        let (traffic, kernel) = (self.traffic, self.kernel);
        let (vector, jam) = (kernel.vector.map(|own| own.0), kernel.jam.map(|own| own.0));
        let operands = traffic
            .streams
            .iter()
            .filter(|stream| {
                !stream.writes && vector.is_some_and(|axis| stream.motions[axis] != Motion::Still)
            })
            .count()
            .max(1) as i64;
        let outermost = kernel.inner[0];
        let others = (0..traffic.axes.len())
            .filter(|&axis| {
                Some(axis) != vector && Some(axis) != jam && !kernel.inner.contains(&axis)
            })
            .map(|axis| (axis, 1));
        let others_first = |sizes: Vec<_>| {
            others.clone().chain(sizes).filter(|own| self.axes.contains(&own.0)).collect()
        };
        let deeper: i64 = kernel.inner[1..]
            .iter()
            .map(|&axis| traffic.axes[axis].extent)
            .fold(1, i64::saturating_mul);
        let steps = (self.reduction_steps() / operands / deeper)
            .max(if (2..64).contains(&deeper) { 16 } else { 4 });
        let columns = (self.cache_budget()
            / self.element_bytes()
            / operands
            / steps
                .min(traffic.axes[outermost].extent)
                .saturating_mul(deeper)
                .clamp(1, self.reduction_steps()))
        .min(self.run());

        if let (true, Some(vector), Some(jam)) = (self.parallel.is_empty(), vector, jam) {
            // Operands that the nest itself writes can be packed only off the diagonal, which square tiles keep thin.
            let unit = 2 * lxopt_sets::lcm(kernel.width(vector), kernel.width(jam)).unwrap_or(1);
            let side = (steps / unit).max(1) * unit;
            return others_first(vec![(vector, side / 2), (jam, side), (outermost, side)]);
        }
        let cells =
            vector.map(|axis| self.fitted(axis, columns)).into_iter().chain(jam.map(|axis| {
                // Where the other loops give the threads too few tiles, the rows must.
                let has_few = !others.clone().any(|own| self.parallel.contains(&own.0))
                    && (deeper > 1 || self.axes.len() < traffic.axes.len());
                let share = if has_few {
                    traffic.axes[axis].extent / (2 * self.target.threads as i64)
                } else {
                    i64::MAX
                };
                self.fitted(axis, share.min(self.rows() * kernel.width(axis)))
            }));
        others_first(cells.chain([(outermost, steps)]).collect())
    }

    /// One time step of a tile fills the second-level cache. Time goes innermost, so a tile stays with its data.
    /// Data that are known to fit the first level need no tiles.
    fn for_time_steps(&self) -> Vec<(usize, i64)> {
        let (time, contiguous) = (self.axes[0], self.traffic.contiguous_axis());
        let mut extents = self.traffic.axes.iter().map(|axis| axis.extent).collect_vec();
        extents[..=time].fill(1);
        if self.traffic.is_bounded
            && self.traffic.footprint(&extents) <= self.target.l1_bytes as i64
        {
            return Vec::new();
        }
        let space = self.axes[1..].iter().map(|&axis| {
            if axis == contiguous { (axis, self.run()) } else { (axis, self.rows() / 2) }
        });
        let mut sizes = space.sorted_by_key(|own| own.0 == contiguous).collect_vec();
        // Whole columns fall into few sets of the cache, and lose all their reuse once they overflow it.
        let cuts_all = time + self.axes.len() == self.traffic.axes.len();
        let budget = self.cache_budget() * if cuts_all { 2 } else { 1 };
        loop {
            sizes
                .iter()
                .for_each(|&(axis, size)| extents[axis] = size.min(self.traffic.axes[axis].extent));
            let least = |axis: usize| {
                if axis == contiguous { 256 / self.element_bytes() } else { 8 }
            };
            let shrinkable =
                sizes.iter_mut().filter(|own| own.1 > least(own.0).max(self.kernel.width(own.0)));
            match shrinkable.max_by_key(|own| (own.0 != contiguous, own.1)) {
                Some(largest) if self.traffic.footprint(&extents) > budget => largest.1 /= 2,
                _ => break,
            }
        }
        sizes
            .into_iter()
            .map(|(axis, size)| self.fitted(axis, size))
            .chain([(time, self.rows())])
            .collect()
    }

    fn has_few_steps(&self) -> bool {
        let steps = self.kernel.inner.iter().map(|&axis| self.traffic.axes[axis].extent);
        steps.fold(1, i64::saturating_mul) <= self.rows()
    }

    /// Whether each row is a short filter of the one before, so that long rows matter more than reuse.
    fn is_chain_of_filters(&self) -> bool {
        self.has_few_steps()
            && self.parallel.is_empty()
            && self.axes.len() > 1
            && self.kernel.jam.is_none()
            && !self.is_inside_tile
            && !self.axes.iter().any(|axis| self.kernel.inner.contains(axis))
    }

    /// Whether a register tile's whole reduction is so short that its operands stay in cache by themselves.
    fn is_short_reduction(&self) -> bool {
        let is_gathered = |axis: usize| {
            self.traffic.streams.iter().any(|stream| stream.motions[axis] == Motion::Strided)
        };
        let cells_are_free = self
            .axes
            .iter()
            .all(|axis| self.kernel.inner.contains(axis) || self.parallel.contains(axis));
        self.has_few_steps()
            && cells_are_free
            && self.kernel.vector.is_some_and(|(axis, _)| !is_gathered(axis))
    }

    fn register_tiles(&self) -> Vec<(usize, i64)> {
        let cells = self.axes.iter().filter(|axis| {
            !self.kernel.inner.contains(axis) && self.is_shared && !self.is_inside_tile
        });
        cells
            .map(|&axis| self.fitted(axis, 1))
            .sorted_by_key(|own| self.kernel.vector.is_some_and(|vector| vector.0 == own.0))
            .collect()
    }

    fn blocks(&self) -> Vec<(usize, i64)> {
        let contiguous = self.traffic.contiguous_axis();
        let rows = if self.axes.len() > 2 { self.rows() / 4 } else { self.rows() / 2 };
        // Where whole rows give the threads enough tiles, a cut along them would only interrupt the prefetcher.
        let has_rows = self.parallel.iter().any(|&axis| axis != contiguous);
        let (run, rows) =
            if has_rows { (8 * self.run(), (rows / 2).max(1)) } else { (self.run(), rows) };
        // A walk across rows takes a line and a page at each step, which must last until the next walk.
        let crosses_rows = self.kernel.style == Style::Stream
            && self.traffic.streams.iter().any(|own| {
                own.motions[contiguous] == Motion::Strided && own.reference.subscripts.len() > 1
            });
        let run = if crosses_rows { self.rows() } else { run };
        self.axes
            .iter()
            .map(|&axis| self.fitted(axis, if axis == contiguous { run } else { rows }))
            .collect()
    }

    fn is_transposing(&self) -> bool {
        let innermost = self.kernel.vector.map_or_else(|| self.kernel.inner[0], |own| own.0);
        let is_cut_across = |stream: &Stream| {
            stream.motions[innermost] == Motion::Strided && stream.motions.contains(&Motion::Unit)
        };
        self.traffic.streams.iter().any(is_cut_across)
    }

    fn squares(&self) -> Vec<(usize, i64)> {
        let is_contiguous = |axis: usize| {
            self.traffic.streams.iter().any(|stream| stream.motions[axis] == Motion::Unit)
        };
        let sizes = self
            .axes
            .iter()
            .map(|&axis| (axis, if is_contiguous(axis) { self.rows() / 2 } else { 1 }));
        sizes.sorted_by_key(|own| own.1).collect()
    }

    /// Only what the kernel needs: a strip of each axis that it moves inside other loops.
    fn strips(&self) -> Vec<(usize, i64)> {
        let Some((axis, _)) =
            self.kernel.vector.filter(|_| self.kernel.jam.is_none()).or(self.kernel.jam)
        else {
            return Vec::new();
        };
        let is_contiguous = axis == self.traffic.contiguous_axis();
        let moves_inside = axis + 1 < self.traffic.axes.len() || self.kernel.style != Style::Stream;
        let is_needed = self.is_shared
            || is_contiguous
                && (self.kernel.style == Style::Accumulate
                    || self.axes.len() < self.traffic.axes.len()
                    || self.parallel == [axis]);
        if !self.axes.contains(&axis) || !moves_inside || !is_needed {
            return Vec::new();
        }
        // Data that comes round again is in cache, where short runs cost little and give more threads a share.
        let run = if self.is_repeated { self.run() / 4 } else { self.run() };
        // Each iteration of the strip brings its own copy of the private arrays, and its own part of what is used again.
        let is_used_again = |stream: &Stream| {
            stream.motions[axis] != Motion::Still
                && self.axes.iter().any(|&other| {
                    stream.motions[other] == Motion::Still && !self.kernel.inner.contains(&other)
                })
        };
        let lasting = self
            .traffic
            .streams
            .iter()
            .filter(|stream| stream.reference.private_depth > 0 || is_used_again(stream))
            .unique_by(|stream| stream.reference.place.var);
        let length = |stream: &Stream| {
            self.traffic
                .axes
                .iter()
                .zip(&stream.motions)
                .filter(|(own, motion)| {
                    own.level != self.traffic.axes[axis].level && **motion != Motion::Still
                })
                .map(|own| own.0.extent)
                .fold(stream.bytes, i64::saturating_mul)
        };
        let fitting = self.cache_budget() / lasting.map(length).fold(1, i64::saturating_add);
        let run = run.min((fitting as u64).next_power_of_two() as i64).max(2 * self.kernel.lanes);
        let outer = self
            .axes
            .iter()
            .filter(|&&other| {
                other < axis
                    && !self.kernel.inner.contains(&other)
                    && self.parallel.contains(&other)
            })
            .map(|&other| (other, 1));
        outer.chain([self.fitted(axis, if is_contiguous { run } else { 1 })]).collect()
    }
}
