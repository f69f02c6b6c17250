//! Expressions. Their side effects become statements before the one that uses their value.

use lxopt_guard::negation;
use lxopt_ir::{BinaryOp, Expr, Scalar, Span, Stmt, UnaryOp};

use super::address::Address;
use super::memory::describe;
use super::number::{Number, common_type};
use super::{Lowered, Lowering, Value};
use crate::ast::{self, ExprKind, Type};

impl<'a> Lowering<'a> {
    /// Evaluates an expression whose value is not used.
    pub(super) fn effect(&mut self, expr: &'a ast::Expr) -> Lowered<()> {
        match &expr.kind {
            ExprKind::Assign(op, target, value) => {
                self.assignment(*op, target, Some(value), Wanted::Nothing).map(drop)
            }
            ExprKind::Step { op, target, .. } => {
                self.assignment(Some(*op), target, None, Wanted::Nothing).map(drop)
            }
            ExprKind::Comma(first, then) => self.effect(first).and_then(|()| self.effect(then)),
            ExprKind::Cast(inner) => self.effect(inner),
            ExprKind::Conditional(test, a, b) => {
                let (test, is_rare) = (self.test(test)?, [a, b].map(|arm| self.is_rare_value(arm)));
                self.fork(test, is_rare, |own| own.effect(a), |own| own.effect(b))
            }
            _ => self.value(expr).map(drop),
        }
    }

    pub(super) fn number(&mut self, expr: &'a ast::Expr) -> Lowered<Number> {
        match self.value(expr)? {
            Value::Number(number) => Ok(number),
            _ => self.unmodelled(expr.span, describe(&expr.ty)),
        }
    }

    pub(super) fn test(&mut self, expr: &'a ast::Expr) -> Lowered<Expr> {
        let number = match self.value(expr)? {
            Value::Number(number) => number,
            Value::Pointer(address) => self.is_set(&address, expr.span)?,
            _ => return self.unmodelled(expr.span, describe(&expr.ty)),
        };
        Ok(self.converted(number, Scalar::Bool).expr)
    }

    pub(super) fn converted(&mut self, number: Number, to: Scalar) -> Number {
        if to != Scalar::Bool {
            return number.convert(to, &self.function);
        }
        let truth = number.truth(&self.function);
        self.commit(truth.needs());
        Number::opaque(truth.expr, to)
    }

    /// Converts a value as an assignment to a place of type `to` does.
    pub(super) fn coerced(&mut self, value: Value, to: &Type, span: Span) -> Lowered<Value> {
        match (value, to) {
            (_, Type::Void) => Ok(Value::Nothing),
            (Value::Number(number), Type::Number(to)) => {
                Ok(Value::Number(self.converted(number, *to)))
            }
            (Value::Pointer(address), _) if to.target() == Some(&address.ty) => {
                Ok(Value::Pointer(address))
            }
            (Value::Record(members), Type::Record(..)) => Ok(Value::Record(members)),
            (Value::Number(_), Type::Other(_)) => self.unmodelled(span, describe(to)),
            _ => self.unmodelled(span, "the conversion of a pointer"),
        }
    }

