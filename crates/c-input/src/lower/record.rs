//! Small structs of numbers, such as complex numbers, as values. They are taken apart into their members.

use lxopt_ir::{Expr, Scalar, VarId};

use super::address::{Address, Step};
use super::memory::describe;
use super::number::Number;
use super::{Lowered, Lowering, Value};
use crate::ast::{self, CVar, Field, Type};

fn members(record: &Address) -> Vec<Address> {
    let fields = record.ty.fields().unwrap_or_default().iter();
    fields.map(|(field, ty)| record.clone().member(field, Type::Number(*ty))).collect()
}

impl<'a> Lowering<'a> {
    /// The IR variable of a place that is a member of a local struct.
    pub(super) fn local_member(&self, place: &Address) -> Option<VarId> {
        let [Step::Member(field)] = &place.steps[..] else { return None };
        let var = place.root.var.filter(|_| !place.root.is_pointer)?;
        let position = self.variable(var).ty.fields()?.iter().position(|own| own.0 == *field)?;
        Some((*self.locals.get(&var)?)? + position)
    }

    pub(super) fn declare_record(&mut self, var: CVar, value: Option<Value>) -> Lowered<()> {
        let variable = self.variable(var);
        let fields = variable.ty.fields().unwrap_or_default().iter();
        let locals: Vec<_> = fields
            .map(|(field, ty)| {
                self.uninitialized(&format!("{}_{}", variable.name, field.name), *ty)
            })
            .collect();
        self.locals.insert(var, locals.first().copied());
        match value {
            Some(Value::Record(values)) => {
                locals
                    .into_iter()
                    .zip(values)
                    .for_each(|(local, own)| self.assign(local, own.expr));
                Ok(())
            }
            Some(_) => self.unmodelled(self.here, describe(&variable.ty)),
            None => Ok(()),
        }
    }

    /// Makes locals of a struct of the host that nothing reads after the region.
    pub(super) fn take_over_record(&mut self, var: CVar, is_live_in: bool) -> Lowered<()> {
        let mut values = Vec::new();
        for member in members(&self.place_of(var)).into_iter().filter(|_| is_live_in) {
            // It may well be unset, so it is passed by address.
            let load = Expr::Load(self.element(&member)?);
            values.extend(member.ty.scalar().map(|ty| Number::opaque(load, ty)));
        }
        self.declare_record(var, is_live_in.then_some(Value::Record(values)))
    }

    pub(super) fn read_record(&mut self, place: &Address) -> Lowered<Value> {
        let mut values = Vec::new();
        for member in members(place) {
            if let Value::Number(number) = self.read(member)? {
                values.push(number);
            }
        }
        Ok(Value::Record(values))
    }

    /// All members are read before any is stored, as the two structs may be one.
    pub(super) fn write_record(&mut self, place: &Address, values: Vec<Number>) -> Lowered<()> {
        let values: Vec<_> = values.into_iter().map(|value| self.kept_number(value)).collect();
        let mut place = place.clone();
        self.freeze(&mut place, "struct");
        let mut stores = members(&place).into_iter().zip(values);
        stores.try_for_each(|(member, value)| self.write(&member, Value::Number(value), false))
    }

    /// `{a, b}`, in which the members that are left out are zero.
    pub(super) fn record_of(
        &mut self,
        fields: &[(Field, Scalar)],
        items: &'a [ast::Expr],
    ) -> Lowered<Value> {
        let mut values = Vec::new();
        for (position, &(_, ty)) in fields.iter().enumerate() {
            let value = items
                .get(position)
                .map_or(Ok(Number::int(0, Scalar::I32)), |item| self.number(item))?;
            values.push(self.converted(value, ty));
        }
        Ok(Value::Record(values))
    }

    /// `f(x).member`.
    pub(super) fn member_of_result(
        &mut self,
        call: &'a ast::Expr,
        field: &Field,
    ) -> Lowered<Value> {
        let position = call.ty.fields().and_then(|all| all.iter().position(|own| own.0 == *field));
        match (self.value(call)?, position) {
            (Value::Record(mut values), Some(position)) => {
                Ok(Value::Number(values.remove(position)))
            }
            _ => self.unmodelled(call.span, describe(&call.ty)),
        }
    }
}
