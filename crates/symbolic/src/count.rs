//! Counts the points of a set by summing one variable after another, as in Pugh, *Counting Solutions to Presburger
//! Formulas* (1994). Where a variable has several bounds on one side, the set is cut by which is the tightest.

use itertools::Itertools;
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Set, Solver, Var};

use crate::Poly;

/// Disjoint conditions on the parameters, each with a count. Elsewhere the count is zero.
pub type Cases = Vec<(Conj, Poly)>;

/// A constant set of at most this many points is enumerated if it cannot be summed.
const MOST_POINTS: u64 = 50_000_000;

/// How many values of `over` the disjoint pieces of `set` hold; `None` if that is not piecewise polynomial.
pub fn points(
    set: &Set,
    over: &[Var],
    context: &Conj,
    solver: &Solver,
) -> Result<Option<Cases>, GaveUp> {
    let mut terms = Vec::new();
    for piece in set.pieces() {
        match sum(piece.intersect(context), 1.into(), over, solver)? {
            Some(own) => terms.extend(own),
            None if piece.vars().iter().all(|var| over.contains(var)) => {
                let mut count = 0;
                Solver::new(MOST_POINTS).for_each_point(piece, over, &mut |_| count += 1)?;
                terms.push((context.clone(), count.into()));
            }
            None => return Ok(None),
        }
    }
    added_up(terms, context, solver).map(Some)
}

/// The same for one piece, without enumerating anything.
pub fn polynomial_points(
    piece: &Conj,
    over: &[Var],
    context: &Conj,
    solver: &Solver,
) -> Result<Option<Cases>, GaveUp> {
    sum(piece.intersect(context), 1.into(), over, solver)?
        .map(|terms| added_up(terms, context, solver))
        .transpose()
}

/// Terms whose conditions may overlap.
fn sum(domain: Conj, weight: Poly, over: &[Var], solver: &Solver) -> Result<Option<Cases>, GaveUp> {
    let domain = solver.simplify(&domain)?;
    let Some((&var, outer)) = over.split_last().filter(|_| !domain.plain_is_empty()) else {
        return Ok(Some(if domain.plain_is_empty() { Vec::new() } else { vec![(domain, weight)] }));
    };
    let (own, others): (Vec<_>, Vec<_>) =
        domain.constraints().iter().cloned().partition(|constraint| constraint.involves(var));
    let sides = own.iter().flat_map(Constraint::sides).collect_vec();
    let limits = |sign: i64| {
        sides
            .iter()
            .filter(|side| side.coefficient(var) == sign)
            .map(|side| Aff::from(var) - side * sign)
            .collect_vec()
    };
    let (lower, upper) = (limits(1), limits(-1));
    if lower.len() + upper.len() < sides.len() || lower.is_empty() || upper.is_empty() {
        return Ok(None);
    }
    let mut terms = Vec::new();
    for (first, last) in (0..lower.len()).cartesian_product(0..upper.len()) {
        let tightest = |limits: &[Aff], chosen: usize, sign: i64| {
            (0..limits.len())
                .map(|other| {
                    Constraint::ge(
                        (&limits[chosen] - &limits[other]) * sign,
                        i64::from(other < chosen),
                    )
                })
                .collect_vec()
        };
        let chamber = [
            others.clone(),
            tightest(&lower, first, 1),
            tightest(&upper, last, -1),
            vec![Constraint::le(&lower[first], &upper[last])],
        ]
        .concat();
        let (Some(first), Some(last)) =
            (Poly::from_aff(&lower[first]), Poly::from_aff(&upper[last]))
        else {
            return Ok(None);
        };
        let Some(own) =
            sum(chamber.into_iter().collect(), weight.sum(var, &first, &last), outer, solver)?
        else {
            return Ok(None);
        };
        terms.extend(own);
    }
    Ok(Some(terms))
}

fn added_up(terms: Cases, context: &Conj, solver: &Solver) -> Result<Cases, GaveUp> {
    let mut cases: Cases = Vec::new();
    for (when, count) in terms {
        let (mut fresh, mut next) = (Set::from(when.clone()), Vec::new());
        for (old, sum) in cases {
            let both = old.intersect(&when);
            next.extend((!solver.is_empty(&both)?).then(|| (both, sum.clone() + count.clone())));
            next.extend(
                solver
                    .subtract(&old.clone().into(), &when.clone().into())?
                    .into_pieces()
                    .into_iter()
                    .map(|piece| (piece, sum.clone())),
            );
            fresh = solver.subtract(&fresh, &old.into())?;
        }
        next.extend(fresh.into_pieces().into_iter().map(|piece| (piece, count.clone())));
        cases = next;
    }
    cases.into_iter().map(|(when, count)| Ok((solver.gist(&when, context)?, count))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_polynomials_agree_with_enumeration() {
        let (solver, over, size) = (Solver::default(), [0, 1, 2].map(Var), Var(3));
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut constraints = Vec::new();
            for (depth, &var) in over.iter().enumerate() {
                constraints.extend([Constraint::le(0, var), Constraint::lt(var, size)]);
                for &outer in &over[..depth] {
                    let bound = Aff::from(outer) + random.i64(-2..3);
                    constraints.extend(
                        [Constraint::le(var, bound.clone()), Constraint::le(bound, var)]
                            .into_iter()
                            .nth(random.usize(..3)),
                    );
                }
            }
            let set = Set::from(constraints.into_iter().collect::<Conj>());
            let cases = points(&set, &over, &Conj::default(), &solver)
                .expect("it is small")
                .expect("the slopes are 1");
            for limit in 0..8 {
                let inside = |point: &Vec<i64>| {
                    set.contains(&|var| {
                        over.iter().position(|&own| own == var).map_or(limit, |depth| point[depth])
                    })
                };
                let enumerated =
                    over.iter().map(|_| 0..limit).multi_cartesian_product().filter(inside).count();
                let applying = cases.iter().filter(|(when, _)| when.contains(&|_| limit));
                let counted: Option<i64> = applying
                    .map(|(_, count)| count.substitute(size, &limit.into()).as_constant())
                    .sum();
                assert_eq!(counted, Some(enumerated as i64), "seed {seed}, size {limit}");
            }
        }
    }
}
