//! Marks the outermost loops that threads can share, each with a run-time test that there is enough work.

mod balance;
mod collapse;
mod team;

pub use balance::BALANCE;
pub use collapse::COLLAPSE;
pub use team::TEAM;

use itertools::Itertools;
use lxopt_ir::{Attrs, Expr, Format, Function, attr};
use lxopt_nest::{Group, bounded_extent, estimated_extent, has_instances, replan};
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, PassInfo, PassResult};
use lxopt_poly::{Plan, Row, StmtId, vars};
use lxopt_sets::{Aff, Atom, GaveUp};

/// `--parallelize`.
pub const PARALLELIZE: PassInfo = PassInfo {
    name: "parallelize",
    summary: "Run the outermost parallel loops on threads",
    description: "Marks the outermost loop, or row of a plan, that carries no dependence `#[parallel]`. Where no tile \
        loop is parallel but two are permutable, the outer becomes a `#[pipeline]`, whose threads follow one another \
        through point-to-point flags. Threads start only if a run-time estimate of the work passes the threshold. \
        Triangular loops are dealt out dynamically, with their `#[work]` for `--balance`, and a loop over a distributed dimension as its `distribute` says.",
    options: &[OptionSpec {
        name: "threshold",
        kind: OptionKind::Int(0, 1 << 40),
        default: "1500000",
        help: "the estimated cycles from which starting threads pays",
    }],
    run,
};

/// Waking threads that exist is this many times cheaper than starting them.
const STARTS_PER_WAKE: f64 = 120.0;
/// A pipeline has to fill and to drain, so it needs this many times the work.
const PIPELINE_PENALTY: f64 = 3.0;
/// With fewer tiles than this in a row, the threads of a pipeline would mostly take turns.
const FEWEST_STAGES: f64 = 1.25;
/// What one core reads from memory.
const BYTES_PER_CYCLE: f64 = 10.0;
/// How many iterations of a plain loop a thread takes at a time when they are dealt out dynamically.
const DYNAMIC_CHUNK: i64 = 8;

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let threshold = options.int("threshold").unwrap_or(0) as f64;
    replan(function, context, "parallelized", |nest| {
        if nest.scope.is_threaded() {
            return Ok(None);
        }
        let mut marker = Marker { plan: nest.plan.clone(), threshold };
        marker.mark_outermost(&Group::whole(nest), 0, !nest.scope.loops.is_empty())?;
        Ok(Some(marker.plan).filter(|plan| plan != nest.plan))
    })
}

struct Marker {
    plan: Plan,
    threshold: f64,
}

