//! Integer matrices. Everything derives from the Hermite normal form (Schrijver, *Theory of Linear and Integer
//! Programming*, chapters 4 and 5), computed on big integers.
//!
//! Unimodular column operations `V` bring `M` to an echelon form `H = M*V`, so `M = H*U` with `U` the inverse of `V`.
//! For `M = [[1,2],[1,0]]`, subtracting twice the first column from the second and negating that gives
//! `H = [[1,0],[1,2]]` and `U = [[1,2],[0,-1]]`.

use std::fmt;

use dashu_int::IBig;
use dashu_int::ops::UnsignedAbs;

use crate::GaveUp;
use crate::dense::Number;

/// A dense integer matrix. Operands whose shapes do not match are a bug in the caller, and panic.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Matrix {
    rows: Vec<Vec<i64>>,
    columns: usize,
}

/// The factors of `M = H*U`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hermite {
    /// Lower echelon, of the shape of `M`, with positive pivots and the entries left of a pivot in `0..pivot`.
    pub h: Matrix,
    /// Square and unimodular.
    pub u: Matrix,
}

type Vectors = Vec<Vec<IBig>>;

impl Matrix {
    /// A matrix of rows that each have `columns` entries.
    pub fn from_rows(rows: Vec<Vec<i64>>, columns: usize) -> Matrix {
        assert!(
            rows.iter().all(|row| row.len() == columns),
            "every row must have {columns} entries"
        );
        Matrix { rows, columns }
    }

    /// The identity of a size.
    pub fn identity(size: usize) -> Matrix {
        Matrix::from_rows(
            (0..size).map(|i| (0..size).map(|j| i64::from(i == j)).collect()).collect(),
            size,
        )
    }

    /// The rows.
    pub fn rows(&self) -> &[Vec<i64>] {
        &self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Rows and columns exchanged.
    pub fn transpose(&self) -> Matrix {
        let column = |j: usize| self.rows.iter().map(|row| row[j]).collect();
        Matrix::from_rows((0..self.columns).map(column).collect(), self.rows.len())
    }

    /// The product `self * other`.
    pub fn mul(&self, other: &Matrix) -> Result<Matrix, GaveUp> {
        let transposed = other.transpose();
        let rows = self.rows.iter().map(|row| transposed.apply(row)).collect::<Result<_, _>>()?;
        Ok(Matrix::from_rows(rows, other.columns))
    }

    /// The product with a column vector.
    pub fn apply(&self, vector: &[i64]) -> Result<Vec<i64>, GaveUp> {
        assert_eq!(vector.len(), self.columns, "the vector must have one entry for each column");
        let dot = |row: &Vec<i64>| {
            row.iter().zip(vector).map(|(a, b)| IBig::from(*a) * b).sum::<IBig>().narrow()
        };
        self.rows.iter().map(dot).collect()
    }

    /// The number of independent rows.
    pub fn rank(&self) -> Result<usize, GaveUp> {
        Ok(self.echelon()?.pivot_rows.len())
    }

    /// A matrix whose rows are a basis, in echelon form, of the integer solutions of `M*x = 0`.
    pub fn null_space(&self) -> Result<Matrix, GaveUp> {
        let mut echelon = self.echelon()?;
        let basis = echelon.v.split_off(echelon.pivot_rows.len());
        narrow(&Echelon::new(basis, self.columns)?.h, self.columns)
    }

    /// The inverse in lowest terms, as numerators and a positive denominator; `None` if there is none.
    pub fn inverse(&self) -> Result<Option<(Matrix, i64)>, GaveUp> {
        let echelon = self.echelon()?;
        let scale = echelon.volume();
        if scale.is_zero() {
            return Ok(None);
        }
        // The determinant times the inverse is an integer matrix, so each of these systems has a solution.
        let solve =
            |unit: Vec<IBig>| echelon.solve(unit.into_iter().map(|entry| entry * &scale).collect());
        let mut columns: Vectors =
            widen(&Matrix::identity(self.columns)).into_iter().filter_map(solve).collect();
        let common = columns
            .iter()
            .flatten()
            .fold(scale.clone(), |divisor, entry| divisor.common_divisor(entry));
        columns.iter_mut().flatten().for_each(|entry| *entry /= &common);
        Ok(Some((narrow(&columns, self.columns)?.transpose(), (scale / common).narrow()?)))
    }

    /// An integer solution of `M*x = target`, if there is one.
    pub fn solve(&self, target: &[i64]) -> Result<Option<Vec<i64>>, GaveUp> {
        assert_eq!(target.len(), self.rows.len(), "the target must have one entry for each row");
        let solution = self.echelon()?.solve(target.iter().map(|&entry| entry.into()).collect());
        solution.map(|entries| entries.iter().map(Number::narrow).collect()).transpose()
    }

    /// The Hermite normal form, for any shape and rank.
    pub fn hermite(&self) -> Result<Hermite, GaveUp> {
        let echelon = self.echelon()?;
        Ok(Hermite {
            h: narrow(&echelon.h, self.rows.len())?.transpose(),
            u: narrow(&echelon.u, self.columns)?,
        })
    }

    fn echelon(&self) -> Result<Echelon, GaveUp> {
        Echelon::new(widen(&self.transpose()), self.rows.len())
    }
}

impl fmt::Display for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{:?}", self.rows).replace(' ', ""))
    }
}

