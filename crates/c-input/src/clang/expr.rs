//! Expressions.

use clang_sys::*;
use lxopt_ir::{BinaryOp, Scalar, Span, UnaryOp};

use super::api::{Constant, Cursor};
use super::import::Importer;
use super::types;
use crate::ast::{Claim, Expr, ExprKind, PureFunction, Type};

/// Deeper syntax is left to the compiler.
pub(super) const MOST_DEPTH: usize = 400;

/// The functions of `<math.h>` that the IR does not have, and that touch no memory but `errno`.
const CONST_FUNCTIONS: [&str; 13] = [
    "fdim",
    "ilogb",
    "ldexp",
    "llrint",
    "llround",
    "logb",
    "lrint",
    "lround",
    "nearbyint",
    "nextafter",
    "remainder",
    "scalbn",
    "tgamma",
];

impl<'a> Importer<'a> {
    pub(super) fn expr(&mut self, cursor: Cursor<'a>) -> Expr {
        let ty = types::import(cursor.ty());
        self.current.depth += 1;
        let kind = if self.current.depth > MOST_DEPTH {
            self.current.is_irregular = true;
            ExprKind::Other("an expression this deep", Vec::new())
        } else {
            self.expr_kind(cursor, &ty)
        };
        self.current.depth -= 1;
        Expr { kind, ty, span: self.span(cursor) }
    }

    fn boxed(&mut self, cursor: Cursor<'a>) -> Box<Expr> {
        Box::new(self.expr(cursor))
    }

    fn expr_kind(&mut self, cursor: Cursor<'a>, ty: &Type) -> ExprKind {
        let children = cursor.children();
        match (cursor.kind(), &children[..]) {
            (CXCursor_IntegerLiteral | CXCursor_FloatingLiteral | CXCursor_CharacterLiteral, _) => {
                constant(cursor, ty).unwrap_or_else(|| self.other("a literal of this type", cursor))
            }
            (CXCursor_UnaryExpr, _) => {
                // The operand is not evaluated, but its names are accounted for.
                let unevaluated = self.other("the size of a variable-length array", cursor);
                children.iter().for_each(|child| self.note_sizes(*child, cursor));
                constant(cursor, ty).unwrap_or(unevaluated)
            }
            (CXCursor_DeclRefExpr, _) => self.name(cursor, ty),
            (CXCursor_ParenExpr, &[inner]) => self.expr(inner).kind,
            (CXCursor_UnexposedExpr, &[inner])
                if inner.is_expression() && inner.span() == cursor.span() =>
            {
                self.conversion(cursor, inner, ty)
            }
            (CXCursor_CStyleCastExpr, _)
                if std::iter::successors(Some(ty), |ty| ty.target())
                    .any(|part| matches!(part, Type::Array(_, None))) =>
            {
                self.other("a cast to a pointer to a variable-length array", cursor)
            }
            (CXCursor_CStyleCastExpr, &[.., inner]) => {
                self.note_typedef(children[0], cursor);
                self.conversion(cursor, inner, ty)
            }
            (CXCursor_UnaryOperator, &[operand]) => self.unary(cursor, operand),
            (CXCursor_BinaryOperator | CXCursor_CompoundAssignOperator, &[left, right]) => {
                binary(&cursor.binary_operator(), self.boxed(left), self.boxed(right))
            }
            (CXCursor_ConditionalOperator, &[test, a, b]) => {
                ExprKind::Conditional(self.boxed(test), self.boxed(a), self.boxed(b))
            }
            (CXCursor_ArraySubscriptExpr, &[a, b]) => {
                let (a, b) = (self.boxed(a), self.boxed(b));
                if matches!(a.ty, Type::Number(_)) {
                    ExprKind::Index(b, a)
                } else {
                    ExprKind::Index(a, b)
                }
            }
            (CXCursor_MemberRefExpr, &[base]) => self.member(cursor, base),
            (CXCursor_CallExpr, &[callee, ref arguments @ ..]) => {
                self.call(cursor, callee, arguments, ty)
            }
            (CXCursor_InitListExpr, _) => {
                ExprKind::List(children.iter().map(|item| self.expr(*item)).collect())
            }
            (CXCursor_CompoundLiteralExpr, &[.., list]) if ty.fields().is_some() => {
                self.expr(list).kind
            }
            (CXCursor_StringLiteral, _) => ExprKind::Text,
            (CXCursor_StmtExpr, &[block]) => self
                .assertion(block)
                .unwrap_or_else(|| self.other("a statement expression", cursor)),
            _ => self.other("this kind of expression", cursor),
        }
    }

