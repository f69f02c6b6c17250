//! Random mixes of idioms on data full of ties, zeros of both signs and NaN keep every bit.

use fastrand::Rng;
use itertools::Itertools;
use lxopt_idioms::IDIOMS;
use lxopt_interp::{Arguments, Inputs, Interpreter, Tolerance};
use lxopt_pass::{FpMode, Settings, Target};
use lxopt_testkit::{
    Features, assert_results_within, assert_same_results, parse_function, random_function,
    run_passes, run_passes_with, seeds,
};

/// Statements that must keep every bit. `#` tells one statement's variables from another's.
const EXACT: [&str; 27] = [
    "x# = min(x#, V[i]);",
    "x# = max(V[i], x#);",
    "x# = fmin(x#, V[i]);",
    "x# = x# > V[i] ? x# : V[i];",
    "if V[i] < x# { x# = V[i]; p# = i; }",
    "if x# <= V[i] { p# = 2*i; x# = V[i]; n# = K[i]; }",
    "if V[i] >= X#[0] { X#[0] = V[i]; P#[1] = i; }",
    "var t#: f64 = -V[i]; if t# > x# { x# = t#; X#[1] = t#; }",
    "if K[i] > 3 { if V[i] < x# { x# = V[i]; p# = i; } }",
    "if K[i] < n# { n# = K[i]; p# = i; }",
    "if f32(V[i]) > y# { y# = f32(V[i]); p# = i; }",
    "n# += K[i];",
    "n# = K[i] - 3*n#;",
    "n# *= K[i] | 1;",
    "n# = n# ^ K[i]; I#[i] = n#;",
    "I#[i] = n#; n# = max(n#, K[i]);",
    "if V[i] > 0.0 { p# += 1; } else { p# -= i; }",
    "P#[i] = p#; p# += index(K[i]);",
    "I#[i + 1] = I#[i] + K[i];",
    "I#[i + 1] = K[i] * I#[i] + K[i] / (K[i] + 1) - K[i] % (K[i] + 2);",
    "var u#: i32 = I#[i]; I#[i] = n#; n# += u#;",
    "I#[K[i]] += 1;",
    "P#[K[i] & 3] += i; P#[K[i]] -= 1;",
    "I#[K[i]] = max(I#[K[i]], i32(i));",
    "I#[0] += K[i]; I#[1] = I#[1] & K[i];",
    "for j in 0..i { n# += K[j]; }",
    "X#[i] = V[i] * 2.0;",
];

const ROUNDED: [&str; 8] = [
    "x# += W[i];",
    "x# = x# - W[i] * W[i] + 1.0;",
    "if K[i] > 3 { x# *= W[i]; }",
    "x# = 0.5 * x# + W[i];",
    "X#[i + 1] = (X#[i] + 1.0) / (1.0 + W[i]);",
    "X#[i + 1] += X#[i];",
    "X#[i + 1] = 0.5 * X#[i] + sqrt(W[i]) / W[i];",
    "X#[K[i]] += W[i];",
];

fn program(rng: &mut Rng, statements: &[&str]) -> lxopt_ir::Function {
    let count = rng.usize(1..=3);
    let each =
        |text: &str| (0..count).map(|number| text.replace('#', &number.to_string())).join(" ");
    let body = (0..count)
        .map(|number| rng.choice(statements).unwrap().replace('#', &number.to_string()))
        .join(" ");
    let mut special =
        || rng.choice(["nan()", "0.0", "-0.0", "0.0", "-0.0", "1.0", "-1.0", "inf()"]).unwrap();
    let (first, values) = (special(), [(); 4].map(|()| special()));
    let range = rng
        .choice(["0..N", "0..N", "0..N", "2..=N - 1", "N - 1..=0 step -1", "1..N step 3"])
        .unwrap();
    parse_function(&format!(
        "func @f(N: index, K: i32[N], V: f64[N], W: f64[N], {} out: f64[3, 4]) {{
          for i in 0..N {{ V[i] = K[i] == 0 ? {} : K[i] < 5 ? {} : K[i] < 10 ? {} : {}; W[i] = abs(W[i]); }}
          {} for i in {range} {{ {body} }} {} }}",
        each("X#: f64[N + 16], I#: i32[N + 16], P#: index[N + 16],"),
        values[0],
        values[1],
        values[2],
        values[3],
        each(&format!("var x#: f64 = {first}; var y#: f32 = 0.0; var n#: i32 = 5; var p#: index = -1;")),
        each("out[#, 0] = x#; out[#, 1] = f64(y#); out[#, 2] = f64(n#); out[#, 3] = f64(p#);"),
    ))
}

fn inputs(seed: u64) -> impl Iterator<Item = Inputs> {
    [0, 1, 17, 64, 150].into_iter().map(move |size| Inputs {
        size,
        seed: 2 * seed,
        ..Inputs::default()
    })
}

fn transformed(before: &lxopt_ir::Function, fp: FpMode, rng: &mut Rng) -> lxopt_ir::Function {
    let target = Target { vector_bytes: rng.choice([16, 32, 64]).unwrap(), ..Target::default() };
    let options = rng.choice(["", "chunk=1", "chunk=20", "chunk=70"]).unwrap();
    run_passes_with(before, &[(IDIOMS, options)], &Settings { target, fp, ..Settings::default() })
        .unwrap()
}

#[test]
fn exact_idioms_keep_every_bit() {
    let mut changed = 0;
    for seed in seeds(100) {
        let mut rng = Rng::with_seed(seed);
        let before = program(&mut rng, &EXACT);
        let after = transformed(&before, FpMode::Strict, &mut rng);
        assert_results_within(&before, &after, Tolerance::Exact, inputs(seed));
        changed += usize::from(after != before);
    }
    assert!(4 * changed >= 3 * seeds(100).count(), "only {changed} changed");
}

#[test]
fn reassociated_idioms_are_close_and_do_not_depend_on_the_threads() {
    for seed in seeds(40) {
        let mut rng = Rng::with_seed(seed);
        let before = program(&mut rng, &ROUNDED);
        assert_eq!(transformed(&before, FpMode::Strict, &mut rng), before);
        let after = transformed(&before, FpMode::Reassociate, &mut rng);
        assert_results_within(&before, &after, Tolerance::Rounding, inputs(seed));
        let [alone, shared] = [1, 8].map(|threads| {
            let mut arguments = Arguments::generate(&after, &inputs(seed).last().unwrap()).unwrap();
            Interpreter { threads, ..Interpreter::default() }.run(&after, &mut arguments).unwrap();
            arguments
        });
        assert_eq!(shared.difference(&alone, Tolerance::Exact), None);
    }
}

#[test]
fn any_program_keeps_every_bit() {
    for seed in seeds(40) {
        let before = random_function(seed, Features::ALL);
        assert_same_results(&before, &run_passes(&before, &[(IDIOMS, "chunk=2")]).unwrap());
    }
}
