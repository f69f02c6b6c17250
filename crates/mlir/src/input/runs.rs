//! Finds the runs of loop nests that can be taken out of a module.
//!
//! A run starts and ends with a loop, and its replacement stands where its last operation did. An
//! operation between two of its nests is one of its members, or else stays where it is because it
//! touches no memory and needs nothing from them.

use std::collections::HashSet;

use indexmap::IndexMap;
use lxopt_ir::{Diagnostic, Module, Severity};
use melior::ir::operation::OperationLike;

use super::extract::{self, Nest};
use super::locate::Locator;
use super::memory::VIEWS;
use super::ops::{self, Body, Inspect, Node};
use crate::Error;

/// The attribute that keeps lxopt out of an operation.
pub(super) const KEEP: &str = "lxopt.keep";

/// The nests of a module, by the names of their functions.
pub(super) struct Nests<'c> {
    pub(super) found: IndexMap<String, Nest<'c>>,
    pub(super) remarks: Vec<Diagnostic>,
}

impl<'c> Nests<'c> {
    pub(super) fn find(
        top: Node<'c>,
        locator: &Locator,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Self, Error> {
        let mut finder = Finder { locator, is_wanted, nests: Vec::new(), declined: Vec::new() };
        finder.inside(top);
        if let Some(error) = finder.declined.iter().find(|said| said.severity == Severity::Error) {
            return Err(error.clone().into());
        }
        let externs = finder.nests.iter().flat_map(|nest| &nest.externs);
        let mut taken: HashSet<_> = externs.map(|declared| declared.name.clone()).collect();
        let mut found = IndexMap::new();
        for mut nest in finder.nests {
            let stem = nest.function.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let stem = stem.trim_start_matches(|c: char| c.is_ascii_digit());
            let mut names = (0..).map(|n| format!("{stem}_nest{n}"));
            nest.function.name = names.find(|name| taken.insert(name.clone())).unwrap_or_default();
            found.insert(nest.function.name.clone(), nest);
        }
        Ok(Self { found, remarks: finder.declined })
    }

    pub(super) fn module(&self) -> Module {
        let externs = self.found.values().flat_map(|nest| &nest.externs);
        let externs: IndexMap<_, _> =
            externs.map(|declared| (&declared.name, declared.clone())).collect();
        let functions = self.found.values().map(|nest| nest.function.clone()).collect();
        Module { externs: externs.into_values().collect(), functions }
    }
}

pub(super) fn is_loop(op: Node) -> bool {
    matches!(
        &*op.kind(),
        "affine.for" | "affine.parallel" | "scf.for" | "scf.parallel" | "scf.while"
    )
}

fn has_loop(op: Node) -> bool {
    op.descendants().into_iter().any(is_loop)
}

struct Finder<'a, 'c> {
    locator: &'a Locator<'a>,
    is_wanted: &'a dyn Fn(&str) -> bool,
    nests: Vec<Nest<'c>>,
    declined: Vec<Diagnostic>,
}

impl<'c> Finder<'_, 'c> {
    fn decline(&mut self, reason: Diagnostic) {
        if !self.declined.contains(&reason) {
            self.declined.push(reason);
        }
    }

    /// Looks for runs in the regions of an operation that stays.
    fn inside(&mut self, op: Node<'c>) {
        let kind = op.kind();
        let is_known = ["builtin.", "func.", "affine.", "scf.", "memref.", "omp."]
            .iter()
            .any(|d| kind.starts_with(d));
        let name = op.attr("sym_name").filter(|_| kind == "func.func").and_then(ops::string);
        let reason = match () {
            _ if !has_loop(op) || name.is_some_and(|name| !(self.is_wanted)(&name)) => return,
            _ if op.has_attribute(KEEP) => format!("it is marked '{KEEP}'"),
            _ if !is_known => format!("lxopt does not know how '{kind}' runs its loops"),
            _ => return op.bodies().into_iter().for_each(|block| self.block(block)),
        };
        self.decline(extract::left_alone(self.locator.span(op), &reason));
    }

    fn block(&mut self, block: Body<'c>) {
        let mut members: Vec<Node<'c>> = Vec::new();
        for op in ops::operations(block) {
            let is_nest = has_loop(op);
            if !is_nest && (members.is_empty() || can_stay(op, &members)) {
                continue;
            }
            let is_candidate = op.ancestors().skip(1).any(|outer| outer.kind() == "func.func");
            let verdict = is_candidate.then(|| extract::check(op, self.locator));
            // A later nest might take an `index` as a symbol, which it can be only where it stands.
            let gives_index = op.outputs().into_iter().any(ops::is_index);
            let is_member = matches!(verdict, Some(Ok(()))) && (is_nest || !gives_index);
            members.extend(is_member.then_some(op));
            if !is_member || gives_index {
                self.take(&std::mem::take(&mut members));
            }
            if is_nest && !is_member {
                verdict
                    .and_then(Result::err)
                    .filter(|_| is_loop(op))
                    .into_iter()
                    .for_each(|reason| self.decline(reason));
                self.inside(op);
            }
        }
        self.take(&members);
    }

    /// Takes a run whole if a test can guard it, and otherwise as much of it as can be.
    fn take(&mut self, members: &[Node<'c>]) {
        let Some(last) = members.iter().rposition(|&op| has_loop(op)) else { return };
        let members = &members[..=last];
        match (extract::nest(members, self.locator), members) {
            (Ok(nest), _) => self.nests.push(nest),
            (Err(reason), &[only]) => {
                self.decline(reason);
                self.inside(only);
            }
            (Err(_), _) => members.chunks(1).for_each(|one| self.take(one)),
        }
    }
}

/// Whether the `members` before `op` can move past it.
fn can_stay(op: Node, members: &[Node]) -> bool {
    let kind = op.kind();
    let touches_no_memory = ["arith.", "math.", "index."].iter().any(|d| kind.starts_with(d))
        || VIEWS.contains(&&*kind)
        || matches!(
            &*kind,
            "affine.apply"
                | "affine.min"
                | "affine.max"
                | "memref.alloc"
                | "memref.alloca"
                | "memref.dim"
                | "memref.get_global"
                | "llvm.mlir.undef"
                | "ub.poison"
        );
    touches_no_memory
        && !op.inputs().into_iter().filter_map(ops::producer).any(|from| members.contains(&from))
}
