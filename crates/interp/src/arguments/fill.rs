//! The data of generated arrays.

use std::ops::RangeInclusive;

use lxopt_ir::{Access, BinaryOp, Expr, Function, Scalar, Stmt, StmtKind};

use super::Array;
use super::sizes::{Scalars, integer};
use crate::Value;

/// Small enough that equal neighbours are common, and that every integer type holds it.
const LARGEST_INTEGER: i64 = 15;

/// The values for integer arrays.
pub(super) struct Integers {
    /// Within every dimension that data subscripts, and with no zero if data divides.
    pub range: RangeInclusive<i64>,
    /// Whether any value would do, as none becomes a position, a divisor, a shift's count or a `while` loop's test.
    are_free: bool,
}

pub(super) fn integer_range(function: &Function, scalars: &Scalars) -> Integers {
    let shapes = function.shapes();
    let (mut low, mut high, mut divides) = (0, LARGEST_INTEGER, false);
    let mut from_data = vec![false; function.vars.len()];
    let mut accesses: Vec<&Access> = Vec::new();
    let reads_data = |expr: &Expr, from_data: &[bool]| {
        expr.has_load()
            || expr.any(&|node| matches!(node, Expr::Var(var) if from_data[var.index()]))
    };
    lxopt_ir::walk(&function.body, &mut |stmt| {
        let defined = match &stmt.kind {
            StmtKind::Decl(decl) => Some(decl.var),
            _ => {
                stmt.target().map(|target| target.var).or(stmt.as_loop().map(|counted| counted.var))
            }
        };
        if let Some(var) = defined {
            from_data[var.index()] |=
                stmt.kind.exprs().iter().any(|expr| reads_data(expr, &from_data));
        }
        accesses.extend(stmt.target());
    });
    for stmt in &function.body {
        stmt.walk_exprs(&mut |expr| match expr {
            Expr::Load(access) => accesses.push(access),
            Expr::Binary(op, _, divisor) if op.is_division() && reads_data(divisor, &from_data) => {
                divides |= function.type_of(divisor).scalar.is_integer();
            }
            _ => {}
        });
    }
    for access in accesses {
        let dims = shapes.get(&access.var).into_iter().flat_map(|shape| &shape.dims);
        for (dim, _) in dims.zip(&access.subscripts).filter(|(_, at)| reads_data(at, &from_data)) {
            let Some(range) = dim.range() else { continue };
            low = low.max(integer(&range.start, scalars).unwrap_or(low));
            high = high.min(integer(&(range.past_end() - 1), scalars).unwrap_or(high));
        }
    }
    let high = high.max(low);
    let steers = |node: &Expr| match node {
        Expr::Cast(Scalar::Index, data) | Expr::Binary(BinaryOp::Shl | BinaryOp::Shr, _, data) => {
            reads_data(data, &from_data)
        }
        _ => false,
    };
    let is_steered = |stmt: &Stmt| {
        matches!(stmt.kind, StmtKind::While(_) | StmtKind::Assume(_))
            || stmt.kind.exprs().iter().any(|expr| expr.any(&steers))
    };
    Integers {
        range: low.max(divides.into()).min(high)..=high,
        are_free: !divides && !lxopt_ir::any(&function.body, &is_steered),
    }
}

/// Floats have every bit of their fraction in use, so a changed order of operations shows. Square matrices
/// are diagonally dominant, so that factorizations and triangular solves stay finite.
pub(super) fn fill(array: &mut Array, integers: &Integers, signed: bool, rng: &mut fastrand::Rng) {
    let scalar = array.scalar();
    let diagonal = match array.axes[..] {
        [.., rows, columns] if rows.len == columns.len => Some((columns.low - rows.low, rows.len)),
        _ => None,
    };
    array.set_each(|subscripts| match scalar {
        Scalar::Bool => rng.bool().into(),
        Scalar::F32 | Scalar::F64 => {
            let magnitude = 0.125 + 1.75 * rng.f64();
            let value = match (subscripts, diagonal) {
                ([.., i, j], Some((shift, order))) if j - i == shift => {
                    magnitude + 2.0 * order as f64
                }
                _ if signed && rng.bool() => -magnitude,
                _ => magnitude,
            };
            Value::float(value, scalar).bits
        }
        // Pixels and samples use all their bits, so arithmetic that is too narrow shows.
        _ if signed && integers.are_free && scalar.bytes() <= 2 => {
            Value::int(scalar.wrap(rng.i64(..)), scalar).bits
        }
        _ => Value::int(rng.i64(integers.range.clone()), scalar).bits,
    });
}
