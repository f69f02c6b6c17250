//! Finds how much memory an unbounded dimension needs, by interval arithmetic on its subscripts.
//!
//! With `N = 10`, `for i in 1..N { A[2*i - 3] = 0.0; }` gives `i` in `[1, 9]`, so `A` reaches `[-1, 15]`.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use lxopt_ir::{
    Access, BinaryOp, Expr, Function, Layout, Role, Shape, StmtKind, UnaryOp, VarId, walk,
};

use super::sizes::{Scalars, integer};
use super::{Axis, axes_of};
use crate::Value;
use crate::arithmetic::floor_div;

/// The least and the greatest value.
type Interval = (i64, i64);

pub(super) struct Reach<'a> {
    function: &'a Function,
    scalars: &'a Scalars,
    /// The values in integer arrays.
    elements: Interval,
    values: HashMap<VarId, Interval>,
    windows: HashMap<(VarId, usize), Interval>,
}

impl<'a> Reach<'a> {
    pub fn new(
        function: &'a Function,
        scalars: &'a Scalars,
        elements: &RangeInclusive<i64>,
    ) -> Self {
        let assigned = function.assigned();
        let constants =
            scalars.iter().filter(|(var, value)| !assigned[**var] && !value.scalar.is_float());
        let mut reach = Self {
            function,
            scalars,
            elements: (*elements.start(), *elements.end()),
            values: constants
                .map(|(var, value)| (*var, (value.bits as i64, value.bits as i64)))
                .collect(),
            windows: HashMap::new(),
        };
        walk(&function.body, &mut |stmt| {
            reach.bind(&stmt.kind, |var| assigned[var]);
            stmt.target().into_iter().for_each(|target| reach.cover(target));
            for expr in stmt.kind.exprs() {
                expr.walk(&mut |node| {
                    if let Expr::Load(access) = node {
                        reach.cover(access);
                    }
                });
            }
        });
        reach
    }

    pub fn axes(&self, var: VarId, shape: &Shape) -> Option<Vec<Axis>> {
        let window = |position| self.windows.get(&(var, position)).copied().unwrap_or((0, 0));
        axes_of(shape, |expr| integer(expr, self.scalars), window)
    }

    fn bind(&mut self, kind: &StmtKind, is_assigned: impl Fn(VarId) -> bool) {
        let (var, interval) = match kind {
            StmtKind::Decl(decl) if !is_assigned(decl.var) => {
                (decl.var, decl.init.as_ref().and_then(|init| self.interval(init)))
            }
            StmtKind::For(counted) => {
                let short = i64::from(!counted.range.inclusive);
                let ends =
                    self.interval(&counted.range.start).zip(self.interval(&counted.range.end));
                let span = |(start, end): (Interval, Interval)| match counted.descends() {
                    true => (end.0.saturating_add(short).min(start.1), start.1),
                    false => (start.0, end.1.saturating_sub(short).max(start.0)),
                };
                (counted.var, ends.map(span))
            }
            _ => return,
        };
        self.values.extend(interval.map(|interval| (var, interval)));
    }

    fn cover(&mut self, access: &Access) {
        for (position, subscript) in access.subscripts.iter().enumerate() {
            let (low, high) = self.interval(subscript).unwrap_or_else(|| self.guess(access));
            let lanes = if position + 1 == access.subscripts.len() { access.lanes } else { 1 };
            let window = self.windows.entry((access.var, position)).or_insert((0, 0));
            *window = (window.0.min(low), window.1.max(high.saturating_add(lanes as i64 - 1)));
        }
    }

    /// Room for a subscript that intervals cannot bound, such as a counter that runs through a packed matrix.
    fn guess(&self, access: &Access) -> Interval {
        let sizes = self.scalars.values().filter(|value| value.scalar.is_integer());
        let size = sizes.map(|value| value.to_f64().abs() as i64).fold(16, i64::max);
        let length = if access.subscripts.len() == 1 { size.saturating_mul(size) } else { size };
        (-size, length.saturating_mul(2))
    }

    fn interval(&self, expr: &Expr) -> Option<Interval> {
        match expr {
            Expr::Int(value, _) => Some((*value, *value)),
            Expr::Var(var) => self.values.get(var).copied(),
            Expr::Load(access) => {
                let array = &self.function.vars[access.var];
                (array.role == Role::Param && array.ty.scalar.is_integer()).then_some(self.elements)
            }
            Expr::Cast(_, a) => self.interval(a),
            Expr::Unary(UnaryOp::Neg, a) => combine(BinaryOp::Sub, (0, 0), self.interval(a)?),
            Expr::Select(_, a, b) => {
                let (a, b) = (self.interval(a)?, self.interval(b)?);
                Some((a.0.min(b.0), a.1.max(b.1)))
            }
            Expr::Binary(BinaryOp::Mod | BinaryOp::Rem, _, b) => {
                Some((0, self.interval(b)?.1.checked_sub(1)?.max(0)))
            }
            Expr::Binary(BinaryOp::BitAnd, _, b) => {
                Some((0, self.interval(b).filter(|b| b.0 >= 0)?.1))
            }
            Expr::Binary(op, a, b) => combine(*op, self.interval(a)?, self.interval(b)?),
            _ => None,
        }
    }
}

/// These operators take their extremes at the corners.
fn combine(op: BinaryOp, a: Interval, b: Interval) -> Option<Interval> {
    let corner = |x: i64, y: i64| match op {
        BinaryOp::Add => x.checked_add(y),
        BinaryOp::Sub => x.checked_sub(y),
        BinaryOp::Mul => x.checked_mul(y),
        BinaryOp::Min => Some(x.min(y)),
        BinaryOp::Max => Some(x.max(y)),
        BinaryOp::Shr => x.checked_shr(y.try_into().ok()?),
        BinaryOp::Shl => x.checked_mul(2_i64.checked_pow(y.try_into().ok()?)?),
        BinaryOp::Div if y > 0 => Some(x / y),
        BinaryOp::FloorDiv if y > 0 => Some(x.div_euclid(y)),
        BinaryOp::CeilDiv if y > 0 => Some(-floor_div(-i128::from(x), y.into()) as i64),
        _ => None,
    };
    let corners = [corner(a.0, b.0)?, corner(a.0, b.1)?, corner(a.1, b.0)?, corner(a.1, b.1)?];
    Some((corners.into_iter().min()?, corners.into_iter().max()?))
}

/// Raises each free argument that serves as a stride until distinct subscripts are distinct cells.
/// Says whether it changed any.
pub(super) fn widen_strides(function: &Function, free: &[VarId], scalars: &mut Scalars) -> bool {
    let mut changed = false;
    for param in &function.params {
        let Some(shape @ Shape { layout: Layout::Strided(strides), .. }) = &param.shape else {
            continue;
        };
        let Some(axes) = Reach::new(function, scalars, &(0..=0)).axes(param.var, shape) else {
            continue;
        };
        let knob = |position: usize| free.iter().find(|&&var| strides[position].mentions(var));
        let mut order: Vec<_> = (0..axes.len()).rev().collect();
        order.sort_by_key(|&position| knob(position).is_some());
        let mut span = 1_i64;
        for position in order {
            let stride = |scalars: &Scalars| {
                integer(&strides[position], scalars).map_or(0, i64::saturating_abs)
            };
            if let Some(var) = knob(position).filter(|_| stride(scalars) < span) {
                scalars[var] = Value::int(span, scalars[var].scalar);
                changed = true;
            }
            span = span
                .saturating_add(stride(scalars).saturating_mul((axes[position].len - 1).max(0)));
        }
    }
    changed
}
