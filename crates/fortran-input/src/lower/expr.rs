//! Expressions, and the variables, elements and sections in them.

use lxopt_guard::simplified;
use lxopt_ir::{Expr, Scalar, Span};

use super::Lowerer;
use super::arith::{not, trip_count};
use super::names::Binding;
use super::value::{Array, Bounds, Value, conform};
use crate::ast::{self, Arg, ArgKind, ExprKind};
use crate::{Result, fail, unsupported};

impl<'a> Lowerer<'a> {
    pub(super) fn expr(&mut self, expr: &'a ast::Expr) -> Result<Value> {
        self.step()?;
        let span = expr.span;
        match &expr.kind {
            ExprKind::Number(figures, ty) => literal(figures, self.type_of(ty)?, span),
            ExprKind::Logical(value) => Ok(Value::scalar(Expr::bool(*value), Scalar::Bool)),
            ExprKind::Group(inner) => self.expr(inner),
            ExprKind::Name(name) => match self.resolve(name, span)? {
                Binding::Value(value) => Ok(value),
                Binding::Variable(place, ty) => Ok(self.read(&place, ty)),
                Binding::Array(array) => self.read_array(&array, span),
                Binding::Formula(..) => fail(span, format!("'{name}' needs arguments")),
            },
            ExprKind::Apply(name, args) => self.apply(name, args, span),
            ExprKind::Negate(operand) => {
                let operand = self.expr(operand)?;
                self.elemental(vec![operand], span, |this, mut one| {
                    this.negate(one.remove(0), span)
                })
            }
            ExprKind::Not(operand) => {
                let operand = self.logical(operand)?;
                Ok(Value { expr: not(operand.expr), ..operand })
            }
            ExprKind::Binary(_, left, right) | ExprKind::Power(left, right) => {
                let operands = vec![self.expr(left)?, self.expr(right)?];
                self.elemental(operands, span, |this, mut pair| {
                    let (right, left) = (pair.remove(1), pair.remove(0));
                    match expr.kind {
                        ExprKind::Binary(op, ..) => this.binary(op, left, right, span),
                        _ => this.power(left, right, span),
                    }
                })
            }
            ExprKind::List(items) => self.list(items, None, span),
        }
    }

    fn apply(&mut self, name: &'a str, args: &'a [Arg], span: Span) -> Result<Value> {
        if !self.takes_subscripts(name) {
            return self.call_function(name, args, span);
        }
        match self.resolve(name, span)? {
            Binding::Array(array) => {
                let part = self.section(&array, args, span)?;
                self.read_array(&part, span)
            }
            Binding::Formula(dummies, body) => self.call_formula(name, dummies, body, args, span),
            _ => fail(span, format!("'{name}' is not an array")),
        }
    }

    pub(super) fn logical(&mut self, expr: &'a ast::Expr) -> Result<Value> {
        let value = self.expr(expr)?;
        if value.ty == Scalar::Bool {
            Ok(value)
        } else {
            fail(expr.span, "expected a logical value")
        }
    }

    pub(super) fn test(&mut self, expr: &'a ast::Expr) -> Result<Expr> {
        let value = self.logical(expr)?;
        if value.shape.is_empty() { Ok(value.expr) } else { fail(expr.span, "expected a scalar") }
    }

    pub(super) fn index(&mut self, expr: &'a ast::Expr) -> Result<Expr> {
        let value = self.expr(expr)?;
        if !value.ty.is_integer() || !value.shape.is_empty() {
            return fail(expr.span, "expected a scalar integer");
        }
        Ok(self.cast(value.expr, Scalar::Index))
    }

    pub(super) fn steady_index(&mut self, name: &str, expr: &'a ast::Expr) -> Result<Expr> {
        let value = self.index(expr)?;
        Ok(self.settle(name, value))
    }

    pub(super) fn constant(&mut self, expr: &'a ast::Expr) -> Result<i64> {
        self.index(expr)?.as_int().map_or_else(|| fail(expr.span, "expected a constant"), Ok)
    }

    /// `array(args)`. An element is a section with no dimensions.
    pub(super) fn section(&mut self, array: &Array, args: &'a [Arg], span: Span) -> Result<Array> {
        let (positions, shape) = self.select(array, args, span)?;
        Ok(self.part(array, &positions, shape))
    }

    pub(super) fn part(&self, array: &Array, positions: &[Expr], shape: Vec<Expr>) -> Array {
        let element = self.element_at(&array.element, positions);
        Array { ty: array.ty, bounds: Bounds::of(shape), element, is_whole: false }
    }

