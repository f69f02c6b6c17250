//! Narrows the comparison of two functions to the statements that differ.
//!
//! Equal parts in equal surroundings have equal effects, so loops and tests that both functions share only add to the
//! context, and may be anything at all. What is left is modelled. If that fails, a larger part is tried, since a
//! difference may be made up for elsewhere.

use std::collections::HashMap;
use std::ops::Range;

use lxopt_ir::{BinaryOp, Expr, Function, Span};
use lxopt_sets::{Conj, Solver};

use crate::extract::{self, Shapes};
use crate::integers::Integers;
use crate::piecewise::Test;
use crate::scope::Scope;
use crate::tree::{Kind, Node, Table, is_harmless, without_flags};
use crate::{Doubt, Proof, fusing, reorder, values};

/// A proof by induction nests as deep as a chain of statements is long.
const STACK_BYTES: usize = 256 << 20;
/// The steps for a shortcut.
const QUICK_BUDGET: u64 = 3_000_000;
/// All the larger parts that are tried after a failure share this fraction of the budget of one.
const RETRY_SHARE: u64 = 10;

/// Proves that on one thread `after` gives the results of `before`, wherever that is valid.
pub(crate) fn prove(before: &Function, after: &Function, may_fuse: bool, budget: u64) -> Proof {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let proof = thread.spawn_scoped(scope, || compare(before, after, may_fuse, budget));
        let proof = proof.map_err(|_| Doubt::too_hard(before.span))?;
        proof.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn compare(before: &Function, after: &Function, may_fuse: bool, budget: u64) -> Proof {
    let mut table = Table::default();
    let old = table.add(&without_flags(before))?;
    let new = table.add(&without_flags(after))?;
    if old.params != new.params || before.attrs != after.attrs {
        return Err(Doubt::beyond(
            before.span,
            "a change to the arguments or attributes of a function",
        ));
    }
    let shapes =
        old.params.iter().filter_map(|(var, shape)| Some((*var, shape.clone()?))).collect();
    let mut prover =
        Prover { table: &table, shapes, may_fuse, budget, retry_budget: budget / RETRY_SHARE };
    prover
        .blocks(&Scope::default(), &old.body, &new.body)
        .map_err(|doubt| doubt.located(&table, &old.params))
}

struct Prover<'a> {
    table: &'a Table,
    shapes: Shapes,
    may_fuse: bool,
    budget: u64,
    retry_budget: u64,
}

