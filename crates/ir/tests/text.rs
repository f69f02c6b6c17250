//! Printing and parsing.

use lxopt_ir::parse;

const EVERY_CONSTRUCT: &str = include_str!("every_construct.ir");

fn first_error(body: &str) -> String {
    let source = format!("func @f(N: index, x: f64, A: f64[N]) {{ {body} }}");
    let error = parse(&source).expect_err(body).remove(0);
    format!("{} @ {}", error.message, &source[error.span.start..error.span.end])
}

#[test]
fn every_construct_prints_as_written() {
    assert_eq!(parse(EVERY_CONSTRUCT).unwrap().to_string(), EVERY_CONSTRUCT);
}

#[test]
fn a_file_from_another_editor_reads_like_a_clean_one() {
    let saved = format!(
        "\u{feff}// café ((\r\n{}",
        EVERY_CONSTRUCT.replace('\n', "\r\n").replace("  ", "\t")
    );
    assert_eq!(parse(&saved).unwrap().to_string(), EVERY_CONSTRUCT);
}

#[test]
fn literals_take_the_type_of_their_context() {
    let module = parse("func @f(A: f32[4], k: i32[4]) { A[k[0] + 1] = 2 * A[0] + 0.1; }").unwrap();
    assert!(module.to_string().contains("A[index(k[0] + 1)] = 2.0 * A[0] + 0.1;"));
}

#[test]
fn a_hidden_name_is_renamed() {
    let module =
        parse("func @f(A: f64[4]) { for i in 0..2 { for i in i..4 { A[i] = 0.0; } } }").unwrap();
    assert!(module.to_string().contains("for i_1 in i..4 {\n      A[i_1]"));
}

#[test]
fn errors_name_the_fault_and_its_place() {
    for (body, expected) in [
        ("A[0] = 1.0", "expected ';', found '}' @ }"),
        ("A[0] = ;", "expected an expression, found ';' @ ;"),
        ("A[0] = y;", "unknown name 'y' @ y"),
        ("A[0] = x + N;", "the operands of '+' have different types, f64 and index @ x + N"),
        ("A[x] = x;", "expected an integer, but this has type f64 @ x"),
        ("A[0, 0] = x;", "'A' takes 1 subscripts, but has 2 @ A[0, 0] = x;"),
        ("A[N floordiv 0] = x;", "division by zero @ N floordiv 0"),
        ("for i in 0..N { i = 1; }", "cannot assign to the iterator 'i' @ i = 1;"),
        (
            "for i in 0..N step 1 - 1 { }",
            "the step of a loop cannot be zero @ for i in 0..N step 1 - 1",
        ),
        ("var k: i8 = 128;", "128 is not a value of type i8 @ 128"),
        ("#[parallel] x = x;", "'#[parallel]' belongs on a 'for' loop @ x = x;"),
        ("N = 2;", "the shape of 'A' may use only scalars that are never assigned @ @f"),
    ] {
        assert_eq!(first_error(body), expected);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    assert!(first_error(&format!("x = {}x;", "(".repeat(100_000))).contains("limit of 200"));
    assert!(first_error(&format!("x = {}x;", "x + ".repeat(5000))).contains("limit of 2000"));
    assert!(first_error(&format!("x = {}x;", "true ? ".repeat(5000))).contains("limit of 2000"));
}
