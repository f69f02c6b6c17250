//! Cuts a function into steps. This file walks the statements that every rank runs, and follows the directives.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{Block, Diagnostic, Dim, Expr, Function, Range, Shape, Span, Stmt, StmtKind, VarId};
use lxopt_pass::FpMode;
use lxopt_placement::Placement;
use lxopt_poly::Scope;
use lxopt_sets::GaveUp;

use crate::builder::Builder;
use crate::hoist::Around;
use crate::mapping::{End, Mapping};
use crate::step::{Action, Step};
use crate::syntax::{holds_loop, scoped};
use crate::transfer::Transfer;

/// Why a function is not shared out.
#[derive(Debug)]
pub enum Refusal {
    /// Its directives are wrong.
    Error(Diagnostic),
    /// It is beyond a limit at this place, if one is known.
    Limit(Span, String),
}

impl From<GaveUp> for Refusal {
    fn from(reason: GaveUp) -> Self {
        Self::Limit(Span::default(), reason.to_string())
    }
}

pub(crate) type Planned<T> = Result<T, Refusal>;

/// The homes of one array that are in scope.
#[derive(Clone)]
pub(crate) struct Held {
    /// The one that statements use.
    pub current: VarId,
    /// The others, and whether each still has the same values.
    others: Vec<(VarId, bool)>,
}

pub(crate) struct Planner<'a, 'f> {
    pub builder: &'a mut Builder<'f>,
    /// The function before the pass, with bounds for every array.
    pub original: &'a Function,
    pub fp: FpMode,
    pub held: IndexMap<VarId, Held>,
}

impl Planner<'_, '_> {
    pub fn placement(&self, directives: &[Stmt]) -> Planned<Placement> {
        let mut scope = Scope::default();
        scope.shapes = std::rc::Rc::new(
            self.original.shapes().into_iter().map(|(var, shape)| (var, shape.clone())).collect(),
        );
        scope.directives = directives.to_vec();
        Placement::in_scope(&scope).map_err(Refusal::Error)
    }

    /// Gives `array` the home that its first use in `block` asks for.
    pub fn admit(
        &mut self,
        array: VarId,
        shape: &Shape,
        block: &[Stmt],
        scope: &Scope,
    ) -> Planned<VarId> {
        let ranges = shape.dims.iter().filter_map(Dim::range).cloned().collect::<Vec<Range>>();
        self.builder.note_reach(array, &ranges, scope)?;
        let mapping = self.wanted(array, block, &scope.directives)?;
        let current = self.builder.new_home(array, ranges, mapping);
        self.held.insert(array, Held { current, others: Vec::new() });
        Ok(current)
    }

    /// The steps of `block`, which leave every array in the home where they found it.
    pub fn block(&mut self, block: &[Stmt], scope: &mut Scope) -> Planned<Vec<Step>> {
        let (entry, mut steps) = (self.held.clone(), Vec::new());
        for (position, stmt) in block.iter().enumerate() {
            self.builder.start(stmt.span);
            self.redistribute(starting_at(block, position), scope, &mut steps)?;
            if let StmtKind::Decl(decl) = &stmt.kind
                && let Some(shape) = &decl.shape
            {
                let home = self.admit(decl.var, shape, &block[position + 1..], scope)?;
                let is_cleared = !stmt.attrs.has(lxopt_ir::attr::UNINIT);
                steps.push(step(stmt, Action::Declare(home, is_cleared)));
            } else {
                self.forget_copies(stmt);
                steps.extend(self.statement(stmt, scope)?);
            }
            scope.pass(stmt, self.builder.function);
        }
        for (array, held) in &entry {
            self.switch(*array, held.current, &mut steps);
        }
        self.held = entry;
        Ok(steps)
    }

    /// The steps of a statement that declares no array.
    pub fn statement(&mut self, stmt: &Stmt, scope: &mut Scope) -> Planned<Vec<Step>> {
        let has_directive = stmt.any(&|inner| matches!(inner.kind, StmtKind::Directive(_)));
        let header_reads = stmt.kind.exprs().into_iter().any(|expr| expr.has_load());
        let is_opaque = |expr: &Expr| {
            expr.any(&|node| matches!(node, Expr::Load(_)) || node.has_doubtful_divisor())
        };
        match &stmt.kind {
            StmtKind::Directive(_) => Ok(Vec::new()),
            StmtKind::Assume(_) if header_reads => Ok(Vec::new()),
            _ if !has_directive && !self.names_array(stmt) => {
                Ok(vec![step(stmt, Action::Run(vec![stmt.clone()]))])
            }
            StmtKind::Decl(_) => self.with_plain_header(stmt, scope, &is_opaque),
            StmtKind::For(_) if stmt.kind.exprs().into_iter().any(is_opaque) => {
                self.with_plain_header(stmt, scope, &is_opaque)
            }
            StmtKind::For(_) if !has_directive => self.nest(stmt, scope),
            StmtKind::Block(_) => self.control(stmt, scope),
            _ if !holds_loop(stmt) && !has_directive => self.nest(stmt, scope),
            _ if header_reads => self.with_plain_header(stmt, scope, &Expr::has_load),
            _ => self.control(stmt, scope),
        }
    }

