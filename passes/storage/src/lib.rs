//! The passes that change where values are kept.

mod cells;
mod edit;
mod expand;
mod fallback;
mod fold;
mod last_value;
mod print;
mod privatize;
mod slide;
mod temporaries;
mod updates;
mod webs;

use lxopt_pass::{OptionKind, OptionSpec};

pub use expand::EXPAND;
pub use fold::FOLD;
pub use print::PRINT_DATAFLOW;
pub use privatize::{PRIVATIZE, RENAME};
pub use slide::SLIDE;
pub use temporaries::FOLD_TEMPORARIES;

const MEMORY_LIMIT: OptionSpec = OptionSpec {
    name: "memory-limit",
    kind: OptionKind::Int(0, i64::MAX),
    default: "",
    help: "how many bytes the expanded arrays may take; beyond that the original statements run; by default `--memory-limit`",
};

/// The solver's steps for expanding or folding one variable: about a second.
const LONG_BUDGET: u64 = 20_000_000;

/// A solver for the questions about one variable or one loop, which gives up within a fraction of a second.
fn solver() -> lxopt_sets::Solver {
    lxopt_sets::Solver::new(3_000_000)
}
