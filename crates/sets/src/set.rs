//! Unions of conjunctions, and what can be done with them without search.

use std::fmt;

use crate::{Aff, Conj, Var};

/// The points of any of some pieces, which may overlap. The default is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Set {
    pieces: Vec<Conj>,
}

impl Set {
    /// No point.
    pub fn empty() -> Set {
        Set::default()
    }

    /// All points.
    pub fn universe() -> Set {
        Conj::universe().into()
    }

    /// The pieces; those that are [plainly empty](Conj::plain_is_empty) are left out.
    pub fn pieces(&self) -> &[Conj] {
        &self.pieces
    }

    /// The pieces, by value.
    pub fn into_pieces(self) -> Vec<Conj> {
        self.pieces
    }

    /// The points in either.
    pub fn union(&self, other: &Set) -> Set {
        self.pieces.iter().chain(&other.pieces).cloned().collect()
    }

    /// The points in both.
    pub fn intersect(&self, other: &Set) -> Set {
        self.pieces.iter().flat_map(|a| other.pieces.iter().map(|b| a.intersect(b))).collect()
    }

    /// See [`Aff::substitute`].
    pub fn substitute(&self, value: &impl Fn(Var) -> Option<Aff>) -> Set {
        self.pieces.iter().map(|piece| piece.substitute(value)).collect()
    }

    /// Whether some piece contains a point.
    pub fn contains(&self, value: &impl Fn(Var) -> i64) -> bool {
        self.pieces.iter().any(|piece| piece.contains(value))
    }
}

impl From<Conj> for Set {
    fn from(piece: Conj) -> Set {
        Set::from_iter([piece])
    }
}

impl FromIterator<Conj> for Set {
    fn from_iter<I: IntoIterator<Item = Conj>>(pieces: I) -> Set {
        Set { pieces: pieces.into_iter().filter(|piece| !piece.plain_is_empty()).collect() }
    }
}

impl fmt::Display for Set {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.pieces).finish()
    }
}
