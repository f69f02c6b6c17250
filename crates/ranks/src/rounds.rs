//! Wavefronts along a cyclic axis.
//!
//! In one *round* each rank has one piece, and those lie like blocks. So each round copies its pieces into arrays with
//! a halo, runs the pipeline for blocks there, and copies back. What crosses from one round to the next goes between
//! them, so the last rank never waits for the first within a pipeline.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{Range, Stmt, VarId};
use lxopt_sets::{Aff, Conj, Constraint, Set};

use crate::builder::{Builder, Solved, hull, restrict};
use crate::machine::AxisId;
use crate::mapping::Mapping;
use crate::nest::Nest;
use crate::pipeline::Wavefront;
use crate::planner::{step, whole};
use crate::step::{Action, Step};
use crate::storage::Margin;
use crate::syntax::div;

impl Builder<'_> {
    /// The loop over the rounds of `nest`, if all that it writes is read within a constant distance.
    pub fn rounds(
        &mut self,
        stmt: &Stmt,
        nest: &Nest,
        wavefront: &Wavefront,
    ) -> Solved<Option<Step>> {
        let Some((arrays, (below, above))) = self.near_arrays(nest, wavefront.axis) else {
            return Ok(None);
        };
        let (cyclic, round) =
            (self.machine.axes[wavefront.axis].clone(), self.function.new_iterator("round"));
        let mut head = Vec::new();
        let start = cyclic.spread.origin.clone() + cyclic.period() * round.into();
        let start = self.constant("round_start", start, &mut head);
        let end = self.constant("round_end", start.clone() + cyclic.period(), &mut head);
        let reach = Range::inclusive(start.clone() - below, end.clone() + (above - 1));
        let axis = self.machine.blocks_of_round(
            self.function,
            wavefront.axis,
            start.clone(),
            reach,
            &mut head,
        );
        let (start, end) = (self.parameter(&start), self.parameter(&end));
        let inside = |cell: &Aff| {
            Conj::from_iter([Constraint::ge(cell, &start), Constraint::lt(cell, &end)])
        };
        let on_blocks = |mapping: &Mapping| {
            let axes =
                mapping.axes.iter().map(|&own| if own == wavefront.axis { axis } else { own });
            Mapping { axes: axes.collect(), ..mapping.clone() }
        };

        let mut own = nest.clone();
        for (id, statement) in own.model.statements.iter_mut_enumerated() {
            statement.domain = restrict(&statement.domain, &inside(&nest.row(id, wavefront.axis)));
            own.rows[id] = on_blocks(&nest.rows[id]);
        }
        for array in &arrays {
            let home = self.homes[&nest.homes[array]].clone();
            own.homes[array] = self.new_home(*array, home.ranges, on_blocks(&home.mapping));
        }
        let mut operands = self.operands(&own)?;
        if !operands.write_backs.is_empty() {
            return Ok(None);
        }
        self.widen_halos(&operands);
        let body = self.pipeline(&own, &Wavefront { axis, ..wavefront.clone() }, &mut operands)?;

        let (mut arriving, mut tail) = (Vec::new(), Vec::new());
        for &array in &arrays {
            let ends =
                [nest.homes[&array], own.homes[&array]].map(|var| (var, self.homes[&var].clone()));
            let [dealt, blocks] = ends.each_ref().map(|(var, home)| (*var, &home.mapping));
            let (bounds, cell) = (&ends[0].1.bounds, blocks.1.along(axis).expect("it is near"));
            let [touched, written] = self.footprint(&own, array)?;
            let copy_in = whole([dealt, blocks], bounds).among(&touched);
            head.extend(self.declare_home(blocks.0, false));
            head.extend(self.copy_locally(&copy_in.within(&inside(cell)))?);
            arriving.push(copy_in.among(&self.solver.subtract(&touched, &inside(cell).into())?));
            tail.extend(self.copy_locally(&whole([blocks, dealt], bounds).among(&written))?);
        }
        head.extend(self.exchange(&arriving, Vec::new())?);
        let work =
            Step { fetches: operands.fetches, ..step(stmt, Action::Run([body, tail].concat())) };

        let cells = nest
            .model
            .statements
            .iter_enumerated()
            .map(|(id, own)| self.range(&own.domain, &nest.row(id, wavefront.axis)));
        let cells = hull(&cells.try_collect::<_, Vec<_>, _>()?);
        let mut ends = [cells.start, cells.end]
            .map(|cell| div(cell - cyclic.spread.origin.clone(), cyclic.period()));
        if wavefront.sign < 0 {
            ends.reverse();
        }
        let [first, last] = ends;
        let rounds = Stmt::for_loop(
            round,
            Range::inclusive(first, last),
            wavefront.sign,
            Vec::new(),
            stmt.span,
        );
        Ok(Some(step(
            stmt,
            Action::Control(rounds, vec![vec![step(stmt, Action::Run(head)), work]]),
        )))
    }

    /// The arrays that `nest` touches only a constant distance along `axis` from where it runs, and the greatest distances.
    fn near_arrays(&self, nest: &Nest, axis: AxisId) -> Option<(Vec<VarId>, Margin)> {
        let mut distances = IndexMap::<VarId, Vec<Option<i64>>>::new();
        for site in nest.sites() {
            let own = nest.reference(site);
            let owner = self.homes[&nest.homes[&own.place.var]].mapping.at(&own.subscripts);
            let distance =
                owner.and_then(|owner| (owner.along(axis)? - nest.row(site.0, axis)).as_constant());
            distances.entry(own.place.var).or_default().push(distance);
        }
        let (near, far): (Vec<_>, Vec<_>) =
            distances.into_iter().partition(|own| !own.1.contains(&None));
        let all = near.iter().flat_map(|own| own.1.iter().flatten());
        let margin = all.fold((0, 0), |(below, above), &own| (below.max(-own), above.max(own)));
        let is_fixed = far.iter().all(|own| !nest.model.varying.contains(&own.0));
        is_fixed.then(|| (near.into_iter().map(|own| own.0).collect(), margin))
    }

    /// The elements of `array` that `nest` may touch, and those that it may write.
    fn footprint(&self, nest: &Nest, array: VarId) -> Solved<[Set; 2]> {
        let (mut touched, mut written) = (Set::empty(), Set::empty());
        for site in nest.sites().filter(|&site| nest.reference(site).place.var == array) {
            let own = self.touched(nest, site, &Set::universe())?;
            touched = touched.union(&own);
            if nest.reference(site).writes {
                written = written.union(&own);
            }
        }
        Ok([self.solver.coalesce(&touched)?, self.solver.coalesce(&written)?])
    }
}
