//! Any nest can be explained to the end, and explaining changes nothing.

use lxopt_explain::EXPLAIN;
use lxopt_pass::{Context, Options};
use lxopt_testkit::{Features, random_function, seeds, with_random_directives};

#[test]
fn every_nest_gets_all_six_steps() {
    for seed in seeds(20) {
        let before = with_random_directives(&random_function(seed, Features::ALL), seed);
        let (mut function, context) = (before.clone(), Context::default());
        (EXPLAIN.run)(&mut function, &Options::default(), &context).unwrap();
        let report = context.take_report();
        let count = |heading| report.matches(heading).count();
        assert_eq!(count("1. Dependences"), count("6. Guard elimination"), "{before}\n{report}");
        assert!(count("1. Dependences") > 0, "{before}\n{report}");
        assert_eq!(function, before);
    }
}
