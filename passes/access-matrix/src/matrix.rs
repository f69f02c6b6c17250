//! Collects and ranks the rows.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_placement::{Layout, Use};
use lxopt_poly::{Dependence, Model, Reference, StmtId, Unordered};
use lxopt_sets::{Aff, Constraint, GaveUp, Solver};

use crate::{is_independent, linear_part, row_of};

/// The ranked rows for the statements that have the same loops around them.
#[derive(Clone, Debug)]
pub struct AccessMatrix {
    /// Those statements.
    pub statements: Vec<StmtId>,
    /// The rows, which are distinct and not zero.
    pub rows: Vec<AccessRow>,
    /// For each axis, the linear part that is to be the space row, if any subscript offers one.
    pub space: Vec<Option<Vec<i64>>>,
}

/// The linear part of some subscripts.
#[derive(Clone, Debug)]
pub struct AccessRow {
    /// One for each loop, outermost first. An aligned subscript counts as the template coordinate that it gives.
    pub coefficients: Vec<i64>,
    /// What gives it its rank.
    pub role: Role,
    /// How many subscripts have it in that role.
    pub count: usize,
}

/// Why a row stands where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It is in the distributed dimension with this number among the axes.
    Distributed(usize),
    /// It is in a dimension that is not distributed.
    Local,
    /// With no distribution: it carries no dependence.
    Parallel,
    /// With no distribution: it is mostly in dimensions other than the last.
    LongStride,
    /// With no distribution: it is mostly in the last dimension.
    UnitStride,
}

impl AccessMatrix {
    /// One matrix for each loop body, in the order of the text.
    pub fn all(
        model: &Model,
        layout: &Layout,
        dependences: &[Dependence],
        solver: &Solver,
    ) -> Result<Vec<Self>, GaveUp> {
        let mut bodies: IndexMap<_, Vec<StmtId>> = IndexMap::new();
        for (id, statement) in model.statements.iter_enumerated() {
            if statement.depth() > 0 {
                bodies.entry(&statement.loops).or_default().push(id);
            }
        }
        let matrix = |statements| {
            let body = Body { model, layout, statements };
            if layout.is_distributed() {
                body.by_distribution()
            } else {
                body.by_stride(dependences, solver)
            }
        };
        bodies.into_values().map(matrix).collect()
    }
}

struct Body<'a> {
    model: &'a Model,
    layout: &'a Layout,
    statements: Vec<StmtId>,
}

impl Body<'_> {
    fn by_distribution(self) -> Result<AccessMatrix, GaveUp> {
        let mut rows = self.tally(|reference, own| {
            let axes = self.layout.axes(own.template);
            let role = |dimension| {
                let axis = axes.iter().position(|axis| axis.dimension == dimension);
                axis.map_or(Role::Local, Role::Distributed)
            };
            let cell = own.cell.iter().enumerate();
            let mut found =
                cell.filter_map(|(at, own)| Some((own.aff()?.clone(), role(at)))).collect_vec();
            // An alignment that collapses a dimension leaves its subscript out of the cell.
            let shown = found.iter().flat_map(|own| own.0.vars()).collect_vec();
            let is_collapsed = |own: &&Aff| own.vars().iter().any(|var| !shown.contains(var));
            let collapsed = reference.subscripts.iter().flatten().filter(is_collapsed);
            found.extend(collapsed.map(|subscript| (subscript.clone(), Role::Local)));
            found
        });
        rows.sort_by_key(|row| (row.role == Role::Local, Reverse(row.count)));
        let axes = self.statements.iter().map(|&id| self.layout.home_axes(id).len()).max();
        let (mut space, mut basis) = (Vec::new(), Vec::new());
        for axis in 0..axes.unwrap_or(0) {
            let offered = rows.iter().positions(|row| row.role == Role::Distributed(axis));
            let offered = offered.collect_vec();
            space.push(offered.first().map(|&at| rows[at].coefficients.clone()));
            for at in offered {
                if is_independent(&rows[at].coefficients, &basis)? {
                    space[axis] = Some(rows[at].coefficients.clone());
                    rows[basis.len().min(at)..=at].rotate_right(1);
                    basis.extend(space[axis].clone());
                    break;
                }
            }
        }
        let rows = rows.into_iter().unique_by(|row| row.coefficients.clone()).collect();
        Ok(AccessMatrix { statements: self.statements, rows, space })
    }

    fn by_stride(
        self,
        dependences: &[Dependence],
        solver: &Solver,
    ) -> Result<AccessMatrix, GaveUp> {
        let tallied = self.tally(|reference, _| {
            let last = reference.subscripts.len().saturating_sub(1);
            let role = |at| if at == last { Role::UnitStride } else { Role::LongStride };
            let subscripts = reference.subscripts.iter().enumerate();
            subscripts.filter_map(|(at, own)| Some((own.clone()?, role(at)))).collect()
        });
        let lean = |row: &AccessRow| -> i64 {
            let same = tallied.iter().filter(|other| other.coefficients == row.coefficients);
            same.map(|own| own.count as i64 * if own.role == Role::UnitStride { 1 } else { -1 })
                .sum()
        };
        let outermost = |row: &AccessRow| row.coefficients.iter().position(|&own| own != 0);
        let mut rows = (tallied.iter())
            .sorted_by_key(|row| (lean(row), outermost(row), Reverse(row.count)))
            .unique_by(|row| &row.coefficients)
            .cloned()
            .collect_vec();
        let is_inside = |id| self.statements.contains(&id);
        let inside = dependences.iter().filter(|own| is_inside(own.source) && is_inside(own.sink));
        let unordered = Unordered::new(inside);
        for at in 0..rows.len() {
            if is_parallel(&row_of(&rows[at].coefficients), &unordered, solver)? {
                rows[at].role = Role::Parallel;
                rows[..=at].rotate_right(1);
                break;
            }
        }
        Ok(AccessMatrix { statements: self.statements, rows, space: Vec::new() })
    }

    /// Counts the subscripts that `of` gives for each reference. Written ones come first, and so win ties.
    fn tally(&self, of: impl Fn(&Reference, &Use) -> Vec<(Aff, Role)>) -> Vec<AccessRow> {
        let depth = self.model.statements[self.statements[0]].depth();
        let uses = self.statements.iter().flat_map(|&id| {
            let references = &self.model.statements[id].references;
            self.layout.statements[id].uses.iter().map(|own| (&references[own.reference], own))
        });
        let mut counts: IndexMap<(Vec<i64>, Role), usize> = IndexMap::new();
        for (reference, own) in uses.sorted_by_key(|own| !own.0.writes) {
            for (subscript, role) in of(reference, own) {
                let row = linear_part(&subscript, depth);
                if let Some(row) = row.filter(|row| row.iter().any(|&own| own != 0)) {
                    *counts.entry((row, role)).or_default() += 1;
                }
            }
        }
        let row = |((coefficients, role), count)| AccessRow { coefficients, role, count };
        counts.into_iter().map(row).collect()
    }
}

fn is_parallel(row: &Aff, unordered: &Unordered, solver: &Solver) -> Result<bool, GaveUp> {
    for (dependence, pairs) in &unordered.pairs {
        if !solver.implies(pairs, &Constraint::zero(dependence.lead(&|_| row.clone())))? {
            return Ok(false);
        }
    }
    Ok(true)
}
