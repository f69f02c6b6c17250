//! `-O3` turns any valid program into a valid one with the same results.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use lxopt::ir::Function;
use lxopt::pass::{Pipeline, RunError, Settings};
use lxopt_interp::{Arguments, Inputs, Interpreter, Tolerance};

const STEPS: u64 = 100_000;
/// Small caches give a small nest several tiles.
const TARGETS: [&str; 5] =
    ["avx2", "avx512", "sse2,l1=1K,l2=2K", "avx512,l1=8K,l2=32K", "neon,l1=1K,l2=4K,threads=3"];
/// The larger one fills the widest vector.
const SIZES: [i64; 2] = [5, 19];

fuzz_target!(|text: &str| -> Corpus {
    let Ok(before) = lxopt::ir::parse(text) else { return Corpus::Reject };
    let registry = lxopt::registry();
    // Without its thresholds, it also transforms nests that are small enough to interpret.
    let passes = registry.pipeline("O3").expect("the pipeline exists");
    let eager = passes
        .replacen("plain-path", "plain-path{instances=0}", 1)
        .replace("parallelize", "parallelize{threshold=0}");
    let pipeline = Pipeline::parse(&registry, &eager).expect("the pipeline parses");
    // The length chooses, so that an input stays plain IR and one more space tries another target.
    let target = TARGETS[text.len() % TARGETS.len()].parse().expect("the target parses");
    let mut after = before.clone();
    match pipeline.run(&mut after, &Settings { target, ..Settings::default() }, &mut ()) {
        Ok(()) => before.functions.iter().zip(&after.functions).for_each(compare),
        Err(RunError::Refused(_)) => {}
        Err(error) => panic!("{error}"),
    }
    Corpus::Keep
});

fn compare((before, after): (&Function, &Function)) {
    // These may differ between two right programs.
    let has_freedom = ["uninit", "address", "threads", "reassociate", "schedule", "spmd", "@"];
    let text = before.to_string().replacen('@', "", 1);
    if has_freedom.iter().any(|word| text.contains(word)) {
        return;
    }
    let within = |step_limit| Interpreter { step_limit, ..Interpreter::default() };
    for size in SIZES {
        let inputs = Inputs { size, spread: 3, ..Inputs::default() };
        let Ok(mut expected) = Arguments::generate(before, &inputs) else { return };
        let mut found = expected.clone();
        if within(STEPS).run(before, &mut expected).is_err() {
            return;
        }
        within(1000 * STEPS).run(after, &mut found).expect("it runs as the original did");
        assert_eq!(found.difference(&expected, Tolerance::Exact).map(|own| own.to_string()), None);
    }
}
