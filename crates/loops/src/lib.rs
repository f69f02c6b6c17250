//! What the passes that are aimed at one loop share: finding it, arithmetic on its header, reordering it
//! through the one legality check and the one generator, and judging whether threads would pay.
//!
//! Such a pass models only its own loop. The iterators around it are parameters, since a new order within one
//! run of the loop cannot break a dependence between two runs.

mod cost;
mod header;
mod site;
mod study;

pub use cost::{AUTO, cycles, has_cycles, is_claimed, is_threaded, pays};
pub use header::Header;
pub use site::{Aim, LOOP, Refusal, Site, Unnamed, is_called, rewrite_loops};
pub use study::Study;
