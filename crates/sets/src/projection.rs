//! Projection by Fourier-Motzkin elimination, made exact over the integers as in Pugh's *The Omega Test* (1991).
//!
//! A lower bound `a*x + L >= 0` and an upper bound `-b*x + U >= 0` leave room for a rational `x` when
//! `b*L + a*U >= 0`, the real shadow, and surely for an integer when `b*L + a*U >= (a - 1)(b - 1)`, the dark shadow.
//! The two agree when `a` or `b` is 1. Otherwise the exact condition is `a*floor(U/b) + L >= 0`, which serves when
//! `U` holds no other unknown: `n <= 4x <= n + 1` projects to `4*floor((n + 1)/4) >= n`. Failing that, points outside
//! the dark shadow lie on a few hyperplanes close to the bounds, the splinters, which are projected one by one.

use crate::elimination::Elimination;
use crate::{Aff, Conj, Constraint, GaveUp, Set, Solver, Var};

/// Beyond this many pieces, trying to merge each pair costs more than it saves.
const MOST_PIECES_TO_COALESCE: usize = 12;

impl Solver {
    /// One conjunction without the variables `eliminate` that contains the projection of `conj`.
    ///
    /// Equalities are substituted exactly, leaving divisibility constraints, and inequalities are combined as over the
    /// rationals and tightened. Floors that involve an eliminated variable go too.
    pub fn shadow(&self, conj: &Conj, eliminate: &[Var]) -> Result<Conj, GaveUp> {
        let mut system = Elimination::solved(self, conj, eliminate, Vec::new())?;
        let mut is_combined = false;
        while let Some(bounds) = cheapest(&system) {
            is_combined |= bounds.pairs().next().is_some();
            let (var, combined) = (bounds.var, bounds.combine(self, real_shadow)?);
            self.replace_bounds(&mut system, var, combined)?;
        }
        if is_combined { self.without_redundancy(&system.conj) } else { Ok(system.conj) }
    }

    /// The values of the other variables for which some integer values of `eliminate` satisfy `conj`.
    /// The pieces are not empty, and may overlap.
    pub fn project(&self, conj: &Conj, eliminate: &[Var]) -> Result<Set, GaveUp> {
        let mut pieces = Vec::new();
        self.project_into(Elimination::solved(self, conj, eliminate, Vec::new())?, &mut pieces)?;
        let set = Set::from_iter(pieces);
        if (2..=MOST_PIECES_TO_COALESCE).contains(&set.pieces().len()) {
            self.coalesce(&set)
        } else {
            Ok(set)
        }
    }

    fn project_into(&self, mut system: Elimination, pieces: &mut Vec<Conj>) -> Result<(), GaveUp> {
        let mut is_simplified = false;
        while let Some(bounds) = cheapest(&system) {
            let exact = if bounds.precision(&system) < Precision::Inexact {
                Some((
                    bounds.var,
                    bounds.combine(self, |lower, upper| exact_shadow(&system, lower, upper))?,
                ))
            } else if !is_simplified {
                // A redundant bound or a hidden equality may be all that is in the way.
                system.conj = self.simplify(&system.conj)?;
                system.solve_equalities(self)?;
                is_simplified = true;
                continue;
            } else {
                self.dark_shadow_that_is_exact(&system)?
            };
            let (var, combined) = match exact {
                Some(step) => step,
                None => match self.project_splinters(&system, pieces)? {
                    Some(step) => step,
                    None => return Ok(()),
                },
            };
            self.replace_bounds(&mut system, var, combined)?;
            is_simplified = false;
        }
        let piece = self.without_redundancy(&system.conj)?;
        pieces.extend((!piece.plain_is_empty()).then_some(piece));
        Ok(())
    }

    /// An unknown whose dark shadow holds on the whole set, with that shadow.
    fn dark_shadow_that_is_exact(
        &self,
        system: &Elimination,
    ) -> Result<Option<(Var, Vec<Constraint>)>, GaveUp> {
        'unknowns: for bounds in all_bounds(system) {
            let dark = bounds.combine(self, dark_shadow)?;
            for constraint in &dark {
                if !self.implies(&system.conj, constraint)? {
                    continue 'unknowns;
                }
            }
            return Ok(Some((bounds.var, dark)));
        }
        Ok(None)
    }

    /// Projects the fewest hyperplanes that will do, and returns the dark shadow if they leave one.
    fn project_splinters(
        &self,
        system: &Elimination,
        pieces: &mut Vec<Conj>,
    ) -> Result<Option<(Var, Vec<Constraint>)>, GaveUp> {
        let all: Vec<Bounds> = all_bounds(system).collect();
        let near_bounds = all.iter().flat_map(|bounds| {
            let (lower, upper) = (&bounds.lower, &bounds.upper);
            [splinters(lower, upper), splinters(upper, lower)].map(|planes| (planes, Some(bounds)))
        });
        let whole_ranges = system.ranges().map(|range| (vec![range], None));
        let count = |planes: &[(&Aff, i64)]| {
            planes.iter().map(|plane| i128::from(plane.1) + 1).sum::<i128>()
        };
        let Some((planes, rest)) =
            whole_ranges.chain(near_bounds).min_by_key(|choice| count(&choice.0))
        else {
            return Ok(None);
        };
        for (expr, last) in planes {
            for value in 0..=last {
                let plane = [Constraint::equal(expr, value)];
                if !self.is_empty_with(&system.conj, &plane)? {
                    let mut splinter = system.clone();
                    splinter.conj.extend(plane);
                    splinter.solve_equalities(self)?;
                    self.project_into(splinter, pieces)?;
                }
            }
        }
        rest.map(|bounds| Ok((bounds.var, bounds.combine(self, dark_shadow)?))).transpose()
    }

    fn replace_bounds(
        &self,
        system: &mut Elimination,
        var: Var,
        combined: Vec<Constraint>,
    ) -> Result<(), GaveUp> {
        let before = system.conj.constraints().len();
        system.conj.extract(|constraint| constraint.involves(var));
        self.spend(combined.len() * (before + combined.len()) / 16)?;
        system.conj.extend(combined);
        if system.conj.constraints().len() > before + 2 {
            system.conj = self.without_redundancy(&system.conj)?;
        }
        system.solve_equalities(self)
    }
}

