//! `--check`: compares the transformed program with the original one in the interpreter.

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;
use lxopt_interp::{Arguments, FaultKind, Inputs, Interpreter, Libraries, Tolerance};
use lxopt_ir::{Diagnostic, Function, Module};
use lxopt_pass::FpMode;

use super::engine::{self, Engine, Runner};
use super::{Action, options};
use crate::{Failure, Session};

pub(super) const ACTION: Action = Action {
    name: "check",
    summary: "Compare the results with those of the untransformed program in the reference interpreter",
    replaces_output: true,
    run: check,
};

/// Sizes up to this one may be outside what a function is meant for, even if no `assume` says so.
const DEGENERATE_SIZE: i64 = 2;
/// After a run this long, the same sizes are not tried again with other data.
const LONG_RUN_STEPS: u64 = 20_000_000;
/// The step limit at sizes that lxopt chose: generated data may well keep a `while` from ending.
const CHOSEN_SIZE_STEPS: u64 = 500_000_000;

fn check(session: &Session, original: &Module, transformed: &Module) -> Result<()> {
    let libraries = Libraries::open(&session.args.running.shared_libs)?;
    let selected = options::selected(session, original)?;
    for missing in engine::missing_externs(original, &libraries) {
        let message = format!(
            "no library of --shared-libs defines '@{}', so a stand-in takes its place",
            missing.name
        );
        session.emit(Diagnostic::warning(missing.span, message));
    }
    let original = engine::linked(session, original, &selected, &libraries)?;
    let transformed = engine::linked(session, transformed, &selected, &libraries)?;
    let default = if session.is_given("run") { Engine::NATIVE } else { Engine::Interpreter };
    let build = |engine: Engine| Ok((engine, engine.build(session, &transformed, &libraries)?));
    let runners = Engine::chosen(session, default).into_iter().map(build).collect::<Result<_>>()?;
    let checker = Checker { session, reference: engine::interpreter(session, &libraries), runners };
    let mut errors = Vec::new();
    for (before, after) in original.functions.iter().zip(&transformed.functions) {
        match checker.function(before, after) {
            Ok(summary) => {
                super::announce(session, format_args!("@{}: ok ({summary})", before.name))?
            }
            Err(error) => errors.extend(Failure::locations(error)?),
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(Failure::Located(errors).into()) }
}

struct Checker<'a> {
    session: &'a Session<'a>,
    reference: Interpreter<'a>,
    runners: Vec<(Engine, Runner<'a>)>,
}

impl Checker<'_> {
    /// Tries several sizes and data, and says what was compared.
    fn function(&self, before: &Function, after: &Function) -> Result<String> {
        let large = options::large_size(before);
        let trials = [
            (0, 0),
            (1, 0),
            (2, 0),
            (large.min(9), 0),
            (large.min(4), 4),
            (large / 2, large / 8),
            (large, 0),
        ];
        let (mut tried, mut skipped, mut runs) = (HashSet::new(), Vec::new(), 0);
        let mut largest = None;
        for ((size, spread), seed) in trials.into_iter().zip(0..) {
            let free = Inputs { size, spread, seed, ..Inputs::default() };
            let given = options::arguments(self.session, before, free)?;
            let sizes = given.sizes();
            if !tried.insert((sizes.clone(), seed % 2)) {
                largest = largest.or((skipped.is_empty()).then_some(sizes));
                continue;
            }
            let mut expected = given.clone();
            match self.reference(before).run(before, &mut expected) {
                Ok(steps) => {
                    self.compare(after, &given, &expected)?;
                    runs += 1;
                    if steps > LONG_RUN_STEPS {
                        tried.insert((sizes.clone(), 1 - seed % 2));
                    }
                    if size > DEGENERATE_SIZE || !self.has_free_size(before) {
                        largest = Some(sizes);
                    }
                }
                Err(fault) => {
                    let diagnostic =
                        located(fault.diagnostic, "the original program fails", &sizes);
                    let is_certain = matches!(
                        fault.kind,
                        FaultKind::Threads | FaultKind::Undefined | FaultKind::Extern
                    );
                    if is_certain || runs == 0 && !self.has_free_size(before) {
                        return Err(diagnostic.into());
                    }
                    skipped.push((size, diagnostic));
                }
            }
        }
        let mut telling =
            skipped.iter().filter(|(size, _)| *size > DEGENERATE_SIZE).chain(&skipped);
        let Some(largest) = largest else {
            return Err(telling
                .next()
                .expect("a run either counts or is skipped")
                .1
                .clone()
                .into());
        };
        if let Some((_, fault)) = telling.next().filter(|(size, _)| *size > DEGENERATE_SIZE) {
            self.session.emit(Diagnostic::warning(
                fault.span,
                format!("a run is left out, as {}", fault.message),
            ));
        }
        Ok(self.summary(after, runs, &largest, skipped.len()))
    }

    fn has_free_size(&self, function: &Function) -> bool {
        let scalars = function.params.iter().filter(|param| param.shape.is_none());
        let mut scalars = scalars.map(|param| &function.vars[param.var]);
        scalars.any(|var| {
            var.ty.scalar.is_integer() && !self.session.settings.params.contains_key(&var.name)
        })
    }

    fn reference(&self, function: &Function) -> Interpreter<'_> {
        let is_chosen = self.session.args.params.is_empty() && self.has_free_size(function);
        let limit = if is_chosen { CHOSEN_SIZE_STEPS } else { u64::MAX };
        Interpreter { step_limit: self.reference.step_limit.min(limit), ..self.reference }
    }

    fn tolerance(&self, function: &Function) -> Tolerance {
        if self.session.settings.fp == FpMode::Strict && !function.reassociates() {
            Tolerance::Exact
        } else {
            Tolerance::Rounding
        }
    }

    fn compare(&self, function: &Function, given: &Arguments, expected: &Arguments) -> Result<()> {
        for (engine, runner) in &self.runners {
            let mut found = given.clone();
            if let Err(error) = runner(function, &mut found) {
                return Err(located(
                    error.downcast()?,
                    "the transformed program fails",
                    &given.sizes(),
                )
                .into());
            }
            if let Some(difference) = found.difference(expected, self.tolerance(function)) {
                let what = format!(
                    "'@{}' gives another result in the {} engine",
                    function.name,
                    engine.name()
                );
                return Err(located(
                    Diagnostic::error(function.span, difference.to_string()),
                    &what,
                    &given.sizes(),
                )
                .into());
            }
        }
        Ok(())
    }

    fn summary(&self, function: &Function, runs: usize, largest: &str, skipped: usize) -> String {
        let engines = self.runners.iter().map(|(engine, _)| engine.name()).join(", ");
        let runs = format!("{runs} run{}", if runs == 1 { "" } else { "s" });
        let mut parts = vec![
            engines,
            if largest.is_empty() { runs } else { format!("{runs} up to {largest}") },
        ];
        parts.push(match self.tolerance(function) {
            Tolerance::Exact => "bit for bit".into(),
            Tolerance::Rounding => format!(
                "within {:e} for f64 and {:e} for f32",
                Tolerance::DOUBLE,
                Tolerance::SINGLE
            ),
        });
        parts.extend(
            (skipped > 0).then(|| format!("{skipped} more left out, where the original fails")),
        );
        parts.join("; ")
    }
}

/// `diagnostic` with what went wrong, and at which sizes, before its message.
pub(super) fn located(diagnostic: Diagnostic, what: &str, sizes: &str) -> Diagnostic {
    let with = if sizes.is_empty() { "" } else { " with " };
    Diagnostic { message: format!("{what}{with}{sizes}: {}", diagnostic.message), ..diagnostic }
}
