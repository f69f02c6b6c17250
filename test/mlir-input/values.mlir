// RUN: %same-results %s
// RUN: lxopt --emit=ir --remarks %s 2>&1 | FileCheck %s --implicit-check-not=remark
// RUN: lxopt -O3 --check %s

!m = memref<?x80xf64>

// A scalar's last value, written under a condition or never.
// CHECK-LABEL: func @test_last_nest0
// CHECK: var last_value: f64 = last[0];
// CHECK: last[0] = last_value;
func.func @test_last(%n: index, %A: !m, %B: !m, %C: !m) {
  %half = arith.constant 0.5 : f64
  %last = memref.alloca() : memref<1xf64>
  affine.store %half, %last[0] : memref<1xf64>
  affine.for %i = 0 to %n {
    %a = affine.load %A[%i, 0] : !m
    %big = arith.cmpf ogt, %a, %half : f64
    scf.if %big {
      affine.store %a, %last[0] : memref<1xf64>
    }
  }
  %x = affine.load %last[0] : memref<1xf64>
  affine.store %x, %C[0, 0] : !m
  return
}

// An iterator that is read after its loop, with a step of 5 and with no iteration, and bounds the next.
// CHECK-LABEL: func @test_iterator_nest0
// CHECK-SAME: end_out: index[]
// CHECK-LABEL: func @test_iterator_nest1(end: index
func.func @test_iterator(%n: index, %A: !m, %B: !m, %C: !m) {
  %c1 = arith.constant 1 : index
  %end = affine.for %i = 1 to %n step 5 iter_args(%k = %c1) -> index {
    %x = affine.load %B[0, %i] : !m
    affine.store %x, %A[%i, 0] : !m
    %next = affine.apply affine_map<(d0) -> (d0 + 5)>(%i)
    affine.yield %next : index
  }
  affine.for %i = 0 to %end {
    %x = affine.load %B[1, %i] : !m
    affine.store %x, %C[%i, 1] : !m
  }
  return
}

// Carried values change places all at once, and both outlive the loop.
// CHECK-LABEL: func @test_rotation_nest0
// CHECK: var p_1: f64 = p;
// CHECK: p = q;
// CHECK-NEXT: q = p_1;
func.func @test_rotation(%n: index, %A: !m, %B: !m, %C: !m) {
  %a = affine.load %A[0, 0] : !m
  %b = affine.load %B[0, 1] : !m
  %r:2 = affine.for %i = 0 to %n iter_args(%p = %a, %q = %b) -> (f64, f64) {
    affine.store %p, %C[2, %i] : !m
    affine.yield %q, %p : f64, f64
  }
  affine.store %r#0, %C[0, 0] : !m
  affine.store %r#1, %C[0, 1] : !m
  return
}

// Loops that may not run: two extents that are both negative, a store and a load that only they
// guard, and a buffer whose size comes from them.
// CHECK-LABEL: func @test_empty_nest0
// CHECK: var t: f64[n];
func.func @test_empty(%n: index, %A: !m, %B: !m, %C: !m) {
  affine.for %i = 0 to %n {
    %t = memref.alloc(%n) : memref<?xf64>
    affine.for %j = 0 to %n {
      %x = affine.load %B[symbol(%n) - 1, %j] : !m
      affine.store %x, %t[%j] : memref<?xf64>
    }
    affine.for %j = 0 to %n {
      %x = affine.load %t[symbol(%n) - %j - 1] : memref<?xf64>
      affine.store %x, %A[%i, %j] : !m
      affine.store %x, %C[0, 0] : !m
    }
    memref.dealloc %t : memref<?xf64>
  }
  return
}

// Down by 3 to an end on the stride, and up from 1 by 2.
// CHECK-LABEL: func @test_steps_nest0
// CHECK: for i in 0..69 step 3
// CHECK: for j in 1..n step 2
// CHECK: for k in max(j - 4, 0)..min(j + 4, n)
func.func @test_steps(%n: index, %A: !m, %B: !m, %C: !m) {
  affine.for %i = 0 to 69 step 3 {
    affine.for %j = 1 to %n step 2 {
      affine.for %k = max affine_map<(d0) -> (d0 - 4, 0)>(%j) to min affine_map<(d0)[s0] -> (d0 + 4, s0)>(%j)[%n] {
        affine.if affine_set<(d0, d1) : (d0 - d1 >= 0, d1 mod 2 == 0)>(%i, %k) {
          %x = affine.load %A[72 - %i, %k] : !m
          affine.store %x, %A[69 - %i, %j] : !m
        } else {
          %x = affine.load %B[%i, %k] : !m
          affine.store %x, %C[%k, %j] : !m
        }
      }
    }
  }
  return
}

// CHECK-LABEL: func @test_while_nest0
// CHECK: while go {
func.func @test_while(%n: index, %A: !m, %B: !m, %C: !m) {
  %limit = arith.constant 0.01 : f64
  %half = arith.constant 0.5 : f64
  %zero = arith.constant 0.0 : f64
  affine.for %i = 0 to %n {
    %a = affine.load %A[0, %i] : !m
    %r:2 = scf.while (%x = %a, %count = %zero) : (f64, f64) -> (f64, f64) {
      %go = arith.cmpf ogt, %x, %limit : f64
      %less = arith.mulf %x, %half : f64
      scf.condition(%go) %count, %less : f64, f64
    } do {
    ^bb0(%count: f64, %x: f64):
      %more = arith.addf %count, %half : f64
      scf.yield %x, %more : f64, f64
    }
    affine.store %r#0, %B[0, %i] : !m
    affine.store %r#1, %B[1, %i] : !m
  }
  return
}

// Reductions of parallel loops run in order.
// CHECK-LABEL: func @test_reductions_nest0
// CHECK-NOT: #[parallel]
// CHECK: += i64(A[i, j] * 1000.0);
func.func @test_reductions(%n: index, %A: !m, %B: !m, %C: !m) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %first = arith.constant 5 : i64
  %scale = arith.constant 1000.0 : f64
  %total = scf.parallel (%i, %j) = (%c0, %c1) to (%n, %n) step (%c1, %c2) init (%first) -> i64 {
    %a = memref.load %A[%i, %j] : !m
    %x = arith.mulf %a, %scale : f64
    %term = arith.fptosi %x : f64 to i64
    scf.reduce(%term : i64) {
    ^bb0(%p: i64, %q: i64):
      %sum = arith.addi %p, %q : i64
      scf.reduce.return %sum : i64
    }
  }
  %x = arith.sitofp %total : i64 to f64
  affine.store %x, %C[0, 0] : !m
  return
}
