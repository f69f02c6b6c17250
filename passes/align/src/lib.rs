//! Displacements: sections 4 and 5 of Torres, Ayguadé, Labarta and Valero, *Align and distribute-based linear loop
//! transformations* (LCPC 1993), with reuse and a matrix for each statement, which the paper leaves as future work.
//!
//! Statement `S` runs at `J = T*(I + D_S)`, on the owner of the cell that the space rows of `J` give. With rows
//! distributed and `B[i, j]` aligned to cell `(i + 1, j - 1)`, `B[i, j] = A[i + 1, j]` touches only cells in row
//! `i + 1`, so it runs at `(i + 1, j - 1)` and nothing is remote.
//!
//! The space rows are chosen first, for the fewest remote elements. The order is then built around them; where a
//! dependence keeps a space row from being outermost, or moves its constant, `#[on]` still says where instances run.

mod candidates;
mod count;
mod displace;
mod estimate;
mod search;
mod sizes;
mod traffic;

use index_vec::IndexVec;
use lxopt_access_matrix::{AccessMatrix, linear_part, show_rows};
use lxopt_ir::{Diagnostic, Function};
use lxopt_legalize::{Mapping, Problem, legalize, map_nests, shared_space};
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, PassInfo, PassResult};
use lxopt_placement::{Grid, Layout};
use lxopt_poly::{Dependence, Model, StmtId};
use lxopt_sets::{Aff, GaveUp, Solver};

pub use count::instances;
pub use search::Choice;
pub use traffic::Cost;

/// The option `procs`.
pub const PROCS: OptionSpec = OptionSpec {
    name: "procs",
    kind: OptionKind::Ints(1, 1 << 20),
    default: "",
    help: "The processor grid, such as 4 or 2x2; by default that of the `processors` directive, or else many",
};

/// `--align`.
pub const ALIGN: PassInfo = PassInfo {
    name: "align",
    summary: "Plan J = T*(I + D), so that each statement runs where most of its data is",
    description: "Each statement gets a displacement, and its own matrix where a shared one would lose locality. \
        The choice minimizes remote elements, counting one that a processor reuses once, and is never worse than the \
        original order. The result is a plan for `--hnf-codegen`. See [the method](method.md).",
    options: &[PROCS],
    run,
};

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let grid = grid_option(options, function)?;
    map_nests(function, context, |nest, function| {
        let (model, grid) = (&nest.model, grid.as_ref().unwrap_or(&nest.layout.grid));
        let (mapping, choice) = align(nest.into(), grid, &Solver::default())?;
        match choice {
            None => {
                context.remark(model.span(), "no array is distributed, so nothing is displaced")
            }
            Some(choice) => {
                context.remark(model.span(), choice.describe(grid));
                for (id, statement) in model.statements.iter_enumerated() {
                    let said = choice.describe_statement(id, nest.into(), function);
                    context.remark(statement.stmt.span, said);
                }
            }
        }
        Ok(mapping)
    })
}

/// The grid that [`PROCS`] gives, if it is set.
pub fn grid_option(options: &Options, function: &Function) -> Result<Option<Grid>, Diagnostic> {
    let extents = Some(options.ints(PROCS.name)).filter(|extents| !extents.is_empty());
    let grid = extents.map(Grid::new).transpose();
    grid.map_err(|fault| Diagnostic::error(function.span, fault.to_string()))
}

/// The aligned plan of a model with its space rows, for the grid of `layout`; `None` if the solver gives up.
pub fn plan(
    model: &Model,
    layout: &Layout,
    dependences: &[Dependence],
    solver: &Solver,
) -> Option<Mapping> {
    let matrices = &AccessMatrix::all(model, layout, dependences, solver).ok()?;
    align(Problem { model, layout, dependences, matrices }, &layout.grid, solver).ok()?.0
}

/// The aligned plan and, if anything is distributed, the choice of space rows behind it.
pub fn align(
    problem: Problem,
    grid: &Grid,
    solver: &Solver,
) -> Result<(Option<Mapping>, Option<Choice>), GaveUp> {
    if !problem.layout.is_distributed() {
        return Ok((legalize(problem, solver)?, None));
    }
    let choice = search::choose(problem, grid, solver)?;
    let wishes = choice.space.iter_enumerated().map(|(id, rows)| displace::wish(problem, id, rows));
    let wishes: IndexVec<StmtId, _> = wishes.collect::<Result<_, _>>()?;
    Ok((problem.order(&wishes, solver)?, Some(choice)))
}

/// Whether space rows have the linear parts that the statement's access matrix asks for.
fn is_shared(problem: Problem, id: StmtId, rows: &[Aff]) -> bool {
    let linear = |row: &Aff| linear_part(row, problem.model.statements[id].depth());
    let shared = shared_space(problem.matrix(id), problem.layout, id);
    shared.iter().map(linear).eq(rows.iter().map(linear))
}

impl Choice {
    /// What it costs, beside the original order.
    pub fn describe(&self, grid: &Grid) -> String {
        let Self { cost, original, .. } = self;
        if self.is_exact {
            return format!("on {grid}: {cost}, against {original} in the original order");
        }
        if cost == original {
            return format!("on {grid}: no placement is estimated to beat the original order");
        }
        let share = |own: f64, old: f64| match 100.0 * own / old {
            percent if percent > 0.0 && percent < 1.0 => "under 1%".into(),
            percent => format!("{percent:.0}%"),
        };
        format!(
            "on {grid}: an estimated {} of the remote accesses of the original order, to {} of its remote elements",
            share(cost.accesses, original.accesses),
            share(cost.elements, original.elements)
        )
    }

    /// Where a statement runs, and how that departs from the access matrix and from the owner of what it writes.
    pub fn describe_statement(&self, id: StmtId, problem: Problem, function: &Function) -> String {
        let Problem { model, layout, .. } = problem;
        let (name, rows) = (&model.statements[id].name, &self.space[id]);
        if lxopt_access_matrix::is_open(model, layout, id) {
            return format!("{name} is placed by the loops inside it");
        }
        let home = layout.statements[id].home.map_or("", |home| function.name_of(home));
        let cell = show_rows(rows, id, model, function);
        let mut said = format!("{name} runs on the owner of {cell} in '{home}'");
        if !is_shared(problem, id, rows) && model.statements[id].depth() > 0 {
            said += ", with a matrix of its own";
        }
        let written = displace::written(problem, id).into_iter();
        let mut owners = written.flat_map(|own| layout.coordinates(own)).zip(rows);
        if owners.any(|((_, owner), row)| owner.aff().is_some_and(|owner| owner != row)) {
            said += ", away from the element that it writes";
        }
        said
    }
}
