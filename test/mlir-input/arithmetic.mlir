// RUN: %same-results %s
// RUN: lxopt --emit=ir --remarks %s 2>&1 | FileCheck %s --implicit-check-not=remark

!m = memref<?x80xf64>

// Floor against truncation, for negative operands too, and nested.
// CHECK-LABEL: func @test_division_nest0
// CHECK-DAG: B[(i - 20) floordiv 3 + 7, ((i - 20) ceildiv 2) mod 5]
// CHECK-DAG: index(i64(i - 20) / 3)
func.func @test_division(%n: index, %A: !m, %B: !m, %C: !m) {
  %c3 = arith.constant 3 : index
  %c20 = arith.constant 20 : index
  affine.for %i = 0 to %n {
    %x = affine.load %B[(%i - 20) floordiv 3 + 7, ((%i - 20) ceildiv 2) mod 5] : !m
    %k = arith.subi %i, %c20 : index
    %quotient = arith.divsi %k, %c3 : index
    %remainder = arith.remsi %k, %c3 : index
    %row = arith.addi %quotient, %c20 : index
    %column = arith.addi %remainder, %c3 : index
    memref.store %x, %A[%row, %column] : !m
  }
  return
}

// Where the dividend is not negative, the two agree and the subscript is affine.
// CHECK-LABEL: func @test_buffers_nest0
// CHECK: A[i mod 2, i floordiv 2] = B[0, i];
func.func @test_buffers(%n: index, %A: !m, %B: !m, %C: !m) {
  %c2 = arith.constant 2 : index
  affine.for %i = 0 to %n {
    %x = affine.load %B[0, %i] : !m
    %row = arith.remsi %i, %c2 : index
    %column = arith.divsi %i, %c2 : index
    memref.store %x, %A[%row, %column] : !m
  }
  return
}

// Arithmetic in i32 is affine where the test shows that it does not wrap.
// CHECK-LABEL: func @test_narrow_nest0
// CHECK: for i in 0..size {
// CHECK: A[0, i + 1] = B[0, i];
func.func @test_narrow(%n: index, %A: !m, %B: !m, %C: !m) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %size = arith.index_cast %n : index to i32
  scf.for %i = %zero to %size step %one : i32 {
    %next = arith.addi %i, %one : i32
    %from = arith.index_cast %i : i32 to index
    %to = arith.index_cast %next : i32 to index
    %x = memref.load %B[%c0, %from] : !m
    memref.store %x, %A[%c0, %to] : !m
  }
  return
}

// This i8 does wrap, from n = 3 on.
// CHECK-LABEL: func @test_wrap_nest0
func.func @test_wrap(%n: index, %A: !m, %B: !m, %C: !m) {
  %hundred = arith.constant 100 : i8
  affine.for %i = 0 to %n {
    %small = arith.index_cast %i : index to i8
    %product = arith.muli %small, %hundred : i8
    %signed = arith.index_cast %product : i8 to index
    %unsigned = arith.index_castui %product : i8 to index
    %sum = arith.addi %signed, %unsigned : index
    %word = arith.index_cast %sum : index to i64
    %x = arith.sitofp %word : i64 to f64
    affine.store %x, %A[0, %i] : !m
  }
  return
}

// CHECK-LABEL: func @test_signs_nest0
// CHECK: u32
func.func @test_signs(%n: index, %A: !m, %B: !m, %C: !m) {
  %three = arith.constant 3 : i32
  affine.for %i = 0 to %n {
    %k = affine.apply affine_map<(d0) -> (d0 - 20)>(%i)
    %word = arith.index_cast %k : index to i32
    %divsi = arith.divsi %word, %three : i32
    %x0 = arith.sitofp %divsi : i32 to f64
    affine.store %x0, %A[0, %i] : !m
    %remsi = arith.remsi %word, %three : i32
    %x1 = arith.sitofp %remsi : i32 to f64
    affine.store %x1, %A[1, %i] : !m
    %divui = arith.divui %word, %three : i32
    %x2 = arith.sitofp %divui : i32 to f64
    affine.store %x2, %A[2, %i] : !m
    %remui = arith.remui %word, %three : i32
    %x3 = arith.sitofp %remui : i32 to f64
    affine.store %x3, %A[3, %i] : !m
    %shrsi = arith.shrsi %word, %three : i32
    %x4 = arith.sitofp %shrsi : i32 to f64
    affine.store %x4, %A[4, %i] : !m
    %shrui = arith.shrui %word, %three : i32
    %x5 = arith.sitofp %shrui : i32 to f64
    affine.store %x5, %A[5, %i] : !m
    %minui = arith.minui %word, %three : i32
    %x6 = arith.sitofp %minui : i32 to f64
    affine.store %x6, %A[6, %i] : !m
    %maxsi = arith.maxsi %word, %three : i32
    %x7 = arith.sitofp %maxsi : i32 to f64
    affine.store %x7, %A[7, %i] : !m
  }
  return
}

memref.global "private" constant @special : memref<6xf64> =
    dense<[0.0, -0.0, 1.5, 0x7FF0000000000000, 0xFFF0000000000000, 0x7FF8000000000000]>

