//! Canonical polynomials with rational coefficients, after Haghighat and Polychronopoulos, *Symbolic Analysis for
//! Parallelizing Compilers*.
//!
//! A polynomial is over the variables of the integer-set library, so that its linear cases can go to the solver.
//!
//! ```
//! use lxopt_sets::Var;
//! use lxopt_symbolic::Poly;
//!
//! let (i, n) = (Var(0), Var(1));
//! let triangle = (Poly::from(i) + Poly::from(1)).sum(i, &0.into(), &(Poly::from(n) - 1.into()));
//! assert_eq!(triangle.substitute(n, &4.into()), Poly::from(10));
//! ```

mod atoms;
mod count;
mod poly;
mod sign;

pub use atoms::Atoms;
pub use count::{Cases, points, polynomial_points};
pub use poly::Poly;
pub use sign::{extreme, is_non_negative};
