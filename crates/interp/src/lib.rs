//! The reference interpreter, and the arguments that it shares with the engines that run native code.

mod arguments;
mod arithmetic;
mod externs;
mod math;
mod value;

pub use arguments::{Argument, ArgumentError, Arguments, Array, Difference, Inputs, Tolerance};
pub use externs::{Libraries, LibraryError, replace_with_stand_ins};
pub use value::Value;
