// RUN: %same-results %s --convert-linalg-to-affine-loops
// RUN: %same-results %s --convert-linalg-to-loops
// RUN: mlir-opt --convert-linalg-to-affine-loops %s | lxopt --input=mlir --emit=ir --remarks 2>&1 | FileCheck %s --implicit-check-not=remark
// RUN: mlir-opt --convert-linalg-to-parallel-loops %s | lxopt --input=mlir -O3 --check
// RUN: mlir-opt --convert-linalg-to-affine-loops %s | lxopt --input=mlir -O3 | mlir-opt -o /dev/null

!m = memref<?x80xf64>
!view = memref<?x?xf64, strided<[80, 1]>>
#same = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: func @matmul_nest0
// CHECK: arg2[i, j] = 0.0;
// CHECK: arg2[i, j] += arg0[i, k] * arg1[k, j];
func.func @matmul(%A: memref<?x?xf32>, %B: memref<?x?xf32>, %C: memref<?x?xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%C : memref<?x?xf32>)
  linalg.matmul ins(%A, %B : memref<?x?xf32>, memref<?x?xf32>) outs(%C : memref<?x?xf32>)
  return
}

// Chained products of views.
// CHECK-LABEL: func @test_products_nest0
// CHECK-COUNT-2: += {{.*}}[i, k] * {{.*}}[k, j];
func.func @test_products(%n: index, %A: !m, %B: !m, %C: !m) {
  %c0 = arith.constant 0 : index
  %size = arith.maxsi %n, %c0 : index
  %a = memref.subview %A[0, 0] [%size, %size] [1, 1] : !m to !view
  %b = memref.subview %B[0, 0] [%size, %size] [1, 1] : !m to !view
  %c = memref.subview %C[0, 0] [%size, %size] [1, 1] : !m to !view
  linalg.matmul ins(%a, %b : !view, !view) outs(%c : !view)
  linalg.matmul ins(%c, %b : !view, !view) outs(%a : !view)
  return
}

// Seven loops deep.
// CHECK-LABEL: func @test_convolution_nest0
// CHECK: += {{.*}}[i, j + m, k + p, {{.*}}] *
func.func @test_convolution(%n: index, %A: !m, %B: !m, %C: !m) {
  %image = memref.reinterpret_cast %A to offset: [0], sizes: [2, 12, 12, 5], strides: [720, 60, 5, 1] : !m to memref<2x12x12x5xf64>
  %filter = memref.reinterpret_cast %B to offset: [0], sizes: [3, 3, 5, 17], strides: [255, 85, 17, 1] : !m to memref<3x3x5x17xf64>
  %result = memref.reinterpret_cast %C to offset: [0], sizes: [2, 10, 10, 17], strides: [1700, 170, 17, 1] : !m to memref<2x10x10x17xf64>
  linalg.conv_2d_nhwc_hwcf ins(%image, %filter : memref<2x12x12x5xf64>, memref<3x3x5x17xf64>) outs(%result : memref<2x10x10x17xf64>)
  return
}

// An elementwise chain is one function, though buffers are allocated along it.
// CHECK-LABEL: func @test_chain_nest0
// CHECK: = exp(
// CHECK: <= 0.0 ? 0.0 :
// CHECK-NOT: func @
func.func @test_chain(%n: index, %A: !m, %B: !m, %C: !m) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %rows = memref.dim %A, %c0 : !m
  %sum = memref.alloc(%rows) : !m
  linalg.add ins(%A, %B : !m, !m) outs(%sum : !m)
  %grown = memref.alloc(%rows) : !m
  linalg.exp ins(%sum : !m) outs(%grown : !m)
  %signs = memref.alloc(%rows) : memref<?x80xi1>
  linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%B : !m) outs(%signs : memref<?x80xi1>) {
  ^bb0(%b: f64, %old: i1):
    %negative = arith.cmpf olt, %b, %zero : f64
    linalg.yield %negative : i1
  }
  linalg.generic {indexing_maps = [#same, #same, #same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%signs, %sum, %grown : memref<?x80xi1>, !m, !m) outs(%C : !m) {
  ^bb0(%negative: i1, %x: f64, %y: f64, %old: f64):
    %chosen = arith.select %negative, %x, %y : f64
    %clipped = arith.maximumf %chosen, %zero : f64
    linalg.yield %clipped : f64
  }
  memref.dealloc %sum : !m
  memref.dealloc %grown : !m
  memref.dealloc %signs : memref<?x80xi1>
  return
}
