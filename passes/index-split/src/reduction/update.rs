//! Updates of one cell that commute with each other.

use itertools::Itertools;
use lxopt_ir::{Access, Assign, BinaryOp, Expr, Function, Scalar, Stmt, StmtKind};
use lxopt_poly::{Model, Scope, StmtId};
use lxopt_sets::{Constraint, GaveUp, Solver};

use super::{Refusal, Table};

/// The operator of `x = x op e`, if that is associative and commutative and `e` does not name `x`.
pub(super) fn operator(stmt: &Stmt, function: &Function) -> Option<BinaryOp> {
    let StmtKind::Assign(Assign { target, value: value @ Expr::Binary(op, ..), .. }) = &stmt.kind
    else {
        return None;
    };
    let op = if *op == BinaryOp::Sub { BinaryOp::Add } else { *op };
    let scalar = function.vars[target.var].ty.scalar;
    // Another order of an `index` sum might overflow. Products are not taken.
    let is_safe = op != BinaryOp::Mul && (op, scalar) != (BinaryOp::Add, Scalar::Index);
    Expr::identity(op, scalar).filter(|_| is_safe)?;
    let (cell, mut uses) = (Expr::Load(target.clone()), 0);
    value.walk(&mut |node| uses += usize::from(*node == cell));
    let is_plain =
        target.lanes == 1 && !target.subscripts.iter().any(|own| own.mentions(target.var));
    (uses == 1 && is_plain && is_operand(&cell, op, value)).then_some(op)
}

fn is_operand(cell: &Expr, op: BinaryOp, value: &Expr) -> bool {
    value.unchain(op).into_iter().any(|operand| match operand {
        Expr::Binary(BinaryOp::Sub, left, _) if op == BinaryOp::Add => is_operand(cell, op, left),
        _ => operand == cell,
    })
}

/// `&&` and `||` skip an operand once the cell is decided. Another order skips others, so none may fault.
pub(super) fn check_lazy_operands(
    model: &mut Model,
    table: &Table,
    function: &Function,
    scope: &Scope,
    solver: &Solver,
) -> Result<(), Refusal> {
    if !matches!(table.op, BinaryOp::And | BinaryOp::Or) {
        return Ok(());
    }
    for id in model.statements.indices() {
        let stmt = model.statements[id].stmt.clone();
        let mut nodes = Vec::new();
        if stmt.mentions(table.array) {
            stmt.walk_exprs(&mut |node| nodes.push(node));
        }
        for node in nodes {
            let is_safe = match node {
                Expr::Load(place) => is_in_bounds(model, id, place, function, scope, solver)?,
                Expr::Binary(op, _, right) if op.is_division() => right.as_int() > Some(0),
                _ => !node.has_doubtful_divisor(),
            };
            if !is_safe {
                return Err(Refusal(format!(
                    "another order might evaluate '{}' where '{}' skips it, and that might fault",
                    function.show(node),
                    table.op.symbol()
                )));
            }
        }
    }
    Ok(())
}

fn is_in_bounds(
    model: &mut Model,
    id: StmtId,
    place: &Access,
    function: &Function,
    scope: &Scope,
    solver: &Solver,
) -> Result<bool, GaveUp> {
    let Some(shape) = scope.shapes.get(&place.var) else { return Ok(false) };
    let bounds = model.translate(id, function, |read| {
        let each = place.subscripts.iter().zip(&shape.dims).map(|(subscript, dim)| {
            let (subscript, range) = (read.aff(subscript)?, dim.range()?);
            let (start, end) = (read.aff(&range.start)?, read.aff(&range.past_end())?);
            Some([Constraint::ge(&subscript, start), Constraint::lt(subscript, end)])
        });
        each.collect::<Option<Vec<_>>>()
    });
    let Some(bounds) = bounds else { return Ok(false) };
    super::table::always(model, id, bounds.into_iter().flatten().collect_vec(), solver)
}
