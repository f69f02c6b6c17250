//! The memory of an array.

use lxopt_ir::{Dim, Expr, Layout, Scalar, Shape};

use crate::Value;

/// Arrays past this size are refused, as a mistyped size would otherwise exhaust the machine.
const MAX_BYTES: usize = 1 << 36;

#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// One dimension of an array in memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    /// The least subscript that has memory.
    pub low: i64,
    /// How many subscripts have memory.
    pub len: i64,
    /// The subscript at the pointer.
    pub origin: i64,
    /// The distance in elements between neighbours.
    pub stride: i64,
}

/// The axes of `shape`. `window` gives the least and the greatest subscript of an unbounded dimension.
pub(crate) fn axes_of(
    shape: &Shape,
    mut value_of: impl FnMut(&Expr) -> Option<i64>,
    window: impl Fn(usize) -> (i64, i64),
) -> Option<Vec<Axis>> {
    let mut axes = Vec::new();
    for (position, dim) in shape.dims.iter().enumerate() {
        let (origin, low, high) = match dim {
            Dim::Unbounded => (0, window(position).0, window(position).1),
            Dim::Range(range) => {
                let low = value_of(&range.start)?;
                (low, low, value_of(&range.end)?.checked_sub((!range.inclusive).into())?)
            }
        };
        axes.push(Axis {
            low,
            len: high.checked_sub(low)?.checked_add(1)?.max(0),
            origin,
            stride: 0,
        });
    }
    let mut dense = 1_i64;
    for (position, axis) in axes.iter_mut().enumerate().rev() {
        axis.stride = match &shape.layout {
            Layout::Strided(strides) => value_of(&strides[position])?,
            Layout::Dense | Layout::Rows => dense,
        };
        dense = dense.saturating_mul(axis.len);
    }
    Some(axes)
}

/// An array whose memory starts at a multiple of 64 bytes.
#[derive(Clone, Debug)]
pub struct Array {
    scalar: Scalar,
    pub(crate) axes: Vec<Axis>,
    /// The cell of the element whose subscripts are all least.
    pub(crate) first: i64,
    pub(crate) cells: usize,
    lines: Vec<Line>,
    /// The tables of pointers of a `rows` array, rebuilt by [`Array::pointer`].
    tables: Option<Vec<Vec<usize>>>,
}

impl Array {
    /// A placeholder with no memory.
    pub(crate) fn empty(scalar: Scalar) -> Self {
        Self { scalar, axes: Vec::new(), first: 0, cells: 0, lines: Vec::new(), tables: None }
    }

    /// An array of zeros, unless it is too large.
    pub(crate) fn zeroed(scalar: Scalar, axes: Vec<Axis>, layout: &Layout) -> Option<Self> {
        let (mut first, mut cells) = (0_i64, 0_i64);
        if axes.iter().all(|axis| axis.len > 0) {
            cells = 1;
            for axis in &axes {
                let span = (axis.len - 1).checked_mul(axis.stride)?;
                cells = cells.checked_add(span.checked_abs()?)?;
                first -= span.min(0);
            }
        }
        let bytes = (cells as usize).checked_mul(scalar.bytes()).filter(|&n| n <= MAX_BYTES)?;
        let mut lines = Vec::new();
        lines.try_reserve_exact(bytes.div_ceil(64)).ok()?;
        lines.resize(bytes.div_ceil(64), Line([0; 64]));
        let tables = (*layout == Layout::Rows).then(Vec::new);
        Some(Self { scalar, axes, first, cells: cells as usize, lines, tables })
    }

    /// The type of its elements.
    pub fn scalar(&self) -> Scalar {
        self.scalar
    }

    /// How many subscripts each dimension has memory for.
    pub fn extents(&self) -> Vec<i64> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    /// Its elements, in the order of their subscripts.
    pub fn values(&self) -> Vec<Value> {
        let mut values = Vec::new();
        visit_cells(&self.axes, self.first, &mut |_, cell| values.push(self.value(cell)));
        values
    }

