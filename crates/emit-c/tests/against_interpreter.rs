//! The compiled C gives the interpreter's bits, with no warning.
//!
//! `CC` and `CFLAGS` choose the compiler and its flags, as they do for `--engine=c`.

use itertools::Itertools;
use lxopt_emit_c::{Compiler, Contraction};
use lxopt_interp::{Arguments, Inputs, Interpreter, Tolerance};
use lxopt_ir::{Function, Module, attr};
use lxopt_testkit::{Features, parse_function, random_function, sample_inputs, seeds};

/// How many functions share one run of the compiler.
const BATCH: usize = 200;

fn assert_agree(functions: impl IntoIterator<Item = Function>) {
    let mut compiler = Compiler::from_environment();
    compiler.flags.extend(["-std=c99", "-Wall", "-Wextra", "-Werror"].map(String::from));
    for batch in &functions.into_iter().chunks(BATCH) {
        let module = Module { externs: Vec::new(), functions: batch.collect() };
        let library = compiler
            .build(&module, Contraction::Off, &[])
            .unwrap_or_else(|error| panic!("{error}"));
        for (function, inputs) in
            module.functions.iter().cartesian_product(sample_inputs().collect_vec())
        {
            let mut found = Arguments::generate(function, &inputs).unwrap();
            let mut expected = found.clone();
            Interpreter::default()
                .run(function, &mut expected)
                .unwrap_or_else(|fault| panic!("{fault} in\n{function}"));
            // SAFETY: the interpreter has just run it on the same arguments.
            unsafe { library.call(&function.name, &found.words()) }.unwrap();
            if let Some(difference) = found.difference(&expected, Tolerance::Exact) {
                panic!("with {}, {difference} in\n{function}", found.sizes());
            }
        }
    }
}

/// Marks each loop as parallel if the interpreter then finds no race, and makes the whole a team or not.
fn with_threads(mut function: Function, seed: u64) -> Function {
    let is_sound = |function: &Function| {
        let runs = |inputs: Inputs| {
            Interpreter::default()
                .run(function, &mut Arguments::generate(function, &inputs).unwrap())
                .is_ok()
        };
        sample_inputs().all(runs)
    };
    let mut loops = 0;
    lxopt_ir::walk(&function.body, &mut |stmt| loops += u64::from(stmt.as_loop().is_some()));
    for wanted in 0..loops {
        let (mut marked, mut position) = (function.clone(), 0);
        lxopt_ir::walk_mut(&mut marked.body, &mut |stmt| {
            position += u64::from(stmt.as_loop().is_some());
            if stmt.as_loop().is_some() && position == wanted + 1 {
                stmt.attrs.set_flag(attr::PARALLEL);
                match (seed / 2 + wanted) % 3 {
                    0 => stmt.attrs.set_flag(attr::DYNAMIC),
                    1 => stmt.attrs.set_expr(attr::CHUNK, 2),
                    _ => {}
                }
            }
        });
        if is_sound(&marked) {
            function = marked;
        }
    }
    if seed.is_multiple_of(2) {
        let body = lxopt_ir::StmtKind::Block(std::mem::take(&mut function.body));
        function.body = vec![
            lxopt_ir::Stmt::new(body, function.span).with_attrs(lxopt_ir::Attrs::flag(attr::TEAM)),
        ];
    }
    function
}

#[test]
fn random_functions() {
    assert_agree(seeds(24).map(|seed| {
        let function = random_function(seed, Features::ALL);
        if seed.is_multiple_of(3) { function } else { with_threads(function, seed) }
    }));
}

const ANY: &str = "a + b; a - b; a * b; -a; min(a, b); max(a, b); abs(a); a < b ? a : b; a <= b && a != c ? b : c; \
    !(a > b) || a == c ? a : c; (a >= b) == (b < c) ? a : b; T(a < b); T(B(a)); T(F(c)); T(W(c)); F(c) < F(b) ? a : b";
const INTEGER: &str = "~a; a & b; a | b; a ^ b; a << (b & T(3)); a >> (b & T(7)); a floordiv d; a ceildiv d; \
    a mod d; a floordiv T(4); a ceildiv T(4); a mod T(8); a floordiv T(3); a mod T(3)";
