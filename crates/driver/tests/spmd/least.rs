//! The least bytes that a placement allows, found by walking every instance.

use std::cell::Cell;
use std::collections::HashSet;

use lxopt_ir::Function;
use lxopt_spmd::{SPMD, Skeleton};

use crate::functions;

const RANKS: std::ops::RangeInclusive<i64> = 1..=8;
const N: i64 = 43;

fn predicted(function: &Function, passes: &[lxopt_pass::PassInfo], ranks: i64) -> usize {
    let passes: Vec<_> = passes.iter().map(|&pass| (pass, "")).collect();
    let skeleton = Skeleton::of(&lxopt_testkit::run_passes(function, &passes).unwrap());
    let trace = |rank| skeleton.trace((rank, ranks), &|_| N, &Cell::new(u64::MAX)).unwrap();
    (0..ranks).map(|rank| trace(rank).traffic().sent as usize).sum()
}

/// The bytes if each value, named by a tuple, goes once to each other rank that reads it.
fn least(reads: impl Iterator<Item = ([i64; 3], i64, i64)>) -> usize {
    8 * reads.filter(|(_, owner, reader)| owner != reader).collect::<HashSet<_>>().len()
}

#[test]
fn a_stencil_sends_each_border_value_once() {
    for ranks in RANKS {
        let owner = |row: i64| row / ((N + ranks - 1) / ranks);
        let points = itertools::iproduct!(0..2 * N, 1..N - 1, 1..N - 1, [-1, 1]);
        // The outer rows never change, so each array has one value there.
        let version = |sweep: i64, row| if row == 0 || row == N - 1 { sweep % 2 } else { sweep };
        let reads = points.map(|(sweep, i, j, side)| {
            ([version(sweep, i + side), i + side, j], owner(i + side), owner(i))
        });
        assert_eq!(
            predicted(&functions("examples/distributed.ir")[0], &[SPMD], ranks),
            least(reads),
            "{ranks} ranks"
        );
    }
}

#[test]
fn elimination_sends_each_multiplier_only_to_those_that_use_it() {
    for ranks in RANKS {
        let owner = |column: i64| column / 8 % ranks;
        let points = (0..N).flat_map(|k| itertools::iproduct!([k], k + 1..N, k + 1..N));
        let reads = points.map(|(k, i, j)| ([0, i, k], owner(k), owner(j)));
        assert_eq!(
            predicted(&functions("examples/distributed.ir")[1], &[SPMD], ranks),
            least(reads),
            "{ranks} ranks"
        );
    }
}

#[test]
fn figure_1_sends_only_c() {
    for ranks in RANKS {
        let points = itertools::iproduct!(1..=10, 1..=8);
        let reads =
            points.map(|(i1, i2)| ([0, i1 + 1, i2], (i1 + 1) % ranks, (i1 + 2 * i2) % ranks));
        let (function, least) = (&functions("examples/figure1.ir")[0], least(reads));
        assert_eq!(predicted(function, &[SPMD], ranks), least, "{ranks} ranks");
        assert_eq!(predicted(function, &[lxopt_align::ALIGN, SPMD], ranks), least, "{ranks} ranks");
    }
}

#[test]
fn a_value_that_is_needed_again_is_not_sent_again() {
    for ranks in RANKS {
        let block = move |at: i64| at / ((N + ranks - 1) / ranks);
        let points = || itertools::iproduct!(0..N, 0..N);
        let two_references = (1..N).flat_map(|i| {
            let first = [i - 1, N - i, 0].map(|at| (at, block(i)));
            first.into_iter().chain([N - i, i / 2].map(|at| (at, i / 2 % ranks)))
        });
        let two_references = two_references.enumerate().map(|(number, (at, reader))| {
            // What a rank has fetched for its blocks does not serve its cyclic cells.
            ([(number % 5 / 3) as i64, 0, at], block(at), reader)
        });
        let two_nests = points().flat_map(|(i, j)| {
            let first = (j <= i).then_some(0).into_iter();
            first.chain([(j == 0).into()]).map(move |version| ([version, j, i], block(j), block(i)))
        });
        let growing = points().filter(|(k, i)| i < k).flat_map(|(k, i)| {
            [
                ([0, 0, k - 1 - i], block(k - 1 - i), i % ranks),
                ([1, 0, k], (k - 1) % ranks, block(k)),
            ]
        });
        let fixed_row = points().filter(|own| own.0 > 0).flat_map(|(k, j)| {
            [(k - 1, N - 1 - j), (0, j / 2)].map(|(row, at)| ([0, row, at], block(at), block(j)))
        });
        let leaning = itertools::iproduct!(1..N, 1..N - 1, [-1, 1])
            .map(|(i, j, side)| ([0, i - 1, j + side], block(i - 1), block(i)));
        let expected = [
            least(two_references),
            least(two_nests),
            least(growing),
            least(fixed_row),
            least(leaning),
        ];
        let found = functions("test/spmd/Inputs/once.ir")
            .iter()
            .map(|own| predicted(own, &[SPMD], ranks))
            .collect::<Vec<_>>();
        assert_eq!(found, expected, "{ranks} ranks");
    }
}
