//! Fetches an operand that many ranks share a slab at a time, so that no rank holds all of it (van de Geijn and Watts,
//! *SUMMA*, 1997).
//!
//! With rows in blocks, `C[i, j] += A[i, k] * B[k, j]` needs all of `B` everywhere. Cut along `k`, each slab of `B` is
//! broadcast by its owner, used and dropped. The bytes are the same.

use index_vec::IndexVec;
use itertools::Itertools;
use lxopt_ir::{Block, Expr, Range, Stmt, VarId, attr};
use lxopt_poly::{StmtId, vars};
use lxopt_sets::{Aff, Conj, Constraint};

use crate::builder::{Builder, Solved, hull, restrict};
use crate::compute::Window;
use crate::machine::AxisId;
use crate::nest::Nest;
use crate::operands::{Fetch, Site};
use crate::step::Phase;
use crate::syntax::{div, equal, max, min};

/// The cells in a slab, which is the depth of a product's cache tile.
const SLAB: i64 = 256;

/// When a statement runs.
#[derive(Clone, PartialEq)]
enum Turn {
    Before,
    /// With the slab that holds this cell.
    With(Aff),
    After,
}

/// A legal way to cut a phase.
pub(crate) struct Slabs {
    /// The axis along which the operand lies.
    axis: AxisId,
    turns: IndexVec<StmtId, Turn>,
    /// The fetches that are cut, and the cell of each element.
    fetches: Vec<(Fetch, Aff)>,
}

