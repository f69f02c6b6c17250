//! Finds conflicting accesses that threads would not order, while the loops run in order on one thread.
//!
//! A clock ticks at each iteration of a threaded loop and after each post. Each cell keeps the time of its
//! last write and of the reads since. An access at time `t` is concurrent with the present if `t` lies in an
//! earlier iteration of a threaded loop that is still running. In a pipeline it is not if a chain of posts
//! and waits leads from `t` to here, which vector clocks record (Mattern, 1988).
//!
//! Say iteration 0 writes `A[0]` at time 1, posts, and writes `A[1]` at time 2. Iteration 1 waits for that
//! post and so knows iteration 0 up to time 1: it may read `A[0]`, and reading `A[1]` is a race.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use lxopt_ir::{Span, VarId};
use smallvec::SmallVec;

use crate::code::Threading;

/// A variable and a cell of it.
pub(crate) type Location = (VarId, usize);

/// The earlier access of a race.
pub(crate) struct Conflict {
    pub span: Span,
    pub is_write: bool,
    pub iterator: VarId,
    pub iteration: i64,
    pub in_pipeline: bool,
}

#[derive(Clone, Copy, Default)]
struct Stamp {
    time: u64,
    span: Span,
}

#[derive(Clone, Default)]
struct History {
    write: Stamp,
    reads: SmallVec<[Stamp; 1]>,
}

/// What is ordered before a point of a pipeline.
#[derive(Clone, Default)]
struct Knowledge {
    /// How many iterations, from the first on, are known whole. This keeps a long chain small.
    whole: usize,
    /// For later iterations, the last time that is known.
    until: BTreeMap<usize, u64>,
}

struct Posted {
    value: i64,
    iteration: usize,
    time: u64,
    known: Rc<Knowledge>,
}

/// A threaded loop that is running.
struct Region {
    threading: Threading,
    iterator: VarId,
    first: i64,
    step: i64,
    /// When each iteration so far began.
    starts: Vec<u64>,
    /// The time of the last access of each iteration that has ended.
    ends: Vec<u64>,
    known: Rc<Knowledge>,
    /// For each flag, its value before the first post, and the posts.
    flags: HashMap<Location, (i64, Vec<Posted>)>,
}

impl Region {
    /// The earlier iteration that `time` lies in, unless that is ordered before the present.
    fn concurrent(&self, time: u64) -> Option<usize> {
        if time < self.starts[0] || time >= self.starts[self.starts.len() - 1] {
            return None;
        }
        let iteration = self.starts.partition_point(|&start| start <= time) - 1;
        let is_known =
            iteration < self.known.whole || self.known.until.get(&iteration) >= Some(&time);
        (!is_known).then_some(iteration)
    }

    /// Learns what the first post that releases a wait for `value` knew.
    fn acquire(&mut self, flag: Location, value: i64) {
        let Some((_, posts)) = self.flags.get(&flag).filter(|(initial, _)| *initial < value) else {
            return;
        };
        let Some(post) = posts.get(posts.partition_point(|post| post.value < value)) else {
            return;
        };
        let known = Rc::make_mut(&mut self.known);
        known.whole = known.whole.max(post.known.whole);
        for (&iteration, &time) in post.known.until.iter().chain([(&post.iteration, &post.time)]) {
            let entry = known.until.entry(iteration).or_default();
            *entry = time.max(*entry);
        }
        while self
            .ends
            .get(known.whole)
            .is_some_and(|end| known.until.get(&known.whole) >= Some(end))
        {
            known.whole += 1;
        }
        known.until = known.until.split_off(&known.whole);
    }
}

pub(crate) struct Races {
    clock: u64,
    last_access: u64,
    regions: Vec<Region>,
    /// By variable and then by cell, as far as any has been touched.
    histories: Vec<Vec<History>>,
}

impl Races {
    pub fn new(variables: usize) -> Self {
        Self {
            clock: 0,
            last_access: 0,
            regions: Vec::new(),
            histories: vec![Vec::new(); variables],
        }
    }

