//! `--slide`: runs a pipeline of nests row by row, with a few rows of each temporary for each thread.
//!
//! Each stage has a lead: how far its row is ahead of the output's, which is the farthest that a later stage looks
//! ahead. It also has a start: the first row, relative to a strip's, that a later stage looks back to. For
//! `t[i] = f(A[i])` and `B[i] = t[i - 1] + t[i + 1]` the first stage has the lead 1 and the start -1, so a strip
//! computes two rows that its neighbours compute too, and `t` needs three.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_dataflow::{Accesses, Action, Constants, Site, rewrite_occurrences};
use lxopt_ir::{
    Attrs, BinaryOp, Block, Decl, Dim, Expr, Function, Loop, Range, Shape, Span, Stmt, StmtKind,
    Type, VarId, attr, walk,
};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Scope, vars};
use lxopt_sets::{Aff, GaveUp, Solver};

use crate::{cells, edit};

/// A stage that is farther ahead than this would spend too long on the rows that its neighbours have too.
const MOST_EXTRA_ROWS: i64 = 64;
/// A loop of at most this many iterations counts as part of a stencil.
const WIDEST_STENCIL: i64 = 32;
/// A temporary of this many cells stays in the first-level cache as it is.
const FEW_CELLS: i64 = 1024;
/// Threads start for temporaries of at least this many cells.
const CELLS_FOR_THREADS: i64 = 1 << 16;

/// `--slide`.
pub const SLIDE: PassInfo = PassInfo {
    name: "slide",
    summary: "Fuse a pipeline of nests row by row, and keep only a few rows of its temporaries",
    description: "Takes neighbouring nests that pass local arrays on to each other, each row depending on a few rows \
        before it in the pipeline. Each thread gets a strip of the output, and slides a window of rows of each \
        temporary along it. The rows at the edge of a strip are computed twice, so the threads never wait for each \
        other. Run `--privatize` first, which declares each temporary next to its first use.",
    options: &[],
    run,
};

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let mut settled = edit::pinned(function, &function.body);
    let changed = edit::rewrite_blocks(function, &mut |function, scope, block, position| {
        let Some(end) = extent(scope, block, position, &settled).filter(|_| !scope.is_threaded())
        else {
            return false;
        };
        let run = &block[position..end];
        match Pipeline::of(function, scope, run) {
            Ok(pipeline) => {
                for (&var, window) in &pipeline.windows {
                    let (name, rows) = (function.name_of(var), window.rows);
                    context.remark(
                        window.span,
                        format!("'{name}' shrinks to {rows} of its rows for each thread"),
                    );
                    settled.insert(var);
                }
                let replacement = pipeline.fused(function, run);
                block.splice(position..end, replacement);
                true
            }
            Err(Refusal(var, reason)) => {
                let subject =
                    var.map_or(String::new(), |var| format!("'{}' ", function.name_of(var)));
                context.remark(run[0].span, format!("the nests do not slide: {subject}{reason}"));
                false
            }
        }
    });
    Ok(Outcome::changed_if(changed))
}

fn declared_array(stmt: &Stmt) -> Option<(VarId, &Shape)> {
    match &stmt.kind {
        StmtKind::Decl(Decl { var, shape: Some(shape), .. }) => Some((*var, shape)),
        _ => None,
    }
}

/// The end of the run of declarations and nests that holds all uses of the array at `position`, and of its own arrays.
fn extent(
    scope: &Scope,
    block: &[Stmt],
    position: usize,
    settled: &HashSet<VarId>,
) -> Option<usize> {
    let extents =
        declared_array(&block[position])?.1.dims.iter().map(|dim| dim.range()?.extent().as_int());
    if extents
        .into_iter()
        .try_fold(1_i64, |cells, extent| cells.checked_mul(extent?))
        .is_some_and(|cells| cells <= FEW_CELLS)
    {
        return None;
    }
    let (mut next, mut end) = (position, position + 1);
    while next < end {
        let stmt = &block[next];
        let is_member = match (&stmt.kind, declared_array(stmt)) {
            (_, Some((var, _))) => {
                end = end.max(block.iter().rposition(|user| user.mentions(var))? + 1);
                !settled.contains(&var)
            }
            (StmtKind::For(counted), _) => {
                counted.step.as_int() == Some(1)
                    && stmt.kind.exprs().into_iter().all(|bound| scope.is_stable(bound))
                    && !stmt.any(&|inner| {
                        inner.is_sealed() || matches!(inner.kind, StmtKind::Directive(_))
                    })
            }
            (StmtKind::Decl(decl), _) => scope.is_constant(decl.var) && scope.is_hoistable(stmt),
            _ => false,
        };
        next += usize::from(is_member.then_some(true)?);
    }
    (block[position..end].iter().filter_map(Stmt::as_loop).count() > 1).then_some(end)
}

