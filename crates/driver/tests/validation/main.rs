//! The validator refutes faults that are planted after each pass, and never proves what the interpreter shows to be wrong.

mod faults;

use std::collections::BTreeSet;

use faults::{FAULTS, plant};
use lxopt::ir::{Function, Module};
use lxopt::pass::{FpMode, Pipeline, Settings, Target};
use lxopt_interp::{Arguments, Inputs, Interpreter, Tolerance};
use lxopt_testkit::{Features, cases, random_function, sample_inputs, seeds};
use lxopt_validate::{Options, Step, Verdict, validate};

/// Programs, each under a line `// PIPELINE` that says what to run on it.
const SAMPLES: &str = include_str!("samples.ir");

/// Passes whose results on the samples must be proved.
const PROVED: [&str; 10] = [
    "hnf-codegen",
    "guard-elim",
    "privatize",
    "pack",
    "vectorize",
    "collapse",
    "dopipe",
    "doacross",
    "tasks",
    "contract",
];

/// Enough for the samples; random nests that need more stay undecided.
const BUDGET: u64 = 4_000_000;

/// Caches so small that tiles have edges at the sizes that the interpreter runs.
fn settings(fp: FpMode) -> Settings {
    let target = Target {
        vector_bytes: 16,
        vector_registers: 16,
        l1_bytes: 512,
        l2_bytes: 2048,
        threads: 4,
        has_fma: true,
        ..Target::default()
    };
    Settings { target, fp, ..Settings::default() }
}

fn passes(text: &str) -> Vec<(&'static str, Pipeline)> {
    let registry = lxopt::registry();
    let eager = (registry.pipeline("O3").expect("the pipeline exists"))
        .replacen("plain-path", "plain-path{instances=0}", 1)
        .replace("parallelize", "parallelize{threshold=0}");
    Pipeline::parse(&registry, &text.replace("O3", &eager))
        .expect("the pipeline parses")
        .passes()
        .collect()
}

/// One pass, with a fault after it or not.
struct Trial<'a> {
    name: &'static str,
    pass: &'a Pipeline,
    fp: FpMode,
    before: &'a Function,
}

impl Trial<'_> {
    fn apply(&self, function: Function) -> Option<Function> {
        let mut module = Module { externs: Vec::new(), functions: vec![function] };
        self.pass.run(&mut module, &settings(self.fp), &mut ()).ok()?;
        module.functions.pop()
    }

    /// The fault spoils the run that carries hints too, as a fault in the pass would.
    fn verdict(&self, after: &Function, spoil: &dyn Fn(&Function) -> Option<Function>) -> Verdict {
        let options = Options {
            may_fuse: self.fp != FpMode::Strict,
            rerun: Some(&|_, marked| spoil(&self.apply(marked)?)),
            libraries: None,
            budget: BUDGET,
        };
        validate(self.before, &[Step { pass: self.name, result: after.clone() }], &options)
    }

    /// Plants up to `most` faults that show in the interpreter, and gives their kinds with whether each was refuted.
    fn plant_faults(&self, after: &Function, seed: u64, most: usize) -> Vec<(&'static str, bool)> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut faults = FAULTS;
        random.shuffle(&mut faults);
        let planted = faults.into_iter().filter_map(|(kind, fault)| {
            let choice = random.u64(..);
            let spoiled = plant(after, fault, choice).filter(|own| differs(after, own))?;

            let verdict = self.verdict(&spoiled, &|marked| plant(marked, fault, choice));
            assert!(
                !matches!(verdict, Verdict::Proved),
                "proved although after '{}' {kind}:\n{}\n{spoiled}",
                self.name,
                self.before
            );
            Some((kind, matches!(verdict, Verdict::Refuted(_))))
        });
        planted.take(most).collect()
    }
}

