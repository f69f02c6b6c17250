//! Chooses a layout by sharing the function out under each candidate and simulating a few ranks.

use std::cell::Cell;

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{
    AttrValue, Block, Directive, Distribute, Expr, Format, Function, Role, Shape, Stmt, StmtKind,
    VarId, attr,
};
use lxopt_pass::FpMode;
use lxopt_ranks::{follow_partitions, share_out, with_bounds};

use crate::Skeleton;
use crate::groups::{Run, runs, work};
use crate::layouts::{Layout, directives, grid_directives, layouts, statements, template, uses};
use crate::timing::Costs;

/// A simulation is a scale model: its sizes are small so that it is quick, and its latency is cut to match.
#[derive(Clone, Copy)]
struct Scale {
    /// The value of an argument that gives the extent of an array, and of any other.
    size: i64,
    turns: i64,
    ranks: i64,
    costs: Costs,
}

const SMALL: Scale = Scale {
    size: 256,
    turns: 256,
    ranks: 4,
    costs: Costs { message: 5e-8, byte: 1e-10, assignment: 5e-10 },
};
/// Groups pay where many ranks share little work. They dissolve at run time where there are too few.
const CROWDED: Scale =
    Scale { size: 64, turns: 32, ranks: 32, costs: Costs { message: 2e-7, ..SMALL.costs } };
/// More ranks are simulated as this many.
const MOST_RANKS: i64 = 64;
/// The most statements that are followed for one rank of one candidate.
const STEPS: u64 = 500_000;
/// How many statements propose layouts, and how many layouts are tried.
const SEEDS: usize = 4;
const MOST_LAYOUTS: usize = 4;
/// Cyclic pieces are a cache line of `f64`.
const PIECE: i64 = 8;
/// A later, less plain candidate has to take at most this share of the time.
const WORTHWHILE: f64 = 0.95;

/// What the user lets the choice assume.
#[derive(Clone, Copy)]
pub(crate) struct Wishes {
    pub ranks: i64,
    pub groups: bool,
}

impl Default for Wishes {
    fn default() -> Self {
        Self { ranks: SMALL.ranks, groups: true }
    }
}

/// `function` with the directives under which it is predicted to run fastest.
pub(crate) fn best(function: &Function, fp: FpMode, wishes: Wishes) -> Option<Function> {
    let ranks = wishes.ranks.min(MOST_RANKS);
    let scale = Scale { ranks, turns: SMALL.turns * SMALL.ranks / ranks, ..SMALL };
    let chooser =
        Chooser { function, arrays: outer_arrays(&with_bounds(function).ok()?), fp, scale };
    let all = uses(&function.body, &chooser.arrays);
    let is_triangular = all.iter().take(SEEDS).any(|own| own.is_triangular);
    let formats = [Format::Block].into_iter().chain(is_triangular.then_some(Format::Cyclic(PIECE)));
    let lines = layouts(&all, SEEDS).into_iter().take(MOST_LAYOUTS).collect_vec();
    let fixed = formats.cartesian_product(&lines).map(|(format, layout)| {
        (chooser.laid_out(&function.body, layout, format), (layout, format))
    });
    let (time, line, (layout, format)) = chooser.fastest(fixed)?;

    // On 4 ranks a square has as long a border as a strip.
    let crossing = lines.iter().filter(|&other| other != layout && scale.ranks > SMALL.ranks);
    let grids = crossing.take(1).map(|other| {
        let mut result = function.clone();
        let directives = grid_directives(&mut result, [layout, other], format, &chooser.arrays);
        with_directives(result, directives)
    });
    let chosen = match chooser.fastest(grids.chain(chooser.redistributing()).map(|own| (own, ()))) {
        Some((other, function, ())) if other < WORTHWHILE * time => function,
        _ => line,
    };
    let Some(grouped) = wishes.groups.then(|| chooser.grouped(layout, format)).flatten() else {
        return Some(chosen);
    };
    let crowded = Chooser { scale: CROWDED, ..chooser };
    crowded.fastest([(chosen, ()), (grouped, ())].into_iter()).map(|own| own.1)
}

/// `function` laid out by its outermost parallel loops. Unless they `are_planned`, only if no plain layout could be that.
pub(crate) fn by_partitions(function: &Function, are_planned: bool) -> Option<Function> {
    let mut result = function.clone();
    let families = follow_partitions(&mut result, &outer_arrays(&with_bounds(function).ok()?))?;
    let is_skewed = families.iter().flatten().any(|own| own.dummies.iter().flatten().count() > 1);
    let list =
        families.into_iter().flat_map(|own| template(&mut result, own, Format::Block)).collect();
    (are_planned || is_skewed).then(|| with_directives(result, statements(list, function.span)))
}

