//! The pass manager: how a pass is declared, configured and run.
//!
//! ```
//! use lxopt_ir::Function;
//! use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
//!
//! pub const COUNT: PassInfo = PassInfo {
//!     name: "count",
//!     summary: "Say how many statements each function has",
//!     description: "",
//!     options: &[],
//!     run: count,
//! };
//!
//! fn count(function: &mut Function, _: &Options, context: &Context) -> PassResult {
//!     context.remark(function.span, format!("{} statements", function.body.len()));
//!     Ok(Outcome::Unchanged)
//! }
//! ```

mod context;
mod options;
mod pass;
mod target;

pub use context::{Analysis, Context, FpMode, Settings};
pub use options::{OptionError, OptionKind, OptionSpec, Options};
pub use pass::{Outcome, PassInfo, PassResult};
pub use target::Target;
