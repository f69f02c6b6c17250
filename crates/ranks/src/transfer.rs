//! Which elements go from which ranks to which, and the loops over those of one pair.
//!
//! A transfer is a set of triples: an element, a cell of the sender and a cell of the receiver. For `B[i] = A[i - 1]`
//! on the owner of `i` it is `{ (e, e, e + 1) }`. One pair of ranks exchanges the elements for which each owns such a
//! cell. An element goes once, however many of the receiver's cells need it, and both ends run the same loops.

use itertools::Itertools;
use lxopt_ir::{Access, BinaryOp, Block, Expr, Stmt, StmtKind, Type, UnaryOp, VarId};
use lxopt_poly::vars;
use lxopt_sets::{Aff, Conj, Set, Var};

use crate::builder::{Builder, Solved, range_in, restrict};
use crate::localize::{Owner, unswitch};
use crate::mapping::{End, Side};
use crate::syntax::{scoped, when};

/// With more pieces than this, one nest over their hull is shorter than a nest for each.
const MOST_NESTS: usize = 4;

/// Elements that are copied from one local array to another, or to the same one on another rank.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub source: VarId,
    pub target: VarId,
    /// The sender and the receiver. Of the ranks that hold a replicated element, the one in line with the receiver sends.
    pub sides: [Side; 2],
    /// Over [`vars::subscript`] and [`End::cell`].
    pub set: Set,
    /// Elements with a cell of the receiver. One whose rank has any such cell is not sent, as it is already there.
    pub held: Set,
    /// The subscripts of the whole array.
    pub bounds: Conj,
}

/// Loops around `target[…] = source[…]` for one pair of ranks, whose places are the `ends` of their axes.
pub(crate) struct Copies {
    loops: Block,
    target: VarId,
}

impl Transfer {
    pub fn side(&self, end: End) -> &Side {
        &self.sides[end as usize]
    }

    /// Whether it fills a halo, so that a rank has nothing to copy for itself.
    pub fn is_in_place(&self) -> bool {
        self.source == self.target
    }

    /// Whether it differs from `other` in its elements at most.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.source, self.target, &self.sides) == (other.source, other.target, &other.sides)
    }

    /// The same, for the points in `conj`.
    pub fn within(&self, conj: &Conj) -> Self {
        self.among(&conj.clone().into())
    }

    /// The same, for the points in `set`.
    pub fn among(&self, set: &Set) -> Self {
        Self { set: self.set.intersect(set), ..self.clone() }
    }

    /// The variables for the cells of one end.
    pub fn cells(&self, end: End) -> Vec<Var> {
        self.side(end).picked().map(|own| end.cell(own.0)).collect()
    }
}

impl Copies {
    /// The loops, with what `each` makes of the target and the value in place of every copy.
    pub fn with(&self, each: &impl Fn(&Access, &Expr) -> Block) -> Block {
        let mut loops = self.loops.clone();
        self.replace(&mut loops, each);
        loops
    }

    fn replace(&self, block: &mut Block, each: &impl Fn(&Access, &Expr) -> Block) {
        for mut stmt in std::mem::take(block) {
            match &stmt.kind {
                StmtKind::Assign(copy) if copy.target.var == self.target => {
                    block.extend(each(&copy.target, &copy.value))
                }
                _ => {
                    stmt.kind.blocks_mut().into_iter().for_each(|inner| self.replace(inner, each));
                    block.push(stmt);
                }
            }
        }
    }
}

