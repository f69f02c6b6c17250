//! Chooses the ranks that run each statement of a nest.
//!
//! `#[on]` decides where it is given. Otherwise a statement runs on the owner of what it writes, or a constant
//! displacement away if more of its operands lie there. One that writes a replicated variable runs with the largest
//! thing that it reads, where that is possible, and one that only sets a temporary runs with those that use it.

use itertools::Itertools;
use lxopt_ir::{Range, attr};
use lxopt_placement::Placement;
use lxopt_poly::{Reference, Statement, StmtId, vars};

use crate::builder::{Builder, Solved, restrict};
use crate::machine::AxisId;
use crate::mapping::Mapping;
use crate::nest::Nest;

impl Builder<'_> {
    /// `nest` with its rows. Statements move away from the owner of their target unbidden only if `displaces`.
    pub fn with_rows(
        &mut self,
        nest: &Nest,
        placement: &Placement,
        displaces: bool,
    ) -> Solved<Nest> {
        let mut nest = nest.clone();
        let (helpers, others): (Vec<_>, Vec<_>) = nest
            .model
            .statements
            .indices()
            .partition(|&id| nest.sets_only_temporaries(&nest.model.statements[id]));
        for &id in &others {
            let stated = self.stated_rows(&nest, id, placement);
            let chosen = [displaces, false].map(|displaces| self.chosen_rows(&nest, id, displaces));
            for rows in stated.into_iter().chain(chosen.into_iter().flatten()) {
                if self.cells_to_cover(&nest, id, &rows)?.is_some() {
                    nest.rows[id] = rows;
                    break;
                }
            }
        }
        for &id in &helpers {
            nest.rows[id] = rows_of_users(&nest, id, &helpers).unwrap_or_default();
        }
        Ok(nest)
    }

    /// The cells along block axes that need an owner if a statement runs on `rows`, and hold no element that it touches.
    /// `None` if the arguments do not bound them, since the outermost blocks have to end somewhere.
    pub fn cells_to_cover(
        &self,
        nest: &Nest,
        id: StmtId,
        rows: &Mapping,
    ) -> Solved<Option<Vec<(AxisId, Range)>>> {
        let statement = &nest.model.statements[id];
        let writes = statement.references.iter().filter(|own| own.writes).count();
        // An instance that would certainly go out of bounds does not exist, and one whose only write would does nothing.
        let certain = statement.references.iter().filter(|own| {
            own.is_exact && own.guard.constraints().is_empty() || own.writes && writes == 1
        });
        let (mut known, mut cover) = (nest.model.context.clone(), Vec::new());
        for own in certain {
            let Some(home) = nest.homes.get(&own.place.var).map(|home| &self.homes[home]) else {
                continue;
            };
            if home.mapping.at(&own.subscripts).as_ref() == Some(rows) {
                return Ok(Some(cover));
            }
            if let Some(subscripts) = own.subscripts.iter().cloned().collect::<Option<Vec<_>>>() {
                known = known.intersect(
                    &home
                        .bounds
                        .substitute(&|var| Some(subscripts[vars::dimension_of(var)?].clone())),
                );
            }
        }
        let blocks = rows.picked().filter(|own| !self.machine.axes[own.1].is_cyclic());
        for (_, axis, row) in blocks.filter(|_| !nest.sets_only_temporaries(statement)) {
            let cells = match self.fixed_range(&statement.domain, row)? {
                None => self.fixed_range(&restrict(&statement.domain, &known), row)?,
                cells => cells,
            };
            let Some(cells) = cells else { return Ok(None) };
            cover.push((axis, cells));
        }
        Ok(Some(cover))
    }

    fn stated_rows(&mut self, nest: &Nest, id: StmtId, placement: &Placement) -> Option<Mapping> {
        let statement = &nest.model.statements[id];
        let stated =
            statement.stmt.attrs.tuple(attr::ON).filter(|_| !writes_scalar(nest, statement))?;
        let axes = self.axes_of(placement, placement.home(&statement.stmt)?)?;
        let iterators = nest.model.iterator_vars(id);
        let mut row = |position: usize| {
            self.affine(&stated.get(position)?.expr, &iterators, &nest.model.varying).map(Some)
        };
        let cells = (0..axes.len()).map(&mut row).collect::<Option<_>>()?;
        Some(Mapping::new(axes, cells))
    }

    fn chosen_rows(&self, nest: &Nest, id: StmtId, displaces: bool) -> Option<Mapping> {
        let statement = &nest.model.statements[id];
        let owner = |reference: &Reference| {
            let cell = self.homes[nest.homes.get(&reference.place.var)?]
                .mapping
                .at(&reference.subscripts)?;
            cell.uses_only(|depth| depth < statement.depth()).then_some(cell)
        };
        let shared = statement.references.iter().filter(|own| !nest.is_private(own.place.var));
        let (writes, reads): (Vec<_>, Vec<_>) = shared.partition(|own| own.writes);
        let operands = reads.iter().filter_map(|own| Some((own.place.var, owner(own)?)));
        let mut operands = operands.filter(|own| !own.1.is_everywhere()).collect_vec();
        operands.sort_by_key(|own| std::cmp::Reverse(self.function.vars[own.0].rank));
        if writes_scalar(nest, statement) {
            let varies = |cell: &Mapping| !cell.uses_only(|_| false);
            return operands.into_iter().map(|own| own.1).find(varies);
        }
        let target = writes.iter().map(|own| owner(own)).all_equal_value().ok()??;
        if target.is_everywhere() {
            let is_subscript = |depth| {
                let subscripts = writes[0].subscripts.iter().flatten();
                subscripts.into_iter().any(|own| own.involves(vars::iterator(depth)))
            };
            let fits = |cell: &Mapping| cell.uses_only(is_subscript) && !cell.uses_only(|_| false);
            return operands.into_iter().map(|own| own.1).find(fits);
        }
        let distinct =
            operands.iter().enumerate().filter(|(at, own)| !operands[..*at].contains(own));
        let cells = distinct.map(|(_, own)| &own.1).chain([&target]).collect_vec();
        let candidates = cells.iter().filter(|cell| displaces && is_displacement(cell, &target));
        let remote = |candidate: &&Mapping| cells.iter().filter(|cell| *cell != candidate).count();
        [&target].into_iter().chain(candidates.copied()).min_by_key(remote).cloned()
    }
}

