//! Plans a nest as partitions that threads can run with no synchronization.

mod maps;

use itertools::Itertools;
use lxopt_ir::{Attrs, Block, Expr, Function, attr};
use lxopt_loops::{AUTO, Aim, LOOP, Refusal, Site, Study, Unnamed, pays, rewrite_loops};
use lxopt_nest::Nest;
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, PassInfo, PassResult};
use lxopt_poly::{Plan, Row, StmtId, vars};
use lxopt_sets::{Aff, GaveUp};

use maps::{Component, components};

/// `--partition`.
pub const PARTITION: PassInfo = PassInfo {
    name: "partition",
    summary: "Plan affine partitions with no dependence between them",
    description: "Finds an affine map for each statement, of the greatest rank, under which all dependent instances fall \
        into one partition, and plans a `#[parallel]` loop over the partitions. That subsumes fusion, fission, \
        re-indexing, scaling, reversal, permutation and skewing. Neighbouring nests are partitioned together where they \
        can be, and a nest with no partition is searched for inner ones. Follow it with `--hnf-codegen --guard-elim`.",
    options: &[
        LOOP,
        OptionSpec {
            name: "block",
            kind: OptionKind::Int(1, 1 << 20),
            default: "",
            help: "run this many partitions together in their original order, and never two neighbouring blocks at once",
        },
        AUTO,
    ],
    run,
};

/// The most nests that are partitioned together.
const WINDOW: usize = 8;
/// The partitions in a block that `auto` makes: rows long enough to stream, and blocks enough to share.
const BLOCK: i64 = 256;

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let aim = Aim { verb: "partition", name: options.text("loop"), unnamed: Unnamed::Try };
    rewrite_loops(function, context, aim, |site| {
        if options.flag("auto") {
            return automatic(site, options.int("block").unwrap_or(BLOCK));
        }
        let neighbours = site.following.iter().take_while(|next| next.as_loop().is_some());
        let neighbours = neighbours
            .take(if options.text("loop").is_some() { 0 } else { WINDOW - 1 })
            .cloned()
            .collect_vec();
        let block = options.int("block").unwrap_or(1);
        for count in (1..=neighbours.len()).rev() {
            let Ok(study) = site.study_of(site.stmt, &neighbours[..count]) else { continue };
            let found = components(&site.nest(&study))?;
            if found.iter().all(|component| !component.rows.is_empty()) {
                let plan = plan(site, &study, &found, block)?;
                let planned = site.attach(&study, &plan)?;
                site.following.drain(..count);
                return Ok(Some(planned));
            }
        }
        let study = site.study()?;
        let plan = plan(site, &study, &components(&site.nest(&study))?, block)?;
        site.attach(&study, &plan).map(Some)
    })
}

/// Tiles in a pipeline keep their vectors and their cached data, so partitions are taken where neither counts.
fn automatic(site: &mut Site, block: i64) -> Result<Option<Block>, Refusal> {
    let is_nest = site.counted.body.iter().any(lxopt_ir::Stmt::has_loop);
    let Some(study) = (is_nest && site.is_compute_bound()).then(|| site.study_if_free()).flatten()
    else {
        return Ok(None);
    };
    let found = components(&site.nest(&study))?;
    let all = study.model.statements.indices().collect_vec();
    // A partition along one loop is that loop in parallel, which the scheduler finds too.
    let is_skewed = |component: &Component| {
        let iterators = |value: &Aff| vars::unknowns(value.vars()).len();
        let is_skewed = |map: &maps::Map| map.iter().any(|value| iterators(value) > 1);
        !component.rows.is_empty() && component.rows.iter().all(is_skewed)
    };
    if !found.iter().all(is_skewed)
        || pays(&site.nest(&study), &all, 1)? == Expr::bool(false)
        || site.is_in_parallel_nest()
    {
        return Ok(None);
    }
    let mut plan = plan(site, &study, &found, block)?;
    // No `--guard-elim` follows, so the innermost loops are split here.
    let innermost = plan.tuples.iter_mut().filter_map(|tuple| tuple.iter_mut().nth_back(1));
    innermost.for_each(|row| row.attrs.set_flag(attr::SPLIT));
    site.attach(&study, &plan).map(Some)
}

fn plan(site: &Site, study: &Study, found: &[Component], block: i64) -> Result<Plan, Refusal> {
    let nest = site.nest(study);
    let (parallel, serial): (Vec<_>, Vec<_>) =
        found.iter().partition(|component| !component.rows.is_empty());
    if parallel.is_empty() {
        let reason = study.carried().next().map_or("it has one iteration".into(), |dependence| {
            format!(
                "its dependences tie all instances together, among them the {}",
                nest.describe(dependence)
            )
        });
        return Err(reason.into());
    }
    let mut plan = study.original.clone();
    for (number, component) in (1..).zip(&parallel) {
        let threads = threads(&nest, &component.members, block)?;
        for &id in &component.members {
            let mut rows = component
                .rows
                .iter()
                .map(|map| Row { value: map[id].clone(), attrs: Attrs::flag(attr::PARALLEL) })
                .collect_vec();
            if block > 1 {
                // Neighbouring blocks share the cache lines at their edge, so the even ones run first and then the odd.
                let number = rows[0].value.floor_div(block);
                rows = vec![number.modulo(2).into(), Row { value: number, attrs: threads.clone() }];
            }
            let place = (found.len() > 1).then(|| number.into());
            plan.tuples[id].splice(..0, place.into_iter().chain(rows));
        }
        let map = |&id: &StmtId| {
            let rows = component.rows.iter().map(|map| nest.show(id, &map[id])).join(", ");
            format!("({rows}) for {}", nest.model.statements[id].name)
        };
        site.remark(format_args!(
            "is partitioned by {}",
            component.members.iter().map(map).join(" and ")
        ));
    }
    for &id in serial.iter().flat_map(|component| &component.members) {
        plan.tuples[id].insert(0, 0.into());
    }
    Ok(plan)
}

/// The attributes of the loop over blocks. Skewed partitions differ in size, so threads take them as they come.
fn threads(nest: &Nest, members: &[StmtId], block: i64) -> Result<Attrs, GaveUp> {
    let mut attrs = Attrs::flag(attr::PARALLEL);
    if block > 1 {
        attrs.set_flag(attr::DYNAMIC);
        attrs.set_expr(attr::THREADS_IF, pays(nest, members, 1)?);
    }
    Ok(attrs)
}
