//! Lists the accesses and requirements of a function, each with the iterations that reach it.

use std::rc::Rc;

use indexmap::IndexMap;
use lxopt_ir::{
    Access, BinaryOp, Expr, Function, Loop, Role, Span, Stmt, StmtKind, Type, UnaryOp, VarId,
};
use lxopt_poly::{Symbols, Translator, vars};
use lxopt_sets::{Conj, Constraint, Set};

/// Beyond this many pieces a test is left out of a domain.
const MOST_PIECES: usize = 8;

/// The iterations that may reach a place.
#[derive(Clone)]
pub(crate) struct Domain {
    /// The loops' iterators and the `index` constants that are declared in the function.
    pub(crate) iterators: Vec<VarId>,
    pub(crate) points: Set,
    /// Whether every point does reach it.
    pub(crate) is_exact: bool,
}

/// What stands at a site.
pub(crate) enum Use<'a> {
    Access { access: &'a Access, writes: bool },
    Requirement { value: &'a Expr, least: &'a Expr, most: &'a Expr },
}

pub(crate) struct Site<'a> {
    pub(crate) what: Use<'a>,
    pub(crate) domain: Rc<Domain>,
    pub(crate) span: Span,
}

/// Reads the expressions of one function in terms of its arguments.
pub(crate) struct Reader<'a> {
    pub(crate) function: &'a Function,
    pub(crate) symbols: Symbols,
    /// The value of each `index` local that is never assigned.
    pub(crate) definitions: IndexMap<VarId, &'a Expr>,
    assigned: Vec<bool>,
    sites: Vec<Site<'a>>,
}

impl<'a> Reader<'a> {
    pub(crate) fn read(function: &'a Function) -> (Self, Vec<Site<'a>>) {
        let mut reader = Self {
            function,
            symbols: Symbols::default(),
            definitions: IndexMap::new(),
            assigned: function.assigned().raw,
            sites: Vec::new(),
        };
        let everywhere = Domain { iterators: Vec::new(), points: Set::universe(), is_exact: true };
        reader.block(&function.body, Rc::new(everywhere));
        let sites = std::mem::take(&mut reader.sites);
        (reader, sites)
    }

    pub(crate) fn translate<T>(
        &mut self,
        iterators: &[VarId],
        read: impl FnOnce(&mut Translator) -> T,
    ) -> T {
        let (function, assigned) = (self.function, &self.assigned);
        let varies = |var: VarId| function.vars[var].role != Role::Param || assigned[var.index()];
        read(&mut Translator { function, symbols: &mut self.symbols, iterators, varies: &varies })
    }

    fn block(&mut self, block: &'a [Stmt], mut domain: Rc<Domain>) {
        for stmt in block {
            self.stmt(stmt, &domain);
            if let StmtKind::Decl(decl) = &stmt.kind
                && let Some(value) = &decl.init
                && self.function.vars[decl.var].ty == Type::INDEX
                && !self.assigned[decl.var.index()]
            {
                domain = self.with_constant(&domain, decl.var, value);
            }
        }
    }

    fn stmt(&mut self, stmt: &'a Stmt, domain: &Rc<Domain>) {
        for expr in stmt.kind.exprs() {
            self.expr(expr, domain, stmt.span);
        }
        if let Some(access) = stmt.target() {
            self.add(Use::Access { access, writes: true }, domain, stmt.span);
        }
        match &stmt.kind {
            StmtKind::For(counted) => {
                let inside = self.within_loop(domain, counted);
                self.block(&counted.body, inside);
            }
            StmtKind::If(branch) => {
                for (arm, wanted) in [(&branch.then, true), (&branch.otherwise, false)] {
                    let inside = self.under_test(domain, &branch.test, wanted);
                    self.block(arm, inside);
                }
            }
            StmtKind::While(turns) => {
                self.block(
                    &turns.body,
                    Rc::new(Domain { is_exact: false, ..Domain::clone(domain) }),
                );
            }
            StmtKind::Block(inner) => self.block(inner, domain.clone()),
            StmtKind::Assume(test) if stmt.attrs.has(crate::REQUIRED) => {
                let sides: Vec<_> = test.operands().into_iter().map(Expr::operands).collect();
                let what =
                    Use::Requirement { value: sides[0][0], least: sides[0][1], most: sides[1][1] };
                self.add(what, domain, stmt.span);
            }
            _ => {}
        }
    }

