//! One statement or loop nest, with the ranks that run each instance in it.

use index_vec::IndexVec;
use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{Stmt, VarId};
use lxopt_poly::{Dependence, Kind, Model, Reference, Scope, Statement, StmtId, vars};
use lxopt_sets::{Aff, Constraint, Solver};

use crate::builder::{Builder, Solved};
use crate::machine::AxisId;
use crate::mapping::Mapping;
use crate::operands::Site;
use crate::reduction::Reduction;

/// The affine view of one statement, over the parameters of the pass.
#[derive(Clone)]
pub(crate) struct Nest {
    pub model: Model,
    pub scope: Scope,
    pub dependences: Vec<Dependence>,
    /// The home of each array that is declared outside it.
    pub homes: IndexMap<VarId, VarId>,
    /// The space rows of each statement.
    pub rows: IndexVec<StmtId, Mapping>,
    /// The accumulations whose references and dependences were taken out.
    pub reductions: Vec<Reduction>,
}

impl Nest {
    /// The nest of `stmt`, as every rank runs all of it.
    pub fn new(
        builder: &mut Builder,
        stmt: &Stmt,
        scope: &Scope,
        homes: IndexMap<VarId, VarId>,
    ) -> Solved<Self> {
        let mut scope = scope.clone();
        scope.directives.clear();
        let mut model = Model::new(builder.function, &scope, std::slice::from_ref(stmt));
        builder.adopt(&mut model);
        let dependences = model.dependences(&builder.solver)?;
        let rows = model.statements.iter().map(|_| Mapping::default()).collect();
        Ok(Self { model, scope, dependences, homes, rows, reductions: Vec::new() })
    }

    /// Its references to the arrays that are declared outside it.
    pub fn sites(&self) -> impl Iterator<Item = Site> {
        let statements = self.model.statements.iter_enumerated();
        let all = statements
            .flat_map(|(id, own)| (0..own.references.len()).map(move |number| (id, number)));
        all.filter(|&site| self.homes.contains_key(&self.reference(site).place.var))
    }

    pub fn reference(&self, (id, number): Site) -> &Reference {
        &self.model.statements[id].references[number]
    }

    /// The cell along `axis` on which a statement runs; 0 if it runs on all.
    pub fn row(&self, id: StmtId, axis: AxisId) -> Aff {
        self.rows[id].along(axis).cloned().unwrap_or_default()
    }

    /// Whether `var` lives only inside it, so that no other rank ever needs its value.
    pub fn is_private(&self, var: VarId) -> bool {
        self.model.locals.iter().any(|local| local.var == var)
    }

    /// Whether all that `statement` writes is private.
    pub fn sets_only_temporaries(&self, statement: &Statement) -> bool {
        statement.references.iter().all(|own| !own.writes || self.is_private(own.place.var))
    }

    /// The first dependence that needs a message while the nest runs.
    ///
    /// A value that is overwritten is sent before the nest starts, so only flow and output dependences count.
    pub fn crossing(&self, solver: &Solver) -> Solved<Option<&Dependence>> {
        for dependence in &self.dependences {
            let (source, sink) = (&self.rows[dependence.source], &self.rows[dependence.sink]);
            let stays = match dependence.kind {
                Kind::Flow => self.stays_on(dependence, source, solver)?,
                Kind::Output if !self.is_private(dependence.var) => {
                    source.side() == sink.side() && self.stays_on(dependence, source, solver)?
                }
                _ => true,
            };
            if !stays {
                return Ok(Some(dependence));
            }
        }
        Ok(None)
    }

    /// Whether the cells along `axis` may run in any order.
    pub fn is_parallel_along(&self, axis: AxisId, solver: &Solver) -> Solved<bool> {
        for dependence in &self.dependences {
            if !self.holds_along(dependence, axis, Constraint::zero, solver)? {
                return Ok(false);
            }
        }
        Ok(self.rows.iter().all(|rows| rows.along(axis).is_some()))
    }

    /// Whether the sink of `dependence` never lies before its source along `axis`, in the direction of `sign`.
    pub fn is_forward(
        &self,
        dependence: &Dependence,
        axis: AxisId,
        sign: i64,
        solver: &Solver,
    ) -> Solved<bool> {
        self.holds_along(dependence, axis, |lead| Constraint::ge(lead * sign, 0), solver)
    }

    /// The statements that run on some ranks only.
    pub fn placed(&self) -> Vec<StmtId> {
        self.rows.indices().filter(|&id| !self.rows[id].is_everywhere()).collect_vec()
    }

    fn stays_on(&self, dependence: &Dependence, rows: &Mapping, solver: &Solver) -> Solved<bool> {
        for (_, axis, _) in rows.picked() {
            if !self.holds_along(dependence, axis, Constraint::zero, solver)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether `claim` holds of how far the sink's cell is ahead of the source's.
    fn holds_along(
        &self,
        dependence: &Dependence,
        axis: AxisId,
        claim: impl Fn(Aff) -> Constraint,
        solver: &Solver,
    ) -> Solved<bool> {
        let [source, sink] =
            [dependence.source, dependence.sink].map(|id| self.rows[id].along(axis));
        let (Some(source), Some(sink)) = (source, sink) else { return Ok(false) };
        solver.implies(&dependence.relation, &claim(sink.substitute(&vars::to_sink) - source))
    }
}
