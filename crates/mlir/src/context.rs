//! MLIR contexts, and their messages.

use lxopt_ir::{Diagnostic, Span};
use melior::Context;
use melior::dialect::DialectRegistry;
use melior::ir::Location;
use melior::utility::register_all_dialects;

use crate::Error;

/// The dialects that lxopt writes.
const WRITTEN: [&str; 9] =
    ["affine", "arith", "func", "llvm", "math", "memref", "omp", "scf", "vector"];

/// A context for one thread, with [`load_dialects`] done.
pub(crate) fn new() -> Context {
    let context = Context::new_with_threading(false);
    load_dialects(&context);
    context
}

/// Makes every dialect known, and loads those that lxopt writes.
pub(crate) fn load_dialects(context: &Context) {
    let registry = DialectRegistry::new();
    register_all_dialects(&registry);
    context.append_dialect_registry(&registry);
    for dialect in WRITTEN {
        context.get_or_load_dialect(dialect);
    }
}

/// Runs `work`, and keeps what MLIR says meanwhile from standard error.
pub(crate) fn with_messages<T>(
    context: &Context,
    span_of: impl Fn(Location) -> Span,
    work: impl FnOnce() -> T,
) -> (T, Vec<Diagnostic>) {
    let mut messages = Vec::new();
    let handler = context.attach_diagnostic_handler(|said| {
        let message = Diagnostic::error(span_of(said.location()), said.to_string());
        let notes = (0..said.note_count()).filter_map(|n| said.note(n).ok());
        // The message quotes the source already.
        let notes = notes.filter(|note| !note.to_string().starts_with("see current operation"));
        messages.push(notes.fold(message, |message, note| {
            message.with_note(span_of(note.location()), note.to_string())
        }));
        true
    });
    let result = work();
    context.detach_diagnostic_handler(handler);
    (result, messages)
}

/// Runs a step that can fail only through a bug in lxopt.
pub(crate) fn must(
    context: &Context,
    what: &str,
    step: impl FnOnce() -> bool,
) -> Result<(), Error> {
    match with_messages(context, |_| Span::default(), step) {
        (true, _) => Ok(()),
        (false, messages) => {
            let reason = messages.first().map_or("no reason given", |first| &first.message);
            Err(Error::Internal(format!("MLIR cannot {what}: {reason}")))
        }
    }
}
