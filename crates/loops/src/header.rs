//! Arithmetic on the header of any loop, affine or not.

use lxopt_ir::{Block, Expr, Function, Loop, Range, Scalar, Stmt, StmtKind, Type};
use lxopt_poly::{Symbols, Translator, tidy};

/// A loop whose bounds and step may be evaluated again anywhere in or after it.
#[derive(Clone)]
pub struct Header {
    /// Declarations of the values that could not. They go before the loop.
    pub pins: Block,
    /// The loop as a statement, without its body.
    empty: Stmt,
    /// The loop, over those values.
    pub counted: Loop,
}

impl Header {
    /// The header of `stmt`, which is a loop.
    pub fn of(stmt: &Stmt, function: &mut Function) -> Self {
        let counted = stmt.as_loop().expect("only a loop has a header").clone();
        let empty = Stmt { kind: StmtKind::Block(Vec::new()), ..stmt.clone() };
        let mut header = Self { pins: Vec::new(), empty, counted };
        let Loop { range, step, .. } = header.counted.clone();
        header.counted.range.start = header.pinned(range.start, "first", function);
        header.counted.range.end = header.pinned(range.end, "bound", function);
        header.counted.step = header.pinned(step, "stride", function);
        header
    }

    /// `value` if it is the same and safe to evaluate throughout the loop, and otherwise a copy made on entry.
    pub fn pinned(&mut self, value: Expr, name: &str, function: &mut Function) -> Expr {
        let writes = |var| lxopt_ir::writes(&self.counted.body, var);
        let reader = Translator {
            function,
            symbols: &mut Symbols::default(),
            iterators: &[],
            varies: &writes,
        };
        if reader.is_invariant(&value) {
            return value;
        }
        let copy = function.new_local(name, Scalar::Index, None);
        self.pins.push(Stmt::define(copy, value, self.empty.span));
        copy.into()
    }

    /// How many iterations it has; negative if it is far from having any.
    pub fn trips(&self, function: &Function) -> Expr {
        self.trips_before(&self.counted.range, function)
    }

    /// The same for a loop with its step over `range`.
    pub fn trips_before(&self, range: &Range, function: &Function) -> Expr {
        tidy(self.counted.trips_over(range), function)
    }

    /// The iterator in the iteration with this number, counting from 0.
    pub fn at(&self, number: Expr, function: &Function) -> Expr {
        tidy(self.counted.range.start.clone() + self.counted.step.clone() * number, function)
    }

    /// The body with `value` in place of the iterator.
    pub fn iteration(&self, value: &Expr, function: &Function) -> Block {
        let mut body = self.counted.body.clone();
        for stmt in &mut body {
            stmt.rewrite_exprs(&mut |expr| match expr {
                Expr::Var(var) if *var == self.counted.var => *expr = value.clone(),
                Expr::Binary(..)
                    if function.type_of(expr) == Type::INDEX && expr.any(&|own| own == value) =>
                {
                    *expr = tidy(expr.clone(), function);
                }
                _ => {}
            });
            stmt.replace_impossible_zeros();
        }
        body
    }

    /// The loop, with its label and attributes, changed by `change`.
    pub fn with(&self, change: impl FnOnce(&mut Loop)) -> Stmt {
        let mut counted = self.counted.clone();
        change(&mut counted);
        Stmt { kind: StmtKind::For(counted), ..self.empty.clone() }
    }
}
