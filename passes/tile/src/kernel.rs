//! Chooses the innermost loops of a nest, by the cycles that each choice would take for one iteration.
//!
//! The model is a core that starts two arithmetic operations and two loads in a cycle, with a latency of four.

use itertools::Itertools;
use lxopt_nest::Motion;
use lxopt_pass::{FpMode, Settings};

use crate::traffic::{Stream, Traffic};

const PER_CYCLE: f64 = 2.0;
const LATENCY: f64 = 4.0;
/// What it costs to take a new cache line for each element, in cycles.
const LINE_PER_ELEMENT: f64 = 3.0;
/// The most rows that run side by side. More would exceed the ways of a cache set, and the prefetcher's streams.
const MOST_ROWS: i64 = 8;
/// One instruction sums the distances between this many pairs of bytes.
const BYTES_PER_DISTANCE: i64 = 16;
/// An operand is worth copying into contiguous order if it is used this often.
const REUSE_TO_PACK: i64 = 12;

/// The arrangement of the innermost loops. Axes are numbered as in the [`Traffic`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Kernel {
    pub style: Style,
    /// The axes that run around the register tile's points, outermost first.
    pub inner: Vec<usize>,
    /// An axis, and how many of its iterations run side by side.
    pub jam: Option<(usize, i64)>,
    /// An axis, and how many vectors of its iterations run side by side.
    pub vector: Option<(usize, i64)>,
    pub lanes: i64,
    pub cycles: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    /// One plain innermost loop.
    Stream,
    /// A tile of cells stays in registers while the reduction runs around it.
    Accumulate,
    /// Independent runs of a recurrence hide one another's latency.
    Interleave,
}

impl Kernel {
    pub fn choose(traffic: &Traffic, Settings { target, fp, .. }: &Settings) -> Self {
        let fuses = *fp != FpMode::Strict && target.has_fma && traffic.work.has_floats;
        let chooser = Chooser {
            traffic,
            lanes: traffic.work.lanes(target.vector_bytes) as i64,
            registers: target.vector_registers as i64,
            fuses,
        };
        let last = traffic.axes.len() - 1;
        if traffic.has_channels {
            return Self { jam: None, ..chooser.stream(last) };
        }
        let movable = (0..last).rev().filter(|&axis| {
            traffic.axes[axis].is_permutable
                && !traffic.has_inner_loops
                && !traffic.is_serial_diagonal(axis)
        });
        let mut candidates =
            [last].into_iter().chain(movable).map(|axis| chooser.stream(axis)).collect_vec();
        // Calls and loops in the body would spill whatever the registers hold.
        if traffic.work.suits_vectors && !traffic.has_inner_loops {
            candidates.extend(chooser.accumulating());
            candidates.extend(chooser.interleaved());
        }
        // A later candidate has to be clearly better, since the earlier ones are simpler.
        candidates
            .into_iter()
            .reduce(|best, next| if next.cycles < 0.97 * best.cycles { next } else { best })
            .expect("the last axis is a candidate")
    }

    /// How many iterations of `axis` the register tile holds.
    pub fn width(&self, axis: usize) -> i64 {
        match (self.jam, self.vector) {
            (Some((own, rows)), _) if own == axis => rows,
            (_, Some((own, vectors))) if own == axis => vectors * self.lanes,
            _ => 1,
        }
    }

    /// Whether two bodies would run well in the same loops.
    pub fn is_like(&self, other: &Self) -> bool {
        let axes = |kernel: &Self| {
            (kernel.style, kernel.inner.clone(), kernel.vector.or(kernel.jam).map(|own| own.0))
        };
        axes(self) == axes(other)
    }
}

struct Chooser<'a> {
    traffic: &'a Traffic<'a>,
    lanes: i64,
    registers: i64,
    /// Whether a product is added without a register of its own.
    fuses: bool,
}

