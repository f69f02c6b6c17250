//! What one instance of a statement costs.

use lxopt_ir::{BinaryOp, Expr, Function, MathFn, Scalar, Stmt, StmtKind};

/// How many turns a loop inside a statement is taken to make.
const USUAL_TURNS: f64 = 16.0;
/// A division or a square root, in simple operations.
const DIVISION: f64 = 9.0;
/// A call of the C library, in simple operations.
const CALL: f64 = 40.0;

/// The arithmetic of a statement, apart from its subscripts.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// Its operations, with slow ones counted several times and a product that feeds a sum not at all.
    pub operations: f64,
    /// The size of the widest value that it computes.
    pub element_bytes: usize,
    /// Whether it computes in floating point.
    pub has_floats: bool,
    /// Whether vector instructions can do all of it.
    pub suits_vectors: bool,
    /// Whether it adds up distances between bytes, for which processors have an instruction.
    pub sums_byte_distances: bool,
}

impl Work {
    /// The work of these statements together.
    pub fn of<'a>(statements: impl IntoIterator<Item = &'a Stmt>, function: &Function) -> Self {
        let mut work = Self {
            operations: 0.0,
            element_bytes: 1,
            has_floats: false,
            suits_vectors: true,
            sums_byte_distances: false,
        };
        statements.into_iter().for_each(|stmt| work.add_stmt(stmt, 1.0, function));
        Self { operations: work.operations.max(1.0), ..work }
    }

    /// How many of its values a vector of this many bytes holds.
    pub fn lanes(&self, vector_bytes: usize) -> usize {
        if self.suits_vectors {
            (vector_bytes / self.element_bytes).clamp(1, lxopt_ir::Type::MAX_LANES)
        } else {
            1
        }
    }

    fn add_stmt(&mut self, stmt: &Stmt, times: f64, function: &Function) {
        let mut inner_times = times;
        match &stmt.kind {
            StmtKind::Assign(assign) => self.add_expr(&assign.value, times, function),
            StmtKind::Decl(decl) => {
                self.suits_vectors &= decl.shape.is_none();
                // A position costs no more than a subscript does.
                let times =
                    if function.vars[decl.var].ty.scalar == Scalar::Index { 0.0 } else { times };
                decl.init.iter().for_each(|init| self.add_expr(init, times, function));
            }
            StmtKind::If(branch) => self.add_expr(&branch.test, times, function),
            StmtKind::Block(_) | StmtKind::Assume(_) | StmtKind::Prefetch(_) => {}
            kind => {
                self.suits_vectors &= matches!(kind, StmtKind::For(_));
                inner_times *= USUAL_TURNS;
            }
        }
        stmt.kind
            .blocks()
            .into_iter()
            .flatten()
            .for_each(|inner| self.add_stmt(inner, inner_times, function));
    }

    fn add_expr(&mut self, expr: &Expr, times: f64, function: &Function) {
        let ty = function.type_of(expr);
        self.suits_vectors &= !ty.is_vector();
        self.has_floats |= ty.scalar.is_float();
        if ty.scalar != Scalar::Index || matches!(expr, Expr::Load(_)) {
            self.element_bytes = self.element_bytes.max(ty.scalar.bytes());
        }
        let is_byte = |operand: &Expr| matches!(operand, Expr::Cast(_, byte) if function.type_of(byte).scalar == Scalar::U8);
        self.sums_byte_distances |= matches!(expr, Expr::Binary(BinaryOp::Add, _, term)
            if matches!(&**term, Expr::Math(MathFn::Abs, operands)
                if matches!(&operands[0], Expr::Binary(BinaryOp::Sub, a, b) if is_byte(a) && is_byte(b))));
        let is_product = |operand: &Expr| matches!(operand, Expr::Binary(BinaryOp::Mul, ..));
        let (cost, suits_vectors) = match expr {
            Expr::Address(_) => return self.suits_vectors = false,
            // All lanes share it, so its own width does not count.
            Expr::Cast(to, operand) if to.is_integer() && is_fixed(operand, function) => return,
            Expr::Load(_) | Expr::Var(_) | Expr::Int(..) | Expr::Float(..) => {
                return;
            }
            Expr::Binary(BinaryOp::Add | BinaryOp::Sub, left, right)
                if is_product(left) || is_product(right) =>
            {
                (0.0, true)
            }
            Expr::Binary(op, _, right) if op.is_division() && !ty.scalar.is_float() => {
                (if right.as_int().is_some() { 3.0 } else { DIVISION }, right.as_int().is_some())
            }
            Expr::Binary(BinaryOp::Div, ..) | Expr::Math(MathFn::Sqrt, _) => (DIVISION, true),
            Expr::Math(
                MathFn::Abs | MathFn::Fma | MathFn::Fmin | MathFn::Fmax | MathFn::Copysign,
                _,
            ) => (1.0, true),
            Expr::Math(..) | Expr::Call(..) => (CALL, false),
            _ => (1.0, true),
        };
        self.operations += cost * times;
        self.suits_vectors &= suits_vectors;
        expr.operands().into_iter().for_each(|operand| self.add_expr(operand, times, function));
    }
}

/// Whether it is an argument, or an element at a constant position.
fn is_fixed(expr: &Expr, function: &Function) -> bool {
    match expr {
        Expr::Var(var) => function.vars[*var].role == lxopt_ir::Role::Param,
        Expr::Load(place) => place.subscripts.iter().all(|own| own.as_int().is_some()),
        _ => false,
    }
}
