//! Adds the functions of other files to a unit, so that they can be inlined.

use std::collections::HashMap;

use clang_sys::*;
use indexmap::IndexSet;
use itertools::Itertools;

use super::api::{Cursor, Parsed};
use super::{import, read_text, types};
use crate::ast::{ExprKind, Function, LARGEST_CALLEE, Loan, Type, Unit};
use crate::text::Text;
use crate::{Error, OtherFile, stamp};

/// Adds the functions that `unit` calls and lacks, as far as the file at `path` defines them.
pub(super) fn from_library(unit: &mut Unit, path: &str, flags: &[String]) -> Result<(), Error> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| Error::Library(format!("cannot read '{path}': {error}")))?;
    let missing = unit.called_from(unit.functions.values());
    match borrow(unit, &missing, &OtherFile { path: path.into(), text }, flags) {
        Err(Error::DoesNotCompile(messages)) => Err(Error::Library(messages[0].text.clone())),
        result => result.map(drop),
    }
}

/// Adds the functions that the loops of `unit` call, as far as a sibling defines them and would stamp them.
pub(super) fn from_siblings(
    unit: &mut Unit,
    (top, text): (&[Cursor], &Text),
    find: &crate::FindSiblings,
    flags: &[String],
) {
    let mut missing = unit.called_in_loops();
    missing.retain(|name| {
        !unit.functions.contains_key(name) && !unit.pure_functions.contains_key(name)
    });
    if missing.is_empty() {
        return;
    }
    let declared = Declarations::of(top);
    missing.retain(|name| declared.functions.contains_key(name));
    for sibling in find(&missing.iter().map(String::as_str).collect_vec()) {
        // A file that is no part of the program need not compile.
        let borrowed = borrow(unit, &missing, &sibling, flags).unwrap_or_default();
        for name in borrowed {
            let function = &unit.functions[&name];
            match stamp::name(function, unit, flags).zip(declared.all_since(function, unit, text)) {
                Some((stamp, since)) => {
                    unit.functions[&name].loan =
                        Some(Loan { function: name.clone(), stamp, since });
                }
                None => drop(unit.functions.shift_remove(&name)),
            }
        }
    }
}

/// Adds those of `names` that `unit` lacks and `file` defines, and returns them.
fn borrow(
    unit: &mut Unit,
    names: &IndexSet<String>,
    file: &OtherFile,
    flags: &[String],
) -> Result<Vec<String>, Error> {
    let is_missing = |name: &String| names.contains(name) && !unit.functions.contains_key(name);
    if !names.iter().any(|name| is_missing(name) && file.text.contains(name)) {
        return Ok(Vec::new());
    }
    let parsed = Parsed::new(&file.text, &file.path, flags)?;
    let top = parsed.root().children();
    let wanted: indexmap::IndexMap<_, _> = import::definitions(&top)
        .filter(|(name, cursor)| is_missing(name) && cursor.has_external_linkage())
        .collect();
    let (found, own) = (wanted.keys().cloned().collect_vec(), unit.functions.len());
    if found.is_empty() {
        return Ok(found);
    }
    let text = read_text(&parsed, &top, &file.text);
    *unit = import::Importer::new(std::mem::take(unit), &text, wanted, Some(&file.path)).finish();
    for function in unit.functions.values_mut().skip(own) {
        // Nothing that the other file declares can be named in this one.
        (function.span, function.words, function.facts) = Default::default();
        function.is_irregular |= !function.is_portable && function.statements <= LARGEST_CALLEE;
    }
    Ok(found)
}

/// What the file declares outside functions and system headers, each with the offset from which it does.
#[derive(Default)]
struct Declarations {
    functions: HashMap<String, usize>,
    records: Vec<(Type, usize)>,
}

impl Declarations {
    fn of(top: &[Cursor]) -> Self {
        let (mut declared, mut reached) = (Self::default(), 0);
        for cursor in top.iter().filter(|own| !own.is_preprocessing() && !own.is_in_system_header())
        {
            reached = cursor.span().map_or(reached, |span| span.end);
            match cursor.kind() {
                CXCursor_FunctionDecl if !cursor.canonical().is_in_system_header() => {
                    declared.functions.entry(cursor.spelling()).or_insert(reached);
                }
                CXCursor_StructDecl if cursor.definition() == Some(*cursor) => {
                    declared.records.push((types::import(cursor.ty()), reached));
                }
                _ => {}
            }
        }
        declared
    }

    /// From where on the file can name `function`, and the members that it and its callees use.
    fn all_since(&self, function: &Function, unit: &Unit, text: &Text) -> Option<usize> {
        let mut since = self.functions.get(&function.name).copied();
        for own in unit.with_callees(function) {
            own.body.walk_exprs(&mut |node| {
                if matches!(node.ty, Type::Record(..)) {
                    let record = self.records.iter().find(|record| record.0 == node.ty);
                    since = since.zip(record).map(|(since, record)| since.max(record.1));
                }
                if matches!(&node.kind, ExprKind::Member(_, field) if text.is_ever_macro(&field.name)) {
                    since = None;
                }
            });
        }
        since
    }
}
