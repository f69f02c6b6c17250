//! Counted loops that a flag ends early.

use lxopt_ir::{AttrValue, BinaryOp, Expr, Function, Loop, Role, Stmt, StmtKind, Type, While};

use crate::program::not;

/// On a `for`, the test that ends it early. Its body does nothing once that holds, so the guard can
/// take it for a counted loop.
pub const UNTIL: &str = "until";

fn is_within(counted: &Loop, value: Expr) -> Expr {
    let op = match (counted.descends(), counted.range.inclusive) {
        (false, false) => BinaryOp::Lt,
        (false, true) => BinaryOp::Le,
        (true, false) => BinaryOp::Gt,
        (true, true) => BinaryOp::Ge,
    };
    Expr::binary(op, value, counted.range.end.clone())
}

/// Whether a loop runs at all.
pub fn has_turn(counted: &Loop) -> Expr {
    is_within(counted, counted.range.start.clone())
}

/// Turns each loop that is marked [`UNTIL`] into a `while` that stops there.
pub fn stop_early(function: &mut Function) {
    let mut body = std::mem::take(&mut function.body);
    lxopt_ir::walk_mut(&mut body, &mut |stmt| {
        let (Some(AttrValue::Expr(flag)), StmtKind::For(counted)) =
            (stmt.attrs.remove(UNTIL), &mut stmt.kind)
        else {
            return;
        };
        let span = stmt.span;
        function.vars[counted.var].role = Role::Local;
        let next = function.new_local("next", Type::INDEX, None);
        let test = Expr::binary(BinaryOp::And, not(flag), is_within(counted, next.into()));
        let mut body = vec![Stmt::define(counted.var, next.into(), span)];
        body.append(&mut counted.body);
        let advanced = Expr::Var(next) + counted.step.clone();
        body.push(Stmt::set(next, advanced, span));
        let first = Stmt::define(next, counted.range.start.clone(), span);
        let turns = Stmt::new(StmtKind::While(While { test, body }), span);
        *stmt = Stmt::new(StmtKind::Block(vec![first, turns]), span);
    });
    function.body = body;
}
