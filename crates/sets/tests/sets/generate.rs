//! Random sets, and the enumeration that judges the answers.

use fastrand::Rng;
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Solver, Var};

/// Numbered sparsely, and with the number that the library would first pick for a variable of its own.
pub const VARS: [Var; 4] = [Var(7), Var(0), Var(u32::MAX), Var(1000)];
pub const RADIUS: i64 = 3;

pub type Values = [i64; 4];

/// Runs a property on many seeds. It may give up in at most `tolerated` cases of a thousand.
pub fn check(tolerated: u64, property: impl Fn(&mut Rng, &Solver) -> Result<(), GaveUp>) {
    let cases: u64 = std::env::var("LXOPT_CASES")
        .map_or(500, |text| text.parse().expect("LXOPT_CASES is a number"));
    let run = |seed: u64| {
        let case = std::panic::AssertUnwindSafe(|| {
            property(&mut Rng::with_seed(seed), &Solver::new(3_000_000))
        });
        let outcome =
            std::panic::catch_unwind(case).unwrap_or_else(|_| panic!("failed with seed {seed}"));
        Some((seed, outcome.err()?))
    };
    let gave_up: Vec<_> = (0..cases).filter_map(run).collect();
    let summary = format!(
        "gave up in {} of {cases} cases: {:?}",
        gave_up.len(),
        &gave_up[..gave_up.len().min(5)]
    );
    println!("{summary}");
    assert!(gave_up.len() as u64 <= (cases * tolerated).div_ceil(1000), "{summary}");
}

pub fn at(values: &Values) -> impl Fn(Var) -> i64 + use<> {
    let values = *values;
    move |var| {
        values
            [VARS.iter().position(|known| *known == var).expect("only the test's variables occur")]
    }
}

/// All points whose first `dimensions` coordinates are within `radius` and whose others are 0, in lexicographic order.
pub fn grid(dimensions: usize, radius: i64) -> impl Iterator<Item = Values> {
    let side = 2 * radius + 1;
    (0..side.pow(dimensions as u32)).map(move |index| {
        let digit = |d: usize| index / side.pow((dimensions - 1 - d) as u32) % side - radius;
        std::array::from_fn(|d| if d < dimensions { digit(d) } else { 0 })
    })
}

/// The points of a set that [`bounded`] made.
pub fn points(conj: &Conj, dimensions: usize) -> Vec<Values> {
    grid(dimensions, RADIUS).filter(|point| conj.contains(&at(point))).collect()
}

pub fn linear(rng: &mut Rng, dimensions: usize, size: i64) -> Aff {
    let constant = rng.i64(-2 * size..=3 * size);
    let term =
        |var: &Var| Aff::from(*var) * if rng.u8(..4) == 0 { 0 } else { rng.i64(-size..=size) };
    VARS[..dimensions].iter().map(term).sum::<Aff>() + constant
}

pub fn expr(rng: &mut Rng, dimensions: usize) -> Aff {
    let size = [1, 1, 1, 2, 3, 7][rng.usize(..6)];
    let base = linear(rng, dimensions, size);
    match rng.u8(..12) {
        0 => base + expr(rng, dimensions).floor_div(rng.i64(2..6)) * rng.i64(-2..=2),
        1 => base - linear(rng, dimensions, 2).modulo(rng.i64(2..5)),
        _ => base,
    }
}

/// A few constraints, which need not bound anything.
pub fn conj(rng: &mut Rng, dimensions: usize) -> Conj {
    let mut conj = Conj::universe();
    for _ in 0..rng.u8(1..=4) {
        let expr = expr(rng, dimensions);
        match rng.u8(..10) {
            0 => conj.add(Constraint::zero(expr)),
            1 => conj.add(Constraint::divisible(expr, rng.i64(2..5))),
            2 => conj.extend([Constraint::ge(&expr, 0), Constraint::le(&expr, rng.i64(0..5))]),
            _ => conj.add(Constraint::non_negative(expr)),
        }
    }
    conj
}

pub fn cube(vars: &[Var]) -> Conj {
    vars.iter()
        .flat_map(|&var| [Constraint::ge(var, -RADIUS), Constraint::le(var, RADIUS)])
        .collect()
}

pub fn bounded(rng: &mut Rng, dimensions: usize) -> Conj {
    conj(rng, dimensions).intersect(&cube(&VARS[..dimensions]))
}

/// A bounded set whose coefficients overflow a machine word when multiplied.
pub fn huge(rng: &mut Rng, dimensions: usize) -> Conj {
    let mut conj = cube(&VARS[..dimensions]);
    for _ in 0..rng.u8(1..=4) {
        let size = 1 << rng.u8(20..58);
        let expr = linear(rng, dimensions, size);
        let value = expr
            .evaluate(&at(&std::array::from_fn(|_| rng.i64(-RADIUS..=RADIUS))))
            .expect("it fits");
        match rng.u8(..5) {
            0 => conj.add(Constraint::equal(expr, value)),
            1 => conj.extend([Constraint::ge(&expr, 0), Constraint::le(&expr, size / 2)]),
            _ => conj.add(Constraint::non_negative(expr)),
        }
    }
    conj
}

/// A set of any of the bounded kinds, and its number of dimensions.
pub fn any_bounded(rng: &mut Rng) -> (Conj, usize) {
    let dimensions = rng.usize(1..=4);
    (if rng.u8(..5) == 0 { huge(rng, dimensions) } else { bounded(rng, dimensions) }, dimensions)
}

/// The set after a unimodular change of all four variables, which keeps it empty or not, but hides its shape.
/// Variables that it did not involve become oblique unbounded directions.
pub fn sheared(rng: &mut Rng, conj: &Conj) -> Conj {
    (0..6).fold(conj.clone(), |conj, _| {
        let (target, shift) = (rng.usize(..4), rng.usize(1..4));
        let image =
            Aff::from(VARS[target]) + Aff::from(VARS[(target + shift) % 4]) * rng.i64(-9..=9);
        conj.replace(VARS[target], &(image + rng.i64(-20..=20)))
    })
}
