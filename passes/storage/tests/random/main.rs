//! The passes and the reaching definitions against the interpreter, on random programs.

mod pipelines;
mod programs;
mod trace;

use lxopt_interp::{Inputs, Tolerance};
use lxopt_ir::{Function, Module};
use lxopt_pass::{Pipeline, Registry};
use lxopt_storage::{EXPAND, FOLD, FOLD_TEMPORARIES, PRIVATIZE, RENAME, SLIDE};
use lxopt_testkit::{Features, assert_results_within, parse_function, random_function, seeds};

/// Functions that reuse a few temporaries all the time, and general ones.
fn functions(count: u64) -> impl Iterator<Item = Function> {
    seeds(count).flat_map(|seed| {
        [parse_function(&programs::generate(seed)), random_function(seed, Features::ALL)]
    })
}

fn stencil_pipelines(count: u64) -> impl Iterator<Item = Function> {
    seeds(count).map(|seed| parse_function(&pipelines::generate(seed)))
}

/// Sizes that give no iteration, one, and several.
fn inputs() -> impl Iterator<Item = Inputs> {
    [(0, 2), (1, 0), (3, 1), (4, 5), (11, 7)].into_iter().zip(0..).map(|((n, m), seed)| Inputs {
        params: [("N".to_string(), n), ("M".to_string(), m)].into(),
        seed,
        ..Inputs::default()
    })
}

/// Checks that a pipeline keeps every bit, and that some of the functions get a remark with each of `words`.
fn keeps_results(pipeline: &str, functions: impl Iterator<Item = Function>, words: &[&str]) {
    let own = [RENAME, PRIVATIZE, FOLD_TEMPORARIES, EXPAND, FOLD, SLIDE];
    let others = [
        lxopt_schedule::SCHEDULE,
        lxopt_tile::TILE,
        lxopt_parallelize::PARALLELIZE,
        lxopt_hnf_codegen::HNF_CODEGEN,
    ];
    let registry = own.into_iter().chain(others).fold(Registry::default(), Registry::with);
    let passes = Pipeline::parse(&registry, pipeline).unwrap();
    let mut remarks = Vec::new();
    for before in functions {
        let mut module = Module { externs: Vec::new(), functions: vec![before.clone()] };
        let outcome = passes.run(&mut module, &Default::default(), &mut remarks);
        assert!(outcome.is_ok(), "{outcome:?} for\n{before}\nwhich became\n{module}");
        assert_results_within(&before, &module.functions[0], Tolerance::Exact, inputs());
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
    keeps_results("rename", functions(30), &["is split"]);
}

#[test]
fn privatizing_and_folding_temporaries_keep_results() {
    let words = ["is private", "works on a copy", "lives in", "replaced by its value", "a choice"];
    keeps_results("privatize,fold-temporaries", functions(60), &words);
}

#[test]
fn static_expansion_keeps_results() {
    keeps_results("expand", functions(20), &["is expanded"]);
}

#[test]
fn the_forms_with_phi_functions_keep_results() {
    keeps_results("expand{form=single-assignment}", functions(12), &["is expanded"]);
    keeps_results("expand{form=ssa}", functions(12), &["is expanded"]);
}

#[test]
fn folding_an_expansion_keeps_results() {
    keeps_results("expand{all},fold", functions(12), &["is folded"]);
    keeps_results(
        "expand{memory-limit=200},parallelize{threshold=0},hnf-codegen,fold",
        functions(12),
        &["is expanded"],
    );
}

#[test]
fn folding_respects_tiles_and_threads() {
    let pipeline =
        "schedule,tile{sizes=3,2},parallelize{threshold=0},hnf-codegen,fold{occupancy-vectors}";
    keeps_results(pipeline, stencil_pipelines(8), &["is folded"]);
    keeps_results(
        "schedule,hnf-codegen,fold{occupancy-vectors}",
        stencil_pipelines(20),
        &["is folded"],
    );
}

#[test]
fn sliding_keeps_results() {
    keeps_results("privatize,slide", stencil_pipelines(40), &["shrinks to", "do not slide"]);
}
