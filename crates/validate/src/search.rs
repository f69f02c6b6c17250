//! Looks for arguments on which two functions really differ, by running both in the interpreter.

use std::collections::HashSet;

use lxopt_interp::{Arguments, FaultKind, Inputs, Interpreter, Tolerance};
use lxopt_ir::{Diagnostic, Function};

use crate::{Doubt, Options};

/// The least sizes that are tried, in turn. Optimized code may run only at large ones.
const SIZES: [i64; 12] = [0, 2, 5, 11, 23, 53, 131, 347, 1031, 5003, 30_011, 150_001];
/// After a run of the input as long as this, no larger sizes are tried.
const LONG_RUN: u64 = 3_000_000;
const MAX_STEPS: u64 = 100_000_000;
/// How many of the failed proofs lend their sizes.
const MAX_LEADS: usize = 3;

/// A counter-example, or else how many runs agree.
pub(crate) fn counter_example(
    before: &Function,
    after: &Function,
    doubts: &[&Doubt],
    options: &Options,
) -> Result<usize, Diagnostic> {
    let is_exact = !options.may_fuse && !before.reassociates() && !after.reassociates();
    let tolerance = if is_exact { Tolerance::Exact } else { Tolerance::Rounding };
    let interpreter = Interpreter {
        libraries: options.libraries,
        step_limit: MAX_STEPS,
        ..Interpreter::default()
    };
    let (mut tried, mut runs) = (HashSet::new(), 0);
    let leads = doubts.iter().filter(|doubt| doubt.may_be_fault()).take(MAX_LEADS);
    for lead in leads.map(Some).chain([None]) {
        for (size, seed) in SIZES.into_iter().zip(0..) {
            let params = lead.and_then(|doubt| doubt.sizes(size)).into_iter().flatten().collect();
            let inputs = Inputs { params, size, spread: size / 8, seed, ..Inputs::default() };
            let Ok(given) = Arguments::generate(before, &inputs) else { continue };
            if !tried.insert((given.sizes(), seed % 2)) {
                continue;
            }
            let mut expected = given.clone();
            let steps = match interpreter.run(before, &mut expected) {
                Ok(steps) => steps,
                Err(fault) if fault.kind == FaultKind::Limit => break,
                Err(_) => continue,
            };
            runs += usize::from(agrees(interpreter, after, given, &expected, tolerance)?);
            if steps > LONG_RUN {
                break;
            }
        }
    }
    Ok(runs)
}

/// False if the run shows nothing either way.
fn agrees(
    interpreter: Interpreter,
    function: &Function,
    mut arguments: Arguments,
    expected: &Arguments,
    tolerance: Tolerance,
) -> Result<bool, Diagnostic> {
    let sizes = arguments.sizes();
    let with = if sizes.is_empty() { sizes } else { format!(" with {sizes}") };
    let name = &function.name;
    match interpreter.run(function, &mut arguments) {
        Err(fault) if matches!(fault.kind, FaultKind::Limit | FaultKind::Extern) => Ok(false),
        Err(fault) => {
            let message = format!("the new '@{name}' fails{with}: {}", fault.diagnostic.message);
            Err(Diagnostic { message, ..fault.diagnostic })
        }
        Ok(_) => match arguments.difference(expected, tolerance) {
            Some(difference) => Err(Diagnostic::error(
                function.span,
                format!("the new '@{name}' gives another result{with}: {difference}"),
            )),
            None => Ok(true),
        },
    }
}
