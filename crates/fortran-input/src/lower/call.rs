//! Calls. A procedure of the same file is inlined, with each dummy bound to the storage of its actual argument.

use std::rc::Rc;

use lxopt_guard::simplified;
use lxopt_ir::{Access, BinaryOp, Diagnostic, Expr, Scalar, Span};

use super::Lowerer;
use super::arith::operate;
use super::intrinsic::arrange;
use super::names::{Binding, Scope};
use super::value::{Array, Bounds, Value, difference};
use crate::ast::{self, Arg, ArgKind, ExprKind, Unit};
use crate::{Result, fail, unsupported};

pub enum Actual {
    Value(Value),
    Variable(Access, Scalar),
    /// The element at some positions, which for an array dummy is the first of a sequence.
    Element(Rc<Array>, Vec<Expr>),
    Array(Rc<Array>),
}

/// How many elements come before the one at `positions`.
pub fn offset(bounds: &[Bounds], positions: &[Expr]) -> Expr {
    let pairs = bounds.iter().zip(positions).rev();
    pairs.fold(0.into(), |outer: Expr, (bounds, position)| {
        simplified(&(position.clone() + outer * bounds.extent.clone().unwrap_or(1.into())))
    })
}

impl<'a> Lowerer<'a> {
    pub(super) fn call_subroutine(&mut self, name: &'a str, args: &'a [Arg]) -> Result<()> {
        let unit = self.callee(name, false, self.span)?;
        let actuals = self.actuals(unit, args, self.span)?;
        self.inline(unit, actuals).map(drop)
    }

    pub(super) fn call_function(
        &mut self,
        name: &'a str,
        args: &'a [Arg],
        span: Span,
    ) -> Result<Value> {
        let is_users = self.visible_entity(name).is_some_and(|entity| entity.is_external)
            || self.scope.is_dummy(name)
            || self.module_procedure(name).is_some();
        if !is_users && let Some(value) = self.intrinsic(name, args, span)? {
            return Ok(value);
        }
        let unit = self.callee(name, true, span)?;
        let actuals = self.actuals(unit, args, span)?;
        let scope = Scope::new(unit)?;
        let takes_scalars = unit
            .dummies
            .iter()
            .all(|dummy| scope.entity(dummy).is_none_or(|own| own.dims.is_none()));
        let inline =
            |this: &mut Self, actuals| Ok(this.inline(unit, actuals)?.expect("it is a function"));
        if !takes_scalars || !actuals.iter().any(|actual| matches!(actual, Actual::Array(_))) {
            return inline(self, actuals);
        }
        let values =
            actuals.into_iter().map(|actual| self.value_of(actual)).collect::<Result<_>>()?;
        self.elemental(values, span, |this, values| {
            inline(this, values.into_iter().map(Actual::Value).collect())
        })
    }

    pub(super) fn call_formula(
        &mut self,
        name: &'a str,
        dummies: &'a [Arg],
        body: &'a ast::Expr,
        args: &'a [Arg],
        span: Span,
    ) -> Result<Value> {
        let dummies: Vec<_> = dummies.iter().filter_map(Arg::as_name).collect();
        let values = self.values(&arrange(name, &dummies, args, span)?)?;
        let ty = self.type_of_name(name, span)?;
        if values.iter().any(|value| !value.shape.is_empty()) {
            return fail(span, "a statement function takes scalars");
        }
        let bind = |(dummy, value): (&'a str, Value)| {
            (dummy, Binding::Value(Value::scalar(self.share(value.expr), value.ty)))
        };
        let bindings = dummies.into_iter().zip(values).map(bind).collect();
        let (before, value) =
            self.nested(|this| this.shadowing(bindings, |this| this.expr(body)))?;
        self.out.extend(before);
        self.convert(value, ty, span)
    }

