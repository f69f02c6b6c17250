//! Integers and tests that are quasi-affine in pieces, and the disjoint pieces of a set on which they are plain.
//!
//! A minimum or maximum stays a tree for as long as it can, because `i < min(a, b)` is then one piece and not two.

use lxopt_sets::{Aff, Conj, Constraint, Solver};

use crate::Proof;

/// The values of something on disjoint, non-empty pieces of a set.
pub(crate) type Cases<T> = Vec<(Conj, T)>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Int {
    Plain(Aff),
    Min(Box<Int>, Box<Int>),
    Max(Box<Int>, Box<Int>),
    Select(Test, Box<Int>, Box<Int>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Test {
    Atom(Constraint),
    All(Vec<Test>),
    Any(Vec<Test>),
}

impl<T: Into<Aff>> From<T> for Int {
    fn from(value: T) -> Self {
        Self::Plain(value.into())
    }
}

impl Int {
    pub(crate) fn as_constant(&self) -> Option<i64> {
        self.as_plain()?.as_constant()
    }

    pub(crate) fn as_plain(&self) -> Option<&Aff> {
        if let Self::Plain(value) = self { Some(value) } else { None }
    }

    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Plain(_) => 1,
            Self::Min(a, b) | Self::Max(a, b) => a.size() + b.size(),
            Self::Select(test, a, b) => test.size() + a.size() + b.size(),
        }
    }

    /// Applies a function that never decreases.
    pub(crate) fn rising(&self, f: &impl Fn(&Aff) -> Int) -> Int {
        match self {
            Self::Plain(value) => f(value),
            Self::Min(a, b) => Self::Min(a.rising(f).into(), b.rising(f).into()),
            Self::Max(a, b) => Self::Max(a.rising(f).into(), b.rising(f).into()),
            Self::Select(test, a, b) => {
                Self::Select(test.clone(), a.rising(f).into(), b.rising(f).into())
            }
        }
    }

    pub(crate) fn plus(&self, other: &Int) -> Int {
        self.rising(&|a| other.rising(&|b| (a + b).into()))
    }

    pub(crate) fn times(&self, factor: i64) -> Int {
        let scaled = |part: &Int| Box::new(part.times(factor));
        match self {
            Self::Plain(value) => (value * factor).into(),
            Self::Select(test, a, b) => Self::Select(test.clone(), scaled(a), scaled(b)),
            Self::Min(a, b) | Self::Max(a, b) => {
                let is_min = matches!(self, Self::Min(..)) == (factor >= 0);
                (if is_min { Self::Min } else { Self::Max })(scaled(a), scaled(b))
            }
        }
    }

    pub(crate) fn modulo(&self, divisor: i64) -> Int {
        let (test, a, b) = match self {
            Self::Plain(value) => return value.modulo(divisor).into(),
            Self::Min(a, b) => (a.at_most(b), a, b),
            Self::Max(a, b) => (b.at_most(a), a, b),
            Self::Select(test, a, b) => (test.clone(), a, b),
        };
        Self::Select(test, a.modulo(divisor).into(), b.modulo(divisor).into())
    }

    pub(crate) fn at_most(&self, other: &Int) -> Test {
        other.plus(&self.times(-1)).is_non_negative()
    }

    pub(crate) fn equals(&self, other: &Int) -> Test {
        Test::All(vec![self.at_most(other), other.at_most(self)])
    }

    fn is_non_negative(&self) -> Test {
        match self {
            Self::Plain(value) => Test::Atom(Constraint::non_negative(value.clone())),
            Self::Min(a, b) => Test::All(vec![a.is_non_negative(), b.is_non_negative()]),
            Self::Max(a, b) => Test::Any(vec![a.is_non_negative(), b.is_non_negative()]),
            Self::Select(test, a, b) => test.choose(a.is_non_negative(), b.is_non_negative()),
        }
    }

    pub(crate) fn cases(&self, solver: &Solver, domain: &Conj) -> Proof<Cases<Aff>> {
        let (test, a, b) = match self {
            Self::Plain(value) => return Ok(vec![(domain.clone(), value.clone())]),
            Self::Min(a, b) | Self::Max(a, b) => {
                let (low, high) = if matches!(self, Self::Min(..)) { (a, b) } else { (b, a) };
                // A tie alone makes no piece.
                if high.at_most(low).holds(solver, domain)? {
                    return b.cases(solver, domain);
                }
                (low.at_most(high), a, b)
            }
            Self::Select(test, a, b) => (test.clone(), a, b),
        };
        let mut cases = Vec::new();
        for (piece, is_true) in test.cases(solver, domain)? {
            cases.extend(if is_true { a } else { b }.cases(solver, &piece)?);
        }
        Ok(cases)
    }
}

