// RUN: lxopt --split-input-file --verify-diagnostics --hnf-codegen %s

func.func @syntax() {
  // expected-error @+1 {{use of undeclared SSA value name}}
  %x = arith.addi %y, %y : i32
  return
}

// -----

func.func @unverified(%x: f32) -> i32 {
  // expected-error @+1 {{doesn't match function result type}}
  return %x : f32
}

// -----

// expected-error @+1 {{in 'lxopt.directives': }}
func.func @directive(%A: memref<8xf32>, %x: f32) attributes {lxopt.directives = "distribute B[block];"} {
  affine.for %i = 0 to 8 {
    affine.store %x, %A[%i] : memref<8xf32>
  }
  return
}
