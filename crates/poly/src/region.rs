//! Cuts a function into the runs of statements that are modelled, planned and generated together.
//!
//! A run ends where a plan starts or ends, at a write to an integer scalar (so that later loops may
//! take it as a size), at synchronization, and after a bounded number of assignments. The blocks of a
//! statement that the model cannot see into hold regions of their own.

use std::rc::Rc;

use index_vec::IndexVec;
use indexmap::IndexMap;
use lxopt_ir::{Block, Expr, Function, Loop, Shape, Stmt, StmtKind, VarId, attr};

use crate::Model;

/// The most assignments in a run of unplanned statements, which keeps the work on a long function linear.
const WINDOW: usize = 48;

/// Neighbouring statements of one block, and their surroundings.
pub struct Region<'a> {
    /// Their function. Within [`rewrite_regions`] its body is absent.
    pub function: &'a mut Function,
    /// What is known around them.
    pub scope: &'a Scope,
    /// The statements.
    pub body: Block,
    /// Whether tuples on them would form a plan of just these statements, with no `#[plan]` block around them.
    pub stands_alone: bool,
}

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

/// Which of a statement's assignments carry a tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// It has none that need one.
    Neutral,
    /// None.
    Unplanned,
    /// All.
    Planned,
    /// Some, or it holds a `#[plan]` block.
    Partial,
}

impl Coverage {
    /// Which of the assignments in `block` carry a tuple.
    pub fn of(block: &[Stmt]) -> Self {
        block.iter().map(Self::of_stmt).fold(Self::Neutral, Self::join)
    }

    fn of_stmt(stmt: &Stmt) -> Self {
        match &stmt.kind {
            _ if stmt.attrs.has(attr::SCHEDULE) => Self::Planned,
            _ if stmt.attrs.has(attr::PLAN) => Self::Partial,
            StmtKind::Assign(_)
            | StmtKind::Post(..)
            | StmtKind::Wait(..)
            | StmtKind::Message(_) => Self::Unplanned,
            kind => kind
                .blocks()
                .into_iter()
                .map(|block| Self::of(block))
                .fold(Self::Neutral, Self::join),
        }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Neutral, only) | (only, Self::Neutral) => only,
            _ if self == other => self,
            _ => Self::Partial,
        }
    }
}

/// Shows each region of `function` to `visit`, outer ones first.
pub fn for_each_region(function: &Function, visit: &mut impl FnMut(&Region)) {
    let Ok(()) =
        rewrite_regions::<std::convert::Infallible>(&mut function.clone(), &mut |region| {
            visit(region);
            Ok(())
        });
}

/// Lets `visit` change each region of `function`. The regions inside its compound statements come after it.
pub fn rewrite_regions<E>(
    function: &mut Function,
    visit: &mut impl FnMut(&mut Region) -> Result<(), E>,
) -> Result<(), E> {
    let mut scope = Scope::of(function);
    let body = std::mem::take(&mut function.body);
    function.body = Cutter { function, visit }.block(body, &mut scope, true)?;
    Ok(())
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
            StmtKind::For(Loop { var, range, step, .. }) => {
                let header =
                    Loop { var: *var, range: range.clone(), step: step.clone(), body: Vec::new() };
                self.loops.push(
                    Stmt::new(StmtKind::For(header), stmt.span).with_attrs(stmt.attrs.clone()),
                );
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

impl Region<'_> {
    /// Whether its statements carry tuples.
    pub fn is_planned(&self) -> bool {
        Coverage::of(&self.body) == Coverage::Planned
    }
}

struct Cutter<'a, F> {
    function: &'a mut Function,
    visit: &'a mut F,
}

#[allow(clippy::large_enum_variant)]
enum Piece {
    Run(Block),
    Other(Stmt),
}

