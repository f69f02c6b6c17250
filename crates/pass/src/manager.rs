//! Runs a pipeline: each pass on every function, and then the next pass.

use lxopt_ir::{Diagnostic, Extern, Function, Module};

use crate::pipeline::Step;
use crate::{Context, Outcome, PassInfo, Pipeline, Settings};

/// Watches a pipeline as it runs. `()` watches nothing.
pub trait Instrumentation {
    /// A pass is about to run on every function.
    fn before_pass(&mut self, _pass: &PassInfo, _module: &Module) {}
    /// A pass has run on every function.
    fn after_pass(&mut self, _pass: &PassInfo, _module: &Module) {}
    /// A pass gave a remark or a warning.
    fn diagnostic(&mut self, _diagnostic: Diagnostic) {}
    /// A printing pass reported these lines.
    fn report(&mut self, _lines: &str) {}
}

impl Instrumentation for () {}

/// Collects the remarks and warnings.
impl Instrumentation for Vec<Diagnostic> {
    fn diagnostic(&mut self, diagnostic: Diagnostic) {
        self.push(diagnostic);
    }
}

/// Why a pipeline stopped.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RunError {
    /// A pass refused its input.
    #[error(transparent)]
    Refused(Diagnostic),
    /// A pass made a function that does not verify, which is a bug in the pass.
    #[error("pass '{pass}' made '@{function}' invalid: {}", .fault.message)]
    Invalid {
        /// The name of the pass.
        pass: &'static str,
        /// The name of the function.
        function: String,
        /// The first fault that the verifier found.
        fault: Diagnostic,
    },
}

impl Pipeline {
    /// Runs every pass, normalizing and verifying each function that one changed.
    /// After an error `module` is unspecified.
    pub fn run(
        &self,
        module: &mut Module,
        settings: &Settings,
        hooks: &mut dyn Instrumentation,
    ) -> Result<(), RunError> {
        let contexts: Vec<_> =
            module.functions.iter().map(|_| Context::new(settings.clone())).collect();
        for step in &self.steps {
            hooks.before_pass(&step.pass, module);
            for (function, context) in module.functions.iter_mut().zip(&contexts) {
                let result = step.run(function, &module.externs, context);
                context.take_diagnostics().into_iter().for_each(|said| hooks.diagnostic(said));
                hooks.report(&context.take_report());
                result?;
            }
            hooks.after_pass(&step.pass, module);
        }
        Ok(())
    }
}

impl Step {
    fn run(
        &self,
        function: &mut Function,
        externs: &[Extern],
        context: &Context,
    ) -> Result<(), RunError> {
        let pass = self.pass.name;
        let outcome = tracing::info_span!("pass", name = pass, function = function.name)
            .in_scope(|| (self.pass.run)(function, &self.options, context))
            .map_err(RunError::Refused)?;
        tracing::debug!(pass, function = function.name, ?outcome);
        if outcome == Outcome::Unchanged {
            return Ok(());
        }
        let _span = tracing::info_span!("verify").entered();
        context.changed(function);
        function.verify(externs).map_err(|mut faults| RunError::Invalid {
            pass,
            function: function.name.clone(),
            fault: faults.swap_remove(0),
        })
    }
}
