//! Regenerates guarded nests in their own order, with each loop split where a statement starts or stops.

use lxopt_codegen::{Generated, Separation, generate};
use lxopt_ir::{Function, Stmt, StmtKind, count};
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Model, Plan, Region, rewrite_regions};
use lxopt_sets::{GaveUp, Solver};

/// `--guard-elim`.
pub const GUARD_ELIM: PassInfo = PassInfo {
    name: "guard-elim",
    summary: "Split loops into a prologue, an unguarded core and an epilogue",
    description: "Removes affine tests from inside loops, without changing the order of any instances. A test on an \
        iterator splits its loop, a test on a remainder becomes a step or a short unrolling, and an invariant test moves \
        out. Bounds are tightened, so that no iteration is empty. The core is split first, so when the bound on growth \
        is reached, guards stay in the prologue and the epilogue. Nests that still carry a plan are left alone.",
    options: &[OptionSpec {
        name: "max-growth",
        kind: OptionKind::Int(1, 1000),
        default: "24",
        help: "how many times the number of statements may grow",
    }],
    run,
};

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let separation =
        Separation { everywhere: true, growth: options.int("max-growth").unwrap_or(1) as usize };
    let mut changed = false;
    rewrite_regions(function, &mut |region| {
        changed |= eliminate(region, separation, context);
        Ok(())
    })?;
    Ok(Outcome::changed_if(changed))
}

fn eliminate(region: &mut Region, separation: Separation, context: &Context) -> bool {
    let model = Model::of(region);
    let is_modelled_guard = |stmt: &Stmt| matches!(stmt.kind, StmtKind::If(_));
    let guards = count(&region.body, &is_modelled_guard);
    let opaque: usize = model
        .statements
        .iter()
        .map(|statement| count(std::slice::from_ref(&statement.stmt), &is_modelled_guard))
        .sum();
    if model.loops.is_empty() || guards == opaque && model.depth() < 2 {
        return false;
    }
    if region.is_planned() {
        context.remark(
            model.span(),
            "guards stay: the nest has a plan, which --hnf-codegen must turn into loops first",
        );
        return false;
    }
    match regenerate(region, &model, separation) {
        Ok(generated) => {
            if generated.reached_growth_limit {
                context.remark(
                    model.span(),
                    format!(
                        "some guards stay: the code would grow more than {} times",
                        separation.growth
                    ),
                );
            }
            let (before, after) = (
                count(&region.body, &|stmt| stmt.target().is_some()),
                count(&generated.body, &|stmt| stmt.target().is_some()),
            );
            if guards > opaque {
                context.remark(
                    model.span(),
                    format!("split at the guards: {before} assignments become {after}"),
                );
            }
            region.body = generated.body;
            true
        }
        Err(reason) => {
            context.remark(model.span(), format!("guards stay: {reason}"));
            false
        }
    }
}

/// Where inner loops shrink to points whose order depends on an outer iterator, new tests arise. A second round
/// splits at those, with what is left of the bound on growth.
fn regenerate(
    region: &mut Region,
    model: &Model,
    separation: Separation,
) -> Result<Generated, GaveUp> {
    let solver = Solver::default();
    let first = generate(region, model, &Plan::original(model), separation, &solver)?;
    let is_loop = |stmt: &Stmt| stmt.as_loop().is_some();
    let tests_in_cores = |block: &[Stmt]| {
        let is_guarded = |body: &[Stmt]| {
            count(body, &is_loop) == 0
                && count(body, &|own| matches!(own.kind, StmtKind::If(_))) > 0
        };
        count(block, &|stmt| stmt.as_loop().is_some_and(|counted| is_guarded(&counted.body)))
    };
    if first.reached_growth_limit || tests_in_cores(&first.body) == 0 {
        return Ok(first);
    }
    let again = Model::new(region.function, region.scope, &first.body);
    let growth = separation.growth * model.statements.len() / again.statements.len().max(1);
    Ok(
        match generate(
            region,
            &again,
            &Plan::original(&again),
            Separation { growth, ..separation },
            &solver,
        ) {
            Ok(second) if tests_in_cores(&second.body) < tests_in_cores(&first.body) => second,
            Ok(second) => Generated { reached_growth_limit: second.reached_growth_limit, ..first },
            Err(_) => first,
        },
    )
}
