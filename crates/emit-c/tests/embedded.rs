//! Functions that are inserted in a user's file withstand its macros, and leave its own code alone.

use std::process::Command;

use lxopt_emit_c::{Compiler, Contraction, embedded};

const KERNEL: &str = "
extern @twice(f64) -> f64;
func @kernel(N: index, A: f64[N, 4], K: u8[N]) {
  var done: index[N];
  #[team] {
    #[pipeline]
    for i in 0..N {
      var v: f64x4 = A[i, 0 : 4];
      A[i, 0 : 4 if v > f64x4(0.0)] = min(fma(v, v, v), shuffle(v, v, 3, 2, 1, 0));
      post done[i] = 1;
    }
    #[parallel] #[dynamic]
    for i in 0..N { A[i, 0] = @twice(sqrt(A[i, 0])) + f64(K[i floordiv 3]); }
  }
}";

#[test]
fn two_blocks_share_a_file_with_hostile_macros() {
    let module = lxopt_ir::parse(KERNEL).unwrap();
    let block = |prefix| embedded(&module.functions, &module.externs, prefix, Contraction::Off);
    let names =
        "N A K i v a b c done kernel min sqrt fma id count self team aligned noinline int64_t";
    let macros: String = names.split(' ').map(|name| format!("#define {name} ]\n")).collect();
    let text = format!(
        "{macros}static double twice(double x) {{ return 2 * x; }}\n{}{}
        int main(void) {{
          double cells[4] = {{4, 9, 9, 16}};
          unsigned char offset = 1;
          one_kernel(1, cells, &offset);
          two_kernel(1, cells, &offset);
          return cells[0] != 5 || cells[3] != 9;
        }}\n",
        block("one_"),
        block("two_"),
    );
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("user.c"), folder.path().join("user"));
    std::fs::write(&source, text).unwrap();
    let compiler = Compiler::from_environment();
    let mut command = Command::new(compiler.program);
    command.args(compiler.flags).args(["-Wall", "-Wextra", "-pedantic", "-Werror", "-o"]);
    let built = command.args([&program, &source]).arg("-lm").output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    assert!(Command::new(program).status().unwrap().success());
}
