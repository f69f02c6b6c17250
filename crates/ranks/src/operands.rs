//! Finds a local array for every reference of a nest, and what has to be fetched before it and sent back after it.
//!
//! References that pass values to each other, or overwrite each other's, form a group with one array. That is the
//! rank's own part if all of them stay within a constant distance of the cell where they run, and else a buffer.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{Access, Expr, Stmt, StmtKind, VarId};
use lxopt_poly::{Kind, Reference, StmtId, vars};
use lxopt_sets::{Aff, Conj, Constraint, Set};
use petgraph::unionfind::UnionFind;

use crate::builder::{Builder, Solved, restrict};
use crate::mapping::{End, stride_of};
use crate::nest::Nest;
use crate::storage::{Margin, Packing};
use crate::transfer::Transfer;

/// A distance that is not constant makes a halo only if it is at most this.
const WIDEST_VARYING_HALO: i64 = 8;

/// A reference, as its statement and its number there.
pub(crate) type Site = (StmtId, usize);

/// The remote elements that one local array needs.
#[derive(Clone, Debug)]
pub(crate) struct Fetch {
    /// The array that they are elements of.
    pub array: VarId,
    /// The buffer to declare first; none for a halo.
    pub room: Option<Room>,
    pub transfers: Vec<Transfer>,
    /// What the rank then copies from its other local arrays.
    pub borrowed: Vec<Transfer>,
}

impl Fetch {
    pub fn new(array: VarId, room: Option<Room>, transfers: Vec<Transfer>) -> Self {
        Self { array, room, transfers, borrowed: Vec::new() }
    }
}

/// A buffer for some elements of a home.
#[derive(Clone, Debug)]
pub(crate) struct Room {
    pub buffer: VarId,
    pub home: VarId,
    /// The elements that this rank may touch.
    pub needed: Set,
}

/// Where a nest finds its operands.
#[derive(Clone, Default)]
pub(crate) struct Operands {
    pub fetches: Vec<Fetch>,
    /// What was written away from its owner.
    pub write_backs: Vec<Transfer>,
    /// The halos that it uses: the home, the position of the axis, and the width.
    pub halos: Vec<(VarId, usize, Margin)>,
    /// The statements that fetch all of a distributed dimension, as its subscript is not affine, and the array.
    pub indirect: Vec<(StmtId, VarId)>,
    storage: IndexMap<(StmtId, Access), VarId>,
}

impl Operands {
    /// Lets a reference use `storage`.
    pub fn store(&mut self, nest: &Nest, site: Site, storage: VarId) {
        self.storage.insert((site.0, nest.reference(site).place.clone()), storage);
    }

    pub fn storage_of(&self, nest: &Nest, site: Site) -> Option<VarId> {
        self.storage.get(&(site.0, nest.reference(site).place.clone())).copied()
    }

    /// `stmt`, which is statement `id` of the nest, on its local arrays.
    pub fn rename(&self, id: StmtId, stmt: &mut Stmt) {
        stmt.walk_mut(&mut |inner| {
            if let StmtKind::Assign(assign) = &mut inner.kind {
                self.rename_place(id, &mut assign.target);
            }
            inner.kind.exprs_mut().into_iter().for_each(|expr| self.rename_loads(id, expr));
        });
    }

    fn rename_loads(&self, id: StmtId, expr: &mut Expr) {
        if let Expr::Load(place) = expr {
            self.rename_place(id, place);
        }
        expr.operands_mut().into_iter().for_each(|operand| self.rename_loads(id, operand));
    }

    fn rename_place(&self, id: StmtId, place: &mut Access) {
        place.var = self.storage.get(&(id, place.clone())).copied().unwrap_or(place.var);
    }
}