/// `H` and `V` by columns, and `U` by rows.
struct Echelon {
    h: Vectors,
    v: Vectors,
    u: Vectors,
    height: usize,
    /// The row of the pivot of each non-zero column.
    pivot_rows: Vec<usize>,
}

impl Echelon {
    fn new(columns: Vectors, height: usize) -> Result<Echelon, GaveUp> {
        let identity = widen(&Matrix::identity(columns.len()));
        let mut this =
            Echelon { h: columns, v: identity.clone(), u: identity, height, pivot_rows: vec![] };
        for row in 0..height {
            this.reduce_row(row)?;
        }
        Ok(this)
    }

    /// Runs Euclid's algorithm on the entries of a row that lie right of the earlier pivots.
    fn reduce_row(&mut self, row: usize) -> Result<(), GaveUp> {
        let pivot = self.pivot_rows.len();
        loop {
            let live = (pivot..self.h.len()).filter(|&j| !self.h[j][row].is_zero());
            let is_last = live.clone().count() == 1;
            let Some(smallest) = live.min_by_key(|&j| (&self.h[j][row]).unsigned_abs()) else {
                return Ok(());
            };
            self.make_pivot(row, smallest, pivot);
            for column in if is_last { 0..pivot } else { pivot + 1..self.h.len() } {
                let quotient = self.h[column][row].floor_by(&self.h[pivot][row]);
                add_vector(&mut self.h, column, pivot, &-&quotient)?;
                add_vector(&mut self.v, column, pivot, &-&quotient)?;
                add_vector(&mut self.u, pivot, column, &quotient)?;
            }
            if is_last {
                self.pivot_rows.push(row);
                return Ok(());
            }
        }
    }

    /// Moves a column to the place `pivot`, with a positive entry in `row`.
    fn make_pivot(&mut self, row: usize, column: usize, pivot: usize) {
        let negate = self.h[column][row] < IBig::ZERO;
        for vectors in [&mut self.h, &mut self.v, &mut self.u] {
            vectors.swap(column, pivot);
            if negate {
                vectors[pivot].iter_mut().for_each(|entry| *entry = -&*entry);
            }
        }
    }

    /// The magnitude of the determinant; 0 if the matrix is not square.
    fn volume(&self) -> IBig {
        if self.h.len() != self.height {
            return IBig::ZERO;
        }
        (0..self.height).map(|i| &self.h[i][i]).product()
    }

    fn solve(&self, mut rest: Vec<IBig>) -> Option<Vec<IBig>> {
        let mut solution = vec![IBig::ZERO; self.h.len()];
        for (column, &row) in self.pivot_rows.iter().enumerate() {
            let amount = &rest[row] / &self.h[column][row];
            rest.iter_mut().zip(&self.h[column]).for_each(|(entry, step)| *entry -= step * &amount);
            solution
                .iter_mut()
                .zip(&self.v[column])
                .for_each(|(entry, step)| *entry += step * &amount);
        }
        rest.iter().all(IBig::is_zero).then_some(solution)
    }
}

fn add_vector(
    vectors: &mut Vectors,
    target: usize,
    source: usize,
    factor: &IBig,
) -> Result<(), GaveUp> {
    let source = vectors[source].clone();
    crate::dense::add_multiple(&mut vectors[target], &source, factor)
}

fn widen(matrix: &Matrix) -> Vectors {
    matrix.rows.iter().map(|row| row.iter().map(|&entry| entry.into()).collect()).collect()
}

fn narrow(rows: &Vectors, columns: usize) -> Result<Matrix, GaveUp> {
    let rows = rows
        .iter()
        .map(|row| row.iter().map(Number::narrow).collect())
        .collect::<Result<_, _>>()?;
    Ok(Matrix::from_rows(rows, columns))
}
