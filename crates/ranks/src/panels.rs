//! Blocks a factorization by the pieces of its cyclic axis, as ScaLAPACK does.
//!
//! In elimination, step `k` sends column `k` to the columns after it. All the steps of one piece first run on the
//! columns up to the end of that piece, the *panel*. They then run together on the rest, after one message with the
//! same bytes as theirs, and that nest has reuse for later passes to exploit.

use itertools::Itertools;
use lxopt_ir::{Expr, Loop, Range, Stmt, StmtKind};
use lxopt_poly::{Kind, Region, StmtId, vars};
use lxopt_sets::{Aff, Conj, Constraint, Set};

use crate::builder::{Builder, Solved, restrict};
use crate::nest::Nest;
use crate::syntax::{le, lt, max, min};

/// Narrower panels gain nothing.
const NARROWEST: i64 = 4;
/// Marks the halves of a loop that is already cut.
pub(crate) const CUT: &str = "cut";

impl Builder<'_> {
    /// The loop `stmt` as a loop over panels, if nothing after a panel then needs a message of its own.
    pub fn in_panels(&mut self, stmt: &Stmt, nest: &Nest) -> Solved<Option<Stmt>> {
        let is_plain = !stmt.attrs.has(CUT)
            && nest.model.locals.is_empty()
            && nest.reductions.is_empty()
            && nest.model.depth() > 0;
        let counted = stmt.as_loop().filter(|own| is_plain && own.step.as_int() == Some(1));
        let side = nest.rows.iter().map(|rows| rows.side().0).all_equal_value();
        let (Some(counted), Ok(&[(id, true)])) = (counted, side.as_deref()) else {
            return Ok(None);
        };
        let axis = self.machine.axes[id].clone();
        let Some(width) = axis.piece.as_int().filter(|&width| width >= NARROWEST) else {
            return Ok(None);
        };

        let panel = self.function.new_iterator("panel");
        let first = self.parameter(&axis.spread.origin) + self.parameter(&panel.into()) * width;
        let row = |own: StmtId| nest.rows[own].along(id).cloned().unwrap_or_default();
        let (step, end) = (vars::iterator(0), &first + width);
        let during = Conj::from_iter([Constraint::ge(step, &first), Constraint::lt(step, &end)]);
        let after = |own| during.with(Constraint::ge(row(own), &end));
        let mut deferred = Vec::new();
        for (own, statement) in nest.model.statements.iter_enumerated() {
            let is_empty =
                self.solver.is_subset(&restrict(&statement.domain, &after(own)), &Set::empty())?;
            deferred.extend((!is_empty).then_some(own));
        }
        if deferred.is_empty() || !self.may_defer(nest, &row, &during, &end)? {
            return Ok(None);
        }
        let (start, end) = (self.expr(&first), self.expr(&end));
        let steps = Range::exclusive(
            max(counted.range.start.clone(), start),
            min(counted.range.past_end(), end.clone()),
        );
        let halves = [true, false].map(|is_panel| {
            let half = Loop { range: steps.clone(), ..counted.clone() };
            let mut half = Stmt::new(StmtKind::For(half), stmt.span);
            half.attrs.set_flag(CUT);
            let mut region = Region {
                function: self.function,
                scope: &nest.scope,
                body: vec![half],
                stands_alone: false,
            };
            nest.model.annotate(&mut region, &mut |own, inner| {
                let iterators = nest.model.iterator_vars(own);
                let iterator =
                    |var| Expr::from(iterators[vars::depth_of(var).expect("rows name iterators")]);
                let cell = self.symbols.expr(&row(own), &iterator);
                let test = if is_panel { lt(cell, end.clone()) } else { le(end.clone(), cell) };
                let body = (is_panel || deferred.contains(&own)).then(|| inner.clone());
                *inner = Stmt::branch(test, body.into_iter().collect(), Vec::new(), inner.span);
            });
            region.body.remove(0)
        });
        let pieces = [counted.range.start.clone(), counted.range.past_end() - 1]
            .map(|step| axis.piece_of(step));
        let [first, last] = pieces;
        Ok(Some(Stmt::for_loop(panel, Range::inclusive(first, last), 1, halves.into(), stmt.span)))
    }

    /// Whether the instances `during` a panel whose cells lie from its `end` on can wait for it, and then run at once.
    fn may_defer(
        &self,
        nest: &Nest,
        row: &impl Fn(StmtId) -> Aff,
        during: &Conj,
        end: &Aff,
    ) -> Solved<bool> {
        let after = |id| during.with(Constraint::ge(row(id), end));
        for dependence in &nest.dependences {
            let pairs = dependence
                .relation
                .intersect(&after(dependence.source))
                .intersect(&during.substitute(&vars::to_sink));
            let claim = match dependence.kind {
                Kind::Anti => Constraint::ge(row(dependence.sink).substitute(&vars::to_sink), end),
                _ => Constraint::zero(dependence.lead(row)),
            };
            if !self.solver.implies(&pairs, &claim)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
