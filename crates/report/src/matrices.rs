//! The access matrices, and each statement's plan as `J = T*(I + D)` with `T = H*U`.

use itertools::Itertools;
use lxopt_access_matrix::{AccessMatrix, Nest, names, row_of, show_rows};
use lxopt_explain::Transformation;
use lxopt_ir::Function;
use lxopt_poly::Plan;
use lxopt_sets::GaveUp;
use maud::{Markup, html};

pub(crate) fn all(nest: &Nest, function: &Function) -> Markup {
    html! {
        @for own in nest.matrices.iter().filter(|own| !own.rows.is_empty()) { (access(own, nest, function)) }
        @match nest.plan.as_ref().map(|plan| transformations(nest, plan, function)) {
            None => p.muted { "It carries no plan, so there is no T." },
            Some(Err(reason)) => p.muted { "T is not shown, as " (reason) "." },
            Some(Ok(shown)) => (shown),
        }
    }
}

fn access(own: &AccessMatrix, nest: &Nest, function: &Function) -> Markup {
    let (model, id) = (&nest.model, own.statements[0]);
    let iterators = model.iterator_vars(id).into_iter().map(|var| function.name_of(var)).join(", ");
    let rows = own.rows.iter().map(|row| row.coefficients.clone()).collect_vec();
    html! {
        p { "Access matrix of " (names(model, own.statements.iter().copied())) " over (" (iterators) ")" }
        div.equation {
            (matrix(&rows))
            table.beside {
                @for row in &own.rows {
                    tr {
                        td { code { (function.show(&model.expr(id, &row_of(&row.coefficients)))) } }
                        td.muted { (own.reason(row)) }
                    }
                }
            }
        }
    }
}

fn transformations(nest: &Nest, plan: &Plan, function: &Function) -> Result<Markup, GaveUp> {
    let model = &nest.model;
    let is_linear =
        |&level: &usize| model.statements.indices().all(|id| !plan.value(id, level).has_floor());
    let linear = (0..plan.levels()).filter(is_linear).collect_vec();
    let points =
        Plan::from_fn(model, |id| linear.iter().map(|&level| plan.value(id, level)).collect());
    let all: Vec<_> = model
        .statements
        .indices()
        .map(|id| Transformation::new(nest, &points, id))
        .try_collect()?;
    let mut parts = Vec::new();
    for (own, same) in &all.iter().chunk_by(|own| &own.matrix) {
        let same = same.collect_vec();
        let factors = own.as_ref().map(|own| own.hermite()).transpose()?;
        let shifts: Vec<_> =
            same.iter().map(|own| own.show_displacement(model, function)).try_collect()?;
        let tuple = |own: &Transformation| {
            plan.tuples[own.id].iter().map(|row| row.value.clone()).collect_vec()
        };
        parts.push(html! {
            p {
                "Plan of " (names(model, same.iter().map(|own| own.id)))
                @if linear.len() < plan.levels() && own.is_some() { span.muted { " (T leaves out the rows of tiles)" } }
            }
            @if let Some((own, factors)) = own.as_ref().zip(factors) {
                div.equation.factors {
                    i { "T" } "=" (matrix(own.rows())) "=" i { "H U" } "=" (matrix(factors.h.rows())) (matrix(factors.u.rows()))
                }
            }
            table.statements {
                @for (own, shift) in same.iter().zip(&shifts) {
                    tr {
                        th { (model.statements[own.id].name) }
                        td.shift { @if let Some(shift) = shift { i { "D" } " = " code { (shift) } } }
                        td { "runs at " code { (show_rows(&tuple(own), own.id, model, function)) } }
                    }
                }
            }
        });
    }
    Ok(html! { @for part in parts { (part) } })
}

fn matrix(rows: &[Vec<i64>]) -> Markup {
    html! { div.matrix { table { @for row in rows { tr { @for entry in row { td { (entry) } } } } } } }
}
