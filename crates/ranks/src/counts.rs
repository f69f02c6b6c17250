//! Closed forms for loops that only count: `for i in a..b { n += e; }` is `n += max(0, b - a) * e`.

use lxopt_ir::{BinaryOp, Block, Expr, Stmt, StmtKind, VarId};

use crate::syntax::{advance, drop_unused};

/// Replaces the loops and tests in `block` that only add to `index` counters, where no amount varies along the loop.
pub fn fold_counts(block: &mut Block) {
    drop_unused(block);
    fold(block);
}

fn fold(block: &mut Block) {
    for mut stmt in std::mem::take(block) {
        stmt.kind.blocks_mut().into_iter().for_each(fold);
        match folded(&stmt) {
            Some(sums) => {
                block.extend(sums.into_iter().map(|(var, amount)| advance(var, amount, stmt.span)))
            }
            None => block.push(stmt),
        }
    }
}

fn folded(stmt: &Stmt) -> Option<Vec<(VarId, Expr)>> {
    match &stmt.kind {
        StmtKind::Block(body) => additions(body),
        StmtKind::For(counted) => {
            let sums = additions(&counted.body)?;
            let trips = counted.trips();
            let is_fixed = sums
                .iter()
                .all(|(var, amount)| !amount.mentions(counted.var) && !trips.mentions(*var));
            is_fixed.then(|| {
                sums.into_iter().map(|(var, amount)| (var, trips.clone() * amount)).collect()
            })
        }
        StmtKind::If(branch) if branch.otherwise.is_empty() => {
            let sums = additions(&branch.then)?;
            let guarded =
                |(var, amount)| (var, Expr::select(branch.test.clone(), amount, 0.into()));
            let is_fixed = sums.iter().all(|(var, _)| !branch.test.mentions(*var));
            is_fixed.then(|| sums.into_iter().map(guarded).collect())
        }
        _ => None,
    }
}

/// What `block` adds to each counter, if it does nothing else.
fn additions(block: &[Stmt]) -> Option<Vec<(VarId, Expr)>> {
    let addition = |stmt: &Stmt| {
        let StmtKind::Assign(assign) = &stmt.kind else { return None };
        let (op, amount) = assign.compound_parts()?;
        (op == BinaryOp::Add && assign.target.subscripts.is_empty())
            .then(|| (assign.target.var, amount.clone()))
    };
    let sums: Vec<_> = block.iter().map(addition).collect::<Option<_>>()?;
    let reads_counter = |amount: &Expr| sums.iter().any(|(var, _)| amount.mentions(*var));
    (!sums.iter().any(|(_, amount)| reads_counter(amount))).then_some(sums)
}
