//! Copies the functions of the main file, and the small ones that they call, out of libclang.

use std::collections::{HashMap, HashSet};

use clang_sys::*;
use indexmap::IndexMap;
use lxopt_ir::Span;

use super::api::{Constant, Cursor};
use super::types;
use crate::ast::{
    CVar, Claim, Fact, Function, LARGEST_CALLEE, Linkage, Storage, Type, Unit, Variable,
};
use crate::text::Text;

pub(super) struct Importer<'a> {
    pub(super) text: &'a Text<'a>,
    pub(super) unit: Unit,
    variables: HashMap<Cursor<'a>, CVar>,
    /// The functions to import; calls add to them.
    pub(super) wanted: IndexMap<String, Cursor<'a>>,
    pub(super) current: Current,
    /// The file's path, if it is not the one being optimized but only lends it functions.
    pub(super) library: Option<&'a str>,
}

/// What is gathered within one function.
#[derive(Default)]
pub(super) struct Current {
    pub(super) statements: usize,
    pub(super) depth: usize,
    pub(super) is_irregular: bool,
    pub(super) facts: Vec<Fact>,
    pub(super) locals: Vec<CVar>,
    /// The offsets of the names that the compiler saw as variables.
    pub(super) seen: HashSet<usize>,
}

/// The functions that a file itself defines.
pub(super) fn definitions<'a>(top: &[Cursor<'a>]) -> impl Iterator<Item = (String, Cursor<'a>)> {
    let is_defined_here = |cursor: &&Cursor| {
        cursor.kind() == CXCursor_FunctionDecl
            && cursor.span().is_some()
            && cursor.definition() == Some(**cursor)
    };
    top.iter().filter(is_defined_here).map(|cursor| (cursor.spelling(), *cursor))
}

pub(super) fn unit<'a>(top: &[Cursor<'a>], text: &'a Text<'a>) -> Unit {
    let mut importer = Importer::new(Unit::default(), text, definitions(top).collect(), None);
    importer.unit.declaration_ends = top
        .iter()
        .filter(|cursor| !cursor.is_preprocessing())
        .map(|cursor| importer.span(*cursor).end)
        .collect();
    importer.finish()
}

fn linkage(function: Cursor) -> Linkage {
    let is_special = |own: &Cursor| own.is_attribute() && own.kind() != CXCursor_VisibilityAttr;
    match function.has_external_linkage() {
        false => Linkage::Static,
        true if function.is_inline() => Linkage::Inline,
        true if function.children().iter().any(is_special) => Linkage::Attributed,
        true => Linkage::External,
    }
}

impl<'a> Importer<'a> {
    pub(super) fn new(
        unit: Unit,
        text: &'a Text<'a>,
        wanted: IndexMap<String, Cursor<'a>>,
        library: Option<&'a str>,
    ) -> Self {
        Self { text, unit, variables: HashMap::new(), wanted, current: Current::default(), library }
    }

    pub(super) fn finish(mut self) -> Unit {
        let mut next = 0;
        while let Some((name, &cursor)) = self.wanted.get_index(next) {
            self.function(name.clone(), cursor);
            next += 1;
        }
        self.unit
    }

    fn function(&mut self, name: String, cursor: Cursor<'a>) {
        let Some(body) =
            cursor.children().into_iter().rfind(|child| child.kind() == CXCursor_CompoundStmt)
        else {
            return;
        };
        let params = cursor.parameters().into_iter().map(|param| self.declare(param)).collect();
        let body = self.stmt(body);
        let current = std::mem::take(&mut self.current);
        let span = cursor.span().map(|_| self.span(cursor));
        let names = self.text.names(body.span).filter(|(offset, _)| !current.seen.contains(offset));
        let words = match span {
            _ if current.statements > LARGEST_CALLEE => Vec::new(),
            Some(span) => self.text.words(span).into_iter().map(str::to_owned).collect(),
            None => cursor.tokens().into_iter().map(|token| token.text).collect(),
        };
        let result = Variable {
            name: cursor.spelling(),
            ty: types::import(cursor.result_type()),
            ..Variable::default()
        };
        let mut function = Function {
            name,
            span,
            linkage: linkage(cursor),
            is_replaceable: cursor.has_external_linkage()
                && cursor.children().iter().any(|child| child.kind() == CXCursor_UnexposedAttr),
            has_attributes: cursor.children().iter().any(|child| child.is_attribute()),
            is_portable: false,
            loan: None,
            result: self.unit.variables.push(result),
            params,
            unseen: names.map(|(_, name)| name.to_owned()).collect(),
            body,
            locals: current.locals,
            statements: current.statements,
            is_irregular: current.is_irregular,
            words,
            facts: current.facts,
            flow: Default::default(),
        };
        function.flow = crate::flow::Flow::of(&function, &self.unit.variables);
        function.is_portable = self.is_portable(&function);
        self.unit.functions.insert(function.name.clone(), function);
    }

