//! The only module that sees libclang. It turns a file into the plain data of [`crate::ast`] and [`crate::text`].

// libclang's constants keep their C names, in patterns too.
#![allow(non_upper_case_globals)]

mod api;
mod expr;
mod import;
mod stmt;
mod types;

use std::collections::HashSet;

use clang_sys::*;
use indexmap::IndexMap;
use lxopt_ir::Span;

use crate::Error;
use crate::ast::{ExprKind, Unit};
use crate::text::{Macro, Text};
use api::{Cursor, Parsed};

/// Parses `source` as the file `path`.
pub(crate) fn parse<'s>(
    source: &'s str,
    path: &str,
    flags: &[String],
) -> Result<(Unit, Text<'s>), Error> {
    let parsed = Parsed::new(source, path, flags)?;
    let top = parsed.root().children();
    let text = read_text(&parsed, &top, source);
    let unit = import::unit(&top, &text);
    Ok((unit, text))
}

/// Adds the functions that `unit` calls and lacks, as far as the file at `path` defines them.
pub(crate) fn borrow(unit: Unit, path: &str, flags: &[String]) -> Result<Unit, Error> {
    let source = std::fs::read_to_string(path)
        .map_err(|error| Error::Library(format!("cannot read '{path}': {error}")))?;
    let mut missing = HashSet::new();
    for function in unit.functions.values() {
        function.body.walk_exprs(&mut |node| match &node.kind {
            ExprKind::Call(name, _) if !unit.functions.contains_key(name) => {
                missing.extend(source.contains(name).then(|| name.clone()));
            }
            _ => {}
        });
    }
    if missing.is_empty() {
        return Ok(unit);
    }
    let parsed = Parsed::new(&source, path, flags).map_err(|error| match error {
        Error::DoesNotCompile(messages) => Error::Library(messages[0].text.clone()),
        other => other,
    })?;
    let top = parsed.root().children();
    Ok(import::borrow(unit, &missing, (path, &top, &read_text(&parsed, &top, &source))))
}

fn read_text<'s>(parsed: &Parsed, top: &[Cursor], source: &'s str) -> Text<'s> {
    let mut macros: IndexMap<String, Vec<Macro>> = IndexMap::new();
    let (mut expansions, mut reached) = (Vec::new(), 0);
    for cursor in top.iter().filter(|cursor| cursor.is_preprocessing()) {
        if let Some(span) = cursor.span() {
            reached = span.start;
            expansions.extend((cursor.kind() == CXCursor_MacroExpansion).then_some(span));
        }
        if cursor.kind() == CXCursor_MacroDefinition {
            let definition = Macro {
                since: reached,
                is_system: cursor.is_in_system_header(),
                is_function: cursor.is_function_like_macro(),
                tokens: cursor.tokens(),
            };
            macros.entry(cursor.spelling()).or_default().push(definition);
        }
    }
    expansions.sort_by_key(|span: &Span| (span.start, std::cmp::Reverse(span.end)));
    let lines = |offset: usize| parsed.presumed_line(offset);
    Text::new(source, parsed.tokens(source.len()), expansions, macros, lines)
}
