//! The numbering of the solver's variables: first the parameters, and then those that tell instances apart.

use lxopt_ir::VarId;
use lxopt_sets::{Aff, Conj, Var};

/// The room for each sort of variable.
const RANGE: u32 = 1 << 26;

/// An integer of the program that stays the same throughout the statements under study.
pub(crate) fn parameter(var: VarId) -> Var {
    Var(var.raw())
}

/// An unknown value that stays the same.
pub(crate) fn fixed(number: u32) -> Var {
    Var(RANGE + number)
}

/// A minimum or maximum that is treated as unknown.
pub(crate) fn extreme(number: usize) -> Var {
    Var(2 * RANGE - 1 - number as u32)
}

/// An unknown value that differs between instances.
pub(crate) fn varying(number: u32) -> Var {
    Var(2 * RANGE + number)
}

/// One subscript of any cell.
pub(crate) fn subscript(dimension: usize) -> Var {
    Var(3 * RANGE + dimension as u32)
}

/// The counter of the loop with this number, or the lane of the assignment.
pub(crate) fn of_node(number: u32) -> Var {
    Var(4 * RANGE + number)
}

pub(crate) fn is_parameter(var: Var) -> bool {
    var.0 < 2 * RANGE
}

/// The variables of `conj` that are not parameters.
pub(crate) fn of_instance(conj: &Conj) -> Vec<Var> {
    conj.vars().into_iter().filter(|&var| !is_parameter(var)).collect()
}

/// What `var` is called in the `nth` further instance of a query.
pub(crate) fn primed(var: Var, nth: u32) -> Var {
    if is_parameter(var) { var } else { Var(var.0 + 3 * RANGE * nth) }
}

/// The substitution that gives the `nth` further instance.
pub(crate) fn priming(nth: u32) -> impl Fn(Var) -> Option<Aff> {
    move |var| (!is_parameter(var)).then(|| primed(var, nth).into())
}

/// The substitution of `values` for `vars`.
pub(crate) fn binding<'a>(vars: &'a [Var], values: &'a [Aff]) -> impl Fn(Var) -> Option<Aff> + 'a {
    move |var| vars.iter().position(|own| *own == var).map(|at| values[at].clone())
}
