//! Keeps the original statements for when large arrays cannot be had.
//!
//! ```text
//! #[uninit] #[optional] var x: f64[N];
//! #[fallback = 1000000] if address(x[0]) != 0 && 8.0 * f64(N) <= 1000000.0 { new } else { original }
//! ```

use lxopt_ir::Access;
use lxopt_ir::{
    AttrValue, BinaryOp, Block, Decl, Dim, Expr, Function, Scalar, Stmt, StmtKind, attr,
};

/// On the test that chooses between the two forms. Its value, if it has one, is the memory limit in bytes.
const FALLBACK: &str = "fallback";
/// An array of a constant size up to this is not worth a second copy of the code.
const SMALL_BYTES: i64 = 64 << 10;

/// The size of the array that `stmt` declares, if that is a constant.
pub(crate) fn constant_bytes(function: &Function, stmt: &Stmt) -> Option<i64> {
    let StmtKind::Decl(decl) = &stmt.kind else { return Some(0) };
    let mut dims = decl.shape.iter().flat_map(|shape| &shape.dims);
    dims.try_fold(function.vars[decl.var].ty.scalar.bytes() as i64, |bytes, dim| {
        Some(bytes.saturating_mul(dim.range()?.extent().as_int()?.max(0)))
    })
}

/// The uninitialized `arrays`, then `new` if they can be had within `limit` bytes, and otherwise `original`.
pub(crate) fn guard(
    function: &Function,
    mut arrays: Block,
    new: Block,
    original: Block,
    limit: Option<i64>,
) -> Block {
    arrays.iter_mut().for_each(|array| array.attrs.set_flag(attr::OPTIONAL));
    arrays.push(Stmt::branch(Expr::bool(true), new, original, function.span));
    let position = arrays.len() - 1;
    close_at(function, &mut arrays, position, limit);
    arrays
}

/// The position in `block` of the test that [`guard`] has made.
pub(crate) fn find(block: &[Stmt]) -> Option<usize> {
    let is_fallback =
        |stmt: &Stmt| stmt.attrs.has(FALLBACK) && matches!(stmt.kind, StmtKind::If(_));
    block.iter().position(is_fallback).filter(|&at| {
        block[at].kind.exprs()[0].any(&|node| matches!(node, Expr::Address(_)))
            && !block[at + 1..].iter().any(is_fallback)
    })
}

/// Leaves only the original statements at `position`, if the new ones have no more threaded loops. Says whether it did.
pub(crate) fn undo_if_idle(block: &mut Block, position: usize) -> bool {
    let threaded = |block: &Block| lxopt_ir::count(block, &Stmt::may_start_threads);
    let StmtKind::If(branch) = &block[position].kind else { return false };
    let is_idle = threaded(&branch.then) <= threaded(&branch.otherwise);
    if is_idle {
        block.splice(position..=position, branch.otherwise.clone());
        let is_used = |var| block.iter().any(|stmt| stmt.mentions(var));
        let is_left_over = |stmt: &&Stmt| {
            stmt.attrs.has(attr::OPTIONAL)
                && matches!(&stmt.kind, StmtKind::Decl(decl) if !is_used(decl.var))
        };
        *block = block.iter().filter(|stmt| !is_left_over(stmt)).cloned().collect();
    }
    is_idle
}

/// Runs `change` while no address is tested, so that the optional arrays may be replaced, and then tests those that
/// remain. If none does, the original statements go. A `limit` replaces the one that was set before.
pub(crate) fn reopen<T>(
    function: &mut Function,
    limit: Option<i64>,
    change: impl FnOnce(&mut Function) -> T,
) -> T {
    let Some(position) = find(function.optimized()) else { return change(function) };
    let stmt = &mut function.optimized()[position];
    let limit = limit.or(stmt.attrs.int(FALLBACK));
    // A test whose outcome no analysis knows.
    let unknown = Expr::binary(BinaryOp::Gt, Expr::Threads, 0.into());
    *stmt.kind.exprs_mut()[0] = unknown.clone();
    let result = change(function);
    let mut body = std::mem::take(function.optimized());
    if let Some(position) =
        body.iter().position(|stmt| stmt.attrs.has(FALLBACK) && stmt.kind.exprs() == [&unknown])
    {
        close_at(function, &mut body, position, limit);
    }
    *function.optimized() = body;
    result
}

/// Gives the `if` at `position` the test for the optional arrays before it.
fn close_at(function: &Function, block: &mut Block, position: usize, limit: Option<i64>) {
    let small = limit.map_or(SMALL_BYTES, |limit| limit.min(SMALL_BYTES));
    let (mut tests, mut sizes) = (Vec::new(), Vec::new());
    for stmt in block[..position].iter_mut().filter(|stmt| stmt.attrs.has(attr::OPTIONAL)) {
        let is_small = constant_bytes(function, stmt).is_some_and(|bytes| bytes <= small);
        let (false, StmtKind::Decl(Decl { var, shape: Some(shape), .. })) = (is_small, &stmt.kind)
        else {
            stmt.attrs.remove(attr::OPTIONAL);
            continue;
        };
        let first = Access::new(*var, shape.dims.iter().map(Dim::origin).collect());
        tests.push(Expr::binary(BinaryOp::Ne, Expr::Address(first), 0.into()));
        // In floating point, the product cannot overflow.
        let extents = shape.dims.iter().filter_map(Dim::range);
        let extents = extents
            .map(|range| Expr::binary(BinaryOp::Max, range.extent(), 0.into()).cast(Scalar::F64));
        let element = Expr::float(function.vars[*var].ty.scalar.bytes() as f64, Scalar::F64);
        sizes.push(
            extents.fold(element, |bytes, extent| Expr::binary(BinaryOp::Mul, bytes, extent)),
        );
    }
    if let Some((bytes, limit)) = Expr::chain(BinaryOp::Add, sizes).zip(limit) {
        tests.push(Expr::binary(BinaryOp::Le, bytes, Expr::f64(limit as f64)));
    }
    let stmt = &mut block[position];
    match Expr::chain(BinaryOp::And, tests) {
        Some(test) => {
            *stmt.kind.exprs_mut()[0] = test;
            stmt.attrs.set(
                FALLBACK,
                limit.map_or(AttrValue::Flag, |limit| AttrValue::Expr(limit.into())),
            );
        }
        None => {
            let new = std::mem::take(stmt.kind.blocks_mut()[0]);
            block.splice(position..=position, new);
        }
    }
}
