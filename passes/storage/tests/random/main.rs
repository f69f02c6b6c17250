//! The passes and the reaching definitions against the interpreter, on random programs.

mod programs;

use lxopt_interp::{Arguments, Inputs, Interpreter, Tolerance};
use lxopt_ir::{Function, Module};
use lxopt_pass::{Pipeline, Registry};

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("LXOPT_CASES")
        .map_or(60, |count| count.parse().expect("LXOPT_CASES is a number"))
}

fn parsed(text: &str) -> Module {
    lxopt_ir::parse(text).unwrap_or_else(|errors| panic!("{errors:?} in\n{text}"))
}

/// Arguments with no iteration, one, and several.
fn samples(function: &Function) -> impl Iterator<Item = Arguments> {
    [(0, 2), (1, 0), (3, 1), (4, 5)].into_iter().zip(0..).map(|((n, m), seed)| {
        let params = [("N".to_string(), n), ("M".to_string(), m)].into();
        Arguments::generate(function, &Inputs { params, seed, ..Inputs::default() }).unwrap()
    })
}

/// Checks that a pipeline keeps every bit, and that some of the programs get a remark with each of `words`.
fn keeps_results(pipeline: &str, words: &[&str]) {
    use lxopt_storage::*;
    let registry =
        [RENAME, PRIVATIZE, FOLD_TEMPORARIES].into_iter().fold(Registry::default(), Registry::with);
    let passes = Pipeline::parse(&registry, pipeline).unwrap();
    let mut remarks = Vec::new();
    for seed in seeds() {
        let before = parsed(&programs::generate(seed));
        let mut after = before.clone();
        let outcome = passes.run(&mut after, &Default::default(), &mut remarks);
        let case = format!("seed {seed}:\n{before}\nbecame\n{after}");
        assert!(outcome.is_ok(), "{outcome:?}, {case}");
        for mut expected in samples(&before.functions[0]) {
            let mut found = expected.clone();
            Interpreter::default().run(&before.functions[0], &mut expected).unwrap();
            let run = Interpreter::default().run(&after.functions[0], &mut found);
            assert!(run.is_ok(), "{run:?} for {}, {case}", found.sizes());
            assert_eq!(
                found.difference(&expected, Tolerance::Exact),
                None,
                "{}, {case}",
                found.sizes()
            );
        }
    }
    for word in words {
        assert!(
            remarks.iter().any(|remark| remark.message.contains(word)),
            "no remark says '{word}'"
        );
    }
}

#[test]
fn renaming_keeps_results() {
    keeps_results("rename", &["is split"]);
}

#[test]
fn privatizing_and_folding_temporaries_keep_results() {
    let words = ["is private", "works on a copy", "lives in", "replaced by its value", "a choice"];
    keeps_results("privatize,fold-temporaries", &words);
}
