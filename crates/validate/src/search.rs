//! Looks for arguments on which two functions really differ, by running both in the interpreter.

use std::collections::HashSet;

use lxopt_interp::{Arguments, FaultKind, Inputs, Interpreter, Tolerance, Value};
use lxopt_ir::{Diagnostic, Dim, Function};

use crate::{Doubt, Options};

/// The least sizes that are tried, in turn. Optimized code may run only at large ones.
const SIZES: [i64; 12] = [0, 2, 5, 11, 23, 53, 131, 347, 1031, 5003, 30_011, 150_001];
/// After a run of the input as long as this, no larger sizes are tried.
const LONG_RUN: u64 = 3_000_000;
const MAX_STEPS: u64 = 80_000_000;
const MAX_ELEMENTS: f64 = 1e6;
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
    let mut leads: Vec<_> = leads.map(Some).chain([None]).collect();
    for (size, seed) in SIZES.into_iter().zip(0..) {
        for lead in std::mem::take(&mut leads) {
            let params = lead.and_then(|doubt| doubt.sizes(size)).into_iter().flatten().collect();
            let inputs = Inputs { params, size, spread: size / 8, seed, ..Inputs::default() };
            if !is_small(before, &inputs) {
                continue;
            }
            let mut steps = 0;
            if let Ok(given) = Arguments::generate(before, &inputs)
                && tried.insert((given.sizes(), seed % 2))
            {
                let mut expected = given.clone();
                let reference = Interpreter { step_limit: MAX_STEPS / 4, ..interpreter };
                match reference.run(before, &mut expected) {
                    Ok(taken) => {
                        runs +=
                            usize::from(agrees(interpreter, after, given, &expected, tolerance)?);
                        steps = taken;
                    }
                    Err(fault) if fault.kind == FaultKind::Limit => continue,
                    Err(_) => {}
                }
            }
            leads.extend((steps <= LONG_RUN).then_some(lead));
        }
    }
    Ok(runs)
}

/// Whether no array argument grows beyond [`MAX_ELEMENTS`], by the look of it.
fn is_small(function: &Function, inputs: &Inputs) -> bool {
    let known = |var: lxopt_ir::VarId| {
        let own = &function.vars[var];
        Some(Value::int(
            inputs.params.get(&own.name).copied().unwrap_or(inputs.size),
            own.ty.scalar,
        ))
    };
    let extent = |dim: &Dim| match dim.range().and_then(|range| Value::of(&range.extent(), &known))
    {
        Some(extent) => extent.bits as i64 as f64,
        None => inputs.size as f64,
    };
    let mut shapes = function.params.iter().flat_map(|param| &param.shape);
    shapes.all(|shape| {
        shape.dims.iter().map(extent).product::<f64>() <= MAX_ELEMENTS
            || shape.exprs().iter().all(|own| own.as_int().is_some())
                && !shape.dims.contains(&Dim::Unbounded)
    })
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
