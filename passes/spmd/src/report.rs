//! `--print-comm`.

use std::cell::Cell;

use itertools::Itertools;
use lxopt_ir::{Diagnostic, Function};
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult};

use crate::timing::Costs;
use crate::{Skeleton, TooLong, Trace};

/// Up to this many ranks are all followed; of more, a sample.
const MOST_LISTED: i64 = 64;
/// How many ranks the sample has at the start, in the middle and at the end.
const SAMPLE: i64 = 3;
/// The most statements that are followed for the table, and again for the curve.
const STEPS: u64 = 100_000_000;
/// The value of a size that `--param` does not give.
const DEFAULT_SIZE: i64 = 1000;

/// `--print-comm`.
pub const PRINT_COMM: PassInfo = PassInfo {
    name: "print-comm",
    summary: "Count each rank's messages and bytes, and predict the scaling",
    description: "Evaluates the bounds and counts of the program that `--spmd` writes, without its data, at the sizes \
        that `--param` gives or else 1000. The scatter from rank 0 and the gather are left out. Of more than 64 ranks it \
        shows the first, the middle and the last few, and those in `rank`; the time is then that of the busiest of \
        those with no waiting, and is marked `>=`.",
    options: &[
        OptionSpec {
            name: "procs",
            kind: OptionKind::Int(1, 1 << 20),
            default: "4",
            help: "The number of ranks",
        },
        OptionSpec {
            name: "rank",
            kind: OptionKind::Ints(0, (1 << 20) - 1),
            default: "",
            help: "More ranks to show",
        },
        OptionSpec {
            name: "latency",
            kind: OptionKind::Int(0, 1 << 40),
            default: "1000",
            help: "Nanoseconds for a message",
        },
        OptionSpec {
            name: "bandwidth",
            kind: OptionKind::Int(1, 1 << 40),
            default: "10000",
            help: "Megabytes a second for each rank",
        },
        OptionSpec {
            name: "speed",
            kind: OptionKind::Int(1, 1 << 40),
            default: "2000",
            help: "Millions of assignments a second for each rank",
        },
    ],
    run,
};

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let (mut shared, inner) = (function.clone(), Context::new(context.settings.clone()));
    crate::spmd(&mut shared, &Options::default(), &inner)?;
    inner.take_diagnostics().into_iter().for_each(|diagnostic| context.emit(diagnostic));
    let option = |name| options.int(name).expect("it has a default");
    let (procs, named) = (option("procs"), options.ints("rank"));
    if let Some(rank) = named.iter().find(|&&rank| rank >= procs) {
        return Err(Diagnostic::error(
            function.span,
            format!("there is no rank {rank} among {procs}"),
        ));
    }
    let size = |name: &str| context.settings.params.get(name).copied().unwrap_or(DEFAULT_SIZE);
    let (skeleton, steps) = (Skeleton::of(&shared), Cell::new(STEPS));
    let follow = |ranks: i64, named: &[i64]| -> Result<Vec<Trace>, TooLong> {
        shown(ranks, named).map(|rank| skeleton.trace((rank, ranks), &size, &steps)).collect()
    };
    let traces = follow(procs, named)
        .map_err(|reason| Diagnostic::error(function.span, reason.to_string()))?;

    let sizes =
        function.params.iter().filter(|own| own.shape.is_none()).map(|own| &function.vars[own.var]);
    let sizes = sizes
        .filter(|var| var.ty.scalar.is_integer())
        .map(|var| format!(", {}={}", var.name, size(&var.name)));
    context.report(format!("@{} on {procs} ranks{}", function.name, sizes.format("")));
    table(&traces, context);
    let costs = Costs {
        message: option("latency") as f64 * 1e-9,
        byte: 1e-6 / option("bandwidth") as f64,
        assignment: 1e-6 / option("speed") as f64,
    };
    steps.set(STEPS);
    let mut alone = None;
    for ranks in (0..).map(|power| 1 << power).take_while(|&ranks| ranks < procs).chain([procs]) {
        let Ok(own) = (if ranks == procs { Ok(traces.clone()) } else { follow(ranks, &[]) }) else {
            continue;
        };
        let is_whole = own.len() as i64 == ranks;
        let time = if is_whole { costs.simulate(&own) } else { costs.busiest(&own) };
        alone = alone.or((ranks == 1).then_some(time));
        let speedup =
            alone.filter(|_| time > 0.0).map(|alone| format!(", speedup {:.1}", alone / time));
        let bound = if is_whole { "" } else { ">= " };
        context.report(format!(
            "  predicted on {ranks}: {bound}{time:.2e} s{}",
            speedup.unwrap_or_default()
        ));
    }
    Ok(Outcome::Unchanged)
}

fn shown(ranks: i64, named: &[i64]) -> impl Iterator<Item = i64> {
    let spans = match ranks {
        ..=MOST_LISTED => vec![(0, ranks)],
        _ => vec![(0, SAMPLE), (ranks / 2, SAMPLE), (ranks - SAMPLE, SAMPLE)],
    };
    spans
        .into_iter()
        .flat_map(|(first, count)| first..first + count)
        .chain(named.iter().copied())
        .sorted()
        .dedup()
}

fn table(traces: &[Trace], context: &Context) {
    let (mut messages, mut bytes) = (0i128, 0i128);
    for trace in traces {
        let own = trace.traffic();
        (messages, bytes) = (messages.saturating_add(own.messages), bytes.saturating_add(own.sent));
        context.report(format!(
            "  rank {}: {} messages, {} bytes sent, {} bytes received, {:.0} assignments",
            trace.rank, own.messages, own.sent, own.received, own.work
        ));
    }
    if traces.first().is_some_and(|first| first.ranks == traces.len() as i64) {
        context.report(format!("  in all: {messages} messages, {bytes} bytes"));
    }
    if traces.iter().any(|trace| trace.is_estimate) {
        context.report("  these are estimates: a test on data is taken as true, and a loop on data as running once");
    }
}
