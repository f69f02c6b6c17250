//! Local arrays. Small ones of constant size are allocated once for each thread, and the others on
//! the heap where they are declared.

use lxopt_ir::{BinaryOp, Expr, Scalar, Shape, Type, VarId};
use melior::ir::Region;

use super::Emitter;
use super::types::{self, POINTER, constant_extent};
use crate::builder::{Op, Val};

/// A cache line, and the widest vector.
const ALIGNMENT: i64 = 64;
/// How much of a thread's stack arrays may take.
const FRAME_BYTES: i64 = 256 << 10;
/// The largest array that a thread holds on the heap for as long as it runs.
const KEPT_BYTES: i64 = 4 << 20;

/// More than any machine can address.
const TOO_MANY_BYTES: i64 = 1 << 62;

/// The block in which a thread allocates its small arrays.
pub(super) struct Frame<'c> {
    depth: usize,
    bytes_left: i64,
    has_stack: bool,
    /// Whether it also takes the large arrays of constant size. Allocated anew in each iteration, they would be cold.
    takes_large: bool,
    /// What is to be freed at the end of the block.
    on_heap: Vec<Val<'c>>,
}

impl Frame<'_> {
    pub(super) fn on_stack(depth: usize) -> Self {
        Self {
            depth,
            bytes_left: FRAME_BYTES,
            has_stack: true,
            takes_large: false,
            on_heap: Vec::new(),
        }
    }

    pub(super) fn of_thread(depth: usize) -> Self {
        Self { takes_large: true, ..Self::on_stack(depth) }
    }

    pub(super) fn on_heap(depth: usize) -> Self {
        Self { has_stack: false, ..Self::on_stack(depth) }
    }
}

impl<'c> Emitter<'_, 'c> {
    pub(super) fn in_frame(&mut self, frame: Frame<'c>, build: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.frame, frame);
        build(self);
        let inner = std::mem::replace(&mut self.frame, outer);
        inner.on_heap.into_iter().for_each(|array| self.free(array));
    }

    /// Allocates a local array. If its block must free it, it is added to `on_heap`.
    pub(super) fn allocate(
        &mut self,
        var: VarId,
        shape: &Shape,
        is_optional: bool,
        on_heap: &mut Vec<Val<'c>>,
    ) -> Val<'c> {
        let element = self.function.vars[var].ty.scalar.bytes() as i64;
        let bytes = shape
            .dims
            .iter()
            .try_fold(element, |bytes, dim| bytes.checked_mul(constant_extent(dim)?));
        let small = bytes.filter(|&bytes| bytes <= self.frame.bytes_left);
        let is_kept = self.frame.takes_large
            && !is_optional
            && bytes.is_some_and(|bytes| bytes <= KEPT_BYTES);
        if small.is_none() && !is_kept {
            on_heap.push(self.allocate_on_heap(var, shape, is_optional));
            return on_heap[on_heap.len() - 1];
        }
        self.frame.bytes_left -= small.unwrap_or(0);
        self.at_depth(self.frame.depth, |this| {
            if let Some(bytes) = small.filter(|_| this.frame.has_stack) {
                return this.allocate_on_stack(var, shape, bytes / element);
            }
            let array = this.allocate_on_heap(var, shape, is_optional);
            this.frame.on_heap.push(array);
            array
        })
    }

    pub(super) fn free(&mut self, array: Val<'c>) {
        if self.is_native() {
            self.call_runtime("free", &[array], None);
        } else {
            self.b.add(Op::new("memref.dealloc", &[array]));
        }
    }

    fn allocate_on_stack(&mut self, var: VarId, shape: &Shape, count: i64) -> Val<'c> {
        let op = if self.is_native() {
            Op::new("llvm.alloca", &[self.integer(count, Scalar::I64.into())])
                .attr("elem_type", types::of(self.stored_as(var)))
        } else {
            Op::segmented("memref.alloca", &[&[], &[]])
        };
        self.b.value(op.attr("alignment", ALIGNMENT.to_string()), &self.array_type(var, shape))
    }

    fn allocate_on_heap(&mut self, var: VarId, shape: &Shape, is_optional: bool) -> Val<'c> {
        let extents = shape.dims.iter().filter_map(|dim| {
            let extent = Expr::binary(BinaryOp::Max, dim.range()?.extent(), 0.into());
            Some((constant_extent(dim).is_none(), extent))
        });
        if self.is_native() {
            let element = Expr::index(self.function.vars[var].ty.scalar.bytes() as i64);
            let bytes = extents.clone().fold(element.clone(), |bytes, (_, extent)| bytes * extent);
            if !is_optional {
                return self.allocate_or_stop(bytes);
            }
            // A size that would overflow becomes one that no allocation satisfies.
            let rough = extents.fold(element.cast(Scalar::F64), |bytes, (_, extent)| {
                bytes * extent.cast(Scalar::F64)
            });
            let fits =
                Expr::binary(BinaryOp::Lt, rough, Expr::float(TOO_MANY_BYTES as f64, Scalar::F64));
            return self.allocate_bytes(Expr::select(fits, bytes, TOO_MANY_BYTES.into()));
        }
        let dynamic: Vec<_> =
            extents.filter(|extent| extent.0).map(|extent| self.expr(&extent.1)).collect();
        let op = Op::segmented("memref.alloc", &[&dynamic, &[]]);
        self.b.value(op.attr("alignment", ALIGNMENT.to_string()), &self.array_type(var, shape))
    }

    /// Memory from the C library, or null.
    fn allocate_bytes(&mut self, bytes: Expr) -> Val<'c> {
        // `aligned_alloc` wants a multiple of the alignment, and may refuse zero.
        let rounded = Expr::binary(BinaryOp::BitOr, bytes, (ALIGNMENT - 1).into()) + 1;
        let arguments = self.exprs(&[ALIGNMENT.into(), rounded]);
        self.call_runtime("aligned_alloc", &arguments, Some(POINTER))[0]
    }

    fn allocate_or_stop(&mut self, bytes: Expr) -> Val<'c> {
        let pointer = self.allocate_bytes(bytes);
        let (address, null) = (self.pointer_as_index(pointer), self.index(0));
        let has_failed = self.apply(BinaryOp::Eq, address, null, Type::INDEX);
        let stop = self.region("scf.yield", self.threads, |this| {
            this.call_runtime("abort", &[], None);
        });
        self.b.add(Op::new("scf.if", &[has_failed]).region(stop).region(Region::new()));
        pointer
    }
}
