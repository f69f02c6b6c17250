//! Puts transformed functions back in place of their nests.

use lxopt_ir::{Function, Module};
use melior::ir::operation::{OperationLike, OperationMutLike, OperationRefMut};
use melior::ir::r#type::{MemRefType, ShapedTypeLike};
use melior::ir::{Operation, ValueLike};

use super::extract::Nest;
use super::lift::Source;
use super::ops::{self, Inspect, Node};
use super::runs::{KEEP, Nests};
use crate::builder::{Builder, Op, Val};
use crate::emit::{self, Callees, Site};
use crate::{Dialect, Error, context};

pub(super) fn all<'c>(
    top: Node<'c>,
    nests: &Nests<'c>,
    transformed: &Module,
    dialect: Option<Dialect>,
) -> Result<(), Error> {
    emit::refuse_ranks(transformed)?;
    let owner = top.context();
    // SAFETY: the result borrows from `owner`, which is kept until this call ends.
    let context = unsafe { owner.to_ref() };
    // A later run may use the results of an earlier one, so it is built while those still exist.
    for function in transformed.functions.iter().rev() {
        if let Some(nest) = nests
            .found
            .get(&function.name)
            .filter(|nest| dialect.is_some() || nest.function != *function)
        {
            one(Builder::new(context), nest, function, dialect);
        }
    }
    context::must(context, "verify the output", || top.verify())
}

fn one<'c>(mut b: Builder<'c>, nest: &Nest<'c>, function: &Function, dialect: Option<Dialect>) {
    let last = nest.members[nest.members.len() - 1];
    let (block, module) = (last.block().expect("a nest is in a block"), ops::module_of(last));
    let anchor = last.next_in_block();
    let results: Vec<_> = (nest.sources.iter())
        .filter_map(|source| if let Source::Result(value) = source { Some(*value) } else { None })
        .collect();
    let readers: Vec<_> = results.iter().map(|&value| ops::uses(value)).collect();
    let site = site(nest, dialect);
    let mut callees = Callees::default();
    b.location = nest.members[0].location();
    b.open(&[]);
    let mut arguments: Vec<_> =
        nest.sources.iter().map(|&source| argument(&mut b, nest, source)).collect();
    let new_results = match &nest.guard {
        None => emit::inline(&mut b, function, &arguments, &site, &mut callees),
        Some(guard) => {
            arguments.push(None);
            let holds = emit::inline(&mut b, guard, &arguments, &site, &mut callees).pop();
            b.open(&[]);
            let fast = emit::inline(&mut b, function, &arguments, &site, &mut callees);
            let fast = b.close("scf.yield", &fast);
            b.open(&[]);
            nest.members.iter().for_each(|&member| b.append(detach(member)));
            let original = b.close("scf.yield", &results);
            let op = Op::new("scf.if", holds.as_slice()).attr(KEEP, "unit");
            b.add(
                op.results(results.iter().map(|value| value.r#type()))
                    .region(fast)
                    .region(original),
            )
        }
    };
    for (readers, value) in readers.into_iter().zip(new_results) {
        let is_outside =
            |reader: Node| !reader.ancestors().any(|outer| nest.members.contains(&outer));
        for (reader, position) in readers.into_iter().filter(|reader| is_outside(reader.0)) {
            // SAFETY: nothing else borrows the operation.
            unsafe { OperationRefMut::from_raw(reader.to_raw()) }.set_operand(position, value);
        }
    }
    b.drain_into(block, anchor);
    if let (Some(module), Some(anchor)) = (module, anchor) {
        b.open(&[]);
        let missing = callees
            .declarations(site.dialect)
            .filter(|(name, _)| ops::symbol(anchor, name).is_none());
        missing.for_each(|(_, declaration)| drop(b.add(declaration)));
        b.drain_into(module, None);
    }
    if nest.guard.is_none() {
        nest.members.iter().rev().for_each(|&member| drop(detach(member)));
    }
}

/// What may be written where the nest stands.
fn site<'a, 'c>(nest: &'a Nest<'c>, dialect: Option<Dialect>) -> Site<'a, 'c> {
    let first = nest.members[0];
    let holder = first.parent_operation().filter(|holder| holder.kind() == "func.func");
    let is_outermost = holder.is_some_and(|holder| holder.body(0) == first.block());
    let mut inside = nest.members.iter().flat_map(|member| member.descendants());
    let was_affine = inside.any(|op| op.kind().starts_with("affine."));
    let is_affine = dialect.map_or(was_affine, |asked| asked == Dialect::Affine);
    let is_threaded = |outer: Node| {
        matches!(&*outer.kind(), "affine.parallel" | "scf.parallel" | "scf.forall")
            || outer.kind().starts_with("omp.")
    };
    Site {
        dialect: if is_outermost && is_affine { Dialect::Affine } else { Dialect::Scf },
        is_outermost,
        is_threaded: first.ancestors().skip(1).any(is_threaded),
        locations: &nest.locations,
    }
}

/// The value to pass for `source`; none for a result.
fn argument<'c>(b: &mut Builder<'c>, nest: &Nest<'c>, source: Source<'c>) -> Option<Val<'c>> {
    Some(match source {
        Source::Result(_) => return None,
        Source::Value(value) => {
            let is_integer = ops::type_of(value.r#type()).is_some_and(|ty| ty.scalar.is_integer());
            let is_inside =
                |op: &Node<'c>| op.ancestors().any(|outer| nest.members.contains(&outer));
            match ops::producer(value).filter(is_inside).and_then(|global| global.attr("name")) {
                Some(name) => b.pure(
                    Op::new("memref.get_global", &[]).attr("name", name.to_string()),
                    &value.r#type().to_string(),
                ),
                None if is_integer && !ops::is_index(value) => {
                    b.pure(Op::new("arith.index_cast", &[value]), "index")
                }
                None => value,
            }
        }
        Source::Extent(memref, n) => {
            let n = b.constant(&n.to_string(), "index");
            b.pure(Op::new("memref.dim", &[memref, n]), "index")
        }
        Source::Stride(memref, n) => {
            let memref = argument(b, nest, Source::Value(memref))?;
            let rank = MemRefType::try_from(memref.r#type()).ok()?.rank();
            emit::strided_metadata(b, memref)[2 + rank + n]
        }
    })
}

/// Takes an operation out of its block.
fn detach(op: Node<'_>) -> Operation<'_> {
    // SAFETY: nothing else borrows the operation, and once it has left its block it has no owner.
    unsafe {
        OperationRefMut::from_raw(op.to_raw()).remove_from_parent();
        Operation::from_raw(op.to_raw())
    }
}
