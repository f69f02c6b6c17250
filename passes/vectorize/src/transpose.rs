//! Replaces the gathers and scatters of a loop that walks along rows by whole vectors and shuffles.
//!
//! With a row in each lane, one iteration takes a column of `n` elements. `n` iterations take a square, which is
//! `n` plain vectors transposed. Swapping the off-diagonal blocks of size 1, 2, … `n/2` in turn does that.

use itertools::Itertools;
use lxopt_ir::{
    Access, BinaryOp, Block, Expr, Function, Loop, Range, Span, Stmt, StmtKind, VarId, declares,
};
use lxopt_poly::{Scope, gap, tidy};

use crate::survey::{Walk, places};

/// The most statements that the loop's body may have once it is unrolled.
const MOST_STATEMENTS: usize = 640;

/// What is known of the order that the loop's accesses need.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    Unknown,
    /// Loads may come early, and stores late if those of one scatter keep their order.
    Loose,
}

/// The stores of one vector's lanes, which follow one another in the body.
struct Scatter {
    position: usize,
    vector: Expr,
    places: Vec<Access>,
}

/// The loop in steps of a square, and the rest of it; `None` if it has no such gather or scatter.
pub(crate) fn by_squares(
    stmt: &Stmt,
    lanes: usize,
    order: Order,
    function: &mut Function,
    scope: &Scope,
) -> Option<Block> {
    let (counted, span) = (stmt.as_loop()?, stmt.span);
    let (body, step) = (&counted.body, counted.step.as_int().filter(|step| step.abs() == 1)?);
    let all = places(body);
    let walk = |place: &Access, function: &Function| {
        Walk::of(place, counted.var, function, scope, &|var| {
            declares(body, var) || is_assigned(body, var)
        })
    };
    let walks_along = |place: &Access| {
        matches!(walk(place, function), Walk::Forward | Walk::Backward)
            && !place.subscripts.iter().any(Expr::has_load)
    };
    let gathers = gathers(body, lanes, function)
        .into_iter()
        .filter(|own| own.iter().map(|place| walk(place, function)).all_equal())
        .filter(|own| {
            own.iter().all(|place| {
                walks_along(place) && (order == Order::Loose || !is_assigned(body, place.var))
            })
        })
        .collect_vec();
    let scatters = scatters(body, lanes);
    let is_only_scattered = |array| {
        all.iter().filter(|own| own.0.var == array).count()
            == scatters
                .iter()
                .flat_map(|own| &own.places)
                .filter(|place| place.var == array)
                .count()
    };
    let scatters = scatters
        .iter()
        .filter(|own| {
            own.places.iter().map(|place| walk(place, function)).all_equal()
                && own.places.iter().all(|place| {
                    walks_along(place)
                        && (order == Order::Loose
                            || is_only_scattered(place.var)
                                && are_rows_apart(place.var, &scatters, function))
                })
        })
        .collect_vec();
    if gathers.is_empty() && scatters.is_empty()
        || body.len() * lanes > MOST_STATEMENTS
        || body.iter().any(|own| !own.kind.blocks().is_empty())
    {
        return None;
    }

    let (reach, iterator) = (lanes as i64 - 1, Expr::from(counted.var));
    let ascends = |places: &[Access], function: &Function| {
        (walk(&places[0], function) == Walk::Forward) == (step > 0)
    };
    let column = |places: &[Access], turn: usize, function: &Function| {
        if ascends(places, function) { turn } else { lanes - 1 - turn }
    };
    let rows = |places: &[Access], function: &Function| {
        let lowest = iterator.clone() + if ascends(places, function) { 0 } else { reach * step };
        places
            .iter()
            .map(|place| row_at(place, counted.var, lowest.clone(), lanes, function))
            .collect_vec()
    };
    let mut square = Vec::new();
    let mut loaded = Vec::new();
    for gather in &gathers {
        loaded.push(transposed(
            rows(gather, function).into_iter().map(Expr::Load).collect(),
            function,
            &mut square,
            span,
        ));
    }
    let mut stored = vec![vec![Expr::bool(false); lanes]; scatters.len()];
    for turn in 0..lanes {
        let mut copy = Vec::new();
        for (position, own) in body.iter().enumerate() {
            match scatters.iter().position(|scatter| {
                (scatter.position..scatter.position + lanes).contains(&position)
            }) {
                Some(number) if scatters[number].position == position => {
                    let held = function.new_local(
                        "column",
                        function.type_of(&scatters[number].vector),
                        None,
                    );
                    copy.push(Stmt::define(held, scatters[number].vector.clone(), span));
                    stored[number][column(&scatters[number].places, turn, function)] = held.into();
                }
                Some(_) => {}
                None => copy.push(own.clone()),
            }
        }
        for own in &mut copy {
            own.rewrite_exprs(&mut |node| {
                if let Some(number) =
                    gathers.iter().position(|gather| gathered(node, lanes).as_ref() == Some(gather))
                {
                    *node = loaded[number][column(&gathers[number], turn, function)].clone();
                }
            });
            own.substitute(&|var| {
                (var == counted.var).then(|| iterator.clone() + step * turn as i64)
            });
        }
        square.append(&mut copy);
    }
    for (scatter, columns) in scatters.iter().zip(stored) {
        let values = transposed(columns, function, &mut square, span);
        square.extend(
            rows(&scatter.places, function)
                .into_iter()
                .zip(values)
                .map(|(row, value)| Stmt::assign(row, value, span)),
        );
    }
    Some(with_remainder(counted, square, step, lanes as i64, function, span))
}

