//! The passes keep every bit of random nests, and of nests made of counters that feed one another.

use fastrand::Rng;
use lxopt_hnf_codegen::HNF_CODEGEN;
use lxopt_induction::{INDUCTION, SIMPLIFY, STRENGTH_REDUCE};
use lxopt_ir::Function;
use lxopt_parallelize::PARALLELIZE;
use lxopt_testkit::{
    Features, assert_same_results, parse_function, random_function, run_passes, seeds,
};

const COUNTERS: [&str; 3] = ["a", "b", "c"];

fn update(random: &mut Rng, iterators: &[&str]) -> String {
    let [own, other] = [(); 2].map(|()| COUNTERS[random.usize(..3)]);
    let (iterator, small) = (iterators[random.usize(..iterators.len())], random.i64(-2..4));
    match random.usize(..9) {
        0 | 1 => format!("{own} += {small};"),
        2 => format!("{own} += {iterator} + N;"),
        3 if own > other => format!("{own} += {other};"),
        4 => format!("{own} = {iterator} + {small};"),
        5 => format!("{own} = {small} - {own};"),
        6 if iterators.len() == 1 => format!("{own} = 2*{own} + {small};"),
        7 => format!("{own} = {other};"),
        _ => format!("if {iterator} > 2 {{ {own} += 1; }}"),
    }
}

/// A nest of two loops that records its counters in each iteration, and at the end.
fn counting_nest(seed: u64) -> Function {
    let random = &mut Rng::with_seed(seed);
    let outer = ["0..N", "1..=N step 2", "N..0 step -1"][random.usize(..3)];
    let inner = ["0..N", "0..=i", "i..N", "2..i", "0..i step 3"][random.usize(..5)];
    let [before, within, after] = [&["i"][..], &["i", "j"], &["i"]].map(|iterators| {
        (0..random.usize(..3)).map(|_| update(random, iterators)).collect::<String>()
    });
    parse_function(&format!(
        "func @f(N: index, seen: index[N + 1, N + 1, 3], last: index[3]) {{
           var a: index = 1; var b: index = N; var c: index = -2;
           for i in {outer} {{
             {before}
             for j in {inner} {{ seen[i, j, 0] = a; seen[i, j, 1] = b; {within} seen[i, j, 2] = c; }}
             {after}
           }}
           last[0] = a; last[1] = b; last[2] = c;
         }}"
    ))
}

#[test]
fn closed_forms_and_their_inverse_give_the_same_values() {
    let mut solved = 0;
    for seed in seeds(150) {
        let before = counting_nest(seed);
        let closed = run_passes(&before, &[(INDUCTION, "")]).expect("it refuses nothing");
        solved += usize::from(closed.body != before.body);
        assert_same_results(&before, &closed);
        let back = [(PARALLELIZE, "threshold=0"), (HNF_CODEGEN, ""), (STRENGTH_REDUCE, "chunk=2")];
        assert_same_results(&before, &run_passes(&closed, &back).expect("the plan is legal"));
    }
    assert!(solved * 3 > seeds(150).count(), "only {solved} nests had a closed form");
}

#[test]
fn any_nest_survives() {
    for seed in seeds(60) {
        let before = random_function(seed, Features::ALL);
        let passes = [(INDUCTION, ""), (SIMPLIFY, ""), (STRENGTH_REDUCE, "")];
        assert_same_results(&before, &run_passes(&before, &passes).expect("it refuses nothing"));
    }
}