    /// Every rank runs the header of `stmt`, and its blocks are cut into steps.
    pub fn control(&mut self, stmt: &Stmt, scope: &mut Scope) -> Planned<Vec<Step>> {
        let (mut header, mut arms) = (stmt.clone(), Vec::new());
        for (arm, block) in header.kind.blocks_mut().into_iter().enumerate() {
            let block = std::mem::take(block);
            arms.push(scope.within(stmt, arm, |scope| self.block(&block, scope))?);
        }
        header.attrs = Default::default();
        let mut changes = stmt.changed();
        changes.extend(arms.iter().flatten().flat_map(|inner| inner.changes.clone()));
        let fetches = match stmt.kind {
            StmtKind::For(_) | StmtKind::While(_) | StmtKind::Block(_) => {
                self.builder.hoist(&Around { stmt, scope, changes: &changes }, &mut arms[0])?
            }
            _ => Vec::new(),
        };
        Ok(vec![Step { fetches, changes, ..step(stmt, Action::Control(header, arms)) }])
    }

    /// `stmt`, after the expressions of its header that are `named` have been brought to every rank as scalars.
    fn with_plain_header(
        &mut self,
        stmt: &Stmt,
        scope: &mut Scope,
        named: &dyn Fn(&Expr) -> bool,
    ) -> Planned<Vec<Step>> {
        let (mut plain, mut steps, mut updates) = (stmt.clone(), Vec::new(), Block::new());
        for expr in plain.kind.exprs_mut().into_iter().filter(|expr| named(expr)) {
            let ty = self.builder.function.type_of(expr);
            let var = self.builder.function.new_local("value", ty, None);
            let decl = Stmt::define(var, Expr::zero(ty), stmt.span);
            steps.push(step(&decl, Action::Run(vec![decl.clone()])));
            updates.push(Stmt::set(var, std::mem::replace(expr, var.into()), stmt.span));
        }
        for update in &updates {
            steps.extend(self.statement(update, scope)?);
        }
        if let StmtKind::While(repeated) = &mut plain.kind {
            repeated.body.extend(updates);
        }
        steps.extend(self.statement(&plain, scope)?);
        Ok(steps)
    }

    fn names_array(&self, stmt: &Stmt) -> bool {
        self.held.keys().any(|&array| stmt.mentions(array))
    }

    /// Only the current home of what `stmt` writes stays up to date.
    fn forget_copies(&mut self, stmt: &Stmt) {
        for array in stmt.changed() {
            self.held
                .get_mut(&array)
                .into_iter()
                .flat_map(|held| &mut held.others)
                .for_each(|other| other.1 = false);
        }
    }

    /// Brings the arrays of `stmts` to where the directives now place them.
    fn redistribute(
        &mut self,
        stmts: &[Stmt],
        scope: &Scope,
        steps: &mut Vec<Step>,
    ) -> Planned<()> {
        let Some(stmt) = stmts.first() else { return Ok(()) };
        let is_used = |array| stmts.iter().any(|own| own.mentions(array));
        for (array, held) in self.held.clone().into_iter().filter(|own| is_used(own.0)) {
            let mapping = self.wanted(array, stmts, &scope.directives)?;
            let mut homes = [held.current].into_iter().chain(held.others.iter().map(|own| own.0));
            let home = homes
                .find(|home| self.builder.homes[home].mapping == mapping)
                .unwrap_or_else(|| {
                    let home = self.builder.new_home(
                        array,
                        self.builder.homes[&held.current].ranges.clone(),
                        mapping,
                    );
                    steps.push(Step {
                        changes: vec![home],
                        ..step(stmt, Action::Declare(home, false))
                    });
                    self.held[&array].others.push((home, false));
                    home
                });
            if self.switch(array, home, steps) {
                let name = self.builder.function.name_of(array);
                self.builder.remark(stmt.span, format!("'{name}' is redistributed before this"));
            }
        }
        Ok(())
    }

