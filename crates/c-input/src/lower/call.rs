//! Calls of small functions are inlined.

use super::number;
use super::{Lowered, Lowering, Value};
use crate::ast::{self, ExprKind, Jump, LARGEST_CALLEE, StmtKind};

/// A larger argument is computed once, into a variable.
const LARGEST_SUBSTITUTED: usize = 24;

impl<'a> Lowering<'a> {
    pub(super) fn call(
        &mut self,
        call: &'a ast::Expr,
        name: &'a str,
        arguments: &'a [ast::Expr],
    ) -> Lowered<Value> {
        match self.host.callee(name) {
            Some(callee)
                if callee.statements <= LARGEST_CALLEE && !callee.is_irregular
                    || self.pure_function(name).is_none() =>
            {
                self.inline(call, callee, arguments)
            }
            _ => self.library_call(call, name, arguments),
        }
    }

    fn inline(
        &mut self,
        call: &'a ast::Expr,
        callee: &'a ast::Function,
        arguments: &'a [ast::Expr],
    ) -> Lowered<Value> {
        let name = callee.name.as_str();
        let is_recursive =
            self.calls.iter().chain([&self.host.function]).any(|active| active.name == name);
        let spelled = &self.variable(callee.result).name;
        if is_recursive
            || callee.is_irregular
            || callee.params.len() != arguments.len()
            || callee.is_replaceable
            || self.variable(callee.result).ty != call.ty
        {
            return self.unmodelled(call.span, format_args!("a call of '{spelled}'"));
        }
        if callee.statements > LARGEST_CALLEE {
            return self.decline(call.span, format!("'{spelled}' is too large to inline"));
        }
        crate::pragma::check_inlinable(self.host.text, callee)
            .or_else(|why| self.decline(call.span, why))?;
        let mut values = Vec::new();
        for (argument, &param) in arguments.iter().zip(&callee.params) {
            let value = self.value(argument)?;
            values.push(self.coerced(value, &self.variable(param).ty, argument.span)?);
        }
        match &callee.loan {
            Some(loan) => drop(self.border.loans.entry(loan.clone()).or_insert(self.here)),
            None if self.calls.iter().any(|caller| caller.loan.is_some()) => {}
            None => drop(self.inlined.insert(name)),
        }
        self.calls.push(callee);
        let outer_loops = std::mem::take(&mut self.breaks);
        let result = self.body_of(callee, values)?;
        self.breaks = outer_loops;
        self.calls.pop();
        self.known.retain(|var, _| *var != callee.result && !callee.locals.contains(var));
        Ok(result)
    }

    fn body_of(&mut self, callee: &'a ast::Function, values: Vec<Value>) -> Lowered<Value> {
        let formula = formula(callee);
        for (&param, value) in callee.params.iter().zip(values) {
            match value {
                Value::Number(number)
                    if formula.is_some() && number::size(&number.expr) <= LARGEST_SUBSTITUTED =>
                {
                    self.known.insert(param, Value::Number(number));
                }
                value => self.declare(param, Some(value))?,
            }
        }
        if let Some(formula) = formula {
            return self.value(formula);
        }
        let is_void = self.variable(callee.result).ty == ast::Type::Void;
        if !is_void {
            self.declare(callee.result, None)?;
        }
        self.sequence(&[&callee.body])?;
        if is_void { Ok(Value::Nothing) } else { self.read(self.place_of(callee.result)) }
    }
}

/// The expression of a function that does nothing but return it.
fn formula(function: &ast::Function) -> Option<&ast::Expr> {
    let StmtKind::Jump(Jump::Return(Some(value))) =
        &itertools::Itertools::exactly_one(function.body.children().into_iter()).ok()?.kind
    else {
        return None;
    };
    let may_write = |node: &ast::Expr| {
        node.target().is_some() || matches!(node.kind, ExprKind::Call(..) | ExprKind::AddressOf(_))
    };
    (!value.any(&may_write)).then_some(value)
}
