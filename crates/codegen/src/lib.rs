//! Turns a plan into loops, one row at a time (after Torres, Ayguadé, Labarta and Valero, LCPC 1993).
//!
//! The paper writes `T = H·U`, scans the dense space `K = U·I`, and steps by the diagonal of `H`. Here the
//! Hermite form is built a row at a time and for each statement, which also serves plans that are
//! singular, quasi-affine or different for each statement. At each level:
//!
//! 1. Euclid's algorithm on the unknown iterators brings each statement's row to `offset + step*u`.
//! 2. The statements' common lattice gives the loop's own offset and step, and a dense counter `k`.
//! 3. Fourier–Motzkin elimination of the other unknowns gives each statement's range of `k`.
//! 4. Statements whose ranges never interleave get loops of their own; the others share one, split
//!    on request wherever a statement starts or stops.
//!
//! For the rows `(i1 + 2*i2, i1)`, the first makes `i1 = j1 - 2*i2`, so the second is `j1 + 2*u` with
//! `u = -i2`: the inner loop steps by 2, and no hole is tested for.

mod bounds;
mod counters;
mod level;
mod locals;
mod part;
mod pipeline;
mod scan;
mod separate;
mod space_rows;

use lxopt_ir::Block;
use lxopt_poly::{Model, Plan, Region};
use lxopt_sets::{GaveUp, Solver};

/// How far to go in removing guards.
#[derive(Clone, Copy, Debug)]
pub struct Separation {
    /// Whether to split every loop, or only those whose row is marked `#[split]`.
    pub everywhere: bool,
    /// How many copies of each statement, on average, splitting may make.
    pub growth: usize,
}

impl Default for Separation {
    fn default() -> Self {
        Self { everywhere: false, growth: 24 }
    }
}

/// The loops for a plan.
pub struct Generated {
    /// The statements that replace the region's.
    pub body: Block,
    /// Whether guards remain because the bound on code growth was reached.
    pub reached_growth_limit: bool,
}

/// Loops that run the instances of `model` in the order of `plan`, whose legality the caller has checked.
pub fn generate(
    region: &mut Region,
    model: &Model,
    plan: &Plan,
    separation: Separation,
    solver: &Solver,
) -> Result<Generated, GaveUp> {
    scan::Scanner::run(region, model, plan, separation, solver)
}
