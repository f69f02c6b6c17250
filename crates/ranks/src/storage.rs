//! The local arrays of a rank: its own parts, with their halos, and buffers for what lies further away.
//!
//! Along a block axis a local array keeps the subscripts of the whole and has bounds of its own, so nests stay affine.
//! Along a cyclic axis its subscript is the slot.

use itertools::Itertools;
use lxopt_ir::{
    AttrValue, Block, Decl, Dim, Entry, Expr, Range, Shape, Stmt, StmtKind, VarId, attr,
};
use lxopt_poly::{Model, Scope, vars};
use lxopt_sets::{Aff, Conj, Constraint};

use crate::builder::{Builder, Solved};
use crate::machine::AxisId;
use crate::mapping::{Mapping, stride_of};
use crate::operands::{Operands, Room};
use crate::syntax::{ceil_div, div, max, min};

/// How far a rank reaches below and above its block, in cells.
pub(crate) type Margin = (i64, i64);

/// The elements of an array that a rank owns under one mapping.
#[derive(Clone, Debug)]
pub(crate) struct Home {
    pub array: VarId,
    /// The subscripts of the whole array.
    pub ranges: Vec<Range>,
    /// The same, as constraints.
    pub bounds: Conj,
    pub mapping: Mapping,
    /// For each axis of the mapping.
    pub halo: Vec<Margin>,
}

/// A dimension that is indexed by the slot of a cell.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Packing {
    pub dimension: usize,
    pub axis: AxisId,
    /// The cell, as a function of that dimension's subscript.
    pub cell: Aff,
}

