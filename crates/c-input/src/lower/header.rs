//! The range and the step of a counted loop. A pointer counts by its position in its array.

use lxopt_guard::simplified;
use lxopt_ir::{Access, BinaryOp, Expr, Loop, Range, Role, Scalar, Stmt, VarId};

use super::counter::{Counter, Limit};
use super::finals::turn_count;
use super::hoist::Control;
use super::number::{Need, Number, wraps};
use super::{Lowered, Lowering, Value};
use crate::ast;

/// The loop as the IR will have it, without its body.
pub(super) struct Header {
    pub(super) counted: Loop,
    /// The position that the counter has after it, before that is wrapped into its type.
    pub(super) last: Expr,
}

impl<'a> Lowering<'a> {
    /// Evaluates the first clause of a loop, and returns the counter's value.
    pub(super) fn start(&mut self, turns: &'a ast::Loop, counter: &Counter<'a>) -> Lowered<Value> {
        let var = counter.bump.var;
        if self.counters.contains(&var) {
            return self.decline(self.here, "two nested loops have one iterator");
        }
        let start = match turns.init.as_deref().and_then(|init| counter.start(init)) {
            Some(value) => self.value(value)?,
            None => {
                turns.init.iter().try_for_each(|init| self.stmt(init, &[]))?;
                self.read(self.place_of(var))?
            }
        };
        match self.coerced(start, &self.variable(var).ty, self.here)? {
            Value::Pointer(mut address) => {
                self.freeze(&mut address, &self.variable(var).name);
                Ok(Value::Pointer(address))
            }
            start => Ok(start),
        }
    }

    pub(super) fn header(
        &mut self,
        counter: &Counter<'a>,
        start: &Value,
    ) -> Lowered<Option<Header>> {
        let iterator = self.function.new_iterator(&self.variable(counter.bump.var).name);
        self.known.insert(counter.bump.var, counting(start, iterator));
        let start = match start.clone() {
            Value::Number(number) if number.ty.is_integer() => number,
            Value::Pointer(address) if let Some(position) = address.clone().position().cloned() => {
                Number::from_index(position, Scalar::I64, true)
            }
            _ => return Ok(None),
        };
        let (ty, mut needs) = (start.ty, Vec::new());
        let (Some(start), Some(step)) =
            (start.settled(&self.function), self.step(counter, &mut needs)?)
        else {
            return Ok(None);
        };
        // The loop is worked out in terms of the value that the test sees.
        let (before_test, after_test) = match (counter.in_test, step.as_int()) {
            (Some(false), Some(step)) => (step, 0),
            (Some(true), Some(step)) => (0, step),
            _ => (0, 0),
        };
        let first = simplified(&(start.expr + before_test));
        needs.extend(start.needs);

        self.stepped = counter.in_test.map(|_| counter.bump.var);
        let mut ends = Vec::new();
        for (position, limit) in counter.limits.iter().enumerate() {
            ends.push(self.end(limit, position > 0, (iterator, &first, &step), &mut needs)?);
        }
        self.stepped = None;
        self.known.shift_remove(&counter.bump.var);
        let descends = step.as_int().is_some_and(|step| step < 0);
        let Some(range) = ends
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .and_then(|ends| range(&first, ends, descends))
        else {
            return Ok(None);
        };
        let mut counted = Loop { var: iterator, range, step, body: Vec::new() };
        let last = last_tested(&counted);
        let stops_at_bound = matches!(&counter.limits[..], [Limit { moving, op: BinaryOp::Lt | BinaryOp::Gt, .. }] if moving.as_var().is_some());
        if wraps(ty)
            && !(stops_at_bound && counted.step.as_int().is_some_and(|step| step.abs() == 1))
        {
            needs.push(Need::within_type(iterator.into(), ty));
        }
        let needs = at_both_ends(needs, iterator, [&first, &last]);
        if needs.iter().any(|need| !self.is_pure(&need.value) || need.truth() == Some(false)) {
            return Ok(None);
        }
        self.commit(needs);
        counted.range.start = counted.range.start + after_test;
        counted.range.end = counted.range.end + after_test;
        Ok(Some(Header { counted, last: last + after_test }))
    }

