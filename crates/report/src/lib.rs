//! One offline HTML page: the source beside the result, each remark at its line, and for each nest its dependences,
//! matrices and iteration space.
//!
//! The page has no script and loads nothing. All text goes through the templates of `maud`, which escape it.

mod graph;
mod listing;
mod matrices;
mod plot;
mod sample;

use itertools::Itertools;
use lxopt_access_matrix::{Nest, Nests};
use lxopt_ir::{Diagnostic, Function, Module};
use lxopt_pass::{Context, Settings};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use listing::Lines;

/// The nests of a function beyond these are counted and not shown.
const MOST_NESTS: usize = 24;

/// What a run of a pipeline did.
pub struct Report<'a> {
    /// The name of the input.
    pub name: &'a str,
    /// The input, whose bytes the spans count.
    pub source: &'a str,
    /// The passes, as text.
    pub pipeline: &'a str,
    /// The result, as text.
    pub result: &'a str,
    /// Each remark or warning, with the pass that gave it.
    pub remarks: &'a [(&'a str, Diagnostic)],
    /// The functions while they carried their plans.
    pub planned: &'a Module,
    /// Its `params` are the sizes to draw at.
    pub settings: &'a Settings,
}

impl Report<'_> {
    /// The whole page.
    pub fn to_html(&self) -> String {
        let lines = Lines::new(self.source);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (self.name) " – lxopt" }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    header {
                        h1 { (self.name) }
                        p.muted {
                            @if self.pipeline.is_empty() { "No pass was run." }
                            @else { "Passes: " code { (self.pipeline.replace(',', ", ")) } }
                        }
                    }
                    div.pair {
                        section #source { h2 { "Source and remarks" } (lines.listing("L", self.remarks)) }
                        section #result { h2 { "Result" } (Lines::new(self.result).listing("R", &[])) }
                    }
                    @for function in &self.planned.functions { (self.function(function, &lines)) }
                }
            }
        };
        page.into_string() + "\n"
    }

    fn function(&self, function: &Function, lines: &Lines) -> Markup {
        let nests = Context::new(self.settings.clone()).analysis::<Nests>(function);
        let nests = match nests.iter() {
            Ok(nests) => nests.collect_vec(),
            Err(fault) => return html! { h2 { "@" (function.name) } p { (fault.message) } },
        };
        html! {
            @for (nest, number) in nests.iter().take(MOST_NESTS).zip(1..) {
                section.nest {
                    h2 { "@" (function.name) ", nest " (number) " " (lines.link(nest.model.span())) }
                    (self.nest(nest, function, lines))
                }
            }
            @if nests.is_empty() { p.muted { "@" (function.name) " has no affine nest to show." } }
            @if nests.len() > MOST_NESTS {
                p.muted { "@" (function.name) " has " (nests.len() - MOST_NESTS) " more nests, which are not shown." }
            }
        }
    }

    fn nest(&self, nest: &Nest, function: &Function, lines: &Lines) -> Markup {
        html! {
            table.statements {
                @for statement in &nest.model.statements {
                    tr {
                        th { (statement.name) }
                        td { code { (plain_header(function, &statement.stmt)) } }
                        td { (lines.link(statement.stmt.span)) }
                    }
                }
            }
            h3 { "Iteration space" }
            (plot::spaces(nest, function, self.settings))
            div.pair {
                div { h3 { "Dependences" } (graph::dependences(nest, function)) }
                div { h3 { "Matrices" } (matrices::all(nest, function)) }
            }
        }
    }
}

/// A statement's first line, without its label and attributes.
fn plain_header(function: &Function, stmt: &lxopt_ir::Stmt) -> String {
    function.show_header(&lxopt_ir::Stmt::new(stmt.kind.clone(), stmt.span))
}
