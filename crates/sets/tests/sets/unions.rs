//! Operations on unions.

use fastrand::Rng;
use lxopt_sets::{Conj, Constraint, Set};

use crate::generate::{RADIUS, VARS, Values, at, bounded, check, conj, expr, grid, points};

fn union(rng: &mut Rng, dimensions: usize) -> Set {
    (0..rng.u8(..4)).map(|_| bounded(rng, dimensions)).collect()
}

fn count(set: &Set, point: &Values) -> usize {
    set.pieces().iter().filter(|piece| piece.contains(&at(point))).count()
}

#[test]
fn difference_inclusion_and_disjointness() {
    check(0, |rng, solver| {
        let dimensions = rng.usize(1..=3);
        let (a, b) =
            (union(rng, dimensions), union(rng, dimensions).union(&conj(rng, dimensions).into()));
        let disjoint = solver.make_disjoint(&a)?;
        let difference = solver.subtract(&disjoint, &b)?;
        let both = a.intersect(&b);
        for point in grid(dimensions, RADIUS + 1) {
            let (in_a, in_b) = (a.contains(&at(&point)), b.contains(&at(&point)));
            assert_eq!(count(&disjoint, &point), usize::from(in_a), "{a}");
            assert_eq!(count(&difference, &point), usize::from(in_a && !in_b), "{a} less {b}");
            assert_eq!(both.contains(&at(&point)), in_a && in_b);
        }
        assert!(difference.pieces().iter().all(|piece| !points(piece, dimensions).is_empty()));
        assert_eq!(solver.is_subset(&a, &b)?, difference.pieces().is_empty(), "{a} in {b}");
        Ok(())
    });
}

#[test]
fn coalescing_keeps_the_points_and_undoes_a_split() {
    check(0, |rng, solver| {
        let dimensions = rng.usize(1..=3);
        let set = union(rng, dimensions);
        let merged = solver.coalesce(&set)?;
        assert!(merged.pieces().len() <= set.pieces().len());
        assert!(
            grid(dimensions, RADIUS + 1).all(|p| merged.contains(&at(&p)) == set.contains(&at(&p))),
            "{set}"
        );

        let (whole, cut) = (bounded(rng, dimensions), expr(rng, dimensions));
        let halves = Set::from_iter([
            whole.with(Constraint::ge(&cut, 0)),
            whole.clone(),
            whole.with(Constraint::lt(&cut, 0)),
        ]);
        assert_eq!(
            solver.coalesce(&halves)?.pieces().len(),
            usize::from(!solver.is_empty(&whole)?),
            "{halves}"
        );
        Ok(())
    });
}

#[test]
fn the_hull_contains_the_pieces_and_keeps_their_bounds() {
    check(0, |rng, solver| {
        let (set, context) = (union(rng, 2), conj(rng, 2));
        let hull = solver.hull(set.pieces(), &context)?;
        let inside: Vec<Values> =
            points(&context, 2).into_iter().filter(|point| set.contains(&at(point))).collect();
        assert!(
            inside.iter().all(|point| hull.contains(&at(point))),
            "{set} in {context} gave {hull}"
        );
        assert_eq!(hull == Conj::empty(), inside.is_empty());
        assert!(
            solver.implies(&hull, &Constraint::le(VARS[0], RADIUS))?,
            "{set} in {context} gave {hull}"
        );
        Ok(())
    });
}
