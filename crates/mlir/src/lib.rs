//! Everything that touches MLIR: output in the `affine`, `scf` and `llvm` dialects, object files, the
//! JIT, and MLIR as input. `docs/mlir.md` describes them.
//!
//! ```
//! let module = lxopt_ir::parse("func @zero(N: index, A: f64[N]) { for i in 0..N { A[i] = 0.0; } }");
//! let text = lxopt_mlir::to_text(&module.unwrap(), lxopt_mlir::Dialect::Affine).unwrap();
//! assert!(text.contains("affine.store"));
//! ```

mod builder;
mod context;
mod emit;
mod input;
mod jit;
mod native;

pub use emit::Dialect;
pub use input::{pass, read, rewrite};
pub use jit::Jit;
pub use melior;
pub use native::to_object;

/// Why a module could not be translated or run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A fault at a place in the input.
    #[error("{0}")]
    Located(#[from] lxopt_ir::Diagnostic),
    /// The program has threads, and their library is not installed.
    #[error("cannot load LLVM's OpenMP library (Debian: 'apt install libomp-22-dev'): {0}")]
    NoOpenMp(String),
    /// MLIR or LLVM rejected what lxopt built, which is a bug in lxopt.
    #[error("{0}")]
    Internal(String),
}

/// The module as MLIR that has passed MLIR's verifier.
pub fn to_text(module: &lxopt_ir::Module, dialect: Dialect) -> Result<String, Error> {
    let context = context::new();
    let built = match dialect {
        Dialect::Llvm => native::lower(&context, module)?.0,
        Dialect::Affine | Dialect::Scf => emit::module(&context, module, dialect)?.0,
    };
    Ok(built.as_operation().to_string())
}
