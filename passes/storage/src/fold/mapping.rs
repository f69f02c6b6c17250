//! Chooses a smaller home for each dimension of an array.
//!
//! A dimension may wrap around with a modulus that exceeds the distance of all conflicting cells that agree in the
//! dimensions which are still whole. Where no modulus will do, the other subscripts are skewed by it and it is tried
//! again: cells then share storage along an occupancy vector (Strout, Carter, Ferrante and Simon, ASPLOS 1998).
//! If `t[i, j]` is dead once `t[i + 1, j + 1]` is written, the vector is (1, 1) and the cell is `t[j - i]`.

use itertools::Itertools;
use lxopt_dataflow::{Accesses, Site};
use lxopt_ir::{BinaryOp, Dim, Expr, Range, Shape};
use lxopt_sets::{Aff, GaveUp, Solver};

use super::conflicts::Conflicts;
use crate::cells;

/// The slopes of the occupancy vectors that are tried.
const SLOPES: [i64; 4] = [1, -1, 2, -2];
/// A dimension is not worth a remainder in every subscript if it needs more cells than this.
const LARGEST_MODULUS: i64 = 1 << 12;

/// What becomes of one dimension.
#[derive(Clone, PartialEq)]
enum Fold {
    Whole,
    /// The subscript wraps around at this modulus. With 1, the dimension goes.
    Wrapped(i64),
    /// Only this many subscripts are used, from a first one that depends on the loops around the declaration.
    Window(Expr, i64),
    /// A multiple of another dimension's subscript is subtracted.
    Skewed {
        by: usize,
        slope: i64,
        range: Range,
    },
}

/// What becomes of each dimension.
pub(super) struct Mapping(Vec<Fold>);

/// Finds the mapping of one array.
pub(super) struct Search<'a> {
    pub accesses: &'a Accesses,
    pub sites: Vec<&'a Site>,
    pub conflicts: Conflicts<'a>,
    pub shape: &'a Shape,
    /// Whether to take an occupancy vector wherever it lowers a modulus.
    pub prefers_vectors: bool,
    pub solver: &'a Solver,
}

