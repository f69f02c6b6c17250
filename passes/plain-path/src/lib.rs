//! Does no harm: small sizes run the function as it was written, and so do all if nothing better was found.

mod memory;

use itertools::Itertools;
use lxopt_ir::{
    BinaryOp, Block, Expr, Function, If, Role, Span, Stmt, StmtKind, Type, VarId, attr,
};
use lxopt_nest::{Work, has_instances};
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Model, Reference, Scope, Statement, vars};
use lxopt_sets::Solver;

/// `--plain-path`.
pub const PLAIN_PATH: PassInfo = PassInfo {
    name: "plain-path",
    summary: "Keep a copy of the function as it is, for small sizes",
    description: "Puts the body under a run-time test of its sizes, with a `#[keep]` copy as the other branch, so that \
        the passes after it never cost a small problem anything. A limit beyond 2^48 takes that \
        path too, as bounds derived from it could overflow. The test is marked `#[plain_path]`. Where the sizes are constants or are not known on \
        entry, the test is `true` and the copy only serves `--drop-plain-path`.",
    options: &[OptionSpec {
        name: "instances",
        kind: OptionKind::Int(0, 1 << 40),
        default: "100000",
        help: "the iterations of the largest nest from which the optimized path is taken; more if it only streams, and few for lone loops that do",
    }],
    run: keep_copy,
};

/// `--drop-plain-path`.
pub const DROP_PLAIN_PATH: PassInfo = PassInfo {
    name: "drop-plain-path",
    summary: "Undo --plain-path where one of its two paths is not needed",
    description: "If the optimized path has gained no vectors, no threads and no new loop order, the function becomes \
        what it was before `--plain-path`. If the test is `true`, the copy goes. Where passes have added arrays on the \
        heap, the test also asks for their memory, and that they stay within `--memory-limit`. The test that remains is \
        marked `#[size_test]`, so that C input can run the user's own text where it fails.",
    options: &[],
    run: drop_copy,
};

/// Bounds that are derived from limits of up to this size cannot overflow.
const LARGEST_LIMIT: i64 = 1 << 48;
/// The cycles of an instance for which `instances` is meant. Cheaper ones must be more to repay new buffers and threads.
const USUAL_CYCLES: f64 = 8.0;
/// Lone loops that stream get vectors and no buffers, which repay their tests from this many iterations.
const SHORT_STREAM: f64 = 48.0;
/// Nests beyond this many different sizes do not enter the test.
const MOST_TESTS: usize = 6;

fn keep_copy(function: &mut Function, options: &Options, _: &Context) -> PassResult {
    if !function.body.iter().any(Stmt::has_loop) {
        return Ok(Outcome::Unchanged);
    }
    let least = options.int("instances").unwrap_or(0) as f64;
    let large = is_large(function, least).or_else(|| may_be_large(function, least));
    let test = Expr::chain(BinaryOp::And, large.into_iter().chain(are_limits_modest(function)))
        .unwrap_or(Expr::bool(true));
    Ok(Outcome::changed_if(function.keep_original(test)))
}

/// A test of the arguments that some nest has `least` instances, if all the nests' sizes follow from them and vary.
fn is_large(function: &Function, least: f64) -> Option<Expr> {
    let (model, solver) =
        (Model::new(function, &Scope::of(function), &function.body), Solver::default());
    let repeats = |stmt: &Stmt| matches!(stmt.kind, StmtKind::For(_) | StmtKind::While(_));
    if model.statements.iter().any(|statement| statement.stmt.any(&repeats)) {
        return None;
    }
    let (mut looped, shapes) =
        (model.statements.iter().filter(|own| own.depth() > 0), function.shapes());
    let is_packed = |array| shapes.get(&array).is_some_and(|own| own.has_unit_stride());
    let only_streams =
        looped.all(|own| own.depth() == 1 && is_elementwise(own, &is_packed, function));
    let nests = model.statements.iter_enumerated().unique_by(|(_, statement)| &statement.loops);
    let deepest = nests
        .filter(|(_, statement)| statement.depth() + 1 >= model.depth())
        .sorted_by_key(|(_, statement)| model.depth() - statement.depth());
    let tests = deepest.take(8 * MOST_TESTS).map(|(id, statement)| {
        let body = model.statements.iter().filter(|own| own.loops == statement.loops);
        let cycles: f64 = body.map(|own| cycles_as_written(own, function)).sum();
        let least = match only_streams {
            true => least.min(SHORT_STREAM),
            false => least * (USUAL_CYCLES / cycles).max(1.0),
        };
        has_instances(&model, id, &(0..statement.depth()).collect_vec(), least, &solver).ok()
    });
    let tests = tests
        .collect::<Option<Vec<_>>>()?
        .into_iter()
        .filter(|test| *test != Expr::bool(false))
        .unique()
        .take(MOST_TESTS)
        .collect_vec();
    let is_known_on_entry = |test: &Expr| {
        !test.any(&|node| matches!(node, Expr::Var(var) if function.vars[*var].role != Role::Param))
    };
    Expr::chain(BinaryOp::Or, tests.iter().cloned())
        .filter(|test| is_known_on_entry(test) && !tests.contains(&Expr::bool(true)))
}

