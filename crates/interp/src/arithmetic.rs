//! The IR's operators on one lane, held as in [`Value::bits`].

use lxopt_ir::{BinaryOp, Scalar, UnaryOp};

use crate::Value;

/// An operation that is an error of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Trap {
    #[error("index arithmetic overflows")]
    Overflow,
    #[error("division by zero")]
    DivisionByZero,
    #[error("the shift count is negative or not less than the width")]
    Shift,
}

pub(crate) fn unary(op: UnaryOp, scalar: Scalar, a: u64) -> Result<u64, Trap> {
    match op {
        UnaryOp::Neg if scalar.is_float() => Ok(a ^ 1 << (8 * scalar.bytes() - 1)),
        UnaryOp::Neg => binary(BinaryOp::Sub, scalar, 0, a),
        UnaryOp::Not => Ok(a ^ 1),
        UnaryOp::Complement => Ok(scalar.wrap(!a as i64) as u64),
    }
}

macro_rules! float_binary {
    ($op:expr, $a:expr, $b:expr) => {{
        let (a, b) = ($a, $b);
        match $op {
            BinaryOp::Add => (a + b).to_bits().into(),
            BinaryOp::Sub => (a - b).to_bits().into(),
            BinaryOp::Mul => (a * b).to_bits().into(),
            BinaryOp::Div => (a / b).to_bits().into(),
            BinaryOp::Min => (if b < a { b } else { a }).to_bits().into(),
            BinaryOp::Max => (if b > a { b } else { a }).to_bits().into(),
            op => compare(op, a, b).into(),
        }
    }};
}

#[inline(always)]
pub(crate) fn binary(op: BinaryOp, scalar: Scalar, a: u64, b: u64) -> Result<u64, Trap> {
    let exact = |result: Option<i64>| result.map(|value| value as u64).ok_or(Trap::Overflow);
    match (scalar, op) {
        (Scalar::F64, _) => Ok(float_binary!(op, f64::from_bits(a), f64::from_bits(b))),
        (Scalar::F32, _) => {
            Ok(float_binary!(op, f32::from_bits(a as u32), f32::from_bits(b as u32)))
        }
        (Scalar::Index, BinaryOp::Add) => exact((a as i64).checked_add(b as i64)),
        (Scalar::Index, BinaryOp::Sub) => exact((a as i64).checked_sub(b as i64)),
        (Scalar::Index, BinaryOp::Mul) => exact((a as i64).checked_mul(b as i64)),
        _ => integer_binary(op, scalar, scalar.widen(a as i64), scalar.widen(b as i64)),
    }
}

fn integer_binary(op: BinaryOp, scalar: Scalar, a: i128, b: i128) -> Result<u64, Trap> {
    use BinaryOp::*;
    let wide = match op {
        _ if op.is_division() && b == 0 => return Err(Trap::DivisionByZero),
        Shl | Shr if !(0..8 * scalar.bytes() as i128).contains(&b) => return Err(Trap::Shift),
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Div => a / b,
        Rem => a % b,
        FloorDiv => floor_div(a, b),
        CeilDiv => -floor_div(-a, b),
        Mod => a.rem_euclid(b),
        Min => a.min(b),
        Max => a.max(b),
        And | BitAnd => a & b,
        Or | BitOr => a | b,
        BitXor => a ^ b,
        Shl => a << b,
        Shr => a >> b,
        Lt | Le | Gt | Ge | Eq | Ne => return Ok(compare(op, a, b).into()),
    };
    if scalar == Scalar::Index && i64::try_from(wide).is_err() {
        return Err(Trap::Overflow);
    }
    Ok(scalar.wrap(wide as i64) as u64)
}

pub(crate) fn floor_div(a: i128, b: i128) -> i128 {
    if b > 0 { a.div_euclid(b) } else { (-a).div_euclid(-b) }
}

#[inline(always)]
fn compare<T: PartialOrd>(op: BinaryOp, a: T, b: T) -> bool {
    match op {
        BinaryOp::Lt => a < b,
        BinaryOp::Le => a <= b,
        BinaryOp::Gt => a > b,
        BinaryOp::Ge => a >= b,
        BinaryOp::Eq => a == b,
        _ => a != b,
    }
}

/// C's conversion. It is undefined for a float whose whole part the integer type cannot hold.
pub(crate) fn convert(value: Value, to: Scalar) -> Option<u64> {
    if !value.scalar.is_float() {
        let wide = value.scalar.widen(value.bits as i64);
        return Some(match to {
            Scalar::F32 => (wide as f32).to_bits().into(),
            Scalar::F64 => (wide as f64).to_bits(),
            _ => to.wrap(wide as i64) as u64,
        });
    }
    let real = value.to_f64();
    match to {
        Scalar::F32 | Scalar::F64 => Some(Value::float(real, to).bits),
        Scalar::Bool => Some((real != 0.0).into()),
        _ => {
            let whole = real as i128;
            (!real.is_nan() && to.widen(to.wrap(whole as i64)) == whole).then_some(whole as u64)
        }
    }
}
