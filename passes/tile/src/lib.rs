//! Tiles the bands of a plan for the caches, and orders each tile's loops for registers and vectors.

mod arrange;
mod fixed;
mod kernel;
mod sizes;
mod traffic;

use lxopt_ir::Function;
use lxopt_nest::replan;
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, PassInfo, PassResult, Target};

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
    options: &[
        OptionSpec {
            name: "sizes",
            kind: OptionKind::Ints(1, 1 << 30),
            default: "",
            help: "the tile's extent along each row of the band, outermost first",
        },
        OptionSpec {
            name: "l1-percent",
            kind: OptionKind::Int(1, 1000),
            default: "100",
            help: "how much of the first-level cache to plan for",
        },
        OptionSpec {
            name: "l2-percent",
            kind: OptionKind::Int(1, 1000),
            default: "100",
            help: "how much of the second-level cache to plan for",
        },
        OptionSpec {
            name: "time-tiles",
            kind: OptionKind::Choice(&["diamond", "pipeline"]),
            default: "diamond",
            help: "diamonds that all start at once, in one or two dimensions and where those are legal, or always parallelograms in a pipeline",
        },
    ],
    run,
};

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let share = |bytes: usize, option| bytes * options.int(option).unwrap_or(100) as usize / 100;
    let machine = &context.settings.target;
    let target = Target {
        l1_bytes: share(machine.l1_bytes, "l1-percent"),
        l2_bytes: share(machine.l2_bytes, "l2-percent"),
        ..machine.clone()
    };
    replan(function, context, "tiled", |nest| match options.ints("sizes") {
        [] => arrange::plan(nest, &target, options.text("time-tiles") == Some("diamond")),
        sizes => fixed::plan(nest, sizes),
    })
}
