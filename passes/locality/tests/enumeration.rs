//! The counts against a direct enumeration, which shares no code with the interpreter or the placement.

use std::collections::HashSet;

use fastrand::Rng;
use itertools::{Itertools, iproduct};
use lxopt_locality::{Counts, measure};
use lxopt_testkit::{parse_function, seeds};

const FIRST_CELL: i64 = -60;
const CELLS: i64 = 125;

/// The coefficients of `i` and `j`, and a constant.
#[derive(Clone, Copy)]
struct Linear([i64; 3]);

type Pair = [Linear; 2];

fn pair(rng: &mut Rng) -> Pair {
    [(); 2].map(|()| Linear([rng.i64(-1..=1), rng.i64(-1..=2), rng.i64(-2..=2)]))
}

fn at(pair: Pair, [i, j]: [i64; 2]) -> [i64; 2] {
    pair.map(|Linear([a, b, c])| a * i + b * j + c)
}

fn show(pair: Pair) -> String {
    pair.iter().map(|Linear([a, b, c])| format!("{a}*i + {b}*j + {c}")).join(", ")
}

/// A format is the size of a cyclic piece, or 0 for blocks.
fn owner(cell: [i64; 2], formats: [i64; 2], grid: [i64; 2]) -> [i64; 2] {
    [0, 1].map(|axis| match formats[axis] {
        0 => (cell[axis] - FIRST_CELL) / ((CELLS + grid[axis] - 1) / grid[axis]),
        piece => (cell[axis] - FIRST_CELL) / piece % grid[axis],
    })
}

#[test]
fn counts_equal_enumeration() {
    for seed in seeds(100) {
        let rng = &mut Rng::with_seed(seed);
        let (formats, grid) = ([rng.i64(0..4), rng.i64(0..4)], [rng.i64(1..4), rng.i64(1..5)]);
        let [a_on_e, b_on_e, tuple, written, read, other] = [(); 6].map(|()| pair(rng));
        let spell = |piece| if piece == 0 { "block".into() } else { format!("cyclic({piece})") };
        let function = parse_function(&format!(
            "func @f(N: index, A: f64[-20..20, -20..20], B: f64[-20..20, -20..20]) {{
               template E[{FIRST_CELL}..{0}, {FIRST_CELL}..{0}];
               align A[i, j] with E[{1}];
               align B[i, j] with E[{2}];
               distribute E[{3}];
               for i in 0..N {{ for j in i..N {{ #[schedule = ({4})] A[{5}] += B[{6}] * A[{7}]; }} }}
             }}",
            FIRST_CELL + CELLS,
            show(a_on_e),
            show(b_on_e),
            formats.map(spell).join(", "),
            show(tuple),
            show(written),
            show(read),
            show(other),
        ));
        let references = [
            ('A', a_on_e, written),
            ('B', b_on_e, read),
            ('A', a_on_e, other),
            ('A', a_on_e, written),
        ];
        let (size, mut expected, mut fetched) = (rng.i64(0..7), Counts::default(), HashSet::new());
        let points = iproduct!(0..size, 0..size).filter(|(i, j)| i <= j);
        for ((i, j), (array, cell, subscripts)) in iproduct!(points, references) {
            let processor = owner(at(tuple, [i, j]), formats, grid);
            let element = at(subscripts, [i, j]);
            expected.accesses += 1;
            if owner(at(cell, element), formats, grid) != processor {
                expected.remote += 1;
                expected.distinct += u64::from(fetched.insert((processor, array, element)));
            }
        }
        let locality = measure(&function, &grid, &[("N".into(), size)].into()).unwrap();
        assert_eq!(locality.total(), expected, "seed {seed}, N = {size}, {grid:?}:\n{function}");
    }
}
