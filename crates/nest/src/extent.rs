//! How many values a row takes.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Dim, Expr, Scalar};
use lxopt_poly::{Distance, Model, StmtId, vars};
use lxopt_sets::{Aff, Atom, Conj, Constraint, GaveUp, Solver, Var};
use lxopt_symbolic::{Poly, polynomial_points};

use crate::Nest;

/// What is assumed of a size that is known only at run time, in arrays of up to two, of three, and of more dimensions.
const USUAL_EXTENTS: [i64; 3] = [1024, 192, 64];
/// What is assumed of a window that slides over an array, such as the taps of a filter.
const USUAL_WINDOW: i64 = 8;

/// The steps that counting one domain may take.
const COUNTING_BUDGET: u64 = 50_000;

/// How many values `row` takes on a statement: exactly if its bounds or its arrays' are constants, and otherwise a guess.
pub fn estimated_extent(nest: &Nest, id: StmtId, row: &Aff) -> Result<i64, GaveUp> {
    Ok(match bounded_extent(nest, id, row)? {
        Some(extent) => extent,
        None if is_window(nest, id, row)? => USUAL_WINDOW,
        None => usual_extent(nest, id),
    })
}

/// The most values that `row` can take on a statement, if its bounds or its arrays' are constants.
pub fn bounded_extent(nest: &Nest, id: StmtId, row: &Aff) -> Result<Option<i64>, GaveUp> {
    let statement = &nest.model.statements[id];
    let mut within_arrays = nest.model.context.clone();
    for reference in
        statement.references.iter().filter(|own| own.is_exact && own.guard.constraints().is_empty())
    {
        let dims =
            nest.scope.shapes.get(&reference.place.var).into_iter().flat_map(|shape| &shape.dims);
        for (range, subscript) in dims.map(Dim::range).zip(reference.subscripts.iter().flatten()) {
            if let Some((start, end)) =
                range.and_then(|range| range.start.as_int().zip(range.past_end().as_int()))
            {
                within_arrays
                    .extend([Constraint::ge(subscript, start), Constraint::lt(subscript, end)]);
            }
        }
    }
    let mut extent = 1;
    for piece in statement.domain.pieces() {
        let overall = match Distance::of(row, &piece.intersect(&within_arrays), nest.solver)? {
            Distance { least: Some(least), most: Some(most) } => {
                Some(most.saturating_sub(least).saturating_add(1))
            }
            _ => None,
        };
        let Some(own) = overall.into_iter().chain(tile_width(piece, row)).min() else {
            return Ok(None);
        };
        extent = extent.max(own);
    }
    Ok(Some(extent))
}

/// The constant distance between the bounds of a row that is one iterator, where those move with the parameters alone.
fn tile_width(piece: &Conj, row: &Aff) -> Option<i64> {
    let [(Atom::Var(iterator), 1 | -1)] = *row.terms() else { return None };
    let is_own = |own: &&Constraint| {
        own.expr().vars().into_iter().all(|var| var == iterator || vars::is_parameter(var))
    };
    width(&piece.constraints().iter().filter(is_own).cloned().collect(), iterator)?.as_constant()
}

fn usual_extent(nest: &Nest, id: StmtId) -> i64 {
    let references = nest.model.statements[id].references.iter();
    let ranks = references
        .filter(|own| {
            own.writes || own.moving_subscripts() == own.subscripts.iter().flatten().count()
        })
        .map(|own| own.subscripts.len());
    USUAL_EXTENTS[ranks.max().unwrap_or(0).clamp(2, 4) - 2]
}

