//! Checks the plan that a function's statements carry, and replaces them by loops in that order.

mod prepare;

use lxopt_codegen::{Separation, generate};
use lxopt_ir::{Diagnostic, Function, Stmt, attr, walk};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Coverage, Plan, Region, rewrite_regions};
use lxopt_sets::{GaveUp, Solver};

/// `--hnf-codegen`.
pub const HNF_CODEGEN: PassInfo = PassInfo {
    name: "hnf-codegen",
    summary: "Turn the plan in the #[schedule] attributes into loops",
    description: "Generates loops that run the instances in exactly the order of their tuples, ties in the original \
        order. Strides come from the Hermite normal form, so holes are skipped by steps wherever the statements share a \
        lattice. A loop covers all its statements' ranges, and each is guarded; `--guard-elim` removes the guards. A \
        `var` whose copies the plan interleaves becomes an array. An illegal plan is an error that names the dependence \
        and a pair of instances that it reverses. If the solver runs out of steps the loops stay as they were, with a \
        warning. With no plan, nothing changes.",
    options: &[],
    run,
};

/// Why a region gets no new loops.
enum Refusal {
    Illegal(Diagnostic),
    GaveUp(GaveUp),
}

impl From<Diagnostic> for Refusal {
    fn from(error: Diagnostic) -> Self {
        Self::Illegal(error)
    }
}

impl From<GaveUp> for Refusal {
    fn from(reason: GaveUp) -> Self {
        Self::GaveUp(reason)
    }
}

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    if !function.body.iter().any(|stmt| {
        stmt.any(&|inner| inner.attrs.has(attr::SCHEDULE) || inner.attrs.has(attr::PLAN))
    }) {
        return Ok(Outcome::Unchanged);
    }
    function.body.iter().for_each(|stmt| warn_of_partial_plan(stmt, context));
    rewrite_regions(function, &mut |region| {
        if !region.is_planned() {
            return Ok(());
        }
        match apply_plan(region) {
            Ok(()) => Ok(()),
            Err(Refusal::Illegal(error)) => Err(error),
            Err(Refusal::GaveUp(reason)) => {
                context.emit(Diagnostic::warning(
                    region.body[0].span,
                    format!("the plan is dropped and the loops stay, as {reason}"),
                ));
                lxopt_ir::walk_mut(&mut region.body, &mut |stmt| {
                    drop(stmt.attrs.remove(attr::SCHEDULE))
                });
                Ok(())
            }
        }
    })?;
    Ok(Outcome::Changed)
}

fn apply_plan(region: &mut Region) -> Result<(), Refusal> {
    let solver = Solver::default();
    let mut model = prepare::model(region);
    let plan = Plan::read(&mut model, region.function)?;
    prepare::check_inner_plans(&model, &plan, &solver)?;
    let dependences = model.sufficient_dependences_where(&solver, &|source, sink| {
        !plan.plain_precedes(source, sink)
    })?;
    if let Some(violation) = plan.check(&dependences, &solver)? {
        return Err(violation.diagnostic(&model, &plan, region.function).into());
    }
    region.body = generate(region, &model, &plan, Separation::default(), &solver)?.body;
    Ok(())
}

/// A forgotten tuple would otherwise shrink the plan in silence.
fn warn_of_partial_plan(stmt: &Stmt, context: &Context) {
    let mut unplanned = None;
    walk(std::slice::from_ref(stmt), &mut |inner| {
        unplanned = unplanned.or(Some(inner.span)
            .filter(|_| inner.target().is_some() && !inner.attrs.has(attr::SCHEDULE)));
    });
    let is_partial = Coverage::of(std::slice::from_ref(stmt)) == Coverage::Partial
        && !stmt.any(&|inner| inner.attrs.has(attr::PLAN));
    if let (true, Some(unplanned)) = (is_partial, unplanned) {
        let warning = Diagnostic::warning(
            stmt.span,
            "only some statements in this carry a tuple, so the plan orders just the loops inside it",
        );
        context.emit(warning.with_note(unplanned, "this statement carries none"));
    }
}
