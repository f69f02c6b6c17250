//! What a placement costs.

use std::fmt;

/// Sums that differ by less than this share differ only by rounding.
const TOLERANCE: f64 = 1e-12;

/// What one statement fetches under one choice of space rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Traffic {
    /// How many of its accesses are remote.
    pub accesses: f64,
    /// Numbered parcels of remote elements, with their sizes. Of two with one number, the larger holds the smaller.
    pub parcels: Vec<(usize, f64)>,
}

impl Traffic {
    /// Keeps only the largest parcel of each number.
    pub fn merged(mut self) -> Self {
        self.parcels.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        self.parcels.dedup_by_key(|parcel| parcel.0);
        self
    }
}

/// The remote accesses of a nest.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    /// Counting an element once for each processor that touches it.
    pub elements: f64,
    /// Counting every access.
    pub accesses: f64,
}

impl Cost {
    /// Whether it has fewer elements, or as many and fewer accesses.
    pub(crate) fn beats(self, other: Self) -> bool {
        is_less(self.elements, other.elements)
            || (!is_less(other.elements, self.elements) && is_less(self.accesses, other.accesses))
    }

    /// Whether it is worse by neither count.
    pub(crate) fn is_within(self, limit: Self) -> bool {
        !is_less(limit.elements, self.elements) && !is_less(limit.accesses, self.accesses)
    }
}

fn is_less(a: f64, b: f64) -> bool {
    a < b * (1.0 - TOLERANCE)
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0} remote accesses to {:.0} elements", self.accesses, self.elements)
    }
}

/// The parcels that some statements fetch together.
#[derive(Clone, Default)]
pub(crate) struct Fetched {
    sizes: Vec<f64>,
    cost: Cost,
}

impl Fetched {
    pub fn of<'a>(all: impl IntoIterator<Item = &'a Traffic>) -> Self {
        let mut fetched = Self::default();
        all.into_iter().for_each(|traffic| fetched.add(traffic));
        fetched
    }

    pub fn cost(&self) -> Cost {
        self.cost
    }

    /// The cost with one more statement.
    pub fn cost_with(&self, traffic: &Traffic) -> Cost {
        let held = |number: usize| self.sizes.get(number).copied().unwrap_or(0.0);
        let more = traffic.parcels.iter().map(|&(number, size)| (size - held(number)).max(0.0));
        Cost {
            elements: self.cost.elements + more.sum::<f64>(),
            accesses: self.cost.accesses + traffic.accesses,
        }
    }

    pub fn add(&mut self, traffic: &Traffic) {
        self.cost = self.cost_with(traffic);
        for &(number, size) in &traffic.parcels {
            self.sizes.resize(self.sizes.len().max(number + 1), 0.0);
            self.sizes[number] = self.sizes[number].max(size);
        }
    }
}
