//! MLIR as input. Each run of loop nests becomes a function of the IR, and those that a pass changes
//! are put back in place of their nests.

mod arith;
mod directives;
mod extract;
mod forward;
mod lift;
mod locate;
mod loops;
mod maps;
mod memory;
mod ops;
mod replace;
mod runs;

use lxopt_ir::{Diagnostic, Module};
use melior::Context;
use melior::ir::operation::{OperationLike, OperationPrintingFlags};
use melior::ir::r#type::TypeId;
use melior::ir::{self as mlir, OperationRef};
use melior::pass::{ExternalPass, Pass, create_external};

use crate::{Dialect, Error, context};
use locate::Locator;
use ops::Node;
use runs::Nests;

/// The nests of an MLIR file as functions, and a remark for each nest that cannot be one.
/// `is_wanted` picks the `func.func`s to look at, by name.
pub fn read(
    text: &str,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<(Module, Vec<Diagnostic>), Error> {
    with_parsed(text, |top, locator| {
        let nests = Nests::find(top, locator, is_wanted)?;
        Ok((nests.module(), nests.remarks))
    })
}

/// The file, with each nest whose function differs in `transformed` replaced. The new loops are
/// `affine` where the old ones were. Given a `dialect`, every nest is written anew in that one.
/// `is_wanted` must be as it was for [`read`].
pub fn rewrite(
    text: &str,
    is_wanted: &dyn Fn(&str) -> bool,
    transformed: &Module,
    dialect: Option<Dialect>,
) -> Result<String, Error> {
    with_parsed(text, |top, locator| {
        replace::all(top, &Nests::find(top, locator, is_wanted)?, transformed, dialect)?;
        let flags = OperationPrintingFlags::new().enable_debug_info(locator.has_locations, false);
        top.to_string_with_flags(flags).map_err(|error| Error::Internal(error.to_string()))
    })
}

/// A pass on `builtin.module` for a melior `PassManager` of `context`. It hands the nests to
/// `transform`, and replaces those that come back changed. An error becomes an MLIR diagnostic.
///
/// ```
/// use lxopt_mlir::melior::{Context, ir::Module, pass::PassManager};
///
/// let context = Context::new();
/// let manager = PassManager::new(&context);
/// manager.add_pass(lxopt_mlir::pass(&context, |nests| {
///     nests.functions.iter_mut().for_each(|function| function.body.clear());
///     Ok(())
/// }));
/// let text = "func.func @f(%A: memref<8xf32>, %x: f32) {
///   affine.for %i = 0 to 8 { affine.store %x, %A[%i] : memref<8xf32> }
///   return
/// }";
/// let mut module = Module::parse(&context, text).unwrap();
/// manager.run(&mut module).unwrap();
/// assert!(!module.as_operation().to_string().contains("affine.for"));
/// ```
pub fn pass(
    context: &Context,
    mut transform: impl FnMut(&mut Module) -> Result<(), String> + Clone + 'static,
) -> Pass {
    #[repr(align(8))]
    struct Identity(#[expect(dead_code, reason = "it gives the static an address of its own")] u64);
    static IDENTITY: Identity = Identity(0);

    context::load_dialects(context);
    let run = move |top: OperationRef, pass: ExternalPass| {
        // SAFETY: no node outlives this call.
        let top = unsafe { Node::from_raw(top.to_raw()) };
        let mut work = || -> Result<(), Error> {
            let nests = Nests::find(top, &Locator::new("", top), &|_| true)?;
            let mut module = nests.module();
            transform(&mut module).map_err(Error::Internal)?;
            replace::all(top, &nests, &module, None)
        };
        if let Err(error) = work() {
            ops::emit_error(top, &error.to_string());
            pass.signal_failure();
        }
    };
    let summary = "Optimizes loop nests with lxopt";
    create_external(
        run,
        TypeId::create(&IDENTITY),
        "Lxopt",
        "lxopt",
        summary,
        "builtin.module",
        &[],
    )
}

fn with_parsed<T>(
    text: &str,
    work: impl for<'c> FnOnce(Node<'c>, &Locator) -> Result<T, Error>,
) -> Result<T, Error> {
    if let Some(start) = text.find('\0') {
        let span = lxopt_ir::Span { start, end: start + 1 };
        return Err(Diagnostic::error(span, "MLIR text cannot hold a NUL character").into());
    }
    // Spaces in place of a byte order mark keep every offset.
    let text = text.strip_prefix('\u{feff}').map_or(text.to_owned(), |rest| format!("   {rest}"));
    let context = context::new();
    context.set_allow_unregistered_dialects(true);
    let lines = locate::Lines::new(&text);
    let span_of = |location: mlir::Location| lines.span_of(location).unwrap_or_default();
    let (parsed, messages) =
        context::with_messages(&context, span_of, || mlir::Module::parse(&context, &text));
    let Some(parsed) = parsed else {
        let first = messages.into_iter().next();
        return Err(first.map_or(Error::Internal("MLIR refused the input".into()), Error::Located));
    };
    // SAFETY: no node outlives `work`.
    let top = unsafe { Node::from_raw(parsed.as_operation().to_raw()) };
    work(top, &Locator::new(&text, top))
}
