//! Calls of the C library, and of functions that are declared `__attribute__((const))` or `((pure))`.

use lxopt_ir::{BinaryOp, Expr, Extern, MathFn, Range, Scalar, Stmt};

use super::address::Address;
use super::hoist::Control;
use super::number::Number;
use super::{Declined, Lowered, Lowering, Stop, Value};
use crate::ast::{self, ExprKind, StmtKind};

/// What a kernel that calls `frexp` needs before it.
pub(crate) const FREXP_HELPERS: &str = "\
#ifndef lxopt_FREXP
#define lxopt_FREXP(T, f) \\
  static __inline__ __attribute__((__unused__)) T lxopt_##f##_fraction(T lxopt_x) { \\
    int lxopt_e; return __builtin_##f(lxopt_x, &lxopt_e); } \\
  static __inline__ __attribute__((__unused__)) int lxopt_##f##_exponent(T lxopt_x) { \\
    int lxopt_e = 0; return (void)__builtin_##f(lxopt_x, &lxopt_e), lxopt_e; }
lxopt_FREXP(float, frexpf)
lxopt_FREXP(double, frexp)
#endif
";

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
            (Some(ty @ Scalar::F64), "frexp", [value, exponent])
            | (Some(ty @ Scalar::F32), "frexpf", [value, exponent])
                if value.ty == call.ty
                    && exponent.ty.target() == Some(&ast::Type::Number(Scalar::I32)) =>
            {
                self.frexp(plain, ty, value, exponent)?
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
            (Some(result), ..)
                if let Some(known) = self.pure_function(name)
                    && arguments.iter().all(|own| own.ty.scalar().is_some()) =>
            {
                if known.reads_memory {
                    self.border.reader.get_or_insert((self.here, name.into()));
                }
                let operands = self.operands(arguments)?;
                self.external(name, result, operands)
            }
            _ => return self.unmodelled(call.span, format_args!("a call of '{name}'")),
        };
        Ok(Value::Number(number))
    }

    /// A call of a function of its operands alone.
    fn external(&mut self, name: &str, result: Scalar, operands: Vec<Expr>) -> Number {
        let params = operands.iter().map(|operand| self.function.type_of(operand).scalar).collect();
        self.externs
            .insert(name.into(), Extern { name: name.into(), params, result, span: self.here });
        Number::opaque(Expr::Call(name.into(), result, operands), result)
    }

    /// Each of its two results comes from a function of [`FREXP_HELPERS`].
    fn frexp(
        &mut self,
        name: &str,
        ty: Scalar,
        value: &'a ast::Expr,
        exponent: &'a ast::Expr,
    ) -> Lowered<Number> {
        let value = self.number(value)?;
        let value = self.kept_number(value).expr;
        let Value::Pointer(place) = self.value(exponent)? else {
            return self.unmodelled(exponent.span, "this pointer");
        };
        let power =
            self.external(&format!("lxopt_{name}_exponent"), Scalar::I32, vec![value.clone()]);
        self.write(&place, Value::Number(power), false)?;
        Ok(self.external(&format!("lxopt_{name}_fraction"), ty, vec![value]))
    }

    /// The kernel stands before the host, so the declaration must too.
    pub(super) fn pure_function(&self, name: &str) -> Option<&'a ast::PureFunction> {
        let known = self.host.unit.pure_functions.get(name)?;
        self.host.function.span.is_some_and(|host| known.declared < host.start).then_some(known)
    }

    /// Makes sure that a `pure` function, which may read whatever has escaped, cannot see the region's stores.
    pub(super) fn check_readers(&self) -> Lowered<()> {
        let Some((span, name)) = &self.border.reader else { return Ok(()) };
        let is_visible = |place: &&Address| {
            self.border.written.contains(&place.key())
                && (place.has_row()
                    || !place.root.var.is_some_and(|var| self.is_hidden(var, place)))
        };
        match self.border.arrays.values().map(|array| &array.1).find(is_visible) {
            Some(place) => Err(Stop::Declined(Declined {
                span: *span,
                reason: format!("'{name}' may read what the loop stores in '{}'", place.root.text),
                advice: Some("declare it '__attribute__((const))' if it reads no memory"),
            })),
            None => Ok(()),
        }
    }

    /// Whether no other function can reach the memory of `place`, which starts at `var`.
    fn is_hidden(&self, var: ast::CVar, place: &Address) -> bool {
        if !place.root.is_pointer {
            return self.is_private(var);
        }
        let (variable, mut other_uses) = (self.variable(var), 0);
        self.host.function.body.walk_exprs(&mut |node| match &node.kind {
            ExprKind::Var(own) if *own == var => other_uses += 1,
            ExprKind::AddressOf(inner) if inner.mentions(var) => other_uses += 1,
            ExprKind::Index(base, _)
                if node.ty.scalar().is_some() && base.without_casts().as_var() == Some(var) =>
            {
                other_uses -= 1;
            }
            _ => {}
        });
        variable.is_restrict && variable.storage == ast::Storage::Param && other_uses == 0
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
        let members = to.ty.fields().unwrap_or_default().iter().map(|field| field.1);
        let numbers: Vec<_> = members.chain(to.ty.scalar()).collect();
        let has_no_gaps = to.ty.bytes() == Some(numbers.iter().map(|ty| ty.bytes() as i64).sum());
        let Some(count) = self.element_count(bytes, &to)?.filter(|_| has_no_gaps) else {
            return refusal;
        };
        let mut zeros = numbers.into_iter().map(|ty| Number::opaque(Expr::zero(ty.into()), ty));
        let zero = match to.ty.scalar() {
            Some(_) => zeros.next().map_or(Value::Nothing, Value::Number),
            None => Value::Record(zeros.collect()),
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
                None => zero,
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

/// Whether it is a function of the C library that [`Lowering::library_call`] may know.
pub(super) fn is_modelled_call(call: &ast::Expr, name: &str) -> bool {
    let plain = name.strip_prefix("__builtin_").unwrap_or(name);
    ["memset", "memcpy", "memmove", "expect", "isnan", "abs", "labs", "llabs", "frexp", "frexpf"]
        .contains(&plain)
        || call.ty.scalar().is_some_and(|ty| math_function(plain, ty).is_some())
}

/// Whether a statement calls an unknown function outside any branch, so that it is never modelled.
pub(crate) fn always_calls_out(stmt: &ast::Stmt, unit: &ast::Unit) -> bool {
    let branches = matches!(stmt.kind, StmtKind::If(..) | StmtKind::Switch(..));
    stmt.exprs().into_iter().any(|expr| calls_out(expr, unit))
        || !branches && stmt.children().into_iter().any(|child| always_calls_out(child, unit))
}

fn calls_out(expr: &ast::Expr, unit: &ast::Unit) -> bool {
    let is_known = |name| match unit.functions.get(name) {
        Some(callee) => callee.is_portable,
        None => is_modelled_call(expr, name) || unit.pure_functions.contains_key(name),
    };
    match &expr.kind {
        ExprKind::Conditional(test, ..) => calls_out(test, unit),
        ExprKind::Call(name, _) if !is_known(name.as_str()) => true,
        _ => expr.operands().into_iter().any(|operand| calls_out(operand, unit)),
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
