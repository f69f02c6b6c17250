//! Makes one run into a function, with the run-time test under which that may replace it.

use std::collections::HashMap;

use itertools::Itertools;
use lxopt_guard::{Guard, Overlap, Promises, is_requirement, protect, remove_unread_locals};
use lxopt_ir::{
    BinaryOp, Diagnostic, Expr, Extern, Function, Layout, Severity, Span, Stmt, StmtKind, VarId,
};
use melior::ir::Location;

use super::forward::forward_values;
use super::lift::{Care, Lifter, Source};
use super::locate::Locator;
use super::memory::may_overlap;
use super::ops::Node;

/// A run of nests as a function.
pub(super) struct Nest<'c> {
    /// The operations that it stands for.
    pub(super) members: Vec<Node<'c>>,
    pub(super) function: Function,
    pub(super) externs: Vec<Extern>,
    /// What each argument is.
    pub(super) sources: Vec<Source<'c>>,
    /// The test, if one is needed. Its last argument receives the answer.
    pub(super) guard: Option<Function>,
    /// The location of the operation at each span.
    pub(super) locations: HashMap<Span, Location<'c>>,
}

pub(super) fn left_alone(span: Span, reason: &str) -> Diagnostic {
    Diagnostic::remark(span, format!("nest left as it is: {reason}"))
}

/// Whether the IR can say what `op` does.
pub(super) fn check(op: Node, locator: &Locator) -> Result<(), Diagnostic> {
    Lifter::run(&[op], locator, Care::Literal).map(drop)
}

pub(super) fn nest<'c>(members: &[Node<'c>], locator: &Locator) -> Result<Nest<'c>, Diagnostic> {
    attempt(members, locator, Care::Hopeful).or_else(|reason| match reason.severity {
        Severity::Error => Err(reason),
        _ => attempt(members, locator, Care::Literal),
    })
}

fn attempt<'c>(
    members: &[Node<'c>],
    locator: &Locator,
    care: Care,
) -> Result<Nest<'c>, Diagnostic> {
    let mut nest = Lifter::run(members, locator, care)?;
    remove_unread_locals(&mut nest.function);
    forward_values(&mut nest.function);
    nest.function.normalize();
    let plain = nest.function.clone();
    // Arguments are the first variables of a normalized function.
    let overlap = |a: VarId, b: VarId| match (nest.sources[a.index()], nest.sources[b.index()]) {
        (Source::Value(a), Source::Value(b)) if may_overlap(a, b) => Overlap::Possible,
        _ => Overlap::Never,
    };
    let promises = Promises { overlap: &overlap, first_extent_binds: &|_| true };
    let guard = protect(&mut nest.function, &promises).map_err(|fault| {
        let hint = if fault.is_about_overlap {
            "; 'llvm.noalias' on an argument would settle it"
        } else {
            ""
        };
        left_alone(fault.span, &format!("{fault}{hint}"))
    })?;
    let assumptions = extent_assumptions(&guard, &nest);
    let is_needed = plain.params != nest.function.params
        || !assumptions.is_empty()
        || plain.body.iter().any(|stmt| stmt.any(&is_requirement))
        || may_share_cells(&plain, &overlap);
    nest.function.body.splice(0..0, assumptions);
    nest.function.normalize();
    nest.guard = (is_needed && !guard.always_holds()).then(|| guard.into_function());
    Ok(nest)
}

/// Whether valid MLIR may have a written cell under two names. All else that a guard tests, it promises.
fn may_share_cells(function: &Function, overlap: &impl Fn(VarId, VarId) -> Overlap) -> bool {
    let written = function.assigned();
    let arrays = function
        .params
        .iter()
        .filter_map(|param| Some((param.var, param.shape.as_ref()?)))
        .collect_vec();
    let mut pairs = arrays.iter().map(|array| array.0).tuple_combinations();
    arrays.iter().any(|(var, shape)| written[*var] && shape.layout != Layout::Dense)
        || pairs.any(|(a, b)| (written[a] || written[b]) && overlap(a, b) != Overlap::Never)
}

/// What the guard establishes about dynamic extents, which `--check` needs in order to pick sizes.
fn extent_assumptions(guard: &Guard, nest: &Nest) -> Vec<Stmt> {
    let mut known: HashMap<VarId, Expr> = HashMap::new();
    let resolved = |expr: &Expr, known: &HashMap<VarId, Expr>| {
        let mut expr = expr.clone();
        expr.substitute(&|var| known.get(&var).cloned());
        expr
    };
    let assigned = guard.setup.assigned();
    for stmt in &guard.setup.body {
        if let StmtKind::Decl(decl) = &stmt.kind
            && let Some(init) = decl.init.as_ref().filter(|_| !assigned[decl.var])
        {
            known.extend(
                Some((decl.var, resolved(init, &known)))
                    .filter(|entry| super::lift::is_small(&entry.1)),
            );
        }
    }
    let function = &nest.function;
    let extents =
        function.params.iter().flat_map(|param| &param.shape).flat_map(|shape| &shape.dims);
    let extents = extents.filter_map(|dim| dim.range()?.end.named_var()).collect_vec();
    let is_foreign = |node: &Expr| {
        node.named_var()
            .is_some_and(|var| var.index() >= function.params.len() || function.is_array(var))
    };
    let holds = resolved(&guard.holds, &known);
    (holds.unchain(BinaryOp::And).into_iter().unique())
        .filter(|test| {
            !test.any(&is_foreign) && extents.iter().any(|&extent| test.mentions(extent))
        })
        .map(|test| Stmt::new(StmtKind::Assume(test.clone()), function.span))
        .collect()
}
