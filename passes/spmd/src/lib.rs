//! The passes for distributed memory. `docs/mpi.md` is their manual.

mod choose;
mod groups;
mod layouts;
mod report;
mod skeleton;
mod timing;
mod trace;

use itertools::Itertools;
use lxopt_ir::{
    AttrValue, Diagnostic, Directive, Entry, Expr, Function, Span, Stmt, StmtKind, attr, walk_mut,
};
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult};
use lxopt_ranks::{Refusal, on_one_rank, share_out};

use choose::Wishes;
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
        triangular, cyclically; one that redistributes between nests; and one that gives independent nests their own groups \
        of ranks. It keeps the one whose messages and work take the least time in a simulation. After `--partition` the data \
        follows the partitions. A function that distributes anything itself is left alone.",
    options: &[
        OptionSpec {
            name: "procs",
            kind: OptionKind::Int(2, 1 << 20),
            default: "4",
            help: "The number of ranks to choose for; above 4, grids of two dimensions are tried too",
        },
        OptionSpec {
            name: "no-groups",
            kind: OptionKind::Flag,
            default: "",
            help: "Spread every nest over all the ranks",
        },
    ],
    run: |function, options, context| {
        let ranks = options.int("procs").expect("it has a default");
        let wishes = Wishes { ranks, groups: !options.flag("no-groups") };
        Ok(Outcome::changed_if(
            place_partitions(function, context)? | distribute(function, wishes, context),
        ))
    },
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
    place_partitions(function, context)?;
    apply_plan(function, context)?;
    // A scalar that outlives its loop would have to be the same on every rank.
    (lxopt_storage::PRIVATIZE.run)(function, &Options::default(), context)?;
    context.changed(function);
    distribute(function, Wishes::default(), context);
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

fn is_distributed(function: &Function) -> bool {
    let distributes =
        |stmt: &Stmt| matches!(stmt.kind, StmtKind::Directive(Directive::Distribute(_)));
    function.is_spmd() || lxopt_ir::any(&function.body, &distributes)
}

/// Lets the data of a function with no distribution follow its partitions, and says whether the function changed.
fn place_partitions(function: &mut Function, context: &Context) -> Result<bool, Diagnostic> {
    if is_distributed(function) {
        return Ok(false);
    }
    let are_planned = lxopt_ir::any(&function.body, &|inner| partition_of(inner).is_some());
    if are_planned {
        apply_plan(function, context)?;
    }
    let Some(placed) = choose::by_partitions(function, are_planned) else { return Ok(are_planned) };
    adopt(function, placed, context);
    Ok(true)
}

/// The parallel entries with which the plan of `stmt` starts, after the number of its set of statements.
fn partition_of(stmt: &Stmt) -> Option<Vec<Expr>> {
    let entries = stmt.attrs.tuple(attr::SCHEDULE).filter(|_| !stmt.attrs.has(attr::ON))?;
    let is_parallel = |entry: &&Entry| entry.attrs.has(attr::PARALLEL);
    let entries =
        entries.iter().skip_while(|entry| entry.expr.as_int().is_some() && !is_parallel(entry));
    Some(entries.take_while(is_parallel).map(|entry| entry.expr.clone()).collect())
        .filter(|rows: &Vec<_>| !rows.is_empty())
}

fn distribute(function: &mut Function, wishes: Wishes, context: &Context) -> bool {
    if is_distributed(function) {
        return false;
    }
    let Some(chosen) = choose::best(function, context.settings.fp, wishes) else {
        context.remark(function.span, "no distribution was found that shares out any work");
        return false;
    };
    adopt(function, chosen, context);
    true
}

fn adopt(function: &mut Function, chosen: Function, context: &Context) {
    *function = chosen;
    context.changed(function);
    let mut directives = Vec::new();
    lxopt_ir::walk(&function.body, &mut |stmt| {
        if matches!(stmt.kind, StmtKind::Directive(_)) {
            let group = stmt.attrs.int(attr::GROUP).map(|number| format!(" on group {number}"));
            directives.push(format!(
                "{}{};",
                function.show_header(stmt),
                group.unwrap_or_default()
            ));
        }
    });
    context.remark(function.span, format!("the chosen layout is: {}", directives.join(" ")));
}

/// Turns any plan into loops. Where the function places its data, the space rows stay as `#[on]`.
fn apply_plan(function: &mut Function, context: &Context) -> Result<(), Diagnostic> {
    let has = |test: &dyn Fn(&Stmt) -> bool| lxopt_ir::any(&function.body, &test);
    if !has(&|stmt| stmt.attrs.has(attr::SCHEDULE)) {
        return Ok(());
    }
    let is_placed = has(&|stmt| matches!(stmt.kind, StmtKind::Directive(_)));
    // Entries that are parallel only because their loops were marked so are no partition.
    let is_marked = has(&|stmt| stmt.attrs.has(attr::PARALLEL));
    let axes = function.vars.iter().filter_map(|var| var.rank).max().unwrap_or(0);
    walk_mut(&mut function.body, &mut |stmt| {
        let stated = stmt.attrs.tuple(attr::ON).or(stmt.attrs.tuple(attr::SCHEDULE));
        if let Some(stated) = stated.filter(|_| is_placed) {
            let rows = match partition_of(stmt).filter(|_| !is_marked) {
                Some(rows) => rows.into_iter().pad_using(axes, |_| 0.into()).collect_vec(),
                None => stated.iter().map(|entry| entry.expr.clone()).collect(),
            };
            stmt.attrs.set(ROWS, AttrValue::Tuple(rows.into_iter().map(Entry::from).collect()));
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
