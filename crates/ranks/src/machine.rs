//! The ranks as a grid, and the arithmetic of ownership, as expressions over run-time values.
//!
//! A block is a symbolic `lo` and `hi`, since rank times block size is not affine. The first and the last block reach
//! to every cell that is used, even beyond the template. Along a cyclic axis a rank numbers its own cells with
//! consecutive *slots*: under `cyclic(2)` on 3 ranks, rank 1 has the cells 2, 3, 8, 9 in the slots 0, 1, 2, 3. Any range
//! of cells is then a range of slots.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{
    BinaryOp, Block, Expr, Format, Function, Range, Span, Stmt, StmtKind, Type, VarId, While,
};

use crate::syntax::{advance, all, ceil_div, div, equal, le, lt, max, min, modulo, set};

/// An index into [`Machine::axes`].
pub(crate) type AxisId = usize;

/// What makes two distributed dimensions, of any templates, give equal cells to equal ranks.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spread {
    /// How many dimensions its grid has.
    pub grid: usize,
    /// Along which of them it lies.
    pub position: usize,
    pub format: Format,
    pub origin: Expr,
    /// Its length, which matters for blocks only.
    pub extent: Expr,
}

/// A rank's place along an axis. The bounds are for blocks only.
#[derive(Clone, Debug)]
pub(crate) struct Seat<T = Expr> {
    pub coordinate: T,
    pub lo: T,
    pub hi: T,
}

/// A distributed dimension, dealt out at run time.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    pub spread: Spread,
    /// How many ranks lie along it.
    pub processors: Expr,
    /// How many neighbouring cells stay together.
    pub piece: Expr,
    /// This rank's place.
    pub me: Seat,
    /// Variables that stand for the places of a sender and of a receiver.
    pub ends: [Seat<VarId>; 2],
    /// Variables for the least and the greatest cell in use, and the ranges that they are to cover.
    extremes: [VarId; 2],
    used: Vec<Range>,
}

/// The ranks in a box, numbered in row-major order.
#[derive(Clone, Debug)]
pub(crate) struct Grid {
    pub extents: Vec<Expr>,
    /// This rank's coordinates.
    pub me: Vec<Expr>,
}

/// The grids and axes that a function uses, and the statements that compute them.
pub(crate) struct Machine {
    pub rank: Expr,
    pub ranks: Expr,
    pub axes: Vec<Axis>,
    prologue: Block,
    grids: IndexMap<usize, Grid>,
    /// The extents of the `processors` directive, which hold if their product is the number of ranks.
    wished: Vec<Expr>,
    span: Span,
}

impl Machine {
    pub fn new(function: &mut Function, wished: Vec<Expr>) -> Self {
        let (axes, prologue, grids, span) =
            (Vec::new(), Vec::new(), IndexMap::new(), function.span);
        let mut machine =
            Self { rank: Expr::Rank, ranks: Expr::Ranks, axes, prologue, grids, wished, span };
        machine.rank = machine.define(function, "rank", Expr::Rank);
        machine.ranks = machine.define(function, "ranks", Expr::Ranks);
        let line = Grid { extents: vec![machine.ranks.clone()], me: vec![machine.rank.clone()] };
        machine.grids.insert(1, line);
        machine
    }

    /// The grid of a template with so many axes; a line for one with none.
    pub fn grid(&self, axes: usize) -> &Grid {
        &self.grids[&axes.max(1)]
    }

    /// The axis that deals cells out in this way.
    pub fn axis(&mut self, function: &mut Function, spread: Spread) -> AxisId {
        if let Some(known) = self.axes.iter().position(|axis| axis.spread == spread) {
            return known;
        }
        if !self.grids.contains_key(&spread.grid) {
            let grid = self.factor(function, spread.grid);
            self.grids.insert(spread.grid, grid);
        }
        let grid = self.grid(spread.grid);
        let processors = grid.extents[spread.position].clone();
        let coordinate = grid.me[spread.position].clone();
        let piece = match spread.format {
            Format::Cyclic(piece) => piece.into(),
            _ if spread.extent.as_int() == Some(1) => 1.into(),
            _ => {
                let size = ceil_div(max(spread.extent.clone(), 1.into()), processors.clone());
                self.define(function, "block", size)
            }
        };
        let ends = [(); 2].map(|()| {
            let mut new = |name| function.new_local(name, Type::INDEX, None);
            Seat { coordinate: new("at"), lo: new("peer_lo"), hi: new("peer_hi") }
        });
        let me = Seat { coordinate: coordinate.clone(), lo: 0.into(), hi: 0.into() };
        let extremes =
            ["first_cell", "last_cell"].map(|name| function.new_local(name, Type::INDEX, None));
        let mut axis = Axis { spread, processors, piece, me, ends, extremes, used: Vec::new() };
        if !axis.is_cyclic() {
            let seat = axis.seat(coordinate);
            axis.me.lo = self.define(function, "lo", seat.lo);
            axis.me.hi = self.define(function, "hi", seat.hi);
        }
        self.axes.push(axis);
        self.axes.len() - 1
    }

