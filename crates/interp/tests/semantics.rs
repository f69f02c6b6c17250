//! Known values of every construct, and every kind of fault.

use lxopt_interp::{Arguments, Fault, FaultKind, Inputs, Interpreter, Tolerance};
use lxopt_ir::Function;

fn function(text: &str) -> Function {
    lxopt_ir::parse(text).unwrap_or_else(|errors| panic!("{text}: {errors:?}")).functions.remove(0)
}

fn run(text: &str) -> Result<Arguments, Fault> {
    let function = function(text);
    let mut arguments = Arguments::generate(&function, &Inputs::default()).unwrap();
    Interpreter { step_limit: 1_000_000, ..Interpreter::default() }
        .run(&function, &mut arguments)?;
    Ok(arguments)
}

fn run_body(body: &str) -> Result<Arguments, Fault> {
    run(&format!("func @f(N: index, A: f64[N], B: f64[N, N]) {{ {body} }}"))
}

#[test]
fn expressions_have_their_documented_values() {
    let cases = [
        ("index", "-7 floordiv 2", "-4"),
        ("index", "7 floordiv -2", "-4"),
        ("index", "-7 ceildiv 2", "-3"),
        ("index", "-7 mod -3", "2"),
        ("i32", "-7 / 2 * 10 + -7 % 2", "-31"),
        ("i8", "127 + 1", "-128"),
        ("i8", "-128 / -1", "-128"),
        ("u64", "(0 - 1) >> 60", "15"),
        ("i16", "-16 >> 2", "-4"),
        ("u8", "~1", "254"),
        ("f32", "f32(16777217)", "16777216.0"),
        ("f64", "min(nan(), 1.0)", "NaN"),
        ("f64", "max(1.0, nan())", "1.0"),
        ("f64", "fma(0.1, 10.0, -1.0)", "5.551115123125783e-17"),
        ("i32", "i32(-2.9)", "-2"),
        ("bool", "false && 1 floordiv (1 - 1) > 0", "false"),
        ("f64", "lane(shuffle(f64x2(1.0, 2.0), f64x2(3.0, 4.0), 3, 0), 0)", "4.0"),
        ("i32", "lane(i32x2(1, 5) < i32x2(3) ? i32x2(7) : i32x2(9), 1)", "9"),
    ];
    for (ty, expr, expected) in cases {
        let mut results = run(&format!("func @f(R: {ty}[]) {{ R[] = {expr}; }}")).unwrap();
        assert_eq!(results.array_mut("R").unwrap().values()[0].to_string(), expected, "{expr}");
    }
}

#[test]
fn faults_are_named() {
    use FaultKind::*;
    let pipeline = |body: &str| format!("var F: index[N]; #[pipeline] for i in 1..N {{ {body} }}");
    let cases = [
        ("A[N - 2 : 4] = f64x4(0.0);".into(), Bounds, "A[10] is out of bounds"),
        ("B[0, -1] = 0.0;".into(), Bounds, "B[0, -1]"),
        ("A[N * 9223372036854775807] = 0.0;".into(), Arithmetic, "overflows"),
        ("A[1 mod (N - 10)] = 0.0;".into(), Arithmetic, "division by zero"),
        ("A[1 << (N + 54)] = 0.0;".into(), Arithmetic, "shift"),
        ("for i in 0..N step N - 10 { }".into(), Arithmetic, "the step is 0"),
        ("for i in 0..N { assume i < 4; }".into(), Assumption, "'i < 4' does not hold (at i = 4)"),
        ("#[uninit] var t: f64[2]; A[0] = 2.0 * t[1];".into(), Undefined, "an argument array"),
        ("#[uninit] var k: index; A[k] = 0.0;".into(), Undefined, "a subscript"),
        ("if i8(A[0] + 200.0) > 0 { }".into(), Undefined, "a test"),
        ("while true { }".into(), Limit, "steps"),
        (
            "#[parallel] for i in 1..N { A[i] = A[i - 1]; }".into(),
            Threads,
            "A[1] is read here and written at i = 1",
        ),
        (
            "#[parallel] for i in 1..N { A[i - 1] = A[i]; }".into(),
            Threads,
            "A[1] is written here and read at i = 1",
        ),
        ("var s: f64; #[parallel] for i in 0..N { s = A[i]; }".into(), Threads, "'s' is written"),
        (
            "#[parallel] for i in 0..N { var s: f64; #[parallel] for j in 0..N { s += 1.0; } }"
                .into(),
            Threads,
            "j = 0",
        ),
        (pipeline("wait F[i - 1] >= 1;"), Threads, "no earlier iteration posts F[0] >= 1"),
        (pipeline("A[i] = A[i - 1]; post F[i] = 1;"), Threads, "no post and wait"),
        (pipeline("wait F[i - 1] >= i - 1; post F[i] = i; A[i] = A[i - 1];"), Threads, "A[1]"),
        (
            pipeline(
                "wait F[i - 1] >= min(i - 1, 1); post F[i] = 1; A[i] = A[i - 1]; post F[i] = 2;",
            ),
            Threads,
            "A[1]",
        ),
        (pipeline("post F[i] = 2; post F[i] = 1;"), Threads, "lowers"),
    ];
    for (body, kind, message) in cases as [(String, _, _); _] {
        let fault = run_body(&body).expect_err(&body);
        assert!(fault.kind == kind && fault.to_string().contains(message), "{body}: {fault:?}");
    }
}

