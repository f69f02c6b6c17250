//! Compares the results of two runs.

use std::fmt;

use lxopt_ir::Scalar;

use super::array::visit_cells;
use super::{Argument, Arguments, Array};
use crate::Value;

/// How far floats may differ. Integers never may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// Not in one bit, a NaN's sign and payload aside.
    Exact,
    /// By [`Tolerance::DOUBLE`] or [`Tolerance::SINGLE`] times the larger of the expected value and the
    /// median magnitude in its array. The second allows for cancellation.
    Rounding,
}

impl Tolerance {
    /// The relative error allowed in an `f64`.
    pub const DOUBLE: f64 = 1e-9;
    /// The relative error allowed in an `f32`.
    pub const SINGLE: f64 = 1e-3;
}

/// The first element in which two runs differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Its name, such as `A[2, 3]`.
    pub element: String,
    /// What the reference left there.
    pub expected: Value,
    /// What the other run left there.
    pub found: Value,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is {}, but should be {}", self.element, self.found, self.expected)
    }
}

impl Arguments {
    /// The first element that is not as in `expected`. Both must stem from the same arguments.
    pub fn difference(&self, expected: &Self, tolerance: Tolerance) -> Option<Difference> {
        self.0.iter().zip(expected.0.values()).find_map(|((name, found), expected)| {
            match (found, expected) {
                (Argument::Array(found), Argument::Array(expected)) => {
                    compare(name, found, expected, tolerance)
                }
                _ => None,
            }
        })
    }
}

/// `A[2, 3]`.
pub(crate) fn element_name(array: &str, subscripts: &[i64]) -> String {
    format!("{array}{subscripts:?}")
}

fn compare(
    name: &str,
    found: &Array,
    expected: &Array,
    tolerance: Tolerance,
) -> Option<Difference> {
    if found.bytes() == expected.bytes() {
        return None;
    }
    let scale = (tolerance == Tolerance::Rounding).then(|| median_magnitude(expected));
    let mut first = None;
    visit_cells(&expected.axes, expected.first, &mut |subscripts, cell| {
        let (found, expected) = (found.value(cell), expected.value(cell));
        if first.is_none() && !agree(found, expected, scale) {
            first = Some(Difference { element: element_name(name, subscripts), expected, found });
        }
    });
    first
}

fn median_magnitude(array: &Array) -> f64 {
    let values = array.values().into_iter().map(|value| value.to_f64().abs());
    let mut finite: Vec<_> = values.filter(|value| value.is_finite()).collect();
    let middle = finite.len() / 2;
    if finite.is_empty() { 0.0 } else { *finite.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

fn agree(found: Value, expected: Value, scale: Option<f64>) -> bool {
    if found == expected || !expected.scalar.is_float() {
        return found == expected;
    }
    let relative =
        if expected.scalar == Scalar::F32 { Tolerance::SINGLE } else { Tolerance::DOUBLE };
    let (found, expected) = (found.to_f64(), expected.to_f64());
    let is_near = |scale: f64| (found - expected).abs() <= relative * scale.max(expected.abs());
    found.is_nan() && expected.is_nan() || expected.is_finite() && scale.is_some_and(is_near)
}