    /// Reads `({ if (test) ; else fail(); })`, which is how `assert` expands, as `test ? 0 : fail()`.
    fn assertion(&mut self, block: Cursor<'a>) -> Option<ExprKind> {
        let [branch] = block.children()[..] else { return None };
        let [test, then, otherwise] = branch.children()[..] else { return None };
        let is_assertion = branch.kind() == CXCursor_IfStmt
            && then.kind() == CXCursor_NullStmt
            && otherwise.is_expression();
        is_assertion.then(|| {
            let nothing = Box::new(zero(self.span(then)));
            ExprKind::Conditional(self.boxed(test), nothing, self.boxed(otherwise))
        })
    }

    /// Something that is not modelled, with the expressions in it.
    pub(super) fn other(&mut self, what: &'static str, cursor: Cursor<'a>) -> ExprKind {
        let jumps = [
            CXCursor_GotoStmt,
            CXCursor_IndirectGotoStmt,
            CXCursor_BreakStmt,
            CXCursor_ContinueStmt,
        ];
        self.current.is_irregular |=
            jumps.contains(&cursor.kind()) || cursor.kind() == CXCursor_LabelRef;
        ExprKind::Other(what, cursor.children().into_iter().map(|child| self.expr(child)).collect())
    }

    fn conversion(&mut self, cursor: Cursor<'a>, inner: Cursor<'a>, ty: &Type) -> ExprKind {
        let operand = self.boxed(inner);
        // `va_arg` looks like a conversion from a pointer to a record.
        let is_conversion = cursor.kind() == CXCursor_CStyleCastExpr
            || !inner.ty().canonical().spelling().contains("va_list");
        match is_conversion {
            true if operand.ty == *ty => operand.kind,
            true => ExprKind::Cast(operand),
            false => ExprKind::Other("a variable argument", vec![*operand]),
        }
    }

    fn name(&mut self, cursor: Cursor<'a>, ty: &Type) -> ExprKind {
        self.current.seen.extend(cursor.name_offset());
        let Some(named) = cursor.referenced() else { return self.other("this name", cursor) };
        let is_integer = matches!(ty, Type::Number(scalar) if scalar.is_integer());
        let is_constant = named.kind() == CXCursor_EnumConstantDecl
            || named.kind() == CXCursor_VarDecl && is_integer && named.ty().canonical().is_const();
        if let Some(ExprKind::Int(value)) = is_constant.then(|| constant(cursor, ty)).flatten() {
            self.note(cursor, named, Claim::Value(value));
            return ExprKind::Int(value);
        }
        match named.kind() {
            CXCursor_VarDecl | CXCursor_ParmDecl => ExprKind::Var(self.variable(named)),
            _ => self.other("a pointer to a function", cursor),
        }
    }

    fn unary(&mut self, cursor: Cursor<'a>, operand: Cursor<'a>) -> ExprKind {
        let operand = self.boxed(operand);
        let step = |op, is_postfix, target| ExprKind::Step { op, target, is_postfix };
        match cursor.unary_operator() {
            CXUnaryOperator_PostInc => step(BinaryOp::Add, true, operand),
            CXUnaryOperator_PostDec => step(BinaryOp::Sub, true, operand),
            CXUnaryOperator_PreInc => step(BinaryOp::Add, false, operand),
            CXUnaryOperator_PreDec => step(BinaryOp::Sub, false, operand),
            CXUnaryOperator_AddrOf => ExprKind::AddressOf(operand),
            CXUnaryOperator_Deref => {
                let subscript = Box::new(zero(operand.span));
                ExprKind::Index(operand, subscript)
            }
            CXUnaryOperator_Plus | CXUnaryOperator_Extension => ExprKind::Cast(operand),
            CXUnaryOperator_Minus => ExprKind::Unary(UnaryOp::Neg, operand),
            CXUnaryOperator_Not => ExprKind::Unary(UnaryOp::Complement, operand),
            CXUnaryOperator_LNot => ExprKind::Unary(UnaryOp::Not, operand),
            _ => ExprKind::Other("a part of a complex number", vec![*operand]),
        }
    }