impl Search<'_> {
    /// `None` if nothing shrinks.
    pub fn run(&self) -> Result<Option<Mapping>, GaveUp> {
        let mut mapping = Mapping(vec![Fold::Whole; self.shape.dims.len()]);
        for dimension in 0..mapping.0.len() {
            if mapping.0[dimension] == Fold::Whole && self.values(&[(dimension, 1)]).is_some() {
                self.fold(&mut mapping, dimension)?;
            }
        }
        Ok(mapping.0.iter().any(|fold| *fold != Fold::Whole).then_some(mapping))
    }

    fn fold(&self, mapping: &mut Mapping, dimension: usize) -> Result<(), GaveUp> {
        let declared = self.shape.dims[dimension].range().and_then(|range| range.extent().as_int());
        let window =
            self.window(dimension)?.filter(|own| declared.is_none_or(|extent| own.1 < extent));
        let extent = window.as_ref().map(|own| own.1).or(declared);
        let is_last = dimension + 1 == mapping.0.len();
        let worthwhile = |modulus: Option<i64>| {
            // Neighbours along the last dimension are accessed one after another, where a mask is the cheap remainder.
            let modulus = modulus.filter(|&own| own <= LARGEST_MODULUS);
            let modulus = modulus
                .map(|own| if is_last { (own as u64).next_power_of_two() as i64 } else { own });
            modulus.filter(|&own| own == 1 || extent.is_none_or(|extent| 2 * own <= extent))
        };
        let mut modulus =
            worthwhile(self.conflicts.modulus(dimension, &mapping.axes_but(dimension))?);
        let mut skew = None;
        if modulus.map_or(window.is_none(), |own| own > 1 && self.prefers_vectors) {
            for (other, slope) in (dimension + 1..mapping.0.len()).cartesian_product(SLOPES) {
                let Some(values) = self.values(&[(other, 1), (dimension, -slope)]) else {
                    continue;
                };
                let Some(range) = cells::range_of(self.accesses, &values, self.solver)? else {
                    continue;
                };
                let mut trial = Mapping(mapping.0.clone());
                trial.0[other] = Fold::Skewed { by: dimension, slope, range };
                let own =
                    worthwhile(self.conflicts.modulus(dimension, &trial.axes_but(dimension))?);
                if mapping.0[other] == Fold::Whole
                    && own.is_some_and(|own| modulus.is_none_or(|best| own < best))
                {
                    (modulus, skew) = (own, Some(trial));
                }
            }
        }
        if let Some(skewed) = skew {
            *mapping = skewed;
        }
        mapping.0[dimension] = match (modulus, window) {
            (Some(modulus), _) => Fold::Wrapped(modulus),
            (None, Some((first, extent))) => Fold::Window(first, extent),
            (None, None) => Fold::Whole,
        };
        Ok(())
    }

    /// The values of a combination of subscripts at each site, if they are affine.
    fn values(&self, axis: &[(usize, i64)]) -> Option<Vec<(&lxopt_sets::Conj, Aff)>> {
        let value = |site: &Site| {
            axis.iter()
                .map(|&(own, factor)| Some(site.subscripts[own].as_ref()? * factor))
                .sum::<Option<Aff>>()
        };
        self.sites.iter().map(|site| Some((&site.domain, value(site)?))).collect()
    }

    /// The first subscript and a constant number of them that cover one life of the array.
    fn window(&self, dimension: usize) -> Result<Option<(Expr, i64)>, GaveUp> {
        let Some(values) = self.values(&[(dimension, 1)]).filter(|own| !own.is_empty()) else {
            return Ok(None);
        };
        let [starts, _] = cells::bounds_of(values[0].0, &values[0].1, self.solver)?;
        let mut best: Option<(Expr, i64)> = None;
        for start in starts {
            let offsets = values.iter().map(|(instances, value)| (*instances, value - &start));
            if let Some((least, most)) = cells::constant_range(self.accesses, offsets, self.solver)?
                && best.as_ref().is_none_or(|own| most - least + 1 < own.1)
            {
                best = Some((
                    cells::over_parameters(self.accesses, &(start + least)),
                    most - least + 1,
                ));
            }
        }
        Ok(best)
    }
}

impl Mapping {
    /// The combinations of subscripts that tell cells apart whatever becomes of `dimension`.
    fn axes_but(&self, dimension: usize) -> Vec<Vec<(usize, i64)>> {
        let others = self.0.iter().enumerate().filter(|own| own.0 != dimension);
        let axes = others.filter_map(|(own, fold)| match *fold {
            Fold::Wrapped(_) => None,
            Fold::Whole | Fold::Window(..) => Some(vec![(own, 1)]),
            Fold::Skewed { by, slope, .. } => Some(vec![(own, 1), (by, -slope)]),
        });
        axes.collect()
    }

    /// The new shape.
    pub fn shape(&self, old: &Shape) -> Shape {
        let dims = self.0.iter().zip(&old.dims).filter_map(|(fold, dim)| match fold {
            Fold::Wrapped(1) => None,
            Fold::Whole => Some(dim.clone()),
            Fold::Wrapped(extent) | Fold::Window(_, extent) => {
                Some(Dim::Range(Range::exclusive(0.into(), (*extent).into())))
            }
            Fold::Skewed { range, .. } => Some(Dim::Range(range.clone())),
        });
        Shape { dims: dims.collect(), ..Shape::default() }
    }

    /// The new subscripts.
    pub fn subscripts(&self, old: &[Expr]) -> Vec<Expr> {
        let subscripts =
            self.0.iter().zip(old.iter().cloned()).filter_map(|(fold, subscript)| match *fold {
                Fold::Wrapped(1) => None,
                Fold::Whole => Some(subscript),
                Fold::Wrapped(modulus) => {
                    Some(Expr::binary(BinaryOp::Mod, subscript, modulus.into()))
                }
                Fold::Window(ref first, _) => Some(subscript - first.clone()),
                Fold::Skewed { by, slope: slope @ 0.., .. } => {
                    Some(subscript - Expr::index(slope) * old[by].clone())
                }
                Fold::Skewed { by, slope, .. } => {
                    Some(subscript + Expr::index(-slope) * old[by].clone())
                }
            });
        subscripts.collect()
    }
}
