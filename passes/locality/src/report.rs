//! The counts, and their tables.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use itertools::Itertools;
use lxopt_placement::Grid;

/// On more processors than this, a reference's line leaves out its share for each.
const MOST_COLUMNS: i64 = 16;

/// The accesses of one run.
#[derive(Clone, Debug)]
pub struct Locality {
    /// The function's name.
    pub function: String,
    /// The processors.
    pub grid: Grid,
    /// Whether any array is distributed.
    pub is_distributed: bool,
    /// Each reference, in the order of the text.
    pub references: Vec<ReferenceCounts>,
    /// Each processor that makes an access, by its number.
    pub processors: BTreeMap<i64, Counts>,
}

/// The accesses of one reference.
#[derive(Clone, Debug)]
pub struct ReferenceCounts {
    /// Its statement's label, or else `S` and a number.
    pub statement: String,
    /// The reference as written.
    pub text: String,
    /// Whether it writes.
    pub writes: bool,
    /// Its counts on each processor that runs it.
    pub processors: BTreeMap<i64, Counts>,
}

/// How many accesses there are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// In all.
    pub accesses: u64,
    /// To an element that the processor does not hold.
    pub remote: u64,
    /// The same, counting an element once for each processor.
    pub distinct: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.accesses += other.accesses;
        self.remote += other.remote;
        self.distinct += other.distinct;
    }
}

fn total(processors: &BTreeMap<i64, Counts>) -> Counts {
    let mut sum = Counts::default();
    processors.values().for_each(|&own| sum += own);
    sum
}

impl Locality {
    /// The counts of the whole run.
    pub fn total(&self) -> Counts {
        total(&self.processors)
    }

    fn processor_name(&self, number: i64) -> String {
        let dimensions = 0..self.grid.extents().len();
        format!("processor {}", dimensions.map(|own| self.grid.coordinate(number, own)).join(","))
    }

    /// `remote/distinct` for each processor.
    fn shares(&self, reference: &ReferenceCounts) -> String {
        let own = |number| reference.processors.get(&number).copied().unwrap_or_default();
        let shares = (0..self.grid.count()).map(own);
        shares.map(|own| format!("{}/{}", own.remote, own.distinct)).join(" ")
    }
}

impl fmt::Display for Locality {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let note = if self.is_distributed { "" } else { ", with no array distributed" };
        writeln!(f, "locality of @{} on {}{note}", self.function, self.grid)?;
        let has_shares = self.is_distributed && self.grid.count() <= MOST_COLUMNS;
        let references = self.references.iter().map(|own| {
            let verb = if own.writes { "writes" } else { "reads" };
            let shares = if has_shares { self.shares(own) } else { String::new() };
            (format!("{} {verb} {}", own.statement, own.text), total(&own.processors), shares)
        });
        let processors = self.processors.iter();
        let processors = processors.map(|(&own, counts)| (self.processor_name(own), *counts));
        let sums = processors.chain([("total".into(), self.total())]);
        let rows = references.chain(sums.map(|own| (own.0, own.1, String::new()))).collect_vec();
        let width = rows.iter().map(|row| row.0.len()).max().unwrap_or(0);
        let last = if has_shares { "  remote/distinct by processor" } else { "" };
        writeln!(
            f,
            "  {:width$}  {:>10}  {:>10}  {:>10}{last}",
            "", "accesses", "remote", "distinct"
        )?;
        for (name, Counts { accesses, remote, distinct }, shares) in rows {
            let line =
                format!("  {name:width$}  {accesses:10}  {remote:10}  {distinct:10}  {shares}");
            writeln!(f, "{}", line.trim_end())?;
        }
        let Counts { accesses, remote, .. } = self.total();
        write!(f, "@{}: {accesses} accesses, {remote} remote", self.function)
    }
}
