//! DOACROSS: the plan `(block of i, phase, original order)`, or `(i, block of j + f*i, original order)`.

use itertools::Itertools;
use lxopt_ir::{Attrs, attr};
use lxopt_loops::{Refusal, Site, Study, cycles};
use lxopt_nest::Group;
use lxopt_pass::Options;
use lxopt_poly::Row;

use crate::{Overlap, all, block_size, weighed_components};

/// The greatest multiple of the outer iterator by which an inner loop is skewed.
const STEEPEST_SKEW: i64 = 8;
/// A block of an inner loop is at most this long, so that a row has several.
const LONGEST_STRETCH: i64 = 256;

pub(crate) fn plan(site: &Site, study: &mut Study, options: &Options) -> Result<Overlap, Refusal> {
    let nest = site.nest(study);
    let components = weighed_components(&nest)?;
    if components.len() == 1 {
        return along_inner_loop(site, study, options);
    }
    let waits = |group: &Group| study.carried().any(|own| group.members.contains(&own.sink));
    let mut plan = study.original.clone();
    for (phase, (component, _)) in (0i64..).zip(&components) {
        let attrs = if waits(component) { Attrs::default() } else { Attrs::flag(attr::NOWAIT) };
        component
            .members
            .iter()
            .for_each(|&id| plan.tuples[id][0] = Row { value: phase.into(), attrs: attrs.clone() });
    }
    let total: f64 = components.iter().map(|own| own.1).sum();
    let ordered = components.iter().filter(|own| waits(&own.0)).collect_vec();
    let slowest = ordered.iter().map(|own| own.1).fold(0.0, f64::max);
    let names = ordered.iter().map(|own| own.0.names()).join(", ");
    let size = block_size(options, total);
    let blocks = study.blocks(size, site);
    plan.tuples.iter_mut().for_each(|tuple| tuple.insert(0, blocks.clone().into()));
    Ok(Overlap {
        plan,
        gain: (total / slowest).min(site.context.settings.target.threads as f64),
        summary: format!("runs across threads in blocks of {size}, which wait only for {names}"),
    })
}

fn along_inner_loop(site: &Site, study: &Study, options: &Options) -> Result<Overlap, Refusal> {
    let (nest, model) = (site.nest(study), &study.model);
    if !model
        .statements
        .iter()
        .map(|own| own.loops.get(1))
        .all_equal_value()
        .is_ok_and(|inner| inner.is_some())
    {
        return Err(
            "all its statements lie on one cycle of dependences, and not in one inner loop".into(),
        );
    }
    let whole = Group::whole(&nest);
    let mut obstacle = None;
    for factor in 0..=STEEPEST_SKEW {
        let row = |id| model.forward(id, 1) + model.forward(id, 0) * factor;
        obstacle = whole.unordered.reversed_by(&row, &study.solver)?.map(|found| found.0);
        if obstacle.is_some() {
            continue;
        }
        let size = options
            .int("block")
            .unwrap_or(block_size(options, cycles(&nest, &all(study), 2)?).min(LONGEST_STRETCH));
        let mut plan = study.original.clone();
        for (id, tuple) in plan.tuples.iter_mut_enumerated() {
            tuple.splice(..2, [model.forward(id, 0).into(), row(id).floor_div(size).into()]);
        }
        let summary = format!(
            "runs across threads, each iteration {size} turns of the inner loop behind the last"
        );
        // Tiling makes the same pipeline with less traffic, so the automatic pipeline leaves such a nest to it.
        return Ok(Overlap { plan, gain: 1.0, summary });
    }
    Err(format!(
        "the {} runs against its inner loop",
        obstacle.map(|own| nest.describe(own)).unwrap_or_default()
    )
    .into())
}
