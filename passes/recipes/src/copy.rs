//! The recipes that keep the order. They need no dependences, so they take any loop, affine or not.

use itertools::Itertools;
use lxopt_ir::{Attrs, BinaryOp, Block, Expr, Function, Loop, Range, Scalar, Stmt, Type, attr};
use lxopt_loops::{Header, Refusal, Site};
use lxopt_poly::tidy;

use crate::reorder::Made;

/// The most statements that the copies of one body may have.
const MOST_STATEMENTS: i64 = 50_000;

pub(crate) fn check_size(counted: &Loop, copies: i64) -> Result<(), Refusal> {
    if lxopt_ir::count(&counted.body, &|_| true) as i64 * copies > MOST_STATEMENTS {
        return Err(format!("it would grow past {MOST_STATEMENTS} statements").into());
    }
    Ok(())
}

fn at_least_zero(count: Expr, function: &Function) -> Expr {
    tidy(Expr::binary(BinaryOp::Max, 0.into(), count), function)
}

/// Every iteration in turn, if their number is a constant up to `most`.
pub(crate) fn written_out(header: &Header, most: i64, function: &Function) -> Option<Block> {
    let trips = header.trips(function).as_int().filter(|&trips| trips <= most)?;
    let copies = (0..trips)
        .flat_map(|number| header.iteration(&header.at(number.into(), function), function));
    Some(header.pins.iter().cloned().chain(copies).collect())
}

pub(crate) fn unroll(site: &mut Site, factor: i64) -> Made {
    check_size(site.counted, factor)?;
    let (header, function) = (Header::of(site.stmt, site.function), &*site.function);
    if let Some(copies) = written_out(&header, factor, function) {
        site.remark("is unrolled fully");
        return Ok(Some(copies));
    }
    let (trips, Loop { var, step, .. }) = (header.trips(function), &header.counted);
    let groups =
        at_least_zero(Expr::binary(BinaryOp::FloorDiv, trips.clone(), factor.into()), function);
    let rest = header.at(Expr::index(factor) * groups, function);
    let copy = |number| {
        header.iteration(
            &tidy(Expr::from(*var) + step.clone() * Expr::index(number), function),
            function,
        )
    };
    let mut block = header.pins.clone();
    block.push(header.with(|main| {
        main.range = Range::exclusive(main.range.start.clone(), rest.clone());
        main.step = Expr::index(factor) * step.clone();
        main.body = (0..factor).flat_map(copy).collect();
    }));
    if trips.as_int().is_none_or(|trips| trips % factor != 0) {
        block.push(header.with(|remainder| remainder.range.start = rest));
    }
    site.remark(format_args!("is unrolled {factor} times"));
    Ok(Some(block))
}

pub(crate) fn peel(site: &mut Site, first: i64, last: i64) -> Made {
    check_size(site.counted, first + last + 1)?;
    let (header, function) = (Header::of(site.stmt, site.function), &*site.function);
    let trips = header.trips(function);
    let peeled = |number: Expr, others: i64| {
        let copy = header.iteration(&header.at(number, function), function);
        match trips.as_int() {
            Some(trips) if trips > others => copy,
            Some(_) => Vec::new(),
            None => {
                let is_reached = Expr::binary(BinaryOp::Gt, trips.clone(), others.into());
                vec![Stmt::branch(is_reached, copy, Vec::new(), site.stmt.span)]
            }
        }
    };
    let mut block = header.pins.clone();
    block.extend((0..first).flat_map(|number| peeled(number.into(), number)));
    block.push(header.with(|middle| {
        middle.range.start = header.at(first.into(), function);
        middle.range.end =
            tidy(middle.range.end.clone() - middle.step.clone() * last.into(), function);
    }));
    block.extend(
        (0..last).rev().flat_map(|after| peeled(trips.clone() - (after + 1), first + after)),
    );
    site.remark(format_args!("loses its first {first} and its last {last} iterations"));
    Ok(Some(block))
}

pub(crate) fn split(site: &mut Site, at: Option<&str>) -> Made {
    check_size(site.counted, 2)?;
    let mut header = Header::of(site.stmt, site.function);
    let at = match at {
        Some(text) => header.pinned(read_index(text, site)?, "at", site.function),
        None => header.at(
            Expr::binary(BinaryOp::FloorDiv, header.trips(site.function), 2.into()),
            site.function,
        ),
    };
    let (function, Loop { range, step, .. }) = (&*site.function, &header.counted);
    let (sooner, sign) =
        if header.counted.descends() { (BinaryOp::Max, -1) } else { (BinaryOp::Min, 1) };
    let end =
        Expr::binary(sooner, range.end.clone() + sign * i64::from(range.inclusive), at.clone());
    let start = if step.as_int() == Some(1) {
        tidy(Expr::binary(BinaryOp::Max, range.start.clone(), at), function)
    } else {
        let before = header.trips_before(&Range::exclusive(range.start.clone(), at), function);
        header.at(at_least_zero(before, function), function)
    };
    let halves = [
        header
            .with(|early| early.range = Range::exclusive(range.start.clone(), tidy(end, function))),
        header.with(|late| late.range.start = start),
    ];
    site.remark("is split in two");
    Ok(Some(header.pins.iter().cloned().chain(halves).collect()))
}

