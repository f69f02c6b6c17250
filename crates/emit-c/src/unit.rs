//! One file or inserted block: its global names, its types, and the helpers that its functions ask for.
//!
//! All text is written with `$` where the prefix of helpers goes; no name of the IR can contain one.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{Extern, Function, Module, Scalar, Type};

use crate::Contraction;
use crate::names::{self, HELPER_PREFIX};
use crate::settings::{Needs, Placing};

pub(crate) struct Unit<'a> {
    /// What every identifier starts with, in a user's file.
    pub prefix: Option<&'a str>,
    externs: &'a [Extern],
    /// The C name of each function and extern, without the prefix.
    symbols: HashMap<&'a str, String>,
    /// Each helper's definition, after those that it uses.
    helpers: RefCell<IndexMap<String, String>>,
    pub needs: Needs,
}

impl<'a> Unit<'a> {
    pub fn standalone(module: &'a Module) -> Self {
        let mut unit = Self::new(&module.functions, &module.externs, None, Placing::Called);
        let mut taken: HashSet<_> = unit.symbols.values().cloned().collect();
        taken.extend(
            module.functions.iter().filter_map(|function| Some(function.linkage()?.symbol)),
        );
        let (linked, plain): (Vec<_>, Vec<_>) =
            module.functions.iter().partition(|function| function.linkage().is_some());
        for Function { name, .. } in linked {
            let symbol = names::unused(&format!("{name}_kernel"), |name| taken.contains(name));
            taken.insert(symbol.clone());
            unit.symbols.insert(name, symbol);
        }
        let externs = module.externs.iter().map(|declared| &declared.name);
        for name in externs.chain(plain.iter().map(|function| &function.name)) {
            if names::is_built_in(name) {
                let symbol =
                    names::unused(name, |name| names::is_built_in(name) || taken.contains(name));
                taken.insert(symbol.clone());
                unit.symbols.insert(name, symbol);
            }
        }
        unit
    }

    pub fn embedded(
        functions: &'a [Function],
        externs: &'a [Extern],
        prefix: &'a str,
        placing: Placing,
    ) -> Self {
        Self::new(functions, externs, Some(prefix), placing)
    }

    fn new(
        functions: &'a [Function],
        externs: &'a [Extern],
        prefix: Option<&'a str>,
        placing: Placing,
    ) -> Self {
        let names = externs.iter().map(|e| &e.name).chain(functions.iter().map(|f| &f.name));
        let symbols = names.map(|name| (name.as_str(), name.clone())).collect();
        let needs = Needs::of(functions, placing);
        Self { prefix, externs, symbols, helpers: RefCell::default(), needs }
    }

    pub fn symbol(&self, name: &str) -> &str {
        &self.symbols[name]
    }

    pub fn is_symbol(&self, name: &str) -> bool {
        self.symbols.values().any(|symbol| symbol == name)
    }

    /// Defines the helper `$name` on first use, and gives its name. In the definition, `@` stands for it.
    pub fn helper(&self, name: impl AsRef<str>, define: impl FnOnce() -> String) -> String {
        let name = format!("${}", name.as_ref());
        if !self.helpers.borrow().contains_key(&name) {
            let definition = define().replace('@', &name);
            self.helpers.borrow_mut().insert(name.clone(), definition);
        }
        name
    }

    /// What to call for an extern.
    pub fn callee(&self, name: &str) -> String {
        let declared = self.externs.iter().find(|declared| declared.name == name);
        let Some(declared) = declared.filter(|_| self.prefix.is_none()) else {
            return format!("({name})");
        };
        let symbol = self.symbol(name);
        self.helper(format!("extern_{name}"), || {
            let params = declared.params.iter().map(|&param| self.scalar_type(param)).join(", ");
            let params = if params.is_empty() { "void" } else { &params };
            let label = if symbol == name {
                String::new()
            } else {
                format!(" {}(\"{name}\")", self.runtime("symbol"))
            };
            format!(
                "{} {symbol}({params}){label} __attribute__((__const__));",
                self.scalar_type(declared.result)
            )
        });
        symbol.into()
    }

    pub fn restrict(&self) -> &'static str {
        if self.prefix.is_some() { "__restrict" } else { "restrict" }
    }

    pub fn scalar_type(&self, scalar: Scalar) -> String {
        let (sign, bits) = (if scalar.is_unsigned() { "u" } else { "" }, 8 * scalar.bytes());
        match scalar {
            Scalar::F64 => "double".into(),
            Scalar::F32 => "float".into(),
            Scalar::Bool => "_Bool".into(),
            _ if self.prefix.is_some() => format!("__{}INT{bits}_TYPE__", sign.to_uppercase()),
            _ => format!("{sign}int{bits}_t"),
        }
    }

    /// The C type of anything but a vector of `bool`, which is held as a vector of integers.
    pub fn value_type(&self, ty: Type) -> String {
        if !ty.is_vector() {
            return self.scalar_type(ty.scalar);
        }
        let scalar = if ty.scalar == Scalar::Index { Scalar::I64 } else { ty.scalar };
        self.vector_type(&scalar.times(ty.lanes).to_string(), &self.scalar_type(scalar), ty)
    }

    /// The helper `name` as a vector of `element` with the size of `ty`.
    pub fn vector_type(&self, name: &str, element: &str, ty: Type) -> String {
        let bytes = ty.scalar.bytes() * ty.lanes;
        self.needs.widest_vector.update(|widest| widest.max(bytes));
        self.helper(name, || {
            format!("typedef {element} @ __attribute__((__vector_size__({bytes})));")
        })
    }

    /// The helpers and `definitions`, between the lines that set and restore the compiler's state.
    pub fn finish(&self, definitions: &str, contraction: Contraction) -> String {
        let helpers = self.helpers.borrow().values().map(|helper| format!("{helper}\n")).join("");
        let (open, close) = self.needs.brackets(contraction);
        let gap = if helpers.is_empty() { "" } else { "\n" };
        let prefix = format!("{}{HELPER_PREFIX}", self.prefix.unwrap_or_default());
        format!("{open}\n{helpers}{gap}{definitions}\n{close}").replace('$', &prefix)
    }
}
