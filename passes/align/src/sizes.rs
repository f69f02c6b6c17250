//! How large a nest is, with every unknown size taken as large.

use itertools::Itertools;
use lxopt_poly::{Distance, Model, Reference, Statement, vars};
use lxopt_sets::{Aff, Conj, Constraint, Extremum, GaveUp, Solver};

/// What an unknown size counts as.
const LARGE: i64 = 4096;

pub(crate) struct Sizes<'a> {
    /// The model's context, with each parameter from 0 to [`LARGE`] where that allows.
    context: Conj,
    solver: &'a Solver,
}

impl<'a> Sizes<'a> {
    pub fn new(model: &Model, solver: &'a Solver) -> Result<Self, GaveUp> {
        let mut context = model.context.clone();
        for (parameter, _) in model.symbols.iter() {
            for bound in [Constraint::ge(parameter, 0), Constraint::le(parameter, LARGE)] {
                if !solver.is_empty_with(&context, std::slice::from_ref(&bound))? {
                    context.add(bound);
                }
            }
        }
        Ok(Self { context, solver })
    }

    /// One conjunction around the iterations in which a reference is made.
    pub fn around(&self, statement: &Statement, reference: &Reference) -> Result<Conj, GaveUp> {
        let domain = match statement.domain.pieces() {
            [only] => only.clone(),
            pieces => self.solver.hull(pieces, &self.context)?,
        };
        Ok(domain.intersect(&self.context).intersect(&reference.guard))
    }

    /// For each iterator of `set`, the most values that it takes while the outer ones are fixed.
    pub fn trips(&self, set: &Conj, least_depth: usize) -> Result<Vec<f64>, GaveUp> {
        let deepest = set.vars().into_iter().filter_map(vars::depth_of).max();
        let trips = |depth: usize| {
            let is_free = |var| vars::depth_of(var).is_some_and(|own| own >= depth);
            let other = set.substitute(&|var| vars::to_sink(var).filter(|_| is_free(var)));
            let gap = Aff::from(vars::sink_iterator(depth)) - Aff::from(vars::iterator(depth));
            Ok(match self.solver.maximize(&set.intersect(&other), &gap)? {
                Extremum::At(gap) => gap as f64 + 1.0,
                Extremum::Unbounded => LARGE as f64,
                Extremum::Empty => 0.0,
            })
        };
        (0..deepest.map_or(0, |depth| depth + 1).max(least_depth)).map(trips).try_collect()
    }

    /// The greatest value of an expression of the parameters.
    pub fn greatest(&self, size: &Aff) -> Result<i64, GaveUp> {
        Ok(self.range(size, &self.context)?.1)
    }

    /// The least and greatest values on a set.
    pub fn range(&self, value: &Aff, set: &Conj) -> Result<(i64, i64), GaveUp> {
        if let Some(constant) = value.as_constant() {
            return Ok((constant, constant));
        }
        let range = Distance::of(value, set, self.solver)?;
        Ok((range.least.unwrap_or(-LARGE), range.most.unwrap_or(LARGE)))
    }
}
