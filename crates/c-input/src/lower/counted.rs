//! Turns a C loop with a counter into a `for`.
//!
//! Other integers and pointers that each turn advances by an invariant amount get a closed form too.
//! The body is translated with a placeholder for each, and the amount is read off at its end.

use indexmap::IndexSet;
use lxopt_guard::simplified;
use lxopt_ir::{
    Access, Attrs, BinaryOp, Block, Diagnostic, Expr, Loop, Range, Role, Scalar, Stmt, StmtKind,
    VarId, attr,
};

use super::counter::{Counter, Limit, assignments};
use super::finals::{UNTIL, has_turn, turn_count};
use super::hoist::Control;
use super::number::{Need, Number, wraps};
use super::{Lowered, Lowering, Value};
use crate::ast::{self, CVar, Jump};
use crate::pragma::Pragma;

/// Why one attempt at a loop is undone.
enum Retry {
    NotCounted,
    NotLinear(CVar),
}

/// The loop as the IR will have it, without its body.
struct Header {
    counted: Loop,
    /// The value that the counter has after it, before it is wrapped into its type.
    last: Expr,
}

/// A variable that may advance by a fixed amount.
struct Induction {
    var: CVar,
    first: Value,
    placeholder: VarId,
}

impl<'a> Lowering<'a> {
    /// Returns false, with nothing written, if the loop has no count.
    pub(super) fn counted(
        &mut self,
        stmt: &'a ast::Stmt,
        turns: &'a ast::Loop,
        pragmas: &[Pragma],
    ) -> Lowered<bool> {
        let Some(counter) = Counter::of(turns) else { return Ok(false) };
        let mut nonlinear = Vec::new();
        loop {
            let (length, params) = (self.out.len(), self.function.params.len());
            let saved = (self.known.clone(), self.locals.clone(), self.border.clone());
            let Err(retry) = self.attempt(stmt, turns, &counter, pragmas, &nonlinear)? else {
                return Ok(true);
            };
            self.out.truncate(length);
            self.function.params.truncate(params);
            (self.known, self.locals, self.border) = saved;
            match retry {
                Retry::NotCounted => return Ok(false),
                Retry::NotLinear(var) => nonlinear.push(var),
            }
        }
    }

    fn attempt(
        &mut self,
        stmt: &'a ast::Stmt,
        turns: &'a ast::Loop,
        counter: &Counter<'a>,
        pragmas: &[Pragma],
        nonlinear: &[CVar],
    ) -> Lowered<Result<(), Retry>> {
        let (var, span) = (counter.bump.var, self.here);
        let Some(ty) = self.variable(var).ty.scalar().filter(|ty| ty.is_integer()) else {
            return Ok(Err(Retry::NotCounted));
        };
        let start = self.start(turns, counter, ty)?;
        let breaks = turns.body.jumps(&|jump| matches!(jump, Jump::Break));
        let inductions =
            self.inductions(turns, |other| other != var && !breaks && !nonlinear.contains(&other));
        let assigned = self.forget_assigned(turns);
        let is_aliased = self.locals.contains_key(&var) && self.source().flow.escapes(var);
        let Some(Header { mut counted, last }) =
            self.header(counter, start, ty)?.filter(|_| !is_aliased)
        else {
            return Ok(Err(Retry::NotCounted));
        };
        let bounds = [counted.range.end.clone(), counted.step.clone()];
        let is_live =
            !self.locals.contains_key(&var) || self.source().flow.is_live_after(stmt, var);
        let last = Number::from_index(last, ty, !wraps(ty));
        if is_live {
            self.keep_bounds(&mut counted, var, &last)?;
        }
        let flag = breaks.then(|| self.temporary("done", Expr::bool(false)));
        let (known, locals) = (self.known.clone(), self.locals.clone());
        let is_independent = pragmas.contains(&Pragma::Independent)
            && self.may_be_parallel(stmt, turns, &assigned, &inductions, breaks);
        let (body, amounts) = self.nested(control(&counted, breaks), |own| {
            if is_independent {
                assigned
                    .iter()
                    .filter(|&&other| other != var && locals.contains_key(&other))
                    .try_for_each(|&other| own.declare(other, None))?;
            }
            own.body(
                turns,
                counter,
                Number::from_index(counted.var.into(), ty, true),
                &inductions,
                flag,
                is_live,
            )?;
            Ok(own.amounts(&inductions, counted.var))
        })?;
        (self.known, self.locals) = (known, locals);
        let amounts = match amounts {
            Ok(_) if changes_any(&body, &bounds) => return Ok(Err(Retry::NotCounted)),
            Ok(amounts) => amounts,
            Err(retry) => return Ok(Err(retry)),
        };
        if breaks {
            self.known.shift_remove(&var);
        }
        counted.body = body;
        self.close_forms(&mut counted, inductions, amounts);
        let attrs = attributes(flag, is_independent, pragmas);
        self.out.push(Stmt::new(StmtKind::For(counted), span).with_attrs(attrs));
        Ok(Ok(()))
    }

