//! The functions of `<math.h>`, externs, and the run-time library.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{BinaryOp, Diagnostic, Expr, MathFn, Module, Scalar, Type};
use melior::ir::{Region, ValueLike};

use super::expr::UNORDERED;
use super::{Dialect, Emitter, types};
use crate::builder::{Op, Val, quoted};

/// The functions that the output calls and does not define.
#[derive(Default)]
pub(crate) struct Callees {
    by_name: IndexMap<String, Callee>,
    /// A name that is called with two signatures.
    clash: Option<String>,
}

struct Callee {
    signature: String,
    /// For a function of its arguments alone, their types.
    pure_in: Option<Vec<Scalar>>,
}

impl Callees {
    /// Whether the output calls `name`.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// Refuses a function or an extern that hides one of the C library's.
    pub(super) fn check_names(&self, module: &Module) -> Result<(), Diagnostic> {
        let defined = module.functions.iter().filter(|function| self.has(&function.name));
        let declared = module.externs.iter().filter(|e| self.clash.as_ref() == Some(&e.name));
        let mut clashes = (defined.map(|function| (&function.name, function.span)))
            .chain(declared.map(|declared| (&declared.name, declared.span)));
        clashes.next().map_or(Ok(()), |(name, span)| {
            let message = format!("'@{name}' has the name of a C function that the output calls");
            Err(Diagnostic::error(span, message))
        })
    }

    pub(crate) fn declarations<'c>(
        &self,
        dialect: Dialect,
    ) -> impl Iterator<Item = (&str, Op<'c>)> {
        self.by_name
            .iter()
            .map(move |(name, callee)| (name.as_str(), callee.declaration(name, dialect)))
    }
}

impl Callee {
    fn declaration<'c>(&self, name: &str, dialect: Dialect) -> Op<'c> {
        let op = Op::new("func.func", &[])
            .attr("sym_name", quoted(name))
            .attr("sym_visibility", quoted("private"))
            .attr("function_type", &self.signature)
            .region(Region::new());
        let Some(params) = &self.pure_in else { return op };
        let extension = |scalar: &Scalar| match scalar {
            Scalar::I8 | Scalar::I16 => "{llvm.signext}",
            Scalar::Bool | Scalar::U8 | Scalar::U16 => "{llvm.zeroext}",
            _ => "{}",
        };
        // `nobuiltin` keeps LLVM from rewriting `pow(x, 2.0)` and the like, which can change a bit.
        op.attr("arg_attrs", format!("[{}]", params.iter().map(extension).join(", ")))
            .attr("llvm.readnone", "unit")
            .attr_if(
                dialect == Dialect::Llvm,
                "passthrough",
                r#"["nobuiltin", "nounwind", "willreturn"]"#,
            )
    }
}

/// The operation of the `math` dialect for a function.
pub(crate) fn math_operation(function: MathFn) -> Option<String> {
    Some(match function {
        MathFn::Abs => "math.absf".into(),
        MathFn::Pow => "math.powf".into(),
        MathFn::Rint => "math.roundeven".into(),
        MathFn::Fmod => "arith.remf".into(),
        MathFn::Fmin | MathFn::Fmax | MathFn::Hypot => return None,
        _ => format!("math.{}", function.name()),
    })
}

/// Whether `--convert-to-llvm` gives the function's operation the bits of the C library. It expands
/// `expm1` and `log1p` inexactly, and has no pattern for some others.
pub(crate) fn is_lowered_to_libm(function: MathFn) -> bool {
    use MathFn::*;
    math_operation(function).is_some()
        && !matches!(function, Expm1 | Log1p | Cbrt | Erf | Erfc | Asinh | Acosh | Atanh)
}

