//! Splits a statement in two where a circular subscript wraps around, so that both halves are affine.

use lxopt_ir::{BinaryOp, Block, Expr, Function, Loop, Stmt, StmtKind};
use lxopt_poly::{Model, Scope, Symbols, Translator, tidy};
use lxopt_sets::{Constraint, Solver};

use crate::BUDGET;

/// The body of an innermost loop under a test of its `mod`, if it has one that wraps at most once. `scope` is the body's.
pub(crate) fn split(counted: &Loop, function: &Function, scope: &Scope) -> Option<Block> {
    let mut remainders = Vec::new();
    for stmt in &counted.body {
        matches!(stmt.kind, StmtKind::Assign(_) | StmtKind::Decl(_)).then_some(())?;
        stmt.walk_exprs(&mut |node| match node {
            Expr::Binary(BinaryOp::Mod, position, period)
                if position.mentions(counted.var)
                    && !remainders.contains(&(node, position, period)) =>
            {
                remainders.push((node, position, period))
            }
            _ => {}
        });
    }
    let [(remainder, position, period)] = remainders[..] else { return None };
    let mut symbols = Symbols::default();
    let (known, solver) = (Model::known_in(function, scope, &mut symbols), Solver::new(BUDGET));
    let varies =
        |var| !scope.is_constant(var) || counted.body.iter().any(|own| own.is_decl_of(var));
    let mut read = Translator { function, symbols: &mut symbols, iterators: &[], varies: &varies };
    let (at, length) = (read.aff(position)?, read.aff(period)?);
    let turns = [0, -1].into_iter().find(|&turns| {
        let within = [
            Constraint::ge(&at, length.clone() * turns),
            Constraint::lt(&at, length.clone() * (turns + 2)),
        ];
        within.iter().all(|own| solver.implies(&known, own) == Ok(true))
    })?;
    let [before, after] = [turns, turns + 1].map(|turns| {
        tidy((**position).clone() - Expr::index(turns) * (**period).clone(), function)
    });
    let [early, late] = [before, after.clone()].map(|value| {
        let mut body = counted.body.clone();
        body.iter_mut().for_each(|own| {
            own.rewrite_exprs(&mut |node| {
                if node == remainder {
                    *node = value.clone()
                }
            })
        });
        body
    });
    Some(vec![Stmt::branch(
        Expr::binary(BinaryOp::Lt, after, 0.into()),
        early,
        late,
        counted.body[0].span,
    )])
}
