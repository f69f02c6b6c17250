//! Times lxopt against gcc, clang, Polly and Pluto. `docs/benchmark.md` gives the method.
//!
//! It shares no code with lxopt, and runs the binary as a user would.

mod arrays;
mod build;
mod cache;
mod kernels;
mod measure;
mod options;
mod plot;
mod polybench;
mod process;
mod program;
mod report;
mod sizes;
mod variant;

use std::fs;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use itertools::Itertools;

use crate::options::Options;
use crate::report::Table;
use crate::variant::Role;

fn main() -> std::process::ExitCode {
    let Err(error) = run(&Options::parse()) else { return std::process::ExitCode::SUCCESS };
    eprintln!("lxopt-bench: error: {error:#}");
    std::process::ExitCode::FAILURE
}

fn run(options: &Options) -> Result<()> {
    let mut benchmarks = match &options.polybench {
        Some(tree) => polybench::load(tree, options)?,
        None => kernels::load(options)?,
    };
    let variants = variant::available(options)?;
    benchmarks.retain(|benchmark| {
        options.selects(&benchmark.name) && variants[0].applies_to(&benchmark.timed)
    });
    ensure!(!benchmarks.is_empty(), "no kernel matches");

    let mut stdout = std::io::stdout();
    let mut rows = Vec::new();
    for group in benchmarks.chunk_by(|a, b| a.group() == b.group()) {
        let table = Table::new(group, &variants);
        let first = rows.len();
        write!(stdout, "\n{}", table.heading(options))?;
        for benchmark in group {
            let row = measure::measure(benchmark, &variants, options)
                .with_context(|| format!("cannot measure {}", benchmark.name))?;
            write!(stdout, "{}", table.line(&row))?;
            rows.push(row);
            // After each kernel, so that an interrupted run leaves what it has.
            fs::write(options.out.join("results.tsv"), report::tsv(&rows))?;
            fs::write(options.out.join("results.svg"), plot::svg(&rows, options))?;
        }
        write!(stdout, "{}", table.footing(&rows[first..]))?;
    }
    writeln!(stdout, "\nWrote results.tsv and results.svg in {}", options.out.display())?;
    let mut failed = rows
        .iter()
        .filter(|row| row.of(Role::Lxopt).any(|result| result.seconds.is_err()))
        .peekable();
    ensure!(failed.peek().is_none(), "lxopt failed on {}", failed.map(|row| &row.name).join(", "));
    Ok(())
}
