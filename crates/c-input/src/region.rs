//! A translated run of statements, and all that is needed to call it in their place.

use itertools::Itertools;
use lxopt_guard::Guard;
use lxopt_ir::{Diagnostic, Function, Scalar, Span};

use crate::ast::Loan;
use crate::cell::Cell;

/// How C passes one argument of an IR function.
#[derive(Clone)]
pub(crate) enum Argument {
    /// A scalar, by the C text that gives it.
    Value { text: String, ty: Scalar },
    Array {
        /// A pointer to its first element.
        text: String,
        /// That element, and its type.
        element: (String, Scalar),
        /// C tests of the sizes and offsets that its shape was made from.
        layout: Vec<String>,
        /// Whether the kernel loads its row pointers under another type.
        is_punned: bool,
    },
    /// The address of something that is loaded before the region, for the guard to watch.
    Watched(String),
    /// The address of a temporary that hands back a variable.
    Result(Cell),
}

/// A function with its arguments.
pub(crate) struct Callable {
    pub(crate) function: Function,
    pub(crate) arguments: Vec<Argument>,
}

pub(crate) struct Region {
    /// The text that it replaces.
    pub(crate) span: Span,
    pub(crate) kernel: Callable,
    pub(crate) guard: Guard,
    /// Those of the guard.
    pub(crate) arguments: Vec<Argument>,
    /// The numbers from outside that it names.
    pub(crate) scalars: Vec<(String, Scalar)>,
    /// C tests that must hold, in this order, before the arguments are evaluated.
    pub(crate) preconditions: Vec<String>,
    /// The first branch that the guard has to rule out.
    pub(crate) rare: Option<Span>,
    /// The functions that it has inlined, except through loans.
    pub(crate) inlined: Vec<String>,
    /// Each with the statement that first needs it.
    pub(crate) loans: Vec<(Loan, Span)>,
    pub(crate) externs: Vec<lxopt_ir::Extern>,
    pub(crate) warnings: Vec<Diagnostic>,
}

/// A region at its place in the file.
pub(crate) struct Site {
    pub(crate) region: Region,
    /// What `__LINE__` is at its start and at its end.
    pub(crate) lines: [usize; 2],
    /// The definition of a macro that tests whether its text still means what it did.
    pub(crate) as_read: String,
    pub(crate) products: crate::rounding::Products,
    /// Whether a compiler is sure to be able to inline into its function.
    pub(crate) may_inline: bool,
}

/// The regions of one C function.
pub(crate) struct Outlined {
    pub(crate) name: String,
    /// Where their kernels go, and what `__LINE__` is there.
    pub(crate) insertion: (usize, usize),
    pub(crate) sites: Vec<Site>,
}

impl Region {
    /// A statement for whose sake the original text may run even on large, separate arrays.
    pub(crate) fn doubt(&self) -> Option<Span> {
        self.rare.or(self.loans.first().map(|loan| loan.1))
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.kernel.arguments.iter().filter_map(|argument| match argument {
            Argument::Result(cell) => Some(cell),
            _ => None,
        })
    }
}

impl Callable {
    /// Drops the arguments that a function does not use. Those after the given ones stay.
    pub(crate) fn pruned(mut function: Function, arguments: &[Argument]) -> Self {
        let mut is_used = vec![false; function.vars.len()];
        lxopt_ir::walk(&function.body, &mut |stmt| {
            let named = match &stmt.kind {
                lxopt_ir::StmtKind::Directive(lxopt_ir::Directive::Align(align)) => {
                    vec![align.array, align.target]
                }
                lxopt_ir::StmtKind::Directive(lxopt_ir::Directive::Distribute(distribute)) => {
                    vec![distribute.target]
                }
                _ => stmt.target().map(|target| target.var).into_iter().collect(),
            };
            named.into_iter().for_each(|var| is_used[var.index()] = true);
            stmt.kind
                .exprs()
                .into_iter()
                .chain(stmt.attrs.exprs())
                .for_each(|expr| mark(expr, &mut is_used));
        });
        let shapes = function
            .params
            .iter()
            .filter(|param| is_used[param.var.index()])
            .flat_map(|param| &param.shape);
        shapes
            .collect_vec()
            .into_iter()
            .flat_map(|shape| shape.exprs())
            .for_each(|expr| mark(expr, &mut is_used));
        let extra = function.params.split_off(arguments.len());
        let mut kept = function
            .params
            .drain(..)
            .zip(arguments.iter().cloned())
            .filter(|pair| is_used[pair.0.var.index()])
            .collect_vec();
        kept.sort_by_key(|(param, _)| param.shape.is_some());
        let (params, arguments): (Vec<_>, _) = kept.into_iter().unzip();
        function.params = [params, extra].concat();
        function.normalize();
        Self { function, arguments }
    }
}

fn mark(expr: &lxopt_ir::Expr, is_used: &mut [bool]) {
    expr.walk(&mut |node| node.named_var().into_iter().for_each(|var| is_used[var.index()] = true));
}

/// How C spells a type of the IR.
pub(crate) fn c_type(scalar: Scalar) -> String {
    match scalar {
        Scalar::Bool => "_Bool".into(),
        Scalar::F32 => "float".into(),
        Scalar::F64 => "double".into(),
        _ => format!(
            "__{}INT{}_TYPE__",
            if scalar.is_unsigned() { "U" } else { "" },
            8 * scalar.bytes()
        ),
    }
}
