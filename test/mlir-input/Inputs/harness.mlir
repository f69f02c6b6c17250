
!matrix = memref<?x80xf64>
!test = (index, !matrix, !matrix, !matrix) -> ()

// Calls a test at several sizes, with three arrays and with one of them passed twice.
func.func @try(%test: !test) attributes {lxopt.keep} {
  %sizes = arith.constant dense<[-3, 0, 1, 2, 7, 33, 70]> : vector<7xindex>
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  affine.for %s = 0 to 7 {
    %n = vector.extract %sizes[%s] : index from vector<7xindex>
    %A = func.call @filled(%c1) : (index) -> !matrix
    %B = func.call @filled(%c2) : (index) -> !matrix
    %C = func.call @filled(%c3) : (index) -> !matrix
    func.call_indirect %test(%n, %A, %B, %C) : !test
    func.call @show(%A) : (!matrix) -> ()
    func.call @show(%B) : (!matrix) -> ()
    func.call @show(%C) : (!matrix) -> ()
    %D = func.call @filled(%c1) : (index) -> !matrix
    %E = func.call @filled(%c2) : (index) -> !matrix
    func.call_indirect %test(%n, %D, %E, %D) : !test
    func.call_indirect %test(%n, %E, %E, %D) : !test
    func.call @show(%D) : (!matrix) -> ()
    func.call @show(%E) : (!matrix) -> ()
  }
  return
}

// 80 by 80 numbers between -1 and 1.
func.func @filled(%seed: index) -> !matrix attributes {lxopt.keep} {
  %rows = arith.constant 80 : index
  %A = memref.alloc(%rows) : !matrix
  affine.for %i = 0 to 80 {
    affine.for %j = 0 to 80 {
      %k = affine.apply affine_map<(i, j)[seed] -> (i * 83 + j * 7 + seed * 1000)>(%i, %j)[%seed]
      %word = arith.index_cast %k : index to i64
      %angle = arith.sitofp %word : i64 to f64
      %x = math.sin %angle : f64
      affine.store %x, %A[%i, %j] : !matrix
    }
  }
  return %A : !matrix
}

// Prints a hash of the bits, with all NaNs alike, and frees the array.
func.func @show(%A: !matrix) attributes {lxopt.keep} {
  %one = arith.constant 1 : i64
  %shift = arith.constant 29 : i64
  %prime = arith.constant 1099511628211 : i64
  %hash = affine.for %k = 0 to 6400 iter_args(%h = %one) -> i64 {
    %x = affine.load %A[%k floordiv 80, %k mod 80] : !matrix
    %bits = arith.bitcast %x : f64 to i64
    %nan = arith.cmpf uno, %x, %x : f64
    %word = arith.select %nan, %one, %bits : i64
    %mixed = arith.xori %h, %word : i64
    %spread = arith.muli %mixed, %prime : i64
    %high = arith.shrui %spread, %shift : i64
    %next = arith.xori %spread, %high : i64
    affine.yield %next : i64
  }
  vector.print %hash : i64
  memref.dealloc %A : !matrix
  return
}
