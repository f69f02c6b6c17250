//! The main job: read, transform, execute, write.

use anyhow::Result;
use lxopt_ir::{Diagnostic, Module};
use lxopt_pass::{Instrumentation, PassInfo, Pipeline, RunError};
use tracing::info_span;

use crate::expect::Expectations;
use crate::source::SEPARATOR;
use crate::{Action, Args, Failure, Input, Session, Source, crash, input, output, progress};

/// A command line that has been checked.
pub(crate) struct Job {
    pub(crate) args: Args,
    pub(crate) pipeline: Pipeline,
    pub(crate) actions: Vec<&'static Action>,
}

impl Job {
    pub(crate) fn run(&self) -> Result<()> {
        let file = Source::read(&self.args.file)?;
        let wants_remarks = self.args.remarks.is_some()
            || (self.args.verify_diagnostics && file.text.contains("expected-remark"));
        let parts = if self.args.split_input_file { file.split() } else { vec![file] };
        let mut results = Vec::new();
        for part in &parts {
            match progress::during(|| self.run_part(part, wants_remarks)) {
                Ok(result) => results.push(result),
                Err(error) if matches!(error.downcast_ref(), Some(Failure::Reported)) => {}
                Err(error) => return Err(error),
            }
        }
        let has_failed = results.len() < parts.len();
        if !has_failed || self.args.output.is_none() {
            let separator = format!("{SEPARATOR}\n");
            let written =
                output::write(self.args.output.as_deref(), &results.join(separator.as_bytes()));
            if !has_failed {
                return written;
            }
        }
        Err(Failure::Reported.into())
    }

    fn run_part(&self, source: &Source, wants_remarks: bool) -> Result<Vec<u8>> {
        let language = self.args.input.unwrap_or_else(|| input::by_extension(&self.args.file));
        let session = Session::new(
            &self.args,
            language,
            source,
            &self.pipeline,
            &self.actions,
            wants_remarks,
        );
        let result = match self.compile(&session) {
            Ok(result) => Some(result),
            Err(error) => {
                Failure::locations(error)?.into_iter().for_each(|error| session.emit(error));
                None
            }
        };
        if !self.args.verify_diagnostics {
            return result.ok_or(Failure::Reported.into());
        }
        let mismatches = Expectations::read(&source.text).mismatches(&session.take_withheld());
        mismatches.iter().for_each(|mismatch| session.show(mismatch));
        if mismatches.is_empty() {
            Ok(result.unwrap_or_default())
        } else {
            Err(Failure::Reported.into())
        }
    }

    fn compile(&self, session: &Session) -> Result<Vec<u8>> {
        progress::enter("reading");
        let Input { module: original, write_back } = crash::guard(self, session, None, || {
            info_span!("read").in_scope(|| (session.language.read)(session))
        })?;
        let module =
            crash::guard(self, session, Some(&original), || self.transform(session, &original))?;
        progress::enter("writing");
        let _span = info_span!("write").entered();
        let is_replaced = self.actions.iter().any(|action| action.replaces_output);
        let written = match self.args.emit {
            Some(form) => {
                crash::guard(self, session, Some(&original), || (form.emit)(session, &module))
            }
            None if is_replaced && self.args.output.is_none() => Ok(Vec::new()),
            None => crash::guard(self, session, None, || Ok(write_back(session, &module)?.into())),
        }?;
        if let Some(path) = &self.args.report {
            let write = || crate::report::write(session, path, [&original, &module], &written);
            crash::guard(self, session, Some(&original), write)?;
        }
        Ok(written)
    }

    /// Runs the passes and then the actions.
    fn transform(&self, session: &Session, original: &Module) -> Result<Module> {
        let mut module = original.clone();
        let mut hooks = Hooks { session, begun: 0, passes: self.pipeline.passes().count() };
        self.pipeline.run(&mut module, &session.settings, &mut hooks).map_err(
            |error| match error {
                RunError::Refused(diagnostic) => Failure::Located(vec![diagnostic]),
                RunError::Invalid { .. } => Failure::Internal(error.to_string()),
            },
        )?;
        for action in &self.actions {
            progress::enter(format!("--{}", action.name));
            info_span!("execute", name = action.name)
                .in_scope(|| (action.run)(session, original, &module))?;
        }
        Ok(module)
    }
}

/// Shows what the passes say, and how far they are.
struct Hooks<'a> {
    session: &'a Session<'a>,
    begun: usize,
    passes: usize,
}

impl Instrumentation for Hooks<'_> {
    fn before_pass(&mut self, pass: &PassInfo, _: &Module) {
        self.begun += 1;
        progress::enter(format!("pass {} of {} ({})", self.begun, self.passes, pass.name));
    }

    fn after_pass(&mut self, pass: &PassInfo, module: &Module) {
        if self.session.args.print_ir_after_all {
            self.session.report(format_args!(
                "// -----// IR Dump After {} //----- //\n{module}",
                pass.name
            ));
        }
    }

    fn diagnostic(&mut self, diagnostic: Diagnostic) {
        self.session.emit(diagnostic);
    }

    fn report(&mut self, lines: &str) {
        output::say(lines);
    }
}