impl Prover<'_> {
    fn blocks(&mut self, context: &Scope, old: &[Node], new: &[Node]) -> Proof {
        if self.are_same(old, new) {
            return Ok(());
        }
        let parts = self.parts(old, new);
        let mut known = context.clone();
        for (a, b) in &parts {
            let (a, b) = (&old[a.clone()], &new[b.clone()]);
            if self.are_same(a, b) {
                a.iter().for_each(|node| self.pass_over(&mut known, node));
            } else if let Err(doubt) = self.part(&known, a, b) {
                return if parts.len() > 1 {
                    self.retry(doubt, context, old, new)
                } else {
                    Err(doubt)
                };
            }
        }
        Ok(())
    }

    fn pass_over(&mut self, context: &mut Scope, node: &Node) {
        match &node.kind {
            Kind::Assume(_) => *context = self.table.inside(context, &node.kind, 0),
            // An array that may be missing has no cells that are sure to be valid.
            Kind::Declare { var, shape: Some(shape), is_optional, .. } => {
                let mut shape = shape.clone();
                if *is_optional {
                    shape.dims.fill(lxopt_ir::Dim::Unbounded);
                }
                self.shapes.insert(*var, shape);
            }
            _ => {}
        }
    }

    fn part(&mut self, context: &Scope, old: &[Node], new: &[Node]) -> Proof {
        let table = self.table;
        if self.is_proved_for_any_bounds(old, new) {
            return Ok(());
        }
        let is_choice = |node: &Node| matches!(&node.kind, Kind::If(test) if is_harmless(&table.function, test));
        let pairs: Vec<(_, &[Node], &[Node])> = match (old, new) {
            ([a], [b]) if self.is_same_header(context, &a.kind, &b.kind) => {
                a.blocks.iter().zip(&b.blocks).map(|(x, y)| (&a.kind, &x[..], &y[..])).collect()
            }
            (_, [b]) if is_choice(b) => b.blocks.iter().map(|y| (&b.kind, old, &y[..])).collect(),
            ([a], _) if is_choice(a) => a.blocks.iter().map(|x| (&a.kind, &x[..], new)).collect(),
            _ => return self.modelled(&Solver::new(self.budget), context, old, new),
        };
        let outcome = pairs.into_iter().enumerate().try_for_each(|(which, (header, a, b))| {
            self.blocks(&table.inside(context, header, which), a, b)
        });
        outcome.or_else(|doubt| self.retry(doubt, context, old, new))
    }

    /// Most changes to an innermost loop hold whatever its bounds and surroundings are, and that is much quicker to prove.
    fn is_proved_for_any_bounds(&self, old: &[Node], new: &[Node]) -> bool {
        let [node @ Node { kind: Kind::For { range, .. }, .. }] = old else { return false };
        let mut loops = 0;
        node.walk(&mut |inner| loops += usize::from(matches!(inner.kind, Kind::For { .. })));
        let bounds = [&range.start, &range.end];
        loops == 1
            && self
                .modelled_in(&Solver::new(QUICK_BUDGET), &Conj::universe(), &bounds, old, new)
                .is_ok()
    }

    fn retry(&mut self, doubt: Doubt, context: &Scope, old: &[Node], new: &[Node]) -> Proof {
        if doubt.is_too_hard() || self.retry_budget == 0 {
            return Err(doubt);
        }
        let solver = Solver::new(self.retry_budget);
        let outcome = self.modelled(&solver, context, old, new);
        if outcome.is_err() {
            self.retry_budget = self.retry_budget.saturating_sub(solver.steps_used());
        }
        outcome.map_err(|_| doubt)
    }

    fn modelled(&self, solver: &Solver, scope: &Scope, old: &[Node], new: &[Node]) -> Proof {
        let doubt = match self.modelled_in(solver, &scope.convex, &[], old, new) {
            Err(doubt) if doubt.may_be_fault() && !scope.choices.is_empty() => doubt,
            outcome => return outcome,
        };
        let pieces =
            Test::All(scope.choices.clone()).within(solver, &scope.convex).map_err(|_| doubt)?;
        pieces.iter().try_for_each(|piece| self.modelled_in(solver, piece, &[], old, new))
    }

    fn modelled_in(
        &self,
        solver: &Solver,
        context: &Conj,
        abridged: &[&Expr],
        old: &[Node],
        new: &[Node],
    ) -> Proof {
        let span = old.iter().chain(new).next().map_or(Span::default(), |node| node.span);
        let attempt = || {
            if solver.is_empty(context)? {
                return Ok(());
            }
            let context = &solver.gist(context, &Conj::universe())?;
            let changing = extract::changing(&[old, new]);
            let mut integers = Integers::new(self.table, solver, &changing);
            abridged.iter().for_each(|bound| integers.abridge(bound));
            let source = extract::model(&mut integers, &self.shapes, context, old)?;
            let target = extract::model(&mut integers, &self.shapes, context, new)?;
            let by_values = || values::prove(solver, context, [&source, &target], span);
            match reorder::prove(solver, &source, &target)? {
                Some(Err(doubt)) if !doubt.is_too_hard() => by_values().map_err(|_| doubt),
                Some(outcome) => outcome,
                None => by_values(),
            }
        };

        attempt().map_err(|doubt: Doubt| doubt.or_in(span))
    }

    fn are_same(&self, old: &[Node], new: &[Node]) -> bool {
        let is_same = |(a, b): (&Node, &Node)| {
            (a.kind == b.kind || self.may_fuse && fusing::is_fused(&a.kind, &b.kind))
                && a.blocks.iter().zip(&b.blocks).all(|(a, b)| self.are_same(a, b))
        };
        old.len() == new.len() && old.iter().zip(new).all(is_same)
    }

    fn is_same_header(&self, context: &Scope, old: &Kind, new: &Kind) -> bool {
        let (Kind::For { var: i, range: a, step: s }, Kind::For { var: j, range: b, step: t }) =
            (old, new)
        else {
            return old == new;
        };
        let equal = |a: &Expr, b: &Expr| a == b || self.table.are_equal(&context.convex, a, b);
        let is_rising = s.as_int().is_some_and(|step| step > 0);
        let stop =
            |own: &lxopt_ir::Range| Expr::binary(BinaryOp::Max, own.start.clone(), own.past_end());
        let same_end = a.inclusive == b.inclusive && equal(&a.end, &b.end)
            || is_rising && equal(&stop(a), &stop(b));
        i == j && s == t && equal(&a.start, &b.start) && same_end
    }

    /// Cuts two blocks into as many corresponding parts as it can. A variable is used only in the part that declares it,
    /// unless that part is the same in both.
    fn parts(&self, old: &[Node], new: &[Node]) -> Vec<(Range<usize>, Range<usize>)> {
        let reaches = [old, new].map(reaches);
        let (mut parts, mut start) = (Vec::new(), (0, 0));
        for end in cuts(old, new) {
            let (a, b) = (start.0..end.0, start.1..end.1);
            let is_closed = |side: usize, own: &Range<usize>| {
                reaches[side][own.clone()].iter().all(|last| *last < own.end)
            };
            if end != start
                && (is_closed(0, &a) && is_closed(1, &b)
                    || self.are_same(&old[a.clone()], &new[b.clone()]))
            {
                parts.push((a, b));
                start = end;
            }
        }
        parts
    }
}

