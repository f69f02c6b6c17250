//! The text of an input, and places in it.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lxopt_ir::{Diagnostic, MAX_SOURCE_BYTES, Span};
use serde_json::{Value, json};

/// The line at which `--split-input-file` splits.
pub(crate) const SEPARATOR: &str = "// -----";

const BOM: char = '\u{feff}';
/// How many characters of a long line are quoted on each side of a place.
const QUOTE_REACH: usize = 120;

/// An input file, or a part of one.
#[derive(Clone, Debug)]
pub struct Source {
    /// Its path as given; none for standard input.
    pub path: Option<PathBuf>,
    /// Its contents, unchanged.
    pub text: String,
    /// How many lines of the file come before `text`.
    lines_above: usize,
}

impl Source {
    /// Reads a file, or standard input for `-`.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let mut source =
            Self { path: (path != "-").then(|| path.into()), text: String::new(), lines_above: 0 };
        let bytes = source.bytes().with_context(|| format!("cannot read '{}'", source.name()))?;
        ensure!(
            bytes.len() <= MAX_SOURCE_BYTES,
            "'{}' is larger than the limit of {} MiB",
            source.name(),
            MAX_SOURCE_BYTES >> 20
        );
        source.text = String::from_utf8(bytes)
            .with_context(|| format!("'{}' is not UTF-8 text", source.name()))?;
        Ok(source)
    }

    fn bytes(&self) -> io::Result<Vec<u8>> {
        let reader: Box<dyn Read> = match &self.path {
            Some(path) => Box::new(File::open(path)?),
            None => Box::new(io::stdin()),
        };
        let mut bytes = Vec::new();
        reader.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The parts between separator lines.
    pub(crate) fn split(&self) -> Vec<Self> {
        let part_after =
            |lines_above| Self { path: self.path.clone(), text: String::new(), lines_above };
        let (mut parts, mut part) = (Vec::new(), part_after(0));
        for (above, line) in self.text.split_inclusive('\n').enumerate() {
            if line.trim_start_matches(BOM).trim() == SEPARATOR {
                parts.push(std::mem::replace(&mut part, part_after(above + 1)));
            } else {
                part.text += line;
            }
        }
        parts.push(part);
        parts
    }

    fn place(&self, span: Span) -> Place<'_> {
        let place = Place::find(&self.text, span.start);
        Place { line: place.line + self.lines_above, ..place }
    }

    /// A diagnostic as an object with its place, severity, message and notes.
    pub(crate) fn to_json(&self, diagnostic: &Diagnostic) -> Value {
        let object = |span, severity: String, message: &str| {
            let Place { line, column, .. } = self.place(span);
            json!({ "file": self.name(), "line": line, "column": column, "severity": severity, "message": message })
        };
        let mut whole =
            object(diagnostic.span, diagnostic.severity.to_string(), &diagnostic.message);
        whole["notes"] = diagnostic
            .notes
            .iter()
            .map(|note| object(note.span, "note".into(), &note.message))
            .collect();
        whole
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        self.path.as_ref().map_or("<stdin>".into(), |path| path.display().to_string())
    }

    /// A diagnostic and its notes, each as `file:line:col: severity: message` over its source line.
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        let render = |span: Span, message: String| {
            let place = self.place(span);
            let quote = place.quote(span.end.saturating_sub(span.start));
            format!("{}:{}:{}: {message}\n{quote}", self.name(), place.line, place.column)
        };
        let notes = diagnostic.notes.iter();
        let notes = notes.map(|note| render(note.span, format!("note: {}", note.message)));
        std::iter::once(render(diagnostic.span, diagnostic.to_string())).chain(notes).collect()
    }
}

/// A byte of a text, as a reader finds it.
pub(crate) struct Place<'a> {
    /// From 1.
    pub(crate) line: usize,
    /// In characters, from 1.
    pub(crate) column: usize,
    before: &'a str,
    after: &'a str,
}

impl<'a> Place<'a> {
    pub(crate) fn find(text: &'a str, offset: usize) -> Self {
        let (above, below) = text.split_at(text.floor_char_boundary(offset));
        let before = above.rsplit('\n').next().unwrap_or_default().trim_start_matches(BOM);
        let after = below.lines().next().unwrap_or_default();
        Self {
            line: above.matches('\n').count() + 1,
            column: before.chars().count() + 1,
            before,
            after,
        }
    }

    /// The line, and under it a mark along the next `bytes` bytes.
    pub(crate) fn quote(&self, bytes: usize) -> String {
        let skipped = (self.column - 1).saturating_sub(QUOTE_REACH);
        let before: String = self.before.chars().skip(skipped).collect();
        let after: String = self.after.chars().take(QUOTE_REACH).collect();
        let indent: String = before.chars().map(|c| if c == '\t' { c } else { ' ' }).collect();
        let marked = after[..after.floor_char_boundary(bytes)].chars().count();
        format!("{before}{after}\n{indent}^{}\n", "~".repeat(marked.saturating_sub(1)))
    }
}
