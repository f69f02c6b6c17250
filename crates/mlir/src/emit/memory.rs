//! Loads and stores, through memrefs or through C's pointers.

use itertools::Itertools;
use lxopt_ir::{Access, BinaryOp, Dim, Expr, Layout, Scalar, Shape, Stmt, StmtKind, Type, VarId};
use melior::ir::r#type::{MemRefType, ShapedTypeLike};
use melior::ir::{self as mlir, AttributeLike, ValueLike};

use super::Emitter;
use super::affine::Map;
use super::types::{self, POINTER};
use crate::builder::{Builder, DYNAMIC, Op, Val};

/// The flag `inbounds` of `llvm.getelementptr`.
const IN_BOUNDS: &str = "3 : i32";
/// The orderings of `llvm.load` and `llvm.store`.
const ACQUIRE: &str = "4";
const RELEASE: &str = "5";
/// The kinds of `memref.atomic_rmw`.
const ADD: &str = "1";
const ASSIGN: &str = "3";

/// An array that is in scope.
#[derive(Clone, Copy)]
pub(super) struct Array<'c> {
    /// Its memref or pointer.
    handle: Val<'c>,
    /// The type of its elements in memory.
    stored: Scalar,
}

/// Where an element lies.
enum Place<'c> {
    Pointer(Val<'c>),
    /// A memref, and then its indices.
    Indexed(Vec<Val<'c>>),
    Affine(Val<'c>, Map<'c>),
}

/// Elements that are a linear function of their subscripts away from a handle.
struct Strided<'c> {
    handle: Val<'c>,
    /// Counted from the element at the handle.
    subscripts: Vec<Expr>,
    strides: Vec<Expr>,
    /// Whether a memref takes the subscripts, as no step from the handle is backwards.
    is_forward: bool,
}

impl Strided<'_> {
    fn offset(&self) -> Expr {
        let terms = self.subscripts.iter().zip(&self.strides);
        terms.fold(Expr::index(0), |sum, (subscript, stride)| {
            sum + subscript.clone() * stride.clone()
        })
    }
}

