//! The functions of `<math.h>`, taken from the C library so that compiled code gives the same bits.

use std::sync::LazyLock;

use libloading::Library;
use lxopt_ir::{MathFn, Scalar, UnaryOp};

use crate::arithmetic::{self, Trap};

macro_rules! c_library {
    ($($variant:ident $double:ident $single:ident ($($argument:ident)+),)*) => {
        #[link(name = "m")]
        unsafe extern "C" {
            $(safe fn $double($($argument: f64),+) -> f64; safe fn $single($($argument: f32),+) -> f32;)*
        }

        fn apply_float(function: MathFn, is_double: bool, words: [u64; 3]) -> u64 {
            match function {
                $(MathFn::$variant => {
                    let [$($argument,)+ ..] = words;
                    if is_double {
                        $double($(f64::from_bits($argument)),+).to_bits()
                    } else {
                        $single($(f32::from_bits($argument as u32)),+).to_bits().into()
                    }
                })*
            }
        }
    };
}

c_library! {
    Abs fabs fabsf (x), Sqrt sqrt sqrtf (x), Fma fma fmaf (x y z), Fmin fmin fminf (x y),
    Fmax fmax fmaxf (x y), Copysign copysign copysignf (x y), Floor floor floorf (x),
    Ceil ceil ceilf (x), Trunc trunc truncf (x), Round round roundf (x), Rint rint rintf (x),
    Fmod fmod fmodf (x y), Exp exp expf (x), Exp2 exp2 exp2f (x), Expm1 expm1 expm1f (x),
    Log log logf (x), Log2 log2 log2f (x), Log10 log10 log10f (x), Log1p log1p log1pf (x),
    Pow pow powf (x y), Cbrt cbrt cbrtf (x), Hypot hypot hypotf (x y), Erf erf erff (x),
    Erfc erfc erfcf (x), Sin sin sinf (x), Cos cos cosf (x), Tan tan tanf (x), Asin asin asinf (x),
    Acos acos acosf (x), Atan atan atanf (x), Atan2 atan2 atan2f (x y), Sinh sinh sinhf (x),
    Cosh cosh coshf (x), Tanh tanh tanhf (x), Asinh asinh asinhf (x), Acosh acosh acoshf (x),
    Atanh atanh atanhf (x),
}

/// Rust links a `cbrt` of its own in place of the C library's, and the two differ in the last bit.
fn cube_root(is_double: bool, word: u64) -> Option<u64> {
    // SAFETY: this is the C library, which is loaded already, and these are its signatures.
    static LIBM: LazyLock<Option<Library>> =
        LazyLock::new(|| unsafe { Library::new("libm.so.6") }.ok());
    let libm = LIBM.as_ref()?;
    Some(if is_double {
        unsafe { libm.get::<extern "C" fn(f64) -> f64>(b"cbrt\0") }.ok()?(f64::from_bits(word))
            .to_bits()
    } else {
        unsafe { libm.get::<extern "C" fn(f32) -> f32>(b"cbrtf\0") }.ok()?(f32::from_bits(
            word as u32,
        ))
        .to_bits()
        .into()
    })
}

/// Applies `function` to as many of `words` as it takes.
pub(crate) fn apply(function: MathFn, scalar: Scalar, words: [u64; 3]) -> Result<u64, Trap> {
    if function == MathFn::Cbrt
        && let Some(root) = cube_root(scalar == Scalar::F64, words[0])
    {
        Ok(root)
    } else if scalar.is_float() {
        Ok(apply_float(function, scalar == Scalar::F64, words))
    } else if scalar.widen(words[0] as i64) < 0 {
        arithmetic::unary(UnaryOp::Neg, scalar, words[0])
    } else {
        Ok(words[0])
    }
}