/// The most loops around a statement of `block` that are longer than a stencil.
fn long_loops(block: &[Stmt]) -> usize {
    let is_long = |counted: &Loop| {
        counted.range.extent().as_int().is_none_or(|extent| extent > WIDEST_STENCIL)
    };
    let around = |stmt: &Stmt| {
        let inner = stmt.kind.blocks().into_iter().map(|inner| long_loops(inner)).max();
        inner.unwrap_or(0) + usize::from(stmt.as_loop().is_some_and(is_long))
    };
    block.iter().map(around).max().unwrap_or(0)
}

/// The variable that stands in the way, and how.
struct Refusal(Option<VarId>, String);

impl From<GaveUp> for Refusal {
    fn from(reason: GaveUp) -> Self {
        Self(None, reason.to_string())
    }
}

/// Where a stage is, relative to the rows of the output.
#[derive(Clone, Copy, Default)]
struct Stage {
    lead: i64,
    start: i64,
    is_producer: bool,
}

/// A temporary.
struct Window {
    producer: usize,
    /// The dimension that follows the producer's iterator.
    dimension: usize,
    /// For each read by a later stage: that stage, and the range of the producer's iterator less its own.
    uses: Vec<(usize, i64, i64)>,
    rows: i64,
    span: Span,
}

struct Pipeline {
    /// By the ordinal of the nest.
    stages: IndexMap<usize, Stage>,
    windows: IndexMap<VarId, Window>,
}

impl Pipeline {
    fn of(function: &Function, scope: &Scope, run: &[Stmt]) -> Result<Self, Refusal> {
        let (mut stages, mut written, mut ordinal) = (IndexMap::new(), HashSet::new(), 0);
        for stmt in run {
            stages.extend(stmt.as_loop().map(|_| (ordinal, Stage::default())));
            stmt.walk(&mut |_| ordinal += 1);
        }
        walk(run, &mut |stmt| written.extend(stmt.target().map(|target| target.var)));
        let accesses =
            Accesses::of(function, scope, run, Constants::Outer, &|var| written.contains(&var));
        let (solver, mut windows, mut outputs) = (crate::solver(), IndexMap::new(), Vec::new());
        for (&var, sites) in &accesses.by_variable {
            let own = sites.iter().filter(|site| site.is_access()).collect_vec();
            match run.iter().find(|stmt| declared_array(stmt).is_some_and(|array| array.0 == var)) {
                Some(declaration) => {
                    drop(windows.insert(var, Window::of(&accesses, declaration, sites, &solver)?))
                }
                None if sites[0].action == Action::Declare => {}
                None if !own.iter().map(|site| site.path[0]).all_equal() => {
                    return Err(Refusal(
                        Some(var),
                        "outlives the nests, and several of them use it".into(),
                    ));
                }
                None if accesses.carries(&own, 0, &solver)? => {
                    return Err(Refusal(Some(var), "ties the rows of a nest together".into()));
                }
                None => outputs.push((var, own[0].path[0].ordinal)),
            }
        }
        if let Some((var, _)) =
            run.iter().filter_map(declared_array).find(|array| !windows.contains_key(&array.0))
        {
            return Err(Refusal(Some(var), "is never written".into()));
        }
        let rank = windows.keys().filter_map(|&var| function.vars[var].rank).max().unwrap_or(0);
        if long_loops(run) > rank {
            return Err(Refusal(
                None,
                "one of them has a long reduction, which tiles serve better".into(),
            ));
        }
        let mut pipeline = Self { stages, windows };
        pipeline.place_stages()?;
        match outputs.into_iter().find(|(_, stage)| pipeline.stages[stage].is_producer) {
            Some((var, _)) => {
                Err(Refusal(Some(var), "is written by a nest whose rows would run twice".into()))
            }
            None => Ok(pipeline),
        }
    }

