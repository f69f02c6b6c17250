//! Builds a legal plan level by level, from the rows that each statement would like.
//!
//! Statements in one loop body take the first row that is independent and legal. Statements at different depths share
//! a space row if that carries no dependence; otherwise they are sequenced, or keep the original loop around them. The
//! next row of the original order is always legal, so there is always a way on.

use index_vec::IndexVec;
use itertools::Itertools;
use lxopt_access_matrix::{AccessMatrix, is_independent, is_open, linear_part, row_of};
use lxopt_ir::attr;
use lxopt_placement::Layout;
use lxopt_poly::{Dependence, Model, Plan, Row, StmtId, Unordered, vars};
use lxopt_sets::{Aff, Extremum, GaveUp, Solver};

use crate::{Decision, Mapping, Verdict};

/// What is to be planned.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    /// The statements.
    pub model: &'a Model,
    /// Where their data is.
    pub layout: &'a Layout,
    /// All their dependences.
    pub dependences: &'a [Dependence],
    /// The access matrix of each loop body.
    pub matrices: &'a [AccessMatrix],
}

/// The rows that one statement would like.
#[derive(Clone, Debug, Default)]
pub struct Wish {
    /// Its space rows, which are to stand as far out as they can.
    pub space: Vec<Aff>,
    /// Its other rows, the best first.
    pub rows: Vec<Aff>,
    /// What to add to each iterator that pads those; missing entries are zero.
    pub displacement: Vec<i64>,
    /// Whether a row's constant may change if that makes it legal.
    pub may_shift: bool,
}

impl<'a> Problem<'a> {
    /// A statement's access matrix, if it is in a loop.
    pub fn matrix(&self, id: StmtId) -> Option<&'a AccessMatrix> {
        self.matrices.iter().find(|matrix| matrix.statements.contains(&id))
    }

    /// The legal plan that comes nearest to the wishes; `None` if it fails the legality check.
    pub fn order(
        self,
        wishes: &IndexVec<StmtId, Wish>,
        solver: &Solver,
    ) -> Result<Option<Mapping>, GaveUp> {
        let Self { model, layout, dependences, .. } = self;
        let tuples = wishes.iter_enumerated().map(|(id, wish)| Tuple::new(model, id, wish));
        let mut builder =
            Builder { model, wishes, solver, tuples: tuples.collect(), decisions: Vec::new() };
        let all = model.statements.indices().collect_vec();
        builder.order(&all, Unordered::new(dependences), 0)?;
        let plan = Plan { tuples: builder.tuples.into_iter().map(|own| own.rows).collect() };
        let space = |(id, wish): (StmtId, &Wish)| {
            if !is_open(model, layout, id) {
                return wish.space.clone();
            }
            layout.statements[id].iterators.iter().take(wish.space.len()).cloned().collect()
        };
        let space: IndexVec<_, _> = wishes.iter_enumerated().map(space).collect();
        let rows = plan.tuples.iter().flatten().map(|row| &row.value);
        if rows.chain(space.iter().flatten()).any(Aff::overflowed) {
            return Err(GaveUp::TooLarge);
        }
        let is_legal = plan.check(dependences, solver)?.is_none();
        Ok(is_legal.then_some(Mapping { plan, space, decisions: builder.decisions }))
    }
}

/// One statement's part of the plan so far.
struct Tuple {
    rows: Vec<Row>,
    /// The linear parts of those rows that are independent.
    basis: Vec<Vec<i64>>,
    /// The rows still on offer, the best first.
    offers: Vec<Offer>,
}

#[derive(Clone)]
struct Offer {
    value: Aff,
    linear: Vec<i64>,
    is_padding: bool,
}

