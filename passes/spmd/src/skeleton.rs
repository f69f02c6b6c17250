//! What is left of a rank's program when only its messages and the amount of its work matter.

use std::collections::HashSet;

use lxopt_ir::{Block, Expr, Function, Stmt, StmtKind, Type, VarId, attr, walk};
use lxopt_ranks::{advance, fold_counts};

/// The control flow and the messages of a function over ranks, without its scatter and gather.
pub struct Skeleton {
    /// Its assignments to data only add to `work`, in closed form where a loop allows.
    pub(crate) function: Function,
    pub(crate) work: VarId,
}

impl Skeleton {
    /// The skeleton of a function that `--spmd` wrote.
    pub fn of(function: &Function) -> Self {
        let mut function = function.clone();
        let work = function.new_local("work", Type::INDEX, None);
        let mut body = std::mem::take(&mut function.body);
        body.retain(|stmt| !stmt.attrs.has(attr::SCATTER) && !stmt.attrs.has(attr::GATHER));
        let slicer = Slicer { steering: steering(&function, &body), work };
        function.body = slicer.block(body, true);
        fold_counts(&mut function.body);
        Self { function, work }
    }
}

/// The integer scalars on which a bound, a test or a message depends.
fn steering(function: &Function, body: &[Stmt]) -> HashSet<VarId> {
    let mut found = HashSet::new();
    loop {
        let known = found.len();
        walk(body, &mut |stmt| {
            let steers = match &stmt.kind {
                StmtKind::Assign(assign) => found.contains(&assign.target.var),
                StmtKind::Decl(decl) => found.contains(&decl.var),
                _ => true,
            };
            for expr in stmt.kind.exprs().into_iter().filter(|_| steers) {
                expr.walk(&mut |node| match node {
                    Expr::Var(var) if !function.vars[*var].ty.scalar.is_float() => {
                        _ = found.insert(*var)
                    }
                    _ => {}
                });
            }
        });
        if found.len() == known {
            return found;
        }
    }
}

struct Slicer {
    steering: HashSet<VarId>,
    work: VarId,
}

impl Slicer {
    /// Packing and unpacking, which are marked to be kept, are no work.
    fn block(&self, block: Block, is_work: bool) -> Block {
        block.into_iter().filter_map(|stmt| self.stmt(stmt, is_work)).collect()
    }

    fn stmt(&self, mut stmt: Stmt, is_work: bool) -> Option<Stmt> {
        let is_work = is_work && !stmt.attrs.has(attr::KEEP);
        match &stmt.kind {
            StmtKind::Assign(assign) if !self.steering.contains(&assign.target.var) => {
                is_work.then(|| advance(self.work, (assign.target.lanes as i64).into(), stmt.span))
            }
            StmtKind::Decl(decl) if !self.steering.contains(&decl.var) => None,
            StmtKind::Assume(_)
            | StmtKind::Directive(_)
            | StmtKind::Post(..)
            | StmtKind::Wait(..) => None,
            _ => {
                for inner in stmt.kind.blocks_mut() {
                    *inner = self.block(std::mem::take(inner), is_work);
                }
                Some(stmt)
            }
        }
    }
}
