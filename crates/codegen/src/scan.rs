//! The recursion over the levels of a plan.

use itertools::Itertools;
use lxopt_ir::{Attrs, Block, Expr, Scalar, Span, Stmt, Type, VarId, attr};
use lxopt_poly::{LoopInfo, Model, Plan, Region, Row, Translator, vars};
use lxopt_sets::{Aff, Atom, Conj, Constraint, GaveUp, Solver};

use crate::bounds::Bounds;
use crate::counters::Counters;
use crate::level::{Lattice, Placed, unrolled_by_residue};
use crate::locals::Home;
use crate::part::Part;
use crate::pipeline::Flags;
use crate::{Generated, Separation, separate, space_rows};

type Scanned = Result<Block, GaveUp>;

pub(crate) struct Scanner<'a, 'r> {
    region: &'a mut Region<'r>,
    model: Model,
    /// The plan, then the original order.
    tuples: Plan,
    homes: Vec<Home>,
    counters: Counters,
    /// The flags of the open pipeline loop, and its level.
    pipeline: Option<(Flags, usize)>,
    splits_everywhere: bool,
    /// How many more copies of statements splitting may make.
    copies_left: usize,
    reached_growth_limit: bool,
    solver: &'a Solver,
}

impl<'a, 'r> Scanner<'a, 'r> {
    pub fn run(
        region: &'a mut Region<'r>,
        model: &Model,
        plan: &Plan,
        separation: Separation,
        solver: &'a Solver,
    ) -> Result<Generated, GaveUp> {
        let tuples = Plan::from_fn(model, |id| {
            let planned = (0..plan.levels())
                .map(|level| plan.tuples[id].get(level).cloned().unwrap_or_default());
            let original =
                model.original_order(id).into_iter().pad_using(2 * model.depth() + 1, |_| 0.into());
            planned.chain(original.map(Row::from)).collect()
        });
        let mut parts = Vec::new();
        for (id, statement) in model.statements.iter_enumerated() {
            for piece in statement.domain.pieces() {
                let domain =
                    piece.constraints().iter().cloned().map(Constraint::multiplied_out).collect();
                let rows = tuples.tuples[id].iter().map(|row| row.value.clone()).collect();
                parts.push(Part::new(id, solver.simplify(&domain)?, rows, statement.iterators()));
            }
        }
        let (locals, mut model) = (&model.locals, model.clone());
        space_rows::make_explicit(&mut model, region);
        let homes = locals
            .iter()
            .map(|local| Home::find(local, &mut model, plan, &tuples, region, solver))
            .collect::<Result<_, _>>()?;
        let (mut body, context) = (model.preamble.clone(), model.context.clone());
        let mut scanner = Self {
            counters: Counters::new(model.symbols.clone()),
            splits_everywhere: separation.everywhere,
            copies_left: separation.growth.saturating_sub(1).saturating_mul(parts.len()),
            region,
            model,
            tuples,
            homes,
            solver,
            pipeline: None,
            reached_growth_limit: false,
        };
        let parts = scanner.simplified(parts, &context)?;
        body.extend(scanner.enter(parts, 0, &context)?);
        scanner.region.function.separate_locals(&mut body);
        Ok(Generated { body, reached_growth_limit: scanner.reached_growth_limit })
    }

    /// The parts that have instances, without the constraints that `context` implies.
    fn simplified(&self, parts: Vec<Part>, context: &Conj) -> Result<Vec<Part>, GaveUp> {
        let mut kept = Vec::new();
        for mut part in parts {
            part.solve_equalities()?;
            part.domain = self.solver.gist(&part.domain, context)?;
            kept.extend(Some(part).filter(|part| !part.domain.plain_is_empty()));
        }
        Ok(kept)
    }

    /// Scans the rows from `level` on, and declares the locals that live there.
    fn enter(&mut self, parts: Vec<Part>, level: usize, context: &Conj) -> Scanned {
        let is_used = |home: &Home| {
            home.local.depth == 0 || parts.iter().any(|part| home.users.contains(&part.id))
        };
        let homes =
            self.homes.iter().positions(|home| home.level == level && is_used(home)).collect_vec();
        let mut block = self.guarded(parts, level, context)?;
        for home in homes {
            self.homes[home].declare(&mut block, self.region.function);
        }
        Ok(block)
    }

