//! Where the code of an `extern` comes from: a shared library, or a stand-in.

use std::ffi::c_void;
use std::path::PathBuf;

use libloading::Library;
use lxopt_ir::{BinaryOp, Expr, Function, MathFn, Scalar};

/// A shared library that cannot be loaded.
#[derive(Debug, thiserror::Error)]
#[error("cannot load the shared library '{}': {reason}", path.display())]
pub struct LibraryError {
    path: PathBuf,
    reason: String,
}

/// Loaded shared libraries, searched in order.
#[derive(Debug, Default)]
pub struct Libraries {
    loaded: Vec<Library>,
    paths: Vec<PathBuf>,
}

impl Libraries {
    /// Loads each file.
    pub fn open(paths: &[PathBuf]) -> Result<Self, LibraryError> {
        let mut libraries = Self::default();
        for given in paths {
            let failed = |reason: String| LibraryError { path: given.clone(), reason };
            let path = given.canonicalize().map_err(|error| failed(error.to_string()))?;
            // SAFETY: the user asked for this library's code to be run.
            let library = unsafe { Library::new(&path) };
            libraries.loaded.push(library.map_err(|error| failed(error.to_string()))?);
            libraries.paths.push(path);
        }
        Ok(libraries)
    }

    /// Their absolute paths.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// The address of a symbol, valid while the libraries are.
    pub fn address(&self, name: &str) -> Option<*const c_void> {
        // SAFETY: only the address is taken.
        let find = |library: &Library| unsafe { library.get(name.as_bytes()).ok().map(|s| *s) };
        self.loaded.iter().find_map(find)
    }
}

/// Replaces each call of an extern that `is_missing` with an expression that depends on its name and on
/// every argument. Being IR, the stand-in is the same in every engine.
pub fn replace_with_stand_ins(function: &mut Function, is_missing: &impl Fn(&str) -> bool) {
    for stmt in &mut function.body {
        stmt.rewrite_exprs(&mut |expr| {
            if let Expr::Call(name, result, arguments) = expr
                && is_missing(name)
            {
                *expr = stand_in(name, *result, std::mem::take(arguments));
            }
        });
    }
}

fn stand_in(name: &str, result: Scalar, arguments: Vec<Expr>) -> Expr {
    let real = |value: f64| Expr::float(value, Scalar::F64);
    let phase = name.bytes().fold(0, |hash, byte| (hash * 31 + u32::from(byte)) % 1009);
    // Quotients, unlike products, cannot be fused into the sum.
    let sum = arguments.into_iter().zip(0..).fold(real(f64::from(phase) / 64.0), |sum, (x, n)| {
        let term = Expr::binary(BinaryOp::Div, x.cast(Scalar::F64), real(0.7 + f64::from(n)));
        Expr::binary(BinaryOp::Add, sum, term)
    });
    let wave = Expr::Math(MathFn::Sin, vec![sum]);
    if result == Scalar::Bool {
        return Expr::binary(BinaryOp::Gt, wave, real(0.0));
    }
    // A whole part of 0 to 2 suits a subscript, and `fmax` keeps a NaN out of the conversion.
    let positive = Expr::binary(BinaryOp::Add, wave, real(1.5));
    Expr::Math(MathFn::Fmax, vec![positive, real(0.5)]).cast(result)
}
