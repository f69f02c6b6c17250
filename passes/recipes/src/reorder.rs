//! The recipes that are a plan for one loop, or for it and the next.

use lxopt_ir::{Block, attr};
use lxopt_loops::{Refusal, Site, is_called};
use lxopt_nest::Group;
use lxopt_poly::Row;

pub(crate) type Made = Result<Option<Block>, Refusal>;

pub(crate) fn fission(site: &mut Site) -> Made {
    let study = site.study()?;
    let components = Group::whole(&site.nest(&study))
        .components(&|_, _| false)
        .into_iter()
        .map(|own| own.members)
        .collect::<Vec<_>>();
    if components.len() == 1 {
        let backward = study.dependences.iter().find(|own| own.sink < own.source);
        let reason = backward.map_or("it has one statement".into(), |dependence| {
            format!(
                "the {} closes a cycle of all its statements",
                site.nest(&study).describe(dependence)
            )
        });
        return Err(reason.into());
    }
    let mut plan = study.original.clone();
    for (number, members) in (0..).zip(&components) {
        members.iter().for_each(|&id| plan.tuples[id][0] = number.into());
    }
    let loops = site.reorder(&study, &plan)?;
    site.remark(format_args!("is distributed over {} loops", components.len()));
    Ok(Some(loops))
}

pub(crate) fn fuse(site: &mut Site, name: Option<&str>, shift: i64) -> Made {
    let mut fused = Vec::new();
    let mut last = site.stmt.clone();
    loop {
        // What may as well stand before both loops does not part them.
        let gap = site.following.iter().take_while(|stmt| site.scope.is_hoistable(stmt)).count();
        let Some(next) = site.following.get(gap).filter(|next| next.as_loop().is_some()).cloned()
        else {
            if fused.is_empty() && name.is_some() {
                return Err("no loop follows it".into());
            }
            break;
        };
        let loops = match fuse_pair(site, &last, &next, shift) {
            Ok(loops) => loops,
            Err(refusal) if fused.is_empty() || name.is_some() => return Err(refusal),
            Err(_) => break,
        };
        site.remark("is fused with the next loop");
        fused.pop();
        fused.extend(site.following.drain(..=gap).take(gap).chain(loops));
        match fused
            .last()
            .filter(|own| own.as_loop().is_some() && is_called(&next, name, site.function))
        {
            Some(own) => last = own.clone(),
            None => return Ok(Some(fused)),
        }
    }
    Ok(Some(fused).filter(|fused| !fused.is_empty()))
}

fn fuse_pair(
    site: &mut Site,
    first: &lxopt_ir::Stmt,
    second: &lxopt_ir::Stmt,
    shift: i64,
) -> Result<Block, Refusal> {
    let study = site.study_of(first, std::slice::from_ref(second))?;
    let (model, mut plan) = (&study.model, study.original.clone());
    let is_parallel = [first, second].iter().all(|own| own.attrs.has(attr::PARALLEL));
    for (tuple, statement) in plan.tuples.iter_mut().zip(&model.statements) {
        let place = statement.position[0];
        tuple[0] = 0.into();
        tuple[1].value += place * shift;
        tuple[2].value += place * model.statements.len() as i64 * 2;
        if !is_parallel {
            tuple[1].attrs = Default::default();
        }
    }
    if is_parallel && plan.check(&study.dependences, &study.solver)?.is_some() {
        plan.tuples.iter_mut().for_each(|tuple| tuple[1].attrs = Default::default());
    }
    site.reorder(&study, &plan)
}

pub(crate) fn reverse(site: &mut Site) -> Made {
    let study = site.study()?;
    let mut plan = study.original.clone();
    plan.tuples.iter_mut().for_each(|tuple| tuple[1].value = -&tuple[1].value);
    let loops = site.reorder(&study, &plan)?;
    site.remark("is reversed");
    Ok(Some(loops))
}

pub(crate) fn strip_mine(site: &mut Site, size: i64) -> Made {
    let mut study = site.study()?;
    let (strips, mut plan) = (study.blocks(size, site), study.original.clone());
    for tuple in &mut plan.tuples {
        tuple[0] = strips_of(&mut tuple[1], &strips);
    }
    let loops = site.reorder(&study, &plan)?;
    site.remark(format_args!("is cut into strips of {size}"));
    Ok(Some(loops))
}

/// The row over the strips of a loop, which takes over the loop's threads.
pub(crate) fn strips_of(within: &mut Row, strips: &lxopt_sets::Aff) -> Row {
    let is_for_threads = |name: &str| attr::DEALING.contains(&name);
    let mut attrs = within.attrs.clone();
    attrs.retain(|own| is_for_threads(&own.name));
    within.attrs.retain(|own| !is_for_threads(&own.name));
    Row { value: strips.clone(), attrs }
}
