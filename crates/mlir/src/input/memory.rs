//! Memrefs: which array each one is, and which of them may share memory.

use itertools::izip;
use lxopt_ir::{Access, Decl, Dim, Expr, Layout, Range, Scalar, Shape, Stmt, StmtKind, VarId};
use melior::ir::ValueLike;
use melior::ir::operation::OperationLike;
use melior::ir::r#type::{DimSize, MemRefType, ShapedTypeLike};

use super::lift::{Care, Lifted, Lifter, Source};
use super::maps;
use super::ops::{self, Inspect, Node};
use crate::builder::{DYNAMIC, Val, identity};

/// The operations whose result shares the memory of their first operand.
pub(super) const VIEWS: [&str; 9] = [
    "memref.assume_alignment",
    "memref.cast",
    "memref.collapse_shape",
    "memref.expand_shape",
    "memref.reinterpret_cast",
    "memref.reshape",
    "memref.subview",
    "memref.transpose",
    "memref.view",
];
const LOADS: [&str; 2] = ["affine.load", "memref.load"];
const STORES: [&str; 2] = ["affine.store", "memref.store"];

/// A memref as part of an array, or as a variable if it is one private cell.
#[derive(Clone)]
pub(super) struct Memory {
    pub(super) var: VarId,
    /// The subscripts of its first element.
    origin: Vec<Expr>,
    /// For each of its dimensions: the one of the array that it runs along, and in what steps.
    axes: Vec<(usize, Expr)>,
    /// Its extents, if it was made inside the run.
    extents: Option<Vec<Expr>>,
}

impl Memory {
    fn whole(var: VarId, rank: usize, extents: Option<Vec<Expr>>) -> Self {
        Self {
            var,
            origin: vec![0.into(); rank],
            axes: (0..rank).map(|n| (n, 1.into())).collect(),
            extents,
        }
    }

    fn subscripts(&self, indices: Vec<Expr>) -> Vec<Expr> {
        let mut subscripts = self.origin.clone();
        for ((dim, step), index) in self.axes.iter().zip(indices) {
            subscripts[*dim] = subscripts[*dim].clone() + step.clone() * index;
        }
        subscripts
    }
}

/// Whether two different memrefs may share memory.
pub(super) fn may_overlap<'c>(a: Val<'c>, b: Val<'c>) -> bool {
    let (a, b) = (root(a), root(b));
    let global =
        |root| ops::producer(root).filter(|op| op.kind() == "memref.get_global")?.attr("name");
    let is_argument = |root| ops::function_argument(root).is_some();
    let is_known = |root| is_allocation(root) || is_argument(root) || global(root).is_some();
    let is_private =
        |root| is_allocation(root) || ops::argument_attr(root, "llvm.noalias").is_some();
    match (global(a), global(b)) {
        (Some(a), Some(b)) => a == b,
        _ => a == b || !(is_known(a) && is_known(b) && (is_private(a) || is_private(b))),
    }
}

fn root<'c>(memref: Val<'c>) -> Val<'c> {
    let source = |&view: &Val<'c>| {
        ops::producer(view).filter(|op| VIEWS.contains(&&*op.kind())).map(|op| op.inputs()[0])
    };
    std::iter::successors(Some(memref), source).last().unwrap_or(memref)
}

fn is_allocation(memref: Val) -> bool {
    ops::producer(memref).is_some_and(|op| matches!(&*op.kind(), "memref.alloc" | "memref.alloca"))
}

/// Whether `memref` is one new cell that nothing but loads and stores can reach.
fn is_private_cell(memref: Val, extents: &[Option<i64>]) -> bool {
    let is_access = |(user, operand): (Node, usize)| {
        // As the first operand of a store it would be the value, and escape.
        LOADS.contains(&&*user.kind()) || STORES.contains(&&*user.kind()) && operand > 0
    };
    is_allocation(memref)
        && extents.iter().all(|&extent| extent == Some(1))
        && ops::uses(memref).into_iter().all(is_access)
}

