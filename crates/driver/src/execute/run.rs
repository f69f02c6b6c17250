//! `--run`: compiles the transformed program and times one call of each function.

use std::time::Instant;

use anyhow::{Context, Result};
use lxopt_interp::{Arguments, FaultKind, Inputs, Interpreter, Libraries};
use lxopt_ir::{Function, Module};

use super::engine::{self, Engine};
use super::{Action, check, options};
use crate::Session;

pub(super) const ACTION: Action = Action {
    name: "run",
    summary: "Compile the program, and time one call of each function",
    replaces_output: true,
    run,
};

/// How much of a call the interpreter tries before native code is let loose on the same arguments.
const REHEARSAL_STEPS: u64 = 5_000_000;

fn run(session: &Session, original: &Module, transformed: &Module) -> Result<()> {
    let libraries = Libraries::open(&session.args.running.shared_libs)?;
    let selected = options::selected(session, original)?;
    let module = engine::linked(session, transformed, &selected, &libraries)?;
    for engine in Engine::chosen(session, Engine::NATIVE) {
        let runner = engine.build(session, &module, &libraries)?;
        for (before, function) in selected.iter().zip(&module.functions) {
            let free = Inputs { size: options::large_size(before), ..Inputs::default() };
            let mut arguments = options::arguments(session, before, free)?;
            rehearse(engine::interpreter(session, &libraries), function, &arguments)?;
            let start = Instant::now();
            runner(function, &mut arguments)?;
            let milliseconds = start.elapsed().as_secs_f64() * 1e3;
            let details = [engine.name(), arguments.sizes()].join("; ");
            let details = details.trim_end_matches("; ");
            super::announce(
                session,
                format_args!("@{}: {milliseconds:.3} ms ({details})", function.name),
            )?;
            for (name, path) in &session.args.running.save {
                if let Some(array) = arguments.array_mut(name) {
                    array.save(path).with_context(|| format!("cannot save '{name}'"))?;
                }
            }
        }
    }
    Ok(())
}

/// Reports a fault early in the call, which in native code would be a crash or silence.
pub(super) fn rehearse(
    interpreter: Interpreter,
    function: &Function,
    arguments: &Arguments,
) -> Result<()> {
    match (Interpreter { step_limit: REHEARSAL_STEPS, ..interpreter })
        .run(function, &mut arguments.clone())
    {
        Err(fault) if !matches!(fault.kind, FaultKind::Limit | FaultKind::Extern) => {
            Err(check::located(fault.diagnostic, "the program fails", &arguments.sizes()).into())
        }
        _ => Ok(()),
    }
}
