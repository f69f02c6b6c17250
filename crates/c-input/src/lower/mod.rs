//! Translates a run of C statements into one IR function.
//!
//! It is a walk that keeps, for each integer or pointer variable, the value that it is known to have in
//! terms of iterators and arguments. So `row = a + i*n; row[j]` becomes `a[i*n + j]`, and the
//! assignments that nothing reads any more are removed at the end.

mod address;
mod branch;
mod call;
mod counted;
mod counter;
mod expr;
mod finals;
mod finish;
mod header;
mod hoist;
mod library;
mod members;
mod memory;
mod number;
mod pointers;
mod rare;
mod record;
mod rotation;
mod rows;
mod shapes;
mod stmt;

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use lxopt_ir::{Block, Expr, Function, Scalar, Span, Stmt, VarId};

use crate::ast::{self, CVar, Storage};
use crate::host::Host;
use crate::region::{Argument, Region};
use crate::text::contains;
use address::Address;
use hoist::Control;
pub(crate) use library::{FREXP_HELPERS, always_calls_out};
use number::{Need, Number};

/// How many C statements a region may have, with each call inlined.
const MOST_STATEMENTS: usize = 4000;

/// Why some statements stay as they are.
#[derive(Clone)]
pub(crate) struct Declined {
    pub(crate) span: Span,
    pub(crate) reason: String,
    /// What the user could do about it.
    pub(crate) advice: Option<&'static str>,
}

pub(crate) enum Stop {
    Declined(Declined),
    /// A `#pragma lxopt` is wrong.
    Error(lxopt_ir::Diagnostic),
    /// This memory was taken for invariant, and is written after all.
    Written(String),
    /// There is a rare branch, so no iteration but the first is certain to run.
    MayLeave,
}

type Lowered<T> = Result<T, Stop>;

#[derive(Clone, PartialEq)]
enum Value {
    Number(Number),
    Pointer(Address),
    /// The members of a struct.
    Record(Vec<Number>),
    Nothing,
}

impl Value {
    /// A pointer or an integer like this one, at another position.
    fn moved(&self, position: Expr) -> Self {
        match self.clone() {
            Self::Number(number) => {
                Self::Number(Number::from_index(position, number.ty, !number::wraps(number.ty)))
            }
            Self::Pointer(mut address) => {
                address.position().into_iter().for_each(|own| own.clone_from(&position));
                Self::Pointer(address)
            }
            other => other,
        }
    }
}

/// What crosses the border of the region.
#[derive(Clone, Default)]
struct Border {
    arguments: IndexMap<VarId, Argument>,
    /// The scalar arguments, by their C text.
    scalars: HashMap<String, VarId>,
    /// The array arguments by their keys, each with one of its elements.
    arrays: IndexMap<String, (VarId, Address)>,
    /// The places that are loaded once before the region, by their C text.
    watched: IndexMap<String, Address>,
    /// The keys of the arrays that are written.
    written: HashSet<String>,
    /// C tests under which the arguments are safe to evaluate, each safe if those before it hold.
    preconditions: IndexSet<String>,
    /// The C text of the objects that those tests show to exist.
    reached: HashSet<String>,
    /// For each array in rows of structs, the C tests of their layout; `$` stands for the prefix.
    layouts: HashMap<String, IndexSet<String>>,
    /// The first branch that is left to the original text.
    rare: Option<Span>,
    /// The pointers that the region leaves rotated, and by how many turns.
    rotated: Option<(rotation::Rotation, Expr)>,
    /// The functions of sibling files that are inlined, each with the statement that first does so.
    loans: IndexMap<ast::Loan, Span>,
    /// The first call of a function that reads memory, and its name.
    reader: Option<(Span, String)>,
}

/// What a `break` leaves.
#[derive(Clone, Copy)]
enum Breakable {
    /// With the flag that it sets.
    Loop(Option<VarId>),
    Switch,
}

struct Lowering<'a> {
    host: Host<'a>,
    /// The text of the region.
    span: Span,
    /// The keys of the arrays from which nothing may be hoisted.
    resident: &'a HashSet<String>,
    /// Whether it is known to have a rare branch.
    may_leave: bool,
    function: Function,
    /// The block being written.
    out: Block,
    /// The innermost statement of the region that is being translated.
    here: Span,
    /// The inlined calls around it.
    calls: Vec<&'a ast::Function>,
    inlined: IndexSet<&'a str>,
    externs: IndexMap<String, lxopt_ir::Extern>,
    control: Vec<Control>,
    /// What the guard is to test on the way here.
    needs: Vec<Need>,
    /// The length of the rows of each local array that has several.
    row_lengths: HashMap<VarId, Expr>,
    /// The loops and switches around it in its own function.
    breaks: Vec<Breakable>,
    /// The C variables that are iterators here.
    counters: Vec<CVar>,
    /// The counter whose `++` or `--` the loop itself accounts for.
    stepped: Option<CVar>,
    /// The variables that live in the IR function; a pointer has no IR variable. A struct has one
    /// for each member, numbered from this one on.
    locals: IndexMap<CVar, Option<VarId>>,
    known: IndexMap<CVar, Value>,
    /// For each pointer that a loop around moves unevenly, the local that holds its position.
    cursors: IndexMap<CVar, VarId>,
    border: Border,
    /// The `#pragma lxopt` lines that hold IR text, which is parsed once all names are settled.
    deferred: Vec<crate::pragma::Deferred>,
    warnings: Vec<lxopt_ir::Diagnostic>,
    statements: usize,
}

