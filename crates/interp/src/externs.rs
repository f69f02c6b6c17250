//! Where the code of an `extern` comes from: a shared library, or a stand-in.

use std::ffi::c_void;
use std::path::PathBuf;

use libloading::Library;
use lxopt_ir::{BinaryOp, Expr, Function, MathFn, Scalar};

use crate::Value;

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

/// How many integer arguments the C calling convention passes in registers.
const INTEGER_REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };
const FLOAT_REGISTERS: usize = 8;
/// The registers that are left for integers, then the stack.
const WORDS: usize = 24;

/// Calls a C function with any scalar arguments, unless they need more than [`WORDS`] words.
///
/// The System V conventions fill the integer and the floating-point registers independently, put the rest
/// on the stack one word each, and let the callee ignore what it does not take. So one signature serves.
///
/// # Safety
/// `address` must be a function with these argument types and this result type.
pub(crate) unsafe fn call(
    address: *const c_void,
    arguments: &[Value],
    result: Scalar,
) -> Option<u64> {
    let (mut floats, mut words, mut stack) = (Vec::new(), Vec::new(), Vec::new());
    for argument in arguments {
        match argument.scalar.is_float() {
            true if floats.len() < FLOAT_REGISTERS => floats.push(f64::from_bits(argument.bits)),
            false if words.len() < INTEGER_REGISTERS => words.push(argument.bits),
            _ => stack.push(argument.bits),
        }
    }
    words.resize(INTEGER_REGISTERS, 0);
    words.extend(stack);
    if words.len() > WORDS {
        return None;
    }
    floats.resize(FLOAT_REGISTERS, 0.0);
    words.resize(WORDS, 0);
    macro_rules! invoke {
        ($result:ty) => {
            invoke!($result; 0 1 2 3 4 5 6 7; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23)
        };
        ($result:ty; $($float:literal)*; $($word:literal)*) => {{
            type Callee = extern "C" fn($(invoke!(@type $float f64),)* $(invoke!(@type $word u64),)*) -> $result;
            // SAFETY: see above.
            let callee = unsafe { std::mem::transmute::<*const c_void, Callee>(address) };
            callee($(floats[$float],)* $(words[$word],)*)
        }};
        (@type $position:literal $ty:ty) => { $ty };
    }
    Some(match result {
        Scalar::F64 => invoke!(f64).to_bits(),
        Scalar::F32 => invoke!(f32).to_bits().into(),
        Scalar::Bool => invoke!(u64) & 1,
        _ => result.wrap(invoke!(i64)) as u64,
    })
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
    let real = |value: f64| Expr::f64(value);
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
