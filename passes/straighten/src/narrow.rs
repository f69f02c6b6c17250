//! `--narrow`: integer arithmetic in the fewest bits that give the same result.
//!
//! C widens every `char` to `int`, so a vector would hold a quarter as many. The low bits of a sum or a product depend
//! only on the low bits of its operands. A comparison, an extremum or a right shift needs whole values, which fit if
//! their interval does: in `u8(i32(a) + i32(b) >> 1)` the sum is at most 510, so 16 bits will do.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use itertools::Itertools;
use lxopt_ir::{
    BinaryOp, Block, Decl, Expr, Function, If, MathFn, Role, Scalar, Stmt, StmtKind, UnaryOp, VarId,
};
use lxopt_pass::{Context, Options, PassInfo, PassResult};
use lxopt_poly::{Scope, name_extrema};

use crate::rewrite_bodies;

/// `--narrow`.
pub const NARROW: PassInfo = PassInfo {
    name: "narrow",
    summary: "Compute on 8-bit and 16-bit data in 8 or 16 bits, where that is exact",
    description: "Rewrites an innermost loop whose arrays hold small integers, if intervals and the bits that each \
        result needs show that all its arithmetic fits. A vector then holds two or four times as many iterations.",
    options: &[],
    run,
};

type Interval = RangeInclusive<i128>;

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    rewrite_bodies(function, |function, scope, body| {
        [(Scalar::U8, Scalar::I8), (Scalar::U16, Scalar::I16)].into_iter().find_map(
            |(unsigned, signed)| {
                let mut narrower =
                    Narrower { function, scope, unsigned, signed, locals: HashMap::new() };
                let narrow = narrower.block(body)?;
                let bits = narrower.bits();
                // A body that fits as it is must not be tried in a wider type.
                Some((narrow != *body).then(|| {
                    context.remark(body[0].span, format!("the arithmetic fits in {bits} bits"));
                    narrow
                }))
            },
        )?
    })
}

struct Narrower<'a> {
    function: &'a mut Function,
    scope: &'a Scope,
    unsigned: Scalar,
    signed: Scalar,
    /// Each wide local of the body, with the local that holds its low bits, and its interval.
    locals: HashMap<VarId, (VarId, Interval)>,
}

