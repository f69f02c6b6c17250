//! Times the queries that dependence analysis, code generation and scheduling ask.

use std::hint::black_box;
use std::time::{Duration, Instant};

use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Set, Solver, Var};

fn var(index: u32) -> Aff {
    Var(index).into()
}

/// Prints the best of several rounds, which a busy machine disturbs least.
fn time<T>(name: &str, query: impl Fn(&Solver) -> Result<T, GaveUp>) -> Result<(), GaveUp> {
    let counter = Solver::default();
    query(&counter)?;
    let repeats = (50_000 / counter.steps_used().max(1)).max(1) as u32;
    let mut best = Duration::MAX;
    for _ in 0..15 {
        let start = Instant::now();
        for _ in 0..repeats {
            black_box(query(&Solver::default())?);
        }
        best = best.min(start.elapsed() / repeats);
    }
    println!("{name:40} {best:>10.1?} {:>9} steps", counter.steps_used());
    Ok(())
}

/// `0 <= k < i, j < n` with `n` as variable 0 and `k`, `i`, `j` from `first` on, as in LU decomposition.
fn triangle(first: u32) -> Conj {
    let [n, k, i, j] = [0, first, first + 1, first + 2].map(var);
    [
        (Aff::from(-1), &k),
        (k.clone(), &i),
        (k.clone(), &j),
        (i.clone(), &n),
        (j.clone(), &n),
        (k.clone(), &n),
    ]
    .into_iter()
    .map(|(low, high)| Constraint::lt(low, high))
    .collect()
}

/// Three variables from `tiles` on number the tiles of those from `points` on.
fn tiling(points: u32, tiles: u32) -> Conj {
    let offsets = (0..3).map(|d| var(points + d) - var(tiles + d) * 32);
    offsets.flat_map(|offset| [Constraint::ge(&offset, 0), Constraint::le(&offset, 31)]).collect()
}

/// Three coefficients and a shift for each statement, after a bound on the distances of random uniform dependences.
fn scheduling(statements: u32) -> (Conj, Vec<Aff>) {
    let mut rng = fastrand::Rng::with_seed(1);
    let unknowns: Vec<Aff> = (0..=4 * statements).map(var).collect();
    let mut conj: Conj =
        unknowns.iter().flat_map(|x| [Constraint::ge(x, 0), Constraint::le(x, 40)]).collect();
    let own = |statement: u32| &unknowns[1 + 4 * statement as usize..][..4];
    for source in 0..statements {
        conj.add(Constraint::ge(own(source)[..3].iter().sum::<Aff>(), 1));
        for _ in 0..3 {
            let target = (source + rng.u32(1..4)) % statements;
            let (from, to) = (own(source), own(target));
            let along = &to[0] * if target < source { 2 } else { 0 }
                + &to[1] * rng.i64(-2..=2)
                + &to[2] * rng.i64(-2..=2);
            let distance = along + &to[3] - &from[3];
            conj.extend((0..3).map(|d| Constraint::ge(&to[d], &from[d])));
            conj.extend([Constraint::ge(&distance, 0), Constraint::le(&distance, &unknowns[0])]);
        }
    }
    (conj, unknowns)
}

fn main() -> Result<(), GaveUp> {
    let mut dependence = triangle(1).intersect(&triangle(4));
    dependence.extend([Constraint::equal(var(2), var(5)), Constraint::equal(var(3), var(4))]);
    let tiled = dependence.intersect(&tiling(1, 7)).intersect(&tiling(4, 10));
    let (forward, backward) =
        (tiled.with(Constraint::lt(var(7), var(10))), tiled.with(Constraint::gt(var(9), var(12))));
    time("is_empty, dependence (7 variables)", |solver| solver.is_empty(&dependence))?;
    time("is_empty, tiled (13 variables), no", |solver| solver.is_empty(&forward))?;
    time("is_empty, tiled (13 variables), yes", |solver| solver.is_empty(&backward))?;
    time("minimize, distance", |solver| solver.minimize(&dependence, &(var(4) - var(1))))?;
    time("parametric_lexmax, last write", |solver| {
        solver.parametric_lexmax(&dependence, &[1, 2, 3].map(Var))
    })?;

    let (nest, points) = (triangle(1).intersect(&tiling(1, 7)), [1, 2, 3].map(Var));
    let outer = Solver::default().shadow(&nest, &points)?;
    let (whole, part) =
        (Set::from(nest.clone()), Set::from(triangle(1).replace(Var(0), &(var(0) - 2))));
    time("simplify, tiled nest", |solver| solver.simplify(&nest))?;
    time("gist, tiled nest", |solver| solver.gist(&nest, &outer))?;
    time("shadow, tiled nest", |solver| solver.shadow(&nest, &points))?;
    time("project, tiled nest", |solver| solver.project(&nest, &points))?;
    time("subtract, tiled nest", |solver| solver.subtract(&whole, &part))?;

    for statements in [5, 36] {
        let (conj, objectives) = scheduling(statements);
        let name = format!("lexmin, {} x {}", objectives.len(), conj.constraints().len());
        time(&name, |solver| solver.lexmin(&conj, &objectives))?;
    }
    Ok(())
}
