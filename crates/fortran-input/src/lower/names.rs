//! What names mean. Each is resolved at its first use, so declarations may come in any order.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use lxopt_ir::{Access, Block, Scalar, Span, VarId};

use super::Lowerer;
use super::call::Actual;
use super::flow::LoopJumps;
use super::value::{Array, Value};
use crate::ast::{self, Arg, Contents, Entity, Unit};
use crate::{MAX_CALL_DEPTH, Result, fail, unsupported};

#[derive(Clone)]
pub enum Binding<'a> {
    /// A scalar that cannot be assigned.
    Value(Value),
    Variable(Access, Scalar),
    Array(Rc<Array>),
    /// A statement function, with its dummies.
    Formula(&'a [Arg], &'a ast::Expr),
}

/// One activation of a unit.
pub struct Scope<'a> {
    pub unit: &'a Unit,
    pub contents: &'a Contents,
    pub bindings: HashMap<&'a str, Binding<'a>>,
    /// The arguments of the call that is being inlined.
    pub actuals: HashMap<&'a str, Actual>,
    /// What goes before its first statement.
    pub declarations: Block,
    resolving: HashSet<&'a str>,
    pub returned: Option<VarId>,
    pub loops: Vec<LoopJumps<'a>>,
    /// The flag of each label that lies ahead.
    pub labels: HashMap<u32, VarId>,
}

impl<'a> Scope<'a> {
    pub fn new(unit: &'a Unit) -> Result<Self> {
        Ok(Self {
            unit,
            contents: unit.contents.as_ref().map_err(Clone::clone)?,
            bindings: HashMap::new(),
            actuals: HashMap::new(),
            declarations: Vec::new(),
            resolving: HashSet::new(),
            returned: None,
            loops: Vec::new(),
            labels: HashMap::new(),
        })
    }

    pub fn entity(&self, name: &str) -> Option<&'a Entity> {
        self.contents.entities.get(name)
    }

    pub fn is_dummy(&self, name: &str) -> bool {
        self.unit.dummies.iter().any(|dummy| dummy == name)
    }
}

/// Where a name from a module is defined.
enum Import<'a> {
    Module(&'a Unit, &'a str),
    Kind(i64),
}

const INTRINSIC_MODULES: [(&str, &[(&str, i64)]); 2] = [
    (
        "iso_fortran_env",
        &[("real32", 4), ("real64", 8), ("int8", 1), ("int16", 2), ("int32", 4), ("int64", 8)],
    ),
    (
        "iso_c_binding",
        &[
            ("c_float", 4),
            ("c_double", 8),
            ("c_int", 4),
            ("c_long", 8),
            ("c_size_t", 8),
            ("c_int32_t", 4),
            ("c_int64_t", 8),
        ],
    ),
];

