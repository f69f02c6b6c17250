//! Recovers the dimensions of an array that is indexed as `a[i*n + j]`.
//!
//! The factors of the iterators in all of its subscripts are its strides: here `n` and 1. Each subscript
//! is divided by them in turn. Any division names the same address, so a poor guess costs only speed:
//! the guard tests that distinct subscripts are distinct cells.

use indexmap::IndexMap;
use lxopt_ir::{Dim, Expr, Function, Layout, Role, Shape, VarId, for_each_access};

use crate::polynomial::{Atoms, Monomial, Polynomial};

/// A smaller constant factor is more likely a stride within a row than the length of one.
const SHORTEST_CONSTANT_ROW: i64 = 16;
const MOST_DIMENSIONS: usize = 6;

/// Gives dimensions to the one-dimensional arguments other than `flat`, and returns those that got some.
pub(crate) fn recover(function: &mut Function, flat: &[VarId]) -> Vec<VarId> {
    let mut recovered = Vec::new();
    for position in 0..function.params.len() {
        let array = function.params[position].var;
        let is_flat = function.params[position].shape.as_ref().is_some_and(|shape| {
            matches!(&shape.dims[..], [dim] if dim.origin() == 0.into())
                && shape.layout == Layout::Dense
        });
        if !is_flat || flat.contains(&array) {
            continue;
        }
        let Some(Division { strides, subscripts }) = divide(function, array) else { continue };
        for_each_access(&mut function.body, array, &mut |access| {
            access.subscripts = subscripts[&access.subscripts[0]].clone();
        });
        function.vars[array].rank = Some(strides.len());
        let dims = vec![Dim::Unbounded; strides.len()];
        function.params[position].shape = Some(Shape { dims, layout: Layout::Strided(strides) });
        recovered.push(array);
    }
    recovered
}

struct Division {
    strides: Vec<Expr>,
    /// The new subscripts for each old one.
    subscripts: IndexMap<Expr, Vec<Expr>>,
}

fn divide(function: &mut Function, array: VarId) -> Option<Division> {
    let mut written = Vec::new();
    let mut is_plain = true;
    for_each_access(&mut function.body, array, &mut |access| {
        is_plain &= access.lanes == 1 && !access.subscripts[0].mentions(array);
        written.push(access.subscripts[0].clone());
    });
    let mut atoms = Atoms::default();
    let polynomials: Vec<_> = written.iter().map(|expr| atoms.read(expr)).collect::<Option<_>>()?;
    let assigned = function.assigned();
    let varies = |atom: usize| {
        atoms.get(atom).any(&|node| match node {
            Expr::Var(var) => function.vars[*var].role != Role::Param || assigned[*var],
            Expr::Binary(op, _, right) => op.is_division() && right.as_int().is_none(),
            _ => node.named_var().is_some() || matches!(node, Expr::Call(..)),
        })
    };
    let strides = strides(&polynomials, &varies).filter(|_| is_plain)?;
    let rows = polynomials.iter().map(|flat| split(flat, &strides, &varies));
    let mut rows: Vec<_> = rows.collect::<Option<_>>()?;
    let mut strides: Vec<_> = strides.iter().map(|stride| atoms.write(stride)).collect();
    if rows.iter().all(|row| row[strides.len()].0.is_empty()) {
        rows.iter_mut().for_each(|row| row.truncate(strides.len()));
    } else {
        strides.push(1.into());
    }
    let rows = rows.iter().map(|row| row.iter().map(|part| atoms.write(part)).collect());
    Some(Division { strides, subscripts: written.into_iter().zip(rows).collect() })
}

/// The strides other than 1, longest first as far as one can tell.
fn strides(subscripts: &[Polynomial], varies: &impl Fn(usize) -> bool) -> Option<Vec<Polynomial>> {
    let (mut symbolic, mut constant) = (Vec::new(), Vec::new());
    for subscript in subscripts {
        let mut factors: IndexMap<Monomial, Polynomial> = IndexMap::new();
        for (monomial, &factor) in &subscript.0 {
            let (moving, fixed): (Monomial, _) = monomial.iter().partition(|&&atom| varies(atom));
            match moving.len() {
                0 => {}
                1 => factors.entry(moving).or_default().0.extend([(fixed, factor)]),
                _ => return None,
            }
        }
        let size =
            |factor: &Polynomial| (factor.leading()?.0.is_empty()).then(|| factor.constant().abs());
        let least = factors.values().filter_map(size).min().unwrap_or(0);
        for factor in factors.values() {
            match size(factor) {
                None => symbolic.push(factor.clone()),
                Some(size) if size >= SHORTEST_CONSTANT_ROW.max(least + 1) => constant.push(size),
                Some(_) => {}
            }
        }
    }
    // Rows `2*i` and `3*i` have the stride of row `i`.
    let mut multiples: Vec<(Polynomial, i64)> = Vec::new();
    for (stride, content) in symbolic.iter().filter_map(primitive) {
        match multiples.iter_mut().find(|known| known.0.leading() == stride.leading()) {
            Some(known) => known.1 = lxopt_sets::gcd(known.1, content),
            None => multiples.push((stride, content)),
        }
    }
    let strides =
        multiples.iter().map(|(stride, content)| Polynomial::default().plus(stride, *content));
    let mut strides: Vec<_> = strides.collect::<Option<_>>()?;
    strides.sort_by_key(|stride| std::cmp::Reverse(stride.leading().map(|lead| lead.0.len())));
    constant.sort_unstable_by_key(|&size| std::cmp::Reverse(size));
    constant.dedup();
    strides.extend(constant.into_iter().map(|size| Polynomial::term(Vec::new(), size)));
    (1..MOST_DIMENSIONS).contains(&strides.len()).then_some(strides)
}

/// A polynomial without its constant factor and its sign, and that factor.
fn primitive(polynomial: &Polynomial) -> Option<(Polynomial, i64)> {
    let content =
        polynomial.0.values().fold(0, |content, &factor| lxopt_sets::gcd(content, factor));
    let divisor = content * polynomial.leading()?.1.signum();
    let terms = polynomial.0.iter().map(|(monomial, factor)| (monomial.clone(), factor / divisor));
    Some((Polynomial(terms.collect()), content))
}

/// A subscript for each stride, and then what is left.
fn split(
    flat: &Polynomial,
    strides: &[Polynomial],
    varies: &impl Fn(usize) -> bool,
) -> Option<Vec<Polynomial>> {
    let one = Polynomial::term(Vec::new(), 1);
    let mut parts = Vec::new();
    let mut rest = flat.clone();
    for stride in strides {
        let (quotient, left) = rest.divided(stride)?;
        let ascends = left
            .0
            .iter()
            .any(|(monomial, &factor)| factor > 0 && monomial.iter().any(|&atom| varies(atom)));
        // `i*n + n - 1 - j` is in row `i`, though `n` divides two of its terms.
        let carry = if stride.leading()?.0.is_empty() {
            let size = stride.constant();
            let descends =
                left.0.iter().any(|(monomial, &factor)| factor < 0 && !monomial.is_empty());
            let shift = if ascends { size / 2 } else { -i64::from(descends) };
            left.constant().checked_add(shift)?.div_euclid(size)
        } else {
            -i64::from(!left.0.is_empty() && left.0.values().all(|&factor| factor < 0))
        };
        parts.push(quotient.plus(&one, carry)?);
        rest = left.plus(stride, -carry)?;
    }
    parts.push(rest);
    Some(parts)
}