impl Chooser<'_> {
    fn arithmetic(&self) -> f64 {
        self.traffic.work.operations / PER_CYCLE
    }

    /// The cycles of the accesses of one scalar or one vector iteration, where `each` prices a stream's access.
    fn accesses(&self, each: impl Fn(&Stream) -> f64) -> f64 {
        self.traffic
            .streams
            .iter()
            .map(|stream| {
                each(stream)
                    * (f64::from(u8::from(stream.reads)) / PER_CYCLE
                        + f64::from(u8::from(stream.writes)))
            })
            .sum()
    }

    /// The share of a tile's time that goes to real iterations. A partial tile takes longer than a full one.
    fn filling(&self, axis: usize, width: i64) -> f64 {
        let extent = self.traffic.axes[axis].extent;
        let tiles = (extent / width) as f64 + if extent % width == 0 { 0.0 } else { 1.5 };
        if extent >= 16 * width { 1.0 } else { extent as f64 / (tiles * width as f64) }
    }

    /// What a vector with an element from each row costs, in plain accesses. Along the rows a transposition serves.
    fn gather(&self, along: Motion) -> f64 {
        if along == Motion::Unit {
            1.0 + 1.5 * f64::from(self.lanes.ilog2())
        } else {
            2.0 * self.lanes as f64
        }
    }

    fn suits_lanes(&self, axis: usize) -> bool {
        self.traffic.axes[axis].is_free_inside && self.fills_lanes(axis)
    }

    fn fills_lanes(&self, axis: usize) -> bool {
        self.lanes > 1 && self.traffic.axes[axis].extent >= self.lanes
    }

    /// The cycles of an iteration of a reduction along `axis`, if its lanes can hold partial results with no change of bits.
    fn exact_reduction(&self, axis: usize) -> Option<f64> {
        let traffic = self.traffic;
        let is_contiguous = traffic.streams.iter().all(|own| own.motions[axis] != Motion::Strided);
        if !traffic.is_reduction(axis)
            || traffic.work.has_floats
            || !is_contiguous
            || !self.fills_lanes(axis)
        {
            return None;
        }
        let extent = traffic.axes[axis].extent;
        let each = match traffic.work.sums_byte_distances && extent % BYTES_PER_DISTANCE == 0 {
            true => 1.0 / BYTES_PER_DISTANCE as f64,
            false => {
                (self.arithmetic() + self.accesses(|own| f64::from(u8::from(!own.writes))))
                    / self.lanes as f64
            }
        };
        Some(
            each + if traffic.work.sums_byte_distances { 1.0 } else { 4.0 * LATENCY }
                / extent as f64,
        )
    }

    fn stream(&self, axis: usize) -> Kernel {
        let traffic = self.traffic;
        let is_vector = traffic.axes[axis].is_ordered_inside && self.fills_lanes(axis);
        // A C compiler writes out a loop that is this short, and the processor overlaps one run of it with the next.
        let is_written_out =
            traffic.axes[axis].extent < MOST_ROWS && axis + 1 == traffic.axes.len();
        let lanes = if is_vector { self.lanes } else { 1 };
        let accesses = self.accesses(|stream| match stream.motions[axis] {
            Motion::Still => 0.0,
            Motion::Unit => 1.0,
            Motion::Strided => 2.0 * LINE_PER_ELEMENT * lanes as f64,
        });
        let chain = match () {
            _ if traffic.axes[axis].is_ordered_inside || is_written_out => 0.0,
            _ if traffic.is_reduction(axis) => {
                if traffic.work.has_floats {
                    LATENCY
                } else {
                    1.0
                }
            }
            _ => {
                LATENCY + traffic.work.operations * if traffic.work.has_floats { 2.0 } else { 0.5 }
            }
        };
        let entry =
            if is_written_out { 0.0 } else { 2.0 * LATENCY / traffic.axes[axis].extent as f64 };
        let cycles =
            (self.arithmetic() + accesses).max(chain) / lanes as f64 / self.filling(axis, lanes)
                + entry;
        let cycles = self.exact_reduction(axis).unwrap_or(cycles);
        let (inner, vector) =
            if is_vector { (Vec::new(), Some((axis, 1))) } else { (vec![axis], None) };
        let jam = self.rows_to_share(axis).filter(|_| self.suits_lanes(axis));
        Kernel { style: Style::Stream, inner, jam, vector, lanes, cycles }
    }

    /// The axis across a stream whose neighbouring iterations load the most values in common, if that saves enough.
    fn rows_to_share(&self, along: usize) -> Option<(usize, i64)> {
        let traffic = self.traffic;
        let loads = traffic
            .streams
            .iter()
            .filter(|own| own.reads && own.motions[along] != Motion::Still)
            .count();
        let across = (0..traffic.axes.len()).rfind(|&axis| axis != along)?;
        let is_worthwhile = traffic.axes[across].is_free_inside
            && traffic.axes[across].extent >= 4
            && traffic
                .streams
                .iter()
                .all(|own| !own.writes || own.motions[across] == Motion::Strided)
            && traffic.axes[across].step.iter().filter(|size| **size != 0).count() == 1
            && 5 * traffic.shared_loads(across) >= 2 * loads.max(1);
        // More rows than two gain nothing, and evict one another from the first-level cache.
        is_worthwhile.then_some((across, 2))
    }

    fn accumulating(&self) -> Vec<Kernel> {
        let traffic = self.traffic;
        let (mut reduction, cells): (Vec<_>, Vec<_>) =
            (0..traffic.axes.len()).partition(|&axis| traffic.is_reduction(axis));
        // A reduction cannot move inside a loop that needs it around.
        let bound = cells.iter().rfind(|&&axis| !traffic.axes[axis].is_permutable);
        reduction.retain(|axis| Some(axis) > bound);
        // Rows that feed one another can share a sum only if that may be cut into pieces.
        let can_be_cut = reduction.first().is_none_or(|&axis| traffic.axes[axis].is_permutable);
        let first_serial = traffic.axes.iter().position(|axis| !axis.is_parallel);
        let cells =
            cells.into_iter().filter(|&axis| traffic.axes[axis].is_permutable).rev().collect_vec();
        let vectors = cells
            .iter()
            .filter(|&&axis| self.suits_lanes(axis) && (can_be_cut || Some(axis) != first_serial))
            .flat_map(|&axis| [1, 2, 3, 4, 8].map(|count| Some((axis, count))));
        let jams = cells
            .iter()
            .filter(|&&axis| can_be_cut || traffic.axes[axis].is_parallel)
            .flat_map(|&axis| (2..=MOST_ROWS).map(move |rows| Some((axis, rows))));
        let tiles =
            vectors.chain([None]).cartesian_product([None].into_iter().chain(jams).collect_vec());
        let distinct = tiles.filter(|(vector, jam)| {
            // Along the diagonal of a factorization, each offset between rows and lanes is a case of its own.
            let has_few_cases = jam.zip(*vector).is_none_or(|((axis, rows), (_, count))| {
                traffic.axes[axis].is_parallel
                    || rows < 4
                    || rows % 2 == 0
                    || count * self.lanes % rows == 0
            });
            !reduction.is_empty()
                && vector.map(|own| own.0) != jam.map(|own| own.0)
                && has_few_cases
        });
        distinct
            .filter_map(|(vector, jam)| self.register_tile(&reduction, jam, vector))
            .sorted_by(|a, b| a.cycles.total_cmp(&b.cycles))
            .collect()
    }

    fn register_tile(
        &self,
        reduction: &[usize],
        jam: Option<(usize, i64)>,
        vector: Option<(usize, i64)>,
    ) -> Option<Kernel> {
        let traffic = self.traffic;
        let lanes = if vector.is_some() { self.lanes } else { 1 };
        let mut kernel = Kernel {
            style: Style::Accumulate,
            inner: reduction.to_vec(),
            jam,
            vector,
            lanes,
            cycles: 0.0,
        };
        let along = |stream: &Stream, side: Option<(usize, i64)>| {
            side.filter(|(axis, _)| stream.motions[*axis] != Motion::Still).map(|own| own.1)
        };
        let slots = jam.map_or(1, |own| own.1) * vector.map_or(1, |own| own.1);
        // With no register to spare, compilers load the shared vectors again for every row.
        let temporaries = 2 + i64::from(!self.fuses) + i64::from(traffic.streams.len() > 3);
        let (mut held, mut loads, mut entry) = (temporaries, 0.0, 0.0);
        for stream in &traffic.streams {
            let copies = along(stream, jam).unwrap_or(1) * along(stream, vector).unwrap_or(1);
            let is_gathered =
                vector.is_some_and(|(axis, _)| stream.motions[axis] == Motion::Strided);
            let reuse = (0..traffic.axes.len())
                .filter(|&axis| stream.motions[axis] == Motion::Still)
                .map(|axis| traffic.axes[axis].extent)
                .max();
            let each = if is_gathered {
                self.gather(stream.motions[reduction[reduction.len() - 1]])
            } else {
                1.0
            };
            if stream.writes {
                held += copies;
                entry += copies as f64 * each * LINE_PER_ELEMENT;
            } else {
                if is_gathered
                    && reuse < Some(REUSE_TO_PACK)
                    && copies * lanes > MOST_ROWS.max(lanes)
                {
                    return None;
                }
                // A vector that every row uses stays in a register for the whole step.
                held += if jam.is_some() && along(stream, jam).is_none() { copies } else { 0 };
                loads += copies as f64
                    * if is_gathered && reuse >= Some(REUSE_TO_PACK) { 1.3 } else { each };
                // Walking down a column without reuse takes a new cache line at each step.
                let is_column = stream.motions[reduction[reduction.len() - 1]] == Motion::Strided
                    && reuse < Some(REUSE_TO_PACK);
                loads += if is_column && vector.is_none() { 2.0 * LINE_PER_ELEMENT } else { 0.0 };
            }
        }
        let length = reduction
            .iter()
            .map(|&axis| traffic.axes[axis].extent as f64)
            .product::<f64>()
            .min(256.0);
        let filling: f64 = [jam, vector]
            .into_iter()
            .flatten()
            .map(|(axis, _)| self.filling(axis, kernel.width(axis)))
            .product();
        let (arithmetic, loads) = (self.arithmetic() * slots as f64, loads / PER_CYCLE);
        let step = arithmetic.max(loads).max(1.25 * LATENCY)
            + 0.3 * arithmetic.min(loads)
            + (entry + 4.0 * LATENCY) / length;
        kernel.cycles = step / (slots * lanes) as f64 / filling;
        (held <= self.registers).then_some(kernel)
    }

    fn interleaved(&self) -> Vec<Kernel> {
        let traffic = self.traffic;
        let along = traffic.contiguous_axis();
        if traffic.axes[along].is_ordered_inside || traffic.is_reduction(along) {
            return Vec::new();
        }
        let carried = traffic.streams.iter().filter(|stream| stream.writes).count().max(1) as i64;
        let mut kernels = Vec::new();
        for across in (0..traffic.axes.len())
            .rev()
            .filter(|&axis| axis != along && traffic.axes[axis].is_permutable)
        {
            let kernel = |jam, vector, lanes, cycles: f64| Kernel {
                style: Style::Interleave,
                inner: vec![along],
                jam,
                vector,
                lanes,
                cycles,
            };
            let chain = self.stream(along).cycles;
            // Rows that depend on one another can still share a vector, on a wavefront.
            let fills_vector = !traffic.axes[across].is_parallel && self.lanes >= MOST_ROWS;
            let rows = if fills_vector || self.registers / carried > MOST_ROWS {
                MOST_ROWS
            } else {
                MOST_ROWS / 2
            };
            let scalar = self.arithmetic()
                + self.accesses(
                    |stream| if stream.motions[along] == Motion::Still { 0.0 } else { 0.7 },
                );
            kernels.push(kernel(
                Some((across, rows)),
                None,
                1,
                scalar.max(chain / rows as f64) / self.filling(across, rows),
            ));
            if self.lanes > 1 && traffic.axes[across].is_parallel {
                let vectors = (MOST_ROWS / self.lanes).max(1);
                let gathers =
                    self.accesses(|stream| match (stream.motions[along], stream.motions[across]) {
                        (Motion::Still, _) => 0.0,
                        (motion, Motion::Strided) => self.gather(motion),
                        _ => 1.0,
                    });
                let cycles =
                    (self.arithmetic() + gathers).max(chain / vectors as f64) / self.lanes as f64;
                kernels.push(kernel(
                    None,
                    Some((across, vectors)),
                    self.lanes,
                    cycles / self.filling(across, vectors * self.lanes),
                ));
            }
        }
        kernels
    }
}
