//! A walk over the loops of a function that knows what holds at each, and the tidying of what a rewrite builds.

use itertools::Itertools;
use lxopt_ir::{Access, BinaryOp, Block, Expr, Function, Loop, Stmt, Type, attr};

use crate::{Scope, Symbols, Translator};

/// Offers each loop to `replace`, outer ones first. The loops in a replacement, or under `#[keep]`, are not offered.
/// The function is without its body meanwhile. Returns whether anything was replaced.
pub fn rewrite_loops(
    function: &mut Function,
    replace: &mut impl FnMut(&mut Function, &Scope, &Stmt) -> Option<Block>,
) -> bool {
    let (mut scope, mut body) = (Scope::of(function), std::mem::take(&mut function.body));
    let changed = in_block(&mut body, function, &mut scope, replace);
    function.body = body;
    changed
}

fn in_block(
    block: &mut Block,
    function: &mut Function,
    scope: &mut Scope,
    replace: &mut impl FnMut(&mut Function, &Scope, &Stmt) -> Option<Block>,
) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(block) {
        let is_kept = stmt.attrs.has(attr::KEEP);
        if let Some(replacement) =
            stmt.as_loop().filter(|_| !is_kept).and_then(|_| replace(function, scope, &stmt))
        {
            block.extend(replacement);
            changed = true;
            continue;
        }
        for arm in (0..stmt.kind.blocks().len()).filter(|_| !is_kept) {
            changed |= scope.within_mut(&mut stmt, arm, |scope, inner| {
                in_block(inner, function, scope, replace)
            });
        }
        scope.pass(&stmt, function);
        block.push(stmt);
    }
    changed
}

/// An `index` expression with its like terms collected and its constants folded.
pub fn tidy(mut expr: Expr, function: &Function) -> Expr {
    let mut symbols = Symbols::default();
    // Parameters print in the order of their numbers, so equal sums get one spelling.
    let mut used = Vec::new();
    expr.walk(&mut |node| used.extend(node.named_var().filter(|&var| !function.is_array(var))));
    used.sort();
    used.into_iter().rev().for_each(|var| _ = symbols.intern(&var.into()));
    let mut reader =
        Translator { function, symbols: &mut symbols, iterators: &[], varies: &|_| false };
    match (function.type_of(&expr) == Type::INDEX).then(|| reader.aff(&expr)).flatten() {
        Some(aff) => symbols.expr(&aff, &|_| unreachable!("there is no iterator")),
        None => {
            expr.operands_mut().into_iter().for_each(|own| *own = tidy(own.clone(), function));
            expr
        }
    }
}

/// How much greater `to` is than `from`, if that is a constant.
pub fn gap(from: &Expr, to: &Expr, function: &Function) -> Option<i64> {
    tidy(to.clone() - from.clone(), function).as_int()
}

/// How far along the last dimension `to` is from `from`, if that is a constant and they are in one row.
pub fn gap_in_row(from: &Access, to: &Access, function: &Function) -> Option<i64> {
    let pairs = from.subscripts.iter().zip(&to.subscripts);
    let mut gaps = pairs.map(|(a, b)| if a == b { Some(0) } else { gap(a, b, function) });
    let last = (from.var == to.var).then(|| gaps.next_back())???;
    gaps.all(|gap| gap == Some(0)).then_some(last)
}

/// A constant that the distance between the bounds of a loop does not pass, if its header shows one.
pub fn most_trips(counted: &Loop, function: &Function) -> Option<i64> {
    let (low, high) = match counted.descends() {
        true => (&counted.range.end, &counted.range.start),
        false => (&counted.range.start, &counted.range.end),
    };
    let pairs =
        low.unchain(BinaryOp::Max).into_iter().cartesian_product(high.unchain(BinaryOp::Min));
    let lengths = pairs.filter_map(|(low, high)| gap(low, high, function));
    lengths.min().map(|length| length.saturating_add(counted.range.inclusive.into()))
}

/// Whether two single elements are in different arrays, or a constant distance apart along some dimension.
pub fn are_apart(a: &Access, b: &Access, function: &Function) -> bool {
    let differ = |(a, b): (&Expr, &Expr)| {
        let gap = tidy(a.clone() - b.clone(), function);
        gap.as_int().map_or_else(|| is_never_zero(&gap, function), |gap| gap != 0)
    };
    a.var != b.var
        || a.lanes == 1 && b.lanes == 1 && a.subscripts.iter().zip(&b.subscripts).any(differ)
}

/// Whether remainders keep it from zero, as in `t mod 2 - (t + 1) mod 2`.
fn is_never_zero(gap: &Expr, function: &Function) -> bool {
    const BUDGET: u64 = 2000;
    let mut read = Translator {
        function,
        symbols: &mut Symbols::default(),
        iterators: &[],
        varies: &|_| false,
    };
    !gap.has_load()
        && read.aff(gap).filter(lxopt_sets::Aff::has_floor).is_some_and(|gap| {
            let zero = [lxopt_sets::Constraint::equal(gap, 0)].into_iter().collect();
            lxopt_sets::Solver::new(BUDGET).is_empty(&zero) == Ok(true)
        })
}
