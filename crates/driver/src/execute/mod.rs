//! The flags that execute the program. Each is a file here and a line in [`ACTIONS`].

mod check;
mod engine;
mod options;
mod run;
mod tune;
mod validate;

use anyhow::Result;
use lxopt_ir::Module;

pub use options::RunArgs;

use crate::Session;

/// Every action, in the order in which they run.
pub(crate) static ACTIONS: &[Action] =
    &[validate::ACTION, check::ACTION, run::ACTION, tune::ACTION];

/// Something to do after the passes, and before the result is written.
#[derive(Debug)]
pub struct Action {
    /// Its flag, without the dashes.
    pub name: &'static str,
    /// One line for `--help`.
    pub summary: &'static str,
    /// Whether the transformed program is then printed only if `-o` or `--emit` asks for it.
    pub replaces_output: bool,
    /// Does it, given the module before the passes and after them.
    pub run: fn(&Session, original: &Module, transformed: &Module) -> Result<()>,
}

/// Writes an action's result to standard output, unless the program is going there.
fn announce(session: &Session, line: std::fmt::Arguments) -> Result<()> {
    let args = session.args;
    if args.output.as_ref().map_or(args.emit.is_some(), |path| path.as_os_str() == "-") {
        session.report(line);
        return Ok(());
    }
    session.print(line)
}
