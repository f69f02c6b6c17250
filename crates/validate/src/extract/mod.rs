//! Builds the [`Model`] of a run of statements.
//!
//! An exact model refuses control that it cannot describe, and turns a test on data into a choice between a cell's
//! new value and its old one. An approximate model has only touches, and more of them than really happen.

mod terms;
mod touches;

use std::collections::{HashMap, HashSet};

use lxopt_ir::{Access, Expr, Range, Scalar, Shape, VarId};
use lxopt_sets::{Aff, Conj, Constraint};

use crate::integers::Integers;
use crate::model::{Cell, Counter, Local, Model, Moment, Operator, Place, Signal, Site, Term};
use crate::piecewise::{Int, Test, combinations};
use crate::tree::{Kind, Node, may_trap};
use crate::{Doubt, Proof, vars};

/// The most pieces of statements in one model.
const MAX_TOUCHES: usize = 20_000;

/// The shapes of the arrays in scope.
pub(crate) type Shapes = HashMap<VarId, Shape>;

/// The variables that `blocks` declare or assign, but for the arrays that they do not declare.
pub(crate) fn changing(blocks: &[&[Node]]) -> HashSet<VarId> {
    let mut found = HashSet::new();
    for node in blocks.iter().copied().flatten() {
        node.walk(&mut |inner| {
            let scalar = inner.kind.place().filter(|place| place.subscripts.is_empty());
            found.extend(scalar.map(|place| place.var).or(inner.kind.declared()));
        });
    }
    found
}

/// The model of `block` where the parameters are in `context`; approximate if `integers` are.
pub(crate) fn model(
    integers: &mut Integers,
    shapes: &Shapes,
    context: &Conj,
    block: &[Node],
) -> Proof<Model> {
    let mut builder = Builder {
        integers,
        shapes,
        model: Model::default(),
        counters: Vec::new(),
        declared: Vec::new(),
        guards: Vec::new(),
        awaited: None,
    };
    builder.block(block, context)?;
    Ok(builder.model)
}

struct Builder<'a, 'b> {
    integers: &'a mut Integers<'b>,
    shapes: &'a Shapes,
    model: Model,
    counters: Vec<Counter>,
    declared: Vec<Declared>,
    /// The tests on data around the statement: where each is stored, and the value that it needs.
    guards: Vec<(Cell, bool)>,
    awaited: Option<Aff>,
}

/// A local that is in scope.
struct Declared {
    var: VarId,
    number: u32,
    /// How many loops are around it.
    depth: usize,
    shape: Option<Shape>,
}

impl Builder<'_, '_> {
    fn block(&mut self, block: &[Node], domain: &Conj) -> Proof {
        let (declared, awaited) = (self.declared.len(), self.awaited.clone());
        for node in block {
            self.node(node, domain)?;
            if self.model.touches.len() > MAX_TOUCHES {
                return Err(Doubt::too_hard(node.span));
            }
        }
        self.declared.truncate(declared);
        self.awaited = awaited;
        Ok(())
    }

    fn node(&mut self, node: &Node, domain: &Conj) -> Proof {
        for expr in node.kind.exprs() {
            self.touch_reads(node, expr, domain, self.guards.is_empty())?;
            if may_trap(&self.integers.table.function, expr) {
                self.model.trap = Some(node.span);
            }
        }
        match &node.kind {
            Kind::Assign(place, value) => self.assign(node, place, value, domain),
            Kind::Define(var, value) => {
                self.declare(node, *var, None, false);
                self.assign(node, &Access::new(*var, Vec::new()), value, domain)
            }
            Kind::Declare { var, shape, is_zeroed, is_optional } => {
                self.approximate_if(*is_optional, node, "an array that may be missing")?;
                self.declare(node, *var, shape.clone(), *is_zeroed);
                Ok(())
            }
            Kind::For { var, range, step } => self.counted(node, *var, range, step, domain),
            Kind::If(test) => self.branch(node, test, domain),
            Kind::While(_) => {
                self.approximate_if(true, node, "a 'while' loop that is not kept as it was")?;
                self.repeat(node, Counter::plain("turn", node), None, domain)
            }
            Kind::Assume(test) => {
                let test = self.integers.test(test, &0.into(), domain);
                let holds =
                    test.map(|test| test.holds(self.integers.solver, domain)).transpose()?;
                self.approximate_if(holds != Some(true), node, "an 'assume' that has moved")
            }
            Kind::Post(flag, value) | Kind::Wait(flag, value) => {
                self.approximate_if(true, node, "a flag that is not kept as it was")?;
                self.signal(node, flag, value, domain)
            }
        }
    }

