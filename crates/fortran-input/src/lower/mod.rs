//! From a procedure to a function of the IR, with everything that it calls inlined.

mod arith;
mod assign;
mod call;
mod directive;
mod expr;
mod flow;
mod intrinsic;
mod loops;
mod names;
mod power;
mod space;
mod storage;
mod transform;
mod value;

use std::collections::{HashMap, HashSet};

use lxopt_ir::{
    Access, AttrValue, Block, Diagnostic, Entry, Expr, Function, Role, Scalar, Shape, Span, Stmt,
    VarId, attr,
};

use crate::ast::{File, Unit};
use crate::usage::Usage;
use crate::{MAX_NESTING, MAX_RANK, MAX_STEPS, Result, fail};
pub(crate) use arith::not;
use names::{Binding, Scope};

/// An expression with more nodes than this is given a name before it is copied.
const LARGEST_COPY: usize = 32;

/// What the procedures of a file add up.
pub(crate) struct Log {
    pub diagnostics: Vec<Diagnostic>,
    pub steps: usize,
}

struct Lowerer<'a> {
    file: &'a File,
    usage: &'a Usage<'a>,
    log: &'a mut Log,
    function: Function,
    /// The block that is being written.
    out: Block,
    scope: Scope<'a>,
    /// The procedures into which the present one is being inlined.
    callers: Vec<&'a str>,
    /// The present values of `index` variables, which are substituted so that subscripts stay affine.
    known: HashMap<VarId, Expr>,
    /// The arguments, iterators and locals that are never assigned.
    steady: HashSet<VarId>,
    /// A constant lower bound for those iterators that have one.
    least: HashMap<VarId, i64>,
    /// In the value of an array, these stand for an element's place along each dimension, from 0.
    positions: Vec<VarId>,
    /// The arrays that a directive has placed.
    placed: HashSet<VarId>,
    /// The statement that is being translated.
    span: Span,
    depth: usize,
}

pub(crate) fn procedure<'a>(
    file: &'a File,
    usage: &'a Usage<'a>,
    unit: &'a Unit,
    log: &'a mut Log,
) -> Result<Function> {
    let mut function = Function { name: unit.name.clone(), span: unit.span, ..Function::default() };
    let positions = (0..MAX_RANK).map(|_| function.new_iterator("position")).collect();
    let mut lowerer = Lowerer {
        file,
        usage,
        log,
        function,
        out: Vec::new(),
        scope: Scope::new(unit)?,
        callers: Vec::new(),
        known: HashMap::new(),
        steady: HashSet::new(),
        least: HashMap::new(),
        positions,
        placed: HashSet::new(),
        span: unit.span,
        depth: 0,
    };
    lowerer.body()?;
    lowerer.link()?;
    lowerer.function.body = lowerer.out;
    crate::tidy::tidy(&mut lowerer.function);
    Ok(lowerer.function)
}

impl<'a> Lowerer<'a> {
    /// Writes the procedure of the present scope.
    fn body(&mut self) -> Result<()> {
        let (unit, contents) = (self.scope.unit, self.scope.contents);
        let start = self.out.len();
        self.check_modules()?;
        for name in unit.dummies.iter().chain(&unit.result) {
            self.resolve(name, unit.span)?;
        }
        for (name, entity) in contents.entities.iter().filter(|own| own.1.dims.is_some()) {
            self.resolve(name, entity.span)?;
        }
        self.place(&contents.mappings, false)?;
        self.scope.returned = Some(self.flag("returned"));
        self.block(&contents.body)?;
        self.out.splice(start..start, std::mem::take(&mut self.scope.declarations));
        Ok(())
    }

    /// Orders the arguments, and says how gfortran passes them.
    fn link(&mut self) -> Result<()> {
        let (unit, mut by_reference) = (self.scope.unit, Vec::new());
        let order =
            |var: VarId| unit.dummies.iter().position(|name| name == self.function.name_of(var));
        let mut params = self.function.params.clone();
        params.sort_by_key(|param| order(param.var));
        for param in params.iter().filter(|param| param.shape.is_none()) {
            let name = self.function.name_of(param.var).to_owned();
            if !self.scope.entity(&name).is_some_and(|entity| entity.is_by_value) {
                let stored = value::in_memory(self.type_of_name(&name, unit.span)?);
                by_reference.push(Entry::from(self.cast(param.var.into(), stored)));
            }
        }
        self.function.params = params;
        self.function.attrs.set(attr::SYMBOL, AttrValue::Text(unit.symbol.clone()));
        if !by_reference.is_empty() {
            self.function.attrs.set(attr::BY_REFERENCE, AttrValue::Tuple(by_reference));
        }
        if let Some(name) = &unit.result {
            let result = self.result(name)?;
            let stored = value::in_memory(result.ty);
            let cell = self.function.new_param("result", stored, Some(Shape::default()));
            self.store(Access::new(cell, Vec::new()), result.expr);
            self.function.attrs.set_expr(attr::RETURNS, Expr::load(cell, Vec::new()));
        }
        Ok(())
    }

