//! Picks one candidate for each statement.
//!
//! Statements affect one another only by sharing what they fetch. A small problem is searched in full; a larger one
//! improves one statement at a time, from several starts, of which the original order is one.

use index_vec::IndexVec;
use itertools::Itertools;
use lxopt_access_matrix::is_open;
use lxopt_legalize::Problem;
use lxopt_placement::Grid;
use lxopt_poly::StmtId;
use lxopt_sets::{Aff, GaveUp, Solver};

use crate::candidates::{candidates, original};
use crate::count::Counter;
use crate::estimate::Estimator;
use crate::sizes::Sizes;
use crate::traffic::{Cost, Fetched, Traffic};

/// The most parcels that a full search may visit.
const FULL_SEARCH: f64 = 2e5;
/// How many rows that several statements can share serve as starts.
const COMMON_STARTS: usize = 4;
/// The most times that each statement is improved.
const SWEEPS: usize = 4;
/// How far from a reference's own constant an exact count looks. Wrapping can make such a neighbour the best.
const REACH: i64 = 2;

/// The space rows of each statement, and what they cost.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The rows.
    pub space: IndexVec<StmtId, Vec<Aff>>,
    /// Their cost.
    pub cost: Cost,
    /// The cost of the original order.
    pub original: Cost,
    /// Whether the costs were counted, rather than estimated.
    pub is_exact: bool,
}

pub(crate) fn choose(problem: Problem, grid: &Grid, solver: &Solver) -> Result<Choice, GaveUp> {
    let sizes = Sizes::new(problem.model, solver)?;
    let mut counter = Counter::new(problem, grid, solver)?;
    let mut estimator = Estimator::new(problem, grid, &sizes);
    let is_exact = counter.is_some();
    let (mut options, mut unchanged) = (Vec::new(), Vec::new());
    for id in problem.model.statements.indices() {
        let mut own = Vec::new();
        for rows in candidates(problem, id, if is_exact { REACH } else { 0 }) {
            let traffic = match &mut counter {
                _ if is_open(problem.model, problem.layout, id) => Traffic::default(),
                Some(counter) => counter.traffic(id, &rows)?,
                None => estimator.traffic(id, &rows)?,
            };
            own.push((rows, traffic.merged()));
        }
        let original = original(problem, id);
        unchanged.extend(own.iter().position(|own| own.0 == original));
        options.push(own);
    }
    let mut search = Search { options, limit: Cost::default() };
    search.limit = search.cost(&unchanged);
    let (best, cost) = search.best(unchanged);
    let space = search.options.iter().zip(best).map(|(own, pick)| own[pick].0.clone()).collect();
    Ok(Choice { space, cost, original: search.limit, is_exact })
}

/// The number of a candidate for each statement. Of two that cost the same, the lexicographically less wins.
type Picks = Vec<usize>;

struct Search {
    options: Vec<Vec<(Vec<Aff>, Traffic)>>,
    /// The cost of the original order.
    limit: Cost,
}

impl Search {
    fn best(&self, unchanged: Picks) -> (Picks, Cost) {
        let ranges = self.options.iter().map(|own| 0..own.len());
        let parcels = |own: &Vec<(_, Traffic)>| own.iter().map(|own| own.1.parcels.len()).max();
        let work = 1 + self.options.iter().filter_map(parcels).sum::<usize>();
        let combinations: f64 = ranges.clone().map(|range| range.len() as f64).product();
        let finalists = if combinations * work as f64 <= FULL_SEARCH {
            ranges.multi_cartesian_product().collect_vec()
        } else {
            self.starts(&unchanged).into_iter().map(|start| self.improved(start)).collect()
        };
        let costed = finalists.into_iter().chain([unchanged]).sorted().map(|picks| {
            let cost = self.cost(&picks);
            (picks, cost)
        });
        self.first_best(costed)
    }

    fn starts(&self, unchanged: &Picks) -> Vec<Picks> {
        let all = self.options.iter().flat_map(|own| own.iter().take(COMMON_STARTS));
        let common = all.map(|own| &own.0).unique().take(COMMON_STARTS).map(|rows| {
            let position = |own: &Vec<(Vec<Aff>, _)>| own.iter().position(|own| own.0 == *rows);
            self.options.iter().map(|own| position(own).unwrap_or(0)).collect()
        });
        let alone = (0..self.options.len()).map(|at| self.best_beside(at, &Fetched::default()));
        let starts = [vec![0; unchanged.len()], alone.collect(), unchanged.clone()];
        starts.into_iter().chain(common).unique().collect()
    }

    fn improved(&self, mut picks: Picks) -> Picks {
        for _ in 0..SWEEPS {
            let before = picks.clone();
            for at in 0..picks.len() {
                let others = self.traffic(&picks).enumerate().filter(|own| own.0 != at);
                picks[at] = self.best_beside(at, &Fetched::of(others.map(|own| own.1)));
            }
            if picks == before {
                break;
            }
        }
        picks
    }

    fn best_beside(&self, at: usize, others: &Fetched) -> usize {
        self.first_best(self.options[at].iter().map(|own| others.cost_with(&own.1)).enumerate()).0
    }

    /// The first of the cheapest, where all that are no worse than the original order come before all that are.
    fn first_best<T>(&self, all: impl Iterator<Item = (T, Cost)>) -> (T, Cost) {
        let wins =
            |new: Cost, old: Cost| match (new.is_within(self.limit), old.is_within(self.limit)) {
                (new_is_within, old_is_within) if new_is_within != old_is_within => new_is_within,
                _ => new.beats(old),
            };
        all.reduce(|old, new| if wins(new.1, old.1) { new } else { old })
            .expect("the original order is a candidate")
    }

    fn traffic<'a>(&'a self, picks: &'a Picks) -> impl Iterator<Item = &'a Traffic> {
        self.options.iter().zip(picks).map(|(own, &pick)| &own[pick].1)
    }

    fn cost(&self, picks: &Picks) -> Cost {
        Fetched::of(self.traffic(picks)).cost()
    }
}