impl Marker {
    fn mark_outermost(
        &mut self,
        group: &Group,
        level: usize,
        is_repeated: bool,
    ) -> Result<(), GaveUp> {
        let nest = group.nest;
        let (leader, row) = (group.leader(), |id| nest.plan.value(id, level));
        let has = |name| nest.plan.tuples[leader].get(level).is_some_and(|own| own.attrs.has(name));
        if level >= nest.plan.levels()
            || has(attr::PARALLEL)
            || has(attr::PIPELINE)
            || has(attr::JAM)
            // Another pass has already chosen the row for threads.
            || group.members.iter().all(|&id| nest.plan.tuples[id].iter().any(|row| row.attrs.has(attr::THREADS_IF)))
        {
            return Ok(());
        }
        if let Some(branches) = group.branches(nest.plan, level) {
            return branches
                .iter()
                .try_for_each(|branch| self.mark_outermost(branch, level + 1, is_repeated));
        }
        let inner = group.after(&row)?;
        let turns = if group.varies_along(&row)? {
            estimated_extent(nest, leader, &row(leader))?
        } else {
            0
        };
        if turns == 0 || has(attr::VECTOR) && is_in_tile(group, level) {
            return self.mark_outermost(&inner, level + 1, is_repeated);
        }
        let name = nest.show(leader, &row(leader));
        match group.unordered.carried_by(&row, nest.solver)? {
            None if !self.is_outdone(
                &inner,
                level + 1,
                if is_over_filters(group, level)? { 1 } else { turns },
            )? =>
            {
                nest.remark(
                    leader,
                    &row(leader),
                    format!("'{name}' runs on threads: it carries no dependence"),
                );
                let mut attrs = self.dealing(group, level, is_repeated)?;
                let next = |id| nest.plan.value(id, level + 1);
                if attrs.has(attr::DYNAMIC)
                    && !attrs.has(attr::CHUNK)
                    && next(leader).has_floor()
                    && !is_in_tile(group, level + 1)
                    && !is_register_tile(group, level + 1)
                    && inner.is_parallel(&next)?
                {
                    self.set(group, level + 1, &Attrs::flag(attr::PARALLEL));
                    // The pairs of tiles are alike, whatever their rows are.
                    attrs.remove(attr::WORK);
                }
                return self.mark(group, level, attrs);
            }
            None => nest.remark(
                leader,
                &row(leader),
                format!("'{name}' is parallel, but has too few iterations to share"),
            ),
            Some((dependence, _)) if self.can_pipeline(group, &inner, level)? => {
                nest.remark(
                    leader,
                    &row(leader),
                    format!(
                        "'{name}' runs on threads in a pipeline: it carries the {}",
                        nest.describe(dependence)
                    ),
                );
                return self.mark(group, level, Attrs::flag(attr::PIPELINE));
            }
            Some((dependence, _)) => nest.remark(
                leader,
                &row(leader),
                format!("'{name}' is not parallel: it carries the {}", nest.describe(dependence)),
            ),
        }
        self.mark_outermost(&inner, level + 1, is_repeated || turns > 1)
    }

    /// Whether a loop of so few turns should leave the threads to a longer parallel one just inside it.
    fn is_outdone(&self, inner: &Group, level: usize, turns: i64) -> Result<bool, GaveUp> {
        let (nest, leader) = (inner.nest, inner.leader());
        let threads = nest.context.settings.target.threads as i64;
        let Some(next) = (level..nest.plan.levels())
            .find(|&next| nest.plan.value(leader, next).as_constant().is_none())
        else {
            return Ok(false);
        };
        let row = |id| nest.plan.value(id, next);
        let is_point = nest.plan.tuples[leader][next].attrs.has(attr::JAM)
            || nest.plan.tuples[leader][next].attrs.has(attr::VECTOR);
        if turns >= 4 * threads || turns % threads == 0 || is_point || !inner.varies_along(&row)? {
            return Ok(false);
        }
        Ok(turns == 1
            || inner.allows(&row)?
                && inner.is_parallel(&row)?
                && !is_in_tile(inner, next)
                && estimated_extent(nest, leader, &row(leader))? > turns)
    }

    /// Whether this row and the next are tile loops that no dependence runs against, and neither is parallel.
    fn can_pipeline(&self, group: &Group, inner: &Group, level: usize) -> Result<bool, GaveUp> {
        let (plan, leader) = (group.nest.plan, group.leader());
        let next = |id| plan.value(id, level + 1);
        Ok(plan.value(leader, level).has_floor()
            && next(leader).has_floor()
            && !is_in_tile(group, level)
            && group.allows(&next)?
            && !inner.is_parallel(&next)?)
    }

