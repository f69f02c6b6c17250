//! Statements, and what each says of itself.

use crate::{Access, Attrs, BinaryOp, Directive, Expr, Message, Range, Shape, Span, VarId, attr};

/// Statements that run in order and share a scope.
pub type Block = Vec<Stmt>;

/// A statement with its label, attributes and location.
#[derive(Clone, Debug, PartialEq)]
pub struct Stmt {
    /// What it does.
    pub kind: StmtKind,
    /// Its label. Copies that a pass makes keep it, so it need not be unique.
    pub label: Option<String>,
    /// Its attributes.
    pub attrs: Attrs,
    /// The input text that it came from.
    pub span: Span,
}

/// What a statement does.
#[derive(Clone, Debug, PartialEq)]
pub enum StmtKind {
    /// `target = value;`
    Assign(Assign),
    /// `var x: f64 = 0.0;`, in scope to the end of its block.
    Decl(Decl),
    /// `for i in a..b step s { … }`
    For(Loop),
    /// `if test { … } else { … }`
    If(If),
    /// `while test { … }`
    While(While),
    /// `{ … }`
    Block(Block),
    /// `assume test;` is a promise that passes may rely on.
    Assume(Expr),
    /// A statement about data placement.
    Directive(Directive),
    /// `post F[i] = value;` stores an `index` after all of this thread's earlier accesses.
    Post(Access, Expr),
    /// `wait F[i] >= value;` holds this thread's later accesses until an earlier iteration has posted that.
    Wait(Access, Expr),
    /// `prefetch address(A[i]);` asks for a cache line, and has no other effect. It holds an [`Expr::Address`].
    Prefetch(Expr),
    /// `send(A[i], count, rank);` and the like.
    Message(Message),
}

/// An assignment.
#[derive(Clone, Debug, PartialEq)]
pub struct Assign {
    /// What is written.
    pub target: Access,
    /// The whole value: `x += y` is held as `x = x + y`.
    pub value: Expr,
    /// Whether to print it as `x += y`, where it has that form.
    pub compound: bool,
}

/// The declaration of a local. With no initializer it starts as zero, unless it is marked `#[uninit]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Decl {
    /// The local.
    pub var: VarId,
    /// The shape of an array.
    pub shape: Option<Shape>,
    /// The first value of a scalar or a vector.
    pub init: Option<Expr>,
}

/// A counted loop. Its bounds and step are evaluated once, on entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    /// Its iterator.
    pub var: VarId,
    /// The first value and the bound, which is a lower one if the step is negative.
    pub range: Range,
    /// A non-zero literal, or any other expression, whose value must be positive.
    pub step: Expr,
    /// Its body.
    pub body: Block,
}

/// A conditional.
#[derive(Clone, Debug, PartialEq)]
pub struct If {
    /// A scalar `bool`.
    pub test: Expr,
    /// What runs if it is true.
    pub then: Block,
    /// What runs if it is false.
    pub otherwise: Block,
}

/// A loop with no count.
#[derive(Clone, Debug, PartialEq)]
pub struct While {
    /// A scalar `bool`, evaluated before each turn.
    pub test: Expr,
    /// Its body.
    pub body: Block,
}

impl Loop {
    /// Whether it counts down.
    pub fn descends(&self) -> bool {
        self.step.as_int().is_some_and(|step| step < 0)
    }

    /// Whether it holds no other `for` loop.
    pub fn is_innermost(&self) -> bool {
        !self.body.iter().any(Stmt::has_loop)
    }

    /// How many iterations its step gives over `range`; negative if it is far from having any.
    pub fn trips_over(&self, range: &Range) -> Expr {
        let Range { start, end, inclusive } = range.clone();
        let (distance, stride) = match self.step.as_int() {
            Some(step @ ..0) => (start - end, step.saturating_neg().into()),
            _ => (end - start, self.step.clone()),
        };
        let distance = distance + i64::from(inclusive);
        if stride == 1.into() {
            distance
        } else {
            Expr::binary(BinaryOp::CeilDiv, distance, stride)
        }
    }

    /// How often it runs.
    pub fn trips(&self) -> Expr {
        Expr::binary(BinaryOp::Max, 0.into(), self.trips_over(&self.range))
    }
}

impl Stmt {
    /// A statement with no label and no attributes.
    pub fn new(kind: StmtKind, span: Span) -> Self {
        Self { kind, label: None, attrs: Attrs::default(), span }
    }

