//! Translation validation: proves that a transformed function gives the results of its input, for all sizes and data.
//!
//! It knows the IR and the integer sets, and nothing of the passes or their analyses. The functions that stood between
//! the passes are stepping stones, and each step is proved afresh, so they need no trust. `docs/validation.md` says what is
//! proved and what is assumed.
//!
//! ```
//! use lxopt_validate::{Options, Step, Verdict, validate};
//!
//! let parse = |range| {
//!     let text = format!("func @f(N: index, A: f64[N]) {{ for i in {range} {{ A[i] = 2.0 * A[i]; }} }}");
//!     lxopt_ir::parse(&text).unwrap().functions.remove(0)
//! };
//! let verdict = |range| {
//!     let step = Step { pass: "reverse", result: parse(range) };
//!     validate(&parse("0..N"), &[step], &Options::default())
//! };
//! assert!(matches!(verdict("N - 1..=0 step -1"), Verdict::Proved));
//! assert!(matches!(verdict("N - 1..0 step -1"), Verdict::Refuted(_)));
//! ```

mod bounds;
mod claims;
mod doubt;
mod extract;
mod fallback;
mod flow;
mod fusing;
mod hints;
mod integers;
mod model;
mod optional;
mod pairs;
mod piecewise;
mod reorder;
mod scope;
mod search;
mod structure;
mod tasks;
mod threads;
mod tree;
mod turns;
mod values;
mod vars;

use doubt::{Doubt, Proof};
use lxopt_interp::Libraries;
use lxopt_ir::{Diagnostic, Function};

/// What one pass made of the function before it.
#[derive(Clone, Debug)]
pub struct Step<'a> {
    /// The name to blame.
    pub pass: &'a str,
    /// A function that verifies.
    pub result: Function,
}

/// Runs the pass of the step at this position on another function.
pub type Rerun<'a> = &'a dyn Fn(usize, Function) -> Option<Function>;

/// What may differ, and what may help.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Whether a product may be fused with the sum that takes it.
    pub may_fuse: bool,
    /// Lets it learn which instance each new statement claims to be, by passing marked statements through.
    pub rerun: Option<Rerun<'a>>,
    /// Where the search for a counter-example finds externs.
    pub libraries: Option<&'a Libraries>,
    /// The solver's steps for each part of a function that differs, and for each threaded loop.
    pub budget: u64,
}

impl Default for Options<'_> {
    /// A budget of some ten seconds.
    fn default() -> Self {
        Self { may_fuse: false, rerun: None, libraries: None, budget: 300_000_000 }
    }
}

/// The outcome for one function.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// Wherever the input is valid, the result is too, and gives the same bits on any number of threads.
    Proved,
    /// The two differ in the interpreter at the sizes that this error names. Its notes say which proofs failed.
    Refuted(Diagnostic),
    /// Neither a proof nor a counter-example was found.
    Undecided {
        /// A warning for each step that is not proved.
        doubts: Vec<Diagnostic>,
        /// How many runs in the interpreter agree.
        runs: usize,
    },
}

/// Compares `input` with the result of the last step.
pub fn validate(input: &Function, steps: &[Step], options: &Options) -> Verdict {
    let output = steps.last().map_or(input, |step| &step.result);
    let is_unchanged = output.to_string() == input.to_string();
    let doubts = if is_unchanged { Vec::new() } else { doubts(input, steps, options) };
    if doubts.is_empty() {
        return Verdict::Proved;
    }
    let leads: Vec<_> = doubts.iter().map(|own| &own.1).collect();
    let found = search::counter_example(input, output, &leads, options);
    let doubts = doubts.iter().map(|(lead, doubt)| doubt.explain(lead, input.span));
    match found {
        Ok(runs) => Verdict::Undecided { doubts: doubts.collect(), runs },
        Err(error) => Verdict::Refuted(doubts.fold(error, |error, doubt| {
            let mut error = error.with_note(doubt.span, doubt.message);
            error.notes.extend(doubt.notes);
            error
        })),
    }
}

/// Each proof that fails, with the words that introduce it.
fn doubts(input: &Function, steps: &[Step], options: &Options) -> Vec<(String, Doubt)> {
    let (mut doubts, mut before) = (Vec::new(), input.clone());
    let mut note = |what: &str, outcome: Proof| {
        doubts.extend(outcome.err().map(|doubt| (format!("{what} not proved"), doubt)))
    };
    let mut way_out = None;
    for (position, step) in steps.iter().enumerate() {
        let after;
        (after, way_out) = match fallback::split(&step.result) {
            Some([succeeding, failing]) => (succeeding, Some(failing)),
            None => (step.result.clone(), None),
        };
        note(&format!("'{}' is", step.pass), prove_step(&before, &after, position, options));
        before = after;
    }
    note("the threads are", threads::prove(&before, options.budget));
    if let Some(failing) = way_out {
        note(
            "the path without memory is",
            structure::prove(input, &failing, options.may_fuse, options.budget),
        );
        note("the threads are", threads::prove(&failing, options.budget));
    }
    doubts
}

fn prove_step(before: &Function, after: &Function, position: usize, options: &Options) -> Proof {
    if before == after {
        return Ok(());
    }
    let marked = hints::marked(before);
    let hinted = options.rerun.and_then(|rerun| rerun(position, marked.clone()));
    match hinted.filter(|own| hints::only_marks_differ(own, after)) {
        Some(hinted) => structure::prove(&marked, &hinted, options.may_fuse, options.budget),
        None => structure::prove(before, after, options.may_fuse, options.budget),
    }
}
