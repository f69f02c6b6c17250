//! From an access matrix to a legal plan: section 3.1 of Torres, Ayguadé, Labarta and Valero, *Align and
//! distribute-based linear loop transformations* (LCPC 1993), after Li and Pingali's access normalization.
//!
//! Rows that depend linearly on earlier ones are dropped, as are rows that would reverse a dependence, and the
//! original iterators pad what is left. With a distance `(1, -1)` and the rows `j`, `i`, the row `j` is dropped at the
//! first level. Once `i` has carried the dependence, `j` is legal at the second.

mod decision;
mod mapping;
mod order;

use lxopt_access_matrix::{AccessMatrix, Nest, row_of};
use lxopt_ir::Function;
use lxopt_pass::{Context, Options, PassInfo, PassResult};
use lxopt_placement::Layout;
use lxopt_poly::StmtId;
use lxopt_sets::{Aff, GaveUp, Solver};

pub use decision::{Decision, Verdict};
pub use mapping::{Mapping, map_nests};
pub use order::{Problem, Wish};

/// `--legalize`.
pub const LEGALIZE: PassInfo = PassInfo {
    name: "legalize",
    summary: "Plan J = T*I, with T the access matrix made legal and non-singular",
    description: "Rows that depend on earlier ones or would reverse a dependence are dropped, and the original \
        iterators pad the rest. A dropped row gets another chance at each deeper level. The result is a plan for \
        `--hnf-codegen`. See [the method](method.md).",
    options: &[],
    run,
};

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    map_nests(function, context, |nest, _| legalize(nest.into(), &Solver::default()))
}

/// The plan `J = T*I`, with no displacements; `None` if it fails the legality check.
pub fn legalize(problem: Problem, solver: &Solver) -> Result<Option<Mapping>, GaveUp> {
    let wish = |id| {
        let rows = problem.matrix(id).into_iter().flat_map(|matrix| &matrix.rows);
        Wish {
            space: shared_space(problem.matrix(id), problem.layout, id),
            rows: rows.map(|row| row_of(&row.coefficients)).collect(),
            ..Wish::default()
        }
    };
    problem.order(&problem.model.statements.indices().map(wish).collect(), solver)
}

/// The space rows that its access matrix gives a statement, and the outermost iterators where it gives none.
pub fn shared_space(matrix: Option<&AccessMatrix>, layout: &Layout, id: StmtId) -> Vec<Aff> {
    let offered = |axis: usize| Some(row_of(matrix?.space.get(axis)?.as_ref()?));
    let outermost = layout.outermost_rows(id).into_iter().enumerate();
    outermost.map(|(axis, row)| offered(axis).unwrap_or(row)).collect()
}

impl<'a> From<&'a Nest> for Problem<'a> {
    fn from(nest: &'a Nest) -> Self {
        let Nest { model, layout, dependences, matrices, .. } = nest;
        Self { model, layout, dependences, matrices }
    }
}
