//! Gives the tests of a nest of choices names, so that a mask is a variable and not a copy of all the tests before it.
//!
//! Each masked load spells out its mask, so without names `a[i] > 0 && b[i] > 0 && …` would double with every term.

use lxopt_ir::{BinaryOp, Block, Expr, Function, Scalar, Span, Stmt, UnaryOp, VarId};

use crate::survey::Walk;
use crate::widen::Widener;

/// Each further test could multiply the size of the masks by the number of lanes.
const MOST_UNNAMED_TESTS: usize = 1;

impl Widener<'_> {
    /// `expr` as a vector, after any definitions that it needs and that are added to `wide`.
    pub fn value(
        &mut self,
        expr: &Expr,
        taken: Option<&Expr>,
        span: Span,
        wide: &mut Block,
    ) -> Expr {
        if self.masking_tests(expr) <= MOST_UNNAMED_TESTS {
            return self.vector(expr, taken);
        }
        let mut namer = Namer { function: self.function, definitions: Vec::new() };
        let (expr, definitions) = (namer.rewrite(expr, None), namer.definitions);
        for (var, test) in definitions {
            let test = self.vector(&test, taken);
            wide.push(Stmt::define(self.declare(var), test, span));
        }
        self.vector(&expr, taken)
    }

    /// The most tests of `expr` that come to stand in one another's masks.
    fn masking_tests(&self, expr: &Expr) -> usize {
        let operands = expr.operands();
        let deepest =
            |own: &[&Expr]| own.iter().map(|own| self.masking_tests(own)).max().unwrap_or(0);
        match expr {
            _ if !self.differs(expr) => 0,
            Expr::Select(test, ..) if !self.differs(test) && self.is_position_test(test) => {
                deepest(&operands[1..])
            }
            Expr::Select(test, ..) | Expr::Binary(BinaryOp::And | BinaryOp::Or, test, _) => {
                let masks = operands[1..].iter().any(|arm| self.may_fault(arm));
                // A gather is as long as a test that is copied for each lane.
                let gathers = test.any(&|node| matches!(node, Expr::Load(own) if self.walk(own, None) == Walk::Scattered));
                self.masking_tests(test)
                    + usize::from(masks)
                    + usize::from(masks && gathers)
                    + deepest(&operands[1..])
            }
            Expr::Load(_) => 0,
            _ => deepest(&operands),
        }
    }
}

/// Collects scalar definitions, each of which evaluates no more than the expression would have.
struct Namer<'a> {
    function: &'a mut Function,
    definitions: Vec<(VarId, Expr)>,
}

impl Namer<'_> {
    /// `expr` with its tests by name. It is evaluated only where `guard` holds.
    fn rewrite(&mut self, expr: &Expr, guard: Option<&Expr>) -> Expr {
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
        self.definitions.push((var, test));
        var.into()
    }
}