    fn callee(&self, name: &'a str, is_function: bool, span: Span) -> Result<&'a Unit> {
        let external = self.file.procedures.get(name).filter(|unit| unit.host.is_none());
        match self.module_procedure(name).or(external) {
            _ if self.is_renamed(name) => unsupported(span, "renamed procedures"),
            _ if self.scope.is_dummy(name) => unsupported(span, "procedures as arguments"),
            _ if self.scope.unit.name == name || self.callers.contains(&name) => {
                unsupported(span, "recursive calls")
            }
            Some(unit) if unit.result.is_some() == is_function => Ok(unit),
            _ if is_function => fail(
                span,
                format!(
                    "'{name}' is no array, no function of this file and no supported intrinsic"
                ),
            ),
            _ => fail(
                span,
                format!(
                    "'{name}' is no subroutine of this file; calls to other files are not supported"
                ),
            ),
        }
    }

    fn actuals(&mut self, unit: &Unit, args: &'a [Arg], span: Span) -> Result<Vec<Actual>> {
        let slots = arrange(&unit.name, &unit.dummies, args, span)?;
        slots.into_iter().flatten().map(|expr| self.actual(expr)).collect()
    }

    fn actual(&mut self, expr: &'a ast::Expr) -> Result<Actual> {
        let binding = match &expr.kind {
            ExprKind::Name(name) => Some(self.resolve(name, expr.span)?),
            ExprKind::Apply(name, _) if self.takes_subscripts(name) => {
                Some(self.resolve(name, expr.span)?)
            }
            _ => None,
        };
        Ok(match (binding, &expr.kind) {
            (Some(Binding::Variable(place, ty)), ExprKind::Name(_)) => Actual::Variable(place, ty),
            (Some(Binding::Array(array)), ExprKind::Apply(_, args)) => {
                let (positions, shape) = self.select(&array, args, expr.span)?;
                if shape.is_empty() {
                    let start =
                        positions.into_iter().map(|position| self.settle("subscript", position));
                    return Ok(Actual::Element(array, start.collect()));
                }
                let part = self.part(&array, &positions, shape);
                if part.element.subscripts.iter().any(Expr::has_load) {
                    Actual::Array(self.hold(self.read_array(&part, expr.span)?)?.into())
                } else {
                    Actual::Array(part.into())
                }
            }
            (Some(Binding::Array(array)), _) => Actual::Array(array),
            _ => match self.expr(expr)? {
                value if value.shape.is_empty() => Actual::Value(value),
                value => Actual::Array(self.hold(value)?.into()),
            },
        })
    }

    fn value_of(&self, actual: Actual) -> Result<Value> {
        Ok(match actual {
            Actual::Value(value) => value,
            Actual::Variable(place, ty) => self.read(&place, ty),
            Actual::Element(array, start) => {
                self.read(&self.element_at(&array.element, &start), array.ty)
            }
            Actual::Array(array) => self.read_array(&array, self.span)?,
        })
    }

    fn inline(&mut self, unit: &'a Unit, actuals: Vec<Actual>) -> Result<Option<Value>> {
        let mut scope = Scope::new(unit)?;
        for (dummy, actual) in unit.dummies.iter().zip(actuals) {
            // What is only read is read here, where the caller's values are known.
            let is_read = !self.usage.writes(unit, dummy) && matches!(actual, Actual::Variable(..));
            scope.actuals.insert(
                dummy,
                if is_read { Actual::Value(self.value_of(actual)?) } else { actual },
            );
        }
        let call = self.span;
        let result = self.within(scope, |this| {
            this.body()?;
            unit.result.as_ref().map(|name| this.result(name)).transpose()
        });
        result.map_err(|error| {
            if error.notes.is_empty() {
                error.with_note(call, "in the call made here")
            } else {
                error
            }
        })
    }

    /// Binds a dummy of the procedure that is being inlined.
    pub(super) fn associate(
        &mut self,
        name: &str,
        ty: Scalar,
        dims: Option<&'a [Arg]>,
        actual: Actual,
    ) -> Result<Binding<'a>> {
        let given = match &actual {
            Actual::Value(Value { ty, .. }) | Actual::Variable(_, ty) => *ty,
            Actual::Element(array, _) | Actual::Array(array) => array.ty,
        };
        if given != ty {
            return fail(self.span, format!("'{name}' is given an argument of another type"));
        }
        let is_shared = self.usage.writes(self.scope.unit, name)
            && !self.scope.entity(name).is_some_and(|entity| entity.is_by_value);
        Ok(match (dims, actual) {
            (Some(dims), Actual::Array(array)) => {
                self.view(name, dims, &array, vec![0.into(); array.bounds.len()])?
            }
            (Some(dims), Actual::Element(array, start)) => self.view(name, dims, &array, start)?,
            (Some(_), _) | (None, Actual::Array(_)) => {
                return fail(self.span, format!("'{name}' is given an argument of another rank"));
            }
            (None, Actual::Variable(place, _)) if is_shared => Binding::Variable(place, ty),
            (None, Actual::Element(array, start)) if is_shared => {
                Binding::Variable(self.element_at(&array.element, &start), ty)
            }
            (None, actual) => self.bind_copy(name, self.value_of(actual)?),
        })
    }

