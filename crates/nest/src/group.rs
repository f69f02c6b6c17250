//! A walk down the tree that a plan's tuples form.

use std::collections::BTreeMap;

use itertools::Itertools;
use lxopt_poly::{Dependence, Plan, StmtId, Unordered};
use lxopt_sets::{Aff, Constraint, GaveUp};

use crate::{Nest, Span, Work};

/// Planners join the parts of a loop body again one at a time, so any number of them would cost quadratic time.
const MOST_BATCHES: usize = 32;

/// Statements that share the rows so far, and what those rows leave open.
#[derive(Clone)]
pub struct Group<'a> {
    /// The nest that they belong to.
    pub nest: &'a Nest<'a>,
    /// The statements, sorted.
    pub members: Vec<StmtId>,
    /// Their pairs that are still tied.
    pub unordered: Unordered<'a>,
    spans: BTreeMap<StmtId, Span>,
}

impl<'a> Group<'a> {
    /// All the statements of a nest, before any row.
    pub fn whole(nest: &'a Nest<'a>) -> Self {
        let spans = nest
            .model
            .statements
            .iter_enumerated()
            .map(|(id, statement)| (id, Span::new(statement.depth())))
            .collect();
        Self {
            nest,
            members: nest.model.statements.indices().collect(),
            unordered: Unordered::new(nest.dependences),
            spans,
        }
    }

    /// Some of its statements, which are sorted.
    pub fn only(&self, members: Vec<StmtId>) -> Self {
        let spans = members.iter().map(|id| (*id, self.spans[id].clone())).collect();
        Self { nest: self.nest, unordered: self.unordered.within(&members), members, spans }
    }

    /// The group within one value of `row`.
    pub fn after(&self, row: &impl Fn(StmtId) -> Aff) -> Result<Self, GaveUp> {
        let mut spans = self.spans.clone();
        for (&id, span) in &mut spans {
            span.fix(&row(id))?;
        }
        Ok(Self {
            nest: self.nest,
            members: self.members.clone(),
            unordered: self.unordered.after(row, self.nest.solver)?,
            spans,
        })
    }

    /// What the rows so far fix of a statement.
    pub fn span(&self, id: StmtId) -> &Span {
        &self.spans[&id]
    }

    /// The most loops that any of its statements still needs.
    pub fn freedom(&self) -> usize {
        self.spans.values().map(Span::freedom).max().unwrap_or(0)
    }

    /// The statement that does the most work: one of the deepest.
    pub fn leader(&self) -> StmtId {
        let weight = |&&id: &&StmtId| {
            let statement = &self.nest.model.statements[id];
            let operations = Work::of([&statement.stmt], self.nest.function).operations;
            let lasts = statement
                .references
                .iter()
                .any(|own| own.writes && own.private_depth < statement.depth());
            (
                self.span(id).freedom(),
                lasts,
                (statement.references.len() as f64 + operations) as usize,
            )
        };
        *self.members.iter().rev().max_by_key(weight).expect("a group has statements")
    }

    /// The leader, and its neighbours in the same loop body.
    pub fn leading_body(&self) -> Self {
        let loops = |id: StmtId| &self.nest.model.statements[id].loops;
        let leader = self.leader();
        self.only(self.members.iter().copied().filter(|&id| loops(id) == loops(leader)).collect())
    }

    /// The work of one instance of each of its statements.
    pub fn work(&self) -> Work {
        Work::of(
            self.members.iter().map(|&id| &self.nest.model.statements[id].stmt),
            self.nest.function,
        )
    }

    /// Whether the loop over a legal `row` could run its iterations in any order.
    pub fn is_parallel(&self, row: &impl Fn(StmtId) -> Aff) -> Result<bool, GaveUp> {
        Ok(self.unordered.carried_by(row, self.nest.solver)?.is_none())
    }

