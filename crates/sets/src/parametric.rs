//! Parametric integer programming, after Feautrier, *Parametric Integer Programming* (1988).
//!
//! This is the lexicographic dual simplex with constants that are expressions of the parameters. Where the sign of
//! one is open, the context splits in two. Where the optimum is fractional, a Gomory cut brings in a floor: for
//! `4x >= n` the rational minimum is `n/4`, and the cut moves it to `floor((n + 3)/4)`.
//!
//! Each unknown starts at `-M`, for a symbolic `M` that is larger than anything else and divisible by anything, so
//! that unknowns need not be non-negative.

use crate::dense::Number;
use crate::elimination::{Elimination, least_residues};
use crate::{Aff, Atom, Conj, Constraint, GaveUp, Solver, Var, gcd};

/// A set of values of the parameters, and the optimum there.
type Piece = (Conj, Vec<Aff>);

impl Solver {
    /// The lexicographically least values of `unknowns`, on disjoint non-empty pieces that cover the values of the
    /// other variables for which there are any. Unknowns that are not bounded below give [`GaveUp::TooLarge`].
    pub fn parametric_lexmin(
        &self,
        conj: &Conj,
        unknowns: &[Var],
    ) -> Result<Vec<(Conj, Vec<Aff>)>, GaveUp> {
        let mut pieces = Vec::new();
        if self.is_empty(conj)? {
            return Ok(pieces);
        }
        let mut pending = vec![Problem::new(&Elimination::lifted(conj, unknowns)?)];
        while let Some(problem) = pending.pop() {
            pieces.extend(problem.solve(self, unknowns.len(), &mut pending)?);
        }
        Ok(pieces)
    }

    /// Like [`Solver::parametric_lexmin`], for the greatest values.
    pub fn parametric_lexmax(
        &self,
        conj: &Conj,
        unknowns: &[Var],
    ) -> Result<Vec<(Conj, Vec<Aff>)>, GaveUp> {
        let mirrored = conj.substitute(&|var| unknowns.contains(&var).then(|| -Aff::from(var)));
        let mut pieces = self.parametric_lexmin(&mirrored, unknowns)?;
        for value in pieces.iter_mut().flat_map(|piece| &mut piece.1) {
            *value = negated_inside_floors(value);
            value.check()?;
        }
        Ok(pieces)
    }
}

/// `-expr`, with `-floor(e/d)` written as `ceil(-e/d)`, which undoes the mirroring of a maximum.
fn negated_inside_floors(expr: &Aff) -> Aff {
    let mirrored = expr.replace_atoms(|atom| match atom {
        Atom::Floor(floor) => Some(-(-&floor.numerator).ceil_div(floor.denominator)),
        Atom::Var(_) => None,
    });
    -mirrored.as_ref().unwrap_or(expr)
}

/// The integer `(big*M + constant + coefficients . t) / denominator`, over non-negative integers `t`.
#[derive(Clone)]
struct Row {
    denominator: i64,
    big: i64,
    constant: Aff,
    coefficients: Vec<i64>,
    /// Whether the row is known to be non-negative at `t = 0` throughout the context.
    is_satisfied: bool,
}

#[derive(Clone)]
struct Problem {
    /// Never empty.
    context: Conj,
    unknowns: Vec<Row>,
    /// Rows that must not be negative, beside `t` itself.
    constraints: Vec<Row>,
}

impl Problem {
    fn new(system: &Elimination) -> Problem {
        let row = |expr: &Aff| {
            let coefficients: Vec<i64> =
                system.unknowns.iter().map(|&var| expr.coefficient(var)).collect();
            let big: Aff = coefficients.iter().map(|&coefficient| -Aff::from(coefficient)).sum();
            // An overflow in `big` passes to the constant, where it is noticed.
            let constant = system.known_part(expr).combine(1, &big, 0);
            Row {
                denominator: 1,
                big: big.constant_term(),
                constant,
                coefficients,
                is_satisfied: false,
            }
        };
        let mut context = system.conj.clone();
        let mut proper =
            context.extract(|constraint| system.unknown_terms(constraint.expr()).next().is_some());
        proper.sort_by_key(|constraint| !constraint.is_equality());
        Problem {
            context,
            unknowns: system.unknowns.iter().map(|&var| row(&var.into())).collect(),
            constraints: proper.iter().flat_map(Constraint::sides).map(|side| row(&side)).collect(),
        }
    }

    /// Follows one branch to its end, and leaves the others in `pending`.
    fn solve(
        mut self,
        solver: &Solver,
        wanted: usize,
        pending: &mut Vec<Problem>,
    ) -> Result<Option<Piece>, GaveUp> {
        loop {
            let index = match self.doubtful_row(solver)? {
                Some((index, true)) => index,
                Some((index, false)) => {
                    self.split(index, pending);
                    continue;
                }
                None => match self.fractional_unknown(solver)? {
                    None => return self.into_piece(solver, wanted).map(Some),
                    Some(unknown) => {
                        self.constraints.push(self.unknowns[unknown].cut());
                        let index = self.constraints.len() - 1;
                        // A cut is never positive, so pivoting on it is right for all parameters.
                        if !self.constraints[index].can_grow() {
                            continue;
                        }
                        index
                    }
                },
            };
            let Some(column) = self.pivot_column(&self.constraints[index]) else { return Ok(None) };
            self.pivot(solver, index, column)?;
        }
    }

