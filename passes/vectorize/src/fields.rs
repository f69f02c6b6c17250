//! Loads and stores the interleaved fields of an array, such as colours or complex parts, as whole vectors and shuffles.

use itertools::Itertools;
use lxopt_ir::{Access, Assign, Block, Expr, Function, Loop, Stmt, declares};
use lxopt_poly::{Scope, are_apart, gap_in_row, tidy};

use crate::survey::{field_among, field_step, final_stores};
use crate::widen::Widener;

/// The stores that end a body, in runs that each fill all the fields of an element; `None` unless all are in one.
pub(crate) fn whole_elements<'a>(
    counted: &'a Loop,
    lanes: usize,
    function: &Function,
    scope: &Scope,
) -> Option<Vec<Vec<&'a Assign>>> {
    let stores = final_stores(&counted.body, function)?;
    let gap = |a, b| gap_in_row(a, b, function);
    let mut runs = Vec::new();
    for first in &stores {
        let step = field_step(&first.target, counted.var, function, scope, &|var| {
            declares(&counted.body, var)
        })
        .filter(|&step| step < lanes as i64)?;
        if !stores.iter().any(|own| gap(&own.target, &first.target) == Some(1)) {
            let fields = (0..step).map(|field| {
                stores.iter().copied().find(|own| gap(&first.target, &own.target) == Some(field))
            });
            runs.push(fields.collect::<Option<Vec<_>>>()?);
        }
    }
    // The stores change places, so they must be to different cells.
    let are_distinct =
        stores.iter().tuple_combinations().all(|(a, b)| are_apart(&a.target, &b.target, function));
    (are_distinct && runs.concat().len() == stores.len()).then_some(runs)
}

impl Widener<'_> {
    /// The body of `counted` for all lanes. Its iterations are independent.
    pub(crate) fn whole_body(&mut self, counted: &Loop) -> Block {
        let Some(runs) = whole_elements(counted, self.lanes, self.function, self.scope) else {
            return self.block(&counted.body, None);
        };
        let (stores, span) = (runs.concat(), counted.body[0].span);
        let (mut block, mut body) =
            (Vec::new(), counted.body[..counted.body.len() - stores.len()].to_vec());
        let mut fields = Vec::new();
        for store in &stores {
            let field = self.function.new_local("field", self.function.type_of(&store.value), None);
            body.push(Stmt::define(field, store.value.clone(), span));
            fields.push(field);
        }
        // Between the lanes of a field that is read lie only the other fields of the same iterations.
        for (run, store) in runs.iter().flat_map(|run| run.iter().map(move |store| (run, store))) {
            let old = self.function.read(&store.target);
            if body
                .iter()
                .any(|stmt| stmt.kind.exprs().iter().any(|expr| expr.any(&|node| *node == old)))
            {
                let ty = self.function.type_of(&old);
                let [scalar, vector] = [ty, ty.scalar.times(self.lanes)]
                    .map(|ty| self.function.new_local("old", ty, None));
                block.push(Stmt::define(vector, self.every_nth(&store.target, run.len()), span));
                self.vectors.insert(scalar, vector);
                body.iter_mut()
                    .for_each(|stmt| crate::relay::read_from(stmt, &store.target, scalar));
            }
        }
        block.extend(self.block(&body, None));
        let mut fields = fields.iter().map(|field| Expr::from(self.vectors[field]));
        for run in &runs {
            let own = fields.by_ref().take(run.len()).collect_vec();
            for start in (0..run.len()).map(|part| part * self.lanes) {
                let place = self.vector_past(&run[0].target, run.len(), start as i64);
                block.push(Stmt::assign(place, interleaved(&own, start, self.lanes), span));
            }
        }
        block
    }

    /// The lanes of a place that skips, picked from the vectors that cover them. If all the fields are read, they
    /// share those vectors. Otherwise the last one ends on the last lane's.
    pub(crate) fn every_nth(&self, place: &Access, step: usize) -> Expr {
        let (lanes, field) =
            (self.lanes, field_among(place, step as i64, &self.always_read, self.function));
        let last_start = if field.is_some() { usize::MAX } else { (lanes - 1) * (step - 1) };
        let field = field.unwrap_or(0);
        let vector_at =
            |start| Expr::Load(self.vector_past(place, step, start as i64 - field as i64));
        let starts = (1..step).map(|part| (part * lanes).min(last_start));
        starts.enumerate().fold(vector_at(0), |so_far, (earlier, start)| {
            let picks = (0..lanes).map(|lane| match (lane * step + field).checked_sub(start) {
                Some(within) if within < lanes => lanes + within,
                _ if earlier == 0 => (lane * step + field).min(lanes - 1),
                _ => lane,
            });
            Expr::Shuffle(Box::new(so_far), Box::new(vector_at(start)), picks.collect())
        })
    }

    /// The vector that starts `offset` elements after the first lane of a place that moves by `step`.
    fn vector_past(&self, place: &Access, step: usize, offset: i64) -> Access {
        let moves_by_rows =
            place.subscripts.last().is_some_and(|last| !last.mentions(self.iterator));
        let mut vector = Access { lanes: self.lanes, ..self.place_in_lane(place, 0) };
        match vector.subscripts.as_mut_slice() {
            [.., row, Expr::Int(field, _)] if moves_by_rows => {
                let position = *field + offset;
                *row = tidy(row.clone() + position.div_euclid(step as i64), self.function);
                *field = position.rem_euclid(step as i64);
            }
            [.., last] => *last = tidy(last.clone() + offset, self.function),
            [] => {}
        }
        vector
    }
}

/// The `lanes` elements from `start` of the sequence that takes one lane from each of `fields` in turn.
fn interleaved(fields: &[Expr], start: usize, lanes: usize) -> Expr {
    fields.iter().enumerate().skip(1).fold(fields[0].clone(), |so_far, (field, next)| {
        let picks = (start..start + lanes).map(|position| match position / fields.len() {
            element if position % fields.len() == field => lanes + element,
            element if field == 1 => element,
            _ => position - start,
        });
        Expr::Shuffle(Box::new(so_far), Box::new(next.clone()), picks.collect())
    })
}
