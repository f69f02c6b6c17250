//! Rows of a matrix as functions of the iterators, and back.

use lxopt_poly::vars;
use lxopt_sets::{Aff, GaveUp, Matrix};

/// The coefficients of the first `depth` iterators, if no other iterator occurs and none is inside a division.
pub fn linear_part(aff: &Aff, depth: usize) -> Option<Vec<i64>> {
    let is_linear =
        |var| vars::depth_of(var).is_none_or(|own| own < depth && !aff.involves_in_floor(var));
    let coefficients = (0..depth).map(|own| aff.coefficient(vars::iterator(own)));
    aff.vars().into_iter().all(is_linear).then(|| coefficients.collect())
}

/// The function with these coefficients for the iterators.
pub fn row_of(coefficients: &[i64]) -> Aff {
    let terms = coefficients.iter().enumerate();
    terms.fold(Aff::default(), |sum, (depth, &own)| sum + Aff::from(vars::iterator(depth)) * own)
}

/// Whether `row` is no combination of the independent rows `basis`.
pub fn is_independent(row: &[i64], basis: &[Vec<i64>]) -> Result<bool, GaveUp> {
    let rows = basis.iter().cloned().chain([row.to_vec()]).collect();
    Ok(Matrix::from_rows(rows, row.len()).rank()? > basis.len())
}