    /// Refuses `what` in an exact model.
    fn approximate_if(&mut self, is_inexact: bool, node: &Node, what: &str) -> Proof {
        self.model.is_inexact |= is_inexact && !node.blocks.is_empty();
        if is_inexact && !self.integers.approximates {
            return Err(Doubt::beyond(node.span, what));
        }
        Ok(())
    }

    fn declare(&mut self, node: &Node, var: VarId, shape: Option<Shape>, is_zeroed: bool) {
        let own = &self.integers.table.function.vars[var];
        let local = Local { scalar: own.ty.scalar, is_zeroed };
        self.model.locals.insert(node.number, local);
        self.declared.push(Declared {
            var,
            number: node.number,
            depth: self.counters.len(),
            shape,
        });
    }

    /// The storage that `var` names here, and the subscripts that select this iteration's copy.
    fn storage(&self, var: VarId) -> (Place, Vec<Aff>) {
        match self.declared.iter().rfind(|own| own.var == var) {
            Some(own) => {
                let copy = self.counters[..own.depth].iter().map(|counter| counter.var.into());
                (Place::Local(own.number), copy.collect())
            }
            None => (Place::Outer(var), Vec::new()),
        }
    }

    fn moment(&self, node: &Node, domain: Conj) -> Moment {
        let loops = self.counters.iter().map(|counter| counter.var).collect();
        Moment { loops, order: node.number, domain, span: node.span }
    }

    fn counted(
        &mut self,
        node: &Node,
        var: VarId,
        range: &Range,
        step: &Expr,
        domain: &Conj,
    ) -> Proof {
        let [first, last] = self.integers.bounds(range, step, domain);
        let is_inexact = first.is_none() || last.is_none() || step.as_int().is_none();
        self.approximate_if(is_inexact, node, "a loop whose bounds are not affine")?;
        let (solver, step) = (self.integers.solver, step.as_int().unwrap_or(1));
        let plain = Counter::plain(self.integers.table.function.name_of(var), node);
        let starts = match &first {
            Some(first) if step.abs() > 1 => first.cases(solver, domain)?,
            _ => vec![(domain.clone(), 0.into())],
        };
        for (piece, start) in starts {
            let step = if first.is_some() { step } else { step.signum() };
            let counter = Counter { start, step, ..plain.clone() };
            let value = Int::from(counter.value());
            let ordered = |a: &Int, b: &Int| if step > 0 { a.at_most(b) } else { b.at_most(a) };
            let from = match step.abs() {
                1 => first.as_ref().map(|first| ordered(first, &value)),
                _ => Some(Test::Atom(Constraint::ge(counter.var, 0))),
            };
            let to = last.as_ref().map(|last| ordered(&value, last));
            for inside in Test::All(from.into_iter().chain(to).collect()).within(solver, &piece)? {
                self.repeat(node, counter.clone(), Some(var), &inside)?;
            }
        }
        Ok(())
    }

    fn repeat(
        &mut self,
        node: &Node,
        counter: Counter,
        var: Option<VarId>,
        domain: &Conj,
    ) -> Proof {
        let outer = self.integers.iterators.len();
        self.integers.iterators.extend(var.map(|var| (var, counter.value())));
        self.counters.push(counter);
        if let Kind::While(test) = &node.kind {
            self.touch_reads(node, test, domain, false)?;
        }
        self.block(&node.blocks[0], domain)?;
        self.counters.pop();
        self.integers.iterators.truncate(outer);
        Ok(())
    }

