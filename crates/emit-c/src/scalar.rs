//! Scalar expressions.

use lxopt_ir::{BinaryOp, Expr, MathFn, Scalar, Type, UnaryOp};

use crate::function::Writer;
use crate::helpers::unsigned;
use crate::text::Text;

/// The exponent, if `expr` is a power of two in every lane.
pub(crate) fn power_of_two(expr: &Expr) -> Option<i64> {
    expr.as_uniform_int()
        .filter(|&value| value > 0 && value.count_ones() == 1)
        .map(|value| value.ilog2().into())
}

/// Whether C may give it the type `int`, although it has 64 bits in the IR.
fn is_narrow(expr: &Expr) -> bool {
    match expr {
        Expr::Int(..) => true,
        Expr::Unary(_, a) => is_narrow(a),
        Expr::Select(_, a, b) => is_narrow(a) && is_narrow(b),
        _ => false,
    }
}

/// Whether C's operator could overflow, so that it has to be done on unsigned integers.
pub(crate) fn wraps(expr: &Expr, scalar: Scalar) -> bool {
    match expr {
        Expr::Binary(BinaryOp::Shl, ..) => true,
        Expr::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, ..)
        | Expr::Unary(UnaryOp::Neg, _) => scalar.is_integer() && scalar != Scalar::Index,
        _ => false,
    }
}

/// Whether data choose between two integers that are cheap and safe to compute, so that a branch would only be mispredicted.
fn is_unpredictable_choice(test: &Expr, arms: [&Expr; 2], ty: Type) -> bool {
    use BinaryOp::{Add, Max, Min, Sub};
    let is_cheap = |node: &Expr| {
        matches!(node, Expr::Int(..) | Expr::Var(_) | Expr::Binary(Add | Sub | Min | Max, ..))
    };
    !ty.is_vector()
        && ty.scalar.is_integer()
        && ty.scalar != Scalar::Index
        && test.has_load()
        && arms.iter().any(|arm| arm.depth() > 1)
        && arms.iter().all(|arm| arm.depth() <= 4 && !arm.any(&|node| !is_cheap(node)))
}

fn integer_literal(value: i64, scalar: Scalar) -> Text {
    match scalar {
        Scalar::U32 => Text::primary(format!("{value}u")),
        Scalar::U64 => Text::primary(format!("{}ull", value as u64)),
        _ if value == i64::MIN || value == i32::MIN.into() => {
            Text::primary(format!("({} - 1)", value + 1))
        }
        _ => Text::number(value.to_string()),
    }
}

/// Rust prints the shortest digits that read back as the same number.
fn float_literal(value: f64, scalar: Scalar) -> Text {
    let suffix = if scalar == Scalar::F32 { "f" } else { "" };
    Text::number(match scalar {
        _ if value.is_nan() => format!("__builtin_nan{suffix}(\"\")"),
        _ if value.is_infinite() => {
            format!("{}__builtin_inf{suffix}()", if value < 0.0 { "-" } else { "" })
        }
        Scalar::F32 => format!("{:?}f", value as f32),
        _ => format!("{value:?}"),
    })
}