    fn place_stages(&mut self) -> Result<(), Refusal> {
        for producer in self.stages.keys().copied().rev().collect_vec() {
            let uses = self
                .windows
                .values()
                .filter(|window| window.producer == producer)
                .flat_map(|window| &window.uses);
            let needs = uses.map(|&(user, least, most)| {
                (self.stages[&user].start + least, self.stages[&user].lead + most)
            });
            if let Some((start, lead)) = needs.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) {
                if lead - start > MOST_EXTRA_ROWS {
                    return Err(Refusal(
                        None,
                        format!("each thread would repeat more than {MOST_EXTRA_ROWS} rows"),
                    ));
                }
                self.stages[&producer] = Stage { lead, start, is_producer: true };
            }
        }
        for window in self.windows.values_mut() {
            let lead = self.stages[&window.producer].lead;
            let oldest =
                window.uses.iter().map(|&(user, least, _)| self.stages[&user].lead + least).min();
            window.rows = lead - oldest.unwrap_or(lead) + 1;
        }
        Ok(())
    }

    /// The constants of `run`, and the loop over the strips.
    fn fused(&self, function: &mut Function, run: &[Stmt]) -> Block {
        let nests = run.iter().filter_map(Stmt::as_loop).zip(self.stages.values()).collect_vec();
        let span =
            run.iter().find(|stmt| stmt.as_loop().is_some()).map_or(run[0].span, |stmt| stmt.span);
        let outputs = || nests.iter().filter(|nest| !nest.1.is_producer).map(|nest| &nest.0.range);
        let top = Expr::chain(BinaryOp::Min, outputs().map(|range| range.start.clone()).unique())
            .unwrap_or(0.into());
        let bottom =
            Expr::chain(BinaryOp::Max, outputs().map(Range::past_end).unique()).unwrap_or(0.into());
        let [height, last] =
            ["height", "last"].map(|name| function.new_local(name, Type::INDEX, None));
        let [first, row] = ["first", "row"].map(|name| function.new_iterator(name));
        let end =
            Expr::binary(BinaryOp::Min, Expr::from(first) + Expr::from(height), bottom.clone());
        let mut body = vec![Stmt::define(last, end, span)];
        let mut largest = None;
        for (var, shape) in run.iter().filter_map(declared_array) {
            let (window, mut rows) = (&self.windows[&var], shape.clone());
            rows.dims[window.dimension] =
                Dim::Range(Range::exclusive(0.into(), window.rows.into()));
            body.push(Stmt::declare_uninit(var, Some(rows), window.span));
            largest = largest.or(Expr::chain(
                BinaryOp::Mul,
                shape.dims.iter().filter_map(Dim::range).map(Range::extent),
            ));
        }
        let steps =
            nests.iter().flat_map(|(nest, stage)| stage.step(function, nest, [first, row], span));
        let mut steps = steps.collect_vec();
        rewrite_occurrences(&mut steps, &mut |var, _, occurrence| {
            if let Some(window) = self.windows.get(&var) {
                occurrence.redirect(|place| {
                    let subscript = &mut place.subscripts[window.dimension];
                    *subscript = match window.rows {
                        1 => 0.into(),
                        rows => Expr::binary(BinaryOp::Mod, subscript.clone(), rows.into()),
                    };
                    true
                });
            }
        });
        let warm_up = nests.iter().map(|nest| nest.1.start - nest.1.lead).min().unwrap_or(0);
        body.push(Stmt::for_loop(
            row,
            Range::exclusive(Expr::from(first) + warm_up, last.into()),
            1,
            steps,
            span,
        ));
        let mut attrs = Attrs::flag(attr::PARALLEL);
        attrs.set_expr(
            attr::THREADS_IF,
            Expr::binary(BinaryOp::Ge, largest.unwrap_or(0.into()), CELLS_FOR_THREADS.into()),
        );
        let constants = run
            .iter()
            .filter(|stmt| stmt.as_loop().is_none() && declared_array(stmt).is_none())
            .cloned();
        let share = Expr::binary(BinaryOp::CeilDiv, bottom.clone() - top.clone(), Expr::Threads);
        let strips =
            Loop { var: first, range: Range::exclusive(top, bottom), step: height.into(), body };
        let strip_loop = [
            Stmt::define(height, Expr::binary(BinaryOp::Max, share, 1.into()), span),
            Stmt::new(StmtKind::For(strips), span).with_attrs(attrs),
        ];
        constants.chain(strip_loop).collect()
    }
}

