//! Reaching definitions (after Feautrier, "Dataflow analysis of array and scalar references", 1991, and
//! Collard, Barthou and Feautrier, "Fuzzy array dataflow analysis", 1995).
//!
//! The search goes back in time from the read: through the statements before it in its own iteration, then the
//! earlier iterations of the innermost loop, and so outwards. At each stage the last write that is certain to meet
//! the read is a parametric lexicographic maximum, and the instances of the read that have one are done. A write
//! that only may meet it, and is later than that, is a candidate. A write under a test on data is certain for the
//! reads under the same execution of that test.
//!
//! In `for i { S1: x = A[i]; while x > 1.0 { S2: x = x / 2.0; } S3: R[i] = x; }` the read of `S3(i)` has the
//! definition `S1(i)` and the candidates `S2(i, w)` for all `w >= 0`. Nothing of an earlier `i` reaches it.

use itertools::Itertools;
use lxopt_poly::vars;
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Set, Solver};

use crate::{Accesses, Action, Order, Site, earlier_iterator};

/// The most pieces into which the instances of one read may be cut.
const MOST_CASES: usize = 128;

/// The sources of a read. An instance takes its value from the last of its candidates that truly writes its cell,
/// and if there is none, from its definition.
#[derive(Clone, Debug, Default)]
pub struct Reaching {
    /// The last certain writes, for disjoint sets of instances.
    pub definitions: Vec<Definition>,
    /// The other instances, for which the value may be the one from before the statements.
    pub from_entry: Vec<Conj>,
    /// Writes that may come between the definition, or the entry, and the read.
    pub candidates: Vec<Candidate>,
}

/// The last write that is certain to meet some instances of a read.
#[derive(Clone, Debug)]
pub struct Definition {
    /// Its position among the sites.
    pub site: usize,
    /// The instances of the read.
    pub reads: Conj,
    /// Its iterators, as functions of the read's.
    pub instance: Vec<Aff>,
    /// How it precedes the read.
    pub order: Order,
}

/// Instances of a write that may give some instances of a read their values.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// Its position among the sites.
    pub site: usize,
    /// The pairs, as in [`Accesses::meetings`].
    pub pairs: Conj,
    /// How it precedes the read.
    pub order: Order,
}

impl Reaching {
    /// The site and the order of each definition and each candidate.
    pub fn sources(&self) -> impl Iterator<Item = (usize, Order)> {
        let definitions = self.definitions.iter().map(|own| (own.site, own.order));
        definitions.chain(self.candidates.iter().map(|own| (own.site, own.order)))
    }

    /// The depth of the outermost loop whose earlier iterations may give the value.
    pub fn outermost_carrier(&self) -> Option<usize> {
        let carrier =
            |(_, order)| if let Order::CarriedBy(depth) = order { Some(depth) } else { None };
        self.sources().filter_map(carrier).min()
    }
}

impl Accesses {
    /// The sources of `read` among `sites`, which are those of its variable.
    pub fn reaching(
        &self,
        sites: &[Site],
        read: &Site,
        solver: &Solver,
    ) -> Result<Reaching, GaveUp> {
        let mut search = Search { accesses: self, sites, read, solver, found: Reaching::default() };
        let instances = read.domain.intersect(&self.context);
        if !solver.is_empty(&instances)? {
            search.found.from_entry.push(instances);
        }
        let here = sites.partition_point(|site| site.precedes(read));
        let (mut first, mut end) = (here, here);
        for depth in (0..=read.depth()).rev() {
            let is_inside = |site: &Site| site.common_depth(read) >= depth;
            while first > 0 && is_inside(&sites[first - 1]) && !search.is_done() {
                let last = first - 1;
                let nest = sites[last].loops.get(depth);
                let is_in_nest = |site: &&Site| nest.is_some() && site.loops.get(depth) == nest;
                first = last - sites[..last].iter().rev().take_while(is_in_nest).count();
                search.stage(first..last + 1, Order::Within(depth))?;
            }
            if depth > 0 && !search.is_done() {
                end += sites[end..].iter().take_while(|site| is_inside(site)).count();
                search.stage(first..end, Order::CarriedBy(depth - 1))?;
            }
        }
        Ok(search.found)
    }
}

struct Search<'a> {
    accesses: &'a Accesses,
    sites: &'a [Site],
    read: &'a Site,
    solver: &'a Solver,
    /// Its `from_entry` holds the instances that have no definition yet.
    found: Reaching,
}

/// Some instances of the read, with the site and the iterators of their last certain write so far.
type Case = (Conj, Option<(usize, Vec<Aff>)>);

