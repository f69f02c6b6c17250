//! Cuts a function into the runs of statements that are modelled, planned and generated together.
//!
//! A run ends where a plan starts or ends, at a write to an integer scalar (so that later loops may
//! take it as a size), at synchronization, and after a bounded number of assignments. The blocks of a
//! statement that the model cannot see into, or that has as many nests, hold regions of their own.

use lxopt_ir::{Block, Function, Stmt, StmtKind, VarId, attr};

use crate::{Model, Scope};

/// The most assignments in a run of unplanned statements, which keeps the work on a long function linear.
const WINDOW: usize = 48;

/// Neighbouring statements of one block, and their surroundings.
pub struct Region<'a> {
    /// Their function. Within [`rewrite_regions`] its body is absent.
    pub function: &'a mut Function,
    /// What is known around them.
    pub scope: &'a Scope,
    /// The statements.
    pub body: Block,
    /// Whether tuples on them would form a plan of just these statements, with no `#[plan]` block around them.
    pub stands_alone: bool,
}

/// Which of a statement's assignments carry a tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// It has none that need one.
    Neutral,
    /// None.
    Unplanned,
    /// All.
    Planned,
    /// Some, or it holds a `#[plan]` block.
    Partial,
}

impl Coverage {
    /// Which of the assignments in `block` carry a tuple.
    pub fn of(block: &[Stmt]) -> Self {
        block.iter().map(Self::of_stmt).fold(Self::Neutral, Self::join)
    }

    fn of_stmt(stmt: &Stmt) -> Self {
        match &stmt.kind {
            _ if stmt.attrs.has(attr::SCHEDULE) => Self::Planned,
            _ if stmt.attrs.has(attr::PLAN) => Self::Partial,
            StmtKind::Assign(_)
            | StmtKind::Post(..)
            | StmtKind::Wait(..)
            | StmtKind::Message(_) => Self::Unplanned,
            kind => kind
                .blocks()
                .into_iter()
                .map(|block| Self::of(block))
                .fold(Self::Neutral, Self::join),
        }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Neutral, only) | (only, Self::Neutral) => only,
            _ if self == other => self,
            _ => Self::Partial,
        }
    }
}

/// Shows each region of `function` to `visit`, outer ones first.
pub fn for_each_region(function: &Function, visit: &mut impl FnMut(&Region)) {
    let Ok(()) =
        rewrite_regions::<std::convert::Infallible>(&mut function.clone(), &mut |region| {
            visit(region);
            Ok(())
        });
}

/// Lets `visit` change each region of `function`. The regions inside its compound statements come after it.
pub fn rewrite_regions<E>(
    function: &mut Function,
    visit: &mut impl FnMut(&mut Region) -> Result<(), E>,
) -> Result<(), E> {
    let mut scope = Scope::of(function);
    let body = std::mem::take(&mut function.body);
    function.body = Cutter { function, visit }.block(body, &mut scope, true)?;
    Ok(())
}

impl Region<'_> {
    /// Whether its statements carry tuples.
    pub fn is_planned(&self) -> bool {
        Coverage::of(&self.body) == Coverage::Planned
    }
}

struct Cutter<'a, F> {
    function: &'a mut Function,
    visit: &'a mut F,
}

/// Whether some block in it is too long a sequence of nests for one region, as the body of a large time loop is.
fn holds_many_nests(stmt: &Stmt) -> bool {
    let is_long = |block: &&Block| block.iter().filter(|own| own.has_loop()).count() > WINDOW;
    stmt.any(&|own| own.kind.blocks().iter().any(is_long))
}

#[allow(clippy::large_enum_variant)]
enum Piece {
    Run(Block),
    Other(Stmt),
}