/// An `index` expression over the integer arguments and the iterators around the loop.
fn read_index(text: &str, site: &Site) -> Result<Expr, Refusal> {
    let function = &*site.function;
    let outer = site.scope.loops.iter().filter_map(Stmt::as_loop).map(|counted| counted.var);
    let visible = function.params.iter().map(|param| param.var).chain(outer);
    let visible = visible
        .filter(|&var| !function.is_array(var) && function.vars[var].ty.scalar.is_integer())
        .collect_vec();
    let params = visible.iter().map(|&var| format!("{}: index", function.name_of(var))).join(", ");
    let parsed = lxopt_ir::parse(&format!("func @at({params}) {{ assume 0 == ({text}); }}")).ok();
    let mut value = parsed
        .and_then(|module| {
            Some(module.functions.first()?.body.iter().exactly_one().ok()?.kind.exprs()[0].clone())
        })
        .and_then(|test| match test {
            Expr::Binary(BinaryOp::Eq, zero, value) if *zero == Expr::index(0) => Some(*value),
            _ => None,
        })
        .ok_or_else(|| {
            format!(
                "'{text}' is not an index expression over the arguments and the outer iterators"
            )
        })?;
    value.substitute(&|var| {
        let own = Expr::from(visible[var.index()]);
        Some(if function.type_of(&own) == Type::INDEX { own } else { own.cast(Scalar::Index) })
    });
    Ok(value)
}

pub(crate) fn coalesce(site: &mut Site, depth: Option<usize>) -> Made {
    let mut headers = vec![Header::of(site.stmt, site.function)];
    let mut stmts = vec![site.stmt];
    while depth != Some(stmts.len())
        && let Some([inner]) =
            stmts.last().and_then(|last| last.as_loop()).map(|last| last.body.as_slice())
        && inner.as_loop().is_some()
        && !inner.attrs.has(attr::KEEP)
    {
        let mut outermost = headers[0].clone();
        let is_fixed = |expr: &Expr| {
            !headers.iter().any(|outer| expr.mentions(outer.counted.var))
                && outermost.pinned(expr.clone(), "", site.function) == *expr
        };
        let has_constant_step = inner.kind.exprs()[2].as_int().is_some();
        if !has_constant_step || !inner.kind.exprs().into_iter().all(is_fixed) {
            break;
        }
        headers.push(Header::of(inner, site.function));
        stmts.push(inner);
    }
    if stmts.len() < depth.unwrap_or(2) {
        return Err(format!(
            "it does not start a perfect rectangular nest of {} loops",
            depth.unwrap_or(2)
        )
        .into());
    }
    let (span, mut block) = (site.stmt.span, headers[0].pins.clone());
    let mut counts = Vec::new();
    for header in &headers {
        // Two negative counts must not make a positive product.
        let count = at_least_zero(header.trips(site.function), site.function);
        counts.push(if count.as_int() > Some(0) {
            count
        } else {
            let name = format!("{}_count", site.function.name_of(header.counted.var));
            let var = site.function.new_local(name, Scalar::Index, None);
            block.push(Stmt::define(var, count, span));
            var.into()
        });
    }
    let name = headers.iter().map(|header| site.function.name_of(header.counted.var)).join("_");
    let flat = site.function.new_iterator(name);
    let (mut body, mut rest) = (headers[headers.len() - 1].counted.body.clone(), Expr::from(flat));
    for (level, (header, count)) in headers.iter().zip(&counts).enumerate().rev() {
        let number = if level == 0 {
            rest.clone()
        } else {
            Expr::binary(BinaryOp::Mod, rest.clone(), count.clone())
        };
        rest = Expr::binary(BinaryOp::FloorDiv, rest, count.clone());
        let own = site.function.new_local(
            site.function.name_of(header.counted.var).to_owned(),
            Scalar::Index,
            None,
        );
        body.iter_mut().for_each(|stmt| {
            stmt.substitute(&|var| (var == header.counted.var).then(|| own.into()))
        });
        body.insert(0, Stmt::define(own, header.at(number, site.function), span));
    }
    let total = counts.into_iter().fold(Expr::index(1), |product, count| product * count);
    let is_parallel = stmts.iter().all(|stmt| stmt.attrs.has(attr::PARALLEL));
    let attrs = if is_parallel { site.stmt.attrs.clone() } else { Attrs::default() };
    let flat = Stmt::for_loop(flat, Range::exclusive(0.into(), total), 1, body, span);
    block.push(Stmt { label: site.stmt.label.clone(), attrs, ..flat });
    site.remark(format_args!("is coalesced with {} more", stmts.len() - 1));
    Ok(Some(block))
}
