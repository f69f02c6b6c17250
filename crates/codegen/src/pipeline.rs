//! The flags of a `#[pipeline]` loop, whose next row no dependence runs against.
//!
//! Each iteration posts how far along that row it has come, and waits until the iteration before it
//! has come as far. That one has waited likewise, so all earlier ones have.

use lxopt_ir::{
    Access, Block, Dim, Expr, Function, Range, Scalar, Shape, Span, Stmt, StmtKind, VarId,
};

/// Keeps each flag on a cache line of its own.
const PADDING: i64 = 16;
/// Added to a row's value, so that a flag that is still zero lies before any.
const ORIGIN: i64 = 1 << 60;

#[derive(Clone)]
pub(crate) struct Flags {
    array: VarId,
    first: VarId,
    last: VarId,
    iterator: VarId,
    step: i64,
    span: Span,
}

impl Flags {
    /// The flags for an ascending loop.
    pub fn new(iterator: VarId, step: i64, span: Span, function: &mut Function) -> Self {
        let [first, last] =
            ["first", "last"].map(|name| function.new_local(name, Scalar::Index, None));
        Self {
            array: function.new_local("progress", Scalar::Index, Some(2)),
            first,
            last,
            iterator,
            step,
            span,
        }
    }

    /// `work` as the stage at which the next row has the value `position`.
    pub fn stage(&self, position: Expr, mut work: Block) -> Block {
        if !work.is_empty() {
            let reached = position + ORIGIN;
            work.insert(0, self.wait(reached.clone()));
            work.push(self.post(self.iterator.into(), reached));
        }
        work
    }

    /// Completes the loop: declares the flags, and ends each iteration once the one before it has ended.
    pub fn around(&self, mut stmt: Stmt) -> Stmt {
        let StmtKind::For(counted) = &mut stmt.kind else { return stmt };
        let finished = Expr::index(2 * ORIGIN);
        counted.body.extend([
            self.wait(finished.clone()),
            self.post(self.iterator.into(), finished.clone()),
        ]);
        let before = Expr::from(self.first) - self.step;
        let rows = Range::inclusive(
            before.clone(),
            Expr::binary(lxopt_ir::BinaryOp::Max, self.last.into(), before.clone()),
        );
        let shape = Shape {
            dims: vec![Dim::Range(rows), Dim::Range(Range::exclusive(0.into(), PADDING.into()))],
            ..Shape::default()
        };
        let block = vec![
            Stmt::define(self.first, counted.range.start.clone(), self.span),
            Stmt::define(self.last, counted.range.past_end() - 1, self.span),
            Stmt::new(
                StmtKind::Decl(lxopt_ir::Decl { var: self.array, shape: Some(shape), init: None }),
                self.span,
            ),
            Stmt::assign(self.flag(before), finished, self.span),
            stmt,
        ];
        Stmt::new(StmtKind::Block(block), self.span)
    }

    fn flag(&self, iteration: Expr) -> Access {
        Access::new(self.array, vec![iteration, 0.into()])
    }

    fn wait(&self, value: Expr) -> Stmt {
        Stmt::new(
            StmtKind::Wait(self.flag(Expr::from(self.iterator) - self.step), value),
            self.span,
        )
    }

    fn post(&self, iteration: Expr, value: Expr) -> Stmt {
        Stmt::new(StmtKind::Post(self.flag(iteration), value), self.span)
    }
}
