//! Builds and runs the variants of one program, in a folder that stays for inspection.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::Output;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};

use crate::arrays::Array;
use crate::options::{Fp, Route, name_of};
use crate::process;
use crate::program::{KERNEL_C, KERNEL_IR, OPENBLAS_C, Program, SUPPORT_C};
use crate::variant::{Source, Variant};

pub struct Workshop<'a> {
    program: &'a Program,
    folder: PathBuf,
    timeout: f64,
    /// Each translation serves several compilers. It gives a file, and the seconds that it took.
    translations: HashMap<(Source, Fp), Result<(String, f64), String>>,
}

pub struct Executable {
    path: String,
    pub translate_seconds: f64,
    pub compile_seconds: f64,
}

impl<'a> Workshop<'a> {
    /// Fills `folder` with the sources, and builds what all variants share.
    pub fn new(program: &'a Program, folder: PathBuf, timeout: f64) -> Result<Self> {
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make '{}'", folder.display()))?;
        for (name, text) in &program.files {
            fs::write(folder.join(name), text)?;
        }
        let workshop = Self { program, folder, timeout, translations: HashMap::new() };
        // Without OpenMP, so that no thread has started when the kernel is called.
        workshop.preprocessing(&["gcc", "-O2", "-c", SUPPORT_C, "-o", "support.o"])?;
        Ok(workshop)
    }

    pub fn build(&mut self, variant: &Variant) -> Result<Executable> {
        let key = (variant.source.clone(), variant.fp);
        if !self.translations.contains_key(&key) {
            let start = Instant::now();
            let file = self.translate(variant).map_err(|error| format!("{error:#}"));
            self.translations
                .insert(key.clone(), file.map(|file| (file, start.elapsed().as_secs_f64())));
        }
        let (file, translate_seconds) =
            self.translations[&key].clone().map_err(|error| anyhow!("refused: {error}"))?;
        let (compiler, path) = (variant.compiler.to_string_lossy(), format!("./{}", variant.label));
        let contract =
            if variant.fp == Fp::Strict { "-ffp-contract=off" } else { "-ffp-contract=fast" };
        let mut words = vec![
            &*compiler,
            "-O3",
            "-march=native",
            contract,
            "-fopenmp",
            &file,
            "support.o",
            "-o",
            &path,
            "-lm",
        ];
        words.extend(variant.flags.split_whitespace());
        let start = Instant::now();
        self.preprocessing(&words).context("does not compile")?;
        Ok(Executable { path, translate_seconds, compile_seconds: start.elapsed().as_secs_f64() })
    }

    /// The seconds of one call in a new process, and the arrays if they are wanted.
    pub fn run(
        &self,
        executable: &Executable,
        wants_arrays: bool,
        limit: f64,
    ) -> Result<(f64, Vec<Array>)> {
        let words = [&executable.path, "--arrays"];
        let output = process::run(
            &words[..=usize::from(wants_arrays)],
            &self.folder,
            self.timeout.min(limit),
        )
        .context("does not finish")?;
        let mut parts = output.stdout.splitn(2, |&byte| byte == b'\n');
        let seconds =
            str::from_utf8(parts.next().unwrap_or_default())?.parse().context("prints no time")?;
        if !wants_arrays {
            return Ok((seconds, Vec::new()));
        }
        let arrays = (self.program.read_arrays)(parts.next().unwrap_or_default(), &output.stderr)?;
        ensure!(!arrays.is_empty(), "prints no array");
        Ok((seconds, arrays))
    }

    /// The file that the C compiler is to take.
    fn translate(&self, variant: &Variant) -> Result<String> {
        let stem = variant.label.split('+').next().unwrap_or_default();
        let file = |extension| {
            let name = format!("{stem}-{}.{extension}", name_of(variant.fp));
            // A tool that writes nothing must not be credited with an earlier run's file.
            let _ = fs::remove_file(self.folder.join(&name));
            name
        };
        match &variant.source {
            Source::Plain => Ok(KERNEL_C.into()),
            Source::Openblas => Ok(OPENBLAS_C.into()),
            Source::Lxopt { command, route } => {
                let (input, extension): (&[&str], _) = match route {
                    Route::Obj => (&[KERNEL_IR, "--emit=obj"], "o"),
                    Route::Ir | Route::Source if self.program.has(KERNEL_IR) => {
                        (&[KERNEL_IR, "--emit=c"], "c")
                    }
                    _ => (&[KERNEL_C], "c"),
                };
                let (fp, file) = (format!("--fp={}", name_of(variant.fp)), file(extension));
                let command: Vec<_> = command.iter().map(String::as_str).collect();
                self.preprocessing(&[&command, input, &[&fp, "-o", &file]].concat())?;
                Ok(file)
            }
            Source::Pluto { polycc, unroll_and_jam } => {
                let (polycc, file) = (polycc.to_string_lossy(), file("c"));
                let mut words = vec![&*polycc, KERNEL_C, "--tile", "--parallel", "-o", &file];
                words.extend((!unroll_and_jam).then_some("--nounrolljam"));
                self.execute(&words)?;
                Ok(file)
            }
        }
    }

    /// Runs a tool that takes the program's preprocessor flags.
    fn preprocessing(&self, words: &[&str]) -> Result<Output> {
        let flags = self.program.flags.iter().map(String::as_str);
        self.execute(&words.iter().copied().chain(flags).collect::<Vec<_>>())
    }

    fn execute(&self, words: &[&str]) -> Result<Output> {
        process::run(words, &self.folder, self.timeout)
    }
}
