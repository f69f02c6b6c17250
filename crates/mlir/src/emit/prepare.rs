//! Rewrites what MLIR has no form for into IR that it has one for.

use indexmap::IndexSet;
use lxopt_ir::{
    Access, Block, Expr, Function, Range, Shape, Span, Stmt, StmtKind, UnaryOp, VarId, attr,
    walk_mut,
};

/// Afterwards every loop counts up, no array needs clearing, every team suits OpenMP, and threads
/// assign no variable but their own.
pub(super) fn prepare(mut function: Function) -> Function {
    let mut body = std::mem::take(&mut function.body);
    walk_mut(&mut body, &mut |stmt| count_up(&mut function, stmt));
    clear_arrays(&mut function, &mut body);
    settle_threads(&mut function, &mut body);
    function.body = body;
    function
}

/// The scalars and vectors that `stmt` assigns and does not declare.
pub(super) fn assigned_from_outside(function: &Function, stmt: &Stmt) -> IndexSet<VarId> {
    let (mut assigned, mut declared) = (IndexSet::new(), IndexSet::new());
    stmt.walk(&mut |inner| match &inner.kind {
        StmtKind::Decl(decl) => declared.extend([decl.var]),
        StmtKind::Assign(assign) if !function.is_array(assign.target.var) => {
            assigned.insert(assign.target.var);
        }
        _ => {}
    });
    &assigned - &declared
}

/// `for i in a..b step -s` becomes `for n in -a..-b step s { var i = -n; … }`.
fn count_up(function: &mut Function, stmt: &mut Stmt) {
    let StmtKind::For(counted) = &mut stmt.kind else { return };
    let Some(step @ ..0) = counted.step.as_int() else { return };
    let negated = function.new_iterator("n");
    counted.body.insert(0, Stmt::define(counted.var, negate(&negated.into()), stmt.span));
    counted.var = negated;
    counted.step = step.saturating_neg().into();
    counted.range.start = negate(&counted.range.start);
    counted.range.end = negate(&counted.range.end);
}

/// `-expr`, with `min` and `max` kept outermost, where affine bounds need them.
fn negate(expr: &Expr) -> Expr {
    use lxopt_ir::BinaryOp::{Max, Min};
    match expr {
        Expr::Binary(Min, a, b) => Expr::binary(Max, negate(a), negate(b)),
        Expr::Binary(Max, a, b) => Expr::binary(Min, negate(a), negate(b)),
        Expr::Int(value, _) if *value != i64::MIN => Expr::index(-value),
        _ => Expr::unary(UnaryOp::Neg, expr.clone()),
    }
}

fn clear_arrays(function: &mut Function, block: &mut Block) {
    for mut stmt in std::mem::take(block) {
        stmt.kind.blocks_mut().into_iter().for_each(|inner| clear_arrays(function, inner));
        let clearing = match &stmt.kind {
            StmtKind::Decl(decl) if !stmt.attrs.has(attr::UNINIT) => {
                decl.shape.as_ref().map(|shape| clear(function, decl.var, shape, stmt.span))
            }
            _ => None,
        };
        block.push(stmt);
        block.extend(clearing);
    }
}

fn clear(function: &mut Function, array: VarId, shape: &Shape, span: Span) -> Stmt {
    let loops: Vec<(VarId, &Range)> = shape
        .dims
        .iter()
        .filter_map(|dim| Some((function.new_iterator("z"), dim.range()?)))
        .collect();
    let element = Access::new(array, loops.iter().map(|&(var, _)| var.into()).collect());
    let store = Stmt::assign(element, Expr::zero(function.vars[array].ty), span);
    (loops.into_iter())
        .rfold(store, |body, (var, range)| Stmt::for_loop(var, range.clone(), 1, vec![body], span))
}

fn settle_threads(function: &mut Function, block: &mut Block) {
    for stmt in block {
        if stmt.attrs.has(attr::TEAM) && !suits_one_team(function, stmt) {
            dissolve_team(stmt);
        }
        if stmt.is_threaded() || stmt.attrs.has(attr::TEAM) {
            for var in assigned_from_outside(function, stmt) {
                share(function, var, stmt);
            }
        } else {
            stmt.kind.blocks_mut().into_iter().for_each(|inner| settle_threads(function, inner));
        }
    }
}

/// Whether every thread can work out for itself the way to each threaded loop, as that depends on
/// nothing that the team writes.
fn suits_one_team(function: &Function, team: &Stmt) -> bool {
    fn suits(block: &[Stmt], varies: &impl Fn(&Expr) -> bool) -> bool {
        block.iter().all(|stmt| {
            let is_steady = !stmt.kind.exprs().into_iter().any(|expr| expr.any(varies));
            match &stmt.kind {
                StmtKind::Decl(decl) => is_steady && !varies(&decl.var.into()),
                _ if stmt.is_threaded() => is_steady,
                _ if !stmt.any(&Stmt::is_threaded) => true,
                kind => is_steady && kind.blocks().into_iter().all(|inner| suits(inner, varies)),
            }
        })
    }
    let mut written = IndexSet::new();
    team.walk(&mut |stmt| written.extend(stmt.target().map(|target| target.var)));
    let varies = |expr: &Expr| {
        expr.named_var().is_some_and(|var| function.is_array(var) || written.contains(&var))
    };
    team.any(&Stmt::is_threaded) && suits(std::slice::from_ref(team), &varies)
}

/// Lets each threaded loop start threads of its own.
fn dissolve_team(team: &mut Stmt) {
    team.attrs.remove(attr::TEAM);
    let Some(test) = team.attrs.expr(attr::THREADS_IF).cloned() else { return };
    // A test that reads memory may be valid only where it stands, and no result depends on it.
    if !test.has_load() {
        team.walk_mut(&mut |stmt| {
            if stmt.is_threaded() {
                let own = stmt.attrs.expr(attr::THREADS_IF).filter(|own| **own != test).cloned();
                stmt.attrs
                    .set_expr(attr::THREADS_IF, Expr::all([test.clone()].into_iter().chain(own)));
            }
        });
    }
}

/// Keeps `var` in memory while `region` runs.
fn share(function: &mut Function, var: VarId, region: &mut Stmt) {
    let (ty, span) = (function.vars[var].ty, region.span);
    let array = function.new_local("shared", ty.scalar, Some(1));
    let cell = Access { lanes: ty.lanes, ..Access::new(array, vec![0.into()]) };
    region.substitute(&|read| (read == var).then(|| Expr::Load(cell.clone())));
    region.walk_mut(&mut |stmt| match &mut stmt.kind {
        StmtKind::Assign(assign) if assign.target.var == var => assign.target = cell.clone(),
        _ => {}
    });
    let shape = Shape::dense([Expr::index(ty.lanes as i64)]);
    let body = vec![
        Stmt::declare_uninit(array, Some(shape), span),
        Stmt::assign(cell.clone(), var.into(), span),
        region.clone(),
        Stmt::set(var, Expr::Load(cell), span),
    ];
    *region = Stmt::new(StmtKind::Block(body), span);
}
