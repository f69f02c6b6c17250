//! Finds the sites of some variables in some statements.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use lxopt_ir::{
    Access, BinaryOp, Decl, Expr, Function, If, Loop, Range, Span, Stmt, StmtKind, Type, VarId,
    walk,
};
use lxopt_poly::{Model, Scope, Translator, vars};
use lxopt_sets::{Aff, Conj, Constraint, Set};

use crate::site::Guard;
use crate::{Accesses, Action, Repetition, Site, Step};

/// A loop, test or subscript that would give an access more sites than this counts as not affine.
const MOST_PIECES: usize = 16;
/// An `index` constant whose definition is deeper than this is not replaced by it, so substitution cannot blow up.
const DEEPEST_DEFINITION: usize = 10;

/// Which `index` constants that have no affine definition may be parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constants {
    /// Those from outside the statements, so that any set can be turned into code anywhere among them.
    Outer,
    /// Also those that the statements declare. In a set, each has the value that the later instance sees.
    All,
}

impl Accesses {
    /// The accesses in `body`, which stands in `scope`, to the variables for which `wanted` holds.
    pub fn of(
        function: &Function,
        scope: &Scope,
        body: &[Stmt],
        constants: Constants,
        wanted: &dyn Fn(VarId) -> bool,
    ) -> Self {
        let mut collector = Collector {
            function,
            wanted,
            constants,
            found: Self::default(),
            varying: HashSet::new(),
            definitions: HashMap::new(),
            constant_depths: HashMap::new(),
            occurrences: HashMap::new(),
            iterators: Vec::new(),
            loops: Vec::new(),
            guards: Vec::new(),
            path: Vec::new(),
            statement: Default::default(),
            statements: 0,
            named: 0,
            serial: 0,
        };
        walk(body, &mut |stmt| collector.varying.extend(stmt.target().map(|target| target.var)));
        collector.block(body, &Set::universe());
        let Collector { mut found, constant_depths, .. } = collector;
        for (symbol, expr) in found.symbols.iter() {
            let mut depth = 0;
            expr.walk(&mut |node| {
                let own = node.named_var().and_then(|var| constant_depths.get(&var));
                depth = depth.max(own.copied().unwrap_or(0));
            });
            found.inner_symbols.extend((depth > 0).then_some((symbol, depth)));
        }
        found.context =
            found.context.intersect(&Model::known_in(function, scope, &mut found.symbols));
        found
    }
}

struct Collector<'a> {
    function: &'a Function,
    wanted: &'a dyn Fn(VarId) -> bool,
    constants: Constants,
    found: Accesses,
    varying: HashSet<VarId>,
    /// The `index` constants that are replaced by their affine definitions.
    definitions: HashMap<VarId, Expr>,
    /// How many loops are around each of the other constants.
    constant_depths: HashMap<VarId, usize>,
    occurrences: HashMap<VarId, usize>,
    iterators: Vec<VarId>,
    loops: Vec<usize>,
    guards: Vec<Guard>,
    path: Vec<Step>,
    /// The name and location of the current statement.
    statement: (String, Span),
    statements: usize,
    named: usize,
    /// Numbers blocks, guards and positions.
    serial: usize,
}

