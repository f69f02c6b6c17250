//! Joins two nested parallel loops, so that threads share out the pairs of their iterations.

use lxopt_ir::{BinaryOp, Expr, Function, Loop, Range, Scalar, Stmt, StmtKind, attr};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::rewrite_loops;

/// `--collapse`.
pub const COLLAPSE: PassInfo = PassInfo {
    name: "collapse",
    summary: "Deal out the tiles of two nested parallel loops as one pool",
    description: "Where a `#[parallel] #[dynamic]` loop holds just another parallel loop, whose bounds may depend on it, \
        one loop over the pairs takes their place. A few large tiles in each direction then still balance the threads. \
        The result is not affine, so this comes after the passes that analyse loops.",
    options: &[],
    run,
};

fn run(function: &mut Function, _: &Options, _: &Context) -> PassResult {
    Ok(Outcome::changed_if(rewrite_loops(function, &mut |function, _, stmt| {
        collapse(stmt, function)
    })))
}

fn collapse(stmt: &Stmt, function: &mut Function) -> Option<Vec<Stmt>> {
    let (outer, span) = (
        stmt.as_loop()
            .filter(|_| stmt.attrs.has(attr::PARALLEL) && stmt.attrs.has(attr::DYNAMIC))?,
        stmt.span,
    );
    let [only] = outer.body.as_slice() else { return None };
    let inner = only.as_loop().filter(|_| only.attrs.has(attr::PARALLEL))?;
    let is_simple = |counted: &Loop| {
        counted.step == Expr::index(1)
            && !counted.range.start.has_load()
            && !counted.range.end.has_load()
    };
    if !is_simple(outer) || !is_simple(inner) {
        return None;
    }
    let [width, row, column] = ["width", function.name_of(outer.var), function.name_of(inner.var)]
        .map(String::from)
        .map(|name| function.new_local(name, Scalar::Index, None));
    let pair = function.new_iterator("pair");
    let widen =
        Stmt::set(width, Expr::binary(BinaryOp::Max, width.into(), inner.range.extent()), span);
    let measure = Stmt::new(StmtKind::For(Loop { body: vec![widen], ..outer.clone() }), span)
        .with_attrs(lxopt_ir::Attrs::flag(attr::KEEP));
    let part = |op| Expr::binary(op, pair.into(), width.into());
    let mut body = vec![
        Stmt::define(row, outer.range.start.clone() + part(BinaryOp::FloorDiv), span),
        Stmt::define(column, inner.range.start.clone() + part(BinaryOp::Mod), span),
        Stmt::branch(
            Expr::binary(BinaryOp::Lt, column.into(), inner.range.past_end()),
            inner.body.clone(),
            Vec::new(),
            span,
        ),
    ];
    body.iter_mut().for_each(|own| {
        own.substitute(&|var| {
            [(outer.var, row), (inner.var, column)]
                .iter()
                .find(|pair| pair.0 == var)
                .map(|pair| pair.1.into())
        })
    });
    // The width is 0 unless the outer loop runs, so the product is never that of two negative counts.
    let pairs = Range::exclusive(0.into(), outer.range.extent() * width.into());
    Some(vec![
        Stmt::define(width, 0.into(), span),
        measure,
        Stmt::for_loop(pair, pairs, 1, body, span).with_attrs(stmt.attrs.clone()),
    ])
}
