//! Reads and writes of variables and of memory.

use lxopt_ir::{Access, Assign, Expr, Scalar, Shape, Stmt, StmtKind, VarId};

use super::address::{Address, Root, Step, name_for};
use super::number::{self, Need, Number};
use super::{Lowered, Lowering, Stop, Value};
use crate::ast::{CVar, Type};
use crate::region::Argument;

/// A larger value stays in its variable, so that substitution cannot blow up.
const LARGEST_KNOWN: usize = 48;

impl Lowering<'_> {
    /// The place that is a variable.
    pub(super) fn place_of(&self, var: CVar) -> Address {
        let variable = self.variable(var);
        let root = Root { text: variable.name.clone(), var: Some(var), is_pointer: false };
        Address { root, steps: Vec::new(), ty: variable.ty.clone() }
    }

    /// What the pointer that C spells `text` points to.
    pub(super) fn pointee(place: &Address, text: String) -> Value {
        let root = Root { text, var: place.as_var(), is_pointer: true };
        Address { root, steps: Vec::new(), ty: place.ty.clone() }
            .first_element()
            .map_or(Value::Nothing, Value::Pointer)
    }

    /// The scalar argument that C spells `text`.
    pub(super) fn argument(&mut self, text: &str, name: &str, ty: Scalar) -> Number {
        let var = *self.border.scalars.entry(text.into()).or_insert_with(|| {
            let var = self.function.new_param(
                name,
                if ty.is_integer() { Scalar::Index } else { ty },
                None,
            );
            self.border.arguments.insert(var, Argument::Value { text: text.into(), ty });
            var
        });
        if ty.is_integer() {
            Number::argument(var.into(), ty)
        } else {
            Number::opaque(var.into(), ty)
        }
    }

    pub(super) fn read(&mut self, place: Address) -> Lowered<Value> {
        let var = place.as_var();
        if let Some(known) = var.and_then(|var| self.known.get(&var)) {
            return Ok(known.clone());
        }
        let local = var.and_then(|var| self.locals.get(&var).copied());
        let local = local.or(self.local_member(&place).map(Some));
        let is_private = var.is_some_and(|var| self.is_private(var));
        let name = name_for(&place.key());
        match (&place.ty, local) {
            (Type::Array(..), _) => {
                Ok(place.first_element().map_or(Value::Nothing, Value::Pointer))
            }
            (Type::Pointer(_), Some(_)) => self.decline(
                self.here,
                format!("where '{name}' points to changes in a way that is not modelled"),
            ),
            (Type::Pointer(_), None) if is_private => Ok(Self::pointee(&place, name)),
            (Type::Pointer(_), None) => self.load_pointer(place),
            (&Type::Number(ty), Some(Some(local))) => Ok(Value::Number(self.value_of(local, ty))),
            (&Type::Number(ty), _)
                if is_private
                    && !self.border.written.contains(&name)
                    && !self.resident.contains(&name) =>
            {
                self.check_spelling(&place)?;
                let constant = var.and_then(|var| self.constant(var, ty));
                Ok(Value::Number(
                    constant.unwrap_or_else(|| self.argument(&place.root.text, &name, ty)),
                ))
            }
            (&Type::Number(ty), _) => {
                let is_worth_hoisting = !ty.is_float()
                    || place.subscripts().all(|subscript| subscript.as_int() == Some(0))
                        && !matches!(place.steps.last(), Some(Step::Index { .. }));
                Ok(Value::Number(match is_worth_hoisting.then(|| self.hoist(&place)).flatten() {
                    Some(text) => self.argument(&text, &name, ty),
                    None => Number::opaque(Expr::Load(self.element(&place)?), ty),
                }))
            }
            (ty, _) if ty.fields().is_some() => self.read_record(&place),
            (ty, _) => self.unmodelled(self.here, describe(ty)),
        }
    }

    /// The value of a local of the host that keeps its constant initializer. Other macros may give it another.
    fn constant(&mut self, var: CVar, ty: Scalar) -> Option<Number> {
        let variable = self.variable(var);
        let value = variable.first_value.filter(|value| {
            value.unsigned_abs() < 1 << 31 && !self.host.function.flow.is_modified(var)
        })?;
        self.border.preconditions.insert(format!("{} == {value}", variable.name));
        Some(Number::int(value, ty))
    }

    pub(super) fn value_of(&self, local: VarId, ty: Scalar) -> Number {
        match self.function.vars[local].ty.scalar {
            Scalar::Index => Number::from_index(local.into(), ty, true),
            _ => Number::opaque(local.into(), ty),
        }
    }

    fn load_pointer(&mut self, mut place: Address) -> Lowered<Value> {
        let is_table = matches!(place.steps.last(), Some(Step::Index { .. }));
        let points_to_numbers = matches!(place.ty.target(), Some(Type::Number(_)));
        if !(is_table && points_to_numbers)
            && let Some(text) = self.hoist(&place)
        {
            return Ok(Self::pointee(&place, text));
        }
        place.steps.push(Step::Row);
        Ok(place.first_element().map_or(Value::Nothing, Value::Pointer))
    }

    /// The element of an IR array that a number in memory is.
    pub(super) fn element(&mut self, place: &Address) -> Lowered<Access> {
        let Type::Number(ty) = place.ty else {
            return self.unmodelled(self.here, describe(&place.ty));
        };
        if let Some(local) = self.local_member(place) {
            return Ok(Access::new(local, Vec::new()));
        }
        let (key, subscripts) = match place.has_row() {
            true => self.row_element(place, ty)?,
            false => (place.key(), place.subscripts().cloned().collect()),
        };
        if let Some(Some(local)) =
            place.root.var.filter(|_| !place.root.is_pointer).and_then(|var| self.locals.get(&var))
        {
            let element = Access::new(*local, subscripts);
            self.require_within_row(&element);
            return Ok(element);
        }
        if let Some((_, first)) = self.border.arrays.get(&key) {
            // Two variables may have one name, and then one of them is hidden.
            if first.root != place.root {
                self.check_visible(place)?;
            }
        } else {
            self.check_reachable(place)?;
            // The shape is settled once all of its subscripts are known.
            let shape = Shape::dense(subscripts.iter().map(|_| 0.into()));
            let array = self.function.new_param(name_for(&key), ty, Some(shape));
            self.border.arrays.insert(key.clone(), (array, place.clone()));
        }
        Ok(Access::new(self.border.arrays[&key].0, subscripts))
    }

    /// A pointer into a local array may run on through its rows, as that of a `memset` does. The IR's subscripts may not.
    fn require_within_row(&mut self, element: &Access) {
        if let Some((length, at)) =
            self.row_lengths.get(&element.var).zip(element.subscripts.last())
        {
            let room = lxopt_guard::simplified(&(length.clone() - at.clone()));
            if self.is_pure(&room) {
                self.commit(vec![Need::at_least(room, 1)]);
            }
        }
    }

    /// Stores a value that has the type of the place. With `is_compound` it prints as `x += y`.
    pub(super) fn write(
        &mut self,
        place: &Address,
        value: Value,
        is_compound: bool,
    ) -> Lowered<()> {
        if let Value::Record(members) = value {
            return self.write_record(place, members);
        }
        let var = place.as_var();
        if var.is_some_and(|var| self.counters.contains(&var)) {
            return self.decline(
                self.here,
                format!("the iterator '{}' is assigned in its loop", place.root.text),
            );
        }
        let (target, value) =
            match (var.and_then(|var| Some((var, *self.locals.get(&var)?))), value) {
                (Some((var, None)), Value::Pointer(address)) => {
                    return self.remember_pointer(var, address);
                }
                (Some((var, Some(local))), Value::Number(number)) => {
                    (Access::new(local, Vec::new()), self.remember(var, local, number))
                }
                (_, Value::Number(number)) => {
                    let key = place.key();
                    let was_hoisted =
                        self.border.watched.values().any(|watched| watched.key() == key);
                    if was_hoisted || self.border.scalars.contains_key(&key) {
                        return Err(Stop::Written(key));
                    }
                    self.border.written.insert(key);
                    (self.element(place)?, number.expr)
                }
                _ => return self.unmodelled(self.here, "the store of a pointer"),
            };
        self.out.push(Stmt::new(
            StmtKind::Assign(Assign { target, value, compound: is_compound }),
            self.here,
        ));
        Ok(())
    }

    /// Notes the new value of a local if it is worth knowing, and returns what to assign.
    pub(super) fn remember(&mut self, var: CVar, local: VarId, number: Number) -> Expr {
        self.known.shift_remove(&var);
        if self.is_worth_knowing(&number) && !self.escapes(var) {
            self.known.insert(var, Value::Number(number.clone()));
        }
        match (self.function.vars[local].ty.scalar, number.exact) {
            (Scalar::Index, Some(exact)) if exact.is_settled && exact.needs.is_empty() => {
                exact.expr
            }
            (Scalar::Index, _) => number.expr.cast(Scalar::Index),
            _ => number.expr,
        }
    }

    pub(super) fn is_worth_knowing(&self, number: &Number) -> bool {
        number.ty.is_integer()
            && self.is_pure(&number.expr)
            && number::size(&number.expr) <= LARGEST_KNOWN
    }

    fn remember_pointer(&mut self, var: CVar, mut address: Address) -> Lowered<()> {
        let name = &self.variable(var).name;
        if self.escapes(var) {
            return self.unmodelled(self.here, format_args!("a pointer to the pointer '{name}'"));
        }
        if let Some((&cursor, position)) = self.cursors.get(&var).zip(address.position()) {
            let moved = std::mem::replace(position, cursor.into());
            self.assign(cursor, moved);
        } else {
            self.freeze(&mut address, name);
        }
        self.known.insert(var, Value::Pointer(address));
        Ok(())
    }

    /// Makes a place independent of later assignments.
    pub(super) fn freeze(&mut self, address: &mut Address, name: &str) {
        for step in &mut address.steps {
            if let Step::Index { subscript, .. } = step
                && (!self.is_pure(subscript) || number::size(subscript) > LARGEST_KNOWN)
            {
                *subscript = self.temporary(&format!("{name}_at"), subscript.clone()).into();
            }
        }
    }

    /// The IR type of the local that stands for a C variable.
    pub(super) fn local_type(&self, var: CVar, ty: Scalar) -> Scalar {
        let is_position =
            matches!(ty, Scalar::I32 | Scalar::I64) && self.source().flow.is_position(var);
        if is_position { Scalar::Index } else { ty }
    }
}

pub(super) fn describe(ty: &Type) -> String {
    match ty {
        Type::Other(spelling) => format!("the type '{spelling}'"),
        Type::Record(spelling, ..) => format!("a whole '{spelling}' as a value"),
        _ => "a value of this type".into(),
    }
}
