//! The C preprocessor. gfortran runs it, so that its traditional mode and its macros are those of the user's build.

use std::io::{self, Seek, Write};
use std::process::Command;

use lxopt_ir::MAX_SOURCE_BYTES;

use crate::lines::{self, Form, Line};

/// What the preprocessor calls its input.
const INPUT: &str = "<stdin>";

/// Why a file could not be preprocessed.
#[derive(Debug, thiserror::Error)]
pub enum PreprocessError {
    /// The preprocessor did not start.
    #[error(
        "cannot run 'gfortran', which preprocesses Fortran (Debian: 'apt install gfortran'): {0}"
    )]
    NotRun(#[from] io::Error),
    /// The preprocessor's own messages.
    #[error("the preprocessor failed:\n{0}")]
    Rejected(String),
    /// The result is beyond the limit on a file.
    #[error("the preprocessed file is larger than the limit of {} MiB", MAX_SOURCE_BYTES >> 20)]
    TooLarge,
}

/// Expands the macros and includes of `source`, which messages call `name`. `flags` are `-I` and `-D` options.
pub fn preprocess(
    source: &str,
    name: &str,
    form: Form,
    flags: &[String],
) -> Result<String, PreprocessError> {
    let mut input = tempfile::tempfile()?;
    input.write_all(source.trim_start_matches('\u{feff}').as_bytes())?;
    input.rewind()?;
    let form = if form == Form::Free { "-ffree-form" } else { "-ffixed-form" };
    let output = Command::new("gfortran")
        .args(["-E", "-cpp", "-w", form])
        .args(flags)
        .args(["-x", "f95-cpp-input", "-"])
        .stdin(input)
        .output()?;
    if !output.status.success() {
        let messages = String::from_utf8_lossy(&output.stderr).replace(INPUT, name);
        return Err(PreprocessError::Rejected(messages.trim_end().into()));
    }
    if output.stdout.len() > MAX_SOURCE_BYTES {
        return Err(PreprocessError::TooLarge);
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The lines of `preprocessed`, each traced to its line of `source`; an included line to the `#include`.
pub(crate) fn trace_lines<'a>(source: &str, preprocessed: &'a str) -> Vec<Line<'a>> {
    let originals = lines::split(source);
    let (mut number, mut is_included, mut traced) = (0, false, Vec::new());
    for text in preprocessed.lines() {
        if let Some((marked, file)) = line_marker(text) {
            is_included = file != INPUT;
            number = if is_included { number } else { marked.saturating_sub(1) };
            continue;
        }
        let original = originals.get(number).or(originals.last());
        let origin = original.map(|line| line.origin).unwrap_or_default();
        if !text.starts_with("#pragma") {
            traced.push(Line { text: text.trim_end(), origin });
        }
        number = number.saturating_add(usize::from(!is_included));
    }
    traced
}

/// Reads `# 12 "file"`.
fn line_marker(text: &str) -> Option<(usize, &str)> {
    let (number, rest) = text.strip_prefix("# ")?.split_once(" \"")?;
    Some((number.parse().ok()?, rest.rsplit_once('"')?.0))
}
