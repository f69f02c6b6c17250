//! Gives the tests of a nest of choices names, so that a mask is a variable and not a copy of all the tests before it.
//!
//! Each masked load spells out its mask, so without names `a[i] > 0 && b[i] > 0 && …` would double with every term.

use lxopt_ir::{BinaryOp, Block, Expr, Function, Scalar, Span, Stmt, UnaryOp};

/// Collects scalar definitions, each of which evaluates no more than the expression would have.
pub(crate) struct Namer<'a> {
    pub function: &'a mut Function,
    pub span: Span,
    pub definitions: Block,
}

impl Namer<'_> {
    /// `expr` with its tests by name. It is evaluated only where `guard` holds.
    pub fn rewrite(&mut self, expr: &Expr, guard: Option<&Expr>) -> Expr {
        let mut named = expr.clone();
        match &mut named {
            Expr::Select(test, yes, no) => {
                let [holds, fails] = self.outcomes(test, guard);
                (**yes, **no) = (self.rewrite(yes, Some(&holds)), self.rewrite(no, Some(&fails)));
                **test = holds;
            }
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), test, other) => {
                let [holds, fails] = self.outcomes(test, guard);
                **other =
                    self.rewrite(other, Some(if *op == BinaryOp::And { &holds } else { &fails }));
                **test = holds;
            }
            Expr::Load(_) | Expr::Address(_) => {}
            other => {
                for operand in other.operands_mut() {
                    *operand = self.rewrite(operand, guard);
                }
            }
        }
        named
    }

    /// Variables that say whether `test` is reached and holds, and whether it is reached and fails.
    fn outcomes(&mut self, test: &Expr, guard: Option<&Expr>) -> [Expr; 2] {
        let test = self.rewrite(test, guard);
        let holds = self.define("holds", test, guard);
        let fails = self.define("fails", Expr::unary(UnaryOp::Not, holds.clone()), guard);
        [holds, fails]
    }

    fn define(&mut self, name: &str, test: Expr, guard: Option<&Expr>) -> Expr {
        let var = self.function.new_local(name, Scalar::Bool, None);
        let test = Expr::all(guard.cloned().into_iter().chain([test]));
        self.definitions.push(Stmt::define(var, test, self.span));
        var.into()
    }
}
