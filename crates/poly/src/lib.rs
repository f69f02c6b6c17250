//! The affine view of a function.
//!
//! A function is cut into [`Region`]s. The [`Model`] of one lists its statements with their domains and
//! references; [`Model::dependences`] says which instances must keep their order; a [`Plan`] gives a
//! new order, and [`Plan::check`] is the one test of whether that is legal.
//!
//! ```
//! use lxopt_poly::{Model, for_each_region};
//!
//! let text = "func @f(N: index, A: f64[N]) { for i in 2..N { A[i] = A[i - 2]; } }";
//! let function = lxopt_ir::parse(text).unwrap().functions.remove(0);
//! for_each_region(&function, &mut |region| {
//!     let (model, solver) = (Model::of(region), lxopt_sets::Solver::default());
//!     let dependences = model.dependences(&solver).unwrap();
//!     let described = model.describe(&dependences[0], &function, &solver);
//!     assert_eq!(described, "flow dependence on 'A' from S1 to S1, distance (2)");
//! });
//! ```

mod affine;
mod dependence;
mod distance;
mod extract;
mod extrema;
mod legality;
mod model;
mod nonlinear;
mod piecewise;
mod plan;
mod references;
mod region;
mod rewrite;
mod scope;
mod sites;
mod symbols;
pub mod vars;

pub use affine::Translator;
pub use dependence::{Dependence, Kind};
pub use distance::Distance;
pub use extrema::name_extrema;
pub use legality::{Unordered, Violation};
pub use model::{Local, LoopId, LoopInfo, Model, Reference, Statement, StmtId};
pub use nonlinear::NestAtoms;
pub use piecewise::Piecewise;
pub use plan::{Plan, Row};
pub use region::{Coverage, Region, for_each_region, rewrite_regions};
pub use rewrite::{are_apart, gap, gap_in_row, most_trips, rewrite_loops, tidy};
pub use scope::{Scope, stated_space_rows};
pub use symbols::Symbols;