/// For each statement, the last one that uses what it declares; else itself.
fn reaches(block: &[Node]) -> Vec<usize> {
    let mut last_use = HashMap::new();
    for (at, node) in block.iter().enumerate() {
        node.uses(&mut |var| _ = last_use.insert(var, at));
    }
    let reach = |(at, node): (usize, &Node)| {
        node.kind.declared().and_then(|var| last_use.get(&var).copied()).unwrap_or(at)
    };
    block.iter().enumerate().map(reach).collect()
}

/// The pairs of positions, in order, before which both blocks hold the same statements of the input file.
fn cuts(old: &[Node], new: &[Node]) -> Vec<(usize, usize)> {
    let leaves = |node: &Node| {
        let mut spans = Vec::new();
        node.walk(&mut |inner| spans.extend(inner.blocks.is_empty().then_some(inner.span)));
        spans
    };
    let mut homes = HashMap::new();
    for (at, node) in old.iter().enumerate() {
        leaves(node).into_iter().for_each(|span| homes.entry(span).or_insert((at, at)).1 = at);
    }
    let joined = |a: (usize, usize), b: (usize, usize)| (a.0.min(b.0), a.1.max(b.1));
    let home =
        |node| leaves(node).iter().filter_map(|span| homes.get(span).copied()).reduce(joined);
    let sources: Vec<_> = new.iter().map(home).collect();
    let mut earliest = vec![old.len(); new.len() + 1];
    for (at, source) in sources.iter().enumerate().rev() {
        earliest[at] = source.map_or(old.len(), |own| own.0).min(earliest[at + 1]);
    }
    let (mut cuts, mut done) = (Vec::new(), 0);
    for (at, source) in sources.iter().enumerate() {
        let Some((_, last)) = source else { continue };
        done = done.max(last + 1);
        if done <= earliest[at + 1] {
            cuts.push((done, at + 1));
        }
    }
    cuts.push((old.len(), new.len()));
    cuts
}
