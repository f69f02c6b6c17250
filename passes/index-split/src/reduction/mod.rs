//! Tiles dynamic programming over intervals (after Mullapudi and Bondhugula, *Tiling for Dynamic Scheduling*,
//! IMPACT 2014, and Wonnacott, Jin and Lake, *Automatic Tiling of "Mostly-Tileable" Loop Nests*, IMPACT 2015).
//!
//! In `T[i, j] = min(T[i, j], T[i, k] + T[k + 1, j])` both the first and the last `k` read a neighbour of the cell, so
//! no order of tiles keeps the updates in order. They commute, though. Each instance is placed at the cell that it
//! writes, and the cells are tiled; the *bulk* of a tile are the updates whose operands all lie in finished tiles.
//!
//! With tiles of 4, the cell `T[1, 14]` takes `k` from 3 to 11 in the bulk, 1 and 2 once the rows below it are done,
//! and 12 and 13 as the cells to its left are done.

mod phases;
mod table;
mod update;

use lxopt_codegen::{Separation, generate};
use lxopt_ir::{Attrs, BinaryOp, Block, Expr, Function, Stmt, StmtKind, attr};
use lxopt_loops::Header;
use lxopt_nest::BUDGET;
use lxopt_pass::{Context, FpMode, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Model, Region, Scope, name_extrema, rewrite_loops};
use lxopt_sets::{GaveUp, Solver};

use phases::Phases;
use table::Table;

/// `--split-reduction`.
pub const SPLIT_REDUCTION: PassInfo = PassInfo {
    name: "split-reduction",
    summary: "Tile dynamic programming over intervals, by reordering updates that commute",
    description: "Takes a nest that fills a table, where a reduction into each cell reads cells that approach it from \
        one side and recede on another, as in matrix-chain ordering or RNA folding. Integer `min`, `max`, `+`, `&`, `|` \
        and `^` updates of one cell commute exactly, and so do `&&` and `||` where no operand can fault; floats need \
        `--fp=reassociate`. The cells are tiled, and rows of tiles form a `#[pipeline]`. Each tile runs its \
        initializations, then the updates that read only finished tiles, which `--tile` sees as a plain product, then \
        the rest. All other dependences are checked and kept. Up to two tiles run the original loops.",
    options: &[OptionSpec {
        name: "tile",
        kind: OptionKind::Int(1, 4096),
        default: "48",
        help: "the side of a tile of cells",
    }],
    run,
};

/// The rows of tiles from which splitting pays, and from which threads do.
const TILES_TO_SPLIT: i64 = 2;
const TILES_FOR_THREADS: i64 = 8;

/// Why a nest of the right kind stays as it is.
struct Refusal(String);

impl From<GaveUp> for Refusal {
    fn from(reason: GaveUp) -> Self {
        Self(reason.to_string())
    }
}

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let tile = options.int("tile").unwrap_or(1);
    let changed = rewrite_loops(function, &mut |function, scope, stmt| {
        split(stmt, tile, function, scope, context).unwrap_or_else(|Refusal(reason)| {
            context.remark(stmt.span, format!("its reduction is not split: {reason}"));
            None
        })
    });
    Ok(Outcome::changed_if(changed))
}

fn split(
    stmt: &Stmt,
    tile: i64,
    function: &mut Function,
    scope: &Scope,
    context: &Context,
) -> Result<Option<Block>, Refusal> {
    // The stages of a pipeline are tiles already.
    if stmt.any(&Stmt::is_sealed) || scope.loops.iter().any(|outer| outer.attrs.has(attr::PIPELINE))
    {
        return Ok(None);
    }
    let mut nest = stmt.clone();
    nest.walk_mut(&mut |inner| match &mut inner.kind {
        StmtKind::Assign(assign) => drop(name_extrema(function, assign)),
        _ => inner.attrs = Attrs::default(),
    });
    let (body, solver) = (vec![nest], Solver::new(BUDGET));
    let mut model = Model::new(function, scope, &body);
    let Some(table) = Table::find(&model, function, &solver)? else { return Ok(None) };
    let name = function.name_of(table.array).to_string();
    if function.vars[table.array].ty.scalar.is_float()
        && context.settings.fp < FpMode::Reassociate
        && !stmt.may_reassociate(table.array)
    {
        return Err(Refusal(format!(
            "the floating-point updates of '{name}' would be reordered, which needs --fp=reassociate"
        )));
    }
    update::check_lazy_operands(&mut model, &table, function, scope, &solver)?;
    let header = Header::of(stmt, function);
    let trips = header.trips(function);
    let exceeds = |tiles: i64| Expr::binary(BinaryOp::Gt, trips.clone(), (tiles * tile).into());
    let Phases { model, mut plan } = Phases::legal(&model, &table, tile, function, &solver)?;
    for tuple in &mut plan.tuples {
        tuple[0].attrs.set_expr(attr::THREADS_IF, exceeds(TILES_FOR_THREADS));
    }
    let mut region = Region { function, scope, body, stands_alone: false };
    let tiles = generate(&mut region, &model, &plan, Separation::default(), &solver)?.body;
    let test = exceeds(TILES_TO_SPLIT);
    context.remark(
        stmt.span,
        format!(
            "'{name}' is filled in tiles of {tile} x {tile} if {}: its '{}' updates commute, so those that read only finished tiles run first",
            function.show(&test),
            table.op.symbol()
        ),
    );
    Ok(Some(crate::versions(test, tiles, &header)))
}
