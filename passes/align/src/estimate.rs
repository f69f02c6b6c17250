//! Estimated costs, for a nest that is large or has unknown sizes.
//!
//! A reference's *gap* is its cell less the space row. The share of its accesses that are remote follows from the gap
//! and the format: a gap of 1 makes all of them remote under `cyclic`, one in 8 under `cyclic(8)`, and only those at
//! the edge of a block under `block`. Its elements are the image of the loops' box under the subscripts, each counted
//! once for every processor that reaches it.
//!
//! Two references fetch the same parcel if the same linear relations tie their subscripts to the space rows. So
//! `A[i - 1, j]` and `A[i - 1, j + 1]` share a halo when they run on `i`, and it lies within that of `A[i - 2, j]`.

use std::collections::HashMap;

use indexmap::IndexSet;
use itertools::Itertools;
use lxopt_access_matrix::{is_independent, linear_part, row_of};
use lxopt_ir::VarId;
use lxopt_legalize::Problem;
use lxopt_placement::{Axis, Coordinate, Deal, Grid, Use};
use lxopt_poly::{StmtId, vars};
use lxopt_sets::{Aff, Conj, GaveUp, Matrix, gcd};

use crate::sizes::Sizes;
use crate::traffic::Traffic;

pub(crate) struct Estimator<'a> {
    problem: Problem<'a>,
    grid: &'a Grid,
    sizes: &'a Sizes<'a>,
    trips: HashMap<Conj, Vec<f64>>,
    deals: HashMap<Option<VarId>, Vec<Deal>>,
    parcels: IndexSet<Parcel>,
}

#[derive(PartialEq, Eq, Hash)]
enum Parcel {
    /// An array, and the relations between its subscripts and the space rows: coefficients, and the value of their sum.
    Linear(VarId, Vec<(Vec<i64>, Aff)>),
    /// An array, and subscripts and space rows of which some are not linear.
    Other(VarId, Vec<Option<Aff>>),
}

impl<'a> Estimator<'a> {
    pub fn new(problem: Problem<'a>, grid: &'a Grid, sizes: &'a Sizes) -> Self {
        let (trips, deals, parcels) = Default::default();
        Self { problem, grid, sizes, trips, deals, parcels }
    }

    pub fn traffic(&mut self, id: StmtId, rows: &[Aff]) -> Result<Traffic, GaveUp> {
        let statement = &self.problem.model.statements[id];
        let mut traffic = Traffic::default();
        for own in
            self.problem.layout.statements[id].uses.iter().filter(|own| own.template.is_some())
        {
            let reference = &statement.references[own.reference];
            let set = self.sizes.around(statement, reference)?;
            let (share, rows) = self.remote_share(id, own, rows, &set)?;
            if share == 0.0 {
                continue;
            }
            let trips = self.trips(id, &set)?;
            let placed = reference.subscripts.iter().cloned().chain(rows.into_iter().map(Some));
            let placed = placed.collect_vec();
            let everywhere = image(&reference.subscripts, &trips)? * self.grid.count() as f64;
            let size = share * image(&placed, &trips)?.min(everywhere);
            let parcel = Parcel::new(reference.place.var, placed, trips.len())?;
            traffic.accesses += share * trips.iter().product::<f64>();
            traffic.parcels.push((self.parcels.insert_full(parcel).0, size));
        }
        Ok(traffic)
    }

    /// The share of a reference's accesses that are remote, and the rows with any constant gap in a canonical form.
    fn remote_share(
        &mut self,
        id: StmtId,
        own: &Use,
        rows: &[Aff],
        set: &Conj,
    ) -> Result<(f64, Vec<Aff>), GaveUp> {
        let layout = self.problem.layout;
        let (deals, home_deals) =
            (self.deals(own.template)?, self.deals(layout.statements[id].home)?);
        let (mut local, mut canonical) = (1.0, rows.to_vec());
        for (at, (axis, coordinate)) in layout.coordinates(own).enumerate() {
            let is_comparable = deals.len() == home_deals.len() && deals[at] == home_deals[at];
            local *= match coordinate {
                Coordinate::Everywhere => 1.0,
                Coordinate::At(cell) if is_comparable => {
                    let home: &Axis<Aff> = &layout.home_axes(id)[at];
                    let gap = (cell - &axis.origin) - (&rows[at] - &home.origin);
                    if let Some(constant) = gap.as_constant() {
                        let short = shortest(constant, deals[at]);
                        let kept = if deals[at].piece > 1 { short.signum() } else { short };
                        canonical[at] = &rows[at] + &gap - kept;
                    }
                    self.local_share(&gap, deals[at], set)?
                }
                _ => 1.0 / deals[at].processors as f64,
            };
        }
        Ok((1.0 - local, canonical))
    }

