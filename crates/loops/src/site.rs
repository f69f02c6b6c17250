//! Finds the loops that a pass is aimed at, and reports why one was left alone.

use std::cell::OnceCell;
use std::collections::VecDeque;

use lxopt_ir::{Block, Diagnostic, Function, Loop, Stmt, VarId, attr};
use lxopt_pass::{Context, OptionKind, OptionSpec, Outcome, PassResult};
use lxopt_poly::Scope;
use lxopt_sets::GaveUp;

/// The option that aims a pass.
pub const LOOP: OptionSpec = OptionSpec {
    name: "loop",
    kind: OptionKind::Text,
    default: "",
    help: "the label or the iterator of the loops to change",
};

/// Which loops a pass changes.
pub struct Aim<'a> {
    /// What it does, to follow "cannot".
    pub verb: &'a str,
    /// The label or the iterator that the user gave.
    pub name: Option<&'a str>,
    /// What it does if the user gave none.
    pub unnamed: Unnamed,
}

/// What a pass does when no loop is named.
#[derive(Clone, Copy, PartialEq)]
pub enum Unnamed {
    /// It changes the outermost loops that suit it, and a dependence in the way is an error.
    Insist,
    /// It changes the outermost loops that it can.
    Try,
    /// It changes the innermost loops.
    Innermost,
}

/// Why a loop stays as it is.
pub enum Refusal {
    /// The new order would break this dependence.
    Forbidden(Diagnostic),
    /// The pass does not apply, for this reason.
    Unsuited(String),
}

impl From<GaveUp> for Refusal {
    fn from(reason: GaveUp) -> Self {
        Self::Unsuited(reason.to_string())
    }
}

impl From<String> for Refusal {
    fn from(reason: String) -> Self {
        Self::Unsuited(reason)
    }
}

impl From<&str> for Refusal {
    fn from(reason: &str) -> Self {
        Self::Unsuited(reason.into())
    }
}

/// A loop in its surroundings.
pub struct Site<'a> {
    /// Its function, without the body.
    pub function: &'a mut Function,
    /// What is known around it.
    pub scope: &'a Scope,
    /// The settings, and the way to the user.
    pub context: &'a Context,
    /// The loop as a statement.
    pub stmt: &'a Stmt,
    /// The loop.
    pub counted: &'a Loop,
    /// The rest of its block, from which a pass may take statements.
    pub following: &'a mut VecDeque<Stmt>,
    pub(crate) around: &'a [Outer],
}

/// A loop around a site, as it was before the pass.
pub(crate) struct Outer {
    pub stmt: Stmt,
    pub scope: Scope,
    pub loops_in_parallel: OnceCell<Vec<VarId>>,
}

impl Site<'_> {
    /// The name of the loop's iterator.
    pub fn name(&self) -> &str {
        self.function.name_of(self.counted.var)
    }

    /// Says what was done to the loop.
    pub fn remark(&self, message: impl std::fmt::Display) {
        self.context.remark(self.stmt.span, format!("'{}' {message}", self.name()));
    }
}

/// Whether `stmt` is a loop with this label or iterator. With no name, any loop is.
pub fn is_called(stmt: &Stmt, name: Option<&str>, function: &Function) -> bool {
    stmt.as_loop().is_some_and(|counted| {
        name.is_none_or(|name| {
            stmt.label.as_deref() == Some(name) || function.name_of(counted.var) == name
        })
    })
}

/// Replaces each loop that is aimed at by what `change` makes of it. Where that is `None`, the search goes on inside.
///
/// A refusal is an error if the loop was named, and otherwise a remark.
pub fn rewrite_loops(
    function: &mut Function,
    context: &Context,
    aim: Aim,
    change: impl FnMut(&mut Site) -> Result<Option<Block>, Refusal>,
) -> PassResult {
    let (mut scope, body) = (Scope::of(function), std::mem::take(&mut function.body));
    let mut search = Search {
        function,
        context,
        aim,
        change,
        around: Vec::new(),
        is_found: false,
        is_changed: false,
    };
    search.function.body = search.block(body, &mut scope)?;
    if let (Some(name), false) = (search.aim.name, search.is_found) {
        let message = format!(
            "'@{}' has no loop called '{name}' to {}",
            search.function.name, search.aim.verb
        );
        context.emit(Diagnostic::warning(search.function.span, message));
    }
    Ok(Outcome::changed_if(search.is_changed))
}

