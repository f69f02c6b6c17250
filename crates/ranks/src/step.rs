//! The program as all ranks go through it together, and its statements once the width of every halo is known.

use itertools::Itertools;
use lxopt_ir::{Block, Span, Stmt, VarId};

use crate::builder::{Builder, Solved};
use crate::cores::Core;
use crate::nest::Nest;
use crate::operands::{Fetch, Operands};
use crate::slabs::Slabs;
use crate::syntax::scoped;
use crate::transfer::Transfer;

/// Something that every rank comes to, with the messages that have to arrive first.
pub(crate) struct Step {
    pub fetches: Vec<Fetch>,
    pub action: Action,
    /// The variables and arrays, of the original function, that it assigns or declares.
    pub changes: Vec<VarId>,
    /// The statement that it runs.
    pub origin: Stmt,
    pub span: Span,
}

pub(crate) enum Action {
    /// Statements that are complete.
    Run(Block),
    /// Declares a home, which starts as zero if the flag is set.
    Declare(VarId, bool),
    /// Copies an array to another home.
    Move(Transfer),
    /// Runs a nest.
    Phase(Box<Phase>),
    /// A loop, a test or a block that every rank runs, with the steps of each of its blocks.
    Control(Stmt, Vec<Vec<Step>>),
}

/// A nest that needs no message while it runs.
pub(crate) struct Phase {
    pub nest: Nest,
    pub operands: Operands,
    pub core: Option<Core>,
}

impl Builder<'_> {
    pub fn emit(&mut self, steps: Vec<Step>) -> Solved<Block> {
        steps.into_iter().map(|step| self.emit_step(step)).flatten_ok().collect()
    }

    fn emit_step(&mut self, step: Step) -> Solved<Block> {
        let Step { mut fetches, action, span, .. } = step;
        self.start(span);
        let slabs = match &action {
            Action::Phase(phase) => self.slabs(phase, &mut fetches)?,
            _ => None,
        };
        let (mut block, mut transfers, mut borrowed) = (Vec::new(), Vec::new(), Vec::new());
        let mut rooms = fetches.iter().filter_map(|fetch| fetch.room.as_ref());
        let is_lent = rooms.any(|room| self.lenders.contains(&room.buffer));
        for fetch in fetches {
            if let Some(room) = &fetch.room {
                block.extend(self.declare_buffer(room)?);
            }
            for transfer in fetch.transfers {
                transfers.push(self.settled(transfer)?);
            }
            for transfer in &fetch.borrowed {
                borrowed.extend(self.copy_locally(transfer)?);
            }
        }
        transfers.retain(|own| !own.set.pieces().is_empty());
        let has_buffers = !block.is_empty();
        self.start(span);
        let [meanwhile, after] = match action {
            Action::Run(body) => [Vec::new(), body],
            Action::Declare(home, is_cleared) => [Vec::new(), self.declare_home(home, is_cleared)],
            Action::Move(transfer) => [Vec::new(), self.exchange(&[transfer], Vec::new())?],
            Action::Phase(phase) => {
                let overlaps = borrowed.is_empty()
                    && !transfers.is_empty()
                    && transfers.iter().all(Transfer::is_in_place);
                self.emit_phase(&phase, slabs, overlaps)?
            }
            Action::Control(mut stmt, arms) => {
                for (inner, steps) in stmt.kind.blocks_mut().into_iter().zip(arms) {
                    *inner = self.emit(steps)?;
                }
                [Vec::new(), vec![stmt]]
            }
        };
        self.start(span);
        block.extend([self.exchange(&transfers, meanwhile)?, borrowed, after].concat());
        Ok(if has_buffers && !is_lent { vec![scoped(block, span)] } else { block })
    }

    /// What may run while the halos arrive if `overlaps`, and the rest.
    fn emit_phase(
        &mut self,
        phase: &Phase,
        slabs: Option<Slabs>,
        overlaps: bool,
    ) -> Solved<[Block; 2]> {
        let [meanwhile, mut rest] = match slabs {
            Some(slabs) => [Vec::new(), self.compute_slabs(phase, slabs)?],
            None => self.compute_phase(phase, overlaps)?,
        };
        for reduction in &phase.nest.reductions {
            rest = vec![scoped(self.reduce(reduction, rest), self.span)];
        }
        rest.extend(self.exchange(&phase.operands.write_backs, Vec::new())?);
        Ok([meanwhile, rest])
    }
}
