//! How to run a function, and what a run reports.

use lxopt_ir::{Diagnostic, Function, Span, Stmt, VarId};
use smallvec::SmallVec;

use crate::{Arguments, Libraries, compile::compile, machine::Machine};

/// The settings of a run.
#[derive(Clone, Copy, Debug)]
pub struct Interpreter<'a> {
    /// Where externs are found.
    pub libraries: Option<&'a Libraries>,
    /// How many operations may run.
    pub step_limit: u64,
    /// The value of `threads()`.
    pub threads: i64,
}

impl Default for Interpreter<'_> {
    fn default() -> Self {
        Self { libraries: None, step_limit: 2_000_000_000, threads: 3 }
    }
}

impl Interpreter<'_> {
    /// Runs a valid function on arguments that were generated for its signature, and counts the steps.
    pub fn run(&self, function: &Function, arguments: &mut Arguments) -> Result<u64, Fault> {
        Machine::run(&compile(function, self, false), self, arguments, &mut |_| {})
    }

    /// The same, and shows `observer` each assignment and each `var` with an initializer once it has run.
    pub fn observe(
        &self,
        function: &Function,
        arguments: &mut Arguments,
        observer: &mut dyn FnMut(&Instance),
    ) -> Result<u64, Fault> {
        Machine::run(&compile(function, self, true), self, arguments, observer)
    }
}

/// One execution of a statement.
#[derive(Clone, Copy, Debug)]
pub struct Instance<'a> {
    /// The statement, within the function that was given.
    pub stmt: &'a Stmt,
    /// The iterators of the loops around it, outermost first.
    pub iterators: &'a [(VarId, i64)],
    /// Its reads from left to right, then its writes. Scalars that are never assigned are left out.
    pub accesses: &'a [Touch],
}

/// One read or write of a scalar or an element. A vector access gives one for each active lane.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Touch {
    /// The array or the scalar.
    pub var: VarId,
    /// The element's subscripts.
    pub subscripts: SmallVec<[i64; 4]>,
    /// Whether it is written.
    pub is_write: bool,
}

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", diagnostic.message)]
pub struct Fault {
    /// What sort of fault it is.
    pub kind: FaultKind,
    /// Its place and its description, with the values of the iterators.
    pub diagnostic: Diagnostic,
}

/// The sorts of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An access outside an array.
    Bounds,
    /// An overflow, a division by zero, a bad shift or a step that is not positive.
    Arithmetic,
    /// A broken `assume`.
    Assumption,
    /// An undefined value that matters.
    Undefined,
    /// A race, or a `wait` that nothing satisfies.
    Threads,
    /// A call of an extern that cannot be made.
    Extern,
    /// Too many steps or too much memory.
    Limit,
}

/// A fault that is yet to be located.
pub(crate) struct Stop {
    pub kind: FaultKind,
    pub message: String,
    pub note: Option<(Span, String)>,
}

pub(crate) type Step<T = ()> = Result<T, Box<Stop>>;

#[cold]
pub(crate) fn stop<T>(kind: FaultKind, message: impl Into<String>) -> Step<T> {
    Err(Box::new(Stop { kind, message: message.into(), note: None }))
}
