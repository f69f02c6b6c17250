//! Takes the optimized path only if there is memory for the arrays that passes have added to it.
//!
//! Many of those belong to one thread and are allocated halfway through, when there is no way back. So one block as
//! large as all of them together is requested on entry, and given back at once.

use itertools::Itertools;
use lxopt_ir::{Access, BinaryOp, Decl, Dim, Expr, Function, Scalar, Shape, Stmt, StmtKind, attr};
use lxopt_loops::{Foresight, Iteration};
use lxopt_pass::Context;

/// An array of a constant size up to this goes on the stack.
const STACK_BYTES: f64 = 65536.0;
/// More than any machine has, and less than an `index` holds.
const TOO_MANY_BYTES: f64 = 4e18;

/// A local array on the heap.
struct Buffer<'a> {
    declaration: &'a Stmt,
    /// The size of its copies in all threads, if that is known on entry.
    bytes: Option<Expr>,
}

/// A flag and an `if` that tries for the memory of `optimized` where `test` holds, and the test that then takes its place.
/// `None` if it has no arrays beyond those of `plain`.
pub(crate) fn require(
    test: &Expr,
    optimized: &[Stmt],
    plain: &[Stmt],
    function: &mut Function,
    context: &Context,
) -> Option<([Stmt; 2], Expr)> {
    let (mut original, span) = (buffers(plain, function), function.span);
    let (mut added, mut others) = (Vec::new(), Vec::new());
    for buffer in buffers(optimized, function) {
        // An optional array has a fallback of its own.
        let twin =
            original.iter().position(|own| own.bytes == buffer.bytes).map(|at| original.remove(at));
        match buffer.bytes {
            _ if buffer.declaration.attrs.has(attr::OPTIONAL) => {}
            bytes if twin.is_some() => others.extend(bytes),
            Some(bytes) => added.push(bytes),
            None => context.remark(
                buffer.declaration.span,
                "the size of a buffer depends on data, so it has no fallback",
            ),
        }
    }
    let added = Expr::chain(BinaryOp::Add, added)?;
    let all = others.into_iter().fold(added.clone(), |all, own| all + own);
    let is_allowed = context
        .settings
        .memory_limit
        .map(|limit| Expr::binary(BinaryOp::Le, added, float(limit as f64)));
    let [bytes, room, has_room] = [
        ("bytes", Scalar::Index, None),
        ("room", Scalar::U8, Some(1)),
        ("has_room", Scalar::Bool, None),
    ]
    .map(|(name, scalar, rank)| function.new_local(name, scalar, rank));
    let mut request = Stmt::declare_uninit(room, Some(Shape::dense([bytes.into()])), span);
    request.attrs.set_flag(attr::OPTIONAL);
    // A compiler may take an allocation that is only compared with null to succeed, and drop it.
    let is_granted =
        Expr::binary(BinaryOp::Gt, Expr::Address(Access::new(room, vec![0.into()])), 1.into());
    let attempt = vec![
        Stmt::define(
            bytes,
            Expr::binary(BinaryOp::Min, all, float(TOO_MANY_BYTES)).cast(Scalar::Index),
            span,
        ),
        request,
        Stmt::set(has_room, is_granted, span),
    ];
    let test = is_allowed.into_iter().fold(test.clone(), Expr::and);
    let block = [
        Stmt::define(has_room, Expr::bool(false), span),
        Stmt::branch(test, attempt, Vec::new(), span),
    ];
    Some((block, has_room.into()))
}

fn float(value: f64) -> Expr {
    Expr::float(value, Scalar::F64)
}

/// A size that moves with a loop is taken to be greatest at one of its ends.
fn buffers<'a>(block: &'a [Stmt], function: &Function) -> Vec<Buffer<'a>> {
    let [first, last] = [Iteration::First, Iteration::Last].map(|iteration| {
        let mut sizes = Vec::new();
        Foresight::walk(block, function, iteration, &mut |ahead, stmt| {
            sizes.extend(heap_bytes(stmt, ahead, function))
        });
        sizes
    });
    let mut arrays = Vec::new();
    lxopt_ir::walk(block, &mut |stmt| arrays.extend(shape_of(stmt).map(|_| stmt)));
    let buffer = |((first, last), declaration): ((Option<Expr>, Option<Expr>), _)| {
        let bytes = first
            .zip(last)
            .and_then(|ends| Expr::chain(BinaryOp::Max, [ends.0, ends.1].into_iter().dedup()));
        (bytes != Some(float(0.0))).then_some(Buffer { declaration, bytes })
    };
    first.into_iter().zip(last).zip(arrays).filter_map(buffer).collect()
}

fn shape_of(stmt: &Stmt) -> Option<(lxopt_ir::VarId, &Shape)> {
    let StmtKind::Decl(Decl { var, shape: Some(shape), .. }) = &stmt.kind else { return None };
    Some((*var, shape))
}

/// If `stmt` declares an array, what it takes from the heap, where that is known.
fn heap_bytes(stmt: &Stmt, ahead: &Foresight, function: &Function) -> Option<Option<Expr>> {
    let (var, shape) = shape_of(stmt)?;
    let (mut constant, mut factors) = (function.vars[var].ty.scalar.bytes() as f64, Vec::new());
    for extent in shape.dims.iter().filter_map(Dim::range).map(|range| ahead.value(&range.extent()))
    {
        match extent {
            Some(Expr::Int(extent, _)) => constant *= extent.max(0) as f64,
            Some(extent) => factors.push(Expr::binary(BinaryOp::Max, extent, 0.into())),
            None => return Some(None),
        }
    }
    if factors.is_empty() && constant <= STACK_BYTES {
        return Some(Some(float(0.0)));
    }
    factors.extend(ahead.loops.iter().any(|own| own.is_threaded()).then_some(Expr::Threads));
    Some(Some(
        factors.into_iter().fold(float(constant), |bytes, own| bytes * own.cast(Scalar::F64)),
    ))
}
