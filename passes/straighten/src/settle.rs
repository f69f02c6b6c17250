//! `--settle`: a choice between positions that the loops around it have already made.

use lxopt_ir::{Expr, Function, Stmt, Type, attr};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Model, Scope, Symbols, Translator, rewrite_loops};
use lxopt_sets::{Set, Solver};

/// `--settle`.
pub const SETTLE: PassInfo = PassInfo {
    name: "settle",
    summary: "Drop the arm of a choice between positions that the loops' bounds rule out",
    description: "C's `(t - 1) % 2` is a choice between two remainders, by the sign of `t - 1`. Where `t` starts at 1, \
        it becomes `(t - 1) mod 2`.",
    options: &[],
    run,
};

/// The steps that the solver may spend on one choice.
const BUDGET: u64 = 20_000;

fn run(function: &mut Function, _: &Options, _: &Context) -> PassResult {
    let changed = rewrite_loops(function, &mut |function, scope, stmt| {
        let mut has_choice = false;
        stmt.walk_exprs(&mut |node| {
            has_choice |= matches!(node, Expr::Select(..)) && function.type_of(node) == Type::INDEX
        });
        let mut settled = has_choice.then(|| stmt.clone())?;
        settle(&mut settled, function, &mut scope.clone());
        (settled != *stmt).then(|| vec![settled])
    });
    Ok(Outcome::changed_if(changed))
}

fn settle(stmt: &mut Stmt, function: &Function, scope: &mut Scope) {
    if stmt.attrs.has(attr::KEEP) {
        return;
    }
    for expr in stmt.kind.exprs_mut() {
        expr.rewrite(&mut |node| {
            if let Expr::Select(test, a, b) = node
                && function.type_of(a) == Type::INDEX
                && let Some(holds) = outcome(test, function, scope)
            {
                *node = if holds { (**a).clone() } else { (**b).clone() };
            }
        });
    }
    for arm in 0..stmt.kind.blocks().len() {
        let mut block = std::mem::take(stmt.kind.blocks_mut()[arm]);
        scope.within(stmt, arm, |scope| {
            block.iter_mut().for_each(|own| settle(own, function, scope))
        });
        *stmt.kind.blocks_mut()[arm] = block;
    }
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