impl Tuple {
    fn new(model: &Model, id: StmtId, wish: &Wish) -> Self {
        let depth = model.statements[id].depth();
        let displaced = |own| {
            let shift = wish.displacement.get(own).copied().unwrap_or(0);
            let iterator = vars::iterator(own);
            model.forward(id, own).replace(iterator, &(Aff::from(iterator) + shift))
        };
        let wanted = wish.space.iter().chain(&wish.rows).map(|row| (row.clone(), false));
        let offers = wanted
            .chain((0..depth).map(|own| (displaced(own), true)))
            .filter_map(|(value, is_padding)| {
                Some(Offer { linear: linear_part(&value, depth)?, value, is_padding })
            })
            .filter(|offer| offer.linear.iter().any(|&own| own != 0))
            .unique_by(|offer| offer.linear.clone());
        Self { rows: Vec::new(), basis: Vec::new(), offers: offers.collect() }
    }
}

/// A row for each statement of a group.
type Rows = Vec<(StmtId, Aff)>;

fn lookup(rows: &Rows) -> impl Fn(StmtId) -> Aff {
    |id| rows[id.index() - rows[0].0.index()].1.clone()
}

/// Its groups are runs of neighbouring statements whose tuples so far have one length.
struct Builder<'a> {
    model: &'a Model,
    wishes: &'a IndexVec<StmtId, Wish>,
    solver: &'a Solver,
    tuples: IndexVec<StmtId, Tuple>,
    decisions: Vec<Decision>,
}

