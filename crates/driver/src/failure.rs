//! The ways in which a run fails, and the exit status of each.

use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use lxopt_ir::Diagnostic;

use crate::{output, source};

/// An error that the tool treats specially.
///
/// A lone [`Diagnostic`] is shown at its place too. Any other error is shown as
/// `lxopt: error: message`, with status 1.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Faults at places in the input: status 1.
    #[error("the input has errors")]
    Located(Vec<Diagnostic>),
    /// The command line is wrong: status 2.
    #[error("{0}")]
    Usage(String),
    /// A bug in the tool: status 1, and a reproducer.
    #[error("{0}")]
    Internal(String),
    /// The reason has been shown already: status 1.
    #[error("the run failed")]
    Reported,
    /// Nobody reads standard output any more: status 0, and no message.
    #[error("standard output is closed")]
    ClosedPipe,
}

impl From<Vec<Diagnostic>> for Failure {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self::Located(diagnostics)
    }
}

impl Failure {
    /// The diagnostics that `error` consists of, or else `error` again.
    pub(crate) fn locations(error: anyhow::Error) -> anyhow::Result<Vec<Diagnostic>> {
        match (error.downcast_ref::<Diagnostic>(), error.downcast_ref()) {
            (Some(diagnostic), _) => Ok(vec![diagnostic.clone()]),
            (_, Some(Self::Located(diagnostics))) => Ok(diagnostics.clone()),
            _ => Err(error),
        }
    }

    /// Wrong usage that the argument parser found.
    pub(crate) fn from_clap(error: &clap::Error) -> Self {
        let (ErrorKind::UnknownArgument, Some(flag)) =
            (error.kind(), error.get(ContextKind::InvalidArg))
        else {
            return Self::Usage(error.to_string().trim_start_matches("error: ").trim_end().into());
        };
        Self::Usage(match error.get(ContextKind::SuggestedArg) {
            Some(near) => format!("unknown pass or option '{flag}'; did you mean '{near}'?"),
            None if flag.to_string().starts_with('-') => {
                format!("unknown pass or option '{flag}'; see '--help'")
            }
            None => format!(
                "unexpected second input '{flag}'; the options of a pass follow '=', as in --tile=sizes=32"
            ),
        })
    }

    /// Wrong usage at the byte `offset` of `text`, the value of `flag`.
    pub(crate) fn in_argument(flag: &str, text: &str, offset: usize, message: &str) -> Self {
        let place = source::Place::find(text, offset);
        let quote = place.quote(0);
        Self::Usage(format!(
            "{flag}:{}:{}: {message}\n{}",
            place.line,
            place.column,
            quote.trim_end()
        ))
    }
}

/// Shows what has not been shown of `result`.
pub(crate) fn exit_status(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    let (label, status) = match error.downcast_ref() {
        Some(Failure::ClosedPipe) => return ExitCode::SUCCESS,
        Some(Failure::Reported) => return ExitCode::FAILURE,
        Some(Failure::Usage(_)) => ("error", 2),
        Some(Failure::Internal(_)) => ("internal error", 1),
        Some(Failure::Located(_)) | None => ("error", 1),
    };
    output::say(format_args!("lxopt: {label}: {error:#}\n"));
    ExitCode::from(status)
}
