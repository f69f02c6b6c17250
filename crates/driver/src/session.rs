//! What languages, forms and actions may ask of the tool.

use anyhow::Result;
use lxopt_ir::{Diagnostic, Severity};
use lxopt_pass::Settings;

use crate::{Args, Failure, Language, Source, output};

/// The work on one input.
pub struct Session<'a> {
    /// The command line.
    pub args: &'a Args,
    /// The part of the command line that passes see.
    pub settings: Settings,
    /// The language of the input.
    pub language: &'static Language,
    /// The input, whose bytes every span counts.
    pub source: &'a Source,
}

impl<'a> Session<'a> {
    pub(crate) fn new(args: &'a Args, language: &'static Language, source: &'a Source) -> Self {
        Self { args, settings: args.settings(), language, source }
    }

    /// Shows a warning, or a remark if remarks were asked for. Errors are returned instead.
    pub fn emit(&self, diagnostic: Diagnostic) {
        if diagnostic.severity != Severity::Remark || self.args.remarks {
            output::say(self.source.render(&diagnostic));
        }
    }

    /// Writes a line to standard error.
    pub fn report(&self, line: impl std::fmt::Display) {
        output::say(format_args!("{line}\n"));
    }

    /// Writes a line to standard output.
    pub fn print(&self, line: impl std::fmt::Display) -> Result<()> {
        output::print(format!("{line}\n").as_bytes())
    }

    /// Shows the located errors of a failed `result`, while their source is at hand.
    pub(crate) fn locate<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| {
            let diagnostics = match (error.downcast_ref::<Diagnostic>(), error.downcast_ref()) {
                (Some(diagnostic), _) => std::slice::from_ref(diagnostic),
                (_, Some(Failure::Located(diagnostics))) => diagnostics,
                _ => return error,
            };
            diagnostics.iter().for_each(|diagnostic| self.emit(diagnostic.clone()));
            Failure::Reported.into()
        })
    }
}
