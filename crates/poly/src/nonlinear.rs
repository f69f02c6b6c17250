//! The range test, for subscripts that are polynomials such as `i*n + j` or `i*(i + 1)/2 + j`.
//!
//! A loop carries no dependence if all that one iteration touches lies below all that the next one does, and the
//! later ones lie higher still; or likewise downwards.

use lxopt_ir::{Expr, VarId};
use lxopt_sets::{Conj, GaveUp, Solver, Var};
use lxopt_symbolic::{Atoms, Poly, extreme, is_non_negative};

use crate::{Model, Reference, StmtId, Symbols, vars};

/// Reads polynomials over the iterators of a nest and over what is invariant in it.
pub struct NestAtoms<'a> {
    /// The parameters so far; new ones are added.
    pub symbols: &'a mut Symbols,
    /// The iterators, outermost first.
    pub iterators: &'a [VarId],
    /// Whether another variable may change in the nest.
    pub varies: &'a dyn Fn(VarId) -> bool,
}

impl Atoms for NestAtoms<'_> {
    fn atom(&mut self, expr: &Expr) -> Option<Poly> {
        if let Some(depth) = self.iterators.iter().position(|&own| *expr == own.into()) {
            return Some(vars::iterator(depth).into());
        }
        let changes = |node: &Expr| {
            matches!(node, Expr::Load(_))
                || node
                    .named_var()
                    .is_some_and(|var| self.iterators.contains(&var) || (self.varies)(var))
        };
        (!expr.any(&changes)).then(|| self.symbols.intern(expr).into())
    }

    fn meaning(&self, var: Var) -> Expr {
        self.symbols.get(var).cloned().unwrap_or_else(|| self.iterators[var.0 as usize].into())
    }
}

impl Model {
    /// Whether the subscripts that are not affine prove that the loop at `depth` carries nothing between two references.
    pub(crate) fn are_ranges_apart(
        &self,
        ends: [(StmtId, &Reference); 2],
        depth: usize,
        solver: &Solver,
    ) -> Result<bool, GaveUp> {
        let mut symbols = None;
        let [(_, first), (_, second)] = ends;
        for dimension in (0..first.subscripts.len())
            .filter(|&own| first.subscripts[own].is_none() || second.subscripts[own].is_none())
        {
            let symbols = symbols.get_or_insert_with(|| self.symbols.clone());
            let [Some(earlier), Some(later)] = [
                self.reach(ends[0], dimension, depth, symbols, solver)?,
                self.reach(ends[1], dimension, depth, symbols, solver)?,
            ] else {
                continue;
            };
            let (iterator, step) = (
                vars::iterator(depth),
                self.loops[self.statements[ends[0].0].loops[depth]].step.signum(),
            );
            // The iterations between the two need not run either statement.
            let between =
                solver.hull(&[earlier.1, later.1], &self.context)?.intersect(&self.context);
            if between.constraints().iter().any(|own| own.expr().involves_in_floor(iterator)) {
                continue;
            }
            for (sense, far, near) in
                [(1, &earlier.0[1], &later.0[0]), (-1, &earlier.0[0], &later.0[1])]
            {
                let next = near.substitute(iterator, &(Poly::from(iterator) + step.into()));
                let holds = |lead: Poly, least: i64| {
                    is_non_negative(&(lead * sense.into() - least.into()), &between, solver)
                };
                if holds(next.clone() - far.clone(), 1)? && holds(next - near.clone(), 0)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The least and the greatest value of a subscript in one iteration of the loop at `depth`, and those iterations.
    fn reach(
        &self,
        (id, reference): (StmtId, &Reference),
        dimension: usize,
        depth: usize,
        symbols: &mut Symbols,
        solver: &Solver,
    ) -> Result<Option<([Poly; 2], Conj)>, GaveUp> {
        let (statement, varies) =
            (&self.statements[id], |var| self.varying.binary_search(&var).is_ok());
        let subscript = NestAtoms { symbols, iterators: &self.iterator_vars(id), varies: &varies }
            .poly(&reference.place.subscripts[dimension]);
        // The first value of a local array stands for all its elements.
        let (Some(subscript), [domain], 1, false) =
            (subscript, statement.domain.pieces(), reference.place.lanes, statement.initializes)
        else {
            return Ok(None);
        };
        let (mut ends, mut domain) =
            ([subscript.clone(), subscript], domain.intersect(&self.context));
        for inner in (depth + 1..statement.depth()).rev().map(vars::iterator) {
            for (end, sense) in ends.iter_mut().zip([-1, 1]) {
                let Some(bound) = extreme(end, inner, sense, &domain, solver)? else {
                    return Ok(None);
                };
                *end = bound;
            }
            domain = solver.shadow(&domain, &[inner])?;
        }
        Ok(Some((ends, domain)))
    }
}
