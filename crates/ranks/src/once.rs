//! Sends each value once. A fetch leaves out what an earlier one has brought and nothing has changed since. Where that
//! one filled another local array, the rank copies from there.

use itertools::Itertools;
use lxopt_ir::VarId;
use lxopt_poly::{Scope, vars};
use lxopt_sets::{Set, Var};

use crate::builder::{Builder, Solved};
use crate::hoist::keeps_in_place;
use crate::mapping::End;
use crate::operands::Fetch;
use crate::step::{Action, Step};
use crate::transfer::Transfer;

/// What a transfer has brought, as far as it is still valid.
#[derive(Clone)]
pub(crate) struct Fresh {
    array: VarId,
    transfer: Transfer,
}

/// Of so many earlier transfers of an array, a fetch looks at the latest only.
const MOST_REMEMBERED: usize = 4;

impl Builder<'_> {
    /// Takes out of the fetches of `steps` what is `fresh` when they start, and what they bring each other.
    pub fn skip_fresh(&mut self, steps: &mut [Step], mut fresh: Vec<Fresh>, scope: &Scope) {
        for step in steps {
            for fetch in &mut step.fetches {
                self.start(step.span);
                // If the solver gives up, the values merely go again.
                if let Ok(spared) = self.without_fresh(fetch, &fresh) {
                    *fetch = spared;
                }
                self.lenders.extend(fetch.borrowed.iter().map(|own| own.source));
                let transfers = fetch.transfers.iter().filter(|own| !own.set.pieces().is_empty());
                fresh.extend(
                    transfers.map(|own| Fresh { array: fetch.array, transfer: own.clone() }),
                );
            }
            fresh.retain_mut(|own| self.outlasts(own, step, scope).unwrap_or(false));
            if let Action::Control(_, arms) = &mut step.action {
                arms.iter_mut().for_each(|arm| self.skip_fresh(arm, fresh.clone(), scope));
            }
        }
    }

    /// Cuts `fresh` down to what `step` leaves valid, and says whether that is anything.
    fn outlasts(&mut self, fresh: &mut Fresh, step: &Step, scope: &Scope) -> Solved<bool> {
        let transfer = &mut fresh.transfer;
        if self.depends_on(&transfer.set, &step.changes)
            || self.is_shifted_by(transfer.target, &step.changes)
        {
            return Ok(false);
        }
        if !step.changes.contains(&fresh.array) {
            return Ok(true);
        }
        if matches!(step.action, Action::Move(_)) || !keeps_in_place(&step.origin, fresh.array) {
            return Ok(false);
        }
        let written = self.written_by(&step.origin, scope, fresh.array)?;
        transfer.set = self.solver.coalesce(&self.solver.subtract(&transfer.set, &written)?)?;
        Ok(transfer.set.pieces().len() == 1)
    }

    fn without_fresh(&self, fetch: &Fetch, fresh: &[Fresh]) -> Solved<Fetch> {
        let mut fetch = fetch.clone();
        for transfer in &mut fetch.transfers {
            let earlier = fresh.iter().map(|own| &own.transfer);
            let earlier =
                earlier.filter(|own| own.source == transfer.source && own.sides == transfer.sides);
            for earlier in earlier.rev().take(MOST_REMEMBERED).collect_vec() {
                let held = self.delivered(earlier)?;
                if self.spare(transfer, &held)? && earlier.target != transfer.target {
                    let side = transfer.side(End::To).clone();
                    let as_sender = |var| {
                        (0..side.0.len())
                            .find(|&own| End::To.cell(own) == var)
                            .map(|own| End::From.cell(own).into())
                    };
                    let set = held.substitute(&as_sender).intersect(&self.delivered(transfer)?);
                    let (source, sides) = (earlier.target, [side.clone(), side]);
                    fetch.borrowed.push(Transfer {
                        source,
                        sides,
                        set,
                        held: Set::empty(),
                        ..transfer.clone()
                    });
                }
            }
        }
        Ok(fetch)
    }

    /// The elements of `transfer`, with the cells that receive them.
    pub fn delivered(&self, transfer: &Transfer) -> Solved<Set> {
        self.project(&transfer.set, |var| transfer.cells(End::From).contains(&var))
    }

    /// Notes that the receivers of `transfer` already have `held`, if one of them could need any of it.
    pub fn spare(&self, transfer: &mut Transfer, held: &Set) -> Solved<bool> {
        let is_useful = self.may_hold(transfer, held)?;
        if is_useful {
            transfer.held = self.solver.coalesce(&transfer.held.union(held))?;
        }
        Ok(is_useful)
    }

    /// `transfer` without the cells that hold their elements. Only what a rank may have for another cell stays `held`.
    pub fn settled(&self, mut transfer: Transfer) -> Solved<Transfer> {
        if !transfer.held.pieces().is_empty() {
            transfer.set =
                self.solver.coalesce(&self.solver.subtract(&transfer.set, &transfer.held)?)?;
            if !self.may_hold(&transfer, &transfer.held)? {
                transfer.held = Set::empty();
            }
        }
        Ok(transfer)
    }

    /// Whether an element of `held` is among those that `transfer` sends.
    fn may_hold(&self, transfer: &Transfer, held: &Set) -> Solved<bool> {
        let cells = transfer.cells(End::To);
        let other =
            |var: Var| cells.iter().position(|&own| own == var).map(|own| vars::time(own).into());
        Ok(!self.is_empty(&transfer.set.intersect(&held.substitute(&other)))?)
    }
}
