//! Rewrites of the translated statements: last values move out of their nests, and declarations move
//! to their first assignments.

use lxopt_guard::{has_turn, simplified};
use lxopt_ir::{Assign, BinaryOp, Block, Decl, Expr, Function, Loop, Range, Stmt, StmtKind, VarId};

use super::number::is_pure;

pub(super) fn turn_count(counted: &Loop) -> Expr {
    let Range { start, end, inclusive } = counted.range.clone();
    let (length, step) = match counted.step.as_int() {
        Some(step @ ..0) => (start - end, (-step).into()),
        _ => (end - start, counted.step.clone()),
    };
    let length = simplified(&(length + i64::from(inclusive)));
    match (length.as_int(), step.as_int()) {
        (Some(length), Some(step)) => ((length.max(0) - 1).div_euclid(step) + 1).into(),
        (_, Some(1)) => Expr::binary(BinaryOp::Max, length, 0.into()),
        _ => Expr::binary(BinaryOp::Max, Expr::binary(BinaryOp::CeilDiv, length, step), 0.into()),
    }
}

/// Moves out of each nest the assignments that only leave a last value, such as an inner iterator's.
pub(super) fn extract_last_values(function: &mut Function) {
    for mut nest in std::mem::take(&mut function.body) {
        let mut scalars: Vec<VarId> = Vec::new();
        nest.walk(&mut |stmt| {
            scalars.extend(
                stmt.target()
                    .filter(|target| target.subscripts.is_empty())
                    .map(|target| target.var),
            )
        });
        scalars.sort_unstable();
        scalars.dedup();
        scalars.retain(|&var| nest.as_loop().is_some() && is_foreseeable(&nest, var, function));
        let is_moved =
            |stmt: &Stmt| stmt.target().is_some_and(|target| scalars.contains(&target.var));
        let last_values = skeleton(std::slice::from_ref(&nest), &is_moved);
        nest.walk_mut(&mut |stmt| {
            stmt.kind
                .blocks_mut()
                .into_iter()
                .for_each(|block| block.retain(|inner| !is_moved(inner)))
        });
        function.body.push(nest);
        function.body.extend(last_values);
    }
}

/// Whether `stmt` does not read `var`, and neither whether nor what it assigns to it depends on data.
fn is_foreseeable(stmt: &Stmt, var: VarId, function: &Function) -> bool {
    let exprs = stmt.kind.exprs();
    let assigns = stmt.any(&|inner| inner.target().is_some_and(|target| target.var == var));
    let is_fixed = !matches!(stmt.kind, StmtKind::While(_))
        && stmt.attrs.is_empty() | stmt.as_loop().is_some()
        && exprs.iter().all(|expr| is_pure(expr, function));
    !matches!(&stmt.kind, StmtKind::Decl(decl) if decl.var == var)
        && !exprs.iter().any(|expr| expr.mentions(var))
        && (is_fixed || !assigns)
        && stmt
            .kind
            .blocks()
            .into_iter()
            .flatten()
            .all(|inner| is_foreseeable(inner, var, function))
}

/// The wanted assignments with the control around them. Of a loop that always repeats them all, only the last turn is kept.
fn skeleton(block: &[Stmt], is_wanted: &impl Fn(&Stmt) -> bool) -> Block {
    let reduced = |stmt: &Stmt| match &stmt.kind {
        StmtKind::If(branch) => {
            let [then, otherwise] =
                [&branch.then, &branch.otherwise].map(|arm| skeleton(arm, is_wanted));
            Stmt::branch(branch.test.clone(), then, otherwise, stmt.span)
        }
        StmtKind::For(counted) => {
            let mut body = skeleton(&counted.body, is_wanted);
            let varies = |inner: &Stmt| {
                !is_wanted(inner)
                    && inner.kind.exprs().iter().any(|expr| expr.mentions(counted.var))
            };
            if body.iter().any(|inner| inner.any(&varies)) {
                return Stmt::new(StmtKind::For(Loop { body, ..counted.clone() }), stmt.span);
            }
            let last = match counted.step.as_int() {
                Some(step @ (1 | -1)) => {
                    counted.range.end.clone() - step * i64::from(!counted.range.inclusive)
                }
                _ => counted.range.start.clone() + counted.step.clone() * (turn_count(counted) - 1),
            };
            body.iter_mut().for_each(|inner| {
                inner.substitute(&|var| (var == counted.var).then(|| last.clone()))
            });
            Stmt::branch(has_turn(counted), body, Vec::new(), stmt.span)
        }
        _ => stmt.clone(),
    };
    block.iter().filter(|stmt| stmt.any(is_wanted)).map(reduced).collect()
}

/// Turns `var x; … x = e;` into `var x = e;`, so that a value which is set once is plainly constant.
pub(super) fn declare_at_first_assignment(block: &mut Block) {
    block.iter_mut().flat_map(|stmt| stmt.kind.blocks_mut()).for_each(declare_at_first_assignment);
    for position in (0..block.len()).rev() {
        let StmtKind::Decl(Decl { var, shape: None, init: None }) = block[position].kind else {
            continue;
        };
        let Some(first) = block[position..].iter_mut().find(|stmt| stmt.mentions(var)) else {
            continue;
        };
        if let StmtKind::Assign(Assign { target, value, .. }) = &first.kind
            && target.var == var
            && !value.mentions(var)
            && first.attrs.is_empty()
        {
            *first = Stmt::define(var, value.clone(), first.span);
            block.remove(position);
        }
    }
}
