//! Exact removal of unknowns through equalities, as in Pugh's *The Omega Test* (1991), section 2.2.
//!
//! Euclid's algorithm on the coefficients of an equality is a unimodular change of the unknowns, and ends with only
//! one of them in it; over all equalities this builds the Hermite form. In `4x + 6y = n`, replacing `x` by `x - y`
//! and then `y` by `y - 2x` leaves `2y = n`: so `n` is even, `y` is `n/2`, and `x` is free.

use std::sync::Arc;

use crate::{Aff, Atom, Conj, Constraint, Floor, GaveUp, Solver, Var};

/// A conjunction some of whose variables are unknowns. No unknown occurs inside a floor.
#[derive(Clone)]
pub(crate) struct Elimination {
    pub conj: Conj,
    /// The unknowns, followed by those that stand for floors. Eliminated ones no longer occur anywhere.
    pub unknowns: Vec<Var>,
    /// Expressions that are rewritten along with the constraints.
    pub tracked: Vec<Aff>,
}

impl Elimination {
    /// Gives each floor that involves an unknown an unknown of its own.
    pub fn lifted(conj: &Conj, unknowns: &[Var]) -> Result<Elimination, GaveUp> {
        let mut this =
            Elimination { conj: conj.clone(), unknowns: unknowns.to_vec(), tracked: Vec::new() };
        this.lift()?;
        Ok(this)
    }

    /// Eliminates unknowns until no equality involves one.
    pub fn solved(
        solver: &Solver,
        conj: &Conj,
        unknowns: &[Var],
        tracked: Vec<Aff>,
    ) -> Result<Elimination, GaveUp> {
        conj.check()?;
        let mut this = Elimination { conj: conj.clone(), unknowns: unknowns.to_vec(), tracked };
        // These go first, so that floors which they free of unknowns stay floors.
        while let Some((var, 1, equality)) = this.simplest_equality() {
            this.solve(solver, var, &equality)?;
        }
        this.lift()?;
        this.solve_equalities(solver)?;
        Ok(this)
    }

    pub fn solve_equalities(&mut self, solver: &Solver) -> Result<(), GaveUp> {
        while let Some((var, size, equality)) = self.simplest_equality() {
            let others = || self.unknown_terms(&equality).filter(|term| term.0 != var);
            if size == 1 || others().next().is_none() {
                self.solve(solver, var, &equality)?;
            } else {
                let pivot = i128::from(equality.coefficient(var));
                // The quotient is no larger than the coefficient, as the pivot is at least 2 in size.
                let shift: Aff = others()
                    .map(|(other, c)| Aff::from(other) * (i128::from(c) / pivot) as i64)
                    .sum();
                self.replace(solver, var, &(Aff::from(var) - shift))?;
            }
        }
        self.check()
    }

    /// The terms of `expr` that are unknowns.
    pub fn unknown_terms(&self, expr: &Aff) -> impl Iterator<Item = (Var, i64)> {
        expr.linear_terms().filter(|term| self.unknowns.contains(&term.0))
    }

    /// `expr` without the terms that are unknowns.
    pub fn known_part(&self, expr: &Aff) -> Aff {
        expr.substitute(&|var| self.unknowns.contains(&var).then(Aff::default))
    }

    /// For each pair of opposite inequalities on unknowns, `expr` and `width` such that `0 <= expr <= width`.
    pub fn ranges(&self) -> impl Iterator<Item = (&Aff, i64)> {
        let exprs = || self.conj.constraints().iter().map(Constraint::expr);
        exprs().filter(|expr| self.unknown_terms(expr).next().is_some()).filter_map(move |expr| {
            let opposite = exprs().find(|other| other.is_parallel(expr, -1))?;
            Some((expr, expr.constant_term().checked_add(opposite.constant_term())?))
        })
    }

    fn check(&self) -> Result<(), GaveUp> {
        self.conj.check()?;
        self.tracked.iter().try_for_each(Aff::check)
    }

    /// The unknown with the smallest coefficient in any equality, the size of that, and the equality.
    fn simplest_equality(&self) -> Option<(Var, u64, Aff)> {
        let equalities =
            self.conj.constraints().iter().filter(|c| c.is_equality()).map(Constraint::expr);
        let choices = equalities.flat_map(|expr| {
            let usable = self.unknown_terms(expr).filter(|term| !expr.involves_in_floor(term.0));
            usable.map(move |(var, coefficient)| (var, coefficient.unsigned_abs(), expr))
        });
        let (var, size, expr) =
            choices.min_by_key(|(_, size, expr)| (*size, expr.has_floor(), expr.terms().len()))?;
        Some((var, size, expr.clone()))
    }

