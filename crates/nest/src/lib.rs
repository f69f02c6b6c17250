//! What the planners share: the loop that visits each nest, its strongly connected components, and
//! estimates of strides, extents and work. Estimates steer choices, and never decide what is legal.

mod components;
mod extent;
mod group;
mod motion;
mod sparse;
mod work;

pub use extent::{bounded_extent, estimated_extent, has_instances, instances, symbolic_extent};
pub use group::Group;
pub use motion::{Motion, Span, ends_in_channels, linear_part};
pub use work::Work;

use lxopt_ir::Function;
use lxopt_pass::{Context, Outcome, PassResult};
use lxopt_placement::{Layout, Placement};
use lxopt_poly::{Dependence, Model, Plan, Region, Scope, rewrite_regions};
use lxopt_sets::{GaveUp, Solver};

/// The steps that one planner may spend on one region: about a second.
pub const BUDGET: u64 = 25_000_000;

/// A region with loops, as a planner sees it.
pub struct Nest<'a> {
    /// Its function, without the body.
    pub function: &'a Function,
    /// What is known around it.
    pub scope: &'a Scope,
    /// Its model.
    pub model: &'a Model,
    /// Its [sufficient dependences](Model::sufficient_dependences).
    pub dependences: &'a [Dependence],
    /// The plan that it carries, or else its original order.
    pub plan: &'a Plan,
    /// Whether it carries a plan.
    pub is_planned: bool,
    /// Where its statements run, if the planner is to heed that.
    pub layout: Option<&'a Layout>,
    /// The solver, with this region's budget.
    pub solver: &'a Solver,
    /// The settings, and the way to the user.
    pub context: &'a Context,
}

impl Nest<'_> {
    /// A dependence in words.
    pub fn describe(&self, dependence: &Dependence) -> String {
        self.model.describe(dependence, self.function, self.solver)
    }

    /// A row of a statement, as the user would write it.
    pub fn show(&self, id: lxopt_poly::StmtId, row: &lxopt_sets::Aff) -> String {
        self.function.show(&self.model.expr(id, row))
    }

    /// If `row`, or the row that it cuts into tiles, runs along a distributed dimension: its format, and the tile's size.
    pub fn distribution_along(
        &self,
        id: lxopt_poly::StmtId,
        row: &lxopt_sets::Aff,
    ) -> Option<(lxopt_ir::Format, i64)> {
        let (row, size) = match row.terms() {
            [(lxopt_sets::Atom::Floor(floor), 1)] => (&floor.numerator, floor.denominator),
            _ => (row, 1),
        };
        let depth = self.model.statements[id].depth();
        let is_along = |space: &lxopt_sets::Aff| {
            !row.terms().is_empty() && linear_part(space, depth) == linear_part(row, depth)
        };
        self.layout?.space(id).into_iter().find(|own| is_along(&own.1)).map(|own| (own.0, size))
    }

    /// Gives a remark at the outermost loop that `row` scans, or else at the statement.
    pub fn remark(
        &self,
        id: lxopt_poly::StmtId,
        row: &lxopt_sets::Aff,
        message: impl Into<String>,
    ) {
        let statement = &self.model.statements[id];
        let depth = row.vars().into_iter().find_map(lxopt_poly::vars::depth_of);
        self.context.remark(
            depth
                .map_or(statement.stmt.span, |depth| self.model.loops[statement.loops[depth]].span),
            message,
        );
    }
}

/// Lets `planner` give each nest a new plan. Where the solver gives up, the nest stays as it is and the remark
/// says that it is not `participle`.
pub fn replan(
    function: &mut Function,
    context: &Context,
    participle: &str,
    planner: impl Fn(&Nest) -> Result<Option<Plan>, GaveUp>,
) -> PassResult {
    let mut changed = false;
    rewrite_regions(function, &mut |region: &mut Region| {
        let mut model = Model::of(region);
        if model.loops.is_empty() || model.statements.is_empty() {
            return Ok(());
        }
        let Ok(plan) = Plan::current(&mut model, region) else {
            context.remark(
                model.span(),
                format!(
                    "not {participle}: its plan must first be turned into loops by --hnf-codegen"
                ),
            );
            return Ok(());
        };
        let layout = Layout::new(&Placement::of(region)?, &mut model, region);
        let solver = Solver::new(BUDGET);
        let planned = model.sufficient_dependences(&solver).and_then(|dependences| {
            let (function, scope, is_planned) =
                (&*region.function, region.scope, region.is_planned());
            // An illegal plan stays as it is, for the code generator to refuse.
            if is_planned && plan.check(&dependences, &solver)?.is_some() {
                return Ok(None);
            }
            planner(&Nest {
                function,
                scope,
                model: &model,
                dependences: &dependences,
                plan: &plan,
                is_planned,
                layout: Some(&layout),
                solver: &solver,
                context,
            })
        });
        match planned {
            Ok(Some(new)) => {
                let values = |plan: &Plan| {
                    plan.tuples.iter().flatten().map(|row| row.value.clone()).collect::<Vec<_>>()
                };
                if !region.is_planned() && values(&new) == values(&plan) {
                    mark_loops(&new, &model, region);
                } else {
                    // The first rows of the new tuples need not be the space rows.
                    model.annotate(region, &mut |id, stmt| {
                        let rows: Vec<_> = layout
                            .space(id)
                            .iter()
                            .map(|own| model.expr(id, &own.1).into())
                            .collect();
                        if !rows.is_empty() {
                            stmt.attrs.set(lxopt_ir::attr::ON, lxopt_ir::AttrValue::Tuple(rows));
                        }
                    });
                    new.write(&model, region);
                }
                changed = true;
            }
            Ok(None) => {}
            Err(reason) => context.remark(model.span(), format!("not {participle}: {reason}")),
        }
        Ok(())
    })?;
    Ok(Outcome::changed_if(changed))
}

/// Gives the loops the attributes of a plan that keeps the original order.
fn mark_loops(plan: &Plan, model: &Model, region: &mut Region) {
    let mut attrs = std::collections::HashMap::new();
    for (tuple, statement) in plan.tuples.iter().zip(&model.statements) {
        attrs.extend(
            statement
                .loops
                .iter()
                .zip(tuple.iter().skip(1).step_by(2))
                .map(|(&own, row)| (model.loops[own].var, &row.attrs)),
        );
    }
    lxopt_ir::walk_mut(&mut region.body, &mut |stmt| {
        if let Some(&own) = stmt.as_loop().and_then(|counted| attrs.get(&counted.var)) {
            stmt.attrs = own.clone();
        }
    });
}
