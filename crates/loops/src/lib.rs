//! What the passes that are aimed at one loop share: finding it, arithmetic on its header, reordering it
//! through the one legality check and the one generator, and judging whether threads would pay.
//!
//! Such a pass models only its own loop. The iterators around it are parameters, since a new order within one
//! run of the loop cannot break a dependence between two runs.

mod cost;
mod foresight;
mod header;
mod shares;
mod site;
mod study;

pub use cost::{AUTO, THRESHOLD, cycles, has_cycles, is_claimed, pays};
pub use foresight::{Foresight, Iteration};
pub use header::Header;
pub use shares::Shares;
pub use site::{Aim, LOOP, Refusal, Site, Unnamed, is_called, rewrite_loops};
pub use study::Study;
