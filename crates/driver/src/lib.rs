//! The `lxopt` command as a library. A tool with a pass of its own is one line:
//!
//! ```no_run
//! # const MY_PASS: lxopt::pass::PassInfo = lxopt::pass::PassInfo {
//! #     name: "mine", summary: "", description: "", options: &[],
//! #     run: |_, _, _| Ok(lxopt::pass::Outcome::Unchanged),
//! # };
//! fn main() -> std::process::ExitCode {
//!     lxopt::main(lxopt::registry().with(MY_PASS))
//! }
//! ```
//!
//! Four tables say what the tool can do: the passes (`registry.rs`), the input languages
//! (`input/`), the output forms (`emit/`), and the ways to execute a program (`execute/`).

mod args;
mod command;
mod compile;
mod crash;
mod emit;
mod execute;
mod expect;
mod failure;
mod input;
mod output;
mod progress;
mod reference;
mod registry;
mod report;
mod session;
mod source;
mod trace;

use std::ffi::OsString;
use std::process::ExitCode;

pub use lxopt_ir as ir;
pub use lxopt_pass as pass;

use args::{Args, Number};
use emit::Form;
use execute::Action;
use failure::Failure;
use input::{Input, Language};
pub use registry::registry;
use session::Session;
use source::Source;

/// Passes recurse over statements and expressions, as deep as the parsers' limits allow.
const STACK_BYTES: usize = 512 << 20;

/// Runs the tool on the arguments of this process.
pub fn main(registry: pass::Registry) -> ExitCode {
    run(registry, std::env::args_os().collect())
}

/// Runs the tool on `arguments`, the first of which is its name.
pub fn run(registry: pass::Registry, arguments: Vec<OsString>) -> ExitCode {
    let work = move || failure::exit_status(command::execute(&registry, arguments));
    match std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work) {
        Ok(worker) => worker.join().unwrap_or(ExitCode::FAILURE),
        Err(error) => failure::exit_status(Err(anyhow::anyhow!("cannot start a thread: {error}"))),
    }
}