/// `function` with each of `directives` as early as it can stand.
fn with_directives(mut function: Function, directives: Block) -> Function {
    let mut next = 0;
    for directive in directives {
        let names = |var| matches!(&directive.kind, StmtKind::Directive(own) if placed_by(own) == Some(var));
        let declared = function
            .body
            .iter()
            .position(|stmt| matches!(&stmt.kind, StmtKind::Decl(decl) if names(decl.var)));
        let position = declared.map_or(next, |at| at + 1);
        next += usize::from(position <= next);
        function.body.insert(position, directive);
    }
    function
}

/// The arguments, and the arrays of the outermost block whose shapes the arguments fix.
fn outer_arrays(function: &Function) -> IndexMap<VarId, Shape> {
    let is_local =
        |node: &Expr| node.named_var().is_some_and(|var| function.vars[var].role != Role::Param);
    let locals = function.body.iter().filter_map(|stmt| match &stmt.kind {
        StmtKind::Decl(decl) => Some((decl.var, decl.shape.clone()?)),
        _ => None,
    });
    let params = function.params.iter().filter_map(|own| Some((own.var, own.shape.clone()?)));
    params
        .chain(locals)
        .filter(|own| !own.1.exprs().iter().any(|expr| expr.any(&is_local)))
        .collect()
}

struct Chooser<'a> {
    function: &'a Function,
    arrays: IndexMap<VarId, Shape>,
    fp: FpMode,
    scale: Scale,
}

