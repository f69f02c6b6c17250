//! Translation of sparse expressions to dense rows. A floor `q = floor(e/d)` gets a column and the two
//! inequalities `0 <= e - d*q <= d - 1`.

use smallvec::SmallVec;

use super::number::scale;
use super::system::{Rows, System};
use super::{Number, Outcome};
use crate::{Aff, Atom, Constraint, Floor, Var};

/// The meaning of the columns: the constant, the variables, then the floors.
pub(super) struct Layout<'a> {
    vars: SmallVec<[Var; 32]>,
    floors: SmallVec<[&'a Floor; 8]>,
}

impl<'a> Layout<'a> {
    pub fn new(exprs: impl Iterator<Item = &'a Aff>) -> Outcome<Layout<'a>> {
        let mut layout = Layout { vars: SmallVec::new(), floors: SmallVec::new() };
        for expr in exprs {
            layout.include(expr)?;
        }
        Ok(layout)
    }

    pub fn system<N: Number>(
        &self,
        constraints: [&[Constraint]; 2],
        tracked: &[Aff],
    ) -> Outcome<System<N>> {
        let count = constraints[0].len() + constraints[1].len();
        let mut system = System::new(self.definitions(count)?);
        for constraint in constraints.into_iter().flatten() {
            let rows = if constraint.is_equality() {
                &mut system.equalities
            } else {
                &mut system.inequalities
            };
            self.write(constraint.expr(), rows.push_zeros());
        }
        tracked.iter().for_each(|expr| self.write(expr, system.tracked.push_zeros()));
        Ok(system)
    }

    /// The inequalities that define the floors, with room for `spare` more.
    pub fn definitions<N: Number>(&self, spare: usize) -> Outcome<Rows<N>> {
        let mut rows = Rows::<N>::with_capacity(
            1 + self.vars.len() + self.floors.len(),
            2 * self.floors.len() + spare,
        );
        for (index, floor) in self.floors.iter().enumerate() {
            let column = 1 + self.vars.len() + index;
            let lower = rows.push_zeros();
            self.write(&floor.numerator, lower);
            lower[column] = (-floor.denominator).into();
            let upper = rows.push_zeros();
            self.write(&floor.numerator, upper);
            scale(upper, &(-1).into())?;
            upper[0] = upper[0].plus(&(floor.denominator - 1).into())?;
            upper[column] = floor.denominator.into();
        }
        Ok(rows)
    }

    /// Writes an included expression to a row of zeros.
    pub fn write<N: Number>(&self, expr: &Aff, row: &mut [N]) {
        row[0] = expr.constant_term().into();
        for (atom, coefficient) in expr.terms() {
            row[self.column(atom).expect("the layout includes every atom of its query")] =
                (*coefficient).into();
        }
    }

    fn column(&self, atom: &Atom) -> Option<usize> {
        match atom {
            Atom::Var(var) => Some(1 + self.vars.iter().position(|known| known == var)?),
            Atom::Floor(floor) => {
                let is_same = |known: &&Floor| std::ptr::eq(*known, &**floor) || **known == **floor;
                Some(1 + self.vars.len() + self.floors.iter().position(is_same)?)
            }
        }
    }

    fn include(&mut self, expr: &'a Aff) -> Outcome<()> {
        expr.check()?;
        for (atom, _) in expr.terms() {
            match atom {
                _ if self.column(atom).is_some() => {}
                Atom::Var(var) => self.vars.push(*var),

                Atom::Floor(floor) => {
                    self.include(&floor.numerator)?;
                    self.floors.push(floor);
                }
            }
        }
        Ok(())
    }
}