    /// How the iterations of a parallel row are dealt to the threads.
    fn dealing(&self, group: &Group, level: usize, is_repeated: bool) -> Result<Attrs, GaveUp> {
        let (nest, leader) = (group.nest, group.leader());
        let row = nest.plan.value(leader, level);
        let mut attrs = Attrs::flag(attr::PARALLEL);
        if let Some((format, size)) = nest.distribution_along(leader, &row) {
            nest.remark(
                leader,
                &row,
                format!("threads take their iterations as the '{format}' distribution does"),
            );
            if let Format::Cyclic(piece) = format {
                attrs.set_expr(attr::CHUNK, (piece / size).max(1));
            }
            return Ok(attrs);
        }
        let couples = |own: &lxopt_sets::Constraint| {
            let iterators = vars::unknowns(own.expr().vars());
            let is_open = |var| group.span(leader).is_independent(&Aff::from(var)).unwrap_or(true);
            iterators.iter().any(|&var| row.involves(var))
                && iterators.iter().any(|&var| !row.involves(var) && is_open(var))
        };
        let statement = &nest.model.statements[leader];
        let is_uneven =
            statement.domain.pieces().iter().flat_map(|piece| piece.constraints()).any(couples)
                || statement.stmt.any(&|inner| {
                    !inner.kind.blocks().is_empty()
                        && !matches!(inner.kind, lxopt_ir::StmtKind::If(_))
                });
        // Blocks keep each thread on the same data when the loop comes round again.
        let is_coarse = row.has_floor() && !is_register_tile(group, level);
        if is_uneven || is_coarse && !is_repeated {
            attrs.set_flag(attr::DYNAMIC);
            if !is_coarse {
                attrs.set_expr(attr::CHUNK, DYNAMIC_CHUNK);
            }
        }
        if let Some(work) = is_uneven.then(|| balance::work_along(group, level)).flatten() {
            attrs.set(attr::WORK, lxopt_ir::AttrValue::Tuple(work));
        }
        Ok(attrs)
    }

    fn mark(&mut self, group: &Group, level: usize, mut attrs: Attrs) -> Result<(), GaveUp> {
        let test = match attrs.has(attr::PIPELINE) {
            true => Expr::all([
                self.has_enough_work(group, PIPELINE_PENALTY)?,
                has_stages(group, level)?,
            ]),
            false => self.has_enough_work(group, 1.0)?,
        };
        if test != Expr::bool(true) {
            attrs.set_expr(attr::THREADS_IF, test);
        }
        self.set(group, level, &attrs);
        Ok(())
    }

    fn set(&mut self, group: &Group, level: usize, attrs: &Attrs) {
        for &id in &group.members {
            let tuple = &mut self.plan.tuples[id];
            tuple.resize(tuple.len().max(level + 1), Row::default());
            attrs.iter().for_each(|own| tuple[level].attrs.set(&own.name, own.value.clone()));
        }
    }

    /// The test that all runs of the loop together repay starting the threads, and each run repays waking them.
    fn has_enough_work(&self, group: &Group, penalty: f64) -> Result<Expr, GaveUp> {
        let (nest, leader): (_, StmtId) = (group.nest, group.leader());
        let deepest = group.only(
            group
                .members
                .iter()
                .copied()
                .filter(|&id| group.span(id).freedom() == group.freedom())
                .collect(),
        );
        let is_vector = nest.plan.tuples[leader].iter().any(|row| row.attrs.has(attr::VECTOR));
        let lanes = if is_vector {
            deepest.work().lanes(nest.context.settings.target.vector_bytes)
        } else {
            1
        };
        let references: usize =
            deepest.members.iter().map(|&id| nest.model.statements[id].references.len()).sum();
        let computing = (deepest.work().operations + references as f64) / (2 * lanes) as f64;
        let instances =
            penalty * self.threshold / (computing + fresh_bytes(&deepest) / BYTES_PER_CYCLE);
        let all = (0..nest.model.statements[leader].depth()).collect_vec();
        let mut open = Vec::new();
        for &depth in &all {
            open.extend(
                group.span(leader).is_independent(&vars::iterator(depth).into())?.then_some(depth),
            );
        }
        let has = |depths: &[usize], least| {
            let mut most = 1.0;
            for &depth in depths {
                most *= bounded_extent(nest, leader, &vars::iterator(depth).into())?
                    .map_or(f64::INFINITY, |own| own as f64);
            }
            if most < least {
                return Ok(Expr::bool(false));
            }
            has_instances(nest.model, leader, depths, least, nest.solver)
        };
        if open == all {
            return has(
                &all,
                if nest.scope.loops.is_empty() {
                    instances
                } else {
                    instances / STARTS_PER_WAKE * 2.0
                },
            );
        }
        Ok(Expr::all([has(&all, instances)?, has(&open, instances / STARTS_PER_WAKE)?]))
    }
}

