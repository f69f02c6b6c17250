//! Follows one rank through a skeleton. A loop whose iterations are all alike is followed once and counted as often as
//! it runs. Where control depends on data, a test is taken as true and a loop as running once.

use std::cell::Cell;

use lxopt_ir::{BinaryOp, Expr, Loop, Message, MessageOp, Stmt, StmtKind, UnaryOp, VarId};

use crate::Skeleton;

/// Counting would take more steps than were allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("counting takes too many steps at these sizes")]
pub struct TooLong;

/// A message that a rank starts, or a wait, after some work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event {
    /// The assignments since the event before, in all repetitions.
    pub work: f64,
    pub op: MessageOp,
    pub peer: i64,
    pub bytes: i128,
    /// How often it happens.
    pub times: i128,
}

/// All that one rank does.
#[derive(Clone, Debug)]
pub struct Trace {
    pub(crate) events: Vec<Event>,
    pub(crate) rank: i64,
    pub(crate) ranks: i64,
    /// Whether a message depends on data, so that its count is a guess.
    pub is_estimate: bool,
}

/// The totals of one rank. A broadcast or a gathering counts as one message to each other rank, and
/// a reduction as one message from each.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    /// The messages that it sends.
    pub messages: i128,
    /// The bytes that it sends.
    pub sent: i128,
    /// The bytes that it receives.
    pub received: i128,
    /// The assignments that it runs.
    pub work: f64,
}

impl Trace {
    /// Its totals.
    pub fn traffic(&self) -> Traffic {
        let (mut total, others) = (Traffic::default(), i128::from(self.ranks - 1));
        for event in &self.events {
            let (sends, receives) = match event.op {
                MessageOp::Send => (1, 0),
                MessageOp::Broadcast if event.peer == self.rank => (others, 0),
                MessageOp::Receive | MessageOp::Broadcast => (0, 1),
                MessageOp::Allgather => (others, others),
                MessageOp::Allreduce(_) => (others.min(1), others.min(1)),
                MessageOp::Complete => (0, 0),
            };
            let add = |sum: &mut i128, count: i128, each: i128| {
                *sum = sum.saturating_add(event.times.saturating_mul(count).saturating_mul(each));
            };
            add(&mut total.messages, sends, 1);
            add(&mut total.sent, sends, event.bytes);
            add(&mut total.received, receives, event.bytes);
            total.work += event.work;
        }
        total
    }
}

impl Skeleton {
    /// What `rank` of `ranks` does when `argument` gives the integer arguments by name. Each statement spends a step.
    pub fn trace(
        &self,
        (rank, ranks): (i64, i64),
        argument: &dyn Fn(&str) -> i64,
        steps: &Cell<u64>,
    ) -> Result<Trace, TooLong> {
        let function = &self.function;
        let mut values = vec![None; function.vars.len()];
        for param in function.params.iter().filter(|own| own.shape.is_none()) {
            let var = &function.vars[param.var];
            values[param.var.index()] =
                var.ty.scalar.is_integer().then(|| argument(&var.name).into());
        }
        let trace = Trace { events: Vec::new(), rank, ranks, is_estimate: false };
        let mut walker = Walker { skeleton: self, values, trace, times: 1, work: 0.0, steps };
        walker.block(&function.body)?;
        walker.record(MessageOp::Complete, 0, 0);
        Ok(walker.trace)
    }
}

/// An integer or a truth value, unless it depends on data.
type Value = Option<i128>;

struct Walker<'a> {
    skeleton: &'a Skeleton,
    values: Vec<Value>,
    trace: Trace,
    times: i128,
    work: f64,
    steps: &'a Cell<u64>,
}

