//! The backward walk: removes what gives a scalar a value that nothing reads.

use std::collections::HashSet;

use lxopt_ir::{Block, Function, Stmt, StmtKind, VarId};

type Live = HashSet<VarId>;

pub(crate) fn remove(function: &mut Function) {
    loop {
        let mut body = std::mem::take(&mut function.body);
        let before = lxopt_ir::count(&body, &|_| true);
        sweep(&mut body, &mut Live::new(), function);
        let is_done = lxopt_ir::count(&body, &|_| true) == before;
        function.body = body;
        if is_done {
            return;
        }
    }
}

fn add_reads(stmt: &Stmt, live: &mut Live) {
    stmt.kind
        .exprs()
        .into_iter()
        .chain(stmt.attrs.exprs())
        .for_each(|expr| expr.walk(&mut |node| live.extend(node.named_var())));
}

/// Turns what is `live` after `block` into what is live before it.
fn sweep(block: &mut Block, live: &mut Live, function: &Function) {
    let mut kept: Block = Vec::new();
    while let Some(mut stmt) = block.pop() {
        let is_sealed = stmt.is_sealed();
        let is_needed = match &mut stmt.kind {
            _ if is_sealed => {
                stmt.walk(&mut |inner| add_reads(inner, live));
                true
            }
            StmtKind::Assign(assign) => {
                function.is_array(assign.target.var) || live.remove(&assign.target.var)
            }
            StmtKind::Decl(decl) => {
                function.is_array(decl.var)
                    || live.remove(&decl.var)
                    || kept.iter().any(|later| later.mentions(decl.var))
            }
            StmtKind::If(branch) => {
                let mut other = live.clone();
                sweep(&mut branch.then, live, function);
                sweep(&mut branch.otherwise, &mut other, function);
                live.extend(other);
                !branch.then.is_empty() || !branch.otherwise.is_empty()
            }
            StmtKind::For(_) | StmtKind::While(_) => sweep_loop(&mut stmt, live, function),
            StmtKind::Block(body) => {
                sweep(body, live, function);
                !body.is_empty()
            }
            _ => true,
        };
        if is_needed {
            add_reads(&stmt, live);
            kept.push(stmt);
        }
    }
    kept.reverse();
    *block = kept;
}

/// Whatever the loop reads may be read in its next turn, unless each turn declares it anew.
fn sweep_loop(stmt: &mut Stmt, live: &mut Live, function: &Function) -> bool {
    stmt.walk(&mut |inner| add_reads(inner, live));
    stmt.walk(&mut |inner| {
        if let StmtKind::Decl(decl) = &inner.kind {
            live.remove(&decl.var);
        }
    });
    let may_not_end = matches!(stmt.kind, StmtKind::While(_));
    let body = stmt.kind.blocks_mut().remove(0);
    sweep(body, &mut live.clone(), function);
    may_not_end || !body.is_empty()
}
