//! `--tune`: times a few variants of `-O3`, and prints the fastest as a pipeline.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use itertools::Itertools;
use lxopt_interp::{Inputs, Libraries};
use lxopt_ir::Module;
use lxopt_pass::Pipeline;

use super::engine::{self, Engine};
use super::{Action, options, run};
use crate::Session;

pub(super) const ACTION: Action = Action {
    name: "tune",
    summary: "Time some variants of -O3, and print the fastest as a pipeline to keep",
    replaces_output: true,
    run: tune,
};

/// Each variant gives one pass these options.
const VARIANTS: &[(&str, &str)] = &[
    ("tile", "l1-percent=50"),
    ("tile", "l1-percent=200"),
    ("tile", "l2-percent=50"),
    ("tile", "l2-percent=200"),
    ("tile", "time-tiles=pipeline"),
    ("schedule", "fuse=never"),
    ("parallelize", "threshold=1000000000000"),
];
const RUNS: usize = 3;
/// A variant has to beat the default by more than the noise of a measurement.
const MARGIN: f64 = 0.97;

fn tune(session: &Session, original: &Module, _: &Module) -> Result<()> {
    let registry = crate::registry();
    let default = registry.pipeline("O3").unwrap_or_default();
    let with_options = |(name, text): &(&str, &str)| {
        default
            .split(',')
            .map(|pass| if pass == *name { format!("{pass}{{{text}}}") } else { pass.into() })
            .join(",")
    };
    let variants = VARIANTS
        .iter()
        .map(|variant| (format!("{} {}", variant.0, variant.1), with_options(variant)));
    let (mut seen, mut best) = (Vec::new(), None::<(Duration, String)>);
    for (name, passes) in [("default".into(), default.to_string())].into_iter().chain(variants) {
        let mut module = original.clone();
        let pipeline = Pipeline::parse(&registry, &passes).map_err(|error| anyhow!("{error:?}"))?;
        pipeline
            .run(&mut module, &session.settings, &mut ())
            .map_err(|error| anyhow!("{error}"))?;
        if seen.contains(&module) {
            continue;
        }
        let time = least_time(session, original, &module)?;
        session.report(format_args!("{:10.3} ms  {name}", time.as_secs_f64() * 1e3));
        if best.as_ref().is_none_or(|known| time < known.0.mul_f64(MARGIN)) {
            best = Some((time, passes));
        }
        seen.push(module);
    }
    super::announce(session, format_args!("--pass-pipeline='{}'", best.unwrap_or_default().1))
}

/// The time of one call of each function, at its best.
fn least_time(session: &Session, original: &Module, transformed: &Module) -> Result<Duration> {
    let libraries = Libraries::open(&session.args.running.shared_libs)?;
    let selected = options::selected(session, original)?;
    let module = engine::linked(session, transformed, &selected, &libraries)?;
    let runner = Engine::chosen(session, Engine::NATIVE)[0].build(session, &module, &libraries)?;
    let mut total = Duration::ZERO;
    for (before, function) in selected.iter().zip(&module.functions) {
        let given = options::arguments(
            session,
            before,
            Inputs { size: options::large_size(before), ..Inputs::default() },
        )?;
        run::rehearse(engine::interpreter(session, &libraries), function, &given)?;
        let mut least = Duration::MAX;
        for _ in 0..RUNS {
            let mut arguments = given.clone();
            let start = Instant::now();
            runner(function, &mut arguments)?;
            least = least.min(start.elapsed());
        }
        total += least;
    }
    Ok(total)
}
