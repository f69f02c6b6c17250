//! Random loops along long rows, whose vectors overlap or hold several fields.

use fastrand::Rng;
use itertools::Itertools;

/// The text of a stencil on three rows, which may also read the cell that it updates.
pub fn random_stencil(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let ty = ["f64", "f64", "f32", "i16"][rng.usize(..4)];
    let reach = [1, 2, 5, 18][rng.usize(..4)];
    let offsets = (0..rng.usize(2..18)).map(|_| rng.i64(-reach..=reach)).collect_vec();
    let terms = offsets.iter().map(|offset| match rng.u8(..10) {
        0 => "B[i, j]".into(),
        1 => format!("K[j + {offset}]"),
        _ => format!("A[i + {}, j + {offset}]", rng.i64(-1..=1)),
    });
    let sum = terms.collect_vec().join(" - ");
    // The arrays end where the loads do, so that one lane too many is out of bounds.
    let (first, last) = offsets.iter().minmax().into_option().expect("it has terms");
    let row = format!("{first}..N + {last}");
    format!(
        "func @stencil{seed}(N: index, K: {ty}[{row}], A: {ty}[-1..=32, {row}], B: {ty}[32, N]) {{
           for i in 0..32 {{ for j in 0..N {{ B[i, j] = {sum}; }} }}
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

/// The text of a time loop on a grid of short rows, which a loop fills or the statements name one by one.
pub fn random_channels(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let (ty, count) = (["f64", "f32", "u8"][rng.usize(..3)], rng.i64(2..=5));
    let mut sweep = |to: &str, from: &str| {
        let steps = (0..rng.usize(1..4)).map(|_| [rng.i64(-1..=1), rng.i64(-1..=1)]).collect_vec();
        let (from, turn) = (if rng.u8(..6) == 0 { to } else { from }, rng.i64(0..count));
        let store = |written: &str, read: &str| {
            let terms = steps.iter().map(|[i, j]| format!("{from}[i + {i}, j + {j}, {read}]"));
            format!("{to}[i, j, {written}] = K[{read}] - {};", terms.format(" - "))
        };
        let body = match rng.u8(..4) {
            0 => (0..count)
                .map(|c| store(&c.to_string(), &((c + turn) % count).to_string()))
                .join(" "),
            1 => format!("for c in 1..{count} {{ {} }}", store("c", "c - 1")),
            _ => format!("for c in 0..{count} {{ {} }}", store("c", "c")),
        };
        format!("for i in 1..M {{ for j in 1..N {{ {body} }} }}")
    };
    let (grid, sweeps) =
        (format!("{ty}[M + 1, N + 1, {count}]"), sweep("B", "A") + &sweep("A", "B"));
    format!(
        "func @channels{seed}(M: index, N: index, K: {ty}[{count}], A: {grid}, B: {grid}) {{
           for t in 0..M floordiv 4 + 1 {{ {sweeps} }}
         }}"
    )
}
