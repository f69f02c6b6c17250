//! A file as it is written, with its constructs nested and its names not yet resolved.

use indexmap::IndexMap;
use lxopt_ir::{BinaryOp, Diagnostic, Span};

use crate::Result;

/// No name of a program has a blank.
pub const SELECTOR: &str = "the selector";

#[derive(Default)]
pub struct File {
    pub procedures: IndexMap<String, Unit>,
    pub modules: IndexMap<String, Unit>,
    pub warnings: Vec<Diagnostic>,
}

/// A subroutine, a function or a module.
pub struct Unit {
    pub name: String,
    pub span: Span,
    /// What the linker calls it.
    pub symbol: String,
    pub dummies: Vec<String>,
    /// The variable that holds a function's value.
    pub result: Option<String>,
    /// The module that contains it.
    pub host: Option<String>,
    /// A fault here counts only if the unit is translated or called.
    pub contents: Result<Contents>,
}

#[derive(Default)]
pub struct Contents {
    pub uses: Vec<Use>,
    pub is_implicit_none: bool,
    pub implicit: IndexMap<char, Type>,
    pub entities: IndexMap<String, Entity>,
    /// Whether a `SAVE` without names covers every local.
    pub saves_all: bool,
    /// Whether each name that `PUBLIC` or `PRIVATE` lists is private, and whether the others are.
    pub is_private: IndexMap<String, bool>,
    pub hides_others: bool,
    pub mappings: Vec<Mapping>,
    pub body: Vec<Stmt>,
}

pub struct Use {
    pub module: String,
    pub span: Span,
    pub is_only: bool,
    /// The module's name for each local one.
    pub names: IndexMap<String, String>,
}

/// All that the declarations say of a name.
#[derive(Clone, Default)]
pub struct Entity {
    pub span: Span,
    pub ty: Option<Type>,
    pub dims: Option<Vec<Arg>>,
    pub init: Option<Expr>,
    pub is_constant: bool,
    pub is_saved: bool,
    pub is_external: bool,
    pub is_by_value: bool,
    pub is_template: bool,
}

#[derive(Clone)]
pub struct Type {
    pub class: Class,
    pub kind: Option<Expr>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Integer,
    Real,
    Double,
    Logical,
}

#[derive(Clone)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone)]
pub enum ExprKind {
    /// Its digits, with `e` for any exponent letter.
    Number(String, Box<Type>),
    Logical(bool),
    Name(String),
    /// An element, a section or a function's value.
    Apply(String, Vec<Arg>),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    Power(Box<Expr>, Box<Expr>),
    /// In brackets, which make a value of a variable.
    Group(Box<Expr>),
    /// `[a, b, c]`.
    List(Vec<Expr>),
}

/// An argument, a subscript or the bounds of a dimension.
#[derive(Clone)]
pub struct Arg {
    pub keyword: Option<String>,
    pub kind: ArgKind,
    pub span: Span,
}

#[derive(Clone)]
pub enum ArgKind {
    Value(Expr),
    /// `first:last:step`.
    Triplet([Option<Expr>; 3]),
    /// `*` or `first:*`.
    Star(Option<Expr>),
}

pub struct Stmt {
    pub label: Option<u32>,
    pub span: Span,
    pub kind: StmtKind,
}

pub enum StmtKind {
    Continue,
    Assign(Expr, Expr),
    Call(String, Vec<Arg>),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    /// A selector, and a chain of tests in which [`SELECTOR`] stands for its value.
    Select(Expr, Vec<Stmt>),
    Where(Expr, Vec<Stmt>, Vec<Stmt>),
    Forall(Indices, Vec<Stmt>),
    Do(Do),
    Exit(Option<String>),
    Cycle(Option<String>),
    GoTo(u32),
    Return,
    Redistribute(Vec<Mapping>),
}

pub struct Do {
    pub name: Option<String>,
    pub control: Control,
    /// Whether `INDEPENDENT` promises that iterations do not interfere.
    pub is_independent: bool,
    /// The variables of which each iteration has its own.
    pub private: Vec<String>,
    pub body: Vec<Stmt>,
}

pub enum Control {
    Counted(Box<Counter>),
    Concurrent(Indices),
    While(Option<Expr>),
}

pub struct Counter {
    pub name: String,
    pub first: Expr,
    pub last: Expr,
    pub step: Option<Expr>,
}

