//! Tiles of the sizes that the user gives.

use itertools::Itertools;
use lxopt_nest::{Group, Nest};
use lxopt_poly::{Plan, Row};
use lxopt_sets::GaveUp;

pub(crate) fn plan(nest: &Nest, sizes: &[i64]) -> Result<Option<Plan>, GaveUp> {
    let mut plan = nest.plan.clone();
    tile_outermost(&Group::whole(nest), 0, sizes, &mut plan)?;
    Ok(Some(plan).filter(|plan| plan != nest.plan))
}

fn tile_outermost(
    group: &Group,
    level: usize,
    sizes: &[i64],
    plan: &mut Plan,
) -> Result<(), GaveUp> {
    let (nest, leader) = (group.nest, group.leader());
    if level >= nest.plan.levels() {
        return Ok(());
    }
    if let Some(branches) = group.branches(nest.plan, level) {
        return branches
            .iter()
            .try_for_each(|branch| tile_outermost(branch, level + 1, sizes, plan));
    }
    let mut band = Vec::new();
    for inner in level..nest.plan.levels() {
        let row = |id| nest.plan.value(id, inner);
        // Constant rows between the loops of an imperfect nest only order the statements within a tile.
        if band.len() == sizes.len() || group.branches(nest.plan, inner).is_some() {
            continue;
        }
        if let Some((dependence, _)) = group.unordered.reversed_by(&row, nest.solver)? {
            nest.remark(
                leader,
                &row(leader),
                format!(
                    "'{}' is not tiled: that would reverse the {}",
                    nest.show(leader, &row(leader)),
                    nest.describe(dependence)
                ),
            );
            break;
        }
        band.push(inner);
    }
    for &id in &group.members {
        let tiles = band
            .iter()
            .zip(sizes)
            .map(|(&inner, &size)| Row::from(nest.plan.value(id, inner).floor_div(size)));
        let tuple = &mut plan.tuples[id];
        tuple.resize(tuple.len().max(level), Row::default());
        tuple.splice(level..level, tiles);
    }
    let rows =
        band.iter().map(|&inner| nest.show(leader, &nest.plan.value(leader, inner))).join(", ");
    nest.remark(
        leader,
        &nest.plan.value(leader, level),
        format!("tiled ({rows}) by {}", sizes[..band.len()].iter().join(" x ")),
    );
    Ok(())
}
