//! Finds what a statement reads and writes, over-approximating whatever is not affine.

use itertools::Itertools;
use lxopt_ir::{Access, BinaryOp, Expr, Range, Stmt, StmtKind, VarId};
use lxopt_sets::{Aff, Conj, Constraint};

use crate::{Reference, Translator, vars};

/// A reference whose subscripts have more combinations of pieces than this counts as not affine.
const MOST_CASES: usize = 16;

/// The references of `stmt`, which stands where `outer` reads.
pub(crate) fn of_stmt(outer: &mut Translator, stmt: &Stmt) -> Vec<Reference> {
    let iterators = outer.iterators.to_vec();
    let mut finder = Finder { outer, iterators, declared: Vec::new(), found: Vec::new() };
    finder.stmt(stmt, &Guard { conj: Conj::universe(), is_exact: true });
    finder.found
}

/// A write to every element of `array`.
pub(crate) fn whole_array(outer: &mut Translator, array: VarId, ranges: &[Range]) -> Reference {
    let (mut guard, mut is_exact) = (Conj::universe(), true);
    let elements = (0..ranges.len())
        .map(|dimension| vars::iterator(outer.iterators.len() + dimension))
        .collect_vec();
    for (range, &element) in ranges.iter().zip(&elements) {
        match (outer.aff(&range.start), outer.aff(&range.past_end())) {
            (Some(start), Some(end)) => {
                guard.extend([Constraint::ge(element, start), Constraint::lt(element, end)])
            }
            _ => is_exact = false,
        }
    }
    let place = Access::new(array, ranges.iter().map(|range| range.start.clone()).collect());
    let subscripts = elements.into_iter().map(|element| Some(element.into())).collect();
    Reference { place, writes: true, subscripts, guard, is_exact, private_depth: 0 }
}

/// When a part of a statement is evaluated.
#[derive(Clone)]
struct Guard {
    conj: Conj,
    is_exact: bool,
}

struct Finder<'a, 'b> {
    outer: &'a mut Translator<'b>,
    iterators: Vec<VarId>,
    /// Variables that live only inside the statement.
    declared: Vec<VarId>,
    found: Vec<Reference>,
}

impl Finder<'_, '_> {
    fn read(&mut self) -> Translator<'_> {
        Translator {
            function: self.outer.function,
            symbols: self.outer.symbols,
            iterators: &self.iterators,
            varies: self.outer.varies,
        }
    }

    fn under(&mut self, guard: &Guard, test: &Expr, value: bool) -> Guard {
        let is_convex =
            self.read().condition(test, value).is_some_and(|set| set.pieces().len() <= 1);
        Guard {
            conj: guard.conj.intersect(&self.read().implied_by(test, value)),
            is_exact: guard.is_exact && is_convex,
        }
    }

    fn block(&mut self, block: &[Stmt], guard: &Guard) {
        block.iter().for_each(|stmt| self.stmt(stmt, guard));
    }

    fn stmt(&mut self, stmt: &Stmt, guard: &Guard) {
        if !matches!(stmt.kind, StmtKind::Directive(_)) {
            stmt.kind.exprs().into_iter().for_each(|expr| self.expr(expr, guard));
        }
        match &stmt.kind {
            StmtKind::Assign(lxopt_ir::Assign { target, .. }) | StmtKind::Post(target, _) => {
                self.add(target, true, guard)
            }
            StmtKind::Wait(flag, _) => self.add(flag, false, guard),
            StmtKind::Message(message) => {
                let anywhere = Guard { is_exact: false, ..guard.clone() };
                for (place, writes) in message.buffer().into_iter().cartesian_product([false, true])
                {
                    self.add(place, writes, &anywhere);
                    self.found.last_mut().into_iter().for_each(|last| last.subscripts.fill(None));
                }
            }
            StmtKind::Decl(decl) => self.declared.push(decl.var),
            StmtKind::For(counted) => {
                let iterator = vars::iterator(self.iterators.len());
                let is_convex = self
                    .read()
                    .iterations(counted, iterator)
                    .is_some_and(|set| set.pieces().len() == 1);
                let conj = guard.conj.intersect(&self.read().known_bounds(counted, iterator));
                self.iterators.push(counted.var);
                self.block(&counted.body, &Guard { conj, is_exact: guard.is_exact && is_convex });
                self.iterators.pop();
            }
            StmtKind::If(branch) => {
                for (arm, value) in [(&branch.then, true), (&branch.otherwise, false)] {
                    let inner = self.under(guard, &branch.test, value);
                    self.block(arm, &inner);
                }
            }
            StmtKind::While(repeated) => {
                self.block(&repeated.body, &Guard { is_exact: false, ..guard.clone() })
            }
            StmtKind::Block(body) => self.block(body, guard),
            StmtKind::Assume(_) | StmtKind::Directive(_) | StmtKind::Prefetch(_) => {}
        }
    }

    fn expr(&mut self, expr: &Expr, guard: &Guard) {
        let (test, arms) = match expr {
            Expr::Select(test, a, b) => (test, vec![(a, true), (b, false)]),
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), test, rest) => {
                (test, vec![(rest, *op == BinaryOp::And)])
            }
            _ => {
                expr.operands().into_iter().for_each(|operand| self.expr(operand, guard));
                match expr {
                    Expr::Load(access) => self.add(access, false, guard),
                    Expr::Var(var)
                        if (self.outer.varies)(*var) && !self.iterators.contains(var) =>
                    {
                        self.add(&Access::new(*var, Vec::new()), false, guard);
                    }
                    _ => {}
                }
                return;
            }
        };
        self.expr(test, guard);
        for (arm, value) in arms {
            let is_lazy = !self.outer.function.type_of(test).is_vector();
            let inner = if is_lazy { self.under(guard, test, value) } else { guard.clone() };
            self.expr(arm, &inner);
        }
    }

    fn add(&mut self, place: &Access, writes: bool, guard: &Guard) {
        if self.declared.contains(&place.var) {
            return;
        }
        let mut cases = vec![(guard.conj.clone(), Vec::new())];
        for subscript in &place.subscripts {
            let own = self
                .read()
                .value(subscript)
                .and_then(|value| value.cases())
                .filter(|own| own.len() * cases.len() <= MOST_CASES);
            let own = own.map_or(vec![(Conj::universe(), None)], |own| {
                own.into_iter().map(|(piece, aff)| (piece, Some(aff))).collect()
            });
            let extended = cases.iter().cartesian_product(&own);
            cases = extended
                .map(|((conj, list), (piece, aff))| {
                    (conj.intersect(piece), [list.as_slice(), std::slice::from_ref(aff)].concat())
                })
                .collect();
        }
        for (mut conj, mut subscripts) in cases {
            if self.outer.function.crosses_rows(place) {
                subscripts[place.subscripts.len() - 2..].fill(None);
            } else if let (2.., Some(Some(last))) = (place.lanes, subscripts.last_mut()) {
                let lane = vars::iterator(self.iterators.len());
                *last += Aff::from(lane);
                conj.extend([Constraint::ge(lane, 0), Constraint::lt(lane, place.lanes as i64)]);
            }
            let is_exact =
                guard.is_exact && place.mask.is_none() && subscripts.iter().all(Option::is_some);
            self.found.push(Reference {
                place: place.clone(),
                writes,
                subscripts,
                guard: conj,
                is_exact,
                private_depth: 0,
            });
        }
    }
}