    /// `target = value;`
    pub fn assign(target: Access, value: Expr, span: Span) -> Self {
        Self::new(StmtKind::Assign(Assign { target, value, compound: false }), span)
    }

    /// `x = value;`, for a scalar or an array of one cell.
    pub fn set(var: VarId, value: Expr, span: Span) -> Self {
        Self::assign(Access::new(var, Vec::new()), value, span)
    }

    /// `var x = init;`
    pub fn define(var: VarId, init: Expr, span: Span) -> Self {
        Self::new(StmtKind::Decl(Decl { var, shape: None, init: Some(init) }), span)
    }

    /// `#[uninit] var x;`
    pub fn declare_uninit(var: VarId, shape: Option<Shape>, span: Span) -> Self {
        Self::new(StmtKind::Decl(Decl { var, shape, init: None }), span)
            .with_attrs(Attrs::flag(attr::UNINIT))
    }

    /// `for var in range step step { body }`
    pub fn for_loop(var: VarId, range: Range, step: i64, body: Block, span: Span) -> Self {
        Self::new(StmtKind::For(Loop { var, range, step: step.into(), body }), span)
    }

    /// `if test { then } else { otherwise }`
    pub fn branch(test: Expr, then: Block, otherwise: Block, span: Span) -> Self {
        Self::new(StmtKind::If(If { test, then, otherwise }), span)
    }

    /// The same statement with these attributes.
    pub fn with_attrs(self, attrs: Attrs) -> Self {
        Self { attrs, ..self }
    }

    /// The same loop, with its label and attributes, around another body. Panics if it is no `for` loop.
    pub fn with_body(&self, body: Block) -> Self {
        let Loop { var, range, step, .. } = self.as_loop().expect("only a loop gets another body");
        let kind =
            StmtKind::For(Loop { var: *var, range: range.clone(), step: step.clone(), body });
        Self { kind, label: self.label.clone(), attrs: self.attrs.clone(), span: self.span }
    }

    /// The loop that it is.
    pub fn as_loop(&self) -> Option<&Loop> {
        match &self.kind {
            StmtKind::For(counted) => Some(counted),
            _ => None,
        }
    }

    /// What it writes itself, if it is an assignment or a `post`.
    pub fn target(&self) -> Option<&Access> {
        match &self.kind {
            StmtKind::Assign(Assign { target, .. }) | StmtKind::Post(target, _) => Some(target),
            _ => None,
        }
    }

    /// Whether `var` is its own [target](Self::target).
    pub fn is_write_of(&self, var: VarId) -> bool {
        self.target().is_some_and(|target| target.var == var)
    }

    /// Whether it is the `var` statement of `var`.
    pub fn is_decl_of(&self, var: VarId) -> bool {
        matches!(&self.kind, StmtKind::Decl(decl) if decl.var == var)
    }

    /// Whether it is a `for` or a `while` loop.
    pub fn repeats(&self) -> bool {
        matches!(self.kind, StmtKind::For(_) | StmtKind::While(_))
    }

    /// Whether it is a loop for threads.
    pub fn is_threaded(&self) -> bool {
        self.attrs.has(attr::PARALLEL) || self.attrs.has(attr::PIPELINE)
    }

    /// Whether it is a loop for threads whose test for starting them is not `false`.
    pub fn may_start_threads(&self) -> bool {
        self.is_threaded() && self.attrs.expr(attr::THREADS_IF) != Some(&Expr::bool(false))
    }

    /// Whether other threads or ranks count on its running where it stands.
    pub fn synchronizes(&self) -> bool {
        matches!(self.kind, StmtKind::Post(..) | StmtKind::Wait(..) | StmtKind::Message(_))
            || self.attrs.has(attr::PIPELINE)
            || self.attrs.has(attr::TEAM)
    }

    /// Whether its order is settled, by synchronization or by a plan that has yet to become loops.
    pub fn is_ordered(&self) -> bool {
        self.synchronizes() || self.attrs.has(attr::SCHEDULE) || self.attrs.has(attr::PLAN)
    }

    /// Whether a pass that changes statements must leave it, and all in it, as it is: it is kept, or its order is settled.
    pub fn is_sealed(&self) -> bool {
        self.attrs.has(attr::KEEP) || self.is_ordered()
    }
}