    fn expr(&mut self, expr: &'a Expr, domain: &Rc<Domain>, span: Span) {
        let (test, arms) = match expr {
            _ if !expr.has_load() => return,
            Expr::Select(test, a, b) => (test, vec![(a, true), (b, false)]),
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), test, rest) => {
                (test, vec![(rest, *op == BinaryOp::And)])
            }
            _ => {
                if let Expr::Load(access) = expr {
                    self.add(Use::Access { access, writes: false }, domain, span);
                }
                return expr
                    .operands()
                    .into_iter()
                    .for_each(|operand| self.expr(operand, domain, span));
            }
        };
        self.expr(test, domain, span);
        for (arm, wanted) in arms {
            let inside = self.under_test(domain, test, wanted);
            self.expr(arm, &inside, span);
        }
    }

    fn add(&mut self, what: Use<'a>, domain: &Rc<Domain>, span: Span) {
        self.sites.push(Site { what, domain: domain.clone(), span });
    }

    /// A constant acts as an iterator that takes one value, so that tests on it bound it.
    fn with_constant(&mut self, outer: &Domain, var: VarId, value: &'a Expr) -> Rc<Domain> {
        self.definitions.insert(var, value);
        let own = vars::iterator(outer.iterators.len());
        let equation = self.translate(&outer.iterators, |translator| translator.aff(value));
        let equation: Conj =
            equation.map(|value| Constraint::equal(own, value)).into_iter().collect();
        Rc::new(Domain {
            iterators: [&outer.iterators[..], &[var]].concat(),
            points: outer.points.intersect(&equation.into()),
            is_exact: outer.is_exact,
        })
    }

    fn within_loop(&mut self, outer: &Domain, counted: &Loop) -> Rc<Domain> {
        let own = vars::iterator(outer.iterators.len());
        let mut inside = self.translate(&outer.iterators, |translator| {
            let exact = translator.iterations(counted, own);
            narrowed(outer, exact, || translator.known_bounds(counted, own))
        });
        inside.iterators.push(counted.var);
        Rc::new(inside)
    }

    fn under_test(&mut self, outer: &Domain, test: &Expr, wanted: bool) -> Rc<Domain> {
        let mut inside = self.translate(&outer.iterators, |translator| {
            let test = with_invariants_as_parameters(test, translator);
            let exact = translator.condition(&test, wanted);
            narrowed(outer, exact, || translator.implied_by(&test, wanted))
        });
        inside.is_exact &= !self.definitions.keys().any(|&constant| test.mentions(constant));
        Rc::new(inside)
    }
}

fn narrowed(outer: &Domain, exact: Option<Set>, rough: impl FnOnce() -> Conj) -> Domain {
    let exact = exact.map(|exact| outer.points.intersect(&exact));
    let exact = exact.filter(|points| points.pieces().len() <= MOST_PIECES);
    Domain {
        iterators: outer.iterators.clone(),
        is_exact: outer.is_exact && exact.is_some(),
        points: exact.unwrap_or_else(|| outer.points.intersect(&rough().into())),
    }
}

/// Turns a test such as `beta == 0.0` into a comparison of a parameter.
fn with_invariants_as_parameters(test: &Expr, translator: &mut Translator) -> Expr {
    match test {
        Expr::Unary(UnaryOp::Not, _) | Expr::Binary(BinaryOp::And | BinaryOp::Or, ..) => {
            let mut test = test.clone();
            for operand in test.operands_mut() {
                *operand = with_invariants_as_parameters(operand, translator);
            }
            test
        }
        _ if translator.is_invariant(test) && translator.condition(test, true).is_none() => {
            Expr::binary(BinaryOp::Ge, Expr::select(test.clone(), 1.into(), 0.into()), 1.into())
        }
        _ => test.clone(),
    }
}
