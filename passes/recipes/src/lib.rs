//! The classic restructurings. Each takes loops and leaves loops, so any of them chain in a pipeline.

mod copy;
mod jam;
mod pairs;
mod reorder;

use lxopt_loops::{Aim, LOOP, Unnamed, rewrite_loops};
use lxopt_pass::{OptionKind, OptionSpec, Options, PassInfo};

const fn number(
    name: &'static str,
    range: (i64, i64),
    default: &'static str,
    help: &'static str,
) -> OptionSpec {
    OptionSpec { name, kind: OptionKind::Int(range.0, range.1), default, help }
}

const fn word(name: &'static str, help: &'static str) -> OptionSpec {
    OptionSpec { name, kind: OptionKind::Text, default: "", help }
}

fn aim<'a>(verb: &'a str, options: &'a Options, unnamed: Unnamed) -> Aim<'a> {
    Aim { verb, name: options.text("loop"), unnamed }
}

fn int(options: &Options, name: &str) -> i64 {
    options.int(name).expect("the option has a default")
}

/// `--fission`.
pub const FISSION: PassInfo = PassInfo {
    name: "fission",
    summary: "Give each cycle of dependences a loop of its own",
    description: "Distributes a loop over the strongly connected components of its dependences, sorting the statements \
        where it must. A `var` that then passes between the loops becomes an array. By default, the outermost loops \
        that can be split.",
    options: &[LOOP],
    run: |function, options, context| {
        rewrite_loops(function, context, aim("distribute", options, Unnamed::Try), reorder::fission)
    },
};

/// `--fuse`.
pub const FUSE: PassInfo = PassInfo {
    name: "fuse",
    summary: "Fuse a loop with the next",
    description: "Runs equal values of the two iterators in one iteration, with guards where the ranges differ, and goes \
        on to a third loop if the second has the same name. By default, all neighbours that may be fused.",
    options: &[
        LOOP,
        number("shift", (-1 << 20, 1 << 20), "0", "how much later the next loop runs"),
    ],
    run: |function, options, context| {
        rewrite_loops(function, context, aim("fuse", options, Unnamed::Try), |site| {
            reorder::fuse(site, options.text("loop"), int(options, "shift"))
        })
    },
};

/// `--interchange`.
pub const INTERCHANGE: PassInfo = PassInfo {
    name: "interchange",
    summary: "Exchange a loop with one inside it",
    description: "The bounds may depend on each other. Statements outside the inner loop are first given loops of their \
        own. By default, the two outermost loops of each nest.",
    options: &[
        LOOP,
        word("with", "the other loop, inside or outside; by default the next one inside"),
    ],
    run: |function, options, context| {
        pairs::interchange(function, context, options.text("loop"), options.text("with"))
    },
};

/// `--reverse`.
pub const REVERSE: PassInfo = PassInfo {
    name: "reverse",
    summary: "Run a loop backwards",
    description: "By default, the outermost loops.",
    options: &[LOOP],
    run: |function, options, context| {
        rewrite_loops(function, context, aim("reverse", options, Unnamed::Insist), reorder::reverse)
    },
};

/// `--skew`.
pub const SKEW: PassInfo = PassInfo {
    name: "skew",
    summary: "Add a multiple of an outer iterator to an inner one",
    description: "The order stays as it was. The default factor is the least with which `--interchange` then gives a \
        wavefront, whose inner loop is parallel. By default, the second loop of each nest is skewed by the first.",
    options: &[
        LOOP,
        word("by", "the outer loop; by default the next one outside"),
        number("factor", (-1 << 10, 1 << 10), "", "the multiple"),
    ],
    run: |function, options, context| {
        pairs::skew(
            function,
            context,
            options.text("loop"),
            options.text("by"),
            options.int("factor"),
        )
    },
};

/// `--strip-mine`.
pub const STRIP_MINE: PassInfo = PassInfo {
    name: "strip-mine",
    summary: "Cut a loop into a loop over strips and a loop within one",
    description: "The strips of `i` are counted by `ii`, and those of a longer `name` by `name_tile`. By default, the \
        innermost loops.",
    options: &[LOOP, number("size", (2, 1 << 20), "32", "the iterations in a strip")],
    run: |function, options, context| {
        rewrite_loops(function, context, aim("strip-mine", options, Unnamed::Innermost), |site| {
            reorder::strip_mine(site, int(options, "size"))
        })
    },
};

/// `--unroll`.
pub const UNROLL: PassInfo = PassInfo {
    name: "unroll",
    summary: "Repeat the body of a loop",
    description: "A second loop runs the remaining iterations. A loop with a constant count up to the factor goes \
        altogether. By default, the innermost loops.",
    options: &[LOOP, number("factor", (2, 256), "4", "the copies of the body")],
    run: |function, options, context| {
        rewrite_loops(function, context, aim("unroll", options, Unnamed::Innermost), |site| {
            copy::unroll(site, int(options, "factor"))
        })
    },
};

/// `--unroll-and-jam`.
pub const UNROLL_AND_JAM: PassInfo = PassInfo {
    name: "unroll-and-jam",
    summary: "Unroll an outer loop and fuse the copies of the loops inside it",
    description: "By default, the outermost loop of each nest.",
    options: &[LOOP, number("factor", (2, 64), "4", "the iterations that run side by side")],
    run: |function, options, context| {
        rewrite_loops(function, context, aim("unroll and jam", options, Unnamed::Insist), |site| {
            jam::unroll_and_jam(site, int(options, "factor"))
        })
    },
};

/// `--peel`.
pub const PEEL: PassInfo = PassInfo {
    name: "peel",
    summary: "Take the first or last iterations out of a loop",
    description: "Each runs under a test that the loop would have reached it. By default, the first iteration of the \
        innermost loops.",
    options: &[
        LOOP,
        number("first", (0, 64), "", "iterations to take from the start"),
        number("last", (0, 64), "", "iterations to take from the end"),
    ],
    run: |function, options, context| {
        let last = options.int("last");
        let first = options.int("first").unwrap_or(last.is_none().into());
        rewrite_loops(function, context, aim("peel", options, Unnamed::Innermost), |site| {
            copy::peel(site, first, last.unwrap_or(0))
        })
    },
};

/// `--split`.
pub const SPLIT: PassInfo = PassInfo {
    name: "split",
    summary: "Cut the range of a loop in two",
    description: "The second loop starts at the first iteration that has reached a value. By default, the innermost \
        loops are halved.",
    options: &[LOOP, word("at", "the value, an expression with no spaces such as 'N-2'")],
    run: |function, options, context| {
        rewrite_loops(function, context, aim("split", options, Unnamed::Innermost), |site| {
            copy::split(site, options.text("at"))
        })
    },
};

/// `--coalesce`.
pub const COALESCE: PassInfo = PassInfo {
    name: "coalesce",
    summary: "Turn a perfect rectangular nest into one loop",
    description: "The old iterators are computed from the new one, which is `#[parallel]` if they all were. By default, \
        the outermost loops of each nest.",
    options: &[LOOP, number("depth", (2, 16), "", "how many loops; by default as many as can be")],
    run: |function, options, context| {
        rewrite_loops(function, context, aim("coalesce", options, Unnamed::Try), |site| {
            copy::coalesce(site, options.int("depth").map(|depth| depth as usize))
        })
    },
};
