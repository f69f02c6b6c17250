//! Removes what the translation wrote in case it was needed: the last values of loop variables, the flags
//! of jumps, and scalars whose values were substituted. Then it gathers the terms of subscripts and bounds.

use std::collections::HashSet;

use lxopt_guard::simplify_positions;
use lxopt_ir::{Block, Function, Role, Stmt, StmtKind, VarId, attr, walk, walk_mut};

type Vars = HashSet<VarId>;

/// A dead assignment in a loop keeps what it reads alive for one sweep, so a few are made.
const SWEEPS: usize = 3;

pub(crate) fn tidy(function: &mut Function) {
    let mut body = std::mem::take(&mut function.body);
    simplify_positions(&mut body);
    for _ in 0..SWEEPS {
        sweep(function, &mut body, &mut Vars::new());
        let mut named = Vars::new();
        walk(&body, &mut |stmt| {
            named.extend(stmt.target().map(|target| target.var));
            add_reads(stmt, &mut named);
        });
        drop_declarations(function, &mut body, &named);
    }
    walk_mut(&mut body, &mut |stmt| {
        if stmt.attrs.has(attr::PARALLEL) && shares_a_scalar(stmt) {
            stmt.attrs.remove(attr::PARALLEL);
        }
    });
    function.body = body;
    function.normalize();
}

fn add_reads(stmt: &Stmt, vars: &mut Vars) {
    for expr in stmt.kind.exprs() {
        expr.walk(&mut |node| vars.extend(node.named_var()));
    }
}

/// The local scalar that a statement gives a value.
fn defined(function: &Function, stmt: &Stmt) -> Option<VarId> {
    let var = match &stmt.kind {
        StmtKind::Assign(assign) => assign.target.var,
        StmtKind::Decl(decl) => decl.var,
        _ => return None,
    };
    (function.vars[var].role != Role::Param && !function.is_array(var)).then_some(var)
}

/// The variables that a block may read before it assigns them.
fn exposed(function: &Function, block: &[Stmt]) -> Vars {
    let mut live = Vars::new();
    for stmt in block.iter().rev() {
        if let Some(var) = defined(function, stmt) {
            live.remove(&var);
        }
        live.extend(stmt.kind.blocks().into_iter().flat_map(|inner| exposed(function, inner)));
        add_reads(stmt, &mut live);
    }
    live
}

/// Removes dead assignments. `live` goes in as what is read after the block, and comes out as what is read from its start.
fn sweep(function: &Function, block: &mut Block, live: &mut Vars) {
    for mut stmt in std::mem::take(block).into_iter().rev() {
        let is_dead = defined(function, &stmt).is_some_and(|var| !live.remove(&var));
        if matches!(stmt.kind, StmtKind::While(_)) {
            add_reads(&stmt, live);
        }
        match &mut stmt.kind {
            StmtKind::Assign(_) if is_dead => continue,
            StmtKind::Decl(decl) if is_dead => decl.init = None,
            StmtKind::If(branch) => {
                let mut other = live.clone();
                sweep(function, &mut branch.then, live);
                sweep(function, &mut branch.otherwise, &mut other);
                live.extend(other);
                if branch.then.is_empty() {
                    std::mem::swap(&mut branch.then, &mut branch.otherwise);
                    branch.test = crate::lower::not(branch.test.clone());
                }
            }
            kind => {
                for body in kind.blocks_mut() {
                    live.extend(exposed(function, body));
                    sweep(function, body, &mut live.clone());
                }
            }
        }
        let is_idle = matches!(stmt.kind, StmtKind::For(_) | StmtKind::If(_))
            && stmt.kind.blocks().iter().all(|inner| inner.is_empty());
        if !is_idle {
            add_reads(&stmt, live);
            block.push(stmt);
        }
    }
    block.reverse();
}

fn drop_declarations(function: &Function, block: &mut Block, named: &Vars) {
    block.retain(|stmt| defined(function, stmt).is_none_or(|var| named.contains(&var)));
    for inner in block.iter_mut().flat_map(|stmt| stmt.kind.blocks_mut()) {
        drop_declarations(function, inner, named);
    }
}

/// Whether a loop assigns a scalar from outside it, which `INDEPENDENT` forbids and threads would race for.
fn shares_a_scalar(stmt: &Stmt) -> bool {
    let (mut own, mut shares) = (Vars::new(), false);
    stmt.walk(&mut |inner| match &inner.kind {
        StmtKind::Decl(decl) => own.extend([decl.var]),
        StmtKind::Assign(assign) => {
            shares |= assign.target.subscripts.is_empty() && !own.contains(&assign.target.var);
        }
        _ => {}
    });
    shares
}
