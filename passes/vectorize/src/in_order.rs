//! Vectors for a loop whose dependences all hold when a vector of iterations runs one statement at a time.
//!
//! `v[j] = v[j] + v[j + 1]` reads each cell before a later iteration overwrites it, and so does its vector form. The
//! same goes for a dependence that is at least a vector long.

use lxopt_ir::{Attrs, BinaryOp, Block, Expr, Loop, Range, Scalar, Stmt, attr};
use lxopt_poly::{Dependence, Model, vars};
use lxopt_sets::{Constraint, GaveUp, Set};

use crate::Site;
use crate::tile_shape::ascending;

impl Site<'_> {
    /// The loop in vectors. A position that its header loads gets a name first, so that the model takes it for a size.
    pub(crate) fn with_named_offsets(&mut self, stmt: &Stmt) -> Result<Option<Block>, GaveUp> {
        let Some(counted) = stmt.as_loop() else { return Ok(None) };
        let is_loaded_position = |bound: &&Expr| {
            matches!(bound, Expr::Load(_) | Expr::Cast(..))
                && bound.has_load()
                && !bound
                    .any(&|node| node.named_var().is_some_and(|var| !self.scope.is_constant(var)))
        };
        let Some(bound) =
            [&counted.range.start, &counted.range.end].into_iter().find(is_loaded_position)
        else {
            return self.checked_stream(stmt);
        };
        let (name, mut named) =
            (self.function.new_local("offset", Scalar::Index, None), stmt.clone());
        named.replace_expr(bound, &name.into());
        let definition = Stmt::define(name, bound.clone(), stmt.span);
        Ok(self.checked_stream(&named)?.map(|block| [vec![definition], block].concat()))
    }

    /// The test of the parameters under which vectors would break a dependence; `None` if they always might.
    pub(crate) fn hazard(
        &self,
        counted: &Loop,
        model: &Model,
        dependences: &[Dependence],
    ) -> Result<Option<Expr>, GaveUp> {
        // The arms of a test may become one statement, and a scatter reads each lane's subscripts only as it stores.
        let reads_as_it_stores = |stmt: &Stmt| {
            stmt.target()
                .is_some_and(|target| target.subscripts.iter().any(|own| own.mentions(target.var)))
        };
        if counted
            .body
            .iter()
            .any(|stmt| !stmt.kind.blocks().is_empty() || reads_as_it_stores(stmt))
        {
            return Ok(None);
        }
        let (lanes, mut when) = (self.lanes(&counted.body) as i64, Set::empty());
        for dependence in
            dependences.iter().filter(|own| own.carrier.is_some() && !model.follows_text(own))
        {
            let lead = dependence.lead(&|id| model.forward(id, 0));
            let near = dependence.relation.with(Constraint::lt(lead, lanes));
            if self.solver.is_empty(&near)? {
                continue;
            }
            let sets_distance = |own: &Constraint| {
                own.is_equality() && own.expr().vars().into_iter().any(vars::is_parameter)
            };
            if !dependence.is_exact || !near.constraints().iter().any(sets_distance) {
                return Ok(None);
            }
            let instances = vars::unknowns(near.vars());
            let range = self.solver.shadow(&near, &instances)?;
            when = when.union(&self.solver.gist(&range, &model.context)?.into());
        }
        Ok(Some(model.symbols.union_test(&when, &|_| unreachable!("only parameters are left"))))
    }

    /// The loop in vectors that follow one another as its iterations do, unless `hazard` holds.
    pub(crate) fn in_order(&mut self, stmt: &Stmt, counted: &Loop, hazard: Expr) -> Block {
        let (span, lanes, mut block) = (stmt.span, self.lanes(&counted.body) as i64, Vec::new());
        let (low, past) = ascending(counted);
        let [low, past] = [("start", low), ("end", past)]
            .map(|(name, bound)| self.named(name, bound, stmt, &mut block));
        let length = Expr::binary(BinaryOp::Max, past.clone() - low.clone(), 0.into());
        let mut whole = Expr::index(lanes) * Expr::binary(BinaryOp::FloorDiv, length, lanes.into());
        if hazard != Expr::bool(false) {
            whole = Expr::select(hazard, 0.into(), whole);
        }
        let whole = self.named("whole", whole, stmt, &mut block);
        let (vectors, rest, step) = match counted.descends() {
            true => (
                Range::inclusive(past.clone() - lanes, past.clone() - whole.clone()),
                Range::inclusive(past - whole - 1, low),
                -1,
            ),
            false => (
                Range::exclusive(low.clone(), low.clone() + whole.clone()),
                Range::exclusive(low + whole, past),
                1,
            ),
        };
        let body = self
            .widened(counted, counted.var.into(), lanes as usize, None)
            .block(&counted.body, None);
        block.push(Stmt {
            label: stmt.label.clone(),
            ..Stmt::for_loop(counted.var, vectors, step * lanes, body, span)
        });
        block.push(
            Stmt::for_loop(counted.var, rest, step, counted.body.clone(), span)
                .with_attrs(Attrs::flag(attr::KEEP)),
        );
        block
    }
}
