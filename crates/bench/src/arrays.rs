//! The arrays that a kernel leaves, and their comparison with the reference.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

/// A result. Every value of the element types in use is exactly an `f64`.
#[derive(Debug)]
pub struct Array {
    element: Element,
    values: Vec<f64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Element {
    Integer,
    F32,
    F64,
}

/// Reads what `bench/main.c` writes.
pub fn from_doubles(bytes: &[u8]) -> Result<Vec<Array>> {
    let mut words = bytes.as_chunks().0.iter().map(|word| f64::from_ne_bytes(*word));
    let mut arrays = Vec::new();
    while let Some((size, count)) = words.next_tuple() {
        let element = match size as u8 {
            0 => Element::Integer,
            4 => Element::F32,
            _ => Element::F64,
        };
        let values = words.by_ref().take(count as usize).collect_vec();
        // An overflow would make every variant agree, and time the wrong arithmetic.
        ensure!(values.iter().all(|value| value.is_finite()), "a result is not finite");
        arrays.push(Array { element, values });
    }
    Ok(arrays)
}

/// Reads the dump of a PolyBench program.
pub fn from_dump(text: &str, element: Element) -> Result<Vec<Array>> {
    let array = |part: &str| {
        let (body, _) = part.split_once("end   dump").context("a dump is cut short")?;
        // Some kernels print the first value right after the name.
        let body = body.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_');
        Ok(Array { element, values: body.split_whitespace().map(str::parse).try_collect()? })
    };
    text.split("begin dump: ").skip(1).map(array).collect()
}

/// Requires the same bits if `exact`, a NaN's aside. Otherwise floats may differ by a small part
/// of the typical magnitude in their array, or of their own if that is larger.
pub fn compare(found: &[Array], reference: &[Array], exact: bool) -> Result<()> {
    let lengths = |arrays: &[Array]| arrays.iter().map(|array| array.values.len()).collect_vec();
    ensure!(
        lengths(found) == lengths(reference),
        "the results have other sizes than the reference's"
    );
    for (position, (found, reference)) in found.iter().zip(reference).enumerate() {
        let tolerance = match reference.element {
            Element::F32 if !exact => 1e-3,
            Element::F64 if !exact => 1e-9,
            _ => 0.0,
        };
        let finite = reference.values.iter().filter(|value| value.is_finite());
        let typical = finite.map(|value| value.abs()).sum::<f64>() / reference.values.len() as f64;
        for (cell, (found, wanted)) in found.values.iter().zip(&reference.values).enumerate() {
            let is_same =
                found.to_bits() == wanted.to_bits() || (found.is_nan() && wanted.is_nan());
            ensure!(
                is_same || (found - wanted).abs() < tolerance * typical.max(wanted.abs()),
                "cell {cell} of result {position} is {found:?}, not {wanted:?}"
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees(found: &str, wanted: &str, element: Element, exact: bool) -> bool {
        let read =
            |values| from_dump(&format!("begin dump: x{values}\nend   dump: x"), element).unwrap();
        compare(&read(found), &read(wanted), exact).is_ok()
    }

    #[test]
    fn rounding_passes_only_for_floats_under_contraction() {
        assert!(agrees("1.0000000000001 2", "1 2", Element::F64, false));
        assert!(!agrees("1.0000000000001 2", "1 2", Element::F64, true));
        assert!(!agrees("1.00001 2", "1 2", Element::F64, false));
        assert!(!agrees("1000000001", "1000000000", Element::Integer, false));
        assert!(!agrees("-0", "0", Element::F64, true));
    }

    #[test]
    fn missing_and_undefined_values_never_pass() {
        assert!(!agrees("1", "1 2", Element::F64, false));
        assert!(!agrees("1 nan", "1 2", Element::F32, false));
        assert!(!agrees("1 2", "1 inf", Element::F32, false));
        assert!(agrees("1 -nan", "1 nan", Element::F32, true));
    }
}
