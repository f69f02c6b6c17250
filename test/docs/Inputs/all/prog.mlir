func.func @scale(%a: memref<64x64xf64>, %factor: f64) {
  affine.for %i = 0 to 64 {
    affine.for %j = 0 to 64 {
      %old = affine.load %a[%j, %i] : memref<64x64xf64>
      %new = arith.mulf %old, %factor : f64
      affine.store %new, %a[%j, %i] : memref<64x64xf64>
    }
  }
  return
}
