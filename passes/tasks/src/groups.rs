//! Task and data parallelism together, after Ramaswamy, Sapatnekar and Banerjee (1994).
//!
//! The parallel nests are laid end to end on a line, each as long as its work, and every thread takes an equal piece of
//! that line. With work in the ratio 3 : 1, eight threads so form groups of six and two. A serial nest takes one thread,
//! which joins the others when it is done.

use itertools::Itertools;
use lxopt_ir::{Attrs, BinaryOp, Block, Expr, Function, Range, Scalar, Stmt, VarId, attr};
use lxopt_loops::{
    AUTO, Aim, Foresight, Iteration, LOOP, Shares, Site, THRESHOLD, Unnamed, rewrite_loops,
};
use lxopt_nest::Work;
use lxopt_pass::{Context, Options, PassInfo, PassResult};

/// `--groups`.
pub const GROUPS: PassInfo = PassInfo {
    name: "groups",
    summary: "Run independent nests at the same time, each on a group of threads sized by its work",
    description: "Takes a loop and those after it, as long as none writes a variable that another names. The \
        `#[parallel]` ones share the threads in proportion to a run-time estimate of their work, and each of the others \
        gets one thread. `auto` acts where a serial nest would leave threads idle, or where no nest is large enough for \
        all of them.",
    options: &[LOOP, AUTO],
    run,
};

/// The most nests that run together.
const WINDOW: usize = 16;
/// Beside a serial nest, threads take the parallel work in this many pieces each, as they become free.
const PIECES: i64 = 16;
/// A serial nest with less than this part of the work is not worth overlapping.
const LEAST_PART: f64 = 0.1;
/// What is assumed of a size that is known only at run time, and of the trips of a loop that data bounds.
const USUAL_SIZE: f64 = 1024.0;
const USUAL_TRIPS: i64 = 16;

/// A loop with an estimate of its cycles.
struct Member {
    stmt: Stmt,
    /// The estimate at run time.
    work: Expr,
    /// Its value for usual sizes.
    usual: f64,
}

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let (is_auto, name) = (options.flag("auto"), options.text("loop"));
    rewrite_loops(function, context, Aim { verb: "group", name, unnamed: Unnamed::Try }, |site| {
        let nests = independent_nests(site);
        if nests.len() < 2 || !nests.iter().any(|own| own.is_threaded()) || site.scope.is_threaded()
        {
            let reason = "no independent loop follows it, or none is parallel";
            return if name.is_some() { Err(reason.into()) } else { Ok(None) };
        }
        let members =
            nests.into_iter().map(|stmt| Member::of(stmt.clone(), site.function)).collect_vec();
        if is_auto && !pays(&members, context.settings.target.threads) {
            return Ok(None);
        }
        let total: f64 = members.iter().map(|own| own.usual).sum();
        let parts =
            members.iter().map(|own| format!("{:.0}%", 100.0 * own.usual / total)).join(", ");
        site.remark(format_args!(
            "is the first of {} nests on groups of threads, with about {parts} of the work",
            members.len()
        ));
        site.following.drain(..members.len() - 1);
        Ok(Some(together(members, is_auto, site.function)))
    })
}

/// The loop at `site`, and those after it that share no variable that one of them writes.
fn independent_nests<'a>(site: &'a Site) -> Vec<&'a Stmt> {
    let disturbs = |a: &Stmt, b: &Stmt| {
        a.any(&|own| own.target().is_some_and(|target| b.mentions(target.var)))
    };
    let mut nests = Vec::<&Stmt>::new();
    for stmt in [site.stmt].into_iter().chain(&*site.following).take(WINDOW) {
        let is_fit = stmt.as_loop().is_some()
            && !stmt.any(&Stmt::is_ordered)
            && (stmt.attrs.has(attr::PARALLEL) && !stmt.is_sealed()
                || !stmt.any(&Stmt::is_threaded));
        if !is_fit || nests.iter().any(|own| disturbs(own, stmt) || disturbs(stmt, own)) {
            break;
        }
        nests.push(stmt);
    }
    nests
}

impl Member {
    /// The work is that of the heaviest loop body, with the trips that the loops around it have halfway through.
    fn of(stmt: Stmt, function: &Function) -> Self {
        let (mut work, mut usual) = (Expr::f64(1.0), 1.0);
        Foresight::walk(
            std::slice::from_ref(&stmt),
            function,
            Iteration::Middle,
            &mut |ahead, inner| {
                let Some(counted) = inner.as_loop() else { return };
                let straight = counted.body.iter().filter(|own| !own.has_loop());
                let each = Work::of(straight, function);
                let trips =
                    ahead.loops.iter().chain([&inner]).filter_map(|own| own.as_loop()).map(|own| {
                        let trips =
                            ahead.value(&own.trips_over(&own.range)).unwrap_or(USUAL_TRIPS.into());
                        Expr::binary(BinaryOp::Max, trips, 1.into())
                    });
                let is_vector =
                    ahead.loops.iter().chain([&inner]).any(|own| own.attrs.has(attr::VECTOR));
                let each = (each.operations + 2.0) / if is_vector { 8.0 } else { 2.0 };
                let own = trips.fold(Expr::f64(each), |all, trips| all * trips.cast(Scalar::F64));
                if for_usual_sizes(&own) > usual {
                    (usual, work) = (for_usual_sizes(&own), own);
                }
            },
        );
        Self { stmt, work, usual }
    }
}

