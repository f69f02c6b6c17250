//! Queries that eliminate some variables or solve for them.

use fastrand::Rng;
use lxopt_sets::{Aff, Conj, Constraint, Var};

use crate::generate::{RADIUS, VARS, Values, at, check, conj, cube, expr, grid, linear};

/// A set over parameters, which are not bounded, followed by unknowns, which are.
struct Family {
    set: Conj,
    parameters: usize,
    unknowns: &'static [Var],
}

impl Family {
    fn new(rng: &mut Rng) -> Family {
        let (parameters, count) = (rng.usize(1..=2), rng.usize(1..=2));
        let count = if parameters == 1 && rng.u8(..4) == 0 { 3 } else { count };
        let unknowns = &VARS[parameters..parameters + count];
        Family {
            set: conj(rng, parameters + count).intersect(&cube(unknowns)),
            parameters,
            unknowns,
        }
    }

    /// Values of the parameters, each with its points in lexicographic order.
    fn fibers(&self) -> impl Iterator<Item = (Values, Vec<Values>)> {
        grid(self.parameters, RADIUS + 1).map(|base| {
            let join = |rest: Values| -> Values {
                std::array::from_fn(|d| {
                    if d < self.parameters { base[d] } else { rest[d - self.parameters] }
                })
            };
            (
                base,
                grid(self.unknowns.len(), RADIUS)
                    .map(join)
                    .filter(|p| self.set.contains(&at(p)))
                    .collect(),
            )
        })
    }

    fn is_over_parameters(&self, vars: Vec<Var>) -> bool {
        vars.iter().all(|var| VARS[..self.parameters].contains(var))
    }
}

#[test]
fn projection_is_exact_and_the_shadow_contains_it() {
    check(1, |rng, solver| {
        let family = Family::new(rng);
        let Family { set, unknowns, .. } = &family;
        let (shadow, exact) = (solver.shadow(set, unknowns)?, solver.project(set, unknowns)?);
        assert!(
            exact
                .pieces()
                .iter()
                .chain([&shadow])
                .all(|piece| family.is_over_parameters(piece.vars()))
        );
        for (base, fiber) in family.fibers() {
            assert_eq!(
                exact.contains(&at(&base)),
                !fiber.is_empty(),
                "{set} gave {exact} at {base:?}"
            );
            assert!(
                fiber.is_empty() || shadow.contains(&at(&base)),
                "{set} gave {shadow} at {base:?}"
            );
        }
        Ok(())
    });
}

#[test]
fn projection_of_unbounded_sets_agrees_with_emptiness() {
    check(1, |rng, solver| {
        let set = conj(rng, 3);
        let exact = solver.project(&set, &VARS[1..])?;
        for value in -6..=6 {
            let is_empty = solver.is_empty(&set.replace(VARS[0], &value.into()))?;
            assert_eq!(exact.contains(&|_| value), !is_empty, "{set} gave {exact} at {value}");
        }
        Ok(())
    });
}

#[test]
fn the_shadow_of_equalities_is_exact() {
    check(0, |rng, solver| {
        let set: Conj = (0..rng.u8(1..=2)).map(|_| Constraint::zero(linear(rng, 4, 6))).collect();
        let shadow = solver.shadow(&set, &VARS[2..])?;
        for base in grid(2, 2) {
            let fiber =
                set.substitute(&|var| VARS[..2].contains(&var).then(|| at(&base)(var).into()));
            assert_eq!(
                shadow.contains(&at(&base)),
                !solver.is_empty(&fiber)?,
                "{set} gave {shadow}"
            );
        }
        Ok(())
    });
}

#[test]
fn parametric_optima() {
    check(10, |rng, solver| {
        let family = Family::new(rng);
        let Family { set, unknowns, parameters } = &family;
        let is_least = rng.bool();
        let pieces = if is_least {
            solver.parametric_lexmin(set, unknowns)?
        } else {
            solver.parametric_lexmax(set, unknowns)?
        };
        assert!(pieces.iter().all(|piece| family.is_over_parameters(piece.0.vars())));
        for (base, fiber) in family.fibers() {
            let here = pieces.iter().filter(|piece| piece.0.contains(&at(&base)));
            let found: Vec<Vec<i64>> = here
                .map(|piece| piece.1.iter().filter_map(|e| e.evaluate(&at(&base))).collect())
                .collect();
            let best = if is_least { fiber.first() } else { fiber.last() };
            let expected =
                Vec::from_iter(best.map(|point| point[*parameters..][..unknowns.len()].to_vec()));
            assert_eq!(found, expected, "{set} gave {pieces:?} at {base:?}");
        }
        Ok(())
    });
}

#[test]
fn solutions_hold_at_every_point() {
    check(0, |rng, solver| {
        let mut family = Family::new(rng);
        family.set.add(Constraint::zero(expr(rng, family.parameters + family.unknowns.len())));
        let Family { set, unknowns, .. } = &family;
        let solutions = solver.solve_for(set, unknowns)?;

        assert!(solutions.iter().flatten().all(|expr| family.is_over_parameters(expr.vars())));
        for point in family.fibers().flat_map(|fiber| fiber.1).map(|point| at(&point)) {
            for (var, solution) in unknowns.iter().zip(&solutions) {
                assert!(
                    solution.as_ref().is_none_or(|expr| expr.evaluate(&point) == Some(point(*var))),
                    "{set}"
                );
            }
        }
        Ok(())
    });
}

#[test]
fn invertible_maps_are_inverted() {
    check(0, |rng, solver| {
        let [a, b, i, j] = VARS.map(Aff::from);
        let (skew, size) = (rng.i64(-4..=4), rng.i64(2..9));
        let (first, second) = (&i + &j * skew, &j * size + rng.i64(-3..=3));
        let set = match rng.u8(..3) {
            0 => vec![Constraint::equal(&a, first), Constraint::equal(&b, second + &a * skew)],
            1 => vec![
                Constraint::equal(&a, first.floor_div(size)),
                Constraint::equal(&b, first.modulo(size)),
                Constraint::equal(&j, &b),
            ],
            _ => vec![
                Constraint::equal(&a, &j * size + &i),
                Constraint::ge(&i, &b),
                Constraint::lt(&i, &b + size),
            ],
        };
        let set = Conj::from_iter(set);
        for (solution, unknown) in solver.solve_for(&set, &VARS[2..])?.into_iter().zip([i, j]) {
            assert!(
                solver.implies(
                    &set,
                    &Constraint::equal(unknown, solution.expect("it is determined"))
                )?
            );
        }
        Ok(())
    });
}
