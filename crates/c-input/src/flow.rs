//! Which variables of a function are live where, and which can be reached other than by name.

use std::collections::{HashMap, HashSet};

use crate::ast::{
    CVar, Expr, ExprKind, Function, Jump, Label, Stmt, StmtKind, Storage, Type, Variables,
};

/// The control-flow graph of a function.
#[derive(Default)]
pub(crate) struct Flow {
    nodes: Vec<Node>,
    /// For each statement, the node where it starts and the node after it.
    ends: Vec<[usize; 2]>,
    escaped: HashSet<CVar>,
    modified: HashSet<CVar>,
    always_live: HashSet<CVar>,
    positions: HashSet<CVar>,
}

/// Reads some variables, then overwrites some.
#[derive(Default)]
struct Node {
    reads: Vec<CVar>,
    kills: Vec<CVar>,
    next: Vec<usize>,
}

/// The node at which a function returns.
const EXIT: usize = 0;

impl Flow {
    pub(crate) fn of(function: &Function, variables: &Variables) -> Self {
        let flow = Self {
            nodes: vec![Node::default()],
            ends: vec![[EXIT; 2]; function.statements],
            ..Self::default()
        };
        let mut builder = Builder { flow, variables, labels: HashMap::new(), cases: Vec::new() };
        builder.stmt(&function.body, EXIT, Targets { on_break: EXIT, on_continue: EXIT });
        let mut flow = builder.flow;
        function
            .body
            .walk(&mut |stmt| stmt.exprs().into_iter().for_each(|expr| flow.scan(expr, variables)));
        for &var in &function.locals {
            let variable = &variables[var];
            let is_hidden = function.is_irregular
                || variable.has_attributes
                || function.unseen.contains(&variable.name);
            if is_hidden || flow.escaped.contains(&var) || variable.storage == Storage::Static {
                flow.always_live.insert(var);
            }
            if function.is_irregular {
                flow.modified.insert(var);
            }
        }
        flow
    }

    /// Whether a pointer to `var` may exist.
    pub(crate) fn escapes(&self, var: CVar) -> bool {
        self.escaped.contains(&var)
    }

    /// Whether `var` may ever hold another value than its first.
    pub(crate) fn is_modified(&self, var: CVar) -> bool {
        self.modified.contains(&var) || self.escapes(var)
    }

    /// Whether `var` has a part in a subscript or in the test of a loop.
    pub(crate) fn is_position(&self, var: CVar) -> bool {
        self.positions.contains(&var)
    }

    /// Whether the statements from `first` to `last` may read the value that `var` has before them, or pass it on.
    pub(crate) fn is_live_before(&self, first: &Stmt, last: &Stmt, var: CVar) -> bool {
        let end = self.is_live_after(last, var).then_some(self.ends[last.id][1]);
        self.is_read_from(self.ends[first.id][0], var, end)
    }

    pub(crate) fn is_live_after(&self, stmt: &Stmt, var: CVar) -> bool {
        self.always_live.contains(&var) || self.is_read_from(self.ends[stmt.id][1], var, None)
    }

    /// Whether the value of `var` at `start` can reach a read, or the node `end`.
    fn is_read_from(&self, start: usize, var: CVar, end: Option<usize>) -> bool {
        let (mut pending, mut seen) = (vec![start], HashSet::from([start]));
        while let Some(number) = pending.pop() {
            let node = &self.nodes[number];
            if node.reads.contains(&var) || Some(number) == end {
                return true;
            }
            if !node.kills.contains(&var) {
                pending.extend(node.next.iter().filter(|&&next| seen.insert(next)));
            }
        }
        false
    }

    /// Finds the variables that an expression assigns, and those whose address it takes.
    fn scan(&mut self, expr: &Expr, variables: &Variables) {
        self.modified.extend(expr.target().and_then(Expr::as_var));
        match &expr.kind {
            ExprKind::Var(_) | ExprKind::Index(..) | ExprKind::Member(..) => {
                self.place(expr, matches!(expr.ty, Type::Array(..)), variables);
            }
            ExprKind::AddressOf(place) => self.place(place, true, variables),
            _ => expr.operands().into_iter().for_each(|operand| self.scan(operand, variables)),
        }
    }