impl Writer<'_> {
    pub fn type_of(&self, expr: &Expr) -> Type {
        self.facts.function.type_of(expr)
    }

    /// Any expression but a vector of `bool`.
    pub fn expr(&self, expr: &Expr) -> Text {
        let ty = self.type_of(expr);
        if wraps(expr, ty.scalar) && !self.cannot_overflow(expr) {
            // Narrower scalars would be promoted to `int`.
            let bytes = if ty.is_vector() { ty.scalar.bytes() } else { ty.scalar.bytes().max(4) };
            let wide = unsigned(bytes).times(ty.lanes);
            return self.reinterpret(self.wrapping(expr, ty, wide), wide, ty);
        }
        match expr {
            Expr::Var(var) => self.variable(*var),
            Expr::Select(test, a, b) if is_unpredictable_choice(test, [a, b], ty) => {
                let operands = [test, a, b].map(|operand| self.expr(operand));
                Text::call(self.unit.choice_helper(ty.scalar), operands)
            }
            Expr::Select(test, a, b) if !self.type_of(test).is_vector() => {
                self.expr(test).choose(self.expr(a), self.expr(b))
            }
            _ if ty.is_vector() => self.vector(expr, ty),
            _ => self.scalar(expr, ty.scalar),
        }
    }

    /// Whether it is one `int` operation on promoted values. Compilers know widening instructions only in that spelling.
    fn cannot_overflow(&self, expr: &Expr) -> bool {
        let is_promoted = |operand: &Expr| matches!(operand, Expr::Cast(Scalar::I32, small) if matches!(self.type_of(small), Type { scalar: Scalar::I8 | Scalar::U8 | Scalar::I16, lanes: 1 }));
        matches!(expr, Expr::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, a, b) if is_promoted(a) && is_promoted(b))
    }

    pub fn reinterpret(&self, text: Text, from: Type, to: Type) -> Text {
        let name = self.unit.value_type(to);
        if self.unit.value_type(from) == name { text } else { text.cast(name) }
    }

    /// `expr`, of type `ty`, computed in the unsigned type `wide`.
    fn wrapping(&self, expr: &Expr, ty: Type, wide: Type) -> Text {
        match expr {
            Expr::Binary(op, a, b) if wraps(expr, ty.scalar) && !self.cannot_overflow(expr) => {
                let right =
                    if *op == BinaryOp::Shl { self.expr(b) } else { self.wrapping(b, ty, wide) };
                let right = if *op == BinaryOp::Shl && ty.is_vector() {
                    self.reinterpret(right, ty, wide)
                } else {
                    right
                };
                self.wrapping(a, ty, wide).infix(op.symbol(), right)
            }
            Expr::Unary(_, a) if wraps(expr, ty.scalar) => self.wrapping(a, ty, wide).prefix("-"),
            Expr::Int(value, _) if wide.scalar == Scalar::U32 => {
                integer_literal(wide.scalar.wrap(*value), wide.scalar)
            }
            _ => self.reinterpret(self.expr(expr), ty, wide),
        }
    }

    fn scalar(&self, expr: &Expr, scalar: Scalar) -> Text {
        let list = |arguments: &[Expr]| arguments.iter().map(|a| self.expr(a)).collect::<Vec<_>>();
        match expr {
            Expr::Int(value, _) => integer_literal(*value, scalar),
            Expr::Float(bits, _) => float_literal(f64::from_bits(*bits), scalar),
            Expr::Rank => Text::primary("$all.$rank").cast(self.unit.scalar_type(scalar)),
            Expr::Ranks => Text::primary("$all.$count").cast(self.unit.scalar_type(scalar)),
            Expr::Load(access) => self.element(access),
            Expr::Address(access) => self.address(access),
            Expr::Unary(UnaryOp::Neg, a) => self.expr(a).prefix("-"),
            Expr::Unary(UnaryOp::Not, a) => self.expr(a).prefix("!"),
            Expr::Unary(UnaryOp::Complement, a) if scalar.bytes() < 4 => {
                self.expr(a).prefix("~").cast(self.unit.scalar_type(scalar))
            }
            Expr::Unary(UnaryOp::Complement, a) => self.expr(a).prefix("~"),
            Expr::Binary(BinaryOp::Or, ..) if let Some(any) = self.any_lane(expr) => any,
            Expr::Binary(op, a, b) => self.binary(*op, a, b),
            Expr::Cast(Scalar::Bool, a) => self.expr(a).infix("!=", Text::primary("0")),
            Expr::Cast(_, a) => self.expr(a).cast(self.unit.scalar_type(scalar)),
            Expr::Math(MathFn::Abs, arguments) if self.cannot_overflow(&arguments[0]) => {
                Text::call("__builtin_abs", list(arguments))
            }
            Expr::Math(MathFn::Sqrt, arguments) => {
                Text::call(self.unit.scalar_sqrt(scalar), list(arguments))
            }
            Expr::Math(function @ (MathFn::Fmin | MathFn::Fmax), arguments) => {
                Text::call(self.unit.scalar_extreme(*function, scalar), list(arguments))
            }
            Expr::Math(function, arguments) => {
                Text::call(self.unit.math_helper(*function, scalar), list(arguments))
            }
            Expr::Call(name, _, arguments) => Text::call(self.unit.callee(name), list(arguments)),
            Expr::Lane(vector, lane) if scalar == Scalar::Bool => self
                .mask(vector, self.facts.mask_width(vector))
                .element(lane)
                .infix("!=", Text::primary("0")),
            Expr::Lane(vector, lane) => self.expr(vector).element(lane),
            _ => unreachable!("{expr:?} is a vector or has been replaced"),
        }
    }

    /// An operator that cannot wrap, on scalars or on vectors of numbers.
    pub fn binary(&self, op: BinaryOp, a: &Expr, b: &Expr) -> Text {
        use BinaryOp::*;
        let ty = self.type_of(b);
        let exponent = power_of_two(b).filter(|_| matches!(op, FloorDiv | Mod));
        let is_plain = match op {
            Div | Rem => {
                !ty.scalar.is_integer()
                    || ty.scalar.is_unsigned()
                    || b.as_uniform_int().is_some_and(|b| b != -1)
            }
            Min | Max | FloorDiv | CeilDiv | Mod => false,
            _ => true,
        };
        if !is_plain && exponent.is_none() {
            let helper = if ty.is_vector() {
                self.unit.vector_binary(op, ty)
            } else {
                self.unit.binary_helper(op, ty.scalar)
            };
            return Text::call(helper, [self.expr(a), self.expr(b)]);
        }
        let mut left = self.expr(a);
        let is_wide = ty.scalar.is_integer() && ty.scalar.bytes() == 8 && !op.is_comparison();
        if is_wide && !ty.is_vector() && is_narrow(a) && (op == Shr || is_narrow(b)) {
            left = left.cast(self.unit.scalar_type(ty.scalar));
        }
        let literal = |value| self.expr(&Expr::Int(value, ty.scalar).splat(ty.lanes));
        match exponent {
            Some(exponent) if op == Mod => left.infix("&", literal((1 << exponent) - 1)),
            Some(exponent) => left.infix(">>", literal(exponent)),
            None => left.infix(op.symbol(), self.expr(b)),
        }
    }
}
