//! Chooses a layout by sharing the function out under each candidate and simulating a few ranks.

use std::cell::Cell;

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{Block, Expr, Format, Function, Role, Shape, Stmt, StmtKind, VarId};
use lxopt_pass::FpMode;
use lxopt_ranks::{share_out, with_bounds};

use crate::Skeleton;
use crate::layouts::{Layout, directives, layouts, uses};
use crate::timing::Costs;

/// The simulation is a scale model: its sizes are small so that it is quick, and its latency is cut to match.
const SIZE: i64 = 256;
const RANKS: i64 = 4;
const COSTS: Costs = Costs { message: 5e-8, byte: 1e-10, assignment: 5e-10 };
/// The most statements that are followed for one candidate.
const STEPS: u64 = 2_000_000;
/// How many statements propose layouts, and how many layouts are tried.
const SEEDS: usize = 4;
const MOST_LAYOUTS: usize = 4;
/// Cyclic pieces are a cache line of `f64`.
const PIECE: i64 = 8;
/// A later, less plain candidate has to take at most this share of the time.
const WORTHWHILE: f64 = 0.95;

/// `function` with the directives under which it is predicted to run fastest.
pub(crate) fn best(function: &Function, fp: FpMode) -> Option<Function> {
    let chooser = Chooser { function, arrays: outer_arrays(&with_bounds(function).ok()?), fp };
    let all = uses(&function.body, &chooser.arrays);
    let is_triangular = all.iter().take(SEEDS).any(|own| own.is_triangular);
    let formats = [Format::Block].into_iter().chain(is_triangular.then_some(Format::Cyclic(PIECE)));
    let fixed = formats.cartesian_product(layouts(&all, SEEDS).into_iter().take(MOST_LAYOUTS));
    let fixed = fixed.map(|(format, layout)| chooser.laid_out(&function.body, &layout, format));
    let (_, chosen) =
        chooser.fastest(fixed.chain(chooser.redistributing()).map(|own| (own.clone(), own)))?;
    Some(chosen)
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
}

impl Chooser<'_> {
    /// The function with `body`, and the directives of `layout` as early as each can stand.
    fn laid_out(&self, body: &[Stmt], layout: &Layout, format: Format) -> Function {
        let mut result = Function { body: body.to_vec(), ..self.function.clone() };
        let (span, mut next) = (result.span, 0);
        for directive in directives(&mut result, layout, format, &self.arrays, span) {
            let names = |var| matches!(&directive.kind, StmtKind::Directive(own) if placed_by(own) == Some(var));
            let declared = result
                .body
                .iter()
                .position(|stmt| matches!(&stmt.kind, StmtKind::Decl(decl) if names(decl.var)));
            let position = declared.map_or(next, |at| at + 1);
            next += usize::from(position <= next);
            result.body.insert(position, directive);
        }
        result
    }

    /// The function with a layout of its own for each nest of its main block, if they differ.
    fn redistributing(&self) -> Option<Function> {
        let (mut result, mut current) = (self.function.clone(), Layout::new());
        let mut body = std::mem::take(&mut result.body);
        let (block, mut changes) = (main_block(&mut body)?, false);
        let declarations =
            self.function.body.iter().filter(|stmt| matches!(stmt.kind, StmtKind::Decl(_)));
        let declarations = declarations.cloned().collect_vec();
        for stmt in std::mem::take(block) {
            let alone = [declarations.as_slice(), std::slice::from_ref(&stmt)].concat();
            let mut own = layouts(&uses(std::slice::from_ref(&stmt), &self.arrays), 1);
            let moves = |layout: &Layout, current: &Layout| {
                layout
                    .iter()
                    .filter(|(array, own)| current.get(*array).is_some_and(|old| old.0 != own.0))
                    .count()
            };
            own.sort_by_key(|layout| moves(layout, &current));
            let candidates = own
                .into_iter()
                .map(|layout| (self.laid_out(&alone, &layout, Format::Block), layout));
            if let Some((_, layout)) = self.fastest(candidates) {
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

    /// The time of the fastest function, and what goes with it.
    fn fastest<T>(&self, candidates: impl Iterator<Item = (Function, T)>) -> Option<(f64, T)> {
        let timed = candidates.filter_map(|(function, tag)| Some((self.time(function)?, tag)));
        timed.reduce(|best, next| if next.0 < WORTHWHILE * best.0 { next } else { best })
    }

    fn time(&self, mut function: Function) -> Option<f64> {
        function.normalize();
        let (skeleton, steps) =
            (Skeleton::of(&share_out(&function, self.fp).ok()?.0), Cell::new(STEPS));
        let traces: Result<Vec<_>, _> =
            (0..RANKS).map(|rank| skeleton.trace((rank, RANKS), &|_| SIZE, &steps)).collect();
        Some(traces.map_or(f64::INFINITY, |traces| COSTS.simulate(&traces)))
    }
}

fn placed_by(directive: &lxopt_ir::Directive) -> Option<VarId> {
    match directive {
        lxopt_ir::Directive::Align(align) => Some(align.array),
        lxopt_ir::Directive::Distribute(distribute) => Some(distribute.target),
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
