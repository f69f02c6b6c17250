//! `--lockstep`: independent problems run in vector lanes, on interleaved copies of their data.

use itertools::Itertools;
use lxopt_ir::{
    Access, BinaryOp, Block, Decl, Dim, Expr, Function, Loop, Range, Scalar, Shape, Span, Stmt,
    StmtKind, Type, VarId, attr,
};
use lxopt_nest::{Work, has_instances};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Model, Region, Scope, rewrite_loops, tidy};
use lxopt_sets::{GaveUp, Solver};
use lxopt_vectorize::in_lockstep;

use crate::batch::{Batch, Part, classify, parts};
use crate::copy::{cells, copy};

/// `--lockstep`.
pub const LOCKSTEP: PassInfo = PassInfo {
    name: "lockstep",
    summary: "Run the independent problems of a batch in vector lanes, through all their loops",
    description: "Applies to a parallel loop around two or more others that all carry recurrences, as in a filter with \
        state on many channels, or around a small dense problem. It may also be the second loop of the nest. Eight or more iterations then run side by side. What each \
        uses more than once is first copied into a buffer with the problems as its last dimension. The loop itself \
        takes the iterations that are left over, and all of them if a run-time test finds the problems too large.",
    options: &[],
    run,
};

/// This many problems side by side hide some of a recurrence's latency, and leave threads enough groups.
const FEWEST_ABREAST: usize = 8;
/// The longest row for which vectors along it would waste more than the copies cost.
const SHORT_ROW: i64 = 16;
/// The buffers of a plain recurrence are read in order, so they may be this many times the second-level cache.
const STREAMED_CACHES: usize = 16;
/// The instances from which starting threads pays.
const THREADED_INSTANCES: f64 = 600_000.0;
const MOST_STATEMENTS: usize = 64;

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let changed = rewrite_loops(function, &mut |function, scope, stmt| {
        either_way_round(stmt, function, scope, context)
            .inspect_err(|reason| {
                context.remark(stmt.span, format!("not run in lockstep: {reason}"))
            })
            .ok()
            .flatten()
    });
    Ok(Outcome::changed_if(changed))
}

/// Tries the loop itself, and then the one just inside it.
fn either_way_round(
    stmt: &Stmt,
    function: &mut Function,
    scope: &Scope,
    context: &Context,
) -> Result<Option<Block>, GaveUp> {
    let mut attempt = |stmt: &Stmt, may_spare_last| {
        let Some(counted) = candidate(stmt, may_spare_last, function, scope) else {
            return Ok(None);
        };
        rewrite(stmt, counted, function, scope, context, &Solver::new(crate::BUDGET))
    };
    if let Some(block) = attempt(stmt, true)? {
        return Ok(Some(block));
    }
    let Some(other) = interchanged(stmt) else { return Ok(None) };
    // The interchange is legal only if the last iteration is independent too.
    let Some(mut block) = attempt(&other, false)? else { return Ok(None) };
    // The iterations that are left over keep their old order.
    let rest = block.pop().and_then(|rest| interchanged(&rest));
    block.push(rest.expect("it was interchanged before"));
    Ok(Some(block))
}

/// The two outermost loops the other way round. That is legal if the new outer one carries no dependence.
fn interchanged(outer: &Stmt) -> Option<Stmt> {
    let (counted, [inner]) = outer.as_loop().map(|own| (own, &own.body[..]))? else { return None };
    let is_fixed = |own: &Stmt| {
        own.kind.exprs().iter().all(|bound| !bound.has_load() && !bound.mentions(counted.var))
    };
    let body = inner.as_loop().filter(|_| is_fixed(inner) && is_fixed(outer))?.body.clone();
    Some(inner.with_body(vec![outer.with_body(body)]))
}