fn differs(good: &Function, spoiled: &Function) -> bool {
    let interpreter = Interpreter { step_limit: 2_000_000, ..Interpreter::default() };
    sample_inputs().chain([Inputs { size: 17, spread: 6, ..Inputs::default() }]).any(|inputs| {
        let Ok(mut found) = Arguments::generate(good, &inputs) else { return false };
        let mut expected = found.clone();
        interpreter.run(good, &mut expected).is_ok()
            && (interpreter.run(spoiled, &mut found).is_err()
                || found.difference(&expected, Tolerance::Exact).is_some())
    })
}

/// Visits each pass of `pipeline` that changes the function, with its result.
fn for_each_change(
    mut function: Function,
    pipeline: &str,
    mut visit: impl FnMut(&Trial, &Function),
) {
    let fp = if pipeline == "contract" { FpMode::Contract } else { FpMode::Strict };
    for (name, pass) in &passes(pipeline) {
        let trial = Trial { name, pass, fp, before: &function };
        let after =
            trial.apply(function.clone()).unwrap_or_else(|| panic!("'{name}' refuses\n{function}"));
        if after != function {
            visit(&trial, &after);
        }
        function = after;
    }
}

#[test]
fn a_fault_after_any_pass_is_refuted() {
    let (mut caught, mut kinds, mut unproved) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    let (mut planted, mut refuted) = (0, 0);
    for (sample, seed) in SAMPLES.split("// PIPELINE ").skip(1).zip(0..) {
        let (pipeline, text) = sample.split_once('\n').expect("a program follows");
        for_each_change(lxopt_testkit::parse_function(text), pipeline.trim(), |trial, after| {
            match trial.verdict(after, &|marked| Some(marked.clone())) {
                Verdict::Proved => {}
                Verdict::Undecided { .. } => _ = unproved.insert(trial.name),
                Verdict::Refuted(error) => panic!("'{}' is wrong: {error}\n{after}", trial.name),
            }
            for (kind, is_refuted) in trial.plant_faults(after, seed, cases(1) as usize) {
                (planted, refuted) = (planted + 1, refuted + usize::from(is_refuted));
                if is_refuted {
                    caught.insert(trial.name);
                    kinds.insert(kind);
                }
            }
        });
    }
    println!(
        "{refuted} of {planted} faults refuted, of {} kinds, after {} passes",
        kinds.len(),
        caught.len()
    );
    println!("right but not proved: {unproved:?}");
    let named = SAMPLES.lines().filter_map(|line| line.strip_prefix("// PIPELINE "));
    let named = named.filter(|own| *own != "O3").flat_map(passes).map(|own| own.0);
    let missed: BTreeSet<_> = named.chain(PROVED).filter(|name| !caught.contains(name)).collect();
    assert!(missed.is_empty(), "no fault was refuted after {missed:?}");
    assert!(
        refuted * 10 >= planted * 9,
        "only {refuted} of {planted} faults have a counter-example"
    );
    assert!(!PROVED.iter().any(|name| unproved.contains(name)), "not proved: {unproved:?}");
}

#[test]
fn random_nests_are_never_refuted_and_their_faults_never_proved() {
    let (mut steps, mut proved, mut faults) = (0, 0, 0);
    for seed in seeds(2) {
        let features = if seed % 2 == 0 { Features::AFFINE } else { Features::ALL };
        let function = random_function(seed, Features { max_depth: 2, max_nests: 1, ..features });
        for_each_change(function, "O3", |trial, after| {
            let verdict = trial.verdict(after, &|marked| Some(marked.clone()));
            assert!(
                !matches!(verdict, Verdict::Refuted(_)),
                "{verdict:?}\n{}\n{after}",
                trial.before
            );
            (steps, proved) = (steps + 1, proved + usize::from(matches!(verdict, Verdict::Proved)));
            faults += trial.plant_faults(after, seed, 1).len();
        });
    }
    println!("{proved} of {steps} steps proved; {faults} faults, none proved");
    assert!(proved * 2 > steps && faults > 0);
}
