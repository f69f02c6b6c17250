//! The data access matrix: the first step of the method of Torres, Ayguadé, Labarta and Valero, *Align and
//! distribute-based linear loop transformations* (LCPC 1993), section 3.1.
//!
//! Its rows are the linear parts of a loop body's subscripts, the most important first. With rows distributed,
//! `A[i + 2*j, i] = A[i + 2*j + 1, i] + C[i + 1, j]` has the rows `(1, 2)`, `(1, 0)` and `(0, 1)`.

mod linear;
mod matrix;
mod nest;
mod show;

use lxopt_ir::Function;
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};

pub use linear::{is_independent, linear_part, row_of};
pub use matrix::{AccessMatrix, AccessRow, Role};
pub use nest::{Nest, Nests, is_open};
pub use show::{names, show_matrix, show_rows};

/// `--access-matrix`.
pub const ACCESS_MATRIX: PassInfo = PassInfo {
    name: "access-matrix",
    summary: "Print the data access matrix of each loop body",
    description: "The rows are the linear parts of the subscripts. Those in distributed dimensions come first, and \
        among them the most frequent. With no `distribute`, a row that carries no dependence comes first and the row \
        with unit stride last. See [the method](method.md).",
    options: &[],
    run,
};

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    for nest in context.analysis::<Nests>(function).iter()? {
        for matrix in &nest.matrices {
            context.report(format!("@{}: {}", function.name, show_matrix(matrix, nest, function)));
        }
    }
    Ok(Outcome::Unchanged)
}
