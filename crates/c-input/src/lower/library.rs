//! Calls of the C library, and of functions that are declared `__attribute__((const))`.

use lxopt_ir::{BinaryOp, Expr, Extern, MathFn, Range, Scalar, Stmt};

use super::address::Address;
use super::hoist::Control;
use super::number::Number;
use super::{Lowered, Lowering, Value};
use crate::ast::{self, ExprKind};

impl<'a> Lowering<'a> {
    pub(super) fn library_call(
        &mut self,
        call: &'a ast::Expr,
        name: &str,
        arguments: &'a [ast::Expr],
    ) -> Lowered<Value> {
        let plain = name.strip_prefix("__builtin_").unwrap_or(name);
        let is_uniform = arguments.iter().all(|argument| argument.ty == call.ty);
        let function = call.ty.scalar().and_then(|ty| math_function(plain, ty));
        let number = match (call.ty.scalar(), plain, arguments) {
            (_, "memset" | "memcpy" | "memmove", [to, from, bytes]) => {
                return self.fill(call, plain, [to, from, bytes]);
            }
            (Some(_), "expect", [value, _]) => self.number(value)?,
            (Some(ty), "isnan", [value]) if value.ty.scalar().is_some_and(Scalar::is_float) => {
                let value = self.number(value)?.expr;
                Number::opaque(Expr::binary(BinaryOp::Ne, value.clone(), value), Scalar::Bool)
                    .convert(ty, &self.function)
            }
            (Some(Scalar::I32), "abs", [value])
            | (Some(Scalar::I64), "labs" | "llabs", [value])
                if is_uniform =>
            {
                self.number(value)?.absolute(&self.function)
            }
            (Some(ty), ..)
                if let Some(function) =
                    function.filter(|found| is_uniform && found.arity() == arguments.len()) =>
            {
                Number::opaque(Expr::Math(function, self.operands(arguments)?), ty)
            }
            (Some(result), ..) if self.is_declared_const(name) => {
                let operands = self.operands(arguments)?;
                let params =
                    operands.iter().map(|operand| self.function.type_of(operand).scalar).collect();
                self.externs.insert(
                    name.into(),
                    Extern { name: name.into(), params, result, span: self.here },
                );
                Number::opaque(Expr::Call(name.into(), result, operands), result)
            }
            _ => return self.unmodelled(call.span, format_args!("a call of '{name}'")),
        };
        Ok(Value::Number(number))
    }

    /// The kernel stands before the host, so the declaration must too.
    pub(super) fn is_declared_const(&self, name: &str) -> bool {
        let declared = self.host.unit.const_functions.get(name);
        declared.zip(self.host.function.span).is_some_and(|(&declared, host)| declared < host.start)
    }

    fn operands(&mut self, arguments: &'a [ast::Expr]) -> Lowered<Vec<Expr>> {
        arguments.iter().map(|argument| Ok(self.number(argument)?.expr)).collect()
    }

    /// `memset` to zero, `memcpy` or `memmove` as a loop. Outside loops they are best left to the library.
    fn fill(
        &mut self,
        call: &ast::Expr,
        name: &str,
        [to, from, bytes]: [&'a ast::Expr; 3],
    ) -> Lowered<Value> {
        let refusal = self.unmodelled(call.span, format_args!("this call of '{name}'"));
        let Some(to) = self.elements(to)?.filter(|_| !self.control.is_empty()) else {
            return refusal;
        };
        let (Some(ty), Some(count)) = (to.ty.scalar(), self.element_count(bytes, &to)?) else {
            return refusal;
        };
        let from = match (name, &from.kind) {
            ("memset", ExprKind::Int(0)) => None,
            ("memset", _) => return refusal,
            _ => {
                match self.elements(from)?.filter(|from| from.ty == to.ty && from.key() != to.key())
                {
                    None => return refusal,
                    from => from,
                }
            }
        };
        let (iterator, span) = (self.function.new_iterator("k"), self.here);
        let (body, ()) = self.nested(Control::Unknown, |own| {
            let offset = Number::from_index(iterator.into(), Scalar::I64, true);
            let value = match from {
                Some(from) => own
                    .displaced(from, BinaryOp::Add, offset.clone(), span)
                    .and_then(|place| own.read(place))?,
                None => Value::Number(Number::opaque(Expr::zero(ty.into()), ty)),
            };
            let place = own.displaced(to, BinaryOp::Add, offset, span)?;
            own.write(&place, value, false)
        })?;
        self.out.push(Stmt::for_loop(iterator, Range::exclusive(0.into(), count), 1, body, span));
        Ok(Value::Nothing)
    }

    /// The array element that an argument of type `void *` points to.
    fn elements(&mut self, pointer: &'a ast::Expr) -> Lowered<Option<Address>> {
        let Value::Pointer(mut address) = self.value(pointer.without_casts())? else {
            return Ok(None);
        };
        self.freeze(&mut address, "start");
        Ok(address.position().is_some().then_some(address))
    }

    /// The `n` of `n * sizeof(element)`.
    fn element_count(&mut self, bytes: &'a ast::Expr, element: &Address) -> Lowered<Option<Expr>> {
        let size = element.ty.bytes().unwrap_or(0);
        let is_size = |factor: &ast::Expr| matches!(factor.kind, ExprKind::Int(own) if own == size);
        match &bytes.kind {
            ExprKind::Int(total) => {
                Ok((total.checked_rem(size) == Some(0) && *total >= 0)
                    .then(|| (total / size).into()))
            }
            ExprKind::Binary(BinaryOp::Mul, count, factor)
            | ExprKind::Binary(BinaryOp::Mul, factor, count)
                if is_size(factor) =>
            {
                self.extent(count)
            }
            _ if size == 1 => self.extent(bytes),
            _ => Ok(None),
        }
    }
}

fn math_function(name: &str, ty: Scalar) -> Option<MathFn> {
    let name = match ty {
        Scalar::F32 => name.strip_suffix('f')?,
        Scalar::F64 => name,
        _ => return None,
    };
    MathFn::from_name(name).filter(|_| name != "abs")
}