/// Whether `statement` writes a scalar or a single cell that outlives the nest.
fn writes_scalar(nest: &Nest, statement: &Statement) -> bool {
    let mut references = statement.references.iter();
    references.any(|own| own.writes && own.subscripts.is_empty() && !nest.is_private(own.place.var))
}

fn is_displacement(a: &Mapping, b: &Mapping) -> bool {
    a.side() == b.side()
        && a.picked().zip(b.picked()).all(|(a, b)| (a.2 - b.2).as_constant().is_some())
}

/// The rows that all the users of the temporaries of `id` share, if they are fixed for each copy of those.
fn rows_of_users(nest: &Nest, id: StmtId, helpers: &[StmtId]) -> Option<Mapping> {
    let (statements, mut reached, mut next) = (&nest.model.statements, vec![id], 0);
    let mut depth = statements[id].depth();
    while let Some(&helper) = reached.get(next) {
        next += 1;
        let written = statements[helper].references.iter().filter(|own| own.writes);
        for reference in written.filter(|_| helpers.contains(&helper)) {
            depth = depth.min(reference.private_depth);
            let users =
                statements.indices().filter(|&own| statements[own].touches(reference.place.var));
            reached = reached.into_iter().chain(users).unique().collect();
        }
    }
    let users = reached.iter().filter(|own| !helpers.contains(own));
    let rows = users.map(|&own| &nest.rows[own]).all_equal_value().ok()?;
    rows.uses_only(|own| own < depth).then(|| rows.clone())
}