/// A loop over `square` in steps of `lanes`, then the original loop over what is left.
fn with_remainder(
    counted: &Loop,
    square: Block,
    step: i64,
    lanes: i64,
    function: &Function,
    span: Span,
) -> Block {
    let Range { start, end, inclusive } = counted.range.clone();
    let turns = Expr::binary(
        BinaryOp::Max,
        tidy(Expr::index(step) * (end.clone() - start.clone()) + i64::from(inclusive), function),
        0.into(),
    );
    let rest = start.clone()
        + Expr::index(step * lanes) * Expr::binary(BinaryOp::FloorDiv, turns, lanes.into());
    let whole = Stmt::for_loop(
        counted.var,
        Range::exclusive(start, rest.clone()),
        step * lanes,
        square,
        span,
    );
    vec![
        whole,
        Stmt::for_loop(
            counted.var,
            Range { start: rest, end, inclusive },
            step,
            counted.body.clone(),
            span,
        ),
    ]
}

fn is_assigned(body: &[Stmt], var: VarId) -> bool {
    body.iter().any(|stmt| stmt.is_write_of(var))
}

/// Whether no two lanes of the scatters into `array` share a row, so that their stores may be reordered.
fn are_rows_apart(array: VarId, scatters: &[Scatter], function: &Function) -> bool {
    let places = scatters.iter().flat_map(|own| &own.places).filter(|place| place.var == array);
    places.tuple_combinations().all(|(a, b)| {
        let mut leading = a.subscripts.iter().zip(&b.subscripts).rev().skip(1);
        leading.any(|(a, b)| gap(a, b, function).is_some_and(|gap| gap != 0))
    })
}

fn gathered(expr: &Expr, lanes: usize) -> Option<Vec<Access>> {
    let Expr::Vector(elements) = expr else { return None };
    elements
        .iter()
        .map(|element| {
            if let (Expr::Load(place), true) = (element, elements.len() == lanes) {
                Some(place.clone())
            } else {
                None
            }
        })
        .collect()
}

/// The gathers that `body` is sure to make. One in an arm of a scalar test may be out of bounds.
fn gathers(body: &[Stmt], lanes: usize, function: &Function) -> Vec<Vec<Access>> {
    let mut open =
        body.iter().rev().flat_map(|stmt| stmt.kind.exprs().into_iter().rev()).collect_vec();
    let mut found = Vec::new();
    while let Some(expr) = open.pop() {
        found.extend(gathered(expr, lanes));
        match expr {
            Expr::Select(test, ..) | Expr::Binary(BinaryOp::And | BinaryOp::Or, test, _)
                if !function.type_of(test).is_vector() =>
            {
                open.push(test)
            }
            _ => open.extend(expr.operands().into_iter().rev()),
        }
    }
    found.into_iter().unique().collect()
}

fn scatters(body: &[Stmt], lanes: usize) -> Vec<Scatter> {
    let scatter = |(position, run): (usize, &[Stmt])| {
        let lane = |(number, stmt): (usize, &Stmt)| match &stmt.kind {
            StmtKind::Assign(lxopt_ir::Assign {
                target, value: Expr::Lane(vector, lane), ..
            }) if *lane == number => Some((target.clone(), (**vector).clone())),
            _ => None,
        };
        let (places, vectors): (Vec<_>, Vec<_>) =
            run.iter().enumerate().map(lane).collect::<Option<Vec<_>>>()?.into_iter().unzip();
        Some(Scatter { position, vector: vectors.into_iter().all_equal_value().ok()?, places })
    };
    body.windows(lanes).enumerate().filter_map(scatter).collect()
}

/// The vector that starts at `place`, with `iterator` at `value`.
fn row_at(
    place: &Access,
    iterator: VarId,
    value: Expr,
    lanes: usize,
    function: &Function,
) -> Access {
    Access { lanes, ..crate::relay::at(place, iterator, &value, function) }
}

/// The columns of a square, computed by statements that are added to `block`.
fn transposed(
    rows: Vec<Expr>,
    function: &mut Function,
    block: &mut Block,
    span: Span,
) -> Vec<Expr> {
    let lanes = rows.len();
    let mut named = |value: Expr| {
        let var = function.new_local("part", function.type_of(&value), None);
        block.push(Stmt::define(var, value, span));
        Expr::from(var)
    };
    let mut rows = rows
        .into_iter()
        .map(|row| if matches!(row, Expr::Var(_)) { row } else { named(row) })
        .collect_vec();
    for size in (0..lanes.ilog2()).map(|stage| 1 << stage) {
        let swapped = (0..lanes).map(|row| {
            let picks = (0..lanes).map(|lane| {
                (lane & !size) + (row & size) + if lane & size == 0 { 0 } else { lanes }
            });
            named(Expr::Shuffle(
                Box::new(rows[row & !size].clone()),
                Box::new(rows[row | size].clone()),
                picks.collect(),
            ))
        });
        rows = swapped.collect();
    }
    rows
}
