//! `--validate`: proves that the transformed program gives the results of the original one.

use anyhow::Result;
use lxopt_interp::Libraries;
use lxopt_ir::{Function, Module};
use lxopt_pass::{FpMode, Pipeline};
use lxopt_validate::{Options, Step, Verdict};

use super::{Action, options};
use crate::{Failure, Session};

pub(super) const ACTION: Action = Action {
    name: "validate",
    summary: "Prove for all sizes that the results are kept, or give a counter-example, or say what is undecided",
    replaces_output: true,
    run: validate,
};

fn validate(session: &Session, original: &Module, transformed: &Module) -> Result<()> {
    let libraries = Libraries::open(&session.args.running.shared_libs)?;
    let passes: Vec<_> = session.pipeline.passes().collect();
    let apply = |pass: &Pipeline, function| {
        let mut module = Module { externs: original.externs.clone(), functions: vec![function] };
        pass.run(&mut module, &session.settings, &mut ()).ok()?;
        module.functions.pop()
    };
    let options = Options {
        may_fuse: session.settings.fp != FpMode::Strict,
        rerun: Some(&|position, function| apply(&passes.get(position)?.1, function)),
        libraries: Some(&libraries),
        ..Options::default()
    };
    let mut errors = Vec::new();
    for input in options::selected(session, original)? {
        let mut steps: Vec<Step> = Vec::new();
        for (pass, pipeline) in &passes {
            let before = steps.last().map_or(input, |step| &step.result).clone();
            let result = apply(pipeline, before.clone()).unwrap_or(before);
            steps.push(Step { pass, result });
        }
        // What counts is the function that is written out, whatever the passes gave this time.
        let output = transformed.functions.iter().find(|own| own.name == input.name);
        let result = output.expect("passes keep the functions").clone();
        steps.push(Step { pass: "the pipeline", result });
        match lxopt_validate::validate(input, &steps, &options) {
            Verdict::Refuted(error) => errors.push(error),
            Verdict::Proved => announce_proof(session, input, &options)?,
            Verdict::Undecided { doubts, runs } => {
                doubts.into_iter().for_each(|doubt| session.emit(doubt));
                let name = &input.name;
                let tested = format!("runs that show no difference: {runs}");
                super::announce(session, format_args!("@{name}: undecided ({tested})"))?;
            }
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(Failure::Located(errors).into()) }
}

fn announce_proof(session: &Session, function: &Function, options: &Options) -> Result<()> {
    let proviso = if options.may_fuse { ", but for fused multiply-adds" } else { "" };
    super::announce(session, format_args!("@{}: proved{proviso}", function.name))
}
