//! Sizes and trip counts as expressions that can be evaluated before the statements that hold them.

use std::cell::RefCell;
use std::collections::HashMap;

use lxopt_ir::{BinaryOp, Decl, Expr, Function, Stmt, StmtKind, Type, VarId};
use lxopt_poly::tidy;

/// A deeper expression is not worth evaluating ahead.
const DEEPEST: usize = 24;

/// The iteration of each loop for which values are foreseen.
#[derive(Clone, Copy)]
pub enum Iteration {
    /// The first.
    First,
    /// The one halfway.
    Middle,
    /// The last.
    Last,
}

/// What is known ahead of a place among some statements.
pub struct Foresight<'a> {
    function: &'a Function,
    /// The variables that the statements declare or assign, each with its definition if it has just one.
    definitions: HashMap<VarId, Option<Expr>>,
    /// The values of those that have been asked for.
    values: RefCell<HashMap<VarId, Option<Expr>>>,
    /// The loops around the place, outermost first.
    pub loops: Vec<&'a Stmt>,
}

impl<'a> Foresight<'a> {
    /// Shows each statement of `block` to `visit`, with what is known of it before `block` starts.
    pub fn walk(
        block: &'a [Stmt],
        function: &'a Function,
        iteration: Iteration,
        visit: &mut impl FnMut(&Self, &'a Stmt),
    ) {
        let mut definitions = HashMap::new();
        lxopt_ir::walk(block, &mut |stmt| {
            definitions.extend(stmt.target().map(|target| (target.var, None)))
        });
        Self { function, definitions, values: RefCell::default(), loops: Vec::new() }
            .block(block, iteration, visit);
    }

    fn block(
        &mut self,
        block: &'a [Stmt],
        iteration: Iteration,
        visit: &mut impl FnMut(&Self, &'a Stmt),
    ) {
        for stmt in block {
            visit(self, stmt);
            let outer = self.loops.len();
            match &stmt.kind {
                StmtKind::Decl(Decl { var, init, .. }) => {
                    self.definitions.entry(*var).or_insert_with(|| init.clone());
                }
                StmtKind::For(own) => {
                    let (first, last) = (own.range.start.clone(), own.range.end.clone());
                    let last = last
                        + i64::from(!own.range.inclusive) * if own.descends() { 1 } else { -1 };
                    let value = match iteration {
                        Iteration::First => first,
                        Iteration::Middle => {
                            Expr::binary(BinaryOp::FloorDiv, first + last, 2.into())
                        }
                        Iteration::Last => last,
                    };
                    self.definitions.insert(own.var, Some(value));
                    self.loops.push(stmt);
                }
                _ => {}
            }
            stmt.kind.blocks().into_iter().for_each(|inner| self.block(inner, iteration, visit));
            self.loops.truncate(outer);
        }
    }

    /// An `index` expression at this place, unless it needs data or could fault.
    pub fn value(&self, expr: &Expr) -> Option<Expr> {
        self.resolved(expr, DEEPEST)
    }

    fn value_of(&self, var: VarId, steps: usize) -> Option<Expr> {
        let (definition, known) =
            (self.definitions.get(&var)?.as_ref()?, self.values.borrow().get(&var).cloned());
        let value = known.unwrap_or_else(|| self.resolved(definition, steps.checked_sub(1)?));
        self.values.borrow_mut().insert(var, value.clone());
        value
    }

    /// Follows at most this many definitions in a row.
    fn resolved(&self, expr: &Expr, steps: usize) -> Option<Expr> {
        let mut value = Some(expr).filter(|_| self.function.type_of(expr) == Type::INDEX)?.clone();
        value.substitute(&|var| self.value_of(var, steps));
        let is_out_of_reach = |node: &Expr| match node {
            Expr::Var(var) => self.definitions.contains_key(var),
            Expr::Binary(op, _, by) if op.is_division() => !is_positive(by),
            Expr::Binary(BinaryOp::Shl | BinaryOp::Shr, ..) => node.has_doubtful_divisor(),
            Expr::Cast(_, operand) => self.function.type_of(operand).scalar.is_float(),
            _ => matches!(node, Expr::Load(_) | Expr::Address(_) | Expr::Call(..)),
        };
        (!value.any(&is_out_of_reach))
            .then(|| tidy(value, self.function))
            .filter(|own| own.depth() <= DEEPEST)
    }
}

fn is_positive(expr: &Expr) -> bool {
    match expr {
        Expr::Binary(BinaryOp::Max, a, b) => is_positive(a) || is_positive(b),
        Expr::Binary(BinaryOp::Mul | BinaryOp::Min, a, b) => is_positive(a) && is_positive(b),
        _ => *expr == Expr::Threads || expr.as_int() > Some(0),
    }
}
