//! The intrinsics on whole arrays. Reductions run in the order of the elements, as gfortran's do;
//! the others only rearrange positions, and so need no storage.

use lxopt_ir::{Access, BinaryOp, Expr, Scalar, Span, Stmt};

use super::Lowerer;
use super::arith::{at_least_zero, operate};
use super::intrinsic::{arrange, huge};
use super::names::Binding;
use super::space::nest;
use super::value::{Bounds, Value, conform};
use crate::ast::{self, Arg, ExprKind};
use crate::{MAX_RANK, Result, fail};

type Slots<'s, 'a> = &'s [Option<&'a ast::Expr>];

impl<'a> Lowerer<'a> {
    pub(super) fn transformational(
        &mut self,
        name: &str,
        args: &'a [Arg],
        span: Span,
    ) -> Result<Option<Value>> {
        let slots = |dummies: &[&str]| arrange(name, dummies, args, span);
        Ok(Some(match name {
            "sum" | "product" | "minval" | "maxval" => {
                self.reduction(name, &slots(&["array", "dim?", "mask?"])?, span)?
            }
            "count" | "any" | "all" => self.reduction(name, &slots(&["mask", "dim?"])?, span)?,
            "dot_product" => {
                let vectors = self.values(&slots(&["vector_a", "vector_b"])?)?;
                if vectors.iter().any(|vector| vector.shape.len() != 1) {
                    return fail(span, "'dot_product' takes two vectors");
                }
                let products = self.elemental(vectors, span, |this, mut pair| {
                    this.binary(BinaryOp::Mul, pair.remove(0), pair.remove(0), span)
                })?;
                self.reduce("sum", products, None, None, span)?
            }
            "size" => self.bound(name, &slots(&["array", "dim?"])?, span)?,
            "lbound" | "ubound" => self.bound(name, &slots(&["array", "dim"])?, span)?,
            "transpose" => {
                let mut matrix = self.values(&slots(&["matrix"])?)?.remove(0);
                if matrix.shape.len() != 2 {
                    return fail(span, "'transpose' takes a matrix");
                }
                matrix.substitute(&self.at(&[self.position(1), self.position(0)]));
                matrix.shape.reverse();
                matrix
            }
            "spread" => self.spread(&slots(&["source", "dim", "ncopies"])?, span)?,
            "cshift" => self.rotate(&slots(&["array", "shift", "dim?"])?)?,
            "matmul" => {
                return fail(
                    span,
                    "'matmul' is not supported, as the order of its sums is the library's own; write the loops",
                );
            }
            _ => return Ok(None),
        }))
    }

    /// A `DIM` argument, from 0.
    fn dimension(&mut self, given: Option<&'a ast::Expr>, rank: usize) -> Result<usize> {
        let dimension = given.map_or(Ok(1), |given| self.constant(given))?;
        if !(1..=rank as i64).contains(&dimension) {
            return fail(given.map_or(self.span, |given| given.span), "there is no such dimension");
        }
        Ok(dimension as usize - 1)
    }

    fn bound(&mut self, name: &str, slots: Slots<'_, 'a>, span: Span) -> Result<Value> {
        let declared = match slots[0].map(|array| &array.kind) {
            Some(ExprKind::Name(array)) => Some(self.resolve(array, span)?),
            _ => None,
        };
        let mut bounds = match declared {
            Some(Binding::Array(array)) => array.bounds.clone(),
            _ => Bounds::of(self.values(&slots[..1])?.remove(0).shape),
        };
        let dimension = self.dimension(slots[1], bounds.len())?;
        if slots[1].is_some() {
            bounds = vec![bounds.swap_remove(dimension)];
        }
        let size = bounds
            .iter()
            .try_fold(1.into(), |size: Expr, own| Some(size * at_least_zero(own.extent.clone()?)));
        let unless_empty = |bound, otherwise: i64| match size
            .clone()
            .map(|size| operate(BinaryOp::Gt, size, 0.into()))
        {
            None | Some(Expr::Int(1, _)) => bound,
            Some(_) if bound == otherwise.into() => bound,
            Some(test) => Expr::select(test, bound, otherwise.into()),
        };
        let value = match name {
            "lbound" => Some(unless_empty(bounds[0].lower.clone(), 1)),
            "ubound" => bounds[0].upper().map(|upper| unless_empty(upper, 0)),
            _ => size.clone(),
        };
        value.map_or_else(
            || fail(span, "an assumed size is not known"),
            |value| Ok(Value::integer(value)),
        )
    }

    fn spread(&mut self, slots: Slots<'_, 'a>, span: Span) -> Result<Value> {
        let mut source = self.values(&slots[..1])?.remove(0);
        if source.shape.len() == MAX_RANK {
            return fail(span, format!("an array has 1 to {MAX_RANK} dimensions"));
        }
        let dimension = self.dimension(slots[1], source.shape.len() + 1)?;
        let mut positions = self.first_positions(source.shape.len() + 1);
        positions.remove(dimension);
        source.substitute(&self.at(&positions));
        let copies = self.steady_index("copies", slots[2].expect("it is not optional"))?;
        source.shape.insert(dimension, copies);
        Ok(source)
    }

