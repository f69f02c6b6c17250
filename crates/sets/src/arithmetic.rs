//! Rounded division and common divisors on machine words.

/// `a / b` rounded down. Like `/`, it panics when `b` is zero or the quotient does not fit.
pub fn floor_div(a: i64, b: i64) -> i64 {
    a / b - i64::from(a % b != 0 && (a < 0) != (b < 0))
}

/// `a / b` rounded up. Like `/`, it panics when `b` is zero or the quotient does not fit.
pub fn ceil_div(a: i64, b: i64) -> i64 {
    a / b + i64::from(a % b != 0 && (a < 0) == (b < 0))
}

/// The greatest common divisor that fits an `i64`, never negative; `gcd(0, 0)` is 0.
#[inline]
pub fn gcd(a: i64, b: i64) -> i64 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while a > 1 && b > 1 {
        (a, b) = (b, a % b);
    }
    let divisor = if a == 1 || b == 1 { 1 } else { a | b };
    i64::try_from(divisor).unwrap_or(1 << 62)
}

/// The least common multiple, never negative; `None` when it does not fit.
pub fn lcm(a: i64, b: i64) -> Option<i64> {
    (a / gcd(a, b).max(1)).checked_mul(b)?.checked_abs()
}
