//! Fortran as input. It is printed as IR.

use std::path::Path;

use anyhow::Result;
use lxopt_fortran_input::{Form, Options};

use crate::{Failure, Input, Language, Session};

const FIXED_EXTENSIONS: [&str; 4] = ["f", "for", "ftn", "f77"];

pub(crate) const LANGUAGE: Language = Language {
    name: "fortran",
    extensions: &["f", "for", "ftn", "f77", "f90", "f95", "f03", "f08", "hpf"],
    read,
};

/// The options of Fortran input.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Fortran input (also takes -I, -D, --only and --skip)")]
pub(crate) struct FortranArgs {
    /// Read fixed form, whatever the file's extension
    #[arg(long, conflicts_with = "free_form")]
    fixed_form: bool,

    /// Read free form, whatever the file's extension
    #[arg(long)]
    free_form: bool,

    /// The last column that is read in fixed form
    #[arg(long, value_name = "COLUMN", default_value_t = 72)]
    fixed_line_length: usize,
}

impl FortranArgs {
    fn form(&self, file: &Path) -> Form {
        let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_fixed =
            self.fixed_form || (!self.free_form && FIXED_EXTENSIONS.contains(&extension.as_str()));
        if is_fixed { Form::Fixed(self.fixed_line_length) } else { Form::Free }
    }

    /// The options with which a copy of `file` is read in the same form, whatever its extension.
    pub(crate) fn for_reproducer(&self, file: &Path) -> Vec<String> {
        match self.form(file) {
            Form::Fixed(length) => {
                vec!["--fixed-form".into(), format!("--fixed-line-length={length}")]
            }
            Form::Free => vec!["--free-form".into()],
        }
    }
}

fn read(session: &Session) -> Result<Input> {
    let (args, shared, source) = (&session.args.fortran, &session.args.c, session.source);
    let extension = session.args.file.extension().unwrap_or_default().to_string_lossy();
    let form = args.form(&session.args.file);
    let has_macros =
        source.text.trim_start_matches('\u{feff}').lines().any(|line| line.starts_with('#'))
            || (!shared.defines.is_empty() && !extension.starts_with(char::is_lowercase));
    let preprocessed = has_macros.then(|| {
        let folder = Path::new(".").join(session.args.file.parent().unwrap_or(Path::new("")));
        let mut flags = vec!["-I".into(), folder.display().to_string()];
        flags.extend(shared.preprocessor_flags());
        lxopt_fortran_input::preprocess(&source.text, &source.name(), form, &flags)
    });
    let options = Options { form, only: shared.only.clone(), skip: shared.skip.clone() };
    let translation =
        lxopt_fortran_input::read(&source.text, preprocessed.transpose()?.as_deref(), &options)
            .map_err(Failure::Located)?;
    translation.diagnostics.into_iter().for_each(|diagnostic| session.emit(diagnostic));
    Ok(Input {
        module: translation.module,
        write_back: Box::new(|_, module| Ok(module.to_string())),
    })
}