impl<'c> Emitter<'_, 'c> {
    pub(super) fn math(&mut self, function: MathFn, arguments: &[Expr], ty: Type) -> Val<'c> {
        let values = self.exprs(arguments);
        match function {
            MathFn::Abs if ty.scalar.is_unsigned() => return values[0],
            MathFn::Abs if ty.scalar.is_integer() => {
                let zero = self.integer(0, ty);
                let negated = self.apply(BinaryOp::Sub, zero, values[0], ty);
                return self.apply(BinaryOp::Max, values[0], negated, ty);
            }
            MathFn::Fmin if self.site.is_some() => return self.arith("minnumf", &values, ty),
            MathFn::Fmax if self.site.is_some() => return self.arith("maxnumf", &values, ty),
            MathFn::Fmin | MathFn::Fmax => {
                // Of two zeros `arith.minnumf` may give either, and not the same one each time.
                let (x, y) = (values[0], values[1]);
                let op = if function == MathFn::Fmin { BinaryOp::Min } else { BinaryOp::Max };
                let (extreme, y_is_nan) =
                    (self.apply(op, y, x, ty), self.compare(UNORDERED, y, y, ty));
                return self.arith("select", &[y_is_nan, x, extreme], ty);
            }
            _ => {}
        }
        match math_operation(function).filter(|_| self.uses_operation_for(function)) {
            Some(name) => self.b.pure(Op::new(name, &values), &types::of(ty)),
            None => self.call_libm(function, &values, ty),
        }
    }

    fn uses_operation_for(&self, function: MathFn) -> bool {
        use MathFn::*;
        let is_exact = matches!(
            function,
            Abs | Sqrt | Fma | Copysign | Floor | Ceil | Trunc | Round | Rint | Fmod
        );
        // In the user's MLIR it came from that operation, however the user lowers it.
        is_exact || self.site.is_some() || !self.is_native() && is_lowered_to_libm(function)
    }

    fn call_libm(&mut self, function: MathFn, values: &[Val<'c>], ty: Type) -> Val<'c> {
        if ty.is_vector() {
            let one_lane = |lane| {
                let scalars = values.iter().map(|&v| self.lane(v, lane, ty.scalar)).collect_vec();
                self.call_libm(function, &scalars, ty.scalar.into())
            };
            let lanes = (0..ty.lanes).map(one_lane).collect_vec();
            return self.b.pure(Op::new("vector.from_elements", &lanes), &types::of(ty));
        }
        let name =
            format!("{}{}", function.name(), if ty.scalar == Scalar::F32 { "f" } else { "" });
        let result = types::of(ty);
        let op = self.call(&name, values, Some(&result), Some(vec![ty.scalar; values.len()]));
        self.b.pure(op, &result)
    }

    pub(super) fn call_extern(
        &mut self,
        name: &str,
        result: Scalar,
        arguments: &[Expr],
    ) -> Val<'c> {
        let params =
            arguments.iter().map(|argument| self.function.type_of(argument).scalar).collect();
        let (values, result) = (self.exprs(arguments), types::of(result));
        let op = self.call(name, &values, Some(&result), Some(params));
        self.b.pure(op, &result)
    }

    /// Calls a function of the C or OpenMP library, and returns its results.
    pub(super) fn call_runtime(
        &mut self,
        name: &str,
        values: &[Val<'c>],
        result: Option<&str>,
    ) -> Vec<Val<'c>> {
        let op = self.call(name, values, result, None).results(result.map(|ty| self.b.ty(ty)));
        self.b.add(op)
    }

    fn call(
        &mut self,
        name: &str,
        values: &[Val<'c>],
        result: Option<&str>,
        pure_in: Option<Vec<Scalar>>,
    ) -> Op<'c> {
        let params = values.iter().map(|value| value.r#type()).join(", ");
        let signature = format!("({params}) -> ({})", result.unwrap_or_default());
        let callee = Callee { signature: signature.clone(), pure_in };
        if self.callees.by_name.entry(name.into()).or_insert(callee).signature != signature {
            self.callees.clash = Some(name.into());
        }
        Op::new("func.call", values).attr("callee", format!("@{}", quoted(name)))
    }
}
