//! The decision procedures, on dense rows of numbers.
//!
//! A row `[c, a1, .., an]` stands for `c + a1*x1 + .. + an*xn`. Every algorithm is generic over [`Number`], runs on
//! machine words first, and starts again on big integers if one overflows.

mod layout;
mod number;
mod presolve;
mod redundancy;
mod search;
mod slices;
mod system;
mod tableau;

use dashu_int::IBig;

use crate::{Aff, Conj, Constraint, GaveUp, Solver};
use layout::Layout;
pub(crate) use number::{Number, add_multiple};

type Outcome<T> = Result<T, GaveUp>;

/// The result of a search for a least point.
pub(crate) enum Optimum<N> {
    Empty,
    Unbounded,
    /// The values of the tracked expressions at the point.
    At(Vec<N>),
}

/// Finds an integer point of all `constraints` that lexicographically minimizes the first `objectives` of `tracked`.
pub(crate) fn optimize(
    solver: &Solver,
    constraints: [&[Constraint]; 2],
    tracked: &[Aff],
    objectives: usize,
) -> Outcome<Optimum<i64>> {
    let all = || constraints[0].iter().chain(constraints[1]);
    let layout = Layout::new(all().map(Constraint::expr).chain(tracked))?;
    match layout
        .system::<i64>(constraints, tracked)
        .and_then(|system| search::optimize(solver, system, objectives))
    {
        Err(GaveUp::TooLarge) => {}
        result => return result,
    }
    Ok(match search::optimize(solver, layout.system::<IBig>(constraints, tracked)?, objectives)? {
        Optimum::Empty => Optimum::Empty,
        Optimum::Unbounded => Optimum::Unbounded,
        Optimum::At(values) => {
            Optimum::At(values.iter().map(Number::narrow).collect::<Outcome<_>>()?)
        }
    })
}

/// Which constraints of `conj` are needed within `context`; `None` if the two have no common point.
pub(crate) fn needed_constraints(
    solver: &Solver,
    conj: &Conj,
    context: &Conj,
) -> Outcome<Option<Vec<bool>>> {
    let layout =
        Layout::new(context.constraints().iter().chain(conj.constraints()).map(Constraint::expr))?;
    match redundancy::needed::<i64>(solver, &layout, conj, context) {
        Err(GaveUp::TooLarge) => redundancy::needed::<IBig>(solver, &layout, conj, context),
        result => result,
    }
}
