//! Builds the model of a region.

use std::collections::HashMap;

use lxopt_ir::{Decl, Dim, Expr, Function, Loop, Range, Stmt, StmtKind, Type, VarId, attr, walk};
use lxopt_sets::{Conj, Set};

use crate::{
    Local, LoopId, LoopInfo, Model, Region, Scope, Statement, Translator, references, vars,
};

/// Beyond this many pieces in its domain a statement is left inside its loop or test.
const MOST_DOMAIN_PIECES: usize = 32;
/// Loops deeper than this are left inside one statement, which bounds the size of the solver's problems.
const MOST_LOOPS: usize = 16;
/// An `index` constant whose definition is deeper than this stays a variable, so substitution cannot blow up.
const DEEPEST_DEFINITION: usize = 10;

impl Model {
    /// The model of a region.
    pub fn of(region: &Region) -> Self {
        Self::new(region.function, region.scope, &region.body)
    }

    /// The model of any neighbouring statements.
    pub fn new(function: &Function, scope: &Scope, body: &[Stmt]) -> Self {
        let mut varying = Vec::new();
        let mut is_preamble = Vec::new();
        for stmt in body {
            is_preamble
                .push(scope.is_hoistable(stmt) && !varying.iter().any(|&var| stmt.mentions(var)));
            if is_preamble.last() == Some(&true) {
                continue;
            }
            varying.extend(stmt.changed());
        }
        varying.sort();
        varying.dedup();
        let model = Self { varying, ..Self::default() };
        let (loops, iterators, definitions) = Default::default();
        let mut extractor = Extractor {
            function,
            scope,
            model,
            loops,
            iterators,
            position: vec![0],
            ordinal: 0,
            definitions,
        };
        for (stmt, is_preamble) in body.iter().zip(is_preamble) {
            if is_preamble {
                extractor.ordinal += 1;
                extractor.model.preamble.push(stmt.clone());
            } else {
                extractor.stmt(stmt, &Set::universe());
            }
        }
        extractor.add_context();
        extractor.model
    }

    /// The ordinals of the compound statements of `body` that have loops or tuples inside them.
    pub(crate) fn nests_out_of_sight(
        function: &Function,
        scope: &Scope,
        body: &[Stmt],
    ) -> Vec<usize> {
        let has_loops = |stmt: &Stmt| {
            stmt.kind.blocks().into_iter().flatten().any(|inner| {
                inner.any(&|inner| inner.as_loop().is_some() || inner.attrs.has(attr::SCHEDULE))
            })
        };
        if !body.iter().any(has_loops) {
            return Vec::new();
        }
        let statements = Self::new(function, scope, body).statements.into_iter();
        statements
            .filter(|statement| has_loops(&statement.stmt))
            .map(|statement| statement.ordinal)
            .collect()
    }

    /// The constraints that `scope` puts on the parameters so far, and on the parameters that those bring in.
    pub fn known_in(function: &Function, scope: &Scope, symbols: &mut crate::Symbols) -> Conj {
        let varies = |var| !scope.is_constant(var);
        let mut translator = Translator { function, symbols, iterators: &[], varies: &varies };
        let mut known = Conj::universe();
        for counted in scope.loops.iter().filter_map(Stmt::as_loop) {
            let iterator = translator.symbols.intern(&counted.var.into());
            known = known.intersect(&translator.known_bounds(counted, iterator));
        }
        let is_relevant = |test: &Expr, symbols: &crate::Symbols| {
            symbols.iter().any(|(_, symbol)| {
                symbol.any(&|node| matches!(node, Expr::Var(var) if test.mentions(*var)))
            })
        };
        for (test, value) in scope.facts.iter().rev() {
            if is_relevant(test, translator.symbols) {
                known = known.intersect(&translator.implied_by(test, *value));
            }
        }
        known
    }
}

struct Extractor<'a> {
    function: &'a Function,
    scope: &'a Scope,
    model: Model,
    loops: Vec<LoopId>,
    iterators: Vec<VarId>,
    position: Vec<i64>,
    ordinal: usize,
    /// The `index` constants that are replaced by their affine definitions.
    definitions: HashMap<VarId, Expr>,
}

