//! The constants of the rows that are not space.
//!
//! They change no owner. A row gets the written element's template coordinate where one has its linear part, which
//! gives the paper's `D = (-1, 1)` rather than `(1, 0)`. Any other row gets the constant that keeps `D` integral, so
//! that statements share a lattice and the generated loops need no test.

use itertools::Itertools;
use lxopt_access_matrix::{is_independent, linear_part, row_of};
use lxopt_legalize::{Problem, Wish};
use lxopt_placement::{Coordinate, Use};
use lxopt_poly::StmtId;
use lxopt_sets::{Aff, GaveUp, Matrix};

/// The first distributed element that a statement writes.
pub(crate) fn written<'a>(problem: Problem<'a>, id: StmtId) -> Option<&'a Use> {
    let references = &problem.model.statements[id].references;
    let mut uses = problem.layout.statements[id].uses.iter();
    uses.find(|own| own.template.is_some() && references[own.reference].writes)
}

/// The rows that a statement would like, given its space rows.
pub(crate) fn wish(problem: Problem, id: StmtId, space: &[Aff]) -> Result<Wish, GaveUp> {
    let depth = problem.model.statements[id].depth();
    let cell = written(problem, id).into_iter().flat_map(|own| &own.cell);
    let cell = cell.filter_map(Coordinate::aff).collect_vec();
    let ranked = problem.matrix(id).into_iter().flat_map(|matrix| &matrix.rows);
    let ranked = ranked.map(|row| {
        let matches = |own: &&&Aff| linear_part(own, depth).as_ref() == Some(&row.coefficients);
        (&row.coefficients, cell.iter().find(matches).copied())
    });
    let fixed = space.iter().chain(ranked.clone().filter_map(|own| own.1));
    let displacement = displacement(fixed, depth)?;
    let displaced = |coefficients: &[i64]| {
        let terms = coefficients.iter().zip(&displacement);
        terms.fold(row_of(coefficients), |sum, (&own, &shift)| sum + Aff::from(own) * shift)
    };
    let rows = ranked.map(|(row, cell)| cell.cloned().unwrap_or_else(|| displaced(row))).collect();
    Ok(Wish { space: space.to_vec(), rows, displacement, may_shift: true })
}

/// An integer `D` that gives as many of the rows their constants as it can, the first ones first.
fn displacement<'a>(rows: impl Iterator<Item = &'a Aff>, depth: usize) -> Result<Vec<i64>, GaveUp> {
    let (mut basis, mut constants, mut found) = (Vec::new(), Vec::new(), vec![0; depth]);
    for row in rows {
        let Some(linear) = linear_part(row, depth) else { continue };
        if is_independent(&linear, &basis)? {
            basis.push(linear);
            constants.push(row.constant_term());
            match Matrix::from_rows(basis.clone(), depth).solve(&constants)? {
                Some(solution) => found = solution,
                None => break,
            }
        }
    }
    Ok(found)
}