    fn is_portable(&self, function: &Function) -> bool {
        let mut names_static = false;
        function.body.walk_exprs(&mut |node| {
            names_static |= node
                .as_var()
                .is_some_and(|var| self.unit.variables[var].storage == Storage::Static);
        });
        function.statements <= LARGEST_CALLEE
            && !(names_static || function.is_irregular || function.is_replaceable)
            && crate::pragma::check_inlinable(self.text, function).is_ok()
    }

    /// The whole text of a node, or nothing if it is in a header.
    pub(super) fn span(&self, cursor: Cursor) -> Span {
        cursor.span().map_or(Span::default(), |span| self.text.with_whole_expansions(span))
    }

    /// Meets the declaration of a parameter or a local.
    pub(super) fn declare(&mut self, declaration: Cursor<'a>) -> CVar {
        let var = self.variable(declaration);
        self.current.locals.push(var);
        self.current.seen.extend(declaration.name_offset());
        let children = declaration.children();
        children.iter().for_each(|child| self.note_typedef(*child, declaration));
        let mut sizes: Vec<_> = children.iter().filter(|child| child.is_expression()).collect();
        sizes.truncate(sizes.len().saturating_sub(declaration.initializer().is_some().into()));
        let sizes = sizes.into_iter().rev().map(|size| self.expr(*size)).collect();
        let variable = &mut self.unit.variables[var];
        variable.sizes = sizes;
        variable.has_attributes = children.iter().any(|child| child.is_attribute());
        var
    }

    pub(super) fn variable(&mut self, declaration: Cursor<'a>) -> CVar {
        if let Some(&known) = self.variables.get(&declaration.canonical()) {
            return known;
        }
        let storage = match declaration.kind() {
            CXCursor_ParmDecl => Storage::Param,
            _ if declaration.has_static_storage() => Storage::Static,
            _ => Storage::Local,
        };
        let (ty, hinted_extent) = match types::import(declaration.ty()) {
            Type::Array(element, length) if storage == Storage::Param => {
                (Type::Pointer(element), Some(length))
            }
            ty => (ty, None),
        };
        let is_integer = ty.scalar().is_some_and(lxopt_ir::Scalar::is_integer);
        let first_value =
            match declaration.initializer().filter(|_| is_integer).and_then(Cursor::evaluate) {
                Some(Constant::Int(value)) => Some(value),
                _ => None,
            };
        let var = self.unit.variables.push(Variable {
            name: declaration.spelling(),
            ty,
            hinted_extent,
            storage,
            span: self.span(declaration),
            is_restrict: types::is_restrict(declaration.ty()),
            is_const: declaration.ty().canonical().is_const(),
            is_register: declaration.is_register(),
            is_initialized: declaration.initializer().is_some(),
            first_value,
            has_attributes: false,
            sizes: Vec::new(),
        });
        self.variables.insert(declaration.canonical(), var);
        var
    }

    /// Records what a typedef stands for, if `child` of `user` names one.
    pub(super) fn note_typedef(&mut self, child: Cursor<'a>, user: Cursor<'a>) {
        if child.kind() == CXCursor_TypeRef
            && let Some(typedef) =
                child.referenced().filter(|named| named.kind() == CXCursor_TypedefDecl)
            && !typedef.is_in_system_header()
            && let Type::Number(scalar) = types::import(child.ty())
        {
            self.note(user, typedef, Claim::Type(scalar));
        }
    }

    /// Records what `user` takes the name of `declaration` to mean.
    pub(super) fn note(&mut self, user: Cursor, declaration: Cursor, claim: Claim) {
        self.note_as(declaration.spelling(), user, declaration, claim);
    }

    /// The same for any C text that needs just `declaration`.
    pub(super) fn note_as(
        &mut self,
        name: String,
        user: Cursor,
        declaration: Cursor,
        claim: Claim,
    ) {
        let mut scopes =
            std::iter::successors(declaration.parent(), |scope| scope.parent()).take(3);
        let is_local = scopes.any(|scope| scope.kind() == CXCursor_FunctionDecl);
        let span = self.span(user);
        self.current.facts.push(Fact { span, name, claim, declared: declaration.span(), is_local });
    }
}