/// The bytes of an instance that no other one touches: an element of each array that has a subscript for every loop.
fn fresh_bytes(group: &Group) -> f64 {
    let nest = group.nest;
    if !nest.scope.loops.is_empty() {
        return 0.0;
    }
    let statements = group.members.iter().map(|&id| &nest.model.statements[id]);
    let arrays = statements.flat_map(|statement| {
        let fresh =
            statement.references.iter().filter(|own| own.moving_subscripts() >= statement.depth());
        fresh.map(|own| own.place.var)
    });
    arrays.unique().map(|var| nest.function.vars[var].ty.scalar.bytes() as f64).sum()
}

/// The test that an iteration of the pipeline at `level` has more than one tile, so that the next can overlap it.
fn has_stages(group: &Group, level: usize) -> Result<Expr, GaveUp> {
    let (nest, leader) = (group.nest, group.leader());
    let [outer, next] = [level, level + 1].map(|own| nest.plan.value(leader, own));
    let depths = next
        .vars()
        .into_iter()
        .filter(|&var| !outer.involves(var))
        .filter_map(vars::depth_of)
        .collect_vec();
    match (next.terms(), &depths[..]) {
        ([(Atom::Floor(tile), 1)], &[depth])
            if tile.numerator.coefficient(vars::iterator(depth)).abs() == 1 =>
        {
            has_instances(
                nest.model,
                leader,
                &depths,
                FEWEST_STAGES * tile.denominator as f64,
                nest.solver,
            )
        }
        _ => Ok(Expr::bool(true)),
    }
}

/// Whether this row takes a few filters of a bank at a time, and the next runs along their signal, which is far longer.
fn is_over_filters(group: &Group, level: usize) -> Result<bool, GaveUp> {
    let (nest, leader) = (group.nest, group.leader());
    let [row, next] = [level, level + 1].map(|own| nest.plan.value(leader, own));
    if ![(level, &row), (level + 1, &next)]
        .iter()
        .all(|own| own.1.has_floor() && is_register_tile(group, own.0))
    {
        return Ok(false);
    }
    let moves_with =
        |subscript: &Aff, row: &Aff| row.vars().into_iter().any(|var| subscript.involves(var));
    let slides = |subscript: &Aff| {
        moves_with(subscript, &next)
            && subscript.vars().into_iter().filter_map(vars::depth_of).count() > 1
    };
    let is_shared_signal = |own: &lxopt_poly::Reference| {
        own.subscripts.iter().flatten().any(slides)
            && !own.subscripts.iter().flatten().any(|own| moves_with(own, &row))
    };
    Ok(nest.model.statements[leader].references.iter().any(is_shared_signal)
        && group.is_parallel(&|id| nest.plan.value(id, level + 1))?)
}

/// Whether an earlier row already cuts what this one scans into tiles.
fn is_in_tile(group: &Group, level: usize) -> bool {
    let (plan, leader) = (group.nest.plan, group.leader());
    let scanned = plan.value(leader, level).vars();
    (0..level)
        .map(|outer| plan.value(leader, outer))
        .any(|outer| outer.has_floor() && outer.terms().len() == 1 && outer.vars() == scanned)
}

/// Whether this tile row is the last one before the marked loop over its points.
fn is_register_tile(group: &Group, level: usize) -> bool {
    let tuple = &group.nest.plan.tuples[group.leader()];
    let next = tuple[level + 1..].iter().find(|row| row.value.vars() == tuple[level].value.vars());
    let is_one_vector = matches!(tuple[level].value.terms(), [(Atom::Floor(tile), _)] if tile.denominator <= lxopt_ir::Type::MAX_LANES as i64);
    next.is_some_and(|row| row.attrs.has(attr::JAM) || row.attrs.has(attr::VECTOR) && is_one_vector)
}
