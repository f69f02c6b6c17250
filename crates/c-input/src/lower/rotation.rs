//! Loops that swap their buffers at each turn. The body is written once for each way in which the pointers can stand.

use indexmap::IndexMap;
use lxopt_ir::{BinaryOp, Block, Expr, Loop, Stmt};

use super::finals::turn_count;
use super::hoist::Control;
use super::{Lowered, Lowering, Value};
use crate::ast::{self, CVar, ExprKind, StmtKind, Type};

/// Two buffers come back after two turns, and the three of a wave equation after three.
const PERIODS: [i64; 2] = [2, 3];

/// Pointers that take one another's values.
#[derive(Clone)]
pub(super) struct Rotation {
    /// Each pointer, and the one whose value it has a turn later.
    pub(super) sources: IndexMap<CVar, CVar>,
    pub(super) period: i64,
}

impl Rotation {
    /// The pointer whose first value `var` has after this many turns.
    fn source(&self, var: CVar, turns: i64) -> Option<CVar> {
        (0..turns).try_fold(var, |var, _| self.sources.get(&var).copied())
    }
}

impl<'a> Lowering<'a> {
    /// The rotation that every turn makes, with the values of its pointers now, if nothing else in the loop assigns them.
    pub(super) fn rotation(&self, turns: &ast::Loop) -> Option<(Rotation, IndexMap<CVar, Value>)> {
        let (mut copies, mut sources) = (Vec::new(), IndexMap::new());
        collect_copies(&turns.body, &mut copies);
        copies.extend(turns.latch.iter().flat_map(ast::Expr::sequence).filter_map(copy));
        for &(to, from, _) in &copies {
            sources.insert(to, sources.get(&from).copied().unwrap_or(from));
        }
        let mut assignments = Vec::new();
        turns.walk_turn(&mut |node| {
            assignments.extend(node.assigned_var().filter(|var| sources.contains_key(var)))
        });
        if assignments.len() != copies.iter().filter(|own| own.2).count()
            || turns.body.jumps(&|_| true)
        {
            return None;
        }
        let all = Rotation { sources, period: 0 };
        let comes_back = |var, turns| all.source(var, turns) == Some(var);
        let mut sources = all.sources.clone();
        sources.retain(|&var, _| {
            !comes_back(var, 1) && PERIODS.iter().any(|&turns| comes_back(var, turns))
        });
        let period =
            PERIODS.into_iter().find(|&turns| sources.keys().all(|&var| comes_back(var, turns)))?;
        let value = |var: &CVar| {
            Some((*var, self.known.get(var).filter(|_| !self.cursors.contains_key(var))?.clone()))
        };
        let values: IndexMap<_, _> = sources.keys().map(value).collect::<Option<_>>()?;
        (!values.is_empty()).then_some((Rotation { sources, period }, values))
    }

    /// Writes what `body` writes once for each position of the pointers, under a test of the turn's number.
    pub(super) fn each_position(
        &mut self,
        (rotation, values): &(Rotation, IndexMap<CVar, Value>),
        counted: &Loop,
        mut body: impl FnMut(&mut Self) -> Lowered<()>,
    ) -> Lowered<()> {
        let (known, locals, mut arms) = (self.known.clone(), self.locals.clone(), Vec::new());
        let around = self.control.pop();
        for turn in 0..rotation.period {
            self.known.extend(
                values
                    .keys()
                    .filter_map(|&var| Some((var, values[&rotation.source(var, turn)?].clone()))),
            );
            let control = Control::Loop {
                iterator: counted.var,
                runs: Expr::binary(BinaryOp::Gt, turn_count(counted), turn.into()),
                witness: counted.range.start.clone() + turn,
            };
            arms.push((turn, self.nested(control, &mut body)?.0));
            (self.known, self.locals) = (known.clone(), locals.clone());
        }
        self.control.extend(around);
        let gone = lxopt_guard::simplified(&(Expr::Var(counted.var) - counted.range.start.clone()));
        let position = Expr::binary(BinaryOp::Mod, gone, rotation.period.into());
        let last = arms.pop().map(|own| own.1).unwrap_or_default();
        let chosen: Block = arms.into_iter().rfold(last, |otherwise, (turn, arm)| {
            vec![Stmt::branch(
                Expr::binary(BinaryOp::Eq, position.clone(), turn.into()),
                arm,
                otherwise,
                self.here,
            )]
        });
        self.out.extend(chosen);
        Ok(())
    }
}

/// The copies of one pointer to another that every turn makes, in order, and whether each is an assignment.
fn collect_copies(stmt: &ast::Stmt, copies: &mut Vec<(CVar, CVar, bool)>) {
    match &stmt.kind {
        StmtKind::Block(list) => list.iter().for_each(|own| collect_copies(own, copies)),
        StmtKind::Expr(expr) => copies.extend(expr.sequence().into_iter().filter_map(copy)),
        StmtKind::Decl(declared) => copies.extend(
            declared
                .iter()
                .filter_map(|(var, value)| Some((*var, pointer(value.as_ref()?)?, false))),
        ),
        _ => {}
    }
}

fn copy(expr: &ast::Expr) -> Option<(CVar, CVar, bool)> {
    let ExprKind::Assign(None, to, from) = &expr.kind else { return None };
    Some((to.as_var()?, pointer(from)?, true))
}

/// The pointer variable that `expr` is, with no change of type.
fn pointer(expr: &ast::Expr) -> Option<CVar> {
    let plain = expr.without_casts();
    plain.as_var().filter(|_| matches!(plain.ty, Type::Pointer(_)) && plain.ty == expr.ty)
}