    /// The value that the present function returns.
    fn result(&mut self, name: &'a str) -> Result<value::Value> {
        match self.resolve(name, self.scope.unit.span)? {
            Binding::Variable(place, ty) => Ok(self.read(&place, ty)),
            _ => crate::unsupported(self.scope.unit.span, "functions that return arrays"),
        }
    }

    fn emit(&mut self, stmt: Stmt) {
        self.out.push(stmt);
    }

    /// Counts one statement or operand against the limit.
    fn step(&mut self) -> Result<()> {
        self.log.steps += 1;
        if self.log.steps > MAX_STEPS {
            let message = format!(
                "with its calls inlined, the file has more than {MAX_STEPS} statements and operands"
            );
            return fail(self.span, message);
        }
        Ok(())
    }

    /// Gathers what `write` emits into a block, which may or may not run.
    fn nested<T>(&mut self, write: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Block, T)> {
        if self.depth == MAX_NESTING {
            let message = format!("constructs, jumps and calls nest more than {MAX_NESTING} deep");
            return fail(self.span, message);
        }
        let (outer, mut known, span) =
            (std::mem::take(&mut self.out), self.known.clone(), self.span);
        self.depth += 1;
        let result = write(self)?;
        self.depth -= 1;
        known.retain(|var, value| self.known.get(var) == Some(value));
        (self.known, self.span) = (known, span);
        Ok((std::mem::replace(&mut self.out, outer), result))
    }

    fn scalar_of(&self, expr: &Expr) -> Scalar {
        self.function.type_of(expr).scalar
    }

    /// Whether an expression has the same value wherever it is in scope.
    fn is_steady(&self, expr: &Expr) -> bool {
        !expr.any(&|node| node.named_var().is_some_and(|var| !self.steady.contains(&var)))
    }

    /// A new local that starts as `value`.
    fn variable(&mut self, name: &str, value: Expr) -> VarId {
        let var = self.function.new_local(name, self.scalar_of(&value), None);
        self.emit(Stmt::define(var, value, self.span));
        var
    }

    fn flag(&mut self, name: &str) -> VarId {
        self.variable(name, Expr::bool(false))
    }

    fn iterator(&mut self, name: &str) -> VarId {
        let var = self.function.new_iterator(name);
        self.steady.insert(var);
        var
    }

    /// The present value of `expr`, in a form that later statements do not change.
    fn settle(&mut self, name: &str, expr: Expr) -> Expr {
        if self.is_steady(&expr) && is_small(&expr) {
            return expr;
        }
        let var = self.variable(name, expr);
        self.steady.insert(var);
        var.into()
    }

    /// `expr` in a form that is cheap to write several times.
    fn share(&mut self, expr: Expr) -> Expr {
        if is_small(&expr) { expr } else { self.settle("shared", expr) }
    }

    /// An assignment that converts as C does.
    fn assignment(&self, target: Access, value: Expr) -> Stmt {
        let value = self.cast(value, self.function.vars[target.var].ty.scalar);
        Stmt::assign(target, value, self.span)
    }

    fn store(&mut self, target: Access, value: Expr) {
        let var = &self.function.vars[target.var];
        let is_index =
            var.rank.is_none() && var.role == Role::Local && var.ty.scalar == Scalar::Index;
        if is_index
            && self.scalar_of(&value) == Scalar::Index
            && self.is_steady(&value)
            && is_small(&value)
        {
            self.known.insert(target.var, value.clone());
        } else {
            self.known.remove(&target.var);
        }
        self.emit(self.assignment(target, value));
    }

    fn set(&mut self, var: VarId, value: Expr) {
        self.store(Access::new(var, Vec::new()), value);
    }
}

fn is_small(expr: &Expr) -> bool {
    let mut nodes = 0;
    expr.walk(&mut |_| nodes += 1);
    nodes <= LARGEST_COPY
}