/// Translates `run`, whose text with its pragmas is `span`.
pub(crate) fn region(host: Host, run: &[&ast::Stmt], span: Span) -> Result<Region, Stop> {
    let (mut resident, mut may_leave) = (HashSet::new(), false);
    loop {
        let lowering = Lowering {
            host,
            span,
            resident: &resident,
            may_leave,
            function: Function { span: run[0].span, ..Function::default() },
            out: Vec::new(),
            here: Span { start: 0, end: 0 },
            calls: Vec::new(),
            inlined: IndexSet::new(),
            externs: IndexMap::new(),
            control: Vec::new(),
            needs: Vec::new(),
            row_lengths: HashMap::new(),
            breaks: Vec::new(),
            counters: Vec::new(),
            stepped: None,
            locals: IndexMap::new(),
            known: IndexMap::new(),
            cursors: IndexMap::new(),
            border: Border::default(),
            deferred: Vec::new(),
            warnings: Vec::new(),
            statements: 0,
        };
        match lowering.translate(run) {
            Err(Stop::Written(key)) => drop(resident.insert(key)),
            Err(Stop::MayLeave) => may_leave = true,
            result => return result,
        }
    }
}

impl<'a> Lowering<'a> {
    fn variable(&self, var: CVar) -> &'a ast::Variable {
        &self.host.unit.variables[var]
    }

    /// The C function whose text is being translated.
    fn source(&self) -> &'a ast::Function {
        self.calls.last().copied().unwrap_or(self.host.function)
    }

    /// Whether a variable of the host can be reached by its name alone.
    fn is_private(&self, var: CVar) -> bool {
        self.variable(var).storage != Storage::Static && !self.host.function.flow.escapes(var)
    }

    /// Whether a pointer to a variable of the host or of an inlined function may exist.
    fn escapes(&self, var: CVar) -> bool {
        self.calls.iter().chain([&self.host.function]).any(|function| function.flow.escapes(var))
    }

    fn is_pure(&self, expr: &Expr) -> bool {
        number::is_pure(expr, &self.function)
    }

    fn decline<T>(&self, span: Span, reason: impl Into<String>) -> Lowered<T> {
        let is_here =
            self.calls.is_empty() && contains(self.span, span) || self.here == Span::default();
        let reason = match self.calls.last() {
            Some(callee) => {
                format!("in '{}', {}", self.variable(callee.result).name, reason.into())
            }
            None => reason.into(),
        };
        Err(Stop::Declined(Declined {
            span: if is_here { span } else { self.here },
            reason,
            advice: None,
        }))
    }

    fn unmodelled<T>(&self, span: Span, what: impl std::fmt::Display) -> Lowered<T> {
        self.decline(span, format!("{what} is not modelled"))
    }

    /// Has the guard test `needs` for the iterations that get here.
    fn commit(&mut self, needs: Vec<Need>) {
        for need in needs.into_iter().filter(|need| need.truth() != Some(true)) {
            let requirement =
                lxopt_guard::require(need.value.clone(), need.least, need.most, self.here);
            if !self.out.iter().any(|earlier| earlier.kind == requirement.kind) {
                self.out.push(requirement);
                self.needs.push(need);
            }
        }
    }

    /// A new local that holds the value which `expr` has now.
    fn temporary(&mut self, name: &str, expr: Expr) -> VarId {
        let var = self.function.new_local(name, self.function.type_of(&expr), None);
        self.out.push(Stmt::define(var, expr, self.here));
        var
    }

    fn uninitialized(&mut self, name: &str, ty: Scalar) -> VarId {
        let var = self.function.new_local(name, ty, None);
        self.out.push(Stmt::declare_uninit(var, None, self.here));
        var
    }

    fn assign(&mut self, var: VarId, value: Expr) {
        self.out.push(Stmt::assign(lxopt_ir::Access::new(var, Vec::new()), value, self.here));
    }

    /// Runs `translate` under `control`, and returns the statements that it wrote.
    fn nested<T>(
        &mut self,
        control: Control,
        translate: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<(Block, T)> {
        let (outer, needs) = (std::mem::take(&mut self.out), self.needs.len());
        self.control.push(control);
        let result = translate(self);
        self.needs.truncate(needs);
        self.control.pop();
        let inner = std::mem::replace(&mut self.out, outer);
        Ok((inner, result?))
    }
}
