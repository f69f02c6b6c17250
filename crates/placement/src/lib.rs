//! Where data lives and where statements run.
//!
//! The model is that of Fortran D and HPF. An array is aligned, perhaps through other arrays, to a template. Each
//! distributed dimension of the template is an [`Axis`], dealt out along one dimension of a [`Grid`] of processors. An
//! instance of a statement runs on the owner of the cell that its *space rows* give, in the statement's *home* template.
//!
//! [`Placement`] holds this as expressions, for any program. [`Layout`] is its affine view for one model.
//!
//! ```
//! use lxopt_placement::Placement;
//!
//! let text = "func @f(A: f64[9]) { template E[20]; align A[i] with E[2*i + 1]; distribute E[cyclic(2)]; }";
//! let function = lxopt_ir::parse(text).unwrap().functions.remove(0);
//! let mut scope = lxopt_poly::Scope::of(&function);
//! function.body.iter().for_each(|stmt| scope.pass(stmt, &function));
//! let placement = Placement::in_scope(&scope).unwrap();
//! let (template, cell) = placement.cell(function.params[0].var, &[3.into()]).unwrap();
//! assert_eq!(function.show(cell[0].as_ref().unwrap()), "2*3 + 1");
//! assert_eq!(placement.axes(template)[0].deal(20, 2).owner(7), 1);
//! ```

mod directives;
mod grid;
mod layout;

pub use directives::{Axis, Group, Placement};
pub use grid::{Deal, Grid, GridError};
pub use layout::{Coordinate, Layout, Placed, Use};
