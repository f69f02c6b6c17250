//! `-O3` keeps every bit of random nests, on targets whose caches are so small that every tile has edges.

mod decisions;
mod filters;
mod products;
mod recurrences;
mod streams;
mod triangles;

use lxopt::ir::{Function, Module};
use lxopt::pass::{Pipeline, Settings, Target};
use lxopt_interp::{Inputs, Tolerance};
use lxopt_testkit::{
    Features, assert_results_within, assert_same_where_defined, mutated, random_function,
    sample_inputs, seeds, with_random_directives,
};

/// `room` scales the caches.
fn optimized(function: &Function, seed: u64, room: usize) -> Function {
    let registry = lxopt::registry();
    let passes = registry.pipeline("O3").expect("the pipeline exists");
    let eager = passes
        .replacen("plain-path", "plain-path{instances=0}", 1)
        .replace("parallelize", "parallelize{threshold=0}");
    let (vector_bytes, vector_registers) = [(16, 16), (32, 16), (64, 32)][seed as usize % 3];
    let target = Target {
        vector_bytes,
        vector_registers,
        l1_bytes: 512 * room,
        l2_bytes: 2048 * room,
        ..Target::default()
    };
    let mut module = Module { externs: Vec::new(), functions: vec![function.clone()] };
    let pipeline = Pipeline::parse(&registry, &eager).expect("the pipeline parses");
    if let Err(error) =
        pipeline.run(&mut module, &Settings { target, ..Settings::default() }, &mut ())
    {
        panic!("{error}\nbefore:\n{function}");
    }
    module.functions.remove(0)
}

fn keeps_every_bit(features: Features) {
    for seed in seeds(40) {
        let before = random_function(seed, Features { max_depth: 3, ..features });
        let before = if seed % 4 == 3 { with_random_directives(&before, seed) } else { before };
        let larger = Inputs { size: 17, spread: 6, seed, ..Inputs::default() };
        assert_results_within(
            &before,
            &optimized(&before, seed, 1),
            Tolerance::Exact,
            sample_inputs().chain([larger]),
        );
    }
}

#[test]
fn dense_nests() {
    keeps_every_bit(Features {
        steps: false,
        guards: false,
        divisions: false,
        non_uniform: false,
        ..Features::AFFINE
    });
}

#[test]
fn affine_nests() {
    keeps_every_bit(Features::AFFINE);
}

#[test]
fn any_nests() {
    keeps_every_bit(Features::ALL);
}

fn keeps_every_bit_of(program: fn(u64) -> String, cases: u64, sizes: [i64; 3]) {
    for seed in seeds(cases) {
        let before = lxopt_testkit::parse_function(&program(seed));
        let sizes = sizes.map(|size| Inputs { size, spread: 3, seed, ..Inputs::default() });
        // Wavefronts and batches are taken only where they fit.
        let after = optimized(&before, seed, if seed % 4 == 0 { 1 } else { 16 });
        assert_results_within(&before, &after, Tolerance::Exact, sizes);
    }
}

#[test]
fn image_filters() {
    keeps_every_bit_of(filters::random_filter, 40, [1, 4, 37]);
}

#[test]
fn tables() {
    keeps_every_bit_of(recurrences::random_table, 16, [2, 26, 53]);
}

#[test]
fn batches() {
    keeps_every_bit_of(recurrences::random_batch, 16, [1, 10, 19]);
}

#[test]
fn grids_with_borders() {
    keeps_every_bit_of(recurrences::random_grid, 8, [1, 4, 23]);
}

#[test]
fn stencils_along_long_rows() {
    keeps_every_bit_of(streams::random_stencil, 36, [9, 43, 171]);
}

#[test]
fn interleaved_fields() {
    keeps_every_bit_of(streams::random_fields, 36, [3, 16, 139]);
}

#[test]
fn triangular_solves() {
    keeps_every_bit_of(triangles::random_solve, 24, [1, 9, 37]);
}

#[test]
fn factorizations() {
    keeps_every_bit_of(triangles::random_factorization, 4, [1, 9, 37]);
}

#[test]
fn channels_in_time() {
    keeps_every_bit_of(streams::random_channels, 12, [2, 9, 21]);
}

#[test]
fn nested_decisions() {
    keeps_every_bit_of(decisions::random_decisions, 40, [1, 7, 37]);
}

#[test]
fn products_with_temporaries() {
    keeps_every_bit_of(products::random_product, 40, [2, 19, 34]);
}

#[test]
fn edited_programs() {
    let programs: [fn(u64) -> String; 10] = [
        decisions::random_decisions,
        filters::random_filter,
        products::random_product,
        recurrences::random_batch,
        recurrences::random_grid,
        recurrences::random_table,
        streams::random_channels,
        streams::random_fields,
        triangles::random_factorization,
        triangles::random_solve,
    ];
    let mut compared = 0;
    for seed in seeds(40) {
        let written =
            lxopt_testkit::parse_function(&programs[seed as usize % programs.len()](seed));
        let before = (0..=seed % 3).fold(written, |own, edit| mutated(&own, 3 * seed + edit));
        let sizes = [2, 9, 27].map(|size| Inputs {
            size,
            spread: 3 * (seed % 2) as i64,
            seed,
            ..Inputs::default()
        });
        let after = optimized(&before, seed / 10, if seed % 7 < 2 { 1 } else { 16 });
        compared += assert_same_where_defined(&before, &after, 2_000_000, sizes);
    }
    assert!(compared > 0, "every edit broke its program");
}
