//! What a loop body does from one lane to the next: how its places move, what it is sure to read, and what rules lanes out.

use lxopt_ir::{
    Access, Assign, BinaryOp, Expr, Function, Stmt, StmtKind, UnaryOp, VarId, declares,
};
use lxopt_poly::{Scope, are_apart, gap_in_row};

/// How a place moves from one lane to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Walk {
    Still,
    Forward,
    Backward,
    /// By two to four elements, where those between may be read too: nothing writes them, or the loop reads them anyway.
    Skipping(i64),
    Scattered,
}

impl Walk {
    /// How `place` moves with `iterator`, given which other scalars differ between lanes.
    pub fn of(
        place: &Access,
        iterator: VarId,
        function: &Function,
        scope: &Scope,
        differs: &dyn Fn(VarId) -> bool,
    ) -> Self {
        let is_dense = scope.shapes.get(&place.var).is_none_or(lxopt_ir::Shape::has_unit_stride);
        match strides(place, iterator, differs)[..] {
            [] => Self::Still,
            [Some(1)] if is_dense => Self::Forward,
            [Some(-1)] if is_dense => Self::Backward,
            _ if scope.is_constant(place.var)
                && let Some(step) = field_step(place, iterator, function, scope, differs) =>
            {
                Self::Skipping(step)
            }
            _ => Self::Scattered,
        }
    }

    /// The same for a load in a body with these [`inputs`].
    pub fn of_load(
        (place, inputs): (&Access, &[Access]),
        iterator: VarId,
        function: &Function,
        scope: &Scope,
        differs: &dyn Fn(VarId) -> bool,
    ) -> Self {
        field_step(place, iterator, function, scope, differs)
            .filter(|&step| field_among(place, step, inputs, function).is_some())
            .map_or_else(|| Self::of(place, iterator, function, scope, differs), Self::Skipping)
    }
}

/// The position of `place` in a run of `step` neighbours that are all among `loads`, if it is in one.
pub(crate) fn field_among(
    place: &Access,
    step: i64,
    loads: &[Access],
    function: &Function,
) -> Option<usize> {
    let read = loads.iter().filter_map(|own| gap_in_row(place, own, function)).collect::<Vec<_>>();
    let field = read.iter().min()?.checked_neg()?.rem_euclid(step);
    (0..step).all(|other| read.contains(&(other - field))).then_some(field as usize)
}

/// How far each subscript moves in an iteration, from the first that does.
fn strides(place: &Access, iterator: VarId, differs: &dyn Fn(VarId) -> bool) -> Vec<Option<i64>> {
    let all = place.subscripts.iter().map(|subscript| stride(subscript, iterator, differs));
    all.skip_while(|own| *own == Some(0)).collect()
}

/// How many elements `place` moves in an iteration, if that is two to four, as for one field of a pixel or a complex number.
pub(crate) fn field_step(
    place: &Access,
    iterator: VarId,
    function: &Function,
    scope: &Scope,
    differs: &dyn Fn(VarId) -> bool,
) -> Option<i64> {
    let step = match strides(place, iterator, differs)[..] {
        [step] if scope.shapes.get(&place.var).is_none_or(lxopt_ir::Shape::has_unit_stride) => step,
        [Some(1), Some(0)] => place.subscripts.last()?.as_int().and(function.short_row(place.var)),
        _ => None,
    };
    step.filter(|step| (2..=4).contains(step))
}

pub(crate) fn stride(expr: &Expr, iterator: VarId, differs: &dyn Fn(VarId) -> bool) -> Option<i64> {
    let of = |operand| stride(operand, iterator, differs);
    match expr {
        Expr::Var(var) if *var == iterator => Some(1),
        Expr::Unary(UnaryOp::Neg, operand) => of(operand)?.checked_neg(),
        Expr::Binary(BinaryOp::Add, left, right) => of(left)?.checked_add(of(right)?),
        Expr::Binary(BinaryOp::Mul, factor, operand) if let Some(factor) = factor.as_int() => {
            of(operand)?.checked_mul(factor)
        }
        Expr::Binary(BinaryOp::Sub, left, right) => of(left)?.checked_sub(of(right)?),
        _ => (!expr
            .any(&|node| matches!(node, Expr::Var(var) if *var == iterator || differs(*var))))
        .then_some(0),
    }
}

