//! Dense systems of constraints, and the changes of variables that remove their equalities.

use super::number::{add_multiple, content, divide, scale};
use super::{Number, Outcome};
use crate::Solver;

/// Rows of one width, stored one after the other.
#[derive(Clone)]
pub(super) struct Rows<N> {
    entries: Vec<N>,
    width: usize,
    len: usize,
}

impl<N: Number> Rows<N> {
    pub fn with_capacity(width: usize, rows: usize) -> Rows<N> {
        Rows { entries: Vec::with_capacity(width * rows), width, len: 0 }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The number of entries.
    pub fn size(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn row(&self, index: usize) -> &[N] {
        &self.entries[index * self.width..][..self.width]
    }

    #[inline]
    pub fn row_mut(&mut self, index: usize) -> &mut [N] {
        &mut self.entries[index * self.width..][..self.width]
    }

    pub fn iter(&self) -> std::slice::ChunksExact<'_, N> {
        self.entries.chunks_exact(self.width)
    }

    pub fn iter_mut(&mut self) -> std::slice::ChunksExactMut<'_, N> {
        self.entries.chunks_exact_mut(self.width)
    }

    pub fn push(&mut self, row: &[N]) -> &mut [N] {
        self.entries.extend_from_slice(row);
        self.len += 1;
        self.row_mut(self.len - 1)
    }

    pub fn push_zeros(&mut self) -> &mut [N] {
        if self.entries.capacity() == 0 {
            self.entries.reserve(8 * self.width);
        }
        self.entries.resize(self.entries.len() + self.width, 0.into());
        self.len += 1;
        self.row_mut(self.len - 1)
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = len;
        self.entries.truncate(len * self.width);
    }

    /// Removes a row, and puts the last one in its place.
    pub fn swap_remove(&mut self, index: usize) {
        let (front, last) = self.entries.split_at_mut((self.len - 1) * self.width);
        if index + 1 < self.len {
            front[index * self.width..][..self.width].clone_from_slice(last);
        }
        self.truncate(self.len - 1);
    }

    fn select_columns(&mut self, columns: &[usize]) {
        for row in 0..self.len {
            for (new, old) in columns.iter().enumerate() {
                self.entries.swap(row * columns.len() + new, row * self.width + old);
            }
        }
        self.width = columns.len();
        self.truncate(self.len);
    }
}

/// Constraints on integer variables. The variables may change; the tracked rows keep their meaning.
#[derive(Clone)]
pub(super) struct System<N> {
    pub equalities: Rows<N>,
    pub inequalities: Rows<N>,
    /// The expressions whose values the caller wants.
    pub tracked: Rows<N>,
}

impl<N: Number> System<N> {
    pub fn new(inequalities: Rows<N>) -> System<N> {
        let none = || Rows::with_capacity(inequalities.width, 0);
        System { equalities: none(), tracked: none(), inequalities }
    }

    pub fn width(&self) -> usize {
        self.inequalities.width
    }

    pub fn size(&self) -> usize {
        self.equalities.size() + self.inequalities.size() + self.tracked.size()
    }

    /// Removes all equalities; false if they have no integer solution.
    pub fn eliminate_equalities(&mut self, solver: &Solver) -> Outcome<bool> {
        let mut equality = Vec::new();
        while let Some(last) = self.equalities.len.checked_sub(1) {
            self.equalities.row(last).clone_into(&mut equality);
            self.equalities.truncate(last);
            if !self.eliminate(solver, &mut equality)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Replaces the variable `x` of a column by `x + shift`.
    pub fn shift_variable(&mut self, column: usize, shift: &[N]) -> Outcome<()> {
        for rows in [&mut self.equalities, &mut self.inequalities, &mut self.tracked] {
            for row in rows.iter_mut().filter(|row| !row[column].is(0)) {
                let factor = row[column].clone();
                add_multiple(row, shift, &factor)?;
            }
        }
        Ok(())
    }

    /// Drops the variables that no constraint or tracked row involves. There must be no equalities.
    pub fn drop_unused_columns(&mut self) {
        let is_used = |column: usize| {
            self.inequalities.iter().chain(self.tracked.iter()).any(|row| !row[column].is(0))
        };
        let columns: Vec<usize> =
            (0..self.width()).filter(|&column| column == 0 || is_used(column)).collect();
        if columns.len() < self.width() {
            for rows in [&mut self.equalities, &mut self.inequalities, &mut self.tracked] {
                rows.select_columns(&columns);
            }
        }
    }

    /// The values of the tracked rows at a point.
    pub fn tracked_at(&self, point: &[N]) -> Outcome<Vec<N>> {
        let value = |row: &[N]| {
            row[1..]
                .iter()
                .zip(point)
                .try_fold(row[0].clone(), |sum, (a, x)| sum.plus(&a.times(x)?))
        };
        self.tracked.iter().map(value).collect()
    }

    /// Runs Euclid's algorithm on the coefficients until one is a unit, and then substitutes that variable.
    fn eliminate(&mut self, solver: &Solver, equality: &mut [N]) -> Outcome<bool> {
        loop {
            N::spend(solver, self.size() / 4)?;
            if let Some(column) = (1..equality.len()).rfind(|&column| equality[column].is_unit()) {
                scale(equality, &equality[column].negated()?)?;
                self.shift_variable(column, equality)?;
                return Ok(true);
            }
            let divisor = content(&equality[1..]);
            if divisor.is(0) || !equality[0].residue(&divisor)?.is(0) {
                return Ok(equality[0].is(0));
            }
            if divisor.is(1) {
                self.reduce_coefficients(equality)?
            } else {
                divide(equality, &divisor)
            }
        }
    }

    /// Changes the variable with the smallest coefficient so that all others become at most half as large.
    fn reduce_coefficients(&mut self, equality: &mut [N]) -> Outcome<()> {
        let sizes = equality.iter().map(N::magnitude).collect::<Outcome<Vec<N>>>()?;
        let used = (1..sizes.len()).filter(|&column| !sizes[column].is(0));
        let Some(column) = used.min_by_key(|&column| &sizes[column]) else { return Ok(()) };
        scale(equality, &i64::from(equality[column].sign()).into())?;
        let quotients = equality.iter().map(|entry| entry.round_by(&sizes[column])?.negated());
        let mut shift = quotients.collect::<Outcome<Vec<N>>>()?;
        shift[column] = 0.into();
        add_multiple(equality, &shift, &sizes[column])?;
        self.shift_variable(column, &shift)
    }
}
