//! Where operations stand in the text, and what the text calls their values.

use std::collections::HashMap;

use lxopt_ir::Span;
use melior::ir::operation::OperationLike;
use melior::ir::{Location, ValueLike};

use super::ops::{self, Inspect, Node};
use crate::builder::Val;

/// How far past the previous operation the name of the next is looked for.
const SEARCH_BYTES: usize = 4096;

pub(super) struct Lines<'t> {
    text: &'t str,
    starts: Vec<usize>,
}

impl<'t> Lines<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        let starts = std::iter::once(0).chain(text.match_indices('\n').map(|found| found.0 + 1));
        Self { text, starts: starts.collect() }
    }

    /// The word at a location that the parser gave. Those that the text spells out name other files.
    pub(super) fn span_of(&self, location: Location) -> Option<Span> {
        if !location.is_file_line_col_range() {
            return None;
        }
        let (file, line) =
            (location.file_line_col_range_filename(), location.file_line_col_range_start_line());
        let start = self.starts.get(line.checked_sub(1)?)?
            + location.file_line_col_range_start_column().checked_sub(1)?;
        let rest = self
            .text
            .get(start..)
            .filter(|_| matches!(file.as_string_ref().as_str(), Ok("" | "-")))?;
        let length = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"%._".contains(c));
        Some(Span { start, end: start + length.unwrap_or(rest.len()) })
    }
}

pub(super) struct Locator<'t> {
    lines: Lines<'t>,
    spans: HashMap<usize, Span>,
    /// Whether the text spells out locations, which the output then has to keep.
    pub(super) has_locations: bool,
}

impl<'t> Locator<'t> {
    /// With no text, spans only tell operations apart.
    pub(super) fn new(text: &'t str, top: Node) -> Self {
        let (lines, mut spans) = (Lines::new(text), HashMap::new());
        let (mut last, mut has_locations) = (Span::default(), false);
        for (position, op) in top.descendants().into_iter().enumerate().skip(1) {
            let known = lines.span_of(op.location());
            has_locations |= known.is_none();
            last = match known {
                _ if text.is_empty() => Span { start: position, end: position + 1 },
                Some(span) => span,
                None => search(text, last.end, op).unwrap_or(last),
            };
            spans.insert(op.id(), last);
        }
        Self { lines, spans, has_locations }
    }

    pub(super) fn span(&self, op: Node) -> Span {
        self.spans.get(&op.id()).copied().unwrap_or_default()
    }

    /// The value's `lxopt.name`, or its name in the text unless that is a number.
    pub(super) fn name(&self, value: Val) -> Option<String> {
        let given = ops::argument_attr(value, "lxopt.name").and_then(ops::string);
        let numbered =
            || ops::function_argument(value).map(|(_, position)| format!("arg{position}"));
        given.or_else(|| self.name_in_text(value)).or_else(numbered)
    }

    fn name_in_text(&self, value: Val) -> Option<String> {
        let (span, text) = (self.lines.span_of(value.location())?, self.lines.text);
        let word = if value.is_block_argument() {
            &text[span.start..span.end]
        } else {
            let target = text[..span.start].trim_end().strip_suffix('=')?.trim_end();
            target.rsplit(|c: char| c.is_whitespace() || c == '{').next()?.split(':').next()?
        };
        let name = word
            .strip_prefix('%')
            .filter(|name| name.starts_with(|c: char| c.is_ascii_alphabetic()));
        name.map(str::to_owned)
    }
}

/// The next place after `from` that spells the name of `op`. Terminators are often left unwritten.
fn search(text: &str, from: usize, op: Node) -> Option<Span> {
    op.next_in_block().or(op.body(0).map(|_| op))?;
    let name = op.kind();
    let near = &text[from..text.floor_char_boundary(from + SEARCH_BYTES)];
    let is_code =
        |&at: &usize| !near[..at].rsplit('\n').next().is_some_and(|line| line.contains("//"));
    let start = from + near.match_indices(&name).map(|found| found.0).find(is_code)?;
    Some(Span { start, end: start + name.len() })
}