    /// A row that may be negative, and whether it always is. Those that need no new branch come first.
    fn doubtful_row(&mut self, solver: &Solver) -> Result<Option<(usize, bool)>, GaveUp> {
        let plainly_negative = |row: &Row| {
            row.big < 0
                || (row.big == 0
                    && row.constant.constant_term() < 0
                    && row.constant.terms().is_empty())
        };
        if let Some(index) = self.constraints.iter().position(plainly_negative) {
            return Ok(Some((index, true)));
        }
        let mut open = Vec::new();
        for (index, row) in self.constraints.iter_mut().enumerate() {
            row.is_satisfied = row.is_satisfied
                || row.big > 0
                || solver.implies(&self.context, &row.condition())?;
            if !row.is_satisfied {
                if solver.is_empty_with(&self.context, &[row.condition()])? {
                    return Ok(Some((index, true)));
                }
                open.push(index);
            }
        }
        Ok(open
            .into_iter()
            .min_by_key(|&index| self.constraints[index].can_grow())
            .map(|index| (index, false)))
    }

    /// Goes on where a row is satisfied, and leaves the rest of the context for later if it may have a solution.
    fn split(&mut self, index: usize, pending: &mut Vec<Problem>) {
        let condition = self.constraints[index].condition();
        if self.constraints[index].can_grow() {
            let mut other = self.clone();
            other.context.extend(condition.negated());
            pending.push(other);
        }
        self.context.add(condition);
        self.constraints[index].is_satisfied = true;
    }

    fn fractional_unknown(&self, solver: &Solver) -> Result<Option<usize>, GaveUp> {
        for (index, row) in self.unknowns.iter().enumerate().filter(|(_, row)| row.denominator > 1)
        {
            let residue = least_residues(&row.constant, row.denominator);
            if !solver.implies(&self.context, &Constraint::divisible(residue, row.denominator))? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// The column that raises `row` with the lexicographically least increase of the unknowns.
    fn pivot_column(&self, row: &Row) -> Option<usize> {
        let entries = &row.coefficients;
        (0..entries.len()).filter(|&column| entries[column] > 0).min_by(|&a, &b| {
            let orders = self.unknowns.iter().map(|unknown| &unknown.coefficients);
            let mut orders =
                orders.map(|own| i64::compare_products(&own[a], &entries[b], &own[b], &entries[a]));
            orders.find(|order| order.is_ne()).unwrap_or(a.cmp(&b))
        })
    }

    /// Exchanges a constraint with the non-negative integer of a column.
    fn pivot(&mut self, solver: &Solver, index: usize, column: usize) -> Result<(), GaveUp> {
        solver.spend(4 * (self.unknowns.len() + self.constraints.len()))?;
        let old = &self.constraints[index];
        let mut coefficients =
            old.coefficients.iter().map(Number::negated).collect::<Result<Vec<_>, _>>()?;
        coefficients[column] = old.denominator;
        let (denominator, big, constant) =
            (old.coefficients[column], old.big.negated()?, -&old.constant);
        let solved = Row { denominator, big, constant, coefficients, is_satisfied: false };
        solved.constant.check()?;
        self.constraints.remove(index);
        for row in self.unknowns.iter_mut().chain(&mut self.constraints) {
            row.substitute(column, &solved)?;
        }
        self.constraints.push(solved);
        Ok(())
    }

    fn into_piece(self, solver: &Solver, wanted: usize) -> Result<Piece, GaveUp> {
        let value = |row: &Row| match row.big {
            0 => row.constant.check().map(|()| row.constant.floor_div(row.denominator)),
            _ => Err(GaveUp::TooLarge),
        };
        let values = self.unknowns[..wanted].iter().map(value).collect::<Result<_, _>>()?;
        Ok((solver.simplify(&self.context)?, values))
    }
}

impl Row {
    fn condition(&self) -> Constraint {
        Constraint::non_negative(self.constant.clone()).multiplied_out()
    }

    fn can_grow(&self) -> bool {
        self.coefficients.iter().any(|&coefficient| coefficient > 0)
    }

    /// The Gomory cut: the fractional parts of the terms must make up what the constant lacks to a whole number.
    fn cut(&self) -> Row {
        let denominator = self.denominator;
        let residue = least_residues(&self.constant, denominator);
        let constant = &residue - residue.ceil_div(denominator) * denominator;
        let coefficients = self
            .coefficients
            .iter()
            .map(|coefficient| coefficient.rem_euclid(denominator))
            .collect();
        Row { denominator, big: 0, constant, coefficients, is_satisfied: false }
    }

    fn substitute(&mut self, column: usize, value: &Row) -> Result<(), GaveUp> {
        let (scale, factor) = (value.denominator, std::mem::take(&mut self.coefficients[column]));
        if factor == 0 {
            return Ok(());
        }
        self.is_satisfied = false;
        self.denominator = self.denominator.times(&scale)?;
        self.constant = self.constant.combine(scale, &value.constant, factor);
        let mut common =
            gcd(self.denominator, gcd(self.constant.content(), self.constant.constant_term()));
        let others = value.coefficients.iter().chain([&value.big]);
        for (own, other) in self.coefficients.iter_mut().chain([&mut self.big]).zip(others) {
            *own = own.times(&scale)?.plus(&other.times(&factor)?)?;
            common = gcd(common, *own);
        }
        if common > 1 {
            self.constant = self.constant.divided(common);
            self.coefficients
                .iter_mut()
                .chain([&mut self.big, &mut self.denominator])
                .for_each(|n| *n /= common);
        }
        self.constant.check()
    }
}