#[test]
fn sound_programs_raise_nothing() {
    let bodies = [
        "A[N - 2 : 4 if indexx4(0, 1, 2, 3) < indexx4(2)] = f64x4(0.0);",
        "#[uninit] var t: f64[4]; t[0] = 1.0; A[0] = lane(t[0 : 4] * f64x4(2.0), 0);",
        "var t: f64[N - 20]; A[0] = f64(address(A[-5]) - address(A[0]));",
        "for t in 0..2 { #[parallel] for i in 1..N { var s: f64[2]; s[0] = A[0]; A[i] = s[0]; } A[0] = A[1]; }",
        "var F: index[]; #[pipeline] for i in 2..N { wait F[] >= i - 2; A[i] = A[i - 2]; post F[] = i - 1; }",
        "var F: index[N]; F[0] = N; F[1] = N; #[pipeline] for i in 2..N { for j in 0..N {
           wait F[i - 1] >= j + 1; B[i, j] = B[i - 1, j] + B[i - 2, j]; post F[i] = j + 1; } }",
    ];
    for body in bodies {
        run_body(body).unwrap_or_else(|fault| panic!("{body}: {fault}"));
    }
}

#[test]
fn an_observer_sees_iterators_and_accesses() {
    let function = function("func @f(A: f64[9]) { for i in 7..1 step -3 { A[i] = A[i + 1]; } }");
    let mut arguments = Arguments::generate(&function, &Inputs::default()).unwrap();
    let mut seen = Vec::new();
    let mut observer = |instance: &lxopt_interp::Instance| {
        let cells = instance.accesses.iter().map(|touch| (touch.subscripts[0], touch.is_write));
        seen.push((instance.iterators[0].1, cells.collect::<Vec<_>>()));
    };
    Interpreter::default().observe(&function, &mut arguments, &mut observer).unwrap();
    assert_eq!(seen, [(7, vec![(8, false), (7, true)]), (4, vec![(5, false), (4, true)])]);
}

#[test]
fn generated_arguments_suit_the_function() {
    let texts = [
        "func @f(N: index, M: index) { assume N mod 64 == 0 && N > 0; assume M > 2 * N && M < 200; }",
        "func @f(N: index, A: f64[*]) { for i in 0..N { A[3 * i - 4] = 0.0; } }",
        "func @f(N: index, A: f64[1..=3], K: i32[N]) { for i in 0..N { A[K[i]] = f64(9 / K[i]); } }",
    ];
    for text in texts {
        run(text).unwrap_or_else(|fault| panic!("{text}: {fault}"));
    }
    let strided = "func @f(N: index, ld: index, A: f64[*, *] strides(ld, 2)) {
        #[parallel] for i in 0..N { for j in 0..N { A[i, j] = 0.0; } } }";
    assert_eq!(run(strided).unwrap().sizes(), "N=10, ld=19");
}

#[test]
fn comparison_names_the_first_difference() {
    let with = |value: &str| run_body(&format!("B[2, 3] = {value};")).unwrap();
    let differs =
        |a, b, tolerance| with(a).difference(&with(b), tolerance).map(|found| found.to_string());
    assert_eq!(
        differs("-0.0", "0.0", Tolerance::Exact).unwrap(),
        "B[2, 3] is -0.0, but should be 0.0"
    );
    assert_eq!(differs("-(0.0 / 0.0)", "0.0 / 0.0", Tolerance::Exact), None);
    assert_eq!(differs("0.1 + 0.2", "0.3", Tolerance::Rounding), None);
    assert!(differs("0.30001", "0.3", Tolerance::Rounding).is_some());
    assert!(differs("1.0", "inf()", Tolerance::Rounding).is_some());
}
