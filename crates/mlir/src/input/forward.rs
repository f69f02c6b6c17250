//! Turns SSA's one value a line back into whole statements, such as `C[i, j] += A[i, k] * B[k, j]`.

use std::collections::HashSet;

use lxopt_ir::{Block, Decl, Expr, Function, Stmt, StmtKind, VarId, walk};

/// A value stays in its variable rather than make an expression deeper than this.
const DEEPEST: usize = 100;
/// How many statements a value may move past.
const FARTHEST: usize = 2000;

/// Puts the value of each constant variable where it is read, if that neither changes it nor repeats work.
pub(super) fn forward_values(function: &mut Function) {
    let mut reads = vec![0; function.vars.len()];
    for stmt in &function.body {
        stmt.walk_exprs(&mut |expr| {
            expr.named_var().into_iter().for_each(|var| reads[var.index()] += 1)
        });
    }
    // A variable that a shape names has to stay.
    let mut is_fixed: Vec<_> = function.assigned().into_iter().collect();
    for expr in function.shapes().values().flat_map(|shape| shape.exprs()) {
        expr.walk(&mut |node| {
            node.named_var().into_iter().for_each(|var| is_fixed[var.index()] = true)
        });
    }
    Forwarder { reads, is_fixed }.block(&mut function.body);
}

struct Forwarder {
    reads: Vec<usize>,
    is_fixed: Vec<bool>,
}

impl Forwarder {
    fn block(&mut self, block: &mut Block) {
        let mut is_gone = vec![false; block.len()];
        for position in 0..block.len() {
            let (stmt, rest) = block[position..].split_first_mut().expect("it is in the block");
            stmt.kind.blocks_mut().into_iter().for_each(|inner| self.block(inner));
            if let StmtKind::Decl(Decl { var, init: Some(value), .. }) = &stmt.kind
                && let Some(reach) = self.reach(*var, value, rest)
            {
                let put = |read| (read == *var).then(|| value.clone());
                rest[..reach].iter_mut().for_each(|reader| reader.substitute(&put));
                let copies = self.reads[var.index()].saturating_sub(1);
                value.walk(&mut |node| {
                    node.named_var().into_iter().for_each(|read| self.reads[read.index()] += copies)
                });
                is_gone[position] = true;
            }
        }
        let mut is_gone = is_gone.into_iter();
        block.retain(|_| is_gone.next() == Some(false));
    }

    /// How many statements of `rest` hold all the reads of `var`, if `value` may stand for each.
    fn reach(&self, var: VarId, value: &Expr, rest: &[Stmt]) -> Option<usize> {
        let is_cheap = match value {
            Expr::Load(access) => !access.operands().into_iter().any(Expr::has_load),
            _ => value.operands().is_empty(),
        };
        let mut left = self.reads[var.index()];
        if self.is_fixed[var.index()] || value.depth() > DEEPEST || left > 1 && !is_cheap {
            return None;
        }
        let mut needed = HashSet::new();
        value.walk(&mut |node| needed.extend(node.named_var()));
        for (passed, stmt) in rest.iter().enumerate().take(FARTHEST) {
            let (own, nested) = reads_of(var, stmt);
            let spoils = stmt
                .any(&|inner| inner.target().is_some_and(|target| needed.contains(&target.var)));
            left -= own + nested;
            if nested > 0 && (spoils || !is_cheap) || spoils && left > 0 {
                return None;
            }
            if left == 0 {
                return Some(passed + 1);
            }
        }
        None
    }
}

/// How often `stmt` reads `var` once and before it writes anything, and how often otherwise.
fn reads_of(var: VarId, stmt: &Stmt) -> (usize, usize) {
    let count = |stmt: &Stmt| {
        let mut count = 0;
        for expr in stmt.kind.exprs() {
            expr.walk(&mut |node| count += usize::from(*node == Expr::Var(var)));
        }
        count
    };
    let mut nested = 0;
    stmt.kind
        .blocks()
        .into_iter()
        .for_each(|block| walk(block, &mut |inner| nested += count(inner)));
    if matches!(stmt.kind, StmtKind::While(_)) {
        (0, count(stmt) + nested)
    } else {
        (count(stmt), nested)
    }
}