impl<'a> Lowerer<'a> {
    /// The units whose names the present one may see, itself first.
    pub(super) fn visible_units(&self) -> Result<Vec<&'a Contents>> {
        let host = self.scope.unit.host.iter().map(|host| &self.file.modules[host]);
        let units = std::iter::once(self.scope.unit).chain(host);
        units.map(|unit| unit.contents.as_ref().map_err(Clone::clone)).collect()
    }

    /// An unknown module could give any name a meaning, so it is refused at once.
    pub(super) fn check_modules(&self) -> Result<()> {
        for used in self.visible_units()?.into_iter().flat_map(|contents| &contents.uses) {
            match self.file.modules.get(&used.module) {
                Some(module) => drop(module.contents.as_ref().map_err(Clone::clone)?),
                None if INTRINSIC_MODULES.iter().any(|own| own.0 == used.module) => {}
                None => return unsupported(used.span, "modules from other files"),
            }
        }
        Ok(())
    }

    fn import(&self, name: &'a str) -> Option<Import<'a>> {
        let (mut pending, mut seen) = (vec![(self.scope.unit, name)], HashSet::new());
        while let Some((unit, name)) = pending.pop() {
            let Ok(contents) = &unit.contents else { continue };
            if contents.entities.contains_key(name) || self.contained(unit, name).is_some() {
                return (!std::ptr::eq(unit, self.scope.unit))
                    .then_some(Import::Module(unit, name));
            }
            pending.extend(unit.host.iter().map(|host| (&self.file.modules[host], name)));
            for used in &contents.uses {
                let is_open = !used.is_only && !used.names.values().any(|own| own == name);
                let listed = used.names.get(name).map(String::as_str);
                let Some(name) = listed.or(is_open.then_some(name)) else { continue };
                let kinds = INTRINSIC_MODULES.iter().filter(|own| own.0 == used.module);
                if let Some(kind) = kinds.flat_map(|own| own.1).find(|kind| kind.0 == name) {
                    return Some(Import::Kind(kind.1));
                }
                let module = self.file.modules.get(&used.module);
                let module = module.filter(|own| own.contents.iter().all(|own| own.exports(name)));
                pending.extend(
                    module.filter(|own| seen.insert((&own.name, name))).map(|own| (own, name)),
                );
            }
        }
        None
    }

    fn contained(&self, module: &Unit, name: &str) -> Option<&'a Unit> {
        let is_module =
            self.file.modules.get(&module.name).is_some_and(|own| std::ptr::eq(own, module));
        self.file
            .procedures
            .get(name)
            .filter(|own| is_module && own.host.as_ref() == Some(&module.name))
    }

    /// The procedure of a module that `name` means here.
    pub(super) fn module_procedure(&self, name: &'a str) -> Option<&'a Unit> {
        let Import::Module(module, name) = self.import(name)? else { return None };
        self.contained(module, name)
    }

    /// Whether a `USE` gave `name` to something that has another.
    pub(super) fn is_renamed(&self, name: &'a str) -> bool {
        matches!(self.import(name), Some(Import::Module(_, own)) if own != name)
    }

    /// What the declarations say of `name`, here or in the module that it comes from.
    pub(super) fn visible_entity(&self, name: &'a str) -> Option<&'a Entity> {
        match self.import(name) {
            Some(Import::Module(unit, name)) => {
                unit.contents.iter().find_map(|own| own.entities.get(name))
            }
            _ => self.scope.entity(name),
        }
    }

    /// Whether `name(…)` is an element or a statement function's value, and so no call.
    pub(super) fn takes_subscripts(&self, name: &'a str) -> bool {
        self.visible_entity(name).is_some_and(|entity| entity.dims.is_some())
            || matches!(self.scope.bindings.get(name), Some(Binding::Formula(..)))
    }

    pub(super) fn resolve(&mut self, name: &'a str, span: Span) -> Result<Binding<'a>> {
        if let Some(binding) = self.scope.bindings.get(name) {
            return Ok(binding.clone());
        }
        if !self.scope.resolving.insert(name) {
            return fail(span, format!("the declaration of '{name}' depends on itself"));
        }
        let (declarations, binding) = self.nested(|this| {
            this.span = this.scope.entity(name).map_or(span, |entity| entity.span);
            // What a declaration reads, it reads on entry.
            let known = std::mem::take(&mut this.known);
            let binding = this.declare(name);
            this.known = known;
            binding
        })?;
        self.scope.declarations.extend(declarations);
        self.scope.bindings.insert(name, binding.clone());
        Ok(binding)
    }

    fn declare(&mut self, name: &'a str) -> Result<Binding<'a>> {
        let (entity, is_dummy) = (self.scope.entity(name), self.scope.is_dummy(name));
        let is_result = self.scope.unit.result.as_deref() == Some(name);
        if let Some(import) = self.import(name).filter(|_| !is_dummy && !is_result) {
            return self.declare_import(import);
        }
        if entity.is_some_and(|entity| entity.is_external) {
            return unsupported(self.span, "procedures as arguments");
        }
        let dims = entity.and_then(|entity| entity.dims.as_deref());
        if let Some(dims) = dims.filter(|_| entity.is_some_and(|entity| entity.is_template)) {
            return self.declare_template(name, dims);
        }
        let ty = self.type_of_name(name, self.span)?;
        match self.scope.actuals.remove(name) {
            Some(actual) => self.associate(name, ty, dims, actual),
            None if is_dummy => self.declare_argument(name, ty, dims),
            None => self.declare_local(name, ty, dims),
        }
    }

    fn declare_import(&mut self, import: Import<'a>) -> Result<Binding<'a>> {
        let (module, name) = match import {
            Import::Kind(kind) => return Ok(Binding::Value(Value::integer(kind.into()))),
            Import::Module(module, name) => (module, name),
        };
        let scope = Scope::new(module)?;
        let is_constant = scope.entity(name).is_some_and(|entity| entity.is_constant);
        if !is_constant {
            return fail(
                self.span,
                format!("'{name}' is a variable of a module; those are not supported"),
            );
        }
        self.within(scope, |this| {
            this.check_modules()?;
            let binding = this.resolve(name, this.span)?;
            this.out.append(&mut this.scope.declarations);
            Ok(binding)
        })
    }

    /// Runs `write` in another scope.
    pub(super) fn within<T>(
        &mut self,
        scope: Scope<'a>,
        write: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.callers.len() == MAX_CALL_DEPTH {
            return fail(self.span, format!("calls nest more than {MAX_CALL_DEPTH} deep"));
        }
        self.callers.push(&self.scope.unit.name);
        let (outer, span) = (std::mem::replace(&mut self.scope, scope), self.span);
        let result = write(self);
        (self.scope, self.span) = (outer, span);
        self.callers.pop();
        result
    }

    /// Runs `write` with some names bound anew.
    pub(super) fn shadowing<T>(
        &mut self,
        bindings: Vec<(&'a str, Binding<'a>)>,
        write: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let hide = |(name, binding)| (name, self.scope.bindings.insert(name, binding));
        let hidden: Vec<_> = bindings.into_iter().map(hide).collect();
        let result = write(self);
        for (name, binding) in hidden.into_iter().rev() {
            match binding {
                Some(binding) => self.scope.bindings.insert(name, binding),
                None => self.scope.bindings.remove(name),
            };
        }
        result
    }
}
