//! The example prints tiled, threaded C.

#[test]
fn it_prints_the_kernel_and_the_reasons() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_pipeline")).output().unwrap();
    let [c, said] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success(), "{said}");
    assert!(c.contains("void transpose(") && c.contains("omp parallel"), "{c}");
    assert!(said.contains("tiled"), "{said}");
}
