//! Describes the passes of a registry, for `--help`, `--list-passes` and `docs/passes.md`.

use itertools::Itertools;
use lxopt_pass::{OptionSpec, PassInfo, Registry};

const HEADING: &str = "# Passes

<!-- Generated from the declarations of the passes: run `make docs` instead of editing it. -->

Each pass is a flag, as in `--NAME='KEY=VALUE KEY=VALUE'`, and an element of
[a pipeline](command-line.md#passes-and-pipelines).
";

/// Each pass and pipeline by name, for the terminal.
pub(crate) fn text(registry: &Registry) -> String {
    let passes = registry.passes().map(|pass| format!("  {:<18} {}\n", pass.name, pass.summary));
    let pipelines =
        registry.pipelines().map(|(name, text)| format!("  {name:<18} {}\n", one_line(text)));
    format!("Passes:\n{}Pipelines:\n{}", passes.format(""), pipelines.format(""))
}

/// The summary of a pass, and a line for each of its options.
pub(crate) fn help(pass: &PassInfo) -> String {
    let options = pass.options.iter().map(|OptionSpec { name, kind, default, help }| {
        let default =
            if default.is_empty() { String::new() } else { format!("; default {default}") };
        format!("\n  {name}: {help} ({}{default})", kind.describe())
    });
    format!("{}{}", pass.summary, options.format(""))
}

/// The pass reference.
pub(crate) fn markdown(registry: &Registry) -> String {
    let index = registry.passes().map(|PassInfo { name, summary, .. }| {
        format!("| [`--{name}`](#--{name}) | {} |\n", cell(summary))
    });
    let pipelines = registry.pipelines().map(|(name, text)| {
        format!("\n## The pipeline `{name}`\n\n```text\n{}\n```\n", one_line(text))
    });
    format!(
        "{HEADING}\n| pass | does |\n| --- | --- |\n{}{}{}",
        index.format(""),
        pipelines.format(""),
        registry.passes().map(section).format("")
    )
}

fn section(pass: &PassInfo) -> String {
    let mut text = format!("\n## `--{}`\n\n{}.\n", pass.name, pass.summary);
    if !pass.description.trim().is_empty() {
        text += &format!("\n{}\n", pass.description.trim());
    }
    if !pass.options.is_empty() {
        text += "\n| option | takes | default | meaning |\n| --- | --- | --- | --- |\n";
    }
    for OptionSpec { name, kind, default, help } in pass.options {
        let default = if default.is_empty() { String::new() } else { format!("`{default}`") };
        text += &format!("| `{name}` | {} | {default} | {} |\n", kind.describe(), cell(help));
    }
    text
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
}

fn one_line(text: &str) -> String {
    text.split_whitespace().join(" ")
}
