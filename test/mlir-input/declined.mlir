// RUN: %same-results %s
// RUN: lxopt --emit=ir --remarks --skip=test_call %s 2>&1 | FileCheck %s --check-prefix=SKIP --implicit-check-not=test_call
// RUN: lxopt --emit=ir --remarks %s 2>&1 | FileCheck %s

!m = memref<?x80xf64>

func.func private @cbrt(f64) -> f64

func.func @touch(%A: !m) {
  %x = affine.load %A[0, 0] : !m
  %y = math.cos %x : f64
  affine.store %y, %A[0, 0] : !m
  return
}

// A call that receives the array stays, and the nests in and beside its loop are taken.
func.func @test_call(%n: index, %A: !m, %B: !m, %C: !m) {
  affine.for %t = 0 to 3 {
    // CHECK: declined.mlir:[[@LINE+1]]:5: remark: nest left as it is: lxopt does not model this 'func.call'
    func.call @touch(%A) : (!m) -> ()
    affine.for %i = 0 to %n {
      %a = affine.load %A[0, 0] : !m
      affine.store %a, %B[%t, %i] : !m
    }
  }
  affine.for %i = 0 to %n {
    %b = affine.load %B[0, %i] : !m
    %x = func.call @cbrt(%b) : (f64) -> f64
    affine.store %x, %C[0, %i] : !m
  }
  return
}

func.func @test_types(%n: index, %A: !m, %B: !m, %C: !m) {
  affine.for %i = 0 to %n {
    %a = affine.load %A[0, %i] : !m
    // CHECK: declined.mlir:[[@LINE+1]]:{{.*}}: remark: nest left as it is: lxopt has no type like 'i128'
    %wide = arith.fptosi %a : f64 to i128
  }
  // CHECK: declined.mlir:[[@LINE+1]]:3: remark: nest left as it is: it is marked 'lxopt.keep'
  affine.for %i = 0 to %n {
    %a = affine.load %A[0, %i] : !m
    affine.store %a, %B[0, %i] : !m
  } {lxopt.keep}
  return
}

// CHECK: extern @cbrt(f64) -> f64;
// CHECK-LABEL: func @test_call_nest0
// CHECK: B[t, i] = A[0, 0];
// CHECK-LABEL: func @test_call_nest1
// CHECK: C[0, i] = @cbrt(B[0, i]);
// CHECK-NOT: func
// SKIP: no type like 'i128'
