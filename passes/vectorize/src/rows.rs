//! Runs neighbouring rows of a stencil in one stream, so that a value which they share is loaded once.

use lxopt_ir::{BinaryOp, Block, Expr, Loop, Stmt, StmtKind, attr};
use lxopt_poly::most_trips;
use lxopt_sets::GaveUp;

use crate::Site;
use crate::register_tile::{tidy_subscripts, unmarked_around};
use crate::stream::Length;
use crate::survey::final_stores;
use crate::tile_shape::ascending;

impl Site<'_> {
    /// The loop in vectors, if it is marked `#[jam]` and holds just a long loop whose iterations are all independent.
    pub(crate) fn rows_together(&mut self, stmt: &Stmt) -> Result<Option<Block>, GaveUp> {
        let Some((rows, inner, along, count)) = shape(stmt) else { return Ok(None) };
        let Some(first_store) =
            final_stores(&along.body, self.function).map(|stores| along.body.len() - stores.len())
        else {
            return Ok(None);
        };
        let model = self.model(stmt);
        if most_trips(rows, self.function).is_none_or(|most| most > count)
            || self.refusal(along).is_some()
            || model.depth() != 2
            || model.dependences(&self.solver)?.iter().any(|own| own.carrier.is_some())
        {
            return Ok(None);
        }
        let (name, lanes) = (self.function.name_of(along.var), self.lanes(&along.body));
        self.context.remark(
            inner.span,
            format!("'{name}' runs in {lanes} vector lanes, for {count} rows at a time"),
        );
        let (mut block, (first, past)) = (Vec::new(), ascending(rows));
        let first = self.named("row", first, stmt, &mut block);
        // The stores come last, as a compiler would load again whatever a store might have changed.
        let (mut body, mut stores) = (Vec::new(), Vec::new());
        for row in 0..count {
            for (position, own) in along.body.iter().enumerate() {
                let mut copy = own.clone();
                copy.substitute(&|var| (var == rows.var).then(|| first.clone() + row));
                tidy_subscripts(&mut copy, self.function);
                match &mut copy.kind {
                    StmtKind::Assign(store) if position >= first_store => {
                        let held = self.function.new_local(
                            "next",
                            self.function.type_of(&store.value),
                            None,
                        );
                        body.push(Stmt::define(
                            held,
                            std::mem::replace(&mut store.value, held.into()),
                            own.span,
                        ));
                        stores.push(copy);
                    }
                    _ => body.push(copy),
                }
            }
        }
        body.append(&mut stores);
        self.function.separate_locals(&mut body);
        let together = self.stream(inner, &Loop { body, ..along.clone() }, Length::Unknown);
        let alone = unmarked_around(stmt, self.stream(inner, along, Length::Short));
        let is_full = Expr::binary(BinaryOp::Eq, first + count, past);
        block.push(Stmt::branch(is_full, together, vec![alone], stmt.span));
        Ok(Some(block))
    }
}

/// The loop over rows, the loop along them as a statement and as a loop, and how many rows are to run together.
fn shape(stmt: &Stmt) -> Option<(&Loop, &Stmt, &Loop, i64)> {
    let count = stmt.attrs.int(attr::JAM).filter(|count| (2..=8).contains(count))?;
    let rows = stmt.as_loop().filter(|own| own.step.as_int() == Some(1))?;
    let [inner] = rows.body.as_slice() else { return None };
    let along = inner.as_loop()?;
    let is_plain = [stmt, inner].iter().all(|own| !own.is_threaded());
    let is_box =
        !inner.kind.exprs().iter().any(|bound| bound.mentions(rows.var) || bound.has_load());
    (is_plain && is_box).then_some((rows, inner, along, count))
}