/// What a memref's type says; `None` stands for a dynamic number.
struct Description {
    element: Scalar,
    extents: Vec<Option<i64>>,
    /// Absent for the row-major layout.
    strides: Option<Vec<Option<i64>>>,
}

impl<'c> Lifter<'_, 'c> {
    /// Translates `op` if it accesses memory or makes a memref, and says whether it does.
    pub(super) fn memory_operation(&mut self, op: Node<'c>) -> Lifted<bool> {
        let (kind, inputs) = (op.kind(), op.inputs());
        let made = match &*kind {
            "affine.load" | "memref.load" | "affine.vector_load" | "vector.load"
            | "vector.maskedload" => {
                return self.load(op, &inputs).map(|()| true);
            }
            "affine.store"
            | "memref.store"
            | "affine.vector_store"
            | "vector.store"
            | "vector.maskedstore" => {
                return self.store(op, &inputs).map(|()| true);
            }
            "memref.dealloc"
                if ops::producer(root(inputs[0])).is_some_and(|made| self.is_member(made))
                    && is_allocation(root(inputs[0])) =>
            {
                return Ok(true);
            }
            "memref.alloc" | "memref.alloca" => self.local(op)?,
            "memref.subview" => self.subview(op)?,
            "memref.cast" => self.memory(inputs[0])?,
            "memref.get_global" => self.memory(op.outputs()[0])?,
            _ => return Ok(false),
        };
        self.memories.insert(identity(op.outputs()[0]), made);
        Ok(true)
    }

    fn load(&mut self, op: Node<'c>, inputs: &[Val<'c>]) -> Lifted<()> {
        let (result, is_masked) = (op.outputs()[0], op.kind() == "vector.maskedload");
        let (at, mask) = inputs.split_at(inputs.len() - 2 * usize::from(is_masked));
        let access = self.access(op, at, result, mask.first().copied())?;
        let mut value = self.function.read(&access);
        if let [mask, otherwise] = &self.values(mask)?[..]
            && *otherwise != Expr::zero(self.function.type_of(otherwise))
        {
            value = Expr::select(mask.clone(), value, otherwise.clone());
        }
        self.define(result, value);
        Ok(())
    }

    fn store(&mut self, op: Node<'c>, inputs: &[Val<'c>]) -> Lifted<()> {
        let (stored, at, mask) = match inputs {
            [at @ .., mask, stored] if op.kind() == "vector.maskedstore" => {
                (*stored, at, Some(*mask))
            }
            _ => (inputs[0], &inputs[1..], None),
        };
        let (access, value) = (self.access(op, at, stored, mask)?, self.value(stored)?);
        let attrs = self.attributes(op)?;
        self.assign(access, value);
        self.block.last_mut().expect("it was just added").attrs = attrs;
        Ok(())
    }

    /// The place at which `op` loads or stores `value`, given its memref and its indices.
    fn access(
        &mut self,
        op: Node<'c>,
        at: &[Val<'c>],
        value: Val<'c>,
        mask: Option<Val<'c>>,
    ) -> Lifted<Access> {
        let (memory, lanes) = (self.memory(at[0])?, self.type_of(value)?.lanes);
        let mut indices = self.values(&at[1..])?;
        if op.kind().starts_with("affine.") {
            indices = maps::results(op.map("map"), &indices);
        }
        let is_contiguous =
            memory.axes.last() == Some(&(memory.origin.len().wrapping_sub(1), 1.into()));
        if lanes > 1 && !is_contiguous {
            return self.decline("a vector runs across the rows of an array");
        }
        let mask = mask.map(|mask| self.value(mask).map(Box::new)).transpose()?;
        Ok(Access { var: memory.var, subscripts: memory.subscripts(indices), lanes, mask })
    }

    fn describe(&self, memref: Val<'c>) -> Lifted<Description> {
        let unsupported = || self.decline(format!("lxopt has no array like '{}'", memref.r#type()));
        let Ok(ty) = MemRefType::try_from(memref.r#type()) else { return unsupported() };
        let Some(element) = ops::type_of(ty.element()).filter(|element| !element.is_vector())
        else {
            return unsupported();
        };
        let is_strided = crate::emit::has_strides(ty);
        if ty.memory_space().is_some() || !is_strided && !ty.affine_map().is_identity() {
            return unsupported();
        }
        let extent = |n| match ty.dim_size(n) {
            Ok(DimSize::Static(extent)) => i64::try_from(extent).ok(),
            _ => None,
        };
        let strides = is_strided.then(|| {
            ty.strides_and_offset()
                .0
                .into_iter()
                .map(|stride| (stride != DYNAMIC).then_some(stride))
                .collect()
        });
        Ok(Description {
            element: element.scalar,
            extents: (0..ty.rank()).map(extent).collect(),
            strides,
        })
    }

    /// What `memref` is. One from before the run becomes an argument.
    pub(super) fn memory(&mut self, memref: Val<'c>) -> Lifted<Memory> {
        if let Some(known) = self.memories.get(&identity(memref)) {
            return Ok(known.clone());
        }
        let described = self.describe(memref)?;
        let (name, rank) = (self.name(memref, "A"), described.extents.len());
        let is_beside =
            ops::producer(memref).is_some_and(|made| made.block() == self.members[0].block());
        let shape = self.shape(memref, &described)?;
        let array = self.param(Source::Value(memref), name.clone(), described.element, Some(shape));
        let memory = if is_beside && is_private_cell(memref, &described.extents) {
            Memory::whole(
                self.promote(memref, Access::new(array, vec![0.into(); rank]), name),
                0,
                None,
            )
        } else {
            Memory::whole(array, rank, None)
        };
        self.memories.insert(identity(memref), memory.clone());
        Ok(memory)
    }

    /// A variable that stands for a private cell throughout the run.
    fn promote(&mut self, memref: Val<'c>, cell: Access, name: String) -> VarId {
        let var =
            self.function.new_local(format!("{name}_value"), self.function.vars[cell.var].ty, None);
        self.before.push(Stmt::define(var, Expr::Load(cell.clone()), self.span));
        let has_user = |kinds: [&str; 2], is_member| {
            ops::uses(memref).into_iter().any(|(user, _)| {
                kinds.contains(&&*user.kind()) && self.is_member(user) == is_member
            })
        };
        if has_user(STORES, true) && has_user(LOADS, false) {
            self.after.push(Stmt::assign(cell, var.into(), self.span));
        }
        var
    }

    fn shape(&mut self, memref: Val<'c>, described: &Description) -> Lifted<Shape> {
        // A vector of `i1` is packed into bits; strides that it cannot see keep a pass from using one.
        let is_bits = described.element == Scalar::Bool && !described.extents.is_empty();
        let strides = if is_bits {
            Some(vec![None; described.extents.len()])
        } else {
            described.strides.clone()
        };
        let mut dims = Vec::new();
        for (n, extent) in described.extents.iter().enumerate() {
            // Front ends for C make up the extent of what was a pointer.
            let is_needless =
                extent.is_none() && self.care == Care::Hopeful && (n == 0 || strides.is_some());
            let end = (!is_needless).then(|| self.extent(memref, n)).transpose()?;
            dims.push(
                end.map_or(Dim::Unbounded, |end| Dim::Range(Range::exclusive(0.into(), end))),
            );
        }
        let stride = |(n, stride): (usize, Option<i64>)| match stride {
            Some(stride) => stride.into(),
            None => self
                .param(
                    Source::Stride(memref, n),
                    format!("{}_stride{n}", self.name(memref, "A")),
                    Scalar::Index,
                    None,
                )
                .into(),
        };
        let layout = strides.map_or(Layout::Dense, |strides| {
            Layout::Strided(strides.into_iter().enumerate().map(stride).collect())
        });
        Ok(Shape { dims, layout })
    }

    fn extent(&mut self, memref: Val<'c>, n: usize) -> Lifted<Expr> {
        if let Some(extents) =
            self.memories.get(&identity(memref)).and_then(|known| known.extents.as_ref())
        {
            return Ok(extents[n].clone());
        }
        let extents = self.describe(memref)?.extents;
        match (extents[n], ops::producer(memref)) {
            (Some(extent), _) => Ok(extent.into()),
            (_, Some(made)) if is_allocation(memref) => self.value(
                made.inputs()[extents[..n].iter().filter(|extent| extent.is_none()).count()],
            ),
            (_, Some(made)) if made.kind() == "memref.cast" => self.extent(made.inputs()[0], n),
            _ => Ok(self
                .param(
                    Source::Extent(memref, n),
                    format!("{}_size{n}", self.name(memref, "A")),
                    Scalar::Index,
                    None,
                )
                .into()),
        }
    }

    /// `memref.dim`
    pub(super) fn dim(&mut self, op: Node<'c>) -> Lifted<Expr> {
        let inputs = op.inputs();
        let rank = self.describe(inputs[0])?.extents.len();
        match self.value(inputs[1])?.as_int().and_then(|n| usize::try_from(n).ok()) {
            Some(n) if n < rank => self.extent(inputs[0], n),
            _ => self.decline("'memref.dim' asks for a dimension that is not constant"),
        }
    }

    /// An allocation inside the run.
    fn local(&mut self, op: Node<'c>) -> Lifted<Memory> {
        let memref = op.outputs()[0];
        let described = self.describe(memref)?;
        if described.strides.is_some() {
            return self.decline("it allocates an array with strides");
        }
        let (name, rank) = (self.name(memref, "t"), described.extents.len());
        let extents = (0..rank).map(|n| self.extent(memref, n)).collect::<Lifted<Vec<_>>>()?;
        if is_private_cell(memref, &described.extents) {
            return Ok(Memory::whole(
                self.variable(name, Expr::zero(described.element.into())),
                0,
                None,
            ));
        }
        // A shape may name only variables that are never assigned.
        let mut fixed = |extent: &Expr| {
            if self.is_static(extent) {
                extent.clone()
            } else {
                self.variable("size".into(), extent.clone()).into()
            }
        };
        let shape = Shape::dense(extents.iter().map(&mut fixed).collect::<Vec<_>>());
        let var = self.function.new_local(name, described.element, Some(rank));
        let decl =
            Stmt::new(StmtKind::Decl(Decl { var, shape: Some(shape), init: None }), self.span);
        self.block.push(decl.with_attrs(lxopt_ir::Attrs::flag(lxopt_ir::attr::UNINIT)));
        Ok(Memory::whole(var, rank, Some(extents)))
    }

    fn subview(&mut self, op: Node<'c>) -> Lifted<Memory> {
        let groups = op.groups();
        let source = self.memory(groups[0][0])?;
        let mut mixed = |name: &str, dynamic: &[Val<'c>]| {
            let mut dynamic = self.values(dynamic)?.into_iter();
            let entry =
                |entry| if entry == DYNAMIC { dynamic.next() } else { Some(Expr::index(entry)) };
            Lifted::Ok(op.ints(name).into_iter().filter_map(entry).collect::<Vec<_>>())
        };
        let (offsets, sizes) =
            (mixed("static_offsets", &groups[1])?, mixed("static_sizes", &groups[2])?);
        let steps = mixed("static_strides", &groups[3])?;
        // Dimensions of extent 1 may be dropped. Which of two such it is cannot matter.
        let mut kept = self.describe(op.outputs()[0])?.extents.into_iter().peekable();
        let (axes, extents) = izip!(&source.axes, steps, sizes, op.ints("static_sizes"))
            .filter(|&(.., size)| kept.next_if(|&extent| size != 1 || extent == Some(1)).is_some())
            .map(|((dim, outer), step, size, _)| ((*dim, outer.clone() * step), size))
            .unzip();
        Ok(Memory {
            var: source.var,
            origin: source.subscripts(offsets),
            axes,
            extents: Some(extents),
        })
    }
}
