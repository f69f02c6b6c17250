//! Operations on unions of conjunctions. The complement of `a and b` is the disjoint union of `not a` and
//! `a and not b`, and floors are functions, so no operation here needs quantifiers.

use crate::{Aff, Conj, Constraint, Extremum, GaveUp, Set, Solver};

impl Solver {
    /// The points of `set` that are not in `removed`, in non-empty pieces that are disjoint if those of `set` were.
    pub fn subtract(&self, set: &Set, removed: &Set) -> Result<Set, GaveUp> {
        let mut pieces = Vec::new();
        for piece in set.pieces() {
            pieces.extend(self.remainder(piece, removed.pieces())?);
        }
        Ok(Set::from_iter(pieces))
    }

    /// Whether every point of `set` is in `other`.
    pub fn is_subset(&self, set: &Set, other: &Set) -> Result<bool, GaveUp> {
        for piece in set.pieces() {
            if !self.is_covered(piece, other.pieces())? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The same points in disjoint, non-empty pieces.
    pub fn make_disjoint(&self, set: &Set) -> Result<Set, GaveUp> {
        let mut pieces = Vec::new();
        for (index, piece) in set.pieces().iter().enumerate() {
            pieces.extend(self.remainder(piece, &set.pieces()[..index])?);
        }
        Ok(Set::from_iter(pieces))
    }

    /// The same points in fewer pieces: empty and contained ones go, and two merge when some of their own constraints
    /// describe their union.
    pub fn coalesce(&self, set: &Set) -> Result<Set, GaveUp> {
        let mut done: Vec<Conj> = Vec::new();
        for piece in set.pieces() {
            let mut piece = self.simplify(piece)?;
            if piece.plain_is_empty() {
                continue;
            }
            let (mut index, mut place) = (0, done.len());
            while index < done.len() {
                if let Some(merged) = self.merge(&done[index], &piece)? {
                    done.remove(index);
                    (piece, place, index) = (merged, place.min(index), 0);
                } else {
                    index += 1;
                }
            }
            done.insert(place, piece);
        }
        Ok(Set::from_iter(done))
    }

    /// The constraints of the pieces that hold on all of them within `context`, with equalities taken as two sides
    /// and constants relaxed as far as needed; [`Conj::empty`] if no piece meets the context.
    pub fn hull(&self, pieces: &[Conj], context: &Conj) -> Result<Conj, GaveUp> {
        let (mut sides, mut parts) = (Vec::new(), Vec::new());
        for piece in pieces {
            let part = piece.intersect(context);
            if !self.is_empty(&part)? {
                sides.extend(piece.constraints().iter().flat_map(Constraint::sides));
                parts.push(part);
            }
        }
        let mut hull = if parts.is_empty() { Conj::empty() } else { Conj::universe() };
        for (index, side) in sides.iter().enumerate() {
            if !sides[..index].contains(side) {
                hull.extend(self.relaxed(side, &parts)?);
            }
        }
        // Relaxing a bound on a remainder may leave only what is true of any remainder.
        let mut keep = Vec::new();
        for constraint in hull.constraints() {
            keep.push(
                !constraint.expr().has_floor() || !self.implies(&Conj::universe(), constraint)?,
            );
        }
        Ok(hull.subset(&keep))
    }

    /// `side + k >= 0` for the least `k >= 0` that makes it hold on all parts.
    fn relaxed(&self, side: &Aff, parts: &[Conj]) -> Result<Option<Constraint>, GaveUp> {
        let mut bound = Constraint::non_negative(side.clone());
        for part in parts {
            if !part.plain_implies(&bound) {
                match self.minimize(part, bound.expr())? {
                    Extremum::Unbounded => return Ok(None),
                    Extremum::At(least) if least < 0 => bound = Constraint::ge(bound.expr(), least),
                    _ => {}
                }
            }
        }
        Ok(Some(bound))
    }

    /// The union of two non-empty pieces, if their own constraints describe it.
    fn merge(&self, a: &Conj, b: &Conj) -> Result<Option<Conj>, GaveUp> {
        let (mut shared, mut broken) = (Conj::universe(), [Vec::new(), Vec::new()]);
        for ((own, other), broken) in [(a, b), (b, a)].into_iter().zip(&mut broken) {
            for side in
                own.constraints().iter().flat_map(Constraint::sides).map(Constraint::non_negative)
            {
                if self.implies(other, &side)? {
                    shared.add(side)
                } else {
                    broken.extend(side.negated())
                }
            }
            if broken.is_empty() {
                return Ok(Some(own.clone()));
            }
        }
        for outside_a in &broken[0] {
            for outside_b in &broken[1] {
                if !self.is_empty_with(&shared, &[outside_a.clone(), outside_b.clone()])? {
                    return Ok(None);
                }
            }
        }
        self.simplify(&shared).map(Some)
    }

    fn is_covered(&self, piece: &Conj, cover: &[Conj]) -> Result<bool, GaveUp> {
        let Some((last, others)) = cover.split_last() else { return self.is_empty(piece) };
        last.check()?;
        for part in self.remainder(piece, others)? {
            for constraint in last.constraints() {
                if !self.implies(&part, constraint)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// `piece` less all of `removed`, in disjoint and non-empty parts.
    fn remainder(&self, piece: &Conj, removed: &[Conj]) -> Result<Vec<Conj>, GaveUp> {
        let mut parts = if self.is_empty(piece)? { vec![] } else { vec![piece.clone()] };
        for hole in removed {
            for part in std::mem::take(&mut parts) {
                self.cut_out(part, hole, &mut parts)?;
            }
        }
        Ok(parts)
    }

    fn cut_out(&self, mut part: Conj, hole: &Conj, outside: &mut Vec<Conj>) -> Result<(), GaveUp> {
        if self.is_empty_with(&part, hole.constraints())? {
            outside.push(part);
            return Ok(());
        }
        for constraint in self.gist(hole, &part)?.constraints() {
            for alternative in constraint.negated() {
                let candidate = part.with(alternative);
                // An inequality of a gist is known to cut something off.
                if !constraint.is_equality() || !self.is_empty(&candidate)? {
                    candidate.check()?;
                    outside.push(candidate);
                }
            }
            part.add(constraint.clone());
        }
        Ok(())
    }
}
