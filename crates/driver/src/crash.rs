//! Turns a bug in the tool into a message and a file that reproduces it.

use std::cell::Cell;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Once;

use anyhow::Result;
use itertools::Itertools;
use lxopt_ir::Module;

use crate::args::FP_MODES;
use crate::compile::Job;
use crate::input::fortran;
use crate::{Failure, Session};

thread_local! {
    /// Set within [`guard`], where the panic hook leaves its message.
    static PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

/// Runs `work`, and saves its input if it panics or gives an internal error. The input is
/// `module` if that is all that `work` depends on, and otherwise the source.
pub(crate) fn guard<T>(
    job: &Job,
    session: &Session,
    module: Option<&Module>,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    install_panic_hook();
    PANIC.set(Some(String::new()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    let panic = PANIC.take().unwrap_or_default();
    let message = match outcome {
        Ok(Err(error)) if matches!(error.downcast_ref(), Some(Failure::Internal(_))) => {
            format!("{error:#}")
        }
        Ok(result) => return result,
        Err(_) => panic,
    };
    let command = command(job, session, module.is_none());
    let saved = match module {
        Some(module) => save("ir", &format!("// RUN: {command} %s\n\n{module}")),
        None => save(session.language.extensions.first().unwrap_or(&"txt"), &session.source.text),
    };
    let note = match saved {
        Ok(path) => format!("to reproduce it: {command} {}", quote(&path.to_string_lossy())),
        Err(error) => format!("no reproducer could be written: {error}"),
    };
    Err(Failure::Internal(format!("{message}\nlxopt: note: this is a bug; {note}")).into())
}

fn install_panic_hook() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let standard = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let is_guarded = PANIC.take().is_some();
            if is_guarded {
                let place = panic.location().map(|place| format!(" ({place})")).unwrap_or_default();
                PANIC.set(Some(format!("{}{place}", panic.payload_as_str().unwrap_or("panic"))));
            }
            if !is_guarded || std::env::var_os("RUST_BACKTRACE").is_some() {
                standard(panic);
            }
        }));
    });
}

/// The command without its input, with the host and `-O3` spelled out so that it means the same elsewhere.
fn command(job: &Job, session: &Session, reads_source: bool) -> String {
    let args = &job.args;
    let mut words = vec![
        "lxopt".to_owned(),
        format!("--pass-pipeline={}", job.pipeline),
        format!("--target={}", args.target),
    ];
    let fp = FP_MODES.iter().find(|(_, mode)| *mode == args.fp);
    words.extend(fp.map(|(name, _)| format!("--fp={name}")));
    words.extend(args.memory_limit.map(|bytes| format!("--memory-limit={bytes}")));
    words.extend(args.params.iter().map(|(name, value)| format!("--param={name}={value}")));
    words.extend(job.actions.iter().map(|action| format!("--{}", action.name)));
    words.extend(args.emit.map(|form| format!("--emit={}", form.name)));
    words.extend(reads_source.then(|| format!("--input={}", session.language.name)));
    if reads_source {
        words.extend(args.c.for_reproducer(&args.file));
        if session.language.name == fortran::LANGUAGE.name {
            words.extend(args.fortran.for_reproducer(&args.file));
        }
    }
    words.iter().map(|word| quote(word)).join(" ")
}

fn quote(word: &str) -> String {
    shlex::try_quote(word).expect("arguments and paths hold no NUL").into()
}

fn save(extension: &str, text: &str) -> io::Result<PathBuf> {
    let suffix = format!(".{extension}");
    let mut file =
        tempfile::Builder::new().prefix("lxopt-reproducer-").suffix(&suffix).tempfile()?;
    file.write_all(text.as_bytes())?;
    Ok(file.keep()?.1)
}
