//! Copies the operands of register tiles into contiguous buffers, once for all the tiles that share them.
//!
//! A tile has rows and lanes. An operand that is the same in every row is shared by the tiles of the loop
//! over blocks of rows, and one that is the same in every lane by those of the loop over blocks of lanes.
//! Each is computed into a buffer before that loop, in the order in which the tiles will read it.

mod ahead;
mod batch;
mod buffer;
mod copy;
mod lockstep;
mod operand;
mod panel;

use itertools::Itertools;
use lxopt_ir::{Assign, Block, Expr, Function, Stmt, StmtKind, UnaryOp};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Kind, Model, Region, Scope, StmtId, rewrite_loops, vars};
use lxopt_sets::{GaveUp, Set, Solver};

pub use lockstep::LOCKSTEP;

use buffer::Buffer;
use operand::{Operand, Sharing};

/// `--pack`.
pub const PACK: PassInfo = PassInfo {
    name: "pack",
    summary: "Copy the operands of register tiles into contiguous buffers",
    description: "Works on the loops that `--tile` and `--hnf-codegen` leave. An operand that many register tiles read, \
        and that is strided or takes arithmetic (such as `alpha * A[i, k]`), is computed once into an aligned buffer, \
        transposed as the tiles need it. Exactly the elements that the loops would read are copied. Where the loops \
        may write an element before they read it, as on the diagonal of a factorization, a run-time test keeps the \
        unpacked loops for those tiles. A tall, narrow panel that a loop updates many times is also kept in a buffer.",
    options: &[],
    run,
};

/// The steps that the solver may spend on one loop.
const BUDGET: u64 = 5_000_000;

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let mut changed = false;
    for sharing in [Some(Sharing::Rows), Some(Sharing::Lanes), None] {
        changed |= rewrite_loops(function, &mut |function, scope, stmt| {
            let solver = Solver::new(BUDGET);
            let packed = match sharing {
                Some(sharing) => pack_before(stmt, sharing, function, scope, context, &solver),
                None => panel::localize(stmt, function, scope, context, &solver),
            };
            packed
                .inspect_err(|reason| context.remark(stmt.span, format!("not packed: {reason}")))
                .ok()
                .flatten()
        });
        context.changed(function);
    }
    Ok(Outcome::changed_if(changed))
}

/// Packs the operands that the iterations of the loop `stmt` share.
fn pack_before(
    stmt: &Stmt,
    sharing: Sharing,
    function: &mut Function,
    scope: &Scope,
    context: &Context,
    solver: &Solver,
) -> Result<Option<Block>, GaveUp> {
    if !sharing.is_along(stmt) || is_ordered_by_others(stmt) {
        return Ok(None);
    }
    let mut region = Region { function, scope, body: vec![stmt.clone()], stands_alone: true };
    let model = Model::of(&region);
    let (mut copies, mut requests, mut readers) = (Vec::new(), Vec::new(), Vec::new());
    let mut filled: Vec<(StmtId, Expr, Expr)> = Vec::new();
    for id in model.statements.indices() {
        let statement = &model.statements[id];
        let (mut hazard, mut reads, mut fills) = (Set::empty(), Vec::new(), Vec::new());
        for operand in Operand::all(&model, id, sharing, region.function, scope) {
            let Some(buffer) =
                Buffer::plan(&operand, &model, region.function, &context.settings.target, solver)?
            else {
                continue;
            };
            let overwritten = overwritten_when(&operand, &model, solver)?.union(&buffer.overflow);
            // A test for each of several statements would multiply the copies of their loop.
            let is_alone = operand::neighbours(&model, id, statement.depth() - 1).len() == 1;
            if !is_alone && !solver.is_subset(&overwritten, &Set::empty())? {
                continue;
            }
            let serves = |(other, expr, _): &&(StmtId, Expr, Expr)| {
                let other = &model.statements[*other];
                *expr == operand.expr
                    && other.loops == statement.loops
                    && other.domain == statement.domain
            };
            if let Some((.., element)) = filled.iter().find(serves) {
                reads.push((operand.expr, element.clone()));
            } else if !solver.is_subset(&model.context.clone().into(), &overwritten)? {
                context.remark(
                    statement.stmt.span,
                    format!(
                        "packed '{}' for the tiles that share it",
                        region.function.show(&operand.expr)
                    ),
                );
                let (mut fill, element) = buffer.fill(&operand, &model, &mut region, solver)?;
                requests.extend(buffer.next_column(&operand, &model, &region, solver)?);
                copies.push(fill.remove(0));
                fills.append(&mut fill);
                filled.push((id, operand.expr.clone(), element.clone()));
                reads.push((operand.expr, element));
                hazard = hazard.union(&overwritten);
            }
        }
        if !reads.is_empty() {
            let tests = solver
                .coalesce(&hazard)?
                .pieces()
                .iter()
                .map(|piece| solver.gist(piece, &model.context))
                .collect::<Result<Set, _>>()?;
            let hazard = (!tests.pieces().is_empty()).then(|| {
                model.symbols.union_test(&tests, &|_| unreachable!("only parameters are left"))
            });
            copies.extend(hazard.iter().fold(fills, |fills, hazard| {
                vec![Stmt::branch(
                    Expr::unary(UnaryOp::Not, hazard.clone()),
                    fills,
                    Vec::new(),
                    stmt.span,
                )]
            }));
            readers.push((id, reads, hazard));
        }
    }
    // From the last, so that a copied loop moves no statement that is still to be found.
    let mut packed = stmt.clone();
    for (id, reads, hazard) in readers.into_iter().rev() {
        read_buffers(&mut packed, &model, id, &reads, hazard);
    }
    packed.kind.blocks_mut()[0].splice(
        0..0,
        requests.into_iter().unique_by(|own| {
            own.as_loop()
                .map(|own| own.body.iter().flat_map(|own| own.kind.exprs()).cloned().collect_vec())
        }),
    );
    Ok((!copies.is_empty()).then(|| [copies, vec![packed]].concat()))
}

