//! Records the sizes that a `sizeof` rests on, since other macros may give its operand another.

use clang_sys::*;

use super::api::Cursor;
use super::import::Importer;
use crate::ast::Claim;

impl<'a> Importer<'a> {
    /// Records the size of each type and each place that `operand` of `user` names.
    pub(super) fn note_sizes(&mut self, operand: Cursor<'a>, user: Cursor<'a>) {
        self.note_typedef(operand, user);
        match (spelled(operand), operand.ty().bytes()) {
            (Some((text, root)), Some(bytes)) if !root.is_in_system_header() => {
                self.note_as(format!("sizeof({text})"), user, root, Claim::Value(bytes));
            }
            (Some(_), _) => {}
            (None, _) => operand.children().into_iter().for_each(|own| self.note_sizes(own, user)),
        }
    }
}

/// C text with the type of a place or of a type's name, and the one declaration that the text needs.
fn spelled(cursor: Cursor) -> Option<(String, Cursor)> {
    let is_name = |text: &String| !text.contains('(');
    match (cursor.kind(), &cursor.children()[..]) {
        (CXCursor_DeclRefExpr | CXCursor_TypeRef, _) => {
            let named = cursor.referenced().filter(|own| own.kind() != CXCursor_FunctionDecl)?;
            Some((Some(cursor.spelling()).filter(is_name)?, named))
        }
        (CXCursor_ParenExpr | CXCursor_UnexposedExpr, &[inner]) => {
            spelled(inner).filter(|_| cursor.ty().bytes() == inner.ty().bytes())
        }
        (CXCursor_UnaryOperator, &[base]) if cursor.unary_operator() == CXUnaryOperator_Deref => {
            first_element(base)
        }
        (CXCursor_ArraySubscriptExpr, &[base, _]) => first_element(base),
        (CXCursor_MemberRefExpr, &[base]) => {
            let (field, name) = (cursor.referenced()?, cursor.spelling());
            let record = field.parent().filter(|_| !field.is_bit_field())?;
            match Some(record.ty().spelling()).filter(is_name) {
                Some(ty) => Some((format!("(({ty} *)0)->{name}"), record)),
                None if base.ty().canonical().kind() == CXType_Pointer => {
                    first_element(base).map(|(text, root)| (format!("{text}.{name}"), root))
                }
                None => spelled(base).map(|(text, root)| (format!("{text}.{name}"), root)),
            }
        }
        _ => None,
    }
}

/// The same for the first element of an array, or for what a pointer points to.
fn first_element(mut base: Cursor) -> Option<(String, Cursor)> {
    while let (CXCursor_UnexposedExpr | CXCursor_ParenExpr, &[inner]) =
        (base.kind(), &base.children()[..])
    {
        base = inner;
    }
    let has_elements = matches!(
        base.ty().canonical().kind(),
        CXType_Pointer | CXType_ConstantArray | CXType_IncompleteArray | CXType_VariableArray
    );
    spelled(base).filter(|_| has_elements).map(|(text, root)| (format!("{text}[0]"), root))
}
