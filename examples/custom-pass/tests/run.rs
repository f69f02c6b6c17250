//! The new pass works on the command line, beside lxopt's own.

use std::process::Command;

#[test]
fn divisions_by_powers_of_two_become_products() {
    let file = concat!(env!("CARGO_TARGET_TMPDIR"), "/divisions.ir");
    let kernel =
        "func @f(N: index, A: f64[N]) { for i in 0..N { A[i] = A[i] / 4.0 / 3.0 / 128.0; } }";
    std::fs::write(file, kernel).unwrap();
    let arguments =
        ["--reciprocal=largest=64", "--simplify", "--remarks", "--check", "--emit=ir", file];
    let output = Command::new(env!("CARGO_BIN_EXE_custom-pass")).args(arguments).output().unwrap();
    let [result, said] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success(), "{said}");
    assert!(result.contains("A[i] * 0.25 / 3.0 / 128.0"), "{result}");
    assert!(said.contains("the division by 4 is a product now"), "{said}");
}
