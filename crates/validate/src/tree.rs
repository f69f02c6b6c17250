//! A function with nothing but what decides its results, over a table of variables that two functions can share.
//!
//! Variables of one name and type get one number, so equal text is an equal tree. Plain blocks are dissolved, and
//! an integer or a test that is only named by a `var` is written out where it is used.

use std::collections::{HashMap, HashSet};

use lxopt_ir::{
    Access, Expr, Function, Param, Range, Role, Shape, Span, Stmt, StmtKind, Type, VarId, attr,
    walk,
};

use crate::hints::Hint;
use crate::{Doubt, Proof, optional, pairs, turns};

/// The most nodes of an expression that is written out in place of its name.
const MAX_INLINED: usize = 200;

/// A statement.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    /// A loop's body, or the two branches of an `if`.
    pub blocks: Vec<Vec<Node>>,
    /// Unique in the table, and increasing along the text.
    pub number: u32,
    pub span: Span,
    pub hint: Option<Hint>,
    pub threading: Threading,
}

/// A statement without its blocks.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Assign(Access, Expr),
    Define(VarId, Expr),
    Declare { var: VarId, shape: Option<Shape>, is_zeroed: bool, is_optional: bool },
    For { var: VarId, range: Range, step: Expr },
    If(Expr),
    While(Expr),
    Assume(Expr),
    Post(Access, Expr),
    Wait(Access, Expr),
}

/// How the iterations of a loop may overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Threading {
    None,
    Parallel,
    Pipeline,
}

/// The variables of the trees that were made with it.
#[derive(Default)]
pub(crate) struct Table {
    /// It has no statements; it gives names, types and the shapes of arguments.
    pub function: Function,
    pub assigned: HashSet<VarId>,
    /// Several variables have one key if they are in scope together.
    by_key: HashMap<(String, Type, Option<usize>, bool), Vec<VarId>>,
    nodes: u32,
}

/// A function over a [`Table`].
pub(crate) struct Tree {
    pub params: Vec<(VarId, Option<Shape>)>,
    pub body: Vec<Node>,
}

impl Table {
    pub(crate) fn add(&mut self, function: &Function) -> Proof<Tree> {
        let mut copier = Copier {
            table: self,
            function,
            assigned: function.assigned().raw,
            meanings: HashMap::new(),
            in_scope: Vec::new(),
        };
        let vars: Vec<_> = function.params.iter().map(|param| copier.declare(param.var)).collect();
        let shapes = function.params.iter().map(|param| copier.shape(&param.shape));
        let params: Vec<_> = vars.into_iter().zip(shapes).collect();
        let mut body = copier.scope(&function.body)?;
        self.function.params =
            params.iter().cloned().map(|(var, shape)| Param { var, shape }).collect();
        turns::straighten(self, &mut body);
        pairs::separate(self, &mut body);
        optional::sink(&mut body);
        Ok(Tree { params, body })
    }
}

struct Copier<'a> {
    table: &'a mut Table,
    function: &'a Function,
    assigned: Vec<bool>,
    meanings: HashMap<VarId, Expr>,
    in_scope: Vec<VarId>,
}