impl Builder<'_> {
    /// Completes the tuples of a group, which has shared its first `axis` space rows.
    fn order(
        &mut self,
        group: &[StmtId],
        mut unordered: Unordered,
        mut axis: usize,
    ) -> Result<(), GaveUp> {
        let is_one_body = group.iter().map(|&id| &self.model.statements[id].loops).all_equal();
        // Statements with no offers left have full rank. The original order breaks the ties among them.
        while group.iter().any(|&id| !self.tuples[id].offers.is_empty()) {
            let mut found = if is_one_body {
                self.offered(group, 0, &unordered)?
            } else {
                self.parallel_space(group, axis, &unordered)?.inspect(|_| axis += 1)
            };
            if found.is_none() {
                let original = self.original(group, &unordered)?;
                let is_wanted = original.as_ref().is_some_and(|rows| self.is_first_offer(rows));
                let parts = self.parts(group, is_one_body, original.is_some(), &unordered);
                if parts.len() > 1 && !is_wanted {
                    return self.sequence(&parts, &unordered, axis);
                }
                let most = group.iter().map(|&id| self.tuples[id].offers.len()).max();
                for rank in (1..most.unwrap_or(0)).filter(|_| is_one_body) {
                    found = self.offered(group, rank, &unordered)?;
                    if found.is_some() {
                        break;
                    }
                }
                let verdict = if is_one_body { Verdict::Padding } else { Verdict::Shared };
                found = found.or(original.map(|rows| (rows, verdict)));
            }
            let (rows, verdict) = found.expect("statements that share no next loop can be parted");
            let is_parallel = self.stays_parallel(&rows, &unordered)?;
            unordered = unordered.after(&lookup(&rows), self.solver)?;
            self.push(rows, verdict, is_parallel)?;
        }
        Ok(())
    }

    /// Each statement's offer of this rank, or its last, if together they are legal.
    fn offered(
        &mut self,
        group: &[StmtId],
        rank: usize,
        unordered: &Unordered,
    ) -> Result<Option<(Rows, Verdict)>, GaveUp> {
        let offer = |id: StmtId| self.tuples[id].offers.iter().take(rank + 1).next_back();
        let rows = |value: &dyn Fn(&Offer) -> Aff| -> Rows {
            group.iter().map(|&id| (id, offer(id).map(value).unwrap_or_default())).collect()
        };
        let exact = rows(&|offer| offer.value.clone());
        let Some((dependence, _)) = unordered.reversed_by(&lookup(&exact), self.solver)? else {
            let is_padding = group.iter().filter_map(|&id| offer(id)).all(|own| own.is_padding);
            return Ok(Some((exact, if is_padding { Verdict::Padding } else { Verdict::Kept })));
        };
        if group.iter().all(|&id| self.wishes[id].may_shift) {
            let plain = rows(&|offer| row_of(&offer.linear) + offer.value.constant_term());
            if let Some(shifted) = self.shifted(plain, unordered)? {
                return Ok(Some((shifted, Verdict::Shifted(dependence.clone()))));
            }
        }
        self.record(exact, Verdict::Reverses(dependence.clone()));
        Ok(None)
    }

    /// Delays statements by the least constants that make `rows` legal: longest paths, by Bellman and Ford.
    fn shifted(&self, mut rows: Rows, unordered: &Unordered) -> Result<Option<Rows>, GaveUp> {
        let first = rows[0].0.index();
        let mut edges = Vec::new();
        for (dependence, pairs) in &unordered.pairs {
            match self.solver.minimize(pairs, &dependence.lead(&lookup(&rows)))? {
                Extremum::At(least) => edges.push((
                    dependence.source.index() - first,
                    dependence.sink.index() - first,
                    least,
                )),
                Extremum::Unbounded => return Ok(None),
                Extremum::Empty => {}
            }
        }
        let mut delays = vec![0_i64; rows.len()];
        for _ in 0..rows.len() {
            let before = delays.clone();
            for &(source, sink, least) in &edges {
                delays[sink] = delays[sink].max(delays[source].saturating_sub(least));
            }
            if delays == before {
                rows.iter_mut().zip(delays).for_each(|(row, delay)| row.1 += Aff::from(delay));
                return Ok(Some(rows));
            }
        }
        Ok(None)
    }

    /// The space rows of one axis, if the statements are in one nest and no dependence crosses processors.
    fn parallel_space(
        &mut self,
        group: &[StmtId],
        axis: usize,
        unordered: &Unordered,
    ) -> Result<Option<(Rows, Verdict)>, GaveUp> {
        let row = |&id: &StmtId| {
            let row = self.wishes[id].space.get(axis)?;
            linear_part(row, self.model.statements[id].depth()).map(|_| (id, row.clone()))
        };
        let Some(rows) = group.iter().map(row).collect::<Option<Rows>>() else { return Ok(None) };
        let is_one_nest = self.model.common_depth(group[0], group[group.len() - 1]) > 0;
        if !is_one_nest || !self.adds_rank(&rows)? {
            return Ok(None);
        }
        let verdict = if let Some(own) = unordered.reversed_by(&lookup(&rows), self.solver)? {
            Verdict::Reverses(own.0.clone())
        } else if let Some(own) = unordered.carried_by(&lookup(&rows), self.solver)? {
            Verdict::Carries(own.0.clone())
        } else {
            return Ok(Some((rows, Verdict::Kept)));
        };
        // A loop that is already the space row stays in place whatever it carries.
        if self.original(group, unordered)?.as_ref() != Some(&rows) {
            self.record(rows, verdict);
        }
        Ok(None)
    }

    /// The outermost loop around the whole group that the rows so far have not made redundant.
    fn original(&self, group: &[StmtId], unordered: &Unordered) -> Result<Option<Rows>, GaveUp> {
        for depth in 0..self.model.common_depth(group[0], group[group.len() - 1]) {
            let rows = group.iter().map(|&id| (id, self.model.forward(id, depth))).collect();
            if self.adds_rank(&rows)?
                || unordered.carried_by(&lookup(&rows), self.solver)?.is_some()
            {
                return Ok(Some(rows));
            }
        }
        Ok(None)
    }

    fn is_first_offer(&self, rows: &Rows) -> bool {
        rows.iter().all(|(id, row)| {
            self.tuples[*id].offers.first().is_none_or(|offer| row_of(&offer.linear) == *row)
        })
    }

    /// The group, cut between statements that want different rows wherever no dependence leads back across the cut.
    /// Deeper nests stay whole for now. While statements share a loop, those that share one of its `var`s
    /// stay together, or it would become an array.
    fn parts<'g>(
        &self,
        group: &'g [StmtId],
        is_one_body: bool,
        share_a_loop: bool,
        unordered: &Unordered,
    ) -> Vec<&'g [StmtId]> {
        let statements = &self.model.statements;
        let depth = self.model.common_depth(group[0], group[group.len() - 1]);
        let first_offer = |id: StmtId| self.tuples[id].offers.first().map(|offer| &offer.linear);
        let stay_together = |&before: &StmtId, &after: &StmtId| {
            let is_alike = if is_one_body {
                first_offer(before) == first_offer(after)
            } else {
                statements[before].loops == statements[after].loops
                    || self.model.common_depth(before, after) > depth
            };
            let binds = |own: &Dependence| {
                let is_private =
                    statements[own.sink].references[own.sink_reference].private_depth > 0;
                let crosses = (own.source < after) != (own.sink < after);
                crosses && (own.sink < after || is_private && share_a_loop)
            };
            is_alike || unordered.pairs.iter().any(|own| binds(own.0))
        };
        group.chunk_by(stay_together).collect()
    }

    fn sequence(
        &mut self,
        parts: &[&[StmtId]],
        unordered: &Unordered,
        axis: usize,
    ) -> Result<(), GaveUp> {
        let numbered = parts.iter().zip(0_i64..);
        let rows = numbered.flat_map(|(part, at)| part.iter().map(move |&id| (id, at.into())));
        self.push(rows.collect(), Verdict::Sequence, false)?;
        for part in parts {
            let is_inside =
                |own: &Dependence| part.contains(&own.source) && part.contains(&own.sink);
            self.order(part, unordered.filtered(is_inside), axis)?;
        }
        Ok(())
    }

    /// Whether the rows scan a loop that was marked parallel, and still may be.
    fn stays_parallel(&self, rows: &Rows, unordered: &Unordered) -> Result<bool, GaveUp> {
        let was_marked = |(id, row): &(StmtId, Aff)| {
            let loops = &self.model.statements[*id].loops;
            let depths = row.vars().into_iter().filter_map(vars::depth_of);
            depths
                .exactly_one()
                .is_ok_and(|at| self.model.loops[loops[at]].attrs.has(attr::PARALLEL))
        };
        Ok(rows.iter().all(was_marked)
            && unordered.carried_by(&lookup(rows), self.solver)?.is_none())
    }

    fn adds_rank(&self, rows: &Rows) -> Result<bool, GaveUp> {
        for (id, row) in rows {
            if self.new_direction(*id, row)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The linear part of `row`, if it is independent of the statement's rows so far.
    fn new_direction(&self, id: StmtId, row: &Aff) -> Result<Option<Vec<i64>>, GaveUp> {
        let linear = linear_part(row, self.model.statements[id].depth()).ok_or(GaveUp::TooLarge)?;
        Ok(is_independent(&linear, &self.tuples[id].basis)?.then_some(linear))
    }

    /// Appends the rows, and drops the offers that they make dependent.
    fn push(&mut self, rows: Rows, verdict: Verdict, is_parallel: bool) -> Result<(), GaveUp> {
        self.record(rows.clone(), verdict);
        let (level, mut dropped) = (self.tuples[rows[0].0].rows.len(), Vec::new());
        for (id, value) in rows {
            let direction = self.new_direction(id, &value)?;
            let tuple = &mut self.tuples[id];
            let mut row = Row::from(value);
            if is_parallel {
                row.attrs.set_flag(attr::PARALLEL);
            }
            tuple.rows.push(row);
            let Some(direction) = direction else { continue };
            tuple.basis.push(direction.clone());
            for offer in std::mem::take(&mut tuple.offers) {
                if is_independent(&offer.linear, &tuple.basis)? {
                    tuple.offers.push(offer);
                } else if !offer.is_padding && offer.linear != direction {
                    dropped.push((id, row_of(&offer.linear)));
                }
            }
        }
        for row in dropped.iter().map(|own| &own.1).unique() {
            let row = dropped.iter().filter(|own| own.1 == *row).cloned().collect();
            self.decisions.push(Decision { level, row, verdict: Verdict::Dependent });
        }
        Ok(())
    }

    fn record(&mut self, row: Rows, verdict: Verdict) {
        let level = self.tuples[row[0].0].rows.len();
        self.decisions.push(Decision { level, row, verdict });
    }
}
