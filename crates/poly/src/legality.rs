//! The one legality check: a plan is legal if no dependence is lexicographically negative under it.

use std::collections::HashSet;

use itertools::Itertools;
use lxopt_ir::{Diagnostic, Function, attr};
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Point, Solver, Var};

use crate::{Dependence, Model, Plan, StmtId, vars};

/// The pairs of dependent instances that the rows so far leave tied. Planners extend a plan row by row with it.
///
/// A row is given as each statement's function of its own iterators.
#[derive(Clone, Default)]
pub struct Unordered<'a> {
    /// Each dependence with its tied pairs, of which it has some.
    pub pairs: Vec<(&'a Dependence, Conj)>,
}

impl<'a> Unordered<'a> {
    /// All pairs. Of dependences with the same pairs, the first stands for the others.
    pub fn new(dependences: impl IntoIterator<Item = &'a Dependence>) -> Self {
        let mut seen = HashSet::new();
        let distinct = dependences
            .into_iter()
            .filter(|own| seen.insert((own.source, own.sink, &own.relation)));
        Self { pairs: distinct.map(|own| (own, own.relation.clone())).collect() }
    }

    /// The pairs of the dependences for which `keep` holds.
    pub fn filtered(&self, keep: impl Fn(&Dependence) -> bool) -> Self {
        Self {
            pairs: self.pairs.iter().filter(|(dependence, _)| keep(dependence)).cloned().collect(),
        }
    }

    /// The pairs between statements of `group`, which is sorted.
    pub fn within(&self, group: &[StmtId]) -> Self {
        self.filtered(|own| {
            group.binary_search(&own.source).is_ok() && group.binary_search(&own.sink).is_ok()
        })
    }

    /// A dependence that `row` would reverse, with the pairs that it reverses.
    pub fn reversed_by(
        &self,
        row: &impl Fn(StmtId) -> Aff,
        solver: &Solver,
    ) -> Result<Option<(&'a Dependence, Conj)>, GaveUp> {
        self.find(&|dependence| Constraint::lt(dependence.lead(row), 0), solver)
    }

    /// A dependence that keeps the loop over a legal `row` from being parallel, with the pairs that the loop carries.
    pub fn carried_by(
        &self,
        row: &impl Fn(StmtId) -> Aff,
        solver: &Solver,
    ) -> Result<Option<(&'a Dependence, Conj)>, GaveUp> {
        self.find(&|dependence| Constraint::gt(dependence.lead(row), 0), solver)
    }

    /// The pairs that `row` leaves tied too.
    pub fn after(&self, row: &impl Fn(StmtId) -> Aff, solver: &Solver) -> Result<Self, GaveUp> {
        let mut pairs = Vec::new();
        for (dependence, tied) in &self.pairs {
            let same = Constraint::zero(dependence.lead(row));
            if tied.plain_implies(&same) {
                pairs.push((*dependence, tied.clone()));
            } else if same.truth().is_none() {
                let tied = tied.with(same);
                if !tied.plain_is_empty() && !solver.is_empty(&tied)? {
                    pairs.push((*dependence, tied));
                }
            }
        }
        Ok(Self { pairs })
    }

    fn find(
        &self,
        test: &dyn Fn(&Dependence) -> Constraint,
        solver: &Solver,
    ) -> Result<Option<(&'a Dependence, Conj)>, GaveUp> {
        for (dependence, tied) in &self.pairs {
            let test = test(dependence);
            if test.truth() != Some(false)
                && !solver.is_empty_with(tied, std::slice::from_ref(&test))?
            {
                return Ok(Some((dependence, tied.with(test))));
            }
        }
        Ok(None)
    }
}

/// A pair of instances that a plan gets wrong.
#[derive(Debug)]
pub struct Violation<'a> {
    /// The dependence between them.
    pub dependence: &'a Dependence,
    /// Their iterators, and the parameters.
    pub pair: Point,
    /// Whether the plan has them in order, but on threads that nothing orders.
    pub is_race: bool,
}

