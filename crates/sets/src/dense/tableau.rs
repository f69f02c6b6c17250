//! A fraction-free simplex tableau, after Detlefs, Nelson and Saxe, *Simplify* (2005), section 8.
//!
//! The unknowns are the variables, which are free, and one for each added row; all are integers at integer points.
//! Each unknown owns a column or a row. The row `[d, c, a1, .., an]` says that its owner is `(c + a . t)/d`, where
//! `t` are the owners of the columns and `d > 0`. The current vertex has `t = 0`. With `s = 2x - 3 >= 0`, the row of
//! `s` is `[1, -3, 2]`, which is negative; after a pivot `s` owns the column, and the row `[2, 3, 1]` gives `x = 3/2`.
//! Ties go to the lowest unknown (Bland's rule), so no sequence of pivots repeats.

use std::cmp::Ordering;

use super::number::{content, divide, scale};
use super::system::Rows;
use super::{Number, Outcome};
use crate::Solver;

const DENOMINATOR: usize = 0;
const CONSTANT: usize = 1;
const FIRST_COLUMN: usize = 2;

#[derive(Clone, Copy)]
enum Place {
    Row(usize),
    /// An index into a row, so at least `FIRST_COLUMN`.
    Column(usize),
}

/// Which way to move an unknown.
#[derive(Clone, Copy)]
pub(super) enum Direction {
    Down = -1,
    Up = 1,
}

/// Unknowns are numbered in this order: variables, objectives, inequalities, later rows.
#[derive(Clone)]
pub(super) struct Tableau<N> {
    rows: Rows<N>,
    row_owners: Vec<usize>,
    /// Indexed like a row.
    column_owners: Vec<usize>,
    places: Vec<Place>,
    is_non_negative: Vec<bool>,
    /// The objectives are free, so they keep the first rows.
    objectives: usize,
    /// The entries of the pivot row that are not zero; kept to save allocations.
    pivot_row: Vec<(usize, N)>,
}

