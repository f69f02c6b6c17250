//! Queries about one conjunction.

use lxopt_sets::{Aff, Conj, Constraint, Extremum, GaveUp, Solver};

use crate::generate::{
    RADIUS, VARS, any_bounded, at, bounded, check, conj, expr, grid, linear, points, sheared,
};

#[test]
fn emptiness_samples_and_enumeration() {
    check(0, |rng, solver| {
        let (set, dimensions) = any_bounded(rng);
        let expected = points(&set, dimensions);
        assert_eq!(solver.is_empty(&set)?, expected.is_empty(), "{set}");
        assert_eq!(
            solver.sample(&set)?.map(|point| set.contains(&|var| point.get(var))),
            expected.first().map(|_| true)
        );
        let shown = rng.usize(0..=dimensions.min(3));
        let mut prefixes: Vec<Vec<i64>> =
            expected.iter().map(|point| point[..shown].to_vec()).collect();
        prefixes.dedup();
        let mut visited = Vec::new();
        solver.for_each_point(&set, &VARS[..shown], &mut |point| visited.push(point.to_vec()))?;
        assert_eq!(visited, prefixes, "{set}");
        Ok(())
    });
}

#[test]
fn emptiness_with_oblique_unbounded_directions() {
    check(0, |rng, solver| {
        let dimensions = rng.usize(2..=3);
        let base = bounded(rng, dimensions);
        // The last variable can always grow enough to satisfy these.
        let mut ray = || Constraint::ge(Aff::from(VARS[3]) * rng.i64(2..9), linear(rng, 3, 7));
        let open = base.with(ray()).with(ray());
        let set = sheared(rng, &open);
        let sample = solver.sample(&set)?;
        assert_eq!(solver.is_empty(&set)?, points(&base, dimensions).is_empty(), "{set}");
        assert_eq!(sample.is_none(), solver.is_empty(&set)?, "{set}");
        assert!(sample.is_none_or(|point| set.contains(&|var| point.get(var))), "{set}");
        Ok(())
    });
}

#[test]
fn extrema_and_implication() {
    check(0, |rng, solver| {
        let (set, dimensions) = any_bounded(rng);
        let objective = expr(rng, dimensions);
        let values: Vec<i64> =
            points(&set, dimensions).iter().map(|p| objective.evaluate(&at(p)).unwrap()).collect();
        let extremum =
            |value: Option<&i64>| value.map_or(Extremum::Empty, |value| Extremum::At(*value));
        assert_eq!(
            solver.minimize(&set, &objective)?,
            extremum(values.iter().min()),
            "{objective} on {set}"
        );
        assert_eq!(
            solver.maximize(&set, &objective)?,
            extremum(values.iter().max()),
            "{objective} on {set}"
        );
        assert_eq!(
            solver.implies(&set, &Constraint::ge(&objective, -2))?,
            values.iter().all(|value| *value >= -2)
        );
        assert_eq!(
            solver.implies(&set, &Constraint::equal(&objective, 0))?,
            values.iter().all(|value| *value == 0)
        );
        Ok(())
    });
}

#[test]
fn extrema_of_unbounded_sets() {
    check(0, |rng, solver| {
        let (set, objective) = (conj(rng, 3), expr(rng, 3));
        let least_seen =
            points(&set, 3).iter().filter_map(|point| objective.evaluate(&at(point))).min();
        let witness = |constraint: Constraint| {
            let narrowed = set.with(constraint);
            Ok(solver
                .sample(&narrowed)?
                .is_some_and(|point| narrowed.contains(&|var| point.get(var))))
        };
        match solver.minimize(&set, &objective)? {
            Extremum::Empty => assert_eq!(least_seen, None),
            Extremum::Unbounded => {
                assert!(witness(Constraint::le(&objective, -100_000))?, "{objective} on {set}")
            }
            Extremum::At(least) => {
                assert!(least_seen.is_none_or(|seen| seen >= least), "{objective} on {set}");
                assert!(
                    witness(Constraint::equal(&objective, least))?
                        && !witness(Constraint::lt(&objective, least))?
                );
            }
        }
        Ok(())
    });
}

#[test]
fn lexicographic_minimum() {
    check(0, |rng, solver| {
        let (set, dimensions) = any_bounded(rng);
        let objectives: Vec<Aff> = (0..rng.u8(1..5)).map(|_| expr(rng, dimensions)).collect();
        let tuple = |point: &dyn Fn(_) -> i64| {
            objectives.iter().map(|expr| expr.evaluate(&point)).collect::<Vec<_>>()
        };
        let found = solver.lexmin(&set, &objectives)?;
        assert!(found.as_ref().is_none_or(|point| set.contains(&|var| point.get(var))));
        let expected = points(&set, dimensions).iter().map(|point| tuple(&at(point))).min();
        assert_eq!(
            found.map(|point| tuple(&|var| point.get(var))),
            expected,
            "{objectives:?} on {set}"
        );
        Ok(())
    });
}

fn without(set: &Conj, index: usize) -> Conj {
    set.constraints()
        .iter()
        .enumerate()
        .filter(|entry| entry.0 != index)
        .map(|entry| entry.1.clone())
        .collect()
}

#[test]
fn gist_is_an_equivalent_minimal_subset() {
    check(0, |rng, solver| {
        let (context, dimensions) = any_bounded(rng);
        let set = conj(rng, dimensions);
        let gist = solver.gist(&set, &context)?;
        let inside = points(&context, dimensions);
        let select =
            |set: &Conj| inside.iter().filter(|point| set.contains(&at(point))).collect::<Vec<_>>();
        assert_eq!(select(&gist), select(&set), "{set} in {context} gave {gist}");
        assert_eq!(gist.plain_is_empty(), select(&set).is_empty());
        for (index, constraint) in
            gist.constraints().iter().enumerate().filter(|_| !gist.plain_is_empty())
        {
            assert!(set.constraints().contains(constraint));
            assert_ne!(
                select(&without(&gist, index)),
                select(&set),
                "{constraint} is needless in {context}"
            );
        }
        Ok(())
    });
}

#[test]
fn simplify_keeps_the_points_and_finds_equalities() {
    check(0, |rng, solver| {
        let (set, dimensions) = any_bounded(rng);
        let (simple, inside) = (solver.simplify(&set)?, points(&set, dimensions));
        assert!(
            grid(dimensions, RADIUS + 1)
                .all(|point| simple.contains(&at(&point)) == set.contains(&at(&point)))
        );
        assert_eq!(simple.plain_is_empty(), inside.is_empty());
        for (index, constraint) in
            simple.constraints().iter().enumerate().filter(|_| !inside.is_empty())
        {
            let is_tight =
                inside.iter().all(|point| constraint.expr().evaluate(&at(point)) == Some(0));
            assert_eq!(constraint.is_equality(), is_tight, "{set} gave {simple}");
            assert!(!solver.implies(&without(&simple, index), constraint)?, "{set} gave {simple}");
        }
        Ok(())
    });
}

#[test]
fn a_small_budget_gives_the_same_answer_or_none() {
    check(0, |rng, _| {
        let set = bounded(rng, 3);
        let ask = |solver: &Solver| -> Result<_, GaveUp> {
            Ok((solver.is_empty(&set)?, solver.simplify(&set)?, solver.project(&set, &VARS[..1])?))
        };
        let ample = Solver::default();
        let answer = ask(&ample)?;
        assert_eq!(ask(&Solver::new(ample.steps_used())), Ok(answer));
        assert_eq!(ask(&Solver::new(rng.u64(..ample.steps_used()))), Err(GaveUp::Budget));
        Ok(())
    });
}