    fn step(&mut self, counter: &Counter<'a>, needs: &mut Vec<Need>) -> Lowered<Option<Expr>> {
        let sign = if counter.bump.op == BinaryOp::Add { 1 } else { -1 };
        let Some(amount) = counter.bump.amount else { return Ok(Some(sign.into())) };
        let (effects, amount) = self.nested(Control::Unknown, |own| own.number(amount))?;
        let Some(amount) = amount.settled(&self.function).filter(|_| effects.is_empty()) else {
            return Ok(None);
        };
        needs.extend(amount.needs);
        Ok(match amount.expr.as_int() {
            Some(step) => (1..1 << 31).contains(&step.unsigned_abs()).then(|| (sign * step).into()),
            None => {
                needs.push(Need::at_least(amount.expr.clone(), 1));
                (sign > 0).then_some(amount.expr)
            }
        })
    }

    /// The bound that one comparison puts on the iterator, and whether that includes it.
    fn end(
        &mut self,
        limit: &Limit<'a>,
        is_conditional: bool,
        (iterator, first, step): (VarId, &Expr, &Expr),
        needs: &mut Vec<Need>,
    ) -> Lowered<Option<(Expr, bool)>> {
        let control =
            if is_conditional { Control::Unknown } else { Control::Test(Expr::bool(true)) };
        let (effects, (moving, bound)) = self.nested(control, |own| {
            let moving = own.value(limit.moving)?;
            let zero =
                Value::Number(Number::int(0, limit.moving.ty.scalar().unwrap_or(Scalar::I32)));
            let bound = limit.bound.map_or(Ok(zero), |bound| own.value(bound))?;
            own.comparable(moving, bound, limit.moving.span)
        })?;
        let (Some(moving), Some(bound)) =
            (moving.settled(&self.function), bound.settled(&self.function))
        else {
            return Ok(None);
        };
        let end = simplified(&(bound.expr - (moving.expr - Expr::Var(iterator))));
        let is_argument = |target: &Access| {
            self.function.vars[target.var].role != Role::Local || self.function.is_array(target.var)
        };
        let is_harmless = |stmt: &Stmt| {
            !stmt.mentions(iterator)
                && !stmt.any(&lxopt_guard::is_expectation)
                && !stmt.any(&|inner| inner.target().is_some_and(is_argument))
        };
        let is_safe = effects.iter().all(is_harmless)
            && (self.is_pure(&end) || effects.is_empty() && !is_conditional);
        let sign = step.as_int().map_or(1, i64::signum);
        let fits = match limit.op {
            BinaryOp::Lt | BinaryOp::Le => sign > 0,
            BinaryOp::Gt | BinaryOp::Ge => sign < 0,
            _ => {
                needs.push(Need::at_least(
                    simplified(&(Expr::index(sign) * (end.clone() - first.clone()))),
                    0,
                ));
                step.as_int() == Some(sign)
            }
        };
        self.out.extend(effects);
        needs.extend(moving.needs.into_iter().chain(bound.needs));
        let is_inclusive = matches!(limit.op, BinaryOp::Le | BinaryOp::Ge);
        Ok((is_safe && fits && !end.mentions(iterator)).then_some((end, is_inclusive)))
    }
}

/// The value of a counter like `start` within its loop, where it does not wrap.
pub(super) fn counting(start: &Value, iterator: VarId) -> Value {
    match start {
        Value::Number(number) => {
            Value::Number(Number::from_index(iterator.into(), number.ty, true))
        }
        _ => start.moved(iterator.into()),
    }
}

fn range(first: &Expr, mut ends: Vec<(Expr, bool)>, descends: bool) -> Option<Range> {
    if ends.len() == 1 {
        return ends.pop().map(|(end, inclusive)| Range { start: first.clone(), end, inclusive });
    }
    let (op, sign) = if descends { (BinaryOp::Max, -1) } else { (BinaryOp::Min, 1) };
    let ends = ends.into_iter().map(|(end, inclusive)| end + sign * i64::from(inclusive));
    Some(Range::exclusive(first.clone(), Expr::chain(op, ends)?))
}

/// The value for which the test fails.
fn last_tested(counted: &Loop) -> Expr {
    let Range { start, end, inclusive } = counted.range.clone();
    match counted.step.as_int() {
        Some(1) => Expr::binary(BinaryOp::Max, start, end + i64::from(inclusive)),
        Some(-1) => Expr::binary(BinaryOp::Min, start, end - i64::from(inclusive)),
        _ => start + counted.step.clone() * turn_count(counted),
    }
}

/// The test's needs are monotone in the iterator, so they hold throughout if they do at its ends.
fn at_both_ends(needs: Vec<Need>, iterator: VarId, ends: [&Expr; 2]) -> Vec<Need> {
    let at = |(need, end): (&Need, &Expr)| {
        let mut need = need.clone();
        need.value.substitute(&|var| (var == iterator).then(|| end.clone()));
        need
    };
    itertools::iproduct!(&needs, ends).map(at).collect()
}
