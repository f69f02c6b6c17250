//! Threads for loops whose dependences form cycles. Both passes only write a plan with a `#[pipeline]` entry, whose
//! flags the code generator adds. A thread waits only for an earlier iteration of that loop, so none can deadlock.

mod across;
mod snapshot;
mod stages;

use lxopt_ir::{Attrs, BinaryOp, Block, Expr, Function, Stmt, attr};
use lxopt_loops::{AUTO, Aim, LOOP, Refusal, Site, Study, Unnamed, cycles, pays, rewrite_loops};
use lxopt_nest::{Group, Nest};
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, PassInfo, PassResult};
use lxopt_poly::{Dependence, Plan};
use lxopt_sets::GaveUp;

const BLOCK: OptionSpec = OptionSpec {
    name: "block",
    kind: OptionKind::Int(1, 1 << 20),
    default: "",
    help: "the iterations between two synchronizations; by default enough to hide their cost",
};

/// `--dopipe`.
pub const DOPIPE: PassInfo = PassInfo {
    name: "dopipe",
    summary: "Run the cycles of a loop as the stages of a pipeline",
    description: "Cuts the strongly connected components of a loop into stages of about equal work. Each stage runs all \
        iterations on one thread, a block behind the stage before it. With fewer threads than stages, the stages take turns.",
    options: &[
        LOOP,
        BLOCK,
        OptionSpec {
            name: "stages",
            kind: OptionKind::Int(2, 256),
            default: "",
            help: "the most stages; by default the target's threads",
        },
        AUTO,
        OptionSpec {
            name: "short-nests",
            kind: OptionKind::Flag,
            default: "false",
            help: "as `auto`, but only where recurrences run on through short inner loops, which tiles cannot overlap",
        },
    ],
    run: |function, options, context| {
        overlap(function, options, context, "pipeline", options.flag("short-nests"), stages::plan)
    },
};

/// `--doacross`.
pub const DOACROSS: PassInfo = PassInfo {
    name: "doacross",
    summary: "Overlap the iterations of a loop that carries dependences",
    description: "Deals blocks of iterations to the threads in turn. A block waits for the one before it only at the \
        statements that need it, so the rest overlaps. Where all statements lie on one cycle inside an inner loop, each \
        iteration follows the one before it along that loop, skewed as far as the dependences ask.",
    options: &[LOOP, BLOCK, AUTO],
    run: |function, options, context| {
        overlap(function, options, context, "overlap", false, across::plan)
    },
};

/// The cycles of work between two synchronizations that make one cost a few percent, even if threads share a core.
const CYCLES_IN_BLOCK: f64 = 100_000.0;
/// The least estimated speed-up for which `auto` acts.
const LEAST_GAIN: f64 = 1.4;
/// How much more a loop must gain across its iterations than in stages.
const LEAD: f64 = 1.1;
/// An inner loop of up to this many iterations does not fill a row of tiles.
const SHORT_LOOP: u64 = 64;
/// One core overlaps iterations of fewer cycles than this by itself, and threads would only add traffic.
const LEAST_CYCLES: f64 = 40.0;

/// A plan whose first entry is the pipeline.
struct Overlap {
    plan: Plan,
    /// The estimated speed-up on the target.
    gain: f64,
    /// What it does, for the remark.
    summary: String,
}

type Planner = fn(&Site, &mut Study, &Options) -> Result<Overlap, Refusal>;

