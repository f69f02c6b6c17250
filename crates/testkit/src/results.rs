//! Compares two functions in the interpreter.

use lxopt_interp::{Arguments, Inputs, Interpreter, Tolerance};
use lxopt_ir::Function;

/// Inputs with sizes of 0, 1, a few, and up to 11.
pub fn sample_inputs() -> impl Iterator<Item = Inputs> {
    let sizes = [(0, 0), (1, 0), (0, 3), (3, 3), (7, 4)].into_iter().zip(0..);
    sizes.map(|((size, spread), seed)| Inputs { size, spread, seed, ..Inputs::default() })
}

/// Panics unless `after` runs without a fault and leaves the same bits as `before`, at several sizes.
/// The report has both programs; a random function's name holds its seed.
#[track_caller]
pub fn assert_same_results(before: &Function, after: &Function) {
    assert_results_within(before, after, Tolerance::Exact, sample_inputs());
}

/// The same as [`assert_same_results`], with a tolerance and inputs of the caller's choice.
#[track_caller]
pub fn assert_results_within(
    before: &Function,
    after: &Function,
    tolerance: Tolerance,
    inputs: impl IntoIterator<Item = Inputs>,
) {
    for inputs in inputs {
        if let Err(reason) = compare(before, after, tolerance, &inputs) {
            panic!("@{}: {reason}\nbefore:\n{before}\nafter:\n{after}", before.name);
        }
    }
}

/// The same as [`assert_same_results`] on those of `inputs` with which `before` ends within `steps` and without a fault.
/// Gives their number.
#[track_caller]
pub fn assert_same_where_defined(
    before: &Function,
    after: &Function,
    steps: u64,
    inputs: impl IntoIterator<Item = Inputs>,
) -> usize {
    let is_defined = |inputs: &Inputs| {
        let interpreter = Interpreter { step_limit: steps, ..Interpreter::default() };
        Arguments::generate(before, inputs)
            .is_ok_and(|mut own| interpreter.run(before, &mut own).is_ok())
    };
    let defined: Vec<_> = inputs.into_iter().filter(is_defined).collect();
    let count = defined.len();
    assert_results_within(before, after, Tolerance::Exact, defined);
    count
}

fn compare(
    before: &Function,
    after: &Function,
    tolerance: Tolerance,
    inputs: &Inputs,
) -> Result<(), String> {
    let given = Arguments::generate(before, inputs).map_err(|error| error.to_string())?;
    let run = |function, which| {
        let mut arguments = given.clone();
        match Interpreter::default().run(function, &mut arguments) {
            Ok(_) => Ok(arguments),
            Err(fault) => Err(format!("'{which}' fails with {}: {fault}", given.sizes())),
        }
    };
    let expected = run(before, "before")?;
    let difference = run(after, "after")?.difference(&expected, tolerance);
    difference.map_or(Ok(()), |difference| Err(format!("with {}, {difference}", given.sizes())))
}
