//! The body of a function, written into a function of the user's.

use std::collections::HashMap;

use lxopt_ir::{Expr, Function, Span, VarId};
use melior::ir::Location;

use super::locals::Frame;
use super::threads::Threads;
use super::{Callees, Dialect, Emitter, prepare};
use crate::builder::{Builder, Val};

/// The place that code is written to.
pub(crate) struct Site<'a, 'c> {
    pub(crate) dialect: Dialect,
    /// Whether it is in the first block of a function, and so runs once in each call.
    pub(crate) is_outermost: bool,
    /// Whether threads already run it.
    pub(crate) is_threaded: bool,
    pub(crate) locations: &'a HashMap<Span, Location<'c>>,
}

/// Builds `function` into the open block. An argument with no value must be one cell; what the function
/// leaves in those is returned.
pub(crate) fn inline<'c>(
    b: &mut Builder<'c>,
    function: &Function,
    arguments: &[Option<Val<'c>>],
    site: &Site<'_, 'c>,
    callees: &mut Callees,
) -> Vec<Val<'c>> {
    let params = function.params.iter().map(|param| param.var).zip(arguments);
    let cells: Vec<_> =
        params.clone().filter(|param| param.1.is_none()).map(|param| param.0).collect();
    let function = prepare::prepare(as_variables(function.clone(), &cells));
    let outer = b.location;
    let mut emitter = Emitter::new(b, &function, site.dialect, callees);
    emitter.site = Some(site);
    emitter.threads = if site.is_threaded { Threads::Busy } else { Threads::None };
    for (var, argument) in params {
        let value = argument.unwrap_or_else(|| emitter.expr(&Expr::zero(function.vars[var].ty)));
        emitter.bind(var, value);
    }
    let frame =
        if site.is_outermost { Frame::on_stack(1) } else { Frame::on_heap(emitter.b.depth()) };
    emitter.in_frame(frame, |this| this.block(&function.body));
    emitter.b.location = outer;
    cells.iter().map(|cell| emitter.values[cell]).collect()
}

/// Makes arguments of one cell plain variables.
fn as_variables(mut function: Function, cells: &[VarId]) -> Function {
    for param in function.params.iter_mut().filter(|param| cells.contains(&param.var)) {
        param.shape = None;
        function.vars[param.var].rank = None;
    }
    for stmt in &mut function.body {
        stmt.rewrite_exprs(&mut |expr| match expr {
            Expr::Load(access) if cells.contains(&access.var) => *expr = access.var.into(),
            _ => {}
        });
    }
    function
}