    /// Scans the parts under the guard that they all need.
    fn guarded(&mut self, mut parts: Vec<Part>, level: usize, context: &Conj) -> Scanned {
        let Some(first) = parts.first() else { return Ok(Vec::new()) };
        let guard: Conj = first
            .guards()
            .filter(|guard| parts.iter().all(|part| part.domain.plain_implies(guard)))
            .cloned()
            .collect();
        if guard.constraints().is_empty() {
            return self.scan(parts, level, context);
        }
        let (span, context) = (self.span_of(first), context.intersect(&guard));
        parts = self.simplified(parts, &context)?;
        let body = self.guarded(parts, level, &context)?;
        self.branch(&guard, body, Vec::new(), span)
    }

    fn branch(&self, test: &Conj, then: Block, otherwise: Block, span: Span) -> Scanned {
        let is_idle = then.is_empty() && otherwise.is_empty();
        Ok(if is_idle {
            Vec::new()
        } else {
            vec![Stmt::branch(self.counters.test(test)?, then, otherwise, span)]
        })
    }

    fn scan(&mut self, mut parts: Vec<Part>, level: usize, context: &Conj) -> Scanned {
        if level >= parts[0].rows.len() {
            return self.finish(parts, level, context);
        }
        let mut rows =
            parts.iter_mut().map(|part| part.isolate_row(level)).collect::<Result<Vec<_>, _>>()?;
        let gaps = rows
            .iter()
            .map(|row| (&row.offset - &rows[0].offset).as_constant().filter(|_| row.step == 0));
        // Constants that differ are the stages of a pipeline, and need a loop to be dealt to threads.
        let is_pipeline =
            self.pipeline.is_none() && self.all_ask(parts.iter(), level, attr::PIPELINE);
        let gaps = gaps.collect::<Option<Vec<_>>>();
        let has_stages = is_pipeline && gaps.as_ref().is_some_and(|gaps| !gaps.iter().all_equal());
        if let Some(gaps) = gaps.filter(|_| !has_stages) {
            return self.in_sequence(
                gaps.into_iter().zip(parts).collect(),
                &rows[0].offset,
                level,
                context,
            );
        }
        if self.splits_everywhere
            && let Some(copies) = unrolled_by_residue(&parts, &rows)
            && self.may_copy(copies.len().saturating_sub(parts.len()))
        {
            parts = self.simplified(copies, context)?;
            rows =
                parts.iter_mut().map(|part| part.isolate_row(level)).collect::<Result<_, _>>()?;
            if parts.is_empty() {
                return Ok(Vec::new());
            }
        }
        let lattice = Lattice::of(&rows, level);
        let mut placed = Vec::new();
        for (origin, (part, row)) in parts.iter().zip(&rows).enumerate() {
            placed.extend(lattice.place(part.clone(), row, origin, context, self.solver)?);
        }
        if has_stages && !placed.is_empty() {
            return self.single_loop(placed, &lattice, level, context);
        }
        let groups = separate::sequence(&placed, lattice.counter, context, self.solver)?;
        if let [only] = groups.as_slice() {
            return self.share_loop(only.clone(), &lattice, level, context, true);
        }
        // On its own, a group may have a coarser lattice.
        let each = groups.iter().map(|group| {
            self.guarded(
                group.iter().map(|own| parts[own.origin].clone()).collect(),
                level,
                context,
            )
        });
        each.flatten_ok().collect()
    }

    /// Scans parts whose rows at `level` are `base` plus these constants.
    fn in_sequence(
        &mut self,
        mut parts: Vec<(i64, Part)>,
        base: &Aff,
        level: usize,
        context: &Conj,
    ) -> Scanned {
        parts.sort_by_key(|own| own.0);
        let mut block = Vec::new();
        for (gap, group) in &parts.into_iter().chunk_by(|own| own.0) {
            let group = group.map(|own| own.1).collect_vec();
            let flags = self.pipeline.clone().filter(|(_, outer)| {
                outer + 1 == level && !self.all_ask(group.iter(), level, attr::NOWAIT)
            });
            block.extend(match flags {
                Some((flags, _)) => self.stage(&flags, group, &(base + gap), level, context)?,
                None => self.enter(group, level + 1, context)?,
            });
        }
        Ok(block)
    }

    /// Scans parts whose row after a pipeline's has this value, between a `wait` and a `post`.
    ///
    /// Parts are in order only where they may have instances, and a `post` elsewhere would claim too much.
    fn stage(
        &mut self,
        flags: &Flags,
        parts: Vec<Part>,
        value: &Aff,
        level: usize,
        context: &Conj,
    ) -> Scanned {
        let (mut tests, span) = (Vec::new(), self.span_of(&parts[0]));
        for part in &parts {
            let needed =
                self.solver.gist(&self.solver.shadow(&part.domain, &part.unknowns)?, context)?;
            tests.push(self.counters.test(&needed)?);
        }
        let block = flags.stage(self.counters.expr(value)?, self.enter(parts, level + 1, context)?);
        let is_certain = block.is_empty() || tests.contains(&Expr::bool(true));
        Ok(
            match Expr::chain(lxopt_ir::BinaryOp::Or, tests.into_iter().unique())
                .filter(|_| !is_certain)
            {
                Some(test) => vec![Stmt::branch(test, block, Vec::new(), span)],
                None => block,
            },
        )
    }

