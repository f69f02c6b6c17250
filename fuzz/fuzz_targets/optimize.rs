//! `-O3` turns any valid program into a valid one with the same results.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target, fuzzer_mutate};
use lxopt::ir::Function;
use lxopt::pass::{Pipeline, RunError, Settings};
use lxopt_interp::Inputs;
use lxopt_testkit::{assert_same_where_defined, mutated};

const STEPS: u64 = 300_000;
/// Small caches give a small nest several tiles.
const TARGETS: [&str; 5] =
    ["avx2", "avx512", "sse2,l1=1K,l2=2K", "avx512,l1=8K,l2=32K", "neon,l1=1K,l2=4K,threads=3"];
/// The larger one fills the widest vector.
const SIZES: [i64; 2] = [5, 19];

fuzz_target!(|text: &str| -> Corpus {
    // Without this promise, a program that came from C can be compared too.
    let cleared = if text.len() % 2 == 0 { &text.replace("#[uninit]", "") } else { text };
    let Ok(before) = lxopt::ir::parse(cleared) else { return Corpus::Reject };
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
    // These may differ between two right programs, or make promises that the interpreter cannot check.
    let has_freedom =
        ["uninit", "strides", "address", "threads", "reassociate", "schedule", "spmd", "@"];
    let text = before.to_string().replacen('@', "", 1);
    if has_freedom.iter().any(|word| text.contains(word)) {
        return;
    }
    let inputs = SIZES.map(|size| Inputs { size, spread: 3, ..Inputs::default() });
    assert_same_where_defined(before, after, STEPS, inputs);
}

// Most edits of bytes break the syntax, so every second edit is one of statements.
fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let module = str::from_utf8(&data[..size]).ok().and_then(|text| lxopt::ir::parse(text).ok());
    let Some(function) = module.and_then(|mut own| own.functions.pop()).filter(|_| seed % 2 == 0)
    else {
        return fuzzer_mutate(data, size, most);
    };
    let text = mutated(&function, seed.into()).to_string();
    let length = text.len().min(most);
    data[..length].copy_from_slice(&text.as_bytes()[..length]);
    length
});
