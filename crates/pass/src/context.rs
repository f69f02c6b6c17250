//! What a pass may ask of its surroundings, and how it speaks to the user.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{Diagnostic, Function, Span};

use crate::Target;

/// What may be done to floating-point operations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FpMode {
    /// Every bit of the result is kept.
    #[default]
    Strict,
    /// A product and the sum that takes it may be fused.
    Contract,
    /// Sums and products may be reordered too.
    Reassociate,
}

/// The choices that hold for a whole run.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The machine to tune for.
    pub target: Target,
    /// What may be done to floating-point operations.
    pub fp: FpMode,
    /// How many bytes the arrays that passes add may take.
    pub memory_limit: Option<i64>,
    /// Values of integer arguments by name, for reports and runs. Transformations must not rely on them.
    pub params: IndexMap<String, i64>,
}

/// A read-only fact about a function, computed on first request and kept until the function changes.
pub trait Analysis: Any {
    /// Computes it.
    fn compute(function: &Function, context: &Context) -> Self;
}

/// The surroundings of the passes that run on one function.
#[derive(Default)]
pub struct Context {
    /// The choices that hold for the whole run.
    pub settings: Settings,
    analyses: RefCell<HashMap<TypeId, Rc<dyn Any>>>,
    diagnostics: RefCell<Vec<Diagnostic>>,
    report: RefCell<String>,
}

impl Context {
    /// A context with nothing cached or said.
    pub fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// The analysis `A` of `function`, as it was when this pass began or last called [`Context::changed`].
    pub fn analysis<A: Analysis>(&self, function: &Function) -> Rc<A> {
        let cached = self.analyses.borrow().get(&TypeId::of::<A>()).cloned();
        cached.and_then(|analysis| analysis.downcast().ok()).unwrap_or_else(|| {
            let analysis = Rc::new(A::compute(function, self));
            self.analyses.borrow_mut().insert(TypeId::of::<A>(), analysis.clone());
            analysis
        })
    }

    /// Normalizes a function that was changed, and drops its analyses.
    pub fn changed(&self, function: &mut Function) {
        function.normalize();
        self.analyses.borrow_mut().clear();
    }

    /// Gives the reason for a decision.
    pub fn remark(&self, span: Span, message: impl Into<String>) {
        self.emit(Diagnostic::remark(span, message));
    }

    /// Gives a remark with notes, or a warning.
    pub fn emit(&self, diagnostic: Diagnostic) {
        self.diagnostics.borrow_mut().push(diagnostic);
    }

    /// Adds a line to what a printing pass shows on standard error.
    pub fn report(&self, line: impl AsRef<str>) {
        self.report.borrow_mut().extend([line.as_ref(), "\n"]);
    }

    /// Hands over the remarks and warnings so far. What was said of several copies of one loop is there once.
    pub fn take_diagnostics(&self) -> Vec<Diagnostic> {
        self.diagnostics.take().into_iter().unique().collect()
    }

    /// Hands over the reported lines so far.
    pub fn take_report(&self) -> String {
        self.report.take()
    }
}
