//! The passes of the stock tool, and its automatic pipeline.

use lxopt_pass::{PassInfo, Registry};

/// Every pass, one a line, in the order of `--help`.
const PASSES: &[PassInfo] = &[
    lxopt_dependence::PRINT_DEPS,
    lxopt_access_matrix::ACCESS_MATRIX,
    lxopt_legalize::LEGALIZE,
    lxopt_align::ALIGN,
    lxopt_hnf_codegen::HNF_CODEGEN,
    lxopt_guard_elim::GUARD_ELIM,
    lxopt_locality::PRINT_LOCALITY,
    lxopt_explain::EXPLAIN,
    lxopt_storage::PRINT_DATAFLOW,
    lxopt_storage::RENAME,
    lxopt_storage::PRIVATIZE,
    lxopt_storage::FOLD_TEMPORARIES,
    lxopt_storage::EXPAND,
    lxopt_storage::FOLD,
    lxopt_storage::SLIDE,
    lxopt_index_split::SPLIT_PIVOTS,
    lxopt_index_split::SPLIT_REDUCTION,
    lxopt_schedule::SCHEDULE,
    lxopt_tile::TILE,
    lxopt_parallelize::PARALLELIZE,
    lxopt_pack::PACK,
    lxopt_pack::LOCKSTEP,
    lxopt_vectorize::VECTORIZE,
    lxopt_contract::CONTRACT,
    lxopt_recipes::FISSION,
    lxopt_recipes::FUSE,
    lxopt_recipes::INTERCHANGE,
    lxopt_recipes::REVERSE,
    lxopt_recipes::SKEW,
    lxopt_recipes::STRIP_MINE,
    lxopt_recipes::UNROLL,
    lxopt_recipes::UNROLL_AND_JAM,
    lxopt_recipes::PEEL,
    lxopt_recipes::SPLIT,
    lxopt_recipes::COALESCE,
    lxopt_partition::PARTITION,
    lxopt_align_loops::ALIGN_LOOPS,
    lxopt_dopipe::DOPIPE,
    lxopt_dopipe::DOACROSS,
    lxopt_parallelize::COLLAPSE,
    lxopt_parallelize::BALANCE,
    lxopt_prefetch::PREFETCH,
    lxopt_plain_path::PLAIN_PATH,
    lxopt_plain_path::DROP_PLAIN_PATH,
    lxopt_spmd::DISTRIBUTE,
    lxopt_spmd::SPMD,
    lxopt_spmd::PRINT_COMM,
    lxopt_split_borders::SPLIT_BORDERS,
    lxopt_parallelize::TEAM,
    lxopt_induction::SIMPLIFY,
    lxopt_induction::INDUCTION,
    lxopt_induction::STRENGTH_REDUCE,
    lxopt_cost::PRINT_COST,
    lxopt_idioms::IDIOMS,
    lxopt_tasks::TASKS,
    lxopt_tasks::GROUPS,
    lxopt_tasks::PRINT_TASKS,
    lxopt_straighten::SETTLE,
    lxopt_straighten::UNTILE,
    lxopt_straighten::GATHER,
    lxopt_straighten::UNROLL_SHORT,
    lxopt_straighten::UNROLL_PERIOD,
    lxopt_straighten::MERGE_UPDATES,
    lxopt_straighten::SPECULATE,
    lxopt_straighten::NARROW,
];

/// What `-O3` runs.
const O3: &str = "plain-path,induction,settle,untile,gather,privatize,lockstep,fold-temporaries,slide,\
    unroll-period,settle,split-borders,unroll-short,merge-updates,speculate,narrow,\
    split-pivots,split-reduction,partition{auto},align-loops{auto},\
    dopipe{short-nests},expand{auto},schedule,tile,parallelize,hnf-codegen,fold{auto},\
    idioms{auto},dopipe{auto},doacross{auto},tasks{auto},groups{auto},\
    pack,vectorize,prefetch,contract,strength-reduce{auto},collapse,balance,team,drop-plain-path";

/// The passes and pipelines of the stock `lxopt`.
pub fn registry() -> Registry {
    PASSES.iter().copied().fold(Registry::default(), Registry::with).with_pipeline("O3", O3)
}
