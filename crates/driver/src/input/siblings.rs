//! Finds the C files beside the input that seem to define some functions.
//!
//! This only saves parsing them all. A wrong guess costs time or a chance to inline, and never a result.

use std::path::Path;

use itertools::Itertools;
use lxopt_c_input::OtherFile;

use crate::Source;

/// A larger directory is not searched.
const MOST_FILES: usize = 1000;
/// Each costs about as much as reading the input does.
const MOST_PARSED: usize = 16;

pub(super) fn defining(input: &Path, functions: &[&str]) -> Vec<OtherFile> {
    let entries = Path::new(".").join(input).with_file_name("").read_dir().into_iter().flatten();
    let paths = entries
        .flatten()
        .filter(|entry| Some(&*entry.file_name()) != input.file_name())
        .map(|entry| input.with_file_name(entry.file_name()))
        .filter(|path| path.extension().is_some_and(|own| own == "c") && path.is_file())
        .sorted()
        .collect_vec();
    if functions.is_empty() || paths.len() > MOST_FILES {
        return Vec::new();
    }
    paths
        .iter()
        .filter_map(|path| Source::read(path).ok())
        .filter(|source| functions.iter().any(|name| seems_to_define(&source.text, name)))
        .filter(|source| super::c::check_depth(&source.text).is_ok())
        .take(MOST_PARSED)
        .map(|source| OtherFile { path: source.name(), text: source.text })
        .collect()
}

/// Whether `name` follows only a type on its line, and its brackets are followed by no operator.
fn seems_to_define(text: &str, name: &str) -> bool {
    let is_of_name = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(name).any(|(start, _)| {
        let before = text[..start].trim_end_matches(|c| is_of_name(c) || " \t*".contains(c));
        let rest = text[start + name.len()..].trim_start();
        let mut depth = 0;
        let closes = |c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        };
        !text[..start].ends_with(is_of_name)
            && (before.is_empty() || before.ends_with(['\n', '\r', '\u{feff}', '}', ';', ')']))
            && rest.starts_with('(')
            && rest.split_once(closes).is_some_and(|(_, after)| {
                let after = after.trim_start();
                after.starts_with(is_of_name)
                    || ["{", "#", "/*", "//"].iter().any(|own| after.starts_with(own))
            })
    })
}
