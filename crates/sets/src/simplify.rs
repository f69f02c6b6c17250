//! Shorter descriptions of a conjunction.

use crate::{Conj, Constraint, GaveUp, Solver, dense};

impl Solver {
    /// The same integer set, with every inequality that cannot be strict made an equality and no constraint that the
    /// others imply; [`Conj::empty`] if it is empty.
    pub fn simplify(&self, conj: &Conj) -> Result<Conj, GaveUp> {
        let strict = |constraint: &Constraint| Constraint::gt(constraint.expr(), 0);
        let inequalities = conj.constraints().iter().filter(|constraint| !constraint.is_equality());
        if !self.is_empty_with(conj, &inequalities.map(strict).collect::<Vec<_>>())? {
            return self.without_redundancy(conj);
        }
        if self.is_empty(conj)? {
            return Ok(Conj::empty());
        }
        let mut explicit = Conj::universe();
        for constraint in conj.constraints() {
            let is_tight =
                !constraint.is_equality() && self.is_empty_with(conj, &[strict(constraint)])?;
            explicit.add(if is_tight {
                Constraint::zero(constraint.expr().clone())
            } else {
                constraint.clone()
            });
        }
        self.without_redundancy(&explicit)
    }

    /// Those constraints of `conj`, as written, that are needed to describe it within `context`; [`Conj::empty`] if
    /// the two have no point in common. Given the choice, equalities and short constraints without floors stay.
    pub fn gist(&self, conj: &Conj, context: &Conj) -> Result<Conj, GaveUp> {
        Ok(dense::needed_constraints(self, conj, context)?
            .map_or_else(Conj::empty, |keep| conj.subset(&keep)))
    }

    pub(crate) fn without_redundancy(&self, conj: &Conj) -> Result<Conj, GaveUp> {
        self.gist(conj, &Conj::universe())
    }
}
