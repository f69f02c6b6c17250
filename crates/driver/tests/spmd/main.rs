//! `--spmd` keeps every bit on any number of ranks, and sends the bytes that `--print-comm` predicts.

mod batch;
mod directives;

use batch::Batch;
use directives::with_random_directives;
use lxopt_ir::Function;
use lxopt_testkit::{Features, random_function, seeds};

/// From below the number of ranks to several cyclic pieces for each.
const SIZES: [i64; 5] = [0, 1, 3, 9, 26];

fn functions(path: &str) -> Vec<Function> {
    let text =
        std::fs::read_to_string(format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let calls_extern = |function: &Function| function.to_string().matches('@').count() > 1;
    lxopt_ir::parse(&text).unwrap().functions.into_iter().filter(|own| !calls_extern(own)).collect()
}

#[test]
fn examples_and_patterns() {
    let mut batch = Batch::default();
    for file in ["distributed", "figure1", "figure8"] {
        for function in functions(&format!("examples/{file}.ir")) {
            for passes in ["spmd", "align,spmd", "spmd,O3"] {
                batch.add(&function, passes, &SIZES);
            }
        }
    }
    for file in ["examples/partition.ir", "examples/restructure.ir", "test/spmd/Inputs/patterns.ir"]
    {
        functions(file).iter().for_each(|function| batch.add(function, "spmd", &SIZES));
    }
    batch.run("examples");
}

#[test]
fn random_nests_with_random_directives() {
    let mut batch = Batch::default();
    for seed in seeds(12) {
        let stencils =
            Features { symbolic: true, imperfect: true, max_nests: 2, ..Features::PLAIN };
        let features = [stencils, Features::AFFINE, Features::ALL][seed as usize % 3];
        let function = with_random_directives(&random_function(seed, features), seed);
        batch.add(&function, if seed % 4 == 0 { "spmd,O3" } else { "spmd" }, &SIZES[..4]);
    }
    batch.run("random");
}
