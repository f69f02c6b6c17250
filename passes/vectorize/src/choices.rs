//! Turns "if this beats the best, keep it and its position" into choices of value, so that the cells can stay in registers.

use itertools::Itertools;
use lxopt_ir::{Block, Expr, Function, Role, Scalar, Stmt, StmtKind, attr};
use lxopt_poly::Scope;

use crate::survey::unconditional_loads;

/// A loop marked `#[vector]` with such a test as its body, rewritten.
///
/// Storing an old value again is harmless: the test reads one of the cells anyway, and the others are at the same place
/// in local arrays of the same shape.
pub(crate) fn without_branch(stmt: &Stmt, function: &mut Function, scope: &Scope) -> Option<Block> {
    let counted = stmt.as_loop().filter(|_| stmt.attrs.has(attr::VECTOR))?;
    let [only @ Stmt { kind: StmtKind::If(branch), .. }] = counted.body.as_slice() else {
        return None;
    };
    let targets = branch.then.iter().map(|own| match &own.kind {
        StmtKind::Assign(assign) if function.vars[assign.target.var].role == Role::Local => {
            Some(&assign.target)
        }
        _ => None,
    });
    let targets: Vec<_> = targets.collect::<Option<_>>()?;
    let read = unconditional_loads(&counted.body);
    if !branch.otherwise.is_empty()
        || !targets
            .iter()
            .any(|target| read.contains(target) && !target.subscripts.iter().any(Expr::has_load))
        || !targets
            .iter()
            .map(|own| (&own.subscripts, own.lanes, scope.shapes.get(&own.var)))
            .all_equal()
    {
        return None;
    }
    let taken = function.new_local("taken", Scalar::Bool, None);
    let mut body = vec![Stmt::define(taken, branch.test.clone(), only.span)];
    body.extend(branch.then.iter().cloned().map(|mut own| {
        if let StmtKind::Assign(assign) = &mut own.kind {
            assign.value =
                Expr::select(taken.into(), assign.value.clone(), function.read(&assign.target));
        }
        own
    }));
    let mut stmt = stmt.clone();
    *stmt.kind.blocks_mut()[0] = body;
    Some(vec![stmt])
}