/// The same if every test on data were passed. Such a test may guard a load or a division, so the answer has neither.
fn may_be_large(function: &Function, least: f64) -> Option<Expr> {
    let is_data = |node: &Expr| {
        node.named_var()
            .is_some_and(|var| function.is_array(var) || function.vars[var].role == Role::Local)
    };
    let (mut unguarded, mut is_changed) = (function.clone(), false);
    for stmt in &mut unguarded.body {
        stmt.walk_mut(&mut |stmt| {
            if let StmtKind::If(If { test, then, otherwise }) = &stmt.kind
                && test.any(&is_data)
                && stmt.has_loop()
            {
                let arms =
                    [then, otherwise].map(|arm| Stmt::new(StmtKind::Block(arm.clone()), stmt.span));
                (stmt.kind, is_changed) = (StmtKind::Block(arms.into()), true);
            }
        });
    }
    let may_trap = |node: &Expr| {
        is_data(node)
            || matches!(node, Expr::Binary(op, _, by) if op.is_division() && by.as_int().is_none())
    };
    is_changed.then(|| is_large(&unguarded, least))?.filter(|test| !test.any(&may_trap))
}

/// Whether each iteration of a lone loop takes the next element of its arrays, or the next few, and nothing else.
fn is_elementwise(
    statement: &Statement,
    is_packed: &impl Fn(VarId) -> bool,
    function: &Function,
) -> bool {
    let follows = |own: &Reference| {
        let array = own.place.var;
        let steps =
            own.subscripts.iter().map(|aff| Some(aff.as_ref()?.coefficient(vars::iterator(0))));
        let is_packed = is_packed(array);
        match steps.skip_while(|step| *step == Some(0)).collect_vec()[..] {
            [] => {
                !own.writes
                    || !function.is_array(array)
                        && !statement.stmt.kind.exprs().iter().any(|value| value.mentions(array))
            }
            [Some(1)] => is_packed,
            [Some(1), Some(0)] => function.short_row(array).is_some_and(|length| length <= 4),
            [Some(2), ..] => {
                is_packed
                    && own.subscripts.last().is_some_and(|last| {
                        last.as_ref().is_some_and(|aff| aff.involves(vars::iterator(0)))
                    })
            }
            _ => false,
        }
    };
    Work::of([&statement.stmt], function).suits_vectors
        && statement.references.iter().all(|own| own.is_exact && follows(own))
}

/// What an instance takes under a C compiler, which does well on an innermost loop that only streams through rows.
fn cycles_as_written(statement: &Statement, function: &Function) -> f64 {
    let Some(innermost) = statement.depth().checked_sub(1).map(vars::iterator) else {
        return USUAL_CYCLES;
    };
    let streams = |own: &Reference| {
        let steps = own.subscripts.iter().map(|aff| Some(aff.as_ref()?.coefficient(innermost)));
        let is_recurrent = statement.references.iter().any(|other| {
            other.writes
                && other.place.var == own.place.var
                && other.subscripts.last() != own.subscripts.last()
        });
        match steps.skip_while(|step| *step == Some(0)).collect_vec()[..] {
            _ if !own.is_exact => false,
            [] => !own.writes,
            [Some(1)] => !is_recurrent,
            _ => false,
        }
    };
    let work = Work::of([&statement.stmt], function);
    if !work.suits_vectors || !statement.references.iter().all(streams) {
        return USUAL_CYCLES;
    }
    (work.operations + statement.references.len() as f64) / 8.0
}

