//! What the equalities of a set say about single variables.

use crate::elimination::Elimination;
use crate::{Aff, Conj, Constraint, GaveUp, Solver, Var, gcd};

impl Solver {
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
