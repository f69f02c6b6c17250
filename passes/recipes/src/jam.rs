//! Unroll-and-jam: a plan sinks the iterations of a strip into each loop body, where they are then written out.

use lxopt_ir::{Block, Function, attr};
use lxopt_loops::{Header, Site};
use lxopt_poly::Row;

use crate::copy::{check_size, written_out};
use crate::reorder::{Made, strips_of};

/// Marks the loops within a strip, until they are written out.
const JAMMED: &str = "jammed";

pub(crate) fn unroll_and_jam(site: &mut Site, factor: i64) -> Made {
    check_size(site.counted, factor)?;
    let mut study = site.study()?;
    if study.model.depth() == 1 {
        return Err("it holds no affine loop".into());
    }
    let (strips, mut plan) = (study.blocks(factor, site), study.original.clone());
    let mut run: Option<(&[_], Row)> = None;
    for (tuple, statement) in plan.tuples.iter_mut().zip(&study.model.statements) {
        let mut within = tuple.remove(1);
        tuple[0] = strips_of(&mut within, &strips);
        tuple[0].attrs.set_flag(attr::SPLIT);
        within.attrs.set_flag(JAMMED);
        // Neighbours in one loop body are copied together, as a block.
        let place = tuple.pop().expect("a tuple ends in a position");
        let same = run.take().filter(|run| run.0 == statement.loops);
        let start = run.insert(same.unwrap_or((&statement.loops, place.clone()))).1.clone();
        tuple.extend([start, within, place]);
    }
    let loops = site.reorder(&study, &plan)?;
    site.remark(format_args!("is unrolled {factor} times and jammed"));
    Ok(Some(write_out_strips(loops, factor, site.function)))
}

fn write_out_strips(block: Block, factor: i64, function: &mut Function) -> Block {
    let mut result = Vec::new();
    for mut stmt in block {
        for inner in stmt.kind.blocks_mut() {
            *inner = write_out_strips(std::mem::take(inner), factor, function);
        }
        let header = stmt.attrs.remove(JAMMED).map(|_| Header::of(&stmt, function));
        match header.and_then(|header| written_out(&header, factor, function)) {
            Some(copies) => result.extend(copies),
            None => result.push(stmt),
        }
    }
    result
}
