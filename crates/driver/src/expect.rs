//! `--verify-diagnostics`: comments such as `expected-error @+1 {{unknown name}}` say what must be
//! reported, and nothing else may be.

use lxopt_ir::{Diagnostic, Span};

use crate::source::Place;

const MARKER: &str = "expected-";
const KINDS: [&str; 4] = ["error", "warning", "remark", "note"];

/// What the comments of a text expect.
pub(crate) struct Expectations<'a> {
    text: &'a str,
    expected: Vec<Expected<'a>>,
    malformed: Vec<Diagnostic>,
}

struct Expected<'a> {
    kind: &'static str,
    /// From 0.
    line: usize,
    part: &'a str,
    comment: Span,
}

/// A diagnostic or one of its notes.
struct Reported<'a> {
    kind: String,
    line: usize,
    message: &'a str,
    span: Span,
}

impl<'a> Expectations<'a> {
    pub(crate) fn read(text: &'a str) -> Self {
        let mut all = Self { text, expected: Vec::new(), malformed: Vec::new() };
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let mut offset = 0;
        for (here, line) in lines.iter().enumerate() {
            for (column, kind, rest) in markers(line) {
                let comment =
                    Span { start: offset + column, end: offset + line.len() - rest.len() };
                match read_expectation(rest, here, &lines) {
                    Ok((line, part)) => all.expected.push(Expected { kind, line, part, comment }),
                    Err(message) => all.malformed.push(Diagnostic::error(comment, message)),
                }
            }
            offset += line.len();
        }
        all
    }

    /// An error for each surplus diagnostic and each missing one.
    pub(crate) fn mismatches(mut self, diagnostics: &[Diagnostic]) -> Vec<Diagnostic> {
        let mut errors = std::mem::take(&mut self.malformed);
        for reported in diagnostics.iter().flat_map(|diagnostic| flatten(self.text, diagnostic)) {
            // The longest text is taken, since a shorter one may be needed for another message.
            let candidates = self.expected.iter().enumerate();
            let met = candidates
                .filter(|(_, expected)| expected.is_met_by(&reported))
                .max_by_key(|(_, expected)| expected.part.len());
            match met {
                Some((position, _)) => _ = self.expected.remove(position),
                None => errors.push(Diagnostic::error(
                    reported.span,
                    format!("unexpected {}: {}", reported.kind, reported.message),
                )),
            }
        }
        errors.extend(self.expected.iter().map(|Expected { kind, part, comment, .. }| {
            Diagnostic::error(*comment, format!("expected {kind} \"{part}\" was not produced"))
        }));
        errors
    }
}

impl Expected<'_> {
    fn is_met_by(&self, reported: &Reported) -> bool {
        self.kind == reported.kind
            && self.line == reported.line
            && reported.message.contains(self.part)
    }
}

fn flatten<'a>(text: &str, diagnostic: &'a Diagnostic) -> Vec<Reported<'a>> {
    let notes = diagnostic.notes.iter().map(|note| ("note".into(), note.span, &note.message));
    std::iter::once((diagnostic.severity.to_string(), diagnostic.span, &diagnostic.message))
        .chain(notes)
        .map(|(kind, span, message)| Reported {
            kind,
            line: Place::find(text, span.start).line - 1,
            message,
            span,
        })
        .collect()
}

/// Where each `expected-KIND` of a line starts, its kind, and what follows it.
fn markers(line: &str) -> impl Iterator<Item = (usize, &'static str, &str)> {
    line.match_indices(MARKER).filter_map(|(column, _)| {
        let after = &line[column + MARKER.len()..];
        KINDS.into_iter().find_map(|kind| Some((column, kind, after.strip_prefix(kind)?)))
    })
}

/// Reads `@where {{text}}` into the line that it means and the text.
fn read_expectation<'a>(
    rest: &'a str,
    here: usize,
    lines: &[&str],
) -> Result<(usize, &'a str), &'static str> {
    let (anchor, part) = rest
        .split_once("{{")
        .and_then(|(anchor, rest)| Some((anchor.trim(), rest.split_once("}}")?.0)))
        .ok_or("an expectation needs its text between '{{' and '}}'")?;
    let has_no_marker = |line: &usize| markers(lines[*line]).next().is_none();
    let line = match anchor {
        "" => Some(here),
        "@below" => (here..lines.len()).find(has_no_marker),
        "@above" => (0..here).rfind(has_no_marker),
        _ => {
            let signed = anchor.strip_prefix('@').filter(|digits| digits.starts_with(['+', '-']));
            let distance = signed.and_then(|digits| digits.parse().ok());
            here.checked_add_signed(distance.ok_or("expected '@+N', '@-N', '@below' or '@above'")?)
        }
    };
    Ok((line.ok_or("this expectation points outside the input")?, part))
}
