//! Small mistakes, such as a pass might make.

#![allow(clippy::unit_arg, reason = "each fault is one change, and `Some` says that it applied")]

use lxopt::ir::{BinaryOp, Dim, Expr, Function, Stmt, StmtKind, attr, walk_mut};

/// Spoils a statement, or says that it does not apply.
type Fault = fn(&mut Stmt) -> Option<()>;

/// Each kind of mistake, by name.
pub const FAULTS: [(&str, Fault); 15] = [
    ("a loop starts late", |stmt| counted(stmt).map(|own| bump(&mut own.range.start, 1))),
    ("a loop ends early", |stmt| counted(stmt).map(|own| bump(&mut own.range.end, -1))),
    ("a loop ends late", |stmt| counted(stmt).map(|own| bump(&mut own.range.end, 1))),
    ("a loop runs backwards", reverse),
    ("a loop is marked parallel", |stmt| {
        let is_serial = !stmt.attrs.has(attr::PARALLEL) && !stmt.attrs.has(attr::PIPELINE);
        (is_serial && stmt.as_loop().is_some()).then(|| stmt.attrs.set_flag(attr::PARALLEL))
    }),
    ("two statements change places", |stmt| {
        let mut blocks = stmt.kind.blocks_mut().into_iter();
        blocks
            .find(|block| block.len() > 1)
            .map(|block| block.rchunks_mut(2).next().expect("two").reverse())
    }),
    ("a statement is lost", |stmt| {
        let has_effect = stmt.target().is_some() || matches!(stmt.kind, StmtKind::Wait(..));
        has_effect.then(|| stmt.kind = StmtKind::Block(Vec::new()))
    }),
    ("a statement runs twice", |stmt| {
        let is_looped = stmt.as_loop()?.body.last()?.target().is_some();
        counted(stmt).filter(|_| is_looped).map(|own| own.body.extend(own.body.last().cloned()))
    }),
    ("a store is off by one", |stmt| match &mut stmt.kind {
        StmtKind::Assign(assign) => assign.target.subscripts.last_mut().map(|own| bump(own, 1)),
        _ => None,
    }),
    ("a load is off by one", |stmt| {
        in_first_node(stmt, |node| match node {
            Expr::Load(place) => place.subscripts.last_mut().map(|own| bump(own, -1)),
            _ => None,
        })
    }),
    ("a test is off by one", |stmt| {
        in_first_node(stmt, |node| match node {
            Expr::Binary(op @ BinaryOp::Lt, ..) => Some(*op = BinaryOp::Le),
            Expr::Binary(op @ BinaryOp::Le, ..) => Some(*op = BinaryOp::Lt),
            Expr::Binary(op @ BinaryOp::Ge, ..) => Some(*op = BinaryOp::Gt),
            _ => None,
        })
    }),
    ("a mask is lost, or two lanes change places", |stmt| {
        in_first_node(stmt, |node| match node {
            Expr::Load(place) => place.mask.take().map(drop),
            Expr::Shuffle(_, _, lanes) => Some(lanes.swap(0, 1)),
            _ => None,
        })
    }),
    ("a buffer is too short", |stmt| match &mut stmt.kind {
        StmtKind::Decl(decl) => match decl.shape.as_mut()?.dims.first_mut()? {
            Dim::Range(range) => Some(bump(&mut range.end, -1)),
            Dim::Unbounded => None,
        },
        _ => None,
    }),
    ("a local is not cleared", |stmt| {
        let is_cleared = matches!(&stmt.kind, StmtKind::Decl(decl) if decl.init.is_none());
        (is_cleared && !stmt.attrs.has(attr::UNINIT)).then(|| stmt.attrs.set_flag(attr::UNINIT))
    }),
    ("a flag is early", |stmt| match &mut stmt.kind {
        StmtKind::Post(_, value) => Some(bump(value, 1)),
        StmtKind::Wait(_, value) => Some(bump(value, -1)),
        _ => None,
    }),
];

/// `function` with `fault` at one of the places where it applies, if that is still valid IR. `choice` picks the place.
pub fn plant(function: &Function, fault: Fault, choice: u64) -> Option<Function> {
    let mut places = 0;
    lxopt::ir::walk(&function.body, &mut |stmt| {
        places += u64::from(fault(&mut stmt.clone()).is_some())
    });
    let (mut spoiled, mut before) = (function.clone(), Some(choice.checked_rem(places)?));
    walk_mut(&mut spoiled.body, &mut |stmt| match before {
        Some(0) if fault(stmt).is_some() => before = None,
        Some(count @ 1..) if fault(&mut stmt.clone()).is_some() => before = Some(count - 1),
        _ => {}
    });
    spoiled.verify(&[]).is_ok().then_some(spoiled)
}

fn counted(stmt: &mut Stmt) -> Option<&mut lxopt::ir::Loop> {
    if let StmtKind::For(counted) = &mut stmt.kind { Some(counted) } else { None }
}

fn bump(expr: &mut Expr, by: i64) {
    *expr = expr.clone() + by;
}

fn reverse(stmt: &mut Stmt) -> Option<()> {
    let own = counted(stmt).filter(|own| own.step.as_int() == Some(1))?;
    own.range = lxopt::ir::Range::inclusive(own.range.past_end() - 1, own.range.start.clone());
    own.step = Expr::index(-1);
    Some(())
}

fn in_first_node(stmt: &mut Stmt, change: fn(&mut Expr) -> Option<()>) -> Option<()> {
    let mut done = None;
    for expr in stmt.kind.exprs_mut() {
        expr.rewrite(&mut |node| done = done.or_else(|| change(node)));
    }
    done
}
