//! Where elements lie, and where local arrays get their memory.

use lxopt_ir::{Access, Attrs, Dim, Expr, Layout, Scalar, Shape, VarId, attr};

use crate::function::{Facts, Mode, Writer};
use crate::text::Text;

/// The largest array that goes on the stack.
const STACK_BYTES: i64 = 64 << 10;

impl Facts<'_> {
    /// The subscripts in C: one, or for a table of rows one for each dimension.
    pub fn offsets(&self, array: VarId, subscripts: &[Expr]) -> Vec<Expr> {
        let shape = self.shapes[&array];
        let positions =
            subscripts.iter().zip(&shape.dims).map(|(at, dim)| at.clone() - dim.origin());
        let offset = match &shape.layout {
            Layout::Rows => return positions.collect(),
            Layout::Strided(strides) => positions
                .zip(strides)
                .map(|(position, stride)| position * stride.clone())
                .reduce(|a, b| a + b),
            Layout::Dense => positions.zip(&shape.dims).fold(None, |outer, (position, dim)| {
                Some(match (outer, dim) {
                    (Some(outer), Dim::Range(range)) => outer * range.extent() + position,
                    _ => position,
                })
            }),
        };
        vec![offset.unwrap_or(Expr::index(0))]
    }
}

fn extents(shape: &Shape) -> impl Iterator<Item = Expr> {
    shape.dims.iter().filter_map(Dim::range).map(lxopt_ir::Range::extent)
}

impl Writer<'_> {
    /// The first element that `access` names.
    pub fn element(&self, access: &Access) -> Text {
        self.subscripted(access.var, &self.facts.offsets(access.var, &access.subscripts))
    }

    fn subscripted(&self, array: VarId, offsets: &[Expr]) -> Text {
        offsets
            .iter()
            .fold(Text::primary(self.facts.name(array)), |text, at| text.element(self.expr(at)))
    }

    /// Computed on integers, as the element may lie outside the array.
    pub fn address(&self, access: &Access) -> Text {
        let mut offsets = self.facts.offsets(access.var, &access.subscripts);
        let bytes = self.facts.function.vars[access.var].ty.scalar.bytes() as i64;
        let last = offsets.pop().unwrap_or(Expr::index(0)) * bytes.into();
        let row = self.subscripted(access.var, &offsets).cast("__UINTPTR_TYPE__");
        row.cast(self.unit.scalar_type(Scalar::Index)).infix("+", self.expr(&last))
    }

    /// Declares a local array, and gives the statements that end its life.
    pub fn declare_array(&mut self, var: VarId, shape: &Shape, attrs: &Attrs) -> Vec<String> {
        let is_zeroed = !attrs.has(attr::UNINIT);
        let element_bytes = self.facts.function.vars[var].ty.scalar.bytes() as i64;
        let cells = extents(shape)
            .try_fold(1_i64, |cells, extent| cells.checked_mul(extent.as_int()?.max(0)));
        let (name, ty) = (self.facts.name(var), self.facts.type_name(var));
        let is_shared = matches!(self.mode, Mode::Team(_));
        if let Some(cells) = cells.filter(|&cells| cells <= STACK_BYTES / element_bytes) {
            let own = if is_shared { self.facts.derived(var, "own") } else { name.clone() };
            let zero = if is_zeroed { " = {0}" } else { "" };
            self.line(format!(
                "{ty} {own}[{}] __attribute__((__aligned__(64))){zero};",
                cells.max(1)
            ));
            if is_shared {
                self.pointers.insert(var);
                self.line(format!("{ty} *{name} = {}($self, {own});", self.unit.runtime("share")));
            }
            return Vec::new();
        }
        self.pointers.insert(var);
        let bytes = self.facts.derived(var, "bytes");
        let size = extents(shape).fold(element_bytes.to_string(), |size, extent| {
            format!("{}({size}, {})", self.unit.runtime("times"), self.expr(&extent))
        });
        self.line(format!("const {} {bytes} = {size};", self.unit.scalar_type(Scalar::Index)));
        let buffer = format!("$buffer{}", self.buffers);
        self.buffers += 1;
        let reserve = if attrs.has(attr::OPTIONAL) { "try_reserve" } else { "reserve" };
        let mut memory = format!("{}(&{buffer}, {bytes})", self.unit.runtime(reserve));
        let clear = |memory: &str| format!("__builtin_memset({memory}, 0, (__SIZE_TYPE__){bytes})");
        if is_shared {
            memory = if is_zeroed { clear(&memory) } else { memory };
            let share = self.unit.runtime("share");
            self.line(format!("{ty} *{name} = {share}($self, $self->$id == 0 ? {memory} : 0);"));
        } else {
            self.line(format!("{ty} *{} {name} = {memory};", self.unit.restrict()));
            if is_zeroed {
                self.line(format!("{};", clear(&name)));
            }
        }
        // The compiler takes the memory for fresh each time, so one life must end before the next begins.
        let mut endings = vec![format!("{}({name});", self.unit.runtime("expose"))];
        if self.loop_depth == 0 {
            endings.push(format!("__builtin_free({buffer}.$memory), {buffer}.$memory = 0;"));
        }
        endings
    }
}
