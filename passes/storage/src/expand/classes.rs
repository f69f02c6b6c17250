//! Which writes must share storage (after Barthou, Cohen and Collard, "Maximal static expansion", POPL 1998).
//!
//! An expansion is static if all the possible sources of any instance of a read write one cell, so that no φ
//! function has to choose among them. Here the assignments that are possible sources of one read form a class, and
//! a class is expanded along each loop in which all those sources have one iteration, which the read can compute.
//!
//! In `for i { x = A[i]; while x > 1.0 { x = x / 2.0; } R[i] = x; }` the last read may take its value from either
//! assignment and any turn, but only from its own `i`. So there is one class, with one cell for each `i`.
//! Where the sources agree only in a block of iterations, as under `if i mod 4 == 0 { x = 0.0; }`, each block gets one.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_dataflow::{Accesses, Action, Candidate, Definition, Order, Site, earlier_iterator};
use lxopt_poly::vars;
use lxopt_sets::{Aff, Atom, Conj, Constraint, GaveUp, Solver, Var};
use petgraph::unionfind::UnionFind;

/// The sources of every read of one variable.
pub(super) struct Flow<'a> {
    pub accesses: &'a Accesses,
    pub sites: &'a [Site],
    pub solver: &'a Solver,
    /// How many loops are around its declaration.
    pub outermost: usize,
    /// Each read in the text, and the one at the exit.
    pub reads: Vec<Read<'a>>,
    /// The loops that carry its values.
    pub carriers: HashSet<usize>,
}

/// A read in the text.
pub(super) struct Read<'a> {
    /// The first of its sites.
    pub site: &'a Site,
    pub cases: Vec<Case>,
}

/// Instances of a read that a test on the iterators can tell from the others.
#[derive(Default)]
pub(super) struct Case {
    /// That test.
    pub test: Conj,
    pub instances: Conj,
    pub definitions: Vec<Definition>,
    pub candidates: Vec<Candidate>,
    pub is_from_entry: bool,
}

/// Assignments that reads choose among.
#[derive(Default)]
pub(super) struct Class<'a> {
    pub writes: Vec<&'a Site>,
    /// Whether some read chooses between one of them and the variable's first value.
    pub has_first_value: bool,
    /// Whether any read has a choice at all.
    pub is_chosen_from: bool,
    /// The depths of the loops in which the sources of each read have one iteration.
    pub depths: Vec<usize>,
    /// The depths of other loops in which they lie in one block.
    pub blocks: Vec<(usize, Grain)>,
}

/// Blocks of `size` neighbouring iterations, one of which starts at `start`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Grain {
    pub size: i64,
    pub start: i64,
}

impl Grain {
    pub const SINGLE: Self = Self { size: 1, start: 0 };
    /// Each start of a block is tried, so they must be few.
    const LARGEST: i64 = 64;

    /// The number of the block that holds an iteration.
    pub fn of(self, iteration: Aff) -> Aff {
        (iteration - self.start).floor_div(self.size)
    }
}

impl Case {
    pub fn is_exact(&self) -> bool {
        self.candidates.is_empty() && self.definitions.len() + usize::from(self.is_from_entry) == 1
    }
}

impl<'a> Flow<'a> {
    pub fn of(
        accesses: &'a Accesses,
        sites: &'a [Site],
        exit: Option<&'a Site>,
        solver: &'a Solver,
    ) -> Result<Self, GaveUp> {
        let outermost =
            sites.first().filter(|site| site.action == Action::Declare).map_or(0, Site::depth);
        let mut flow = Self {
            accesses,
            sites,
            solver,
            outermost,
            reads: Vec::new(),
            carriers: HashSet::new(),
        };
        let reads = sites.iter().filter(|site| site.action == Action::Read).chain(exit);
        for (_, pieces) in &reads.chunk_by(|site| site.occurrence) {
            let pieces = pieces.collect_vec();
            let cases: Vec<_> =
                pieces.iter().map(|read| flow.cases(read)).flatten_ok().try_collect()?;
            let site = pieces[0];
            let can_be_told = cases.iter().all(|case| flow.is_known_at(site, &case.test.vars()));
            flow.reads
                .push(Read { site, cases: if can_be_told { cases } else { vec![merged(cases)] } });
        }
        Ok(flow)
    }

    fn cases(&mut self, read: &Site) -> Result<Vec<Case>, GaveUp> {
        let reaching = self.accesses.reaching(self.sites, read, self.solver)?;
        for (_, order) in reaching.sources() {
            if let Order::CarriedBy(depth) = order {
                self.carriers.insert(read.loops[depth]);
            }
        }
        let around = read
            .loops
            .last()
            .map_or(Conj::universe(), |&own| self.accesses.loops[own].domain.clone());
        let around = around.intersect(&self.accesses.context);
        let defined = reaching.definitions.into_iter().map(|own| (own.reads.clone(), vec![own]));
        let mut cases = Vec::new();
        for (instances, definitions) in
            defined.chain(reaching.from_entry.into_iter().map(|own| (own, Vec::new())))
        {
            let mut candidates = Vec::new();
            for candidate in &reaching.candidates {
                let pairs = candidate.pairs.intersect(&instances);
                if !self.solver.is_empty(&pairs)? {
                    candidates.push(Candidate { pairs, ..*candidate });
                }
            }
            let (test, is_from_entry) =
                (self.solver.gist(&instances, &around)?, definitions.is_empty());
            cases.push(Case { test, instances, definitions, candidates, is_from_entry });
        }
        Ok(cases)
    }

    /// Whether code at `site` can name these variables. It has no name for the turn of a `while`.
    fn is_known_at(&self, site: &Site, variables: &[Var]) -> bool {
        variables.iter().all(|&var| {
            vars::depth_of(var).is_none() || self.accesses.iterator_at(site, var).is_some()
        })
    }

