//! Which write gives each read its value, instance by instance.
//!
//! [`Accesses`] lists where some variables are read and written. Unlike the model that plans are made on, it
//! sees into `while` loops and tests on data. [`Accesses::reaching`] finds the sources of one read: exactly where
//! control and subscripts are affine, and otherwise as a set that holds the true one.
//!
//! ```
//! use lxopt_dataflow::{Accesses, Constants};
//!
//! let text = "func @f(N: index, A: f64[N]) { for i in 2..N { A[i] = A[i - 2]; } }";
//! let function = lxopt_ir::parse(text).unwrap().functions.remove(0);
//! let scope = lxopt_poly::Scope::of(&function);
//! let accesses = Accesses::of(&function, &scope, &function.body, Constants::Outer, &|_| true);
//! let sites = accesses.sites(function.params[1].var);
//! let reaching = accesses.reaching(sites, &sites[0], &Default::default()).unwrap();
//! let lines = accesses.describe(&function, sites, &sites[0], &reaching, &Default::default());
//! assert_eq!(lines.unwrap(), ["S1(i - 2) if i >= 4", "entry if i <= 3"]);
//! ```

mod collect;
mod describe;
mod occurrences;
mod reaching;
mod site;

pub use collect::Constants;
pub use occurrences::{Occurrence, rewrite_occurrences};
pub use reaching::{Candidate, Definition, Reaching};
pub use site::{Accesses, Action, Order, Repetition, Site, Step, earlier_iterator};
