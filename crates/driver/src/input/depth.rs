//! Refuses C and MLIR that would overflow the stack of their parsers, which are not ours and set few limits.

use lxopt_ir::{Diagnostic, Span};

const MOST_BRACKETS: usize = 1000;
/// Each may be a level of recursion: an operator, a cast, or a loop with no braces.
const MOST_OPERATORS: usize = 10_000;

/// Checks `text`, in which each of `separators` ends an expression unless it is a `;` in round brackets.
pub(super) fn check(text: &str, separators: &[u8]) -> Result<(), Diagnostic> {
    let (mut open, mut operators, mut at) = (Vec::new(), 0, 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        match byte {
            b'(' | b'[' | b'{' => open.push(byte),
            b')' | b']' | b'}' => drop(open.pop()),
            _ => {}
        }
        if separators.contains(&byte) && (byte, open.last()) != (b';', Some(&b'(')) {
            operators = 0;
        }
        let skipped = comment_or_literal(&text.as_bytes()[at..]);
        operators += usize::from(skipped.is_none() && b"+-*/%&|^~!<>=?([".contains(&byte));
        let fault = |message| Err(Diagnostic::error(Span { start: at, end: at + 1 }, message));
        if open.len() > MOST_BRACKETS {
            return fault(format!("brackets nest deeper than the limit of {MOST_BRACKETS}"));
        }
        if operators > MOST_OPERATORS {
            return fault(format!(
                "there are more operators in a row than the limit of {MOST_OPERATORS}"
            ));
        }
        at += skipped.unwrap_or(1);
    }
    Ok(())
}

/// The length of the one that `text` starts with. An open quote ends with its line, as in text under `#if 0`.
fn comment_or_literal(text: &[u8]) -> Option<usize> {
    let ends_line = |byte: &u8| b"\r\n".contains(byte);
    let length = match text {
        [b'/', b'/', ..] => text.iter().position(ends_line),
        [b'/', b'*', rest @ ..] => {
            rest.windows(2).position(|pair| pair == b"*/").map(|end| end + 4)
        }
        [quote @ (b'"' | b'\''), rest @ ..] => {
            let mut is_escaped = false;
            let end = rest.iter().position(|byte| {
                let ends = !is_escaped && (byte == quote || ends_line(byte));
                is_escaped = !is_escaped && *byte == b'\\';
                ends
            });
            end.map(|end| end + 2)
        }
        _ => return None,
    };
    Some(length.unwrap_or(text.len()))
}
