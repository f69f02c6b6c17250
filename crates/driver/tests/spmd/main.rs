//! `--spmd` keeps every bit on any number of ranks, and sends the bytes that `--print-comm` predicts.

mod batch;
mod directives;
mod least;

use std::process::Command;

use batch::Batch;
use directives::with_random_directives;
use itertools::Itertools;
use lxopt_ir::{Function, StmtKind};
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
    for file in [
        "examples/partition",
        "examples/restructure",
        "test/spmd/Inputs/patterns",
        "test/spmd/Inputs/once",
    ] {
        functions(&format!("{file}.ir"))
            .iter()
            .for_each(|function| batch.add(function, "spmd", &SIZES));
    }
    functions("examples/partition.ir")
        .iter()
        .for_each(|own| batch.add(own, "partition,spmd", &SIZES));
    functions("test/spmd/groups.ir").iter().for_each(|own| batch.add(own, "spmd", &SIZES));
    // Elimination with more than one group of steps.
    batch.add(&functions("examples/distributed.ir")[1], "spmd", &[200]);
    batch.run("examples");
}

#[test]
fn the_benchmark_with_chosen_layouts() {
    let (mut batch, folder) =
        (Batch::default(), concat!(env!("CARGO_MANIFEST_DIR"), "/../../bench/kernels"));
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|file| file.is_file()).sorted() {
        let output =
            Command::new(env!("CARGO_BIN_EXE_lxopt")).arg("--emit=ir").arg(file).output().unwrap();
        let module = lxopt_ir::parse(&String::from_utf8(output.stdout).unwrap()).unwrap();
        batch.add(&module.functions[0], "spmd", &[2, 10]);
    }
    functions("bench/mpi/kernels.ir")[2..]
        .iter()
        .for_each(|function| batch.add(function, "spmd,O3", &SIZES));
    batch.run("benchmark");
}

#[test]
fn random_nests_with_random_directives() {
    let mut batch = Batch::default();
    batch.allows_one_rank = true;
    for seed in seeds(12) {
        let stencils =
            Features { symbolic: true, imperfect: true, max_nests: 2, ..Features::PLAIN };
        let features = [stencils, Features::AFFINE, Features::ALL][seed as usize % 3];
        let function = with_random_directives(&random_function(seed, features), seed);
        batch.add(&function, if seed % 4 == 0 { "spmd,O3" } else { "spmd" }, &SIZES[..4]);
    }
    batch.run("random");
}

#[test]
fn patterns_with_random_directives() {
    let mut batch = Batch::default();
    batch.allows_one_rank = true;
    let patterns =
        ["test/spmd/Inputs/patterns.ir", "test/spmd/Inputs/once.ir"].map(functions).concat();
    for seed in seeds(3) {
        let mut function = patterns[seed as usize * 7 % patterns.len()].clone();
        function.body.retain(|stmt| !matches!(stmt.kind, StmtKind::Directive(_)));
        if !function
            .body
            .iter()
            .any(|stmt| stmt.any(&|own| matches!(own.kind, StmtKind::Directive(_))))
        {
            batch.add(&with_random_directives(&function, seed), "spmd", &SIZES[2..]);
        }
    }
    batch.run("patterns");
}