    fn start(
        &mut self,
        turns: &'a ast::Loop,
        counter: &Counter<'a>,
        ty: Scalar,
    ) -> Lowered<Number> {
        let start = match turns.init.as_deref().map(|init| (init, counter.start(init))) {
            Some((_, Some(value))) if !self.counters.contains(&counter.bump.var) => {
                self.value(value)?
            }
            init => {
                init.iter().try_for_each(|(init, _)| self.stmt(init, &[]))?;
                self.read(self.place_of(counter.bump.var))?
            }
        };
        match start {
            Value::Number(start) if !self.counters.contains(&counter.bump.var) => {
                Ok(self.converted(start, ty))
            }
            _ => self.decline(self.here, "two nested loops have one iterator"),
        }
    }

    fn header(
        &mut self,
        counter: &Counter<'a>,
        start: Number,
        ty: Scalar,
    ) -> Lowered<Option<Header>> {
        let iterator = self.function.new_iterator(&self.variable(counter.bump.var).name);
        let mut needs = Vec::new();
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
        self.known
            .insert(counter.bump.var, Value::Number(Number::from_index(iterator.into(), ty, true)));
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
            let moving = own.number(limit.moving)?;
            let bound =
                limit.bound.map_or(Ok(Number::int(0, moving.ty)), |bound| own.number(bound))?;
            Ok((moving, bound))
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
            !stmt.mentions(iterator) && !stmt.any(&|inner| inner.target().is_some_and(is_argument))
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

    /// Gives the counter its last value ahead of the loop, which does not read the variable.
    fn keep_bounds(&mut self, counted: &mut Loop, var: CVar, last: &Number) -> Lowered<()> {
        for bound in [&mut counted.range.start, &mut counted.range.end] {
            if !self.is_pure(bound) {
                *bound = self.temporary("bound", bound.clone()).into();
            }
        }
        self.write(&self.place_of(var), Value::Number(last.clone()), false)
    }

    fn inductions(
        &mut self,
        turns: &ast::Loop,
        is_wanted: impl Fn(CVar) -> bool,
    ) -> Vec<Induction> {
        let is_bumped = |var: CVar| {
            let assignments = assignments(turns, var);
            !assignments.is_empty()
                && assignments.iter().all(|assignment| assignment.as_bump().is_some())
        };
        let bumped = self.known.iter().filter(|(var, _)| {
            is_wanted(**var) && !self.counters.contains(var) && is_bumped(**var)
        });
        let bumped: Vec<_> = bumped.map(|(var, value)| (*var, value.clone())).collect();
        let induction = |(var, first)| Induction {
            var,
            first,
            placeholder: self.function.new_iterator("turn"),
        };
        bumped.into_iter().map(induction).collect()
    }

    fn body(
        &mut self,
        turns: &'a ast::Loop,
        counter: &Counter<'a>,
        iterator: Number,
        inductions: &[Induction],
        flag: Option<VarId>,
        is_live: bool,
    ) -> Lowered<()> {
        let var = counter.bump.var;
        self.known.insert(var, Value::Number(iterator.clone()));
        for Induction { var, first, placeholder } in inductions {
            self.known.extend(moved(first, (*placeholder).into()).map(|value| (*var, value)));
        }
        self.unless(flag, |own| {
            own.counters.push(var);
            own.turn(&turns.body, &counter.latch, flag)?;
            own.counters.pop();
            let Some(flag) = flag.filter(|_| is_live) else { return Ok(()) };
            let (stop, ()) = own.nested(Control::Unknown, |own| {
                own.write(&own.place_of(var), Value::Number(iterator), false)
            })?;
            own.out.push(Stmt::branch(flag.into(), stop, Vec::new(), own.here));
            Ok(())
        })
    }

    /// At the end of the body, each induction variable's first position and how far a turn moves it.
    fn amounts(
        &mut self,
        inductions: &[Induction],
        iterator: VarId,
    ) -> Result<Vec<[Expr; 2]>, Retry> {
        let varying: Vec<_> =
            inductions.iter().map(|induction| induction.placeholder).chain([iterator]).collect();
        let amount = |Induction { var, first, placeholder }: &Induction| {
            let last = self.known.get(var).cloned();
            let mut position = |value: Option<&Value>| match value?.clone() {
                Value::Pointer(mut address) => address.position().cloned(),
                Value::Number(number) => {
                    let exact = if wraps(number.ty) {
                        number.exact
                    } else {
                        number.settled(&self.function)
                    }?;
                    self.commit(exact.needs);
                    Some(exact.expr)
                }
                Value::Nothing => None,
            };
            let ends = position(Some(first)).zip(position(last.as_ref()));
            let (first, last) = ends.ok_or(Retry::NotLinear(*var))?;
            let amount = simplified(&(last - Expr::Var(*placeholder)));
            let is_fixed =
                self.is_pure(&amount) && !varying.iter().any(|&other| amount.mentions(other));
            if is_fixed { Ok([first, amount]) } else { Err(Retry::NotLinear(*var)) }
        };
        inductions.iter().map(amount).collect()
    }

    /// Replaces the placeholders, and notes where the induction variables end.
    fn close_forms(
        &mut self,
        counted: &mut Loop,
        inductions: Vec<Induction>,
        amounts: Vec<[Expr; 2]>,
    ) {
        let count = turn_count(counted);
        if !inductions.is_empty() && !self.is_pure(&counted.range.start) {
            counted.range.start = self.temporary("bound", counted.range.start.clone()).into();
        }
        let gone = Expr::Var(counted.var) - counted.range.start.clone();
        let turn = match counted.step.as_int() {
            Some(step @ (1 | -1)) => Expr::index(step) * gone,
            _ => Expr::binary(BinaryOp::FloorDiv, gone, counted.step.clone()),
        };
        for (induction, [first, amount]) in inductions.into_iter().zip(amounts) {
            let after =
                |turns: &Expr| simplified(&(first.clone() + amount.clone() * turns.clone()));
            let position = after(&turn);
            for stmt in &mut counted.body {
                stmt.substitute(&|var| (var == induction.placeholder).then(|| position.clone()));
            }
            if self.is_pure(&count) {
                self.known.extend(
                    moved(&induction.first, after(&count)).map(|value| (induction.var, value)),
                );
            }
        }
    }

    /// Whether every scalar that a turn assigns can be private to it, as `#[parallel]` needs.
    fn may_be_parallel(
        &mut self,
        stmt: &ast::Stmt,
        turns: &ast::Loop,
        assigned: &IndexSet<CVar>,
        inductions: &[Induction],
        breaks: bool,
    ) -> bool {
        let flow = &self.source().flow;
        let counter = Counter::of(turns).map(|counter| counter.bump.var);
        let is_shared = |&&var: &&CVar| {
            let is_carried = flow.is_live_before(&turns.body, &turns.body, var)
                && !inductions.iter().any(|known| known.var == var);
            let is_inner = crate::text::contains(turns.body.span, self.variable(var).span);
            Some(var) != counter
                && !is_inner
                && (is_carried || flow.is_live_after(stmt, var) || !self.locals.contains_key(&var))
        };
        let reason = match assigned.iter().find(is_shared) {
            Some(&var) => {
                format!("'{}' carries a value out of an iteration", self.variable(var).name)
            }
            None if breaks => "the loop has a 'break'".into(),
            None => return true,
        };
        self.warnings
            .push(Diagnostic::warning(self.here, format!("'independent' is ignored: {reason}")));
        false
    }
}

/// A pointer or an integer like `value`, at another position.
fn moved(value: &Value, position: Expr) -> Option<Value> {
    match value.clone() {
        Value::Pointer(mut address) => {
            *address.position()? = position;
            Some(Value::Pointer(address))
        }
        Value::Number(number) => {
            Some(Value::Number(Number::from_index(position, number.ty, !wraps(number.ty))))
        }
        Value::Nothing => None,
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

fn control(counted: &Loop, breaks: bool) -> Control {
    let Range { start, end, inclusive } = counted.range.clone();
    // The middle iteration also runs the inner loops of a triangle.
    let witness = match counted.step.as_int() {
        Some(step @ (1 | -1)) if !breaks => {
            Expr::binary(BinaryOp::FloorDiv, start + (end - step * i64::from(!inclusive)), 2.into())
        }
        _ => start,
    };
    Control::Loop { iterator: counted.var, runs: has_turn(counted), witness }
}

fn changes_any(body: &Block, exprs: &[Expr]) -> bool {
    let changes = |stmt: &Stmt| {
        stmt.target().is_some_and(|target| exprs.iter().any(|expr| expr.mentions(target.var)))
    };
    body.iter().any(|stmt| stmt.any(&changes))
}

fn attributes(flag: Option<VarId>, is_independent: bool, pragmas: &[Pragma]) -> Attrs {
    let mut attrs = Attrs::default();
    flag.into_iter().for_each(|flag| attrs.set_expr(UNTIL, flag));
    let flags =
        [(is_independent, attr::PARALLEL), (pragmas.contains(&Pragma::Reassociate), "reassociate")];
    flags.into_iter().filter(|flag| flag.0).for_each(|flag| attrs.set_flag(flag.1));
    attrs
}
