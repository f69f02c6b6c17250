//! Brings a function to the one form that its text would parse to.
//!
//! Passes then cannot tell whether their input was piped or handed over, and they may copy a loop or
//! a `var` freely: each copy gets its own variable here.

use std::collections::{HashMap, HashSet};

use index_vec::IndexVec;

use crate::{Assign, Directive, Expr, Function, Stmt, StmtKind, Var, VarId};

/// Words that the grammar does not take as names.
const RESERVED: [&str; 7] = ["for", "if", "else", "while", "var", "true", "false"];

impl Function {
    /// Numbers the variables in the order of their declarations, drops those that nothing declares,
    /// and renames any whose name would hide another or would not parse.
    pub fn normalize(&mut self) {
        let mut scopes = Scopes { old: std::mem::take(&mut self.vars), ..Scopes::default() };
        for param in &mut self.params {
            scopes.declare(&mut param.var);
        }
        let shapes = self
            .params
            .iter_mut()
            .flat_map(|param| &mut param.shape)
            .flat_map(|shape| shape.exprs_mut());
        shapes.chain(self.attrs.exprs_mut()).for_each(|expr| scopes.expr(expr));
        scopes.block(&mut self.body);
        self.vars = scopes.new;
    }

    /// Gives each copy of a `var` in `block` a variable of its own, so that it can be analysed before it is normalized.
    pub fn separate_locals(&mut self, block: &mut [Stmt]) {
        self.separate_from(block, &mut HashSet::new());
    }

    fn separate_from(&mut self, mut block: &mut [Stmt], seen: &mut HashSet<VarId>) {
        while let [stmt, rest @ ..] = block {
            if let StmtKind::Decl(decl) = &mut stmt.kind
                && !seen.insert(decl.var)
            {
                let (old, new) = (decl.var, self.vars.push(self.vars[decl.var].clone()));
                decl.var = new;
                seen.insert(new);
                rest.iter_mut().for_each(|later| later.rename(old, new));
            }
            stmt.kind.blocks_mut().into_iter().for_each(|inner| self.separate_from(inner, seen));
            block = rest;
        }
    }
}

#[derive(Default)]
struct Scopes {
    old: IndexVec<VarId, Var>,
    new: IndexVec<VarId, Var>,
    renumbered: HashMap<VarId, VarId>,
    visible_names: HashSet<String>,
    /// The next suffix to try for a name, so that many locals of one name take linear time.
    next_suffix: HashMap<String, usize>,
    declarations: Vec<Declaration>,
}

/// What the end of a scope has to undo.
struct Declaration {
    old: VarId,
    new: VarId,
    hidden: Option<VarId>,
    stem: String,
    first_suffix: usize,
}

impl Scopes {
    fn declare(&mut self, var: &mut VarId) {
        let stem = identifier(&self.old[*var].name);
        let suffix = self.next_suffix.entry(stem.clone()).or_insert(1);
        let first_suffix = *suffix;
        let mut name = stem.clone();
        while RESERVED.contains(&name.as_str()) || !self.visible_names.insert(name.clone()) {
            name = format!("{stem}_{suffix}");
            *suffix += 1;
        }
        let new = self.new.push(Var { name, ..self.old[*var] });
        let hidden = self.renumbered.insert(*var, new);
        self.declarations.push(Declaration { old: *var, new, hidden, stem, first_suffix });
        *var = new;
    }

    fn close(&mut self, outer: usize) {
        for declaration in self.declarations.split_off(outer).into_iter().rev() {
            self.visible_names.remove(&self.new[declaration.new].name);
            self.next_suffix.insert(declaration.stem, declaration.first_suffix);
            match declaration.hidden {
                Some(hidden) => self.renumbered.insert(declaration.old, hidden),
                None => self.renumbered.remove(&declaration.old),
            };
        }
    }

    /// A use outside any declaration gets a variable of its own, which the verifier then reports.
    fn resolve(&mut self, var: &mut VarId) {
        *var = self
            .renumbered
            .get(var)
            .copied()
            .unwrap_or_else(|| self.new.push(self.old[*var].clone()));
    }

    fn expr(&mut self, expr: &mut Expr) {
        expr.rewrite(&mut |node| match node {
            Expr::Var(var) => self.resolve(var),
            Expr::Load(access) | Expr::Address(access) => self.resolve(&mut access.var),
            _ => {}
        });
    }

    fn block(&mut self, block: &mut [Stmt]) {
        let outer = self.declarations.len();
        block.iter_mut().for_each(|stmt| self.stmt(stmt));
        self.close(outer);
    }

    fn stmt(&mut self, stmt: &mut Stmt) {
        let outer = self.declarations.len();
        stmt.attrs.exprs_mut().into_iter().for_each(|expr| self.expr(expr));
        match &mut stmt.kind {
            StmtKind::Assign(Assign { target, .. })
            | StmtKind::Post(target, _)
            | StmtKind::Wait(target, _) => {
                self.resolve(&mut target.var);
            }
            StmtKind::Directive(Directive::Distribute(distribute)) => {
                self.resolve(&mut distribute.target)
            }
            StmtKind::Directive(Directive::Align(align)) => {
                self.resolve(&mut align.array);
                self.resolve(&mut align.target);
                align.dummies.iter_mut().flatten().for_each(|dummy| self.declare(dummy));
            }
            _ => {}
        }
        stmt.kind.exprs_mut().into_iter().for_each(|expr| self.expr(expr));
        match &mut stmt.kind {
            StmtKind::For(counted) => self.declare(&mut counted.var),
            StmtKind::Assign(assign) => assign.compound = assign.compound_parts().is_some(),
            _ => {}
        }
        stmt.kind.blocks_mut().into_iter().for_each(|block| self.block(block));
        self.close(outer);
        match &mut stmt.kind {
            StmtKind::Decl(decl) => self.declare(&mut decl.var),
            StmtKind::Directive(Directive::Template(var, _)) => self.declare(var),
            _ => {}
        }
    }
}

/// `name` with whatever the grammar does not take in a name replaced.
fn identifier(name: &str) -> String {
    let cleaned: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    if cleaned.starts_with(|c: char| !c.is_ascii_digit()) { cleaned } else { format!("v{cleaned}") }
}
