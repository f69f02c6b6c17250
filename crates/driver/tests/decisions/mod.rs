//! Random loops full of tests of data, some of which keep a load or a division from being an error.

use fastrand::Rng;

/// The tables end where the tests that guard them say.
fn test(rng: &mut Rng, depth: u32) -> String {
    let (cell, limit) = (format!("X[i, j + {}]", rng.u8(..3)), rng.u8(..4));
    let inner = |rng: &mut Rng| test(rng, depth - 1);
    match rng.u8(if depth == 0 { 0..4 } else { 2..9 }) {
        0 => format!("{cell} > T[{limit}]"),
        1 => format!("{cell} mod 3 != 1"),
        2 => format!("(j + 2 < M && Z[j + 2] < {cell})"),
        3 => format!("({cell} mod 4 == 0 || 60 / ({cell} mod 4) > 25)"),
        4 | 5 => format!("({} && {})", inner(rng), inner(rng)),
        6 | 7 => format!("({} || {})", inner(rng), inner(rng)),
        _ => format!("({} > {cell})", value(rng, depth - 1)),
    }
}

fn value(rng: &mut Rng, depth: u32) -> String {
    match rng.u8(if depth == 0 { 0..2 } else { 1..6 }) {
        0 => format!("T[{}]", rng.u8(..4)),
        1 => format!("X[i, j + {}]", rng.u8(..3)),
        2 => format!("(N < 0 ? T[9] : {})", value(rng, depth - 1)),
        _ => format!("({} ? {} : {})", test(rng, depth - 1), value(rng, 0), value(rng, depth - 1)),
    }
}

/// A map, a wavefront, or a count or running best for each row or column.
pub fn random_decisions(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let (depth, cell) = (rng.u32(1..=4), ["Y[i + 1, 0]", "Y[0, j + 1]"][rng.usize(..2)]);
    let (test, value) = (test(rng, depth), value(rng, depth));
    let body = match rng.u8(..6) {
        0 => format!("Y[i, j] = {value};"),
        1 => format!("if {test} {{ Y[i, j] = {value}; }}"),
        2 => format!("Y[i + 1, j + 1] = Y[i, j + 1] - Y[i + 1, j] + {value};"),
        3 => format!("if {test} {{ {cell} += {value}; }}"),
        4 => format!("if {test} && X[i, j] > {cell} {{ {cell} = X[i, j]; }}"),
        _ => format!("if {test} {{ Y[0, 0] += 1; }}"),
    };
    let start = "for i in 0..=N { Y[i, 0] = 0; } for j in 0..=M { Y[0, j] = 1; }";
    format!(
        "func @decide(N: index, M: index, T: i32[4], Z: i32[M], X: i32[N, M + 2], Y: i32[N + 1, M + 1]) {{
           {} for i in 0..N {{ for j in 0..M {{ {body} }} }}
         }}",
        if rng.u8(..4) == 0 { "" } else { start }
    )
}
