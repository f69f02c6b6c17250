//! Writes one loop: its header, name and attributes, or a `var` if it has a single turn.

use itertools::Itertools;
use lxopt_ir::{Attrs, Scalar, Stmt, VarId, attr};
use lxopt_poly::{LoopInfo, vars};
use lxopt_sets::{Aff, Atom, Conj, Constraint, GaveUp};

use super::{Scanned, Scanner};
use crate::bounds::Bounds;
use crate::level::{Lattice, Placed};
use crate::part::Part;
use crate::pipeline::Flags;

impl Scanner<'_, '_> {
    pub(super) fn single_loop(
        &mut self,
        mut placed: Vec<Placed>,
        lattice: &Lattice,
        level: usize,
        context: &Conj,
    ) -> Scanned {
        let counter = lattice.counter;
        let bounds = Bounds::covering(&placed, counter, context, self.solver)?;
        if let Some((equality, value)) = bounds.forced_value(counter) {
            let divisor = equality.expr().coefficient(counter).abs();
            if divisor == 1 {
                placed.iter_mut().for_each(|own| own.part.replace(counter, &value));
                return self.body(
                    placed,
                    &lattice.value().replace(counter, &value),
                    level,
                    context,
                );
            }
            let is_whole = Conj::universe()
                .with(Constraint::divisible(equality.expr().replace(counter, &0.into()), divisor));
            let (guard, span) =
                (self.solver.gist(&is_whole, context)?, self.span_of(&placed[0].part));
            let body =
                self.single_turn(&value, placed, lattice, level, &context.with(equality.clone()))?;
            return if guard.constraints().is_empty() {
                Ok(body)
            } else {
                self.branch(&guard, body, Vec::new(), span)
            };
        }
        let inside = context.intersect(&bounds.known);
        if let Some(value) = bounds.only_value() {
            return self.single_turn(&value, placed, lattice, level, &inside);
        }
        let (source, mut attrs) =
            (self.source_loop(&placed, level), self.loop_attrs(&placed, level)?);
        let span = source.as_ref().map_or(self.span_of(&placed[0].part), |source| source.span);
        let name = self.loop_name(&placed, level, lattice.step);
        let var = self.region.function.new_iterator(name);
        // An iteration that held two values of the row would pass through the next row twice.
        if self.pipeline.is_some() || !placed.iter().map(|own| own.residue).all_equal() {
            attrs.remove(attr::PIPELINE);
        }
        // The row that a pipeline follows posts its values in order.
        if self.pipeline.as_ref().is_some_and(|(_, outer)| outer + 1 == level) {
            attrs = Attrs::default();
        }
        let flags = attrs
            .has(attr::PIPELINE)
            .then(|| Flags::new(var, lattice.step, span, self.region.function));
        let descends = placed.iter().all(|own| {
            self.row(&own.part, level)
                .is_some_and(|row| matches!(row.value.terms(), [(Atom::Var(_), -1)]))
        });
        let sign = if descends && flags.is_none() { -1 } else { 1 };
        let range = bounds.range(lattice, sign, &self.counters)?;
        let outer = flags.clone().map(|flags| self.pipeline.replace((flags, level)));
        let body = self.loop_body(var, sign, placed, lattice, level, &inside)?;
        self.pipeline = outer.unwrap_or(self.pipeline.take());
        if body.is_empty() {
            return Ok(body);
        }
        let mut stmt =
            Stmt::for_loop(var, range, sign * lattice.step, body, span).with_attrs(attrs);
        stmt.label = source.and_then(|source| source.label);
        Ok(vec![flags.iter().fold(stmt, |stmt, flags| flags.around(stmt))])
    }

