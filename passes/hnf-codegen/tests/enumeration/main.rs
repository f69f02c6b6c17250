//! Dependences, the legality check and the code generator against enumeration, on random nests.

mod dependences;
mod guards;
mod nests;
mod schedules;
mod trace;

use std::collections::BTreeMap;

use fastrand::Rng;
use lxopt_interp::FaultKind;
use lxopt_ir::{Diagnostic, Function};
use lxopt_pass::{Context, Options, PassInfo};

use nests::Features;
use trace::{Sizes, Trace};

/// The seed of a plan whose statements share only bounds that lie far from each of them.
const DISTANT_BOUNDS: u64 = 16068;

/// How often each outcome came about.
struct Tally(BTreeMap<&'static str, usize>);

impl Tally {
    fn share(&self, outcome: &str) -> f64 {
        self.0.get(outcome).copied().unwrap_or(0) as f64 / self.0.values().sum::<usize>() as f64
    }
}

/// Shows random nests to `check`, which names each outcome or says what is wrong.
fn for_each_nest(
    features: impl Fn(&mut Rng) -> Features,
    check: impl Fn(&Function, Features, &mut Rng) -> Result<&'static str, String>,
) -> Tally {
    let mut tally = BTreeMap::new();
    for seed in lxopt_testkit::seeds(30).chain([DISTANT_BOUNDS]) {
        let mut rng = Rng::with_seed(seed);
        let features = features(&mut rng);
        let text = nests::nest(&mut rng, features);
        let function = lxopt_ir::parse(&text).expect(&text).functions.remove(0);
        let run = std::panic::AssertUnwindSafe(|| check(&function, features, &mut rng));
        match std::panic::catch_unwind(run).unwrap_or(Err("a panic".into())) {
            Ok(outcome) => *tally.entry(outcome).or_default() += 1,
            Err(fault) => panic!("seed {seed}: {fault}\nthe input was\n{function}"),
        }
    }
    println!("{tally:?}");
    Tally(tally)
}

/// The valid result of a pass, with its remarks and warnings.
fn apply(
    pass: PassInfo,
    options: &str,
    function: &Function,
) -> Result<(Function, Vec<Diagnostic>), Diagnostic> {
    let (mut result, context) = (function.clone(), Context::default());
    (pass.run)(&mut result, &Options::parse(pass.options, options).unwrap(), &context)?;
    Ok((validated(result), context.take_diagnostics()))
}

fn validated(mut function: Function) -> Function {
    function.normalize();
    assert_eq!(function.verify(&[]), Ok(()), "{function}");
    function
}

/// Runs of a nest at a few sizes, one of them at most zero. Those that leave the arrays are left out.
fn runs(function: &Function, rng: &mut Rng) -> Vec<(Sizes, Trace)> {
    let mut degenerate = [rng.i64(-1..=0), rng.i64(0..=3)];
    rng.shuffle(&mut degenerate);
    let sizes = [degenerate, [rng.i64(1..=3), rng.i64(1..=3)], [rng.i64(4..=7), rng.i64(4..=7)]];
    let run = |sizes| match Trace::of(function, sizes) {
        Ok(trace) => Some((sizes, trace)),
        Err(fault) if fault.kind == FaultKind::Bounds => None,
        Err(fault) => panic!("{fault}"),
    };
    sizes.into_iter().filter_map(run).collect()
}

/// Checks that `after` runs the instances of `before` in the order of its tuples, and if asked that it keeps every bit.
fn compare(before: &Function, after: &Function, bits: bool, rng: &mut Rng) -> Result<(), String> {
    for (sizes, expected) in runs(before, rng) {
        let fail = |what: &dyn std::fmt::Display| format!("{what} at {sizes:?} in\n{after}");
        let found = Trace::of(after, sizes).map_err(|fault| fail(&fault))?;
        if found.order() != expected.planned_order() {
            return Err(fail(&"another order"));
        }
        let difference =
            found.results.difference(&expected.results, lxopt_interp::Tolerance::Exact);
        if let Some(difference) = difference.filter(|_| bits) {
            return Err(fail(&difference));
        }
    }
    Ok(())
}
