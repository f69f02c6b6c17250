//! Processor grids, and which processor owns a cell.

use std::fmt;

use itertools::Itertools;
use lxopt_ir::Format;

/// The most processors in a grid that a user gives.
const MOST_PROCESSORS: i64 = 1 << 20;
/// "Many" processors along one axis. It is prime, so that no usual stride or offset is local by chance.
const MANY: i64 = 101;
/// Many processors along more axes than this would overflow their count.
const MOST_AXES: usize = 8;

/// Processors in a box, numbered from 0 in row-major order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid(Vec<i64>);

/// Extents that make no grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a grid must have from 1 to {MOST_PROCESSORS} processors")]
pub struct GridError;

impl Grid {
    /// The grid with these extents.
    pub fn new(extents: &[i64]) -> Result<Self, GridError> {
        let grow = |count: i64, &extent: &i64| {
            count.checked_mul(extent).filter(|count| (1..=MOST_PROCESSORS).contains(count))
        };
        extents.iter().try_fold(1, grow).map(|_| Self(extents.to_vec())).ok_or(GridError)
    }

    /// The grid that stands for an unknown, large machine.
    pub fn many(axes: usize) -> Self {
        Self(vec![MANY; axes.min(MOST_AXES)])
    }

    /// How many processors it has.
    pub fn count(&self) -> i64 {
        self.0.iter().product()
    }

    /// Its extent along each dimension.
    pub fn extents(&self) -> &[i64] {
        &self.0
    }

    /// The same processors as seen by a template with so many axes: this grid if it fits, or else a nearly square one.
    pub fn for_axes(&self, axes: usize) -> Self {
        if self.0.len() == axes {
            return self.clone();
        }
        let mut extents = vec![1; axes];
        for factor in prime_factors(self.count()).into_iter().rev() {
            extents.iter_mut().min().into_iter().for_each(|least| *least *= factor);
        }
        extents.sort_by(|a, b| b.cmp(a));
        Self(extents)
    }

    /// The number of the processor at these coordinates.
    pub fn number(&self, coordinates: impl IntoIterator<Item = i64>) -> i64 {
        self.0.iter().zip(coordinates).fold(0, |number, (extent, own)| number * extent + own)
    }

    /// A processor's coordinate along one dimension.
    pub fn coordinate(&self, number: i64, dimension: usize) -> i64 {
        number / self.0[dimension + 1..].iter().product::<i64>() % self.0[dimension]
    }

    /// Whether a processor holds an element with these owners along each dimension, where `None` is all of them.
    pub fn holds(&self, number: i64, owners: impl IntoIterator<Item = Option<i64>>) -> bool {
        let mut owners = owners.into_iter().enumerate();
        owners.all(|(axis, owner)| owner.is_none_or(|own| own == self.coordinate(number, axis)))
    }
}

/// `4 processors`, `2x2 processors` or `many processors`.
impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count() {
            1 => f.write_str("1 processor"),
            _ if *self == Self::many(self.0.len()) => f.write_str("many processors"),
            _ => write!(f, "{} processors", self.0.iter().join("x")),
        }
    }
}

/// How the cells of one axis go to the processors along it: in pieces, one to each in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deal {
    /// How many neighbouring cells stay together.
    pub piece: i64,
    /// How many processors there are.
    pub processors: i64,
    /// Whether the first processor follows the last, as in a cyclic format.
    pub wraps: bool,
}

impl Deal {
    pub(crate) fn new(format: Format, extent: i64, processors: i64) -> Self {
        match format {
            Format::Cyclic(piece) => Self { piece, processors, wraps: true },
            _ => {
                let piece = lxopt_sets::ceil_div(extent.max(1), processors);
                Self { piece, processors, wraps: false }
            }
        }
    }

    /// The owner of the cell at `offset` from the origin. Blocks give the cells beyond either end to the nearest.
    pub fn owner(self, offset: i64) -> i64 {
        let piece = offset.div_euclid(self.piece);
        if self.wraps {
            piece.rem_euclid(self.processors)
        } else {
            piece.clamp(0, self.processors - 1)
        }
    }
}

/// In ascending order.
fn prime_factors(mut number: i64) -> Vec<i64> {
    let (mut factors, mut factor) = (Vec::new(), 2);
    while number > 1 {
        if number % factor == 0 {
            factors.push(factor);
            number /= factor;
        } else {
            factor += 1;
        }
    }
    factors
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grid_is_reshaped_for_a_template() {
        let reshaped = |extents: &[i64], axes| Grid::new(extents).unwrap().for_axes(axes).0;
        assert_eq!(reshaped(&[12], 2), [4, 3]);
        assert_eq!(reshaped(&[7], 2), [7, 1]);
        assert_eq!(reshaped(&[2, 3], 2), [2, 3]);
        assert_eq!(reshaped(&[2, 3], 1), [6]);
    }

    #[test]
    fn cells_are_dealt_as_in_hpf() {
        let owners = |format| (-1..=10).map(|cell| Deal::new(format, 10, 3).owner(cell)).join("");
        assert_eq!(owners(Format::Block), "000001111222");
        assert_eq!(owners(Format::Cyclic(1)), "201201201201");
        assert_eq!(owners(Format::Cyclic(2)), "200112200112");
    }
}