    /// Scans parts whose ranges interleave. Where a tile is already known to be partial, it is not `promising`.
    fn share_loop(
        &mut self,
        placed: Vec<Placed>,
        lattice: &Lattice,
        level: usize,
        context: &Conj,
        promising: bool,
    ) -> Scanned {
        let is_marked = placed
            .iter()
            .any(|own| self.row(&own.part, level).is_some_and(|row| row.attrs.has(attr::SPLIT)));
        // A loop over single points might run far between them.
        let are_points = placed.iter().all(|own| own.is_single(lattice.counter));
        let mut split = None;
        if is_marked || are_points || self.splits_everywhere {
            split = separate::guard_to_split_on(&placed, level, context, self.solver)?;
        }
        let seeks_full_tile = is_marked && promising && split.is_none();
        if seeks_full_tile {
            split = separate::full_tile_bound(&placed, lattice.counter, context, self.solver)?;
        }
        if let Some(split) = split
            && let Some(block) = self.split(
                &placed,
                &split,
                lattice,
                level,
                context,
                [promising, promising && !seeks_full_tile],
            )?
        {
            return Ok(block);
        }
        self.single_loop(placed, lattice, level, context)
    }

    /// Scans the two sides of an inequality apart, if the bound on growth allows.
    fn split(
        &mut self,
        placed: &[Placed],
        at: &Constraint,
        lattice: &Lattice,
        level: usize,
        context: &Conj,
        promising: [bool; 2],
    ) -> Result<Option<Block>, GaveUp> {
        let is_test = !at.involves(lattice.counter);
        let mut sides = Vec::new();
        for side in [at.clone(), Constraint::lt(at.expr(), 0)] {
            let context = if is_test { context.with(side.clone()) } else { context.clone() };
            let kept = placed
                .iter()
                .map(|own| own.restricted(&side, lattice.counter, &context, self.solver));
            sides.push((kept.flatten_ok().collect::<Result<Vec<_>, _>>()?, context));
        }
        // Each split costs something, so that the recursion ends.
        if !self.may_copy((sides[0].0.len() + sides[1].0.len()).saturating_sub(placed.len()).max(1))
        {
            return Ok(None);
        }
        // The side where the inequality holds leads to the core, so it gets the copies first.
        let mut blocks = [Vec::new(), Vec::new()];
        for ((placed, context), block, promising) in itertools::izip!(sides, &mut blocks, promising)
        {
            for group in separate::sequence(&placed, lattice.counter, &context, self.solver)? {
                block.extend(self.share_loop(group, lattice, level, &context, promising)?);
            }
        }
        let [holds, fails] = blocks;
        Ok(Some(match at.expr().coefficient(lattice.counter) {
            0 => self.branch(
                &Conj::universe().with(at.clone()),
                holds,
                fails,
                self.span_of(&placed[0].part),
            )?,
            1.. => [fails, holds].concat(),
            _ => [holds, fails].concat(),
        }))
    }

    fn may_copy(&mut self, count: usize) -> bool {
        let left = self.copies_left.checked_sub(count);
        self.reached_growth_limit |= left.is_none();
        self.copies_left = left.unwrap_or(self.copies_left);
        left.is_some()
    }

    fn single_loop(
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

    /// Emits the statement of parts that have run out of rows. Being disjoint pieces of it, they need no order.
    fn finish(&mut self, mut parts: Vec<Part>, level: usize, context: &Conj) -> Scanned {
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
    fn rewrite(&mut self, expr: &mut Expr, part: &Part) -> Result<(), GaveUp> {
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

    fn row(&self, part: &Part, level: usize) -> Option<&Row> {
        self.tuples.tuples[part.id].get(level)
    }

    /// Whether the rows of all these parts at `level` have the attribute `name`.
    fn all_ask<'p>(
        &self,
        mut parts: impl Iterator<Item = &'p Part>,
        level: usize,
        name: &str,
    ) -> bool {
        parts.all(|part| self.row(part, level).is_some_and(|row| row.attrs.has(name)))
    }

    fn span_of(&self, part: &Part) -> Span {
        self.model.statements[part.id].stmt.span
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
