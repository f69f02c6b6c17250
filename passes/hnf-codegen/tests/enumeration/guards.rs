//! Guard elimination keeps the order, and clears the innermost loops of tests.

use fastrand::Rng;
use lxopt_guard_elim::GUARD_ELIM;
use lxopt_ir::{Stmt, StmtKind};

use crate::nests::{Features, Tuples};
use crate::{apply, compare, for_each_nest};

#[test]
fn guard_elimination_keeps_the_order_and_leaves_no_test_in_the_core() {
    let features = |rng: &mut Rng| Features {
        tuples: Tuples::None,
        opaque: rng.u32(..4) == 0,
        locals: rng.u32(..4) == 0,
        strides: rng.bool(),
    };
    let tally = for_each_nest(features, |function, features, rng| {
        let (result, remarks) =
            apply(GUARD_ELIM, "", function).map_err(|error| error.to_string())?;
        compare(function, &result, true, rng)?;
        let says = |text| remarks.iter().any(|remark| remark.message.starts_with(text));
        match result.body.iter().any(|stmt| stmt.any(&is_guarded_core)) {
            _ if says("guards stay") => Ok("gave up"),
            false => Ok("clean"),
            true if says("some guards stay") => Ok("reached the bound on growth"),
            true if features.opaque => Ok("tests on data stay"),
            true if features.strides => Ok("remainders stay"),
            true => Err(format!("a test is left in\n{result}")),
        }
    });
    assert!(tally.share("clean") > 0.7 && tally.share("gave up") < 0.02);
}

/// Whether it is an innermost loop with a test in it.
fn is_guarded_core(stmt: &Stmt) -> bool {
    let Some(counted) = stmt.as_loop() else { return false };
    let holds = |test: fn(&Stmt) -> bool| counted.body.iter().any(|inner| inner.any(&test));
    !holds(|inner| inner.as_loop().is_some())
        && holds(|inner| matches!(inner.kind, StmtKind::If(_)))
}

#[test]
fn regenerating_any_program_keeps_every_bit() {
    for seed in lxopt_testkit::seeds(20) {
        let before = lxopt_testkit::random_function(seed, lxopt_testkit::Features::ALL);
        let after = lxopt_testkit::run_passes(&before, &[(GUARD_ELIM, "")]).unwrap();
        lxopt_testkit::assert_same_results(&before, &after);
    }
}