    /// The positions in `array` that subscripts select, and the shape of the selection.
    pub(super) fn select(
        &mut self,
        array: &Array,
        args: &'a [Arg],
        span: Span,
    ) -> Result<(Vec<Expr>, Vec<Expr>)> {
        if args.len() != array.bounds.len() {
            let (rank, given) = (array.bounds.len(), args.len());
            return fail(span, format!("this array has {rank} dimensions, but {given} subscripts"));
        }
        let (mut positions, mut shape) = (Vec::new(), Vec::new());
        for (arg, bounds) in args.iter().zip(&array.bounds) {
            let (subscript, extent) = self.subscript(arg, bounds, self.position(shape.len()))?;
            positions.push((subscript - bounds.lower.clone(), extent.is_some()));
            shape.extend(extent);
        }
        let settle = |(position, varies): (Expr, bool)| {
            let position = simplified(&position);
            if varies || shape.is_empty() { position } else { self.settle("subscript", position) }
        };
        Ok((positions.into_iter().map(settle).collect(), shape))
    }

    /// One subscript at `position`, and how many values it takes if it is not a scalar.
    pub(super) fn subscript(
        &mut self,
        arg: &'a Arg,
        bounds: &Bounds,
        position: Expr,
    ) -> Result<(Expr, Option<Expr>)> {
        match &arg.kind {
            ArgKind::Value(expr) if arg.keyword.is_none() => {
                let mut value = self.expr(expr)?;
                if !value.ty.is_integer() || value.shape.len() > 1 {
                    return fail(arg.span, "a subscript is an integer, or a vector of them");
                }
                if !value.setup.is_empty() {
                    let array = self.hold(value)?;
                    value = self.read_array(&array, arg.span)?;
                }
                value.substitute(&self.at(&[position]));
                Ok((self.cast(value.expr, Scalar::Index), value.shape.pop()))
            }
            ArgKind::Triplet([first, last, step]) if arg.keyword.is_none() => {
                let mut part = |name, given: &'a Option<ast::Expr>, default: Option<Expr>| match (
                    given, default,
                ) {
                    (Some(given), _) => self.steady_index(name, given),
                    (None, Some(default)) => Ok(default),
                    (None, None) => {
                        fail(arg.span, "an assumed-size array needs an upper bound here")
                    }
                };
                let first = part("first", first, Some(bounds.lower.clone()))?;
                let (last, step) =
                    (part("last", last, bounds.upper())?, part("step", step, Some(1.into()))?);
                let count = trip_count(&first, &last, &step, arg.span)?;
                Ok((first + step * position, Some(count)))
            }
            _ => fail(arg.span, "expected a subscript"),
        }
    }

    /// `[a, b, c]`, in a temporary of type `ty`, or else of the widest of theirs.
    pub(super) fn list(
        &mut self,
        items: &'a [ast::Expr],
        ty: Option<Scalar>,
        span: Span,
    ) -> Result<Value> {
        let values = items.iter().map(|item| self.expr(item)).collect::<Result<Vec<_>>>()?;
        if values.iter().any(|value| !value.shape.is_empty()) {
            return unsupported(span, "arrays inside array constructors");
        }
        let Some(ty) = ty.or(values.iter().map(|value| value.ty).max()) else {
            return fail(span, "expected a value");
        };
        let array = self.local_array("list", ty, Bounds::of(vec![(values.len() as i64).into()]));
        for (position, value) in (0..).zip(values) {
            let value = self.convert(value, ty, span)?;
            self.store(self.element_at(&array.element, &[Expr::index(position)]), value.expr);
        }
        self.read_array(&array, span)
    }

    /// Gives a new array its first value. `DATA` lists the elements of any array in one row.
    pub(super) fn fill(&mut self, array: &Array, mut value: Value) -> Result<()> {
        let target = self.read_array(array, self.span)?;
        if value.shape.len() == 1 && target.shape.len() > 1 {
            let size =
                target.shape.iter().cloned().fold(1.into(), |size: Expr, extent| size * extent);
            conform(&[size], &value.shape, self.span)?;
            let positions = self.first_positions(target.shape.len());
            value.substitute(&self.at(&[super::call::offset(&array.bounds, &positions)]));
            value.shape = target.shape;
        }
        self.assign_array(
            &super::space::Space::default(),
            (Vec::new(), array.clone()),
            (Vec::new(), value),
        )
    }
}

fn literal(figures: &str, ty: Scalar, span: Span) -> Result<Value> {
    let real = |value: Option<f64>| {
        value.filter(|value| value.is_finite()).map(|value| Expr::float(value, ty))
    };
    let expr = match ty {
        Scalar::F32 => real(figures.parse::<f32>().ok().map(f64::from)),
        Scalar::F64 => real(figures.parse().ok()),
        _ => figures.parse().ok().filter(|&value| ty.wrap(value) == value).map(Expr::index),
    };
    match expr {
        Some(expr) => Ok(Value::scalar(expr, ty)),
        None => fail(span, "this number is too large for its kind"),
    }
}
