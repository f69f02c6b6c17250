//! Starts threads once for a sequence of threaded loops, or for a loop that keeps starting them.

use itertools::Itertools;
use lxopt_ir::{Attrs, BinaryOp, Block, Expr, Function, Stmt, StmtKind, attr};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::Scope;

/// `--team`.
pub const TEAM: PassInfo = PassInfo {
    name: "team",
    summary: "Run neighbouring or repeated threaded loops in one parallel region",
    description: "Puts a `#[team]` block around threaded loops that follow one another or stand in a sequential loop, \
        so that a barrier takes the place of each start and end of threads. The team starts only if one of its loops \
        might.",
    options: &[],
    run,
};

/// The most statements that get a second version for one thread.
const MOST_COPIED: usize = 120;

fn run(function: &mut Function, _: &Options, _: &Context) -> PassResult {
    let scope = Scope::of(function);
    Ok(Outcome::changed_if(form_teams(&mut function.body, &scope)))
}

fn form_teams(block: &mut Block, scope: &Scope) -> bool {
    let is_barred = |stmt: &Stmt| {
        stmt.attrs.has(attr::TEAM)
            || stmt.attrs.has(attr::SCHEDULE)
            || matches!(stmt.kind, StmtKind::Message(_) | StmtKind::While(_))
    };
    // A declaration would go out of scope with the team, and a branch has teams of its own.
    let may_join = |stmt: &Stmt| {
        stmt.as_loop().is_some()
            && stmt.any(&Stmt::is_threaded)
            && !stmt.attrs.has(attr::KEEP)
            && !stmt.any(&is_barred)
    };
    let mut changed = false;
    for (joins, run) in &std::mem::take(block).into_iter().chunk_by(may_join) {
        let mut run = run.collect_vec();
        let is_repeated = run.len() > 1 || !run[0].is_threaded();
        match start_test(&run, scope).filter(|_| joins && is_repeated) {
            Some(test) => {
                let (span, mut attrs) = (run[0].span, Attrs::flag(attr::TEAM));
                let alone = without_threads(&run).filter(|_| test != Expr::bool(true));
                if test != Expr::bool(true) && alone.is_none() {
                    attrs.set_expr(attr::THREADS_IF, test.clone());
                }
                let team = Stmt::new(StmtKind::Block(run), span).with_attrs(attrs);
                block.push(match alone {
                    Some(alone) => Stmt::branch(test, vec![team], alone, span),
                    None => team,
                });
                changed = true;
            }
            None => {
                let open = run.iter_mut().filter(|stmt| {
                    !stmt.is_threaded()
                        && !stmt.attrs.has(attr::KEEP)
                        && !stmt.attrs.has(attr::TEAM)
                });
                open.flat_map(|stmt| stmt.kind.blocks_mut())
                    .for_each(|inner| changed |= form_teams(inner, scope));
                block.append(&mut run);
            }
        }
    }
    changed
}

/// A copy for one thread, if `run` is short and shares an innermost loop again and again. Even a team of one pays for that.
fn without_threads(run: &[Stmt]) -> Option<Block> {
    let (mut copy, mut size, mut has_innermost) = (run.to_vec(), 0, false);
    let is_repeated = run.iter().any(|stmt| !stmt.attrs.has(attr::PARALLEL));
    lxopt_ir::walk_mut(&mut copy, &mut |stmt| {
        size += 1;
        if stmt.attrs.remove(attr::PARALLEL).is_some() {
            stmt.attrs.retain(|own| {
                ![attr::THREADS_IF, attr::CHUNK, attr::DYNAMIC].contains(&&*own.name)
            });
            has_innermost |= !stmt.kind.blocks()[0].iter().any(lxopt_ir::Stmt::has_loop);
        }
    });
    let has_pipeline = copy.iter().any(|stmt| stmt.any(&|own| own.attrs.has(attr::PIPELINE)));
    (is_repeated && has_innermost && !has_pipeline && size <= MOST_COPIED).then_some(copy)
}

/// The test that some loop of `run` may want threads; `None` if none ever does, or if that is not known before it starts.
fn start_test(run: &[Stmt], scope: &Scope) -> Option<Expr> {
    let (mut tests, inner) = (Vec::new(), run.iter().flat_map(Stmt::declared).collect_vec());
    lxopt_ir::walk(run, &mut |stmt| {
        tests.extend(
            stmt.is_threaded()
                .then(|| stmt.attrs.expr(attr::THREADS_IF).cloned().unwrap_or(Expr::bool(true))),
        );
    });
    if tests.contains(&Expr::bool(true)) {
        return Some(Expr::bool(true));
    }
    let is_known =
        |test: &Expr| scope.is_stable(test) && !inner.iter().any(|&var| test.mentions(var));
    Expr::chain(BinaryOp::Or, tests.into_iter().filter(|test| *test != Expr::bool(false)).unique())
        .filter(is_known)
}
