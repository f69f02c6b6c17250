//! What needs no solver.

use fastrand::Rng;
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Set, ceil_div, floor_div, gcd, lcm};

use crate::generate::{VARS, Values, at, check, conj, expr, grid, linear};

fn random_point(rng: &mut Rng) -> Values {
    std::array::from_fn(|_| rng.i64(-50..=50))
}

#[test]
fn operators_agree_with_integers() {
    check(0, |rng, _| {
        let (a, b, point, d) = (expr(rng, 4), expr(rng, 4), random_point(rng), rng.i64(1..9));
        let value = |expr: &Aff| expr.evaluate(&at(&point)).unwrap();
        let (x, y) = (value(&a), value(&b));
        assert_eq!(value(&(&a + &b * 3 - 2)), x + 3 * y - 2);
        assert_eq!(value(&(-&a - &b)), -x - y);
        assert_eq!(value(&a.floor_div(d)), x.div_euclid(d));
        assert_eq!(value(&a.ceil_div(d)), -(-x).div_euclid(d));
        assert_eq!(value(&a.modulo(d)), x.rem_euclid(d));
        assert_eq!(value(&(a.floor_div(d) + y).floor_div(3)), (x.div_euclid(d) + y).div_euclid(3));
        let swapped = a.substitute(&|var| {
            [(VARS[0], b.clone()), (VARS[1], VARS[0].into())]
                .into_iter()
                .find(|pair| pair.0 == var)
                .map(|pair| pair.1)
        });
        assert_eq!(Some(value(&swapped)), a.evaluate(&at(&[y, point[0], point[2], point[3]])));
        Ok(())
    });
}

#[test]
fn word_arithmetic_rounds_and_divides() {
    for (a, b) in grid(2, 12).map(|point| (point[0], point[1])).filter(|pair| pair.1 != 0) {
        let exact = a as f64 / b as f64;
        assert_eq!((floor_div(a, b), ceil_div(a, b)), (exact.floor() as i64, exact.ceil() as i64));
        assert_eq!(Some(gcd(a, b)), (1..=12).rfind(|d| a % d == 0 && b % d == 0));
        assert_eq!(lcm(a, b), Some((a * b).abs() / gcd(a, b)));
    }
    assert_eq!((gcd(0, 0), lcm(0, 0), lcm(i64::MAX, 2)), (0, Some(0), None));
}

#[test]
fn a_conjunction_means_what_was_added() {
    check(0, |rng, _| {
        let directions = [linear(rng, 2, 2), linear(rng, 2, 1)];
        let mut draw =
            || (&directions[rng.usize(..2)] * rng.i64(-2..=2) + rng.i64(-2..=4), rng.u8(..6) == 0);
        let written: Vec<(Aff, bool)> = (0..4).map(|_| draw()).collect();
        let build = |(expr, is_equality): &(Aff, bool)| match is_equality {
            true => Constraint::equal(expr, 0),
            false => Constraint::ge(expr, 0),
        };
        let conj: Conj = written.iter().map(build).collect();
        let probe = build(&draw());
        for point in grid(2, 5).map(|point| at(&point)) {
            let holds = |(expr, is_equality): &(Aff, bool)| {
                expr.evaluate(&point).is_some_and(|value| value == 0 || (value > 0 && !is_equality))
            };
            assert_eq!(
                conj.contains(&point),
                written.iter().all(holds),
                "{written:?} became {conj}"
            );
            assert!(!(conj.plain_implies(&probe) && conj.contains(&point)) || probe.holds(&point));
            let alternatives = probe.negated().iter().filter(|other| other.holds(&point)).count();
            assert_eq!(alternatives, usize::from(!probe.holds(&point)));
        }
        Ok(())
    });
}

#[test]
fn overflow_is_sticky_and_stops_every_query() {
    check(0, |rng, solver| {
        let large = Aff::from(VARS[0]) * i64::MAX;
        let poisoned = [&large + &large, &large * 2, Aff::from(i64::MAX) + 1, -Aff::from(i64::MIN)]
            [rng.usize(..4)]
        .clone();
        let derived = (expr(rng, 2) + (&poisoned - &poisoned) * rng.i64(0..2))
            .floor_div(2)
            .replace(VARS[0], &1.into());
        assert!(
            derived.overflowed()
                && derived.as_constant().is_none()
                && derived.evaluate(&|_| 0).is_none()
        );
        let bad = Conj::from_iter([Constraint::ge(VARS[0], 0), Constraint::ge(&derived, 0)]);
        let set = Set::from(bad.clone());
        let errors = [
            solver.is_empty(&bad).err(),
            solver.sample(&bad).err(),
            solver.implies(&bad, &Constraint::ge(VARS[0], 0)).err(),
            solver.minimize(&conj(rng, 2), &derived).err(),
            solver.simplify(&bad).err(),
            solver.gist(&Conj::universe(), &bad).err(),
            solver.shadow(&bad, &VARS).err(),
            solver.project(&bad, &VARS).err(),
            solver.subtract(&Set::universe(), &set).err(),
            solver.is_subset(&Set::universe(), &set).err(),
            solver.coalesce(&set).err(),
            solver.hull(set.pieces(), &Conj::universe()).err(),
            solver.solve_for(&bad, &VARS).err(),
            solver.parametric_lexmin(&bad, &VARS).err(),
        ];
        assert_eq!(errors, [Some(GaveUp::TooLarge); 14]);
        Ok(())
    });
}
