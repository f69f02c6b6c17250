//! Both passes against the interpreter, on random nests whose values show any operand from the wrong moment.

use fastrand::Rng;
use lxopt_index_split::{SPLIT_PIVOTS, SPLIT_REDUCTION};
use lxopt_interp::{Inputs, Tolerance};
use lxopt_pass::PassInfo;
use lxopt_testkit::{assert_results_within, parse_function, run_passes, seeds};

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// Checks that `pass` keeps every bit at sizes around multiples of `size`, and returns whether it changed the program.
fn keeps_results(text: &str, pass: PassInfo, size: i64, seed: u64) -> bool {
    let before = parse_function(text);
    let option = format!("{}={size}", pass.options[0].name);
    let after = run_passes(&before, &[(pass, &option)]).unwrap();
    let sizes = [0, size, size + 1, 2 * size, 2 * size + 2, 3 * size + 1, 4 * size, 5 * size - 1];
    let inputs = sizes.into_iter().zip(seed..).map(|(n, seed)| Inputs {
        params: [("N".to_string(), n)].into(),
        seed,
        ..Inputs::default()
    });
    assert_results_within(&before, &after, Tolerance::Exact, inputs);
    after.to_string() != before.to_string()
}

fn closure(rng: &mut Rng) -> String {
    let ty = pick(rng, &["i16", "i32", "u64", "f32", "f64"]);
    let body = pick(
        rng,
        &[
            "X[i, j] = min(X[i, j], X[i, k] + X[k, j]);",
            "X[i, j] = max(X[i, j], min(X[i, k], X[k, j]) + W[j, k]);",
            "X[i, j] += X[i, k] * X[k, j];",
            "X[i, j] = X[k, j] - X[i, k] + W[i, j];",
            "X[j, i] = X[j, i] - X[j, k] + X[k, i] * W[k, k];",
            "if i != j { X[i, j] += X[i, k] - X[k, j]; }",
            "if X[i, k] + X[k, j] < X[i, j] { X[i, j] = X[i, k] + X[k, j]; P[i, j] = P[k, j] + i32(k); }",
            "X[i, j] += X[i, k] - X[k, j]; P[j, i] += P[k, i] + (X[i, k] < X[k, j] ? P[j, k] : 1);",
            "var through: TYPE = X[i, k] - X[k, j]; X[i, j] = through - X[i, j]; X[i, j] += X[k, j];",
        ],
    );
    let range = pick(rng, &["0..N", "1..=N", "-2..N - 2"]);
    let (outer, inner) = if rng.bool() { ("i", "j") } else { ("j", "i") };
    let square = format!("[{range}, {range}]");
    // Subtracting makes some of the diagonal negative.
    format!(
        "func @f(N: index, X: {ty}{square}, W: {ty}{square}, P: i32{square}) {{
           for i in {range} {{ X[i, i] -= W[i, i]; }}
           for k in {range} {{ for {outer} in {range} {{ for {inner} in {range} {{ {} }} }} }}
         }}",
        body.replace("TYPE", ty)
    )
}

fn intervals(rng: &mut Rng) -> String {
    let ty = pick(rng, &["i32", "u32", "i64"]);
    let forms = ["min(#, $)", "max($, #)", "# + $", "# - $", "# ^ $", "# >= $ ? # : $"];
    let form = pick(rng, &forms);
    let update = |operand: &str| {
        format!("T[i, j] = {};", form.replace('#', "T[i, j]").replace('$', &format!("({operand})")))
    };
    let (split, from, to) =
        [("k + 1", "i", "j"), ("k", "i + 1", "j"), ("k + 1", "i + 1", "j - 1")][rng.usize(..3)];
    let product = format!("T[i, k] * W[k, j] + T[{split}, j] * W[i, k] - W[i, j]");
    let reduction = match rng.bool() {
        true => format!("for k in {from}..{to} {{ {} }}", update(&product)),
        false => format!("for k in {to} - 1..={from} step -1 {{ {} }}", update(&product)),
    };
    let guarded = format!("if i < j - 1 {{ {} }}", update("T[i + 1, j - 1] * 3"));
    let others = [update("T[i, j - 1] + W[j, i]"), update("T[i + 1, j] - W[j, i]"), guarded];
    let others: String = others.into_iter().filter(|_| rng.bool()).collect();
    let first = pick(rng, &["", "T[i, j] = W[i, j];", "T[i, j] = T[i + 1, j] * 5 - T[i, j - 1];"]);
    let last =
        pick(rng, &["", "T[i, j] = T[i, j] * 3 + W[j, j];", "S[i, j] = T[i, j] - S[i, j - 1];"]);
    let loops = pick(
        rng,
        &[
            "for i in N - 1..=0 step -1 { for j in i + 1..N {",
            "for j in 0..N { for i in j - 1..=0 step -1 {",
            "for span in 1..N { for i in 0..N - span { var j: index = i + span;",
        ],
    );
    let body = format!("{first} {others} {reduction} {last}");
    let body = if rng.bool() { body } else { transposed(&body) };
    format!(
        "func @f(N: index, T: {ty}[N, N], S: {ty}[N, N], W: {ty}[N, N]) {{ {loops} {body} }} }} }}"
    )
}

/// `text` with the two subscripts of each element exchanged.
fn transposed(text: &str) -> String {
    let swapped = |part: &str| {
        let (subscripts, rest) = part.split_once(']')?;
        let (row, column) = subscripts.split_once(',')?;
        Some(format!("[{column}, {row}]{rest}"))
    };
    text.split('[').map(|part| swapped(part).unwrap_or(part.to_string())).collect()
}

#[test]
fn closures_are_split_and_keep_every_bit() {
    for seed in seeds(60) {
        let mut rng = Rng::with_seed(seed);
        let text = closure(&mut rng);
        assert!(keeps_results(&text, SPLIT_PIVOTS, rng.i64(1..5), seed), "not split:\n{text}");
    }
}

#[test]
fn interval_tables_are_split_and_keep_every_bit() {
    for seed in seeds(40) {
        let mut rng = Rng::with_seed(seed);
        let text = intervals(&mut rng);
        assert!(keeps_results(&text, SPLIT_REDUCTION, rng.i64(2..6), seed), "not split:\n{text}");
    }
}
