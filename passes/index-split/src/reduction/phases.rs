//! Splits the statements of a nest among the phases of a tile, and checks that order.

use itertools::Itertools;
use lxopt_ir::{Assign, Expr, Function, StmtKind, attr};
use lxopt_poly::{Dependence, Model, Plan, Row, Statement, StmtId, vars};
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Set, Solver};

use super::table::{Cell, Table};
use super::{Refusal, update};

/// A nest with its statements cut into parts, and the order of those.
pub(super) struct Phases {
    pub model: Model,
    pub plan: Plan,
}

/// When an instance runs within the tile of its cell.
enum Phase {
    /// First, as it reads nothing from the table.
    Early,
    /// Next, as its operands lie in finished tiles.
    Bulk,
    /// At the start of its row, as its operands lie in finished tiles or rows.
    Row,
    /// As soon as the cell of its row at this column is finished.
    After(Aff),
    /// At its own cell, in the original order.
    Cell,
}

impl Phases {
    /// The first order that keeps every dependence but those between updates that commute.
    pub fn legal(
        model: &Model,
        table: &Table,
        tile: i64,
        function: &Function,
        solver: &Solver,
    ) -> Result<Self, Refusal> {
        let mut reason = String::new();
        for is_eager in [true, false] {
            let phases = Cutter { model, table, tile, is_eager, function, solver }.phases()?;
            let mut dependences = phases.model.dependences(solver)?;
            dependences.retain(|own| !phases.commutes(own, table, function));
            let Some(violation) = phases.plan.check(&dependences, solver)? else {
                return Ok(phases);
            };
            let described = phases.model.describe(violation.dependence, function, solver);
            reason = format!("that would reverse the {described}");
        }
        Err(Refusal(reason))
    }

    /// Whether both ends are the accumulators of updates by the table's operator.
    fn commutes(&self, dependence: &Dependence, table: &Table, function: &Function) -> bool {
        let accumulates = |id: StmtId, reference: usize| {
            let Statement { stmt, references, .. } = &self.model.statements[id];
            stmt.target() == Some(&references[reference].place)
                && update::operator(stmt, function) == Some(table.op)
        };
        dependence.var == table.array
            && accumulates(dependence.source, dependence.source_reference)
            && accumulates(dependence.sink, dependence.sink_reference)
    }
}

struct Cutter<'a> {
    model: &'a Model,
    table: &'a Table,
    tile: i64,
    /// Whether updates outside the bulk run before their cell's turn, many cells of a row at a time.
    is_eager: bool,
    function: &'a Function,
    solver: &'a Solver,
}

