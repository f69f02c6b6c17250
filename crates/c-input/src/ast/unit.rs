//! The functions and variables of a file, and who calls whom.

use std::collections::HashSet;

use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};
use lxopt_ir::{Scalar, Span};

use super::{Expr, ExprKind, Stmt, Type};
use crate::flow::Flow;

index_vec::define_index_type! {
    /// A variable of the C file.
    pub(crate) struct CVar = u32;
}

/// A function with more statements is not inlined.
pub(crate) const LARGEST_CALLEE: usize = 60;

pub(crate) type Variables = IndexVec<CVar, Variable>;

#[derive(Default)]
pub(crate) struct Unit {
    pub(crate) variables: Variables,
    pub(crate) functions: IndexMap<String, Function>,
    /// Where each declaration at file scope ends.
    pub(crate) declaration_ends: Vec<usize>,
    pub(crate) pure_functions: IndexMap<String, PureFunction>,
    /// The stamp of each of its own functions that has one, with the names of [`Unit::with_callees`].
    pub(crate) stamps: Vec<(String, Vec<String>)>,
}

/// A function whose result depends on its arguments and at most on memory, and which has no other effect.
pub(crate) struct PureFunction {
    /// The offset of its first declaration, or 0 in a header.
    pub(crate) declared: usize,
    pub(crate) reads_memory: bool,
}

#[derive(Clone, Copy, Default, Hash, PartialEq, Eq)]
pub(crate) enum Storage {
    Param,
    #[default]
    Local,
    Static,
}

#[derive(Default)]
pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) ty: Type,
    /// For a parameter that is written as an array, its first extent.
    pub(crate) hinted_extent: Option<Option<i64>>,
    pub(crate) storage: Storage,
    pub(crate) span: Span,
    pub(crate) is_restrict: bool,
    pub(crate) is_const: bool,
    pub(crate) is_register: bool,
    pub(crate) is_initialized: bool,
    /// Its initializer, if that is an integer constant.
    pub(crate) first_value: Option<i64>,
    pub(crate) has_attributes: bool,
    /// The extents that its declarator spells, outermost first.
    pub(crate) sizes: Vec<Expr>,
}

pub(crate) struct Function {
    pub(crate) name: String,
    /// Its text, if that is in the main file.
    pub(crate) span: Option<Span>,
    pub(crate) linkage: Linkage,
    /// Whether it has attributes, which may give it another instruction set than the file's.
    pub(crate) has_attributes: bool,
    /// Whether the linker may pick another definition.
    pub(crate) is_replaceable: bool,
    /// Whether it is small, and means the same in another file.
    pub(crate) is_portable: bool,
    pub(crate) loan: Option<Loan>,
    /// A variable that stands for its result, and has its name as C spells it.
    pub(crate) result: CVar,
    pub(crate) params: Vec<CVar>,
    /// Its parameters too.
    pub(crate) locals: Vec<CVar>,
    pub(crate) body: Stmt,
    pub(crate) statements: usize,
    /// Whether control may flow in ways that its statements do not show.
    pub(crate) is_irregular: bool,
    /// Names in its text that the compiler did not see, and might under other macros.
    pub(crate) unseen: HashSet<String>,
    /// Its tokens, if it is small enough to inline.
    pub(crate) words: Vec<String>,
    pub(crate) facts: Vec<Fact>,
    pub(crate) flow: Flow,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Linkage {
    Static,
    /// `inline` and not `static`: it may have no symbol, and may not call a static function.
    Inline,
    /// External, with attributes other than its visibility.
    Attributed,
    External,
}

/// The terms on which a function of a sibling file may be inlined. See [`crate::stamp`].
#[derive(Clone, Hash, PartialEq, Eq)]
pub(crate) struct Loan {
    pub(crate) function: String,
    pub(crate) stamp: String,
    /// The offset from which this file declares the function and its structs.
    pub(crate) since: usize,
}

/// What a name meant where it was replaced by its meaning.
pub(crate) struct Fact {
    pub(crate) span: Span,
    pub(crate) name: String,
    pub(crate) claim: Claim,
    /// Its declaration, if that is in the main file.
    pub(crate) declared: Option<Span>,
    /// Whether a function declares it.
    pub(crate) is_local: bool,
}

pub(crate) enum Claim {
    Type(Scalar),
    Value(i64),
}

impl Unit {
    /// A function, and the portable ones that it calls.
    pub(crate) fn with_callees<'a>(&'a self, function: &'a Function) -> Vec<&'a Function> {
        let called = self.called_from([function]);
        let callees = called.iter().filter_map(|name| self.functions.get(name));
        std::iter::once(function).chain(callees.filter(|callee| callee.is_portable)).collect()
    }

    /// The names that some functions call, themselves or through small ones.
    pub(crate) fn called_from<'a>(
        &self,
        callers: impl IntoIterator<Item = &'a Function>,
    ) -> IndexSet<String> {
        self.called_by(callers.into_iter().map(|caller| &caller.body))
    }

    /// The same for all loops.
    pub(crate) fn called_in_loops(&self) -> IndexSet<String> {
        let mut loops = Vec::new();
        for function in self.functions.values() {
            function.body.walk(&mut |stmt| loops.extend(stmt.is_loop().then_some(stmt)));
        }
        self.called_by(loops)
    }

    fn called_by<'a>(&self, stmts: impl IntoIterator<Item = &'a Stmt>) -> IndexSet<String> {
        let add = |names: &mut IndexSet<String>, stmt: &Stmt| {
            stmt.walk_exprs(&mut |node| {
                if let ExprKind::Call(name, _) = &node.kind {
                    names.insert(name.clone());
                }
            });
        };
        let (mut names, mut next) = (IndexSet::new(), 0);
        stmts.into_iter().for_each(|stmt| add(&mut names, stmt));
        while let Some(name) = names.get_index(next) {
            let callee =
                self.functions.get(name).filter(|callee| callee.statements <= LARGEST_CALLEE);
            callee.into_iter().for_each(|callee| add(&mut names, &callee.body));
            next += 1;
        }
        names
    }
}