    /// An array dummy as the elements of `actual` from `start` on, in their order.
    fn view(
        &mut self,
        name: &str,
        dims: &'a [Arg],
        actual: &Array,
        start: Vec<Expr>,
    ) -> Result<Binding<'a>> {
        let mut bounds = self.bounds(dims)?;
        let is_assumed_shape = matches!(dims[0].kind, ArgKind::Triplet([_, None, _]));
        if is_assumed_shape {
            if bounds.len() != actual.bounds.len() {
                return fail(self.span, format!("'{name}' is given an argument of another rank"));
            }
            bounds
                .iter_mut()
                .zip(&actual.bounds)
                .for_each(|(own, given)| own.extent = given.extent.clone());
        }
        let own = self.first_positions(bounds.len());
        // Old programs write `X(1)` for `X(*)`.
        let mut reach = bounds.clone();
        reach[bounds.len() - 1].extent.take_if(|extent| !is_assumed_shape && *extent == 1.into());
        let lines_up = lines_up(&reach, &actual.bounds, &start);
        let is_whole = lines_up
            && actual.is_whole
            && own.len() == start.len()
            && start.iter().all(|at| *at == 0.into());
        let positions = if lines_up {
            let own = own.into_iter().chain(std::iter::repeat(0.into()));
            own.zip(start).map(|(position, start)| position + start).collect()
        } else {
            if start.len() > 1 {
                let message = format!(
                    "'{name}' may run across the columns of its actual argument, so its subscripts are not affine"
                );
                self.log.diagnostics.push(Diagnostic::remark(self.span, message));
            }
            unflatten(offset(&bounds, &own) + offset(&actual.bounds, &start), &actual.bounds)
        };
        let element = self.element_at(&actual.element, &positions);
        Ok(Binding::Array(Array { ty: actual.ty, bounds, element, is_whole }.into()))
    }
}

/// Whether each dimension of a dummy surely stays within the same dimension of its actual argument.
fn lines_up(dummy: &[Bounds], actual: &[Bounds], start: &[Expr]) -> bool {
    let slack = |dimension: usize| {
        let end = start[dimension].clone() + dummy[dimension].extent.clone()?;
        difference(actual[dimension].extent.as_ref()?, &end)
    };
    let last = dummy.len() - 1;
    dummy.len() <= actual.len()
        && (0..last).all(|dimension| start[dimension] == 0.into() && slack(dimension) == Some(0))
        && (dummy.len() == actual.len() || slack(last) >= Some(0))
}

/// The positions of the element that has `offset` elements before it.
fn unflatten(mut offset: Expr, bounds: &[Bounds]) -> Vec<Expr> {
    let mut positions = Vec::new();
    for extent in bounds[..bounds.len() - 1].iter().filter_map(|own| own.extent.clone()) {
        positions.push(operate(BinaryOp::Mod, offset.clone(), extent.clone()));
        offset = operate(BinaryOp::FloorDiv, offset, extent);
    }
    positions.push(offset);
    positions
}
