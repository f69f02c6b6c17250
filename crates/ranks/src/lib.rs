//! Turns a function into the program that each MPI rank runs (after Hiranandani, Kennedy and Tseng, *Compiling Fortran D
//! for MIMD distributed-memory machines*, 1992, and Adve and Mellor-Crummey, *Using integer sets for data-parallel
//! program analysis and optimization*, 1998).
//!
//! Scalars and control flow are the same on every rank, and each array element lives on its owner. The function is cut
//! into nests that need no message while they run. Around each, what a rank touches and another owns is fetched or sent
//! back. Under `distribute A[block]`, with `B` aligned, `for i in 1..N { B[i] = A[i - 1]; }` becomes: send `A[hi]` to
//! the next rank, run `i` from `lo + 1` to `hi`, wait, and run `i = lo`.
//!
//! The result is ordinary IR with a few [message statements](lxopt_ir::Message), so later passes still apply.

mod arguments;
mod builder;
mod compute;
mod cores;
mod counts;
mod exchange;
mod fission;
mod groups;
mod hoist;
mod localize;
mod machine;
mod mapping;
mod nest;
mod once;
mod operands;
mod panels;
mod partitions;
mod peers;
mod pipeline;
mod planner;
mod prepare;
mod reduction;
mod rounds;
mod rows;
mod scan;
mod slabs;
mod step;
mod storage;
mod strategy;
mod syntax;
mod transfer;

use lxopt_ir::{Attrs, Diagnostic, Directive, Expr, Function, StmtKind, attr};
use lxopt_pass::FpMode;
use lxopt_poly::Scope;

use builder::Builder;
pub use counts::fold_counts;
use mapping::End;
pub use partitions::{Aligned, follow_partitions};
use planner::Planner;
pub use planner::Refusal;
pub use syntax::advance;
use syntax::{equal, scoped, when};

/// The program in which rank 0 does all the work of `function`, whatever that is.
pub fn on_one_rank(function: &Function) -> Function {
    let mut result = function.clone();
    prepare::remove_directives(&mut result.body);
    result.body = when(equal(Expr::Rank, 0.into()), result.body, function.span);
    result.attrs.set_flag(attr::SPMD);
    result
}

/// `function` with each `*` dimension of its arguments bounded by what it accesses.
pub fn with_bounds(function: &Function) -> Result<Function, Refusal> {
    let mut bounded = prepare::simplified(function)?;
    let mut scratch = bounded.clone();
    prepare::bound_arguments(&mut bounded, &mut Builder::new(&mut scratch, Vec::new()))?;
    Ok(bounded)
}

/// The program of one rank under the directives of `function`, which has no plan, and the reasons for its form.
pub fn share_out(function: &Function, fp: FpMode) -> Result<(Function, Vec<Diagnostic>), Refusal> {
    let mut original = prepare::simplified(function)?;
    let mut result = original.clone();
    let mut builder = Builder::new(&mut result, processors(&original));
    let reaches = prepare::bound_arguments(&mut original, &mut builder)?;
    let mut planner =
        Planner { builder: &mut builder, original: &original, fp, held: Default::default() };
    let mut parts = Vec::new();
    for (position, param) in original.params.iter().enumerate() {
        if let Some(shape) = &param.shape {
            parts.push((
                position,
                param.var,
                planner.admit(param.var, shape, &original.body, &Scope::of(&original))?,
            ));
        }
    }
    let mut steps = planner.block(&original.body, &mut Scope::of(&original))?;
    builder.skip_fresh(&mut steps, Vec::new(), &Scope::of(&original));

    let (mut declarations, mut scatter, mut gather) = (Vec::new(), Vec::new(), Vec::new());
    let assigned = original.assigned();
    for (position, array, home) in parts {
        let reach = reaches.get(&array);
        declarations.extend(builder.declare_part(home, position));
        if original.body.iter().any(|stmt| stmt.mentions(array)) {
            scatter.extend(builder.copy_argument(
                home,
                End::From,
                reach.map(|own| &own.touched),
            )?);
        }
        if assigned[array] {
            gather.extend(builder.copy_argument(home, End::To, reach.map(|own| &own.written))?);
        }
    }
    let work = builder.emit(steps)?;
    let marked = |block, mark| {
        let mut attrs = Attrs::flag(mark);
        attrs.set_flag(attr::KEEP);
        vec![scoped(block, original.span).with_attrs(attrs)]
    };
    let (prologue, remarks) = (builder.machine.into_prologue(), builder.remarks);
    result.body = [
        prologue,
        declarations,
        marked(scatter, attr::SCATTER),
        work,
        marked(gather, attr::GATHER),
    ]
    .concat();
    result.attrs.set_flag(attr::SPMD);
    Ok((result, remarks))
}

/// The extents of the function's `processors` directive, if its arguments fix them.
fn processors(function: &Function) -> Vec<Expr> {
    let is_local = |node: &Expr| {
        node.named_var().is_some_and(|var| {
            function.params.iter().all(|own| own.var != var || own.shape.is_some())
        })
    };
    let stated = function.body.iter().find_map(|stmt| match &stmt.kind {
        StmtKind::Directive(Directive::Processors(_, extents)) => Some(extents.clone()),
        _ => None,
    });
    stated.filter(|extents| !extents.iter().any(|extent| extent.any(&is_local))).unwrap_or_default()
}
