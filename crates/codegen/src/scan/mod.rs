//! The recursion over the levels of a plan.

mod leaf;
mod one_loop;

use itertools::Itertools;
use lxopt_ir::{Block, Expr, Span, Stmt, attr};
use lxopt_poly::{Model, Plan, Region, Row};
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Solver};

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
}