impl Builder<'_> {
    /// Takes out of `fetches` those that may come in slabs, if that keeps a shared operand from being whole.
    pub fn slabs(&self, phase: &Phase, fetches: &mut Vec<Fetch>) -> Solved<Option<Slabs>> {
        let Phase { nest, operands, .. } = phase;
        // A nest that was placed by a plan or by hand stays in one piece, with its messages outside.
        if nest.model.statements.iter().any(|own| own.stmt.attrs.has(attr::ON)) {
            return Ok(None);
        }
        let sites_of = |fetch: &Fetch| {
            let buffer = fetch.room.as_ref().map(|room| room.buffer);
            let is_plain = !nest.model.varying.contains(&fetch.array)
                && fetch.borrowed.is_empty()
                && fetch.transfers.iter().all(|own| own.held.pieces().is_empty())
                && buffer.is_some_and(|buffer| !self.lenders.contains(&buffer));
            nest.sites()
                .filter(|&site| is_plain && operands.storage_of(nest, site) == buffer)
                .collect_vec()
        };
        for leader in 0..fetches.len() {
            let Some((axis, turns)) = self.turns_for(nest, &sites_of(&fetches[leader]))? else {
                continue;
            };
            let cells = fetches
                .iter()
                .map(|fetch| cell_of_elements(nest, &sites_of(fetch), &turns))
                .collect_vec();
            if cells[leader].is_none() {
                continue;
            }
            let mut cut = Vec::new();
            for (fetch, cell) in std::mem::take(fetches).into_iter().zip(cells) {
                match cell {
                    Some(cell) => cut.push((fetch, cell)),
                    None => fetches.push(fetch),
                }
            }
            return Ok(Some(Slabs { axis, turns, fetches: cut }));
        }
        Ok(None)
    }

    /// The turns that follow the owners of what `sites` read, if that is a matrix which several ranks need.
    fn turns_for(
        &self,
        nest: &Nest,
        sites: &[Site],
    ) -> Solved<Option<(AxisId, IndexVec<StmtId, Turn>)>> {
        let cell_of = |&site: &Site| {
            let (own, rows) = (nest.reference(site), &nest.rows[site.0]);
            let subscripts = own.subscripts.iter().flatten();
            let moves = |depth| subscripts.clone().any(|own| own.involves(vars::iterator(depth)));
            let is_matrix = (0..nest.model.depth()).filter(|&depth| moves(depth)).count() > 1
                && own.subscripts.len() > 1;
            let is_shared =
                is_matrix && !rows.uses_only(moves) && !nest.model.statements[site.0].is_compound();
            let owner = self.homes[&nest.homes[&own.place.var]]
                .mapping
                .at(&own.subscripts)
                .filter(|_| is_shared)?;
            let crosses = |cell: &Aff| {
                cell.vars()
                    .into_iter()
                    .filter_map(vars::depth_of)
                    .any(|depth| rows.uses_only(|own| own != depth))
            };
            owner.picked().find(|own| crosses(own.2)).map(|(_, axis, cell)| (axis, cell.clone()))
        };
        let Some(cells) = sites.iter().map(cell_of).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let Ok(axis) = cells.iter().map(|own| own.0).all_equal_value() else { return Ok(None) };
        let mut turns: IndexVec<StmtId, _> = nest.rows.iter().map(|_| Turn::Before).collect();
        sites.iter().zip(cells).for_each(|(site, (_, cell))| turns[site.0] = Turn::With(cell));
        while let Some(late) = nest
            .dependences
            .iter()
            .find(|own| turns[own.source] != Turn::Before && turns[own.sink] == Turn::Before)
        {
            turns[late.sink] = Turn::After;
        }
        for dependence in &nest.dependences {
            let is_private = nest.is_private(dependence.var);
            let is_kept = match (&turns[dependence.source], &turns[dependence.sink]) {
                (Turn::With(source), Turn::With(sink)) => {
                    let lead = sink.substitute(&vars::to_sink) - source;
                    let claim =
                        if is_private { Constraint::zero(lead) } else { Constraint::ge(lead, 0) };
                    self.solver.implies(&dependence.relation, &claim)?
                }
                (Turn::After, Turn::With(_)) => false,
                (source, sink) => source == sink || !is_private,
            };
            if !is_kept {
                return Ok(None);
            }
        }
        Ok(nest.reductions.is_empty().then_some((axis, turns)))
    }

    /// This rank's instances of `phase`, with the fetches of each slab.
    pub fn compute_slabs(&mut self, phase: &Phase, slabs: Slabs) -> Solved<Block> {
        let (Phase { nest, operands, .. }, span) = (phase, self.span);
        let (first, last) = (self.index("slab_first"), self.index("slab_last"));
        let ends = [first, last].map(|var| self.parameter(&var.into()));
        let within = |cell: &Aff| {
            Conj::from_iter([Constraint::ge(cell, &ends[0]), Constraint::le(cell, &ends[1])])
        };
        let (mut body, mut transfers, mut ranges) = (Vec::new(), Vec::new(), Vec::new());
        for (fetch, cell) in slabs.fetches {
            let mut room = fetch.room.expect("only buffers are cut");
            room.needed = restrict(&room.needed, &within(&cell));
            body.extend(self.declare_buffer(&room)?);
            transfers.extend(fetch.transfers.iter().map(|own| own.within(&within(&cell))));
            let name = self.function.name_of(fetch.array);
            self.remark(
                span,
                format!(
                    "'{name}' comes in slabs of {SLAB}, so no rank holds all that it reads of it"
                ),
            );
        }
        body.extend(self.exchange(&transfers, Vec::new())?);
        let only = |id: StmtId| match &slabs.turns[id] {
            Turn::With(cell) => within(cell),
            _ => Conj::empty(),
        };
        body.extend(self.compute(nest, operands, &only, &Window::new())?);
        for (turn, statement) in slabs.turns.iter().zip(&nest.model.statements) {
            if let Turn::With(cell) = turn {
                ranges.push(self.range(&statement.domain, cell)?);
            }
        }
        let over_slabs = self.over_slabs(slabs.axis, hull(&ranges), [first, last], body);
        let mut outside = |turn: Turn| {
            if !slabs.turns.iter().contains(&turn) {
                return Ok(Vec::new());
            }
            let only =
                |id: StmtId| if slabs.turns[id] == turn { Conj::universe() } else { Conj::empty() };
            self.compute(nest, operands, &only, &Window::new())
        };
        Ok([outside(Turn::Before)?, vec![over_slabs], outside(Turn::After)?].concat())
    }

    /// `body` for each slab of `cells`, from `first` to `last`. None lies in two blocks, so each has one sender.
    fn over_slabs(
        &mut self,
        axis: AxisId,
        cells: Range,
        [first, last]: [VarId; 2],
        body: Block,
    ) -> Stmt {
        let (axis, span) = (self.machine.axes[axis].clone(), self.span);
        let [owner, slab] = ["owner", "slab"].map(|name| self.function.new_iterator(name));
        let (mut block, mut own) = (Vec::new(), cells.clone());
        if !axis.is_cyclic() {
            let seat = axis.seat(owner.into());
            // A read that does not happen may lie beyond the outermost blocks.
            let end = |cell: Expr, border| {
                Expr::select(equal(owner.into(), axis.owner(cell.clone())), cell, border)
            };
            own.start = self.constant("owner_first", end(own.start, seat.lo), &mut block);
            own.end = self.constant("owner_last", end(own.end, seat.hi), &mut block);
        }
        let start = Expr::index(SLAB) * Expr::from(slab);
        let ends = vec![
            Stmt::define(first, max(own.start.clone(), start.clone()), span),
            Stmt::define(last, min(own.end.clone(), start + (SLAB - 1)), span),
        ];
        let slabs = Range::inclusive(div(own.start, SLAB.into()), div(own.end, SLAB.into()));
        let over_slabs = Stmt::for_loop(slab, slabs, 1, [ends, body].concat(), span);
        if axis.is_cyclic() {
            return over_slabs;
        }
        block.push(over_slabs);
        Stmt::for_loop(
            owner,
            Range::inclusive(axis.owner(cells.start), axis.owner(cells.end)),
            1,
            block,
            span,
        )
    }
}

/// The slab's cell as one function of the elements that `sites` read, so that no two slabs share one.
fn cell_of_elements(nest: &Nest, sites: &[Site], turns: &IndexVec<StmtId, Turn>) -> Option<Aff> {
    let cell_of = |&site: &Site| {
        let Turn::With(cell) = &turns[site.0] else { return None };
        nest.reference(site).subscripts.iter().enumerate().find_map(|(dimension, subscript)| {
            let offset = cell - subscript.as_ref()?;
            let is_fixed = offset.vars().into_iter().all(vars::is_parameter);
            is_fixed.then(|| offset + Aff::from(vars::subscript(dimension)))
        })
    };
    sites.iter().map(cell_of).all_equal_value().ok()?
}