/// Adds the loads that `expr` makes whichever way its tests go.
pub(crate) fn collect_loads(expr: &Expr, found: &mut Vec<Access>) {
    match expr {
        Expr::Select(test, yes, no) => {
            let (mut either, mut other) = (Vec::new(), Vec::new());
            collect_loads(yes, &mut either);
            collect_loads(no, &mut other);
            found.extend(either.into_iter().filter(|load| other.contains(load)));
            return collect_loads(test, found);
        }
        Expr::Binary(BinaryOp::And | BinaryOp::Or, test, _) => return collect_loads(test, found),
        Expr::Load(place) => found.push(place.clone()),
        _ => {}
    }
    expr.operands().into_iter().for_each(|operand| collect_loads(operand, found));
}

/// The loads that `body` makes under no test.
pub fn unconditional_loads(body: &[Stmt]) -> Vec<Access> {
    let mut found = Vec::new();
    body.iter().flat_map(|stmt| stmt.kind.exprs()).for_each(|expr| collect_loads(expr, &mut found));
    // The same spelling is another cell once a scalar in it has changed.
    let mut assigned = Vec::new();
    lxopt_ir::walk(body, &mut |stmt| assigned.extend(stmt.target().map(|target| target.var)));
    found.retain(|place| {
        !place.subscripts.iter().any(|own| assigned.iter().any(|&var| own.mentions(var)))
    });
    found
}

/// Those of its unconditional `loads` that are from arrays which `body` does not write. Wide loads would have to wait
/// for its single stores.
pub(crate) fn inputs(loads: &[Access], body: &[Stmt]) -> Vec<Access> {
    loads.iter().filter(|place| !lxopt_ir::writes(body, place.var)).cloned().collect()
}

/// Whether a subscript of `place` names something that `body` declares.
pub(crate) fn is_placed_by_local(place: &Access, body: &[Stmt]) -> bool {
    let is_local = |node: &Expr| node.named_var().is_some_and(|var| declares(body, var));
    place.subscripts.iter().any(|subscript| subscript.any(&is_local))
}

/// Why a body cannot be widened, if it cannot.
pub(crate) fn obstacle(body: &[Stmt], iterator: VarId) -> Option<&'static str> {
    let mut declared = vec![iterator];
    let mut found = None;
    lxopt_ir::walk(body, &mut |stmt| {
        let differs = |own: &&Expr| own.has_load() || declared.iter().any(|&var| own.mentions(var));
        match &stmt.kind {
            StmtKind::Decl(decl) if decl.shape.is_none() => declared.push(decl.var),
            StmtKind::Decl(_) if stmt.kind.exprs().iter().any(differs) => {
                found = Some("the size of an array inside it differs between iterations")
            }
            StmtKind::For(_) if stmt.kind.exprs().iter().any(differs) => {
                found = Some("the bounds of a loop inside it differ between iterations");
            }
            StmtKind::If(branch) if differs(&&branch.test) && stmt.has_loop() => {
                found = Some("it has a loop under a test")
            }
            _ => {}
        }
    });
    found
}

/// Each array element that `body` names, and whether it is written there.
pub(crate) fn places(body: &[Stmt]) -> Vec<(&Access, bool)> {
    let mut found = Vec::new();
    for stmt in body {
        stmt.walk_exprs(&mut |expr| {
            if let Expr::Load(place) = expr {
                found.push((place, false));
            }
        });
        stmt.walk(&mut |inner| {
            found.extend(
                inner
                    .target()
                    .filter(|target| !target.subscripts.is_empty())
                    .map(|target| (target, true)),
            )
        });
    }
    found
}

/// The stores that end `body`, if it has no others and none of them may read what an earlier one writes.
pub(crate) fn final_stores<'a>(body: &'a [Stmt], function: &Function) -> Option<Vec<&'a Assign>> {
    let mut stores: Vec<&Assign> = Vec::new();
    for stmt in body {
        match &stmt.kind {
            StmtKind::Assign(assign) if !assign.target.subscripts.is_empty() => {
                let is_written = |node: &Expr| matches!(node, Expr::Load(place) if stores.iter().any(|earlier| !are_apart(&earlier.target, place, function)));
                if assign.target.subscripts.iter().any(Expr::has_load)
                    || assign.value.any(&is_written)
                {
                    return None;
                }
                stores.push(assign);
            }
            _ if stores.is_empty()
                && !stmt
                    .any(&|own| own.target().is_some_and(|target| !declares(body, target.var))) => {
            }
            _ => return None,
        }
    }
    Some(stores).filter(|stores| {
        !stores.is_empty() && !stores.iter().any(|own| is_placed_by_local(&own.target, body))
    })
}
