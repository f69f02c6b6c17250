//! Queries whose answers are points.

use crate::aff::vars_of;
use crate::dense::{self, Optimum};
use crate::{Aff, Conj, Constraint, Extremum, GaveUp, Solver, Var};

/// A value for every variable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Point {
    /// Sorted by variable.
    values: Vec<(Var, i64)>,
}

impl Point {
    /// The value of `var`; 0 if it was not constrained.
    pub fn get(&self, var: Var) -> i64 {
        self.values
            .binary_search_by_key(&var, |entry| entry.0)
            .map_or(0, |index| self.values[index].1)
    }
}

impl Solver {
    /// Some point, if there is one. Small values are preferred.
    pub fn sample(&self, conj: &Conj) -> Result<Option<Point>, GaveUp> {
        let Some(mut best) = self.lexmin(conj, &[])? else { return Ok(None) };
        let mut narrowed = conj.clone();
        for var in conj.vars() {
            let within = |radius: i64| [Constraint::ge(var, -radius), Constraint::le(var, radius)];
            let mut radius = 0;
            while radius < best.get(var).saturating_abs() {
                match self.lexmin(&narrowed.intersect(&Conj::from_iter(within(radius))), &[]) {
                    Ok(Some(point)) => best = point,
                    Ok(None) => radius = radius.saturating_mul(2).saturating_add(1),
                    // Any point will do.
                    Err(_) => return Ok(Some(best)),
                }
            }
            narrowed.extend(within(best.get(var).saturating_abs()));
        }
        Ok(Some(best))
    }

    /// A point at which the tuple of objectives is lexicographically least; `None` if the set is empty.
    /// Objectives that are not bounded below give [`GaveUp::TooLarge`].
    pub fn lexmin(&self, conj: &Conj, objectives: &[Aff]) -> Result<Option<Point>, GaveUp> {
        let vars = vars_of(conj.constraints().iter().map(Constraint::expr).chain(objectives));
        let tracked: Vec<Aff> =
            objectives.iter().cloned().chain(vars.iter().map(|&var| var.into())).collect();
        match dense::optimize(self, [conj.constraints(), &[]], &tracked, objectives.len())? {
            Optimum::Empty => Ok(None),
            Optimum::Unbounded => Err(GaveUp::TooLarge),
            Optimum::At(values) => Ok(Some(Point {
                values: vars.into_iter().zip(values.into_iter().skip(objectives.len())).collect(),
            })),
        }
    }

    /// Visits in lexicographic order the values that `vars` take at points of the set.
    /// Variables that are not bounded give [`GaveUp::TooLarge`].
    pub fn for_each_point(
        &self,
        conj: &Conj,
        vars: &[Var],
        visit: &mut dyn FnMut(&[i64]),
    ) -> Result<(), GaveUp> {
        if !vars.is_empty() {
            self.scan(conj, vars, &mut Vec::new(), visit)?;
        } else if !self.is_empty(conj)? {
            visit(&[]);
        }
        Ok(())
    }

    /// Enumerates the variables after `prefix`, whose values are already substituted. Returns whether it found any.
    fn scan(
        &self,
        conj: &Conj,
        vars: &[Var],
        prefix: &mut Vec<i64>,
        visit: &mut dyn FnMut(&[i64]),
    ) -> Result<bool, GaveUp> {
        let var = vars[prefix.len()];
        let Some(first) = finite(self.minimize(conj, &var.into())?)? else { return Ok(false) };
        let Some(last) = finite(self.maximize(conj, &var.into())?)? else { return Ok(false) };
        let is_alone = conj.vars() == [var];
        let mut next = Some(first);
        while let Some(value) = next {
            self.spend(1)?;
            prefix.push(value);
            let found = if prefix.len() < vars.len() {
                self.scan(&conj.replace(var, &value.into()), vars, prefix, visit)?
            } else if is_alone {
                conj.contains(&|_| value)
            } else {
                !self.is_empty_with(conj, &[Constraint::equal(var, value)])?
            };
            if found && prefix.len() == vars.len() {
                visit(prefix);
            }
            prefix.pop();
            next = match found {
                _ if value == last => None,
                true => Some(value + 1),
                // A gap may be long, so jump over it.
                false => {
                    finite(self.minimize(&conj.with(Constraint::gt(var, value)), &var.into())?)?
                }
            };
        }
        Ok(true)
    }
}

fn finite(extremum: Extremum) -> Result<Option<i64>, GaveUp> {
    match extremum {
        Extremum::Empty => Ok(None),
        Extremum::Unbounded => Err(GaveUp::TooLarge),
        Extremum::At(value) => Ok(Some(value)),
    }
}