    pub(super) fn value(&mut self, expr: &'a ast::Expr) -> Lowered<Value> {
        let ty = expr.ty.scalar();
        let number = match (&expr.kind, ty) {
            (ExprKind::Int(value), Some(ty)) => Number::int(*value, ty),
            (ExprKind::Float(value), Some(ty)) => Number::opaque(Expr::float(*value, ty), ty),
            (ExprKind::Member(record, field), _) if matches!(record.kind, ExprKind::Call(..)) => {
                return self.member_of_result(record, field);
            }
            (ExprKind::List(items), _) if let Some(fields) = expr.ty.fields() => {
                return self.record_of(fields, items);
            }
            (ExprKind::Var(_) | ExprKind::Index(..) | ExprKind::Member(..), _) => {
                let place = self.place(expr)?;
                return self.read(place);
            }
            (ExprKind::AddressOf(place), _) => return self.place(place).map(Value::Pointer),
            (ExprKind::Cast(inner), _) => {
                let value = self.value(inner)?;
                return self.coerced(value, &expr.ty, expr.span);
            }
            (ExprKind::Unary(UnaryOp::Not, operand), Some(ty)) => {
                Number::opaque(negation(self.test(operand)?), Scalar::Bool)
                    .convert(ty, &self.function)
            }
            (ExprKind::Unary(op, operand), Some(_)) => {
                self.number(operand)?.unary(*op, &self.function)
            }
            (ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right), Some(ty)) => {
                self.connective(*op, left, right)?.convert(ty, &self.function)
            }
            (ExprKind::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne), pointer, null), Some(ty))
                if null.is_null() =>
            {
                let is_set = self.test(pointer)?;
                Number::opaque(
                    if *op == BinaryOp::Ne { is_set } else { negation(is_set) },
                    Scalar::Bool,
                )
                .convert(ty, &self.function)
            }
            (ExprKind::Binary(op, left, right), _) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                let value = self.binary(*op, left, right, expr.span)?;
                return self.coerced(value, &expr.ty, expr.span);
            }
            (ExprKind::Assign(op, target, value), _) => {
                return self.assignment(*op, target, Some(value), Wanted::New);
            }
            (ExprKind::Step { target, .. }, _)
                if self.stepped.is_some() && target.as_var() == self.stepped =>
            {
                return self.value(target);
            }
            (ExprKind::Step { op, target, is_postfix }, _) => {
                return self.assignment(
                    Some(*op),
                    target,
                    None,
                    if *is_postfix { Wanted::Old } else { Wanted::New },
                );
            }
            (ExprKind::Comma(first, then), _) => {
                return self.effect(first).and_then(|()| self.value(then));
            }
            (ExprKind::Conditional(test, a, b), Some(_)) => {
                let test = self.test(test)?;
                match [a, b].map(|arm| self.is_rare_value(arm)) {
                    [true, _] => self.expect(negation(test)).and_then(|()| self.number(b))?,
                    [_, true] => self.expect(test).and_then(|()| self.number(a))?,
                    _ => self.conditional(test, |own| own.number(a), |own| own.number(b))?,
                }
            }
            (ExprKind::Conditional(..), None) => {
                return self.unmodelled(expr.span, "a '?' whose result is not a number");
            }
            (ExprKind::Call(name, arguments), _) => return self.call(expr, name, arguments),
            (ExprKind::Text, _) => return self.unmodelled(expr.span, "a string"),
            (ExprKind::Other(what, _), _) => return self.unmodelled(expr.span, what),
            _ => return self.unmodelled(expr.span, describe(&expr.ty)),
        };
        Ok(Value::Number(number))
    }

    fn place(&mut self, expr: &'a ast::Expr) -> Lowered<Address> {
        match &expr.kind {
            ExprKind::Var(var) => Ok(self.place_of(*var)),
            ExprKind::Index(base, subscript) => {
                let (base, subscript) = (self.value(base)?, self.value(subscript)?);
                match self.binary(BinaryOp::Add, base, subscript, expr.span)? {
                    Value::Pointer(address) => Ok(address),
                    _ => self.unmodelled(expr.span, describe(&expr.ty)),
                }
            }
            ExprKind::Member(record, field) => {
                Ok(self.place(record)?.member(field, expr.ty.clone()))
            }
            ExprKind::Other(what, _) => self.unmodelled(expr.span, what),
            _ => self.unmodelled(expr.span, "a member of a temporary"),
        }
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value, span: Span) -> Lowered<Value> {
        match (left, op, right) {
            (Value::Number(left), _, Value::Number(right)) => {
                let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::Shr);
                let ty = common_type(left.ty, if is_shift { left.ty } else { right.ty });
                let (left, right) = (self.converted(left, ty), self.converted(right, ty));
                if op.is_division() && right.expr.as_int() == Some(0) {
                    return self.unmodelled(span, "a division by zero");
                }
                if !op.is_comparison() {
                    return Ok(Value::Number(left.binary(op, right, &self.function)));
                }
                let test = left.compare(op, right, &self.function);
                self.commit(test.needs());
                Ok(Value::Number(Number::opaque(test.expr, Scalar::Bool)))
            }
            (Value::Pointer(address), BinaryOp::Add | BinaryOp::Sub, Value::Number(offset))
            | (Value::Number(offset), BinaryOp::Add, Value::Pointer(address)) => {
                self.displaced(address, op, offset, span).map(Value::Pointer)
            }
            (left, _, right) => {
                let (left, right) = self.comparable(left, right, span)?;
                self.binary(op, Value::Number(left), Value::Number(right), span)
            }
        }
    }

    fn assignment(
        &mut self,
        op: Option<BinaryOp>,
        target: &'a ast::Expr,
        operand: Option<&'a ast::Expr>,
        wanted: Wanted,
    ) -> Lowered<Value> {
        let place = self.place(target)?;
        let mut value = operand
            .map_or(Ok(Value::Number(Number::int(1, Scalar::I32))), |operand| {
                self.value(operand)
            })?;
        let mut old = Value::Nothing;
        if let Some(op) = op {
            old = self.read(place.clone())?;
            if wanted == Wanted::Old {
                old = self.kept(old);
            }
            value = self.binary(op, old.clone(), value, target.span)?;
        }
        value = self.coerced(value, &place.ty, target.span)?;
        let is_local = place.as_var().is_some_and(|var| self.locals.contains_key(&var));
        if wanted == Wanted::New && !is_local {
            value = self.kept(value);
        }
        self.write(&place, value.clone(), op.is_some())?;
        match wanted {
            Wanted::Old => Ok(old),
            Wanted::New if is_local => self.read(place),
            _ => Ok(value),
        }
    }

    /// A value that later assignments do not change.
    fn kept(&mut self, value: Value) -> Value {
        match value {
            Value::Number(number) => Value::Number(self.kept_number(number)),
            Value::Record(members) => {
                Value::Record(members.into_iter().map(|member| self.kept_number(member)).collect())
            }
            Value::Pointer(mut address) => {
                self.freeze(&mut address, "pointer");
                Value::Pointer(address)
            }
            Value::Nothing => value,
        }
    }

    pub(super) fn kept_number(&mut self, number: Number) -> Number {
        if self.is_pure(&number.expr) {
            return number;
        }
        let exact =
            number.exact.filter(|exact| exact.is_settled && matches!(exact.expr, Expr::Var(_)));
        let copy = self.temporary("value", exact.map_or(number.expr, |exact| exact.expr));
        self.value_of(copy, number.ty)
    }

    fn connective(
        &mut self,
        op: BinaryOp,
        left: &'a ast::Expr,
        right: &'a ast::Expr,
    ) -> Lowered<Number> {
        let left = self.test(left)?;
        let goes_on = if op == BinaryOp::And { left.clone() } else { negation(left.clone()) };
        let rest = |own: &mut Self| Ok(Number::opaque(own.test(right)?, Scalar::Bool));
        let chosen = self.conditional(goes_on, rest, |_| {
            Ok(Number::int((op == BinaryOp::Or).into(), Scalar::Bool))
        })?;
        Ok(match chosen.expr {
            Expr::Select(_, right, _) if left.as_int().is_none() => {
                Number::opaque(Expr::binary(op, left, *right), Scalar::Bool)
            }
            _ => chosen,
        })
    }

    /// A select, or a branch if an arm has side effects.
    fn conditional(
        &mut self,
        test: Expr,
        a: impl FnOnce(&mut Self) -> Lowered<Number>,
        b: impl FnOnce(&mut Self) -> Lowered<Number>,
    ) -> Lowered<Number> {
        let [(mut then, a), (mut otherwise, b)] = self.both_ways(&test, a, b)?;
        let (ty, span) = (a.ty, self.here);
        let only_requires = then.iter().chain(&otherwise).all(|stmt| {
            !stmt
                .any(&|inner| !lxopt_guard::is_requirement(inner) && inner.kind.blocks().is_empty())
        });
        // What is pure can be computed after the branch, unless the branch changes the test.
        let is_pure = [&test, &a.expr, &b.expr].into_iter().all(|expr| self.is_pure(expr));
        let result = if only_requires || is_pure {
            a.select(&test, b, &self.function)
        } else {
            let result = self.uninitialized("value", ty);
            then.push(Stmt::set(result, a.expr, span));
            otherwise.push(Stmt::set(result, b.expr, span));
            Number::opaque(result.into(), ty)
        };
        if !(then.is_empty() && otherwise.is_empty()) {
            self.out.push(Stmt::branch(test, then, otherwise, span));
        }
        Ok(result)
    }
}

/// Which value of its target an assignment gives.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Nothing,
    Old,
    New,
}
