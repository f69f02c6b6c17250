//! A text with numbered lines, and remarks under them.

use itertools::Itertools;
use lxopt_ir::{Diagnostic, Span};
use maud::{Markup, html};

pub(crate) struct Lines<'a> {
    text: &'a str,
    /// The byte at which each line starts.
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let later = text.match_indices('\n').map(|(at, _)| at + 1).filter(|&at| at < text.len());
        Self { text, starts: [0].into_iter().chain(later).collect() }
    }

    /// From 1.
    fn number(&self, span: Span) -> usize {
        self.starts.partition_point(|&start| start <= span.start)
    }

    /// A link to a line of the source.
    pub(crate) fn link(&self, span: Span) -> Markup {
        let number = self.number(span);
        html! { a.where href={ "#L" (number) } { "line " (number) } }
    }

    /// Each line has the id `prefix` and its number.
    pub(crate) fn listing(&self, prefix: &str, remarks: &[(&str, Diagnostic)]) -> Markup {
        let by_line =
            remarks.iter().unique().into_group_map_by(|(_, remark)| self.number(remark.span));
        html! {
            div.listing tabindex="0" {
                @for (line, number) in self.text.trim_start_matches('\u{feff}').lines().zip(1..) {
                    div.line id={ (prefix) (number) } data-number=(number) { code { (line) } }
                    @for (pass, remark) in by_line.get(&number).into_iter().flatten() {
                        div class={ "said " (remark.severity) } {
                            b { (pass) } " " (remark.message)
                            @for note in &remark.notes { div { (note.message) " " (self.link(note.span)) } }
                        }
                    }
                }
            }
        }
    }
}
