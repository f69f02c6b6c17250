//! A random recipe on a random program keeps every bit, or is refused. The interpreter also looks for races.

use std::collections::BTreeMap;

use fastrand::Rng;
use lxopt_hnf_codegen::HNF_CODEGEN;
use lxopt_ir::Function;
use lxopt_pass::PassInfo;
use lxopt_recipes as recipes;
use lxopt_testkit::{Features, assert_same_results, random_function, run_passes, seeds};

const PASSES: [(PassInfo, &[&str]); 15] = [
    (recipes::FISSION, &[""]),
    (recipes::FUSE, &["", "shift=1", "shift=-2"]),
    (recipes::INTERCHANGE, &["", "with=k"]),
    (recipes::REVERSE, &[""]),
    (recipes::SKEW, &["", "factor=-2"]),
    (recipes::STRIP_MINE, &["size=2", "size=3"]),
    (recipes::UNROLL, &["factor=2", "factor=3"]),
    (recipes::UNROLL_AND_JAM, &["factor=2", "factor=3"]),
    (recipes::PEEL, &["", "last=1", "first=2 last=2"]),
    (recipes::SPLIT, &["", "at=3", "at=-1"]),
    (recipes::COALESCE, &["", "depth=2"]),
    (lxopt_partition::PARTITION, &["", "block=2"]),
    (lxopt_align_loops::ALIGN_LOOPS, &[""]),
    (lxopt_dopipe::DOPIPE, &["block=2", "block=3 stages=2"]),
    (lxopt_dopipe::DOACROSS, &["block=1", "block=2"]),
];

fn program(seed: u64) -> Function {
    let small = Features { max_depth: 3, max_nests: 2, ..Features::ALL };
    let uniform =
        Features { max_depth: 2, imperfect: true, symbolic: true, max_nests: 2, ..Features::PLAIN };
    random_function(seed, if seed.is_multiple_of(3) { uniform } else { small })
}

#[test]
fn random_recipes_keep_every_bit_or_are_refused() {
    let mut changes: BTreeMap<_, _> = PASSES.iter().map(|(pass, _)| (pass.name, 0)).collect();
    let (mut refusals, count) = (0, seeds(60).count());
    for seed in seeds(60) {
        let (mut rng, before) = (Rng::with_seed(seed), program(seed));
        let mut after = before.clone();
        for _ in 0..3 {
            let (pass, options) = rng.choice(PASSES).unwrap();
            let aim = rng.choice(["", "", "loop=i", "loop=j", "loop=k"]).unwrap();
            let options = format!("{aim} {}", rng.choice(options).unwrap());
            let Ok(next) = run_passes(&after, &[(pass, &options)]) else {
                refusals += 1;
                continue;
            };
            let next = run_passes(&next, &[(HNF_CODEGEN, "")]).expect("a planner's plan is legal");
            changes.entry(pass.name).and_modify(|count| *count += usize::from(next != after));
            after = next;
        }
        assert_same_results(&before, &after);
    }
    println!("{refusals} refusals, {changes:?}");
    assert!(changes.values().sum::<usize>() >= count / 2);
}
