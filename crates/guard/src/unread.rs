//! Removes what a translation computed and did not need.

use lxopt_ir::{Function, Stmt, StmtKind};

/// Removes the local scalars and arrays that nothing reads, their assignments, and the loops and
/// branches that this leaves empty.
pub fn remove_unread_locals(function: &mut Function) {
    let mut is_needed: Vec<_> =
        function.vars.iter().map(|var| var.role != lxopt_ir::Role::Local).collect();
    loop {
        let before = is_needed.clone();
        mark_needed(&function.body, &mut is_needed);
        if before == is_needed {
            return retain_needed(&mut function.body, &is_needed);
        }
    }
}

fn is_needed(stmt: &Stmt, needed: &[bool]) -> bool {
    match &stmt.kind {
        StmtKind::Assign(assign) => needed[assign.target.var.index()],
        StmtKind::Decl(decl) => needed[decl.var.index()],
        StmtKind::For(_) | StmtKind::If(_) | StmtKind::Block(_) => {
            stmt.kind.blocks().into_iter().flatten().any(|inner| is_needed(inner, needed))
        }
        _ => true,
    }
}

fn mark_needed(block: &[Stmt], needed: &mut [bool]) {
    for stmt in block.iter().rev() {
        stmt.kind.blocks().into_iter().for_each(|inner| mark_needed(inner, needed));
        if is_needed(stmt, needed) {
            for expr in stmt.kind.exprs() {
                expr.walk(&mut |node| {
                    node.named_var().into_iter().for_each(|var| needed[var.index()] = true)
                });
            }
        }
    }
}

fn retain_needed(block: &mut Vec<Stmt>, needed: &[bool]) {
    block.retain(|stmt| is_needed(stmt, needed));
    for inner in block.iter_mut().flat_map(|stmt| stmt.kind.blocks_mut()) {
        retain_needed(inner, needed);
    }
}
