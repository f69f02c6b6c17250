//! A line on the terminal that says what a long run is doing.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// A shorter run shows nothing.
const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(250);
const ERASE: &str = "\r\x1b[K";

static LINE: Mutex<Line> = Mutex::new(Line { stage: String::new(), is_drawn: false });

/// Whoever holds it may write to the terminal.
pub(crate) struct Line {
    stage: String,
    is_drawn: bool,
}

fn line() -> MutexGuard<'static, Line> {
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Says what the tool is about to do.
pub(crate) fn enter(stage: impl Into<String>) {
    line().stage = stage.into();
}

/// Takes the line off the terminal, and keeps it off while the result lives.
pub(crate) fn hidden() -> MutexGuard<'static, Line> {
    let mut line = line();
    if std::mem::take(&mut line.is_drawn) {
        let _ = io::stderr().write_all(ERASE.as_bytes());
    }
    line
}

/// Runs `work`, with the line if standard error is a terminal that can erase it.
pub(crate) fn during<T>(work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|name| name == "dumb") {
        return work();
    }
    let (start, (running, stopped)) = (Instant::now(), mpsc::channel::<()>());
    let draw = move || {
        let mut wait = PATIENCE;
        while stopped.recv_timeout(wait) == Err(mpsc::RecvTimeoutError::Timeout) {
            let (mut line, seconds) = (line(), start.elapsed().as_secs());
            let text = format!("{ERASE}lxopt: {}, {seconds} s", line.stage);
            line.is_drawn = io::stderr().write_all(text.as_bytes()).is_ok();
            wait = TICK;
        }
        drop(hidden());
    };
    thread::scope(|scope| {
        let _running = running;
        // Without the thread there is only no line.
        let _ = thread::Builder::new().spawn_scoped(scope, draw);
        work()
    })
}
