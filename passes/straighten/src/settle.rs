//! `--settle`: a choice between positions that the loops around it have already made.

use lxopt_ir::{Block, Expr, Function, Stmt, StmtKind, Type, fold_test, taken_arm};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Model, Scope, Symbols, Translator, rewrite_loops};
use lxopt_sets::{Set, Solver};

/// `--settle`.
pub const SETTLE: PassInfo = PassInfo {
    name: "settle",
    summary: "Drop the arms of tests on positions that the loops' bounds rule out",
    description: "C's `(t - 1) % 2` is a choice between two remainders, by the sign of `t - 1`. Where `t` starts at 1, \
        it becomes `(t - 1) mod 2`. The tests that `--unroll-period` has decided go likewise.",
    options: &[],
    run,
};

/// The steps that the solver may spend on one choice.
const BUDGET: u64 = 20_000;

fn run(function: &mut Function, _: &Options, _: &Context) -> PassResult {
    let changed = rewrite_loops(function, &mut |function, scope, stmt| {
        let mut has_choice = false;
        stmt.walk_exprs(&mut |node| {
            has_choice |= match node {
                Expr::Select(..) => function.type_of(node) == Type::INDEX,
                Expr::Binary(op, a, b) => {
                    op.is_comparison() && a.as_int().is_some() && b.as_int().is_some()
                }
                _ => false,
            }
        });
        let settled = has_choice.then(|| settled(stmt.clone(), function, &mut scope.clone()))?;
        (settled != [stmt.clone()]).then_some(settled)
    });
    Ok(Outcome::changed_if(changed))
}

fn settled(mut stmt: Stmt, function: &Function, scope: &mut Scope) -> Block {
    if stmt.is_sealed() || matches!(stmt.kind, StmtKind::Assume(_)) {
        return vec![stmt];
    }
    for expr in stmt.kind.exprs_mut() {
        expr.rewrite(&mut |node| {
            if let Expr::Binary(op, a, _) = node
                && op.is_comparison()
                && function.type_of(a) == Type::INDEX
                && let Some(holds) = outcome(node, function, scope)
            {
                *node = Expr::bool(holds);
            }
            fold_test(node);
        });
    }
    for arm in 0..stmt.kind.blocks().len() {
        let block = std::mem::take(stmt.kind.blocks_mut()[arm]);
        *stmt.kind.blocks_mut()[arm] = scope.within(&stmt, arm, |scope| {
            block.into_iter().flat_map(|own| settled(own, function, scope)).collect()
        });
    }
    if stmt.attrs.is_empty() { taken_arm(stmt) } else { vec![stmt] }
}

/// The value that `test` always has in `scope`, if it has one.
fn outcome(test: &Expr, function: &Function, scope: &Scope) -> Option<bool> {
    let mut symbols = Symbols::default();
    let known = Set::from(Model::known_in(function, scope, &mut symbols));
    let varies = |var| !scope.is_constant(var);
    let mut read = Translator { function, symbols: &mut symbols, iterators: &[], varies: &varies };
    let solver = Solver::new(BUDGET);
    [true, false].into_iter().find(|&holds| {
        read.condition(test, holds).is_some_and(|when| solver.is_subset(&known, &when) == Ok(true))
    })
}