/// Whether threads, ranks or a pending plan have a say in when the statements of `nest` run.
fn is_ordered_by_others(nest: &Stmt) -> bool {
    nest.is_threaded() || nest.any(&Stmt::is_ordered)
}

/// Makes a statement inside `nest` read the buffers, in a copy of its reduction loops if there is a `hazard`.
fn read_buffers(
    nest: &mut Stmt,
    model: &Model,
    id: StmtId,
    reads: &[(Expr, Expr)],
    hazard: Option<Expr>,
) {
    let statement = &model.statements[id];
    let StmtKind::Assign(Assign { mut value, .. }) = statement.stmt.kind.clone() else {
        unreachable!("only assignments have operands")
    };
    value.rewrite(&mut |expr| {
        if let Some((_, element)) = reads.iter().find(|read| read.0 == *expr) {
            *expr = element.clone();
        }
    });
    let outermost = (1..statement.depth() - 2)
        .rev()
        .take_while(|&depth| operand::only_sums(model, id, depth))
        .last()
        .unwrap_or(statement.depth() - 3);
    let (iterator, mut ordinal, mut around) = (model.iterator_vars(id)[outermost], 0, 0);
    nest.walk(&mut |own| {
        if ordinal < statement.ordinal && own.as_loop().is_some_and(|own| own.var == iterator) {
            around = ordinal;
        }
        ordinal += 1;
    });
    edit(nest, around, |outer| {
        let unpacked = outer.clone();
        edit(outer, statement.ordinal - around, |own| match &mut own.kind {
            StmtKind::Decl(decl) => decl.init = Some(value),
            StmtKind::Assign(assign) => assign.value = value,
            _ => unreachable!("the model's assignment is one, or a definition"),
        });
        if let Some(hazard) = hazard {
            *outer = Stmt::branch(hazard, vec![unpacked], vec![outer.clone()], outer.span);
        }
    });
}

/// Changes the statement of `root` that a walk visits after `ordinal` others.
fn edit(root: &mut Stmt, ordinal: usize, change: impl FnOnce(&mut Stmt)) {
    let (mut change, mut visited) = (Some(change), 0..);
    root.walk_mut(&mut |stmt| {
        if let Some(change) = change.take_if(|_| visited.next() == Some(ordinal)) {
            change(stmt);
        }
    });
}

/// The values of the parameters for which the loop may write an element of the operand and then read it.
fn overwritten_when(operand: &Operand, model: &Model, solver: &Solver) -> Result<Set, GaveUp> {
    let mut when = Vec::new();
    for dependence in model.dependences_where(solver, &|_, sink| sink == operand.id)? {
        let read = &model.statements[operand.id].references[dependence.sink_reference].place;
        if dependence.kind == Kind::Flow && operand.reads(read) {
            let instances = vars::unknowns(dependence.relation.vars());
            when.push(solver.shadow(&dependence.relation, &instances)?);
        }
    }
    Ok(when.into_iter().collect())
}
