//! Rewrites what users may write into what a plan can hold: one quasi-affine tuple for each statement of the model.

use itertools::Itertools;
use lxopt_ir::{
    AttrValue, BinaryOp, Block, Decl, Diagnostic, Entry, Expr, Function, Scalar, Stmt, StmtKind,
    Type, UnaryOp, attr,
};
use lxopt_poly::{Coverage, Model, Plan, Region, StmtId, vars};
use lxopt_sets::{Aff, Conj, Constraint, Solver};

use crate::Refusal;

/// The most pieces that the entries of one tuple may have between them.
const MOST_CASES: usize = 32;

/// The model of a planned region, once each of its statements carries a quasi-affine tuple where it can.
pub(crate) fn model(region: &mut Region) -> Model {
    part_first_values(&mut region.body, region.function);
    loop {
        let mut model = Model::of(region);
        let mut replacements = Vec::new();
        for id in model.statements.indices() {
            let statement = &model.statements[id];
            replacements.push(match statement.stmt.attrs.tuple(attr::SCHEDULE) {
                _ if statement.initializes => None,
                Some(_) => split_by_cases(&mut model, id, region.function),
                None => lift_tuples(statement.stmt.clone(), region.function),
            });
        }
        if replacements.iter().all(Option::is_none) {
            return model;
        }
        model.annotate(region, &mut |id, stmt| {
            replacements[id.index()].take().into_iter().for_each(|new| *stmt = new)
        });
    }
}

/// A statement with tuples inside it runs as a whole, which keeps their order only if nothing ties with it.
pub(crate) fn check_inner_plans(
    model: &Model,
    plan: &Plan,
    solver: &Solver,
) -> Result<(), Refusal> {
    for (id, statement) in model
        .statements
        .iter_enumerated()
        .filter(|(_, statement)| has_lifted_tuple(&statement.stmt))
    {
        for (other, rival) in
            model.statements.iter_enumerated().filter(|(_, rival)| !rival.initializes)
        {
            let same_time = (0..plan.tuples[id].len()).map(|level| {
                Constraint::equal(
                    plan.value(id, level),
                    plan.value(other, level).substitute(&vars::to_sink),
                )
            });
            let tied = statement
                .domain
                .intersect(&rival.domain.substitute(&vars::to_sink))
                .intersect(&same_time.collect::<Conj>().into());
            let distinct = (0..statement.depth()).map(|depth| {
                Conj::universe()
                    .with(Constraint::lt(vars::iterator(depth), vars::sink_iterator(depth)))
            });
            let tied = if other == id { tied.intersect(&distinct.collect()) } else { tied };
            for piece in tied.pieces() {
                if !solver.is_empty(&piece.intersect(&model.context))? {
                    let message = format!(
                        "this loop is not affine, so the plan cannot interleave it with {}",
                        if other == id { "its other runs" } else { &rival.name }
                    );
                    return Err(Diagnostic::error(statement.stmt.span, message).into());
                }
            }
        }
    }
    Ok(())
}

/// Whether its tuple is the start of those inside it. A planner would have put those in a `#[plan]` block.
fn has_lifted_tuple(stmt: &Stmt) -> bool {
    stmt.as_loop().is_some_and(|counted| Coverage::of(&counted.body) == Coverage::Planned)
}

/// Makes an assignment of the first value of each `var` whose tuple has pieces, since a `var` cannot stand under a test.
fn part_first_values(block: &mut Block, function: &Function) {
    let has_pieces = |node: &Expr| {
        matches!(node, Expr::Select(..) | Expr::Binary(BinaryOp::Min | BinaryOp::Max, ..))
    };
    for mut stmt in std::mem::take(block) {
        stmt.kind.blocks_mut().into_iter().for_each(|inner| part_first_values(inner, function));
        let entries = stmt.attrs.tuple(attr::SCHEDULE).unwrap_or_default();
        // An `index` may be a size, which nothing may assign.
        if let StmtKind::Decl(Decl { var, init: Some(init), .. }) = &stmt.kind
            && function.vars[*var].ty != Type::INDEX
            && entries.iter().any(|entry| entry.expr.any(&has_pieces))
        {
            block.push(Stmt::declare_uninit(*var, None, stmt.span));
            stmt.kind = Stmt::set(*var, init.clone(), stmt.span).kind;
        }
        block.push(stmt);
    }
}