impl Narrower<'_> {
    fn bits(&self) -> i64 {
        8 * self.unsigned.bytes() as i64
    }

    fn scalar_of(&self, expr: &Expr) -> Scalar {
        self.function.type_of(expr).scalar
    }

    fn is_wide(&self, scalar: Scalar) -> bool {
        scalar.is_integer() && scalar != Scalar::Index && scalar.bytes() > self.unsigned.bytes()
    }

    fn block(&mut self, block: &[Stmt]) -> Option<Block> {
        block
            .iter()
            .map(|stmt| Some(Stmt { kind: self.kind(&stmt.kind)?, ..stmt.clone() }))
            .collect()
    }

    fn kind(&mut self, kind: &StmtKind) -> Option<StmtKind> {
        Some(match kind {
            StmtKind::Decl(Decl { var, init, .. })
                if self.is_wide(self.function.vars[*var].ty.scalar) =>
            {
                let known = init.as_ref().filter(|_| self.scope.is_constant(*var));
                let interval = self.interval(known.unwrap_or(&(*var).into()));
                let init = init
                    .as_ref()
                    .map(|init| self.low(init, self.bits()).ok_or(()))
                    .transpose()
                    .ok()?;
                let name = self.function.name_of(*var).to_string();
                let narrow = self.function.new_local(name, self.unsigned, None);
                self.locals.insert(*var, (narrow, interval));
                StmtKind::Decl(Decl { var: narrow, shape: None, init })
            }
            StmtKind::Decl(decl) => {
                let init =
                    decl.init.as_ref().map(|init| self.same(init).ok_or(())).transpose().ok()?;
                StmtKind::Decl(Decl { init, ..decl.clone() })
            }
            StmtKind::Assign(assign) => {
                let mut narrow = assign.clone();
                if let Some(&(local, _)) = self.locals.get(&assign.target.var) {
                    (narrow.target.var, narrow.value) =
                        (local, self.low(&assign.value, self.bits())?);
                } else {
                    self.same(&self.function.read(&assign.target))?;
                    narrow.value = self.same(&assign.value)?;
                }
                if narrow != *assign {
                    name_extrema(self.function, &mut narrow);
                }
                StmtKind::Assign(narrow)
            }
            StmtKind::If(branch) => StmtKind::If(If {
                test: self.same(&branch.test)?,
                then: self.block(&branch.then)?,
                otherwise: self.block(&branch.otherwise)?,
            }),
            _ => return None,
        })
    }

    /// An expression with the type and the value of `expr`, and no wide part.
    fn same(&self, expr: &Expr) -> Option<Expr> {
        let ty = self.function.type_of(expr);
        if ty.is_vector() || ty.scalar.is_float() || self.is_wide(ty.scalar) {
            return None;
        }
        match expr {
            Expr::Load(_) => self.names_no_local(expr).then(|| expr.clone()),
            _ if ty.scalar == Scalar::Index => self.names_no_local(expr).then(|| expr.clone()),
            Expr::Cast(to, wide) if to.is_integer() && self.is_wide(self.scalar_of(wide)) => {
                Some(self.retyped(self.low(wide, 8 * to.bytes() as i64)?, *to))
            }
            Expr::Binary(op, left, right) if self.is_wide(self.scalar_of(left)) => {
                let [left, right] = self.whole([left, right])?;
                Some(Expr::binary(*op, left, right))
            }
            _ => {
                let mut copy = expr.clone();
                for operand in copy.operands_mut() {
                    *operand = self.same(operand)?;
                }
                Some(copy)
            }
        }
    }

    fn names_no_local(&self, expr: &Expr) -> bool {
        !expr.any(&|node| node.named_var().is_some_and(|var| self.locals.contains_key(&var)))
    }

    /// A narrow unsigned value whose lowest `needed` bits are those of the wide `expr`.
    fn low(&self, expr: &Expr, needed: i64) -> Option<Expr> {
        use BinaryOp::{Add, BitAnd, BitOr, BitXor, Max, Min, Mul, Shl, Shr, Sub};
        let low = |operand| self.low(operand, needed);
        let count = |by: &Expr| by.as_int().filter(|by| (0..self.bits()).contains(by));
        let narrow = match expr {
            Expr::Int(..) => expr.clone(),
            Expr::Var(var) if let Some((local, _)) = self.locals.get(var) => (*local).into(),
            // All lanes share these.
            Expr::Var(var) if self.function.vars[*var].role == Role::Param => expr.clone(),
            Expr::Load(place) if place.subscripts.iter().all(|own| own.as_int().is_some()) => {
                expr.clone()
            }
            Expr::Cast(_, inner) if self.is_wide(self.scalar_of(inner)) => low(inner)?,
            Expr::Cast(_, inner) if self.scalar_of(inner) != Scalar::Index => self.same(inner)?,
            Expr::Unary(op @ (UnaryOp::Neg | UnaryOp::Complement), a) => Expr::unary(*op, low(a)?),
            Expr::Binary(op @ (Add | Sub | Mul | BitAnd | BitOr | BitXor), a, b) => {
                Expr::binary(*op, low(a)?, low(b)?)
            }
            Expr::Binary(Shl, a, by) => {
                Expr::binary(Shl, low(a)?, Expr::Int(count(by)?, self.unsigned))
            }
            Expr::Binary(Shr, a, by) if needed + count(by)? <= self.bits() => {
                Expr::binary(Shr, self.low(a, needed + count(by)?)?, low(by)?)
            }
            Expr::Binary(op @ (Shr | Min | Max), a, b) if *op != Shr || count(b).is_some() => {
                let [a, b] = self.whole([a, b])?;
                Expr::binary(*op, a, b)
            }
            Expr::Binary(op, a, by) if op.is_division() && by.as_int() > Some(0) => {
                let [a, by] = self.whole([a, by])?;
                Expr::binary(*op, a, by)
            }
            Expr::Math(MathFn::Abs, operands) if fits(&self.interval(expr), self.signed) => {
                Expr::Math(
                    MathFn::Abs,
                    vec![self.retyped(self.low(&operands[0], self.bits())?, self.signed)],
                )
            }
            Expr::Select(test, a, b) => Expr::select(self.same(test)?, low(a)?, low(b)?),
            _ => return None,
        };
        Some(self.retyped(narrow, self.unsigned))
    }

    /// Both values in one narrow type that holds all that they can be.
    fn whole(&self, operands: [&Expr; 2]) -> Option<[Expr; 2]> {
        let intervals = operands.map(|operand| self.interval(operand));
        let scalar = [self.signed, self.unsigned]
            .into_iter()
            .find(|&scalar| intervals.iter().all(|own| fits(own, scalar)))?;
        let [a, b] = operands.map(|own| Some(self.retyped(self.low(own, self.bits())?, scalar)));
        Some([a?, b?])
    }

    fn retyped(&self, expr: Expr, to: Scalar) -> Expr {
        match expr {
            _ if self.scalar_of(&expr) == to => expr,
            Expr::Int(value, _) => Expr::Int(to.wrap(value), to),
            // The bits that a second conversion keeps are among those that the first one did.
            Expr::Cast(via, inner)
                if via.is_integer()
                    && via.bytes() >= to.bytes()
                    && self.scalar_of(&inner).is_integer() =>
            {
                self.retyped(*inner, to)
            }
            _ => expr.cast(to),
        }
    }

    /// The values that the integer `expr` can have.
    fn interval(&self, expr: &Expr) -> Interval {
        let scalar = self.scalar_of(expr);
        self.unwrapped(expr).filter(|own| fits(own, scalar)).unwrap_or(range_of(scalar))
    }

    fn unwrapped(&self, expr: &Expr) -> Option<Interval> {
        let hull =
            |values: &[i128]| values.iter().copied().minmax().into_option().map(|(a, b)| a..=b);
        let ends = |operand| self.interval(operand).into_inner();
        match expr {
            Expr::Int(value, scalar) => hull(&[scalar.widen(*value)]),
            Expr::Var(var) => self.locals.get(var).map(|own| own.1.clone()),
            Expr::Cast(_, inner) if !self.scalar_of(inner).is_float() => Some(self.interval(inner)),
            Expr::Unary(UnaryOp::Neg, a) => hull(&<[_; 2]>::from(ends(a)).map(|end| -end)),
            Expr::Math(MathFn::Abs, operands) => {
                let (least, most) = ends(&operands[0]);
                hull(&[0, least.abs(), most.abs()])
            }
            Expr::Select(_, a, b) => hull(&[<[_; 2]>::from(ends(a)), ends(b).into()].concat()),
            Expr::Binary(op, a, b) => {
                let (a, b) = (ends(a), ends(b));
                let is_count = b.0 >= 0 && b.1 < 32;
                // Each of these is monotonic in either operand, so its extremes are at the corners.
                let at = |(x, y): (i128, i128)| match op {
                    BinaryOp::Add => Some(x + y),
                    BinaryOp::Sub => Some(x - y),
                    BinaryOp::Mul => x.checked_mul(y),
                    BinaryOp::Min => Some(x.min(y)),
                    BinaryOp::Max => Some(x.max(y)),
                    BinaryOp::Div if b.0 > 0 => Some(x / y),
                    BinaryOp::Shl if is_count => Some(x << y),
                    BinaryOp::Shr if is_count => Some(x >> y),
                    _ => None,
                };
                match op {
                    BinaryOp::BitAnd if b.0 >= 0 => Some(0..=b.1),
                    _ => hull(
                        &[(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)]
                            .into_iter()
                            .map(at)
                            .collect::<Option<Vec<_>>>()?,
                    ),
                }
            }
            _ => None,
        }
    }
}

fn range_of(scalar: Scalar) -> Interval {
    let bits = 8 * scalar.bytes();
    match scalar {
        Scalar::Bool => 0..=1,
        _ if scalar.is_unsigned() => 0..=(1 << bits) - 1,
        _ => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
    }
}

fn fits(interval: &Interval, scalar: Scalar) -> bool {
    let range = range_of(scalar);
    range.contains(interval.start()) && range.contains(interval.end())
}
