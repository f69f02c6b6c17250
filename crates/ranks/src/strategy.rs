//! Finds the coarsest way to run one nest. The first of these that is legal is taken:
//!
//! 1. all ranks at once, with messages only before and after;
//! 2. the same for each of the loops that it splits into;
//! 3. as a pipeline of strips;
//! 4. as a factorization, in panels;
//! 5. its outer loop on every rank, and what is inside by the same rules;
//! 6. one rank after another;
//! 7. all of it on every rank, which is always right.

use itertools::Itertools;
use lxopt_ir::Stmt;
use lxopt_poly::Scope;
use lxopt_sets::GaveUp;

use crate::cores::ROUND;
use crate::fission;
use crate::nest::Nest;
use crate::operands::Operands;
use crate::pipeline::Wavefront;
use crate::planner::{Planned, Planner, step};
use crate::step::{Action, Phase, Step};
use crate::syntax::holds_loop;

impl Planner<'_, '_> {
    pub fn nest(&mut self, stmt: &Stmt, scope: &mut Scope) -> Planned<Vec<Step>> {
        self.builder.start(stmt.span);
        let homes = self.homes();
        let everywhere = Nest::new(self.builder, stmt, scope, homes)?;
        let placement = self.placement(&scope.directives)?;
        let mut choices = Vec::new();
        for displaces in [true, false] {
            let mut nest = self.builder.with_rows(&everywhere, &placement, displaces)?;
            self.builder.take_reductions(&mut nest, self.fp)?;
            choices.push(nest);
        }
        let parts = fission::split(stmt, &everywhere);
        for nest in &choices {
            let is_serial = nest.reductions.iter().any(|own| own.op.is_none());
            let gains_by_descent =
                is_serial && parts.is_some() || hides_loops(nest) && holds_loop(stmt);
            if !gains_by_descent && nest.crossing(&self.builder.solver)?.is_none() {
                return self.phase(stmt, nest.clone());
            }
        }
        let on_owners = &choices[1];
        let obstacle = match on_owners.crossing(&self.builder.solver)? {
            Some(crossing) => {
                let mut model = on_owners.model.clone();
                model.symbols = self.builder.symbols.clone();
                format!(
                    "the {} crosses ranks",
                    model.describe(crossing, self.builder.function, &self.builder.solver)
                )
            }
            None => "not all of it can be shared out".into(),
        };
        if let Some(parts) = parts {
            self.builder.remark(
                stmt.span,
                format!(
                    "the loop is split in {} with messages between, as {obstacle}",
                    parts.len()
                ),
            );
            return parts.iter().map(|part| self.statement(part, scope)).flatten_ok().collect();
        }
        let may_descend = holds_loop(stmt) && stmt.as_loop().is_some();
        if let Some(steps) = self.pipeline(stmt, on_owners, !may_descend, &obstacle)? {
            return Ok(steps);
        }
        if may_descend {
            return self.descend(stmt, on_owners, scope, &obstacle);
        }
        self.builder.remark(stmt.span, format!("the loop is not shared out, as {obstacle}"));
        self.phase(stmt, everywhere)
    }

    fn descend(
        &mut self,
        stmt: &Stmt,
        nest: &Nest,
        scope: &mut Scope,
        obstacle: &str,
    ) -> Planned<Vec<Step>> {
        if let Some(plan) = self.builder.factorization(stmt, nest)? {
            let steps = plan.group();
            let message = format!(
                "the loop runs in panels of one cyclic piece, and updates the rest every {steps} steps, as {obstacle}"
            );
            self.builder.remark(stmt.span, message);
            let groups = self.builder.groups_of_steps(nest, &plan)?;
            return Ok(vec![Step {
                fetches: plan.operands.fetches,
                ..step(stmt, Action::Run(vec![groups]))
            }]);
        }
        self.builder.remark(
            stmt.span,
            format!("every rank runs this loop and messages go in each iteration, as {obstacle}"),
        );
        let mut steps = self.control(stmt, scope)?;
        self.builder.start(stmt.span);
        if self.builder.run_cores_ahead(stmt, nest, &mut steps[0])? {
            self.builder.remark(
                stmt.span,
                format!("the core of each block runs up to {ROUND} iterations ahead of its rim"),
            );
        }
        Ok(steps)
    }

    fn phase(&mut self, stmt: &Stmt, nest: Nest) -> Planned<Vec<Step>> {
        let mut operands = self.builder.operands(&nest)?;
        self.explain(stmt, &nest, &operands);
        self.reserve(&nest, &operands)?;
        let fetches = std::mem::take(&mut operands.fetches);
        Ok(vec![Step {
            fetches,
            ..step(stmt, Action::Phase(Box::new(Phase { nest, operands, core: None })))
        }])
    }

