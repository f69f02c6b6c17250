//! The parameters of a model, and the way back from sets to expressions.

use indexmap::IndexSet;
use lxopt_ir::{BinaryOp, Expr, UnaryOp};
use lxopt_sets::{Aff, Atom, Conj, Constraint, Floor, Set, Var};

use crate::vars;

/// The `index` expressions that keep one value throughout a region: sizes, outer iterators, products of those.
#[derive(Clone, Debug, Default)]
pub struct Symbols(IndexSet<Expr>);

impl Symbols {
    /// The parameter that stands for `expr`.
    pub fn intern(&mut self, expr: &Expr) -> Var {
        vars::parameter(
            self.0.get_index_of(expr).unwrap_or_else(|| self.0.insert_full(expr.clone()).0),
        )
    }

    /// What a parameter stands for.
    pub fn get(&self, var: Var) -> Option<&Expr> {
        self.0.get_index(vars::parameter_number(var)?)
    }

    /// Each parameter with what it stands for.
    pub fn iter(&self) -> impl Iterator<Item = (Var, &Expr)> {
        self.0.iter().enumerate().map(|(number, expr)| (vars::parameter(number), expr))
    }

    /// `aff` as a programmer would write it. `other` gives the variables that are not parameters.
    ///
    /// # Panics
    /// If `aff` has overflowed, since no expression would be right.
    pub fn expr(&self, aff: &Aff, other: &impl Fn(Var) -> Expr) -> Expr {
        assert!(!aff.overflowed(), "an expression overflowed");
        let (rest, remainders) = split_remainders(aff);
        let division = |op, floor: &Floor| {
            Expr::binary(op, self.expr(&floor.numerator, other), floor.denominator.into())
        };
        let atoms = rest.terms().iter().map(|(atom, factor)| match atom {
            Atom::Var(var) => (self.get(*var).cloned().unwrap_or_else(|| other(*var)), *factor),
            Atom::Floor(floor) => (division(BinaryOp::FloorDiv, floor), *factor),
        });
        let remainders =
            remainders.iter().map(|(floor, factor)| (division(BinaryOp::Mod, floor), *factor));
        sum(atoms.chain(remainders).collect(), rest.constant_term())
    }

    /// `constraint` as a comparison, with its innermost variable alone on the left where it can be.
    pub fn comparison(&self, constraint: &Constraint, other: &impl Fn(Var) -> Expr) -> Expr {
        let aff = constraint.expr();
        let is_variable = |atom: &Atom| matches!(atom, Atom::Var(var) if !vars::is_parameter(*var));
        let subject = aff.terms().iter().rfind(|term| is_variable(&term.0)).or(aff.terms().first());
        let (left, factor) = match (split_remainders(aff).1.first(), subject) {
            (Some((floor, factor)), _) => (floor.numerator.modulo(floor.denominator), *factor),
            (None, Some((atom, factor))) => (Aff::from_atom(atom.clone()), *factor),
            (None, None) => return Expr::bool(constraint.truth() == Some(true)),
        };
        let left = left * factor.abs();
        let right = &left - aff * factor.signum();
        let (op, right) = match (constraint.is_equality(), factor > 0, right.constant_term()) {
            (true, ..) => (BinaryOp::Eq, right),
            (_, true, _) => (BinaryOp::Ge, right),
            (_, false, -1) if !right.terms().is_empty() => (BinaryOp::Lt, right + 1),
            (_, false, _) => (BinaryOp::Le, right),
        };
        Expr::binary(op, self.expr(&left, other), self.expr(&right, other))
    }

    /// The test for a conjunction.
    pub fn test(&self, conj: &Conj, other: &impl Fn(Var) -> Expr) -> Expr {
        let comparisons =
            conj.constraints().iter().map(|constraint| self.comparison(constraint, other));
        Expr::chain(BinaryOp::And, comparisons).unwrap_or(Expr::bool(true))
    }

    /// The test for a union.
    pub fn union_test(&self, set: &Set, other: &impl Fn(Var) -> Expr) -> Expr {
        Expr::chain(BinaryOp::Or, set.pieces().iter().map(|piece| self.test(piece, other)))
            .unwrap_or(Expr::bool(false))
    }
}

/// Takes each `m*(e - d*floor(e/d))` out of `aff`, as the floor and `m`.
fn split_remainders(aff: &Aff) -> (Aff, Vec<(Floor, i64)>) {
    let (mut rest, mut remainders) = (aff.clone(), Vec::new());
    for (atom, factor) in aff.terms() {
        let Atom::Floor(floor) = atom else { continue };
        let times = -factor / floor.denominator;
        let without = &rest - floor.numerator.modulo(floor.denominator) * times;
        let removes_all =
            without.terms().len() + floor.numerator.terms().len() < rest.terms().len();
        if factor % floor.denominator == 0 && removes_all && !without.overflowed() {
            rest = without;
            remainders.push(((**floor).clone(), times));
        }
    }
    (rest, remainders)
}

/// The sum of multiples, with what is added before what is subtracted.
fn sum(mut terms: Vec<(Expr, i64)>, mut constant: i64) -> Expr {
    terms.sort_by_key(|term| term.1 < 0);
    let mut total = None;
    if constant > 0 && terms.first().is_some_and(|term| term.1 < 0) {
        total = Some(Expr::index(std::mem::take(&mut constant)));
    }
    for (term, factor) in terms {
        total = Some(match (total, factor) {
            (None, -1) => Expr::unary(UnaryOp::Neg, term),
            (None, _) => Expr::index(factor) * term,
            (Some(total), i64::MIN | 0..) => {
                Expr::binary(BinaryOp::Add, total, Expr::index(factor) * term)
            }
            (Some(total), _) => Expr::binary(BinaryOp::Sub, total, Expr::index(-factor) * term),
        });
    }
    total.unwrap_or(0.into()) + constant
}
