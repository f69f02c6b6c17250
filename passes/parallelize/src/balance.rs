//! Shares out a triangular loop by the polynomial of its work, after Haghighat and Polychronopoulos's balanced chunks.
//!
//! In `for i in 0..N { for j in 0..i { … } }` the first fraction `x` of the rows holds about `N²x²/2` instances, so two
//! threads part at `x = 0.707`. `parallelize` finds that polynomial, and `balance` solves it at run time by bisection.

use itertools::Itertools;
use lxopt_ir::{
    Attrs, BinaryOp, Block, Entry, Expr, Function, Range, Scalar, Span, Stmt, StmtKind, While, attr,
};
use lxopt_loops::{Header, Shares};
use lxopt_nest::{Group, Work, instances};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{rewrite_loops, vars};
use lxopt_sets::{Aff, Atom, Conj, Constraint};
use lxopt_symbolic::Poly;

/// `--balance`.
pub const BALANCE: PassInfo = PassInfo {
    name: "balance",
    summary: "Cut triangular parallel loops into one run of equal work for each thread",
    description: "Uses the polynomial that `--parallelize` leaves in `#[work]`. A loop over cache tiles has too few \
        iterations to cut evenly, so it is still dealt out dynamically, but from its heavier end. The result is not \
        affine, so this comes after the passes that analyse loops.",
    options: &[],
    run,
};

/// The entries of `#[work]` for a row with nothing but constants before it, if one polynomial gives its work.
pub(crate) fn work_along(group: &Group, level: usize) -> Option<Vec<Entry>> {
    let (nest, place, fraction) = (group.nest, vars::scratch(0), vars::scratch(1));
    let (mut work, mut ranges) = (Poly::from(0), Vec::new());
    for &id in group.members.iter().filter(|&&id| group.span(id).freedom() + 1 >= group.freedom()) {
        let (statement, row) = (&nest.model.statements[id], nest.plan.value(id, level));
        let is_outermost =
            (0..level).all(|outer| nest.plan.value(id, outer).as_constant().is_some());
        let repeats = statement.stmt.any(&Stmt::repeats);
        let ([domain], true) = (statement.domain.pieces(), is_outermost && !repeats) else {
            return None;
        };
        let points = match row.terms() {
            [(Atom::Floor(tile), 1)] => &tile.numerator,
            _ => &row,
        };
        let mut iterators = statement.iterators();
        let scanned =
            iterators.remove(iterators.iter().position(|&own| points.coefficient(own).abs() == 1)?);
        let domain = domain.replace(
            scanned,
            &(Aff::from(scanned) + (Aff::from(place) - points) * points.coefficient(scanned)),
        );
        ranges.push(ends(
            &nest.solver.shadow(&domain.intersect(&nest.model.context), &iterators).ok()?,
        )?);
        let each = Work::of([&statement.stmt], nest.function).operations as usize
            + statement.references.len();
        work = work + instances(nest.model, &domain, &iterators)? * (each as i64).into();
    }
    let is_alike =
        |own: &[Aff; 2]| (0..2).all(|end| (&own[end] - &ranges[0][end]).as_constant().is_some());
    if !ranges.iter().all(is_alike) || work.degree_in(place) == 0 {
        return None;
    }
    let (first, last) = (Poly::from_aff(&ranges[0][0])?, Poly::from_aff(&ranges[0][1])?);
    let reached = first.clone() + (last - first.clone() + 1.into()) * fraction.into() - 1.into();
    let done = work.sum(place, &first, &reached);
    let size = |var| nest.model.expr(group.leader(), &Aff::from(var)).cast(Scalar::F64);
    let entries = (1..=done.degree_in(fraction))
        .map(|power| done.coefficient(fraction, power).approximate(&size));
    entries
        .map(|own| own.map(Entry::from))
        .collect::<Option<Vec<_>>>()
        .filter(|own| !own.is_empty())
}

