//! The inverse of closed forms: a polynomial in a loop's iterator is kept up to date by adding its differences.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Block, Expr, Function, Loop, Range, Stmt, StmtKind, Type, attr};
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{NestAtoms, Symbols, vars};
use lxopt_symbolic::{Atoms, Poly};

use crate::is_risky;

/// `--strength-reduce`.
pub const STRENGTH_REDUCE: PassInfo = PassInfo {
    name: "strength-reduce",
    summary: "Compute the non-linear subscripts of loops by additions",
    description: "Each `index` polynomial that multiplies a loop's iterator by itself or by a size gets a counter, and a \
        further one for each of its differences. A `#[parallel]` loop is cut into chunks, each of which starts its \
        counters from the closed form, so it stays parallel. The counters hide the subscripts from dependence analysis, \
        so this comes last. C compilers do the same for a product with a size, so `auto` takes only the squares and higher \
        powers in innermost loops.",
    options: &[
        OptionSpec {
            name: "chunk",
            kind: OptionKind::Int(1, 1 << 20),
            default: "64",
            help: "the iterations of a parallel loop between two restarts",
        },
        OptionSpec {
            name: "auto",
            kind: OptionKind::Flag,
            default: "false",
            help: "act only where a C compiler would not",
        },
    ],
    run,
};

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let mut body = std::mem::take(&mut function.body);
    let changed = reduce_all(&mut body, options, function, context);
    function.body = body;
    Ok(Outcome::changed_if(changed))
}

/// Inner loops come first, so that outer ones keep up the values from which their counters start.
fn reduce_all(
    block: &mut Block,
    options: &Options,
    function: &mut Function,
    context: &Context,
) -> bool {
    let (mut changed, is_auto) = (false, options.flag("auto"));
    for mut stmt in std::mem::take(block) {
        if !stmt.is_sealed() {
            stmt.kind
                .blocks_mut()
                .into_iter()
                .for_each(|inner| changed |= reduce_all(inner, options, function, context));
        }
        let Some(counted) = stmt.as_loop().filter(|own| !is_auto || is_straight_with_square(own))
        else {
            block.push(stmt);
            continue;
        };
        let reduced = reduce(&stmt, options.int("chunk").unwrap_or(1), function);
        if reduced.is_some() {
            let name = function.name_of(counted.var);
            context.remark(
                stmt.span,
                format!("'{name}' keeps its non-linear subscripts up to date by additions"),
            );
            changed = true;
        }
        block.extend(reduced.unwrap_or_else(|| vec![stmt]));
    }
    changed
}

/// Whether every iteration evaluates all of the body, in which a subscript multiplies the iterator by itself.
fn is_straight_with_square(counted: &Loop) -> bool {
    let is_square = |node: &Expr| matches!(node, Expr::Binary(BinaryOp::Mul, a, b) if a.mentions(counted.var) && b.mentions(counted.var) && !node.has_load());
    let chooses = |node: &Expr| {
        matches!(node, Expr::Select(..) | Expr::Binary(BinaryOp::And | BinaryOp::Or, ..))
    };
    let has = |test: &dyn Fn(&Expr) -> bool| {
        counted.body.iter().flat_map(|own| own.kind.exprs()).any(|own| own.any(&test))
    };
    counted.body.iter().all(|own| own.kind.blocks().is_empty()) && has(&is_square) && !has(&chooses)
}

