//! How a statement's references move through memory when one row of its plan advances and the others stand still.

use lxopt_ir::{Expr, Shape};
use lxopt_pass::Target;
use lxopt_poly::{Reference, StmtId, vars};
use lxopt_sets::{Aff, Atom, GaveUp, Matrix};

use crate::Nest;

/// The coefficients of the first `depth` iterators in `row`.
pub fn linear_part(row: &Aff, depth: usize) -> Vec<i64> {
    (0..depth).map(|own| row.coefficient(vars::iterator(own))).collect()
}

/// Whether a statement's innermost loop fills one short row, such as the colours of a pixel. Any other place for
/// that loop would cut cache lines into pieces.
pub fn ends_in_channels(nest: &Nest, id: StmtId) -> bool {
    let statement = &nest.model.statements[id];
    let fills_row = |own: &Reference| {
        let bytes = nest.function.vars[own.place.var].ty.scalar.bytes() as i64;
        let length = nest.function.short_row(own.place.var);
        let last = own.subscripts.last().and_then(Option::as_ref);
        length.is_some_and(|length| length * bytes <= Target::LINE_BYTES)
            && last.is_some_and(|last| last.involves(vars::iterator(statement.depth() - 1)))
    };
    statement.depth() > 1 && statement.references.iter().any(|own| own.writes && fills_row(own))
}

/// The directions in a statement's iteration space that some rows have fixed.
#[derive(Clone, Debug)]
pub struct Span {
    rows: Vec<Vec<i64>>,
    depth: usize,
}

impl Span {
    /// Nothing fixed, among `depth` iterators.
    pub fn new(depth: usize) -> Self {
        Self { rows: Vec::new(), depth }
    }

    /// How many directions are still free.
    pub fn freedom(&self) -> usize {
        self.depth - self.rows.len()
    }

    /// A basis of the free directions.
    pub fn free_directions(&self) -> Result<Vec<Vec<i64>>, GaveUp> {
        Ok(Matrix::from_rows(self.rows.clone(), self.depth).null_space()?.rows().to_vec())
    }

    /// Whether `row` varies while the rows so far stand still. A row with a floor fixes nothing.
    pub fn is_independent(&self, row: &Aff) -> Result<bool, GaveUp> {
        self.clone().fix(row)
    }

    /// Whether `row` can still vary, inside its floors too.
    pub fn leaves_free(&self, row: &Aff) -> Result<bool, GaveUp> {
        for (atom, _) in row.terms() {
            if matches!(atom, Atom::Floor(floor) if self.leaves_free(&floor.numerator)?) {
                return Ok(true);
            }
        }
        self.is_independent(row)
    }

    /// Fixes `row` too, and says whether that is news.
    pub fn fix(&mut self, row: &Aff) -> Result<bool, GaveUp> {
        if row.has_floor() || row.terms().is_empty() {
            return Ok(false);
        }
        self.rows.push(linear_part(row, self.depth));
        let is_new = Matrix::from_rows(self.rows.clone(), self.depth).rank()? == self.rows.len();
        self.rows.truncate(self.rows.len() - usize::from(!is_new));
        Ok(is_new)
    }

    /// The shortest step that advances `row` and keeps the fixed rows, if they leave just that one direction.
    pub fn step_along(&self, row: &Aff) -> Result<Option<Vec<i64>>, GaveUp> {
        let [direction] = self.free_directions()?.try_into().unwrap_or([Vec::new()]);
        let advance: i64 = linear_part(row, self.depth)
            .iter()
            .zip(&direction)
            .map(|(a, b)| a.saturating_mul(*b))
            .sum();
        Ok((advance != 0).then(|| direction.iter().map(|entry| entry * advance.signum()).collect()))
    }
}

/// What one step does to a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Motion {
    /// It stays on its cell.
    Still,
    /// It moves so little that whole vectors can follow it.
    Unit,
    /// It jumps.
    Strided,
}

impl Motion {
    /// The change of each subscript under a step of the iterators; `None` where that is not constant.
    pub fn shifts(reference: &Reference, step: &[i64]) -> Vec<Option<i64>> {
        let moving = || {
            step.iter()
                .enumerate()
                .filter(|(_, size)| **size != 0)
                .map(|(depth, size)| (vars::iterator(depth), *size))
        };
        let shift = |subscript: &Aff| {
            let is_linear = moving().all(|(iterator, _)| !subscript.involves_in_floor(iterator));
            is_linear.then(|| {
                moving()
                    .map(|(iterator, size)| subscript.coefficient(iterator).saturating_mul(size))
                    .sum()
            })
        };
        reference.subscripts.iter().map(|subscript| subscript.as_ref().and_then(shift)).collect()
    }

    /// What a step of a statement's iterators does to one of its references.
    pub fn of(nest: &Nest, id: StmtId, reference: &Reference, step: &[i64]) -> Self {
        let iterators = nest.model.iterator_vars(id);
        let may_move = |node: &Expr| match node
            .named_var()
            .map(|var| (var, iterators.iter().position(|&own| own == var)))
        {
            Some((_, Some(depth))) => step[depth] != 0,
            Some((var, None)) => nest.model.varying.binary_search(&var).is_ok(),
            None => false,
        };
        let mut shifts = Self::shifts(reference, step);
        for (shift, subscript) in shifts.iter_mut().zip(&reference.place.subscripts) {
            *shift = shift.or((!subscript.any(&may_move)).then_some(0));
        }
        let is_dense =
            nest.scope.shapes.get(&reference.place.var).is_none_or(Shape::has_unit_stride);
        // Each iteration has its own copy of a private variable, and the generator lays those side by side.
        let changes_copy = step[..reference.private_depth].iter().any(|&size| size != 0);
        match shifts.iter().position(|shift| *shift != Some(0)) {
            None if changes_copy => Self::Unit,
            None => Self::Still,
            Some(last)
                if last + 1 == shifts.len()
                    && is_dense
                    && !changes_copy
                    && (matches!(shifts[last], Some(1 | -1))
                        || shifts[last] == Some(2)
                            && nest.scope.is_constant(reference.place.var)) =>
            {
                Self::Unit
            }
            Some(row)
                if shifts[row..] == [Some(1), Some(0)]
                    && nest.scope.is_constant(reference.place.var)
                    && reference.place.subscripts[row + 1].as_int().is_some()
                    && nest
                        .function
                        .short_row(reference.place.var)
                        .is_some_and(|length| length <= 2) =>
            {
                Self::Unit
            }
            Some(_) => Self::Strided,
        }
    }
}
