//! `--gather`: a filter that scatters each input over a window becomes one that gathers each output from a window.
//!
//! `for i { for u { Y[i + u] += X[i] * F[u]; } }` gives a cell its terms as `i` rises, which is as `u` falls. So does
//! `for i { for u descending { if X has i - u { Y[i] += X[i - u] * F[u]; } } }`, whose cells can stay in registers.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Expr, Function, Loop, Range, Stmt, Type};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Model, Plan, Scope, rewrite_loops, tidy, vars};
use lxopt_sets::{Aff, Solver};

/// `--gather`.
pub const GATHER: PassInfo = PassInfo {
    name: "gather",
    summary: "Turn a convolution that scatters into one that gathers",
    description: "Applies to a perfect nest of four or more loops around one update of `Y[…, i + u, …]`, as in the \
        backward pass of a convolution. `i` then runs over the cells of `Y`, and `u` in the direction that gives each \
        cell its terms in their old order. `--split-borders` removes the test that this adds.",
    options: &[],
    run,
};

/// Shallower nests gain as much from the scheduler's skewing.
const FEWEST_LOOPS: usize = 4;
const BUDGET: u64 = 1_000_000;

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let changed = rewrite_loops(function, &mut |function, scope, stmt| {
        let gathering = gathered(stmt, function, scope)?;
        context.remark(
            stmt.span,
            "each cell gathers its terms, in the order in which they were scattered",
        );
        Some(vec![gathering])
    });
    Ok(Outcome::changed_if(changed))
}

fn gathered(root: &Stmt, function: &Function, scope: &Scope) -> Option<Stmt> {
    let chain =
        std::iter::successors(Some(root), |stmt| stmt.as_loop()?.body.iter().exactly_one().ok())
            .collect_vec();
    let (update, nest) =
        chain.split_last().filter(|own| own.1.len() >= FEWEST_LOOPS && own.0.target().is_some())?;
    let mut loops: Vec<Loop> = nest
        .iter()
        .map(|own| own.as_loop().map(|own| Loop { body: Vec::new(), ..own.clone() }))
        .collect::<Option<_>>()?;
    let is_fixed =
        |bound: &Expr| scope.is_stable(bound) && !loops.iter().any(|own| bound.mentions(own.var));
    let is_box = loops.iter().all(|own| {
        own.step.as_int() == Some(1) && is_fixed(&own.range.start) && is_fixed(&own.range.end)
    });
    if !is_box || chain.iter().any(|own| !own.attrs.is_empty()) {
        return None;
    }
    let model = Model::new(function, scope, std::slice::from_ref(root));
    let statement =
        model.statements.iter().exactly_one().ok().filter(|own| own.depth() == loops.len())?;
    let written = statement.references.iter().find(|own| own.writes && own.is_exact)?;
    let pairs = written
        .subscripts
        .iter()
        .flatten()
        .filter_map(|own| position_and_window(own, &loops))
        .collect_vec();
    if pairs.is_empty() || !pairs.iter().flatten().all_unique() {
        return None;
    }
    let mut rows = (0..loops.len()).map(|depth| Aff::from(vars::iterator(depth))).collect_vec();
    let (mut update, mut tests) = ((*update).clone(), Vec::new());
    for [position, window] in pairs {
        let (Loop { var, range, .. }, taps) = (loops[position].clone(), loops[window].clone());
        let old = Expr::from(var) - Expr::from(taps.var);
        update.substitute(&|own| (own == var).then(|| old.clone()));
        tests.extend([
            Expr::binary(BinaryOp::Ge, old.clone(), range.start.clone()),
            Expr::binary(BinaryOp::Lt, old, range.past_end()),
        ]);
        let last_tap = tidy(taps.range.past_end() - 1, function);
        let [start, end] =
            [range.start.clone() + taps.range.start.clone(), range.past_end() + last_tap.clone()]
                .map(|own| tidy(own, function));
        loops[position].range = Range::exclusive(start, end);
        rows[position] = &rows[position] + &rows[window];
        if window > position {
            (loops[window].range, loops[window].step) =
                (Range::inclusive(last_tap, taps.range.start), (-1).into());
            rows[window] = -rows[window].clone();
        }
    }
    let solver = Solver::new(BUDGET);
    let dependences = model.dependences(&solver).ok()?;
    if Plan::from_fn(&model, |_| rows.clone()).check(&dependences, &solver).ok()?.is_some() {
        return None;
    }
    for expr in update.kind.exprs_mut() {
        expr.rewrite(&mut |node| {
            if matches!(node, Expr::Binary(..))
                && function.type_of(node) == Type::INDEX
                && !node.has_load()
            {
                *node = tidy(node.clone(), function);
            }
        });
    }
    let inner = Stmt::branch(Expr::all(tests), vec![update], Vec::new(), root.span);
    Some(nest.iter().zip(loops).rfold(inner, |inner, (stmt, own)| Stmt {
        kind: lxopt_ir::StmtKind::For(Loop { body: vec![inner], ..own }),
        ..stmt.with_body(Vec::new())
    }))
}

/// If `subscript` is the sum of two iterators: the depth of the long one, and of the one taken for the window.
fn position_and_window(subscript: &Aff, loops: &[Loop]) -> Option<[usize; 2]> {
    let (outer, inner) =
        subscript.vars().into_iter().filter_map(vars::depth_of).sorted().collect_tuple()?;
    let is_constant = |depth: usize| loops[depth].range.extent().as_int().is_some();
    let is_sum = !subscript.has_floor()
        && [outer, inner].iter().all(|&own| subscript.coefficient(vars::iterator(own)) == 1);
    is_sum.then(|| {
        if is_constant(outer) && !is_constant(inner) { [inner, outer] } else { [outer, inner] }
    })
}
