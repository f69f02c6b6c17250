//! The run-time test under which a function lifted from C or MLIR keeps the IR's promises.
//!
//! The IR promises that array arguments do not overlap and that distinct subscripts are distinct cells.
//! [`protect`] recovers the dimensions of flattened arrays, bounds what each argument accesses, and
//! writes the test that a front end runs before it calls the transformed function.
//!
//! ```
//! use lxopt_guard::{Overlap, Promises, protect};
//!
//! let text = "func @f(n: index, a: f64[*], b: f64[*]) {
//!   for i in 0..n { for j in 0..n { a[i*n + j] = b[j]; } } }";
//! let mut function = lxopt_ir::parse(text).unwrap().functions.remove(0);
//! let promises = Promises { overlap: &|_, _| Overlap::Possible, first_extent_binds: &|_| true };
//! let guard = protect(&mut function, &promises).unwrap();
//! assert!(function.to_string().contains("a[i, j] = b[j]"));
//! assert!(guard.into_function().to_string().contains("address(b["));
//! ```

mod assemble;
mod delinearize;
mod footprint;
mod hopeless;
mod interval;
mod polynomial;
mod program;
mod rows;
mod scan;
mod sites;
mod tables;
mod unread;
mod until;

use lxopt_ir::{
    Attrs, BinaryOp, Expr, Function, Range, Scalar, Shape, Span, Stmt, StmtKind, VarId,
};

pub use polynomial::{simplified, simplify_positions};
pub use program::not as negation;
pub use unread::remove_unread_locals;
pub use until::{UNTIL, has_turn, stop_early};

/// Marks an `assume` that the guard has to establish.
const REQUIRED: &str = "required";
/// The same for one that may depend on data.
const EXPECTED: &str = "expected";

/// What the source language says of two array arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// They are disjoint.
    Never,
    /// They are disjoint by a rule that programs often break, so it is tested where that is possible.
    Forbidden,
    /// Nothing.
    Possible,
}

/// What the source language promises by itself.
pub struct Promises<'a> {
    /// Whether two array arguments may share memory.
    pub overlap: &'a dyn Fn(VarId, VarId) -> Overlap,
    /// Whether an argument's first subscript is known to be within its extent, as the others are.
    /// An extent that is only a hint is tested, or dropped where it cannot be.
    pub first_extent_binds: &'a dyn Fn(VarId) -> bool,
}

/// The test for one function.
#[derive(Clone, Debug)]
pub struct Guard {
    /// Statements that prepare the test, and store to no array. It has the arguments of the protected
    /// function, and its variables extend that function's.
    pub setup: Function,
    /// After the setup, whether the protected function may run.
    pub holds: Expr,
    /// For each argument that is written, its accessed memory, if that is known.
    pub written: Vec<(VarId, Option<Extent>)>,
}

/// The memory that one array accesses, in terms of the variables of [`Guard::setup`].
#[derive(Clone, Debug)]
pub struct Extent {
    /// For a table of rows, an iterator and the rows that it is to run over.
    pub rows: Option<(VarId, Range)>,
    /// The address of the first byte, and the address past the last.
    pub bytes: [Expr; 2],
}

/// Why no test can be written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Untestable {
    /// The statement at fault.
    pub span: Span,
    /// The reason, as the text of a remark.
    pub message: String,
    /// Whether a promise that two arrays are disjoint would remove the need.
    pub is_about_overlap: bool,
}

/// A statement that asks the guard to test that the `index` expression `value` is within `least..=most`
/// whenever control reaches it. [`protect`] removes it.
pub fn require(value: Expr, least: i64, most: i64, span: Span) -> Stmt {
    let above = Expr::binary(BinaryOp::Ge, value.clone(), least.into());
    let below = Expr::binary(BinaryOp::Le, value, most.into());
    let test = Expr::binary(BinaryOp::And, above, below);
    Stmt::new(StmtKind::Assume(test), span).with_attrs(Attrs::flag(REQUIRED))
}

/// A statement that asks the guard to show, by a dry run, that `test` holds whenever control reaches it.
/// It stands for a branch whose other arm is left to the original. [`protect`] removes it.
pub fn expect(test: Expr, span: Span) -> Stmt {
    Stmt::new(StmtKind::Assume(test), span).with_attrs(Attrs::flag(EXPECTED))
}

/// Whether [`expect`] made `stmt`.
pub fn is_expectation(stmt: &Stmt) -> bool {
    stmt.attrs.has(EXPECTED)
}

/// Whether [`require`] or [`expect`] made `stmt`.
pub fn is_requirement(stmt: &Stmt) -> bool {
    stmt.attrs.has(REQUIRED) || is_expectation(stmt)
}

/// Gives the flattened arrays of `function` their dimensions, and returns the test under which it is valid IR.
///
/// An argument of one cell counts as read even if nothing names it, so a front end can watch the
/// memory from which it has loaded a scalar. Variables keep their numbers.
pub fn protect(function: &mut Function, promises: &Promises) -> Result<Guard, Untestable> {
    let mut flat = Vec::new();
    loop {
        let mut attempt = function.clone();
        let recovered = delinearize::recover(&mut attempt, &flat);
        match assemble::write(&mut attempt, promises, &recovered) {
            Err(assemble::Fault::WrongDimensions(array)) => flat.push(array),
            Err(assemble::Fault::Untestable(reason)) => return Err(reason),
            Ok(guard) => {
                remove_requirements(&mut attempt.body);
                *function = attempt;
                return Ok(guard);
            }
        }
    }
}

fn remove_requirements(block: &mut Vec<Stmt>) {
    block.retain(|stmt| !is_requirement(stmt));
    block.iter_mut().flat_map(|stmt| stmt.kind.blocks_mut()).for_each(remove_requirements);
}

impl Guard {
    /// Whether the test holds whatever the arguments are.
    pub fn always_holds(&self) -> bool {
        self.holds == Expr::bool(true)
    }

    /// The test as a function with one more argument, a `bool[]` that receives the answer.
    pub fn into_function(self) -> Function {
        let mut function = self.setup;
        let answer = function.new_param("holds", Scalar::Bool, Some(Shape::default()));
        function.body.push(Stmt::set(answer, self.holds, function.span));
        remove_unread_locals(&mut function);
        function.normalize();
        function
    }
}
