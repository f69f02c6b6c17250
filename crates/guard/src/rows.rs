//! Tests on tables of row pointers. Each is one walk over the rows, and holds for rows at
//! ascending or descending addresses, as allocators hand them out.

use lxopt_ir::{Access, BinaryOp, Expr, Range, Stmt, StmtKind, VarId, While};

use crate::program::{Program, all, any, at_most, not};

/// The entries that are used at one level of a table.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Level {
    pub(crate) ends: [Expr; 2],
    pub(crate) step: i64,
}

/// The accessed part of a table: the same columns of a box of rows, which are numbered from 0.
pub(crate) struct Rows {
    array: VarId,
    /// Each level's first subscript, its step and its number of entries.
    levels: Vec<(Expr, i64, Expr)>,
    count: Expr,
    columns: [Expr; 2],
}

/// The address of the first accessed byte of a row, and the address past the last.
pub(crate) fn row_bytes(array: VarId, row: &[Expr], [first, last]: &[Expr; 2]) -> [Expr; 2] {
    [first.clone(), last.clone() + 1]
        .map(|column| Expr::Address(Access::new(array, [row, &[column]].concat())))
}

impl Rows {
    /// There are no rows unless `is_safe` holds.
    pub(crate) fn new(
        array: VarId,
        levels: Vec<Level>,
        columns: [Expr; 2],
        is_safe: Expr,
        program: &mut Program,
    ) -> Self {
        let (mut count, mut is_used) = (Expr::index(1), vec![is_safe]);
        let levels = levels.into_iter().map(|Level { ends: [first, last], step }| {
            is_used.push(at_most(first.clone(), last.clone()));
            let length = crate::simplified(&(last - first.clone()));
            let steps = if step == 1 {
                length
            } else {
                Expr::binary(BinaryOp::FloorDiv, length, step.into())
            };
            let entries = match steps.as_int() {
                Some(steps) => (steps + 1).max(1).into(),
                None => program.name("entries", Expr::binary(BinaryOp::Max, steps + 1, 1.into())),
            };
            count = program.saturated_product(&count, &entries);
            (program.name("first_row", first), step, entries)
        });
        let levels = levels.collect();
        let count = program.name("rows", crate::program::select(all(is_used), count, 0.into()));
        Self { array, levels, count, columns }
    }

    fn bytes(&self, mut number: Expr) -> [Expr; 2] {
        let is_single = |level: &(Expr, i64, Expr)| level.2.as_int() == Some(1);
        let mut row = Vec::new();
        for (depth, level @ (first, step, entries)) in self.levels.iter().enumerate().rev() {
            let by = |op| Expr::binary(op, number.clone(), entries.clone());
            let (own, outer) = match self.levels[..depth].iter().all(is_single) {
                _ if is_single(level) => (0.into(), number.clone()),
                true => (number.clone(), 0.into()),
                false => (by(BinaryOp::Mod), by(BinaryOp::FloorDiv)),
            };
            row.insert(0, first.clone() + Expr::index(*step) * own);
            number = outer;
        }
        row_bytes(self.array, &row, &self.columns)
    }

    pub(crate) fn extent(&self, program: &mut Program) -> crate::Extent {
        let row = program.function.new_iterator("row");
        crate::Extent {
            rows: Some((row, Range::exclusive(0.into(), self.count.clone()))),
            bytes: self.bytes(row.into()),
        }
    }

    /// Whether `test` holds for every row but the first `skipped`.
    fn for_all(
        &self,
        skipped: i64,
        program: &mut Program,
        test: impl FnOnce(Expr) -> Expr,
    ) -> Expr {
        let holds = program.variable("holds", Expr::bool(true));
        let row = program.function.new_iterator("row");
        let body = vec![program.assignment(holds, all([holds.into(), test(row.into())]))];
        let range = Range::exclusive(skipped.into(), self.count.clone());
        program.function.body.push(Stmt::for_loop(row, range, 1, body, program.function.span));
        holds.into()
    }

    /// Whether each row lies after the one before it, and whether each lies before.
    pub(crate) fn order(&self, program: &mut Program) -> [Expr; 2] {
        [(1, 0), (0, 1)].map(|(lower, higher)| {
            self.for_all(1, program, |row| {
                let ([_, end], [start, _]) =
                    (self.bytes(row.clone() - lower), self.bytes(row - higher));
                at_most(end, start)
            })
        })
    }

    /// Whether no row meets a range of addresses.
    pub(crate) fn avoid(&self, bytes: &[Expr; 2], program: &mut Program) -> Expr {
        self.for_all(0, program, |row| are_apart(&self.bytes(row), bytes))
    }
}

pub(crate) fn are_apart([start, end]: &[Expr; 2], [other_start, other_end]: &[Expr; 2]) -> Expr {
    any([at_most(end.clone(), other_start.clone()), at_most(other_end.clone(), start.clone())])
}

/// Whether no row of one table meets a row of another, by merging them in the order of their addresses.
pub(crate) fn are_tables_apart(tables: [(&Rows, &[Expr; 2]); 2], program: &mut Program) -> Expr {
    let holds = program.variable("holds", all(tables.map(|(_, order)| any(order.clone()))));
    let [a, b] = tables.map(|(table, [ascends, _])| {
        let passed = program.variable("passed", 0.into());
        let last = table.count.clone() - 1;
        let has_more = at_most(passed.into(), last.clone());
        let row = Expr::select(ascends.clone(), passed.into(), last - Expr::Var(passed));
        (has_more, table.bytes(row), program.assignment(passed, Expr::Var(passed) + 1))
    });
    let span = program.function.span;
    let meet = vec![program.assignment(holds, Expr::bool(false))];
    let is_b_behind = at_most(b.1[1].clone(), a.1[0].clone());
    let otherwise = vec![Stmt::branch(not(is_b_behind), meet, vec![b.2], span)];
    let body =
        vec![Stmt::branch(at_most(a.1[1].clone(), b.1[0].clone()), vec![a.2], otherwise, span)];
    let test = all([holds.into(), a.0, b.0]);
    program.function.body.push(Stmt::new(StmtKind::While(While { test, body }), span));
    holds.into()
}
