//! Random nests with random directives, through the whole method.

use indexmap::IndexMap;
use lxopt_access_matrix::Nests;
use lxopt_align::{ALIGN, align};
use lxopt_guard_elim::GUARD_ELIM;
use lxopt_hnf_codegen::HNF_CODEGEN;
use lxopt_ir::{Function, attr};
use lxopt_legalize::LEGALIZE;
use lxopt_locality::{Counts, measure};
use lxopt_pass::{Context, PassInfo};
use lxopt_placement::Grid;
use lxopt_sets::Solver;
use lxopt_testkit::{
    Features, assert_same_results, parse_function, random_function, run_passes, seeds,
    with_random_directives,
};

const GRIDS: [&[i64]; 4] = [&[4], &[3], &[2, 2], &[2, 3]];

fn case(seed: u64, features: Features) -> (Function, &'static [i64], String) {
    let grid = GRIDS[seed as usize / 4 % GRIDS.len()];
    let extents: Vec<_> = grid.iter().map(i64::to_string).collect();
    let function = with_random_directives(&random_function(seed, features), seed);
    (function, grid, format!("procs={}", extents.join("x")))
}

fn apply(function: &Function, pass: PassInfo, options: &str) -> Function {
    run_passes(function, &[(pass, options)])
        .unwrap_or_else(|error| panic!("{error} in\n{function}"))
}

/// The counts of each processor.
fn counts(function: &Function, grid: &[i64]) -> Vec<(i64, Counts)> {
    let sizes = IndexMap::from([("N".into(), 6), ("M".into(), 5)]);
    let locality = measure(function, grid, &sizes);
    locality
        .unwrap_or_else(|error| panic!("{error} in\n{function}"))
        .processors
        .into_iter()
        .collect()
}

fn total(function: &Function, grid: &[i64]) -> Counts {
    measure(function, grid, &IndexMap::new()).unwrap().total()
}

#[test]
fn results_and_locality_survive_code_generation() {
    for seed in seeds(20) {
        let features = Features { max_depth: 3, ..Features::ALL };
        let (mut before, grid, procs) = case(seed, features);
        if seed % 5 == 4 {
            before = random_function(seed, features);
        }
        let planned = match seed % 4 {
            0 => apply(&before, LEGALIZE, ""),
            1 => apply(&before, ALIGN, ""),
            _ => apply(&before, ALIGN, &procs),
        };
        let has_plan = planned.body.iter().any(|own| own.any(&|own| own.attrs.has(attr::SCHEDULE)));
        assert!(has_plan, "no plan for\n{before}");
        let generated = apply(&planned, HNF_CODEGEN, "");
        let piped = apply(&parse_function(&planned.to_string()), HNF_CODEGEN, "");
        assert_eq!(generated.to_string(), piped.to_string());
        let split = apply(&generated, GUARD_ELIM, "");
        assert_same_results(&before, &split);
        for after in [generated, split] {
            assert_eq!(counts(&planned, grid), counts(&after, grid), "\n{planned}\n{after}");
        }
    }
}

/// With constant sizes, the planner's own count is what a run of its plan measures.
#[test]
fn align_counts_exactly_and_is_never_worse() {
    let features =
        Features { max_depth: 3, symbolic: false, local_arrays: false, ..Features::AFFINE };
    let (mut exact, mut improved) = (0, 0);
    for seed in seeds(40) {
        let (before, grid, procs) = case(seed, features);
        let nests = Context::default().analysis::<Nests>(&before);
        let choose = |nest| align(nest, &Grid::new(grid).unwrap(), &Solver::default());
        let choices = nests.iter().unwrap().map(|nest| choose(nest.into()).unwrap().1.unwrap());
        let choices: Vec<_> = choices.collect();
        if !choices.iter().all(|choice| choice.is_exact) {
            continue;
        }
        let planned = apply(&before, ALIGN, &procs);
        let (old, new) = (total(&before, grid), total(&planned, grid));
        let saved: f64 = choices.iter().map(|own| own.original.accesses - own.cost.accesses).sum();
        assert!(new.remote <= old.remote, "{old:?} became {new:?} in\n{planned}");
        assert_eq!(old.remote - new.remote, saved as u64, "in\n{planned}");
        if let [only] = choices.as_slice()
            && only.original.accesses == old.remote as f64
        {
            assert_eq!(new.distinct, only.cost.elements as u64, "in\n{planned}");
            assert!(new.distinct <= old.distinct, "{old:?} became {new:?} in\n{planned}");
        }
        exact += 1;
        improved += u64::from(new.remote < old.remote);
    }
    assert!(exact < 20 || 2 * improved > exact, "only {improved} of {exact} improved");
}
