//! Lets a rank run several time steps of a stencil between messages, so that later passes can tile them in time.
//!
//! A cell that lies `d` halos inside its block needs no message for `d` sweeps. So of each round of steps, the
//! shrinking *core* of the block runs first, as one nest. The sweeps then run with their usual messages on what is left,
//! a rim that grows by one halo each time. No instance runs twice, and no message changes.

use itertools::{Itertools, iproduct};
use lxopt_ir::{Expr, Range, Stmt, StmtKind};
use lxopt_poly::{StmtId, vars};
use lxopt_sets::{Aff, Conj, Constraint};

use crate::builder::{Builder, Solved};
use crate::fission::children;
use crate::machine::AxisId;
use crate::nest::Nest;
use crate::step::{Action, Step};
use crate::syntax::min;
use crate::transfer::Transfer;

/// The time steps in a round. More would reuse the cache better in the core, but widen the rim.
pub(crate) const ROUND: i64 = 16;

/// The cells of a block that have already run: those at least `depth` inside it along each of `axes`.
pub(crate) struct Core {
    pub axes: Vec<AxisId>,
    pub depth: Expr,
}

impl Builder<'_> {
    /// Cuts the time loop `stmt`, which has become `step`, into rounds with a core, and says whether that was legal.
    pub fn run_cores_ahead(&mut self, stmt: &Stmt, nest: &Nest, step: &mut Step) -> Solved<bool> {
        let Action::Control(Stmt { kind: StmtKind::For(counted), .. }, arms) = &mut step.action
        else {
            return Ok(false);
        };
        let sweeps = &mut arms[0];
        let is_simple = counted.step.as_int() == Some(1)
            && stmt.as_loop().is_some_and(|own| own.body.len() == sweeps.len())
            && sweeps.iter().all(is_sweep)
            && sweeps.iter().any(|sweep| !sweep.fetches.is_empty())
            && nest.model.depth() > 0
            && nest.reductions.is_empty()
            && nest.rows.iter().map(|rows| rows.side()).all_equal();
        if !is_simple {
            return Ok(false);
        }
        let operands = self.operands(nest)?;
        let axes = operands.halos.iter().map(|own| self.homes[&own.0].mapping.axes[own.1]);
        let axes = axes.unique().collect_vec();
        if axes.is_empty() || operands.fetches.iter().any(|fetch| fetch.room.is_some()) {
            return Ok(false);
        }
        let halo = operands.halos.iter().map(|own| own.2.0.max(own.2.1)).max().unwrap_or(0);

        let (round, count, sweep_of) =
            (self.function.new_iterator("round"), sweeps.len() as i64, children(stmt, nest));
        let (first, time) = (self.parameter(&round.into()), Aff::from(vars::iterator(0)));
        let depth_at =
            |time: &Aff, sweep: usize| ((time - &first) * count + (sweep as i64 + 1)) * halo;
        let depth = |id: StmtId| depth_at(&time, sweep_of[id]);
        for (dependence, &axis, sign) in iproduct!(&nest.dependences, &axes, [1, -1]) {
            let row = |id| nest.row(id, axis);
            let stays_within =
                Constraint::le(dependence.lead(&row) * sign, dependence.lead(&depth));
            if !self.solver.implies(&dependence.relation, &stays_within)? {
                return Ok(false);
            }
        }
        let blocks = axes.iter().map(|&axis| {
            let me = self.machine.axes[axis].me.clone();
            (axis, self.parameter(&me.lo), self.parameter(&me.hi))
        });
        let blocks = blocks.collect_vec();
        let in_core = |id| {
            let inside = blocks.iter().flat_map(|(axis, lo, hi)| {
                let row = nest.row(id, *axis);
                [Constraint::ge(&row, lo + depth(id)), Constraint::le(&row, hi - depth(id))]
            });
            let during = [Constraint::ge(&time, &first), Constraint::lt(&time, &first + ROUND)];
            during.into_iter().chain(inside).collect::<Conj>()
        };
        let core = self.compute(nest, &operands, &in_core, &Default::default())?;
        let now = self.parameter(&counted.var.into());
        for (number, sweep) in sweeps.iter_mut().enumerate() {
            if let Action::Phase(phase) = &mut sweep.action {
                phase.core =
                    Some(Core { axes: axes.clone(), depth: self.expr(&depth_at(&now, number)) });
            }
        }
        let steps = Range::exclusive(
            round.into(),
            min(Expr::from(round) + ROUND, counted.range.past_end()),
        );
        let rounds = Stmt::for_loop(
            round,
            std::mem::replace(&mut counted.range, steps),
            ROUND,
            Vec::new(),
            stmt.span,
        );
        let rims = std::mem::replace(&mut step.action, Action::Run(Vec::new()));
        let inner = [Action::Run(core), rims].map(|action| crate::planner::step(stmt, action));
        step.action = Action::Control(rounds, vec![inner.into()]);
        Ok(true)
    }
}

/// Whether `step` runs on the owners of what it writes, and needs only halos.
fn is_sweep(step: &Step) -> bool {
    let Action::Phase(phase) = &step.action else { return false };
    phase.operands.write_backs.is_empty()
        && phase.nest.reductions.is_empty()
        && step.fetches.iter().flat_map(|fetch| &fetch.transfers).all(Transfer::is_in_place)
}