impl Collector<'_> {
    fn next_serial(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    fn translate<T>(&mut self, read: impl FnOnce(&mut Translator) -> T) -> T {
        read(&mut Translator {
            function: self.function,
            symbols: &mut self.found.symbols,
            iterators: &self.iterators,
            varies: &|var| self.varying.contains(&var),
        })
    }

    fn resolved(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.substitute(&|var| self.definitions.get(&var).cloned());
        expr
    }

    fn is_wanted_in(&self, expr: &Expr) -> bool {
        expr.any(&|node| node.named_var().is_some_and(self.wanted))
    }

    fn is_relevant(&self, stmt: &Stmt) -> bool {
        stmt.any(&|inner| {
            matches!(&inner.kind, StmtKind::Decl(Decl { var, .. }) if (self.wanted)(*var))
                || inner.target().is_some_and(|target| (self.wanted)(target.var))
                || matches!(inner.kind, StmtKind::Wait(..))
                || inner.kind.exprs().into_iter().any(|expr| self.is_wanted_in(expr))
        })
    }

    fn block(&mut self, block: &[Stmt], domain: &Set) {
        let number = self.next_serial();
        for stmt in block {
            if !stmt.kind.blocks().is_empty() && !self.is_relevant(stmt) {
                stmt.walk(&mut |inner| self.enter(inner));
                continue;
            }
            self.path.push(Step {
                block: number,
                depth: self.loops.len(),
                ordinal: self.statements,
            });
            self.enter(stmt);
            self.stmt(stmt, domain);
            self.path.pop();
            if let (StmtKind::Assume(test), true) = (&stmt.kind, self.path.is_empty()) {
                let test = self.resolved(test);
                let known = self.translate(|read| read.implied_by(&test, true));
                self.found.context = self.found.context.intersect(&known);
            }
        }
    }

    /// Counts and names a statement.
    fn enter(&mut self, stmt: &Stmt) {
        self.statements += 1;
        let unnumbered = match &stmt.kind {
            StmtKind::Assign(_) | StmtKind::Post(..) => None,
            StmtKind::Decl(decl) => decl.init.is_none().then_some("var"),
            StmtKind::For(_) => Some("for"),
            StmtKind::While(_) => Some("while"),
            StmtKind::If(_) => Some("if"),
            StmtKind::Wait(..) => Some("wait"),
            _ => Some("assume"),
        };
        self.named += usize::from(unnumbered.is_none());
        let name = unnumbered.map_or_else(|| format!("S{}", self.named), str::to_string);
        self.statement = (stmt.label.clone().unwrap_or(name), stmt.span);
    }

    fn stmt(&mut self, stmt: &Stmt, domain: &Set) {
        if !matches!(stmt.kind, StmtKind::While(_) | StmtKind::Directive(_)) {
            stmt.kind.exprs().into_iter().for_each(|expr| self.expr(expr, domain));
        }
        match &stmt.kind {
            StmtKind::Assign(lxopt_ir::Assign { target, .. }) | StmtKind::Post(target, _) => {
                self.add(Action::Write, target, domain)
            }
            StmtKind::Wait(flag, _) => self.add(Action::Read, flag, domain),
            StmtKind::Decl(decl) => self.declaration(decl, domain),
            StmtKind::For(counted) => self.counted_loop(counted, domain),
            StmtKind::While(repeated) => {
                let depth = self.loops.len();
                let turns = Conj::universe().with(Constraint::ge(vars::iterator(depth), 0));
                let inner = domain.intersect(&turns.into());
                self.repeat(None, 1, Some(depth), &inner, |this| {
                    this.expr(&repeated.test, &inner);
                    this.block(&repeated.body, &inner);
                });
            }
            StmtKind::If(branch) => self.branch(branch, domain),
            StmtKind::Block(body) => self.block(body, domain),
            StmtKind::Message(message) => {
                // It may read or write any element, so its subscripts must not be affine.
                if let Some(buffer) = message.buffer() {
                    let unknown = vec![Expr::Address(buffer.clone()); buffer.subscripts.len()];
                    let anywhere = Access::new(buffer.var, unknown);
                    self.add(Action::Read, &anywhere, domain);
                    self.add(Action::Write, &anywhere, domain);
                }
            }
            StmtKind::Assume(_) | StmtKind::Directive(_) | StmtKind::Prefetch(_) => {}
        }
    }

    fn declaration(&mut self, decl: &Decl, domain: &Set) {
        self.add(Action::Declare, &Access::new(decl.var, Vec::new()), domain);
        if self.varying.contains(&decl.var) {
            return;
        }
        let init = decl.init.as_ref().filter(|_| self.function.vars[decl.var].ty == Type::INDEX);
        let init = init.map(|init| self.resolved(init)).filter(|init| {
            init.depth() <= DEEPEST_DEFINITION && self.translate(|read| read.value(init)).is_some()
        });
        if let Some(init) = init {
            self.definitions.insert(decl.var, init);
        } else if self.constants == Constants::All {
            self.constant_depths.insert(decl.var, self.loops.len());
        } else {
            self.varying.insert(decl.var);
        }
    }

    fn counted_loop(&mut self, counted: &Loop, domain: &Set) {
        let (start, end) = (self.resolved(&counted.range.start), self.resolved(&counted.range.end));
        let range = Range { start, end, ..counted.range };
        let header = Loop { var: counted.var, range, step: counted.step.clone(), body: Vec::new() };
        let (depth, iterator) = (self.loops.len(), vars::iterator(self.loops.len()));
        let exact = restricted(domain, self.translate(|read| read.iterations(&header, iterator)));
        // Where only the end is unknown, one iteration proves that all earlier ones ran.
        let has_known_start = matches!(counted.step.as_int(), Some(1 | -1))
            && self.translate(|read| {
                matches!(read.value(&header.range.start), Some(lxopt_poly::Piecewise::Aff(_)))
            });
        let guard = exact.is_none().then_some(depth + usize::from(!has_known_start));
        let inner = exact.unwrap_or_else(|| {
            domain.intersect(&self.translate(|read| read.known_bounds(&header, iterator)).into())
        });
        let direction = if counted.descends() { -1 } else { 1 };
        self.repeat(Some(counted.var), direction, guard, &inner, |this| {
            this.block(&counted.body, &inner)
        });
    }

    /// Runs `inside` within a loop. One whose count depends on data has the depth of its guard.
    fn repeat(
        &mut self,
        iterator: Option<VarId>,
        direction: i64,
        guard: Option<usize>,
        domain: &Set,
        inside: impl FnOnce(&mut Self),
    ) {
        let domain = if let [only] = domain.pieces() { only.clone() } else { Conj::universe() };
        let (id, guards) = (self.next_serial(), self.guards.len());
        self.guards.extend(guard.map(|depth| Guard { id, outcome: true, depth }));
        self.loops.push(self.found.loops.len());
        self.found.loops.push(Repetition {
            iterator,
            direction,
            domain,
            ordinal: self.statements - 1,
        });
        self.iterators.push(iterator.unwrap_or(self.function.vars.next_idx()));
        inside(self);
        self.iterators.pop();
        self.loops.pop();
        self.guards.truncate(guards);
    }

    fn branch(&mut self, branch: &If, domain: &Set) {
        let test = self.resolved(&branch.test);
        let arms = self.arms(&test, domain);
        if arms[0].1.is_some() {
            for place in assigned_by_both(branch) {
                self.add(Action::Kill, place, domain);
            }
        }
        for (body, (domain, guard)) in [&branch.then, &branch.otherwise].into_iter().zip(arms) {
            self.under(guard, |this| this.block(body, &domain));
        }
    }

    /// Where a test may be true and where it may be false, each with a guard unless that is exact.
    fn arms(&mut self, test: &Expr, domain: &Set) -> [(Set, Option<Guard>); 2] {
        let exact = [true, false]
            .map(|value| restricted(domain, self.translate(|read| read.condition(test, value))));
        if let [Some(then), Some(otherwise)] = exact {
            return [(then, None), (otherwise, None)];
        }
        let (id, depth) = (self.next_serial(), self.loops.len());
        [true, false].map(|outcome| {
            let known = self.translate(|read| read.implied_by(test, outcome));
            (domain.intersect(&known.into()), Some(Guard { id, outcome, depth }))
        })
    }

    fn under(&mut self, guard: Option<Guard>, inside: impl FnOnce(&mut Self)) {
        let outer = self.guards.len();
        self.guards.extend(guard);
        inside(self);
        self.guards.truncate(outer);
    }

    fn expr(&mut self, expr: &Expr, domain: &Set) {
        let (test, lazy) = match expr {
            Expr::Select(test, a, b) => (test, [Some(a), Some(b)]),
            Expr::Binary(BinaryOp::And, test, rest) => (test, [Some(rest), None]),
            Expr::Binary(BinaryOp::Or, test, rest) => (test, [None, Some(rest)]),
            _ => return self.eager_expr(expr, domain),
        };
        if self.function.type_of(test).is_vector()
            || !lazy.iter().flatten().any(|arm| self.is_wanted_in(arm))
        {
            return self.eager_expr(expr, domain);
        }
        self.expr(test, domain);
        let test = self.resolved(test);
        for (arm, (domain, guard)) in lazy.into_iter().zip(self.arms(&test, domain)) {
            self.under(guard, |this| arm.into_iter().for_each(|arm| this.expr(arm, &domain)));
        }
    }

    fn eager_expr(&mut self, expr: &Expr, domain: &Set) {
        expr.operands().into_iter().for_each(|operand| self.expr(operand, domain));
        match expr {
            Expr::Load(place) => self.add(Action::Read, place, domain),
            Expr::Var(var) => self.add(Action::Read, &Access::new(*var, Vec::new()), domain),
            _ => {}
        }
    }

    fn add(&mut self, action: Action, place: &Access, domain: &Set) {
        if !(self.wanted)(place.var) {
            return;
        }
        let counter = self.occurrences.entry(place.var).or_default();
        let occurrence = *counter;
        *counter += usize::from(matches!(action, Action::Read | Action::Write));
        let position = self.next_serial();
        for (domain, subscripts) in self.cases(place, domain) {
            self.found.by_variable.entry(place.var).or_default().push(Site {
                action,
                place: place.clone(),
                occurrence,
                loops: self.loops.clone(),
                domain,
                subscripts,
                path: self.path.clone(),
                name: self.statement.0.clone(),
                span: self.statement.1,
                guards: self.guards.clone(),
                position,
            });
        }
    }

    /// The pieces on which each subscript has one form; an empty one for an access that never runs.
    fn cases(&mut self, place: &Access, domain: &Set) -> Vec<(Conj, Vec<Option<Aff>>)> {
        let mut cases =
            domain.pieces().iter().map(|piece| (piece.clone(), Vec::new())).collect_vec();
        if cases.is_empty() {
            cases.push((Conj::empty(), Vec::new()));
        }
        let spread = usize::from(place.lanes > 1) + usize::from(self.function.crosses_rows(place));
        for (dimension, subscript) in place.subscripts.iter().enumerate() {
            let is_spread = dimension + spread >= place.subscripts.len();
            let subscript = self.resolved(subscript);
            let value = self.translate(|read| read.value(&subscript)).filter(|_| !is_spread);
            let own = value.and_then(|value| value.cases());
            let own = match own.filter(|own| (1..=MOST_PIECES).contains(&(own.len() * cases.len())))
            {
                Some(own) => own.into_iter().map(|(piece, aff)| (piece, Some(aff))).collect(),
                None => vec![(Conj::universe(), None)],
            };
            cases = (cases.iter().cartesian_product(own))
                .map(|((conj, list), (piece, aff))| {
                    (conj.intersect(&piece), list.iter().cloned().chain([aff]).collect())
                })
                .collect();
        }
        cases
    }
}

/// The part of `domain` in `set`, if that is affine and has few enough pieces.
fn restricted(domain: &Set, set: Option<Set>) -> Option<Set> {
    Some(domain.intersect(&set?)).filter(|part| part.pieces().len() <= MOST_PIECES)
}

/// The places that are assigned whichever arm runs. Those of variables that an arm declares cannot be among them.
fn assigned_by_both(branch: &If) -> Vec<&Access> {
    fn assigned(block: &[Stmt]) -> Vec<&Access> {
        let places = block.iter().flat_map(|stmt| match &stmt.kind {
            StmtKind::If(inner) => assigned_by_both(inner),
            _ => stmt.target().into_iter().collect(),
        });
        places.unique().collect()
    }
    let otherwise = assigned(&branch.otherwise);
    assigned(&branch.then).into_iter().filter(|place| otherwise.contains(place)).collect()
}
