//! The options that `--run` and `--check` share, and the arguments that they lead to.

use std::path::PathBuf;

use anyhow::{Context, Result};
use lxopt_interp::{ArgumentError, Arguments, Array, Inputs};
use lxopt_ir::{Diagnostic, Dim, Expr, Function, Module, Stmt};

use super::engine::Engine;
use crate::{Failure, Number, Session};

/// The size that crosses a few vectors of every width, and ends inside one.
const LARGE_SIZE: f64 = 67.0;
/// About how many statement instances a size that lxopt chooses may lead to.
const INSTANCES: f64 = 1e6;

/// How to execute the program.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Running")]
pub struct RunArgs {
    /// What runs the transformed program [default: interpreter for --check alone, else jit]
    #[arg(long = "engine", value_name = "ENGINES", value_delimiter = ',')]
    pub(crate) engines: Vec<Engine>,

    /// Run or check only this function
    #[arg(long, value_name = "FUNCTION")]
    pub(crate) entry: Option<String>,

    /// Shared libraries that define the externs
    #[arg(long, value_name = "FILES", value_delimiter = ',')]
    pub(crate) shared_libs: Vec<PathBuf>,

    /// Take an array argument from a .npy file
    #[arg(long, value_name = "ARRAY=FILE", value_parser = parse_array_file)]
    pub(crate) load: Vec<(String, PathBuf)>,

    /// Write an array argument to a .npy file after --run
    #[arg(long, value_name = "ARRAY=FILE", value_parser = parse_array_file, requires = "run")]
    pub(crate) save: Vec<(String, PathBuf)>,

    /// How many operations the interpreter may run in one call
    #[arg(long, value_name = "COUNT", default_value_t = 20_000_000_000)]
    pub(crate) step_limit: u64,
}

fn parse_array_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(name, path)| !name.is_empty() && !path.is_empty());
    parts.map(|(name, path)| (name.into(), path.into())).ok_or("expected ARRAY=FILE")
}

fn has_param(function: &Function, name: &str, is_array: bool) -> bool {
    function
        .params
        .iter()
        .any(|param| function.name_of(param.var) == name && param.shape.is_some() == is_array)
}

/// The functions to execute, once the names on the command line are known to mean something.
pub(super) fn selected<'a>(session: &Session, module: &'a Module) -> Result<Vec<&'a Function>> {
    let options = &session.args.running;
    let is_wanted = |function: &&Function| {
        options.entry.as_ref().is_none_or(|entry| entry.trim_start_matches('@') == function.name)
    };
    let functions: Vec<_> = module.functions.iter().filter(is_wanted).collect();
    let usage = |message: String| Err(Failure::Usage(message).into());
    let count = |name, is_array| functions.iter().filter(|f| has_param(f, name, is_array)).count();
    if let Some(entry) = options.entry.as_ref().filter(|_| functions.is_empty()) {
        return usage(format!("--entry: there is no function '{entry}'"));
    }
    if let Some((name, _)) =
        options.load.iter().chain(&options.save).find(|(name, _)| count(name, true) == 0)
    {
        return usage(format!("no function has an array argument '{name}'"));
    }
    if let Some((name, _)) = options.save.iter().find(|(name, _)| count(name, true) > 1) {
        return usage(format!(
            "--save: several functions have an array '{name}'; choose one with --entry"
        ));
    }
    for (name, _) in session.args.params.iter().filter(|(name, _)| count(name, false) == 0) {
        session.report(format_args!("lxopt: warning: no function has a scalar argument '{name}'"));
    }
    Ok(functions)
}

/// The largest size that the interpreter runs in a moment, going by the depth of the loops.
pub(super) fn large_size(function: &Function) -> i64 {
    fn depth(block: &[Stmt]) -> usize {
        let of = |stmt: &Stmt| {
            let inner = stmt.kind.blocks().into_iter().map(|block| depth(block)).max();
            inner.unwrap_or(0) + usize::from(stmt.as_loop().is_some())
        };
        block.iter().map(of).max().unwrap_or(0)
    }
    let ranks = function.vars.iter().filter_map(|var| var.rank);
    let dimensions = ranks.fold(depth(&function.body), usize::max).max(1);
    INSTANCES.powf((dimensions as f64).recip()).min(LARGE_SIZE) as i64
}

/// Arguments from `--param` and `--load`, and from `free` where those say nothing.
pub(super) fn arguments(session: &Session, function: &Function, free: Inputs) -> Result<Arguments> {
    let mut inputs = Inputs { params: session.settings.params.clone(), ..free };
    for (name, value) in &session.args.params {
        if let Number::Float(value) = value {
            inputs.reals.insert(name.clone(), *value);
        }
    }
    let loads =
        || session.args.running.load.iter().filter(|(name, _)| has_param(function, name, true));
    for (name, path) in loads() {
        take_sizes(function, name, &Array::extents_in(path)?, &mut inputs);
    }
    let mut arguments = Arguments::generate(function, &inputs)
        .map_err(|error: ArgumentError| Diagnostic::error(function.span, error.to_string()))?;
    for (name, path) in loads() {
        let array = arguments.array_mut(name).expect("an array argument");
        array.load(path).with_context(|| format!("cannot load '{name}'"))?;
    }
    Ok(arguments)
}

/// Gives each argument that is by itself an extent of `array` the value that its file has.
fn take_sizes(function: &Function, array: &str, extents: &[i64], inputs: &mut Inputs) {
    let params = function.params.iter().filter(|param| function.name_of(param.var) == array);
    let dims = params.flat_map(|param| &param.shape).flat_map(|shape| &shape.dims);
    for (dim, &extent) in dims.zip(extents) {
        if let Dim::Range(range) = dim
            && let Expr::Var(size) = range.extent()
        {
            inputs.params.entry(function.name_of(size).into()).or_insert(extent);
        }
    }
}