impl Walker<'_> {
    fn block(&mut self, block: &[Stmt]) -> Result<(), TooLong> {
        self.steps.set(self.steps.get().checked_sub(1 + block.len() as u64).ok_or(TooLong)?);
        block.iter().try_for_each(|stmt| self.stmt(stmt))
    }

    fn stmt(&mut self, stmt: &Stmt) -> Result<(), TooLong> {
        match &stmt.kind {
            StmtKind::Assign(assign) if assign.target.var == self.skeleton.work => {
                let amount = assign.compound_parts().and_then(|(_, amount)| self.value(amount));
                self.work += amount.unwrap_or(1) as f64 * self.times as f64;
            }
            StmtKind::Assign(assign) => self.set(assign.target.var, self.value(&assign.value)),
            StmtKind::Decl(decl) => {
                self.set(decl.var, decl.init.as_ref().map_or(Some(0), |init| self.value(init)))
            }
            StmtKind::Message(message) => self.message(message),
            StmtKind::Block(body) => self.block(body)?,
            StmtKind::For(counted) => self.counted(stmt, counted)?,
            StmtKind::If(branch) => match self.value(&branch.test) {
                Some(test) => {
                    self.block(if test != 0 { &branch.then } else { &branch.otherwise })?
                }
                None => self.guess(stmt, &branch.then)?,
            },
            StmtKind::While(repeated) => loop {
                match self.value(&repeated.test) {
                    Some(0) => break,
                    Some(_) => self.block(&repeated.body)?,
                    None => break self.guess(stmt, &repeated.body)?,
                }
            },
            _ => {}
        }
        Ok(())
    }

    fn counted(&mut self, stmt: &Stmt, counted: &Loop) -> Result<(), TooLong> {
        let [start, step, count] =
            [&counted.range.start, &counted.step, &counted.trips()].map(|expr| self.value(expr));
        let (Some(start), Some(step), Some(count)) = (start, step, count) else {
            self.set(counted.var, start);
            return self.guess(stmt, &counted.body);
        };
        if count > 2 && self.repeats_itself(counted) {
            let outer = self.times;
            self.times = outer.saturating_mul(count);
            self.block(&counted.body)?;
            self.times = outer;
            return Ok(());
        }
        (0..count).try_for_each(|turn| {
            self.set(counted.var, Some(start + turn * step));
            self.block(&counted.body)
        })
    }

    fn repeats_itself(&self, counted: &Loop) -> bool {
        let (mut declared, mut is_alike) = (vec![self.skeleton.work], true);
        if counted.body.iter().any(|inner| inner.mentions(counted.var)) {
            return false;
        }
        lxopt_ir::walk(&counted.body, &mut |inner| match &inner.kind {
            StmtKind::Decl(decl) => declared.push(decl.var),
            _ => is_alike &= inner.target().is_none_or(|target| declared.contains(&target.var)),
        });
        is_alike
    }

    fn guess(&mut self, stmt: &Stmt, body: &[Stmt]) -> Result<(), TooLong> {
        self.trace.is_estimate |= stmt.any(&|inner| matches!(inner.kind, StmtKind::Message(_)));
        self.block(body)?;
        stmt.changed().into_iter().for_each(|var| self.set(var, None));
        Ok(())
    }

    fn message(&mut self, message: &Message) {
        let Some(buffer) = message.buffer() else { return self.record(message.op, 0, 0) };
        let size = self.skeleton.function.vars[buffer.var].ty.scalar.bytes() as i128;
        let peer = message.operands.get(2).map_or(Some(0), |peer| self.value(peer));
        match (self.value(&message.operands[1]), peer) {
            (Some(..=0), _) => {}
            (Some(count), Some(peer)) => {
                self.record(message.op, peer as i64, count.saturating_mul(size))
            }
            _ => self.trace.is_estimate = true,
        }
    }

    fn record(&mut self, op: MessageOp, peer: i64, bytes: i128) {
        let work = std::mem::take(&mut self.work);
        self.trace.events.push(Event { work, op, peer, bytes, times: self.times });
    }

    fn set(&mut self, var: VarId, value: Value) {
        self.values[var.index()] = value;
    }

    fn value(&self, expr: &Expr) -> Value {
        match expr {
            Expr::Int(value, scalar) => Some(scalar.widen(*value)),
            Expr::Var(var) => self.values[var.index()],
            Expr::Rank => Some(self.trace.rank.into()),
            Expr::Ranks => Some(self.trace.ranks.into()),
            Expr::Threads => Some(1),
            Expr::Cast(scalar, operand) if scalar.is_integer() => self.value(operand),
            Expr::Unary(UnaryOp::Neg, operand) => self.value(operand)?.checked_neg(),
            Expr::Unary(UnaryOp::Not, operand) => Some((self.value(operand)? == 0).into()),
            Expr::Select(test, a, b) => self.value(if self.value(test)? != 0 { a } else { b }),
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) => match self.value(a)? {
                first if (first != 0) == (*op == BinaryOp::Or) => Some(first),
                _ => self.value(b),
            },
            Expr::Binary(op, a, b) => apply(*op, self.value(a)?, self.value(b)?),
            _ => None,
        }
    }
}

/// With 128 bits, as the work of a large run does not fit an `index`.
fn apply(op: BinaryOp, a: i128, b: i128) -> Value {
    let floor = |a: i128| {
        if b > 0 { a.checked_div_euclid(b) } else { a.checked_neg()?.checked_div_euclid(-b) }
    };
    match op {
        BinaryOp::Add => a.checked_add(b),
        BinaryOp::Sub => a.checked_sub(b),
        BinaryOp::Mul => a.checked_mul(b),
        BinaryOp::Div => a.checked_div(b),
        BinaryOp::Rem => a.checked_rem(b),
        BinaryOp::FloorDiv => floor(a),
        BinaryOp::CeilDiv => floor(a.checked_neg()?)?.checked_neg(),
        BinaryOp::Mod => a.checked_rem_euclid(b),
        BinaryOp::Min => Some(a.min(b)),
        BinaryOp::Max => Some(a.max(b)),
        BinaryOp::BitAnd => Some(a & b),
        BinaryOp::Lt => Some((a < b).into()),
        BinaryOp::Le => Some((a <= b).into()),
        BinaryOp::Gt => Some((a > b).into()),
        BinaryOp::Ge => Some((a >= b).into()),
        BinaryOp::Eq => Some((a == b).into()),
        BinaryOp::Ne => Some((a != b).into()),
        _ => None,
    }
}