/// Whether `row` is an iterator that no write has, and that some subscript adds to one that the write has. If
/// that one is short, it is the window.
fn is_window(nest: &Nest, id: StmtId, row: &Aff) -> Result<bool, GaveUp> {
    let references = &nest.model.statements[id].references;
    let is_written = |var| {
        references.iter().any(|own| {
            own.writes
                && (own.subscripts.iter().flatten().any(|aff| aff.involves(var))
                    || vars::depth_of(var) < Some(own.private_depth))
        })
    };
    let [iterator] = row.vars()[..] else { return Ok(false) };
    let subscripts = references.iter().flat_map(|own| own.subscripts.iter().flatten());
    let added = subscripts.filter(|own| own.involves(iterator) && !is_written(iterator));
    for other in vars::unknowns(added.flat_map(Aff::vars).unique()) {
        if is_written(other)
            && bounded_extent(nest, id, &other.into())?.is_none_or(|own| own > USUAL_WINDOW)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Roughly how many values a statement's iterator takes in all, as an expression over the parameters.
pub fn symbolic_extent(
    model: &Model,
    id: StmtId,
    depth: usize,
    solver: &Solver,
) -> Result<Expr, GaveUp> {
    let statement = &model.statements[id];
    let (iterator, others): (_, Vec<_>) = (vars::iterator(depth), statement.iterators());
    let others: Vec<_> = others.into_iter().filter(|&other| other != iterator).collect();
    let mut extents = Vec::new();
    for piece in statement.domain.pieces() {
        extents.extend(
            width(&solver.shadow(piece, &others)?, iterator).filter(|own| !extents.contains(own)),
        );
    }
    let step = model.loops[statement.loops[depth]].step.abs();
    Ok(Expr::chain(
        BinaryOp::Max,
        extents.iter().take(2).map(|extent| model.expr(id, &extent.floor_div(step))),
    )
    .unwrap_or(0.into()))
}

/// The distance between a pair of the bounds on `var`: the shortest constant one if there is any.
fn width(range: &Conj, var: Var) -> Option<Aff> {
    let sides: Vec<_> = range
        .constraints()
        .iter()
        .flat_map(Constraint::sides)
        .filter(|side| !side.involves_in_floor(var))
        .collect();
    let limits = |sign: i64| {
        let own = sides.iter().filter(move |side| side.coefficient(var).signum() == sign);
        own.map(|side| side.replace(var, &0.into()).floor_div(side.coefficient(var).abs()))
    };
    let widths = limits(1).flat_map(|below| limits(-1).map(move |above| above + &below + 1));
    widths
        .filter(|width| !width.overflowed())
        .min_by_key(|width| (width.terms().len(), width.constant_term()))
}

/// How many values of `over` lie in `domain`, if one polynomial says so wherever there are any.
pub fn instances(model: &Model, domain: &Conj, over: &[Var]) -> Option<Poly> {
    let cases =
        polynomial_points(domain, over, &model.context, &Solver::new(COUNTING_BUDGET)).ok()??;
    cases.into_iter().map(|case| case.1).all_equal_value().ok()
}

/// The count of a statement whose loops bound one another, where the product of their extents would be too high.
fn triangular_count(model: &Model, id: StmtId) -> Option<Poly> {
    let [domain] = model.statements[id].domain.pieces() else { return None };
    let couples = |own: &Constraint| vars::unknowns(own.expr().vars()).len() > 1;
    let constraints = domain.constraints();
    (constraints.iter().any(couples) && !constraints.iter().any(|own| own.expr().has_floor()))
        .then(|| instances(model, domain, &model.statements[id].iterators()))?
}

/// A run-time test that a statement's iterators at `depths` take `least` values together: by their count if they are
/// all its iterators and that is a polynomial, and otherwise by the product of their extents.
pub fn has_instances(
    model: &Model,
    id: StmtId,
    depths: &[usize],
    least: f64,
    solver: &Solver,
) -> Result<Expr, GaveUp> {
    let count = (depths.len() == model.statements[id].depth() && least > 1.0)
        .then(|| triangular_count(model, id))
        .flatten();
    if let Some(count) = count {
        let estimate = count.approximate(&|var| model.expr(id, &var.into()).cast(Scalar::F64));
        match (count.as_constant(), estimate) {
            (Some(constant), _) => return Ok(Expr::bool(constant as f64 >= least)),
            (_, Some(estimate)) => {
                return Ok(Expr::binary(
                    BinaryOp::Ge,
                    estimate,
                    Expr::float(least.ceil(), Scalar::F64),
                ));
            }
            _ => {}
        }
    }
    let (mut least, mut factors) = (least, Vec::new());
    for &depth in depths {
        match symbolic_extent(model, id, depth, solver)? {
            Expr::Int(constant, _) => least /= constant.max(1) as f64,
            // A product of sizes could overflow an index.
            extent => factors.push(extent.cast(Scalar::F64)),
        }
    }
    Ok(match Expr::chain(BinaryOp::Mul, factors) {
        Some(product) if least > 1.0 => {
            Expr::binary(BinaryOp::Ge, product, Expr::float(least.ceil(), Scalar::F64))
        }
        _ => Expr::bool(least <= 1.0),
    })
}