impl Builder<'_> {
    pub fn copies(&mut self, transfer: &Transfer) -> Solved<Copies> {
        let rank = self.function.vars[transfer.target].rank.expect("only arrays are transferred");
        let element = (0..rank)
            .map(|own| (vars::subscript(own), self.function.new_iterator("e")))
            .collect_vec();
        let subscripts = element.iter().map(|own| Expr::from(own.1)).collect_vec();
        let value = Expr::load(transfer.source, subscripts.clone());
        let mut copy = Stmt::assign(Access::new(transfer.target, subscripts), value, self.span);

        let (mut set, cyclic) = self.between_blocks(transfer, &transfer.set, &End::BOTH)?;
        let (held, holders) = self.between_blocks(transfer, &transfer.held, &[End::To])?;
        if !held.pieces().is_empty() {
            if holders.is_empty() {
                set = self.solver.coalesce(&self.solver.subtract(&set, &held)?)?;
            } else {
                let (search, is_held) =
                    self.membership(&held, &transfer.bounds, &element, &holders)?;
                copy = guarded(search, Expr::Unary(UnaryOp::Not, is_held.into()), copy);
            }
        }
        let (mut owned, mut searched) = (Vec::new(), Vec::new());
        for (owner, var) in cyclic {
            match self.cell_of_element(&set, var, rank)? {
                Some(cell) => {
                    set = set.substitute(&|own| (own == var).then(|| cell.clone()));
                    owned.push((owner, cell));
                }
                None => searched.push((owner, var)),
            }
        }
        let is_simple = searched.is_empty() && set.pieces().len() <= MOST_NESTS;
        let disjoint = is_simple.then(|| self.solver.make_disjoint(&set)).transpose()?;
        let mut loops = Vec::new();
        if let Some(disjoint) = disjoint.filter(|own| own.pieces().len() <= MOST_NESTS) {
            for piece in disjoint.pieces() {
                loops.extend(self.scan(piece, &element, copy.clone(), &owned)?);
            }
        } else {
            let cells = searched.iter().map(|own| own.1).collect_vec();
            let shadows: Vec<_> =
                set.pieces().iter().map(|piece| self.solver.shadow(piece, &cells)).try_collect()?;
            let hull = self.solver.hull(&shadows, &Conj::universe())?.intersect(&transfer.bounds);
            let (search, is_needed) = self.membership(&set, &hull, &element, &searched)?;
            loops = self.scan(&hull, &element, guarded(search, is_needed, copy), &owned)?;
            unswitch(&mut loops);
        }
        Ok(Copies { loops, target: transfer.target })
    }

    /// `set` for the blocks at some `ends` of `transfer`, and the cells along cyclic axes that are still in it.
    fn between_blocks(
        &mut self,
        transfer: &Transfer,
        set: &Set,
        ends: &[End],
    ) -> Solved<(Set, Vec<(Owner, Var)>)> {
        let (mut set, mut cyclic, mut blocks) = (set.clone(), Vec::new(), Vec::new());
        for &end in ends {
            for (position, axis) in transfer.side(end).picked() {
                let (cell, seat) =
                    (end.cell(position), self.machine.axes[axis].ends[end as usize].exprs());
                if self.machine.axes[axis].is_cyclic() {
                    cyclic.push(((axis, seat.coordinate), cell));
                } else {
                    set = restrict(&set, &self.within(&cell.into(), &seat));
                    blocks.push(cell);
                }
            }
        }
        Ok((self.project(&set, |var| blocks.contains(&var))?, cyclic))
    }

    /// The cell `var` as one function of the element, if it is that.
    fn cell_of_element(&self, set: &Set, var: Var, rank: usize) -> Solved<Option<Aff>> {
        let is_element =
            |own: Var| vars::is_parameter(own) || (0..rank).any(|d| vars::subscript(d) == own);
        for piece in set.pieces() {
            let cells = piece.vars().into_iter().filter(|&own| !is_element(own)).collect_vec();
            let Some(position) = cells.iter().position(|&own| own == var) else { continue };
            let Some(cell) = self.solver.solve_for(piece, &cells)?.swap_remove(position) else {
                return Ok(None);
            };
            let same = Conj::from_iter([lxopt_sets::Constraint::equal(var, &cell)]);
            if cell.vars().into_iter().all(is_element)
                && self.solver.is_subset(set, &same.into())?
            {
                return Ok(Some(cell));
            }
        }
        Ok(None)
    }

    /// Statements, and a test after them, for whether the element is in a piece of `set` together with cells of the `searched` owners.
    fn membership(
        &mut self,
        set_of_pair: &Set,
        hull: &Conj,
        element: &[(Var, VarId)],
        searched: &[(Owner, Var)],
    ) -> Solved<(Block, Expr)> {
        let named: Vec<_> =
            element.iter().map(|own| (own.0, self.parameter(&own.1.into()))).collect();
        let (needed, span) = (self.function.new_local("needed", Type::BOOL, None), self.span);
        let (mut tests, mut searches) = (Vec::new(), Vec::new());
        for piece in set_of_pair.pieces() {
            let name = |conj: &Conj| {
                conj.substitute(&|var| {
                    named.iter().find(|own| own.0 == var).map(|own| own.1.clone())
                })
            };
            if let Some(test) = self.closed_test(&name(&self.solver.gist(piece, hull)?), searched) {
                tests.push(test);
                continue;
            }
            let cells = searched
                .iter()
                .map(|own| (own.1, self.function.new_iterator("cell")))
                .collect_vec();
            let owned =
                searched.iter().map(|(owner, var)| (owner.clone(), Aff::from(*var))).collect_vec();
            searches.extend(self.scan(
                &name(piece),
                &cells,
                Stmt::set(needed, Expr::bool(true), span),
                &owned,
            )?);
        }
        let known = Expr::chain(BinaryOp::Or, tests).unwrap_or(Expr::bool(false));
        if searches.is_empty() {
            return Ok((searches, known));
        }
        searches.insert(0, Stmt::define(needed, known, span));
        Ok((searches, needed.into()))
    }

    /// The test for `piece` with no loop, if each searched cell just has a range of its own.
    fn closed_test(&self, piece: &Conj, searched: &[(Owner, Var)]) -> Option<Expr> {
        let mut tests = Vec::new();
        for constraint in piece.constraints() {
            let cells = searched.iter().filter(|own| constraint.involves(own.1)).collect_vec();
            match cells[..] {
                [] => tests
                    .push(self.symbols.comparison(constraint, &|_| unreachable!("it has no cell"))),
                [only] if !constraint.expr().involves_in_floor(only.1) => {}
                _ => return None,
            }
        }
        for ((axis, coordinate), var) in searched {
            let (axis, cells) =
                (&self.machine.axes[*axis], range_in(piece, *var, &|aff| self.expr(aff))?);
            tests.push(axis.owns_some(&axis.seat(coordinate.clone()), &cells));
        }
        Some(Expr::all(tests))
    }
}

/// `copy`, if `test` holds after `search`.
fn guarded(mut search: Block, test: Expr, copy: Stmt) -> Stmt {
    let span = copy.span;
    search.extend(when(test, vec![copy], span));
    if search.len() == 1 { search.remove(0) } else { scoped(search, span) }
}
