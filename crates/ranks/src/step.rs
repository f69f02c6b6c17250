//! The program as all ranks go through it together, and its statements once the width of every halo is known.

use itertools::Itertools;
use lxopt_ir::{Block, Span, Stmt, VarId};

use crate::builder::{Builder, Solved};
use crate::cores::Core;
use crate::nest::Nest;
use crate::operands::{Fetch, Operands};
use crate::syntax::scoped;
use crate::transfer::Transfer;

/// Something that every rank comes to, with the messages that have to arrive first.
pub(crate) struct Step {
    pub fetches: Vec<Fetch>,
    pub action: Action,
    /// The variables and arrays, of the original function, that it assigns or declares.
    pub changes: Vec<VarId>,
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
        let (mut block, mut transfers) = (Vec::new(), Vec::new());
        for fetch in step.fetches {
            block.extend(fetch.declare);
            transfers
                .extend(fetch.transfers.into_iter().filter(|own| !own.set.pieces().is_empty()));
        }
        let has_buffers = !block.is_empty();
        self.start(step.span);
        let [meanwhile, after] = match step.action {
            Action::Run(body) => [Vec::new(), body],
            Action::Declare(home, is_cleared) => [Vec::new(), self.declare_home(home, is_cleared)],
            Action::Move(transfer) => [Vec::new(), self.exchange(&[transfer], Vec::new())?],
            Action::Phase(phase) => self.emit_phase(&phase, &transfers)?,
            Action::Control(mut stmt, arms) => {
                for (inner, steps) in stmt.kind.blocks_mut().into_iter().zip(arms) {
                    *inner = self.emit(steps)?;
                }
                [Vec::new(), vec![stmt]]
            }
        };
        self.start(step.span);
        block.extend(self.exchange(&transfers, meanwhile)?);
        block.extend(after);
        Ok(if has_buffers { vec![scoped(block, step.span)] } else { block })
    }

    /// What may run while `arriving` is under way, and the rest.
    fn emit_phase(&mut self, phase: &Phase, arriving: &[Transfer]) -> Solved<[Block; 2]> {
        let overlaps = !arriving.is_empty() && arriving.iter().all(Transfer::is_in_place);
        let [meanwhile, mut rest] = self.compute_phase(phase, overlaps)?;
        for reduction in &phase.nest.reductions {
            rest = vec![scoped(self.reduce(reduction, rest), self.span)];
        }
        rest.extend(self.exchange(&phase.operands.write_backs, Vec::new())?);
        Ok([meanwhile, rest])
    }
}
