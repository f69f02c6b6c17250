//! Finds the constraints that the others imply, on one tableau.
//!
//! The bound on one row is lifted and the row is minimized. If it stays above -1, it is redundant. If it falls without
//! end, or to an integer vertex, it is needed. Only the remaining cases take a search for an integer point.

use std::cmp::Reverse;
use std::ops::Range;

use super::layout::Layout;
use super::number::scale;
use super::search::find_point;
use super::system::{Rows, System};
use super::tableau::{Direction, Tableau};
use super::{Number, Outcome};
use crate::{Conj, Constraint, Solver};

/// Which constraints of `conj` are needed within `context`; `None` if the two have no common point.
pub(super) fn needed<N: Number>(
    solver: &Solver,
    layout: &Layout,
    conj: &Conj,
    context: &Conj,
) -> Outcome<Option<Vec<bool>>> {
    let mut rows =
        layout.definitions::<N>(context.constraints().len() + conj.constraints().len() + 4)?;
    for constraint in context.constraints() {
        push_sides(layout, constraint, &mut rows)?;
    }
    let mut candidates = Vec::with_capacity(conj.constraints().len());
    for (index, constraint) in conj.constraints().iter().enumerate() {
        if !context.plain_implies(constraint) {
            candidates.push((index, push_sides(layout, constraint, &mut rows)?));
        }
    }
    // What is tried first is the first to go.
    candidates.sort_by_key(|(index, _)| {
        let constraint = &conj.constraints()[*index];
        let expr = constraint.expr();
        (constraint.is_equality(), !expr.has_floor(), Reverse(expr.terms().len()), Reverse(*index))
    });

    N::spend(solver, 2 * rows.size())?;
    let Some(tableau) = Tableau::feasible(solver, &rows)? else { return Ok(None) };
    if tableau.fractional_row().is_some()
        && find_point(solver, System::new(rows.clone()))?.is_none()
    {
        return Ok(None);
    }
    let mut prover = Prover { solver, is_active: vec![true; rows.len()], rows, tableau };
    let mut keep = vec![false; conj.constraints().len()];
    for (index, sides) in candidates {
        keep[index] = !prover.drop_if_redundant(sides)?;
    }
    Ok(Some(keep))
}

/// Appends a constraint as one or two inequalities, and returns their indices.
fn push_sides<N: Number>(
    layout: &Layout,
    constraint: &Constraint,
    rows: &mut Rows<N>,
) -> Outcome<Range<usize>> {
    let start = rows.len();
    layout.write(constraint.expr(), rows.push_zeros());
    if constraint.is_equality() {
        let opposite = rows.push_zeros();
        layout.write(constraint.expr(), opposite);
        scale(opposite, &(-1).into())?;
    }
    Ok(start..rows.len())
}

/// Inequalities that have an integer point, and a feasible tableau of the active ones.
struct Prover<'a, N> {
    solver: &'a Solver,
    rows: Rows<N>,
    is_active: Vec<bool>,
    tableau: Tableau<N>,
}

impl<N: Number> Prover<'_, N> {
    fn drop_if_redundant(&mut self, sides: Range<usize>) -> Outcome<bool> {
        self.set_active(sides.clone(), false);
        for side in sides.clone() {
            if self.can_be_negative(side)? {
                self.set_active(sides, true);
                self.tableau.restore(self.solver)?;
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn set_active(&mut self, rows: Range<usize>, is_active: bool) {
        for row in rows {
            self.is_active[row] = is_active;
            self.tableau.set_non_negative(self.tableau.slack(row), is_active);
        }
    }

    fn can_be_negative(&mut self, row: usize) -> Outcome<bool> {
        let slack = self.tableau.slack(row);
        if !self.tableau.push(self.solver, slack, Direction::Down)? {
            return Ok(true);
        }
        if self.tableau.rounded(slack, Direction::Up)?.sign() >= 0 {
            return Ok(false);
        }
        if self.tableau.fractional_row().is_none() {
            return Ok(true);
        }
        let mut rows = Rows::with_capacity(self.rows.width(), self.rows.len() + 4);
        for (active, _) in
            self.rows.iter().zip(&self.is_active).filter(|(_, is_active)| **is_active)
        {
            rows.push(active);
        }
        let violated = rows.push(self.rows.row(row));
        violated[0] = violated[0].plus(&1.into())?;
        scale(violated, &(-1).into())?;
        Ok(find_point(self.solver, System::new(rows))?.is_some())
    }
}
