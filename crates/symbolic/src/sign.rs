//! Proves signs by monotonicity, after Blume and Eigenmann, *The Range Test* (1994).
//!
//! A polynomial that grows with a variable is least at that variable's lower bound, and whether it grows is the sign
//! of its difference, which has a lower degree. What is linear goes to the solver. `i*n - i` is not negative for
//! `i >= 0` and `n >= 1`: its difference in `i` is `n - 1`, and at `i = 0` it is 0.

use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Solver, Var};

use crate::Poly;

/// Whether `poly` is proved not to be negative on `domain`. False proves nothing.
pub fn is_non_negative(poly: &Poly, domain: &Conj, solver: &Solver) -> Result<bool, GaveUp> {
    if let Some(linear) = poly.linear_numerator() {
        return solver.implies(domain, &Constraint::non_negative(linear));
    }
    let Some(&var) = poly.vars().first() else { return Ok(false) };
    match extreme(poly, var, -1, domain, solver)? {
        Some(least) => is_non_negative(&least, &solver.shadow(domain, &[var])?, solver),
        None => Ok(false),
    }
}

/// A polynomial without `var` that is no greater (for a `sense` of -1) or no less (for 1) than `poly` on `domain`.
pub fn extreme(
    poly: &Poly,
    var: Var,
    sense: i64,
    domain: &Conj,
    solver: &Solver,
) -> Result<Option<Poly>, GaveUp> {
    if poly.degree_in(var) == 0 {
        return Ok(Some(poly.clone()));
    }
    // Between a value of the variable and its bound, only the bounds are sure to hold, and what they imply without it.
    let is_bound = |side: &Aff| side.coefficient(var).abs() == 1 && !side.has_floor();
    let sides: Vec<_> =
        domain.constraints().iter().flat_map(Constraint::sides).filter(is_bound).collect();
    let around = solver.shadow(domain, &[var])?;
    for bound in &sides {
        let inward = bound.coefficient(var);
        let mut way = around.with(Constraint::non_negative(bound.clone()));
        way.extend(
            sides
                .iter()
                .filter(|side| side.coefficient(var) != inward)
                .cloned()
                .map(Constraint::non_negative),
        );
        let step_inward = poly.substitute(var, &(Poly::from(var) + inward.into())) - poly.clone();
        if is_non_negative(&(step_inward * (-sense).into()), &way, solver)? {
            return Ok(Poly::from_aff(&(Aff::from(var) - bound * inward))
                .map(|limit| poly.substitute(var, &limit)));
        }
    }
    Ok(None)
}
