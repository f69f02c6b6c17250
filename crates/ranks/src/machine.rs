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

use lxopt_placement::Group;

use crate::groups::Members;
use crate::syntax::{advance, ceil_div, div, equal, le, lt, max, min, modulo};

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
    /// The ranks that share its blocks, unless all do.
    pub group: Option<Group>,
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
    /// The ranks of its group. The others have empty blocks.
    pub members: Option<Members>,
    /// This rank's place.
    pub me: Seat,
    /// Variables that stand for the places of a sender and of a receiver.
    pub ends: [Seat<VarId>; 2],
    /// Variables for the least and the greatest cell in use, and the ranges that they are to cover; `None` if the
    /// variables are not for the prologue to define.
    extremes: [VarId; 2],
    used: Option<Vec<Range>>,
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
    /// The groups that each list of shares makes.
    pub groups: Vec<(Vec<Expr>, Vec<Members>)>,
    prologue: Block,
    grids: IndexMap<usize, Grid>,
    /// The extents of the `processors` directive, which hold if their product is the number of ranks.
    wished: Vec<Expr>,
    span: Span,
}

impl Machine {
    pub fn new(function: &mut Function, wished: Vec<Expr>) -> Self {
        let ((axes, groups, prologue, grids), span) = (Default::default(), function.span);
        let mut machine = Self {
            rank: Expr::Rank,
            ranks: Expr::Ranks,
            axes,
            groups,
            prologue,
            grids,
            wished,
            span,
        };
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
        let members = spread.group.as_ref().map(|group| self.members(function, group));
        let piece = match spread.format {
            Format::Cyclic(piece) => piece.into(),
            _ if spread.extent.as_int() == Some(1) => 1.into(),
            _ => {
                let sharers = members.as_ref().map_or(&processors, |own| &own.count);
                let size = ceil_div(max(spread.extent.clone(), 1.into()), sharers.clone());
                self.define(function, "block", size)
            }
        };
        let mut axis =
            Axis { members, ..Axis::new(function, spread, processors, piece, coordinate) };
        if !axis.is_cyclic() {
            axis.used = Some(Vec::new());
            axis.take_seat(function, &mut self.prologue, self.span);
        }
        self.axes.push(axis);
        self.axes.len() - 1
    }

    /// An axis whose blocks are the pieces of a cyclic one from the cell `start` on, and cover `reach`. `block` defines it.
    pub fn blocks_of_round(
        &mut self,
        function: &mut Function,
        cyclic: AxisId,
        start: Expr,
        reach: Range,
        block: &mut Block,
    ) -> AxisId {
        let own = self.axes[cyclic].clone();
        let spread =
            Spread { format: Format::Block, origin: start, extent: own.period(), ..own.spread };
        let mut axis = Axis::new(function, spread, own.processors, own.piece, own.me.coordinate);
        let extremes = axis.extremes.into_iter().zip([reach.start, reach.end]);
        block.extend(extremes.map(|(var, value)| Stmt::define(var, value, self.span)));
        axis.take_seat(function, block, self.span);
        self.axes.push(axis);
        self.axes.len() - 1
    }

    /// Gives an owner to `cells`, which the arguments fix.
    pub fn cover(&mut self, axis: AxisId, cells: Range) {
        self.axes[axis].used.iter_mut().for_each(|used| used.push(cells.clone()));
    }

    /// The statements that compute the grids and the blocks, once every cell in use is known.
    pub fn into_prologue(self) -> Block {
        let used = self.axes.iter().filter_map(|axis| Some((axis, axis.used.as_ref()?)));
        let extremes = used.flat_map(|(axis, used)| {
            let least = used.iter().map(|own| own.start.clone()).unique().reduce(min);
            let greatest = used.iter().map(|own| own.past_end() - 1).unique().reduce(max);
            axis.extremes.into_iter().zip([least, greatest])
        });
        let define = |(var, value): (_, Option<Expr>)| {
            Stmt::define(var, value.unwrap_or(0.into()), self.span)
        };
        extremes.map(define).chain(self.prologue).collect()
    }

    /// A constant of the prologue.
    pub fn define(&mut self, function: &mut Function, name: &str, value: Expr) -> Expr {
        let var = function.new_local(name, Type::INDEX, None);
        self.prologue.push(Stmt::define(var, value, self.span));
        var.into()
    }

