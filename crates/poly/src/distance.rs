//! Dependences as people write them: a distance or a direction for each common loop.

use std::fmt;

use itertools::Itertools;
use lxopt_ir::Function;
use lxopt_sets::{Aff, Conj, Extremum, GaveUp, Solver};

use crate::{Dependence, Model, vars};

/// The range of an expression on a set; `None` where it has no bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Distance {
    /// Its least value.
    pub least: Option<i64>,
    /// Its greatest value.
    pub most: Option<i64>,
}

impl Distance {
    /// The range of `lead` on a set that is not empty.
    pub fn of(lead: &Aff, set: &Conj, solver: &Solver) -> Result<Self, GaveUp> {
        let bound = |extremum| if let Extremum::At(value) = extremum { Some(value) } else { None };
        Ok(Self {
            least: bound(solver.minimize(set, lead)?),
            most: bound(solver.maximize(set, lead)?),
        })
    }

    /// Its one value, if it has only one.
    pub fn as_constant(self) -> Option<i64> {
        self.least.filter(|_| self.least == self.most)
    }
}

/// A number, or else the direction: `<` if the source's iterator is the smaller.
impl fmt::Display for Distance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.as_constant(), self.least, self.most) {
            (Some(constant), ..) => write!(f, "{constant}"),
            (_, Some(1..), _) => f.write_str("<"),
            (_, Some(0), _) => f.write_str("<="),
            (_, _, Some(..0)) => f.write_str(">"),
            (_, _, Some(0)) => f.write_str(">="),
            _ => f.write_str("*"),
        }
    }
}

impl Model {
    /// The sink's iterator less the source's, for each loop around both.
    pub fn distances(
        &self,
        dependence: &Dependence,
        solver: &Solver,
    ) -> Result<Vec<Distance>, GaveUp> {
        (0..self.common_depth(dependence.source, dependence.sink))
            .map(|depth| {
                Distance::of(
                    &dependence.lead(&|_| vars::iterator(depth).into()),
                    &dependence.relation,
                    solver,
                )
            })
            .collect()
    }

    /// A dependence in words, such as `flow dependence on 'A' from S1 to S2, distance (1, -1)`.
    pub fn describe(
        &self,
        dependence: &Dependence,
        function: &Function,
        solver: &Solver,
    ) -> String {
        let vector = match self.distances(dependence, solver) {
            Ok(distances) if !distances.is_empty() => {
                let is_uniform = distances.iter().all(|distance| distance.as_constant().is_some());
                format!(
                    ", {} ({})",
                    if is_uniform { "distance" } else { "direction" },
                    distances.iter().join(", ")
                )
            }
            _ => String::new(),
        };
        format!(
            "{}{} dependence on '{}' from {} to {}{vector}",
            if dependence.is_exact { "" } else { "possible " },
            dependence.kind,
            function.name_of(dependence.var),
            self.statements[dependence.source].name,
            self.statements[dependence.sink].name,
        )
    }
}