fn rewrite(
    stmt: &Stmt,
    counted: Loop,
    function: &mut Function,
    scope: &Scope,
    context: &Context,
    solver: &Solver,
) -> Result<Option<Block>, GaveUp> {
    let (span, target) = (stmt.span, &context.settings.target);
    let mut leaves = Vec::new();
    lxopt_ir::walk(&counted.body, &mut |own| leaves.extend(header_alone(own)));
    let lanes = Work::of(&leaves, function).lanes(target.vector_bytes).min(2 * FEWEST_ABREAST);
    if lanes == 1 || leaves.len() > MOST_STATEMENTS {
        return Ok(None);
    }
    let whole = Stmt { kind: StmtKind::For(counted.clone()), ..stmt.clone() };
    let model = Model::new(function, scope, std::slice::from_ref(&whole));
    let Some(batch) = classify(&model, function, solver)? else { return Ok(None) };
    let width = lanes.max(FEWEST_ABREAST);
    let shape_of = |own: &Part| {
        scope.shapes.get(&own.array).and_then(|shape| buffer_shape(shape, own.dimension))
    };
    let parts = parts(&model)
        .into_iter()
        .filter_map(|own| shape_of(&own).map(|ranges| (own, ranges)))
        .collect_vec();
    let room = target.l2_bytes * if model.depth() == 3 { STREAMED_CACHES } else { 1 } / width;
    let Some(fits) = fitting(&parts, batch, room, function) else { return Ok(None) };

    let first = function.new_iterator(function.name_of(counted.var).repeat(2));
    let group = Group { first, iterator: counted.var, width: width as i64, span };
    let Some((buffers, body)) = scope.clone().within(&whole, 0, |scope| {
        let region = Region { function, scope, body: counted.body.clone(), stands_alone: true };
        group.with_buffers(region, &parts, &fits, solver)
    })?
    else {
        return Ok(None);
    };
    let one = Loop { body, ..counted.clone() };
    let Some(wide) = in_lockstep(&one, &first.into(), [width / lanes, lanes], function, scope)
    else {
        return Ok(None);
    };

    let start = counted.range.start.clone();
    let groups = Expr::binary(
        BinaryOp::FloorDiv,
        Expr::binary(BinaryOp::Max, tidy(counted.range.extent(), function), 0.into()),
        group.width.into(),
    );
    let rest = function.new_local("rest", Scalar::Index, None);
    let taken = Expr::select(fits, Expr::index(group.width) * groups, 0.into());
    let mut together = Stmt::for_loop(
        first,
        Range::exclusive(start.clone(), rest.into()),
        group.width,
        [buffers, wide].concat(),
        span,
    );
    together.attrs.set_flag(attr::KEEP);
    if let Some(deepest) = model
        .statements
        .position(|own| own.depth() == model.depth())
        .filter(|_| !scope.is_threaded())
    {
        let depths = (0..model.depth()).collect_vec();
        together.attrs.set_flag(attr::PARALLEL);
        together.attrs.set_expr(
            attr::THREADS_IF,
            has_instances(&model, deepest, &depths, THREADED_INSTANCES, solver)?,
        );
    }
    let reason = match batch {
        Batch::Serial => "the loops inside it carry recurrences",
        Batch::Small => "if the loops inside it are short",
    };
    context.remark(
        span,
        format!(
            "'{}' runs in {width} vector lanes, through its whole body: {reason}",
            function.name_of(counted.var)
        ),
    );
    let mut others = stmt.clone();
    if let StmtKind::For(own) = &mut others.kind {
        own.range.start = rest.into();
    }
    Ok(Some(vec![Stmt::define(rest, start + taken, span), together, others]))
}