const WRAPPING: &str = "a / d; a % d; a / T(3); a * a * a - b; (a + b) >> T(1)";
const FLOAT: &str = "a / b; a * b + c; fma(a, b, c); fma(-a, b, c); sqrt(c); copysign(c, a); fmin(c, b); floor(a); \
    round(a); exp(a); pow(c, a); min(b, a); max(b, a)";

/// A function that applies every operator to hard values of one type.
fn operators(scalar: &str, lanes: usize) -> Function {
    let of = |scalar: &str| if lanes == 1 { scalar.into() } else { format!("{scalar}x{lanes}") };
    let (ty, count) = (of(scalar), if lanes == 1 { String::new() } else { format!(" : {lanes}") });
    let (lists, hard): (&[_], _) = match scalar {
        "f32" | "f64" => (
            &[ANY, FLOAT],
            "X[0] = nan(); X[1] = -0.0; Y[1] = 0.0; X[2] = inf(); Y[3] = nan();".into(),
        ),
        "index" => (
            &[ANY, INTEGER],
            "for i in 0..64 { X[i] = (X[i] - 8) * 50000000001; Y[i] -= 7; }".into(),
        ),
        _ => {
            let top = format!("1 << {}", scalar[1..].parse::<u32>().unwrap() - 1);
            let spread = "for i in 0..64 { X[i] = X[i] * ((X[0] >> 4) + 37) - 99; Y[i] -= 7; }";
            (&[ANY, INTEGER, WRAPPING], format!("X[0] = {top}; {spread} X[1] = {top}; Y[1] = ~0;"))
        }
    };
    let mut values = lists.iter().flat_map(|list| list.split("; ")).map(String::from).collect_vec();
    let mut extra = String::new();
    if lanes > 1 {
        let picks = (0..lanes).map(|lane| (3 * lane + 1) % (2 * lanes)).join(", ");
        values.push(format!("shuffle(a, b, {picks}); shuffle(a < b, b < c, {picks}) ? a : b"));
        values.push(format!("X[i{count} if a < b]; X[i{count} if m]; lane(m, 1) ? a : T(lane(b, 1)); P[i{count}] ? a : b"));
        values
            .push(format!("T({})", (0..lanes).map(|lane| format!("X[{}]", 63 - lane)).join(", ")));
        extra = format!(
            "var m: {} = F(b) < F(c); Z[i{count} if b < c] = a; P[i{count} if m] = a < c;",
            of("bool")
        );
    }
    let values = values.iter().flat_map(|list| list.split("; ")).collect_vec();
    let stores = values
        .iter()
        .enumerate()
        .map(|(n, value)| format!("R[{n}, i{count}] = {value};"))
        .join("\n");
    let body = format!(
        "var a: {ty} = X[i{count}]; var b: {ty} = Y[i{count}]; var c: {ty} = abs(Z[i{count}]);
         var d: {ty} = b == T(0) ? T(5) : b; {extra}\n{stores}"
    );
    let casts = [("T(", scalar), ("B(", "bool"), ("F(", "f32"), ("W(", "i16")];
    let body =
        casts.iter().fold(body, |body, (from, to)| body.replace(from, &format!("{}(", of(to))));
    parse_function(&format!(
        "func @operators_{ty}(X: {scalar}[64], Y: {scalar}[64], Z: {scalar}[64], P: bool[64], R: {scalar}[{}, 64]) {{
           {hard} for i in 0..64 step {lanes} {{ {body} }} }}",
        values.len()
    ))
}

#[test]
fn every_operator_on_every_type() {
    let scalars = ["f64", "f32", "index", "i32", "u8", "i64", "i16", "u32", "i8", "u16", "u64"];
    let widths = [1, 4, 8, 16, 2, 32, 64];
    // A few cases cover each type and the common widths, and 77 cover all.
    let cases =
        (0..lxopt_testkit::cases(22).min(77) as usize).map(|n| (scalars[n % 11], widths[n / 11]));
    assert_agree(cases.map(|(scalar, lanes)| operators(scalar, lanes)));
}
