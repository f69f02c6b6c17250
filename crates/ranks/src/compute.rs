//! The loops that one rank runs of a nest: the original ones, with bounds that stop at its own cells.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_codegen::Separation;
use lxopt_ir::{Block, Expr, Range, Stmt, attr};
use lxopt_poly::{Plan, StmtId, vars};
use lxopt_sets::{Aff, Conj};

use crate::builder::{Builder, Solved, restrict};
use crate::localize::leaf;
use crate::machine::{AxisId, Seat};
use crate::nest::Nest;
use crate::operands::Operands;
use crate::storage::Margin;
use crate::syntax::{equal, max, min};

/// How many copies of a statement may be made to clear the guards of statements that run on different cells.
const GROWTH: usize = 6;

/// The part of this rank's blocks that is to run; along the axes that it leaves out, all of the block.
type Window = IndexMap<AxisId, Seat>;

impl Builder<'_> {
    /// This rank's instances of `nest`, of those that satisfy `only`.
    pub fn compute(
        &mut self,
        nest: &Nest,
        operands: &Operands,
        only: &dyn Fn(StmtId) -> Conj,
        window: &Window,
    ) -> Solved<Block> {
        let axes = nest.rows.iter().flat_map(|rows| rows.picked().map(|own| own.1)).unique();
        let cyclic = axes.filter(|&axis| self.machine.axes[axis].is_cyclic()).collect_vec();
        let mut model = nest.model.clone();
        for (id, statement) in model.statements.iter_mut_enumerated() {
            let (rows, iterators) = (&nest.rows[id], nest.model.iterator_vars(id));
            statement.domain = restrict(&statement.domain, &only(id));
            for (_, axis, cell) in rows.picked().filter(|own| !cyclic.contains(&own.1)) {
                let seat = window.get(&axis).unwrap_or(&self.machine.axes[axis].me).clone();
                statement.domain = restrict(&statement.domain, &self.within(cell, &seat));
            }
            let iterator =
                |var| Expr::from(iterators[vars::depth_of(var).expect("rows name iterators")]);
            let cells =
                cyclic.iter().map(|&axis| Some(self.symbols.expr(rows.along(axis)?, &iterator)));
            statement.stmt.walk_mut(&mut |inner| drop(inner.attrs.remove(attr::ON)));
            operands.rename(id, &mut statement.stmt);
            statement.stmt = leaf(statement.stmt.clone(), cells);
        }
        let mut plan = Plan::original(&model);
        for &axis in cyclic.iter().rev() {
            if !has_own_loops(nest, axis)
                && keeps_no_order(nest)
                && nest.is_parallel_along(axis, &self.solver)?
            {
                for (tuple, rows) in plan.tuples.iter_mut().zip(&nest.rows) {
                    tuple.insert(0, rows.along(axis).cloned().unwrap_or_default().into());
                }
            }
        }
        let separation = Separation { everywhere: !nest.rows.iter().all_equal(), growth: GROWTH };
        let owners =
            cyclic.iter().map(|&axis| (axis, self.machine.axes[axis].me.coordinate.clone()));
        self.generate(model, &plan, &nest.scope, separation, &owners.collect_vec())
    }

    /// All of this rank's instances of `nest`.
    pub fn compute_all(&mut self, nest: &Nest, operands: &Operands) -> Solved<Block> {
        self.compute(nest, operands, &|_| Conj::universe(), &Window::new())
    }

    /// The instances that touch no halo, and then the others, if they may run in that order.
    pub fn interior_and_rim(
        &mut self,
        nest: &Nest,
        operands: &Operands,
    ) -> Solved<Option<[Block; 2]>> {
        let mut margins: IndexMap<AxisId, Margin> = IndexMap::new();
        for &(home, position, (below, above)) in &operands.halos {
            let widest = margins.entry(self.homes[&home].mapping.axes[position]).or_default();
            *widest = (widest.0.max(below), widest.1.max(above));
        }
        for &axis in margins.keys() {
            if !nest.is_parallel_along(axis, &self.solver)? {
                return Ok(None);
            }
        }
        if margins.is_empty()
            || !nest.reductions.is_empty()
            || nest.rows.iter().any(|rows| rows.uses_only(|_| false))
        {
            return Ok(None);
        }
        // The rim is two slabs for each axis, which span the interior of the axes before and all of those after.
        let (slab, mut rim) = (self.function.new_iterator("side"), Vec::new());
        let (mut inner, mut slabs) = (Window::new(), Window::new());
        for (number, (&axis, &(below, above))) in (0i64..).step_by(2).zip(&margins) {
            let me = self.machine.axes[axis].me.clone();
            let (lo, hi) = (me.lo.clone() + below, me.hi.clone() - above);
            let pick = |low: Expr, high: Expr, whole: &Expr, inside: &Expr| {
                let is = |side: i64| equal(slab.into(), side.into());
                let is_earlier = crate::syntax::lt(slab.into(), number.into());
                let rest = match margins.len() {
                    1 => high,
                    _ => Expr::select(
                        is(number + 1),
                        high,
                        Expr::select(is_earlier, whole.clone(), inside.clone()),
                    ),
                };
                Expr::select(is(number), low, rest)
            };
            let first = pick(me.lo.clone(), max(lo.clone(), hi.clone() + 1), &me.lo, &lo);
            let last = pick(min(me.hi.clone(), lo.clone() - 1), me.hi.clone(), &me.hi, &hi);
            let (first, last) =
                (self.constant("rim_lo", first, &mut rim), self.constant("rim_hi", last, &mut rim));
            slabs.insert(axis, Seat { lo: first, hi: last, ..me.clone() });
            inner.insert(axis, Seat { lo, hi, ..me });
        }
        let interior = self.compute(nest, operands, &|_| Conj::universe(), &inner)?;
        rim.extend(self.compute(nest, operands, &|_| Conj::universe(), &slabs)?);
        let sides = Range::exclusive(0.into(), (2 * margins.len() as i64).into());
        Ok(Some([interior, vec![Stmt::for_loop(slab, sides, 1, rim, self.span)]]))
    }
}

fn keeps_no_order(nest: &Nest) -> bool {
    nest.reductions.iter().all(|reduction| !reduction.is_ordered)
}

/// Whether the original loops step through the cells along `axis` one by one, so that they can step through slots.
fn has_own_loops(nest: &Nest, axis: AxisId) -> bool {
    let statements = &nest.model.statements;
    statements.iter_enumerated().all(|(id, statement)| {
        let row = nest.rows[id].along(axis).cloned().unwrap_or_else(Aff::default);
        let Some(depth) = row.vars().into_iter().filter_map(vars::depth_of).max() else {
            return true;
        };
        let (own, iterator) = (statement.loops[depth], vars::iterator(depth));
        let mut neighbours =
            statements.indices().filter(|&other| statements[other].loops.contains(&own));
        (row.coefficient(iterator) * nest.model.loops[own].step).abs() == 1
            && !row.involves_in_floor(iterator)
            && neighbours.all(|other| nest.rows[other].along(axis) == Some(&row))
    })
}
