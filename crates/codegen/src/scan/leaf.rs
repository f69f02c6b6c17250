//! Writes a statement in terms of the new loops.

use itertools::Itertools;
use lxopt_ir::{Expr, Type, attr};
use lxopt_poly::{Translator, vars};
use lxopt_sets::{Conj, GaveUp};

use super::{Scanned, Scanner};
use crate::part::Part;
use crate::space_rows;

impl Scanner<'_, '_> {
    /// Emits the statement of parts that have run out of rows. Being disjoint pieces of it, they need no order.
    pub(super) fn finish(&mut self, mut parts: Vec<Part>, level: usize, context: &Conj) -> Scanned {
        if parts.len() > 1 {
            return parts
                .into_iter()
                .map(|part| self.guarded(vec![part], level, context))
                .flatten_ok()
                .collect();
        }
        let part = &mut parts[0];
        if let Some(&quotient) = part.unknowns.first() {
            part.rows.push(quotient.into());
            return self.scan(parts, level, context);
        }
        let mut stmt = self.model.statements[part.id].stmt.clone();
        stmt.attrs.remove(attr::SCHEDULE);
        let mut outcome = Ok(());
        stmt.walk_mut(&mut |inner| {
            for expr in inner.kind.exprs_mut().into_iter().chain(inner.attrs.exprs_mut()) {
                outcome = outcome.and_then(|()| self.rewrite(expr, part));
            }
        });
        stmt.replace_impossible_zeros();
        space_rows::drop_if_implied(&mut stmt, self.counters.iterators(), &self.model, self.region);
        outcome.map(|()| vec![stmt])
    }

    /// Puts an expression of a part's statement in terms of the new loops.
    pub(super) fn rewrite(&mut self, expr: &mut Expr, part: &Part) -> Result<(), GaveUp> {
        let iterators = self.model.iterator_vars(part.id);
        if !expr.any(&|node| matches!(node, Expr::Var(var) if iterators.contains(var))) {
            return Ok(());
        }
        let function = &*self.region.function;
        let varies = |var| self.model.varying.binary_search(&var).is_ok();
        let mut translator = Translator {
            function,
            symbols: &mut self.counters.symbols,
            iterators: &iterators,
            varies: &varies,
        };
        match (function.type_of(expr) == Type::INDEX).then(|| translator.aff(expr)).flatten() {
            Some(aff) => {
                let aff = aff.substitute(&|var| {
                    vars::depth_of(var).map(|depth| part.iterators[depth].clone())
                });
                if part.has_unknown(&aff) {
                    return Err(GaveUp::TooLarge);
                }
                *expr = self.counters.expr(&part.with_known_quotients(&aff))?;
                Ok(())
            }
            None => {
                expr.operands_mut().into_iter().try_for_each(|operand| self.rewrite(operand, part))
            }
        }
    }
}