fn reduce(stmt: &Stmt, chunk: i64, function: &mut Function) -> Option<Block> {
    let (mut counted, span) =
        (stmt.as_loop().filter(|_| !stmt.any(&Stmt::is_sealed))?.clone(), stmt.span);
    let (step, changed, iterator) = (counted.step.as_int()?, stmt.changed(), vars::iterator(0));
    let mut symbols = Symbols::default();
    let mut atoms = NestAtoms {
        symbols: &mut symbols,
        iterators: &[counted.var],
        varies: &|var| changed.contains(&var),
    };
    let mut reduced: Vec<(Poly, lxopt_ir::VarId)> = Vec::new();
    for own in &mut counted.body {
        own.walk_mut(&mut |inner| {
            let is_shape = matches!(&inner.kind, StmtKind::Decl(decl) if decl.shape.is_some())
                || matches!(inner.kind, StmtKind::Directive(_));
            inner
                .kind
                .exprs_mut()
                .into_iter()
                .filter(|_| !is_shape)
                .for_each(|expr| replace_products(expr, &mut atoms, &mut reduced, function));
        });
    }
    if reduced.is_empty() {
        return None;
    }
    let is_parallel = stmt.attrs.has(attr::PARALLEL);
    let first = if is_parallel {
        function.new_iterator("chunk")
    } else {
        function.new_local("first", Type::INDEX, None)
    };
    let mut block = Vec::new();
    for (mut poly, mut counter) in reduced {
        loop {
            let mut start = atoms.expr(&poly)?;
            start.substitute(&|var| (var == counted.var).then(|| first.into()));
            block.push(Stmt::define(counter, start, span));
            poly = poly.substitute(iterator, &(Poly::from(iterator) + step.into())) - poly;
            let difference = (poly.degree_in(iterator) > 0)
                .then(|| function.new_local("difference", Type::INDEX, None));
            let increase = difference.map_or_else(|| atoms.expr(&poly), |own| Some(own.into()))?;
            counted.body.push(Stmt::set(counter, Expr::from(counter) + increase, span));
            let Some(next) = difference else { break };
            counter = next;
        }
    }
    let whole = std::mem::replace(&mut counted.range.start, first.into());
    if !is_parallel {
        return Some(
            [
                vec![Stmt::define(first, whole, span)],
                block,
                vec![Stmt { kind: StmtKind::For(counted), ..stmt.clone() }],
            ]
            .concat(),
        );
    }
    let end = function.new_local("end", Type::INDEX, None);
    let chunks = Range { start: whole, end: end.into(), inclusive: counted.range.inclusive };
    let chunk_end =
        Expr::from(first) + (chunk * step - i64::from(chunks.inclusive) * step.signum());
    let whole_end = std::mem::replace(
        &mut counted.range.end,
        Expr::binary(if step > 0 { BinaryOp::Min } else { BinaryOp::Max }, chunk_end, end.into()),
    );
    block.push(Stmt::new(StmtKind::For(counted), span));
    let mut outer = Stmt {
        kind: StmtKind::For(Loop {
            var: first,
            range: chunks,
            step: (chunk * step).into(),
            body: block,
        }),
        ..stmt.clone()
    };
    outer.attrs.remove(attr::CHUNK);
    Some(vec![Stmt::define(end, whole_end, span), outer])
}

/// Replaces each largest part of `expr` that is a non-linear polynomial in the iterator by its counter.
fn replace_products(
    expr: &mut Expr,
    atoms: &mut NestAtoms,
    reduced: &mut Vec<(Poly, lxopt_ir::VarId)>,
    function: &mut Function,
) {
    let iterator = vars::iterator(0);
    let is_candidate = function.type_of(expr) == Type::INDEX && !is_risky(expr);
    let is_non_linear = |poly: &Poly| {
        poly.terms().any(|(vars, _)| vars.len() > 1 && vars.iter().contains(&iterator))
    };
    let Some(poly) = is_candidate.then(|| atoms.poly(expr)).flatten().filter(is_non_linear) else {
        return expr
            .operands_mut()
            .into_iter()
            .for_each(|operand| replace_products(operand, atoms, reduced, function));
    };
    // The copies of a jammed body differ by invariants, and share one counter.
    let offset = |own: &(Poly, lxopt_ir::VarId)| {
        let offset =
            Some(poly.clone() - own.0.clone()).filter(|rest| rest.degree_in(iterator) == 0)?;
        Some(Expr::from(own.1) + atoms.expr(&offset)?)
    };
    *expr = reduced.iter().find_map(offset).unwrap_or_else(|| {
        reduced.push((poly, function.new_local("position", Type::INDEX, None)));
        reduced[reduced.len() - 1].1.into()
    });
}