impl<N: Number> Tableau<N> {
    /// A tableau at the origin, which need not be feasible.
    pub fn new<'a>(
        objectives: impl ExactSizeIterator<Item = &'a [N]>,
        inequalities: &'a Rows<N>,
    ) -> Tableau<N> {
        let (variables, first_inequality) = (inequalities.width() - 1, objectives.len());
        let height = first_inequality + inequalities.len();
        let mut rows = Rows::with_capacity(FIRST_COLUMN + variables, height + 2);
        for source in objectives.chain(inequalities.iter()) {
            let row: &mut [N] = rows.push_zeros();
            row[DENOMINATOR] = 1.into();
            row[CONSTANT..].clone_from_slice(source);
        }
        Tableau {
            rows,
            row_owners: (variables..variables + height).collect(),
            column_owners: [usize::MAX; FIRST_COLUMN].into_iter().chain(0..variables).collect(),
            places: (FIRST_COLUMN..FIRST_COLUMN + variables)
                .map(Place::Column)
                .chain((0..height).map(Place::Row))
                .collect(),
            is_non_negative: (0..variables + height)
                .map(|unknown| unknown >= variables + first_inequality)
                .collect(),
            objectives: first_inequality,
            pivot_row: Vec::with_capacity(FIRST_COLUMN + variables),
        }
    }

    /// A tableau without objectives at a rational point of the inequalities, if they have one.
    pub fn feasible(solver: &Solver, inequalities: &Rows<N>) -> Outcome<Option<Tableau<N>>> {
        let mut tableau = Tableau::new(std::iter::empty(), inequalities);
        Ok(tableau.restore(solver)?.then_some(tableau))
    }

    pub fn variables(&self) -> usize {
        self.rows.width() - FIRST_COLUMN
    }

    pub fn size(&self) -> usize {
        self.rows.size()
    }

    /// The unknown of one of the original inequalities.
    pub fn slack(&self, inequality: usize) -> usize {
        self.variables() + self.objectives + inequality
    }

    /// Imposes or lifts the bound on an unknown. Imposing it calls for [`Tableau::restore`].
    pub fn set_non_negative(&mut self, unknown: usize, is_non_negative: bool) {
        self.is_non_negative[unknown] = is_non_negative;
    }

    /// The value of an unknown at the vertex, rounded.
    pub fn rounded(&self, unknown: usize, direction: Direction) -> Outcome<N> {
        let Place::Row(row) = self.places[unknown] else { return Ok(0.into()) };
        let row = self.rows.row(row);
        match direction {
            Direction::Down => Ok(row[CONSTANT].floor_by(&row[DENOMINATOR])),
            Direction::Up => row[CONSTANT].ceil_by(&row[DENOMINATOR]),
        }
    }

    /// The vertex, rounded up.
    pub fn point(&self) -> Outcome<Vec<N>> {
        (0..self.variables()).map(|variable| self.rounded(variable, Direction::Up)).collect()
    }

    /// The objectives at the vertex, compared lexicographically with the start of `values`.
    pub fn compare_objectives(&self, values: &[N]) -> Ordering {
        let one = N::from(1);
        let pairs = self.rows.iter().take(self.objectives).zip(values);
        first_difference(pairs.map(|(row, value)| {
            N::compare_products(&row[CONSTANT], &one, value, &row[DENOMINATOR])
        }))
    }

    /// The row of the first objective, or else variable, that is not an integer at the vertex.
    pub fn fractional_row(&self) -> Option<usize> {
        let variable_rows =
            self.places[..self.variables()].iter().filter_map(|place| match place {
                Place::Row(row) => Some(*row),
                Place::Column(_) => None,
            });
        (0..self.objectives).chain(variable_rows).find(|&row| {
            let row = self.rows.row(row);
            !row[DENOMINATOR].is(1)
                && row[CONSTANT].common_divisor(&row[DENOMINATOR]) != row[DENOMINATOR]
        })
    }

    /// Requires the owner of a row to be at or beyond the next integer in a direction.
    pub fn add_branch(&mut self, row: usize, direction: Direction) -> Outcome<()> {
        let bound = self.rounded(self.row_owners[row], direction)?;
        let mut branch = self.rows.row(row).to_vec();
        branch[CONSTANT] = branch[CONSTANT].minus(&bound.times(&branch[DENOMINATOR])?)?;
        scale(&mut branch[CONSTANT..], &(direction as i64).into())?;
        self.add_inequality(&branch);
        Ok(())
    }

    /// Adds the Gomory cut of a fractional row; false if a free column makes that invalid.
    pub fn add_cut(&mut self, row: usize) -> Outcome<bool> {
        let source = self.rows.row(row);
        let denominator = &source[DENOMINATOR];
        let mut cut =
            source.iter().map(|entry| entry.residue(denominator)).collect::<Outcome<Vec<N>>>()?;
        cut[DENOMINATOR] = denominator.clone();
        cut[CONSTANT] = cut[CONSTANT].minus(denominator)?;
        let is_valid = self.columns().all(|column| cut[column].is(0) || !self.is_free(column));
        if is_valid {
            self.add_inequality(&cut);
        }
        Ok(is_valid)
    }

    /// Moves to a feasible vertex by the dual simplex, which keeps a lexicographic optimum; false if there is none.
    pub fn restore(&mut self, solver: &Solver) -> Outcome<bool> {
        self.restore_keeping(solver, self.objectives)
    }

    /// Moves from the origin to the rational lexicographic minimum of the objectives.
    /// Returns `None` if there is no point, and otherwise whether there is a minimum.
    pub fn minimize_objectives(&mut self, solver: &Solver) -> Outcome<Option<bool>> {
        if self.objectives > 0 {
            self.move_to_simple_bounds(solver)?;
        }
        let is_optimal = self.columns().all(|column| match self.cost(column, self.objectives) {
            0 => true,
            sign => sign > 0 && !self.is_free(column),
        });
        if is_optimal {
            return Ok(self.restore(solver)?.then_some(true));
        }
        if !self.restore_keeping(solver, 0)? {
            return Ok(None);
        }
        for objective in 0..self.objectives {
            if !self.push_keeping(solver, self.row_owners[objective], Direction::Down, objective)? {
                return Ok(Some(false));
            }
        }
        Ok(Some(true))
    }

    /// Moves an unknown as far as it goes by the primal simplex, from a feasible vertex; false if there is no end.
    pub fn push(&mut self, solver: &Solver, unknown: usize, direction: Direction) -> Outcome<bool> {
        self.push_keeping(solver, unknown, direction, 0)
    }

    fn columns(&self) -> std::ops::Range<usize> {
        FIRST_COLUMN..self.rows.width()
    }

    fn is_free(&self, column: usize) -> bool {
        !self.is_non_negative[self.column_owners[column]]
    }

    /// The lexicographic sign of a column in the first few objectives.
    fn cost(&self, column: usize, objectives: usize) -> i8 {
        (0..objectives)
            .map(|row| self.rows.row(row)[column].sign())
            .find(|&sign| sign != 0)
            .unwrap_or(0)
    }

    fn add_inequality(&mut self, row: &[N]) {
        self.row_owners.push(self.places.len());
        self.places.push(Place::Row(self.rows.len()));
        self.is_non_negative.push(true);
        self.rows.push(row);
    }

    /// Puts each variable at a constant bound on the side that the objectives prefer. For the usual problem over
    /// bounded variables that is a start for the dual simplex.
    fn move_to_simple_bounds(&mut self, solver: &Solver) -> Outcome<()> {
        for index in self.objectives..self.rows.len() {
            let row = self.rows.row(index);
            let mut used = self.columns().filter(|&column| !row[column].is(0));
            if let (Some(column), None) = (used.next(), used.next())
                && self.is_free(column)
                && (self.cost(column, self.objectives) < 0) == (row[column].sign() < 0)
            {
                self.pivot(solver, index, column)?;
            }
        }
        Ok(())
    }

    fn restore_keeping(&mut self, solver: &Solver, objectives: usize) -> Outcome<bool> {
        // Taking the most distant row saves pivots, but only Bland's rule is sure to end.
        let mut greedy_pivots = 4 * self.places.len();
        loop {
            let rows = self.rows.iter().zip(&self.row_owners).enumerate();
            let violated = rows.filter(|(_, (row, owner))| {
                row[CONSTANT].sign() < 0 && self.is_non_negative[**owner]
            });
            let choice = if greedy_pivots > 0 {
                greedy_pivots -= 1;
                let depths = violated.map(|entry| (squared_distance(entry.1.0), entry));
                depths.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, entry)| entry)
            } else {
                violated.min_by_key(|(_, (_, owner))| **owner)
            };
            let Some((index, (row, _))) = choice else { return Ok(true) };
            let Some(column) = self.raising_column(row, objectives) else { return Ok(false) };
            self.pivot(solver, index, column)?;
        }
    }

    /// The column that raises a row at the least cost.
    fn raising_column(&self, row: &[N], objectives: usize) -> Option<usize> {
        let free = self.columns().filter(|&column| !row[column].is(0) && self.is_free(column));
        // A unit pivot keeps the vertex integral.
        free.min_by_key(|&column| !row[column].is_unit()).or_else(|| {
            self.columns().filter(|&column| row[column].sign() > 0).min_by(|&a, &b| {
                let costs = (0..objectives).map(|objective| self.rows.row(objective));
                first_difference(
                    costs.map(|cost| N::compare_products(&cost[a], &row[b], &cost[b], &row[a])),
                )
                .then(self.column_owners[a].cmp(&self.column_owners[b]))
            })
        })
    }

    /// Like [`Tableau::push`], without changing the first few objectives.
    fn push_keeping(
        &mut self,
        solver: &Solver,
        unknown: usize,
        direction: Direction,
        kept: usize,
    ) -> Outcome<bool> {
        let sign = direction as i8;
        loop {
            let can_move = |&(column, way): &(usize, i8)| {
                (way > 0 || (way < 0 && self.is_free(column))) && self.cost(column, kept) == 0
            };
            let entering = match self.places[unknown] {
                Place::Column(column) => Some((column, sign)).filter(can_move),
                Place::Row(row) => {
                    let row = self.rows.row(row);
                    let moves = self
                        .columns()
                        .map(|column| (column, row[column].sign() * sign))
                        .filter(can_move);
                    moves.min_by_key(|&(column, _)| {
                        (!self.is_free(column), self.column_owners[column])
                    })
                }
            };
            let Some((column, way)) = entering else { return Ok(true) };
            let Some(row) = self.blocking_row(column, way) else { return Ok(false) };
            self.pivot(solver, row, column)?;
        }
    }

    /// The row that first reaches zero when the owner of a column moves up (`way` is 1) or down (-1).
    fn blocking_row(&self, column: usize, way: i8) -> Option<usize> {
        let rows = self.rows.iter().zip(&self.row_owners).enumerate();
        let falling = rows.filter(|(_, (row, owner))| {
            row[column].sign() == -way && self.is_non_negative[**owner]
        });
        let first = falling.min_by(|(_, (a, a_owner)), (_, (b, b_owner))| {
            let order = N::compare_products(&a[CONSTANT], &b[column], &b[CONSTANT], &a[column]);
            (if way > 0 { order.reverse() } else { order }).then(a_owner.cmp(b_owner))
        });
        first.map(|(index, _)| index)
    }

    /// Exchanges the owners of a row and a column.
    fn pivot(&mut self, solver: &Solver, index: usize, column: usize) -> Outcome<()> {
        let row = self.rows.row_mut(index);
        row.swap(DENOMINATOR, column);
        if row[DENOMINATOR].sign() > 0 {
            scale(&mut row[CONSTANT..], &(-1).into())?;
        } else {
            row[DENOMINATOR] = row[DENOMINATOR].negated()?;
        }
        row[column] = row[column].negated()?;
        let denominator = row[DENOMINATOR].clone();
        self.pivot_row.clear();
        self.pivot_row
            .extend(row.iter().cloned().enumerate().skip(CONSTANT).filter(|entry| !entry.1.is(0)));

        let mut work = self.rows.len() * 2;
        for (_, row) in self
            .rows
            .iter_mut()
            .enumerate()
            .filter(|(other, row)| !row[column].is(0) && *other != index)
        {
            let mut factor = std::mem::replace(&mut row[column], 0.into());
            if !denominator.is(1) {
                let common = factor.common_divisor(&denominator);
                factor = factor.floor_by(&common);
                scale(row, &denominator.floor_by(&common))?;
            }
            for (position, entry) in &self.pivot_row {
                row[*position] = row[*position].plus(&entry.times(&factor)?)?;
            }
            work += self.pivot_row.len();
            if !row[DENOMINATOR].is(1) {
                divide(row, &content(row));
                work += 3 * row.len();
            }
        }
        std::mem::swap(&mut self.row_owners[index], &mut self.column_owners[column]);
        self.places[self.row_owners[index]] = Place::Row(index);
        self.places[self.column_owners[column]] = Place::Column(column);
        N::spend(solver, work)
    }
}

fn first_difference(mut orders: impl Iterator<Item = Ordering>) -> Ordering {
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// About how far the vertex is from the hyperplane of a row. It only guides a choice, so it need not be exact.
fn squared_distance<N: Number>(row: &[N]) -> f64 {
    let square = |entry: &N| {
        let value = entry.narrow().unwrap_or(i64::MAX) as f64;
        value * value
    };
    square(&row[CONSTANT]) / row[FIRST_COLUMN..].iter().map(square).sum::<f64>()
}
