//! Random programs, and checks that a transformation keeps their results. For tests only.
//!
//! ```no_run
//! use lxopt_testkit::{Features, assert_same_results, random_function, run_passes, seeds};
//!
//! for seed in seeds(5) {
//!     let before = random_function(seed, Features::ALL);
//!     let after = run_passes(&before, &[/* (TILE, "sizes=4,4"), (HNF_CODEGEN, "") */]).unwrap();
//!     assert_same_results(&before, &after);
//! }
//! ```

mod directives;
mod features;
mod generate;
mod mutate;
mod results;
mod span;

use lxopt_ir::{Diagnostic, Function, Module};
use lxopt_pass::{PassInfo, Pipeline, RunError, Settings};

pub use directives::with_random_directives;
pub use features::Features;
pub use generate::random_function;
pub use mutate::mutated;
pub use results::{
    assert_results_within, assert_same_results, assert_same_where_defined, sample_inputs,
};

fn number_from_environment(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a number, not '{text}'")))
}

/// How many cases a property test runs: `LXOPT_CASES`, or else `default`.
pub fn cases(default: u64) -> u64 {
    number_from_environment("LXOPT_CASES").unwrap_or(default)
}

/// The seeds of a property test: [`cases`] of them, from `LXOPT_SEED` or else 0.
pub fn seeds(default: u64) -> std::ops::Range<u64> {
    let first = number_from_environment("LXOPT_SEED").unwrap_or(0);
    first..first + cases(default)
}

/// The one function of `text`. Panics if it is not valid.
pub fn parse_function(text: &str) -> Function {
    let module = lxopt_ir::parse(text).unwrap_or_else(|errors| panic!("{errors:?} in:\n{text}"));
    let [function] = module.functions.try_into().expect("one function");
    function
}

/// Runs passes, each with the text of its options, and gives the result or a pass's refusal.
/// Panics if a pass makes invalid IR.
pub fn run_passes(
    function: &Function,
    passes: &[(PassInfo, &str)],
) -> Result<Function, Diagnostic> {
    run_passes_with(function, passes, &Settings::default())
}

/// The same as [`run_passes`], for another target or floating-point mode.
pub fn run_passes_with(
    function: &Function,
    passes: &[(PassInfo, &str)],
    settings: &Settings,
) -> Result<Function, Diagnostic> {
    let mut pipeline = Pipeline::default();
    for (pass, options) in passes {
        pipeline.push(pass, options).unwrap_or_else(|error| panic!("{}: {error:?}", pass.name));
    }
    let mut module = Module { externs: Vec::new(), functions: vec![function.clone()] };
    match pipeline.run(&mut module, settings, &mut ()) {
        Ok(()) => Ok(module.functions.remove(0)),
        Err(RunError::Refused(diagnostic)) => Err(diagnostic),
        Err(error) => panic!("{error}\nbefore:\n{function}\nafter:\n{module}"),
    }
}