impl Search<'_> {
    fn is_done(&self) -> bool {
        self.found.from_entry.is_empty()
    }

    /// Takes in the writes among some sites, whose instances in this order are later than any not yet seen.
    fn stage(&mut self, sites: std::ops::Range<usize>, order: Order) -> Result<(), GaveUp> {
        let writes = sites.rev().filter(|&site| self.may_define(&self.sites[site], order));
        let writes =
            writes.map(|site| (site, self.accesses.pairs(&self.sites[site], self.read, order)));
        let writes = writes.filter(|(_, (pairs, _))| !pairs.plain_is_empty()).collect_vec();
        let mut cases: Vec<Case> = self.found.from_entry.drain(..).map(|own| (own, None)).collect();
        for (site, (pairs, _)) in writes.iter().filter(|write| write.1.1) {
            let improved = cases.into_iter().map(|case| self.improve(case, *site, pairs, order));
            cases = improved.flatten_ok().try_collect()?;
            if cases.len() + self.found.definitions.len() > MOST_CASES {
                return Err(GaveUp::TooLarge);
            }
        }
        for (site, (pairs, _)) in writes.iter().rev().filter(|write| !write.1.1) {
            for case in cases.iter().filter(|_| self.sites[*site].action == Action::Write) {
                for later in self.ways_to_be_later(*site, case, order) {
                    let pairs = case.0.intersect(pairs).intersect(&later);
                    if !self.solver.is_empty(&pairs)? {
                        self.found.candidates.push(Candidate { site: *site, pairs, order });
                    }
                }
            }
        }
        for (reads, last) in cases {
            match last {
                Some((site, instance)) => {
                    self.found.definitions.push(Definition { site, reads, instance, order })
                }
                None => self.found.from_entry.push(reads),
            }
        }
        Ok(())
    }

    fn may_define(&self, site: &Site, order: Order) -> bool {
        let is_around_read = || self.read.path.iter().any(|step| step.ordinal == site.ordinal());
        match site.action {
            Action::Read => false,
            Action::Kill => matches!(order, Order::CarriedBy(_)) || !is_around_read(),
            Action::Write | Action::Declare => true,
        }
    }

    /// Splits a case by where the certain write `site` has a later instance.
    fn improve(
        &self,
        case: Case,
        site: usize,
        pairs: &Conj,
        order: Order,
    ) -> Result<Vec<Case>, GaveUp> {
        let (mut rest, mut cases) = (Set::from(case.0.clone()), Vec::new());
        for later in self.ways_to_be_later(site, &case, order) {
            let pairs = pairs.intersect(&later);
            let mut unimproved = Vec::new();
            for reads in rest.into_pieces() {
                let solved = self.last_instance(site, &reads, &pairs, order)?;
                if solved.is_empty() {
                    unimproved.push(reads);
                } else if solved[0].0 != reads {
                    let done: Set = solved.iter().map(|own| own.0.clone()).collect();
                    unimproved.extend(self.solver.subtract(&reads.into(), &done)?.into_pieces());
                }
                cases.extend(solved.into_iter().map(|(reads, last)| (reads, Some((site, last)))));
            }
            rest = unimproved.into_iter().collect();
        }
        cases.extend(rest.into_pieces().into_iter().map(|reads| (reads, case.1.clone())));
        Ok(cases)
    }

    /// The last instance of `site` in `pairs`, for disjoint pieces of `reads`.
    fn last_instance(
        &self,
        site: usize,
        reads: &Conj,
        pairs: &Conj,
        order: Order,
    ) -> Result<Vec<(Conj, Vec<Aff>)>, GaveUp> {
        let (site, pairs) = (&self.sites[site], reads.intersect(pairs));
        let shared = (0..order.shared()).map(|depth| Aff::from(vars::iterator(depth)));
        let depths = order.shared()..site.depth();
        if pairs != *reads && self.solver.is_empty(&pairs)? {
            return Ok(Vec::new());
        }
        if depths.is_empty() {
            return Ok(vec![(pairs, shared.collect())]);
        }
        let forward = |depth, value: Aff| value * self.accesses.direction(site, depth);
        let in_time = pairs.substitute(&|var| {
            Some(forward(depths.clone().find(|&depth| earlier_iterator(depth) == var)?, var.into()))
        });
        let unknowns = depths.clone().map(earlier_iterator).collect_vec();
        let solved = self.solver.parametric_lexmax(&in_time, &unknowns)?.into_iter();
        let solved = solved.map(|(piece, times)| {
            let own = depths.clone().zip(times).map(|(depth, time)| forward(depth, time));
            (reads.intersect(&piece), shared.clone().chain(own).collect())
        });
        Ok(solved.collect())
    }

    /// The disjoint ways for an instance of `site` to follow the last write of a case, the latest first.
    fn ways_to_be_later(&self, site: usize, case: &Case, order: Order) -> Vec<Conj> {
        let mut equal = Conj::universe();
        let Some((other, instance)) = &case.1 else { return vec![equal] };
        let (site, other) = (&self.sites[site], &self.sites[*other]);
        let mut ways = Vec::new();
        let common = instance.iter().enumerate().take(site.common_depth(other));
        for (depth, value) in common.skip(order.shared()) {
            let lead = Aff::from(earlier_iterator(depth)) - value;
            ways.push(equal.with(Constraint::gt(&lead * self.accesses.direction(site, depth), 0)));
            equal.add(Constraint::zero(lead));
        }
        ways.extend(other.precedes(site).then_some(equal));
        ways
    }
}
