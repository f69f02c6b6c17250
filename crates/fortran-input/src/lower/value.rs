//! Values and arrays. An array is one element, written in terms of its position.

use lxopt_guard::simplified;
use lxopt_ir::{Access, BinaryOp, Block, Expr, Scalar, Span, VarId};

use super::Lowerer;
use crate::{Result, fail};

/// A scalar, or each element of an array.
#[derive(Clone)]
pub struct Value {
    pub expr: Expr,
    /// Its Fortran type. `expr` may hold an integer of any kind as an `index`.
    pub ty: Scalar,
    /// The extents, in Fortran's order; not positive for an empty dimension.
    pub shape: Vec<Expr>,
    /// What must run for each element before `expr` is evaluated.
    pub setup: Block,
}

impl Value {
    pub fn scalar(expr: Expr, ty: Scalar) -> Self {
        Self { expr, ty, shape: Vec::new(), setup: Vec::new() }
    }

    /// A default integer.
    pub fn integer(expr: Expr) -> Self {
        Self::scalar(expr, Scalar::I32)
    }

    pub fn substitute(&mut self, value_of: &impl Fn(VarId) -> Option<Expr>) {
        self.expr.substitute(value_of);
        self.setup.iter_mut().for_each(|stmt| stmt.substitute(value_of));
    }
}

/// A declared array, a section, or a dummy argument that stands for either.
#[derive(Clone)]
pub struct Array {
    pub ty: Scalar,
    pub bounds: Vec<Bounds>,
    /// Where the element at each position lies.
    pub element: Access,
    /// Whether it is all of an array of the IR, with the dimensions reversed.
    pub is_whole: bool,
}

#[derive(Clone)]
pub struct Bounds {
    pub lower: Expr,
    /// `None` for an assumed size.
    pub extent: Option<Expr>,
}

impl Bounds {
    /// Those of a section or an expression, which count from 1.
    pub fn of(shape: Vec<Expr>) -> Vec<Self> {
        shape.into_iter().map(|extent| Self { lower: 1.into(), extent: Some(extent) }).collect()
    }

    pub fn upper(&self) -> Option<Expr> {
        Some(simplified(&(self.lower.clone() + self.extent.clone()? - 1)))
    }
}

/// How gfortran stores a type.
pub fn in_memory(ty: Scalar) -> Scalar {
    if ty == Scalar::Bool { Scalar::I32 } else { ty }
}

/// `a - b`, if that is a constant.
pub fn difference(a: &Expr, b: &Expr) -> Option<i64> {
    simplified(&Expr::binary(BinaryOp::Sub, a.clone(), b.clone())).as_int()
}

impl Lowerer<'_> {
    pub(super) fn position(&self, dimension: usize) -> Expr {
        self.positions[dimension].into()
    }

    pub(super) fn first_positions(&self, count: usize) -> Vec<Expr> {
        (0..count).map(|dimension| self.position(dimension)).collect()
    }

    /// The substitution that puts `values` in place of the first positions.
    pub(super) fn at<'v>(&self, values: &'v [Expr]) -> impl Fn(VarId) -> Option<Expr> + use<'v> {
        let positions = self.positions.clone();
        move |var| values.get(positions.iter().position(|own| *own == var)?).cloned()
    }

    pub(super) fn element_at(&self, element: &Access, positions: &[Expr]) -> Access {
        let mut element = element.clone();
        for subscript in &mut element.subscripts {
            subscript.substitute(&self.at(positions));
            *subscript = simplified(subscript);
        }
        element
    }

    pub(super) fn read(&self, place: &Access, ty: Scalar) -> Value {
        let expr = self.known.get(&place.var).cloned().unwrap_or_else(|| self.function.read(place));
        Value::scalar(if ty == Scalar::Bool { self.cast(expr, ty) } else { expr }, ty)
    }

    pub(super) fn read_array(&self, array: &Array, span: Span) -> Result<Value> {
        match array.bounds.iter().map(|bounds| bounds.extent.clone()).collect() {
            Some(shape) => Ok(Value { shape, ..self.read(&array.element, array.ty) }),
            None => fail(span, "an assumed-size array needs an upper bound here"),
        }
    }

    /// Applies an operation on scalars to each element of its operands.
    pub(super) fn elemental(
        &mut self,
        mut operands: Vec<Value>,
        span: Span,
        apply: impl FnOnce(&mut Self, Vec<Value>) -> Result<Value>,
    ) -> Result<Value> {
        let (mut shape, mut setup) = (Vec::new(), Vec::new());
        for operand in &mut operands {
            conform(&shape, &operand.shape, span)?;
            let own = std::mem::take(&mut operand.shape);
            shape = if shape.is_empty() { own } else { shape };
            setup.append(&mut operand.setup);
        }
        if shape.is_empty() {
            return apply(self, operands);
        }
        let (more, value) = self.nested(|this| apply(this, operands))?;
        setup.extend(more);
        Ok(Value { shape, setup, ..value })
    }
}

/// Fails if two arrays surely differ in shape. A scalar goes with any.
pub fn conform(a: &[Expr], b: &[Expr], span: Span) -> Result<()> {
    let differ = |(a, b): (&Expr, &Expr)| {
        a.as_int().zip(b.as_int()).is_some_and(|(a, b)| a.max(0) != b.max(0))
    };
    if !a.is_empty() && !b.is_empty() && (a.len() != b.len() || a.iter().zip(b).any(differ)) {
        return fail(span, "these arrays have different shapes");
    }
    Ok(())
}