/// The least and the greatest value of the first scratch variable, if it has one bound on each side.
fn ends(range: &Conj) -> Option<[Aff; 2]> {
    let place = vars::scratch(0);
    let end = |sign: i64| {
        let sides = range.constraints().iter().flat_map(Constraint::sides);
        let side =
            sides.filter(|side| side.coefficient(place).signum() == sign).exactly_one().ok()?;
        Some(Aff::from(place) - side * sign).filter(|end| !end.involves(place))
    };
    Some([end(1)?, end(-1)?])
}

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let changed = rewrite_loops(function, &mut |function, scope, stmt| {
        let work = stmt.attrs.tuple(attr::WORK)?;
        let is_number = |own: &Entry| function.type_of(&own.expr) == Scalar::F64.into();
        if !stmt.attrs.has(attr::PARALLEL) || scope.is_threaded() || !work.iter().all(is_number) {
            return None;
        }
        let mut attrs = stmt.attrs.clone();
        attrs.retain(|own| [attr::PARALLEL, attr::THREADS_IF].contains(&own.name.as_str()));
        let (block, manner) = if stmt.attrs.has(attr::CHUNK) {
            (
                in_equal_runs(stmt, work, attrs, function),
                "cut into one run of equal work for each thread",
            )
        } else {
            (from_heavier_end(stmt, work, attrs, function), "dealt out from its heavier end")
        };
        context
            .remark(stmt.span, format!("'{}' is {manner}", function.name_of(stmt.as_loop()?.var)));
        Some(block)
    });
    Ok(Outcome::changed_if(changed))
}

/// The work in the first `fraction` of the iterations.
fn done(work: &[Entry], fraction: &Expr) -> Expr {
    let terms = work.iter().rev().map(|own| own.expr.clone());
    terms.reduce(|higher, own| higher * fraction.clone() + own).unwrap_or(Expr::f64(1.0))
        * fraction.clone()
}

fn in_equal_runs(stmt: &Stmt, work: &[Entry], attrs: Attrs, function: &mut Function) -> Block {
    let (span, count) = (stmt.span, function.new_local("shares", Scalar::Index, None));
    let shares = Shares::of(stmt, count, function, |fraction, trips, function| {
        bisection(work, done(work, &Expr::f64(1.0)) * fraction, trips, span, function)
    });
    let share = function.new_iterator("share");
    let body = shares.run(share.into(), function);
    let threaded = Stmt::for_loop(share, Range::exclusive(0.into(), count.into()), 1, body, span)
        .with_attrs(attrs);
    [vec![Stmt::define(count, Shares::count(1), span)], shares.preparation, vec![threaded]].concat()
}

/// Finds the number of iterations whose work is nearest to `goal`.
fn bisection(
    work: &[Entry],
    goal: Expr,
    trips: Expr,
    span: Span,
    function: &mut Function,
) -> (Block, Expr) {
    let [low, high, middle] =
        ["low", "high", "middle"].map(|name| function.new_local(name, Scalar::Index, None));
    let [wanted, fraction] =
        ["goal", "fraction"].map(|name| function.new_local(name, Scalar::F64, None));
    let set = |var, value| vec![Stmt::set(var, value, span)];
    let half = Expr::binary(BinaryOp::FloorDiv, Expr::from(high) - Expr::from(low), 2.into());
    let reached = Expr::from(middle).cast(Scalar::F64) + Expr::f64(0.5);
    let is_short = Expr::binary(BinaryOp::Lt, done(work, &fraction.into()), wanted.into());
    let body = vec![
        Stmt::define(middle, Expr::from(low) + half, span),
        Stmt::define(
            fraction,
            Expr::binary(BinaryOp::Div, reached, trips.clone().cast(Scalar::F64)),
            span,
        ),
        Stmt::branch(is_short, set(low, Expr::from(middle) + 1), set(high, middle.into()), span),
    ];
    let search =
        StmtKind::While(While { test: Expr::binary(BinaryOp::Lt, low.into(), high.into()), body });
    let block = vec![
        Stmt::define(wanted, goal, span),
        Stmt::define(low, 0.into(), span),
        Stmt::define(high, trips, span),
        Stmt::new(search, span),
    ];
    (block, low.into())
}

fn from_heavier_end(
    stmt: &Stmt,
    work: &[Entry],
    mut attrs: Attrs,
    function: &mut Function,
) -> Block {
    let (span, header) = (stmt.span, Header::of(stmt, function));
    let (turn, grows) =
        (function.new_iterator("turn"), function.new_local("grows", Scalar::Bool, None));
    let iterator =
        function.new_local(function.name_of(header.counted.var).to_owned(), Scalar::Index, None);
    let trips = header.trips(function);
    let number = Expr::select(grows.into(), trips.clone() - 1 - Expr::from(turn), turn.into());
    let mut body = vec![Stmt::define(iterator, header.at(number, function), span)];
    body.extend(header.iteration(&iterator.into(), function));
    attrs.set_flag(attr::DYNAMIC);
    let is_light_first = Expr::binary(
        BinaryOp::Lt,
        Expr::f64(2.0) * done(work, &Expr::f64(0.5)),
        done(work, &Expr::f64(1.0)),
    );
    let threaded =
        Stmt::for_loop(turn, Range::exclusive(0.into(), trips), 1, body, span).with_attrs(attrs);
    [header.pins, vec![Stmt::define(grows, is_light_first, span), threaded]].concat()
}
