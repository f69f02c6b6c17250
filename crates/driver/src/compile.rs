//! The main job: read, transform, execute, write.

use anyhow::Result;
use lxopt_ir::{Diagnostic, Module};
use lxopt_pass::{Instrumentation, PassInfo, Pipeline, RunError};
use tracing::info_span;

use crate::{Action, Args, Failure, Input, Session, Source, input, output};

/// A command line that has been checked.
pub(crate) struct Job {
    pub(crate) args: Args,
    pub(crate) pipeline: Pipeline,
    pub(crate) actions: Vec<&'static Action>,
}

impl Job {
    pub(crate) fn run(&self) -> Result<()> {
        let source = Source::read(&self.args.file)?;
        let language = self.args.input.unwrap_or_else(|| input::by_extension(&self.args.file));
        let session = Session::new(&self.args, language, &source);
        let result = session.locate(self.compile(&session))?;
        output::write(self.args.output.as_deref(), &result)
    }

    fn compile(&self, session: &Session) -> Result<Vec<u8>> {
        let Input { module: original, write_back } =
            info_span!("read").in_scope(|| (session.language.read)(session))?;
        let mut module = original.clone();
        self.pipeline.run(&mut module, &session.settings, &mut Hooks(session)).map_err(
            |error| match error {
                RunError::Refused(diagnostic) => Failure::from(vec![diagnostic]),
                RunError::Invalid { .. } => Failure::Internal(error.to_string()),
            },
        )?;
        for action in &self.actions {
            info_span!("execute", name = action.name)
                .in_scope(|| (action.run)(session, &original, &module))?;
        }
        let _span = info_span!("write").entered();
        let is_replaced = self.actions.iter().any(|action| action.replaces_output);
        match self.args.emit {
            Some(form) => (form.emit)(session, &module),
            None if is_replaced && self.args.output.is_none() => Ok(Vec::new()),
            None => Ok(write_back(session, &module)?.into_bytes()),
        }
    }
}

/// Shows what the passes say.
struct Hooks<'a>(&'a Session<'a>);

impl Instrumentation for Hooks<'_> {
    fn after_pass(&mut self, pass: &PassInfo, module: &Module) {
        if self.0.args.print_ir_after_all {
            output::say(format_args!(
                "// -----// IR Dump After {} //----- //\n{module}\n",
                pass.name
            ));
        }
    }

    fn diagnostic(&mut self, diagnostic: Diagnostic) {
        self.0.emit(diagnostic);
    }

    fn report(&mut self, lines: &str) {
        output::say(lines);
    }
}