impl Plan {
    /// A pair of instances that the plan reverses or lets race, or `None` if it is legal.
    pub fn check<'a>(
        &self,
        dependences: &'a [Dependence],
        solver: &Solver,
    ) -> Result<Option<Violation<'a>>, GaveUp> {
        let violation = |(dependence, pairs), is_race| {
            let pair = solver.sample(&pairs)?.expect("the set was found to have a point");
            Ok(Some(Violation { dependence, pair, is_race }))
        };
        let mut unordered = Unordered::new(dependences);
        for level in 0..self.levels() {
            let row = |id| self.value(id, level);
            let is_parallel = |id: StmtId| {
                self.tuples[id].get(level).is_some_and(|row| row.attrs.has(attr::PARALLEL))
            };
            let in_parallel =
                unordered.filtered(|own| is_parallel(own.source) && is_parallel(own.sink));
            if let Some(found) = unordered.reversed_by(&row, solver)? {
                return violation(found, false);
            }
            if let Some(found) = in_parallel.carried_by(&row, solver)? {
                return violation(found, true);
            }
            let is_pipeline = |id: StmtId| {
                self.tuples[id].get(level).is_some_and(|row| row.attrs.has(attr::PIPELINE))
            };
            let in_pipeline =
                unordered.filtered(|own| is_pipeline(own.source) && is_pipeline(own.sink));
            if let Some(found) = in_pipeline.reversed_by(&|id| self.value(id, level + 1), solver)? {
                return violation(found, true);
            }
            let skips_wait = |id: StmtId| {
                self.tuples[id].get(level + 1).is_some_and(|row| row.attrs.has(attr::NOWAIT))
            };
            if let Some(found) =
                in_pipeline.filtered(|own| skips_wait(own.sink)).carried_by(&row, solver)?
            {
                return violation(found, true);
            }
            unordered = unordered.after(&row, solver)?;
        }
        Ok(None)
    }
}

impl Violation<'_> {
    /// The error that names the dependence and the two instances.
    pub fn diagnostic(&self, model: &Model, plan: &Plan, function: &Function) -> Diagnostic {
        let dependence = self.dependence;
        let described = model.describe(dependence, function, &Solver::default());
        let fault = if self.is_race {
            "the threads of the plan would race on"
        } else {
            "the plan reverses"
        };
        let ends = [
            (dependence.source, dependence.source_reference, vars::iterator as fn(usize) -> Var),
            (dependence.sink, dependence.sink_reference, vars::sink_iterator),
        ];
        let [earlier, later] = ends.map(|(id, reference, iterator)| {
            let value = |var| self.pair.get(vars::depth_of(var).map_or(var, iterator));
            let show =
                |aff: &Aff| aff.evaluate(&value).map_or("?".into(), |value| value.to_string());
            let statement = &model.statements[id];
            let iterators = model.iterator_vars(id).into_iter().enumerate();
            let instance = iterators
                .map(|(depth, var)| {
                    format!("{} = {}", function.name_of(var), self.pair.get(iterator(depth)))
                })
                .join(", ");
            let reference = &statement.references[reference];
            let mut cell = function.name_of(dependence.var).to_string();
            if function.is_array(dependence.var) {
                cell += &format!(
                    "[{}]",
                    reference
                        .subscripts
                        .iter()
                        .map(|own| own.as_ref().map_or("?".into(), show))
                        .join(", ")
                );
            }
            let time = (0..plan.levels()).map(|level| show(&plan.value(id, level))).join(", ");
            let action = if reference.writes { "writes" } else { "reads" };
            (
                statement.stmt.span,
                format!("{}({instance})", statement.name),
                format!("{action} {cell} at time ({time})"),
            )
        });
        let rows = plan.tuples[dependence.source].iter().chain(&plan.tuples[dependence.sink]);
        let parameters = model.symbols.iter().filter(|&(var, _)| {
            dependence.relation.involves(var) || rows.clone().any(|row| row.value.involves(var))
        });
        let sizes = parameters
            .map(|(var, expr)| format!("{} = {}", function.show(expr), self.pair.get(var)))
            .join(", ");
        let sizes = if sizes.is_empty() { sizes } else { format!(" when {sizes}") };
        Diagnostic::error(
            later.0,
            format!("{fault} the {described}: {} must run before {}{sizes}", earlier.1, later.1),
        )
        .with_note(earlier.0, format!("{} {}", earlier.1, earlier.2))
        .with_note(later.0, format!("{} {}", later.1, later.2))
    }
}
