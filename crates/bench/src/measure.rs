//! Checks and times every variant of one benchmark.

use std::time::Instant;

use anyhow::{Context, Result};

use crate::arrays::{self, Array};
use crate::build::{Executable, Workshop};
use crate::cache::Slot;
use crate::options::{Fp, Options};
use crate::program::Benchmark;
use crate::variant::{Role, Variant};

/// A peer that takes over a second, and this many times as long as the best peer, is run only once.
const HOPELESS: f64 = 1.5;

pub struct Row<'a> {
    pub name: String,
    /// The headline first.
    pub results: Vec<Timing<'a>>,
    /// Contraction alone moves the results beyond the tolerance, so builds without it were checked.
    pub is_ill_conditioned: bool,
}

pub struct Timing<'a> {
    pub variant: &'a Variant,
    /// The least time of a variant whose results are right, or why there is none.
    pub seconds: Result<f64, String>,
    /// Whether `seconds` comes from an earlier run.
    pub is_reused: bool,
    pub executable: Option<Executable>,
}

impl Timing<'_> {
    /// Whether its run took too long.
    pub fn was_stopped(&self) -> bool {
        self.seconds.as_ref().is_err_and(|reason| reason.starts_with("does not finish: stopped"))
    }
}

impl<'a> Row<'a> {
    pub fn of(&self, role: Role) -> impl Iterator<Item = &Timing<'a>> {
        self.results.iter().filter(move |timing| timing.variant.role == role)
    }

    /// The best peer's time over that of lxopt.
    pub fn ratio(&self) -> Option<f64> {
        Some(fastest(self.of(Role::Peer))?.0 / self.results[0].seconds.as_ref().ok()?)
    }
}

/// The least time among `timings`, and whose it is.
pub fn fastest<'t, 'a>(
    timings: impl Iterator<Item = &'t Timing<'a>>,
) -> Option<(f64, &'t Timing<'a>)> {
    timings
        .filter_map(|timing| Some((*timing.seconds.as_ref().ok()?, timing)))
        .min_by(|a, b| a.0.total_cmp(&b.0))
}

pub fn measure<'a>(
    benchmark: &Benchmark,
    variants: &'a [Variant],
    options: &Options,
) -> Result<Row<'a>> {
    let mut rig = Rig::new(benchmark, options)?;
    let slot = |variant| Slot::new(&benchmark.timed, variant, options);
    let mut row = Row {
        name: benchmark.name.clone(),
        results: Vec::new(),
        is_ill_conditioned: rig.is_ill_conditioned,
    };
    for variant in variants.iter().filter(|variant| variant.applies_to(&benchmark.timed)) {
        let reused = (options.reuse_peers && variant.role != Role::Lxopt)
            .then(|| slot(variant).load())
            .flatten();
        let is_reused = reused.is_some();
        let (seconds, executable) = match reused.ok_or_else(|| rig.prepare(variant)) {
            Ok(seconds) => (seconds, None),
            Err(Ok(executable)) => (Ok(f64::INFINITY), Some(executable)),
            Err(Err(error)) => (Err(format!("{error:#}")), None),
        };
        row.results.push(Timing { variant, seconds, is_reused, executable });
    }
    for round in 0..options.runs {
        run_round(&mut row, &rig, round == 0, options.hurry);
    }
    for timing in row.results.iter().filter(|timing| timing.variant.role != Role::Lxopt) {
        slot(timing.variant).store(&timing.seconds)?;
    }
    Ok(row)
}

/// Runs each variant once, so that a slow spell of the machine meets them all.
fn run_round(row: &mut Row, rig: &Rig, is_first: bool, hurries: bool) {
    let best_peer = fastest(row.of(Role::Peer)).map_or(f64::INFINITY, |(seconds, _)| seconds);
    // Whole processes are timed for this, set-up included. The likeliest winners run first.
    let mut quickest = f64::INFINITY;
    for timing in row.results.iter_mut().rev() {
        let (Ok(least), Some(executable)) = (&timing.seconds, &timing.executable) else { continue };
        let role = timing.variant.role;
        if is_first || role != Role::Peer || *least <= (HOPELESS * best_peer).max(1.0) {
            // A race need not show in every run, so lxopt is checked in each.
            let limit = if hurries && is_first && role == Role::Peer {
                (HOPELESS * quickest + 1.0).ceil()
            } else {
                f64::INFINITY
            };
            let start = Instant::now();
            let seconds =
                rig.time(timing.variant, executable, is_first || role == Role::Lxopt, limit);
            if role == Role::Peer && seconds.is_ok() {
                quickest = quickest.min(start.elapsed().as_secs_f64());
            }
            timing.seconds =
                seconds.map(|seconds| seconds.min(*least)).map_err(|error| format!("{error:#}"));
        }
    }
}

/// The builds of one benchmark, and the results that they must give.
struct Rig<'a> {
    timed: Workshop<'a>,
    checked: Option<Workshop<'a>>,
    reference: Vec<Array>,
    is_ill_conditioned: bool,
}

impl<'a> Rig<'a> {
    fn new(benchmark: &'a Benchmark, options: &Options) -> Result<Self> {
        let folder = options.out.join(&benchmark.name);
        let open = |program, folder| Workshop::new(program, folder, options.timeout);
        let mut checked = benchmark
            .checked
            .as_ref()
            .map(|program| open(program, folder.join("check")))
            .transpose()?;
        let mut timed = open(&benchmark.timed, folder)?;
        // The vectorizer of gcc 12 fuses complex products even without contraction.
        let scalar = Variant {
            flags: "-fno-tree-vectorize".into(),
            ..Variant::plain("reference", Fp::Strict)
        };
        let reference = results_of(checked.as_mut().unwrap_or(&mut timed), &scalar)
            .context("the untransformed build")?;
        let contracted = checked
            .as_mut()
            .map(|checked| results_of(checked, &Variant::plain("contracted", Fp::Contract)));
        let is_ill_conditioned = contracted
            .transpose()?
            .is_some_and(|found| arrays::compare(&found, &reference, false).is_err());
        Ok(Self { timed, checked, reference, is_ill_conditioned })
    }

    /// Builds a variant for timing, after checking it if that is a program of its own.
    fn prepare(&mut self, variant: &Variant) -> Result<Executable> {
        if let Some(checked) = &mut self.checked {
            let fp = if self.is_ill_conditioned { Fp::Strict } else { variant.fp };
            let variant = Variant { fp, ..variant.clone() };
            let found = results_of(checked, &variant)?;
            self.check(&variant, &found)?;
        }
        self.timed.build(variant)
    }

    fn time(
        &self,
        variant: &Variant,
        executable: &Executable,
        may_check: bool,
        limit: f64,
    ) -> Result<f64> {
        let checks = may_check && self.checked.is_none();
        let (seconds, found) = self.timed.run(executable, checks, limit)?;
        if checks {
            self.check(variant, &found)?;
        }
        // PolyBench's clock counts microseconds, and a ratio needs a time above zero.
        Ok(if seconds > 0.0 { seconds } else { 1e-6 })
    }

    fn check(&self, variant: &Variant, found: &[Array]) -> Result<()> {
        let exact = variant.role == Role::Lxopt && variant.fp == Fp::Strict;
        arrays::compare(found, &self.reference, exact).context("wrong")
    }
}

fn results_of(workshop: &mut Workshop, variant: &Variant) -> Result<Vec<Array>> {
    let executable = workshop.build(variant)?;
    Ok(workshop.run(&executable, true, f64::INFINITY)?.1)
}
