//! Random programs keep every bit as tasks, and the interpreter finds no race between them.

use lxopt_parallelize::{BALANCE, PARALLELIZE};
use lxopt_tasks::{GROUPS, TASKS};
use lxopt_testkit::{Features, assert_same_results, random_function, run_passes, seeds};

#[test]
fn tasks_keep_every_bit() {
    let mut changed = 0;
    for seed in seeds(100) {
        let before = random_function(
            seed,
            Features { max_depth: 2 + seed as usize % 2, max_nests: 6, ..Features::ALL },
        );
        let after = run_passes(&before, &[(TASKS, "")]).unwrap();
        assert_same_results(&before, &after);
        changed += usize::from(after != before);
    }
    assert!(4 * changed >= seeds(100).count(), "only {changed} changed");
}

#[test]
fn groups_and_equal_runs_keep_every_bit() {
    let mut changed = [0, 0];
    for seed in seeds(150) {
        let before =
            random_function(seed, Features { max_depth: 2, max_nests: 6, ..Features::AFFINE });
        let marked = run_passes(&before, &[(PARALLELIZE, "threshold=0")]).unwrap();
        for (pass, changed) in [GROUPS, BALANCE].into_iter().zip(&mut changed) {
            let after = run_passes(&marked, &[(pass, "")]).unwrap();
            assert_same_results(&before, &after);
            *changed += usize::from(after != marked);
        }
    }
    assert!(!changed.contains(&0), "only {changed:?} changed");
}
