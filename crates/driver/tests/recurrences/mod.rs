//! Random programs of the kinds that lanes run across: tables filled cell by cell, batches, and grids with borders.

use fastrand::Rng;

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// An expression over all of `terms` in which their order matters.
fn combined(rng: &mut Rng, terms: Vec<String>) -> String {
    let join = |a: String, b: String| match rng.u8(..5) {
        0 => format!("min({a}, {b})"),
        1 => format!("max({a}, {b})"),
        2 => format!("({a} - {b})"),
        3 => format!("(a[i] < b[j] ? {a} : {b})"),
        _ => format!("({a} + {b})"),
    };
    terms.into_iter().reduce(join).expect("there is a term")
}

/// A table whose cells depend on their neighbours: whole, in two rows, or in one, and filled from any corner.
pub fn random_table(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let ty = pick(rng, &["i32", "f32", "f64", "i16"]);
    let storage = rng.u8(..5);
    let cell = |array: &str, (i, j): (i64, i64)| match storage {
        0 => format!("{array}[(i + {}) mod 2, j + {j}]", i + 2),
        1 => format!("{array}[0, j + {j}]"),
        _ => format!("{array}[i + {i}, j + {j}]"),
    };
    let mut body = String::new();
    for array in ["H", "E"].into_iter().take(rng.usize(1..=2)) {
        let mut terms =
            vec![cell(array, (-1, 0)), cell(array, (0, -1)), cell("H", (1, 0)), cell("H", (0, 1))];
        for _ in 0..rng.usize(..3) {
            terms.push(match rng.u8(..4) {
                0 => "W[i, j]".into(),
                1 => "last".into(),
                2 if array == "E" => cell("H", (0, 0)),
                _ => cell(pick(rng, &["H", "E"]), (rng.i64(-1..=1), rng.i64(-1..=1))),
            });
        }
        rng.shuffle(&mut terms);
        terms.truncate(rng.usize(3..=5));
        let value = combined(rng, terms);
        body += &format!("var old{array}: {ty} = {0};\n{0} = {value};\n", cell(array, (0, 0)));
    }
    let (last, carry) = match body.contains("last") {
        true => (format!("var last: {ty} = a[i];"), "last = oldH;"),
        false => (String::new(), ""),
    };
    let copy = pick(rng, &["", "", "", "for j in 1..M { E[0, j] = H[0, j]; }"]);
    let [rows, columns] = ["N", "M"].map(|size| match rng.u8(..4) {
        0 => format!("{size} - 1..=1 step -1"),
        _ => format!("1..{size}"),
    });
    format!(
        "func @table(N: index, M: index, a: {ty}[N], b: {ty}[M], W: {ty}[N, M], H: {ty}[N + 2, M + 1], E: {ty}[N + 2, M + 1]) {{
           for i in {rows} {{ {last} for j in {columns} {{ {body} {carry} }} {copy} }}
         }}"
    )
}

/// Independent problems, each with two or three loops that carry its state.
pub fn random_batch(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let ty = pick(rng, &["i32", "f32", "f64"]);
    let state = pick(rng, &["Z[c, j]", "Z[c, j]", "T[j]", "U[j]", "V[j, c]", "Z[c, K - 1 - j]"]);
    let local = if state == "T[j]" { format!("var T: {ty}[K];") } else { String::new() };
    let start = pick(rng, &["", "for j in 0..K { U[j] = X[c, 0]; }"]);
    let stages = pick(rng, &["0..K", "K - 1..=0 step -1", "0..min(i, K)"]);
    let terms = ["v", state, pick(rng, &["b[j]", "X[c, i + j]", "Y[c, i + K - j]", "a[i]"])];
    let value = combined(rng, terms.map(String::from).into());
    let update = match rng.u8(..4) {
        0 => format!("if w > v {{ {state} = v; }}"),
        _ => format!("{state} = v;"),
    };
    let (open, close) = if rng.u8(..4) == 0 { ("for r in 0..2 {", "}") } else { ("", "") };
    let first = rng.u8(..3);
    format!(
        "func @batch(C: index, N: index, K: index, a: {ty}[N], b: {ty}[K], X: {ty}[C, N + K + 1], Y: {ty}[C, N + K + 1],
                     Z: {ty}[C, K], U: {ty}[K], V: {ty}[K, C]) {{
           for c in {first}..C {{
             {local} {start} {open}
             for i in 0..N {{
               var v: {ty} = X[c, i];
               for j in {stages} {{ var w: {ty} = {value}; {update} v = w; }}
               Y[c, i + K] = v;
             }}
             {close}
           }}
         }}"
    )
}

/// Time steps over a grid whose borders are set from its interior, or a row that is filled by parity.
pub fn random_grid(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let borders = [
        "for i in 1..N { V[i, 0] = V[i, 1]; V[i, M] = V[i, M - 1]; }",
        "for j in 0..=M { V[0, j] = V[1, j]; V[N, j] = V[N - 1, j]; }",
        "for j in 1..M { V[N, j] = b[j]; }",
        "for i in 1..N { V[i, M] = V[i, 1]; }",
        "V[N, M] = V[N - 1, M];",
        "V[N floordiv 2, M floordiv 3] += 1.0;",
    ];
    let borders: String = borders.into_iter().filter(|_| rng.bool()).collect();
    let mut terms =
        ["U[i - 1, j]", "U[i + 1, j]", "U[i, j - 1]", "U[i, j + 1]"].map(String::from).to_vec();
    rng.shuffle(&mut terms);
    let (value, period) = (combined(rng, terms), rng.u8(2..=4));
    let update = match rng.u8(..5) {
        0 => format!(
            "if (i + j) mod {period} == 1 {{ V[i, j] = {value}; }} else {{ V[i, j] = U[i, j]; }}"
        ),
        1 => format!("var half: f32 = U[i, (j + 1) floordiv {period}]; V[i, j] = half + {value};"),
        _ => format!("V[i, j] = {value};"),
    };
    format!(
        "func @grid(T: index, N: index, M: index, a: f32[N], b: f32[M], U: f32[N + 1, M + 1], V: f32[N + 1, M + 1]) {{
           assume N >= 1 && M >= 1;
           for t in 0..min(T, 11) {{
             for i in 1..N {{ for j in 1..M {{ {update} }} }}
             {borders}
             for i in 0..=N {{ for j in 0..=M {{ U[i, j] = V[i, j]; }} }}
           }}
         }}"
    )
}
