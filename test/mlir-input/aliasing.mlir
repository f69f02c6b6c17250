// RUN: %same-results %s
// RUN: lxopt --emit=ir --remarks %s 2>&1 | FileCheck %s --implicit-check-not=remark
// RUN: lxopt -O3 --check %s
// RUN: lxopt --emit=affine %s | FileCheck %s --check-prefix=GUARD

!m = memref<?x80xf64>
!view = memref<?x?xf64, strided<[80, 1], offset: ?>>

// The harness passes one array twice to every test, this one included.
// CHECK-LABEL: func @test_arguments_nest0
// GUARD-LABEL: func.func @test_arguments
// GUARD: memref.extract_aligned_pointer_as_index
// GUARD: affine.store
// GUARD: } else {
// GUARD-NEXT: affine.for
// GUARD: } {lxopt.keep}
func.func @test_arguments(%n: index, %A: !m, %B: !m, %C: !m) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      affine.for %k = 0 to %n {
        %a = affine.load %A[%i, %k] : !m
        %b = affine.load %B[%k, %j] : !m
        %c = affine.load %C[%i, %j] : !m
        %p = arith.mulf %a, %b : f64
        %x = arith.addf %c, %p : f64
        affine.store %x, %C[%i, %j] : !m
      }
    }
  }
  return
}

// Two views of one array, which overlap from n = 6 on.
// CHECK-LABEL: func @test_views_nest0
// CHECK-SAME: strides(80, 1)
// GUARD-LABEL: func.func @test_views
// GUARD: memref.extract_strided_metadata
// GUARD: } {lxopt.keep}
func.func @test_views(%n: index, %A: !m, %B: !m, %C: !m) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %size = arith.maxsi %n, %c0 : index
  %from = memref.subview %A[%c0, %c1] [%size, %size] [1, 1] : !m to !view
  %to = memref.subview %A[%c5, %c0] [%size, %size] [1, 1] : !m to !view
  affine.for %j = 0 to %size {
    affine.for %i = 0 to %size {
      %x = affine.load %from[%j, %i] : !view
      affine.store %x, %to[%i, %j] : !view
    }
  }
  return
}

// A view that is made inside the nest is part of its array.
// CHECK-LABEL: func @test_inner_view_nest0
// CHECK: A[2*j + 1, i] = B[i, j];
func.func @test_inner_view(%n: index, %A: !m, %B: !m, %C: !m) {
  affine.for %i = 0 to %n {
    %column = memref.subview %A[1, %i] [30, 1] [2, 1] : !m to memref<30xf64, strided<[160], offset: ?>>
    affine.for %j = 0 to 30 {
      %x = affine.load %B[%i, %j] : !m
      affine.store %x, %column[%j] : memref<30xf64, strided<[160], offset: ?>>
    }
  }
  return
}

memref.global "private" @table : memref<81xf64> = dense<0.5>

// Two handles to one global.
// CHECK-LABEL: func @test_global_nest0
// GUARD-LABEL: func.func @test_global
// GUARD: } {lxopt.keep}
func.func @test_global(%n: index, %A: !m, %B: !m, %C: !m) {
  %one = memref.get_global @table : memref<81xf64>
  affine.for %i = 0 to %n {
    %other = memref.get_global @table : memref<81xf64>
    %x = affine.load %one[%i] : memref<81xf64>
    %y = math.cos %x : f64
    affine.store %y, %other[%i + 1] : memref<81xf64>
    affine.store %y, %A[0, %i] : !m
  }
  return
}

// A scalar and a bound that the loop changes through another name.
// CHECK-LABEL: func @test_scalar_nest0
// CHECK: = A[0, i] * C[0, 1];
// CHECK: for j in 0..index(limit_value)
func.func @test_scalar(%n: index, %A: !m, %B: !m, %C: !m) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %limit = memref.alloca() : memref<i32>
  %start = arith.constant 9 : i32
  affine.store %start, %limit[] : memref<i32>
  affine.for %i = 0 to %n {
    %a = affine.load %A[0, %i] : !m
    %scale = affine.load %C[0, 1] : !m
    %x = arith.mulf %a, %scale : f64
    affine.store %x, %A[0, %i] : !m
    %word = affine.load %limit[] : memref<i32>
    %bound = arith.index_cast %word : i32 to index
    scf.for %j = %c0 to %bound step %c1 {
      %less = arith.index_cast %j : index to i32
      memref.store %less, %limit[] : memref<i32>
      memref.store %x, %B[%i, %j] : !m
    }
  }
  return
}

// A flat array gets its dimensions back.
// CHECK-LABEL: func @test_flat_nest0
// CHECK-SAME: flat: f64[*, *] strides(n, 1)
// CHECK: flat[j, i] = B[i, j];
func.func @test_flat(%n: index, %A: !m, %B: !m, %C: !m) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %flat = memref.collapse_shape %A [[0, 1]] : !m into memref<?xf64>
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %n step %c1 {
      %row = arith.muli %j, %n : index
      %k = arith.addi %row, %i : index
      %x = memref.load %B[%i, %j] : !m
      memref.store %x, %flat[%k] : memref<?xf64>
    }
  }
  return
}

// CHECK-LABEL: func @promised_nest0
// GUARD-LABEL: func.func @promised
// GUARD-NOT: scf.if
func.func @promised(%n: index, %A: !m {llvm.noalias}, %B: !m) {
  %t = memref.alloc() : memref<80xf64>
  affine.for %i = 0 to %n {
    %x = affine.load %B[0, %i] : !m
    affine.store %x, %t[%i] : memref<80xf64>
    affine.store %x, %A[0, %i] : !m
  }
  return
}
