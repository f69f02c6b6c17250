//! Memory-based dependences: every pair of instances that touch one cell, at least one writing it.
//!
//! The pairs are split by the loop that carries them, so that each dependence is one conjunction.
//! For `for i in 2..N { A[i] = A[i - 2]; }` it is `{ i -> i' : 2 <= i, i' = i + 2, i' < N }`.

use std::fmt;

use lxopt_ir::{VarId, attr};
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Set, Solver};

use crate::sites::Site;
use crate::{Model, Reference, StmtId, vars};

/// What the earlier and the later instance do to the cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    /// A write, then a read.
    Flow,
    /// A read, then a write.
    Anti,
    /// Two writes.
    Output,
}

/// Pairs of instances that must keep their order.
#[derive(Clone, Debug)]
pub struct Dependence {
    /// The statement of the earlier instance.
    pub source: StmtId,
    /// The statement of the later one.
    pub sink: StmtId,
    /// Which reference of the source it comes from.
    pub source_reference: usize,
    /// Which reference of the sink it comes from.
    pub sink_reference: usize,
    /// What they do to the cell.
    pub kind: Kind,
    /// The array or scalar.
    pub var: VarId,
    /// The depth of the outermost loop in which they differ; `None` if they share an iteration of all their common loops.
    pub carrier: Option<usize>,
    /// The pairs, over [`vars::iterator`], [`vars::sink_iterator`] and the parameters. It is not empty.
    pub relation: Conj,
    /// Whether every pair truly touches one cell; otherwise the relation holds more than it must.
    pub is_exact: bool,
}

impl Dependence {
    /// How much later the sink is than the source along a row, which each gives over its own [`vars::iterator`]s.
    pub fn lead(&self, row: &impl Fn(StmtId) -> Aff) -> Aff {
        row(self.sink).substitute(&vars::to_sink) - row(self.source)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Flow => "flow",
            Self::Anti => "anti",
            Self::Output => "output",
        })
    }
}

/// With more than this the analysis gives up, which bounds its memory.
const MOST_DEPENDENCES: usize = 200_000;

impl Model {
    /// All dependences, ordered by source and sink.
    pub fn dependences(&self, solver: &Solver) -> Result<Vec<Dependence>, GaveUp> {
        self.dependences_where(solver, &|_, _| true)
    }

    /// The dependences from one statement to another for which `wanted` holds.
    pub fn dependences_where(
        &self,
        solver: &Solver,
        wanted: &dyn Fn(StmtId, StmtId) -> bool,
    ) -> Result<Vec<Dependence>, GaveUp> {
        self.search(false, solver, wanted)
    }

    /// Dependences that an order keeps only by keeping all.
    ///
    /// A loop body that updates one cell many times has quadratically many. Those that follow from a chain of others
    /// are left out, so a caller must not set any aside, as it might those of a reduction.
    pub fn sufficient_dependences(&self, solver: &Solver) -> Result<Vec<Dependence>, GaveUp> {
        self.search(true, solver, &|_, _| true)
    }

    /// The same, for an order that is known to keep those for which `wanted` does not hold.
    pub fn sufficient_dependences_where(
        &self,
        solver: &Solver,
        wanted: &dyn Fn(StmtId, StmtId) -> bool,
    ) -> Result<Vec<Dependence>, GaveUp> {
        self.search(true, solver, wanted)
    }

    /// The pairs of instances in which two references touch one cell, in either order.
    pub fn conflicts(
        &self,
        (source, first): (StmtId, &Reference),
        (sink, second): (StmtId, &Reference),
    ) -> Vec<Conj> {
        let mut same_cell: Conj = (0..first.private_depth).map(same_iteration).collect();
        for (own, other) in first.subscripts.iter().zip(&second.subscripts) {
            if let (Some(own), Some(other)) = (own, other) {
                same_cell.add(Constraint::equal(own, other.substitute(&vars::to_sink)));
            }
        }
        if same_cell.plain_is_empty() {
            return Vec::new();
        }
        let shared = same_cell
            .intersect(&self.context)
            .intersect(&first.guard)
            .intersect(&second.guard.substitute(&vars::to_sink));
        let later = self.statements[sink].domain.substitute(&vars::to_sink);
        let pairs = itertools::iproduct!(self.statements[source].domain.pieces(), later.pieces());
        pairs.map(|(earlier, later)| shared.intersect(earlier).intersect(later)).collect()
    }

