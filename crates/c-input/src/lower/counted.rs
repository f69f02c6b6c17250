//! Turns a C loop with a counter into a `for`.
//!
//! Other integers and pointers that each turn advances by a linear amount get a closed form too.
//! The body is translated with a placeholder for each, and the amount is read off at its end.

use indexmap::IndexSet;
use lxopt_guard::{UNTIL, has_turn, simplified};
use lxopt_ir::{
    Attrs, BinaryOp, Block, Diagnostic, Expr, Function, Loop, Range, Stmt, StmtKind, VarId, attr,
};

use super::counter::{Counter, is_only_bumped};
use super::finals::turn_count;
use super::header::{Header, counting};
use super::hoist::Control;
use super::number::{Exact, Need, Number, wraps};
use super::{Lowered, Lowering, Value};
use crate::ast::{self, CVar, Jump};
use crate::pragma::Pragma;

/// Why one attempt at a loop is undone.
enum Retry {
    NotCounted,
    NotLinear(CVar),
}

/// A variable that may advance evenly.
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
        let counter = Counter::of(turns).filter(|own| !self.cursors.contains_key(&own.bump.var));
        let Some(counter) = counter else { return Ok(false) };
        let mut nonlinear = Vec::new();
        loop {
            let (length, params) = (self.out.len(), self.function.params.len());
            let saved = (self.known.clone(), self.locals.clone(), self.border.clone());
            let cursors = self.cursors.len();
            let outcome = self.attempt(stmt, turns, &counter, pragmas, &nonlinear)?;
            self.cursors.truncate(cursors);
            let Err(retry) = outcome else {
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
        let start = self.start(turns, counter)?;
        let breaks = turns.body.jumps(&|jump| matches!(jump, Jump::Break));
        let inductions =
            self.inductions(turns, |other| other != var && !breaks && !nonlinear.contains(&other));
        let even: Vec<_> = inductions.iter().map(|induction| induction.var).chain([var]).collect();
        self.start_cursors(turns, &even);
        let rotation = self.rotation(turns).filter(|_| inductions.is_empty() && !self.may_leave);
        let assigned = self.forget_assigned(turns);
        let is_aliased = self.locals.contains_key(&var) && self.escapes(var);
        let Some(Header { mut counted, last }) =
            self.header(counter, &start)?.filter(|_| !is_aliased)
        else {
            return Ok(Err(Retry::NotCounted));
        };
        let bounds = [counted.range.end.clone(), counted.step.clone()];
        let is_live =
            !self.locals.contains_key(&var) || self.source().flow.is_live_after(stmt, var);
        if is_live {
            self.keep_bounds(&mut counted, var, start.moved(last))?;
        }
        let rotation =
            rotation.filter(|_| counted.step == 1.into() && self.is_pure(&turn_count(&counted)));
        let flag = breaks.then(|| self.temporary("done", Expr::bool(false)));
        let (known, locals) = (self.known.clone(), self.locals.clone());
        let is_independent = pragmas.contains(&Pragma::Independent)
            && self.may_be_parallel(stmt, turns, &assigned, &inductions, breaks);
        let (body, amounts) = self.nested(control(&counted, breaks || self.may_leave), |own| {
            if is_independent {
                assigned
                    .iter()
                    .filter(|&&other| other != var && locals.contains_key(&other))
                    .try_for_each(|&other| own.declare(other, None))?;
            }
            let body = |own: &mut Self| {
                own.body(turns, counter, counting(&start, counted.var), &inductions, flag, is_live)
            };
            match &rotation {
                Some(rotation) => own.each_position(rotation, &counted, body)?,
                None => body(own)?,
            }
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
        if let Some((rotation, values)) = rotation {
            let is_as_on_entry = |(&var, value): (&CVar, &Value)| {
                *value == Self::pointee(&self.place_of(var), self.variable(var).name.clone())
            };
            if self.control.is_empty() && values.iter().all(is_as_on_entry) {
                let turns =
                    Expr::binary(BinaryOp::Mod, turn_count(&counted), rotation.period.into());
                self.border.rotated = Some((rotation, turns));
            }
        }
        counted.body = body;
        self.close_forms(&mut counted, inductions, amounts);
        if pragmas.contains(&Pragma::Reassociate) {
            lxopt_ir::walk_mut(&mut counted.body, &mut |stmt| {
                if stmt.target().is_some() {
                    stmt.attrs.set_flag(attr::REASSOCIATE);
                }
            });
        }
        let attrs = attributes(flag, is_independent);
        self.out.push(Stmt::new(StmtKind::For(counted), span).with_attrs(attrs));
        Ok(Ok(()))
    }

    /// Gives the counter its last value ahead of the loop, which does not read the variable.
    fn keep_bounds(&mut self, counted: &mut Loop, var: CVar, last: Value) -> Lowered<()> {
        for bound in [&mut counted.range.start, &mut counted.range.end] {
            if !self.is_pure(bound) {
                *bound = self.temporary("bound", bound.clone()).into();
            }
        }
        self.write(&self.place_of(var), last, false)
    }

    fn inductions(
        &mut self,
        turns: &ast::Loop,
        is_wanted: impl Fn(CVar) -> bool,
    ) -> Vec<Induction> {
        let bumped = self.known.iter().filter(|(var, _)| {
            is_wanted(**var)
                && !self.counters.contains(var)
                && !self.cursors.contains_key(*var)
                && is_only_bumped(turns, **var)
        });
        let bumped: Vec<_> = bumped.map(|(var, value)| (*var, value.clone())).collect();
        // A first value counts after the loop even if that never turns.
        for (_, first) in &bumped {
            if let Value::Number(number) = first {
                self.commit(
                    exact_form(number, &self.function).map(|own| own.needs).unwrap_or_default(),
                );
            }
        }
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
        iterator: Value,
        inductions: &[Induction],
        flag: Option<VarId>,
        is_live: bool,
    ) -> Lowered<()> {
        let var = counter.bump.var;
        self.known.insert(var, iterator.clone());
        for Induction { var, first, placeholder } in inductions {
            self.known.insert(*var, first.moved((*placeholder).into()));
        }
        self.unless(flag, Control::Test(Expr::bool(true)), |own| {
            own.counters.push(var);
            own.turn(&turns.body, &counter.latch, flag)?;
            own.counters.pop();
            let Some(flag) = flag.filter(|_| is_live) else { return Ok(()) };
            let (stop, ()) =
                own.nested(Control::Unknown, |own| own.write(&own.place_of(var), iterator, false))?;
            own.out.push(Stmt::branch(flag.into(), stop, Vec::new(), own.here));
            Ok(())
        })
    }

    /// At the end of the body, each induction variable's first position, how far a turn moves it,
    /// and by how much that grows with the iterator.
    fn amounts(
        &mut self,
        inductions: &[Induction],
        iterator: VarId,
    ) -> Result<Vec<[Expr; 3]>, Retry> {
        let placeholders: Vec<_> =
            inductions.iter().map(|induction| induction.placeholder).collect();
        let amount = |Induction { var, first, placeholder }: &Induction| {
            let last = self.known.get(var).cloned();
            let mut position = |value: Option<&Value>| match value?.clone() {
                Value::Pointer(mut address) => address.position().cloned(),
                Value::Number(number) => {
                    let exact = exact_form(&number, &self.function)?;
                    self.commit(exact.needs);
                    Some(exact.expr)
                }
                _ => None,
            };
            let ends = position(Some(first)).zip(position(last.as_ref()));
            let (first, last) = ends.ok_or(Retry::NotLinear(*var))?;
            let amount =
                self.without_clamps(simplified(&(last - Expr::Var(*placeholder))), iterator);
            let growth =
                simplified(&(at(&amount, iterator, Expr::Var(iterator) + 1) - amount.clone()));
            let is_linear = self.is_pure(&amount)
                && growth.as_int().is_some()
                && !placeholders.iter().any(|&other| amount.mentions(other));
            if is_linear { Ok([first, amount, growth]) } else { Err(Retry::NotLinear(*var)) }
        };
        inductions.iter().map(amount).collect()
    }

    /// Drops the clamp from each count `max(n, 0)` of an inner loop that varies, and has the guard confirm that.
    fn without_clamps(&mut self, mut amount: Expr, iterator: VarId) -> Expr {
        amount.rewrite(&mut |node| {
            if let Expr::Binary(BinaryOp::Max, count, zero) = node
                && zero.as_int() == Some(0)
                && count.mentions(iterator)
            {
                self.commit(vec![Need::at_least((**count).clone(), 0)]);
                *node = (**count).clone();
            }
        });
        amount
    }

    /// Replaces the placeholders, and notes where the induction variables end.
    fn close_forms(
        &mut self,
        counted: &mut Loop,
        inductions: Vec<Induction>,
        amounts: Vec<[Expr; 3]>,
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
        for (induction, [first, amount, growth]) in inductions.into_iter().zip(amounts) {
            let amount = at(&amount, counted.var, counted.range.start.clone());
            let growth = simplified(&(growth * counted.step.clone()));
            let after =
                |turns: &Expr| simplified(&(first.clone() + series(&amount, &growth, turns)));
            let position = after(&turn);
            for stmt in &mut counted.body {
                stmt.substitute(&|var| (var == induction.placeholder).then(|| position.clone()));
            }
            // If the loop never turns, nothing shows that the amount can be evaluated.
            if self.is_pure(&count) && !amount.any(&Expr::has_doubtful_divisor) {
                self.known.insert(induction.var, induction.first.moved(after(&count)));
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

fn at(expr: &Expr, iterator: VarId, value: Expr) -> Expr {
    let mut expr = expr.clone();
    expr.substitute(&|var| (var == iterator).then(|| value.clone()));
    expr
}

/// The sum of `count` terms that start at `first` and grow by `growth`.
fn series(first: &Expr, growth: &Expr, count: &Expr) -> Expr {
    if growth.as_int() == Some(0) {
        return first.clone() * count.clone();
    }
    let ends = simplified(&(Expr::index(2) * first.clone() + growth.clone() * (count.clone() - 1)));
    Expr::binary(BinaryOp::FloorDiv, simplified(count) * ends, 2.into())
}

fn control(counted: &Loop, may_stop: bool) -> Control {
    let Range { start, end, inclusive } = counted.range.clone();
    // The middle iteration also runs the inner loops of a triangle.
    let witness = match counted.step.as_int() {
        Some(step @ (1 | -1)) if !may_stop => {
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

fn attributes(flag: Option<VarId>, is_independent: bool) -> Attrs {
    let mut attrs = if is_independent { Attrs::flag(attr::PARALLEL) } else { Attrs::default() };
    flag.into_iter().for_each(|flag| attrs.set_expr(UNTIL, flag));
    attrs
}

/// The exact form of an induction variable's value. That of a type that wraps need only be congruent.
fn exact_form(number: &Number, function: &Function) -> Option<Exact> {
    if wraps(number.ty) { number.exact.clone() } else { number.settled(function) }
}
