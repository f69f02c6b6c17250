//! Fetches leave the loops that do not change their elements. One that has to stay skips what earlier iterations brought.

use itertools::Itertools;
use lxopt_ir::{Loop, Stmt, StmtKind, VarId};
use lxopt_poly::{Model, Scope, Translator, vars};
use lxopt_sets::{Aff, Conj, Constraint, Extremum, Set, Var};

use crate::builder::{Builder, Solved, restrict};
use crate::operands::{Fetch, Room, elements};
use crate::step::Step;

/// A halo is not split along a more intricate set of writes, which would multiply its loops.
const MOST_WRITTEN_PIECES: usize = 2;
/// A buffer counts as thin along a dimension up to this extent.
const THIN: i64 = 8;

/// A loop or a block that every rank runs.
pub(crate) struct Around<'a> {
    pub stmt: &'a Stmt,
    pub scope: &'a Scope,
    /// The variables that it assigns or declares.
    pub changes: &'a [VarId],
}

/// Whether `array` has one home throughout `stmt`.
pub(crate) fn keeps_in_place(stmt: &Stmt, array: VarId) -> bool {
    !stmt.any(&|inner| matches!(inner.kind, StmtKind::Directive(_)))
        && !stmt.declared().contains(&array)
}

impl Builder<'_> {
    /// Takes what may be fetched or declared before a loop out of its `body`.
    pub fn hoist(&mut self, around: &Around, body: &mut [Step]) -> Solved<Vec<Fetch>> {
        let mut hoisted = Vec::new();
        for step in body.iter_mut() {
            for mut fetch in std::mem::take(&mut step.fetches) {
                self.start(step.span);
                let [rest, fixed] = self.split(&fetch, around)?;
                if let Some(earlier) =
                    fixed.map(|own| self.before_loop(own, around)).transpose()?.flatten()
                {
                    hoisted.push(earlier);
                    let Some(rest) = rest else { continue };
                    fetch = rest;
                }
                step.fetches.push(fetch);
            }
        }
        for at in 0..body.len() {
            for number in 0..body[at].fetches.len() {
                self.start(body[at].span);
                // If the solver gives up, the values merely go again.
                if let Ok(Some((fetch, room))) =
                    self.carried(around, body, at, &body[at].fetches[number])
                {
                    hoisted
                        .extend(room.map(|room| Fetch::new(fetch.array, Some(room), Vec::new())));
                    body[at].fetches[number] = fetch;
                }
            }
        }
        Ok(hoisted)
    }

    /// The part of a fetch that the loop may write, and the rest, such as a fixed boundary. A buffer stays in one piece.
    fn split(&mut self, fetch: &Fetch, around: &Around) -> Solved<[Option<Fetch>; 2]> {
        if !around.changes.contains(&fetch.array) {
            return Ok([None, Some(fetch.clone())]);
        }
        if !keeps_in_place(around.stmt, fetch.array) {
            return Ok([None, None]);
        }
        let written = self.written_by(around.stmt, around.scope, fetch.array)?;
        if let Some(room) = &fetch.room {
            let is_fixed = self.is_empty(&room.needed.intersect(&written))?;
            return Ok([None, is_fixed.then(|| fetch.clone())]);
        }
        if written.pieces().len() > MOST_WRITTEN_PIECES {
            return Ok([None, None]);
        }
        let (mut changing, mut fixed) = (fetch.clone(), fetch.clone());
        for (changing, fixed) in changing.transfers.iter_mut().zip(&mut fixed.transfers) {
            fixed.set = self.solver.coalesce(&self.solver.subtract(&fixed.set, &written)?)?;
            changing.set = self.solver.coalesce(&changing.set.intersect(&written))?;
        }
        Ok([Some(changing), Some(fixed)])
    }

    /// The elements of `array` that `stmt` may write.
    pub fn written_by(&mut self, stmt: &Stmt, scope: &Scope, array: VarId) -> Solved<Set> {
        let (mut model, mut written) =
            (Model::new(self.function, scope, std::slice::from_ref(stmt)), Set::empty());
        self.adopt(&mut model);
        for statement in &model.statements {
            let writes =
                statement.references.iter().filter(|own| own.writes && own.place.var == array);
            written = writes.fold(written, |all, own| all.union(&elements(&statement.domain, own)));
        }
        self.project(&written, |var| vars::depth_of(var).is_some())
    }

    /// One fetch that serves all iterations.
    fn before_loop(&mut self, mut fetch: Fetch, around: &Around) -> Solved<Option<Fetch>> {
        if let Some(room) = &fetch.room {
            let Some(room) = self.room_for_all(room, around)? else { return Ok(None) };
            fetch.room = Some(room);
        }
        for transfer in &mut fetch.transfers {
            match self.in_any_iteration(&transfer.set, around)? {
                Some(set) if !around.changes.contains(&transfer.source) => transfer.set = set,
                _ => return Ok(None),
            }
        }
        Ok(Some(fetch))
    }

    /// The union of `set` over the iterations, if nothing else in the loop changes it.
    fn in_any_iteration(&mut self, set: &Set, around: &Around) -> Solved<Option<Set>> {
        let iterations = around.stmt.as_loop().and_then(|counted| self.iterations(counted, around));
        let set = match iterations {
            Some((iterator, all)) => self.project(&set.intersect(&all), |var| var == iterator)?,
            None => set.clone(),
        };
        Ok((!self.depends_on(&set, around.changes)).then_some(set))
    }

    fn iterations(&mut self, counted: &Loop, around: &Around) -> Option<(Var, Set)> {
        let iterator = self.symbols.intern(&counted.var.into());
        let (function, symbols, varies) =
            (&*self.function, &mut self.symbols, &|var| around.changes.contains(&var));
        Some((
            iterator,
            Translator { function, symbols, iterators: &[], varies }
                .iterations(counted, iterator)?,
        ))
    }

    /// Room for what all iterations need, unless that would turn a few rows into a whole matrix.
    fn room_for_all(&mut self, room: &Room, around: &Around) -> Solved<Option<Room>> {
        if around.changes.contains(&room.home) || self.is_shifted_by(room.buffer, around.changes) {
            return Ok(None);
        }
        let Some(needed) = self.in_any_iteration(&room.needed, around)? else { return Ok(None) };
        let rank = self.homes[&room.home].ranges.len();
        let fits = self.thick_dimensions(&needed, rank)?
            <= self.thick_dimensions(&room.needed, rank)?.max(1);
        Ok(fits.then_some(Room { needed, ..*room }))
    }

    fn thick_dimensions(&self, set: &Set, rank: usize) -> Solved<usize> {
        let elements =
            self.project(set, |var| !vars::is_parameter(var) && vars::dimension_of(var).is_none())?;
        let other = |var| vars::dimension_of(var).map(|own| vars::time(own).into());
        let mut thick = Vec::new();
        for (piece, dimension) in elements.pieces().iter().cartesian_product(0..rank) {
            let apart = Aff::from(vars::subscript(dimension)) - Aff::from(vars::time(dimension));
            let most = self.solver.maximize(&piece.intersect(&piece.substitute(&other)), &apart)?;
            thick.extend(
                (!matches!(most, Extremum::Empty | Extremum::At(..THIN))).then_some(dimension),
            );
        }
        Ok(thick.into_iter().unique().count())
    }

    /// `fetch`, of the step `at`, without what is still there from earlier iterations, and the buffer that keeps that.
    fn carried(
        &mut self,
        around: &Around,
        body: &[Step],
        at: usize,
        fetch: &Fetch,
    ) -> Solved<Option<(Fetch, Option<Room>)>> {
        let Some(counted) =
            around.stmt.as_loop().filter(|_| keeps_in_place(around.stmt, fetch.array))
        else {
            return Ok(None);
        };
        let Some((iterator, iterations)) = self.iterations(counted, around) else {
            return Ok(None);
        };
        let others = around.changes.iter().copied().filter(|&var| var != counted.var).collect_vec();
        let mut written = Vec::new();
        for step in body {
            let is_changed = step.changes.contains(&fetch.array);
            let own = if is_changed {
                self.written_by(&step.origin, around.scope, fetch.array)?
            } else {
                Set::empty()
            };
            written.push(self.project(&own, |var| self.names_any(var, &others))?);
        }
        let (mut fetch, mut is_spared) = (fetch.clone(), false);
        for transfer in &mut fetch.transfers {
            for (from, step) in body.iter().enumerate() {
                let earlier = step.fetches.iter().flat_map(|own| &own.transfers);
                let earlier = earlier
                    .filter(|own| own.is_like(transfer) && !self.depends_on(&own.set, &others));
                for earlier in earlier.collect_vec() {
                    let brought = self.delivered(earlier)?.intersect(&iterations);
                    let held = self.still_valid(
                        &brought,
                        &written,
                        [from, at],
                        iterator,
                        counted.descends(),
                    )?;
                    is_spared |= self.spare(transfer, &held)?;
                }
            }
        }
        let (true, Some(room)) = (is_spared, fetch.room.take()) else {
            return Ok(is_spared.then_some((fetch, None)));
        };
        let room = self.room_for_all(&room, around)?;
        if room.is_none() {
            let name = self.function.name_of(fetch.array);
            let message = format!(
                "some of '{name}' is sent in several iterations, as keeping it would take too much memory"
            );
            self.remark(self.span, message);
        }
        Ok(room.map(|room| (fetch, Some(room))))
    }

    /// What the step `from` has `brought` in an earlier iteration, and none of the steps has `written` until the step `at`.
    fn still_valid(
        &self,
        brought: &Set,
        written: &[Set],
        [from, at]: [usize; 2],
        now: Var,
        descends: bool,
    ) -> Solved<Set> {
        let [then, meanwhile] = [0, 1].map(vars::sink_iterator);
        let during =
            |set: &Set, turn: Var| set.substitute(&|var| (var == now).then(|| turn.into()));
        let precedes =
            |a: Var, b: Var| if descends { Constraint::gt(a, b) } else { Constraint::lt(a, b) };
        let between = Conj::from_iter([precedes(then, meanwhile), precedes(meanwhile, now)]);
        let mut valid = restrict(&during(brought, then), &Conj::from_iter([precedes(then, now)]));
        for (step, own) in written.iter().enumerate() {
            let mut stale =
                vec![self.project(&restrict(&during(own, meanwhile), &between), |var| {
                    var == meanwhile
                })?];
            stale.extend((step >= from).then(|| during(own, then)));
            stale.extend((step < at).then(|| own.clone()));
            valid = stale.iter().try_fold(valid, |rest, own| self.solver.subtract(&rest, own))?;
        }
        self.project(&valid, |var| var == then)
    }
}