impl Cutter<'_> {
    fn phases(&self) -> Result<Phases, Refusal> {
        let model = Model { statements: Default::default(), ..self.model.clone() };
        let mut phases = Phases { model, plan: Plan::default() };
        for (id, statement) in self.model.statements.iter_enumerated() {
            let cell = self.table.cell(statement).ok_or_else(|| {
                Refusal(format!("{} does not write at one cell of a table", statement.name))
            })?;
            for (part, phase) in self.parts(id, statement, &cell)? {
                if !part.domain.pieces().is_empty() {
                    phases.model.statements.push(part);
                    phases.plan.tuples.push(self.tuple(&cell, phase));
                }
            }
        }
        Ok(phases)
    }

    fn parts(
        &self,
        id: StmtId,
        statement: &Statement,
        cell: &Cell,
    ) -> Result<Vec<(Statement, Phase)>, GaveUp> {
        let table = self.table;
        let fills_table = statement.stmt.is_write_of(table.array);
        if fills_table && update::operator(&statement.stmt, self.function) == Some(table.op) {
            return self.update_parts(statement, cell);
        }
        let reads_table =
            statement.references.iter().any(|own| !own.writes && own.place.var == table.array);
        if id < table.reduction && !reads_table {
            return Ok(vec![(statement.clone(), Phase::Early)]);
        }
        if id < table.reduction && fills_table && !self.reads_own_cell(statement)? {
            let [reset, update] = self.as_reset_and_update(statement);
            let mut parts = vec![(reset, Phase::Early)];
            parts.extend(self.update_parts(&update, cell)?);
            return Ok(parts);
        }
        Ok(vec![(statement.clone(), Phase::Cell)])
    }

    /// Cuts an update by which of its operands lie in finished tiles.
    fn update_parts(
        &self,
        statement: &Statement,
        cell: &Cell,
    ) -> Result<Vec<(Statement, Phase)>, GaveUp> {
        let Some(operands) = self.table.operands(statement) else {
            return Ok(vec![(statement.clone(), Phase::Cell)]);
        };
        let gaps = |operand: &Cell| self.table.gaps(cell, operand);
        let (beside, in_other_rows): (Vec<_>, Vec<_>) =
            operands.iter().partition(|operand| gaps(operand)[0].as_constant() == Some(0));
        let at_row = if self.is_eager { Phase::Row } else { Phase::Cell };
        if operands.iter().flat_map(gaps).all(|gap| gap.as_constant().is_some()) {
            return Ok(vec![(
                statement.clone(),
                if beside.is_empty() { at_row } else { Phase::Cell },
            )]);
        }
        let [finished_rows, finished_columns] =
            self.finished_tiles(statement, cell, [&in_other_rows, &beside])?;
        let ready_at_row = statement.domain.intersect(&finished_columns);
        let bulk = ready_at_row.intersect(&finished_rows);
        let last = match beside.as_slice() {
            [operand] if self.is_eager => Phase::After(operand[1].clone()),
            _ => Phase::Cell,
        };
        let part = |domain| Statement { domain, ..statement.clone() };
        Ok(vec![
            (part(self.solver.subtract(&ready_at_row, &bulk)?), at_row),
            (part(self.solver.subtract(&statement.domain, &ready_at_row)?), last),
            (part(bulk), Phase::Bulk),
        ])
    }

    /// For each axis, where its operands lie in earlier tiles along it. They keep one cell more from the tile's edge if
    /// that makes the reduction's own bounds redundant, and so the bulk a box.
    fn finished_tiles(
        &self,
        statement: &Statement,
        cell: &Cell,
        operands: [&[&Cell]; 2],
    ) -> Result<[Set; 2], GaveUp> {
        let with_margins = |margins: [i64; 2]| {
            [0, 1].map(|axis| {
                let (start, sign) =
                    (cell[axis].floor_div(self.tile) * self.tile, self.table.signs[axis]);
                let first_filled = if sign > 0 { start } else { start + (self.tile - 1) };
                let is_earlier = |operand: &&Cell| {
                    Constraint::gt((&first_filled - &operand[axis]) * sign, margins[axis])
                };
                operands[axis].iter().map(is_earlier).collect::<Conj>()
            })
        };
        let reduces = |var| !vars::is_parameter(var) && !cell.iter().any(|own| own.involves(var));
        let bounds = statement.domain.pieces().iter().flat_map(Conj::constraints);
        let bounds = bounds.filter(|own| own.expr().vars().into_iter().any(reduces)).collect_vec();
        let mut best = (0, with_margins([0, 0]));
        for margins in [[0, 0], [1, 0], [0, 1], [1, 1]] {
            let (sides, mut redundant) = (with_margins(margins), 0);
            for bound in &bounds {
                redundant +=
                    usize::from(self.solver.implies(&sides[0].intersect(&sides[1]), bound)?);
            }
            if redundant > best.0 {
                best = (redundant, sides);
            }
        }
        Ok(best.1.map(|side| Set::from_iter([side])))
    }

    /// Whether an instance of an assignment may read the element that it writes.
    fn reads_own_cell(&self, statement: &Statement) -> Result<bool, GaveUp> {
        let (writes, reads): (Vec<_>, Vec<_>) = (statement.references.iter())
            .filter(|own| own.place.var == self.table.array)
            .partition(|own| own.writes);
        for (write, read, piece) in itertools::iproduct!(writes, &reads, statement.domain.pieces())
        {
            let pairs = write.subscripts.iter().zip(&read.subscripts);
            let same = pairs.filter_map(|(a, b)| Some(Constraint::equal(a.as_ref()?, b.as_ref()?)));
            if !self.solver.is_empty(&piece.intersect(&same.collect()))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `x = e` as `x = identity` and `x = x op e`, of which only the first must precede the other updates.
    fn as_reset_and_update(&self, statement: &Statement) -> [Statement; 2] {
        let [mut reset, mut update] = [statement.clone(), statement.clone()];
        let scalar = self.function.vars[self.table.array].ty.scalar;
        if let (StmtKind::Assign(first), StmtKind::Assign(Assign { target, value, .. })) =
            (&mut reset.stmt.kind, &mut update.stmt.kind)
        {
            first.value = Expr::identity(self.table.op, scalar).expect("the operator commutes");
            *value = Expr::binary(self.table.op, Expr::Load(target.clone()), value.clone());
        }
        // The update's new read needs no reference: its write already conflicts with all that the read would.
        reset.references.retain(|own| own.writes || own.place.var != self.table.array);
        [reset, update]
    }

    fn tuple(&self, cell: &Cell, phase: Phase) -> Vec<Row> {
        let signs = self.table.signs;
        let [row, column] = [0, 1].map(|axis| cell[axis].clone() * signs[axis]);
        let within: Vec<Aff> = match phase {
            Phase::Early => vec![0.into(), row, column],
            Phase::Bulk => vec![1.into(), row, column],
            Phase::Row => vec![2.into(), row, 0.into(), column],
            Phase::Cell => vec![2.into(), row, 1.into(), column, 0.into()],
            Phase::After(finished) => {
                vec![2.into(), row, 1.into(), finished * signs[1], 1.into(), column]
            }
        };
        let tiles = [0, 1].map(|axis| cell[axis].floor_div(self.tile) * signs[axis]);
        let mut tuple: Vec<Row> = tiles.into_iter().chain(within).map(Row::from).collect();
        tuple[0].attrs.set_flag(attr::PIPELINE);
        tuple
    }
}