impl Builder<'_> {
    /// The operands of `nest`, which has no crossing dependence or runs as a pipeline.
    pub fn operands(&mut self, nest: &Nest) -> Solved<Operands> {
        self.operands_where(nest, |_| true)
    }

    /// The same, of the arrays that are `wanted`.
    pub fn operands_where(
        &mut self,
        nest: &Nest,
        wanted: impl Fn(VarId) -> bool,
    ) -> Solved<Operands> {
        let (mut operands, mut far) = (Operands::default(), Vec::<Vec<Site>>::new());
        let mut near: IndexMap<VarId, Vec<Site>> = IndexMap::new();
        for group in groups(nest).into_iter().filter(|own| wanted(nest.reference(own[0]).place.var))
        {
            let home = nest.homes[&nest.reference(group[0]).place.var];
            let margins: Vec<_> =
                group.iter().map(|&site| self.margins(nest, site)).try_collect()?;
            if let Some(margins) = margins.into_iter().collect::<Option<Vec<_>>>() {
                let used = margins.into_iter().flatten().filter(|own| own.1 != (0, 0));
                operands.halos.extend(used.map(|(position, margin)| (home, position, margin)));
                near.entry(home).or_default().extend(group);
            } else if let Some(like) =
                far.iter_mut().find(|own| self.share_buffer(nest, own, &group))
            {
                like.extend(group);
            } else {
                far.push(group);
            }
        }
        for (home, sites) in near {
            let remote: Vec<_> =
                sites.iter().map(|&site| self.is_remote(nest, site)).try_collect()?;
            if remote.contains(&true) {
                let moved = sites
                    .iter()
                    .zip(remote)
                    .filter_map(|(&site, is_remote)| is_remote.then_some(site));
                self.add_transfers(nest, &moved.collect_vec(), home, None, &mut operands)?;
            }
            sites.iter().for_each(|&site| operands.store(nest, site, home));
        }
        for sites in far {
            self.add_buffer(nest, &sites, &mut operands)?;
        }
        Ok(operands)
    }

    /// The transfer for what some references touch, from the owner to the rank where they run or back.
    fn add_transfers(
        &mut self,
        nest: &Nest,
        sites: &[Site],
        storage: VarId,
        room: Option<Room>,
        operands: &mut Operands,
    ) -> Solved<()> {
        let array = nest.reference(sites[0]).place.var;
        let mut lists = [Vec::new(), Vec::new()];
        for &site in sites {
            let own = nest.reference(site);
            // A write that may not happen sends back the old value, which therefore has to be there.
            let ends = [(End::From, own.writes), (End::To, !own.writes || !own.is_exact)];
            for (runner, _) in ends.into_iter().filter(|own| own.1) {
                let only = self.reading_old_values(nest, site)?;
                let transfer = self.transfer(nest, site, storage, runner, &only)?;
                self.merge(&mut lists[runner as usize], transfer)?;
            }
        }
        let [write_backs, transfers] = lists;
        operands.write_backs.extend(write_backs);
        operands.fetches.push(Fetch::new(array, room, transfers));
        Ok(())
    }

    /// The instances of a reference, without those that read what the nest has certainly written.
    fn reading_old_values(&self, nest: &Nest, site: Site) -> Solved<Set> {
        let (mut instances, statements) = (Set::universe(), &nest.model.statements);
        for own in nest.dependences.iter().filter(|own| (own.sink, own.sink_reference) == site) {
            let is_simple =
                !statements[own.source].is_compound() && !statements[own.sink].is_compound();
            if own.kind == Kind::Flow && own.is_exact && is_simple {
                let sinks = self
                    .project(&own.relation.clone().into(), |var| vars::depth_of(var).is_some())?;

                let sinks =
                    sinks.substitute(&|var| Some(vars::iterator(vars::sink_depth_of(var)?).into()));
                instances = self
                    .solver
                    .subtract(&instances.intersect(&statements[site.0].domain), &sinks)?;
            }
        }
        Ok(instances)
    }

    /// Adds `transfer` to `list`, joining it with one between the same arrays and sides.
    pub fn merge(&self, list: &mut Vec<Transfer>, transfer: Transfer) -> Solved<()> {
        match list.iter_mut().find(|own| own.is_like(&transfer)) {
            Some(like) => like.set = self.solver.coalesce(&like.set.union(&transfer.set))?,
            None => list.push(transfer),
        }
        Ok(())
    }

    /// The halo reads of the statement `id` in the instances that satisfy `only`.
    pub fn halo_reads(
        &mut self,
        nest: &Nest,
        id: StmtId,
        operands: &Operands,
        only: &Conj,
    ) -> Solved<Vec<Transfer>> {
        let mut transfers = Vec::new();
        for number in 0..nest.model.statements[id].references.len() {
            let storage = operands.storage_of(nest, (id, number));
            if let Some(home) = storage.filter(|var| self.homes.contains_key(var))
                && self.is_remote(nest, (id, number))?
            {
                transfers.push(self.transfer(
                    nest,
                    (id, number),
                    home,
                    End::To,
                    &only.clone().into(),
                )?);
            }
        }
        Ok(transfers)
    }

    /// The transfer between the owners and `storage` on the ranks that run a reference, which are the end `runner`.
    pub fn transfer(
        &mut self,
        nest: &Nest,
        site: Site,
        storage: VarId,
        runner: End,
        only: &Set,
    ) -> Solved<Transfer> {
        let home_var = nest.homes[&nest.reference(site).place.var];
        let (home, rows) = (&self.homes[&home_var], &nest.rows[site.0]);
        let touched = self.touched(nest, site, &restrict(only, &rows.as_end(runner)))?;
        let set = restrict(&touched, &home.mapping.as_end(runner.other()));
        let (mut arrays, mut sides) = ([home_var, storage], [home.mapping.side(), rows.side()]);
        if runner == End::From {
            arrays.reverse();
            sides.reverse();
        }
        Ok(Transfer {
            source: arrays[0],
            target: arrays[1],
            sides,
            set,
            held: Set::empty(),
            bounds: home.bounds.clone(),
        })
    }

    /// The elements that a reference may touch where `more` holds, with the other variables of `more`.
    pub fn touched(&self, nest: &Nest, site: Site, more: &Set) -> Solved<Set> {
        let bounds = &self.homes[&nest.homes[&nest.reference(site).place.var]].bounds;
        let all = elements(&nest.model.statements[site.0].domain, nest.reference(site));
        self.project(&restrict(&all, bounds).intersect(more), |var| vars::depth_of(var).is_some())
    }

    /// How far the owner of what a reference touches is from where it runs, along each axis, if that is near.
    fn margins(&self, nest: &Nest, site: Site) -> Solved<Option<Vec<(usize, Margin)>>> {
        let (own, rows) = (nest.reference(site), &nest.rows[site.0]);
        let Some(owner) = self.homes[&nest.homes[&own.place.var]].mapping.at(&own.subscripts)
        else {
            return Ok(None);
        };
        let instances = restrict(
            &nest.model.statements[site.0].domain,
            &own.guard.intersect(&nest.model.context),
        );
        let mut margins = Vec::new();
        for (position, axis, cell) in owner.picked() {
            let Some(distance) = rows.along(axis).map(|row| cell - row) else { return Ok(None) };
            let limit = match (self.machine.axes[axis].is_cyclic(), distance.as_constant()) {
                (true, _) => 0,
                (_, Some(_)) => i64::MAX,
                _ => WIDEST_VARYING_HALO,
            };
            match self.extremes(&instances, &distance)? {
                Some((least, most)) if -least <= limit && most <= limit => {
                    margins.push((position, ((-least).max(0), most.max(0))))
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(margins))
    }

    /// Whether a near reference reads what another rank may own, or writes what another holds.
    fn is_remote(&self, nest: &Nest, site: Site) -> Solved<bool> {
        let own = nest.reference(site);
        let has_copies =
            self.homes[&nest.homes[&own.place.var]].mapping.side() != nest.rows[site.0].side();
        let mut margins = self.margins(nest, site)?.into_iter().flatten();
        Ok(own.writes && has_copies || margins.any(|own| own.1 != (0, 0)))
    }

    /// Whether two groups only read, and elements so close together that one buffer serves both.
    fn share_buffer(&self, nest: &Nest, a: &[Site], b: &[Site]) -> bool {
        let (first, second) = (nest.reference(a[0]), nest.reference(b[0]));
        let is_close = |(a, b): (&Option<Aff>, &Option<Aff>)| match (a, b) {
            (Some(a), Some(b)) => (a - b).as_constant().is_some(),
            _ => a == b,
        };
        first.place.var == second.place.var
            && a.iter().chain(b).all(|&site| !nest.reference(site).writes)
            && first.subscripts.iter().zip(&second.subscripts).all(is_close)
            && self.buffer_packings(nest, a) == self.buffer_packings(nest, b)
    }

    /// The dimensions along which all of `sites` follow a cyclic axis in the same way, so a buffer needs only its slots.
    fn buffer_packings(&self, nest: &Nest, sites: &[Site]) -> Vec<Packing> {
        let of_site = |&site: &Site| {
            let subscripts = &nest.reference(site).subscripts;
            let cyclic =
                nest.rows[site.0].picked().filter(|own| self.machine.axes[own.1].is_cyclic());
            let packings = cyclic.filter_map(|(_, axis, row)| {
                subscripts.iter().enumerate().find_map(|(dimension, subscript)| {
                    let offset = row - subscript.as_ref()?;
                    let is_fixed = offset.vars().into_iter().all(vars::is_parameter);
                    let cell = offset + Aff::from(vars::subscript(dimension));
                    is_fixed.then_some(Packing { dimension, axis, cell })
                })
            });
            packings.unique_by(|own| stride_of(&own.cell, subscripts.len())).collect_vec()
        };
        sites.iter().map(of_site).all_equal_value().unwrap_or_default()
    }

    fn add_buffer(&mut self, nest: &Nest, sites: &[Site], operands: &mut Operands) -> Solved<()> {
        let array = nest.reference(sites[0]).place.var;
        let (home, mut needed) = (nest.homes[&array], Set::empty());
        let buffer = self.new_storage(array, "buffer", self.buffer_packings(nest, sites));
        for &site in sites {
            let (own, rows) = (nest.reference(site), &nest.rows[site.0]);
            let touched = self.touched(nest, site, &rows.as_end(End::To).into())?;
            needed = needed.union(&self.of_my_blocks(&touched, &rows.side(), End::To));
            operands.store(nest, site, buffer);
            if self.homes[&home].mapping.at(&own.subscripts).is_none() {
                operands.indirect.push((site.0, array));
            }
        }
        self.add_transfers(nest, sites, buffer, Some(Room { buffer, home, needed }), operands)
    }
}

/// The instances of `domain` together with the element that `reference` touches in each.
pub(crate) fn elements(domain: &Set, reference: &Reference) -> Set {
    let subscripts = reference.subscripts.iter().enumerate();
    let same = subscripts.filter_map(|(dimension, own)| {
        Some(Constraint::equal(vars::subscript(dimension), own.as_ref()?))
    });
    restrict(domain, &reference.guard.intersect(&same.collect()))
}

/// The references to shared arrays, grouped so that those in a group must use one local array.
fn groups(nest: &Nest) -> Vec<Vec<Site>> {
    let sites = nest.sites().collect_vec();
    // References that are spelled alike are renamed alike, so the first stands for all.
    let key = |site: Site| (site.0, &nest.reference(site).place);
    let first: IndexMap<_, _> =
        sites.iter().enumerate().rev().map(|(at, &site)| (key(site), at)).collect();
    let mut sets = UnionFind::new(sites.len());
    for own in nest
        .dependences
        .iter()
        .filter(|own| own.kind != Kind::Anti && nest.homes.contains_key(&own.var))
    {
        sets.union(
            first[&key((own.source, own.source_reference))],
            first[&key((own.sink, own.sink_reference))],
        );
    }
    let mut groups: IndexMap<usize, Vec<Site>> = IndexMap::new();
    for &site in &sites {
        groups.entry(sets.find(first[&key(site)])).or_default().push(site);
    }
    groups.into_values().collect()
}
