//! The type and the bounds that a declaration gives a name, and the argument or local of the IR that holds it.

use lxopt_guard::simplified;
use lxopt_ir::{
    Access, Decl, Dim, Directive, Expr, Layout, Range, Role, Scalar, Shape, Span, Stmt, StmtKind,
    VarId,
};

use super::Lowerer;
use super::names::Binding;
use super::value::{Array, Bounds, Value, in_memory};
use crate::ast::{self, Arg, ArgKind, Class};
use crate::{MAX_RANK, Result, fail, unsupported};

impl<'a> Lowerer<'a> {
    pub(super) fn type_of_name(&mut self, name: &str, span: Span) -> Result<Scalar> {
        if let Some(ty) = self.scope.entity(name).and_then(|entity| entity.ty.as_ref()) {
            return self.type_of(ty);
        }
        let letter = name.chars().next().unwrap_or_default();
        for contents in self.visible_units()? {
            match contents.implicit.get(&letter) {
                Some(ty) => return self.type_of(ty),
                None if contents.is_implicit_none => {
                    return fail(span, format!("'{name}' has no type"));
                }
                None => {}
            }
        }
        Ok(if ('i'..='n').contains(&letter) { Scalar::I32 } else { Scalar::F32 })
    }

    pub(super) fn type_of(&mut self, ty: &'a ast::Type) -> Result<Scalar> {
        self.with_kind(ty.class, ty.kind.as_ref())
    }

    pub(super) fn with_kind(
        &mut self,
        class: Class,
        kind: Option<&'a ast::Expr>,
    ) -> Result<Scalar> {
        let default = if class == Class::Double { 8 } else { 4 };
        let bytes = kind.map_or(Ok(default), |kind| self.constant(kind))?;
        let span = kind.map_or(self.span, |kind| kind.span);
        Ok(match (class, bytes) {
            (Class::Integer, 1) => Scalar::I8,
            (Class::Integer, 2) => Scalar::I16,
            (Class::Integer, 4) => Scalar::I32,
            (Class::Integer, 8) => Scalar::I64,
            (Class::Real, 4) => Scalar::F32,
            (Class::Real | Class::Double, 8) => Scalar::F64,
            (Class::Logical, 4) => Scalar::Bool,
            (Class::Logical, _) => return unsupported(span, format!("logicals of kind {bytes}")),
            (Class::Integer, _) => return unsupported(span, format!("integers of kind {bytes}")),
            _ => return unsupported(span, format!("reals of kind {bytes}")),
        })
    }

    /// The bounds that a declaration gives. Without an upper one, the extent is unknown.
    pub(super) fn bounds(&mut self, dims: &'a [Arg]) -> Result<Vec<Bounds>> {
        if !(1..=MAX_RANK).contains(&dims.len()) {
            return fail(self.span, format!("an array has 1 to {MAX_RANK} dimensions"));
        }
        let mut all = Vec::new();
        for dim in dims {
            let (lower, upper) = match &dim.kind {
                ArgKind::Value(upper) => (None, Some(upper)),
                ArgKind::Triplet([lower @ Some(_), upper @ Some(_), None])
                | ArgKind::Triplet([lower, upper @ None, None]) => (lower.as_ref(), upper.as_ref()),
                ArgKind::Star(lower) if all.len() + 1 == dims.len() => (lower.as_ref(), None),
                _ => return fail(dim.span, "expected the bounds of a dimension"),
            };
            let lower = lower.map_or(Ok(1.into()), |lower| self.steady_index("lower", lower))?;
            let upper = upper.map(|upper| self.steady_index("upper", upper)).transpose()?;
            let extent = upper.map(|upper| simplified(&(upper - lower.clone() + 1)));
            all.push(Bounds { lower, extent });
        }
        Ok(all)
    }

    /// All of `var`, whose shape is [`shape`] of `bounds`.
    pub(super) fn whole(
        &self,
        var: VarId,
        ty: Scalar,
        bounds: Vec<Bounds>,
        shape: &Shape,
    ) -> Array {
        let subscripts = (0..bounds.len()).rev().zip(&shape.dims);
        let subscripts = subscripts.map(|(dimension, dim)| self.position(dimension) + dim.origin());
        Array { ty, bounds, element: Access::new(var, subscripts.collect()), is_whole: true }
    }

    /// The type in which a scalar is held.
    pub(super) fn held_as(&self, name: &str, ty: Scalar) -> Scalar {
        if ty.is_integer() && self.usage.counts(self.scope.unit, name) { Scalar::Index } else { ty }
    }