    /// The [`Site::occurrence`] of each assignment that may give a case its value, and `None` for the first value.
    pub fn sources(&self, case: &Case) -> Vec<Option<usize>> {
        let sites = case
            .definitions
            .iter()
            .map(|own| own.site)
            .chain(case.candidates.iter().map(|own| own.site));
        let sources = sites.filter_map(|site| match self.sites[site].action {
            Action::Write => Some(Some(self.sites[site].occurrence)),
            Action::Declare => Some(None),
            Action::Read | Action::Kill => None,
        });
        sources.chain(case.is_from_entry.then_some(None)).unique().collect()
    }

    /// An iterator at `depth` in whose block all the sources of a case lie, as a function of the read's.
    pub fn iteration(
        &self,
        read: &Site,
        case: &Case,
        depth: usize,
        grain: Grain,
    ) -> Result<Option<Aff>, GaveUp> {
        let value = case.definitions.iter().map(|own| own.instance.get(depth)).all_equal_value();
        let (Ok(Some(value)), false) = (value, case.is_from_entry) else { return Ok(None) };
        for candidate in &case.candidates {
            let own = if depth < candidate.order.shared() {
                vars::iterator(depth)
            } else {
                earlier_iterator(depth)
            };
            if !self.solver.implies(
                &candidate.pairs,
                &Constraint::equal(grain.of(own.into()), grain.of(value.clone())),
            )? {
                return Ok(None);
            }
        }
        let own = Aff::from(vars::iterator(depth));
        let is_own_block = grain != Grain::SINGLE
            && depth < read.depth()
            && self.solver.implies(
                &case.instances,
                &Constraint::equal(grain.of(own.clone()), grain.of(value.clone())),
            )?;
        let value = if is_own_block { &own } else { value };
        Ok(self.is_known_at(read, &value.vars()).then(|| value.clone()))
    }

    /// The depths of the `for` loops that are around all of `writes` and inside the declaration.
    pub fn counted_depths(&self, writes: &[&Site]) -> Vec<usize> {
        let common = writes.iter().map(|site| site.common_depth(writes[0])).min().unwrap_or(0);
        let is_counted =
            |depth: &usize| self.accesses.loops[writes[0].loops[*depth]].iterator.is_some();
        (self.outermost..common).filter(is_counted).collect()
    }

    /// The classes, in the order of the text.
    pub fn classes(&self) -> Result<Vec<Class<'a>>, GaveUp> {
        let first_value = self.sites.last().map_or(0, |site| site.occurrence + 1);
        let mut sets = UnionFind::new(first_value + 1);
        let cases =
            || self.reads.iter().flat_map(|read| read.cases.iter().map(|case| (read.site, case)));
        for (_, case) in cases() {
            for (a, b) in self.sources(case).into_iter().tuple_windows() {
                sets.union(a.unwrap_or(first_value), b.unwrap_or(first_value));
            }
        }
        let mut classes: IndexMap<usize, Class> = IndexMap::new();
        for site in self.sites.iter().filter(|site| site.action == Action::Write) {
            classes.entry(sets.find(site.occurrence)).or_default().writes.push(site);
        }
        for (&set, class) in &mut classes {
            class.has_first_value = set == sets.find(first_value);
            class.depths =
                if class.has_first_value { Vec::new() } else { self.counted_depths(&class.writes) };
        }
        for (read, case) in cases() {
            let Some(source) = self.sources(case).into_iter().flatten().next() else { continue };
            let class = &mut classes[&sets.find(source)];
            class.is_chosen_from |= !case.is_exact();
            for depth in std::mem::take(&mut class.depths) {
                class
                    .depths
                    .extend(self.iteration(read, case, depth, Grain::SINGLE)?.map(|_| depth));
            }
        }
        for (&set, class) in classes.iter_mut().filter(|own| !own.1.has_first_value) {
            let is_own = |case: &Case| {
                self.sources(case).into_iter().flatten().any(|own| sets.find(own) == set)
            };
            let own = cases().filter(|own| is_own(own.1)).collect_vec();
            for depth in self
                .counted_depths(&class.writes)
                .into_iter()
                .filter(|depth| !class.depths.contains(depth))
            {
                class
                    .blocks
                    .extend(self.grain(&class.writes, &own, depth)?.map(|grain| (depth, grain)));
            }
        }
        Ok(classes.into_values().collect())
    }

    /// The smallest blocks, of a size by which a test on the writes divides, that keep the sources of each case together.
    fn grain(
        &self,
        writes: &[&Site],
        cases: &[(&Site, &Case)],
        depth: usize,
    ) -> Result<Option<Grain>, GaveUp> {
        let terms = writes
            .iter()
            .flat_map(|site| site.domain.constraints())
            .flat_map(|own| own.expr().terms());
        let sizes = terms.filter_map(|term| match &term.0 {
            Atom::Floor(floor) if floor.numerator.involves(vars::iterator(depth)) => {
                Some(floor.denominator)
            }
            _ => None,
        });
        let sizes = sizes.filter(|&size| size <= Grain::LARGEST).sorted().dedup();
        for grain in sizes.flat_map(|size| (0..size).map(move |start| Grain { size, start })) {
            let found = cases.iter().map(|(read, case)| self.iteration(read, case, depth, grain));
            if found.process_results(|mut found| found.all(|own| own.is_some()))? {
                return Ok(Some(grain));
            }
        }
        Ok(None)
    }
}

fn merged(cases: Vec<Case>) -> Case {
    let mut all = Case::default();
    for case in cases {
        all.definitions.extend(case.definitions);
        all.candidates.extend(case.candidates);
        all.is_from_entry |= case.is_from_entry;
    }
    all
}