/// The header of `FORALL` or `DO CONCURRENT`.
pub struct Indices {
    pub counters: Vec<Counter>,
    pub mask: Option<Expr>,
}

/// A directive about data placement, for one name.
pub struct Mapping {
    pub name: String,
    pub span: Span,
    pub kind: MappingKind,
}

#[derive(Clone)]
pub enum MappingKind {
    Processors(Vec<Arg>),
    Align(Align),
    Distribute(Vec<Arg>),
}

#[derive(Clone)]
pub struct Align {
    pub dummies: Option<Vec<Arg>>,
    pub target: String,
    pub cell: Option<Vec<Arg>>,
    /// Fortran D's `ALIGN A WITH E` matches equal subscripts, where HPF matches first with first.
    pub matches_subscripts: bool,
}

impl Contents {
    /// Whether a `USE` of this module can reach `name`.
    pub fn exports(&self, name: &str) -> bool {
        !self.is_private.get(name).unwrap_or(&self.hides_others)
    }
}

impl Expr {
    /// The name that it starts with, if it is a variable, a part of one or a call.
    pub fn base(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Name(name) | ExprKind::Apply(name, _) => Some(name),
            _ => None,
        }
    }

    pub fn operands(&self) -> Vec<&Self> {
        match &self.kind {
            ExprKind::Number(..) | ExprKind::Logical(_) | ExprKind::Name(_) => Vec::new(),
            ExprKind::Apply(_, args) => args.iter().flat_map(Arg::exprs).collect(),
            ExprKind::Negate(a) | ExprKind::Not(a) | ExprKind::Group(a) => vec![a],
            ExprKind::Binary(_, a, b) | ExprKind::Power(a, b) => vec![a, b],
            ExprKind::List(items) => items.iter().collect(),
        }
    }

    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.operands().into_iter().for_each(|operand| operand.walk(visit));
    }
}

impl Arg {
    pub fn exprs(&self) -> Vec<&Expr> {
        match &self.kind {
            ArgKind::Value(value) => vec![value],
            ArgKind::Triplet(parts) => parts.iter().flatten().collect(),
            ArgKind::Star(first) => first.iter().collect(),
        }
    }

    pub fn as_value(&self) -> Option<&Expr> {
        match &self.kind {
            ArgKind::Value(value) => Some(value),
            _ => None,
        }
    }

    /// The name that is all of it.
    pub fn as_name(&self) -> Option<&str> {
        match &self.as_value()?.kind {
            ExprKind::Name(name) => Some(name),
            _ => None,
        }
    }
}

impl Counter {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        [&self.first, &self.last].into_iter().chain(&self.step)
    }
}

impl Stmt {
    pub fn counters(&self) -> &[Counter] {
        match &self.kind {
            StmtKind::Do(Do { control: Control::Counted(counter), .. }) => {
                std::slice::from_ref(counter)
            }
            StmtKind::Do(Do { control: Control::Concurrent(indices), .. })
            | StmtKind::Forall(indices, _) => &indices.counters,
            _ => &[],
        }
    }

    /// Its own expressions, but not those of the statements in it.
    pub fn exprs(&self) -> Vec<&Expr> {
        let mut exprs = match &self.kind {
            StmtKind::Assign(target, value) => vec![target, value],
            StmtKind::Call(_, args) => args.iter().flat_map(Arg::exprs).collect(),
            StmtKind::If(test, ..) | StmtKind::Select(test, _) | StmtKind::Where(test, ..) => {
                vec![test]
            }
            StmtKind::Forall(Indices { mask: test, .. }, _)
            | StmtKind::Do(Do {
                control: Control::While(test) | Control::Concurrent(Indices { mask: test, .. }),
                ..
            }) => test.iter().collect(),
            _ => Vec::new(),
        };
        exprs.extend(self.counters().iter().flat_map(Counter::exprs));
        exprs
    }
}

/// Visits every statement, outer ones first.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        match &stmt.kind {
            StmtKind::If(_, then, otherwise) | StmtKind::Where(_, then, otherwise) => {
                walk(then, visit);
                walk(otherwise, visit);
            }
            StmtKind::Select(_, body)
            | StmtKind::Forall(_, body)
            | StmtKind::Do(Do { body, .. }) => walk(body, visit),
            _ => {}
        }
    }
}
