//! Finds the variable that counts the turns of a C loop.

use lxopt_ir::BinaryOp;

use crate::ast::{Bump, CVar, Expr, ExprKind, Loop, Stmt, StmtKind};

/// A variable that the test compares, and that nothing but one bump changes.
pub(super) struct Counter<'a> {
    pub(super) bump: Bump<'a>,
    /// If the bump is in the test, whether it is a postfix one, as in `i-- > 0`.
    pub(super) in_test: Option<bool>,
    /// The operands of the test's `&&`.
    pub(super) limits: Vec<Limit<'a>>,
    /// The rest of what follows each turn.
    pub(super) latch: Vec<&'a Expr>,
}

/// `moving op bound`, where only `moving` names the counter.
pub(super) struct Limit<'a> {
    pub(super) moving: &'a Expr,
    pub(super) op: BinaryOp,
    /// `None` for zero.
    pub(super) bound: Option<&'a Expr>,
}

impl<'a> Counter<'a> {
    pub(super) fn of(turns: &'a Loop) -> Option<Self> {
        let test = turns.test.as_ref().filter(|_| turns.tests_first)?;
        let mut latch: Vec<_> = turns.latch.iter().flat_map(Expr::sequence).collect();
        let mut effects = Vec::new();
        test.walk(&mut |node| effects.extend(node.target().map(|_| node)));
        let (bump, in_test) = match effects[..] {
            [] => {
                let is_tested =
                    |part: &&Expr| part.as_bump().is_some_and(|bump| test.mentions(bump.var));
                let position = latch.iter().position(is_tested)?;
                let bump = latch.remove(position).as_bump()?;
                (
                    latch[position..]
                        .iter()
                        .all(|later| {
                            !later.any(&|node| {
                                node.as_var() == Some(bump.var)
                                    || matches!(node.kind, ExprKind::Call(..))
                            })
                        })
                        .then_some(bump)?,
                    None,
                )
            }
            [step @ Expr { kind: ExprKind::Step { is_postfix, .. }, .. }] => {
                (step.as_bump()?, Some(*is_postfix))
            }
            _ => return None,
        };
        let limits: Vec<_> = conjuncts(test)
            .into_iter()
            .map(|part| Limit::of(part, bump.var))
            .collect::<Option<_>>()?;
        let is_plain =
            assignments(turns, bump.var).len() == 1 && (in_test.is_none() || limits.len() == 1);
        is_plain.then_some(Self { bump, in_test, limits, latch })
    }

    /// The first value, if `init` does nothing but give it to the counter.
    pub(super) fn start(&self, init: &'a Stmt) -> Option<&'a Expr> {
        match &init.kind {
            StmtKind::Expr(Expr { kind: ExprKind::Assign(None, target, value), .. }) => {
                (target.as_var() == Some(self.bump.var)).then_some(value)
            }
            _ => None,
        }
    }
}

impl<'a> Limit<'a> {
    fn of(test: &'a Expr, counter: CVar) -> Option<Self> {
        use BinaryOp::{Ge, Gt, Le, Lt, Ne};
        let limit = match &test.kind {
            ExprKind::Binary(op @ (Lt | Le | Gt | Ge | Ne), left, right)
                if !right.mentions(counter) =>
            {
                Self { moving: left, op: *op, bound: Some(right) }
            }
            ExprKind::Binary(op @ (Lt | Le | Gt | Ge | Ne), left, right)
                if !left.mentions(counter) =>
            {
                let mirrored =
                    [(Lt, Gt), (Le, Ge), (Gt, Lt), (Ge, Le)].into_iter().find(|pair| pair.0 == *op);
                Self { moving: right, op: mirrored.map_or(Ne, |pair| pair.1), bound: Some(left) }
            }
            _ => Self { moving: test, op: Ne, bound: None },
        };
        (limit.moving.mentions(counter)
            && (limit.moving.is_integer()
                || limit.moving.ty.target().is_some()
                    && limit.bound.is_some_and(|bound| !bound.is_null())))
        .then_some(limit)
    }
}

fn conjuncts(test: &Expr) -> Vec<&Expr> {
    match &test.kind {
        ExprKind::Binary(BinaryOp::And, left, right) => {
            [conjuncts(left), conjuncts(right)].concat()
        }
        _ => vec![test],
    }
}

/// The expressions in a turn that assign `var`.
fn assignments(turns: &Loop, var: CVar) -> Vec<&Expr> {
    let mut found = Vec::new();
    turns.walk_turn(&mut |node| {
        found.extend((node.target().and_then(Expr::as_var) == Some(var)).then_some(node))
    });
    found
}

/// Whether a turn assigns `var`, and only by adding to it or subtracting from it.
pub(super) fn is_only_bumped(turns: &Loop, var: CVar) -> bool {
    let assignments = assignments(turns, var);
    !assignments.is_empty() && assignments.iter().all(|assignment| assignment.as_bump().is_some())
}
