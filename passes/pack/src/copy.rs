//! Copies exactly the cells that a nest touches.

use lxopt_codegen::{Separation, generate};
use lxopt_ir::{Attrs, Block, Stmt, VarId};
use lxopt_poly::{LoopInfo, Model, Plan, Reference, Region, Statement, vars};
use lxopt_sets::{GaveUp, Set, Solver};

/// The cells of `array` that the chosen references touch, as iterators; `None` if that is not known exactly.
pub(crate) fn cells(
    model: &Model,
    (array, rank): (VarId, usize),
    is_chosen: &dyn Fn(&Reference) -> bool,
    solver: &Solver,
) -> Result<Option<Set>, GaveUp> {
    let Some(all) = model.cells(array, is_chosen, solver)? else { return Ok(None) };
    let as_iterator = |var| {
        (0..rank)
            .find(|&dimension| vars::subscript(dimension) == var)
            .map(|dimension| vars::iterator(dimension).into())
    };
    Ok(Some(solver.make_disjoint(&solver.coalesce(&all.substitute(&as_iterator))?)?))
}

/// Loops that run `stmt` for each of `cells`.
pub(crate) fn copy(
    stmt: Stmt,
    cells: Set,
    iterators: &[VarId],
    around: &Model,
    region: &mut Region,
    solver: &Solver,
) -> Result<Block, GaveUp> {
    let loops = iterators.iter().map(|&var| LoopInfo {
        var,
        step: 1,
        label: None,
        attrs: Attrs::default(),
        span: stmt.span,
    });
    let mut model = Model {
        symbols: around.symbols.clone(),
        context: around.context.clone(),
        loops: loops.collect(),
        ..Model::default()
    };
    let loops = model.loops.indices().collect();
    model.statements.push(Statement {
        name: String::new(),
        stmt,
        initializes: false,
        loops,
        domain: cells,
        position: vec![0; iterators.len() + 1],
        references: Vec::new(),
        ordinal: 0,
    });
    Ok(generate(region, &model, &Plan::original(&model), Separation::default(), solver)?.body)
}