    /// Gives an owner to `cells`, which the arguments fix.
    pub fn cover(&mut self, axis: AxisId, cells: Range) {
        self.axes[axis].used.push(cells);
    }

    /// The statements that compute the grids and the blocks, once every cell in use is known.
    pub fn into_prologue(self) -> Block {
        let extremes = self.axes.iter().filter(|axis| !axis.is_cyclic()).flat_map(|axis| {
            let least = axis.used.iter().map(|own| own.start.clone()).unique().reduce(min);
            let greatest = axis.used.iter().map(|own| own.past_end() - 1).unique().reduce(max);
            axis.extremes.into_iter().zip([least, greatest])
        });
        let define = |(var, value): (_, Option<Expr>)| {
            Stmt::define(var, value.unwrap_or(0.into()), self.span)
        };
        extremes.map(define).chain(self.prologue).collect()
    }

    fn define(&mut self, function: &mut Function, name: &str, value: Expr) -> Expr {
        let var = function.new_local(name, Type::INDEX, None);
        self.prologue.push(Stmt::define(var, value, self.span));
        var.into()
    }

    /// A nearly square grid: from the last dimension on, the greatest divisor that is not above the root of what is left.
    fn factor(&mut self, function: &mut Function, dimensions: usize) -> Grid {
        let product = self.wished.iter().cloned().fold(Expr::index(1), |a, b| a * b);
        let positive = self.wished.iter().filter(|own| own.as_int().is_none());
        let positive = positive.map(|extent| lt(0.into(), extent.clone()));
        let fits = all(positive.chain([equal(product, self.ranks.clone())]));
        let (mut rest, mut extents) = (self.ranks.clone(), Vec::new());
        for position in (1..dimensions).rev() {
            let mut extent = self.divisor(function, &rest, position + 1);
            if self.wished.len() == dimensions {
                extent = Expr::select(fits.clone(), self.wished[position].clone(), extent);
            }
            extents.insert(0, self.define(function, "grid", extent));
            rest = self.define(function, "grid", div(rest, extents[0].clone()));
        }
        extents.insert(0, rest);
        let mut grid = Grid { extents, me: Vec::new() };
        for position in 0..dimensions {
            let coordinate = grid.coordinate(self.rank.clone(), position);
            grid.me.push(self.define(function, "me", coordinate));
        }
        grid
    }

    fn divisor(&mut self, function: &mut Function, number: &Expr, root: usize) -> Expr {
        let [found, trial] =
            ["divisor", "trial"].map(|name| function.new_local(name, Type::INDEX, None));
        let power =
            Expr::chain(BinaryOp::Mul, vec![Expr::from(trial); root]).expect("a root is positive");
        let divides = equal(modulo(number.clone(), trial.into()), 0.into());
        let body = vec![
            Stmt::branch(divides, vec![set(found, trial.into(), self.span)], Vec::new(), self.span),
            advance(trial, 1.into(), self.span),
        ];
        self.prologue.extend([
            Stmt::define(found, 1.into(), self.span),
            Stmt::define(trial, 2.into(), self.span),
            Stmt::new(StmtKind::While(While { test: le(power, number.clone()), body }), self.span),
        ]);
        found.into()
    }
}

impl Grid {
    /// The rank at these coordinates.
    pub fn number(&self, coordinates: &[Expr]) -> Expr {
        let rest = coordinates.iter().zip(&self.extents).skip(1);
        rest.fold(coordinates[0].clone(), |sum, (own, extent)| sum * extent.clone() + own.clone())
    }

