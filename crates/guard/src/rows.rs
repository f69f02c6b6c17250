//! Tests on tables of row pointers. Each is one walk over the rows, and holds for rows at
//! ascending or descending addresses, as allocators hand them out.

use lxopt_ir::{Access, BinaryOp, Expr, Range, Stmt, StmtKind, VarId, While};

use crate::footprint::Footprint;
use crate::program::{Program, all, any, at_most, not};

/// The accessed part of a table: the same columns of consecutive rows.
#[derive(Clone)]
pub(crate) struct Rows {
    pub(crate) array: VarId,
    pub(crate) rows: [Expr; 2],
    pub(crate) columns: [Expr; 2],
}

/// The guard reads the pointer of every row between the first and the last, so the program must
/// be certain to read those two. Returns the statement that makes it doubtful.
pub(crate) fn doubtful_row(footprint: &Footprint) -> Option<lxopt_ir::Span> {
    let is_plain = |subscript: &Expr| {
        !subscript.any(&|node| match node {
            Expr::Binary(BinaryOp::Mul, a, b) => a.as_int().or(b.as_int()).is_none(),
            Expr::Binary(op, ..) => !matches!(op, BinaryOp::Add | BinaryOp::Sub),
            _ => !matches!(node, Expr::Var(_) | Expr::Int(..)),
        })
    };
    let (certain, doubtful): (Vec<_>, Vec<_>) =
        (footprint.references.iter()).partition(|reference| {
            reference.domain.is_exact && is_plain(&reference.access.subscripts[0])
        });
    let uncovered = doubtful.into_iter().find(|reference| {
        !certain.iter().any(|other| {
            other.access.subscripts[0] == reference.access.subscripts[0]
                && reference.domain.iterators.starts_with(&other.domain.iterators)
                && reference.domain.points.pieces().iter().all(|piece| {
                    let contains = |outer: &lxopt_sets::Conj| {
                        outer.constraints().iter().all(|own| piece.plain_implies(own))
                    };
                    other.domain.points.pieces().iter().any(contains)
                })
        })
    });
    uncovered.map(|reference| reference.span)
}

impl Rows {
    /// The address of the first accessed byte of a row, and the address past the last.
    fn bytes(&self, row: Expr) -> [Expr; 2] {
        [self.columns[0].clone(), self.columns[1].clone() + 1]
            .map(|column| Expr::Address(Access::new(self.array, vec![row.clone(), column])))
    }

    pub(crate) fn extent(&self, program: &mut Program) -> crate::Extent {
        let (row, [first, last]) = (program.function.new_iterator("row"), self.rows.clone());
        crate::Extent {
            rows: Some((row, Range::inclusive(first, last))),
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
        let range = Range::inclusive(self.rows[0].clone() + skipped, self.rows[1].clone());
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
        let [first, last] = table.rows.clone();
        let has_more = at_most(first.clone() + Expr::Var(passed), last.clone());
        let row =
            Expr::select(ascends.clone(), first + Expr::Var(passed), last - Expr::Var(passed));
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
