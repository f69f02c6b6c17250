//! Turns innermost loops into explicit vector code, and the marked loops of a register tile into straight lines.

mod braid;
mod channels;
mod choices;
mod fields;
mod in_order;
mod lockstep;
mod register_tile;
mod relay;
mod rows;
mod slots;
mod stream;
mod survey;
mod tests_by_name;
mod threshold;
mod tile_shape;
mod transpose;
mod wavefront;
mod widen;
mod windows;

use lxopt_ir::{Block, Function, Loop, Stmt, attr};
use lxopt_nest::Work;
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Model, Scope, most_trips, rewrite_loops};
use lxopt_sets::Solver;

pub use lockstep::in_lockstep;
pub use stream::refusal;
pub use survey::unconditional_loads;
pub use widen::Widener;

/// `--vectorize`.
pub const VECTORIZE: PassInfo = PassInfo {
    name: "vectorize",
    summary: "Write innermost loops and register tiles with vectors of the target's width",
    description: "Each innermost loop runs in vector lanes if that keeps its dependences, unless gathering its operands \
        would cost more than that saves. Where their distance is a size, it is tested at run time. Tests become masks. A loop over pixels and the \
        short loop over their channels run as one. Where `--tile` has marked the short loops of a register \
        tile with `#[jam]` and `#[vector]`, they are unrolled, and the cells that the loops around them keep updating \
        stay in registers. Partial tiles are masked, and rows that run in lanes are transposed in registers, also on a wavefront. Marks are checked against the dependences, never trusted. No sum \
        is reordered. A plan that is still pending is first turned into loops.",
    options: &[],
    run,
};

/// The steps that the solver may spend on one innermost nest.
const BUDGET: u64 = 5_000_000;
/// Processors have no narrower vectors.
const NARROWEST_BYTES: usize = 16;

/// What every part of the pass needs at one loop.
struct Site<'a> {
    function: &'a mut Function,
    scope: &'a Scope,
    context: &'a Context,
    solver: Solver,
    /// Narrower than the target's for a loop that would leave most of those lanes idle.
    vector_bytes: usize,
}

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let generated =
        (lxopt_hnf_codegen::HNF_CODEGEN.run)(function, options, context)? == Outcome::Changed;
    if generated {
        context.changed(function);
    }
    if rewrite_loops(function, &mut |function, scope, stmt| {
        choices::without_branch(stmt, function, scope)
    }) {
        context.changed(function);
    }
    let changed = rewrite_loops(function, &mut |function, scope, stmt| {
        Site::new(function, scope, context).rewrite(stmt)
    });
    let mut had_marks = false;
    lxopt_ir::walk_mut(&mut function.body, &mut |stmt| had_marks |= remove_marks(stmt));
    Ok(Outcome::changed_if(generated || changed || had_marks))
}

impl<'a> Site<'a> {
    fn new(function: &'a mut Function, scope: &'a Scope, context: &'a Context) -> Self {
        let vector_bytes = context.settings.target.vector_bytes;
        Self { function, scope, context, solver: Solver::new(BUDGET), vector_bytes }
    }

    /// Takes the narrowest vectors that hold all the iterations of a short loop.
    fn fit_vectors_to(&mut self, counted: &Loop) {
        if let Some(trips @ 1..=64) = most_trips(counted, self.function) {
            let bytes = trips as usize * Work::of(&counted.body, self.function).element_bytes;
            self.vector_bytes =
                self.vector_bytes.min(bytes.next_power_of_two().max(NARROWEST_BYTES));
        }
    }

    fn rewrite(&mut self, stmt: &Stmt) -> Option<Block> {
        let counted = stmt.as_loop()?;
        let rewritten = self.register_tile(stmt).and_then(|tile| match tile {
            None if counted.is_innermost() || stmt.attrs.has(attr::VECTOR) => {
                self.fit_vectors_to(counted);
                self.with_named_offsets(stmt)
            }
            None if stmt.attrs.has(attr::JAM) => self.rows_together(stmt),
            None => self.channels(stmt),
            tile => Ok(tile),
        });
        rewritten
            .inspect_err(|reason| {
                self.context.remark(stmt.span, format!("not vectorized: {reason}"))
            })
            .ok()
            .flatten()
    }

    fn model(&self, stmt: &Stmt) -> Model {
        Model::new(self.function, self.scope, std::slice::from_ref(stmt))
    }
}

fn remove_marks(stmt: &mut Stmt) -> bool {
    stmt.attrs.remove(attr::VECTOR).is_some() | stmt.attrs.remove(attr::JAM).is_some()
}
