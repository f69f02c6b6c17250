//! The entry point of a function that has a [`Linkage`]. The function itself is then internal.

use itertools::Itertools;
use lxopt_ir::{Expr, Linkage, Passing, Scalar};

use super::{Emitter, types};
use crate::builder::{Op, quoted};

/// The internal function's symbol. With its dot, it is no other function's.
pub(super) fn internal_name(name: &str) -> String {
    format!("{name}.kernel")
}

impl<'c> Emitter<'_, 'c> {
    pub(super) fn entry_point(mut self, linkage: &Linkage) -> Op<'c> {
        let function = self.function;
        let passed = linkage.params.iter().filter(|param| param.1 != Passing::Returned);
        let passed = passed.map(|&(var, passing)| match passing {
            Passing::Plain if !function.is_array(var) => types::of(function.vars[var].ty),
            _ => types::POINTER.into(),
        });
        let passed = passed.collect_vec();
        let mut given =
            self.b.open(&passed.iter().map(|ty| self.b.ty(ty)).collect_vec()).into_iter();
        let (mut arguments, mut returned) = (Vec::new(), None);
        for &(var, passing) in &linkage.params {
            let ty = function.vars[var].ty;
            match passing {
                Passing::Plain => arguments.extend(given.next()),
                Passing::Reference(stored) => {
                    let load = Op::new("llvm.load", given.next().as_slice());
                    let word = if stored == Scalar::Index { Scalar::I64 } else { stored };
                    let value = self.b.value(load, &types::of(word));
                    arguments.push(self.convert(value, word.into(), ty.scalar));
                }
                Passing::Returned => {
                    let stored = if ty.scalar == Scalar::Index { Scalar::I64 } else { ty.scalar };
                    let word = types::of(stored);
                    let one = self.integer(1, Scalar::I64.into());
                    let cell = self.b.value(
                        Op::new("llvm.alloca", &[one]).attr("elem_type", &word),
                        types::POINTER,
                    );
                    let zero = self.expr(&Expr::zero(stored.into()));
                    self.b.add(Op::new("llvm.store", &[zero, cell]));
                    arguments.push(cell);
                    returned = Some((cell, word));
                }
            }
        }
        let callee = format!("@{}", quoted(&internal_name(&function.name)));
        self.b.add(Op::new("func.call", &arguments).attr("callee", callee));
        let result =
            returned.as_ref().map(|(cell, ty)| self.b.value(Op::new("llvm.load", &[*cell]), ty));
        let result_type = returned.map(|own| own.1).unwrap_or_default();
        Op::new("func.func", &[])
            .attr("sym_name", quoted(&linkage.symbol))
            .attr("function_type", format!("({}) -> ({result_type})", passed.join(", ")))
            .region(self.b.close("func.return", result.as_slice()))
    }
}