impl Copier<'_> {
    fn declare(&mut self, old: VarId) -> VarId {
        let var = &self.function.vars[old];
        let is_assigned = self.assigned[old.index()] && var.rank.is_none();
        let key = (var.name.clone(), var.ty, var.rank, is_assigned);
        let namesakes = self.table.by_key.entry(key).or_default();
        let free = namesakes.iter().copied().find(|own| !self.in_scope.contains(own));
        let new = free.unwrap_or_else(|| {
            let new = self.table.function.vars.push(var.clone());
            namesakes.push(new);
            new
        });
        if is_assigned {
            self.table.assigned.insert(new);
        }
        self.in_scope.push(new);
        self.meanings.insert(old, new.into());
        new
    }

    fn renamed(&self, old: VarId) -> VarId {
        self.meanings[&old].named_var().expect("a place is never written out")
    }

    fn expr(&self, expr: &Expr) -> Expr {
        let mut copy = expr.clone();
        copy.rewrite(&mut |node| match node {
            Expr::Var(var) => *node = self.meanings[var].clone(),
            Expr::Load(place) | Expr::Address(place) => place.var = self.renamed(place.var),
            _ => {}
        });
        copy
    }

    fn place(&self, place: &Access) -> Access {
        let mut copy = Access { var: self.renamed(place.var), ..place.clone() };
        copy.operands_mut().into_iter().for_each(|expr| *expr = self.expr(expr));
        copy
    }

    fn shape(&self, shape: &Option<Shape>) -> Option<Shape> {
        let mut copy = shape.clone()?;
        copy.exprs_mut().into_iter().for_each(|expr| *expr = self.expr(expr));
        Some(copy)
    }

    fn scope(&mut self, block: &[Stmt]) -> Proof<Vec<Node>> {
        let (outer, mut nodes) = (self.in_scope.len(), Vec::new());
        self.extend(&mut nodes, block)?;
        self.in_scope.truncate(outer);
        Ok(nodes)
    }

    fn extend(&mut self, nodes: &mut Vec<Node>, block: &[Stmt]) -> Proof {
        for stmt in block {
            if let StmtKind::Block(inner) = &stmt.kind {
                self.extend(nodes, inner)?;
            } else if let Some(kind) = self.kind(stmt)? {
                nodes.push(self.node(stmt, kind)?);
            }
        }
        Ok(())
    }

    fn node(&mut self, stmt: &Stmt, kind: Kind) -> Proof<Node> {
        self.table.nodes += 1;
        let number = self.table.nodes;
        let blocks = stmt.kind.blocks().into_iter().map(|block| self.scope(block));
        let blocks = blocks.collect::<Proof<_>>()?;
        if matches!(kind, Kind::For { .. }) {
            self.in_scope.pop();
        }
        let threading = match () {
            _ if stmt.attrs.has(attr::PARALLEL) => Threading::Parallel,
            _ if stmt.attrs.has(attr::PIPELINE) => Threading::Pipeline,
            _ => Threading::None,
        };
        let hint = Hint::of(stmt, |expr| self.expr(expr));
        Ok(Node { kind, blocks, number, span: stmt.span, hint, threading })
    }

    /// `None` for a statement that has no effect of its own.
    fn kind(&mut self, stmt: &Stmt) -> Proof<Option<Kind>> {
        Ok(Some(match &stmt.kind {
            StmtKind::Assign(own) => Kind::Assign(self.place(&own.target), self.expr(&own.value)),
            StmtKind::Decl(decl) => match decl.init.as_ref().map(|init| self.expr(init)) {
                Some(init) if !self.assigned[decl.var.index()] && self.is_mere_name(&init) => {
                    self.meanings.insert(decl.var, init);
                    return Ok(None);
                }
                Some(init) => Kind::Define(self.declare(decl.var), init),
                None => Kind::Declare {
                    shape: self.shape(&decl.shape),
                    var: self.declare(decl.var),
                    is_zeroed: !stmt.attrs.has(attr::UNINIT),
                    is_optional: stmt.attrs.has(attr::OPTIONAL),
                },
            },
            StmtKind::For(counted) => {
                let Range { start, end, inclusive } = &counted.range;
                let range =
                    Range { start: self.expr(start), end: self.expr(end), inclusive: *inclusive };
                Kind::For { range, step: self.expr(&counted.step), var: self.declare(counted.var) }
            }
            StmtKind::If(branch) => Kind::If(self.expr(&branch.test)),
            StmtKind::While(repeated) => Kind::While(self.expr(&repeated.test)),
            StmtKind::Assume(test) => Kind::Assume(self.expr(test)),
            StmtKind::Post(flag, value) => Kind::Post(self.place(flag), self.expr(value)),
            StmtKind::Wait(flag, value) => Kind::Wait(self.place(flag), self.expr(value)),
            StmtKind::Message(_) => {
                return Err(Doubt::beyond(stmt.span, "a message between ranks"));
            }
            StmtKind::Prefetch(address) if address.has_load() => {
                return Err(Doubt::beyond(stmt.span, "a prefetch whose address is loaded"));
            }
            StmtKind::Block(_) | StmtKind::Directive(_) | StmtKind::Prefetch(_) => return Ok(None),
        }))
    }

    /// Whether `init` is a short integer or test that has the same value wherever it is evaluated.
    fn is_mere_name(&self, init: &Expr) -> bool {
        let mut size = 0;
        init.walk(&mut |_| size += 1);
        let is_real = |node: &Expr| self.table.function.type_of(node).scalar.is_float();
        let is_opaque_choice =
            |node: &Expr| matches!(node, Expr::Select(test, ..) if test.any(&is_real));
        size <= MAX_INLINED
            && !is_real(init)
            && !init.any(&is_opaque_choice)
            && self.table.is_unchanging(init)
    }
}