    /// What C would pass: the address of the element at the origin, or of a table of rows.
    pub fn pointer(&mut self) -> *mut u8 {
        let base = self.lines.as_mut_ptr().expose_provenance();
        let bytes = self.scalar.bytes() as i64;
        let least = base.wrapping_add((self.first * bytes) as usize);
        let address = match &mut self.tables {
            Some(tables) => {
                tables.clear();
                build_rows(&self.axes, least, bytes, tables)
            }
            None => {
                self.axes.iter().fold(least, |at, axis| to_origin(at, axis, axis.stride * bytes))
            }
        };
        std::ptr::with_exposed_provenance_mut(address)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: a line is 64 initialized bytes with no padding.
        unsafe { std::slice::from_raw_parts(self.lines.as_ptr().cast(), 64 * self.lines.len()) }
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and any bytes make a line.
        unsafe {
            std::slice::from_raw_parts_mut(self.lines.as_mut_ptr().cast(), 64 * self.lines.len())
        }
    }

    pub(crate) fn value(&self, cell: usize) -> Value {
        Value { scalar: self.scalar, bits: self.get(cell) }
    }

    #[inline(always)]
    pub(crate) fn get(&self, cell: usize) -> u64 {
        let bytes = self.bytes();
        let word = match self.scalar.bytes() {
            8 => return u64::from_ne_bytes(bytes.as_chunks().0[cell]),
            4 => u32::from_ne_bytes(bytes.as_chunks().0[cell]).into(),
            2 => u16::from_ne_bytes(bytes.as_chunks().0[cell]).into(),
            _ => u64::from(bytes[cell]),
        };
        if self.scalar == Scalar::F32 { word } else { self.scalar.wrap(word as i64) as u64 }
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, cell: usize, bits: u64) {
        match self.scalar.bytes() {
            8 => self.bytes_mut().as_chunks_mut().0[cell] = bits.to_ne_bytes(),
            4 => self.bytes_mut().as_chunks_mut().0[cell] = (bits as u32).to_ne_bytes(),
            2 => self.bytes_mut().as_chunks_mut().0[cell] = (bits as u16).to_ne_bytes(),
            _ => self.bytes_mut()[cell] = bits as u8,
        }
    }

    /// Sets each element to what `bits_at` gives for its subscripts, in their order.
    pub(crate) fn set_each(&mut self, mut bits_at: impl FnMut(&[i64]) -> u64) {
        let axes = self.axes.clone();
        visit_cells(&axes, self.first, &mut |subscripts, cell| self.set(cell, bits_at(subscripts)));
    }
}

/// Visits the subscripts and the cell of every element, in the order of the subscripts.
pub(crate) fn visit_cells(axes: &[Axis], first: i64, visit: &mut impl FnMut(&[i64], usize)) {
    if axes.iter().any(|axis| axis.len == 0) {
        return;
    }
    let mut subscripts: Vec<_> = axes.iter().map(|axis| axis.low).collect();
    let mut cell = first;
    'elements: loop {
        visit(&subscripts, cell as usize);
        for (subscript, axis) in subscripts.iter_mut().zip(axes).rev() {
            if *subscript - axis.low < axis.len - 1 {
                *subscript += 1;
                cell += axis.stride;
                continue 'elements;
            }
            *subscript = axis.low;
            cell -= (axis.len - 1) * axis.stride;
        }
        return;
    }
}

/// Moves an address from the least subscript of `axis` to its origin.
fn to_origin(address: usize, axis: &Axis, step_bytes: i64) -> usize {
    address.wrapping_add((axis.origin - axis.low).wrapping_mul(step_bytes) as usize)
}

fn build_rows(axes: &[Axis], least: usize, bytes: i64, tables: &mut Vec<Vec<usize>>) -> usize {
    let (axis, inner) = (&axes[0], &axes[1..]);
    if inner.is_empty() {
        return to_origin(least, axis, bytes);
    }
    let row = |n| build_rows(inner, least + (n * axis.stride * bytes) as usize, bytes, tables);
    let table: Vec<_> = (0..axis.len).map(row).collect();
    let address = table.as_ptr().expose_provenance();
    tables.push(table);
    to_origin(address, axis, size_of::<usize>() as i64)
}
