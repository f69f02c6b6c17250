//! A plan with its space rows, and how it goes into the text.

use std::convert::Infallible;

use index_vec::IndexVec;
use indexmap::IndexMap;
use lxopt_access_matrix::{Nest, Nests};
use lxopt_ir::{AttrValue, Function, attr};
use lxopt_pass::{Context, Outcome, PassResult};
use lxopt_placement::Layout;
use lxopt_poly::{Model, Plan, Region, StmtId, rewrite_regions};
use lxopt_sets::{Aff, GaveUp};

use crate::Decision;

/// When and where each instance runs.
#[derive(Clone, Debug)]
pub struct Mapping {
    /// The order, which has passed [`Plan::check`].
    pub plan: Plan,
    /// Each statement's space rows, one for each axis of its home; fewer if loops inside it give the rest.
    pub space: IndexVec<StmtId, Vec<Aff>>,
    /// How the order came about.
    pub decisions: Vec<Decision>,
}

impl Mapping {
    /// Writes the tuples, and `#[on]` where the space rows are not their first entries.
    pub fn write(&self, model: &Model, layout: &Layout, region: &mut Region) {
        model.annotate(region, &mut |id, stmt| {
            let (space, axes) = (&self.space[id], layout.home_axes(id).len());
            let tuple = (0..self.plan.levels()).map(|level| self.plan.value(id, level));
            if tuple.take(axes).eq(space.iter().cloned()) {
                stmt.attrs.remove(attr::ON);
            } else {
                let rows = space.iter().map(|row| model.expr(id, row).into());
                stmt.attrs.set(attr::ON, AttrValue::Tuple(rows.collect()));
            }
        });
        self.plan.write(model, region);
    }
}

/// Writes the mapping that `planner` finds for each nest of `function`, with a remark for each decision.
pub fn map_nests(
    function: &mut Function,
    context: &Context,
    planner: impl Fn(&Nest, &Function) -> Result<Option<Mapping>, GaveUp>,
) -> PassResult {
    let nests = context.analysis::<Nests>(function);
    let mut mappings = IndexMap::new();
    for nest in nests.iter()? {
        let model = &nest.model;
        match planner(nest, function) {
            Ok(Some(mapping)) => {
                if nest.plan.as_ref().is_some_and(|old| *old != mapping.plan) {
                    context.remark(model.span(), "the plan that was here is replaced");
                }
                for decision in &mapping.decisions {
                    context.remark(decision.span(model), decision.describe(model, function));
                }
                mappings.insert(nest.region, (nest, mapping));
            }
            Ok(None) => context.remark(model.span(), "left as it is: no legal plan was found"),
            Err(reason) => context.remark(model.span(), format!("left as it is: {reason}")),
        }
    }
    let mut number = 0;
    let Ok(()) = rewrite_regions::<Infallible>(function, &mut |region| {
        if let Some((nest, mapping)) = mappings.get(&number) {
            mapping.write(&nest.model, &nest.layout, region);
        }
        number += 1;
        Ok(())
    });
    Ok(Outcome::changed_if(!mappings.is_empty()))
}