impl Table {
    /// Whether `expr` is harmless, and names no variable that is assigned.
    pub(crate) fn is_unchanging(&self, expr: &Expr) -> bool {
        is_harmless(&self.function, expr)
            && !expr.any(&|node| matches!(node, Expr::Var(var) if self.assigned.contains(var)))
    }
}

/// Whether evaluating `expr` reads no array and cannot fail.
pub(crate) fn is_harmless(function: &Function, expr: &Expr) -> bool {
    !expr.has_load() && !may_trap(function, expr)
}

/// Whether `expr` divides or shifts integers by what might be out of range.
pub(crate) fn may_trap(function: &Function, expr: &Expr) -> bool {
    use lxopt_ir::BinaryOp::{Shl, Shr};
    expr.any(&|node| {
        let Expr::Binary(op, _, right) = node else { return false };
        if !op.is_division() && !matches!(op, Shl | Shr) {
            return false;
        }
        let scalar = function.type_of(right).scalar;
        let safe = if op.is_division() { 1..i64::MAX } else { 0..8 * scalar.bytes() as i64 };
        let literal = if let Expr::Splat(_, one) = &**right { one } else { right }.as_int();
        scalar.is_integer() && !literal.is_some_and(|value| safe.contains(&value))
    })
}

/// The function without the local arrays that only `post` and `wait` read. On one thread they decide nothing.
pub(crate) fn without_flags(function: &Function) -> Function {
    let mut flags = HashSet::new();
    walk(&function.body, &mut |stmt| {
        if let StmtKind::Post(flag, _) | StmtKind::Wait(flag, _) = &stmt.kind {
            flags.insert(flag.var);
        }
    });
    flags.retain(|&flag| function.vars[flag].role == Role::Local);
    for stmt in &function.body {
        stmt.walk_exprs(&mut |expr| _ = expr.named_var().map(|var| flags.remove(&var)));
    }
    let mut copy = function.clone();
    lxopt_ir::walk_mut(&mut copy.body, &mut |stmt| {
        let var = match &stmt.kind {
            StmtKind::Decl(decl) => Some(decl.var),
            StmtKind::Wait(flag, _) => Some(flag.var),
            _ => stmt.target().map(|target| target.var),
        };
        if var.is_some_and(|var| flags.contains(&var)) {
            stmt.kind = StmtKind::Block(Vec::new());
        }
    });
    copy
}

impl Node {
    /// Visits this node and then everything in it.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        self.blocks.iter().flatten().for_each(|inner| inner.walk(visit));
    }

    /// Visits each variable that it uses, at any depth.
    pub(crate) fn uses(&self, visit: &mut impl FnMut(VarId)) {
        self.walk(&mut |node| {
            node.kind.place().into_iter().for_each(|place| visit(place.var));
            for expr in node.kind.exprs() {
                expr.walk(&mut |part| part.named_var().into_iter().for_each(&mut *visit));
            }
        });
    }

    pub(crate) fn mentions(&self, var: VarId) -> bool {
        let mut found = false;
        self.uses(&mut |used| found |= used == var);
        found
    }
}

impl Kind {
    /// The variable that it brings into the scope of the statements after it.
    pub(crate) fn declared(&self) -> Option<VarId> {
        match self {
            Self::Define(var, _) | Self::Declare { var, .. } => Some(*var),
            _ => None,
        }
    }

    pub(crate) fn place(&self) -> Option<&Access> {
        match self {
            Self::Assign(place, _) | Self::Post(place, _) | Self::Wait(place, _) => Some(place),
            _ => None,
        }
    }

    pub(crate) fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Assign(place, value) | Self::Post(place, value) | Self::Wait(place, value) => {
                place.operands().into_iter().chain([value]).collect()
            }
            Self::Define(_, expr) | Self::If(expr) | Self::While(expr) | Self::Assume(expr) => {
                vec![expr]
            }
            Self::Declare { shape, .. } => shape.iter().flat_map(Shape::exprs).collect(),
            Self::For { range, step, .. } => vec![&range.start, &range.end, step],
        }
    }
}