    /// A nearly square grid: from the last dimension on, the greatest divisor that is not above the root of what is left.
    fn factor(&mut self, function: &mut Function, dimensions: usize) -> Grid {
        let product = self.wished.iter().cloned().fold(Expr::index(1), |a, b| a * b);
        let positive = self.wished.iter().filter(|own| own.as_int().is_none());
        let positive = positive.map(|extent| lt(0.into(), extent.clone()));
        let fits = Expr::all(positive.chain([equal(product, self.ranks.clone())]));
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
            Stmt::branch(
                divides,
                vec![Stmt::set(found, trial.into(), self.span)],
                Vec::new(),
                self.span,
            ),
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
    fn new(
        function: &mut Function,
        spread: Spread,
        processors: Expr,
        piece: Expr,
        coordinate: Expr,
    ) -> Self {
        let mut new = |name| function.new_local(name, Type::INDEX, None);
        let ends = [(); 2].map(|()| Seat {
            coordinate: new("at"),
            lo: new("peer_lo"),
            hi: new("peer_hi"),
        });
        let (me, extremes) =
            (Seat { coordinate, lo: 0.into(), hi: 0.into() }, ["first_cell", "last_cell"].map(new));
        Self { spread, processors, piece, members: None, me, ends, extremes, used: None }
    }

    /// Adds the bounds of this rank's block to `block`.
    fn take_seat(&mut self, function: &mut Function, block: &mut Block, span: Span) {
        let seat = self.seat(self.me.coordinate.clone());
        [self.me.lo, self.me.hi] = [("lo", seat.lo), ("hi", seat.hi)].map(|(name, value)| {
            let var = function.new_local(name, Type::INDEX, None);
            block.push(Stmt::define(var, value, span));
            var.into()
        });
    }

    pub fn is_cyclic(&self) -> bool {
        matches!(self.spread.format, Format::Cyclic(_))
    }

    /// How many cells a piece has, if it is cyclic.
    pub fn cyclic_piece(&self) -> Option<i64> {
        self.piece.as_int().filter(|_| self.is_cyclic())
    }

    /// The place of the rank at a coordinate.
    pub fn seat(&self, coordinate: Expr) -> Seat {
        let start = |at: Expr| self.spread.origin.clone() + at * self.piece.clone();
        let (Members { first, count }, [least, greatest]) =
            (self.sharers(), self.extremes.map(Expr::from));
        let at = coordinate.clone() - first;
        let mut lo = Expr::select(equal(at.clone(), 0.into()), least, start(at.clone()));
        let mut hi =
            Expr::select(equal(at.clone(), count.clone() - 1), greatest, start(at.clone() + 1) - 1);
        if self.members.is_some() {
            let is_member = Expr::all([le(0.into(), at.clone()), lt(at, count)]);
            lo = Expr::select(is_member.clone(), lo, self.extremes[0].into());
            hi = Expr::select(is_member, hi, Expr::from(self.extremes[0]) - 1);
        }
        Seat { coordinate, lo, hi }
    }

    /// The coordinates that own its cells.
    pub fn sharers(&self) -> Members {
        self.members.clone().unwrap_or(Members { first: 0.into(), count: self.processors.clone() })
    }

    /// Which piece a cell lies in.
    pub fn piece_of(&self, cell: Expr) -> Expr {
        div(cell - self.spread.origin.clone(), self.piece.clone())
    }

    /// The coordinate of a cell's owner.
    pub fn owner(&self, cell: Expr) -> Expr {
        self.owner_of_piece(self.piece_of(cell))
    }

    /// The coordinate of a piece's owner.
    pub fn owner_of_piece(&self, piece: Expr) -> Expr {
        let Members { first, count } = self.sharers();
        match piece.as_int() {
            Some(0) => first,
            _ if self.is_cyclic() => modulo(piece, count),
            _ => first + max(0.into(), min(piece, count - 1)),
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
        Expr::all([le(cells.start.clone(), seat.hi.clone()), lt(seat.lo.clone(), cells.past_end())])
    }

    /// Whether every rank along the axis owns some of `cells`.
    pub fn all_own_some(&self, cells: &Range) -> Expr {
        let (first, last) = (cells.start.clone(), cells.past_end() - 1);
        let reach = if self.is_cyclic() {
            self.piece_of(last.clone()) - self.piece_of(first.clone())
        } else {
            self.owner(last.clone()) - self.owner(first.clone())
        };
        Expr::all([le(first, last), le(self.processors.clone() - 1, reach)])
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
