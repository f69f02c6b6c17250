//! The generator keeps its promises, and the checks can fail.

use lxopt_interp::{Argument, Arguments, Inputs, Interpreter};
use lxopt_ir::{StmtKind, attr};
use lxopt_testkit::{Features, assert_same_results, parse_function, random_function, seeds};

#[test]
fn random_functions_run_and_print_as_they_parse() {
    for seed in seeds(100) {
        let features =
            [Features::ALL, Features::ALL, Features::AFFINE, Features::PLAIN][seed as usize % 4];
        let function = random_function(seed, features);
        let reparsed = parse_function(&function.to_string());
        assert_eq!(reparsed.to_string(), function.to_string());
        assert_same_results(&function, &reparsed);
    }
}

#[test]
fn results_are_mostly_finite_and_many_outer_loops_are_parallel() {
    let (mut finite, mut parallel) = (0, 0);
    for seed in 0..100 {
        let mut function = random_function(seed, Features::ALL);
        let mut arguments =
            Arguments::generate(&function, &Inputs { size: 6, ..Inputs::default() }).unwrap();
        Interpreter::default().run(&function, &mut arguments).unwrap();
        finite += usize::from(arguments.0.values().all(|argument| match argument {
            Argument::Array(array) => array.values().iter().all(|value| value.to_f64().is_finite()),
            Argument::Scalar(_) => true,
        }));
        let first = function.body.iter_mut().find(|stmt| matches!(stmt.kind, StmtKind::For(_)));
        first.unwrap().attrs.set_flag(attr::PARALLEL);
        parallel += usize::from(Interpreter::default().run(&function, &mut arguments).is_ok());
    }
    assert!(finite >= 95 && (20..80).contains(&parallel), "{finite} finite, {parallel} parallel");
}

#[test]
#[should_panic(expected = "A[2] is")]
fn a_reversed_dependence_is_reported() {
    let copy = |range| {
        parse_function(&format!("func @f(A: f64[3]) {{ for i in {range} {{ A[i] = A[i - 1]; }} }}"))
    };
    assert_same_results(&copy("1..3"), &copy("2..0 step -1"));
}