    /// A loop whose counter takes one value, as a `var`.
    fn single_turn(
        &mut self,
        value: &Aff,
        placed: Vec<Placed>,
        lattice: &Lattice,
        level: usize,
        context: &Conj,
    ) -> Scanned {
        let (name, span) =
            (self.loop_name(&placed, level, lattice.step), self.span_of(&placed[0].part));
        let var = self.region.function.new_local(name, Scalar::Index, None);
        let definition = Stmt::define(
            var,
            self.counters.expr(&lattice.value().replace(lattice.counter, value))?,
            span,
        );
        let body = self.loop_body(var, 1, placed, lattice, level, context)?;
        let is_used = body.iter().any(|stmt| {
            stmt.mentions(var)
                || stmt.any(&|inner| inner.attrs.exprs().iter().any(|expr| expr.mentions(var)))
        });
        Ok(is_used.then_some(definition).into_iter().chain(body).collect())
    }

    /// The body of a loop whose iterator `var` is `sign` times the row.
    fn loop_body(
        &mut self,
        var: VarId,
        sign: i64,
        placed: Vec<Placed>,
        lattice: &Lattice,
        level: usize,
        context: &Conj,
    ) -> Scanned {
        self.counters.open(lattice.counter, var, &(&lattice.offset * sign), lattice.step * sign)?;
        let body = self.body(placed, &lattice.value(), level, context);
        self.counters.close();
        body
    }

    fn body(&mut self, placed: Vec<Placed>, value: &Aff, level: usize, context: &Conj) -> Scanned {
        let mut parts = Vec::new();
        for own in placed {
            parts.extend(
                self.simplified(vec![own.part], context)?
                    .into_iter()
                    .map(|part| (own.residue, part)),
            );
        }
        self.in_sequence(parts, value, level, context)
    }

    /// The attributes that all the parts ask of their loop.
    fn loop_attrs(&mut self, placed: &[Placed], level: usize) -> Result<Attrs, GaveUp> {
        let mut attrs =
            self.row(&placed[0].part, level).map(|row| row.attrs.clone()).unwrap_or_default();
        let is_shared = |name: &str| self.all_ask(placed.iter().map(|own| &own.part), level, name);
        attrs.retain(|own| {
            ![attr::SPLIT, attr::NOWAIT].contains(&own.name.as_str()) && is_shared(&own.name)
        });
        attrs.exprs_mut().into_iter().try_for_each(|expr| self.rewrite(expr, &placed[0].part))?;
        Ok(attrs)
    }

    /// The loop whose iterator is the only one in `row`.
    fn loop_of(&self, part: &Part, row: &Aff) -> Option<&LoopInfo> {
        let depth = row.vars().into_iter().filter_map(vars::depth_of).exactly_one().ok()?;
        Some(&self.model.loops[self.model.statements[part.id].loops[depth]])
    }

    /// The original loop that the first part's row scans, if it scans just one.
    fn source_loop(&self, placed: &[Placed], level: usize) -> Option<LoopInfo> {
        let row = &self.row(&placed[0].part, level)?.value;
        let source = self.loop_of(&placed[0].part, row)?;
        Some(LoopInfo {
            label: source.label.clone().filter(|_| !row.has_floor()),
            ..source.clone()
        })
    }

    /// A loop keeps the name of the iterator that it scans, doubled for its tiles; any other is `j` and its depth.
    fn loop_name(&self, placed: &[Placed], level: usize, step: i64) -> String {
        let named = placed.iter().find_map(|own| {
            let row = &self.row(&own.part, level)?.value;
            let source = self.loop_of(&own.part, row).filter(|source| {
                step == 1 || step == source.step.abs() || self.splits_everywhere
            })?;
            let name = self.region.function.name_of(source.var);
            Some(match (row.has_floor(), name.len()) {
                (false, _) => name.to_string(),
                (true, 1) => name.repeat(2),
                (true, _) => format!("{name}_tile"),
            })
        });
        let is_stage = |own: &Placed| {
            self.row(&own.part, level).is_some_and(|row| row.value.as_constant().is_some())
        };
        let named = named.or_else(|| placed.iter().all(is_stage).then(|| "stage".into()));
        named.unwrap_or_else(|| format!("j{}", self.counters.iterators().count() + 1))
    }
}