impl<E, F: FnMut(&mut Region) -> Result<(), E>> Cutter<'_, F> {
    fn block(
        &mut self,
        block: Block,
        scope: &mut Scope,
        may_stand_alone: bool,
    ) -> Result<Block, E> {
        let pieces = self.cut(block, scope);
        let stands_alone = may_stand_alone
            && pieces.iter().filter(|piece| matches!(piece, Piece::Run(_))).count() == 1;
        let mut result = Vec::new();
        for piece in pieces {
            let first = result.len();
            match piece {
                Piece::Run(body) => result.extend(self.region(body, scope, stands_alone)?),
                Piece::Other(mut stmt) => {
                    self.descend(&mut stmt, scope)?;
                    match stmt.kind {
                        StmtKind::Block(body)
                            if stmt.attrs.has(attr::PLAN)
                                && Coverage::of(&body) != Coverage::Planned =>
                        {
                            result.extend(body)
                        }
                        _ => result.push(stmt),
                    }
                }
            }
            result[first..].iter().for_each(|stmt| scope.pass(stmt, self.function));
        }
        Ok(result)
    }

    fn descend(&mut self, stmt: &mut Stmt, scope: &mut Scope) -> Result<(), E> {
        if stmt.attrs.has(attr::KEEP) {
            return Ok(());
        }
        for arm in 0..stmt.kind.blocks().len() {
            let block = std::mem::take(stmt.kind.blocks_mut()[arm]);
            let is_plan = stmt.attrs.has(attr::PLAN);
            *stmt.kind.blocks_mut()[arm] =
                scope.within(stmt, arm, |scope| self.block(block, scope, is_plan))?;
        }
        Ok(())
    }

    fn region(&mut self, body: Block, scope: &Scope, stands_alone: bool) -> Result<Block, E> {
        let mut region = Region { function: self.function, scope, body, stands_alone };
        (self.visit)(&mut region)?;
        let mut body = region.body;
        // A visitor that planned the region may have put a block around it, after the preamble.
        let (preamble, statements) = match body.iter().position(|stmt| stmt.attrs.has(attr::PLAN)) {
            Some(wrapper) => {
                let (preamble, rest) = body.split_at_mut(wrapper);
                (&*preamble, rest[0].kind.blocks_mut().remove(0))
            }
            None => (&[][..], &mut body),
        };
        let compound = Model::nests_out_of_sight(self.function, scope, statements);
        if !compound.is_empty() {
            let scope = &mut scope.clone();
            preamble.iter().for_each(|stmt| scope.pass(stmt, self.function));
            self.descend_at(statements, scope, &compound, &mut 0)?;
        }
        Ok(body)
    }

    /// Descends into the statements whose ordinals are listed.
    fn descend_at(
        &mut self,
        block: &mut [Stmt],
        scope: &mut Scope,
        ordinals: &[usize],
        next: &mut usize,
    ) -> Result<(), E> {
        for stmt in block {
            if ordinals.last() < Some(next) {
                break;
            }
            if ordinals.contains(next) {
                stmt.walk(&mut |_| *next += 1);
                self.descend(stmt, scope)?;
                continue;
            }
            *next += 1;
            for arm in 0..stmt.kind.blocks().len() {
                let mut inner = std::mem::take(stmt.kind.blocks_mut()[arm]);
                scope.within(stmt, arm, |scope| {
                    self.descend_at(&mut inner, scope, ordinals, next)
                })?;
                *stmt.kind.blocks_mut()[arm] = inner;
            }
            if matches!(stmt.kind, StmtKind::Decl(_)) {
                scope.pass(stmt, self.function);
            }
        }
        Ok(())
    }

    fn cut(&self, block: Block, scope: &Scope) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let (mut waiting, mut size, mut run_coverage) = (Vec::new(), 0, Coverage::Neutral);
        for stmt in block {
            if scope.is_hoistable(&stmt) {
                waiting.push(stmt);
                continue;
            }
            let coverage = match Coverage::of_stmt(&stmt) {
                Coverage::Neutral => Coverage::Unplanned,
                coverage => coverage,
            };
            let mut own_size = 0;
            stmt.walk(&mut |inner| own_size += usize::from(inner.target().is_some()));
            let is_member = self.is_member(&stmt, coverage);
            // A directive places the data of the nests after it, and not of those before.
            let is_new_phase = waiting.iter().any(|own| matches!(own.kind, StmtKind::Directive(_)));
            match pieces.last_mut() {
                Some(Piece::Run(run))
                    if is_member
                        && coverage == run_coverage
                        && (coverage == Coverage::Planned
                            || size + own_size <= WINDOW && !is_new_phase) =>
                {
                    run.append(&mut waiting);
                    run.push(stmt);
                    size += own_size;
                }
                _ => {
                    pieces.extend(waiting.drain(..).map(Piece::Other));
                    pieces.push(if is_member {
                        Piece::Run(vec![stmt])
                    } else {
                        Piece::Other(stmt)
                    });
                    (size, run_coverage) = (own_size, coverage);
                }
            }
        }
        pieces.extend(waiting.into_iter().map(Piece::Other));
        pieces
    }

    fn is_member(&self, stmt: &Stmt, coverage: Coverage) -> bool {
        let synchronizes = |inner: &Stmt| {
            matches!(inner.kind, StmtKind::Post(..) | StmtKind::Wait(..) | StmtKind::Message(_))
                || inner.attrs.has(attr::TEAM)
        };
        let is_size = |var: VarId| {
            !self.function.is_array(var) && self.function.vars[var].ty.scalar.is_integer()
        };
        match &stmt.kind {
            _ if coverage == Coverage::Partial || stmt.any(&synchronizes) => false,
            _ if coverage == Coverage::Planned => true,
            StmtKind::Assign(assign) => !is_size(assign.target.var),
            kind => !kind.blocks().is_empty() && !stmt.attrs.has(attr::KEEP),
        }
    }
}
