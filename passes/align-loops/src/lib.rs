//! Loop alignment with replication (Allen, Callahan and Kennedy, POPL 1987).
//!
//! A dependence of distance `d` stays within one iteration if its sink is shifted by `d` less than its source. Where two
//! dependences ask for different shifts, the sink of one computes the value again instead of reading it. The copy
//! reads operands of its own, so the need may pass on to an earlier statement.
//!
//! In `A[i] = f(i); D[i] = A[i] + A[i - 1];` the distances 0 and 1 conflict, and the second statement becomes
//! `D[i] = A[i] + f(i - 1)` in all iterations but the first.

mod replicate;

use itertools::Itertools;
use lxopt_ir::{Attrs, Block, Expr, Function, attr};
use lxopt_loops::{AUTO, Aim, LOOP, Refusal, Site, Study, Unnamed, pays, rewrite_loops};
use lxopt_nest::Group;
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, PassInfo, PassResult};
use lxopt_poly::{Dependence, Distance, Plan, Row};

use replicate::Replica;

/// `--align-loops`.
pub const ALIGN_LOOPS: PassInfo = PassInfo {
    name: "align-loops",
    summary: "Sort, shift and replicate statements until their loop is parallel",
    description: "Plans a `#[parallel]` loop in place of one that carries dependences of constant distance and no cycle. \
        The statements are sorted and shifted against each other. Where shifts cannot remove a flow dependence, its \
        reader computes the value again, with the same operations. Follow it with `--hnf-codegen`.",
    options: &[
        LOOP,
        OptionSpec {
            name: "max-copies",
            kind: OptionKind::Int(0, 64),
            default: "16",
            help: "how many reads may be replaced by computation",
        },
        AUTO,
    ],
    run,
};

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let aim = Aim { verb: "align", name: options.text("loop"), unnamed: Unnamed::Try };
    let is_auto = options.flag("auto");
    rewrite_loops(function, context, aim, |site| {
        // Where memory sets the pace, the scheduler makes the same shifts when it fuses streams.
        if is_auto && (site.counted.body.len() < 2 || !site.is_compute_bound()) {
            return Ok(None);
        }
        let study = if is_auto { site.study_if_serial()? } else { Some(site.study()?) };
        let Some(study) = study else { return Ok(None) };
        let all = study.model.statements.indices().collect_vec();
        if is_auto
            && (all.len() == 1
                || pays(&site.nest(&study), &all, 1)? == Expr::bool(false)
                || site.is_in_parallel_nest())
        {
            return Ok(None);
        }
        // A copy costs what the threads would gain.
        align(
            site,
            study,
            if is_auto { 0 } else { options.int("max-copies").unwrap_or(0) },
            is_auto,
        )
    })
}

fn align(
    site: &mut Site,
    mut study: Study,
    most_copies: i64,
    is_auto: bool,
) -> Result<Option<Block>, Refusal> {
    let (mut pins, mut copies) = (Vec::new(), 0);
    let shifts = loop {
        let conflict = match shifts(site, &study)? {
            Ok(shifts) => break shifts,
            Err(conflict) => conflict,
        };
        let described = site.nest(&study).describe(conflict);
        let replica = Replica::of(conflict, &study).ok_or_else(|| {
            format!("no shift removes the {described}, and the value cannot be computed again")
        })?;
        if copies == most_copies {
            return Err(format!("the {described} is left after {copies} copies").into());
        }
        let replicated = replica.apply(&study, site)?;
        pins.append(&mut study.header.pins);
        (study, copies) = (site.study_of(&replicated, &[])?, copies + 1);
    };
    let nest = site.nest(&study);
    let mut attrs = Attrs::flag(attr::PARALLEL);
    attrs.set_flag(attr::SPLIT);
    if is_auto {
        attrs.set_expr(attr::THREADS_IF, pays(&nest, &Group::whole(&nest).members, 1)?);
    }
    let sorted = Group::whole(&nest).components(&|_, _| false);
    let plan = Plan::from_fn(&study.model, |id| {
        let place = sorted.iter().position(|own| own.members.contains(&id)).unwrap_or(0) as i64;
        vec![
            Row { value: study.model.forward(id, 0) + shifts[id.index()], attrs: attrs.clone() },
            place.into(),
        ]
    });
    let planned = site.attach(&study, &plan)?;
    site.remark(format_args!(
        "is aligned with the shifts ({}) and {copies} copies",
        shifts.iter().join(", ")
    ));
    Ok(Some([pins, planned].concat()))
}

/// A shift for each statement that brings every dependence to distance 0, or else one that stands in the way.
///
/// Dependences that replication cannot remove are served first, and then the shortest.
fn shifts<'a>(site: &Site, study: &'a Study) -> Result<Result<Vec<i64>, &'a Dependence>, Refusal> {
    let nest = site.nest(study);
    for cycle in Group::whole(&nest).components(&|_, _| false) {
        if let Some((dependence, _)) =
            cycle.unordered.pairs.iter().find(|own| own.0.carrier == Some(0))
        {
            return Err(format!("the {} lies on a cycle", nest.describe(dependence)).into());
        }
    }
    let mut edges = Vec::new();
    for dependence in &study.dependences {
        let lead = dependence.lead(&|id| study.model.forward(id, 0));
        let distance = Distance::of(&lead, &dependence.relation, &study.solver)?.as_constant();
        let distance = distance
            .ok_or_else(|| format!("the {} has no constant distance", nest.describe(dependence)))?;
        edges.push((Replica::of(dependence, study).is_some(), distance, dependence));
    }
    edges.sort_by_key(|edge| (edge.0, edge.1));
    // Each statement has a shift within its set of linked statements.
    let mut placed = (0..study.model.statements.len()).map(|set| (set, 0)).collect_vec();
    for (_, distance, dependence) in edges {
        let (source, sink) = (placed[dependence.source.index()], placed[dependence.sink.index()]);
        let correction = source.1 - distance - sink.1;
        if source.0 == sink.0 && correction != 0 {
            return Ok(Err(dependence));
        }
        placed
            .iter_mut()
            .filter(|own| own.0 == sink.0)
            .for_each(|own| *own = (source.0, own.1 + correction));
    }
    Ok(Ok(placed.into_iter().map(|own| own.1).collect()))
}
