//! `--speculate`: loads leave the tests of data that they stand under, where they cannot fault.
//!
//! A declared shape alone does not show that: C lets an array argument be null or shorter while no test lets the loop
//! reach it. So the array must be touched at that row or beyond it whichever way the tests go.

use itertools::Itertools;
use lxopt_ir::{
    Access, Assign, BinaryOp, Block, Expr, Function, Layout, Stmt, StmtKind, Type, VarId,
};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Model, Region, Scope, Symbols, Translator, for_each_region, gap, tidy, vars};
use lxopt_sets::{Aff, Constraint, GaveUp, Set, Solver};

use crate::always_store::always_store;
use crate::rewrite_bodies;
use crate::verdicts::Verdicts;

/// `--speculate`.
pub const SPECULATE: PassInfo = PassInfo {
    name: "speculate",
    summary: "Load before a test of data what is safe to load whatever the test says",
    description: "In an innermost loop, a load under a test of data moves before its statement if it lies within its \
        row, and the nest is sure to touch that row or a later one. The choice then needs no branch and no \
        masked load. A count or a running best under such a test becomes a choice of value, if the nest is sure to write its cell anyway.",
    options: &[],
    run,
};

/// The steps that the solver may spend on one body.
pub(crate) const BUDGET: u64 = 200_000;
/// More loads than this would cost more than a mispredicted branch.
const MOST_LOADS: usize = 8;

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let stores = always_store(function, context)?;
    let loads = load_first(function, context)?;
    Ok(Outcome::changed_if(stores == Outcome::Changed || loads == Outcome::Changed))
}

fn load_first(function: &mut Function, context: &Context) -> PassResult {
    let reached = reached_anyway(function);
    rewrite_bodies(function, |function, scope, body| {
        // In a loop that the user put on threads, the test may be what keeps them apart.
        if scope.is_threaded() {
            return None;
        }
        let rows = body.iter().flat_map(|stmt| certain_rows(stmt, function)).collect_vec();
        let mut block = Block::new();
        for stmt in body {
            let mut stmt = stmt.clone();
            let mut loads = Vec::new();
            if matches!(stmt.kind, StmtKind::Assign(_) | StmtKind::Decl(_)) {
                stmt.kind
                    .exprs()
                    .into_iter()
                    .for_each(|expr| tested(expr, false, function, &mut loads));
            }
            // An update that may keep the old value stays one statement, so that it is known for a sum.
            let loads = loads
                .into_iter()
                .unique()
                .filter(|load| !keeps_old_value(&stmt, load))
                .collect_vec();
            let safe = loads
                .iter()
                .filter(|&load| {
                    loads.len() <= MOST_LOADS
                        && (is_between(load, &rows, function) || reached.is_safe(stmt.span, load))
                        && stays_in_row(load, function, scope)
                })
                .collect_vec();
            for &load in &safe {
                let (read, name) = (function.read(load), function.name_of(load.var).to_lowercase());
                context.remark(
                    stmt.span,
                    format!("'{}' is loaded before its test", function.show(&read)),
                );
                let held = function.new_local(name, function.type_of(&read), None);
                stmt.rewrite_exprs(&mut |node| {
                    if *node == read {
                        *node = held.into();
                    }
                });
                block.push(Stmt::define(held, read, stmt.span));
            }
            block.push(stmt);
        }
        (block.len() > body.len()).then_some(block)
    })
}

/// Whether `stmt` is `place = test ? … : place`, and reads the place in the first arm too.
fn keeps_old_value(stmt: &Stmt, place: &Access) -> bool {
    let is_old = |node: &Expr| matches!(node, Expr::Load(own) if own == place);
    matches!(&stmt.kind, StmtKind::Assign(Assign { target, value: Expr::Select(_, yes, no), .. })
        if target == place && is_old(no) && yes.operands().into_iter().any(is_old))
}

/// Collects the loads that stand under tests of data alone, and that the test has not made already.
fn tested(expr: &Expr, is_under_test: bool, function: &Function, found: &mut Vec<Access>) {
    match expr {
        Expr::Select(test, ..) | Expr::Binary(BinaryOp::And | BinaryOp::Or, test, _) => {
            tested(test, is_under_test, function, found);
            if !tests_position(test, function) {
                let mut later = Vec::new();
                expr.operands()[1..].iter().for_each(|arm| tested(arm, true, function, &mut later));
                let is_new = |load: &Access| {
                    !test.any(&|node| matches!(node, Expr::Load(own) if own == load))
                };
                found.extend(later.into_iter().filter(is_new));
            }
        }
        Expr::Load(place) => found.extend(is_under_test.then(|| place.clone())),
        _ => {
            expr.operands().into_iter().for_each(|own| tested(own, is_under_test, function, found))
        }
    }
}

/// Whether it compares positions. Such a test may be what keeps a load from a dependence.
pub(crate) fn tests_position(test: &Expr, function: &Function) -> bool {
    test.any(&|node| {
        matches!(node, Expr::Binary(op, left, _) if op.is_comparison() && function.type_of(left) == Type::INDEX)
    })
}

