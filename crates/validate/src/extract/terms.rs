//! One lane of an expression as a [`Term`], in as many cases as it needs.

use lxopt_ir::{Access, Expr};
use lxopt_sets::{Aff, Conj, Constraint};

use super::Builder;
use crate::integers::by_lane;
use crate::model::{Cell, Operator, Term};
use crate::piecewise::{Cases, Int, Test, combinations};
use crate::tree::Node;
use crate::{Doubt, Proof};

impl Builder<'_, '_> {
    pub(super) fn term(
        &self,
        node: &Node,
        expr: &Expr,
        lane: &Aff,
        domain: &Conj,
    ) -> Proof<Cases<Term>> {
        if let Some(value) = self.integers.int(expr, lane, domain) {
            return Ok(mapped(value.cases(self.integers.solver, domain)?, Term::Int));
        }
        let type_of = |part: &Expr| self.integers.table.function.type_of(part);
        if let Some(value) = self.integers.congruent(expr, lane, domain) {
            let wrap =
                |own| Term::Apply(Operator::Cast(type_of(expr).scalar), vec![Term::Int(own)]);
            return Ok(mapped(value.cases(self.integers.solver, domain)?, wrap));
        }
        let operator = match expr {
            Expr::Float(bits, ty) => return Ok(vec![(domain.clone(), Term::Bits(*bits, *ty))]),
            Expr::Int(bits, ty) => {
                return Ok(vec![(domain.clone(), Term::Bits(*bits as u64, *ty))]);
            }
            Expr::Var(var) => return self.read(node, &Access::new(*var, Vec::new()), lane, domain),
            Expr::Load(place) => return self.read(node, place, lane, domain),
            Expr::Splat(_, operand) => return self.term(node, operand, &0.into(), domain),
            Expr::Lane(vector, at) => return self.term(node, vector, &(*at as i64).into(), domain),
            Expr::Vector(lanes) => return self.listed(node, lanes, lane, domain),
            Expr::Shuffle(a, b, picks) => return self.shuffled(node, [a, b], picks, lane, domain),
            Expr::Select(test, a, b) => match self.integers.test(test, lane, domain) {
                Some(test) => return self.chosen(node, &test, [(a, lane), (b, lane)], domain),
                None => Operator::Select,
            },
            Expr::Unary(op, operand) => Operator::Unary(*op, type_of(operand).scalar),
            Expr::Binary(op, left, _) => Operator::Binary(*op, type_of(left).scalar),
            Expr::Math(function, _) => Operator::Math(*function, type_of(expr).scalar),
            Expr::Cast(ty, _) => Operator::Cast(*ty),
            Expr::Call(name, ..) => Operator::Call(name.clone()),
            Expr::Address(_) | Expr::Threads | Expr::Rank | Expr::Ranks => {
                return Err(Doubt::beyond(node.span, "an address that changes within the loops"));
            }
        };
        let operands = combinations(domain, expr.operands(), |operand, piece| {
            self.term(node, operand, lane, piece)
        })?;
        Ok(mapped(operands, |operands| Term::Apply(operator.clone(), operands)))
    }

    /// Whether the lane is accessed.
    pub(super) fn mask(
        &self,
        node: &Node,
        place: &Access,
        lane: &Aff,
        domain: &Conj,
    ) -> Proof<Cases<Term>> {
        match &place.mask {
            Some(mask) => self.term(node, mask, lane, domain),
            None => Ok(vec![(domain.clone(), Term::Int(1.into()))]),
        }
    }

    pub(super) fn cell(
        &self,
        node: &Node,
        access: &Access,
        lane: &Aff,
        domain: &Conj,
    ) -> Proof<Cases<Cell>> {
        let (place, copy) = self.storage(access.var);
        let mut cells = Vec::new();
        let of = |own: &&Expr, piece: &Conj| self.term(node, own, &0.into(), piece);
        for (piece, own) in combinations(domain, &access.subscripts, of)? {
            let mut subscripts: Vec<_> = copy.iter().cloned().map(Term::Int).chain(own).collect();
            if self.integers.table.function.vars[access.var].ty.is_vector() {
                subscripts.push(Term::Int(lane.clone()));
            } else if access.lanes > 1 {
                let Some(Term::Int(last)) = subscripts.last_mut() else {
                    return Err(Doubt::beyond(node.span, "a vector whose place is not affine"));
                };
                *last += lane;
            }
            cells.push((piece, Cell { place, subscripts }));
        }
        Ok(cells)
    }

    fn read(&self, node: &Node, place: &Access, lane: &Aff, domain: &Conj) -> Proof<Cases<Term>> {
        let zero = Term::zero(self.integers.table.function.vars[place.var].ty.scalar);
        let mut cases = Vec::new();
        for (piece, mask) in self.mask(node, place, lane, domain)? {
            let cells = self.cell(node, place, lane, &piece)?;
            cases.extend(mapped(cells, |cell| Term::choice(&mask, Term::Read(cell), zero.clone())));
        }
        Ok(cases)
    }

    fn chosen(
        &self,
        node: &Node,
        test: &Test,
        [then, otherwise]: [(&Expr, &Aff); 2],
        domain: &Conj,
    ) -> Proof<Cases<Term>> {
        let mut cases = Vec::new();
        for (piece, is_true) in test.cases(self.integers.solver, domain)? {
            let (arm, lane) = if is_true { then } else { otherwise };
            cases.extend(self.term(node, arm, lane, &piece)?);
        }
        Ok(cases)
    }

    fn listed(&self, node: &Node, lanes: &[Expr], lane: &Aff, domain: &Conj) -> Proof<Cases<Term>> {
        let mut cases = Vec::new();
        for (at, scalar) in (0..).zip(lanes) {
            let piece = domain.with(Constraint::equal(lane, at));
            if !self.integers.solver.is_empty(&piece)? {
                cases.extend(self.term(node, scalar, &0.into(), &piece)?);
            }
        }
        Ok(cases)
    }

    fn shuffled(
        &self,
        node: &Node,
        [a, b]: [&Expr; 2],
        picks: &[usize],
        lane: &Aff,
        domain: &Conj,
    ) -> Proof<Cases<Term>> {
        let width = self.integers.table.function.type_of(a).lanes as i64;
        let picked = by_lane(picks.iter().map(|&pick| Int::from(pick as i64)).collect(), lane);
        let mut cases = Vec::new();
        for (piece, pick) in picked.cases(self.integers.solver, domain)? {
            let is_first = Test::Atom(Constraint::lt(&pick, width));
            cases.extend(self.chosen(
                node,
                &is_first,
                [(a, &pick), (b, &(&pick - width))],
                &piece,
            )?);
        }
        Ok(cases)
    }
}

impl Term {
    /// `test ? a : b`.
    pub(super) fn choice(test: &Term, a: Term, b: Term) -> Term {
        match test {
            Term::Int(truth) if *truth == Aff::from(1) => a,
            Term::Int(truth) if *truth == Aff::from(0) => b,
            _ => Term::Apply(Operator::Select, vec![test.clone(), a, b]),
        }
    }
}

fn mapped<A, B>(cases: Cases<A>, change: impl Fn(A) -> B) -> Cases<B> {
    cases.into_iter().map(|(piece, value)| (piece, change(value))).collect()
}
