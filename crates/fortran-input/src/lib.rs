//! The Fortran front end: each procedure of a file becomes a function of the IR, with the
//! attributes that give it gfortran's symbol and calling convention. `docs/fortran.md` describes the subset.
//!
//! ```
//! use lxopt_fortran_input::{Options, read};
//!
//! let source = "subroutine zero(n, a)\n  real a(n, 2)\n  a(:, 1) = 0\nend\n";
//! let text = read(source, None, &Options::default()).unwrap().module.to_string();
//! assert!(text.contains("func @zero(n: index, a: f32[1..=2, 1..=n])"));
//! ```

mod ast;
mod lines;
mod lower;
mod parse;
mod preprocess;
mod tidy;
mod usage;

use lxopt_ir::{Diagnostic, Module, Span};

pub use lines::Form;
pub use preprocess::{PreprocessError, preprocess};

type Result<T> = std::result::Result<T, Diagnostic>;

/// How deep brackets may nest in a statement.
const MAX_BRACKETS: usize = 40;
/// How many operators an expression may have at one level of brackets, and how deep it may be.
const MAX_OPERATORS: usize = 1000;
/// How many characters a statement may have, blanks aside.
const MAX_STATEMENT_BYTES: usize = 40_000;
/// How deep constructs, jumps and inlined calls may nest.
const MAX_NESTING: usize = 100;
/// How deep calls may nest.
const MAX_CALL_DEPTH: usize = 32;
/// How many dimensions an array may have.
const MAX_RANK: usize = 15;
/// How many statements and operands a file may have once its calls are inlined.
const MAX_STEPS: usize = 250_000;

/// How to read a file.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Its source form.
    pub form: Form,
    /// If not empty, the only procedures to translate.
    pub only: Vec<String>,
    /// Procedures not to translate.
    pub skip: Vec<String>,
}

/// A translated file.
#[derive(Debug)]
pub struct Translation {
    /// A function for each procedure, normalized and verified.
    pub module: Module,
    /// Warnings and remarks.
    pub diagnostics: Vec<Diagnostic>,
}

/// Translates `source`, or what [`preprocess`] has made of it. Spans count the bytes of `source`.
///
/// It fails with the first fault of each procedure.
pub fn read(
    source: &str,
    preprocessed: Option<&str>,
    options: &Options,
) -> std::result::Result<Translation, Vec<Diagnostic>> {
    let lines = match preprocessed {
        Some(text) => preprocess::trace_lines(source, text),
        None => lines::split(source),
    };
    let statements = lines::statements(&lines, options.form).map_err(|error| vec![error])?;
    let file = parse::file(&statements).map_err(|error| vec![error])?;
    let usage = usage::Usage::of(&file);
    let lists = |list: &[String], name: &str| list.iter().any(|own| own.eq_ignore_ascii_case(name));
    let is_chosen = |name: &str| {
        (options.only.is_empty() || lists(&options.only, name)) && !lists(&options.skip, name)
    };
    let (mut module, mut errors) = (Module::default(), Vec::new());
    let mut log = lower::Log { diagnostics: file.warnings.clone(), steps: 0 };
    for unit in file.procedures.values().filter(|unit| is_chosen(&unit.name)) {
        match lower::procedure(&file, &usage, unit, &mut log) {
            Ok(function) => module.functions.push(function),
            Err(error) if errors.contains(&error) => {}
            Err(error) => errors.push(error),
        }
        if log.steps > MAX_STEPS {
            break;
        }
    }
    if errors.is_empty() && module.functions.is_empty() {
        errors.push(Diagnostic::error(Span::default(), "there is no subroutine to translate"));
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    lxopt_ir::verify(&module)?;
    Ok(Translation { module, diagnostics: log.diagnostics })
}

fn fail<T>(span: Span, message: impl Into<String>) -> Result<T> {
    Err(Diagnostic::error(span, message))
}

/// Refuses `what`, a noun in the plural.
fn unsupported<T>(span: Span, what: impl std::fmt::Display) -> Result<T> {
    fail(span, format!("{what} are not supported"))
}
