//! The dependences are the pairs of instances that the interpreter sees touch one cell.

use std::collections::{BTreeSet, HashMap};

use itertools::{Itertools, iproduct};
use lxopt_ir::VarId;
use lxopt_poly::{Dependence, Kind, Model, Scope, StmtId, vars};
use lxopt_sets::{Constraint, Solver, Var};

use crate::nests::{Features, Tuples};
use crate::trace::{Event, Sizes, Trace};
use crate::{for_each_nest, runs};

/// Longer traces have too many pairs.
const LONGEST_TRACE: usize = 120;

type Instance = (StmtId, Vec<i64>);
type Pairs = BTreeSet<(Instance, Instance, Kind, VarId)>;

#[test]
fn dependences_equal_enumeration_and_cover_it_where_the_nest_is_not_affine() {
    let features = |rng: &mut fastrand::Rng| Features {
        tuples: Tuples::None,
        opaque: rng.u32(..4) == 0,
        locals: true,
        strides: true,
    };
    let tally = for_each_nest(features, |function, features, rng| {
        let model = Model::new(function, &Scope::of(function), &function.body);
        let Ok(dependences) = model.dependences(&Solver::default()) else { return Ok("gave up") };
        let is_exact = !features.opaque && !model.statements.iter().any(|own| own.is_compound());
        let mut outcome = "no pair";
        for (sizes, trace) in runs(function, rng) {
            if trace.events.len() > LONGEST_TRACE {
                continue;
            }
            let seen = enumerated(&trace, &model);
            let missed = seen
                .iter()
                .find(|pair| !dependences.iter().any(|own| holds(own, pair, &model, sizes)));
            if let Some(missed) = missed {
                return Err(format!("{missed:?} is missed at {sizes:?}"));
            }
            if is_exact
                && let Some(extra) = listed(&dependences, &model, sizes).difference(&seen).next()
            {
                return Err(format!("{extra:?} is no dependence at {sizes:?}"));
            }
            if !seen.is_empty() {
                outcome = if is_exact { "equal" } else { "covered" };
            }
        }
        Ok(outcome)
    });
    assert!(tally.share("equal") > 0.3 && tally.share("gave up") < 0.01);
}

#[test]
fn chains_of_the_sufficient_dependences_join_every_dependent_pair() {
    for seed in lxopt_testkit::seeds(6) {
        let function =
            lxopt_testkit::parse_function(&long_body(&mut fastrand::Rng::with_seed(seed)));
        let (model, solver) =
            (Model::new(&function, &Scope::of(&function), &function.body), Solver::default());
        let [all, some] =
            [model.dependences(&solver), model.sufficient_dependences(&solver)].map(|found| {
                let pairs = listed(&found.unwrap(), &model, [3, 2]).into_iter();
                pairs.map(|pair| (pair.0, pair.1)).into_group_map()
            });
        assert!(
            some.values().flatten().count() < all.values().flatten().count() / 2,
            "seed {seed}"
        );
        for (source, sinks) in &all {
            let (mut reached, mut open) = (BTreeSet::new(), vec![source]);
            while let Some(next) = open.pop() {
                open.extend(
                    some.get(next).into_iter().flatten().filter(|&own| reached.insert(own)),
                );
            }
            let missed = sinks.iter().find(|sink| !reached.contains(sink));
            assert_eq!(missed, None, "seed {seed}: after {source:?} in\n{function}");
        }
    }
}

/// A loop that updates a few cells many times, some of them under tests and in inner loops.
fn long_body(rng: &mut fastrand::Rng) -> String {
    let mut statement = |_| {
        let [target, operand] =
            [(); 2].map(|()| rng.choice(["i", "i", "i", "i + 1", "1"]).unwrap());
        let update = format!("A[{target}] = A[{operand}] + 1.0;");
        match rng.u32(..10) {
            0 => format!("if i > 0 {{ {update} }}"),
            1 => format!("if A[i] > 0.0 {{ {update} }}"),
            2 => format!("for j in 0..M {{ A[j] = A[{operand}]; {update} }}"),
            _ => update,
        }
    };
    let body = (0..24).map(&mut statement).join("\n");
    format!("func @f(N: index, M: index, A: f64[9]) {{ for i in 0..N {{ {body} }} }}")
}

fn enumerated(trace: &Trace, model: &Model) -> Pairs {
    let mut owners = HashMap::new();
    for (id, statement) in model.statements.iter_enumerated() {
        statement
            .stmt
            .walk(&mut |inner| owners.extend(inner.label.clone().map(|label| (label, id))));
    }
    let instance = |event: &Event| {
        let id = owners[&event.identity.0];
        (id, event.identity.1[..model.statements[id].depth()].to_vec())
    };
    let mut pairs = Pairs::new();
    for (earlier, later) in trace.events.iter().tuple_combinations() {
        for (first, second) in iproduct!(&earlier.cells, &later.cells).filter(|(a, b)| a.0 == b.0) {
            let kind = match (first.1, second.1) {
                (true, true) => Kind::Output,
                (true, false) => Kind::Flow,
                (false, true) => Kind::Anti,
                (false, false) => continue,
            };
            pairs.insert((instance(earlier), instance(later), kind, first.0.var));
        }
    }
    pairs.retain(|pair| pair.0 != pair.1);
    pairs
}

/// The iterators of both instances.
fn ends(dependence: &Dependence, model: &Model) -> [Vec<Var>; 2] {
    let later = (0..model.statements[dependence.sink].depth()).map(vars::sink_iterator);
    [model.statements[dependence.source].iterators(), later.collect()]
}

fn with_sizes(dependence: &Dependence, model: &Model, sizes: Sizes) -> lxopt_sets::Conj {
    dependence
        .relation
        .substitute(&|var| Some(sizes[model.symbols.get(var)?.named_var()?.index()].into()))
}

fn holds(
    dependence: &Dependence,
    (source, sink, kind, var): &(Instance, Instance, Kind, VarId),
    model: &Model,
    sizes: Sizes,
) -> bool {
    let fixed = ends(dependence, model).concat().into_iter().zip(source.1.iter().chain(&sink.1));
    let fixed = fixed.map(|(iterator, &value)| Constraint::equal(iterator, value)).collect_vec();
    (dependence.source, dependence.sink, dependence.kind, dependence.var)
        == (source.0, sink.0, *kind, *var)
        && !Solver::default().is_empty_with(&with_sizes(dependence, model, sizes), &fixed).unwrap()
}

fn listed(dependences: &[Dependence], model: &Model, sizes: Sizes) -> Pairs {
    let mut pairs = Pairs::new();
    for dependence in dependences {
        let (ends, relation) = (ends(dependence, model), with_sizes(dependence, model, sizes));
        let mut visit = |point: &[i64]| {
            let (earlier, later) = point.split_at(ends[0].len());
            let (source, sink) =
                ((dependence.source, earlier.to_vec()), (dependence.sink, later.to_vec()));
            pairs.insert((source, sink, dependence.kind, dependence.var));
        };
        Solver::default().for_each_point(&relation, &ends.concat(), &mut visit).unwrap();
    }
    pairs
}