    /// A rank's coordinate along one dimension.
    pub fn coordinate(&self, rank: Expr, position: usize) -> Expr {
        let inner = self.extents[position + 1..].iter().cloned().fold(Expr::index(1), |a, b| a * b);
        let quotient = div(rank, inner);
        if position == 0 { quotient } else { modulo(quotient, self.extents[position].clone()) }
    }
}

impl Seat<VarId> {
    pub fn exprs(&self) -> Seat {
        Seat { coordinate: self.coordinate.into(), lo: self.lo.into(), hi: self.hi.into() }
    }
}

impl Axis {
    pub fn is_cyclic(&self) -> bool {
        matches!(self.spread.format, Format::Cyclic(_))
    }

    /// The place of the rank at a coordinate.
    pub fn seat(&self, coordinate: Expr) -> Seat {
        let start = |at: Expr| self.spread.origin.clone() + at * self.piece.clone();
        let is_first = equal(coordinate.clone(), 0.into());
        let is_last = equal(coordinate.clone(), self.processors.clone() - 1);
        Seat {
            lo: Expr::select(is_first, self.extremes[0].into(), start(coordinate.clone())),
            hi: Expr::select(is_last, self.extremes[1].into(), start(coordinate.clone() + 1) - 1),
            coordinate,
        }
    }

    /// Which piece a cell lies in.
    pub fn piece_of(&self, cell: Expr) -> Expr {
        div(cell - self.spread.origin.clone(), self.piece.clone())
    }

    /// The coordinate of a cell's owner.
    pub fn owner(&self, cell: Expr) -> Expr {
        let piece = self.piece_of(cell);
        match piece.as_int() {
            Some(0) => piece,
            _ if self.is_cyclic() => modulo(piece, self.processors.clone()),
            _ => max(0.into(), min(piece, self.processors.clone() - 1)),
        }
    }

    /// The slot of a cell on its owner.
    pub fn slot(&self, cell: Expr) -> Expr {
        let offset = cell - self.spread.origin.clone();
        div(offset.clone(), self.period()) * self.piece.clone() + modulo(offset, self.piece.clone())
    }

    /// The cell in a slot of the rank at `coordinate`.
    pub fn cell_in(&self, slot: Expr, coordinate: &Expr) -> Expr {
        div(slot.clone(), self.piece.clone()) * self.period()
            + self.first_cell(coordinate)
            + modulo(slot, self.piece.clone())
    }

    /// The slots in which the rank at `coordinate` has some of `cells`.
    pub fn slots(&self, cells: &Range, coordinate: &Expr) -> Range {
        let first_slot_from = |cell: Expr| {
            let offset = cell - self.first_cell(coordinate);
            if self.piece.as_int() == Some(1) {
                return ceil_div(offset, self.period());
            }
            div(offset.clone(), self.period()) * self.piece.clone()
                + min(modulo(offset, self.period()), self.piece.clone())
        };
        Range::exclusive(first_slot_from(cells.start.clone()), first_slot_from(cells.past_end()))
    }

    /// Whether the rank at `seat` owns any of `cells`. For blocks they must not be empty.
    pub fn owns_some(&self, seat: &Seat, cells: &Range) -> Expr {
        if cells.inclusive && cells.start == cells.end {
            return equal(self.owner(cells.start.clone()), seat.coordinate.clone());
        }
        if self.is_cyclic() {
            let slots = self.slots(cells, &seat.coordinate);
            return lt(slots.start, slots.end);
        }
        all([le(cells.start.clone(), seat.hi.clone()), lt(seat.lo.clone(), cells.past_end())])
    }

    /// Whether every rank along the axis owns some of `cells`.
    pub fn all_own_some(&self, cells: &Range) -> Expr {
        let (first, last) = (cells.start.clone(), cells.past_end() - 1);
        let reach = if self.is_cyclic() {
            self.piece_of(last.clone()) - self.piece_of(first.clone())
        } else {
            self.owner(last.clone()) - self.owner(first.clone())
        };
        all([le(first, last), le(self.processors.clone() - 1, reach)])
    }

    /// The cell in slot 0 of the rank at `coordinate`.
    pub fn first_cell(&self, coordinate: &Expr) -> Expr {
        self.spread.origin.clone() + coordinate.clone() * self.piece.clone()
    }

    /// How many cells lie between the starts of two pieces of one rank.
    pub fn period(&self) -> Expr {
        self.piece.clone() * self.processors.clone()
    }
}
