// RUN: %same-results %s
// RUN: lxopt --emit=ir --remarks %s 2>&1 | FileCheck %s --implicit-check-not=remark
// RUN: lxopt -O3 --check %s

!m = memref<?x80xf64>

// A write after a read on a second array, which fusion must respect.
// CHECK-LABEL: func @test_anti_nest0
// CHECK: B[i, j] = A[i, j + 1] * A[i, j + 1];
// CHECK: A[i, j] = B[i, j] + C[i, j];
func.func @test_anti(%n: index, %A: !m, %B: !m, %C: !m) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      %a = affine.load %A[%i, %j + 1] : !m
      %x = arith.mulf %a, %a : f64
      affine.store %x, %B[%i, %j] : !m
    }
  }
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      %b = affine.load %B[%i, %j] : !m
      %c = affine.load %C[%i, %j] : !m
      %x = arith.addf %b, %c : f64
      affine.store %x, %A[%i, %j] : !m
    }
  }
  return
}

// Two writes and no read.
// CHECK-LABEL: func @test_output_nest0
// CHECK: A[0, (i + j) mod 80] = B[j, i];
func.func @test_output(%n: index, %A: !m, %B: !m, %C: !m) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      %b = affine.load %B[%j, %i] : !m
      affine.store %b, %A[0, (%i + %j) mod 80] : !m
    }
  }
  return
}

// Distance (1, -1).
// CHECK-LABEL: func @test_skewed_nest0
// CHECK: A[i, j] = A[i - 1, j + 1] + B[j, i];
func.func @test_skewed(%n: index, %A: !m, %B: !m, %C: !m) {
  affine.for %i = 1 to %n {
    affine.for %j = 0 to %n {
      %a = affine.load %A[%i - 1, %j + 1] : !m
      %b = affine.load %B[%j, %i] : !m
      %x = arith.addf %a, %b : f64
      affine.store %x, %A[%i, %j] : !m
    }
  }
  return
}

// A reduction, and a neighbour that needs all of it.
// CHECK-LABEL: func @test_reduction_nest0
// CHECK: var sum: f64 = 0.0;
// CHECK: sum += A[0, i];
// CHECK: B[0, i] = A[0, i] / sum;
func.func @test_reduction(%n: index, %A: !m, %B: !m, %C: !m) {
  %zero = arith.constant 0.0 : f64
  %total = affine.for %i = 0 to %n iter_args(%sum = %zero) -> f64 {
    %a = affine.load %A[0, %i] : !m
    %next = arith.addf %sum, %a : f64
    affine.yield %next : f64
  }
  affine.for %i = 0 to %n {
    %a = affine.load %A[0, %i] : !m
    %x = arith.divf %a, %total : f64
    affine.store %x, %B[0, %i] : !m
  }
  return
}

// A sequential loop inside a parallel one.
// CHECK-LABEL: func @test_parallel_nest0
// CHECK-NEXT: #[parallel]
// CHECK-NEXT: for i in 0..min(n, 64)
// CHECK-NEXT: for j in 1..n
func.func @test_parallel(%n: index, %A: !m, %B: !m, %C: !m) {
  affine.parallel (%i) = (0) to (min(symbol(%n), 64)) {
    affine.for %j = 1 to %n {
      %a = affine.load %A[%i, %j - 1] : !m
      %x = math.cos %a : f64
      affine.store %x, %A[%i, %j] : !m
    }
  }
  return
}

// A load is not moved past a store that may change it.
// CHECK-LABEL: func @test_swap_nest0
// CHECK: var a: f64 = A[i, j];
// CHECK-NEXT: A[i, j] = A[j, i];
// CHECK-NEXT: A[j, i] = a;
func.func @test_swap(%n: index, %A: !m, %B: !m, %C: !m) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to affine_map<(d0) -> (d0)>(%i) {
      %a = affine.load %A[%i, %j] : !m
      %b = affine.load %A[%j, %i] : !m
      affine.store %b, %A[%i, %j] : !m
      affine.store %a, %A[%j, %i] : !m
    }
  }
  return
}

// A product of iterators as a subscript.
// CHECK-LABEL: func @test_unknown_nest0
// CHECK: A[0, {{.*}}i * j{{.*}}] += B[i, j];
func.func @test_unknown(%n: index, %A: !m, %B: !m, %C: !m) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c80 = arith.constant 80 : index
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %n step %c1 {
      %b = memref.load %B[%i, %j] : !m
      %product = arith.muli %i, %j : index
      %k = arith.remui %product, %c80 : index
      %a = memref.load %A[%c0, %k] : !m
      %x = arith.addf %a, %b : f64
      memref.store %x, %A[%c0, %k] : !m
    }
  }
  return
}

// An element as a subscript.
// CHECK-LABEL: func @test_histogram_nest0
// CHECK: var k: index = index(i32(sin(B[0, i]) * 9.0 + 9.0));
// CHECK-NEXT: C[1, k] += 9.0;
func.func @test_histogram(%n: index, %A: !m, %B: !m, %C: !m) {
  %c1 = arith.constant 1 : index
  %nine = arith.constant 9.0 : f64
  affine.for %i = 0 to %n {
    %b = affine.load %B[0, %i] : !m
    %wave = math.sin %b : f64
    %scaled = arith.mulf %wave, %nine : f64
    %shifted = arith.addf %scaled, %nine : f64
    %bin = arith.fptosi %shifted : f64 to i32
    %k = arith.index_cast %bin : i32 to index
    %c = memref.load %C[%c1, %k] : !m
    %x = arith.addf %c, %nine : f64
    memref.store %x, %C[%c1, %k] : !m
  }
  return
}