/// A statement whose tuple has pieces, as one guarded copy for each.
fn split_by_cases(model: &mut Model, id: StmtId, function: &Function) -> Option<Stmt> {
    let stmt = model.statements[id].stmt.clone();
    let entries = stmt.attrs.tuple(attr::SCHEDULE)?;
    let cases = entries.iter().map(|entry| {
        model
            .translate(id, function, |read| read.value(&entry.expr))
            .and_then(|value| value.cases())
    });
    let cases: Vec<Vec<(Conj, Aff)>> = cases.collect::<Option<_>>()?;
    let count = cases.iter().try_fold(1usize, |count, own| count.checked_mul(own.len()))?;
    let copy = |choice: Vec<&(Conj, Aff)>| {
        let tuple = entries.iter().zip(&choice).map(|(entry, case)| Entry {
            expr: model.expr(id, &case.1),
            attrs: entry.attrs.clone(),
        });
        let piece = choice.iter().fold(Conj::universe(), |all, case| all.intersect(&case.0));
        Stmt::branch(
            model.test(id, &piece),
            vec![with_tuple(stmt.clone(), tuple.collect())],
            Vec::new(),
            stmt.span,
        )
    };
    let copies = || cases.iter().multi_cartesian_product().map(copy).collect();
    (2..=MOST_CASES).contains(&count).then(|| Stmt::new(StmtKind::Block(copies()), stmt.span))
}

/// Gives a statement that is not affine one tuple, from those inside it, or else takes it apart.
fn lift_tuples(mut stmt: Stmt, function: &mut Function) -> Option<Stmt> {
    let (mut tuples, iterators) = (Vec::new(), stmt.declared());
    stmt.walk(&mut |inner| {
        tuples.extend(inner.attrs.tuple(attr::SCHEDULE).map(<[Entry]>::to_vec));
    });
    let Some(first) = tuples.first().cloned() else { return Some(with_tuple(stmt, Vec::new())) };
    let is_shared = |(level, entry): &(usize, &Entry)| {
        !iterators.iter().any(|&var| entry.expr.mentions(var))
            && tuples.iter().all(|tuple| tuple.get(*level) == Some(entry))
    };
    let shared = first.iter().enumerate().take_while(is_shared).count();
    if tuples.iter().all(|tuple| tuple.len() == shared) {
        stmt.walk_mut(&mut |inner| drop(inner.attrs.remove(attr::SCHEDULE)));
        return Some(with_tuple(stmt, first));
    }
    match &stmt.kind {
        StmtKind::For(counted) => {
            let forward = if counted.descends() {
                Expr::unary(UnaryOp::Neg, counted.var.into())
            } else {
                counted.var.into()
            };
            let keeps_its_order = tuples
                .iter()
                .all(|tuple| tuple.get(shared).is_some_and(|entry| entry.expr == forward));
            keeps_its_order.then(|| with_tuple(stmt, first[..shared].to_vec()))
        }
        StmtKind::If(branch) => {
            let is_disturbed = stmt.any(&|inner| {
                inner.target().is_some_and(|target| branch.test.mentions(target.var))
            });
            let (mut block, mut test) = (Vec::new(), branch.test.clone());
            if is_disturbed {
                let outcome = function.new_local("taken", Scalar::Bool, None);
                block.push(Stmt::define(
                    outcome,
                    std::mem::replace(&mut test, outcome.into()),
                    stmt.span,
                ));
            }
            block.extend(guard_each(branch.then.clone(), &test)?);
            block.extend(guard_each(branch.otherwise.clone(), &Expr::unary(UnaryOp::Not, test))?);
            Some(Stmt::new(StmtKind::Block(block), stmt.span))
        }
        _ => None,
    }
}

/// Moves a test onto each statement with a tuple, if nothing else in `block` needs its protection.
fn guard_each(block: Block, test: &Expr) -> Option<Block> {
    let guarded = |mut stmt: Stmt| {
        let may_fault = |expr: &Expr| {
            expr.any(&|node| matches!(node, Expr::Load(_)) || node.has_doubtful_divisor())
        };
        match (stmt.attrs.remove(attr::SCHEDULE), &stmt.kind) {
            (_, StmtKind::Decl(_)) => None,
            (Some(AttrValue::Tuple(tuple)), _) => Some(with_tuple(
                Stmt::branch(test.clone(), vec![stmt.clone()], Vec::new(), stmt.span),
                tuple,
            )),
            (_, StmtKind::If(branch)) if may_fault(&branch.test) => {
                let both = Expr::binary(BinaryOp::And, test.clone(), branch.test.clone());
                branch
                    .otherwise
                    .is_empty()
                    .then(|| Stmt::branch(both, branch.then.clone(), Vec::new(), stmt.span))
            }
            (_, StmtKind::For(_) | StmtKind::If(_) | StmtKind::Block(_))
                if !stmt.kind.exprs().into_iter().any(may_fault) =>
            {
                for inner in stmt.kind.blocks_mut() {
                    *inner = guard_each(std::mem::take(inner), test)?;
                }
                Some(stmt)
            }
            _ => None,
        }
    };
    block.into_iter().map(guarded).collect()
}

fn with_tuple(mut stmt: Stmt, tuple: Vec<Entry>) -> Stmt {
    stmt.attrs.set(attr::SCHEDULE, AttrValue::Tuple(tuple));
    stmt
}
