//! The two readers of `tracing`: the log that `LXOPT_LOG` selects, and `--timing`.

use std::fmt::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use indexmap::IndexMap;
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::{Failure, output};

const LOG_VARIABLE: &str = "LXOPT_LOG";

/// Runs `work` with logging as the environment asks, and then shows its times if `timing` is set.
pub(crate) fn observe(timing: bool, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let log = log_filter()?;
    if log.is_none() && !timing {
        return work();
    }
    let log = log.map(|filter| {
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_filter(filter)
    });
    let timer = Timer::default();
    let is_timed = filter_fn(move |what| timing && what.is_span() && *what.level() <= Level::INFO);
    let subscriber =
        tracing_subscriber::registry().with(timer.clone().with_filter(is_timed)).with(log);
    let start = Instant::now();
    let result = tracing::subscriber::with_default(subscriber, work);
    if timing {
        output::say(timer.table(start.elapsed()));
    }
    result
}

fn log_filter() -> Result<Option<Targets>, Failure> {
    let text = std::env::var(LOG_VARIABLE).ok().filter(|text| !text.is_empty());
    text.map(|text| text.parse())
        .transpose()
        .map_err(|error| Failure::Usage(format!("{LOG_VARIABLE}: {error}")))
}

/// Adds up the time within spans, by the path of labels that leads to each.
#[derive(Clone, Default)]
struct Timer(Arc<Mutex<Total>>);

#[derive(Default)]
struct Total {
    time: Duration,
    within: IndexMap<String, Total>,
}

/// Kept with each open span.
struct Open {
    label: String,
    start: Instant,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Timer {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let Some(span) = context.span(id) else { return };
        let mut label = span.name().to_owned();
        attributes.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if field.name() == "name" {
                label = format!("{value:?}").trim_matches('"').into();
            }
        });
        span.extensions_mut().insert(Open { label, start: Instant::now() });
    }

    fn on_close(&self, id: Id, context: Context<S>) {
        let (Some(scope), Ok(mut root)) = (context.span_scope(&id), self.0.lock()) else { return };
        let mut total = &mut *root;
        let mut time = Duration::ZERO;
        for span in scope.from_root() {
            if let Some(open) = span.extensions().get::<Open>() {
                total = total.within.entry(open.label.clone()).or_default();
                time = open.start.elapsed();
            }
        }
        total.time += time;
    }
}

impl Timer {
    fn table(&self, whole: Duration) -> String {
        let mut table = String::from("===- Execution time report -===\n   wall ms   share  name\n");
        let mut root = self.0.lock().expect("nothing panics while it holds the totals");
        root.time = whole;
        root.write_rows("total", 0, whole, &mut table);
        table
    }
}

impl Total {
    fn write_rows(&self, label: &str, indent: usize, whole: Duration, table: &mut String) {
        let (millis, share) =
            (self.time.as_secs_f64() * 1e3, self.time.div_duration_f64(whole) * 1e2);
        let _ = writeln!(table, "{millis:10.3} {share:6.1}%  {:indent$}{label}", "");
        for (label, total) in &self.within {
            total.write_rows(label, indent + 2, whole, table);
        }
    }
}