impl Stage {
    /// The iteration of `nest` that runs when the output is at `row`, in the strip that starts at `first`.
    ///
    /// The test gets a name, so that later passes plan each stage by itself: its rows are in the cache already.
    fn step(
        &self,
        function: &mut Function,
        nest: &Loop,
        [first, row]: [VarId; 2],
        span: Span,
    ) -> [Stmt; 2] {
        let own = Expr::from(row) + self.lead;
        let tests = [
            Expr::binary(BinaryOp::Ge, own.clone(), Expr::from(first) + self.start),
            Expr::binary(BinaryOp::Ge, own.clone(), nest.range.start.clone()),
            Expr::binary(BinaryOp::Lt, own.clone(), nest.range.past_end()),
        ];
        let test = Expr::all(tests);
        let is_due = function.new_local("is_due", Type::BOOL, None);
        let mut step = Stmt::branch(is_due.into(), nest.body.clone(), Vec::new(), span);
        step.rewrite_exprs(&mut |node| match node {
            Expr::Var(var) if *var == nest.var => *node = own.clone(),
            Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) if **left == own => {
                if let Some(offset) = right.as_int() {
                    *node = if *op == BinaryOp::Add {
                        own.clone() + offset
                    } else {
                        own.clone() - offset
                    };
                }
            }
            _ => {}
        });
        [Stmt::define(is_due, test, span), step]
    }
}

impl Window {
    fn of(
        accesses: &Accesses,
        declaration: &Stmt,
        sites: &[Site],
        solver: &Solver,
    ) -> Result<Self, Refusal> {
        let refusal = |reason: &str| Refusal(Some(sites[0].place.var), reason.into());
        let (writes, reads): (Vec<_>, Vec<_>) = sites
            .iter()
            .filter(|site| site.is_access())
            .partition(|site| site.action == Action::Write);
        let producer = writes.iter().map(|site| site.path[0].ordinal).all_equal_value();
        let producer = producer.map_err(|_| refusal("is written by several nests"))?;
        let offset = |site: &Site, dimension: usize| {
            Some(site.subscripts[dimension].as_ref()? - Aff::from(vars::iterator(0)))
        };
        // Sliding along the last dimension would leave no loop for the vectors.
        let row = (0..writes[0].subscripts.len().saturating_sub(1)).find_map(|dimension| {
            let mut offsets = writes.iter().map(|site| offset(site, dimension)?.as_constant());
            Some((dimension, offsets.all_equal_value().ok()??))
        });
        let (dimension, written_at) = row.ok_or_else(|| refusal("is not written row by row"))?;
        let mut uses = Vec::new();
        for read in reads {
            if solver.is_empty(&read.domain.intersect(&accesses.context))? {
                continue;
            }
            let range = match offset(read, dimension) {
                Some(offset) => {
                    cells::constant_range(accesses, [(&read.domain, offset - written_at)], solver)?
                }
                None => None,
            };
            let (least, most) =
                range.ok_or_else(|| refusal("is read at no constant distance in rows"))?;
            let user = read.path[0].ordinal;
            if user > producer {
                uses.push((user, least, most));
            } else if (user, least, most) != (producer, 0, 0) {
                return Err(refusal("ties the rows of a nest together"));
            }
            let is_declaration = |(source, _): (usize, _)| sites[source].action == Action::Declare;
            if !declaration.attrs.has(attr::UNINIT)
                && accesses.reaching(sites, read, solver)?.sources().any(is_declaration)
            {
                return Err(refusal("may be read where it holds its first zeros"));
            }
        }
        Ok(Self { producer, dimension, uses, rows: 1, span: declaration.span })
    }
}