    pub(super) fn declare_argument(
        &mut self,
        name: &str,
        ty: Scalar,
        dims: Option<&'a [Arg]>,
    ) -> Result<Binding<'a>> {
        if let Some(dims) = dims {
            return self.declare_array_argument(name, ty, dims);
        }
        let is_by_value = self.scope.entity(name).is_some_and(|entity| entity.is_by_value);
        let is_written = self.usage.writes(self.scope.unit, name);
        if is_written && !is_by_value {
            let cell = self.function.new_param(name, in_memory(ty), Some(Shape::default()));
            return Ok(Binding::Variable(Access::new(cell, Vec::new()), ty));
        }
        let passed = match ty {
            _ if is_by_value => in_memory(ty),
            _ if ty.is_integer() => Scalar::Index,
            _ => ty,
        };
        let var = self.function.new_param(name, passed, None);
        self.steady.insert(var);
        let value = self.cast(var.into(), if ty.is_integer() { Scalar::Index } else { ty });
        Ok(self.bind_copy(name, Value::scalar(value, ty)))
    }

    fn declare_array_argument(
        &mut self,
        name: &str,
        ty: Scalar,
        dims: &'a [Arg],
    ) -> Result<Binding<'a>> {
        if dims.iter().any(|dim| matches!(dim.kind, ArgKind::Triplet([_, None, _]))) {
            return unsupported(self.span, "assumed-shape arguments of a translated procedure");
        }
        let bounds = self.bounds(dims)?;
        let mut shape = shape(&bounds);
        // Old programs write `X(1)` for `X(*)`.
        if bounds[bounds.len() - 1].extent == Some(1.into()) {
            shape.dims[0] = Dim::Unbounded;
        }
        let is_local = |node: &Expr| {
            node.named_var().is_some_and(|var| self.function.vars[var].role != Role::Param)
        };
        if shape.exprs().iter().any(|bound| bound.any(&is_local)) {
            let message = format!(
                "the bounds of '{name}' may use only constants, and scalar arguments that are never assigned"
            );
            return fail(self.span, message);
        }
        let var = self.function.new_param(name, in_memory(ty), Some(shape.clone()));
        Ok(Binding::Array(self.whole(var, ty, bounds, &shape).into()))
    }

    /// A scalar that starts as `value`, and that is the procedure's own to change.
    pub(super) fn bind_copy(&mut self, name: &str, value: Value) -> Binding<'a> {
        if !self.usage.writes(self.scope.unit, name) {
            return Binding::Value(Value::scalar(self.settle(name, value.expr), value.ty));
        }
        let start = self.cast(value.expr, self.held_as(name, value.ty));
        Binding::Variable(Access::new(self.variable(name, start), Vec::new()), value.ty)
    }

    fn explicit_bounds(&mut self, name: &str, dims: &'a [Arg]) -> Result<Vec<Bounds>> {
        let bounds = self.bounds(dims)?;
        if bounds.iter().any(|bounds| bounds.extent.is_none()) {
            return fail(
                self.span,
                format!("'{name}' is no argument, so it needs explicit bounds"),
            );
        }
        Ok(bounds)
    }

    pub(super) fn declare_template(&mut self, name: &str, dims: &'a [Arg]) -> Result<Binding<'a>> {
        let bounds = self.explicit_bounds(name, dims)?;
        let (var, shape) =
            (self.function.new_local(name, Scalar::Index, Some(bounds.len())), shape(&bounds));
        self.function.vars[var].role = Role::Template;
        let template = self.whole(var, Scalar::I32, bounds, &shape);
        self.emit(Stmt::new(StmtKind::Directive(Directive::Template(var, shape)), self.span));
        Ok(Binding::Array(template.into()))
    }

    pub(super) fn local_array(&mut self, name: &str, ty: Scalar, bounds: Vec<Bounds>) -> Array {
        let (var, shape) = (self.function.new_local(name, ty, Some(bounds.len())), shape(&bounds));
        let array = self.whole(var, ty, bounds, &shape);
        self.emit(Stmt::declare_uninit(var, Some(shape), self.span));
        array
    }

    pub(super) fn declare_local(
        &mut self,
        name: &str,
        ty: Scalar,
        dims: Option<&'a [Arg]>,
    ) -> Result<Binding<'a>> {
        let entity = self.scope.entity(name);
        let init = entity.and_then(|entity| entity.init.as_ref());
        let is_saved =
            self.scope.contents.saves_all || entity.is_some_and(|entity| entity.is_saved);
        if (is_saved || init.is_some()) && self.usage.writes(self.scope.unit, name) {
            let message = format!(
                "'{name}' is assigned, but is constant or keeps its value between calls; saved variables are not supported"
            );
            return fail(self.span, message);
        }
        let init = init.map(|init| match &init.kind {
            // The values of `DATA` may be of several types.
            ast::ExprKind::List(items) => self.list(items, Some(ty), init.span),
            _ => self.expr(init),
        });
        let init = init.transpose()?;
        match (dims, init) {
            (Some(dims), init) => {
                let bounds = self.explicit_bounds(name, dims)?;
                let array = self.local_array(name, ty, bounds);
                init.into_iter().try_for_each(|init| self.fill(&array, init))?;
                Ok(Binding::Array(array.into()))
            }
            (None, Some(init)) if init.shape.is_empty() => {
                let value = self.convert(init, ty, self.span)?;
                Ok(self.bind_copy(name, value))
            }
            (None, Some(_)) => {
                fail(self.span, format!("'{name}' is a scalar, but its value is an array"))
            }
            (None, None) => Ok(self.local_scalar(name, ty)),
        }
    }

    pub(super) fn local_scalar(&mut self, name: &str, ty: Scalar) -> Binding<'a> {
        let var = self.function.new_local(name, self.held_as(name, ty), None);
        self.emit(Stmt::new(StmtKind::Decl(Decl { var, shape: None, init: None }), self.span));
        Binding::Variable(Access::new(var, Vec::new()), ty)
    }
}

/// Column-major bounds as a row-major shape.
fn shape(bounds: &[Bounds]) -> Shape {
    let dim = |bounds: &Bounds| {
        let range = bounds.upper().map(|upper| Range::inclusive(bounds.lower.clone(), upper));
        range.map_or(Dim::Unbounded, Dim::Range)
    };
    Shape { dims: bounds.iter().rev().map(dim).collect(), layout: Layout::Dense }
}