    fn pipeline(
        &mut self,
        stmt: &Stmt,
        nest: &Nest,
        may_be_serial: bool,
        obstacle: &str,
    ) -> Planned<Option<Vec<Step>>> {
        let wavefront = self.builder.wavefront(nest)?;
        let Some(wavefront) = wavefront.filter(|own| may_be_serial || own.strips.is_some()) else {
            return Ok(None);
        };
        if self.builder.machine.axes[wavefront.axis].is_cyclic() {
            return self.cyclic_pipeline(stmt, nest, &wavefront, obstacle);
        }
        let mut operands = self.builder.operands(nest)?;
        if !operands.write_backs.is_empty() {
            return Ok(None);
        }
        let how = if wavefront.strips.is_some() {
            "as a pipeline of strips"
        } else {
            "on one rank after another"
        };
        self.builder.remark(stmt.span, format!("the loop runs {how}, as {obstacle}"));
        self.reserve(nest, &operands)?;
        let body = self.builder.pipeline(nest, &wavefront, &mut operands)?;
        Ok(Some(vec![Step { fetches: operands.fetches, ..step(stmt, Action::Run(body)) }]))
    }

    /// A pipeline for each round of pieces, unless the inner loops could run on all ranks at once.
    fn cyclic_pipeline(
        &mut self,
        stmt: &Stmt,
        nest: &Nest,
        wavefront: &Wavefront,
        obstacle: &str,
    ) -> Planned<Option<Vec<Step>>> {
        let mut inner = nest.clone();
        inner.dependences.retain(|own| own.carrier != Some(0));
        let is_serial = nest.rows.iter().all(|rows| rows.uses_only(|depth| depth == 0))
            || inner.crossing(&self.builder.solver)?.is_some();
        if !is_serial || wavefront.strips.is_none() {
            return Ok(None);
        }
        let Some(rounds) = self.builder.rounds(stmt, nest, wavefront)? else { return Ok(None) };
        self.reserve(nest, &Operands::default())?;
        let message =
            format!("each round of cyclic pieces runs as a pipeline of strips, as {obstacle}");
        self.builder.remark(stmt.span, message);
        Ok(Some(vec![rounds]))
    }

    /// Makes room for the halos of `nest`, and gives an owner to each cell on which it runs.
    fn reserve(&mut self, nest: &Nest, operands: &Operands) -> Planned<()> {
        let builder = &mut *self.builder;
        builder.widen_halos(operands);
        for (id, rows) in nest.rows.iter_enumerated() {
            for (axis, cells) in builder.cells_to_cover(nest, id, rows)?.ok_or(GaveUp::TooLarge)? {
                builder.machine.cover(axis, cells);
            }
        }
        Ok(())
    }

    fn explain(&mut self, stmt: &Stmt, nest: &Nest, operands: &Operands) {
        let function = &*self.builder.function;
        let mut remarks = Vec::new();
        for &(id, array) in &operands.indirect {
            let message = format!(
                "a distributed subscript of '{}' is not affine, so each rank that runs this fetches that whole dimension",
                function.name_of(array)
            );
            remarks.push((nest.model.statements[id].stmt.span, message));
        }
        for (statement, rows) in nest.model.statements.iter().zip(&nest.rows) {
            let is_distributed = |var| {
                nest.homes
                    .get(&var)
                    .is_some_and(|home| !self.builder.homes[home].mapping.is_everywhere())
            };
            let is_loop = statement.depth() > 0 || statement.stmt.as_loop().is_some();
            if is_loop
                && rows.is_everywhere()
                && statement.references.iter().any(|own| is_distributed(own.place.var))
            {
                let message =
                    "every rank runs all instances of this, and fetches all that they touch";
                remarks.push((statement.stmt.span, message.into()));
            }
        }
        for reduction in &nest.reductions {
            let total =
                self.builder.homes.get(&reduction.total).map_or(reduction.total, |home| home.array);
            let how = match reduction.op {
                Some(_) => "is reduced over the ranks",
                None => {
                    "goes from rank to rank, which keeps its bits but lets only one rank work at a time"
                }
            };
            remarks.push((stmt.span, format!("'{}' {how}", function.name_of(total))));
        }
        if nest.model.depth() > 0 && !nest.placed().is_empty() {
            let fetched =
                operands.fetches.iter().filter(|own| !own.transfers.is_empty()).map(|own| {
                    format!(
                        "{} '{}'",
                        if own.room.is_none() { "the halo of" } else { "a buffer of" },
                        function.name_of(own.array)
                    )
                });
            let sent = operands
                .write_backs
                .iter()
                .map(|own| function.name_of(self.builder.homes[&own.target].array));
            let (fetched, sent) = (fetched.unique().join(" and "), sent.unique().join("' and '"));
            let needs = if fetched.is_empty() { "nothing".into() } else { fetched };
            let returns =
                if sent.is_empty() { sent } else { format!(" and sends '{sent}' to its owners") };
            remarks.push((
                stmt.span,
                format!("the ranks share this loop; each fetches {needs}{returns}"),
            ));
        }
        remarks.into_iter().for_each(|(span, message)| self.builder.remark(span, message));
    }
}

/// Whether every rank would run a statement with loops inside it, which could be shared out on their own.
fn hides_loops(nest: &Nest) -> bool {
    let mut statements = nest.model.statements.iter().zip(&nest.rows);
    statements.any(|(statement, rows)| rows.is_everywhere() && holds_loop(&statement.stmt))
}
