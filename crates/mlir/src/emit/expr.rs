//! Expressions.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Expr, MathFn, Scalar, Type, UnaryOp};
use melior::ir::ValueLike;

use super::{Emitter, types};
use crate::builder::{Op, Val};

/// The predicate of `arith.cmpf` that tests for a NaN.
pub(super) const UNORDERED: u8 = 14;

impl<'c> Emitter<'_, 'c> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Val<'c> {
        let ty = self.function.type_of(expr);
        if let Some(literal) = literal(expr) {
            return self.b.constant(&literal, &types::of(ty));
        }
        let op = match expr {
            Expr::Int(..) | Expr::Float(..) => unreachable!("literals are constants"),
            Expr::Var(var) => return self.values[var],
            Expr::Load(access) => return self.load(access),
            Expr::Address(access) => return self.address(access),
            Expr::Threads => return self.thread_count(),
            Expr::Rank | Expr::Ranks => unreachable!("functions over ranks are refused"),
            Expr::Unary(op, operand) => return self.unary(*op, operand, ty),
            Expr::Binary(op, left, right) => return self.binary(*op, left, right),
            Expr::Select(test, a, b) => return self.choice(test, a, b),
            Expr::Math(function, arguments) => return self.math(*function, arguments, ty),
            Expr::Call(name, result, arguments) => {
                return self.call_extern(name, *result, arguments);
            }
            Expr::Cast(scalar, operand) => {
                let value = self.expr(operand);
                return self.convert(value, self.function.type_of(operand), *scalar);
            }
            Expr::Lane(vector, lane) => {
                let vector = self.expr(vector);
                return self.lane(vector, *lane, ty.scalar);
            }
            Expr::Splat(_, operand) => Op::new("vector.broadcast", &[self.expr(operand)]),
            Expr::Vector(lanes) => Op::new("vector.from_elements", &self.exprs(lanes)),
            Expr::Shuffle(a, b, picks) => Op::new("vector.shuffle", &[self.expr(a), self.expr(b)])
                .attr("mask", format!("array<i64: {}>", picks.iter().join(", "))),
        };
        self.b.pure(op, &types::of(ty))
    }

    pub(super) fn exprs(&mut self, exprs: &[Expr]) -> Vec<Val<'c>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// `value` in every lane of an integer or `bool` type.
    pub(super) fn integer(&mut self, value: i64, ty: Type) -> Val<'c> {
        self.expr(&Expr::Int(ty.scalar.wrap(value), ty.scalar).splat(ty.lanes))
    }

    /// An operation of `arith` that gives a `ty`.
    pub(super) fn arith(&mut self, name: &str, operands: &[Val<'c>], ty: Type) -> Val<'c> {
        self.b.pure(Op::new(format!("arith.{name}"), operands), &types::of(ty))
    }

    pub(super) fn lane(&mut self, vector: Val<'c>, lane: usize, scalar: Scalar) -> Val<'c> {
        let op = Op::new("vector.extract", &[vector])
            .attr("static_position", format!("array<i64: {lane}>"));
        self.b.pure(op, &types::of(scalar))
    }

    /// `op` on two values of type `ty`.
    pub(super) fn apply(&mut self, op: BinaryOp, a: Val<'c>, b: Val<'c>, ty: Type) -> Val<'c> {
        if op.is_comparison() {
            return self.compare(predicate(op, ty.scalar), a, b, ty);
        }
        let name = match op {
            _ if !ty.scalar.is_float() => return self.apply_integer(op, a, b, ty),
            BinaryOp::Add => "addf",
            BinaryOp::Sub => "subf",
            BinaryOp::Mul => "mulf",
            BinaryOp::Div => "divf",
            _ => {
                let order = if op == BinaryOp::Min { BinaryOp::Lt } else { BinaryOp::Gt };
                let b_wins = self.apply(order, b, a, ty);
                return self.arith("select", &[b_wins, b, a], ty);
            }
        };
        self.arith(name, &[a, b], ty)
    }

    pub(super) fn compare(&mut self, predicate: u8, a: Val<'c>, b: Val<'c>, ty: Type) -> Val<'c> {
        let name = if ty.scalar.is_float() { "arith.cmpf" } else { "arith.cmpi" };
        let op = Op::new(name, &[a, b]).attr("predicate", predicate.to_string());
        self.b.pure(op, &types::of(Scalar::Bool.times(ty.lanes)))
    }

    /// C's conversion of a value of type `from`.
    pub(super) fn convert(&mut self, value: Val<'c>, from: Type, to: Scalar) -> Val<'c> {
        let (source, target) = (from.scalar, to.times(from.lanes));
        let is_unsigned = source.is_unsigned() || source == Scalar::Bool;
        let name = match (source, to) {
            _ if types::of(source) == types::of(to) => return value,
            (_, Scalar::Bool) => {
                let zero = self.expr(&Expr::zero(from));
                return self.apply(BinaryOp::Ne, value, zero, from);
            }
            (Scalar::F32, Scalar::F64) => "extf",
            (Scalar::F64, Scalar::F32) => "truncf",
            (Scalar::Index, _) | (_, Scalar::Index) if source.is_float() || to.is_float() => {
                let word = self.convert(value, from, Scalar::I64);
                return self.convert(word, Scalar::I64.times(from.lanes), to);
            }
            (_, Scalar::Index) if is_unsigned => "index_castui",
            (Scalar::Index, _) | (_, Scalar::Index) => "index_cast",
            _ if source.is_float() && to.is_unsigned() => "fptoui",
            _ if source.is_float() => "fptosi",
            _ if to.is_float() && is_unsigned => "uitofp",
            _ if to.is_float() => "sitofp",
            _ if to.bytes() < source.bytes() => "trunci",
            _ if is_unsigned => "extui",
            _ => "extsi",
        };
        self.arith(name, &[value], target)
    }

    fn unary(&mut self, op: UnaryOp, operand: &Expr, ty: Type) -> Val<'c> {
        let value = self.expr(operand);
        if ty.scalar.is_float() {
            return self.arith("negf", &[value], ty);
        }
        let (op, left) =
            if op == UnaryOp::Neg { (BinaryOp::Sub, 0) } else { (BinaryOp::BitXor, -1) };
        let left = self.integer(left, ty);
        self.apply(op, left, value, ty)
    }

    fn binary(&mut self, op: BinaryOp, left: &Expr, right: &Expr) -> Val<'c> {
        let ty = self.function.type_of(right);
        match op {
            BinaryOp::And if !ty.is_vector() => self.choice(left, right, &Expr::bool(false)),
            BinaryOp::Or if !ty.is_vector() => self.choice(left, &Expr::bool(true), right),
            _ if op.is_division() && !ty.scalar.is_float() => self.division(op, left, right, ty),
            _ => {
                let (a, b) = (self.expr(left), self.expr(right));
                self.apply(op, a, b, ty)
            }
        }
    }

    /// `test ? a : b`, with a branch if an arm is not safe to evaluate when it is not chosen.
    fn choice(&mut self, test: &Expr, a: &Expr, b: &Expr) -> Val<'c> {
        let chosen = self.expr(test);
        let is_vector = self.function.type_of(test).is_vector();
        if is_vector || self.is_speculatable(a) && self.is_speculatable(b) {
            let (first, second) = (self.expr(a), self.expr(b));
            let ty = first.r#type().to_string();
            return self.b.pure(Op::new("arith.select", &[chosen, first, second]), &ty);
        }
        let mut op = Op::new("scf.if", &[chosen]);
        for arm in [a, b] {
            self.b.open(&[]);
            let value = self.expr(arm);
            op = op.region(self.b.close("scf.yield", &[value]));
        }
        self.b.value(op, &types::of(self.function.type_of(a)))
    }

    /// Whether evaluating `expr` needlessly is harmless and cheap.
    pub(super) fn is_speculatable(&self, expr: &Expr) -> bool {
        !expr.any(&|node| match node {
            Expr::Load(_) | Expr::Address(_) | Expr::Call(..) => true,
            Expr::Math(function, _) => !matches!(function, MathFn::Abs | MathFn::Fma),
            Expr::Binary(op, _, divisor) if op.is_division() => {
                !self.function.type_of(divisor).scalar.is_float() && divisor.as_int() < Some(1)
            }
            _ => false,
        })
    }
}