/// The loop as the lanes would run it: with its positions spelled out, and without its last iteration if that does more.
fn candidate(
    stmt: &Stmt,
    may_spare_last: bool,
    function: &Function,
    scope: &Scope,
) -> Option<Loop> {
    let mut counted = stmt.as_loop().filter(|own| own.step.as_int() == Some(1))?.clone();
    let is_plain = |own: &Stmt| {
        own.attrs.iter().all(|attribute| attribute.name == attr::UNINIT)
            && matches!(
                own.kind,
                StmtKind::For(_)
                    | StmtKind::If(_)
                    | StmtKind::Assign(_)
                    | StmtKind::Decl(_)
                    | StmtKind::Block(_)
            )
    };
    if stmt.any(&|own| !is_plain(own))
        || !scope.directives.is_empty()
        || !scope.is_stable(&counted.trips())
    {
        return None;
    }
    let last = tidy(counted.range.past_end() - 1, function);
    let is_last = |test: &&Expr| matches!(test, Expr::Binary(BinaryOp::Eq, own, value) if **own == counted.var.into() && tidy((**value).clone(), function) == last);
    let (mut body, mut spares_last) = (counted.body.clone(), false);
    simplify(&mut body, function, scope, &mut |own| {
        let is_for_last = may_spare_last
            && matches!(&own.kind, StmtKind::If(branch)
            if branch.otherwise.is_empty() && branch.test.unchain(BinaryOp::And).iter().any(is_last));
        spares_last |= is_for_last;
        is_for_last
    });
    counted.body = body;
    if spares_last {
        counted.range = Range::exclusive(counted.range.start, last);
    }
    Some(counted)
}

/// Drops the chosen statements, and replaces each name of a position by its value.
fn simplify(
    block: &mut Block,
    function: &Function,
    scope: &Scope,
    drops: &mut impl FnMut(&Stmt) -> bool,
) {
    let mut rest = std::collections::VecDeque::from(std::mem::take(block));
    while let Some(mut stmt) = rest.pop_front() {
        if let StmtKind::Decl(Decl { var, init: Some(init), .. }) = &stmt.kind
            && function.vars[*var].ty == Type::INDEX
            && scope.is_constant(*var)
            && scope.is_stable(init)
            && init.depth() <= 8
        {
            rest.iter_mut()
                .for_each(|later| later.substitute(&|own| (own == *var).then(|| init.clone())));
        } else if !drops(&stmt) {
            stmt.kind
                .blocks_mut()
                .into_iter()
                .for_each(|inner| simplify(inner, function, scope, drops));
            block.push(stmt);
        }
    }
}

/// What `stmt` itself computes, without the statements inside it.
fn header_alone(stmt: &Stmt) -> Option<Stmt> {
    match &stmt.kind {
        StmtKind::Assign(_) | StmtKind::Decl(Decl { shape: None, .. }) => Some(stmt.clone()),
        StmtKind::If(branch) => {
            Some(Stmt::branch(branch.test.clone(), Vec::new(), Vec::new(), stmt.span))
        }
        _ => None,
    }
}

/// The ranges of one problem's part of an array, if they are declared.
fn buffer_shape(shape: &Shape, dimension: usize) -> Option<Vec<Range>> {
    let others = shape.dims.iter().enumerate().filter(|own| own.0 != dimension);
    others.map(|own| own.1.range().cloned()).collect()
}

/// The test that the parts of one problem suit `batch` and fit `room` bytes; `None` if they never do.
fn fitting(
    parts: &[(Part, Vec<Range>)],
    batch: Batch,
    room: usize,
    function: &Function,
) -> Option<Expr> {
    let extents =
        |ranges: &[Range]| ranges.iter().map(|own| tidy(own.extent(), function)).collect_vec();
    let (mut tests, mut sizes, mut known) = (Vec::new(), Vec::new(), 0.0);
    for (part, ranges) in parts {
        let (extents, bytes) =
            (extents(ranges), function.vars[part.array].ty.scalar.bytes() as f64);
        match extents.last().filter(|_| batch == Batch::Small) {
            Some(Expr::Int(row, _)) if *row > SHORT_ROW => return None,
            Some(Expr::Int(..)) | None => {}
            Some(row) => tests.push(Expr::binary(BinaryOp::Le, row.clone(), SHORT_ROW.into())),
        }
        match extents.iter().map(|own| own.as_int().map(|own| own as f64)).product::<Option<f64>>()
        {
            Some(cells) => known += cells * bytes,
            None => sizes.push(
                extents.into_iter().fold(Expr::float(bytes, Scalar::F64), |size, own| {
                    size * own.cast(Scalar::F64)
                }),
            ),
        }
    }
    let left = room as f64 - known;
    if left < 0.0 || parts.is_empty() && batch == Batch::Small {
        return None;
    }
    tests.extend(
        Expr::chain(BinaryOp::Add, sizes)
            .map(|size| Expr::binary(BinaryOp::Le, size, Expr::float(left, Scalar::F64))),
    );
    Some(Expr::all(tests.into_iter().unique()))
}