    fn branch(&mut self, node: &Node, test: &Expr, domain: &Conj) -> Proof {
        if let Some(test) = self.integers.test(test, &0.into(), domain) {
            let sides = [test.clone(), test.negated()];
            for (side, block) in sides.iter().zip(&node.blocks).filter(|own| !own.1.is_empty()) {
                for piece in side.within(self.integers.solver, domain)? {
                    self.block(block, &piece)?;
                }
            }
            return Ok(());
        }
        let copy = self.counters.iter().map(|counter| Term::Int(counter.var.into()));
        let stored = Cell { place: Place::Local(node.number), subscripts: copy.collect() };
        if !self.integers.approximates {
            let local = Local { scalar: Scalar::Bool, is_zeroed: false };
            self.model.locals.insert(node.number, local);
            for (piece, value) in self.term(node, test, &0.into(), domain)? {
                self.site(node, piece, stored.clone(), value, None)?;
            }
        }
        for (block, truth) in node.blocks.iter().zip([true, false]) {
            self.guards.push((stored.clone(), truth));
            self.block(block, domain)?;
            self.guards.pop();
        }
        Ok(())
    }

    fn assign(&mut self, node: &Node, place: &Access, value: &Expr, domain: &Conj) -> Proof {
        self.touch(node, place, domain, true, self.guards.is_empty())?;
        if self.integers.approximates {
            return Ok(());
        }
        let (lane, domain) = self.lanes(node, place, domain);
        let counter = lane.as_var().map(|_| Counter::plain("lane", node));
        for (piece, mask) in self.mask(node, place, &lane, &domain)? {
            if mask == Term::Int(0.into()) {
                continue;
            }
            for (piece, cell) in self.cell(node, place, &lane, &piece)? {
                for (piece, value) in self.term(node, value, &lane, &piece)? {
                    let value = Term::choice(&mask, value, Term::Read(cell.clone()));
                    self.site(node, piece, cell.clone(), value, counter.clone())?;
                }
            }
        }
        Ok(())
    }

    /// The lane of an access to `place`, and `domain` with its range.
    fn lanes(&mut self, node: &Node, place: &Access, domain: &Conj) -> (Aff, Conj) {
        let count = self.integers.table.function.type_of_place(place).lanes as i64;
        if count == 1 {
            return (0.into(), domain.clone());
        }
        self.model.has_vectors = true;
        let lane = vars::of_node(node.number);
        (lane.into(), domain.with(Constraint::ge(lane, 0)).with(Constraint::lt(lane, count)))
    }

    fn site(
        &mut self,
        node: &Node,
        domain: Conj,
        target: Cell,
        mut value: Term,
        lane: Option<Counter>,
    ) -> Proof {
        for (test, truth) in self.guards.iter().rev() {
            let old = Term::Read(target.clone());
            let [a, b] = if *truth { [value, old] } else { [old, value] };
            value = Term::Apply(Operator::Select, vec![Term::Read(test.clone()), a, b]);
        }
        let hint = node.hint.as_ref().and_then(|hint| {
            let values = hint.iterators.iter().map(|own| self.integers.scalar(own, &domain));
            Some((hint.statement, values.collect::<Option<Vec<_>>>()?))
        });
        let (statement, claimed) = hint.unzip();
        let solver = self.integers.solver;
        let cases = |own: &Int, piece: &Conj| own.cases(solver, piece);
        for (piece, values) in combinations(&domain, claimed.into_iter().flatten(), cases)? {
            let iterators: Vec<_> = self.counters.iter().chain(&lane).cloned().collect();
            self.model.sites.push(Site {
                moment: self.moment(node, piece),
                vars: iterators.iter().map(|counter| counter.var).collect(),
                iterators,
                target: target.clone(),
                value: value.clone(),
                guards: self.guards.len(),
                hint: statement.map(|statement| (statement, values)),
            });
        }
        Ok(())
    }

    fn signal(&mut self, node: &Node, flag: &Access, value: &Expr, domain: &Conj) -> Proof {
        let Some(Int::Plain(value)) = self.integers.scalar(value, domain) else {
            return Err(Doubt::beyond(node.span, "a flag whose value is not affine"));
        };
        let (is_post, others) = (matches!(node.kind, Kind::Post(..)), self.model.touches.len());
        self.touch(node, flag, domain, is_post, self.guards.is_empty())?;
        let touches = self.model.touches.drain(others..);
        self.model.signals.extend(touches.map(|touch| Signal { touch, value: value.clone() }));
        if !is_post {
            self.awaited = Some(value);
        }
        Ok(())
    }
}

impl Counter {
    fn plain(name: &str, node: &Node) -> Self {
        Self { name: name.into(), var: vars::of_node(node.number), start: 0.into(), step: 1 }
    }
}
