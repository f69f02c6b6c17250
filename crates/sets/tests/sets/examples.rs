//! The exact form of answers that end up in generated code, and hard cases from the literature.

use lxopt_sets::{Aff, Conj, Constraint as C, Extremum, GaveUp, Set, Solver, Var};

fn vars<const N: usize>() -> [Aff; N] {
    std::array::from_fn(|index| Var(index as u32).into())
}

fn between(low: impl Into<Aff>, expr: &Aff, high: impl Into<Aff>) -> Conj {
    Conj::from_iter([C::ge(expr, low), C::le(expr, high)])
}

#[test]
fn floors_are_canonical_and_read_naturally() {
    let [i, j] = vars();
    assert_eq!((&i - &j).floor_div(2).to_string(), "floor((v0 - v1)/2)");
    assert_eq!((&i * 2 + &j * 8 - 1).floor_div(4).to_string(), "2*v1 + floor((v0 - 1)/2)");
    assert_eq!(i.floor_div(4).floor_div(8), i.floor_div(32));
    assert_eq!((&i * 4 + 7).modulo(4).as_constant(), Some(3));
    assert_eq!(between(3, &(&i * 2), 4).to_string(), "{v0 - 2 == 0}");
}

#[test]
fn tiles_project_to_one_piece() -> Result<(), GaveUp> {
    let ([n, t, i], solver) = (vars(), Solver::default());
    let tile = between(&t * 32, &i, &t * 32 + 31);
    let set = between(0, &i, &n - 1).intersect(&tile);
    assert_eq!(solver.shadow(&set, &[Var(2)])?.to_string(), "{v1 >= 0, v0 - 32*v1 - 1 >= 0}");
    assert_eq!(solver.project(&set, &[Var(1)])?, between(0, &i, &n - 1).into());
    assert_eq!(solver.solve_for(&tile, &[Var(1)])?, [Some(i.floor_div(32))]);
    let last = solver.parametric_lexmax(&set, &[Var(1), Var(2)])?;
    assert_eq!(last, [(Conj::from_iter([C::ge(&n, 1)]), vec![(&n - 1).floor_div(32), &n - 1])]);
    Ok(())
}

#[test]
fn a_skewed_lattice_is_inverted() -> Result<(), GaveUp> {
    let ([u, v, i, j], solver) = (vars(), Solver::default());
    let set = Conj::from_iter([C::equal(&u, &i + &j * 2), C::equal(&v, &i)]);

    assert_eq!(
        solver.solve_for(&set, &[Var(2), Var(3)])?,
        [Some(v.clone()), Some((&u - &v).floor_div(2))]
    );
    Ok(())
}

#[test]
fn adjacent_pieces_merge() -> Result<(), GaveUp> {
    let ([n, i], solver) = (vars(), Solver::default());
    let pieces = [between(0, &i, 0).with(C::ge(&n, 0)), between(1, &i, &n)];
    assert_eq!(solver.coalesce(&Set::from_iter(pieces))?, between(0, &i, &n).into());
    let apart = [between(0, &i, &n), between(2, &i, &n + 5)];
    assert_eq!(solver.hull(&apart, &Conj::universe())?, between(0, &i, &n + 5));
    Ok(())
}

#[test]
fn thin_sets_are_decided_in_few_steps() -> Result<(), GaveUp> {
    let [x, y, z] = vars();
    let pugh =
        between(27, &(&x * 11 + &y * 13), 45).intersect(&between(-10, &(&x * 7 - &y * 9), 4));
    assert!(Solver::new(10_000).is_empty(&pugh)?);
    let prism = pugh.replace(Var(0), &(&x + &z * 1000)).replace(Var(1), &(&y - &z * 777));
    assert!(Solver::new(10_000).is_empty(&prism)?);
    // A needle of length 10^8 with 0 < x - y < 1 throughout.
    let n = 1_000_000_007;
    let needle = between(1, &x, n / 10)
        .with(C::ge(&x * n, &y * (n + 1)))
        .with(C::le(&x * (n + 2), &y * (n + 5) + n / 2));
    assert!(Solver::new(100_000).is_empty(&needle.with(C::ge(&y, 1)))?);
    Ok(())
}

#[test]
fn samples_are_small_and_infinite_answers_are_refused() -> Result<(), GaveUp> {
    let ([n, i], solver) = (vars(), Solver::default());
    let set = between(-1000, &i, &n).with(C::divisible(&i * 3 + &n - 1, 7)).with(C::ge(&n, 1));
    let point = solver.sample(&set)?.expect("it has points");
    assert_eq!((point.get(Var(0)), point.get(Var(1)), point.get(Var(9))), (1, 0, 0));
    assert_eq!(solver.maximize(&set, &i)?, Extremum::Unbounded);
    assert_eq!(solver.lexmin(&set, &[-&i]), Err(GaveUp::TooLarge));
    assert_eq!(solver.for_each_point(&set, &[Var(1)], &mut |_| {}), Err(GaveUp::TooLarge));
    assert_eq!(
        solver.minimize(&between(1 << 40, &i, 1 << 41), &(&i * (1 << 40))),
        Err(GaveUp::TooLarge)
    );
    Ok(())
}
