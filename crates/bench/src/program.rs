//! What is built and timed, whichever suite it comes from.

use anyhow::Result;

use crate::arrays::Array;

/// A row of the table.
pub struct Benchmark {
    /// `group/kernel`.
    pub name: String,
    pub timed: Program,
    /// The same at a size whose arrays can be printed; none if `timed` prints its own.
    pub checked: Option<Program>,
}

/// The sources of one executable, which prints the kernel's time on its first line.
pub struct Program {
    /// Names and contents. [`KERNEL_C`] and [`SUPPORT_C`] are among them.
    pub files: Vec<(String, String)>,
    /// Preprocessor flags for all of them.
    pub flags: Vec<String>,
    /// Reads the arrays from a run that was given an argument.
    pub read_arrays: ArrayReader,
}

/// Takes standard output after the time, and standard error.
pub type ArrayReader = Box<dyn Fn(&[u8], &[u8]) -> Result<Vec<Array>>>;

/// The file that each variant builds in its own way.
pub const KERNEL_C: &str = "kernel.c";
/// The same kernel in IR, if there is one.
pub const KERNEL_IR: &str = "kernel.ir";
/// The same kernel as a call to OpenBLAS, if there is one.
pub const OPENBLAS_C: &str = "openblas.c";
/// The file that is built once, and linked with every variant.
pub const SUPPORT_C: &str = "support.c";

impl Benchmark {
    pub fn group(&self) -> &str {
        group_of(&self.name)
    }
}

impl Program {
    pub fn has(&self, file: &str) -> bool {
        self.files.iter().any(|(name, _)| name == file)
    }
}

pub fn group_of(name: &str) -> &str {
    name.split('/').next().unwrap_or(name)
}

/// The text of a file, or an error that names it.
pub fn read(path: &std::path::Path) -> Result<String> {
    use anyhow::Context;
    std::fs::read_to_string(path).with_context(|| format!("cannot read '{}'", path.display()))
}
