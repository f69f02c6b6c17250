//! Restricts generated loops to the cells that a rank owns along cyclic axes, and turns subscripts into slots.
//!
//! Under `cyclic(k)`, `for j in a..b { A[j] = …; }` becomes `for j in slots(a..b) { A_local[j] = …; }`. Only where no
//! loop runs along the cell is there a test, and it stands as far out as the cell is fixed.

use itertools::Itertools;
use lxopt_ir::{Access, Attrs, BinaryOp, Block, Expr, If, Range, Stmt, StmtKind, VarId};
use lxopt_sets::Aff;

use crate::builder::Builder;
use crate::machine::AxisId;
use crate::syntax::{div, equal, modulo, scoped, when};

/// Marks the block around a statement of a model, so that it can be found among the generated loops.
const LEAF: &str = "leaf";
/// Marks a constant that may stand as far out as its operands allow.
const FLOATS: &str = "floats";

/// A cyclic axis, and the coordinate of the rank whose cells are wanted.
pub(crate) type Owner = (AxisId, Expr);

/// `stmt`, to be run by whoever owns `cells`: one for each [`Owner`], or `None` where it does not matter.
pub(crate) fn leaf(stmt: Stmt, cells: impl IntoIterator<Item = Option<Expr>>) -> Stmt {
    let (mut attrs, span) = (Attrs::flag(LEAF), stmt.span);
    for (number, cell) in cells.into_iter().enumerate() {
        cell.into_iter().for_each(|cell| attrs.set_expr(&cell_name(number), cell));
    }
    scoped(vec![stmt], span).with_attrs(attrs)
}

fn cell_name(number: usize) -> String {
    format!("cell{number}")
}

/// A loop over slots that is open.
#[derive(Clone)]
struct Open {
    axis: AxisId,
    cell: Aff,
    slot: VarId,
}

/// What holds at a place in the nest.
#[derive(Clone)]
struct Place {
    /// The owners that are yet to be taken care of, with their numbers.
    pending: Vec<(usize, Owner)>,
    open: Vec<Open>,
}