    /// Makes `home` the current one of `array`, and says whether values have to move for that.
    fn switch(&mut self, array: VarId, home: VarId, steps: &mut Vec<Step>) -> bool {
        let held = &mut self.held[&array];
        let Some(other) = held.others.iter_mut().find(|own| own.0 == home) else { return false };
        let (old, is_stale) = (held.current, !other.1);
        (*other, held.current) = ((old, true), home);
        if is_stale {
            let homes = &self.builder.homes;
            let transfer = whole(
                [(old, &homes[&old].mapping), (home, &homes[&home].mapping)],
                &homes[&home].bounds,
            );
            let origin = scoped(Vec::new(), self.builder.span);
            steps.push(Step { changes: vec![array], ..step(&origin, Action::Move(transfer)) });
        }
        is_stale
    }

    /// The mapping of `array` at its first use in `block`, or after all of it if there is none.
    fn wanted(&mut self, array: VarId, block: &[Stmt], directives: &[Stmt]) -> Planned<Mapping> {
        let mut directives = directives.to_vec();
        let span = directives_at_first_use(array, block, &mut directives);
        let assigned = self
            .original
            .assigned()
            .iter_enumerated()
            .filter(|own| *own.1)
            .map(|own| own.0)
            .collect_vec();
        let placement = self.placement(&directives)?;
        let mapping = self.builder.mapping_of(&placement, array, &assigned);
        let name = self.builder.function.name_of(array);
        let message = match &mapping {
            None => format!(
                "every rank holds all of '{name}', as the arguments do not fix its cells, one axis for each subscript"
            ),
            Some(own) if own.is_skewed() => {
                format!("every rank has room for all of '{name}', as its alignment is skewed")
            }
            Some(own) => return Ok(own.clone()),
        };
        self.builder
            .remark(directives.last().map_or(span.unwrap_or_default(), |last| last.span), message);
        Ok(mapping.unwrap_or_default())
    }

    /// The current home of each array.
    pub fn homes(&self) -> IndexMap<VarId, VarId> {
        self.held.iter().map(|(&array, held)| (array, held.current)).collect()
    }
}

/// A step for `stmt` that needs no message first.
pub(crate) fn step(stmt: &Stmt, action: Action) -> Step {
    Step {
        fetches: Vec::new(),
        action,
        changes: stmt.changed(),
        origin: stmt.clone(),
        span: stmt.span,
    }
}

/// The transfer of all the elements within `bounds` from one array and its owners to another.
pub(crate) fn whole([from, to]: [(VarId, &Mapping); 2], bounds: &lxopt_sets::Conj) -> Transfer {
    let set = bounds.intersect(&from.1.as_end(End::From)).intersect(&to.1.as_end(End::To)).into();
    Transfer {
        source: from.0,
        target: to.0,
        sides: [from.1.side(), to.1.side()],
        set,
        held: lxopt_sets::Set::empty(),
        bounds: bounds.clone(),
    }
}

/// The statements whose arrays move before the one at `position`. Groups all get theirs before any starts, since a
/// rank that is at work sends nothing.
fn starting_at(block: &[Stmt], position: usize) -> &[Stmt] {
    let is_directive = |stmt: &&Stmt| matches!(stmt.kind, StmtKind::Directive(_));
    let mut directives = block[..position].iter().rev().take_while(is_directive);
    let most =
        if directives.any(|own| own.attrs.has(lxopt_ir::attr::GROUP)) { block.len() } else { 1 };
    let rest = &block[position..];
    &rest[..rest.iter().take(most).take_while(|own| !is_directive(own)).count()]
}

/// Adds the directives of `block` that are in force at the first use of `array`, and returns where that is.
fn directives_at_first_use(array: VarId, block: &[Stmt], directives: &mut Block) -> Option<Span> {
    for stmt in block {
        if matches!(stmt.kind, StmtKind::Directive(_)) {
            directives.push(stmt.clone());
        } else if stmt.mentions(array) {
            let in_header = stmt.kind.exprs().into_iter().any(|expr| expr.mentions(array));
            let inner = stmt
                .kind
                .blocks()
                .into_iter()
                .find(|inner| inner.iter().any(|own| own.mentions(array)));
            return match inner.filter(|_| !in_header) {
                Some(inner) => directives_at_first_use(array, inner, directives),
                None => Some(stmt.span),
            };
        }
    }
    None
}
