//! Walks over statements, and the searches and replacements that are made of them.

use crate::{
    Access, Assign, Block, Decl, Directive, Expr, If, Loop, Range, Shape, Stmt, StmtKind, VarId,
    While, attr,
};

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

    /// Puts `new` in the place of each `old` that it evaluates, at any depth.
    pub fn replace_expr(&mut self, old: &Expr, new: &Expr) {
        self.rewrite_exprs(&mut |expr| {
            if expr == old {
                expr.clone_from(new);
            }
        });
    }

    /// Puts a scalar in the place of an element, wherever that is read or assigned under this spelling.
    pub fn replace_place(&mut self, place: &Access, scalar: VarId) {
        self.replace_expr(&Expr::Load(place.clone()), &scalar.into());
        self.walk_mut(&mut |stmt| match &mut stmt.kind {
            StmtKind::Assign(assign) if assign.target == *place => {
                assign.target = Access::new(scalar, Vec::new())
            }
            _ => {}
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
        });
        for_each_access(std::slice::from_mut(self), var, &mut |place| change(place));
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

    /// Whether it is a `for` loop, or holds one.
    pub fn has_loop(&self) -> bool {
        self.any(&|stmt| stmt.as_loop().is_some())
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

/// Whether `test` holds for a statement of `block`, at any depth.
pub fn any(block: &[Stmt], test: &impl Fn(&Stmt) -> bool) -> bool {
    block.iter().any(|stmt| stmt.any(test))
}

/// For how many statements of `block`, at any depth, `test` holds.
pub fn count(block: &[Stmt], test: &impl Fn(&Stmt) -> bool) -> usize {
    let mut found = 0;
    walk(block, &mut |stmt| found += usize::from(test(stmt)));
    found
}

/// Whether anything in `block` writes `var`, at any depth. A declaration does not count.
pub fn writes(block: &[Stmt], var: VarId) -> bool {
    block.iter().any(|stmt| stmt.writes(var))
}

/// Whether a `var` statement in `block` declares `var`, at any depth. Iterators do not count.
pub fn declares(block: &[Stmt], var: VarId) -> bool {
    any(block, &|stmt| stmt.is_decl_of(var))
}

/// Visits every statement of `block`, outer ones first, in the order of the text.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    block.iter().for_each(|stmt| stmt.walk(visit));
}

/// The same as [`walk`], to change them.
pub fn walk_mut(block: &mut [Stmt], visit: &mut impl FnMut(&mut Stmt)) {
    block.iter_mut().for_each(|stmt| stmt.walk_mut(visit));
}

/// Visits every place in `block` that names `array`.
pub fn for_each_access(block: &mut [Stmt], array: VarId, visit: &mut impl FnMut(&mut Access)) {
    let mut own = |access: &mut Access| {
        if access.var == array {
            visit(access);
        }
    };
    for stmt in block {
        stmt.rewrite_exprs(&mut |expr| {
            if let Expr::Load(access) | Expr::Address(access) = expr {
                own(access);
            }
        });
        stmt.walk_mut(&mut |stmt| {
            if let StmtKind::Assign(assign) = &mut stmt.kind {
                own(&mut assign.target);
            }
        });
    }
}