impl Builder<'_> {
    /// `block`, whose statements were made by [`leaf`], as `owners` run it.
    pub fn localize(&mut self, block: Block, owners: &[Owner]) -> Block {
        let place =
            Place { pending: owners.iter().cloned().enumerate().collect(), open: Vec::new() };
        let mut block = self.localize_block(block, &place);
        float_constants(&mut block);
        lxopt_ir::walk_mut(&mut block, &mut |stmt| drop(stmt.attrs.remove(FLOATS)));
        block
    }

    fn localize_block(&mut self, block: Block, place: &Place) -> Block {
        block.into_iter().flat_map(|stmt| self.localize_stmt(stmt, place)).collect()
    }

    fn localize_stmt(&mut self, mut stmt: Stmt, place: &Place) -> Block {
        let declared = stmt.declared();
        let cells = place.pending.iter().map(|own| self.common_cell(&stmt, own.0)).collect_vec();
        let without = |position| {
            let mut inner = place.clone();
            (inner.pending.remove(position).1, inner)
        };
        let is_fixed = |cell: &Aff| !declared.iter().any(|&var| self.expr(cell).mentions(var));
        if let Some(position) = cells.iter().position(|cell| cell.as_ref().is_some_and(is_fixed)) {
            let ((axis, coordinate), inner) = without(position);
            let cell = self.expr(cells[position].as_ref().expect("it was just found"));
            let (mut block, span) = (Vec::new(), stmt.span);
            let owner = self.floating("owner", self.machine.axes[axis].owner(cell), &mut block);
            block.extend(when(equal(owner, coordinate), self.localize_stmt(stmt, &inner), span));
            return block;
        }
        for (position, cell) in cells.iter().enumerate() {
            let stride = cell.as_ref().and_then(|cell| self.stride_along(&stmt, cell, &declared));
            if let (Some(cell), Some(stride)) = (cell, stride) {
                let (owner, inner) = without(position);
                return self.loop_over_slots(stmt, &owner, cell, stride, inner);
            }
        }
        if stmt.attrs.has(LEAF) {
            let body = std::mem::take(stmt.kind.blocks_mut().remove(0));
            return self.pack_subscripts(body, &place.open, &declared);
        }
        for block in stmt.kind.blocks_mut() {
            *block = self.localize_block(std::mem::take(block), place);
        }
        vec![stmt]
    }

    /// The cell that all the statements in `stmt` give for one owner.
    fn common_cell(&mut self, stmt: &Stmt, number: usize) -> Option<Aff> {
        let mut cells = Vec::new();
        stmt.walk(&mut |inner| {
            if inner.attrs.has(LEAF) {
                cells.push(inner.attrs.expr(&cell_name(number)));
            }
        });
        cells.into_iter().map(|cell| Some(self.parameter(cell?))).all_equal_value().ok()?
    }

    /// How far `cell` moves with the iterator of `stmt`, if nothing else in the loop moves it.
    fn stride_along(&mut self, stmt: &Stmt, cell: &Aff, declared: &[VarId]) -> Option<i64> {
        let counted = stmt.as_loop().filter(|counted| counted.step.as_int().is_some())?;
        let iterator = self.symbols.intern(&counted.var.into());
        let stride = cell.coefficient(iterator);
        let rest = self.expr(&(cell - Aff::from(iterator) * stride));
        (!declared.iter().any(|&var| rest.mentions(var))).then_some(stride)
    }

    fn loop_over_slots(
        &mut self,
        stmt: Stmt,
        (axis, coordinate): &Owner,
        cell: &Aff,
        stride: i64,
        mut inner: Place,
    ) -> Block {
        let StmtKind::For(counted) = stmt.kind else { unreachable!("only a loop has a stride") };
        let (span, step) = (stmt.span, counted.step.as_int().expect("its step is constant"));
        let iterator = self.symbols.intern(&counted.var.into());
        let rest = self.expr(&cell.replace(iterator, &0.into()));
        let at = |value: Expr| Expr::index(stride) * value + rest.clone();
        let last = counted.range.end - i64::from(!counted.range.inclusive) * step.signum();
        let (first, last, ascends) = (at(counted.range.start), at(last), stride * step > 0);
        let (lowest, highest) = if ascends { (first.clone(), last) } else { (last, first.clone()) };

        let (dealt, mut block) = (self.machine.axes[*axis].clone(), Vec::new());
        let slots = dealt.slots(&Range::inclusive(lowest, highest), coordinate);
        let start = self.floating("first_slot", slots.start, &mut block);
        let end = self.floating("end_slot", slots.end, &mut block);
        let name = format!("{}_slot", self.function.name_of(counted.var));
        let slot = self.function.new_iterator(name);
        inner.open.push(Open { axis: *axis, cell: cell.clone(), slot });
        let mut body = self.localize_block(counted.body, &inner);

        let here = dealt.cell_in(slot.into(), coordinate);
        if body.iter().any(|stmt| stmt.mentions(counted.var)) {
            let moved = if stride > 0 { here.clone() - rest } else { rest - here.clone() };
            let own = self.index(self.function.name_of(counted.var).to_owned().as_str());
            body.iter_mut()
                .for_each(|stmt| stmt.substitute(&|var| (var == counted.var).then(|| own.into())));
            body.insert(0, Stmt::define(own, div(moved, stride.abs().into()), span));
        }
        if (stride * step).abs() > 1 {
            body = when(
                equal(modulo(here - first, (stride * step).abs().into()), 0.into()),
                body,
                span,
            );
        }
        let (range, step) = match ascends {
            true => (Range::exclusive(start, end), 1),
            false => (Range::inclusive(end - 1, start), -1),
        };
        block.push(Stmt::for_loop(slot, range, step, body, span));
        block
    }

    /// Turns the subscripts of packed dimensions into slots.
    fn pack_subscripts(&mut self, mut body: Block, open: &[Open], declared: &[VarId]) -> Block {
        let (mut block, mut varying) = (Vec::new(), declared.to_vec());
        lxopt_ir::walk(&body, &mut |stmt| varying.extend(stmt.target().map(|target| target.var)));
        let mut known: Vec<(Expr, Expr)> = Vec::new();
        let mut pack = |place: &mut Access| {
            for packing in self.packings.get(&place.var).cloned().unwrap_or_default() {
                let cell = self.cell_at(&packing, &place.subscripts[packing.dimension]);
                let aff = self.affine(&cell, &[], &varying);
                let slot = self.machine.axes[packing.axis].slot(cell);
                let same = open
                    .iter()
                    .find(|own| own.axis == packing.axis && Some(&own.cell) == aff.as_ref());
                place.subscripts[packing.dimension] =
                    match (same, known.iter().find(|own| own.0 == slot)) {
                        (Some(same), _) => same.slot.into(),
                        (_, Some(known)) => known.1.clone(),
                        _ if aff.is_none() => slot,
                        _ => {
                            known.push((slot.clone(), self.floating("slot", slot, &mut block)));
                            known[known.len() - 1].1.clone()
                        }
                    };
            }
        };
        for stmt in &mut body {
            stmt.rewrite_exprs(&mut |expr| {
                if let Expr::Load(place) = expr {
                    pack(place);
                }
            });
            stmt.walk_mut(&mut |inner| {
                if let StmtKind::Assign(assign) = &mut inner.kind {
                    pack(&mut assign.target);
                }
            });
        }
        block.extend(body);
        block
    }

    /// Names `value`, so that a division by the number of ranks does not keep a nest from being affine.
    fn floating(&mut self, name: &str, value: Expr, block: &mut Block) -> Expr {
        let before = block.len();
        let named = self.constant(name, value, block);
        block[before..].iter_mut().for_each(|stmt| stmt.attrs.set_flag(FLOATS));
        named
    }
}

fn float_constants(block: &mut Block) {
    for mut stmt in std::mem::take(block) {
        stmt.kind.blocks_mut().into_iter().for_each(float_constants);
        let changed = stmt.changed();
        let is_free = |inner: &mut Stmt| {
            let value = inner.kind.exprs();
            inner.attrs.has(FLOATS) && !changed.iter().any(|&var| value[0].mentions(var))
        };
        for inner in stmt.kind.blocks_mut() {
            block.extend(inner.extract_if(.., is_free));
        }
        block.push(stmt);
    }
}

/// Moves the tests of index arithmetic out of the loops that do not change them.
pub(crate) fn unswitch(block: &mut Block) {
    for mut stmt in std::mem::take(block) {
        stmt.kind.blocks_mut().into_iter().for_each(unswitch);
        let (span, mut outer) = (stmt.span, Vec::new());
        if let StmtKind::For(counted) = &mut stmt.kind
            && let [Stmt { kind: StmtKind::If(If { test, then, otherwise }), .. }] =
                &counted.body[..]
            && otherwise.is_empty()
        {
            let inner: Vec<_>;
            let parts = test.unchain(BinaryOp::And).into_iter().cloned();
            (inner, outer) = parts.partition(|part| part.mentions(counted.var));
            counted.body = when(Expr::all(inner), then.clone(), span);
        }
        block.extend(when(Expr::all(outer), vec![stmt], span));
    }
}
