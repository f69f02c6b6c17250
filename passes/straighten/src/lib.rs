//! Makes innermost loop bodies plain enough for planners and vectors: no short or blocked loops, one store for each cell,
//! no loads under tests of data, and no wider integers than the values need.

mod always_store;
mod cells;
mod gather;
mod merge;
mod narrow;
mod period;
mod settle;
mod speculate;
mod unroll;
mod untile;
mod verdicts;

pub use gather::GATHER;
pub use merge::MERGE_UPDATES;
pub use narrow::NARROW;
pub use period::UNROLL_PERIOD;
pub use settle::SETTLE;
pub use speculate::SPECULATE;
pub use unroll::UNROLL_SHORT;
pub use untile::UNTILE;

use lxopt_ir::{Block, Function, Stmt, StmtKind, attr};
use lxopt_pass::{Outcome, PassResult};
use lxopt_poly::{Scope, rewrite_loops};

/// Offers `change` each run of assignments, declarations and tests that is the whole body of an innermost loop, or the
/// whole arm of a test of positions there. It gets the scope of that run.
fn rewrite_bodies(
    function: &mut Function,
    change: impl Fn(&mut Function, &Scope, &Block) -> Option<Block>,
) -> PassResult {
    let changed = rewrite_loops(function, &mut |function, scope, stmt| {
        let counted = stmt.as_loop()?;
        let body = scope
            .clone()
            .within(stmt, 0, |scope| rewrite_body(&counted.body, function, scope, &change))?;
        Some(vec![stmt.with_body(body)])
    });
    Ok(Outcome::changed_if(changed))
}

fn rewrite_body(
    body: &Block,
    function: &mut Function,
    scope: &mut Scope,
    change: &impl Fn(&mut Function, &Scope, &Block) -> Option<Block>,
) -> Option<Block> {
    if let [stmt @ Stmt { kind: StmtKind::If(branch), attrs, .. }] = body.as_slice()
        && attrs.is_empty()
        && matches!(branch.otherwise.as_slice(), [border] if border.attrs.has(attr::KEEP))
    {
        let then =
            scope.within(stmt, 0, |scope| rewrite_body(&branch.then, function, scope, change))?;
        return Some(vec![Stmt::branch(
            branch.test.clone(),
            then,
            branch.otherwise.clone(),
            stmt.span,
        )]);
    }
    body.iter()
        .all(|stmt| !stmt.any(&|own| !is_plain(own)))
        .then(|| change(function, scope, body))?
}

/// Whether it is an assignment, a scalar's declaration or a test, about which nothing has been planned or promised.
fn is_plain(stmt: &Stmt) -> bool {
    stmt.attrs.iter().all(|own| own.name == attr::UNINIT)
        && match &stmt.kind {
            StmtKind::Decl(decl) => decl.shape.is_none(),
            kind => matches!(kind, StmtKind::Assign(_) | StmtKind::If(_)),
        }
}