    fn place(&mut self, place: &Expr, escapes: bool, variables: &Variables) {
        match &place.kind {
            ExprKind::Var(var) => {
                // An array parameter has the type of an array here, but is a pointer.
                let is_pointer_value =
                    matches!(place.ty, Type::Array(..)) && variables[*var].hinted_extent.is_some();
                self.escaped.extend((escapes && !is_pointer_value).then_some(*var));
            }
            ExprKind::Member(record, _) => self.place(record, escapes, variables),
            ExprKind::Index(base, subscript) => {
                self.scan(subscript, variables);
                subscript.walk(&mut |node| self.positions.extend(node.as_var()));
                match &base.kind {
                    ExprKind::Cast(array) if matches!(array.ty, Type::Array(..)) => {
                        self.place(array, escapes, variables)
                    }
                    _ => self.scan(base, variables),
                }
            }
            _ => self.scan(place, variables),
        }
    }
}

#[derive(Clone, Copy)]
struct Targets {
    on_break: usize,
    on_continue: usize,
}

/// Builds the graph backwards: each step is given the node that follows it, and returns its first.
struct Builder<'a> {
    flow: Flow,
    variables: &'a Variables,
    labels: HashMap<&'a str, usize>,
    cases: Vec<usize>,
}

impl<'a> Builder<'a> {
    fn add(&mut self, node: Node) -> usize {
        self.flow.nodes.push(node);
        self.flow.nodes.len() - 1
    }

    fn fork(&mut self, next: Vec<usize>) -> usize {
        self.add(Node { next, ..Node::default() })
    }

    fn label(&mut self, name: &'a str) -> usize {
        let node = self.labels.get(name).copied().unwrap_or_else(|| self.fork(Vec::new()));
        *self.labels.entry(name).or_insert(node)
    }

    fn expr(&mut self, expr: Option<&Expr>, next: usize) -> usize {
        expr.into_iter().flat_map(Expr::sequence).rev().fold(next, |next, mut part| {
            let mut node = Node { next: vec![next], ..Node::default() };
            while let ExprKind::Assign(None, target, value) = &part.without_casts().kind
                && let Some(var) = target.as_var()
            {
                node.kills.push(var);
                part = value;
            }
            part.walk(&mut |inner| node.reads.extend(inner.as_var()));
            self.add(node)
        })
    }

    fn stmt(&mut self, stmt: &'a Stmt, next: usize, targets: Targets) -> usize {
        let first = match &stmt.kind {
            StmtKind::Expr(expr) => self.expr(Some(expr), next),
            StmtKind::Decl(declared) => declared.iter().rev().fold(next, |next, (var, value)| {
                let next =
                    self.add(Node { kills: vec![*var], next: vec![next], ..Node::default() });
                let evaluated = self.variables[*var].sizes.iter().chain(value);
                evaluated.rev().fold(next, |next, expr| self.expr(Some(expr), next))
            }),
            StmtKind::Block(list) => {
                list.iter().rev().fold(next, |next, inner| self.stmt(inner, next, targets))
            }
            StmtKind::If(test, then, otherwise) => {
                let otherwise =
                    otherwise.as_ref().map_or(next, |arm| self.stmt(arm, next, targets));
                let arms = vec![self.stmt(then, next, targets), otherwise];
                let fork = self.fork(arms);
                self.expr(Some(test), fork)
            }
            StmtKind::Loop(turns) => {
                turns.test.iter().for_each(|test| {
                    test.walk(&mut |node| self.flow.positions.extend(node.as_var()))
                });
                let fork = self.fork(vec![next]);
                let test = self.expr(turns.test.as_ref(), fork);
                let latch = self.expr(turns.latch.as_ref(), test);
                let body =
                    self.stmt(&turns.body, latch, Targets { on_break: next, on_continue: latch });
                self.flow.nodes[fork].next.push(body);
                let first = if turns.tests_first { test } else { body };
                turns.init.as_ref().map_or(first, |init| self.stmt(init, first, targets))
            }
            StmtKind::Switch(value, body) => {
                let outer = std::mem::replace(&mut self.cases, vec![next]);
                self.stmt(body, next, Targets { on_break: next, ..targets });
                let cases = std::mem::replace(&mut self.cases, outer);
                let fork = self.fork(cases);
                self.expr(Some(value), fork)
            }
            StmtKind::Label(name, inner) => {
                let first = self.stmt(inner, next, targets);
                if let Label::Named(name) = name {
                    let label = self.label(name);
                    self.flow.nodes[label].next.push(first);
                } else {
                    self.cases.push(first);
                }
                first
            }
            StmtKind::Jump(Jump::Break) => targets.on_break,
            StmtKind::Jump(Jump::Continue) => targets.on_continue,
            StmtKind::Jump(Jump::Goto(name)) => self.label(name),
            StmtKind::Jump(Jump::Return(value)) => self.expr(value.as_ref(), EXIT),
        };
        self.flow.ends[stmt.id] = [first, next];
        first
    }
}
