//! `--unroll-period`: a loop whose iterator is halved, or tested for parity, runs a whole period in each iteration.

use itertools::Itertools;
use lxopt_ir::{Attrs, BinaryOp, Expr, Function, Loop, Range, Stmt, Type, attr};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{rewrite_loops, tidy};

use crate::is_plain;
use crate::merge::as_choice;
use crate::unroll::stores_along_row;

/// `--unroll-period`.
pub const UNROLL_PERIOD: PassInfo = PassInfo {
    name: "unroll-period",
    summary: "Unroll a loop by the small constant that divides its iterator",
    description: "Applies to an innermost loop that stores every element of a row, and has its iterator under `mod` or \
        `floordiv` by 2, 3 or 4, as when an image is enlarged or a mosaic is filled in. In each copy of the body the \
        subscripts are then linear and the tests fixed, so vectors can compute the copies apart and interleave them.",
    options: &[],
    run,
};

const LONGEST_PERIOD: i64 = 4;

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let changed = rewrite_loops(function, &mut |function, scope, stmt| {
        let counted =
            stmt.as_loop().filter(|own| stmt.attrs.is_empty() && own.step.as_int() == Some(1))?;
        if counted.body.iter().any(|own| own.any(&|inner| !is_plain(inner)))
            || !scope.is_stable(&counted.trips())
        {
            return None;
        }
        let period = period(counted, function).filter(|_| stores_along_row(counted))?;
        let one = counted
            .body
            .iter()
            .map(|own| as_choice(own, function).unwrap_or_else(|| own.clone()))
            .collect_vec();
        // Where the test decides whether a cell is stored at all, the scheduler makes a step of it.
        if !one.iter().any(|own| own.target().is_some_and(|target| function.is_array(target.var))) {
            return None;
        }
        let name = function.name_of(counted.var).to_string();
        context.remark(
            stmt.span,
            format!("'{name}' is unrolled by {period}, which its body divides it by"),
        );
        let (number, start) = (function.new_iterator(name), counted.range.start.clone());
        let mut body = Vec::new();
        for offset in 0..period {
            let mut copy = one.clone();
            let value = start.clone() + Expr::index(period) * number.into() + offset;
            for own in &mut copy {
                own.substitute(&|var| (var == counted.var).then(|| value.clone()));
                own.rewrite_exprs(&mut |node| {
                    if matches!(node, Expr::Binary(..))
                        && function.type_of(node) == Type::INDEX
                        && node.mentions(number)
                    {
                        *node = tidy(node.clone(), function);
                    }
                });
            }
            body.append(&mut copy);
        }
        function.separate_locals(&mut body);
        let by_period =
            |op| tidy(Expr::binary(op, counted.range.extent(), period.into()), function);
        let whole = Range::exclusive(0.into(), by_period(BinaryOp::FloorDiv));
        let mut block = vec![Stmt::for_loop(number, whole, 1, body, stmt.span)];
        let (left, end) = (by_period(BinaryOp::Mod), counted.range.past_end());
        if left != Expr::index(0) {
            let rest =
                Range::exclusive(Expr::binary(BinaryOp::Max, start, end.clone() - left), end);
            block.push(
                Stmt::for_loop(counted.var, rest, 1, counted.body.clone(), stmt.span)
                    .with_attrs(Attrs::flag(attr::KEEP)),
            );
        }
        Some(block)
    });
    Ok(Outcome::changed_if(changed))
}

/// The one constant by which the body divides the iterator.
fn period(counted: &Loop, function: &Function) -> Option<i64> {
    let mut divisors = Vec::new();
    for stmt in &counted.body {
        stmt.walk_exprs(&mut |node| match node {
            Expr::Binary(BinaryOp::Mod | BinaryOp::FloorDiv, position, by)
                if position.mentions(counted.var)
                    && !position.has_load()
                    && function.type_of(by) == Type::INDEX =>
            {
                divisors.push(by.as_int())
            }
            _ => {}
        });
    }
    divisors.into_iter().all_equal_value().ok()?.filter(|by| (2..=LONGEST_PERIOD).contains(by))
}
