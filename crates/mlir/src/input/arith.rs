//! Operations that compute one value and touch no memory.

use lxopt_guard::require;
use lxopt_ir::BinaryOp::{self, *};
use lxopt_ir::{Expr, Extern, MathFn, Scalar, Type, UnaryOp};
use melior::ir::attribute::{FlatSymbolRefAttribute, FloatAttribute};
use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, ValueLike};

use super::lift::{Care, Lifted, Lifter, cast};
use super::ops::{self, Inspect, Node};
use crate::emit::{is_lowered_to_libm, math_operation};

/// The comparisons of `arith.cmpi` by number; from the seventh on they are unsigned.
const INTEGER_PREDICATES: [BinaryOp; 10] = [Eq, Ne, Lt, Le, Gt, Ge, Lt, Le, Gt, Ge];

impl<'c> Lifter<'_, 'c> {
    pub(super) fn computation(&mut self, op: Node<'c>) -> Lifted<Expr> {
        let kind = op.kind();
        let found = match (&op.outputs()[..], kind.split_once('.')) {
            (&[result], Some(("arith" | "math" | "affine" | "vector" | "func", name))) => {
                let ty = self.type_of(result)?;
                self.known_computation(op, &kind, name, ty)?
            }
            (&[result], _) if kind == "llvm.mlir.undef" || kind == "ub.poison" => {
                Some(Expr::zero(self.type_of(result)?))
            }
            _ if kind == "memref.dim" => Some(self.dim(op)?),
            _ => None,
        };
        found.map_or_else(|| self.decline(format!("lxopt does not model this '{kind}'")), Ok)
    }

    fn known_computation(
        &mut self,
        op: Node<'c>,
        kind: &str,
        name: &str,
        ty: Type,
    ) -> Lifted<Option<Expr>> {
        match kind {
            "arith.constant" => return Ok(op.attr("value").and_then(|value| constant(value, ty))),
            "affine.apply" | "affine.min" => {
                return self.extreme(Min, op.map("map"), &op.inputs()).map(Some);
            }
            "affine.max" => return self.extreme(Max, op.map("map"), &op.inputs()).map(Some),
            _ if op.attr("roundingmode").is_some() => return Ok(None),
            "func.call" => return self.call(op, ty).map(Some),
            _ => {}
        }
        let inputs = self.values(&op.inputs())?;
        let Some(from) = inputs.first().map(|first| self.function.type_of(first)) else {
            return Ok(None);
        };
        Ok(match (kind.split('.').next(), &inputs[..]) {
            (Some("vector"), _) => vector(op, name, inputs, from, ty),
            (Some("math"), _) => math(kind, inputs, ty),
            (Some("arith"), [a]) => self.conversion(name, a.clone(), from, ty.scalar),
            (Some("arith"), [a, b]) if name == "cmpf" => compare_floats(op.int("predicate"), a, b),
            (Some("arith"), [a, b]) if name == "cmpi" => {
                self.compare_integers(op.int("predicate") as usize, a, b, from)
            }
            (Some("arith"), [a, b]) if ty.scalar.is_float() => {
                float_binary(name, a.clone(), b.clone(), ty)
            }
            (Some("arith"), [a, b]) => self.integer_binary(name, a.clone(), b.clone(), ty.scalar),
            (Some("arith"), [test, a, b]) if name == "select" => {
                Some(Expr::select(test.clone(), a.clone(), b.clone()))
            }
            _ => None,
        })
    }

    fn conversion(&mut self, name: &str, a: Expr, from: Type, to: Scalar) -> Option<Expr> {
        let source = from.scalar;
        Some(match name {
            "negf" => Expr::unary(UnaryOp::Neg, a),
            "trunci" | "index_cast" | "index_castui" if to == Scalar::Bool => {
                Expr::binary(BitAnd, a, Expr::Int(1, source).splat(from.lanes)).cast(to)
            }
            // As a signed number, `true` is -1.
            "extsi" | "sitofp" | "index_cast" if source == Scalar::Bool => {
                cast(Expr::unary(UnaryOp::Neg, a.cast(Scalar::I8)), Scalar::I8, to)
            }
            "index_cast" if to == Scalar::Index => self.as_index(a),
            "extsi" | "trunci" | "index_cast" | "extf" | "truncf" | "sitofp" => cast(a, source, to),
            "extui" | "uitofp" | "index_castui" => {
                cast(cast(a, source, unsigned(source)), unsigned(source), to)
            }
            "fptosi" if to != Scalar::Bool => a.cast(to),
            "fptoui" if to != Scalar::Bool => a.cast(unsigned(to)).cast(to),
            _ => return None,
        })
    }

    /// A signed integer as an `index`: as exact arithmetic, if the guard can test that it does not wrap.
    pub(super) fn as_index(&mut self, expr: Expr) -> Expr {
        let scalar = self.function.type_of(&expr).scalar;
        let is_argument = |var| self.function.params.iter().any(|param| param.var == var);
        match self.exact(&expr) {
            Some(Expr::Var(var)) if is_argument(var) && self.is_narrowed_argument(var, scalar) => {
                var.into()
            }
            Some(exact) if scalar == Scalar::Index => exact,
            Some(exact) if self.may_require(&exact) => {
                let most = i64::MAX >> (64 - 8 * scalar.bytes());
                self.block.push(require(exact.clone(), -most - 1, most, self.span));
                exact
            }
            _ => cast(expr, scalar, Scalar::Index),
        }
    }

    /// Whether the argument `var` is an integer of type `scalar` in the MLIR.
    fn is_narrowed_argument(&self, var: lxopt_ir::VarId, scalar: Scalar) -> bool {
        let mut sources = self.function.params.iter().zip(&self.sources);
        sources.any(|(param, source)| {
            param.var == var && matches!(source, super::lift::Source::Value(value) if ops::type_of(value.r#type()) == Some(scalar.into()))
        })
    }

    fn may_require(&self, value: &Expr) -> bool {
        self.care == Care::Hopeful
            && self.is_static(value)
            && value.as_int().is_none()
            && self.is_inside()
    }

    /// An `index` expression that equals the integer `expr` but for a multiple of its type's range.
    fn exact(&self, expr: &Expr) -> Option<Expr> {
        match expr {
            _ if self.function.type_of(expr) == Type::INDEX => Some(expr.clone()),
            Expr::Int(value, _) => Some(Expr::index(*value)),
            Expr::Cast(_, operand) if self.function.type_of(operand) == Type::INDEX => {
                Some((**operand).clone())
            }
            Expr::Binary(op @ (Add | Sub | Mul), a, b) => {
                Some(Expr::binary(*op, self.exact(a)?, self.exact(b)?))
            }
            _ => None,
        }
    }

    fn compare_integers(&mut self, predicate: usize, a: &Expr, b: &Expr, ty: Type) -> Option<Expr> {
        let (op, scalar) = (*INTEGER_PREDICATES.get(predicate)?, ty.scalar);
        let is_affine = self.care == Care::Hopeful
            && scalar.is_integer()
            && [a, b].iter().all(|side| self.is_static(side) && self.exact(side).is_some());
        let [a, b] = [a, b].map(|side| match predicate {
            6.. => cast(side.clone(), scalar, unsigned(scalar)),
            _ if is_affine => self.as_index(side.clone()),
            _ => side.clone(),
        });
        Some(Expr::binary(op, a, b))
    }

    fn integer_binary(&mut self, name: &str, a: Expr, b: Expr, scalar: Scalar) -> Option<Expr> {
        let stem = name.trim_end_matches("si").trim_end_matches("ui");
        let op = match stem {
            "andi" if scalar == Scalar::Bool => And,
            "ori" if scalar == Scalar::Bool => Or,
            "xori" if scalar == Scalar::Bool => Ne,
            "addi" => Add,
            "subi" => Sub,
            "muli" => Mul,
            "andi" => BitAnd,
            "ori" => BitOr,
            "xori" => BitXor,
            "shli" => Shl,
            "shr" => Shr,
            "div" => Div,
            "rem" => Rem,
            "floordiv" => FloorDiv,
            "ceildiv" => CeilDiv,
            "min" => Min,
            "max" => Max,
            _ => return None,
        };
        let divides_index = scalar == Scalar::Index && matches!(op, Div | Rem);
        if divides_index && b.as_int() > Some(0) && self.may_require(&a) {
            self.block.push(require(a.clone(), 0, i64::MAX, self.span));
            return Some(Expr::binary(if op == Div { FloorDiv } else { Mod }, a, b));
        }
        let within = match () {
            _ if name.ends_with("ui") => unsigned(scalar),
            _ if divides_index => Scalar::I64,
            _ => scalar,
        };
        Some(cast(
            Expr::binary(op, cast(a, scalar, within), cast(b, scalar, within)),
            within,
            scalar,
        ))
    }

    /// A call of a function of `<math.h>`, or of one that is declared `llvm.readnone`.
    fn call(&mut self, op: Node<'c>, ty: Type) -> Lifted<Expr> {
        let callee =
            op.attr("callee").and_then(|callee| FlatSymbolRefAttribute::try_from(callee).ok());
        let name = callee.map_or("", |callee| callee.value()).to_owned();
        let declaration = ops::symbol(op, &name).filter(|callee| callee.body(0).is_none());
        let stem = if ty.scalar == Scalar::F32 { name.strip_suffix('f') } else { Some(&*name) };
        let is_uniform = ty.scalar.is_float()
            && op.inputs().iter().all(|input| ops::type_of(input.r#type()) == Some(ty));
        let function = stem
            .and_then(MathFn::from_name)
            .filter(|function| is_uniform && function.arity() == op.operand_count());
        let is_plain_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_pure = declaration
            .is_some_and(|callee| function.is_some() || callee.has_attribute("llvm.readnone"));
        if !is_pure || !is_plain_name || ty.is_vector() {
            return self.decline(format!(
                "'@{name}' is not declared 'llvm.readnone', so it may touch memory"
            ));
        }
        let arguments = self.values(&op.inputs())?;
        if let Some(function) = function.filter(|&function| is_lowered_to_libm(function)) {
            return Ok(Expr::Math(function, arguments));
        }
        let params =
            arguments.iter().map(|argument| self.function.type_of(argument).scalar).collect();
        self.externs.push(Extern {
            name: name.clone(),
            params,
            result: ty.scalar,
            span: self.span,
        });
        Ok(Expr::Call(name, ty.scalar, arguments))
    }
}

fn unsigned(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::I8 => Scalar::U8,
        Scalar::I16 => Scalar::U16,
        Scalar::I32 => Scalar::U32,
        Scalar::I64 | Scalar::Index => Scalar::U64,
        other => other,
    }
}

fn constant(value: Attribute, ty: Type) -> Option<Expr> {
    if ty.is_vector() {
        let lanes = ops::elements(value)?.into_iter().map(|lane| constant(lane, ty.scalar.into()));
        let lanes = lanes.collect::<Option<Vec<_>>>()?;
        let is_splat = lanes.iter().all(|lane| *lane == lanes[0]);
        Some(if is_splat { lanes[0].clone().splat(ty.lanes) } else { Expr::Vector(lanes) })
    } else if ty.scalar.is_float() {
        Some(Expr::float(FloatAttribute::try_from(value).ok()?.value(), ty.scalar))
    } else {
        Some(Expr::Int(ty.scalar.wrap(ops::integer(value)?), ty.scalar))
    }
}

fn vector(op: Node, name: &str, inputs: Vec<Expr>, from: Type, ty: Type) -> Option<Expr> {
    let positions = |name| {
        op.ints(name).into_iter().map(|n| usize::try_from(n).ok()).collect::<Option<Vec<_>>>()
    };
    match (name, &inputs[..]) {
        ("broadcast", [lane]) if !from.is_vector() => Some(lane.clone().splat(ty.lanes)),
        ("from_elements", _) => Some(Expr::Vector(inputs)),
        ("fma", _) => Some(Expr::Math(MathFn::Fma, inputs)),
        ("extract", [whole]) => {
            Some(Expr::Lane(whole.clone().into(), *positions("static_position")?.first()?))
        }
        ("shuffle", [a, b]) => {
            Some(Expr::Shuffle(a.clone().into(), b.clone().into(), positions("mask")?))
        }
        _ => None,
    }
}

fn math(kind: &str, inputs: Vec<Expr>, ty: Type) -> Option<Expr> {
    let name = kind.strip_prefix("math.")?;
    let function = match name {
        "rsqrt" => {
            let one = Expr::float(1.0, ty.scalar).splat(ty.lanes);
            return Some(Expr::binary(Div, one, Expr::Math(MathFn::Sqrt, inputs)));
        }
        "absi" => return Some(Expr::Math(MathFn::Abs, inputs)),
        "absf" => MathFn::Abs,
        "powf" => MathFn::Pow,
        "roundeven" => MathFn::Rint,
        _ => MathFn::from_name(name)?,
    };
    (math_operation(function)? == kind).then_some(Expr::Math(function, inputs))
}

fn float_binary(name: &str, a: Expr, b: Expr, ty: Type) -> Option<Expr> {
    let op = match name {
        "addf" => Add,
        "subf" => Sub,
        "mulf" => Mul,
        "divf" => Div,
        "remf" => return Some(Expr::Math(MathFn::Fmod, vec![a, b])),
        "minnumf" => return Some(Expr::Math(MathFn::Fmin, vec![a, b])),
        "maxnumf" => return Some(Expr::Math(MathFn::Fmax, vec![a, b])),
        "minimumf" => return Some(ieee_extreme(Min, a, b, ty)),
        "maximumf" => return Some(ieee_extreme(Max, a, b, ty)),
        _ => return None,
    };
    Some(Expr::binary(op, a, b))
}

/// IEEE 754's `minimum` or `maximum`: a NaN wins, and -0.0 is below 0.0.
fn ieee_extreme(op: BinaryOp, a: Expr, b: Expr, ty: Type) -> Expr {
    let test = |op, a: &Expr, b: &Expr| Expr::binary(op, a.clone(), b.clone());
    let number = |expr: &Expr| match expr {
        Expr::Float(bits, _) => Some(f64::from_bits(*bits)).filter(|value| !value.is_nan()),
        _ => None,
    };
    let (a, b) = if number(&a).is_some() { (b, a) } else { (a, b) };
    match number(&b) {
        Some(zero) if zero == 0.0 && zero.is_sign_positive() == (op == Max) => {
            Expr::select(test(if op == Max { Le } else { Ge }, &a, &b), b, a)
        }
        Some(_) => Expr::binary(op, a, b),
        None => {
            // With a NaN or two zeros, a sum gives the maximum.
            let negated = |expr: Expr| Expr::unary(UnaryOp::Neg, expr);
            let sum = if op == Max {
                test(Add, &a, &b)
            } else {
                negated(test(Sub, &negated(a.clone()), &b))
            };
            let is_tie = Expr::binary(And, test(Eq, &a, &b), test(Ne, &a, &Expr::zero(ty)));
            let is_plain =
                Expr::binary(Or, Expr::binary(Or, test(Lt, &a, &b), test(Gt, &a, &b)), is_tie);
            Expr::select(is_plain, Expr::binary(op, a, b), sum)
        }
    }
}

/// The predicates of `arith.cmpf` from 8 on hold for a NaN, and each is the opposite of an earlier one.
fn compare_floats(predicate: i64, a: &Expr, b: &Expr) -> Option<Expr> {
    let test = |op, a: &Expr, b: &Expr| Expr::binary(op, a.clone(), b.clone());
    let opposite = |ordered| Some(Expr::unary(UnaryOp::Not, compare_floats(ordered, a, b)?));
    match predicate {
        1..=5 => Some(test([Eq, Gt, Ge, Lt, Le][predicate as usize - 1], a, b)),
        6 => Some(Expr::binary(Or, test(Lt, a, b), test(Gt, a, b))),
        7 => Some(Expr::binary(And, test(Eq, a, a), test(Eq, b, b))),
        8..=12 => opposite(14 - predicate),
        13 => Some(test(Ne, a, b)),
        14 => opposite(7),
        _ => None,
    }
}