    fn rotate(&mut self, slots: Slots<'_, 'a>) -> Result<Value> {
        use BinaryOp::{Ge, Lt, Mod};
        let mut array = self.values(&slots[..1])?.remove(0);
        let shift = self.steady_index("shift", slots[1].expect("it is not optional"))?;
        let dimension = self.dimension(slots[2], array.shape.len())?;
        let mut positions = self.first_positions(array.shape.len());
        let (moved, extent) =
            (self.position(dimension) + shift.clone(), array.shape[dimension].clone());
        // One step wraps at most once, whatever the extent, so it stays piecewise affine.
        positions[dimension] = match shift.as_int() {
            Some(1) => Expr::select(operate(Lt, moved.clone(), extent), moved, 0.into()),
            Some(-1) => Expr::select(operate(Ge, moved.clone(), 0.into()), moved, extent - 1),
            _ => operate(Mod, moved, operate(BinaryOp::Max, extent, 1.into())),
        };
        if !super::is_small(&array.expr) {
            let held = self.hold(array)?;
            array = self.read_array(&held, self.span)?;
        }
        array.substitute(&self.at(&positions));
        Ok(array)
    }

    fn reduction(&mut self, name: &str, slots: Slots<'_, 'a>, span: Span) -> Result<Value> {
        let array = self.values(&slots[..1])?.remove(0);
        let (mut dim, mut mask) = (slots[1], slots.get(2).copied().flatten());
        if slots.len() == 3 && mask.is_none() {
            let second = self.nested(|this| this.values(&[dim]))?.1;
            if second.iter().any(|value| value.ty == Scalar::Bool) {
                mask = dim.take();
            }
        }
        let dimension = self.dimension(dim, array.shape.len())?;
        let mask = mask.map(|mask| self.logical(mask)).transpose()?;
        self.reduce(name, array, dim.map(|_| dimension), mask, span)
    }

    fn reduce(
        &mut self,
        name: &str,
        mut array: Value,
        along: Option<usize>,
        mut mask: Option<Value>,
        span: Span,
    ) -> Result<Value> {
        if matches!(name, "count" | "any" | "all") != (array.ty == Scalar::Bool) {
            return fail(span, format!("'{name}' does not apply to this type"));
        }
        mask.iter().try_for_each(|mask| conform(&array.shape, &mask.shape, span))?;
        let mut shape = array.shape.clone();
        let extents = along
            .map_or_else(|| std::mem::take(&mut array.shape), |along| vec![shape[along].clone()]);
        let (loops, mut positions) =
            self.loops_over(&extents, along.is_none().then_some(&array.expr));
        match along {
            Some(along) => {
                shape.remove(along);
                let inner = std::mem::replace(&mut positions, self.first_positions(shape.len()));
                positions.splice(along..along, inner);
            }
            None => shape.clear(),
        }
        std::iter::once(&mut array)
            .chain(&mut mask)
            .for_each(|value| value.substitute(&self.at(&positions)));
        let ty = if name == "count" { Scalar::I32 } else { array.ty };
        let (op, start) = self.identity(name, ty, &extents, mask.is_some());
        let (setup, total) = self.nested(|this| {
            let total = this.variable(name, start);
            let step = operate(op, total.into(), this.cast(array.expr, ty));
            array.setup.push(this.assignment(Access::new(total, Vec::new()), step));
            let mut body = array.setup;
            if let Some(mut mask) = mask {
                mask.setup.push(Stmt::branch(mask.expr, body, Vec::new(), this.span));
                body = mask.setup;
            }
            this.out.extend(nest(&loops, body, this.span));
            Ok(total)
        })?;
        let mut value = Value { expr: total.into(), ty, shape, setup };
        if value.shape.is_empty() {
            self.out.append(&mut value.setup);
        }
        Ok(value)
    }

    /// A reduction's operator and its first value. The greatest of no numbers is the most negative finite one.
    fn identity(
        &mut self,
        name: &str,
        ty: Scalar,
        extents: &[Expr],
        is_masked: bool,
    ) -> (BinaryOp, Expr) {
        use BinaryOp::*;
        let extreme = |sign: f64| {
            let finite = match super::arith::as_float(&huge(ty)) {
                Some(huge) => Expr::float(sign * huge, ty),
                None if sign < 0.0 => return self.cast(operate(Sub, (-1).into(), huge(ty)), ty),
                None => return self.cast(huge(ty), ty),
            };
            let is_filled = Expr::chain(
                And,
                extents.iter().map(|extent| operate(Gt, extent.clone(), 0.into())),
            );
            match is_filled.filter(|_| !is_masked) {
                Some(test) => Expr::select(test, Expr::float(sign * f64::INFINITY, ty), finite),
                None => finite,
            }
        };
        match name {
            "product" => (Mul, self.cast(1.into(), ty)),
            "minval" => (Min, extreme(1.0)),
            "maxval" => (Max, extreme(-1.0)),
            "any" => (Or, Expr::bool(false)),
            "all" => (And, Expr::bool(true)),
            _ => (Add, Expr::zero(ty.into())),
        }
    }
}