impl<E, F: FnMut(&mut Region) -> Result<(), E>> Cutter<'_, F> {
    fn block(
        &mut self,
        block: Block,
        scope: &mut Scope,
        may_stand_alone: bool,
    ) -> Result<Block, E> {
        let pieces = self.cut(block, scope);
        let stands_alone = may_stand_alone
            && pieces.iter().filter(|piece| matches!(piece, Piece::Run(_))).count() == 1;
        let mut result = Vec::new();
        for piece in pieces {
            let first = result.len();
            match piece {
                Piece::Run(body) => result.extend(self.region(body, scope, stands_alone)?),
                Piece::Other(mut stmt) => {
                    self.descend(&mut stmt, scope)?;
                    match stmt.kind {
                        StmtKind::Block(body)
                            if stmt.attrs.has(attr::PLAN)
                                && Coverage::of(&body) != Coverage::Planned =>
                        {
                            result.extend(body)
                        }
                        _ => result.push(stmt),
                    }
                }
            }
            result[first..].iter().for_each(|stmt| scope.pass(stmt, self.function));
        }
        Ok(result)
    }

    fn descend(&mut self, stmt: &mut Stmt, scope: &mut Scope) -> Result<(), E> {
        if stmt.attrs.has(attr::KEEP) {
            return Ok(());
        }
        for arm in 0..stmt.kind.blocks().len() {
            let block = std::mem::take(stmt.kind.blocks_mut()[arm]);
            let is_plan = stmt.attrs.has(attr::PLAN);
            *stmt.kind.blocks_mut()[arm] =
                scope.within(stmt, arm, |scope| self.block(block, scope, is_plan))?;
        }
        Ok(())
    }

    fn region(&mut self, body: Block, scope: &Scope, stands_alone: bool) -> Result<Block, E> {
        let mut region = Region { function: self.function, scope, body, stands_alone };
        (self.visit)(&mut region)?;
        let mut body = region.body;
        // A visitor that planned the region may have put a block around it, after the preamble.
        let (preamble, statements) = match body.iter().position(|stmt| stmt.attrs.has(attr::PLAN)) {
            Some(wrapper) => {
                let (preamble, rest) = body.split_at_mut(wrapper);
                (&*preamble, rest[0].kind.blocks_mut().remove(0))
            }
            None => (&[][..], &mut body),
        };
        let compound = Model::nests_out_of_sight(self.function, scope, statements);
        if !compound.is_empty() {
            let scope = &mut scope.clone();
            preamble.iter().for_each(|stmt| scope.pass(stmt, self.function));
            self.descend_at(statements, scope, &compound, &mut 0)?;
        }
        Ok(body)
    }

    /// Descends into the statements whose ordinals are listed.
    fn descend_at(
        &mut self,
        block: &mut [Stmt],
        scope: &mut Scope,
        ordinals: &[usize],
        next: &mut usize,
    ) -> Result<(), E> {
        for stmt in block {
            if ordinals.last() < Some(next) {
                break;
            }
            if ordinals.contains(next) {
                stmt.walk(&mut |_| *next += 1);
                self.descend(stmt, scope)?;
                continue;
            }
            *next += 1;
            for arm in 0..stmt.kind.blocks().len() {
                scope.within_mut(stmt, arm, |scope, inner| {
                    self.descend_at(inner, scope, ordinals, next)
                })?;
            }
            if matches!(stmt.kind, StmtKind::Decl(_)) {
                scope.pass(stmt, self.function);
            }
        }
        Ok(())
    }

    fn cut(&self, block: Block, scope: &Scope) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let (mut waiting, mut size, mut run_coverage) = (Vec::new(), 0, Coverage::Neutral);
        for stmt in block {
            if scope.is_hoistable(&stmt) {
                waiting.push(stmt);
                continue;
            }
            let coverage = match Coverage::of_stmt(&stmt) {
                Coverage::Neutral => Coverage::Unplanned,
                coverage => coverage,
            };
            let mut own_size = 0;
            stmt.walk(&mut |inner| own_size += usize::from(inner.target().is_some()));
            let is_member = self.is_member(&stmt, coverage);
            // A directive places the data of the nests after it, and not of those before.
            let is_new_phase = waiting.iter().any(|own| matches!(own.kind, StmtKind::Directive(_)));
            match pieces.last_mut() {
                Some(Piece::Run(run))
                    if is_member
                        && coverage == run_coverage
                        && (coverage == Coverage::Planned
                            || size + own_size <= WINDOW && !is_new_phase) =>
                {
                    run.append(&mut waiting);
                    run.push(stmt);
                    size += own_size;
                }
                _ => {
                    pieces.extend(waiting.drain(..).map(Piece::Other));
                    pieces.push(if is_member {
                        Piece::Run(vec![stmt])
                    } else {
                        Piece::Other(stmt)
                    });
                    (size, run_coverage) = (own_size, coverage);
                }
            }
        }
        pieces.extend(waiting.into_iter().map(Piece::Other));
        pieces
    }

    fn is_member(&self, stmt: &Stmt, coverage: Coverage) -> bool {
        let synchronizes = |inner: &Stmt| {
            matches!(inner.kind, StmtKind::Post(..) | StmtKind::Wait(..) | StmtKind::Message(_))
                || inner.attrs.has(attr::TEAM)
        };
        let is_size = |var: VarId| {
            !self.function.is_array(var) && self.function.vars[var].ty.scalar.is_integer()
        };
        match &stmt.kind {
            _ if coverage == Coverage::Partial || stmt.any(&synchronizes) => false,
            _ if coverage == Coverage::Planned => true,
            _ if holds_many_nests(stmt) => false,
            StmtKind::Assign(assign) => !is_size(assign.target.var),
            kind => !kind.blocks().is_empty() && !stmt.attrs.has(attr::KEEP),
        }
    }
}
