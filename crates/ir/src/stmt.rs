//! Statements, and the ways to walk them.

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

/// Defines the shared and the mutable form of the traversals of one statement.
macro_rules! parts {
    ($blocks:ident, $exprs:ident, $operands:ident, $iter:ident $(, $mutable:tt)?) => {
        impl StmtKind {
            /// The blocks directly inside it.
            pub fn $blocks(&$($mutable)? self) -> Vec<&$($mutable)? Block> {
                match self {
                    Self::For(Loop { body, .. }) | Self::While(While { body, .. }) | Self::Block(body) => vec![body],
                    Self::If(If { then, otherwise, .. }) => vec![then, otherwise],
                    _ => Vec::new(),
                }
            }

            /// Its own expressions, a target's subscripts among them, but not those of its blocks.
            pub fn $exprs(&$($mutable)? self) -> Vec<&$($mutable)? Expr> {
                match self {
                    Self::Assign(Assign { target, value, .. }) | Self::Post(target, value) | Self::Wait(target, value) => {
                        target.$operands().into_iter().chain([value]).collect()
                    }
                    Self::Decl(Decl { shape, init, .. }) => shape.$iter().flat_map(Shape::$exprs).chain(init).collect(),
                    Self::For(Loop { range: Range { start, end, .. }, step, .. }) => vec![start, end, step],
                    Self::If(If { test, .. }) | Self::While(While { test, .. }) | Self::Assume(test) | Self::Prefetch(test) => vec![test],
                    Self::Message(message) => message.operands.$iter().collect(),
                    Self::Directive(Directive::Template(_, shape)) => shape.$exprs(),
                    Self::Directive(Directive::Processors(_, extents)) => extents.$iter().collect(),
                    Self::Directive(Directive::Align(align)) => align.cell.$iter().flatten().collect(),
                    Self::Directive(Directive::Distribute(_)) | Self::Block(_) => Vec::new(),
                }
            }
        }
    };
}

parts!(blocks, exprs, operands, iter);
parts!(blocks_mut, exprs_mut, operands_mut, iter_mut, mut);

impl Stmt {
    /// A statement with no label and no attributes.
    pub fn new(kind: StmtKind, span: Span) -> Self {
        Self { kind, label: None, attrs: Attrs::default(), span }
    }

    /// `target = value;`
    pub fn assign(target: Access, value: Expr, span: Span) -> Self {
        Self::new(StmtKind::Assign(Assign { target, value, compound: false }), span)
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

    /// Visits this statement and then everything in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        visit(self);
        for block in self.kind.blocks() {
            walk(block, visit);
        }
    }

