//! The pairs of cells that must not share storage (after Lefebvre and Feautrier, "Automatic storage management for
//! parallel programs", 1998).
//!
//! A cell is live from a write to the last read that takes its value. It conflicts with each cell that is written
//! meanwhile, and with each that another iteration of a parallel loop writes. Only the difference of the two matters.
//! In `for i { t[i] = A[i]; B[i] = t[i] + t[i - 2]; }` the differences are 1 and 2, so `t[i mod 3]` will do.

use itertools::Itertools;
use lxopt_dataflow::{Accesses, Action, Site, earlier_iterator};
use lxopt_poly::vars;
use lxopt_sets::{Aff, Conj, Constraint, Extremum, GaveUp, Solver};

/// The conflicts of one array.
pub(super) struct Conflicts<'a> {
    accesses: &'a Accesses,
    solver: &'a Solver,
    /// Pairs of instances, with the difference of their cells in each dimension where that is affine.
    pairs: Vec<(Conj, Vec<Option<Aff>>)>,
}

/// A site, and the values of its iterators.
type Instance<'a> = (&'a Site, Vec<Aff>);

impl<'a> Conflicts<'a> {
    /// `None` if a read may need the zeros that the array starts with. `is_concurrent` tells which loops run their
    /// iterations side by side.
    pub fn of(
        accesses: &'a Accesses,
        sites: &[Site],
        is_uninit: bool,
        is_concurrent: &impl Fn(usize) -> bool,
        solver: &'a Solver,
    ) -> Result<Option<Self>, GaveUp> {
        let mut this = Self { accesses, solver, pairs: Vec::new() };
        let writes = sites.iter().filter(|site| site.action == Action::Write).collect_vec();
        for read in sites.iter().filter(|site| site.action == Action::Read) {
            let reaching = accesses.reaching(sites, read, solver)?;
            let definitions = reaching
                .definitions
                .into_iter()
                .map(|own| (own.site, own.order, own.reads, own.instance));
            let candidates = reaching.candidates.into_iter().map(|own| {
                let instance = instance(&sites[own.site], own.order.shared(), earlier_iterator).1;
                (own.site, own.order, own.pairs, instance)
            });
            for (source, order, flow, iterators) in definitions.chain(candidates) {
                match sites[source].action {
                    Action::Declare if !is_uninit => return Ok(None),
                    Action::Write => this.add_overwrites(
                        &writes,
                        &(&sites[source], iterators),
                        read,
                        order.shared(),
                        &flow,
                    )?,
                    _ => {}
                }
            }
        }
        for (site, &write) in
            sites.iter().filter(|site| site.is_access()).cartesian_product(&writes)
        {
            for depth in
                (0..site.common_depth(write)).filter(|&depth| is_concurrent(site.loops[depth]))
            {
                let other = instance(write, depth, vars::scratch);
                for side in Constraint::equal(vars::iterator(depth), vars::scratch(depth)).negated()
                {
                    this.add(site.domain.intersect(&accesses.context).with(side), site, &other)?;
                }
            }
        }
        Ok(Some(this))
    }

    /// Adds the writes that come between `source` and `read`, which share an iteration of `shared` loops.
    fn add_overwrites(
        &mut self,
        writes: &[&Site],
        source: &Instance,
        read: &Site,
        shared: usize,
        flow: &Conj,
    ) -> Result<(), GaveUp> {
        let reader = instance(read, read.depth(), vars::iterator);
        for write in writes.iter().filter(|write| write.common_depth(read) >= shared) {
            let other = instance(write, shared, vars::scratch);
            for (after, before) in itertools::iproduct!(
                self.orders(source, &other, shared),
                self.orders(&other, &reader, shared)
            ) {
                self.add(flow.intersect(&after).intersect(&before), read, &other)?;
            }
        }
        Ok(())
    }

    /// The ways in which one instance runs before another, given that they share an iteration of `shared` loops.
    fn orders(&self, first: &Instance, second: &Instance, shared: usize) -> Vec<Conj> {
        let (mut equal, mut ways) = (Conj::universe(), Vec::new());
        for depth in shared..first.0.common_depth(second.0) {
            let lead = &second.1[depth] - &first.1[depth];
            ways.push(
                equal.with(Constraint::gt(&lead * self.accesses.direction(first.0, depth), 0)),
            );
            equal.add(Constraint::zero(lead));
        }
        ways.extend(first.0.precedes(second.0).then_some(equal));
        ways
    }

    fn add(
        &mut self,
        pairs: Conj,
        site: &Site,
        (other, iterators): &Instance,
    ) -> Result<(), GaveUp> {
        let rename = |var| Some(iterators[vars::depth_of(var)?].clone());
        let pairs = pairs.intersect(&other.domain.substitute(&rename));
        if !pairs.plain_is_empty() && !self.solver.is_empty(&pairs)? {
            let subscripts = other.subscripts.iter().zip(&site.subscripts);
            let difference = subscripts
                .map(|(theirs, own)| Some(theirs.as_ref()?.substitute(&rename) - own.as_ref()?));
            self.pairs.push((pairs, difference.collect()));
        }
        Ok(())
    }

    /// The least modulus for `dimension` that keeps apart the conflicting cells on which each of `axes` agrees. An
    /// axis is a combination of dimensions, as pairs of a dimension and its factor.
    pub fn modulus(
        &self,
        dimension: usize,
        axes: &[Vec<(usize, i64)>],
    ) -> Result<Option<i64>, GaveUp> {
        let mut farthest = 0;
        for (pairs, difference) in &self.pairs {
            let Some(distance) = &difference[dimension] else { return Ok(None) };
            let mut pairs = pairs.clone();
            for axis in axes {
                let terms =
                    axis.iter().map(|&(own, factor)| Some(difference[own].as_ref()? * factor));
                pairs.extend(terms.sum::<Option<Aff>>().map(Constraint::zero));
            }
            for sign in [1, -1] {
                match self.solver.maximize(&pairs, &(distance * sign))? {
                    Extremum::Empty => break,
                    Extremum::Unbounded => return Ok(None),
                    Extremum::At(value) => farthest = farthest.max(value),
                }
            }
        }
        Ok(farthest.checked_add(1))
    }
}

/// An instance that has the plain iterators in `shared` loops, and its `own` in the others.
fn instance(site: &Site, shared: usize, own: impl Fn(usize) -> lxopt_sets::Var) -> Instance<'_> {
    let iterator = |depth| if depth < shared { vars::iterator(depth) } else { own(depth) };
    (site, (0..site.depth()).map(|depth| iterator(depth).into()).collect())
}
