//! The functions of `<math.h>`, taken from the C library so that compiled code gives the same bits.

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

/// Applies `function` to as many of `words` as it takes.
pub(crate) fn apply(function: MathFn, scalar: Scalar, words: [u64; 3]) -> Result<u64, Trap> {
    if scalar.is_float() {
        Ok(apply_float(function, scalar == Scalar::F64, words))
    } else if scalar.widen(words[0] as i64) < 0 {
        arithmetic::unary(UnaryOp::Neg, scalar, words[0])
    } else {
        Ok(words[0])
    }
}
