//! Runs a loop over pixels and the short loop over their channels as one stream.
//!
//! In `for x { for c in 0..3 { B[x, c] = A[x - 1, c] + A[x + 1, c]; } }` the two loops walk memory in order. Three
//! vectors of 8 lanes then cover 8 pixels, and start at `[x, 0]`, `[x + 2, 2]` and `[x + 5, 1]`.

use lxopt_ir::{Access, Attrs, BinaryOp, Block, Expr, Loop, Range, Stmt, StmtKind, attr, declares};
use lxopt_poly::tidy;
use lxopt_sets::GaveUp;

use crate::Site;
use crate::survey::{places, stride};

impl Site<'_> {
    /// The two loops in vectors, if `stmt` holds just a loop over whole rows that are shorter than a vector.
    pub(crate) fn channels(&mut self, stmt: &Stmt) -> Result<Option<Block>, GaveUp> {
        let Some((pixels, channels, count)) = shape(stmt) else { return Ok(None) };
        let lanes = self.lanes(&channels.body) as i64;
        let Some(flat) = self
            .flattened(pixels, channels, count)
            .filter(|flat| count < lanes && self.refusal(flat).is_none())
        else {
            return Ok(None);
        };
        let model = self.model(stmt);
        if model.depth() < 2
            || model.dependences(&self.solver)?.iter().any(|own| own.carrier.is_some())
        {
            return Ok(None);
        }
        let [outer, inner] = [pixels, channels].map(|own| self.function.name_of(own.var));
        self.context.remark(
            stmt.span,
            format!("'{outer}' and '{inner}' run together in {lanes} vector lanes"),
        );
        let mut block = Vec::new();
        let [start, end] =
            [("start", pixels.range.start.clone()), ("end", pixels.range.past_end())]
                .map(|(name, bound)| self.named(name, bound, stmt, &mut block));
        let mut body = Vec::new();
        for first in (0..count).map(|vector| vector * lanes) {
            let mut part = flat.clone();
            let pixel = Expr::from(pixels.var) + first / count;
            part.body
                .iter_mut()
                .for_each(|own| own.substitute(&|var| (var == pixels.var).then(|| pixel.clone())));
            body.extend(
                self.widened(&part, (first % count).into(), lanes as usize, None)
                    .block(&part.body, None),
            );
        }
        let whole = Range::inclusive(start.clone(), end.clone() - lanes);
        block.push(
            Stmt::for_loop(pixels.var, whole, lanes, body, stmt.span)
                .with_attrs(stmt.attrs.clone()),
        );
        let left = Expr::binary(BinaryOp::Mod, end.clone() - start.clone(), lanes.into());
        let rest = Expr::binary(BinaryOp::Max, start, tidy(end.clone() - left, self.function));
        block.push(
            Stmt::for_loop(
                pixels.var,
                Range::exclusive(rest, end),
                1,
                pixels.body.clone(),
                stmt.span,
            )
            .with_attrs(Attrs::flag(attr::KEEP)),
        );
        Ok(Some(block))
    }

    /// The inner loop for an iterator that may count on into later pixels; `None` unless every store then runs on too.
    fn flattened(&self, pixels: &Loop, channels: &Loop, count: i64) -> Option<Loop> {
        let is_local = |var| declares(&channels.body, var);
        let runs_on = |place: &Access| {
            let [outer @ .., pixel, channel] = place.subscripts.as_slice() else { return false };
            let is_still = |own, var| stride(own, var, &is_local) == Some(0);
            self.function.short_row(place.var) == Some(count)
                && *channel == channels.var.into()
                && stride(pixel, pixels.var, &is_local) == Some(1)
                && is_still(pixel, channels.var)
                && outer.iter().all(|own| is_still(own, pixels.var) && is_still(own, channels.var))
        };
        if places(&channels.body).iter().any(|(place, writes)| *writes && !runs_on(place)) {
            return None;
        }
        let by_count = |op| Expr::binary(op, channels.var.into(), count.into());
        let value_of = |var| match () {
            _ if var == pixels.var => Some(Expr::from(var) + by_count(BinaryOp::FloorDiv)),
            _ => (var == channels.var).then(|| by_count(BinaryOp::Mod)),
        };
        fn spell_out(
            expr: &mut Expr,
            stays: &impl Fn(&Access) -> bool,
            value_of: &impl Fn(lxopt_ir::VarId) -> Option<Expr>,
        ) {
            match expr {
                Expr::Load(place) if stays(place) => {}
                Expr::Var(_) | Expr::Load(_) => expr.substitute(value_of),
                _ => {
                    expr.operands_mut().into_iter().for_each(|own| spell_out(own, stays, value_of))
                }
            }
        }
        let mut flat = channels.clone();
        for stmt in &mut flat.body {
            let value = match &mut stmt.kind {
                StmtKind::Assign(assign) => Some(&mut assign.value),
                StmtKind::Decl(decl) => decl.init.as_mut(),
                _ => return None,
            };
            // Lanes under a test would be loaded one by one, each from its own pixel.
            if value.as_ref().is_some_and(|own| own.any(&is_lazy)) {
                return None;
            }
            value.into_iter().for_each(|value| spell_out(value, &runs_on, &value_of));
        }
        Some(flat)
    }
}

/// Whether it has a load that is made only if a test says so.
fn is_lazy(node: &Expr) -> bool {
    matches!(node, Expr::Select(..) | Expr::Binary(BinaryOp::And | BinaryOp::Or, ..))
        && node.operands()[1..].iter().any(|arm| arm.has_load())
}

/// The outer loop, the inner one and its length, if that is a constant and both count up by one.
fn shape(stmt: &Stmt) -> Option<(&Loop, &Loop, i64)> {
    let pixels =
        stmt.as_loop().filter(|_| !stmt.attrs.has(attr::PIPELINE) && !stmt.attrs.has(attr::JAM))?;
    let [inner] = pixels.body.as_slice() else { return None };
    let channels = inner.as_loop().filter(|_| inner.attrs.is_empty())?;
    let count = channels.range.end.as_int()?.checked_add(channels.range.inclusive.into())?;
    let counts_up = [pixels, channels].iter().all(|own| own.step.as_int() == Some(1));
    (counts_up && channels.range.start.as_int() == Some(0) && count > 0)
        .then_some((pixels, channels, count))
}