fn overlap(
    function: &mut Function,
    options: &Options,
    context: &Context,
    verb: &str,
    only_short_nests: bool,
    planner: Planner,
) -> PassResult {
    let is_auto = options.flag("auto") || only_short_nests;
    let aim = Aim { verb, name: options.text("loop"), unnamed: Unnamed::Try };
    rewrite_loops(function, context, aim, |site| -> Result<Option<Block>, Refusal> {
        if only_short_nests && !is_short_nest(site) {
            return Ok(None);
        }
        let study = if is_auto { site.study_if_serial()? } else { Some(site.study()?) };
        let Some(mut study) = study else { return Ok(None) };
        let is_also_inner = |outer: &Dependence| {
            study.dependences.iter().any(|own| own.var == outer.var && own.carrier > Some(0))
        };
        if only_short_nests && !study.carried().any(is_also_inner) {
            return Ok(None);
        }
        if is_auto && cycles(&site.nest(&study), &all(&study), 1)? < LEAST_CYCLES {
            return Ok(None);
        }
        if study.carried().next().is_none() {
            return Err("it carries no dependence, so --parallelize can share it".into());
        }
        if let Some(copied) = snapshot::with_copies(site.stmt, site.function) {
            study = site.study_of(&copied, &[])?;
        }
        let Overlap { mut plan, gain, summary } = planner(site, &mut study, options)?;
        let mut attrs = Attrs::flag(attr::PIPELINE);
        if is_auto {
            if gain < LEAST_GAIN {
                return Err(format!("it would be only {gain:.1} times as fast").into());
            }
            // Stages never wait for a later one, so they are taken unless iterations would overlap better.
            let rival = across::plan(site, &mut study, options).map_or(0.0, |own| own.gain);
            if rival > LEAD * gain {
                return Err(format!(
                    "overlapping its iterations would be {rival:.1} times as fast, not {gain:.1}"
                )
                .into());
            }
            let test = pays(&site.nest(&study), &all(&study), 1)?;
            if test == Expr::bool(false) || site.is_in_parallel_nest() {
                return Ok(None);
            }
            attrs.set_expr(attr::THREADS_IF, test);
        }
        plan.tuples.iter_mut().for_each(|tuple| tuple[0].attrs = attrs.clone());
        let mut loops = site.reorder(&study, &plan)?;
        if only_short_nests {
            loops.last_mut().into_iter().for_each(|own| own.attrs.set_flag(attr::KEEP));
        }
        site.remark(summary);
        let Some(pays) = attrs.expr(attr::THREADS_IF) else { return Ok(Some(loops)) };
        // A lone core overlaps the cycles of the loop as it was, but not those of separate blocks.
        let has_threads = Expr::binary(BinaryOp::Gt, Expr::Threads, 1.into());
        let mut serial = site.stmt.clone();
        serial.attrs.set_flag(attr::KEEP);
        let (pins, loops) = loops.split_at(study.header.pins.len());
        let test = Expr::binary(BinaryOp::And, pays.clone(), has_threads);
        Ok(Some(
            [pins, &[Stmt::branch(test, loops.to_vec(), vec![serial], site.stmt.span)]].concat(),
        ))
    })
}

/// Whether the loop holds others, all of them short, and no vectors could run it.
fn is_short_nest(site: &Site) -> bool {
    let mut trips = Vec::new();
    lxopt_ir::walk(&site.counted.body, &mut |stmt| {
        trips.extend(stmt.as_loop().map(|own| own.range.extent().as_int()))
    });
    let is_short = |trips: &Option<i64>| trips.is_some_and(|own| own.unsigned_abs() <= SHORT_LOOP);
    !trips.is_empty() && trips.iter().all(is_short) && site.is_compute_bound()
}

fn all(study: &Study) -> Vec<lxopt_poly::StmtId> {
    study.model.statements.indices().collect()
}

/// The strongly connected components in an order in which they can run, with the cycles of one iteration of each.
fn weighed_components<'a>(nest: &'a Nest<'a>) -> Result<Vec<(Group<'a>, f64)>, GaveUp> {
    let weigh = |group: Group<'a>| Ok((group.clone(), cycles(nest, &group.members, 1)?));
    Group::whole(nest).components(&|_, _| false).into_iter().map(weigh).collect()
}

/// The iterations in a block, if each has this many cycles.
fn block_size(options: &Options, cycles: f64) -> i64 {
    options.int("block").unwrap_or(((CYCLES_IN_BLOCK / cycles) as u64).next_power_of_two() as i64)
}
