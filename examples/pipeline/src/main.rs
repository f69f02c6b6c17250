//! Drives lxopt from Rust: parses a kernel, runs passes on it, and prints their remarks and the C.

use std::error::Error;

use lxopt::ir::Diagnostic;
use lxopt::pass::{Pipeline, Settings};
use lxopt_emit_c::Contraction;

const KERNEL: &str = "
func @transpose(N: index, A: f64[N, N], B: f64[N, N]) {
  for i in 0..N {
    for j in 0..N {
      B[j, i] = A[i, j];
    }
  }
}";

fn main() -> Result<(), Box<dyn Error>> {
    let mut module = lxopt::ir::parse(KERNEL).map_err(|mut errors| errors.remove(0))?;
    let passes = "tile{sizes=32,32},parallelize,hnf-codegen";
    let pipeline = Pipeline::parse(&lxopt::registry(), passes)?;
    let settings = Settings { target: "avx2,threads=8".parse()?, ..Settings::default() };

    let mut remarks: Vec<Diagnostic> = Vec::new();
    pipeline.run(&mut module, &settings, &mut remarks)?;
    remarks.iter().for_each(|remark| eprintln!("{remark}"));

    print!("{}", lxopt_emit_c::source(&module, Contraction::Off));
    Ok(())
}
