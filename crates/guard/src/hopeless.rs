//! Spots accesses for which a test could be written but would hardly ever hold. Saying so lets a front
//! end cut the function in two, where a test that fails would leave all of it slow without a word.

use itertools::Itertools;
use lxopt_ir::{Expr, Range, Span};

use crate::footprint::{Footprint, Reference};
use crate::interval::Bounder;
use crate::program::at_most;
use crate::simplified;

/// The bounds of one subscript of a reference, for each piece of its domain.
fn ends(reference: &Reference, dim: usize, bounder: &mut Bounder) -> Vec<[Expr; 2]> {
    let Reference { access, domain, .. } = reference;
    let pieces = domain.points.pieces().iter();
    pieces
        .filter_map(|piece| {
            bounder.interval(&access.subscripts[dim], &domain.iterators, piece).ends()
        })
        .collect()
}

/// A statement that leaves `range` in one dimension whenever it runs.
pub(crate) fn leaves_extent(
    footprint: &Footprint,
    dim: usize,
    range: &Range,
    bounder: &mut Bounder,
) -> Option<Span> {
    let leaves = |reference: &&Reference| {
        let is_outside = |[least, most]: [Expr; 2]| {
            [at_most(range.start.clone(), least), at_most(most + 1, range.past_end())]
                .contains(&Expr::bool(false))
        };
        let is_affine = bounder
            .reader
            .translate(&reference.domain.iterators, |translator| {
                translator.aff(&reference.access.subscripts[dim])
            })
            .is_some();
        is_affine
            && reference.domain.is_exact
            && ends(reference, dim, bounder).into_iter().any(is_outside)
    };
    footprint.references.iter().find(leaves).map(|reference| reference.span)
}

/// A statement that sees a flattened array in another shape than the recovered one, as `a[k]` for `k < n*n`
/// does next to `a[i*n + j]`, or `a[j*m + i]`.
pub(crate) fn other_shape(
    footprint: &Footprint,
    strides: &[Expr],
    bounder: &mut Bounder,
) -> Option<Span> {
    let last = strides.len() - 1;
    let symbolic = strides.iter().positions(|stride| stride.as_int().is_none()).collect_vec();
    let uses =
        |reference: &Reference, dim: usize| reference.access.subscripts[dim].as_int().is_none();
    let (whole, partial): (Vec<_>, Vec<_>) = footprint
        .references
        .iter()
        .partition(|reference| symbolic.iter().all(|&dim| uses(reference, dim)));
    if whole.is_empty() {
        return partial.last().map(|reference| reference.span);
    }
    // A loop over one row is bounded by the sizes that bound the rows elsewhere.
    let mut row_sizes =
        whole.iter().flat_map(|reference| ends(reference, last, bounder)).flatten().collect_vec();
    row_sizes.extend(last.checked_sub(1).map(|before| strides[before].clone()));
    let is_foreign = |end: &Expr| {
        let is_product = |node: &Expr| matches!(node, Expr::Binary(lxopt_ir::BinaryOp::Mul, a, b) if a.as_int().or(b.as_int()).is_none());
        let is_other_size = |node: &Expr| {
            node.named_var().is_some_and(|var| !row_sizes.iter().any(|size| size.mentions(var)))
        };
        simplified(end).any(&|node| is_product(node) || is_other_size(node))
    };
    let mut flat =
        partial.into_iter().filter(|reference| (0..last).all(|dim| !uses(reference, dim)));
    let is_longer = |reference: &&Reference| {
        ends(reference, last, bounder).into_iter().any(|[least, most]| is_foreign(&(most - least)))
    };
    flat.find(is_longer).map(|reference| reference.span)
}
