//! The passes for distributed memory. `docs/mpi.md` is their manual.

mod choose;
mod layouts;
mod report;
mod skeleton;
mod timing;
mod trace;

use lxopt_ir::{AttrValue, Diagnostic, Directive, Function, Span, Stmt, StmtKind, attr, walk_mut};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_ranks::{Refusal, on_one_rank, share_out};

pub use report::PRINT_COMM;
pub use skeleton::Skeleton;
pub use trace::{TooLong, Trace, Traffic};

/// Holds a statement's space rows while its plan becomes loops, which would drop rows that the loops imply.
const ROWS: &str = "space_rows";

/// `--distribute`.
pub const DISTRIBUTE: PassInfo = PassInfo {
    name: "distribute",
    summary: "Choose the alignment and distribution, and write them as directives",
    description: "Tries the layouts that follow each loop of the deepest statements, in blocks and, where the work is \
        triangular, cyclically, and one that redistributes between nests. It keeps the one whose messages and work take \
        the least time in a simulation. A function that distributes anything itself is left alone.",
    options: &[],
    run: |function, _, context| Ok(Outcome::changed_if(distribute(function, context))),
};

/// `--spmd`.
pub const SPMD: PassInfo = PassInfo {
    name: "spmd",
    summary: "Share the data and the work among MPI ranks",
    description: "Rewrites the function into what one rank runs: local arrays with halos, loops over its own cells, and \
        messages. It follows the directives, or else those that `--distribute` chooses, and `#[on]` or the first entries \
        of a plan. It runs before `-O3` wherever it stands, so that works within a rank. `--emit=c` then gives a file \
        for `mpicc`. See [MPI](mpi.md).",
    options: &[],
    run: spmd,
};

fn spmd(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    if function.is_spmd() {
        return Ok(Outcome::Unchanged);
    }
    apply_plan(function, context)?;
    // A scalar that outlives its loop would have to be the same on every rank.
    (lxopt_storage::PRIVATIZE.run)(function, &Options::default(), context)?;
    context.changed(function);
    distribute(function, context);
    *function = match share_out(function, context.settings.fp) {
        Ok((shared, remarks)) => {
            remarks.into_iter().for_each(|remark| context.emit(remark));
            shared
        }
        Err(Refusal::Error(error)) => return Err(error),
        Err(Refusal::Limit(span, reason)) => {
            let span = if span == Span::default() { function.span } else { span };
            let message = format!("rank 0 runs all of '@{}', as {reason}", function.name);
            context.emit(Diagnostic::warning(span, message));
            on_one_rank(function)
        }
    };
    Ok(Outcome::Changed)
}

fn distribute(function: &mut Function, context: &Context) -> bool {
    let distributes =
        |stmt: &Stmt| matches!(stmt.kind, StmtKind::Directive(Directive::Distribute(_)));
    if function.is_spmd() || function.body.iter().any(|stmt| stmt.any(&distributes)) {
        return false;
    }
    let Some(chosen) = choose::best(function, context.settings.fp) else {
        context.remark(function.span, "no distribution was found that shares out any work");
        return false;
    };
    *function = chosen;
    context.changed(function);
    let mut directives = Vec::new();
    lxopt_ir::walk(&function.body, &mut |stmt| {
        if matches!(stmt.kind, StmtKind::Directive(_)) {
            directives.push(format!("{};", function.show_header(stmt)));
        }
    });
    context.remark(function.span, format!("the chosen layout is: {}", directives.join(" ")));
    true
}

/// Turns any plan into loops. Where the function places its data, the space rows stay as `#[on]`.
fn apply_plan(function: &mut Function, context: &Context) -> Result<(), Diagnostic> {
    let has = |test: &dyn Fn(&Stmt) -> bool| function.body.iter().any(|stmt| stmt.any(&test));
    if !has(&|stmt| stmt.attrs.has(attr::SCHEDULE)) {
        return Ok(());
    }
    let is_placed = has(&|stmt| matches!(stmt.kind, StmtKind::Directive(_)));
    walk_mut(&mut function.body, &mut |stmt| {
        let stated = stmt.attrs.tuple(attr::ON).or(stmt.attrs.tuple(attr::SCHEDULE));
        if let Some(rows) = stated.filter(|_| is_placed) {
            let rows = rows.iter().map(|entry| entry.expr.clone().into()).collect();
            stmt.attrs.set(ROWS, AttrValue::Tuple(rows));
        }
    });
    (lxopt_hnf_codegen::HNF_CODEGEN.run)(function, &Options::default(), context)?;
    walk_mut(&mut function.body, &mut |stmt| {
        stmt.attrs.remove(attr::ON);
        stmt.attrs.remove(ROWS).into_iter().for_each(|rows| stmt.attrs.set(attr::ON, rows));
    });
    context.changed(function);
    Ok(())
}
