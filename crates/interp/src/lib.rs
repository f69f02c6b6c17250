//! The reference interpreter, and the arguments that it shares with the engines that run native code.
//!
//! It runs every construct of the IR on one thread, and reports as a located [`Fault`] whatever
//! `docs/ir.md` calls an error of the program, races in threaded loops among them.
//!
//! ```
//! use lxopt_interp::{Arguments, Inputs, Interpreter};
//!
//! let text = "func @f(N: index, A: f64[N]) { for i in 0..=N { A[i] = 0.0; } }";
//! let function = &lxopt_ir::parse(text).unwrap().functions[0];
//! let mut arguments = Arguments::generate(function, &Inputs::default()).unwrap();
//! let fault = Interpreter::default().run(function, &mut arguments).unwrap_err();
//! assert_eq!(fault.to_string(), "A[10] is out of bounds: the array has [0..10] (at i = 10)");
//! ```

mod arguments;
mod arithmetic;
mod code;
mod compile;
mod externs;
mod interpreter;
mod machine;
mod math;
mod memory;
mod races;
mod value;

pub use arguments::{Argument, ArgumentError, Arguments, Array, Difference, Inputs, Tolerance};
pub use externs::{Libraries, LibraryError, replace_with_stand_ins};
pub use interpreter::{Fault, FaultKind, Instance, Interpreter, Touch};
pub use value::Value;