/// The attribute for a literal, or a vector of them, without its type.
fn literal(expr: &Expr) -> Option<String> {
    Some(match expr {
        Expr::Int(value, Scalar::U64) => (*value as u64).to_string(),
        Expr::Int(value, _) => value.to_string(),
        Expr::Float(bits, Scalar::F32) => {
            format!("{:#010x}", (f64::from_bits(*bits) as f32).to_bits())
        }
        Expr::Float(bits, _) => format!("{bits:#018x}"),
        Expr::Splat(_, lane) => format!("dense<{}>", literal(lane)?),
        Expr::Vector(lanes) => {
            format!(
                "dense<[{}]>",
                lanes.iter().map(literal).collect::<Option<Vec<_>>>()?.join(", ")
            )
        }
        _ => return None,
    })
}

/// The number of a comparison in `arith.cmpi` or `arith.cmpf`. Only `!=` holds for a NaN.
pub(crate) fn predicate(op: BinaryOp, scalar: Scalar) -> u8 {
    let [signed, unsigned, float] = match op {
        BinaryOp::Eq => [0, 0, 1],
        BinaryOp::Lt => [2, 6, 4],
        BinaryOp::Le => [3, 7, 5],
        BinaryOp::Gt => [4, 8, 2],
        BinaryOp::Ge => [5, 9, 3],
        _ => [1, 1, 13],
    };
    match scalar {
        _ if scalar.is_float() => float,
        _ if scalar.is_unsigned() => unsigned,
        _ => signed,
    }
}