struct Search<'a, F> {
    function: &'a mut Function,
    context: &'a Context,
    aim: Aim<'a>,
    change: F,
    around: Vec<Outer>,
    is_found: bool,
    is_changed: bool,
}

impl<F: FnMut(&mut Site) -> Result<Option<Block>, Refusal>> Search<'_, F> {
    fn block(&mut self, block: Block, scope: &mut Scope) -> Result<Block, Diagnostic> {
        let (mut following, mut result) = (VecDeque::from(block), Vec::new());
        while let Some(mut stmt) = following.pop_front() {
            let first = result.len();
            let known = self.function.vars.len();
            if let Some(replacement) = self.visit(&stmt, &mut following, scope)? {
                result.extend(replacement);
                self.is_changed = true;
            } else {
                self.function.vars.truncate(known);
                let is_open = !stmt.attrs.has(attr::KEEP) && !stmt.attrs.has(attr::PLAN);
                let outer = self.around.len();
                self.around.extend(stmt.as_loop().map(|_| Outer {
                    stmt: stmt.clone(),
                    scope: scope.clone(),
                    loops_in_parallel: OnceCell::new(),
                }));
                for arm in (0..stmt.kind.blocks().len()).filter(|_| is_open) {
                    let inner = std::mem::take(stmt.kind.blocks_mut()[arm]);
                    *stmt.kind.blocks_mut()[arm] =
                        scope.within(&stmt, arm, |scope| self.block(inner, scope))?;
                }
                self.around.truncate(outer);
                result.push(stmt);
            }
            result[first..].iter().for_each(|stmt| scope.pass(stmt, self.function));
        }
        Ok(result)
    }

    fn visit(
        &mut self,
        stmt: &Stmt,
        following: &mut VecDeque<Stmt>,
        scope: &Scope,
    ) -> Result<Option<Block>, Diagnostic> {
        let Some(counted) = stmt.as_loop().filter(|counted| self.is_aimed_at(stmt, counted)) else {
            return Ok(None);
        };
        self.is_found = true;
        let mut site = Site {
            function: self.function,
            scope,
            context: self.context,
            stmt,
            counted,
            following,
            around: &self.around,
        };
        let refusal = match obstacle(stmt)
            .map_or_else(|| (self.change)(&mut site), |reason| Err(reason.into()))
        {
            Ok(replacement) => return Ok(replacement),
            Err(refusal) => refusal,
        };
        let (mut said, is_error) = match refusal {
            Refusal::Forbidden(error) => (error, self.aim.unnamed == Unnamed::Insist),
            Refusal::Unsuited(reason) => (Diagnostic::error(stmt.span, reason), false),
        };
        said.message = format!("cannot {} '{}': {}", self.aim.verb, site.name(), said.message);
        said.span = stmt.span;
        if is_error || self.aim.name.is_some() {
            return Err(said);
        }
        self.context.remark(said.span, said.message);
        Ok(None)
    }

    fn is_aimed_at(&self, stmt: &Stmt, counted: &Loop) -> bool {
        let is_innermost = || counted.is_innermost();
        match self.aim.name {
            None => {
                !stmt.attrs.has(attr::KEEP)
                    && !stmt.any(&Stmt::synchronizes)
                    && (self.aim.unnamed != Unnamed::Innermost || is_innermost())
            }
            name => is_called(stmt, name, self.function),
        }
    }
}

/// Why no pass may change a loop.
pub(crate) fn obstacle(stmt: &Stmt) -> Option<&'static str> {
    if stmt.attrs.has(attr::KEEP) {
        Some("it is marked '#[keep]'")
    } else if stmt.any(&|own| own.attrs.has(attr::SCHEDULE)) {
        Some("its plan must first be turned into loops by --hnf-codegen")
    } else {
        stmt.any(&Stmt::synchronizes).then_some("it synchronizes threads")
    }
}
