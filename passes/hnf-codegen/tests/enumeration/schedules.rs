//! A plan gives loops in exactly its order, or is refused for a pair that it truly gets wrong.

use fastrand::Rng;
use lxopt_codegen::{Separation, generate};
use lxopt_hnf_codegen::HNF_CODEGEN;
use lxopt_interp::FaultKind;
use lxopt_ir::{Function, attr};
use lxopt_poly::{Model, Plan, rewrite_regions};
use lxopt_sets::Solver;

use crate::nests::{Features, Tuples};
use crate::trace::{Identity, Trace};
use crate::{apply, compare, for_each_nest, validated};

/// Most random plans are illegal, and the generator does not care, so here it gets them all.
#[test]
fn the_generator_follows_any_plan() {
    let features = |_: &mut Rng| Features {
        tuples: Tuples::QuasiAffine,
        opaque: false,
        locals: false,
        strides: true,
    };
    let tally = for_each_nest(features, |function, _, rng| {
        let mut result = function.clone();
        let separation = Separation { everywhere: rng.u32(..4) == 0, growth: 6 };
        let outcome = rewrite_regions(&mut result, &mut |region| {
            if !region.is_planned() {
                return Ok(());
            }
            let mut model = Model::of(region);
            let plan = Plan::read(&mut model, region.function).map_err(|_| "too many pieces")?;
            let generated = generate(region, &model, &plan, separation, &Solver::default());
            region.body = generated.map_err(|_| "gave up")?.body;
            Ok(())
        });
        match outcome {
            Ok(()) => compare(function, &validated(result), false, rng).map(|()| "in order"),
            Err(reason) => Ok(reason),
        }
    });
    assert!(tally.share("in order") > 0.97);
}

#[test]
fn a_plan_is_followed_or_refused_with_a_true_pair() {
    let features = |rng: &mut Rng| Features {
        tuples: Tuples::Any,
        opaque: rng.u32(..3) == 0,
        locals: rng.bool(),
        strides: true,
    };
    let tally =
        for_each_nest(features, |function, features, rng| match apply(HNF_CODEGEN, "", function) {
            Ok((_, warnings)) if !warnings.is_empty() => Ok("gave up"),
            Ok((result, _))
                if result.body.iter().any(|own| own.any(&|own| own.attrs.has(attr::SCHEDULE))) =>
            {
                Err(format!("a tuple is left in\n{result}"))
            }
            Ok((result, _)) => compare(function, &result, true, rng).map(|()| "in order"),
            Err(_) if features.opaque => Ok("refused, not affine"),
            Err(error) => {
                confirm(&error.message, function).map_err(|fault| format!("{fault}: {error}"))
            }
        });
    assert!(tally.share("in order") > 0.15 && tally.share("refused truly") > 0.15);
    assert!(tally.share("gave up") < 0.02);
}

/// Runs the nest at the sizes that a refusal gives, and finds its two instances there.
fn confirm(message: &str, function: &Function) -> Result<&'static str, String> {
    let Some((first, rest)) = message.split_once(" must run before ") else {
        return Ok("too many pieces");
    };
    let (second, sizes) = rest.split_once(" when ").unwrap_or((rest, ""));
    // A size that the message leaves out must not matter.
    let size =
        |name| sizes.split(", ").find_map(|own| own.strip_prefix(name)?.parse().ok()).unwrap_or(3);
    let trace = match Trace::of(function, ["N = ", "M = "].map(size)) {
        Err(fault) if fault.kind == FaultKind::Bounds => return Ok("refused outside the arrays"),
        trace => trace.unwrap(),
    };
    let find = |text: &str| {
        let wanted = identity(text);
        trace
            .events
            .iter()
            .position(|event| event.identity == wanted)
            .ok_or(format!("{text} does not run"))
    };
    let (first, second) = (find(first.rsplit_once(": ").unwrap().1)?, find(second)?);
    let (earlier, later) = (&trace.events[first], &trace.events[second]);
    let is_wrong = if message.contains("race") {
        later.time != earlier.time
    } else {
        later.time < earlier.time
    };
    let is_true = first < second && earlier.conflicts_with(later) && is_wrong;
    if is_true { Ok("refused truly") } else { Err("the plan does that pair no harm".into()) }
}

/// Reads `S1(i = 1, j = 2)`.
fn identity(text: &str) -> Identity {
    let (label, iterators) = text.trim_end_matches(')').split_once('(').unwrap();
    let values = iterators.split(", ").map(|own| own.split_once(" = ").unwrap().1.parse().unwrap());
    (label.into(), values.collect())
}
