//! Arithmetic on pointers, and comparisons of them.

use lxopt_ir::{BinaryOp, Scalar, Span};

use super::address::{Address, Step, name_for};
use super::counter::is_only_bumped;
use super::number::Number;
use super::{Lowered, Lowering, Value};
use crate::ast::{self, CVar};

impl Lowering<'_> {
    /// `address + offset` or `address - offset`.
    pub(super) fn displaced(
        &mut self,
        mut address: Address,
        op: BinaryOp,
        offset: Number,
        span: Span,
    ) -> Lowered<Address> {
        // Addresses wrap like 64-bit integers, so those need not be settled.
        let exact =
            if offset.ty.bytes() == 8 { offset.exact } else { offset.settled(&self.function) };
        let offset = exact.map_or(offset.expr.cast(Scalar::Index), |exact| {
            self.commit(exact.needs);
            exact.expr
        });
        match address.position() {
            Some(position) if op == BinaryOp::Add => *position = position.clone() + offset,
            Some(position) => *position = position.clone() - offset,
            None if offset == 0.into() => {}
            None => {
                return self.unmodelled(span, "arithmetic on the address of a scalar or a member");
            }
        }
        Ok(address)
    }

    /// Keeps in a local the position of each pointer that a loop only steps, other than the `even` ones.
    /// The loop's translation must drop them from [`Self::cursors`] again.
    pub(super) fn start_cursors(&mut self, turns: &ast::Loop, even: &[CVar]) {
        for (var, value) in self.known.clone() {
            let is_wanted = !even.contains(&var)
                && !self.cursors.contains_key(&var)
                && !self.counters.contains(&var);
            if let Value::Pointer(mut address) = value
                && is_wanted
                && is_only_bumped(turns, var)
                && let Some(position) = address.position()
            {
                let name = format!("{}_at", self.variable(var).name);
                let cursor = self.temporary(&name, position.clone());
                *position = cursor.into();
                self.known.insert(var, Value::Pointer(address));
                self.cursors.insert(var, cursor);
            }
        }
    }

    /// Two values as numbers that compare and subtract as they do.
    pub(super) fn comparable(
        &mut self,
        a: Value,
        b: Value,
        span: Span,
    ) -> Lowered<(Number, Number)> {
        let number = |position| Number::from_index(position, Scalar::I64, true);
        match (a, b) {
            (Value::Number(a), Value::Number(b)) => Ok((a, b)),
            (Value::Pointer(mut a), Value::Pointer(mut b)) => {
                let [from, to] = [&mut a, &mut b]
                    .map(|address| Some(std::mem::replace(address.position()?, 0.into())));
                let distance =
                    if a == b { Some(Number::int(0, Scalar::I64)) } else { self.distance(&a, &b) };
                let Some(((from, to), distance)) = from.zip(to).zip(distance) else {
                    return self.unmodelled(span, "a comparison of these pointers");
                };
                Ok((number(from), number(to).binary(BinaryOp::Add, distance, &self.function)))
            }
            _ => self.unmodelled(span, "a comparison of these pointers"),
        }
    }

    /// How many elements lie between two invariant pointers.
    fn distance(&mut self, from: &Address, to: &Address) -> Option<Number> {
        let size = from.ty.bytes().filter(|_| from.ty == to.ty)?;
        let [start, end] = [self.invariant_pointer(from)?, self.invariant_pointer(to)?];
        let bytes = format!("(long long)((__UINTPTR_TYPE__){end} - (__UINTPTR_TYPE__){start})");
        self.border.preconditions.insert(format!("{bytes} % {size} == 0"));
        Some(self.argument(&format!("({bytes} / {size})"), &name_for(&end), Scalar::I64))
    }

    /// Whether a pointer is not null.
    pub(super) fn is_set(&mut self, address: &Address, span: Span) -> Lowered<Number> {
        match self.invariant_pointer(address).filter(|_| address.root.is_pointer) {
            Some(text) => Ok(self.argument(
                &format!("({text} != 0)"),
                &format!("has_{}", name_for(&text)),
                Scalar::Bool,
            )),
            None => self.unmodelled(span, "a test of this pointer"),
        }
    }

    /// The C text of a pointer that has not moved since the region began.
    fn invariant_pointer(&self, address: &Address) -> Option<String> {
        let is_at_start =
            matches!(&address.steps[..], [Step::Index { subscript, .. }] if *subscript == 0.into());
        (is_at_start && self.check_visible(address).is_ok()).then(|| address.root.text.clone())
    }
}