impl Chooser<'_> {
    /// The function with `body` under `layout`.
    fn laid_out(&self, body: &[Stmt], layout: &Layout, format: Format) -> Function {
        let mut result = Function { body: body.to_vec(), ..self.function.clone() };
        let list = directives(&mut result, layout, format, &self.arrays, self.function.span);
        with_directives(result, list)
    }

    /// The fastest of `candidates`, in blocks, for `stmts` on their own.
    fn best_for(&self, stmts: &[Stmt], candidates: Vec<Layout>) -> Option<Layout> {
        let declarations =
            self.function.body.iter().filter(|stmt| matches!(stmt.kind, StmtKind::Decl(_)));
        let alone = declarations.chain(stmts).cloned().collect_vec();
        let candidates = candidates
            .into_iter()
            .map(|layout| (self.laid_out(&alone, &layout, Format::Block), layout));
        self.fastest(candidates).map(|own| own.2)
    }

    /// The function with groups of ranks for the independent nests of its main block, and `layout` for the rest.
    fn grouped(&self, layout: &Layout, format: Format) -> Option<Function> {
        let (mut result, arrays) =
            (self.function.clone(), self.arrays.keys().copied().collect_vec());
        let mut body = std::mem::take(&mut result.body);
        let block = main_block(&mut body)?;
        let (runs, original) = (runs(block, &arrays), std::mem::take(block));
        let used_in = |stmts: &[Stmt]| {
            let used = layout.iter().filter(|own| stmts.iter().any(|stmt| stmt.mentions(*own.0)));
            used.map(|(&array, &own)| (array, own)).collect::<Layout>()
        };
        let first = runs.first()?.positions.start;
        block.extend_from_slice(&original[..first]);
        for (number, run) in runs.iter().enumerate() {
            block.extend(self.directives_of_run(&mut result, run, &original)?);
            let end = runs.get(number + 1).map_or(original.len(), |next| next.positions.start);
            let (own, after) = original[run.positions.start..end].split_at(run.positions.len());
            block.extend_from_slice(own);
            let mut moved = used_in(after);
            moved.retain(|array, _| !after.iter().any(|stmt| stmt.declared().contains(array)));
            block.extend(directives(&mut result, &moved, format, &self.arrays, own[0].span));
            block.extend_from_slice(after);
        }
        // What the runs alone use needs no other layout.
        let in_run = |at: &usize| runs.iter().any(|run| run.positions.contains(at));
        let others = (0..original.len())
            .filter(|at| !in_run(at))
            .map(|at| original[at].clone())
            .collect_vec();
        let list =
            directives(&mut result, &used_in(&others), format, &self.arrays, self.function.span);
        Some(with_directives(Function { body, ..result }, list))
    }

    /// A group for each task of `run`. What several of them read is replicated.
    fn directives_of_run(
        &self,
        function: &mut Function,
        run: &Run,
        block: &[Stmt],
    ) -> Option<Block> {
        let tasks = run
            .tasks
            .iter()
            .map(|task| task.iter().map(|&at| block[at].clone()).collect_vec())
            .collect_vec();
        let shares =
            AttrValue::Tuple(tasks.iter().map(|task| work(task, self.function).into()).collect());
        let users = |array| {
            tasks.iter().filter(|task| task.iter().any(|stmt| stmt.mentions(array))).count()
        };
        let (mut list, mut placed) = (Vec::new(), Vec::new());
        for (number, task) in (0i64..).zip(&tasks) {
            let mut candidates = layouts(&uses(task, &self.arrays), 1);
            candidates.iter_mut().for_each(|layout| layout.retain(|&array, _| users(array) == 1));
            let layout = self.best_for(task, candidates)?;
            for mut directive in
                directives(function, &layout, Format::Block, &self.arrays, task[0].span)
            {
                if matches!(directive.kind, StmtKind::Directive(Directive::Distribute(_))) {
                    directive.attrs.set_expr(attr::GROUP, number);
                    directive.attrs.set(attr::SHARES, shares.clone());
                }
                list.push(directive);
            }
            placed.extend(layout.into_keys());
        }
        let others = self.arrays.iter().filter(|(array, shape)| {
            !shape.dims.is_empty() && users(**array) > 0 && !placed.contains(array)
        });
        let replicated = others.map(|(&target, shape)| {
            Directive::Distribute(Distribute {
                target,
                formats: vec![Format::Local; shape.dims.len()],
            })
        });
        list.extend(statements(replicated.collect(), tasks[0][0].span));
        Some(list)
    }

    /// The function with a layout of its own for each nest of its main block, if they differ.
    fn redistributing(&self) -> Option<Function> {
        let (mut result, mut current) = (self.function.clone(), Layout::new());
        let mut body = std::mem::take(&mut result.body);
        let (block, mut changes) = (main_block(&mut body)?, false);
        for stmt in std::mem::take(block) {
            let mut own = layouts(&uses(std::slice::from_ref(&stmt), &self.arrays), 1);
            let moves = |layout: &Layout, current: &Layout| {
                layout
                    .iter()
                    .filter(|(array, own)| current.get(*array).is_some_and(|old| old.0 != own.0))
                    .count()
            };
            own.sort_by_key(|layout| moves(layout, &current));
            if let Some(layout) = self.best_for(std::slice::from_ref(&stmt), own) {
                changes |= moves(&layout, &current) > 0;
                block.extend(directives(
                    &mut result,
                    &layout,
                    Format::Block,
                    &self.arrays,
                    stmt.span,
                ));
                current.extend(layout);
            }
            block.push(stmt);
        }
        result.body = body;
        changes.then_some(result)
    }

    /// The time of the fastest function, itself, and what goes with it.
    fn fastest<T>(
        &self,
        candidates: impl Iterator<Item = (Function, T)>,
    ) -> Option<(f64, Function, T)> {
        let timed = candidates
            .filter_map(|(function, tag)| Some((self.time(function.clone())?, function, tag)));
        timed.reduce(|best, next| if next.0 < WORTHWHILE * best.0 { next } else { best })
    }

    fn time(&self, mut function: Function) -> Option<f64> {
        function.normalize();
        let Scale { size, turns, ranks, costs } = self.scale;
        let extents = self.arrays.values().flat_map(Shape::exprs).collect_vec();
        let is_size = |name: &str| {
            extents.iter().any(|extent| {
                extent.any(&|node| {
                    node.named_var().is_some_and(|var| self.function.name_of(var) == name)
                })
            })
        };
        let argument = |name: &str| if is_size(name) { size } else { turns };
        let skeleton = Skeleton::of(&share_out(&function, self.fp).ok()?.0);
        let traces: Result<Vec<_>, _> = (0..ranks)
            .map(|rank| skeleton.trace((rank, ranks), &argument, &Cell::new(STEPS)))
            .collect();
        Some(traces.map_or(f64::INFINITY, |traces| costs.simulate(&traces)))
    }
}

fn placed_by(directive: &Directive) -> Option<VarId> {
    match directive {
        Directive::Align(align) => Some(align.array),
        Directive::Distribute(distribute) => Some(distribute.target),
        _ => None,
    }
}

/// The outermost block with several loops in it, reached through loops whose iterators no subscript names.
fn main_block(block: &mut Block) -> Option<&mut Block> {
    let loops = block.iter().positions(|stmt| stmt.as_loop().is_some()).collect_vec();
    let [only] = loops[..] else { return (!loops.is_empty()).then_some(block) };
    let StmtKind::For(counted) = &mut block[only].kind else { return None };
    let counts_steps = !counted.body.iter().any(|stmt| stmt.mentions(counted.var));
    main_block(&mut counted.body).filter(|_| counts_steps)
}
