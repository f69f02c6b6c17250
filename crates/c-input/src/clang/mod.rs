//! The only module that sees libclang. It turns a file into the plain data of [`crate::ast`] and [`crate::text`].

// libclang's constants keep their C names, in patterns too.
#![allow(non_upper_case_globals)]

mod api;
mod borrow;
mod expr;
mod import;
mod measured;
mod stmt;
mod types;

use clang_sys::*;
use indexmap::IndexMap;
use lxopt_ir::Span;

use crate::ast::{Function, Unit};
use crate::text::{Macro, Text};
use crate::{Error, Options, stamp};
use api::{Cursor, Parsed};

/// Parses `source` as the file `path`, and adds what it may inline from other files.
pub(crate) fn parse<'s>(
    source: &'s str,
    path: &str,
    options: &Options,
) -> Result<(Unit, Text<'s>), Error> {
    let flags = &options.flags;
    let parsed = Parsed::new(source, path, flags)?;
    let top = parsed.root().children();
    let text = read_text(&parsed, &top, source);
    let mut unit = import::unit(&top, &text);
    if options.siblings.is_some() {
        // A stamp speaks of this file alone, so it is named before anything is borrowed.
        let stamp = |own: &Function| {
            let name = stamp::name(own, &unit, flags)?;
            Some((name, unit.with_callees(own).iter().map(|part| part.name.clone()).collect()))
        };
        unit.stamps = unit.functions.values().filter_map(stamp).collect();
    }
    options.libraries.iter().try_for_each(|path| borrow::from_library(&mut unit, path, flags))?;
    if let Some(find) = &options.siblings {
        borrow::from_siblings(&mut unit, (&top, &text), find, flags);
    }
    Ok((unit, text))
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
