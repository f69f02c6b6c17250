//! The loops over the ranks that one rank may exchange elements with. They skip those that are out of reach, so a
//! stencil visits its neighbours only, however many ranks there are.

use lxopt_ir::{BinaryOp, Block, Expr, Range, Stmt, VarId};
use lxopt_sets::{Aff, Set, ceil_div, floor_div};

use crate::builder::{Builder, Solved, restrict};
use crate::machine::AxisId;
use crate::mapping::{End, Side};
use crate::syntax::{drop_unused, equal, min, modulo, when};

/// The other ends of this rank's messages.
pub(crate) struct Peers {
    /// The rank of the current one.
    pub peer: VarId,
    /// Which end this rank is.
    me: End,
    sides: [Side; 2],
    /// Whether this rank takes part at all.
    takes_part: Expr,
    loops: Vec<(VarId, Range)>,
    /// The peer's number and places, and whether it is one.
    definitions: Block,
    is_peer: Expr,
}

impl Builder<'_> {
    /// The ranks at the other end of the triples in `set`, when this rank is at the end `me`.
    pub fn peers(&mut self, sides: &[Side; 2], set: &Set, me: End) -> Solved<Peers> {
        let (mine, theirs) = (&sides[me as usize], &sides[me.other() as usize]);
        let mut tests = Vec::new();
        for (position, axis) in mine.picked() {
            let (axis, cells) =
                (&self.machine.axes[axis], self.range(set, &me.cell(position).into())?);
            tests.push(axis.owns_some(&axis.me, &cells));
        }
        let near = self.of_my_blocks(set, mine, me);
        let grid = self.machine.grid(theirs.0.len()).clone();
        let senders = &sides[End::From as usize].0;
        let shares_grid = senders.len() == theirs.0.len();
        let (mut loops, mut definitions, mut coordinates) = (Vec::new(), Vec::new(), Vec::new());
        for (position, extent) in grid.extents.iter().enumerate() {
            let picked = theirs.0.get(position).filter(|own| own.1).map(|own| own.0);
            let coordinate = if shares_grid && !senders[position].1 {
                grid.me[position].clone()
            } else {
                let var = self.function.new_iterator("turn");
                let (range, coordinate) = match picked {
                    Some(axis) => self.turns(var, &near, mine, me, position, axis)?,
                    None => (Range::exclusive(0.into(), extent.clone()), var.into()),
                };
                loops.push((var, range));
                coordinate
            };
            if let Some(axis) = picked.map(|axis| &self.machine.axes[axis]) {
                let own = &axis.ends[me.other() as usize];
                let seat = axis.seat(own.coordinate.into());
                let values =
                    [(own.coordinate, coordinate.clone()), (own.lo, seat.lo), (own.hi, seat.hi)];
                definitions.extend(values.map(|(var, value)| Stmt::define(var, value, self.span)));
            }
            coordinates.push(coordinate);
        }
        let peer = self.index("peer");
        definitions.push(Stmt::define(peer, grid.number(&coordinates), self.span));
        let mut is_peer = vec![Expr::binary(BinaryOp::Ne, peer.into(), self.machine.rank.clone())];
        for (position, _) in senders.iter().enumerate().filter(|own| !shares_grid && !own.1.1) {
            let grid = self.machine.grid(senders.len());
            is_peer.push(equal(grid.coordinate(peer.into(), position), grid.me[position].clone()));
        }
        let (takes_part, is_peer) = (Expr::all(tests), Expr::all(is_peer));
        Ok(Peers { peer, me, sides: sides.clone(), takes_part, loops, definitions, is_peer })
    }

    /// The triples of `set` whose cell at the end `me` is in this rank's blocks.
    pub fn of_my_blocks(&mut self, set: &Set, mine: &Side, me: End) -> Set {
        let mut set = set.clone();
        for (position, axis) in mine.picked() {
            if !self.machine.axes[axis].is_cyclic() {
                let seat = self.machine.axes[axis].me.clone();
                set = restrict(&set, &self.within(&me.cell(position).into(), &seat));
            }
        }
        set
    }

    /// The range of `turn` that reaches each peer along an axis once, and the peer's coordinate.
    fn turns(
        &self,
        turn: VarId,
        set: &Set,
        mine: &Side,
        me: End,
        position: usize,
        id: AxisId,
    ) -> Solved<(Range, Expr)> {
        let (axis, theirs) = (&self.machine.axes[id], Aff::from(me.other().cell(position)));
        let cells = self.range(set, &theirs)?;
        let Some(piece) = axis.cyclic_piece() else {
            return Ok((
                Range::inclusive(axis.owner(cells.start), axis.owner(cells.end)),
                turn.into(),
            ));
        };
        let shares_axis = mine.0.get(position) == Some(&(id, true));
        let shift =
            shares_axis.then(|| self.extremes(set, &(theirs - Aff::from(me.cell(position)))));
        let (first, last) = match shift.transpose()?.flatten() {
            Some((least, most)) => {
                let me = axis.me.coordinate.clone();
                (me.clone() + floor_div(least, piece), me + ceil_div(most, piece))
            }
            None => (axis.piece_of(cells.start), axis.piece_of(cells.end)),
        };
        let once_around = first.clone() + axis.processors.clone() - 1;
        let last = if first == last { last } else { min(last, once_around) };
        Ok((Range::inclusive(first, last), modulo(turn.into(), axis.processors.clone())))
    }

    /// `body` for each peer.
    pub fn for_each_peer(&self, peers: &Peers, mut body: Block) -> Block {
        self.seat_me(&mut body, &peers.sides[peers.me as usize], peers.me);
        let mut block = peers.definitions.clone();
        block.extend(when(peers.is_peer.clone(), body, self.span));
        drop_unused(&mut block);
        for (var, range) in peers.loops.iter().rev() {
            block = vec![Stmt::for_loop(*var, range.clone(), 1, block, self.span)];
        }
        when(peers.takes_part.clone(), block, self.span)
    }

    /// Puts this rank at one end of the copies in `block`.
    pub fn seat_me(&self, block: &mut Block, side: &Side, end: End) {
        let mut values = Vec::new();
        for (_, axis) in side.picked() {
            let axis = &self.machine.axes[axis];
            let (own, me) = (&axis.ends[end as usize], &axis.me);
            values.extend([(own.coordinate, &me.coordinate), (own.lo, &me.lo), (own.hi, &me.hi)]);
        }
        let value = |var| values.iter().find(|own| own.0 == var).map(|own| own.1.clone());
        block.iter_mut().for_each(|stmt| stmt.substitute(&value));
    }
}