// NaN, infinities and -0.0 through every comparison and extreme.
// CHECK-LABEL: func @test_special_nest0
func.func @test_special(%n: index, %A: !m, %B: !m, %C: !m) {
  %special = memref.get_global @special : memref<6xf64>
  %zero = arith.constant 0.0 : f64
  %minus = arith.constant -0.0 : f64
  affine.for %i = 0 to 6 {
    affine.for %j = 0 to 6 {
      %a = affine.load %special[%i] : memref<6xf64>
      %b = affine.load %special[%j] : memref<6xf64>
      %oeq = arith.cmpf oeq, %a, %b : f64
      %x0 = arith.uitofp %oeq : i1 to f64
      affine.store %x0, %A[0, %i * 6 + %j] : !m
      %ogt = arith.cmpf ogt, %a, %b : f64
      %x1 = arith.sitofp %ogt : i1 to f64
      affine.store %x1, %A[1, %i * 6 + %j] : !m
      %oge = arith.cmpf oge, %a, %b : f64
      %x2 = arith.uitofp %oge : i1 to f64
      affine.store %x2, %A[2, %i * 6 + %j] : !m
      %olt = arith.cmpf olt, %a, %b : f64
      %x3 = arith.sitofp %olt : i1 to f64
      affine.store %x3, %A[3, %i * 6 + %j] : !m
      %ole = arith.cmpf ole, %a, %b : f64
      %x4 = arith.uitofp %ole : i1 to f64
      affine.store %x4, %A[4, %i * 6 + %j] : !m
      %one = arith.cmpf one, %a, %b : f64
      %x5 = arith.sitofp %one : i1 to f64
      affine.store %x5, %A[5, %i * 6 + %j] : !m
      %ord = arith.cmpf ord, %a, %b : f64
      %x6 = arith.uitofp %ord : i1 to f64
      affine.store %x6, %A[6, %i * 6 + %j] : !m
      %ueq = arith.cmpf ueq, %a, %b : f64
      %x7 = arith.sitofp %ueq : i1 to f64
      affine.store %x7, %A[7, %i * 6 + %j] : !m
      %ugt = arith.cmpf ugt, %a, %b : f64
      %x8 = arith.uitofp %ugt : i1 to f64
      affine.store %x8, %A[8, %i * 6 + %j] : !m
      %uge = arith.cmpf uge, %a, %b : f64
      %x9 = arith.sitofp %uge : i1 to f64
      affine.store %x9, %A[9, %i * 6 + %j] : !m
      %ult = arith.cmpf ult, %a, %b : f64
      %x10 = arith.uitofp %ult : i1 to f64
      affine.store %x10, %A[10, %i * 6 + %j] : !m
      %ule = arith.cmpf ule, %a, %b : f64
      %x11 = arith.sitofp %ule : i1 to f64
      affine.store %x11, %A[11, %i * 6 + %j] : !m
      %une = arith.cmpf une, %a, %b : f64
      %x12 = arith.uitofp %une : i1 to f64
      affine.store %x12, %A[12, %i * 6 + %j] : !m
      %uno = arith.cmpf uno, %a, %b : f64
      %x13 = arith.sitofp %uno : i1 to f64
      affine.store %x13, %A[13, %i * 6 + %j] : !m
      %y0 = arith.maximumf %a, %b : f64
      affine.store %y0, %A[20, %i * 6 + %j] : !m
      %y1 = arith.maximumf %a, %zero : f64
      affine.store %y1, %A[21, %i * 6 + %j] : !m
      %y2 = arith.maximumf %a, %minus : f64
      affine.store %y2, %A[22, %i * 6 + %j] : !m
      %y3 = arith.minimumf %a, %b : f64
      affine.store %y3, %A[23, %i * 6 + %j] : !m
      %y4 = arith.minimumf %a, %zero : f64
      affine.store %y4, %A[24, %i * 6 + %j] : !m
      %y5 = arith.minimumf %a, %minus : f64
      affine.store %y5, %A[25, %i * 6 + %j] : !m
    }
  }
  return
}

// A division stays under its test, and a literal keeps its digits.
// CHECK-LABEL: func @test_guarded_nest0
// CHECK: if i != 3 {
// CHECK: 0.1_f32
func.func @test_guarded(%n: index, %A: !m, %B: !m, %C: !m) {
  %c3 = arith.constant 3 : index
  %c70 = arith.constant 70 : index
  %tenth = arith.constant 0.1 : f32
  affine.for %i = 0 to %n {
    %safe = arith.cmpi ne, %i, %c3 : index
    scf.if %safe {
      %divisor = arith.subi %i, %c3 : index
      %k = arith.divsi %c70, %divisor : index
      %word = arith.index_cast %k : index to i32
      %x = arith.sitofp %word : i32 to f64
      %wide = arith.extf %tenth : f32 to f64
      %y = arith.mulf %x, %wide : f64
      %z = math.log1p %y : f64
      affine.store %z, %A[0, %i] : !m
    }
  }
  return
}

// Subscripts past 2^31.
// CHECK-LABEL: func @huge_nest0
// CHECK: A[i + 5000000000] = i8(x);
func.func @huge(%n: index, %A: memref<?xi8>, %x: i8) {
  affine.for %i = 0 to %n {
    affine.store %x, %A[%i + 5000000000] : memref<?xi8>
  }
  return
}
