//! Exact sets of integer points bounded by quasi-affine constraints.
//!
//! An [`Aff`] is an expression over [`Var`]s and floors of such expressions, a [`Constraint`] compares one with zero,
//! a [`Conj`] is a conjunction of constraints and a [`Set`] a union of those. There are no spaces and no existential
//! variables: a parameter is a variable that the caller does not eliminate, and a division is part of an expression.
//!
//! Whatever needs search goes through a [`Solver`], which counts its steps and may answer [`GaveUp`].
//!
//! ```
//! use lxopt_sets::{Aff, Conj, Constraint, Extremum, Solver, Var};
//!
//! let (i, t) = (Var(0), Var(1));
//! let tiled = Conj::from_iter([
//!     Constraint::ge(i, 0),
//!     Constraint::lt(i, 100),
//!     Constraint::equal(t, Aff::from(i).floor_div(32)),
//! ]);
//! let solver = Solver::default();
//! assert_eq!(solver.maximize(&tiled, &t.into())?, Extremum::At(3));
//! assert!(solver.is_empty(&tiled.with(Constraint::gt(t, i)))?);
//! # Ok::<(), lxopt_sets::GaveUp>(())
//! ```

mod aff;
mod arithmetic;
mod conj;
mod constraint;
mod dense;
mod elimination;
mod matrix;
mod operators;
mod parametric;
mod points;
mod projection;
mod set;
mod simplify;
mod solve;
mod solver;
mod unions;

pub use aff::{Aff, Atom, Floor, Var};
pub use arithmetic::{ceil_div, floor_div, gcd, lcm};
pub use conj::Conj;
pub use constraint::{Constraint, Relation};
pub use matrix::{Hermite, Matrix};
pub use points::Point;
pub use set::Set;

pub use solver::{Extremum, GaveUp, Solver};
