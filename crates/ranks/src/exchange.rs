//! The statements that carry transfers out: count, pack, start the messages, wait and unpack.
//!
//! Transfers between the same two sides share one message for each peer. Every receive and send is started before
//! anything waits, so no order of the ranks can deadlock.

use itertools::Itertools;
use lxopt_ir::{Access, Block, Expr, MessageOp, Range, Shape, Stmt, Type, VarId};
use lxopt_poly::vars;
use lxopt_sets::{Aff, Conj, Constraint, Set, Var};

use crate::builder::{Builder, Solved};
use crate::counts::fold_counts;
use crate::machine::AxisId;
use crate::mapping::{End, Side};
use crate::syntax::{advance, drop_unused, equal, kept, scoped, when};
use crate::transfer::{Copies, Transfer};

/// Transfers of one type of element between the same sides.
struct Bundle {
    ty: Type,
    sides: [Side; 2],
    /// All their triples.
    set: Set,
    transfers: Vec<Transfer>,
}

/// An array of packed elements, and the position in it.
#[derive(Clone, Copy)]
struct Cursor {
    buffer: VarId,
    at: VarId,
}

impl Builder<'_> {
    /// Carries out `transfers`, running `meanwhile` while the messages travel.
    pub fn exchange(&mut self, transfers: &[Transfer], meanwhile: Block) -> Solved<Block> {
        let (mut block, mut direct) = (Vec::new(), Vec::new());
        for bundle in self.bundles(transfers) {
            let Some((everyone_needs_it, broadcast)) = self.broadcast(&bundle)? else {
                direct.push(bundle);
                continue;
            };
            block.push(if everyone_needs_it == Expr::bool(true) {
                scoped(broadcast, self.span)
            } else {
                let otherwise = self.messages(&[bundle], &End::BOTH, Vec::new())?;
                Stmt::branch(everyone_needs_it, broadcast, otherwise, self.span)
            });
        }
        block.extend(self.messages(&direct, &End::BOTH, meanwhile)?);
        Ok(block)
    }

    /// Only the sends of `transfers`, or only their receives.
    pub fn half_exchange(&mut self, transfers: &[Transfer], end: End) -> Solved<Block> {
        let bundles = self.bundles(transfers);
        self.messages(&bundles, &[end], Vec::new())
    }

    /// Only what `transfer` copies within this rank.
    pub fn copy_locally(&mut self, transfer: &Transfer) -> Solved<Block> {
        let copies = self.copies(transfer)?;
        Ok(self.own_copies(&copies, &transfer.sides))
    }

    fn own_copies(&self, copies: &Copies, sides: &[Side; 2]) -> Block {
        let mut loops =
            copies.with(&|to, value| vec![Stmt::assign(to.clone(), value.clone(), self.span)]);
        for end in End::BOTH {
            self.seat_me(&mut loops, &sides[end as usize], end);
        }
        kept(loops, self.span)
    }

    fn bundles(&self, transfers: &[Transfer]) -> Vec<Bundle> {
        let mut bundles: Vec<Bundle> = Vec::new();
        for transfer in transfers.iter().filter(|own| !own.set.pieces().is_empty()) {
            let (ty, sides) = (self.function.vars[transfer.target].ty, transfer.sides.clone());
            match bundles.iter_mut().find(|own| own.ty == ty && own.sides == sides) {
                Some(bundle) => {
                    bundle.set = bundle.set.union(&transfer.set);
                    bundle.transfers.push(transfer.clone());
                }
                None => bundles.push(Bundle {
                    ty,
                    sides,
                    set: transfer.set.clone(),
                    transfers: vec![transfer.clone()],
                }),
            }
        }
        bundles
    }

    fn messages(&mut self, bundles: &[Bundle], ends: &[End], meanwhile: Block) -> Solved<Block> {
        if bundles.is_empty() {
            return Ok(meanwhile);
        }
        let (mut start, mut own, mut finish) = (Vec::new(), Vec::new(), Vec::new());
        for bundle in bundles {
            let copies: Vec<_> =
                bundle.transfers.iter().map(|own| self.copies(own)).try_collect()?;
            for (_, copies) in
                bundle.transfers.iter().zip(&copies).filter(|own| !own.0.is_in_place())
            {
                own.extend(self.own_copies(copies, &bundle.sides));
            }
            // What every rank holds, each copies for itself.
            let ends = ends.iter().rev().filter(|_| !bundle.sides[End::From as usize].0.is_empty());
            for &end in ends {
                finish.extend(self.start_messages(bundle, &copies, end, &mut start)?);
            }
        }
        let wait = (!start.is_empty()).then(|| Stmt::complete(self.span));
        let parts = [start, own, meanwhile, wait.into_iter().collect(), finish];
        Ok(vec![scoped(parts.concat(), self.span)])
    }

    /// Adds to `block` the start of one end's messages, and returns what has to follow the wait.
    fn start_messages(
        &mut self,
        bundle: &Bundle,
        copies: &[Copies],
        end: End,
        block: &mut Block,
    ) -> Solved<Block> {
        let (peers, span) = (self.peers(&bundle.sides, &bundle.set, end)?, self.span);
        let (name, op) = match end {
            End::From => ("outbox", MessageOp::Send),
            End::To => ("inbox", MessageOp::Receive),
        };
        let cursor = self.cursor(name, bundle.ty);
        let count = self.counting(copies, cursor);
        self.allocate(cursor, self.for_each_peer(&peers, count.clone()), block);

        let first = self.index("first");
        let mut each = vec![Stmt::define(first, cursor.at.into(), span)];
        each.extend(if end == End::From { self.packing(copies, cursor) } else { count });
        let operands = vec![Expr::from(cursor.at) - Expr::from(first), peers.peer.into()];
        each.push(Stmt::message(op, cursor.buffer, first.into(), operands, span));
        block.extend(self.anew(cursor, self.for_each_peer(&peers, each)));
        Ok(match end {
            End::From => Vec::new(),
            End::To => {
                self.anew(cursor, self.for_each_peer(&peers, self.unpacking(copies, cursor)))
            }
        })
    }

    /// A broadcast that may replace the messages of `bundle`, and the test for when that sends no byte too many.
    fn broadcast(&mut self, bundle: &Bundle) -> Solved<Option<(Expr, Block)>> {
        let [from, to] = &bundle.sides;
        let (mut owners, mut tests, mut elements) = (Vec::new(), Vec::new(), Vec::new());
        for (position, axis) in from.picked() {
            owners.extend(self.only_owner(
                &bundle.set,
                End::From.cell(position),
                axis,
                &mut tests,
            )?);
        }
        let is_uneven = bundle.transfers.iter().any(|own| !own.held.pieces().is_empty());
        if owners.is_empty() || owners.len() < from.0.len() || is_uneven {
            return Ok(None);
        }
        for transfer in &bundle.transfers {
            let Some((set, receivers)) = self.as_product(transfer)? else { return Ok(None) };
            for ((_, axis), cells) in to.picked().zip(receivers) {
                tests.push(self.machine.axes[axis].all_own_some(&cells));
            }
            elements.push(Transfer { set, sides: Default::default(), ..transfer.clone() });
        }
        let copies: Vec<_> = elements.iter().map(|own| self.copies(own)).try_collect()?;
        let (cursor, span, mut block) = (self.cursor("shared", bundle.ty), self.span, Vec::new());
        let size = self.allocate(cursor, self.counting(&copies, cursor), &mut block);
        let root = self.machine.grid(owners.len()).number(&owners);
        let is_root = equal(root.clone(), self.machine.rank.clone());
        block.extend(self.anew(cursor, when(is_root, self.packing(&copies, cursor), span)));
        block.push(Stmt::message(
            MessageOp::Broadcast,
            cursor.buffer,
            0.into(),
            vec![size, root],
            span,
        ));
        block.extend(self.anew(cursor, self.unpacking(&copies, cursor)));
        Ok(Some((Expr::all(tests.into_iter().unique()), block)))
    }

    /// The coordinate of the rank that owns `cell` throughout `set`, if one does where `tests` hold.
    fn only_owner(
        &mut self,
        set: &Set,
        cell: Var,
        axis: AxisId,
        tests: &mut Vec<Expr>,
    ) -> Solved<Option<Expr>> {
        let (axis, cells) = (self.machine.axes[axis].clone(), self.range(set, &cell.into())?);
        if cells.start == cells.end {
            return Ok(Some(axis.owner(cells.start)));
        }
        let Some(width) = axis.cyclic_piece() else {
            // Cells that the arguments fix at one end are taken to span the ranks.
            let is_moving =
                !self.names_only_arguments(&cells.start) && !self.names_only_arguments(&cells.end);
            tests.push(equal(axis.owner(cells.start.clone()), axis.owner(cells.end)));
            return Ok(is_moving.then(|| axis.owner(cells.start)));
        };
        let offset = Aff::from(cell) - self.parameter(&axis.spread.origin);
        let pieces = self.range(set, &offset.floor_div(width))?;
        Ok((pieces.start == pieces.end).then(|| axis.owner_of_piece(pieces.start)))
    }

    /// The elements of `transfer` and the receivers' cells, if each of several cells needs all of them.
    fn as_product(&mut self, transfer: &Transfer) -> Solved<Option<(Set, Vec<Range>)>> {
        let [senders, receivers] = End::BOTH.map(|end| transfer.cells(end));
        let pairs = self.project(&transfer.set, |var| senders.contains(&var))?;
        let elements = self.project(&pairs, |var| receivers.contains(&var))?;
        let (mut product, mut ranges) = (Conj::universe(), Vec::new());
        for &cell in &receivers {
            let [piece] = pairs.pieces() else { return Ok(None) };
            let others =
                piece.vars().into_iter().filter(|&var| var != cell && !vars::is_parameter(var));
            let shadow =
                self.solver.simplify(&self.solver.shadow(piece, &others.collect_vec())?)?;
            let is_bound =
                |own: &&Constraint| own.involves(cell) && !own.expr().involves_in_floor(cell);
            let bounds: Conj = shadow.constraints().iter().filter(is_bound).cloned().collect();
            match crate::builder::range_in(&bounds, cell, &|aff: &Aff| self.expr(aff)) {
                Some(range) if range.start != range.end => ranges.push(range),
                _ => return Ok(None),
            }
            product = product.intersect(&bounds);
        }
        let is_product = self.solver.is_subset(&elements.intersect(&product.into()), &pairs)?;
        Ok(is_product.then_some((elements, ranges)))
    }

    fn cursor(&mut self, name: &str, ty: Type) -> Cursor {
        Cursor {
            buffer: self.function.new_local(name, ty, Some(1)),
            at: self.index(&format!("{name}_at")),
        }
    }

    /// Declares a buffer with room for what `count` counts, and returns its size.
    fn allocate(&mut self, cursor: Cursor, count: Block, block: &mut Block) -> Expr {
        block.push(Stmt::define(cursor.at, 0.into(), self.span));
        block.extend(kept(count, self.span));
        let size = self.constant("size", cursor.at.into(), block);
        let decl =
            Stmt::declare_uninit(cursor.buffer, Some(Shape::dense([size.clone()])), self.span);
        block.push(decl);
        size
    }

    /// `body`, from the start of the buffer.
    fn anew(&self, cursor: Cursor, mut body: Block) -> Block {
        body.insert(0, Stmt::set(cursor.at, 0.into(), self.span));
        drop_unused(&mut body);
        kept(body, self.span)
    }

    fn counting(&self, copies: &[Copies], cursor: Cursor) -> Block {
        let mut loops = self.stepping(copies, cursor, &|_, _, _| None);
        fold_counts(&mut loops);
        loops
    }

    fn packing(&self, copies: &[Copies], cursor: Cursor) -> Block {
        self.stepping(copies, cursor, &|place, _, value| Some((place, value.clone())))
    }

    fn unpacking(&self, copies: &[Copies], cursor: Cursor) -> Block {
        self.stepping(copies, cursor, &|place, target, _| Some((target.clone(), Expr::Load(place))))
    }

    /// Steps through the buffer, with the assignment that `each` makes of its place, the target and the value.
    fn stepping(
        &self,
        copies: &[Copies],
        cursor: Cursor,
        each: &impl Fn(Access, &Access, &Expr) -> Option<(Access, Expr)>,
    ) -> Block {
        let step = |target: &Access, value: &Expr| {
            let assignment =
                each(Access::new(cursor.buffer, vec![cursor.at.into()]), target, value);
            let assignment = assignment.map(|(to, value)| Stmt::assign(to, value, self.span));
            assignment.into_iter().chain([advance(cursor.at, 1.into(), self.span)]).collect()
        };
        copies.iter().flat_map(|own| own.with(&step)).collect()
    }
}
