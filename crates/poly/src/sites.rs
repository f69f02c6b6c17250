//! The references to each variable, with what rules a pair of them out before the solver is asked.
//!
//! A *chain* is the references of one loop body that touch the same cells in each iteration. Each of them comes before
//! the chain's next write and after its last one, so a dependence that passes such a write follows from the two that
//! meet there. In `x = f(x); x = g(x); x = h(x);` only the third statement need precede the next iteration's first.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::VarId;
use lxopt_sets::gcd;

use crate::{Model, Reference, StmtId};

/// A variable with up to this many writes keeps all its dependences.
const FEW_WRITES: usize = 16;

/// A reference in its statement.
pub(crate) struct Site<'a> {
    pub id: StmtId,
    /// Its number among the statement's references.
    pub number: usize,
    pub reference: &'a Reference,
    /// For each affine subscript, a divisor of all its terms and its constant.
    residues: Vec<Option<(i64, i64)>>,
    /// The nearest other statements that write in its chain.
    earlier_write: Option<StmtId>,
    later_write: Option<StmtId>,
}

impl<'a> Site<'a> {
    fn new(id: StmtId, number: usize, reference: &'a Reference) -> Self {
        let residues = reference.subscripts.iter().map(|subscript| {
            let aff = subscript.as_ref().filter(|aff| !aff.overflowed())?;
            Some((aff.terms().iter().fold(0, |all, term| gcd(all, term.1)), aff.constant_term()))
        });
        Self {
            id,
            number,
            reference,
            residues: residues.collect(),
            earlier_write: None,
            later_write: None,
        }
    }

    /// Whether the GCD test shows that they touch no common cell. False proves nothing.
    pub fn plain_is_apart(&self, other: &Self) -> bool {
        self.residues.iter().zip(&other.residues).any(|(own, other)| {
            own.zip(*other).is_some_and(|(own, other)| {
                let gap = own.1.abs_diff(other.1);
                !gap.is_multiple_of(gcd(own.0, other.0).unsigned_abs())
            })
        })
    }

    /// Whether no chain implies its dependences on a later iteration of `sink`.
    pub fn needs_carried(&self, sink: &Self) -> bool {
        self.later_write.is_none() && sink.earlier_write.is_none()
    }

    /// Whether `sink` follows it within an iteration, with no write of either's chain between them.
    pub fn needs_direct(&self, sink: &Self) -> bool {
        self.id < sink.id
            && self.later_write.is_none_or(|write| write >= sink.id)
            && sink.earlier_write.is_none_or(|write| write <= self.id)
    }
}

impl Model {
    /// The references to each variable that changes, leaving out any that repeats an earlier one of its statement.
    pub(crate) fn sites_by_variable(&self, finds_chains: bool) -> IndexMap<VarId, Vec<Site<'_>>> {
        let mut sites: IndexMap<VarId, Vec<Site>> = IndexMap::new();
        for (id, statement) in self.statements.iter_enumerated() {
            for (number, reference) in statement.references.iter().enumerate() {
                if self.varying.binary_search(&reference.place.var).is_ok()
                    && !statement.references[..number].contains(reference)
                {
                    sites
                        .entry(reference.place.var)
                        .or_default()
                        .push(Site::new(id, number, reference));
                }
            }
        }
        for own in sites.values_mut().filter(|_| finds_chains) {
            if own.iter().filter(|site| site.reference.writes).count() > FEW_WRITES {
                self.link_chains(own);
            }
        }
        sites
    }

    fn link_chains(&self, sites: &mut [Site]) {
        let exact = sites.iter_mut().filter(|site| site.reference.is_exact);
        let chains = exact.into_group_map_by(|site| {
            let (statement, reference) = (&self.statements[site.id], site.reference);
            (&statement.loops, statement.domain.pieces(), &reference.subscripts, &reference.guard)
        });
        for chain in chains.into_values() {
            let writes =
                chain.iter().filter(|site| site.reference.writes).map(|site| site.id).collect_vec();
            for site in chain {
                site.earlier_write =
                    writes[..writes.partition_point(|&id| id < site.id)].last().copied();
                site.later_write = writes.get(writes.partition_point(|&id| id <= site.id)).copied();
            }
        }
    }
}