    fn member(&mut self, cursor: Cursor<'a>, base: Cursor<'a>) -> ExprKind {
        self.current.seen.extend(cursor.name_offset());
        let mut base = self.boxed(base);
        if let Some(record) = base.ty.target().cloned() {
            let span = base.span;
            base = Box::new(Expr {
                kind: ExprKind::Index(base, Box::new(zero(span))),
                ty: record,
                span,
            });
        }
        let field = cursor.referenced();
        let record = field.and_then(Cursor::parent);
        let is_plain = |record: Cursor| {
            record.kind() == CXCursor_StructDecl
                && !record.children().iter().any(|child| child.kind() == CXCursor_PackedAttr)
                && types::import(record.ty()) == base.ty
        };
        if let Some(field) = field.filter(|_| record.is_some_and(is_plain)).and_then(types::field) {
            return ExprKind::Member(base, field);
        }
        let whole = Expr { ty: Type::Void, span: base.span, kind: ExprKind::AddressOf(base) };
        ExprKind::Other(
            "a bit-field, or a member of a union or of a packed or unnamed struct",
            vec![whole],
        )
    }

    fn call(
        &mut self,
        cursor: Cursor<'a>,
        callee: Cursor<'a>,
        arguments: &[Cursor<'a>],
        ty: &Type,
    ) -> ExprKind {
        let Some(function) =
            cursor.referenced().filter(|named| named.kind() == CXCursor_FunctionDecl)
        else {
            return self.other("a call through a pointer", cursor);
        };
        self.current.seen.extend(callee.name_offset());
        let mut name = function.spelling();
        self.current.is_irregular |=
            name.contains("setjmp") || name.ends_with("fork") || name == "getcontext";
        if (name.starts_with("__builtin_inf")
            || name.starts_with("__builtin_huge_val")
            || name.starts_with("__builtin_nan"))
            && let Some(value) = constant(cursor, ty)
        {
            return value;
        }
        let is_of_library = function.is_in_system_header()
            && CONST_FUNCTIONS.iter().any(|known| {
                name.strip_prefix(known).is_some_and(|suffix| matches!(suffix, "" | "f"))
            });
        let has = |attribute| function.children().iter().any(|child| child.kind() == attribute);
        let is_const = is_of_library || has(CXCursor_ConstAttr);
        if is_of_library && self.library.is_some() {
            // The file that borrows the call may not include <math.h>.
            name.insert_str(0, "__builtin_");
            self.unit
                .pure_functions
                .insert(name.clone(), PureFunction { declared: 0, reads_memory: false });
        } else if (is_const || has(CXCursor_PureAttr))
            && !name.starts_with("__builtin")
            && function.ty().has_fixed_parameters()
            && self.library.is_none()
        {
            let declared = function.canonical().span().map_or(0, |span| span.start);
            let known = PureFunction { declared, reads_memory: !is_const };
            self.unit.pure_functions.insert(name.clone(), known);
        }
        let definition = function.definition().filter(|own| !own.is_in_system_header());
        let name = match (self.library, definition) {
            // The names of another file's functions may mean something else in this one.
            (Some(path), Some(_)) => format!("{path}:{name}"),
            _ => name,
        };
        if let Some(definition) = definition {
            self.wanted.entry(name.clone()).or_insert(definition);
        } else if self.library.is_some() {
            self.current.is_irregular |= self.unit.functions.contains_key(&name)
                || has(CXCursor_AsmLabelAttr) && !function.is_in_system_header();
        }
        ExprKind::Call(name, arguments.iter().map(|argument| self.expr(*argument)).collect())
    }
}

fn zero(span: Span) -> Expr {
    Expr { kind: ExprKind::Int(0), ty: Type::Number(Scalar::I32), span }
}

fn constant(cursor: Cursor, ty: &Type) -> Option<ExprKind> {
    match (ty, cursor.evaluate()?) {
        (Type::Number(scalar), Constant::Int(value)) => Some(ExprKind::Int(scalar.wrap(value))),
        (Type::Number(_), Constant::Float(value)) => Some(ExprKind::Float(value)),
        _ => None,
    }
}

fn binary(symbol: &str, left: Box<Expr>, right: Box<Expr>) -> ExprKind {
    let compound = symbol.strip_suffix('=').and_then(BinaryOp::from_symbol);
    match (symbol, BinaryOp::from_symbol(symbol), compound) {
        (",", ..) => ExprKind::Comma(left, right),
        ("=", ..) => ExprKind::Assign(None, left, right),
        (_, Some(op), _) => ExprKind::Binary(op, left, right),
        (_, _, Some(op)) => ExprKind::Assign(Some(op), left, right),
        _ => ExprKind::Other("this operator", vec![*left, *right]),
    }
}