    /// Visits this statement and then everything that is in it after the visit.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Stmt)) {
        visit(self);
        for block in self.kind.blocks_mut() {
            walk_mut(block, visit);
        }
    }

    /// Whether `test` holds for this statement or any in it.
    pub fn any(&self, test: &impl Fn(&Stmt) -> bool) -> bool {
        test(self) || self.kind.blocks().into_iter().flatten().any(|inner| inner.any(test))
    }

    /// Visits every expression node in it, at any depth, but not those of attributes.
    pub fn walk_exprs<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.walk(&mut |stmt| stmt.kind.exprs().into_iter().for_each(|expr| expr.walk(visit)));
    }

    /// Applies [`Expr::rewrite`] to every expression in it, at any depth, those of attributes too.
    pub fn rewrite_exprs(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.walk_mut(&mut |stmt| {
            for expr in stmt.kind.exprs_mut().into_iter().chain(stmt.attrs.exprs_mut()) {
                expr.rewrite(visit);
            }
        });
    }

    /// Replaces the scalar variables that it reads, all at once, at any depth.
    pub fn substitute(&mut self, value_of: &impl Fn(VarId) -> Option<Expr>) {
        self.rewrite_exprs(&mut |expr| {
            if matches!(expr, Expr::Var(_)) {
                expr.substitute(value_of);
            }
        });
    }

    /// Makes every use and declaration of the scalar or array `old` one of `new`, at any depth.
    pub fn rename(&mut self, old: VarId, new: VarId) {
        let change = |var: &mut VarId| *var = if *var == old { new } else { *var };
        self.rewrite_exprs(&mut |expr| match expr {
            Expr::Var(var) | Expr::Load(Access { var, .. }) | Expr::Address(Access { var, .. }) => {
                change(var)
            }
            _ => {}
        });
        self.walk_mut(&mut |stmt| match &mut stmt.kind {
            StmtKind::Assign(Assign { target, .. })
            | StmtKind::Post(target, _)
            | StmtKind::Wait(target, _) => change(&mut target.var),
            StmtKind::Decl(decl) => change(&mut decl.var),
            _ => {}
        });
    }

    /// Replaces each divisor and step that substitution has made the literal zero. A valid run never reaches
    /// one, but the verifier refuses it.
    pub fn replace_impossible_zeros(&mut self) {
        let repair = |expr: &mut Expr| {
            if let Expr::Int(value @ 0, _) = expr {
                *value = 1;
            }
        };
        self.rewrite_exprs(&mut |expr| match expr {
            Expr::Binary(op, _, divisor) if op.is_division() => repair(divisor),
            _ => {}
        });
        self.walk_mut(&mut |stmt| {
            if let StmtKind::For(counted) = &mut stmt.kind {
                repair(&mut counted.step);
            }
        });
    }

    /// Lets `change` turn every place that names `var` into an element of an array, at any depth.
    pub fn rewrite_places(&mut self, var: VarId, change: &impl Fn(&mut Access)) {
        self.rewrite_exprs(&mut |expr| {
            if *expr == Expr::Var(var) {
                *expr = Expr::load(var, Vec::new());
            }
            match expr {
                Expr::Load(place) | Expr::Address(place) if place.var == var => change(place),
                _ => {}
            }
        });
        self.walk_mut(&mut |stmt| match &mut stmt.kind {
            StmtKind::Assign(Assign { target, .. }) if target.var == var => change(target),
            _ => {}
        });
    }

    /// Whether it holds assignments to `var`, and each may be reordered.
    pub fn may_reassociate(&self, var: VarId) -> bool {
        let is_assignment = |stmt: &Stmt, is_marked| {
            stmt.is_write_of(var) && stmt.attrs.has(attr::REASSOCIATE) == is_marked
        };
        self.any(&|stmt| is_assignment(stmt, true)) && !self.any(&|stmt| is_assignment(stmt, false))
    }

    /// Whether an `assume` or an `address` names `array`, so that its cells cannot move elsewhere.
    pub fn pins(&self, array: VarId) -> bool {
        let is_address = |node: &Expr| matches!(node, Expr::Address(place) if place.var == array);
        self.any(&|stmt| match &stmt.kind {
            StmtKind::Assume(test) => test.mentions(array),
            kind => kind.exprs().into_iter().any(|expr| expr.any(&is_address)),
        })
    }

    /// Whether it writes `var`, at any depth. A declaration does not count.
    pub fn writes(&self, var: VarId) -> bool {
        self.any(&|stmt| stmt.is_write_of(var))
    }

    /// The variables and iterators that it declares, at any depth.
    pub fn declared(&self) -> Vec<VarId> {
        let mut declared = Vec::new();
        self.walk(&mut |inner| match &inner.kind {
            StmtKind::For(counted) => declared.push(counted.var),
            StmtKind::Decl(decl) => declared.push(decl.var),
            _ => {}
        });
        declared
    }

    /// The variables and arrays that it assigns or declares, at any depth.
    pub fn changed(&self) -> Vec<VarId> {
        let mut changed = self.declared();
        self.walk(&mut |inner| changed.extend(inner.target().map(|target| target.var)));
        changed
    }

    /// Whether it reads or writes `var`, at any depth.
    pub fn mentions(&self, var: VarId) -> bool {
        self.any(&|stmt| {
            let names_place = matches!(&stmt.kind, StmtKind::Wait(flag, _) if flag.var == var)
                || stmt.is_write_of(var);
            names_place || stmt.kind.exprs().into_iter().any(|expr| expr.mentions(var))
        })
    }
}

/// How many promises and directives `block` starts with.
pub fn heading(block: &[Stmt]) -> usize {
    block
        .iter()
        .take_while(|stmt| matches!(stmt.kind, StmtKind::Assume(_) | StmtKind::Directive(_)))
        .count()
}

/// Whether anything in `block` writes `var`, at any depth. A declaration does not count.
pub fn writes(block: &[Stmt], var: VarId) -> bool {
    block.iter().any(|stmt| stmt.writes(var))
}

/// Whether a `var` statement in `block` declares `var`, at any depth. Iterators do not count.
pub fn declares(block: &[Stmt], var: VarId) -> bool {
    block.iter().any(|stmt| stmt.any(&|inner| inner.is_decl_of(var)))
}

/// Visits every statement of `block`, outer ones first, in the order of the text.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    block.iter().for_each(|stmt| stmt.walk(visit));
}

/// The same as [`walk`], to change them.
pub fn walk_mut(block: &mut [Stmt], visit: &mut impl FnMut(&mut Stmt)) {
    block.iter_mut().for_each(|stmt| stmt.walk_mut(visit));
}
