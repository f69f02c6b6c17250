//! Matrices and rows as text.

use itertools::Itertools;
use lxopt_ir::Function;
use lxopt_poly::{Model, StmtId};
use lxopt_sets::Aff;

use crate::{AccessMatrix, AccessRow, Nest, Role, row_of};

/// `S1, S2`.
pub fn names(model: &Model, statements: impl IntoIterator<Item = StmtId>) -> String {
    statements.into_iter().map(|id| &model.statements[id].name).join(", ")
}

/// `(i + 2*j, i - 1)`, for rows of one statement.
pub fn show_rows(rows: &[Aff], id: StmtId, model: &Model, function: &Function) -> String {
    format!("({})", rows.iter().map(|row| function.show(&model.expr(id, row))).join(", "))
}

/// A heading, and a line for each row with the reason for its rank.
pub fn show_matrix(matrix: &AccessMatrix, nest: &Nest, function: &Function) -> String {
    let (model, id) = (&nest.model, matrix.statements[0]);
    let iterators = model.iterator_vars(id).into_iter().map(|var| function.name_of(var)).join(", ");
    let statements = names(model, matrix.statements.iter().copied());
    let mut text = format!("access matrix of {statements} over ({iterators})");
    if matrix.rows.is_empty() {
        text += ": no subscript is linear in these";
    }
    let entries = matrix.rows.iter().flat_map(|row| &row.coefficients);
    let digits = entries.map(|entry| entry.to_string().len()).max().unwrap_or(0);
    let shown = matrix.rows.iter().map(|row| model.expr(id, &row_of(&row.coefficients)));
    let shown = shown.map(|expr| function.show(&expr)).collect_vec();
    let width = shown.iter().map(String::len).max().unwrap_or(0);
    for (row, expr) in matrix.rows.iter().zip(&shown) {
        let entries = row.coefficients.iter().map(|entry| format!("{entry:digits$}")).join(" ");
        text += &format!("\n  [{entries}]  {expr:width$}  {}", matrix.reason(row));
    }
    text
}

impl AccessMatrix {
    /// Why `row` has its rank, as in `distributed, 6 subscripts`.
    pub fn reason(&self, row: &AccessRow) -> String {
        let role = match row.role {
            Role::Distributed(_) if self.space.len() < 2 => "distributed".into(),
            Role::Distributed(axis) => format!("distributed along axis {}", axis + 1),
            Role::Local => "not distributed".into(),
            Role::Parallel => "parallel".into(),
            Role::LongStride => "long stride".into(),
            Role::UnitStride => "unit stride".into(),
        };
        format!("{role}, {} subscript{}", row.count, if row.count == 1 { "" } else { "s" })
    }
}
