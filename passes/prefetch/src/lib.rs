//! Asks for the cache lines that a walk down columns will need. Hardware does not, as each step is on a new page.

mod next_rows;

use lxopt_ir::{Access, Expr, Function, Layout, Loop, Role, Stmt, StmtKind};
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Scope, gap_in_row, most_trips, rewrite_loops, tidy};

/// `--prefetch`.
pub const PREFETCH: PassInfo = PassInfo {
    name: "prefetch",
    summary: "Fetch ahead where a long innermost loop walks down the columns of an argument",
    description: "Adds a `prefetch` for each cache line that such a loop will touch some iterations later. A tile of a \
        pipeline that reads its rows only once asks for the next rows as it goes. Other walks along rows, short loops and local \
        buffers are left to the hardware.",
    options: &[OptionSpec {
        name: "distance",
        kind: OptionKind::Int(1, 1024),
        default: "12",
        help: "how many iterations ahead",
    }],
    run,
};

/// More prefetches than this in one iteration would queue behind one another.
const MOST_LINES: usize = 8;

fn run(function: &mut Function, options: &Options, _: &Context) -> PassResult {
    let distance = options.int("distance").unwrap_or(1);
    let changed = rewrite_loops(function, &mut |function, scope, stmt| {
        let counted = stmt.as_loop()?;
        if counted.body.iter().any(|inner| {
            !inner.kind.blocks().is_empty() || matches!(inner.kind, StmtKind::Prefetch(_))
        }) {
            return None;
        }
        let is_long = most_trips(counted, function).is_none_or(|trips| trips > 2 * distance);
        let columns = lines_ahead(counted, distance * counted.step.as_int()?, function, scope);
        let lines = match is_long && (1..=MOST_LINES).contains(&columns.len()) {
            true => columns,
            false => next_rows::lines(counted, function, scope)?,
        };
        let requests = lines
            .into_iter()
            .map(|place| Stmt::new(StmtKind::Prefetch(Expr::Address(place)), stmt.span));
        let body = requests.chain(counted.body.iter().cloned()).collect();
        Some(vec![stmt.with_body(body)])
    });
    Ok(Outcome::changed_if(changed))
}

/// Whether evaluating this node where the program does not could be an error.
fn may_fault(node: &Expr) -> bool {
    node.has_doubtful_divisor() || matches!(node, Expr::Load(_) | Expr::Call(..) | Expr::Cast(..))
}

/// What the body touches of the arguments, at addresses that can be computed for any iteration.
fn places<'a>(counted: &'a Loop, function: &Function, scope: &Scope) -> Vec<&'a Access> {
    let mut places: Vec<&Access> = counted.body.iter().filter_map(Stmt::target).collect();
    counted.body.iter().for_each(|stmt| {
        stmt.walk_exprs(&mut |expr| {
            places.extend(if let Expr::Load(place) = expr { Some(place) } else { None })
        })
    });
    let is_local = |var| counted.body.iter().any(|stmt| stmt.is_decl_of(var));
    let is_computed =
        |own: &Expr| own.any(&|node| may_fault(node) || node.named_var().is_some_and(is_local));
    places.retain(|place| {
        function.vars[place.var].role == Role::Param
            && scope.shapes.get(&place.var).is_some_and(|shape| shape.layout != Layout::Rows)
            && !place.subscripts.iter().any(is_computed)
    });
    places
}

/// An element in each cache line that the body's column walks reach when the iterator has moved on by `ahead`.
fn lines_ahead(counted: &Loop, ahead: i64, function: &Function, scope: &Scope) -> Vec<Access> {
    // Each run of neighbours in a row is its first element, and the offsets of its ends from that.
    let mut runs: Vec<(&Access, i64, i64)> = Vec::new();
    for place in places(counted, function, scope) {
        let Some((last, others)) = place.subscripts.split_last() else { continue };
        if !others.iter().any(|own| own.mentions(counted.var)) || last.mentions(counted.var) {
            continue;
        }
        let offset_from = |first: &Access| {
            gap_in_row(first, place, function)
                .filter(|offset| offset.abs() <= 4 * lxopt_pass::Target::LINE_BYTES)
        };
        let end = place.lanes as i64 - 1;
        match runs.iter_mut().find_map(|run| Some((offset_from(run.0)?, run))) {
            Some((offset, run)) => (run.1, run.2) = (run.1.min(offset), run.2.max(offset + end)),
            None => runs.push((place, 0, end)),
        }
    }
    let lines = runs.into_iter().flat_map(|(first, low, high)| {
        let per_line =
            lxopt_pass::Target::LINE_BYTES / function.vars[first.var].ty.scalar.bytes() as i64;
        (low..high).step_by(per_line as usize).chain([high]).map(move |offset| {
            let mut subscripts = first.subscripts.clone();
            subscripts.iter_mut().for_each(|own| {
                own.substitute(&|var| (var == counted.var).then(|| Expr::from(var) + ahead))
            });
            subscripts.last_mut().into_iter().for_each(|last| *last = last.clone() + offset);
            Access::new(first.var, subscripts.into_iter().map(|own| tidy(own, function)).collect())
        })
    });
    lines.collect()
}