/// Each array that `stmt` is sure to touch, with a first subscript at which it does.
fn certain_rows(stmt: &Stmt, function: &Function) -> Vec<Access> {
    fn row(place: &Access, function: &Function) -> Option<Access> {
        let first = place.subscripts.first().filter(|_| place.mask.is_none())?;
        Some(Access::new(place.var, vec![tidy(first.clone(), function)]))
    }
    fn of(expr: &Expr, function: &Function) -> Vec<Access> {
        match expr {
            Expr::Select(test, a, b) => {
                let (a, b) = (of(a, function), of(b, function));
                of(test, function)
                    .into_iter()
                    .chain(a.into_iter().filter(|own| b.contains(own)))
                    .collect()
            }
            Expr::Binary(BinaryOp::And | BinaryOp::Or, test, _) => of(test, function),
            Expr::Load(place) => row(place, function).into_iter().collect(),
            _ => expr.operands().into_iter().flat_map(|own| of(own, function)).collect(),
        }
    }
    let written = stmt.target().and_then(|target| row(target, function));
    stmt.kind.exprs().into_iter().flat_map(|expr| of(expr, function)).chain(written).collect()
}

/// Whether its row is among `rows`, or lies between two of them.
fn is_between(load: &Access, rows: &[Access], function: &Function) -> bool {
    let gaps = rows
        .iter()
        .filter(|row| row.var == load.var)
        .filter_map(|row| gap(&load.subscripts[0], &row.subscripts[0], function))
        .collect_vec();
    gaps.iter().any(|&gap| gap <= 0) && gaps.iter().any(|&gap| gap >= 0)
}

/// For each load under a test, whether its row always lies between the array's first and one that its region is sure to touch.
fn reached_anyway(function: &Function) -> Verdicts {
    let is_tested = |stmt: &Stmt| {
        let mut loads = Vec::new();
        stmt.kind.exprs().into_iter().for_each(|expr| tested(expr, false, function, &mut loads));
        !loads.is_empty() && stmt.kind.blocks().is_empty()
    };
    let mut reached = Verdicts::new(function, is_tested);
    if reached.is_empty() {
        return reached;
    }
    for_each_region(function, &mut |region| {
        let (mut model, solver) = (Model::of(region), Solver::new(BUDGET));
        let ends = always_ends(region);
        for id in model.statements.indices() {
            let statement = model.statements[id].clone();
            if !is_tested(&statement.stmt) {
                continue;
            }
            let loads = statement.references.iter().filter(|own| !own.is_exact).map(|load| {
                let origin = region
                    .scope
                    .shapes
                    .get(&load.place.var)
                    .and_then(|own| own.dims.first())
                    .map(|dim| dim.origin());
                let origin = origin
                    .and_then(|own| model.translate(id, region.function, |read| read.aff(&own)));
                let is_reached = match (load.subscripts.first(), origin) {
                    (Some(Some(row)), Some(origin)) if ends => {
                        let rows = statement.domain.intersect(&model.context.clone().into());
                        rows_in_reach(&model, load.place.var, row, &origin, &solver)
                            .and_then(|safe| solver.is_subset(&rows, &safe))
                            == Ok(true)
                    }
                    _ => false,
                };
                (load.place.clone(), is_reached)
            });
            reached.add(statement.stmt.span, loads);
        }
    });
    reached
}

/// Whether each of its statements is reached in the end.
pub(crate) fn always_ends(region: &Region) -> bool {
    !lxopt_ir::any(&region.body, &|own| matches!(own.kind, StmtKind::While(_)))
}

/// Where `row` is at least `origin`, and at most a first subscript at which `array` is sure to be touched.
fn rows_in_reach(
    model: &Model,
    array: VarId,
    row: &Aff,
    origin: &Aff,
    solver: &Solver,
) -> Result<Set, GaveUp> {
    let mut safe = Set::empty();
    for piece in model.cells(array, &|own| own.is_exact, solver)?.unwrap_or_default().pieces() {
        let cell = piece
            .vars()
            .into_iter()
            .filter(|&var| !vars::is_parameter(var))
            .chain([vars::subscript(0)])
            .unique()
            .collect_vec();
        let beyond = piece.with(Constraint::ge(vars::subscript(0), row));
        safe = safe.union(&solver.project(&beyond.with(Constraint::ge(row, origin)), &cell)?);
    }
    Ok(safe)
}

/// Whether it is a plain load whose later subscripts are within their bounds.
fn stays_in_row(load: &Access, function: &Function, scope: &Scope) -> bool {
    let is_plain = load.lanes == 1 && load.subscripts.iter().all(|own| scope.is_stable(own));
    let Some(shape) =
        scope.shapes.get(&load.var).filter(|own| is_plain && own.layout == Layout::Dense)
    else {
        return false;
    };
    let mut symbols = Symbols::default();
    let (known, solver) = (Model::known_in(function, scope, &mut symbols), Solver::new(BUDGET));
    let varies = |var| !scope.is_constant(var);
    let mut read = Translator { function, symbols: &mut symbols, iterators: &[], varies: &varies };
    // A last row may be cut short where the number of rows is not declared.
    let mut is_within = |(dim, subscript): (&lxopt_ir::Dim, &Expr)| {
        let (range, at) = (dim.range()?, read.aff(subscript)?);
        let (start, end) = (read.aff(&range.start)?, read.aff(&range.past_end())?);
        let holds = |test| solver.implies(&known, &test) == Ok(true);
        Some(holds(Constraint::ge(&at, start)) && holds(Constraint::lt(&at, end)))
    };
    load.subscripts.len() == 1
        || shape.dims[0].range().is_some()
            && shape
                .dims
                .iter()
                .zip(&load.subscripts)
                .skip(1)
                .all(|own| is_within(own) == Some(true))
}
