//! Rewrites reads and writes one by one, under the numbers that their sites have.

use std::collections::HashMap;

use lxopt_ir::{Access, Assign, Expr, Stmt, StmtKind, VarId, walk_mut};

/// A read or a write in the text.
pub enum Occurrence<'a> {
    /// A variable or a load.
    Read(&'a mut Expr),
    /// The target of an assignment or a `post`, or the flag of a `wait`.
    Target(&'a mut Access),
}

impl Occurrence<'_> {
    /// Lets `change` turn it into another place, which is an element of an array if `change` says so.
    pub fn redirect(self, change: impl FnOnce(&mut Access) -> bool) {
        match self {
            Self::Target(place) => drop(change(place)),
            Self::Read(expr) => {
                let mut place = match expr {
                    Expr::Load(place) => place.clone(),
                    Expr::Var(var) => Access::new(*var, Vec::new()),
                    _ => return,
                };
                *expr = if change(&mut place) { Expr::Load(place) } else { Expr::Var(place.var) };
            }
        }
    }
}

/// Shows `visit` each occurrence in `body`, with its variable and its [`Site::occurrence`](crate::Site::occurrence).
pub fn rewrite_occurrences(body: &mut [Stmt], visit: &mut impl FnMut(VarId, usize, Occurrence)) {
    let mut counts: HashMap<VarId, usize> = HashMap::new();
    let mut show = |var, occurrence: Occurrence| {
        let count = counts.entry(var).or_default();
        visit(var, *count, occurrence);
        *count += 1;
    };
    walk_mut(body, &mut |stmt| {
        if matches!(stmt.kind, StmtKind::Directive(_)) {
            return;
        }
        for expr in stmt.kind.exprs_mut() {
            expr.rewrite(&mut |node| {
                if let Expr::Var(var) | Expr::Load(Access { var, .. }) = *node {
                    show(var, Occurrence::Read(node));
                }
            });
        }
        if let StmtKind::Assign(Assign { target, .. })
        | StmtKind::Post(target, _)
        | StmtKind::Wait(target, _) = &mut stmt.kind
        {
            show(target.var, Occurrence::Target(target));
        }
    });
}
