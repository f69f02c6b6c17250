//! `lxcc`: a C compiler that runs `lxopt` on each source file first. See `docs/lxcc.md`.
//!
//! Whatever goes wrong with a file, it is compiled as it is, so a build never breaks for using `lxcc`.

mod line;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use line::{Item, Line, Stage};

/// Set for the real compiler, in case that is `lxcc` again.
const ACTIVE: &str = "LXCC_ACTIVE";

/// Old code that libclang refuses by default. Whether it is an error is for the real compiler to say.
const LENIENT: [&str; 4] = [
    "-Wno-implicit-function-declaration",
    "-Wno-implicit-int",
    "-Wno-int-conversion",
    "-Wno-incompatible-pointer-types",
];

struct Tools {
    compiler: Vec<String>,
    optimizer: PathBuf,
    optimizer_flags: Vec<String>,
    scratch: tempfile::TempDir,
}

fn main() -> ExitCode {
    match run() {
        Ok(status) => ExitCode::from(status),
        Err(error) => {
            eprintln!("lxcc: error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<u8> {
    ensure!(
        env::var_os(ACTIVE).is_none(),
        "the real compiler is lxcc again: set LXCC_CC to gcc or clang"
    );
    let arguments = env::args_os().skip(1).map(|argument| argument.into_string().ok());
    let line = Line::new(arguments.collect::<Option<_>>().context("an argument is not UTF-8")?);
    let tools = Tools::find()?;
    match line.stage() {
        Stage::Compile if line.inputs().count() == 1 || line.value("-o").is_none() => {
            let statuses = line.inputs().map(|input| tools.compile(&line.for_input(input), input));
            statuses
                .collect::<Result<Vec<_>>>()
                .map(|statuses| statuses.into_iter().max().unwrap_or(0))
        }
        Stage::Link => tools.link(&line),
        _ => tools.execute(&line),
    }
}

fn words_of(variable: &str) -> Result<Vec<String>> {
    shlex::split(&env::var(variable).unwrap_or_default())
        .with_context(|| format!("{variable} has an unclosed quote"))
}

impl Tools {
    fn find() -> Result<Self> {
        let compiler = Some(words_of("LXCC_CC")?)
            .filter(|words| !words.is_empty())
            .unwrap_or(vec!["cc".into()]);
        let mut optimizer_flags = [vec!["--siblings".into()], words_of("LXOPT_FLAGS")?].concat();
        if !optimizer_flags
            .iter()
            .any(|flag| flag.starts_with("-O") || flag.starts_with("--pass-pipeline"))
        {
            optimizer_flags.push("-O3".into());
        }
        // In a chroot without /proc, a program cannot tell where it is.
        let beside = env::current_exe().ok().map(|own| own.with_file_name("lxopt"));
        let optimizer = beside.filter(|path| path.exists()).unwrap_or("lxopt".into());
        let scratch = tempfile::Builder::new()
            .prefix("lxcc")
            .tempdir()
            .context("cannot make a temporary directory")?;
        Ok(Self { compiler, optimizer, optimizer_flags, scratch })
    }

    fn command(&self, line: &Line) -> Command {
        let mut command = Command::new(&self.compiler[0]);
        command.args(&self.compiler[1..]).args(line.words()).env(ACTIVE, "1");
        command
    }

    fn cannot_run(&self) -> String {
        format!("cannot run '{}' (set LXCC_CC, or on Debian 'apt install gcc')", self.compiler[0])
    }

    fn execute(&self, line: &Line) -> Result<u8> {
        let status = self.command(line).status().with_context(|| self.cannot_run())?;
        Ok(status.code().map_or(1, |code| code as u8))
    }

    /// Sources are compiled apart, so that linking OpenMP does not switch on their own pragmas.
    fn link(&self, line: &Line) -> Result<u8> {
        let mut linked = line.clone();
        for (number, item) in linked.0.iter_mut().enumerate().filter(|(_, item)| item.is_c_source) {
            let object = self.scratch.path().join(format!("{number}.o")).display().to_string();
            let status = self.compile(&line.compiling(item, &object), item)?;
            if status != 0 {
                return Ok(status);
            }
            let as_object =
                line.value("-x").map(|_| ["-x".into(), "none".into()]).into_iter().flatten();
            *item = Item { words: as_object.chain([object]).collect(), is_c_source: false };
        }
        let is_bare = line.has(&["-nostdlib", "-nodefaultlibs", "-r"]);
        self.execute(&linked.with((!is_bare).then_some("-fopenmp")))
    }

    /// Runs a line whose only input is `input`.
    fn compile(&self, line: &Line, input: &Item) -> Result<u8> {
        let source = &input.words[0];
        let fault = match input.is_c_source.then(|| self.compile_optimized(line, source)) {
            Some(Ok(true)) => return Ok(0),
            Some(Err(fault)) if fault.is::<WrongFlags>() => return Err(fault),
            Some(Err(fault)) => Some(fault),
            _ => None,
        };
        let status = self.execute(line)?;
        if let (0, Some(fault)) = (status, fault) {
            eprintln!("lxcc: warning: '{source}' is compiled as it is: {fault:#}");
        }
        Ok(status)
    }

    /// Returns false if there is nothing to optimize.
    fn compile_optimized(&self, line: &Line, source: &str) -> Result<bool> {
        let Some(text) = self.optimized(line, source)? else { return Ok(false) };
        let source = Path::new(source);
        let directory = source
            .parent()
            .filter(|parent| !parent.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let copy = self.scratch.path().join(source.file_name().context("it has no name")?);
        let name = source
            .display()
            .to_string()
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n");
        fs::write(&copy, format!("#line 1 \"{name}\"\n{}", text.trim_start_matches('\u{feff}')))?;
        let mut changed = Line(vec![Item::flag(format!("-iquote{}", directory.display()))]);
        changed.0.extend(line.0.iter().map(|item| {
            if item.is_c_source { Item::flag(copy.display().to_string()) } else { item.clone() }
        }));
        changed.0.push(Item::flag(format!(
            "-fdebug-prefix-map={}={}",
            self.scratch.path().display(),
            directory.display()
        )));
        if text.contains("omp parallel") && self.ignores_openmp(line)? {
            changed.0.push(Item::flag("-fopenmp"));
        }
        let output = self
            .command(&changed)
            .stdout(Stdio::inherit())
            .output()
            .with_context(|| self.cannot_run())?;
        ensure!(
            output.status.success(),
            "its optimized form does not compile: {}",
            first_error(&output.stderr)
        );
        std::io::stderr().write_all(&output.stderr)?;
        if let Some(file) = line.dependency_file(source).filter(|file| file.is_file()) {
            let sources =
                std::iter::once(source).chain(self.inlined_files()).map(for_make).join(" ");
            fs::write(&file, fs::read_to_string(&file)?.replace(&for_make(&copy), &sources))?;
        }
        Ok(true)
    }

    /// The files of `--inline-from`, on which each optimized object depends.
    fn inlined_files(&self) -> impl Iterator<Item = &Path> {
        let flags = self.optimizer_flags.iter().map(String::as_str);
        let lists =
            std::iter::once("").chain(flags).tuple_windows().filter_map(|(before, flag)| {
                flag.strip_prefix("--inline-from=").or((before == "--inline-from").then_some(flag))
            });
        lists.flat_map(|list| list.split(',')).map(Path::new)
    }

    fn optimized(&self, line: &Line, source: &str) -> Result<Option<String>> {
        let flags =
            lxopt_c_input::flags_for_parsing(&line.clone().with(LENIENT).words(), Path::new(""));
        let mut command = Command::new(&self.optimizer);
        command
            .args(&self.optimizer_flags)
            .args(flags.iter().map(|flag| format!("--cflag={flag}")));
        let output = command.args(["--input=c", source]).output().context("cannot run lxopt")?;
        ensure!(output.status.code() != Some(2), WrongFlags(first_error(&output.stderr)));
        ensure!(output.status.success(), "{}", first_error(&output.stderr));
        std::io::stderr().write_all(&output.stderr)?;
        Ok((output.stdout != fs::read(source)?)
            .then(|| String::from_utf8(output.stdout))
            .transpose()?)
    }

    /// Whether `-fopenmp` leaves the meaning of the user's own code as it is.
    fn ignores_openmp(&self, line: &Line) -> Result<bool> {
        let preprocessed = |line: Line| {
            self.command(&line)
                .output()
                .map(|output| output.stdout)
                .with_context(|| self.cannot_run())
        };
        let with = preprocessed(line.preprocessing().with(["-fopenmp"]))?;
        Ok(!String::from_utf8_lossy(&with).contains("pragma omp")
            && with == preprocessed(line.preprocessing())?)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("LXOPT_FLAGS is wrong: {0}")]
struct WrongFlags(String);

fn first_error(messages: &[u8]) -> String {
    let messages = String::from_utf8_lossy(messages);
    messages
        .lines()
        .find(|line| line.contains("error"))
        .unwrap_or("it stopped with no message")
        .into()
}

/// A path as a rule for `make` spells it.
fn for_make(path: &Path) -> String {
    path.display().to_string().replace('$', "$$").replace(' ', "\\ ").replace('#', "\\#")
}
