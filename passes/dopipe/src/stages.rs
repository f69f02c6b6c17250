//! DOPIPE: the plan `(stage, block of i, original order)`.

use itertools::Itertools;
use lxopt_loops::{Refusal, Site, Study};
use lxopt_pass::Options;

use crate::{Overlap, block_size, weighed_components};

pub(crate) fn plan(site: &Site, study: &mut Study, options: &Options) -> Result<Overlap, Refusal> {
    let nest = site.nest(study);
    let components = weighed_components(&nest)?;
    if components.len() == 1 {
        return Err("all its statements lie on one cycle of dependences".into());
    }
    let most = options
        .int("stages")
        .map_or(site.context.settings.target.threads.max(2), |own| own as usize);
    let weights = components.iter().map(|own| own.1).collect_vec();
    let (stages, slowest) = balanced(&weights, most);
    let mut plan = study.original.clone();
    for ((component, _), &stage) in components.iter().zip(&stages) {
        component.members.iter().for_each(|&id| plan.tuples[id][0] = (stage as i64).into());
    }
    let size = block_size(options, slowest);
    let blocks = study.blocks(size, site);
    plan.tuples.iter_mut().for_each(|tuple| tuple.insert(1, blocks.clone().into()));
    Ok(Overlap {
        plan,
        gain: weights.iter().sum::<f64>() / slowest,
        summary: format!(
            "runs as a pipeline of {} stages, in blocks of {size}",
            stages[stages.len() - 1] + 1
        ),
    })
}

/// The stage of each weight, such that the heaviest of at most `most` runs of neighbours is as light as can be, and its weight.
fn balanced(weights: &[f64], most: usize) -> (Vec<usize>, f64) {
    let fill = |limit: f64| {
        let place = |(stage, load): &mut (usize, f64), &weight: &f64| {
            (*stage, *load) = if *load > 0.0 && *load + weight > limit {
                (*stage + 1, weight)
            } else {
                (*stage, *load + weight)
            };
            Some(*stage)
        };
        weights.iter().scan((0, 0.0), place).collect_vec()
    };
    let heaviest = weights.iter().copied().fold(0.0, f64::max);
    let runs = (0..=weights.len())
        .tuple_combinations()
        .map(|(from, to)| weights[from..to].iter().sum::<f64>());
    let limits = runs.filter(|&limit| limit >= heaviest).sorted_by(f64::total_cmp).collect_vec();
    let limit = limits[limits.partition_point(|&limit| fill(limit).last() >= Some(&most))];
    (fill(limit), limit)
}