    pub fn enter(&mut self, threading: Threading, iterator: VarId, first: i64, step: i64) {
        self.clock += 1;
        let (starts, ends) = (vec![self.clock], Vec::new());
        let (known, flags) = Default::default();
        self.regions.push(Region { threading, iterator, first, step, starts, ends, known, flags });
    }

    pub fn next_iteration(&mut self) {
        self.clock += 1;
        if let Some(region) = self.regions.last_mut() {
            region.starts.push(self.clock);
            if region.threading == Threading::Pipeline {
                region.ends.push(self.last_access);
                region.known = Rc::default();
            }
        }
    }

    pub fn leave(&mut self) {
        self.regions.pop();
    }

    pub fn in_pipeline(&self) -> bool {
        self.regions.iter().any(|region| region.threading == Threading::Pipeline)
    }

    pub fn forget(&mut self, var: VarId) {
        self.histories[var.index()].clear();
        self.regions.iter_mut().for_each(|region| region.flags.retain(|flag, _| flag.0 != var));
    }

    pub fn access(
        &mut self,
        (var, cell): Location,
        is_write: bool,
        span: Span,
    ) -> Result<(), Conflict> {
        if self.regions.is_empty() {
            return Ok(());
        }
        let keeps_every_read = self.in_pipeline();
        let cells = &mut self.histories[var.index()];
        if cells.len() <= cell {
            cells.resize(cell + 1, History::default());
        }
        let (history, now) = (&mut cells[cell], Stamp { time: self.clock, span });
        self.last_access = self.clock;
        ordered(&self.regions, history.write, true)?;
        if is_write {
            history.reads.drain(..).try_for_each(|read| ordered(&self.regions, read, false))?;
            history.write = now;
            return Ok(());
        }
        // A read that is ordered before this one can race only with what this one races with.
        while history.reads.last().is_some_and(|&read| ordered(&self.regions, read, false).is_ok())
        {
            history.reads.pop();
        }
        if keeps_every_read || history.reads.is_empty() {
            history.reads.push(now);
        }
        Ok(())
    }

    pub fn post(
        &mut self,
        flag: Location,
        old: i64,
        value: i64,
        span: Span,
    ) -> Result<(), Conflict> {
        self.access(flag, true, span)?;
        for region in
            self.regions.iter_mut().filter(|region| region.threading == Threading::Pipeline)
        {
            let iteration = region.starts.len() - 1;
            let posted = Posted { value, iteration, time: self.clock, known: region.known.clone() };
            region.flags.entry(flag).or_insert((old, Vec::new())).1.push(posted);
        }
        self.clock += 1;
        Ok(())
    }

    pub fn wait(&mut self, flag: Location, value: i64, span: Span) -> Result<(), Conflict> {
        if !self.in_pipeline() {
            return self.access(flag, false, span);
        }
        self.regions.iter_mut().for_each(|region| region.acquire(flag, value));
        let Some(history) = self.histories[flag.0.index()].get(flag.1) else { return Ok(()) };
        // A wait may run beside the posts of its pipeline, but not beside any other write.
        let is_post = |region: &Region| {
            let last = region.flags.get(&flag).and_then(|(_, posts)| posts.last());
            last.is_some_and(|post| post.time == history.write.time)
        };
        ordered(self.regions.iter().filter(|region| !is_post(region)), history.write, true)
    }
}

fn ordered<'a>(
    regions: impl IntoIterator<Item = &'a Region>,
    earlier: Stamp,
    is_write: bool,
) -> Result<(), Conflict> {
    regions.into_iter().try_for_each(|region| match region.concurrent(earlier.time) {
        None => Ok(()),
        Some(iteration) => Err(Conflict {
            span: earlier.span,
            is_write,
            iterator: region.iterator,
            iteration: region.first.wrapping_add(region.step.wrapping_mul(iteration as i64)),
            in_pipeline: region.threading == Threading::Pipeline,
        }),
    })
}