impl Extractor<'_> {
    fn translate<T>(&mut self, read: impl FnOnce(&mut Translator) -> T) -> T {
        let varies = |var| self.model.varying.binary_search(&var).is_ok();
        read(&mut Translator {
            function: self.function,
            symbols: &mut self.model.symbols,
            iterators: &self.iterators,
            varies: &varies,
        })
    }

    fn resolved(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.substitute(&|var| self.definitions.get(&var).cloned());
        expr
    }

    fn add_context(&mut self) {
        let mut scope = std::borrow::Cow::Borrowed(self.scope);
        self.model.preamble.iter().for_each(|stmt| scope.to_mut().pass(stmt, self.function));
        self.model.context = Model::known_in(self.function, &scope, &mut self.model.symbols);
    }

    fn block(&mut self, block: &[Stmt], domain: &Set) {
        block.iter().for_each(|stmt| self.stmt(stmt, domain));
    }

    fn stmt(&mut self, stmt: &Stmt, domain: &Set) {
        let ordinal = self.ordinal;
        self.ordinal += 1;
        let is_seen_into = match &stmt.kind {
            StmtKind::Decl(decl) => return self.declaration(stmt, decl, domain, ordinal),
            StmtKind::Assume(_) => return,
            _ if stmt.attrs.has(attr::SCHEDULE)
                || stmt.attrs.has(attr::KEEP)
                || !self.may_dissolve(stmt) =>
            {
                false
            }
            StmtKind::For(counted) => self.affine_loop(stmt, counted, domain),
            StmtKind::If(branch) => {
                let test = self.resolved(&branch.test);
                let arms = [true, false].map(|value| {
                    restricted(domain, self.translate(|read| read.condition(&test, value)))
                });
                if let [Some(then), Some(otherwise)] = &arms {
                    self.block(&branch.then, then);
                    self.block(&branch.otherwise, otherwise);
                }
                arms.iter().all(Option::is_some)
            }
            StmtKind::Block(body) => {
                self.block(body, domain);
                true
            }
            _ => false,
        };
        if !is_seen_into {
            stmt.kind
                .blocks()
                .into_iter()
                .for_each(|block| walk(block, &mut |_| self.ordinal += 1));
            self.add(stmt.clone(), domain, ordinal, false);
        }
    }

    /// Whether the statements in `stmt` can be placed without it.
    fn may_dissolve(&self, stmt: &Stmt) -> bool {
        let is_pinned = |inner: &Stmt| match &inner.kind {
            StmtKind::Directive(_) => true,
            StmtKind::Decl(Decl { shape: Some(shape), .. }) => {
                let varies = |node: &Expr| {
                    node.named_var()
                        .is_some_and(|var| self.model.varying.binary_search(&var).is_ok())
                };
                shape.exprs().into_iter().any(|expr| self.resolved(expr).any(&varies))
            }
            _ => false,
        };
        !stmt.kind.blocks().into_iter().flatten().any(|inner| inner.any(&is_pinned))
    }

    fn affine_loop(&mut self, stmt: &Stmt, counted: &Loop, domain: &Set) -> bool {
        let range = Range {
            start: self.resolved(&counted.range.start),
            end: self.resolved(&counted.range.end),
            ..counted.range
        };
        let header = Loop { var: counted.var, range, step: counted.step.clone(), body: Vec::new() };
        let iterator = vars::iterator(self.loops.len());
        let inner = restricted(domain, self.translate(|read| read.iterations(&header, iterator)));
        let (Some(inner), Some(step), true) =
            (inner, counted.step.as_int(), self.loops.len() < MOST_LOOPS)
        else {
            return false;
        };
        let info = LoopInfo {
            var: counted.var,
            step,
            label: stmt.label.clone(),
            attrs: stmt.attrs.clone(),
            span: stmt.span,
        };
        self.loops.push(self.model.loops.push(info));
        self.iterators.push(counted.var);
        self.position.push(0);
        self.block(&counted.body, &inner);
        self.loops.pop();
        self.iterators.pop();
        self.position.pop();
        self.position[self.loops.len()] += 1;
        true
    }

    fn declaration(&mut self, stmt: &Stmt, decl: &Decl, domain: &Set, ordinal: usize) {
        let ty = self.function.vars[decl.var].ty;
        if let Some(init) =
            decl.init.as_ref().filter(|_| ty == Type::INDEX && self.scope.is_constant(decl.var))
        {
            let init = self.resolved(init);
            let is_in_loop = !self.loops.is_empty();
            if is_in_loop
                && init.depth() <= DEEPEST_DEFINITION
                && self.translate(|read| read.value(&init)).is_some()
            {
                self.definitions.insert(decl.var, init);
                return;
            }
        }
        let mut shape = decl.shape.clone();
        shape
            .iter_mut()
            .flat_map(|shape| shape.exprs_mut())
            .for_each(|expr| *expr = self.resolved(expr));
        self.model.locals.push(Local {
            var: decl.var,
            shape: shape.clone(),
            depth: self.loops.len(),
            span: stmt.span,
        });
        if stmt.attrs.has(attr::UNINIT) {
            return;
        }
        let kind = match shape {
            None => {
                Stmt::set(decl.var, decl.init.clone().unwrap_or(Expr::zero(ty)), stmt.span).kind
            }
            // The generator spells this out as loops, for which it can make iterators.
            Some(shape) => StmtKind::Decl(Decl { var: decl.var, shape: Some(shape), init: None }),
        };
        self.add(Stmt { kind, ..stmt.clone() }, domain, ordinal, true);
    }

    fn add(&mut self, mut stmt: Stmt, domain: &Set, ordinal: usize, initializes: bool) {
        if !self.definitions.is_empty() {
            stmt.substitute(&|var| self.definitions.get(&var).cloned());
        }
        let references = match &stmt.kind {
            StmtKind::Decl(Decl { var, shape: Some(shape), .. }) => {
                let ranges: Vec<_> = shape.dims.iter().filter_map(Dim::range).cloned().collect();
                vec![self.translate(|read| references::whole_array(read, *var, &ranges))]
            }
            _ => self.translate(|read| references::of_stmt(read, &stmt)),
        };
        let private_depth = |var| {
            self.model.locals.iter().rfind(|local| local.var == var).map_or(0, |local| local.depth)
        };
        let references = references
            .into_iter()
            .map(|own| crate::Reference { private_depth: private_depth(own.place.var), ..own });
        let statement = Statement {
            name: stmt
                .label
                .clone()
                .unwrap_or_else(|| format!("S{}", self.model.statements.len() + 1)),
            references: references.collect(),
            stmt,
            initializes,
            loops: self.loops.clone(),
            domain: domain.clone(),
            position: self.position.clone(),
            ordinal,
        };
        self.model.statements.push(statement);
        self.position[self.loops.len()] += 1;
    }
}

/// The part of `domain` in `set`, if that is affine and has few enough pieces.
fn restricted(domain: &Set, set: Option<Set>) -> Option<Set> {
    let pieces: Vec<_> = domain
        .intersect(&set?)
        .into_pieces()
        .into_iter()
        .filter(|piece| !piece.plain_is_empty())
        .collect();
    (pieces.len() <= MOST_DOMAIN_PIECES).then(|| pieces.into_iter().collect())
}