    /// The cells of `array` that the chosen references touch, over [`vars::subscript`]; `None` if that is not known exactly.
    pub fn cells(
        &self,
        array: VarId,
        is_chosen: &dyn Fn(&Reference) -> bool,
        solver: &Solver,
    ) -> Result<Option<Set>, GaveUp> {
        let mut all = Set::empty();
        for statement in &self.statements {
            for reference in
                statement.references.iter().filter(|own| own.place.var == array && is_chosen(own))
            {
                if !reference.is_exact {
                    return Ok(None);
                }
                let cell = reference
                    .subscripts
                    .iter()
                    .flatten()
                    .enumerate()
                    .map(|(dimension, aff)| Constraint::equal(vars::subscript(dimension), aff));
                let cell =
                    cell.collect::<Conj>().intersect(&reference.guard).intersect(&self.context);
                for touches in statement.domain.pieces().iter().map(|piece| piece.intersect(&cell))
                {
                    let instance: Vec<_> = touches
                        .vars()
                        .into_iter()
                        .filter(|&var| vars::depth_of(var).is_some())
                        .collect();
                    all = all.union(&solver.project(&touches, &instance)?);
                }
            }
        }
        Ok(Some(all))
    }

    fn search(
        &self,
        skips_implied: bool,
        solver: &Solver,
        wanted: &dyn Fn(StmtId, StmtId) -> bool,
    ) -> Result<Vec<Dependence>, GaveUp> {
        let mut found = Vec::new();
        for sites in self.sites_by_variable(skips_implied).values() {
            for write in sites.iter().filter(|site| site.reference.writes) {
                for other in sites.iter().filter(|other| !other.plain_is_apart(write)) {
                    if wanted(write.id, other.id) {
                        self.add_dependences(write, other, solver, &mut found)?;
                    }
                    if !other.reference.writes && wanted(other.id, write.id) {
                        self.add_dependences(other, write, solver, &mut found)?;
                    }
                }
                if found.len() > MOST_DEPENDENCES {
                    return Err(GaveUp::Budget);
                }
            }
        }
        found.sort_by_key(|own| (own.source, own.sink, own.kind));
        Ok(found)
    }

    fn add_dependences(
        &self,
        source: &Site,
        sink: &Site,
        solver: &Solver,
        found: &mut Vec<Dependence>,
    ) -> Result<(), GaveUp> {
        let common = self.common_depth(source.id, sink.id);
        let needs_carried = common > 0 && source.needs_carried(sink);
        let needs_direct = source.needs_direct(sink);
        if !needs_carried && !needs_direct {
            return Ok(());
        }
        let (first, second) = (source.reference, sink.reference);
        let kind = match (first.writes, second.writes) {
            (true, true) => Kind::Output,
            (true, false) => Kind::Flow,
            (false, _) => Kind::Anti,
        };
        let mut add = |relation: Conj, carrier| {
            if !relation.plain_is_empty() && !solver.is_empty(&relation)? {
                let (var, is_exact) = (first.place.var, first.is_exact && second.is_exact);

                found.push(Dependence {
                    source: source.id,
                    sink: sink.id,
                    source_reference: source.number,
                    sink_reference: sink.number,
                    kind,
                    var,
                    carrier,
                    relation,
                    is_exact,
                });
            }
            Ok(())
        };
        for mut pairs in self.conflicts((source.id, first), (sink.id, second)) {
            for depth in 0..common {
                // The author of a parallel loop vouches for it, which matters where the subscripts are not affine.
                if needs_carried
                    && !self.loops[self.statements[source.id].loops[depth]]
                        .attrs
                        .has(attr::PARALLEL)
                    && !self.are_ranges_apart(
                        [(source.id, first), (sink.id, second)],
                        depth,
                        solver,
                    )?
                {
                    let time = self.forward(source.id, depth);
                    add(
                        pairs.with(Constraint::lt(&time, time.substitute(&vars::to_sink))),
                        Some(depth),
                    )?;
                }
                pairs.add(same_iteration(depth));
            }
            if needs_direct {
                add(pairs, None)?;
            }
        }
        Ok(())
    }
}

fn same_iteration(depth: usize) -> Constraint {
    Constraint::equal(vars::iterator(depth), vars::sink_iterator(depth))
}
