//! What is known at a place in a function: shapes, directives, the loops around it and the tests that hold.

use std::rc::Rc;

use index_vec::IndexVec;
use indexmap::IndexMap;
use lxopt_ir::{Block, Expr, Function, Loop, Shape, Stmt, StmtKind, VarId, attr};

/// What is known at a place in a function.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The shapes of the arrays and templates in scope.
    pub shapes: Rc<IndexMap<VarId, Shape>>,
    /// The directives in scope.
    pub directives: Block,
    /// The loops around it, outermost first, without their bodies.
    pub loops: Block,
    /// The space rows of a statement here that states none: those of the nearest statement around it that does, then
    /// the iterators of the loops inside that one, outermost first.
    pub space_rows: Vec<Expr>,
    /// Tests over unchanging scalars, with the value that each has here.
    pub facts: Vec<(Expr, bool)>,
    assigned: IndexVec<VarId, bool>,
}

impl Scope {
    /// What is known at the start of a function.
    pub fn of(function: &Function) -> Self {
        let shapes = function
            .params
            .iter()
            .filter_map(|param| Some((param.var, param.shape.clone()?)))
            .collect();
        Self { shapes: Rc::new(shapes), assigned: function.assigned(), ..Self::default() }
    }

    /// Whether `expr` has the same value wherever its variables are in scope.
    pub fn is_stable(&self, expr: &Expr) -> bool {
        // A variable that a pass has just added may be assigned.
        let may_change = |var: VarId| self.assigned.get(var) != Some(&false);
        !expr.any(&|node| {
            matches!(node, Expr::Load(_)) || matches!(node, Expr::Var(var) if may_change(*var))
        })
    }

    /// Whether nothing but its declaration writes `var`.
    pub fn is_constant(&self, var: VarId) -> bool {
        self.is_stable(&var.into())
    }

    /// Whether `stmt` may as well stand earlier in its block.
    pub fn is_hoistable(&self, stmt: &Stmt) -> bool {
        matches!(stmt.kind, StmtKind::Decl(_) | StmtKind::Assume(_) | StmtKind::Directive(_))
            && stmt.kind.exprs().into_iter().all(|expr| self.is_stable(expr))
    }

    /// Takes in what `stmt` tells the statements after it.
    pub fn pass(&mut self, stmt: &Stmt, function: &Function) {
        match &stmt.kind {
            StmtKind::Assume(test) => self.learn(test, true),
            StmtKind::Decl(decl) => {
                if let Some(shape) = &decl.shape {
                    Rc::make_mut(&mut self.shapes).insert(decl.var, shape.clone());
                }
                if let Some(init) = decl
                    .init
                    .as_ref()
                    .filter(|_| function.vars[decl.var].ty == lxopt_ir::Type::INDEX)
                {
                    self.learn(
                        &Expr::binary(lxopt_ir::BinaryOp::Eq, decl.var.into(), init.clone()),
                        true,
                    );
                }
            }
            StmtKind::Directive(directive) => {
                if let lxopt_ir::Directive::Template(var, shape) = directive {
                    Rc::make_mut(&mut self.shapes).insert(*var, shape.clone());
                }
                self.directives.push(stmt.clone());
            }
            _ => {}
        }
    }

    /// Runs `inside` with what is known within block number `arm` of `stmt`.
    pub fn within<T>(&mut self, stmt: &Stmt, arm: usize, inside: impl FnOnce(&mut Self) -> T) -> T {
        let (shapes, directives, loops, facts) =
            (self.shapes.len(), self.directives.len(), self.loops.len(), self.facts.len());
        let inherited = self.space_rows_of(stmt);
        let outer_rows = std::mem::replace(&mut self.space_rows, inherited);
        match &stmt.kind {
            StmtKind::If(branch) => self.learn(&branch.test, arm == 0),
            StmtKind::For(Loop { var, .. }) => {
                self.loops.push(Stmt { label: None, ..stmt.with_body(Vec::new()) });
                self.space_rows.push((*var).into());
                self.assigned.resize(self.assigned.len().max(var.index() + 1), true);
                self.assigned[*var] = false;
            }
            _ => {}
        }
        let result = inside(self);
        // Copies of a scope share the shapes until one changes them, since a function may have thousands.
        if self.shapes.len() > shapes {
            Rc::make_mut(&mut self.shapes).truncate(shapes);
        }
        self.directives.truncate(directives);
        self.loops.truncate(loops);
        self.facts.truncate(facts);
        self.space_rows = outer_rows;
        result
    }

    /// The same, and lets `inside` change that block.
    pub fn within_mut<T>(
        &mut self,
        stmt: &mut Stmt,
        arm: usize,
        inside: impl FnOnce(&mut Self, &mut Block) -> T,
    ) -> T {
        let mut block = std::mem::take(stmt.kind.blocks_mut()[arm]);
        let result = self.within(stmt, arm, |scope| inside(scope, &mut block));
        *stmt.kind.blocks_mut()[arm] = block;
        result
    }

    /// The space rows of a statement that stands here. Loops inside it give any that are missing, and the rest are zero.
    pub fn space_rows_of(&self, stmt: &Stmt) -> Vec<Expr> {
        stated_space_rows(stmt).unwrap_or_else(|| self.space_rows.clone())
    }

    /// Whether a loop around this place runs on threads.
    pub fn is_threaded(&self) -> bool {
        self.loops.iter().any(Stmt::is_threaded)
    }

    fn learn(&mut self, test: &Expr, value: bool) {
        let parts =
            test.unchain(if value { lxopt_ir::BinaryOp::And } else { lxopt_ir::BinaryOp::Or });
        let stable: Vec<_> = parts
            .into_iter()
            .filter(|part| self.is_stable(part))
            .map(|part| (part.clone(), value))
            .collect();
        self.facts.extend(stable);
    }
}

/// A statement's `#[on]`, or else its tuple.
pub fn stated_space_rows(stmt: &Stmt) -> Option<Vec<Expr>> {
    let entries = stmt.attrs.tuple(attr::ON).or(stmt.attrs.tuple(attr::SCHEDULE))?;
    Some(entries.iter().map(|entry| entry.expr.clone()).collect())
}
