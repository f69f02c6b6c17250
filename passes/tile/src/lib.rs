//! Tiles the bands of a plan for the caches, and orders each tile's loops for registers and vectors.

mod arrange;
mod fixed;
mod kernel;
mod sizes;
mod traffic;

use lxopt_ir::Function;
use lxopt_nest::replan;
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, PassInfo, PassResult};

/// `--tile`.
pub const TILE: PassInfo = PassInfo {
    name: "tile",
    summary: "Plan tiles for the caches and the registers",
    description: "Rewrites the plan of each nest, or its original order if it has none. With `sizes`, it tiles the \
        outermost permutable band by those sizes and does no more; a remark names any dependence that ends the band \
        early. Without, a model of the target chooses the cache tiles, distributes the statements within each, and \
        gives each innermost nest a kernel: accumulators in a tile of vector registers, a stream of vectors, or \
        several recurrences side by side. Loops that `--vectorize` is to expand are marked `#[vector]` and `#[jam]`. \
        Every cell still gets its updates in their original order.",
    options: &[OptionSpec {
        name: "sizes",
        kind: OptionKind::Ints(1, 1 << 30),
        default: "",
        help: "the tile's extent along each row of the band, outermost first",
    }],
    run,
};

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    replan(function, context, "tiled", |nest| match options.ints("sizes") {
        [] => arrange::plan(nest),
        sizes => fixed::plan(nest, sizes),
    })
}
