//! `--merge-updates`: successive assignments to one place become one.

use itertools::Itertools;
use lxopt_ir::{Access, Assign, Block, Decl, Expr, Function, Stmt, StmtKind};
use lxopt_pass::{Context, Options, PassInfo, PassResult};
use lxopt_poly::{are_apart, name_extrema};

use crate::rewrite_bodies;

/// `--merge-updates`.
pub const MERGE_UPDATES: PassInfo = PassInfo {
    name: "merge-updates",
    summary: "Store only the last of a cell's successive values",
    description: "In an innermost loop, `x = a; x += b;` becomes `x = a + b;`, and `x = a; if c { x = b; }` becomes a \
        choice of value, or a `min` or `max`. Every operation keeps its operands and its order.",
    options: &[],
    run,
};

/// Merging stops at this depth of expression.
const DEEPEST_VALUE: usize = 80;

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    rewrite_bodies(function, |function, _, body| {
        let merged = with_stores_last(merged(body, function), function);
        (merged != *body).then(|| {
            context.remark(body[0].span, "successive updates of one place become one assignment");
            merged
        })
    })
}

/// `block` with its definitions before its stores, if those fill several fields of one array and no definition reads them.
fn with_stores_last(block: Block, function: &Function) -> Block {
    const MOST_FIELDS: usize = 4;
    let stores = block.iter().filter_map(Stmt::target).collect_vec();
    let is_free = |(position, stmt): (usize, &Stmt)| match &stmt.kind {
        StmtKind::Decl(Decl { init: Some(init), .. }) => {
            block[..position].iter().filter_map(Stmt::target).all(|store| {
                !init.any(
                    &|node| matches!(node, Expr::Load(load) if !are_apart(load, store, function)),
                )
            })
        }
        _ => stmt.target().is_some_and(|own| function.is_array(own.var)),
    };
    if !(2..=MOST_FIELDS).contains(&stores.len())
        || !stores.iter().map(|own| own.var).all_equal()
        || !block.iter().enumerate().all(is_free)
    {
        return block;
    }
    block.into_iter().sorted_by_key(|own| own.target().is_some()).collect()
}

fn merged(block: &[Stmt], function: &mut Function) -> Block {
    let mut result = Vec::new();
    for stmt in block {
        let mut stmt = stmt.clone();
        if let StmtKind::If(branch) = &mut stmt.kind
            && branch.test.has_load()
            && !branch.otherwise.is_empty()
        {
            for arm in [&mut branch.then, &mut branch.otherwise] {
                *arm = merged(arm, function);
            }
            stmt = as_choice(&stmt, function).unwrap_or(stmt);
        }
        append(&stmt, &mut result, function);
    }
    result
}

/// `if c { x = a; } else { x = b; }` as one assignment.
pub(crate) fn as_choice(stmt: &Stmt, function: &Function) -> Option<Stmt> {
    let StmtKind::If(branch) = &stmt.kind else { return None };
    let mut assign = lxopt_ir::as_select(branch)?;
    name_extrema(function, &mut assign);
    Some(Stmt::assign(assign.target, assign.value, stmt.span))
}

/// Adds `next` to `block`, as part of its last statement if it can be.
fn append(next: &Stmt, block: &mut Block, function: &mut Function) {
    let Some((place, first, mut second)) = block.last().and_then(|last| {
        let (place, first) = definition(last)?;
        let second = update(next, &place, function)?;
        (first.depth() + second.depth() <= DEEPEST_VALUE).then(|| (place, first.clone(), second))
    }) else {
        return block.push(next.clone());
    };
    let mut last = block.pop().expect("it holds the first value");
    let (old, mut uses) = (function.read(&place), 0);
    second.walk(&mut |node| uses += usize::from(*node == old));
    let is_repeated = uses > 1 && first.depth() > 1 && !matches!(first, Expr::Load(_));
    // In an arm of a choice, its loads would need masks.
    let is_chosen = matches!(&second, Expr::Select(test, ..) if !test.any(&|node| *node == old));
    let value = if is_repeated || is_chosen && first.has_load() {
        let name = function.name_of(place.var).to_lowercase();
        let held = function.new_local(name, function.type_of(&old), None);
        block.push(Stmt::define(held, first, last.span));
        held.into()
    } else {
        first
    };
    second.rewrite(&mut |node| {
        if *node == old {
            *node = value.clone();
        }
    });
    match &mut last.kind {
        StmtKind::Decl(decl) => decl.init = Some(second),
        kind => *kind = StmtKind::Assign(Assign { target: place, value: second, compound: false }),
    }
    block.push(last);
}

/// The scalar place that `stmt` gives a value, if that cannot change which place it is.
fn definition(stmt: &Stmt) -> Option<(Access, &Expr)> {
    match &stmt.kind {
        StmtKind::Decl(Decl { var, init: Some(init), .. }) => {
            Some((Access::new(*var, Vec::new()), init))
        }
        StmtKind::Assign(Assign { target, value, .. })
            if target.lanes == 1 && !target.subscripts.iter().any(Expr::has_load) =>
        {
            Some((target.clone(), value))
        }
        _ => None,
    }
}

/// The value that `place` has after `stmt`, if that writes nothing else, and reads the place only under this spelling.
fn update(stmt: &Stmt, place: &Access, function: &Function) -> Option<Expr> {
    let value = value_after(std::slice::from_ref(stmt), place, function)?;
    let may_be_it = |node: &Expr| matches!(node, Expr::Load(other) if other != place && !are_apart(other, place, function));
    let mut assign = Assign { target: place.clone(), value, compound: false };
    name_extrema(function, &mut assign);
    (!assign.value.any(&may_be_it)).then_some(assign.value)
}

/// The value that `place` has after `block`, if that is at most one assignment to it under tests of data.
pub(crate) fn value_after(block: &[Stmt], place: &Access, function: &Function) -> Option<Expr> {
    match block {
        [] => Some(function.read(place)),
        [Stmt { kind: StmtKind::Assign(assign), .. }] => {
            (assign.target == *place).then(|| assign.value.clone())
        }
        // The model follows a test of positions exactly, and a choice of value would hide it.
        [Stmt { kind: StmtKind::If(branch), .. }]
            if branch.test.has_load() || branch.test.mentions(place.var) =>
        {
            Some(Expr::select(
                branch.test.clone(),
                value_after(&branch.then, place, function)?,
                value_after(&branch.otherwise, place, function)?,
            ))
        }
        _ => None,
    }
}
