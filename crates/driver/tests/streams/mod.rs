//! Random loops along long rows, whose vectors overlap or hold several fields.

use fastrand::Rng;
use itertools::Itertools;

/// The farthest that a load is from the cell that is stored.
const REACH: i64 = 18;

/// The text of a stencil on three rows, which may also read the cell that it updates.
pub fn random_stencil(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let ty = ["f64", "f64", "f32", "i16"][rng.usize(..4)];
    let reach = [1, 2, 5, REACH][rng.usize(..4)];
    let terms = (0..rng.usize(2..18)).map(|_| {
        let (row, offset) = (rng.i64(-1..=1), rng.i64(-reach..=reach));
        match rng.u8(..10) {
            0 => "B[i, j]".into(),
            1 => format!("K[j + {REACH} + {offset}]"),
            _ => format!("A[i + {row}, j + {offset}]"),
        }
    });
    let sum = terms.collect_vec().join(" - ");
    let (before, after) = (rng.i64(0..3), rng.i64(0..3));
    format!(
        "func @stencil{seed}(N: index, K: {ty}[N + {REACH} + {reach}], A: {ty}[5, -{reach}..N + {reach}], B: {ty}[5, N]) {{
           for i in 1..4 {{ for j in {before}..N - {after} {{ B[i, j] = {sum}; }} }}
         }}"
    )
}

/// The text of a loop that mixes some fields of its elements, as rows of an array or side by side in one.
pub fn random_fields(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let (ty, fields, is_flat) = (["f64", "f32", "u8"][rng.usize(..3)], rng.i64(2..=4), rng.bool());
    let shape = if is_flat { format!("{fields}*N + {fields}") } else { format!("N + 1, {fields}") };
    let at = |field: i64| match is_flat {
        true => format!("{fields}*i + {field}"),
        false => format!("i + {}, {}", field / fields, field % fields),
    };
    let stores = (0..fields).map(|field| {
        let terms = (0..rng.usize(1..4)).map(|_| match rng.u8(..5) {
            0 => format!("B[{}]", at(field)),
            1 => format!("A[{}]", at(rng.i64(0..2 * fields))),
            _ => format!("A[{}]", at(rng.i64(0..fields))),
        });
        format!("B[{}] = {};", at(field), terms.format(" - "))
    });
    format!(
        "func @fields{seed}(N: index, A: {ty}[{shape}], B: {ty}[{shape}]) {{ for i in 0..N {{ {} }} }}",
        stores.format(" ")
    )
}