    /// One of the dependences that pass `test`, if the loop over a legal `row` carries any.
    pub fn first_carried(
        &self,
        row: &impl Fn(StmtId) -> Aff,
        test: impl Fn(&Dependence) -> bool,
    ) -> Result<Option<&'a Dependence>, GaveUp> {
        // The tied pairs keep one dependence for all that have the same pairs, whatever their kinds.
        for (kept, tied) in &self.unordered.pairs {
            let is_alike = |own: &&Dependence| {
                (own.source, own.sink) == (kept.source, kept.sink) && own.relation == kept.relation
            };
            if let Some(found) = self.nest.dependences.iter().filter(is_alike).find(|own| test(own))
                && !self.nest.solver.is_empty_with(tied, &[Constraint::gt(found.lead(row), 0)])?
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Whether `row` may come next.
    pub fn allows(&self, row: &impl Fn(StmtId) -> Aff) -> Result<bool, GaveUp> {
        Ok(self.unordered.reversed_by(row, self.nest.solver)?.is_none())
    }

    /// Whether `row` is not constant on some statement, given the rows so far.
    pub fn varies_along(&self, row: &impl Fn(StmtId) -> Aff) -> Result<bool, GaveUp> {
        for (&id, span) in &self.spans {
            if span.leaves_free(&row(id))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// If the rows of `plan` at `level` are constants, the statements of each, in order.
    pub fn branches(&self, plan: &Plan, level: usize) -> Option<Vec<Self>> {
        let places = self
            .members
            .iter()
            .map(|&id| Some((plan.value(id, level).as_constant()?, id)))
            .collect::<Option<Vec<_>>>()?;
        let places = places.into_iter().sorted().chunk_by(|place| place.0);
        Some(
            places
                .into_iter()
                .map(|(_, same)| self.only(same.map(|place| place.1).collect()))
                .collect(),
        )
    }

    /// Its strongly connected components, in an order in which they can run, with those that share a private
    /// variable joined: parting them would turn it into an array.
    pub fn components(&self, is_binding: &dyn Fn(StmtId, usize) -> bool) -> Vec<Self> {
        let components = crate::components::components(&self.members, &self.unordered);
        let private = |id: StmtId| {
            let references = self.nest.model.statements[id].references.iter();
            references.filter(move |own| is_binding(id, own.private_depth)).map(|own| own.place.var)
        };
        let last_user = |var| {
            components
                .iter()
                .rposition(|members| members.iter().any(|&id| private(id).contains(&var)))
        };
        let (mut joined, mut open_until) = (Vec::<Vec<StmtId>>::new(), None);
        for (position, members) in components.iter().enumerate() {
            match joined.last_mut().filter(|_| open_until >= Some(position)) {
                Some(open) => *open = open.iter().merge(members).copied().collect(),
                None => joined.push(members.clone()),
            }
            open_until = members
                .iter()
                .flat_map(|&id| private(id))
                .map(last_user)
                .fold(open_until, Option::max);
        }
        joined.into_iter().map(|members| self.only(members)).collect()
    }

    /// Its [components](Self::components), but those of a long loop body joined into a bounded number of batches.
    pub fn batches(&self, is_binding: &dyn Fn(StmtId, usize) -> bool) -> Vec<Self> {
        let loops = |own: &Self| {
            own.members
                .iter()
                .map(|&id| &self.nest.model.statements[id].loops)
                .all_equal_value()
                .ok()
        };
        let components = self.components(is_binding);
        let bodies = components.chunk_by(|a, b| loops(a).is_some() && loops(a) == loops(b));
        let batches = bodies.flat_map(|body| body.chunks(body.len().div_ceil(MOST_BATCHES)));
        batches
            .map(|batch| {
                self.only(batch.iter().map(|own| own.members.iter().copied()).kmerge().collect())
            })
            .collect()
    }

    /// The names of its statements.
    pub fn names(&self) -> String {
        self.members.iter().map(|&id| &self.nest.model.statements[id].name).join(", ")
    }
}
