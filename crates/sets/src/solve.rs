//! What the equalities of a set say about single variables.

use crate::elimination::{Elimination, least_residues};
use crate::{Aff, Conj, Constraint, GaveUp, Solver, Var, gcd};

/// A congruence `var = offset (mod step)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stride {
    /// At least 1.
    pub step: i64,
    /// An expression of the outer variables.
    pub offset: Aff,
}

impl Solver {
    /// The largest step with which the equalities and divisibility constraints let `var` move while `outer` is fixed.
    /// The step is 1, with offset 0, when they say nothing and when they leave `var` just one value.
    pub fn stride(&self, conj: &Conj, var: Var, outer: &[Var]) -> Result<Stride, GaveUp> {
        conj.check()?;
        let mut equalities = conj.clone();
        equalities.extract(|constraint| !constraint.is_equality());
        let mut unknowns = equalities.vars();
        unknowns.retain(|other| *other != var && !outer.contains(other));
        unknowns.push(var);
        let solved = Elimination::solved(self, &equalities, &unknowns, vec![var.into()])?;
        let value = &solved.tracked[0];
        let step = solved.unknown_terms(value).fold(0, |step, term| gcd(step, term.1)).max(1);
        Ok(Stride { step, offset: least_residues(value, step) })
    }

    /// Each unknown as a function of the other variables, where equalities or pairs of bounds
    /// `e <= d*x <= e + d - 1` determine it. The functions agree with the unknowns at the points of the set.
    pub fn solve_for(&self, conj: &Conj, unknowns: &[Var]) -> Result<Vec<Option<Aff>>, GaveUp> {
        let mut solved = Elimination::solved(
            self,
            conj,
            unknowns,
            unknowns.iter().map(|&var| var.into()).collect(),
        )?;
        let is_known =
            |solved: &Elimination, value: &Aff| solved.unknown_terms(value).next().is_none();
        while !solved.tracked.iter().all(|value| is_known(&solved, value)) {
            let Some(equality) = pinned_by_bounds(&solved) else { break };
            solved.conj.add(equality);
            solved.solve_equalities(self)?;
        }
        Ok(solved
            .tracked
            .iter()
            .map(|value| is_known(&solved, value).then(|| value.clone()))
            .collect())
    }
}

/// From `0 <= e - d*y <= width < d`, with `y` a combination of unknowns, the equality `y = floor(e/d)`.
fn pinned_by_bounds(system: &Elimination) -> Option<Constraint> {
    system.ranges().find_map(|(expr, width)| {
        let divisor = system.unknown_terms(expr).fold(0, |divisor, term| gcd(divisor, term.1));
        // Either bound of the pair would do; this one gives `floor(i/4)` and not `-floor((3 - i)/4)`.
        let is_upper = system.unknown_terms(expr).next()?.1 < 0;
        (is_upper && width < divisor).then(|| Constraint::zero(expr.floor_div(divisor)))
    })
}