impl Builder<'_> {
    /// A new variable for the part of `array` under `mapping`.
    pub fn new_home(&mut self, array: VarId, ranges: Vec<Range>, mapping: Mapping) -> VarId {
        let bounds = self.bounds_of(&ranges);
        for (_, axis, cell) in mapping.picked() {
            if let Some(cells) = self.reach_of(array, cell) {
                self.machine.cover(axis, cells);
            }
        }
        let packings = mapping.picked().filter(|own| self.machine.axes[own.1].is_cyclic());
        let packings = packings.filter_map(|(_, axis, cell)| {
            Some(Packing { dimension: stride_of(cell, ranges.len())?.0, axis, cell: cell.clone() })
        });
        let var = self.new_storage(array, "local", packings.collect());
        let halo = vec![(0, 0); mapping.axes.len()];
        self.homes.insert(var, Home { array, ranges, bounds, mapping, halo });
        var
    }

    fn bounds_of(&mut self, ranges: &[Range]) -> Conj {
        let mut bounds = Conj::universe();
        for (dimension, range) in ranges.iter().enumerate() {
            bounds.add(Constraint::ge(vars::subscript(dimension), self.parameter(&range.start)));
            bounds
                .add(Constraint::lt(vars::subscript(dimension), self.parameter(&range.past_end())));
        }
        bounds
    }

    /// Notes how far the subscripts of `array` reach, whenever it is declared with `ranges` in `scope`.
    pub fn note_reach(&mut self, array: VarId, ranges: &[Range], scope: &Scope) -> Solved<()> {
        let bounds = self.bounds_of(ranges);
        let known = Model::known_in(self.function, scope, &mut self.symbols);
        let elements = bounds.intersect(&known).into();
        let reach = |(dimension, range): (usize, &Range)| {
            if self.names_only_arguments(&range.start) && self.names_only_arguments(&range.end) {
                return Ok(Some(range.clone()));
            }
            self.fixed_range(&elements, &vars::subscript(dimension).into())
        };
        let reach = ranges.iter().enumerate().map(reach).try_collect()?;
        self.reaches.insert(array, reach);
        Ok(())
    }

    /// The cells that `array` may ever have at `cell`, if the arguments bound them.
    pub fn reach_of(&self, array: VarId, cell: &Aff) -> Option<Range> {
        let range = |(dimension, own): (usize, &Option<Range>)| match cell
            .involves(vars::subscript(dimension))
        {
            true => own.clone(),
            false => Some(Range::inclusive(0.into(), 0.into())),
        };
        let ranges: Option<Vec<_>> = self.reaches[&array].iter().enumerate().map(range).collect();
        Some(self.cells_of(cell, &ranges?))
    }

    /// A new local array for some elements of `array`.
    pub fn new_storage(&mut self, array: VarId, suffix: &str, packings: Vec<Packing>) -> VarId {
        let own = self.function.vars[array].clone();
        let var = self.function.new_local(format!("{}_{suffix}", own.name), own.ty, own.rank);
        self.packings.insert(var, packings);
        var
    }

    /// Declares a home, which starts as zero if `is_cleared`.
    pub fn declare_home(&mut self, var: VarId, is_cleared: bool) -> Block {
        let home = self.homes[&var].clone();
        let ranges = self.block_ranges(&home, &home.halo);
        let mut block = self.declare(var, ranges);
        if is_cleared {
            block.last_mut().into_iter().for_each(|decl| drop(decl.attrs.remove(attr::UNINIT)));
        }
        block
    }

    /// Declares the home of the argument at `position`, saying which elements it holds.
    pub fn declare_part(&mut self, var: VarId, position: usize) -> Block {
        let mut block = self.declare_home(var, false);
        let decl = block.last_mut().expect("it ends with the declaration");
        let StmtKind::Decl(Decl { shape: Some(shape), .. }) = &decl.kind else { unreachable!() };
        let holds = (!self.homes[&var].mapping.is_skewed()).then(|| self.holds(var, shape));
        decl.attrs.set_expr(attr::PART, position as i64);
        if let Some(holds) = holds {
            decl.attrs
                .set(attr::HOLDS, AttrValue::Tuple(holds.into_iter().map(Entry::from).collect()));
        }
        decl.attrs.set_flag(attr::KEEP);
        block
    }

    /// Declares a buffer: the box around what it needs.
    pub fn declare_buffer(&mut self, room: &Room) -> Solved<Block> {
        let mut ranges = Vec::new();
        for (dimension, whole) in self.homes[&room.home].ranges.iter().enumerate() {
            let needed = self.range(&room.needed, &vars::subscript(dimension).into())?;
            ranges.push(intersection(whole, &needed));
        }
        Ok(self.declare(room.buffer, ranges))
    }

    /// Makes room for the halos that `operands` use.
    pub fn widen_halos(&mut self, operands: &Operands) {
        for &(home, position, (below, above)) in &operands.halos {
            let halo = &mut self.homes[&home].halo[position];
            *halo = (halo.0.max(below), halo.1.max(above));
        }
    }

    /// Whether the slots of the elements of `storage` depend on any of `changed`.
    pub fn is_shifted_by(&self, storage: VarId, changed: &[VarId]) -> bool {
        let cells = self.packings[&storage].iter().flat_map(|own| own.cell.vars());
        cells.into_iter().any(|var| self.names_any(var, changed))
    }

    /// The cell of `subscript` in a packed dimension.
    pub fn cell_at(&self, packing: &Packing, subscript: &Expr) -> Expr {
        self.symbols.expr(&packing.cell, &|_| subscript.clone())
    }

    /// The values of `cell` at the subscripts in `ranges`.
    pub fn cells_of(&self, cell: &Aff, ranges: &[Range]) -> Range {
        let end = |sign: i64| {
            self.symbols.expr(cell, &|var| {
                let dimension = vars::dimension_of(var);
                let range = &ranges[dimension.expect("a cell names subscripts")];
                if cell.coefficient(var) * sign > 0 {
                    range.past_end() - 1
                } else {
                    range.start.clone()
                }
            })
        };
        Range::inclusive(end(-1), end(1))
    }

    fn declare(&mut self, var: VarId, mut ranges: Vec<Range>) -> Block {
        for packing in &self.packings[&var] {
            let axis = &self.machine.axes[packing.axis];
            ranges[packing.dimension] =
                axis.slots(&self.cells_of(&packing.cell, &ranges), &axis.me.coordinate);
        }
        let (mut block, mut dims) = (Vec::new(), Vec::new());
        let name = self.function.name_of(var).to_owned();
        for range in ranges {
            let start = self.constant(&format!("{name}_from"), range.start.clone(), &mut block);
            let end = self.constant(&format!("{name}_to"), range.past_end(), &mut block);
            dims.push(Dim::Range(Range::exclusive(start, end)));
        }
        block.push(Stmt::declare_uninit(var, Some(Shape { dims, ..Shape::default() }), self.span));
        block
    }

    /// The subscripts whose cells lie within `margins` of this rank's blocks.
    fn block_ranges(&self, home: &Home, margins: &[Margin]) -> Vec<Range> {
        let mut ranges = home.ranges.clone();
        for (position, axis, cell) in home.mapping.picked() {
            let axis = &self.machine.axes[axis];
            let Some((dimension, stride)) =
                stride_of(cell, ranges.len()).filter(|_| !axis.is_cyclic())
            else {
                continue;
            };
            let offset = self.expr(&cell.replace(vars::subscript(dimension), &0.into()));
            let (lo, hi) = (
                axis.me.lo.clone() - margins[position].0,
                axis.me.hi.clone() + margins[position].1,
            );
            let (first, last) = if stride > 0 {
                (lo - offset.clone(), hi - offset)
            } else {
                (offset.clone() - hi, offset - lo)
            };
            let step = Expr::index(stride.abs());
            let own = Range::inclusive(ceil_div(first, step.clone()), div(last, step));
            ranges[dimension] = intersection(&ranges[dimension], &own);
        }
        ranges
    }

    /// For each dimension: origin, piece, period, stride, and the first and last subscripts that the rank may own.
    fn holds(&self, var: VarId, shape: &Shape) -> Vec<Expr> {
        let home = &self.homes[&var];
        let fixed =
            home.mapping.picked().filter(|own| stride_of(own.2, shape.dims.len()).is_none());
        let has_any = Expr::all(fixed.map(|(_, axis, cell)| {
            let axis = &self.machine.axes[axis];
            axis.owns_some(&axis.me, &Range::inclusive(self.expr(cell), self.expr(cell)))
        }));
        let owned = self.block_ranges(home, &vec![(0, 0); home.halo.len()]);
        let entries = owned.into_iter().enumerate().flat_map(|(dimension, range)| {
            let packing = self.packings[&var].iter().find(|own| own.dimension == dimension);
            let deal = packing.map_or([0, 1, 1, 1].map(Expr::index), |packing| {
                let axis = &self.machine.axes[packing.axis];
                let origin =
                    axis.first_cell(&axis.me.coordinate) - self.cell_at(packing, &0.into());
                let stride = packing.cell.coefficient(vars::subscript(dimension));
                [origin, axis.piece.clone(), axis.period(), stride.into()]
            });
            let mut last = range.past_end() - 1;
            if has_any != Expr::bool(true) {
                last = Expr::select(has_any.clone(), last, range.start.clone() - 1);
            }
            deal.into_iter().chain([range.start, last])
        });
        entries.collect_vec()
    }
}

pub(crate) fn intersection(a: &Range, b: &Range) -> Range {
    Range::exclusive(max(a.start.clone(), b.start.clone()), min(a.past_end(), b.past_end()))
}
