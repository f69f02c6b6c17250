//! The pass manager: how a pass is declared, configured and run.
//!
//! ```
//! use lxopt_ir::Function;
//! use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult, Pipeline, Registry};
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
//!
//! let pipeline = Pipeline::parse(&Registry::default().with(COUNT), "func.func(count)").unwrap();
//! let mut module = lxopt_ir::parse("func @f(x: f64[]) { x[] = 0.0; }").unwrap();
//! let mut remarks = Vec::new();
//! pipeline.run(&mut module, &Default::default(), &mut remarks).unwrap();
//! assert_eq!(remarks[0].message, "1 statements");
//! ```

mod context;
mod host;
mod manager;
mod options;
mod pass;
mod pipeline;
mod registry;
mod suggest;
mod target;
mod target_text;

pub use context::{Analysis, Context, FpMode, Settings};
pub use manager::{Instrumentation, RunError};
pub use options::{OptionError, OptionKind, OptionSpec, Options};
pub use pass::{Outcome, PassInfo, PassResult};
pub use pipeline::{Pipeline, PipelineError};
pub use registry::Registry;
pub use suggest::did_you_mean;
pub use target::Target;
pub use target_text::TargetError;
