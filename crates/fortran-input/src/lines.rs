//! From lines to statements: comments, continuations and the two source forms end here.
//!
//! Blanks mean nothing in fixed form and decide nothing in free form, so both lose them, and one grammar serves.

use lxopt_ir::Span;

use crate::{MAX_BRACKETS, MAX_STATEMENT_BYTES, Result, fail};

/// The layout of the lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// That of Fortran 90.
    #[default]
    Free,
    /// That of Fortran 77, read up to this column.
    Fixed(usize),
}

/// A line, and the line of the user's file that it comes from.
pub(crate) struct Line<'a> {
    pub text: &'a str,
    pub origin: Span,
}

/// A statement in lower case, with no blanks.
#[derive(Default)]
pub(crate) struct Statement {
    pub label: Option<u32>,
    pub text: String,
    /// Whether it follows `!HPF$`.
    pub is_directive: bool,
    /// Where each byte of the text stands in the file.
    offsets: Vec<usize>,
}

impl Statement {
    /// The place in the file of some bytes of the text.
    pub fn locate(&self, start: usize, end: usize) -> Span {
        let at = |byte: usize| self.offsets[byte.min(self.offsets.len() - 1)];
        Span { start: at(start), end: (at(end.saturating_sub(1)) + 1).max(at(start)) }
    }

    pub fn span(&self) -> Span {
        self.locate(0, self.text.len())
    }
}

pub(crate) fn split(source: &str) -> Vec<Line<'_>> {
    let mut offset = 0;
    let line_end = if source.contains('\n') { '\n' } else { '\r' };
    let lines = source.split_inclusive(line_end).map(|whole| {
        let after_mark = whole.trim_start_matches('\u{feff}');
        let (start, text) = (offset + whole.len() - after_mark.len(), after_mark.trim_end());
        offset += whole.len();
        Line { text, origin: Span { start, end: start + text.len() } }
    });
    lines.collect()
}

pub(crate) fn statements(lines: &[Line], form: Form) -> Result<Vec<Statement>> {
    let mut reader = Reader::default();
    for line in lines {
        match form {
            Form::Free => reader.free(line)?,
            Form::Fixed(columns) => reader.fixed(line, columns)?,
        }
    }
    if reader.is_continued && !reader.open.text.is_empty() {
        return fail(reader.open.span(), "the file ends in the middle of this statement");
    }
    reader.close()?;
    Ok(reader.done)
}

const SENTINEL: &str = "hpf$";

/// Whether the sentinel follows the comment mark that `text` starts with.
fn has_sentinel(text: &str) -> bool {
    text.get(1..=SENTINEL.len()).is_some_and(|word| word.eq_ignore_ascii_case(SENTINEL))
}

#[derive(Default)]
struct Reader {
    done: Vec<Statement>,
    open: Statement,
    quote: Option<char>,
    brackets: usize,
    /// Whether the last line ended with `&`.
    is_continued: bool,
}

impl Reader {
    fn free(&mut self, line: &Line) -> Result<()> {
        let mut rest = line.text.trim_start();
        let is_directive = rest.starts_with('!') && has_sentinel(rest);
        if is_directive {
            rest = rest[1 + SENTINEL.len()..].trim_start();
        }
        if rest.is_empty() || rest.starts_with('!') {
            return Ok(());
        }
        if self.is_continued {
            rest = rest.strip_prefix('&').unwrap_or(rest);
        } else {
            self.close()?;
            self.open.is_directive = is_directive;
        }
        self.append(line, line.text.len() - rest.len(), line.text.len())?;
        self.is_continued = self.open.text.ends_with('&');
        if self.is_continued {
            self.open.text.pop();
            self.open.offsets.pop();
        }
        Ok(())
    }

    fn fixed(&mut self, line: &Line, columns: usize) -> Result<()> {
        let text = line.text;
        let is_marked = text.starts_with(['c', 'C', '*', '!']);
        let is_directive = is_marked && has_sentinel(text);
        let indent = text.len() - text.trim_start().len();
        let is_comment =
            is_marked || (text[indent..].starts_with('!') && text[..indent] != *"     ");
        if text.is_empty() || (is_comment && !is_directive) {
            return Ok(());
        }
        let after = |start: usize, count: usize| {
            text[start..].char_indices().nth(count).map_or(text.len(), |(byte, _)| start + byte)
        };
        let (label_end, start, continues) = match text[..after(0, 6)].find('\t') {
            Some(tab) => {
                let continues = text[tab + 1..].starts_with(|c| ('1'..='9').contains(&c));
                (tab, tab + 1 + usize::from(continues), continues)
            }
            None => {
                let (mark, start) = (after(0, 5), after(0, 6));
                (mark, start, !matches!(&text[mark..start], "" | " " | "0"))
            }
        };
        let end = after(start, columns.saturating_sub(6));
        let label_start = if is_directive { label_end } else { 0 };
        if !text[label_start..label_end].chars().all(|c| c == ' ' || c.is_ascii_digit()) {
            return fail(line.origin, "in fixed form, columns 1 to 5 hold only a label");
        }
        if text[label_start..end].trim().is_empty() {
            return Ok(());
        }
        if !continues {
            self.close()?;
            self.open.is_directive = is_directive;
            self.append(line, label_start, label_end)?;
        }
        self.append(line, start, end)
    }

    fn append(&mut self, line: &Line, start: usize, end: usize) -> Result<()> {
        for (byte, c) in line.text[start..end].char_indices() {
            let is_quoted = self.quote.is_some();
            match c {
                _ if self.quote == Some(c) => self.quote = None,
                _ if is_quoted => {}
                '!' => break,
                '\'' | '"' => self.quote = Some(c),
                '(' | '[' => self.brackets += 1,
                ')' | ']' => self.brackets = self.brackets.saturating_sub(1),
                ';' => {
                    self.close()?;
                    continue;
                }
                _ if c.is_whitespace() => continue,
                _ => {}
            }
            let c = if c.is_ascii() { c } else { '?' };
            self.open.text.push(if is_quoted { c } else { c.to_ascii_lowercase() });
            self.open.offsets.push((line.origin.start + start + byte).min(line.origin.end));
            if self.brackets > MAX_BRACKETS {
                return fail(line.origin, format!("brackets nest more than {MAX_BRACKETS} deep"));
            }
            if self.open.text.len() > MAX_STATEMENT_BYTES {
                let message = format!("a statement has more than {MAX_STATEMENT_BYTES} characters");
                return fail(line.origin, message);
            }
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let mut statement = std::mem::take(&mut self.open);
        (self.quote, self.brackets) = (None, 0);
        let digits = statement.text.bytes().take_while(u8::is_ascii_digit).count();
        if digits > 5 || (digits > 0 && digits == statement.text.len()) {
            return fail(statement.span(), "a label has up to 5 digits, and then a statement");
        }
        statement.label = statement.text.drain(..digits).as_str().parse().ok();
        statement.offsets.drain(..digits);
        if !statement.text.is_empty() {
            self.done.push(statement);
        }
        Ok(())
    }
}
