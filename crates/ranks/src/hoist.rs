//! Sends each value once: fetches leave the loops that do not change their array, and skip what a halo already holds.

use lxopt_ir::{Stmt, StmtKind, VarId};
use lxopt_poly::{Model, Scope, Translator, vars};
use lxopt_sets::Set;

use crate::builder::{Builder, Solved};
use crate::operands::{Fetch, elements};
use crate::step::Step;
use crate::transfer::Transfer;

/// A halo is not split along a more intricate set of writes, which would multiply its loops.
const MOST_WRITTEN_PIECES: usize = 2;

impl Builder<'_> {
    /// Takes what may be fetched before the loop `stmt`, which `changes` those variables, out of its `body`.
    pub fn hoist(
        &mut self,
        stmt: &Stmt,
        scope: &Scope,
        changes: &[VarId],
        body: &mut [Step],
    ) -> Solved<Vec<Fetch>> {
        let mut hoisted = Vec::new();
        for step in body {
            for mut fetch in std::mem::take(&mut step.fetches) {
                if !changes.contains(&fetch.array) {
                    match self.before_loop(&fetch, stmt, changes)? {
                        Some(earlier) => hoisted.push(earlier),
                        None => step.fetches.push(fetch),
                    }
                    continue;
                }
                if let Some([written, unchanged]) = self.split_halo(&fetch, stmt, scope)?
                    && let Some(earlier) = self.before_loop(&unchanged, stmt, changes)?
                {
                    hoisted.push(earlier);
                    fetch = written;
                }
                step.fetches.push(fetch);
            }
        }
        Ok(hoisted)
    }

    /// The part of a halo that `stmt` may write, and the rest, such as a fixed boundary.
    fn split_halo(
        &mut self,
        fetch: &Fetch,
        stmt: &Stmt,
        scope: &Scope,
    ) -> Solved<Option<[Fetch; 2]>> {
        let may_move = stmt.any(&|inner| matches!(inner.kind, StmtKind::Directive(_)));
        if !fetch.declare.is_empty() || may_move || stmt.declared().contains(&fetch.array) {
            return Ok(None);
        }
        let (mut model, mut written) =
            (Model::new(self.function, scope, std::slice::from_ref(stmt)), Set::empty());
        self.adopt(&mut model);
        for statement in &model.statements {
            let writes = statement
                .references
                .iter()
                .filter(|own| own.writes && own.place.var == fetch.array);
            written = writes.fold(written, |all, own| all.union(&elements(&statement.domain, own)));
        }
        let written = self.project(&written, |var| vars::depth_of(var).is_some())?;
        if written.pieces().len() > MOST_WRITTEN_PIECES {
            return Ok(None);
        }
        let (mut changing, mut fixed) = (fetch.clone(), fetch.clone());
        for (changing, fixed) in changing.transfers.iter_mut().zip(&mut fixed.transfers) {
            fixed.set = self.solver.coalesce(&self.solver.subtract(&fixed.set, &written)?)?;
            changing.set = self.solver.coalesce(&changing.set.intersect(&written))?;
        }
        Ok(Some([changing, fixed]))
    }

    /// One fetch that serves all iterations. A buffer that would have to grow for that stays in the loop.
    fn before_loop(
        &mut self,
        fetch: &Fetch,
        stmt: &Stmt,
        changes: &[VarId],
    ) -> Solved<Option<Fetch>> {
        let is_resized =
            changes.iter().any(|&var| fetch.declare.iter().any(|own| own.mentions(var)));
        let is_moved = fetch.transfers.iter().any(|own| changes.contains(&own.source));
        if is_resized || is_moved {
            return Ok(None);
        }
        let mut fetch = fetch.clone();
        for transfer in &mut fetch.transfers {
            if let (StmtKind::For(counted), true) = (&stmt.kind, transfer.is_in_place()) {
                let iterator = self.symbols.intern(&counted.var.into());
                let (function, symbols, varies) =
                    (&*self.function, &mut self.symbols, &|var| changes.contains(&var));
                let iterations = Translator { function, symbols, iterators: &[], varies }
                    .iterations(counted, iterator);
                if let Some(iterations) = iterations {
                    transfer.set =
                        self.project(&transfer.set.intersect(&iterations), |var| var == iterator)?;
                }
            }
            let packings = &self.packings[&transfer.target];
            let is_shifted = packings.iter().any(|own| {
                let offset = self.cell_at(own, &0.into());
                changes.iter().any(|&var| offset.mentions(var))
            });
            if is_shifted || self.depends_on(&transfer.set, changes) {
                return Ok(None);
            }
        }
        Ok(Some(fetch))
    }

    /// Takes out of the halo fetches of `steps` what an earlier one has brought and nothing has changed since.
    pub fn skip_fresh(&self, steps: &mut [Step]) -> Solved<()> {
        let mut fresh: Vec<(VarId, Transfer)> = Vec::new();
        for step in steps {
            for fetch in &mut step.fetches {
                for transfer in fetch.transfers.iter_mut().filter(|own| own.is_in_place()) {
                    let whole = transfer.clone();
                    let held = fresh.iter().filter(|own| own.1.is_like(&whole));
                    let held = held.fold(Set::empty(), |all, own| all.union(&own.1.set));
                    if !held.pieces().is_empty() {
                        transfer.set =
                            self.solver.coalesce(&self.solver.subtract(&whole.set, &held)?)?;
                    }
                    fresh.push((fetch.array, whole));
                }
            }
            fresh.retain(|(array, own)| {
                !step.changes.contains(array) && !self.depends_on(&own.set, &step.changes)
            });
        }
        Ok(())
    }
}
