//! Statements and jumps. The IR has no jumps, so each sets a flag that guards what it skips. Where the
//! skipped statements fit into the other arm of an `IF`, nothing reads the flag, and it is removed later.

use std::collections::HashSet;

use indexmap::IndexSet;
use lxopt_ir::{BinaryOp, Expr, Stmt, StmtKind, VarId};

use super::Lowerer;
use super::arith::not;
use super::names::Binding;
use super::space::Space;
use super::value::Value;
use crate::ast::{self, StmtKind as Kind};
use crate::{Result, fail};

/// How some statements may end.
#[derive(Default)]
pub struct Flow {
    /// The flags of the jumps that may leave them.
    pub jumps: IndexSet<VarId>,
    /// Whether one of those is always taken.
    is_certain: bool,
    /// If they are an `IF` of which one arm always jumps and the other never: whether that other is the first.
    open_arm: Option<bool>,
}

impl Flow {
    pub fn of(jumps: IndexSet<VarId>) -> Self {
        Self { jumps, ..Self::default() }
    }
}

/// The flags of a loop's `EXIT` and `CYCLE`.
pub struct LoopJumps<'a> {
    pub name: Option<&'a str>,
    pub exit: VarId,
    pub cycle: VarId,
}

/// That none of some jumps was taken, unless there are none.
pub fn none_taken(jumps: &IndexSet<VarId>) -> Option<Expr> {
    Expr::chain(BinaryOp::And, jumps.iter().map(|&flag| not(flag.into())))
}

impl<'a> Lowerer<'a> {
    pub(super) fn block(&mut self, block: &'a [ast::Stmt]) -> Result<Flow> {
        let mut targets = HashSet::new();
        ast::walk(block, &mut |stmt| {
            if let Kind::GoTo(label) = stmt.kind {
                targets.insert(label);
            }
        });
        let target = |stmt: &ast::Stmt| stmt.label.filter(|label| targets.contains(label));
        for label in block.iter().filter_map(target) {
            let flag = self.flag(&format!("to_{label}"));
            self.scope.labels.insert(label, flag);
        }
        let mut flow = Flow::default();
        for part in block.chunk_by(|_, next| target(next).is_none()) {
            if let Some(flag) = target(&part[0]).and_then(|label| self.scope.labels.remove(&label))
            {
                flow.jumps.shift_remove(&flag);
            }
            flow = self.guarded(Flow::of(flow.jumps), part)?;
        }
        Ok(flow)
    }

    /// Statements that run unless the jumps of `before` skip them.
    fn guarded(&mut self, mut before: Flow, rest: &'a [ast::Stmt]) -> Result<Flow> {
        let Some(test) = none_taken(&before.jumps) else { return self.sequence(rest) };
        if rest.is_empty() || before.is_certain {
            return Ok(before);
        }
        let (body, after) = self.nested(|this| this.sequence(rest))?;
        match (before.open_arm, self.out.last_mut().map(|stmt| &mut stmt.kind)) {
            (Some(true), Some(StmtKind::If(branch))) => branch.then.extend(body),
            (Some(false), Some(StmtKind::If(branch))) => branch.otherwise.extend(body),
            _ => self.emit(Stmt::branch(test, body, Vec::new(), rest[0].span)),
        }
        before.jumps.extend(after.jumps);
        Ok(Flow { is_certain: after.is_certain, ..Flow::of(before.jumps) })
    }

    fn sequence(&mut self, block: &'a [ast::Stmt]) -> Result<Flow> {
        for (position, stmt) in block.iter().enumerate() {
            let flow = self.stmt(stmt)?;
            if !flow.jumps.is_empty() {
                return self.guarded(flow, &block[position + 1..]);
            }
        }
        Ok(Flow::default())
    }

    fn stmt(&mut self, stmt: &'a ast::Stmt) -> Result<Flow> {
        self.span = stmt.span;
        self.step()?;
        match &stmt.kind {
            Kind::Continue => {}
            Kind::Assign(..) | Kind::Where(..) | Kind::Forall(..) => {
                self.array_statements(&Space::default(), std::slice::from_ref(stmt))?;
            }
            Kind::Call(name, args) => self.call_subroutine(name, args)?,
            Kind::Redistribute(mappings) => self.place(mappings, true)?,
            Kind::If(test, then, otherwise) => return self.branch(test, then, otherwise),
            Kind::Select(selector, cases) => {
                let value = self.expr(selector)?;
                if !value.shape.is_empty() {
                    return fail(selector.span, "expected a scalar");
                }
                let value = Value::scalar(self.settle("selector", value.expr), value.ty);
                let bindings = vec![(ast::SELECTOR, Binding::Value(value))];
                return self.shadowing(bindings, |this| this.block(cases));
            }
            Kind::Do(looping) => return self.do_loop(looping),
            Kind::Return => {
                return self.jump(self.scope.returned, "'return' belongs in a procedure");
            }
            Kind::GoTo(label) => {
                let fault = "a 'go to' is supported only forwards, and not into a construct";
                return self.jump(self.scope.labels.get(label).copied(), fault);
            }
            Kind::Exit(name) | Kind::Cycle(name) => {
                let is_meant = |own: &&LoopJumps| name.is_none() || own.name == name.as_deref();
                let jumps = self.scope.loops.iter().rfind(is_meant);
                let flag = jumps.map(|own| {
                    if matches!(stmt.kind, Kind::Exit(_)) { own.exit } else { own.cycle }
                });
                return self.jump(flag, "there is no such loop around this statement");
            }
        }
        Ok(Flow::default())
    }

    fn jump(&mut self, flag: Option<VarId>, fault: &str) -> Result<Flow> {
        let Some(flag) = flag else { return fail(self.span, fault) };
        self.set(flag, Expr::bool(true));
        Ok(Flow { jumps: [flag].into(), is_certain: true, open_arm: None })
    }

    fn branch(
        &mut self,
        test: &'a ast::Expr,
        then: &'a [ast::Stmt],
        otherwise: &'a [ast::Stmt],
    ) -> Result<Flow> {
        let test = self.test(test)?;
        if let Some(constant) = test.as_int() {
            return self.block(if constant == 0 { otherwise } else { then });
        }
        let (then, first) = self.nested(|this| this.block(then))?;
        let (otherwise, second) = self.nested(|this| this.block(otherwise))?;
        self.emit(Stmt::branch(test, then, otherwise, self.span));
        let is_open = |arm: &Flow, other: &Flow| arm.jumps.is_empty() && other.is_certain;
        Ok(Flow {
            is_certain: first.is_certain && second.is_certain,
            open_arm: (is_open(&first, &second) || is_open(&second, &first))
                .then_some(first.jumps.is_empty()),
            jumps: &first.jumps | &second.jumps,
        })
    }

    /// The variables and arrays that some statements may assign, of those that have been used so far.
    pub(super) fn written_vars(&self, block: &'a [ast::Stmt]) -> Vec<VarId> {
        let var = |name| match self.scope.bindings.get(name)? {
            Binding::Variable(place, _) => Some(place.var),
            Binding::Array(array) => Some(array.element.var),
            _ => None,
        };
        self.usage.written_in(block).into_iter().filter_map(var).collect()
    }
}