impl Test {
    pub(crate) fn constant(value: bool) -> Self {
        if value { Self::All(Vec::new()) } else { Self::Any(Vec::new()) }
    }

    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Atom(_) => 1,
            Self::All(parts) | Self::Any(parts) => parts.iter().map(Self::size).sum(),
        }
    }

    pub(crate) fn negated(&self) -> Self {
        match self {
            Self::Atom(own) => Self::Any(own.negated().into_iter().map(Self::Atom).collect()),
            Self::All(parts) => Self::Any(parts.iter().map(Self::negated).collect()),
            Self::Any(parts) => Self::All(parts.iter().map(Self::negated).collect()),
        }
    }

    pub(crate) fn choose(&self, then: Test, otherwise: Test) -> Self {
        let branches = [[self.clone(), then], [self.negated(), otherwise]];
        Self::Any(branches.map(|branch| Self::All(branch.into())).into())
    }

    /// Adds its constraints that are not alternatives to `domain`, and lists the rest.
    pub(crate) fn narrow<'a>(&'a self, domain: &mut Conj, choices: &mut Vec<&'a [Test]>) {
        match self {
            Self::Atom(own) => domain.add(own.clone().multiplied_out()),
            Self::All(parts) => parts.iter().for_each(|part| part.narrow(domain, choices)),
            Self::Any(parts) if parts.len() == 1 => parts[0].narrow(domain, choices),
            Self::Any(parts) => choices.push(parts),
        }
    }

    /// The pieces of `domain` where it is true.
    pub(crate) fn within(&self, solver: &Solver, domain: &Conj) -> Proof<Vec<Conj>> {
        let (mut narrowed, mut choices) = (domain.clone(), Vec::new());
        self.narrow(&mut narrowed, &mut choices);
        if solver.is_empty(&narrowed)? {
            return Ok(Vec::new());
        }
        let mut pieces = vec![narrowed];
        for alternatives in choices {
            let mut rest = std::mem::take(&mut pieces);
            for (position, alternative) in alternatives.iter().enumerate() {
                for piece in std::mem::take(&mut rest) {
                    let found = alternative.within(solver, &piece)?;
                    if found.is_empty() {
                        rest.push(piece);
                    } else if position + 1 < alternatives.len() {
                        rest.extend(alternative.negated().within(solver, &piece)?);
                    }
                    pieces.extend(found);
                }
            }
        }
        Ok(pieces)
    }

    pub(crate) fn holds(&self, solver: &Solver, domain: &Conj) -> Proof<bool> {
        Ok(self.negated().within(solver, domain)?.is_empty())
    }

    pub(crate) fn cases(&self, solver: &Solver, domain: &Conj) -> Proof<Cases<bool>> {
        let sides = [self.within(solver, domain)?, self.negated().within(solver, domain)?];
        Ok(match sides.each_ref().map(Vec::is_empty) {
            [false, true] => vec![(domain.clone(), true)],
            [true, false] => vec![(domain.clone(), false)],
            _ => (sides.into_iter().zip([true, false]))
                .flat_map(|(pieces, truth)| pieces.into_iter().map(move |piece| (piece, truth)))
                .collect(),
        })
    }
}

/// Every combination of the cases of `items`.
pub(crate) fn combinations<I, T: Clone>(
    domain: &Conj,
    items: impl IntoIterator<Item = I>,
    mut cases_of: impl FnMut(&I, &Conj) -> Proof<Cases<T>>,
) -> Proof<Cases<Vec<T>>> {
    let mut all = vec![(domain.clone(), Vec::new())];
    for item in items {
        for (piece, earlier) in std::mem::take(&mut all) {
            for (smaller, value) in cases_of(&item, &piece)? {
                all.push((smaller, earlier.iter().cloned().chain([value]).collect()));
            }
        }
    }
    Ok(all)
}
