//! A hash of all that inlining reads of a function, after macros and typedefs, and with the functions that it calls.
//!
//! Places and the names of variables do not count, so an edit elsewhere in its file leaves it as it is.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use indexmap::IndexSet;

use crate::ast::{CVar, Expr, ExprKind, Function, Jump, Loop, Stmt, StmtKind, Unit, Variable};

pub(crate) fn of(function: &Function, unit: &Unit, flags: &[String]) -> u64 {
    let mut print = Fingerprint {
        unit,
        hasher: DefaultHasher::new(),
        variables: IndexSet::new(),
        callees: IndexSet::new(),
    };
    print.add((env!("CARGO_PKG_VERSION"), crate::flags::allows_punning(flags)));
    print.function(function);
    print.hasher.finish()
}

struct Fingerprint<'a> {
    unit: &'a Unit,
    hasher: DefaultHasher,
    /// Those met so far. Each counts by its position here.
    variables: IndexSet<CVar>,
    callees: IndexSet<&'a str>,
}

impl<'a> Fingerprint<'a> {
    fn add(&mut self, value: impl Hash) {
        value.hash(&mut self.hasher);
    }

    fn each<T>(&mut self, items: impl IntoIterator<Item = T>, add: fn(&mut Self, T)) {
        for item in items {
            self.add(true);
            add(self, item);
        }
        self.add(false);
    }

    fn function(&mut self, function: &'a Function) {
        self.add(function.is_portable);
        if function.is_portable {
            self.each(function.params.iter().copied().chain([function.result]), Self::variable);
            self.stmt(&function.body);
        }
    }

    fn variable(&mut self, var: CVar) {
        let (position, is_new) = self.variables.insert_full(var);
        self.add(position);
        if is_new {
            let Variable {
                name: _,
                span: _,
                ty,
                hinted_extent,
                storage,
                is_restrict,
                is_const,
                is_register,
                is_initialized,
                first_value,
                has_attributes,
                sizes,
            } = &self.unit.variables[var];
            self.add((ty, hinted_extent, storage, first_value));
            self.add([is_restrict, is_const, is_register, is_initialized, has_attributes]);
            self.each(sizes, Self::expr);
        }
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        self.add(discriminant(&stmt.kind));
        match &stmt.kind {
            StmtKind::Decl(declared) => self.each(declared, |own, (var, value)| {
                own.variable(*var);
                own.add(value.is_some());
            }),
            StmtKind::Loop(Loop { test, tests_first, init: _, latch: _, body: _ }) => {
                self.add([test.is_some(), *tests_first]);
            }
            StmtKind::Label(label, _) => self.add(label),
            StmtKind::Jump(Jump::Goto(label)) => self.add((true, label)),
            StmtKind::Jump(jump) => self.add((false, discriminant(jump))),
            StmtKind::Expr(_) | StmtKind::Block(_) | StmtKind::If(..) | StmtKind::Switch(..) => {}
        }
        self.each(stmt.exprs(), Self::expr);
        self.each(stmt.children(), Self::stmt);
    }

    fn expr(&mut self, expr: &'a Expr) {
        use ExprKind::*;
        self.add((discriminant(&expr.kind), &expr.ty));
        match &expr.kind {
            Int(value) => self.add(value),
            Float(value) => self.add(value.to_bits()),
            Var(var) => self.variable(*var),
            Unary(op, _) => self.add(op),
            Binary(op, ..) => self.add(op),
            Assign(op, ..) => self.add(op),
            Step { op, is_postfix, target: _ } => self.add((op, is_postfix)),
            Member(_, field) => self.add(field),
            Call(name, _) => self.call(name),
            // What a string or an unmodelled node holds cannot reach a kernel.
            Text | Other(..) => {}
            Cast(_) | Comma(..) | Conditional(..) | Index(..) | AddressOf(_) | List(_) => {}
        }
        self.each(expr.operands(), Self::expr);
    }

    fn call(&mut self, name: &'a str) {
        let Some(callee) = self.unit.functions.get(name) else {
            return self.add((false, name.strip_prefix("__builtin_").unwrap_or(name)));
        };
        let (position, is_new) = self.callees.insert_full(name);
        self.add((true, position));
        if is_new {
            self.function(callee);
        }
    }
}
