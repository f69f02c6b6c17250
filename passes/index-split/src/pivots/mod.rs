//! Blocks a closure nest (after Venkataraman, Sahni and Mukhopadhyaya, *A Blocked All-Pairs Shortest-Paths
//! Algorithm*, 2003), with snapshots in place of their assumptions on the values.
//!
//! In `for k, i, j { X[i, j] = f(X[i, j], X[i, k], X[k, j]); }` step `k` also updates its own *pivot lines*, column
//! `k` and row `k`. An element with `j <= k` sees `X[i, k]` from before that update (side 0), and one with `j > k`
//! from after it (side 1); likewise `X[k, j]` for `i`. Given both snapshots of a block's lines, every cell can take
//! the block's steps on its own.
//!
//! With `f = x + a*b` and all cells 1, step 0 makes `X[0, 0] = 2`, so `X[0, 1]` and `X[1, 0]` become 3, and
//! `X[1, 1] = 1 + 3*3` reads side 1 of both lines.

mod blocks;
mod closure;

use lxopt_ir::{BinaryOp, Expr, Function};
use lxopt_loops::Header;
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::rewrite_loops;

use closure::Closure;

/// `--split-pivots`.
pub const SPLIT_PIVOTS: PassInfo = PassInfo {
    name: "split-pivots",
    summary: "Block closure nests such as Floyd-Warshall, with snapshots of their pivot rows and columns",
    description: "Takes a perfect nest `k`, `i`, `j` over one range that writes arrays at `[i, j]` and reads them \
        there, at `[i, k]` and at `[k, j]`; `i` and `j` may be in either order. For each block of steps it runs the \
        diagonal block, then the row and column panels, and keeps each pivot row and column from just before and just \
        after its own step. The rest reads only those copies, so `--tile` sees a plain product. Every operation gets \
        the operands that it had, whatever the values and the type. A range of one block or less runs the original loops.",
    options: &[OptionSpec {
        name: "block",
        kind: OptionKind::Int(1, 4096),
        default: "96",
        help: "how many steps form a block",
    }],
    run,
};

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let block = options.int("block").unwrap_or(1);
    let changed = rewrite_loops(function, &mut |function, scope, stmt| {
        let closure = Closure::of(stmt, function, scope)?
            .inspect_err(|reason| {
                context.remark(stmt.span, format!("not split at its pivots: {reason}"))
            })
            .ok()?;
        let header = Header::of(stmt, function);
        let is_large = Expr::binary(BinaryOp::Gt, header.trips(function), block.into());
        let tests = [is_large].into_iter().chain(closure.bounds_tests(&header.counted.range));
        let test = Expr::chain(BinaryOp::And, tests)?;
        context.remark(
            stmt.span,
            format!(
                "'{}' runs in blocks of {block} steps if {}: all but the panels of a block read copies of its pivot rows and columns",
                function.name_of(closure.pivot),
                function.show(&test)
            ),
        );
        let split = blocks::build(
            &closure,
            &header.counted.range,
            block,
            function,
            scope,
            &context.settings.target,
        );
        Some(crate::versions(test, split, &header))
    });
    Ok(Outcome::changed_if(changed))
}
