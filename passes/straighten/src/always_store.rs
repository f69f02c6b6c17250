//! A count or a running best that is updated under a test of data is stored every time, with its old value if need be.
//!
//! That is done only where the region is sure to write the cell anyway, so no other thread may be reading it.

use lxopt_ir::{Access, Assign, Function, Role, Stmt, StmtKind};
use lxopt_pass::{Context, Outcome, PassResult};
use lxopt_poly::{Model, Reference, Statement, for_each_region, name_extrema, vars};
use lxopt_sets::{Conj, GaveUp, Set, Solver};

use crate::merge::value_after;
use crate::rewrite_bodies;
use crate::speculate::{BUDGET, always_ends, tests_position};
use crate::verdicts::Verdicts;

pub(crate) fn always_store(function: &mut Function, context: &Context) -> PassResult {
    let mut written = Verdicts::new(function, |own| tested_update(own, function).is_some());
    if written.is_empty() {
        return Ok(Outcome::Unchanged);
    }
    find_written_anyway(function, &mut written);
    rewrite_bodies(function, |function, scope, body| {
        // In a loop that the user put on threads, the test may be what keeps them apart.
        if scope.is_threaded() {
            return None;
        }
        let choice = |stmt: &Stmt| {
            let cell =
                tested_update(stmt, function).filter(|cell| written.is_safe(stmt.span, cell))?;
            let value = value_after(std::slice::from_ref(stmt), cell, function)?;
            let shown = function.show(&function.read(cell)).to_string();
            context.remark(stmt.span, format!("'{shown}' is stored whatever its test says"));
            let mut assign = Assign { target: cell.clone(), value, compound: false };
            name_extrema(function, &mut assign);
            Some(Stmt::new(StmtKind::Assign(assign), stmt.span))
        };
        let block: Vec<_> =
            body.iter().map(|own| choice(own).unwrap_or_else(|| own.clone())).collect();
        (block != *body).then_some(block)
    })
}

/// The cell of `if test { A[…] = …; }`, where the test is of data and the array an argument.
fn tested_update<'a>(stmt: &'a Stmt, function: &Function) -> Option<&'a Access> {
    let StmtKind::If(branch) = &stmt.kind else { return None };
    let ([Stmt { kind: StmtKind::Assign(update), attrs, label: None, .. }], []) =
        (&branch.then[..], &branch.otherwise[..])
    else {
        return None;
    };
    let is_of_data = branch.test.has_load() && !tests_position(&branch.test, function);
    let is_cell = function.vars[update.target.var].role == Role::Param
        && function.is_array(update.target.var)
        && update.target.lanes == 1;
    (is_of_data && is_cell && attrs.is_empty() && stmt.label.is_none()).then_some(&update.target)
}

/// For each such update, whether many of its instances share a cell, and its region is sure to write all those cells.
fn find_written_anyway(function: &Function, written: &mut Verdicts) {
    for_each_region(function, &mut |region| {
        let (model, solver, ends) = (Model::of(region), Solver::new(BUDGET), always_ends(region));
        for statement in model
            .statements
            .iter()
            .filter(|own| tested_update(&own.stmt, region.function).is_some())
        {
            let stores = statement.references.iter().filter(|own| own.writes).map(|store| {
                let is_written = ends
                    && store.moving_subscripts() < statement.depth()
                    && is_covered(&model, statement, store, &solver) == Ok(true);
                (store.place.clone(), is_written)
            });
            written.add(statement.stmt.span, stores);
        }
    });
}

fn is_covered(
    model: &Model,
    statement: &Statement,
    store: &Reference,
    solver: &Solver,
) -> Result<bool, GaveUp> {
    let sure = model.cells(store.place.var, &|own| own.writes && own.is_exact, solver)?;
    let (Some(sure), Some(cell)) =
        (sure, store.subscripts.iter().cloned().collect::<Option<Vec<_>>>())
    else {
        return Ok(false);
    };
    let at_cell = |piece: &Conj| {
        cell.iter().enumerate().fold(piece.clone(), |piece, (dimension, at)| {
            piece.replace(vars::subscript(dimension), at)
        })
    };
    let sure: Set = sure.pieces().iter().map(at_cell).collect();
    solver.is_subset(&statement.domain.intersect(&model.context.clone().into()), &sure)
}