/// Tests that no argument which only limits a loop, a test or a subscript, and so may stand for "no limit", is huge.
fn are_limits_modest(function: &Function) -> Vec<Expr> {
    let mut limits: Vec<&Expr> = Vec::new();
    let limits_something = |node: &Expr| matches!(node, Expr::Binary(op, ..) if op.is_comparison() || matches!(op, BinaryOp::Min | BinaryOp::Max));
    lxopt_ir::walk(&function.body, &mut |stmt| {
        if !matches!(stmt.kind, StmtKind::Assume(_)) {
            limits.extend(stmt.kind.exprs().into_iter().filter(|expr| expr.any(&limits_something)));
        }
    });
    let is_extent = |var| {
        function
            .params
            .iter()
            .flat_map(|param| &param.shape)
            .flat_map(|shape| shape.exprs())
            .any(|own| own.mentions(var))
    };
    let is_limit = |&var: &VarId| {
        !function.is_array(var)
            && function.vars[var].ty == Type::INDEX
            && !is_extent(var)
            && limits.iter().any(|own| own.mentions(var))
    };
    let within = |var: VarId| {
        [(BinaryOp::Ge, -LARGEST_LIMIT), (BinaryOp::Le, LARGEST_LIMIT)]
            .map(|(op, limit)| Expr::binary(op, var.into(), limit.into()))
    };
    function.params.iter().map(|param| param.var).filter(is_limit).flat_map(within).collect()
}

fn drop_copy(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let Some(position) = function.body.iter().position(|stmt| stmt.attrs.has(attr::VERSIONS))
    else {
        return Ok(Outcome::Unchanged);
    };
    let StmtKind::If(If { test, then, otherwise }) = &function.body[position].kind.clone() else {
        return Ok(Outcome::Unchanged);
    };
    let [Stmt { kind: StmtKind::Block(plain), attrs, .. }] = otherwise.as_slice() else {
        return Ok(Outcome::Unchanged);
    };
    if !attrs.has(attr::KEEP) {
        return Ok(Outcome::Unchanged);
    }
    // `--idioms` gives the copy vectors too.
    let is_as_written = !plain.iter().any(|stmt| stmt.any(&|own| is_vector(own, function)));
    let only_path = if !has_gained(then, plain, function) {
        if is_as_written {
            context.remark(
                function.span,
                "left as it was: no loop gained vectors, threads or a better order",
            );
        }
        plain.clone()
    } else {
        let is_always = *test == Expr::bool(true);
        if !is_always {
            let message =
                format!("the loops run as they were written unless {}", function.show(test));
            context.remark(function.span, message);
        }
        let mut stmt = Stmt::branch(test.clone(), then.clone(), otherwise.clone(), function.span);
        let mark = |tested: &mut Stmt| {
            if is_as_written && !is_always {
                tested.attrs.set_flag(attr::SIZE_TEST);
            }
        };
        match memory::require(test, then, plain, function, context) {
            Some(([flag, mut attempt], has_room)) => {
                mark(&mut attempt);
                *stmt.kind.exprs_mut()[0] = has_room;
                vec![flag, attempt, stmt]
            }
            None if is_always => then.clone(),
            None => {
                mark(&mut stmt);
                vec![stmt]
            }
        }
    };
    function.body.splice(position..=position, only_path);
    Ok(Outcome::Changed)
}

fn is_vector(stmt: &Stmt, function: &Function) -> bool {
    stmt.kind.exprs().into_iter().any(|expr| function.type_of(expr).is_vector())
}

fn has_gained(optimized: &Block, plain: &Block, function: &Function) -> bool {
    let outline = |block: &Block| {
        let mut parts = Vec::new();
        lxopt_ir::walk(block, &mut |stmt| {
            let is_threaded = stmt.may_start_threads();
            let is_vector = is_vector(stmt, function);
            if is_vector || stmt.as_loop().is_some() {
                parts.push((stmt.span, is_threaded, is_vector));
            }
        });
        parts
    };
    let (new, old) = (outline(optimized), outline(plain));
    // Loops that were only fused or distributed gain nothing by that alone.
    let innermost = |block: &Block| {
        let mut pairs = Vec::new();
        lxopt_ir::walk(block, &mut |outer| {
            pairs.extend(
                outer
                    .as_loop()
                    .into_iter()
                    .flat_map(|own| &own.body)
                    .filter(|inner| inner.target().is_some())
                    .map(|inner| (inner.span, outer.span)),
            )
        });
        pairs.into_iter().into_group_map()
    };
    let before = innermost(plain);
    // All that one call inlines has one span, and having fewer of those statements is no gain.
    let has_more = |new: &Vec<Span>, old: &Vec<Span>| {
        let old = old.iter().counts();
        new.iter().counts().into_iter().any(|(span, count)| Some(&count) > old.get(span))
    };
    new.iter().any(|part| (part.1 || part.2) && !old.contains(part))
        || innermost(optimized)
            .iter()
            .any(|(stmt, loops)| before.get(stmt).is_some_and(|old| has_more(loops, old)))
}
