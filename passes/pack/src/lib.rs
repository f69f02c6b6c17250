//! Copies the operands of register tiles into contiguous buffers, once for all the tiles that share them.
//!
//! A tile has rows and lanes. An operand that is the same in every row is shared by the tiles of the loop
//! over blocks of rows, and one that is the same in every lane by those of the loop over blocks of lanes.
//! Each is computed into a buffer before that loop, in the order in which the tiles will read it.

mod buffer;
mod operand;
mod panel;

use lxopt_ir::{Block, Function, Stmt, StmtKind, attr};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Kind, Model, Region, Scope, rewrite_loops, vars};
use lxopt_sets::{GaveUp, Set, Solver};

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
    if !sharing.is_along(stmt)
        || stmt.attrs.has(attr::PARALLEL)
        || stmt.attrs.has(attr::PIPELINE)
        || stmt.any(&|inner| inner.attrs.has(attr::SCHEDULE))
    {
        return Ok(None);
    }
    let mut region = Region { function, scope, body: vec![stmt.clone()], stands_alone: true };
    let model = Model::of(&region);
    let (mut copies, mut hazard, mut reads) = (Vec::new(), Set::empty(), Vec::new());
    for operand in model
        .statements
        .indices()
        .flat_map(|id| Operand::all(&model, id, sharing, region.function, scope))
        .collect::<Vec<_>>()
    {
        let Some(buffer) =
            Buffer::plan(&operand, &model, region.function, &context.settings.target, solver)?
        else {
            continue;
        };
        let overwritten = overwritten_when(&operand, &model, solver)?;
        if solver.is_subset(&model.context.clone().into(), &overwritten)? {
            continue;
        }
        context.remark(
            model.statements[operand.id].stmt.span,
            format!("packed '{}' for the tiles that share it", region.function.show(&operand.expr)),
        );
        hazard = hazard.union(&overwritten);
        let (copy, element) = buffer.fill(&operand, &model, &mut region, solver)?;
        copies.extend(copy);
        reads.push((operand, element));
    }
    if reads.is_empty() {
        return Ok(None);
    }
    let mut tests = Vec::new();
    for piece in solver.coalesce(&hazard)?.pieces() {
        tests.push(solver.gist(piece, &model.context)?);
    }
    model.annotate(&mut region, &mut |id, stmt| {
        let StmtKind::Assign(assign) = &mut stmt.kind else { return };
        *assign = match &model.statements[id].stmt.kind {
            StmtKind::Assign(resolved) if reads.iter().any(|read| read.0.id == id) => {
                resolved.clone()
            }
            _ => return,
        };
        for (operand, element) in reads.iter().filter(|read| read.0.id == id) {
            assign.value.rewrite(&mut |expr| {
                if *expr == operand.expr {
                    *expr = element.clone();
                }
            });
        }
    });
    copies.append(&mut region.body);
    Ok(Some(if tests.is_empty() {
        copies
    } else {
        let test = model.symbols.union_test(&tests.into_iter().collect(), &|_| {
            unreachable!("only parameters are left")
        });
        vec![Stmt::branch(test, vec![stmt.clone()], copies, stmt.span)]
    }))
}

/// The values of the parameters for which the loop may write an element of the operand and then read it.
fn overwritten_when(operand: &Operand, model: &Model, solver: &Solver) -> Result<Set, GaveUp> {
    let mut when = Vec::new();
    for dependence in model.dependences_where(solver, &|_, sink| sink == operand.id)? {
        let read = &model.statements[operand.id].references[dependence.sink_reference].place;
        if dependence.kind == Kind::Flow && operand.reads(read) {
            let instances: Vec<_> = dependence
                .relation
                .vars()
                .into_iter()
                .filter(|&var| !vars::is_parameter(var))
                .collect();
            when.push(solver.shadow(&dependence.relation, &instances)?);
        }
    }
    Ok(when.into_iter().collect())
}
