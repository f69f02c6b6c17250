//! Which variable of a set stands for what. Each family has its own range of numbers.

use lxopt_sets::{Aff, Var};

const FAMILY: u32 = 1 << 12;
const FIRST_PARAMETER: u32 = 1 << 24;

/// The iterator of the loop at `depth` within a region, counting from 0.
pub fn iterator(depth: usize) -> Var {
    Var(depth as u32)
}

/// The same iterator of the later instance, in a relation between two.
pub fn sink_iterator(depth: usize) -> Var {
    Var(FAMILY + depth as u32)
}

/// The value of a plan's row at `level`.
pub fn time(level: usize) -> Var {
    Var(2 * FAMILY + level as u32)
}

/// The subscript of an array's dimension.
pub fn subscript(dimension: usize) -> Var {
    Var(3 * FAMILY + dimension as u32)
}

/// A variable for one computation's own use.
pub fn scratch(number: usize) -> Var {
    Var(4 * FAMILY + number as u32)
}

pub(crate) fn parameter(number: usize) -> Var {
    Var(FIRST_PARAMETER + number as u32)
}

/// The depth of an [`iterator`].
pub fn depth_of(var: Var) -> Option<usize> {
    (var.0 < FAMILY).then_some(var.0 as usize)
}

/// The depth of a [`sink_iterator`].
pub fn sink_depth_of(var: Var) -> Option<usize> {
    number_in(1, var)
}

/// The dimension of a [`subscript`].
pub fn dimension_of(var: Var) -> Option<usize> {
    number_in(3, var)
}

/// The level of a [`time`].
pub fn level_of(var: Var) -> Option<usize> {
    number_in(2, var)
}

fn number_in(family: u32, var: Var) -> Option<usize> {
    (var.0 / FAMILY == family).then_some((var.0 % FAMILY) as usize)
}

pub(crate) fn parameter_number(var: Var) -> Option<usize> {
    var.0.checked_sub(FIRST_PARAMETER).map(|number| number as usize)
}

/// Whether it keeps one value throughout a region.
pub fn is_parameter(var: Var) -> bool {
    var.0 >= FIRST_PARAMETER
}

/// Those of `all` that are not parameters.
pub fn unknowns(all: impl IntoIterator<Item = Var>) -> Vec<Var> {
    all.into_iter().filter(|&var| !is_parameter(var)).collect()
}

/// The substitution that turns each [`iterator`] into its [`sink_iterator`].
pub fn to_sink(var: Var) -> Option<Aff> {
    depth_of(var).map(|depth| sink_iterator(depth).into())
}
