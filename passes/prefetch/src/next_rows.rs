//! Asks for the next rows of a pipeline's tile. Its rows are so short that hardware catches up only near their ends.

use itertools::Itertools;
use lxopt_ir::{Access, Expr, Function, Loop, Stmt, attr};
use lxopt_pass::Target;
use lxopt_poly::{Scope, tidy};

/// With more rows side by side, the requests only queue behind the loads.
const MOST_ROWS: usize = 3;

/// An element in each line that this iteration of `counted` will touch anew in the next one of the loop around it.
pub(crate) fn lines(counted: &Loop, function: &Function, scope: &Scope) -> Option<Vec<Access>> {
    let rows = scope
        .loops
        .last()?
        .as_loop()
        .filter(|_| scope.loops.iter().any(|own| own.attrs.has(attr::PIPELINE)))?;
    let (step, advance) = (counted.step.as_int()?.abs(), rows.step.as_int()?);
    let iterators = scope
        .loops
        .iter()
        .filter_map(Stmt::as_loop)
        .chain([counted])
        .map(|own| own.var)
        .collect_vec();
    // With more iterators than subscripts, as in a tile of time steps, it comes back to cells that are in cache.
    let is_fresh = |place: &&Access| {
        let Some((last, others)) = place.subscripts.split_last() else { return false };
        let moving =
            iterators.iter().filter(|&&var| place.subscripts.iter().any(|own| own.mentions(var)));
        let is_periodic =
            |own: &Expr| own.any(&|node| matches!(node, Expr::Binary(op, ..) if op.is_division()));
        last.mentions(counted.var)
            && others.iter().any(|own| own.mentions(rows.var))
            && moving.count() <= place.subscripts.len()
            && !place.subscripts.iter().any(is_periodic)
    };
    let places = crate::places(counted, function, scope).into_iter().filter(is_fresh).collect_vec();
    let moved = |place: &Access, rows_on: i64, along: i64| {
        let mut subscripts = place.subscripts.clone();
        let (last, others) = subscripts.split_last_mut().expect("it has rows");
        others.iter_mut().for_each(|own| {
            own.substitute(&|var| (var == rows.var).then(|| Expr::from(var) + rows_on))
        });
        *last = last.clone() + along;
        Access::new(place.var, subscripts.into_iter().map(|own| tidy(own, function)).collect())
    };
    let row_of = |place: &Access, rows_on| {
        let mut row = moved(place, rows_on, 0);
        row.subscripts.pop();
        row
    };
    let current = places.iter().map(|own| row_of(own, 0)).collect_vec();
    let fresh = places
        .iter()
        .filter(|own| !current.contains(&row_of(own, advance)))
        .unique_by(|own| row_of(own, 0))
        .collect_vec();
    let lines = fresh.iter().flat_map(|place| {
        let per_line = Target::LINE_BYTES as usize / function.vars[place.var].ty.scalar.bytes();
        (0..step).step_by(per_line).map(|along| moved(place, advance, along))
    });
    ((2..=128).contains(&step) && (1..=MOST_ROWS).contains(&fresh.len())).then(|| lines.collect())
}