/// `expr >= 0`, in which `var` has a coefficient of this `size`.
#[derive(Clone, Copy)]
struct Bound<'a> {
    var: Var,
    size: i64,
    expr: &'a Aff,
}

/// The inequalities on one unknown.
struct Bounds<'a> {
    var: Var,
    lower: Vec<Bound<'a>>,
    upper: Vec<Bound<'a>>,
}

/// What it takes to eliminate an unknown exactly, easiest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precision {
    RealShadow,
    WithFloors,
    Inexact,
}

impl<'a> Bounds<'a> {
    fn pairs(&self) -> impl Iterator<Item = (Bound<'a>, Bound<'a>)> {
        self.lower.iter().flat_map(|lower| self.upper.iter().map(|upper| (*lower, *upper)))
    }

    fn combine(
        &self,
        solver: &Solver,
        rule: impl Fn(Bound, Bound) -> Aff,
    ) -> Result<Vec<Constraint>, GaveUp> {
        solver.spend(8 + 4 * self.lower.len() * self.upper.len())?;
        Ok(self
            .pairs()
            .map(|(lower, upper)| Constraint::non_negative(rule(lower, upper)))
            .collect())
    }

    fn precision(&self, system: &Elimination) -> Precision {
        let of_pair = |(lower, upper): (Bound, Bound)| match () {
            _ if real_shadow_is_exact(lower, upper) => Precision::RealShadow,
            _ if lower.is_explicit(system) || upper.is_explicit(system) => Precision::WithFloors,
            _ => Precision::Inexact,
        };
        self.pairs().map(of_pair).max().unwrap_or(Precision::RealShadow)
    }
}

impl Bound<'_> {
    /// Whether no other unknown occurs.
    fn is_explicit(&self, system: &Elimination) -> bool {
        system.unknown_terms(self.expr).count() == 1
    }

    /// `L` or `U`.
    fn rest(&self) -> Aff {
        self.expr.replace(self.var, &Aff::default())
    }
}

/// The bounds of each unknown that has any.
fn all_bounds(system: &Elimination) -> impl Iterator<Item = Bounds<'_>> {
    system.unknowns.iter().filter_map(|&var| {
        let mut bounds = Bounds { var, lower: Vec::new(), upper: Vec::new() };
        for expr in system.conj.constraints().iter().map(Constraint::expr) {
            match expr.coefficient(var) {
                0 => {}
                size @ 1.. => bounds.lower.push(Bound { var, size, expr }),
                negative => bounds.upper.push(Bound { var, size: negative.saturating_neg(), expr }),
            }
        }
        (!bounds.lower.is_empty() || !bounds.upper.is_empty()).then_some(bounds)
    })
}

/// The unknown that loses the least, and then adds the fewest constraints.
fn cheapest(system: &Elimination) -> Option<Bounds<'_>> {
    all_bounds(system).min_by_key(|bounds| {
        let (lower, upper) = (bounds.lower.len() as i64, bounds.upper.len() as i64);
        (bounds.precision(system), lower * upper - lower - upper)
    })
}

fn real_shadow(lower: Bound, upper: Bound) -> Aff {
    // Negating keeps the coefficient of the variable exact, or else overflows.
    lower.expr.combine(upper.size, &-upper.expr, -lower.size)
}

fn dark_shadow(lower: Bound, upper: Bound) -> Aff {
    real_shadow(lower, upper).shifted(-i128::from(lower.size - 1) * i128::from(upper.size - 1))
}

fn real_shadow_is_exact(lower: Bound, upper: Bound) -> bool {
    lower.size == 1
        || upper.size == 1
        || (lower.expr.is_parallel(upper.expr, -1)
            && dark_shadow(lower, upper).as_constant() >= Some(0))
}

fn exact_shadow(system: &Elimination, lower: Bound, upper: Bound) -> Aff {
    let expr = if real_shadow_is_exact(lower, upper) {
        return real_shadow(lower, upper);
    } else if upper.is_explicit(system) {
        lower.expr.replace(lower.var, &upper.rest().floor_div(upper.size))
    } else {
        upper.expr.replace(upper.var, &(-lower.rest()).ceil_div(lower.size))
    };
    Constraint::non_negative(expr).multiplied_out().expr().clone()
}

/// For each bound of `near`, the greatest value that it can have at a point outside the dark shadow.
fn splinters<'a>(near: &[Bound<'a>], far: &[Bound]) -> Vec<(&'a Aff, i64)> {
    let largest = far.iter().map(|bound| bound.size).max().unwrap_or(1);
    near.iter()
        .map(|bound| (bound.expr, bound.size - 1 - crate::ceil_div(bound.size, largest)))
        .collect()
}
