//! The IR's types in MLIR's syntax.

use itertools::Itertools;
use lxopt_ir::{Dim, Expr, Layout, Scalar, Shape, Type};

pub(super) const POINTER: &str = "!llvm.ptr";

/// MLIR's integers have no sign: the operations carry it.
pub(super) fn of(ty: impl Into<Type>) -> String {
    let ty = ty.into();
    let lane = match ty.scalar {
        Scalar::Bool => "i1".into(),
        Scalar::Index | Scalar::F32 | Scalar::F64 => ty.scalar.name().into(),
        integer => format!("i{}", 8 * integer.bytes()),
    };
    if ty.is_vector() { format!("vector<{}x{lane}>", ty.lanes) } else { lane }
}

/// The memref that holds an array; for a table of rows, a memref of memrefs.
pub(super) fn memref(shape: &Shape, element: Scalar) -> String {
    let known = |value: Option<i64>| value.map_or("?".into(), |value| value.to_string());
    let mut extents = shape.dims.iter().map(|dim| known(constant_extent(dim)) + "x");
    match &shape.layout {
        Layout::Dense => format!("memref<{}{}>", extents.join(""), of(element)),
        Layout::Rows => extents.rfold(of(element), |row, extent| format!("memref<{extent}{row}>")),
        Layout::Strided(strides) => {
            let known = |stride: &Expr| known(stride.as_int().filter(|&stride| stride > 0));
            let strides = strides.iter().map(known).join(", ");
            format!("memref<{}{}, strided<[{strides}]>>", extents.join(""), of(element))
        }
    }
}

/// How many subscripts a dimension takes, if that is a constant.
pub(super) fn constant_extent(dim: &Dim) -> Option<i64> {
    Some(dim.range()?.extent().as_int()?.max(0))
}
