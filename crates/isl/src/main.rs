//! Compares lxopt with isl. `make isl` runs it on the benchmark's kernels.
//!
//! - `lxopt-isl random COUNT` compares the answers on random sets.
//! - `lxopt-isl check FILE.ir…` compares each nest's dependences, and the answers on those as sets.
//! - `lxopt-isl time FILE.ir…` times dependence analysis, and code generation for the plans that the files carry.

mod isl;
mod nests;
mod queries;
mod text;

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use isl::Isl;
use itertools::Itertools;
use lxopt_poly::{Model, Plan, Region, rewrite_regions, vars};
use lxopt_sets::Solver;
use nests::{Nest, Times};
use queries::{Counts, Query};

/// So many of a nest's dependences serve as sets, evenly chosen.
const MOST_QUERIES: usize = 12;

fn main() -> Result<()> {
    let (isl, arguments) = (Isl::open()?, std::env::args().skip(1).collect_vec());
    let mut counts = Counts::default();
    match arguments.split_first() {
        Some((mode, [count])) if mode == "random" => (0..count.parse()?)
            .try_for_each(|seed| Query::random(seed).compare(&isl, &mut counts))?,
        Some((mode, files)) if mode == "check" => check(&isl, files, &mut counts)?,
        Some((mode, files)) if mode == "time" => return time(&isl, files),
        _ => bail!("usage: lxopt-isl random COUNT | check FILE.ir... | time FILE.ir..."),
    }
    println!(
        "{} answers agree with isl; lxopt gave up on {}, and isl on {}",
        counts.agreed, counts.gave_up, counts.isl_gave_up
    );
    Ok(())
}

fn for_each_nest(
    file: &str,
    visit: &mut dyn FnMut(&mut Region, Model) -> Result<()>,
) -> Result<()> {
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read '{file}'"))?;
    let module = lxopt_ir::parse(&text).map_err(|errors| anyhow!("{file}: {}", errors[0]))?;
    for mut function in module.functions {
        let outcome = rewrite_regions(&mut function, &mut |region| match Model::of(region) {
            model if model.depth() > 0 => visit(region, model),
            _ => Ok(()),
        });
        outcome.with_context(|| format!("in '{file}'"))?;
    }
    Ok(())
}

fn check(isl: &Isl, files: &[String], counts: &mut Counts) -> Result<()> {
    let (mut same, mut skipped) = (0, 0);
    for file in files {
        for_each_nest(file, &mut |_, model| {
            let (nest, dependences) =
                (Nest { isl, model: &model }, model.dependences(&Solver::default())?);
            if nest.is_plain() {
                nest.check_dependences(&dependences)?;
            }
            *if nest.is_plain() { &mut same } else { &mut skipped } += 1;
            let chosen =
                dependences.iter().step_by(dependences.len() / MOST_QUERIES + 1).collect_vec();
            chosen.iter().circular_tuple_windows().try_for_each(|(own, next)| {
                let unknowns =
                    (0..model.statements[own.sink].depth()).map(vars::sink_iterator).collect();
                Query { first: own.relation.clone(), second: next.relation.clone(), unknowns }
                    .compare(isl, counts)
            })
        })?;
    }
    println!(
        "{same} nests have the dependences that isl finds; {skipped} are not affine or carry marks"
    );
    Ok(())
}

fn time(isl: &Isl, files: &[String]) -> Result<()> {
    println!("{:28}{:>30}{:>30}", "milliseconds: lxopt, isl", "dependences", "code generation");
    let mut ratios = [Vec::new(), Vec::new()];
    for file in files {
        let mut totals = [Times::default(); 2];
        let mut add = |task: usize, [ours, theirs]: Times| {
            totals[task] = [totals[task][0] + ours, totals[task][1] + theirs]
        };
        for_each_nest(file, &mut |region, mut model| {
            let plan =
                region.is_planned().then(|| Plan::read(&mut model, region.function)).transpose()?;
            let nest = Nest { isl, model: &model };
            if nest.is_plain() {
                add(0, nest.time_dependences()?);
            }
            if let Some(plan) = plan {
                add(1, nest.time_generation(region, &plan)?);
            }
            Ok(())
        })?;
        print!("{:28}", Path::new(file).file_stem().unwrap_or_default().to_string_lossy());
        for (times, ratios) in totals.iter().zip(&mut ratios) {
            let [ours, theirs] = times.map(|own| 1e3 * own.as_secs_f64());
            ratios.extend((ours > 0.0).then_some(theirs / ours));
            print!(
                "{:>30}",
                if ours > 0.0 {
                    format!("{ours:.3} {theirs:9.3} {:7.1}x", theirs / ours)
                } else {
                    "-".into()
                }
            );
        }
        println!();
    }
    for (task, ratios) in ["dependences", "code generation"].into_iter().zip(ratios) {
        let mean = (ratios.iter().map(|own| own.ln()).sum::<f64>() / ratios.len() as f64).exp();
        let (least, below) = (
            ratios.iter().copied().fold(f64::INFINITY, f64::min),
            ratios.iter().filter(|own| **own < 3.0).count(),
        );
        println!(
            "{task}: {mean:.1}x as fast as isl (geometric mean of {}); least {least:.1}x; {below} below 3x",
            ratios.len()
        );
    }
    Ok(())
}
