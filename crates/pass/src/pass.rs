//! The one declaration of a pass, from which its flag, its help and its reference entry come.

use lxopt_ir::{Diagnostic, Function};

use crate::{Context, OptionSpec, Options};

/// A pass over one function at a time.
#[derive(Clone, Copy, Debug)]
pub struct PassInfo {
    /// Its flag, in kebab case.
    pub name: &'static str,
    /// One line for `--help`, with no full stop.
    pub summary: &'static str,
    /// Markdown for the pass reference.
    pub description: &'static str,
    /// The options that it takes.
    pub options: &'static [OptionSpec],
    /// The pass itself. The manager normalizes and verifies a function that it changed.
    pub run: fn(&mut Function, &Options, &Context) -> PassResult,
}

/// An error stops the pipeline. A pass that only declines gives a remark instead.
pub type PassResult = Result<Outcome, Diagnostic>;

/// Whether a pass changed its function, which drops the cached analyses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The function is as it was.
    Unchanged,
    /// It may differ.
    Changed,
}

impl Outcome {
    /// `Changed` if `changed` holds.
    pub fn changed_if(changed: bool) -> Self {
        if changed { Self::Changed } else { Self::Unchanged }
    }
}