fn for_usual_sizes(expr: &Expr) -> f64 {
    match expr {
        Expr::Int(value, _) => *value as f64,
        Expr::Float(bits, _) => f64::from_bits(*bits),
        Expr::Cast(_, operand) => for_usual_sizes(operand),
        Expr::Unary(_, operand) => -for_usual_sizes(operand),
        Expr::Binary(op, left, right) => {
            let (left, right) = (for_usual_sizes(left), for_usual_sizes(right));
            match op {
                BinaryOp::Add => left + right,
                BinaryOp::Sub => left - right,
                BinaryOp::Mul => left * right,
                BinaryOp::FloorDiv => (left / right).floor(),
                BinaryOp::CeilDiv => (left / right).ceil(),
                BinaryOp::Max => left.max(right),
                _ => left.min(right),
            }
        }
        _ => USUAL_SIZE,
    }
}

fn pays(members: &[Member], threads: usize) -> bool {
    let total: f64 = members.iter().map(|own| own.usual).sum();
    let idle = |own: &Member| match own.stmt.as_loop().and_then(|own| own.range.extent().as_int()) {
        _ if !own.stmt.may_start_threads() => own.usual,
        Some(trips) if (1..threads as i64).contains(&trips) => {
            own.usual * (1.0 - trips as f64 / threads as f64)
        }
        _ => 0.0,
    };
    let is_constant = members.iter().all(|own| !own.work.any(&|node| matches!(node, Expr::Var(_))));
    let idle: f64 = members.iter().map(idle).sum();
    threads > 1 && idle >= LEAST_PART * total && (!is_constant || total >= 3.0 * THRESHOLD)
}

fn together(members: Vec<Member>, is_auto: bool, function: &mut Function) -> Block {
    let (span, mut attrs) = (members[0].stmt.span, Attrs::flag(attr::PARALLEL));
    if let Some(total) =
        Expr::chain(BinaryOp::Add, members.iter().map(|own| own.work.clone())).filter(|_| is_auto)
    {
        attrs.set_expr(
            attr::THREADS_IF,
            Expr::binary(BinaryOp::Ge, total, Expr::f64(3.0 * THRESHOLD)),
        );
    }
    let is_uneven =
        members.iter().any(|own| !own.stmt.is_threaded() || own.stmt.attrs.has(attr::DYNAMIC));
    if is_uneven {
        attrs.set_flag(attr::DYNAMIC);
    }
    let (parallel, serial): (Vec<_>, Vec<_>) =
        members.into_iter().partition(|own| own.stmt.is_threaded());
    let (count, share) =
        (function.new_local("shares", Scalar::Index, None), function.new_iterator("share"));
    let mut block =
        vec![Stmt::define(count, Shares::count(if is_uneven { PIECES } else { 1 }), span)];
    let shares = on_one_line(&parallel, count, &mut block, function);
    let runs = shares.iter().flat_map(|own| own.run(share.into(), function)).collect();
    // The serial nests take the numbers below zero, the heaviest first.
    let first = -(serial.len() as i64);
    let is = |op, number: i64| Expr::binary(op, share.into(), number.into());
    let serial = serial.into_iter().sorted_by(|a, b| b.usual.total_cmp(&a.usual));
    let mut body = (first..)
        .zip(serial)
        .map(|(at, own)| Stmt::branch(is(BinaryOp::Eq, at), vec![own.stmt], Vec::new(), span))
        .collect_vec();
    body.extend(if first < 0 {
        vec![Stmt::branch(is(BinaryOp::Ge, 0), runs, Vec::new(), span)]
    } else {
        runs
    });
    block.push(
        Stmt::for_loop(share, Range::exclusive(first.into(), count.into()), 1, body, span)
            .with_attrs(attrs),
    );
    block
}

/// Cuts the nests where `count` equal pieces of their joint work end, by statements that are added to `block`.
fn on_one_line(
    nests: &[Member],
    count: VarId,
    block: &mut Block,
    function: &mut Function,
) -> Vec<Shares> {
    let works = nests.iter().map(|_| function.new_local("work", Scalar::F64, None)).collect_vec();
    block.extend(
        works
            .iter()
            .zip(nests)
            .map(|(&var, own)| Stmt::define(var, own.work.clone(), own.stmt.span)),
    );
    let sum = |works: &[VarId]| {
        Expr::chain(BinaryOp::Add, works.iter().map(|&var| var.into())).unwrap_or(Expr::f64(0.0))
    };
    let mut all = Vec::new();
    for (number, own) in nests.iter().enumerate() {
        let mut shares = Shares::of(&own.stmt, count, function, |fraction, trips, _| {
            let inside = Expr::binary(
                BinaryOp::Div,
                fraction * sum(&works) - sum(&works[..number]),
                works[number].into(),
            );
            let inside = Expr::binary(
                BinaryOp::Min,
                Expr::binary(BinaryOp::Max, inside, Expr::f64(0.0)),
                Expr::f64(1.0),
            );
            (Vec::new(), (inside * trips.cast(Scalar::F64) + Expr::f64(0.5)).cast(Scalar::Index))
        });
        block.append(&mut shares.preparation);
        all.push(shares);
    }
    all
}
