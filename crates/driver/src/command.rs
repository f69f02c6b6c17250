//! Builds the command line from the tables, and reads it.

use std::ffi::OsString;

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory, FromArgMatches};
use itertools::Itertools;
use lxopt_pass::{PassInfo, Pipeline, Registry};

use crate::args::ListFormat;
use crate::compile::Job;
use crate::execute::ACTIONS;
use crate::{Args, Failure, output, reference, trace};

const PIPELINE: &str = "pass-pipeline";
const LEVEL: &str = "level";

/// Does what `arguments` ask for.
pub(crate) fn execute(registry: &Registry, arguments: Vec<OsString>) -> Result<()> {
    let mut command = command(registry);
    let arguments = with_double_dashes(&command, arguments);
    let matches = match command.try_get_matches_from_mut(arguments) {
        Ok(matches) => matches,
        Err(help) if !help.use_stderr() => return output::print(help.to_string().as_bytes()),
        Err(error) => return Err(Failure::from_clap(&error).into()),
    };
    let args = Args::from_arg_matches(&matches)?;
    if let Some(answer) = answer(&args, registry, command) {
        return output::print(&answer);
    }
    let pipeline = pipeline(registry, &matches)?;
    let actions = ACTIONS.iter().filter(|action| matches.get_flag(action.name)).collect();
    trace::observe(args.timing, || Job { args, pipeline, actions }.run())
}

/// What to print for a flag that asks about the tool itself.
fn answer(args: &Args, registry: &Registry, mut command: Command) -> Option<Vec<u8>> {
    if let Some(shell) = args.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, "lxopt", &mut script);
        return Some(script);
    }
    match args.list_passes {
        Some(ListFormat::Text) => Some(reference::text(registry).into()),
        Some(ListFormat::Markdown) => Some(reference::markdown(registry).into()),
        None => args.print_target.then(|| format!("{}\n", args.target).into()),
    }
}

fn command(registry: &Registry) -> Command {
    let actions = ACTIONS.iter().map(|action| {
        Arg::new(action.name).long(action.name).help(action.summary).action(ArgAction::SetTrue)
    });
    let level = Arg::new(LEVEL)
        .short('O')
        .value_name("LEVEL")
        .value_parser(["0", "3"])
        .action(ArgAction::Append)
        .help("-O3 runs the automatic pipeline for the target");
    let pipeline = Arg::new(PIPELINE)
        .long(PIPELINE)
        .value_name("PIPELINE")
        .action(ArgAction::Append)
        .help("Run these passes, as in 'align,tile{sizes=32,32},hnf-codegen'");
    Args::command()
        .next_help_heading("Execution")
        .args(actions)
        .next_help_heading("Passes, which run in the order given")
        .args([level, pipeline])
        .args(registry.passes().map(pass_flag))
}

fn pass_flag(pass: &PassInfo) -> Arg {
    Arg::new(flag_id(pass))
        .long(pass.name)
        .value_name("OPTIONS")
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("")
        .action(ArgAction::Append)
        .help(pass.summary)
        .long_help(reference::help(pass))
}

/// Apart from the names of the fields of [`Args`].
fn flag_id(pass: &PassInfo) -> String {
    format!("pass {}", pass.name)
}

/// Respells `-tile=…` as `--tile=…`, since `mlir-opt` takes both.
fn with_double_dashes(command: &Command, mut arguments: Vec<OsString>) -> Vec<OsString> {
    let known = command.get_arguments().flat_map(|arg| {
        arg.get_long().into_iter().chain(arg.get_all_aliases().into_iter().flatten())
    });
    let known = known.chain(["help", "version"]).collect_vec();
    for argument in arguments.iter_mut().take_while(|argument| *argument != "--") {
        if let Some(flag) = argument.to_str().and_then(|text| text.strip_prefix('-'))
            && known.contains(&flag.split_once('=').map_or(flag, |(name, _)| name))
        {
            *argument = format!("--{flag}").into();
        }
    }
    arguments
}

/// Joins pass flags, `--pass-pipeline` and `-O3` in the order given.
fn pipeline(registry: &Registry, matches: &ArgMatches) -> Result<Pipeline, Failure> {
    let given = |id: &str| {
        let values = matches.get_many::<String>(id).into_iter().flatten();
        matches.indices_of(id).into_iter().flatten().zip(values).collect_vec()
    };
    let parse = |text: &str| {
        Pipeline::parse(registry, text).map_err(|error| {
            Failure::in_argument("--pass-pipeline", text, error.offset, &error.message)
        })
    };
    let mut parts = Vec::new();
    for (position, text) in given(PIPELINE) {
        parts.push((position, parse(text)?));
    }
    for (position, level) in given(LEVEL).into_iter().filter(|(_, level)| *level != "0") {
        parts.push((position, parse(&format!("O{level}"))?));
    }
    for pass in registry.passes() {
        for (position, options) in given(&flag_id(pass)) {
            let mut part = Pipeline::default();
            part.push(pass, options).map_err(|error| {
                Failure::in_argument(
                    &format!("--{}", pass.name),
                    options,
                    error.offset,
                    &error.message,
                )
            })?;
            parts.push((position, part));
        }
    }
    // Ranks are dealt out before `-O3` works within each.
    let first_level = matches.index_of(LEVEL).unwrap_or(usize::MAX);
    let is_spmd = |part: &Pipeline| part.to_string() == "spmd";
    parts
        .iter_mut()
        .filter(|own| is_spmd(&own.1))
        .for_each(|own| own.0 = own.0.min(first_level - 1));
    let mut whole = Pipeline::default();
    parts.sort_by_key(|(position, _)| *position);
    parts.into_iter().for_each(|(_, part)| whole.append(part));
    // Generated loops no longer show the plan that there is to explain.
    whole.move_before(lxopt_explain::EXPLAIN.name, lxopt_hnf_codegen::HNF_CODEGEN.name);
    Ok(whole)
}