    /// Eliminates `var`, which has a unit coefficient in `equality` or is the only unknown in it.
    fn solve(&mut self, solver: &Solver, var: Var, equality: &Aff) -> Result<(), GaveUp> {
        let equality = equality * equality.coefficient(var).signum();
        equality.check()?;
        let divisor = equality.coefficient(var);
        let multiple = Aff::from(var) * divisor - &equality;
        if divisor > 1 {
            // Scaling keeps the other constraints free of floors.
            for constraint in self.conj.extract(|constraint| constraint.involves(var)) {
                let factor =
                    constraint.expr().coefficient(var).checked_neg().ok_or(GaveUp::TooLarge)?;
                let scaled = constraint.expr().combine(divisor, &equality, factor);
                self.conj.add(Constraint::new(scaled, constraint.relation()));
            }
            self.conj.add(Constraint::divisible(least_residues(&multiple, divisor), divisor));
        }
        self.replace(solver, var, &multiple.floor_div(divisor))
    }

    fn replace(&mut self, solver: &Solver, var: Var, value: &Aff) -> Result<(), GaveUp> {
        value.check()?;
        let affected = self.conj.extract(|constraint| constraint.involves(var));
        solver.spend(8 * (affected.len() + 1))?;
        self.conj.extend(affected.iter().map(|constraint| constraint.replace(var, value)));
        for expr in self.tracked.iter_mut().filter(|expr| expr.involves(var)) {
            *expr = expr.replace(var, value);
        }
        Ok(())
    }

    fn lift(&mut self) -> Result<(), GaveUp> {
        let unknowns = self.unknowns.clone();
        let hides = |expr: &Aff| {
            expr.has_floor() && unknowns.iter().any(|&var| expr.involves_in_floor(var))
        };
        if self
            .tracked
            .iter()
            .chain(self.conj.constraints().iter().map(Constraint::expr))
            .any(hides)
        {
            let mut taken = self.conj.vars();
            taken.extend(self.tracked.iter().flat_map(Aff::vars).chain(unknowns.iter().copied()));
            let mut lifter =
                Lifter { unknowns: &unknowns, taken, names: Vec::new(), definitions: Vec::new() };
            for constraint in self.conj.extract(|constraint| hides(constraint.expr())) {
                self.conj
                    .add(Constraint::new(lifter.lift(constraint.expr()), constraint.relation()));
            }
            self.tracked.iter_mut().for_each(|expr| *expr = lifter.lift(expr));
            self.conj.extend(lifter.definitions);
            self.unknowns.extend(lifter.names.iter().map(|name| name.1));
        }
        self.check()
    }
}

/// An expression congruent to `expr`, with coefficients as small as they can be and a constant in `0..modulus`.
pub(crate) fn least_residues(expr: &Aff, modulus: i64) -> Aff {
    expr.map_coefficients(expr.constant_term().rem_euclid(modulus), |coefficient| {
        let residue = coefficient.rem_euclid(modulus);
        if residue > modulus / 2 { residue - modulus } else { residue }
    })
}

struct Lifter<'a> {
    unknowns: &'a [Var],
    taken: Vec<Var>,
    names: Vec<(Arc<Floor>, Var)>,
    definitions: Vec<Constraint>,
}

impl Lifter<'_> {
    fn lift(&mut self, expr: &Aff) -> Aff {
        let lifted = expr.replace_atoms(|atom| match atom {
            Atom::Floor(floor) if self.unknowns.iter().any(|&var| atom.involves(var)) => {
                Some(self.name(floor).into())
            }
            _ => None,
        });
        lifted.unwrap_or_else(|| expr.clone())
    }

    fn name(&mut self, floor: &Arc<Floor>) -> Var {
        if let Some((_, var)) = self.names.iter().find(|name| name.0 == *floor) {
            return *var;
        }
        let numerator = self.lift(&floor.numerator);
        let mut var = Var(u32::MAX);
        while self.taken.contains(&var) {
            var.0 -= 1;
        }
        self.taken.push(var);
        self.names.push((floor.clone(), var));
        let remainder = numerator - Aff::from(var) * floor.denominator;
        self.definitions
            .extend([Constraint::ge(&remainder, 0), Constraint::lt(&remainder, floor.denominator)]);
        var
    }
}
