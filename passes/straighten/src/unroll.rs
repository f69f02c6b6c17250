//! `--unroll-short`: a window of constant size becomes the stencil that it stands for.

use lxopt_ir::{BinaryOp, Block, Expr, Function, Loop, Stmt, StmtKind, attr};
use lxopt_loops::Header;
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::rewrite_loops;

use crate::cells::as_scalars;
use crate::is_plain;

/// `--unroll-short`.
pub const UNROLL_SHORT: PassInfo = PassInfo {
    name: "unroll-short",
    summary: "Write out the short loops of constant length inside a loop over cells",
    description: "Where all the loops inside a loop over array cells have at most 9 iterations, and come to at most 32 \
        statements, they are written out. The planners then see a stencil, which they can tile in time. A loop that \
        stores four or more neighbouring elements stays, for the vectors. Inside any other loop, those of up to 3 \
        iterations are written out, and so is a loop over the two colours of a chequerboard. A local array whose subscripts become constants turns into scalars.",
    options: &[],
    run,
};

const MOST_TRIPS: i64 = 9;
const MOST_STATEMENTS: i64 = 32;
/// A loop that stores this many neighbouring elements fills a vector.
const SHORTEST_VECTOR: i64 = 4;
const COLOURS: i64 = 2;

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let changed = rewrite_loops(function, &mut |function, _, stmt| {
        let counted = stmt.as_loop()?;
        let has_loops = counted.body.iter().any(Stmt::has_loop);
        if let Some(body) = without_colours(&counted.body, function) {
            context.remark(
                stmt.span,
                format!(
                    "the loop over colours inside '{}' is written out",
                    function.name_of(counted.var)
                ),
            );
            return Some(vec![stmt.with_body(body)]);
        }
        // A loop over whole short rows, with nothing beside it, runs in vectors together with this one.
        let is_over_channels = matches!(counted.body.as_slice(), [only] if only.as_loop().is_some_and(stores_neighbours));
        let most = if stores_neighbours(counted) { MOST_TRIPS } else { SHORTEST_VECTOR - 1 };
        if !has_loops
            || is_over_channels && !stores_neighbours(counted)
            || size(&counted.body, most, function)? > MOST_STATEMENTS
        {
            return None;
        }
        let name = function.name_of(counted.var);
        context.remark(stmt.span, format!("the short loops inside '{name}' are written out"));
        Some(vec![stmt.with_body(written_out(counted.body.clone(), function))])
    });
    Ok(Outcome::changed_if(changed))
}

/// `block` with its loops written out that only take the remainders of a position in turn, as red and black points do.
fn without_colours(block: &[Stmt], function: &mut Function) -> Option<Block> {
    let (mut result, mut changed) = (Vec::new(), false);
    for stmt in block {
        let mut has_remainder = false;
        stmt.walk_exprs(&mut |node| {
            has_remainder |=
                matches!(node, Expr::Binary(BinaryOp::Mod, _, by) if by.as_int() == Some(COLOURS))
        });
        let is_over_colours = stmt.as_loop().is_some_and(|own| {
            let places_write = |inner: &Stmt| {
                inner
                    .target()
                    .is_some_and(|target| target.subscripts.iter().any(|at| at.mentions(own.var)))
            };
            has_remainder
                && stmt.attrs.is_empty()
                && !own.is_innermost()
                && !stmt.any(&places_write)
                && !stmt.any(&|inner| inner.label.is_some() || inner.is_sealed())
        });
        if is_over_colours && trips(stmt, function) == Some(COLOURS) {
            let header = Header::of(stmt, function);
            let mut copies: Block = (0..COLOURS)
                .flat_map(|number| header.iteration(&header.at(number.into(), function), function))
                .collect();
            function.separate_locals(&mut copies);
            result.append(&mut copies);
            changed = true;
        } else {
            result.push(stmt.clone());
        }
    }
    changed.then_some(result)
}

/// Whether it moves the last subscript, and no other, of an element that it writes.
fn stores_neighbours(counted: &Loop) -> bool {
    moves_only_last(counted, &|_| false)
}

/// The same, where the elements may have fields, such as the colours of a pixel.
pub(crate) fn stores_along_row(counted: &Loop) -> bool {
    moves_only_last(counted, &|subscript| subscript.as_int().is_some())
}

fn moves_only_last(counted: &Loop, is_field: &dyn Fn(&Expr) -> bool) -> bool {
    let is_moved = |stmt: &Stmt| {
        let subscripts =
            stmt.target().into_iter().flat_map(|target| target.subscripts.iter().rev());
        let mut moves =
            subscripts.skip_while(|own| is_field(own)).map(|own| own.mentions(counted.var));
        moves.next() == Some(true) && !moves.any(|moves| moves)
    };
    counted.body.iter().any(|stmt| stmt.any(&is_moved))
}

fn trips(stmt: &Stmt, function: &mut Function) -> Option<i64> {
    let counted = stmt.as_loop()?;
    counted.range.start.as_int().and(counted.range.end.as_int()).and(counted.step.as_int())?;
    Header::of(stmt, function).trips(function).as_int()
}

/// How many statements `block` has once it is written out; `None` if it should not be.
fn size(block: &[Stmt], most_trips: i64, function: &mut Function) -> Option<i64> {
    let each = block.iter().map(|stmt| match &stmt.kind {
        _ if stmt.attrs.has(attr::KEEP) => Some(0),
        StmtKind::For(counted) if stmt.attrs.is_empty() && stmt.label.is_none() => {
            let most = if stores_neighbours(counted) { SHORTEST_VECTOR - 1 } else { most_trips };
            let trips = trips(stmt, function).filter(|trips| (1..=most).contains(trips))?;
            size(&counted.body, most_trips, function)?.checked_mul(trips)
        }
        StmtKind::Decl(_) => Some(0),
        _ if !is_plain(stmt) => None,
        StmtKind::If(branch) => {
            Some(size(&branch.then, most_trips, function)?.saturating_add(size(
                &branch.otherwise,
                most_trips,
                function,
            )?))
        }
        _ => Some(1),
    });
    each.map(|size| size.filter(|&size| size <= MOST_STATEMENTS)).sum()
}

fn written_out(block: Block, function: &mut Function) -> Block {
    let mut result = Vec::new();
    for mut stmt in block {
        if stmt.attrs.has(attr::KEEP) {
            result.push(stmt);
        } else if let Some(trips) = trips(&stmt, function) {
            let header = Header::of(&stmt, function);
            for number in 0..trips {
                let copy = header.iteration(&header.at(number.into(), function), function);
                result.extend(written_out(copy, function));
            }
        } else {
            for inner in stmt.kind.blocks_mut() {
                *inner = written_out(std::mem::take(inner), function);
            }
            result.push(stmt);
        }
    }
    as_scalars(result, function)
}
