//! The results as a table for the terminal, and as tab-separated values.

use itertools::Itertools;

use crate::measure::{Row, Timing, fastest};
use crate::options::Options;
use crate::program::Benchmark;
use crate::variant::{Role, Variant};

/// The layout for one group of benchmarks.
pub struct Table<'a> {
    columns: Vec<&'a str>,
    name_width: usize,
}

impl<'a> Table<'a> {
    pub fn new(group: &[Benchmark], variants: &'a [Variant]) -> Self {
        let used = variants
            .iter()
            .filter(|variant| group.iter().any(|benchmark| variant.applies_to(&benchmark.timed)));
        Self {
            columns: used.map(|variant| variant.column.as_str()).unique().collect(),
            name_width: group.iter().map(|benchmark| benchmark.name.len()).max().unwrap_or(0),
        }
    }

    pub fn heading(&self, options: &Options) -> String {
        let names = self.cells("", |column| column.into(), "ratio");
        format!(
            "Milliseconds, and the best peer's time over {}'s ({})\n{names}",
            self.columns[0],
            options.conditions()
        )
    }

    pub fn line(&self, row: &Row) -> String {
        let cell = |column: &str| {
            let timings = || row.results.iter().filter(|timing| timing.variant.column == column);
            match fastest(timings()) {
                Some((seconds, timing)) => format!("{}{}", mark(timing.is_reused), millis(seconds)),
                None if timings().any(Timing::was_stopped) => "stopped".into(),
                None => if timings().next().is_some() { "fails" } else { "-" }.into(),
            }
        };
        let ratio =
            row.ratio().map_or("-".into(), |ratio| format!("{}{ratio:.2}", mark(reuses(row))));
        self.cells(&row.name, cell, &ratio)
    }

    pub fn footing(&self, rows: &[Row]) -> String {
        let mut lines = Vec::from_iter(summary(rows));
        if rows.iter().any(reuses) {
            lines.push("~ reused from an earlier run, not timed side by side".into());
        }
        for row in rows {
            if row.is_ill_conditioned {
                lines.push(format!(
                    "{}: contraction alone changes its results, so builds without it were checked",
                    row.name
                ));
            }
            let failures = row
                .results
                .iter()
                .filter_map(|timing| Some((timing.seconds.as_ref().err()?, &timing.variant.label)));
            for (reason, same) in &failures.chunk_by(|(reason, _)| *reason) {
                lines.push(format!(
                    "{}: {}: {reason}",
                    row.name,
                    same.map(|(_, label)| label).join(", ")
                ));
            }
        }
        lines.iter().map(|line| format!("  {line}\n")).join("")
    }

    fn cells(&self, name: &str, cell: impl Fn(&str) -> String, ratio: &str) -> String {
        let cells = self
            .columns
            .iter()
            .map(|column| format!("  {:>1$}", cell(column), column.len().max(8)));
        format!("{name:0$}{cells}  {ratio:>7}\n", self.name_width, cells = cells.format(""))
    }
}

/// The geometric mean of the ratios and the least of them, if there are any.
pub fn summary(rows: &[Row]) -> Option<String> {
    let ratios = rows.iter().filter_map(Row::ratio).collect_vec();
    let least = ratios.iter().copied().reduce(f64::min)?;
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let mark = mark(rows.iter().any(reuses));
    Some(format!(
        "geometric mean {mark}{mean:.2}, least {least:.2}, on {} of {} kernels",
        ratios.len(),
        rows.len()
    ))
}

/// Whether any peer's time in `row` comes from an earlier run.
pub fn reuses(row: &Row) -> bool {
    row.results.iter().any(|timing| timing.is_reused)
}

/// A line for each variant of each benchmark.
pub fn tsv(rows: &[Row]) -> String {
    let mut text = String::from(
        "kernel\tcolumn\tvariant\tms\tbest peer / this\ttranslate s\tcompile s\tstatus\n",
    );
    for row in rows {
        let best_peer = fastest(row.of(Role::Peer)).map(|(seconds, _)| seconds);
        for Timing { variant, seconds, is_reused, executable } in &row.results {
            let time = seconds.as_ref().ok();
            let figures = [
                time.map(|seconds| seconds * 1e3),
                best_peer.zip(time).map(|(best, seconds)| best / seconds),
                executable.as_ref().map(|built| built.translate_seconds),
                executable.as_ref().map(|built| built.compile_seconds),
            ];
            let figures = figures
                .map(|figure| figure.map(|figure| format!("{figure:.3}")).unwrap_or_default());
            let status =
                seconds.as_ref().map_or_else(|reason| reason.replace('\t', " "), |_| "ok".into());
            let reused = if *is_reused { "reused: " } else { "" };
            text += &format!(
                "{}\t{}\t{}\t{}\t{reused}{status}\n",
                row.name,
                variant.column,
                variant.label,
                figures.join("\t")
            );
        }
    }
    text
}

fn mark(is_reused: bool) -> &'static str {
    if is_reused { "~" } else { "" }
}

/// With at least three significant digits.
fn millis(seconds: f64) -> String {
    let millis = seconds * 1e3;
    let decimals = (2.0 - millis.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{millis:.decimals$}")
}
