//! The loops that one rank runs of a nest: the original ones, with bounds that stop at its own cells.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_codegen::Separation;
use lxopt_ir::{Block, Expr, Range, Stmt, attr};
use lxopt_poly::{Plan, StmtId, vars};
use lxopt_sets::Conj;

use crate::builder::{Builder, Solved, restrict};
use crate::localize::leaf;
use crate::machine::{AxisId, Seat};
use crate::nest::Nest;
use crate::operands::Operands;
use crate::step::Phase;
use crate::storage::Margin;
use crate::syntax::{equal, lt, max, min};

/// How many copies of a statement may be made to clear the guards of statements that run on different cells.
const GROWTH: usize = 6;

/// The part of this rank's blocks that is to run; along the axes that it leaves out, all of the block.
/// Along a cyclic axis it has to lie in one of the rank's pieces.
pub(crate) type Window = IndexMap<AxisId, Seat>;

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
        let cyclic = axes
            .filter(|&axis| self.machine.axes[axis].is_cyclic() && !window.contains_key(&axis))
            .collect_vec();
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

    /// This rank's instances of a phase: those that may run while its halos arrive if `overlaps`, and the others.
    pub fn compute_phase(&mut self, phase: &Phase, overlaps: bool) -> Solved<[Block; 2]> {
        let Phase { nest, operands, core } = phase;
        let whole = Window::new();
        let core = core.as_ref().map(|core| {
            self.inside(
                core.axes.iter().map(|&axis| (axis, (core.depth.clone(), core.depth.clone()))),
            )
        });
        let interior = if overlaps { self.interior(nest, operands)? } else { None };
        Ok(match &interior {
            Some(interior) => [
                self.between(phase, interior, core.as_ref())?,
                self.between(phase, &whole, Some(interior))?,
            ],
            None => [Vec::new(), self.between(phase, &whole, core.as_ref())?],
        })
    }

    /// The cells that touch no halo, if they may run before the others.
    fn interior(&self, nest: &Nest, operands: &Operands) -> Solved<Option<Window>> {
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
        let has_loops = nest.rows.iter().all(|rows| !rows.uses_only(|_| false));
        let may_split = !margins.is_empty() && nest.reductions.is_empty() && has_loops;
        Ok(may_split.then(|| {
            self.inside(margins.into_iter().map(|(axis, own)| (axis, (own.0.into(), own.1.into()))))
        }))
    }

    fn inside(&self, margins: impl IntoIterator<Item = (AxisId, (Expr, Expr))>) -> Window {
        let seat = |(axis, (below, above)): (AxisId, (Expr, Expr))| {
            let me = self.machine.axes[axis].me.clone();
            (axis, Seat { lo: me.lo + below, hi: me.hi - above, coordinate: me.coordinate })
        };
        margins.into_iter().map(seat).collect()
    }

    /// The instances in `outer` and not in `inner`. They are two slabs for each axis of that, which span `inner` along
    /// the axes before and `outer` along those after.
    fn between(&mut self, phase: &Phase, outer: &Window, inner: Option<&Window>) -> Solved<Block> {
        let all = &|_| Conj::universe();
        let Some(inner) = inner else {
            return self.compute(&phase.nest, &phase.operands, all, outer);
        };
        let (slab, mut body, mut slabs) =
            (self.function.new_iterator("side"), Vec::new(), outer.clone());
        for (number, (&axis, Seat { lo, hi, .. })) in (0i64..).step_by(2).zip(inner) {
            let around = outer.get(&axis).unwrap_or(&self.machine.axes[axis].me).clone();
            let pick = |low: Expr, high: Expr, whole: &Expr, inside: &Expr| {
                let is = |side: i64| equal(slab.into(), side.into());
                let others =
                    Expr::select(lt(slab.into(), number.into()), whole.clone(), inside.clone());
                let rest = if inner.len() == 1 {
                    high
                } else {
                    Expr::select(is(number + 1), high, others)
                };
                Expr::select(is(number), low, rest)
            };
            let first = pick(around.lo.clone(), max(lo.clone(), hi.clone() + 1), &around.lo, lo);
            let last =
                pick(min(around.hi.clone(), lo.clone() - 1), around.hi.clone(), &around.hi, hi);
            let (lo, hi) = (
                self.constant("rim_lo", first, &mut body),
                self.constant("rim_hi", last, &mut body),
            );
            slabs.insert(axis, Seat { lo, hi, ..around });
        }
        body.extend(self.compute(&phase.nest, &phase.operands, all, &slabs)?);
        let sides = Range::exclusive(0.into(), (2 * inner.len() as i64).into());
        Ok(vec![Stmt::for_loop(slab, sides, 1, body, self.span)])
    }
}

fn keeps_no_order(nest: &Nest) -> bool {
    nest.reductions.iter().all(|reduction| !reduction.is_ordered)
}

/// Whether the original loops step through the cells along `axis` one by one, so that they can step through slots.
fn has_own_loops(nest: &Nest, axis: AxisId) -> bool {
    let statements = &nest.model.statements;
    statements.iter_enumerated().all(|(id, statement)| {
        let row = nest.row(id, axis);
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
