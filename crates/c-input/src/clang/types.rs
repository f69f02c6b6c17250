//! C's types, reduced to what the IR can hold.

use std::rc::Rc;

use clang_sys::*;
use lxopt_ir::Scalar;

use super::api::{ClangType, Cursor};
use crate::ast::{Field, Type};

/// A larger struct is not taken apart into its members.
const LARGEST_VALUE: i64 = 64;

pub(super) fn import(ty: ClangType) -> Type {
    let ty = ty.canonical();
    let other = || Type::Other(ty.spelling().into());
    let sized = |scalars: [Scalar; 4]| {
        scalars
            .into_iter()
            .find(|scalar| Some(scalar.bytes() as i64) == ty.bytes())
            .map_or_else(other, Type::Number)
    };
    match ty.kind() {
        _ if ty.is_volatile() => other(),
        CXType_Bool => Type::Number(Scalar::Bool),
        CXType_Char_S | CXType_SChar | CXType_Short | CXType_Int | CXType_Long
        | CXType_LongLong => sized([Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64]),
        CXType_Char_U | CXType_UChar | CXType_UShort | CXType_UInt | CXType_ULong
        | CXType_ULongLong => sized([Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64]),
        CXType_Float => Type::Number(Scalar::F32),
        CXType_Double => Type::Number(Scalar::F64),
        CXType_Enum => import(ty.underlying()),
        CXType_Void => Type::Void,
        CXType_Pointer => Type::Pointer(Rc::new(import(ty.pointee()))),
        CXType_ConstantArray => Type::Array(Rc::new(import(ty.element())), Some(ty.length())),
        CXType_VariableArray | CXType_IncompleteArray => {
            Type::Array(Rc::new(import(ty.element())), None)
        }
        CXType_Record => ty.bytes().map_or_else(other, |bytes| {
            Type::Record(
                ty.spelling().replace("const ", "").into(),
                bytes,
                numbers(ty, bytes).unwrap_or_default(),
            )
        }),
        _ => other(),
    }
}

/// A member of a struct, unless it is a bit-field or has no name.
pub(super) fn field(member: Cursor) -> Option<Field> {
    let (name, offset) = (member.spelling(), member.field_offset());
    let is_plain = member.kind() == CXCursor_FieldDecl && !member.is_bit_field();
    (is_plain && !name.is_empty()).then(|| Field { name: name.into(), offset })
}

/// The members of a small struct that has nothing but numbers.
fn numbers(record: ClangType, bytes: i64) -> Option<Rc<[(Field, Scalar)]>> {
    let declaration = Some(record.declaration())
        .filter(|own| own.kind() == CXCursor_StructDecl && bytes <= LARGEST_VALUE)?;
    let number = |member: Cursor| {
        let field = field(member)?;
        let is_simple =
            ![CXType_Pointer, CXType_ConstantArray, CXType_IncompleteArray, CXType_Record]
                .contains(&member.ty().canonical().kind());
        Some((field, is_simple.then(|| import(member.ty()))?.scalar()?))
    };
    declaration.children().into_iter().map(number).collect()
}

/// libclang gives an array parameter the type that was written, with its `restrict` only in the spelling.
pub(super) fn is_restrict(ty: ClangType) -> bool {
    let spelling = ty.spelling();
    let in_brackets = spelling.split_once('[').map(|(_, rest)| rest.split([' ', ']']).take(3));
    let is_array = matches!(import(ty), Type::Array(..));
    ty.canonical().is_restrict() && !is_array
        || is_array
            && in_brackets.is_some_and(|mut words| {
                words.any(|word| matches!(word, "restrict" | "__restrict"))
            })
}