impl<'c> Emitter<'_, 'c> {
    /// A vector of `i1` is packed into bits, and neither `llvm` nor atomics take an `index`.
    pub(super) fn stored_as(&self, var: VarId) -> Scalar {
        let signals = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Post(flag, _) | StmtKind::Wait(flag, _) if flag.var == var);
        let is_flag = || lxopt_ir::any(&self.function.body, &signals);
        match self.function.vars[var].ty.scalar {
            Scalar::Bool => Scalar::U8,
            Scalar::Index if self.is_native() || is_flag() => Scalar::I64,
            scalar => scalar,
        }
    }

    pub(super) fn array_type(&self, var: VarId, shape: &Shape) -> String {
        if self.is_native() { POINTER.into() } else { types::memref(shape, self.stored_as(var)) }
    }

    pub(super) fn array(&self, var: VarId, handle: Val<'c>) -> Array<'c> {
        let is_users = self.site.is_some() && self.function.vars[var].role == lxopt_ir::Role::Param;
        Array {
            handle,
            stored: if is_users { self.function.vars[var].ty.scalar } else { self.stored_as(var) },
        }
    }

    pub(super) fn load(&mut self, access: &Access) -> Val<'c> {
        let stored = self.arrays[&access.var].stored.times(access.lanes);
        let mask =
            access.mask.as_ref().map(|mask| [self.expr(mask), self.expr(&Expr::zero(stored))]);
        let op = match (self.place(access, mask.is_none()), mask) {
            (Place::Pointer(pointer), None) => {
                self.described(Op::new("llvm.load", &[pointer]), access.var)
            }
            (Place::Pointer(pointer), Some([mask, zero])) => {
                masked(Op::new("llvm.intr.masked.load", &[pointer, mask, zero]), stored)
            }
            (Place::Indexed(at), Some(mask)) => {
                Op::new("vector.maskedload", &[&at[..], &mask].concat())
            }
            (Place::Indexed(at), None) => {
                Op::new(if stored.is_vector() { "vector.load" } else { "memref.load" }, &at)
            }
            (Place::Affine(memref, map), _) => {
                let name = if stored.is_vector() { "affine.vector_load" } else { "affine.load" };
                Op::new(name, &[vec![memref], map.operands].concat()).attr("map", map.attr)
            }
        };
        let value = self.b.value(op, &types::of(stored));
        self.convert(value, stored, self.function.vars[access.var].ty.scalar)
    }

    pub(super) fn store(&mut self, access: &Access, value: Val<'c>) {
        let stored = self.arrays[&access.var].stored.times(access.lanes);
        let value = self.convert(value, self.function.type_of_place(access), stored.scalar);
        let mask = access.mask.as_ref().map(|mask| self.expr(mask));
        let op = match (self.place(access, mask.is_none()), mask) {
            (Place::Pointer(pointer), None) => {
                self.described(Op::new("llvm.store", &[value, pointer]), access.var)
            }
            (Place::Pointer(pointer), Some(mask)) => {
                masked(Op::new("llvm.intr.masked.store", &[value, pointer, mask]), stored)
            }
            (Place::Indexed(at), Some(mask)) => {
                Op::new("vector.maskedstore", &[at, vec![mask, value]].concat())
            }
            (Place::Indexed(at), None) => {
                let name = if stored.is_vector() { "vector.store" } else { "memref.store" };
                Op::new(name, &[vec![value], at].concat())
            }
            (Place::Affine(memref, map), _) => {
                let name = if stored.is_vector() { "affine.vector_store" } else { "affine.store" };
                Op::new(name, &[vec![value, memref], map.operands].concat()).attr("map", map.attr)
            }
        };
        self.b.add(op);
    }

    pub(super) fn prefetch(&mut self, line: &Access) {
        // The element may lie outside its array, as the first lane under a mask may.
        let unchecked = Access { mask: Some(Box::new(Expr::bool(false))), ..line.clone() };
        let op = match self.place(&unchecked, false) {
            Place::Pointer(pointer) => Op::new("llvm.intr.prefetch", &[pointer])
                .attr("rw", "0 : i32")
                .attr("hint", "3 : i32")
                .attr("cache", "1 : i32"),
            place => Op::new("memref.prefetch", &place.into_operands())
                .attr("isWrite", "false")
                .attr("localityHint", "3 : i32")
                .attr("isDataCache", "true"),
        };
        self.b.add(op);
    }

    /// Reads a flag before any later access of this thread.
    pub(super) fn load_flag(&mut self, flag: &Access) -> Val<'c> {
        let op = match self.place(flag, false) {
            Place::Pointer(pointer) => {
                Op::new("llvm.load", &[pointer]).attr("ordering", ACQUIRE).attr("alignment", "8")
            }
            place => exchange(ADD, self.integer(0, Scalar::I64.into()), place),
        };
        let word = self.b.value(op, "i64");
        self.convert(word, Scalar::I64.into(), Scalar::Index)
    }

    /// Writes a flag after every earlier access of this thread.
    pub(super) fn store_flag(&mut self, flag: &Access, value: Val<'c>) {
        let word = self.convert(value, Type::INDEX, Scalar::I64);
        let op = match self.place(flag, false) {
            Place::Pointer(pointer) => Op::new("llvm.store", &[word, pointer])
                .attr("ordering", RELEASE)
                .attr("alignment", "8"),
            place => exchange(ASSIGN, word, place).results([word.r#type()]),
        };
        self.b.add(op);
    }

    pub(super) fn address(&mut self, access: &Access) -> Val<'c> {
        let row = self.innermost(access);
        let bytes = Expr::index(self.function.vars[access.var].ty.scalar.bytes() as i64);
        let (start, offset) = if self.is_native() {
            (self.pointer_as_index(row.handle), self.expr(&row.offset()))
        } else {
            let start = Op::new("memref.extract_aligned_pointer_as_index", &[row.handle]);
            (self.b.pure(start, "index"), self.offset_in_buffer(&row))
        };
        let bytes = self.expr(&bytes);
        let distance = self.apply(BinaryOp::Mul, offset, bytes, Type::INDEX);
        self.apply(BinaryOp::Add, start, distance, Type::INDEX)
    }

    pub(super) fn pointer_as_index(&mut self, pointer: Val<'c>) -> Val<'c> {
        let word = self.b.pure(Op::new("llvm.ptrtoint", &[pointer]), "i64");
        self.convert(word, Scalar::I64.into(), Scalar::Index)
    }

    fn place(&mut self, access: &Access, may_be_affine: bool) -> Place<'c> {
        let row = self.innermost(access);
        let element = types::of(self.arrays[&access.var].stored);
        if may_be_affine
            && row.is_forward
            && let Some(map) = self.affine_map(&row.subscripts)
        {
            return Place::Affine(row.handle, map);
        }
        self.locate(&row, &element, access)
    }

    /// The array that holds the elements themselves: for a table of rows, one row.
    fn innermost(&mut self, access: &Access) -> Strided<'c> {
        let shape = self.shapes[&access.var];
        let mut handle = self.arrays[&access.var].handle;
        if let Some(strides) = shape.strides() {
            let whole = self.strided(handle, &shape.dims, &access.subscripts, strides);
            // The guard gives dimensions to a flat memref.
            let is_flat = memref_type(handle).is_some_and(|ty| ty.rank() == 1 && !has_strides(ty));
            return if is_flat {
                Strided { subscripts: vec![whole.offset()], strides: vec![1.into()], ..whole }
            } else {
                whole
            };
        }
        debug_assert_eq!(shape.layout, Layout::Rows);
        for n in 0.. {
            let level =
                self.strided(handle, &shape.dims[n..=n], &access.subscripts[n..=n], vec![1.into()]);
            if n + 1 == shape.dims.len() {
                return level;
            }
            let row =
                memref_type(handle).map_or(POINTER.into(), |table| table.element().to_string());
            // No statement writes a table, so one load serves every access to the row.
            let load = match self.locate(&level, &row, &Access::new(access.var, Vec::new())) {
                Place::Pointer(pointer) => self.in_scope_of(Op::new("llvm.load", &[pointer]), None),
                place => Op::new("memref.load", &place.into_operands()),
            };
            handle = self.b.pure(load, &row);
        }
        unreachable!("a table of rows has a last dimension")
    }

    fn strided(
        &self,
        handle: Val<'c>,
        dims: &[Dim],
        subscripts: &[Expr],
        strides: Vec<Expr>,
    ) -> Strided<'c> {
        let pairs = || dims.iter().zip(subscripts);
        let is_forward = pairs()
            .all(|(dim, at)| dim.range().is_some() || self.least_of(at) >= Some(0))
            && strides.iter().all(|stride| stride.as_int().is_none_or(|stride| stride >= 0));
        let subscripts = pairs().map(|(dim, at)| at.clone() - dim.origin()).collect();
        // The user's memrefs are only ever given indices that the user gave them.
        Strided { handle, subscripts, strides, is_forward: is_forward || self.site.is_some() }
    }

    fn locate(&mut self, row: &Strided<'c>, element: &str, access: &Access) -> Place<'c> {
        if self.is_native() {
            let offset = self.expr(&row.offset().cast(Scalar::I64));
            // Under a mask the first lane may lie outside the array.
            let op = Op::new("llvm.getelementptr", &[row.handle, offset])
                .attr("elem_type", element)
                .attr("rawConstantIndices", format!("array<i32: {}>", i32::MIN))
                .attr_if(access.mask.is_none(), "noWrapFlags", IN_BOUNDS);
            return Place::Pointer(self.b.pure(op, POINTER));
        }
        if row.is_forward {
            return Place::Indexed([vec![row.handle], self.exprs(&row.subscripts)].concat());
        }
        // A memref takes no negative index, but a view of it may start anywhere.
        let offset = self.offset_in_buffer(row);
        let op = Op::segmented("memref.reinterpret_cast", &[&[row.handle], &[offset], &[], &[]])
            .attr("static_offsets", format!("array<i64: {DYNAMIC}>"))
            .attr("static_sizes", format!("array<i64: {}>", access.lanes))
            .attr("static_strides", "array<i64: 1>");
        let view = self
            .b
            .pure(op, &format!("memref<{}x{element}, strided<[1], offset: ?>>", access.lanes));
        Place::Indexed(vec![view, self.index(0)])
    }

    /// How many elements lie between the start of a memref's buffer and the element.
    fn offset_in_buffer(&mut self, row: &Strided<'c>) -> Val<'c> {
        let offset = self.expr(&row.offset());
        if !memref_type(row.handle)
            .is_some_and(|ty| has_strides(ty) && ty.strides_and_offset().1 != 0)
        {
            return offset;
        }
        let start = strided_metadata(self.b, row.handle)[1];
        self.apply(BinaryOp::Add, start, offset, Type::INDEX)
    }

    /// Tells LLVM the alignment of an access to `array`, and that it touches no other array.
    fn described(&self, op: Op<'c>, array: VarId) -> Op<'c> {
        let bytes = self.function.vars[array].ty.scalar.bytes();
        self.in_scope_of(op.attr("alignment", bytes.to_string()), Some(array))
    }

    /// Unlike `noalias` on an argument, scopes still hold after a threaded region has been outlined.
    /// The tables of rows share the scope `None`.
    fn in_scope_of(&self, op: Op<'c>, array: Option<VarId>) -> Op<'c> {
        let scope = |array: Option<VarId>| {
            let id = array.map_or("rows".into(), |array| array.index().to_string());
            format!(r#"#llvm.alias_scope<id = "{id}", domain = <id = "arrays">>"#)
        };
        // LLVM looks at a pair of accesses both ways round, so each scope names only the earlier ones.
        let earlier = self
            .shapes
            .keys()
            .map(|&other| Some(other))
            .chain([None])
            .filter(|&other| other < array);
        op.attr("alias_scopes", format!("[{}]", scope(array)))
            .attr("noalias_scopes", format!("[{}]", earlier.map(scope).join(", ")))
    }
}

impl<'c> Place<'c> {
    fn into_operands(self) -> Vec<Val<'c>> {
        match self {
            Self::Indexed(operands) => operands,
            Self::Pointer(_) | Self::Affine(..) => unreachable!("the place has indices"),
        }
    }
}

/// The buffer of a memref, its offset, its extents and its strides.
pub(crate) fn strided_metadata<'c>(b: &mut Builder<'c>, memref: Val<'c>) -> Vec<Val<'c>> {
    let ty = memref_type(memref).expect("it is a memref");
    let buffer = b.ty(&format!("memref<{}>", ty.element()));
    let results = std::iter::once(buffer).chain(vec![b.ty("index"); 1 + 2 * ty.rank()]);
    b.add(Op::new("memref.extract_strided_metadata", &[memref]).results(results))
}

/// Whether its layout is `strided<…>`.
pub(crate) fn has_strides(ty: MemRefType) -> bool {
    // SAFETY: any attribute may be tested.
    unsafe { mlir_sys::mlirAttributeIsAStridedLayout(ty.layout().to_raw()) }
}

fn memref_type<'c>(value: mlir::Value<'c, '_>) -> Option<MemRefType<'c>> {
    MemRefType::try_from(value.r#type()).ok()
}

fn masked(op: Op<'_>, stored: Type) -> Op<'_> {
    op.attr("alignment", format!("{} : i32", stored.scalar.bytes()))
}

fn exchange<'c>(kind: &str, value: Val<'c>, place: Place<'c>) -> Op<'c> {
    Op::new("memref.atomic_rmw", &[vec![value], place.into_operands()].concat()).attr("kind", kind)
}
