//! Moves a tall, narrow panel of an array into a buffer for as long as a loop keeps working on it.
//!
//! In place, each row of the panel lies on a page of its own, and a walk down it runs out of address translations
//! long before it runs out of cache.

use itertools::Itertools;
use lxopt_ir::{
    Access, BinaryOp, Block, Dim, Expr, Function, Range, Role, Shape, Stmt, VarId, attr,
};
use lxopt_pass::Context;
use lxopt_poly::{Model, Region, Scope, vars};
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Solver};

use crate::buffer::axis;
use crate::copy::{cells, copy};

/// A wider panel has rows that are long enough as they are.
const WIDEST_BYTES: i64 = 512;
/// The loop has to pass over the panel this often to repay the two copies.
const LEAST_PASSES: i64 = 16;

/// The loop `stmt` with the first such panel in a buffer, if it has one.
pub(crate) fn localize(
    stmt: &Stmt,
    function: &mut Function,
    scope: &Scope,
    context: &Context,
    solver: &Solver,
) -> Result<Option<Block>, GaveUp> {
    // The loop over a tile's steps: its bounds are those of a tile, and a register tile lies inside.
    let is_in_tile =
        stmt.as_loop().is_some_and(|own| own.range.end.unchain(BinaryOp::Min).len() > 1);
    if !is_in_tile
        || crate::is_ordered_by_others(stmt)
        || !stmt.any(&|own| own.attrs.has(attr::JAM))
    {
        return Ok(None);
    }
    let mut region = Region { function, scope, body: vec![stmt.clone()], stands_alone: true };
    let model = Model::of(&region);
    let mut arrays = Vec::new();
    for statement in
        model.statements.iter().filter(|own| own.depth() == model.depth() && own.depth() >= 3)
    {
        for write in statement
            .references
            .iter()
            .filter(|own| own.writes && region.function.vars[own.place.var].role == Role::Param)
        {
            let ([Some(row), Some(column)], [domain]) =
                (write.subscripts.as_slice(), statement.domain.pieces())
            else {
                continue;
            };
            let (domain, depth) = (domain.intersect(&model.context), |aff: &Aff| {
                aff.vars().into_iter().find_map(vars::depth_of)
            });
            let (Some(row @ 1..), Some(1..)) = (depth(row), depth(column)) else { continue };
            let passes =
                axis(&domain, 0, None, solver)?.is_some_and(|own| own.extent >= LEAST_PASSES);
            arrays.extend(
                (passes && axis(&domain, row, None, solver)?.is_none()).then_some(write.place.var),
            );
        }
    }
    for array in arrays.into_iter().unique().filter(|&array| !stmt.pins(array)) {
        if let Some(block) = with_buffer(array, &model, &mut region, solver)? {
            context.remark(
                stmt.span,
                format!(
                    "a panel of '{}' stays in a buffer while this loop works on it",
                    region.function.name_of(array)
                ),
            );
            return Ok(Some(block));
        }
    }
    Ok(None)
}

fn with_buffer(
    array: VarId,
    model: &Model,
    region: &mut Region,
    solver: &Solver,
) -> Result<Option<Block>, GaveUp> {
    let Some(touched) = cells(model, (array, 2), &|_| true, solver)? else { return Ok(None) };
    let hull = solver.hull(touched.pieces(), &model.context)?.intersect(&model.context);
    let bytes = region.function.vars[array].ty.scalar.bytes() as i64;
    let Some(columns) =
        axis(&hull, 1, None, solver)?.filter(|own| own.extent * bytes <= WIDEST_BYTES)
    else {
        return Ok(None);
    };
    let Some(rows) = row_range(&hull, model, solver)? else { return Ok(None) };
    if ![&rows.start, &rows.end].into_iter().all(|bound| region.scope.is_stable(bound)) {
        return Ok(None);
    }
    let written = cells(model, (array, 2), &|own| own.writes, solver)?.unwrap_or_default();
    let (span, function) = (model.span(), &mut *region.function);
    let buffer = function.new_local(
        format!("{}_panel", function.name_of(array)),
        function.vars[array].ty,
        Some(2),
    );
    let origin =
        model.symbols.expr(&columns.origin, &|_| unreachable!("an origin has only parameters"));
    let relocate = |place: &mut Access| {
        (place.var, place.subscripts[1]) = (buffer, place.subscripts[1].clone() - origin.clone())
    };
    let iterators = ["row", "column"].map(|name| function.new_iterator(name));
    let (home, mut away) =
        [(); 2].map(|()| Access::new(array, iterators.map(Expr::from).to_vec())).into();
    relocate(&mut away);
    let shape = Shape {
        dims: vec![Dim::Range(rows), Dim::Range(Range::exclusive(0.into(), columns.extent.into()))],
        ..Shape::default()
    };
    let mut work = region.body[0].clone();
    work.rewrite_places(array, &relocate);
    let mut block = vec![Stmt::declare_uninit(buffer, Some(shape), span)];
    block.extend(copy(
        Stmt::assign(away.clone(), Expr::Load(home.clone()), span),
        touched,
        &iterators,
        model,
        region,
        solver,
    )?);
    block.push(work);
    block.extend(copy(
        Stmt::assign(home, Expr::Load(away), span),
        written,
        &iterators,
        model,
        region,
        solver,
    )?);
    Ok(Some(block))
}

fn row_range(hull: &Conj, model: &Model, solver: &Solver) -> Result<Option<Range>, GaveUp> {
    let row = vars::iterator(0);
    let rows = solver.shadow(hull, &[vars::iterator(1)])?;
    let limit = |sign: i64| {
        let side = rows
            .constraints()
            .iter()
            .flat_map(Constraint::sides)
            .find(|side| side.coefficient(row) == sign && !side.involves_in_floor(row))?;
        Some(
            model
                .symbols
                .expr(&(Aff::from(row) - side * sign), &|_| unreachable!("the column is gone")),
        )
    };
    Ok(limit(1).zip(limit(-1)).map(|(first, last)| Range::inclusive(first, last)))
}
