//! The passes that change where values are kept, and never the order in which they are computed.

mod cells;
mod edit;
mod last_value;
mod print;
mod privatize;
mod temporaries;
mod updates;
mod webs;

pub use print::PRINT_DATAFLOW;
pub use privatize::{PRIVATIZE, RENAME};
pub use temporaries::FOLD_TEMPORARIES;

/// A solver for the questions about one variable or one loop, which gives up within a fraction of a second.
fn solver() -> lxopt_sets::Solver {
    lxopt_sets::Solver::new(3_000_000)
}