/// The iterations that run side by side.
struct Group {
    /// The first of them.
    first: VarId,
    iterator: VarId,
    width: i64,
    span: Span,
}

impl Group {
    fn lane(&self) -> Expr {
        Expr::from(self.iterator) - Expr::from(self.first)
    }

    fn lanes(&self) -> Dim {
        Dim::Range(Range::exclusive(0.into(), self.width.into()))
    }

    /// The declarations of the buffers, and one iteration that fills, uses and empties its lane of them.
    fn with_buffers(
        &self,
        mut region: Region,
        parts: &[(Part, Vec<Range>)],
        fits: &Expr,
        solver: &Solver,
    ) -> Result<Option<(Block, Block)>, GaveUp> {
        let model = Model::of(&region);
        let (mut buffers, mut before, mut after) = (Vec::new(), Vec::new(), Vec::new());
        let mut body = region.body.clone();
        self.widen_local_arrays(&mut body, region.function);
        for (Part { array, dimension }, ranges) in parts {
            let (function, rank) = (&mut *region.function, ranges.len() + 1);
            let buffer = function.new_local(
                format!("{}_lanes", function.name_of(*array)),
                function.vars[*array].ty,
                Some(rank),
            );
            let relocate = |place: &mut Access| {
                place.var = buffer;
                place.subscripts.remove(*dimension);
                place.subscripts.push(self.lane());
            };
            let mut ranges = ranges.clone();
            if *fits != Expr::bool(true) && ranges.iter().any(|own| own.end.as_int().is_none()) {
                // Problems that are too large must not count towards the memory that the function asks for.
                let Range { start, .. } = ranges[0].clone();
                ranges[0] = Range::exclusive(
                    start.clone(),
                    Expr::select(fits.clone(), ranges[0].past_end(), start),
                );
            }
            let dims = ranges.into_iter().map(Dim::Range).chain([self.lanes()]).collect();
            buffers.push(Stmt::declare_uninit(
                buffer,
                Some(Shape { dims, ..Shape::default() }),
                self.span,
            ));
            body.iter_mut().for_each(|stmt| stmt.rewrite_places(*array, &relocate));
            let iterators = (0..rank).map(|_| function.new_iterator("cell")).collect_vec();
            let home = Access::new(*array, iterators.iter().map(|&own| own.into()).collect());
            let mut away = home.clone();
            relocate(&mut away);
            for (writes, block, to, from) in
                [(false, &mut before, &away, &home), (true, &mut after, &home, &away)]
            {
                let Some(touched) =
                    cells(&model, (*array, rank), &|own| own.writes == writes, solver)?
                else {
                    return Ok(None);
                };
                let moved = Stmt::assign(to.clone(), Expr::Load(from.clone()), self.span);
                block.extend(copy(moved, touched, &iterators, &model, &mut region, solver)?);
            }
        }
        Ok(Some((buffers, [before, body, after].concat())))
    }

    /// Gives each array that `body` declares a last dimension for the lanes.
    fn widen_local_arrays(&self, body: &mut Block, function: &mut Function) {
        let mut arrays = Vec::new();
        lxopt_ir::walk_mut(body, &mut |stmt| {
            if let StmtKind::Decl(Decl { var, shape: Some(shape), .. }) = &mut stmt.kind {
                shape.dims.push(self.lanes());
                let wide = function.new_local(
                    function.name_of(*var).to_string(),
                    function.vars[*var].ty,
                    Some(shape.dims.len()),
                );
                arrays.push((std::mem::replace(var, wide), wide));
            }
        });
        for (array, wide) in arrays {
            let relocate = |place: &mut Access| {
                place.var = wide;
                place.subscripts.push(self.lane());
            };
            body.iter_mut().for_each(|stmt| stmt.rewrite_places(array, &relocate));
        }
    }
}
