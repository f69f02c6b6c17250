//! What languages, forms and actions may ask of the tool.

use std::cell::RefCell;

use anyhow::Result;
use lxopt_ir::{Diagnostic, Severity};
use lxopt_pass::{Pipeline, Settings};

use crate::args::RemarkFormat;
use crate::{Action, Args, Language, Source, output};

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
    /// The passes that the command line names.
    pub pipeline: &'a Pipeline,
    actions: &'a [&'static Action],
    wants_remarks: bool,
    /// What `--verify-diagnostics` compares, instead of showing it.
    withheld: RefCell<Vec<Diagnostic>>,
}

impl<'a> Session<'a> {
    pub(crate) fn new(
        args: &'a Args,
        language: &'static Language,
        source: &'a Source,
        pipeline: &'a Pipeline,
        actions: &'a [&'static Action],
        wants_remarks: bool,
    ) -> Self {
        Self {
            args,
            settings: args.settings(),
            language,
            source,
            pipeline,
            actions,
            wants_remarks,
            withheld: RefCell::default(),
        }
    }

    /// Whether the flag of the action `name` is on the command line.
    pub fn is_given(&self, name: &str) -> bool {
        self.actions.iter().any(|action| action.name == name)
    }

    /// Shows a warning, or a remark if remarks were asked for. Errors are returned instead.
    pub fn emit(&self, diagnostic: Diagnostic) {
        match diagnostic.severity {
            Severity::Remark if !self.wants_remarks => {}
            _ if self.args.verify_diagnostics => self.withheld.borrow_mut().push(diagnostic),
            _ => self.show(&diagnostic),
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

    pub(crate) fn show(&self, diagnostic: &Diagnostic) {
        match self.args.remarks {
            Some(RemarkFormat::Json) => self.report(self.source.to_json(diagnostic)),
            _ => output::say(self.source.render(diagnostic)),
        }
    }

    pub(crate) fn take_withheld(&self) -> Vec<Diagnostic> {
        self.withheld.take()
    }
}
