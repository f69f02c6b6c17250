// With no pass, the output is what mlir-opt prints.
// RUN: lxopt %s | mlir-opt --allow-unregistered-dialect --mlir-print-debuginfo > %t.lxopt
// RUN: mlir-opt --allow-unregistered-dialect --mlir-print-debuginfo %s | mlir-opt --allow-unregistered-dialect --mlir-print-debuginfo | diff - %t.lxopt
// RUN: lxopt --hnf-codegen %s | mlir-opt --allow-unregistered-dialect --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s
// RUN: lxopt --remarks %s 2>&1 >/dev/null | FileCheck %s --check-prefix=REMARK

// lxopt reads its own output, and leaves what it has guarded alone.
// RUN: lxopt --hnf-codegen %s > %t.once.mlir
// RUN: lxopt --hnf-codegen %t.once.mlir | diff - %t.once.mlir

// CHECK: module @outer attributes {user.note = "kept"}
module @outer attributes {user.note = "kept"} {
  // CHECK: func.func @f({{.*}}) attributes {user.flag}
  func.func @f(%A: memref<8x8xf32> {user.arg} loc("f.c":1:8), %B: memref<8x8xf32> loc("f.c":1:18)) attributes {user.flag} {
    // CHECK: "user.before"() : () -> () loc("f.c":2:3)
    "user.before"() : () -> () loc("f.c":2:3)
    // CHECK: scf.if
    // CHECK-NEXT: affine.for %[[J:[a-z0-9]+]] {{.*}} = 0 to 8
    // CHECK-NEXT: affine.for %[[I:[a-z0-9]+]] {{.*}} = 0 to 8
    // CHECK: affine.store %{{.*}}, %arg1[%[[I]], %[[J]]] {{.*}} loc("f.c":5:7)
    // CHECK: } else {
    // CHECK: lxopt.schedule
    affine.for %i loc("f.c":3:8) = 0 to 8 {
      affine.for %j loc("f.c":3:8) = 0 to 8 {
        %x = affine.load %A[%j, %i] : memref<8x8xf32> loc("f.c":5:17)
        affine.store %x, %B[%i, %j] {lxopt.schedule = affine_map<(i, j) -> (j, i)>} : memref<8x8xf32> loc("f.c":5:7)
        affine.yield loc("f.c":4:5)
      } loc("f.c":4:5)
      affine.yield loc("f.c":3:3)
    } loc("f.c":3:3)
    // CHECK: "user.between"() : () -> () loc("f.c":6:3)
    "user.between"() : () -> () loc("f.c":6:3)
    // CHECK: } {user.hint = 4 : i64} loc("f.c":7:3)
    affine.for %i loc("f.c":3:8) = 0 to 8 {
      %x = affine.load %A[%i, 0] : memref<8x8xf32> loc("f.c":8:15)
      affine.store %x, %B[0, %i] : memref<8x8xf32> loc("f.c":8:5)
      affine.yield loc("f.c":7:3)
    } {user.hint = 4} loc("f.c":7:3)
    // REMARK: untouched.mlir:[[@LINE+1]]:{{.*}} remark: nest left as it is: lxopt does not know how 'user.region' runs its loops
    "user.region"() ({
      affine.for %i loc("f.c":3:8) = 0 to 8 {
        affine.yield loc("f.c":9:3)
      } loc("f.c":9:3)
    }) : () -> () loc("f.c":9:1)
    func.return loc("f.c":10:1)
  } loc("f.c":1:1)
} loc("f.c":0:0)
