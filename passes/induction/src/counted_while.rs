//! `while i < n { …; i += 2; }` as a `for` loop, whose counter then has a closed form like any other.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Expr, Function, Range, Stmt, StmtKind, Type, While};
use lxopt_pass::Context;
use lxopt_poly::gap;

pub(crate) fn rewrite(function: &mut Function, context: &Context) -> bool {
    let mut body = std::mem::take(&mut function.body);
    let changed = in_block(&mut body, function, context);
    function.body = body;
    changed
}

fn in_block(block: &mut [Stmt], function: &mut Function, context: &Context) -> bool {
    let mut changed = false;
    for stmt in block.iter_mut().filter(|stmt| !stmt.is_sealed()) {
        if let Some((counter, range, step)) = counted(stmt, function) {
            context.remark(
                stmt.span,
                format!(
                    "this loop counts '{}' in steps of {step}, and becomes a 'for'",
                    function.name_of(counter)
                ),
            );
            let body = std::mem::take(stmt.kind.blocks_mut().remove(0));
            let iterator = function.new_iterator(function.name_of(counter).to_string());
            stmt.kind = Stmt::for_loop(iterator, range, step, body, stmt.span).kind;
            changed = true;
        }
        stmt.kind
            .blocks_mut()
            .into_iter()
            .for_each(|inner| changed |= in_block(inner, function, context));
    }
    changed
}

/// The counter of a `while`, the values that it takes, and its step.
fn counted(stmt: &Stmt, function: &Function) -> Option<(lxopt_ir::VarId, Range, i64)> {
    let StmtKind::While(While { test: Expr::Binary(op, left, right), body }) = &stmt.kind else {
        return None;
    };
    let changed = stmt.changed();
    let is_invariant =
        |expr: &Expr| !expr.any(&|node| node.named_var().is_some_and(|var| changed.contains(&var)));
    let (counter, bound, sense) = match (&**left, &**right) {
        (&Expr::Var(counter), bound) if is_invariant(bound) => (counter, bound, 1),
        (bound, &Expr::Var(counter)) if is_invariant(bound) => (counter, bound, -1),
        _ => return None,
    };
    changed
        .iter()
        .filter(|&&var| var == counter)
        .exactly_one()
        .ok()
        .filter(|_| function.vars[counter].ty == Type::INDEX)?;
    let update = body.iter().find_map(|own| {
        if let StmtKind::Assign(assign) = &own.kind {
            Some(assign).filter(|assign| assign.target.var == counter)
        } else {
            None
        }
    })?;
    let step = gap(&counter.into(), &update.value, function)?;
    let direction = match op {
        BinaryOp::Lt | BinaryOp::Le => sense,
        BinaryOp::Gt | BinaryOp::Ge => -sense,
        _ => return None,
    };
    let range = Range {
        start: counter.into(),
        end: bound.clone(),
        inclusive: matches!(op, BinaryOp::Le | BinaryOp::Ge),
    };
    (step.signum() == direction).then_some((counter, range, step))
}
