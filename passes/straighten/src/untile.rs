//! `--untile`: takes away the loops over blocks that a programmer wrote, so that tiles can be chosen afresh.

use lxopt_ir::{BinaryOp, Block, Expr, Function, Loop, Range, Stmt, StmtKind, VarId};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Model, Plan, Scope, rewrite_loops, tidy};
use lxopt_sets::Solver;

/// `--untile`.
pub const UNTILE: PassInfo = PassInfo {
    name: "untile",
    summary: "Join loops that only count through one range in two steps",
    description: "A loop over blocks, `for ii in 0..N step 32`, goes if it serves only the bounds of loops such as \
        `for i in ii..min(ii + 32, N)` and no dependence forbids it. `for x { for c in 0..3 { … } }` becomes one loop \
        if its body uses only `3*x + c`.",
    options: &[],
    run,
};

/// The steps that the solver may spend on one loop.
const BUDGET: u64 = 2_000_000;

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let mut changed = false;
    // The loops in a replacement are offered in the next round.
    while rewrite_loops(function, &mut |function, scope, stmt| {
        let counted = stmt.as_loop().filter(|_| {
            stmt.label.is_none()
                && !stmt.any(&|own| !own.attrs.iter().all(|own| own.name == lxopt_ir::attr::UNINIT))
        })?;
        let joined = without_blocks(stmt, counted, function, scope)
            .or_else(|| flattened(stmt, counted, function))?;
        context.remark(
            stmt.span,
            format!("'{}' is joined with the loop over its parts", function.name_of(counted.var)),
        );
        Some(joined)
    }) {
        changed = true;
    }
    Ok(Outcome::changed_if(changed))
}

/// The body of a loop over blocks, with each loop over a block running through all of them.
fn without_blocks(stmt: &Stmt, blocks: &Loop, function: &Function, scope: &Scope) -> Option<Block> {
    let size = blocks.step.as_int().filter(|&size| size > 1)?;
    let mut body = blocks.body.clone();
    let is_stable = stmt.kind.exprs().into_iter().all(|bound| scope.is_stable(bound));
    if !is_stable || !widen(&mut body, blocks, size, function) {
        return None;
    }
    let (model, solver) =
        (Model::new(function, scope, std::slice::from_ref(stmt)), Solver::new(BUDGET));
    let mut plan = Plan::original(&model);
    // A private variable of the block would come to be shared by all blocks, and a loop that is not affine hides its parts.
    let is_exact =
        model.statements.iter().all(|own| own.depth() >= 2 && !own.stmt.mentions(blocks.var));
    plan.tuples
        .iter_mut()
        .filter_map(|tuple| tuple.get_mut(1))
        .for_each(|row| row.value = 0.into());
    let dependences = model.dependences(&solver).ok()?;
    (is_exact && plan.check(&dependences, &solver).ok()?.is_none()).then_some(body)
}

/// Makes the loops over one block cover all. Returns whether `block` holds only loops, and each path through it one such.
fn widen(block: &mut Block, blocks: &Loop, size: i64, function: &Function) -> bool {
    block.iter_mut().all(|stmt| {
        let is_bounded_by_block = stmt.kind.exprs().iter().any(|bound| bound.mentions(blocks.var));
        let StmtKind::For(inner) = &mut stmt.kind else { return false };
        if !is_bounded_by_block {
            return widen(&mut inner.body, blocks, size, function);
        }
        let (block_end, all_end) = (Expr::from(blocks.var) + size, blocks.range.past_end());
        let is_same = |a: &Expr, b: &Expr| tidy(a.clone() - b.clone(), function) == Expr::index(0);
        let past = i64::from(inner.range.inclusive);
        let ends: Vec<_> = inner
            .range
            .end
            .unchain(BinaryOp::Min)
            .into_iter()
            .map(|end| end.clone() + past)
            .collect();
        let start = blocks.range.start.clone();
        let end = match ends.as_slice() {
            [a, b]
                if is_same(a, &block_end) && is_same(b, &all_end)
                    || is_same(b, &block_end) && is_same(a, &all_end) =>
            {
                all_end
            }
            [a] if is_same(a, &block_end) => {
                start.clone()
                    + Expr::index(size)
                        * Expr::binary(BinaryOp::CeilDiv, all_end - start.clone(), size.into())
            }
            _ => return false,
        };
        let is_whole_block = inner.range.start == blocks.var.into() && inner.step == 1.into();
        inner.range = Range::exclusive(start, tidy(end, function));
        is_whole_block && !inner.body.iter().any(|own| own.mentions(blocks.var))
    })
}

/// One loop over `count*outer + inner`, if the body of the two uses nothing else of them.
fn flattened(stmt: &Stmt, outer: &Loop, function: &Function) -> Option<Block> {
    let [Stmt { kind: StmtKind::For(inner), .. }] = outer.body.as_slice() else { return None };
    let count = inner
        .range
        .end
        .as_int()?
        .checked_add(inner.range.inclusive.into())
        .filter(|count| (2..=16).contains(count))?;
    if inner.range.start != 0.into() || inner.step != 1.into() || outer.step != 1.into() {
        return None;
    }
    let mut body = inner.body.clone();
    let mut is_flat = true;
    lxopt_ir::walk_mut(&mut body, &mut |own| {
        own.kind
            .exprs_mut()
            .into_iter()
            .for_each(|expr| is_flat &= rebase(expr, [outer.var, inner.var], count, function))
    });
    // Only a subscript shows that the product cannot overflow.
    let is_used = body.iter().any(|own| {
        own.target()
            .is_some_and(|target| target.subscripts.iter().any(|own| own.mentions(inner.var)))
    });
    let [start, end] = [outer.range.start.clone(), outer.range.past_end()]
        .map(|bound| tidy(Expr::index(count) * bound, function));
    (is_flat && is_used)
        .then(|| vec![Stmt::for_loop(inner.var, Range::exclusive(start, end), 1, body, stmt.span)])
}

/// Writes each position in terms of the joined iterator, which takes the place of `inner`. Returns whether `outer` is gone.
fn rebase(expr: &mut Expr, [outer, inner]: [VarId; 2], count: i64, function: &Function) -> bool {
    let is_position = function.type_of(expr) == lxopt_ir::Type::INDEX && !expr.has_load();
    if is_position && (expr.mentions(outer) || expr.mentions(inner)) {
        expr.substitute(&|var| {
            (var == inner).then(|| Expr::from(inner) - Expr::index(count) * outer.into())
        });
        *expr = tidy(expr.clone(), function);
        return !expr.mentions(outer);
    }
    expr.operands_mut().into_iter().all(|operand| rebase(operand, [outer, inner], count, function))
}
