//! C as input, and as the output that goes with it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use lxopt_c_input::{Error, File, Options, WriteOptions, flags_for_parsing, flags_from_database};
use lxopt_ir::Diagnostic;
use lxopt_pass::FpMode;

use crate::{Failure, Input, Language, Session, source};

pub(super) const LANGUAGE: Language = Language { name: "c", extensions: &["c"], read };

/// The options of C input.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "C input")]
pub(crate) struct CArgs {
    /// Search this directory for headers
    #[arg(short = 'I', value_name = "DIR")]
    includes: Vec<String>,

    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub(super) defines: Vec<String>,

    /// The C standard, as in -std=c11
    #[arg(long, value_name = "STANDARD")]
    std: Option<String>,

    /// Any other flag of the compiler, as in --cflag=-fopenmp
    #[arg(long = "cflag", value_name = "FLAG", allow_hyphen_values = true)]
    cflags: Vec<String>,

    /// Take the file's flags from this compile_commands.json, or from the one in this directory
    #[arg(short = 'p', long, value_name = "PATH")]
    compile_commands: Option<PathBuf>,

    /// Look only at these functions
    #[arg(long, value_name = "FUNCTION", value_delimiter = ',')]
    pub(super) only: Vec<String>,

    /// Leave these functions alone
    #[arg(long, value_name = "FUNCTION", value_delimiter = ',')]
    pub(super) skip: Vec<String>,

    /// Inline the small functions that these other C files of the program define
    #[arg(long, value_name = "FILE", value_delimiter = ',')]
    inline_from: Vec<String>,

    /// Inline the small functions of the C files in the same directory, where the program proves to be linked with them
    #[arg(long, overrides_with = "no_siblings")]
    siblings: bool,

    /// Undo --siblings, which lxcc gives by default
    #[arg(long, overrides_with = "siblings")]
    no_siblings: bool,

    /// Rewrite every region that is modelled, also if no pass has changed it
    #[arg(long)]
    outline: bool,

    /// Make the program run both versions of each region, and abort if they differ
    #[arg(long)]
    self_check: bool,
}

#[cfg(feature = "mlir")]
impl CArgs {
    /// Whether `--only` and `--skip`, which MLIR input heeds too, leave the function to look at.
    pub(super) fn picks(&self, function: &str) -> bool {
        let names = |list: &[String]| list.iter().any(|name| name == function);
        (self.only.is_empty() || names(&self.only)) && !names(&self.skip)
    }
}

/// clang-sys would search much of the disk for the library, which takes longer than parsing does.
/// And libclang would parse on a thread of its own, whose stack is small.
fn prepare_libclang() {
    let names = |version| ["libclang.so".into(), format!("libclang-{version}.so.1")];
    let libraries = (17..40).rev().flat_map(|version| {
        names(version).map(|name| PathBuf::from(format!("/usr/lib/llvm-{version}/lib/{name}")))
    });
    let newest = libraries.into_iter().find(|library| library.exists());
    // No other thread of the tool reads the environment.
    unsafe {
        if let (None, Some(library)) = (std::env::var_os("LIBCLANG_PATH"), newest) {
            std::env::set_var("LIBCLANG_PATH", library);
        }
        std::env::set_var("LIBCLANG_NOTHREADS", "1");
    }
}

impl CArgs {
    /// The options with which a copy of `file` in another directory reads the same.
    pub(crate) fn for_reproducer(&self, file: &Path) -> Vec<String> {
        let beside = Path::new(".").join(file.parent().unwrap_or(Path::new("")));
        let cflags = self.compiler_flags(file).unwrap_or_default();
        let lists = [
            ("only", &self.only),
            ("skip", &self.skip),
            ("inline-from", &self.inline_from),
            ("cflag", &cflags),
        ];
        let valued = lists
            .into_iter()
            .flat_map(|(name, values)| values.iter().map(move |value| format!("--{name}={value}")));
        let flags = [
            (self.siblings, "--siblings"),
            (self.outline, "--outline"),
            (self.self_check, "--self-check"),
        ];
        let flags = flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1.to_owned());
        std::iter::once(format!("-I{}", beside.display()))
            .chain(self.preprocessor_flags())
            .chain(valued)
            .chain(flags)
            .collect()
    }

    /// All that libclang is given for `file`.
    fn compiler_flags(&self, file: &Path) -> Result<Vec<String>, Error> {
        let database = self.compile_commands.as_ref().map(|path| flags_from_database(path, file));
        let mut flags = database.transpose()?.unwrap_or_default();
        flags.extend(self.preprocessor_flags());
        flags.extend(self.std.iter().map(|standard| format!("-std={standard}")));
        flags.extend(flags_for_parsing(&self.cflags, Path::new("")));
        Ok(flags)
    }

    /// `-I` and `-D`, as a compiler takes them.
    pub(super) fn preprocessor_flags(&self) -> impl Iterator<Item = String> {
        let includes = self.includes.iter().flat_map(|directory| ["-I".into(), directory.clone()]);
        includes.chain(self.defines.iter().flat_map(|definition| ["-D".into(), definition.clone()]))
    }
}

pub(super) fn check_depth(text: &str) -> Result<(), Diagnostic> {
    super::depth::check(text, b",{};#")
}

fn read(session: &Session) -> Result<Input> {
    check_depth(&session.source.text)?;
    prepare_libclang();
    let (args, source) = (&session.args.c, session.source);
    let flags = args.compiler_flags(&session.args.file)?;
    let options = Options {
        flags,
        only: args.only.clone(),
        skip: args.skip.clone(),
        libraries: args.inline_from.clone(),
        siblings: source.path.clone().filter(|_| args.siblings).map(|path| {
            Box::new(move |functions: &[&str]| super::siblings::defining(&path, functions)) as _
        }),
    };
    let file = match File::read(&source.text, &source.name(), &options) {
        Err(Error::DoesNotCompile(messages)) => {
            for message in messages {
                let quote =
                    message.offset.map(|offset| source::Place::find(&source.text, offset).quote(0));
                session
                    .report(format!("{}\n{}", message.text, quote.unwrap_or_default()).trim_end());
            }
            return Err(Failure::Reported.into());
        }
        Err(Error::Located(error)) => return Err(error.into()),
        file => file?,
    };
    file.diagnostics.iter().cloned().for_each(|diagnostic| session.emit(diagnostic));
    let options = WriteOptions {
        outlines_all: args.outline,
        checks_itself: args.self_check,
        is_strict: session.settings.fp == FpMode::Strict,
    };
    let module = file.module();
    lxopt_ir::verify(&module)
        .map_err(|errors| Failure::Internal(format!("C gave invalid IR: {}", errors[0].message)))?;
    let write_back = Box::new(move |session: &Session, module: &_| {
        let (text, diagnostics) = file.write(module, options);
        diagnostics.into_iter().for_each(|diagnostic| session.emit(diagnostic));
        Ok(text)
    });
    Ok(Input { module, write_back })
}
