//! Rare branches: those that report an error or leave the loop.
//!
//! Their callees may do anything, so they are not translated at all. The guard shows by a dry run that none
//! is taken; otherwise the original text runs from the start. Any arm could be treated so without changing
//! a result. The rules here only pick those for which that is likely to pay.

use lxopt_ir::Expr;

use super::hoist::Control;
use super::library::is_modelled_call;
use super::{Lowered, Lowering, Stop};
use crate::ast::{self, ExprKind, StmtKind};

/// How many calls deep a report is looked for.
const DEEPEST_REPORT: usize = 3;

impl Lowering<'_> {
    /// Has the guard show that `test` holds whenever control gets here.
    pub(super) fn expect(&mut self, test: Expr) -> Lowered<()> {
        if !self.may_leave {
            return Err(Stop::MayLeave);
        }
        self.border.rare.get_or_insert(self.here);
        self.out.push(lxopt_guard::expect(test, self.here));
        Ok(())
    }

    /// Whether an arm with these statements is certain to report, or to jump in a way that is not modelled.
    pub(super) fn is_rare(&self, arm: &[&ast::Stmt]) -> bool {
        let leaves = |stmt: &ast::Stmt| {
            matches!(&stmt.kind, StmtKind::Jump(jump) if !self.is_modelled(jump))
                || self.stmt_reports(stmt, 0)
        };
        self.is_in_counted_loop()
            && !arm.iter().any(|stmt| stmt.has_label())
            && certain_part(arm).into_iter().any(leaves)
    }

    /// The same for an arm of a `?`.
    pub(super) fn is_rare_value(&self, arm: &ast::Expr) -> bool {
        self.is_in_counted_loop() && self.reports(arm, arm.ty == ast::Type::Void, 0)
    }

    fn is_in_counted_loop(&self) -> bool {
        self.control.iter().any(|control| matches!(control, Control::Loop { .. }))
    }

    fn stmt_reports(&self, stmt: &ast::Stmt, depth: usize) -> bool {
        matches!(&stmt.kind, StmtKind::Expr(expr) if self.reports(expr, true, depth))
    }

    /// Whether it calls an unknown function with a text, or for its effect and with no memory to work on.
    fn reports(&self, expr: &ast::Expr, is_unused: bool, depth: usize) -> bool {
        match &expr.kind {
            ExprKind::Comma(first, then) => {
                self.reports(first, true, depth) || self.reports(then, is_unused, depth)
            }
            ExprKind::Cast(inner) => self.reports(inner, is_unused, depth),
            ExprKind::Call(name, arguments) => {
                let is_text = |own: &ast::Expr| matches!(own.without_casts().kind, ExprKind::Text);
                let looks_so = arguments.iter().any(is_text)
                    || is_unused && arguments.iter().all(|own| own.ty.scalar().is_some())
                    || depth > 0 && name.contains("printf");
                match self.host.callee(name) {
                    Some(callee) if callee.statements <= ast::LARGEST_CALLEE => {
                        let body = certain_part(&[&callee.body]);
                        looks_so && callee.loan.is_some()
                            || depth < DEEPEST_REPORT
                                && body.iter().any(|own| self.stmt_reports(own, depth + 1))
                    }
                    _ => {
                        looks_so
                            && !is_modelled_call(expr, name)
                            && self.pure_function(name).is_none()
                    }
                }
            }
            _ => false,
        }
    }
}

/// The statements of a list, with blocks opened, up to the first that may jump.
fn certain_part<'a>(list: &[&'a ast::Stmt]) -> Vec<&'a ast::Stmt> {
    let mut pending: Vec<_> = list.iter().rev().copied().collect();
    let mut certain = Vec::new();
    while let Some(stmt) = pending.pop() {
        match &stmt.kind {
            StmtKind::Block(inner) => pending.extend(inner.iter().rev()),
            StmtKind::Loop(turns)
                if turns.runs_once()
                    && !turns
                        .body
                        .jumps(&|jump| matches!(jump, ast::Jump::Break | ast::Jump::Continue)) =>
            {
                pending.push(&turns.body)
            }
            _ => {
                certain.push(stmt);
                if stmt.jumps(&|_| true) {
                    break;
                }
            }
        }
    }
    certain
}
