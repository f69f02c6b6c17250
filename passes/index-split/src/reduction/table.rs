//! Recognizes a table that is filled by a reduction over intervals, and places instances at its cells.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Function, VarId};
use lxopt_poly::{Model, Reference, Statement, StmtId, vars};
use lxopt_sets::{Aff, Constraint, GaveUp, Solver};

use super::update;

/// A row and a column, as functions of a statement's iterators.
pub(super) type Cell = [Aff; 2];

/// The array that the reduction fills.
pub(super) struct Table {
    pub array: VarId,
    pub op: BinaryOp,
    /// The first statement that reduces over intervals.
    pub reduction: StmtId,
    /// For the rows and for the columns, 1 if they are filled in ascending order and otherwise -1.
    pub signs: [i64; 2],
    /// The dimensions of `array` that are its rows and its columns.
    dimensions: [usize; 2],
}

impl Table {
    /// The table of the first update whose operands lie on one side of its cell along both axes, and move in opposite
    /// directions as it runs. Where they all approach the cell, as in a factorization, tiles need no reordering.
    pub fn find(
        model: &Model,
        function: &Function,
        solver: &Solver,
    ) -> Result<Option<Self>, GaveUp> {
        for (reduction, statement) in model.statements.iter_enumerated() {
            let Some(op) = update::operator(&statement.stmt, function) else { continue };
            let Some(target) = statement.references.last() else { continue };
            let Some(dimensions) = moving_dimensions(target) else { continue };
            let array = target.place.var;
            let mut table = Self { array, op, reduction, signs: [1, 1], dimensions };
            let Some((cell, operands)) = table.cell(statement).zip(table.operands(statement))
            else {
                continue;
            };
            for signs in [[1, 1], [-1, 1], [1, -1], [-1, -1]] {
                table.signs = signs;
                let gaps = operands.iter().map(|operand| table.gaps(&cell, operand)).collect_vec();
                let is_behind = gaps.iter().flatten().map(|gap| Constraint::ge(gap, 0)).collect();
                if move_apart(&gaps, &cell, statement)
                    && always(model, reduction, is_behind, solver)?
                {
                    return Ok(Some(table));
                }
            }
        }
        Ok(None)
    }

    /// The one cell at which a statement writes, in this table or in others beside it.
    pub fn cell(&self, statement: &Statement) -> Option<Cell> {
        let writes = statement.references.iter().filter(|own| own.writes);
        let cell = writes.map(|own| self.cell_of(own)).all_equal_value().ok()??;
        let is_inner = |var| vars::depth_of(var) >= Some(statement.depth());
        (!cell.iter().flat_map(Aff::vars).any(is_inner)).then_some(cell)
    }

    /// The other cells of the table that a statement reads.
    pub fn operands(&self, statement: &Statement) -> Option<Vec<Cell>> {
        let reads = statement.references.iter().filter(|own| {
            own.place.var == self.array && Some(&own.place) != statement.stmt.target()
        });
        reads.map(|own| self.cell_of(own)).collect()
    }

    /// How long before `cell` the row and the column of `operand` are filled.
    pub fn gaps(&self, cell: &Cell, operand: &Cell) -> [Aff; 2] {
        [0, 1].map(|axis| (&cell[axis] - &operand[axis]) * self.signs[axis])
    }

    fn cell_of(&self, reference: &Reference) -> Option<Cell> {
        let is_alike = reference.place.var == self.array || reference.subscripts.len() > 2;
        let dimensions = if is_alike { self.dimensions } else { [0, 1] };
        let [row, column] = dimensions.map(|own| reference.subscripts.get(own).cloned().flatten());
        Some([row?, column?])
    }
}

/// The first two dimensions whose subscripts are affine and not invariant.
fn moving_dimensions(reference: &Reference) -> Option<[usize; 2]> {
    let moves = |subscript: &Option<Aff>| {
        subscript.iter().flat_map(Aff::vars).any(|var| !vars::is_parameter(var))
    };
    reference.subscripts.iter().positions(moves).next_array()
}

/// Whether some loop that stays at one cell takes one operand nearer to it and another farther.
fn move_apart(gaps: &[[Aff; 2]], cell: &Cell, statement: &Statement) -> bool {
    statement.iterators().into_iter().any(|iterator| {
        let rates =
            gaps.iter().map(|[rows, columns]| (rows + columns).coefficient(iterator).signum());
        let rates = rates.collect_vec();
        !cell.iter().any(|own| own.involves(iterator)) && rates.contains(&1) && rates.contains(&-1)
    })
}

/// Whether all of `claims` hold for every instance of a statement.
pub(super) fn always(
    model: &Model,
    id: StmtId,
    claims: Vec<Constraint>,
    solver: &Solver,
) -> Result<bool, GaveUp> {
    for (piece, claim) in model.statements[id].domain.pieces().iter().cartesian_product(&claims) {
        if !solver.implies(&piece.intersect(&model.context), claim)? {
            return Ok(false);
        }
    }
    Ok(true)
}