    /// The share of accesses that a gap along one axis leaves on the same processor.
    fn local_share(&self, gap: &Aff, deal: Deal, set: &Conj) -> Result<f64, GaveUp> {
        let (piece, by_chance) = (deal.piece as f64, 1.0 / deal.processors as f64);
        // Blocks have no boundary after the last one.
        let boundaries = if deal.wraps { 1.0 } else { 1.0 - by_chance };
        let within = |distance: f64| {
            if distance < piece { 1.0 - boundaries * distance / piece } else { 0.0 }
        };
        let period = if deal.wraps { deal.piece.saturating_mul(deal.processors) } else { 0 };
        let step = gap.terms().iter().fold(period, |step, term| gcd(step, term.1));
        Ok(if deal.processors == 1 {
            1.0
        } else if step == period {
            within(shortest(gap.constant_term(), deal).unsigned_abs() as f64)
        } else if deal.wraps && deal.piece == 1 {
            if gap.constant_term() % step == 0 { step as f64 * by_chance } else { 0.0 }
        } else {
            let (least, most) = self.sizes.range(gap, set)?;
            within(((least as f64).abs() + (most as f64).abs()) / 2.0).max(by_chance)
        })
    }

    fn deals(&mut self, template: Option<VarId>) -> Result<Vec<Deal>, GaveUp> {
        if let Some(known) = self.deals.get(&template) {
            return Ok(known.clone());
        }
        let axes = self.problem.layout.axes(template);
        let mut deals = Vec::new();
        for (axis, &processors) in axes.iter().zip(self.grid.for_axes(axes.len()).extents()) {
            deals.push(axis.deal(self.sizes.greatest(&axis.extent)?, processors));
        }
        self.deals.insert(template, deals.clone());
        Ok(deals)
    }

    fn trips(&mut self, id: StmtId, set: &Conj) -> Result<Vec<f64>, GaveUp> {
        let (model, statement) = (self.problem.model, &self.problem.model.statements[id]);
        if !self.trips.contains_key(set) {
            self.trips.insert(set.clone(), self.sizes.trips(set, statement.depth())?);
        }
        let mut trips = self.trips[set].clone();
        for (trips, &own) in trips.iter_mut().zip(&statement.loops) {
            *trips = (*trips / model.loops[own].step.unsigned_abs() as f64).ceil();
        }
        Ok(trips)
    }
}

/// The gap nearest to zero that leads to the same owners.
fn shortest(gap: i64, deal: Deal) -> i64 {
    let Some(period) = deal.piece.checked_mul(deal.processors).filter(|_| deal.wraps) else {
        return gap;
    };
    let ahead = gap.rem_euclid(period);
    if ahead > period / 2 { ahead - period } else { ahead }
}

/// About how many values some functions take together on a box: the trips of the longest loops that they tell apart.
fn image(functions: &[Option<Aff>], trips: &[f64]) -> Result<f64, GaveUp> {
    let (mut basis, mut size) = (Vec::new(), trips.iter().copied().fold(1.0, f64::min));
    for depth in (0..trips.len()).sorted_by(|&a, &b| trips[b].total_cmp(&trips[a])) {
        let iterator = vars::iterator(depth);
        let entry = |own: &Option<Aff>| match own {
            Some(aff) if !aff.involves_in_floor(iterator) => aff.coefficient(iterator),
            _ => 1,
        };
        let column = functions.iter().map(entry).collect_vec();
        if is_independent(&column, &basis)? {
            basis.push(column);
            size *= trips[depth];
        }
    }
    Ok(size)
}

impl Parcel {
    fn new(array: VarId, functions: Vec<Option<Aff>>, depth: usize) -> Result<Self, GaveUp> {
        let linear = functions.iter().map(|own| linear_part(own.as_ref()?, depth));
        let Some(linear) = linear.collect::<Option<Vec<_>>>() else {
            return Ok(Self::Other(array, functions));
        };
        let rests = functions.iter().flatten().zip(&linear).map(|(own, row)| own - row_of(row));
        let rests = rests.collect_vec();
        let relation = |weights: &Vec<i64>| {
            let terms = rests.iter().zip(weights);
            (weights.clone(), terms.fold(Aff::default(), |sum, (rest, &own)| sum + rest * own))
        };
        let relations = Matrix::from_rows(linear, depth).transpose().null_space()?;
        Ok(Self::Linear(array, relations.rows().iter().map(relation).collect()))
    }
}
