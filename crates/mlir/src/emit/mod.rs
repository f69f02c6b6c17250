//! From the IR to MLIR. Scalar and vector variables become SSA values. Arrays become memrefs, or for
//! the `llvm` dialect C's pointers; apart from `memory.rs` and `locals.rs` the three forms share one path.

mod affine;
mod calls;
mod control;
mod expr;
mod inline;
mod integer;
mod linkage;
mod locals;
mod memory;
mod prepare;
mod threads;
mod types;

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{Diagnostic, Expr, Function, Module, Shape, VarId};
use melior::Context;
use melior::ir::operation::OperationLike;
use melior::ir::{self as mlir, Location};

use crate::builder::{Builder, Op, Val, quoted};
use crate::{Error, context};
pub(crate) use calls::{Callees, is_lowered_to_libm, math_operation};
pub(crate) use inline::{Site, inline};
use locals::Frame;
use memory::Array;
pub(crate) use memory::{has_strides, strided_metadata};
use threads::Threads;

/// The level at which loops and memory are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// `affine` wherever its rules allow, and `scf` elsewhere. Arrays are memrefs.
    Affine,
    /// `scf` throughout. Arrays are memrefs.
    Scf,
    /// `llvm` and `omp`. Functions have the signatures of the C output.
    Llvm,
}

/// Builds and verifies a module. For [`Dialect::Llvm`] its loops and arithmetic are yet to be lowered.
pub(crate) fn module<'c>(
    context: &'c Context,
    module: &Module,
    dialect: Dialect,
) -> Result<(mlir::Module<'c>, Callees), Error> {
    refuse_ranks(module)?;
    let mut callees = Callees::default();
    let mut top = Builder::new(context);
    top.open(&[]);
    for function in &module.functions {
        let function = prepare::prepare(function.clone());
        let mut own = Builder::new(context);
        top.add(Emitter::new(&mut own, &function, dialect, &mut callees).function());
        if let Some(linkage) = function.linkage().filter(|_| dialect == Dialect::Llvm) {
            top.add(Emitter::new(&mut own, &function, dialect, &mut callees).entry_point(&linkage));
        }
    }
    callees.check_names(module)?;
    for (_, declaration) in callees.declarations(dialect) {
        top.add(declaration);
    }
    let built = mlir::Module::new(Location::unknown(context));
    top.drain_into(built.body(), None);
    context::must(context, "verify the output", || built.as_operation().verify())?;
    Ok((built, callees))
}

pub(crate) fn refuse_ranks(module: &Module) -> Result<(), Diagnostic> {
    let message = "MLIR output has no ranks or messages; use '--emit=c' and build it with mpicc";
    let over_ranks = module.functions.iter().find(|function| function.is_spmd());
    over_ranks.map_or(Ok(()), |function| Err(Diagnostic::error(function.span, message)))
}

/// The translation of one function.
struct Emitter<'a, 'c> {
    b: &'a mut Builder<'c>,
    /// Where the code goes, unless it is a function of its own.
    site: Option<&'a Site<'a, 'c>>,
    function: &'a Function,
    dialect: Dialect,
    callees: &'a mut Callees,
    shapes: IndexMap<VarId, &'a Shape>,
    /// The present value of each scalar and vector in scope, outermost first.
    values: IndexMap<VarId, Val<'c>>,
    arrays: HashMap<VarId, Array<'c>>,
    /// The values that an affine map may take as dimensions.
    dims: HashSet<usize>,
    /// A lower bound for those iterators that have a constant one.
    least: HashMap<VarId, i64>,
    frame: Frame<'c>,
    threads: Threads,
}

impl<'a, 'c> Emitter<'a, 'c> {
    fn new(
        b: &'a mut Builder<'c>,
        function: &'a Function,
        dialect: Dialect,
        callees: &'a mut Callees,
    ) -> Self {
        Self {
            b,
            site: None,
            function,
            dialect,
            callees,
            shapes: function.shapes(),
            values: IndexMap::new(),
            arrays: HashMap::new(),
            dims: HashSet::new(),
            least: HashMap::new(),
            frame: Frame::on_stack(1),
            threads: Threads::None,
        }
    }

    fn is_native(&self) -> bool {
        self.dialect == Dialect::Llvm
    }

    /// The `func.func`.
    fn function(mut self) -> Op<'c> {
        let params = &self.function.params;
        let (types, attrs): (Vec<_>, Vec<_>) = (params.iter())
            .map(|param| match &param.shape {
                Some(shape) => (self.array_type(param.var, shape), "{llvm.noalias}"),
                None => (types::of(self.function.vars[param.var].ty), "{}"),
            })
            .unzip();
        let arguments = self.b.open(&types.iter().map(|ty| self.b.ty(ty)).collect_vec());
        for (param, argument) in params.iter().zip(arguments) {
            self.bind(param.var, argument);
        }
        self.block(&self.function.body);
        // Without the request, LLVM keeps its own vectors to 256 bits on some AVX-512 machines.
        let tuning = r#"["noinline", "nounwind", ["prefer-vector-width", "512"]]"#;
        let (name, is_internal) =
            (&self.function.name, self.is_native() && self.function.linkage().is_some());
        Op::new("func.func", &[])
            .attr(
                "sym_name",
                quoted(&if is_internal { linkage::internal_name(name) } else { name.clone() }),
            )
            .attr_if(is_internal, "llvm.linkage", "#llvm.linkage<internal>")
            .attr("function_type", format!("({}) -> ()", types.join(", ")))
            .attr("arg_attrs", format!("[{}]", attrs.join(", ")))
            .attr_if(self.is_native(), "passthrough", tuning)
            .region(self.b.close("func.return", &[]))
    }

    /// Gives a variable its value, or an array its memref or pointer.
    fn bind(&mut self, var: VarId, value: Val<'c>) {
        if self.function.is_array(var) {
            let array = self.array(var, value);
            self.arrays.insert(var, array);
        } else {
            self.values.insert(var, value);
        }
    }

    /// Runs `build` in the open block at `depth`.
    fn at_depth<T>(&mut self, depth: usize, build: impl FnOnce(&mut Self) -> T) -> T {
        let deeper = self.b.rise_to(depth);
        let result = build(self);
        self.b.descend(deeper);
        result
    }

    fn index(&mut self, value: i64) -> Val<'c> {
        self.expr(&Expr::index(value))
    }
}
