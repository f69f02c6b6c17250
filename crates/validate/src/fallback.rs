//! Reads a function that may give up its optimized path, for want of memory, as the two functions that it may behave like.
//!
//! ```text
//! var ok: bool = false;
//! if test { …; ok = …; }         is at each call either    if test { A } else { B }
//! if ok { A } else { B }         or                        B
//! ```

use lxopt_ir::{Expr, Function, Stmt, StmtKind, VarId, attr};

use crate::tree::is_harmless;

/// The function as if the attempt always succeeded, and as if it never did.
pub(crate) fn split(function: &Function) -> Option<[Function; 2]> {
    let body = &function.body;
    let (at, [succeeding, failing]) =
        (0..body.len()).find_map(|at| Some((at, outcomes(function, &body[at..])?)))?;
    Some([succeeding, failing].map(|outcome| {
        let mut copy = function.clone();
        copy.body.splice(at..at + 3, [outcome]);
        copy
    }))
}

fn outcomes(function: &Function, stmts: &[Stmt]) -> Option<[Stmt; 2]> {
    let [first, attempt, choice, later @ ..] = stmts else { return None };
    let (StmtKind::Decl(flag), StmtKind::If(tried), StmtKind::If(paths)) =
        (&first.kind, &attempt.kind, &choice.kind)
    else {
        return None;
    };
    let is_fallback = flag.init == Some(Expr::bool(false))
        && paths.test == Expr::Var(flag.var)
        && is_harmless(function, &tried.test)
        && !tried.test.mentions(flag.var)
        && tried.otherwise.is_empty()
        && tried.then.iter().all(|stmt| only_sets(function, stmt, flag.var))
        && !paths
            .then
            .iter()
            .chain(&paths.otherwise)
            .chain(later)
            .any(|stmt| stmt.mentions(flag.var));
    let succeeding = || {
        Stmt::branch(tried.test.clone(), paths.then.clone(), paths.otherwise.clone(), choice.span)
    };
    is_fallback
        .then(|| [succeeding(), Stmt::new(StmtKind::Block(paths.otherwise.clone()), choice.span)])
}

/// Whether `stmt` cannot fail, and changes nothing but `flag`.
fn only_sets(function: &Function, stmt: &Stmt, flag: VarId) -> bool {
    let is_allowed = match &stmt.kind {
        StmtKind::Decl(decl) => decl.shape.is_none() || stmt.attrs.has(attr::OPTIONAL),
        StmtKind::Assign(assign) => assign.target.var == flag,
        _ => false,
    };
    is_allowed && stmt.kind.exprs().into_iter().all(|expr| is_harmless(function, expr))
}
