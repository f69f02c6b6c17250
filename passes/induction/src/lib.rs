//! Symbolic analysis of scalars: what they hold, their closed forms in loops, and the way back to additions.

mod closed_form;
mod counted_while;
mod dead_code;
mod overflow;
mod propagate;
mod strength;

use lxopt_ir::{Expr, Function, attr};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{NestAtoms, Symbols};

pub use strength::STRENGTH_REDUCE;

/// `--simplify`.
pub const SIMPLIFY: PassInfo = PassInfo {
    name: "simplify",
    summary: "Propagate constants and index expressions, hoist invariants and remove dead code",
    description: "One forward walk knows, at each point, an expression for every scalar that it can. It substitutes \
        literals and `index` polynomials, folds constants and decided tests, and moves out of a loop each `var` whose \
        value is invariant and cannot fault. A backward walk then removes the assignments to scalars that nothing reads.",
    options: &[],
    run: |function, _, context| {
        let before = function.body.clone();
        simplify(function, context);
        Ok(Outcome::changed_if(function.body != before))
    },
};

/// `--induction`.
pub const INDUCTION: PassInfo = PassInfo {
    name: "induction",
    summary: "Replace the counters of loops by closed forms, and counted while loops by for loops",
    description: "Finds, by finite differences, what each `index` scalar holds in every iteration: polynomial counters, \
        also coupled ones and in triangular nests; geometric ones whose factor is a power of two; wrap-around ones, which \
        hold a value of the iteration before; and flip-flops. The loop then no longer updates them, and their final \
        values are set after it. A `while` that steps a counter to an invariant bound becomes a `for`. If anything is \
        found, `--simplify` follows. Where a closed form could overflow before its counter would, a test on entry runs the \
        function as it was.",
    options: &[],
    run: induction,
};

fn induction(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let is_counter = |target: &lxopt_ir::Access| {
        !function.is_array(target.var) && function.vars[target.var].ty == lxopt_ir::Type::INDEX
    };
    if !lxopt_ir::any(&function.body, &|inner| inner.target().is_some_and(is_counter)) {
        return Ok(Outcome::Unchanged);
    }
    let (mut bold, trial) = (function.clone(), Context::new(context.settings.clone()));
    let is_copied = bold.keep_original(Expr::bool(true));
    if !solve(&mut bold, true, &trial) {
        return Ok(Outcome::Unchanged);
    }
    let position = bold.body.iter().position(|stmt| stmt.attrs.has(attr::VERSIONS));
    match (overflow::test(&bold, &overflow::products(function)), position) {
        (Some(Expr::Int(..)), _) if is_copied => {
            return Ok(Outcome::changed_if(solve(function, true, context)));
        }
        (Some(Expr::Int(..)), _) => {}
        (Some(fits), Some(position)) => {
            let test = bold.body[position].kind.exprs_mut().remove(0);
            *test = test.clone().and(fits);
        }
        _ => {
            context.remark(function.span, "only linear counters get closed forms: no test on entry shows that the others fit in 64 bits");
            return Ok(Outcome::changed_if(solve(function, false, context)));
        }
    }
    trial.take_diagnostics().into_iter().for_each(|own| context.emit(own));
    *function = bold;
    Ok(Outcome::Changed)
}

/// Gives counters their closed forms, but those with products only if it `may_multiply`.
fn solve(function: &mut Function, may_multiply: bool, context: &Context) -> bool {
    context.changed(function);
    let mut changed = false;
    // Each round solves the loops whose inner loops the last round has solved.
    while counted_while::rewrite(function, context)
        | closed_form::rewrite(function, may_multiply, context)
    {
        simplify(function, context);
        changed = true;
    }
    changed
}

fn simplify(function: &mut Function, context: &Context) {
    context.changed(function);
    propagate::run(function);
    dead_code::remove(function);
    context.changed(function);
}

/// Whether evaluating `expr` where the program does not could be an error, or give another value.
fn is_risky(expr: &Expr) -> bool {
    expr.any(&|node| match node {
        Expr::Binary(..) => node.has_doubtful_divisor(),
        Expr::Cast(to, _) => to.is_integer(),
        _ => matches!(node, Expr::Load(_) | Expr::Call(..) | Expr::Address(_) | Expr::Threads),
    })
}

/// Reads polynomials in which every scalar is a parameter.
fn free_atoms(symbols: &mut Symbols) -> NestAtoms<'_> {
    NestAtoms { symbols, iterators: &[], varies: &|_| false }
}
