//! Statements.

use clang_sys::*;
use lxopt_ir::Span;

use super::api::{Constant, Cursor};
use super::expr::MOST_DEPTH;
use super::import::Importer;
use crate::ast::{Expr, ExprKind, Jump, Label, Loop, Stmt, StmtKind, Type};

impl<'a> Importer<'a> {
    pub(super) fn stmt(&mut self, cursor: Cursor<'a>) -> Stmt {
        let children = cursor.children();
        // This is how a loop appears under `#pragma unroll` and the like.
        if let (CXCursor_UnexposedStmt, &[inner]) = (cursor.kind(), &children[..]) {
            return self.stmt(inner);
        }
        let span = self.text.with_semicolon(self.span(cursor));
        self.current.depth += 1;
        let kind = if self.current.depth > MOST_DEPTH {
            self.opaque("a statement this deep", cursor)
        } else {
            self.stmt_kind(cursor, &children, span)
        };
        self.current.depth -= 1;
        self.current.statements += 1;
        Stmt { kind, span, id: self.current.statements - 1 }
    }

    fn inner(&mut self, cursor: Cursor<'a>) -> Box<Stmt> {
        Box::new(self.stmt(cursor))
    }

    fn stmt_kind(&mut self, cursor: Cursor<'a>, children: &[Cursor<'a>], span: Span) -> StmtKind {
        match (cursor.kind(), children) {
            _ if cursor.is_expression() => StmtKind::Expr(self.expr(cursor)),
            (CXCursor_CompoundStmt | CXCursor_NullStmt, _) => {
                StmtKind::Block(children.iter().map(|child| self.stmt(*child)).collect())
            }
            (CXCursor_DeclStmt, _)
                if children.iter().all(|child| child.kind() == CXCursor_VarDecl) =>
            {
                let declared = children.iter().map(|child| {
                    (self.declare(*child), child.initializer().map(|value| self.expr(value)))
                });
                StmtKind::Decl(declared.collect())
            }
            (CXCursor_DeclStmt, _) => {
                for child in children.iter().filter(|child| child.kind() == CXCursor_VarDecl) {
                    self.declare(*child);
                }
                self.unmodelled("the declaration of a type or a function", cursor)
            }
            (CXCursor_IfStmt, &[test, then, ref otherwise @ ..]) => StmtKind::If(
                self.expr(test),
                self.inner(then),
                otherwise.first().map(|arm| self.inner(*arm)),
            ),
            (CXCursor_ForStmt, &[ref header @ .., body]) => match self.header(header, span) {
                Some([init, test, latch]) => StmtKind::Loop(Loop {
                    init: init.map(|init| self.inner(init)),
                    test: test.map(|test| self.expr(test)),
                    latch: latch.map(|latch| self.expr(latch)),
                    body: self.inner(body),
                    tests_first: true,
                }),
                None => self.opaque("a 'for' with an empty clause that a macro hides", cursor),
            },
            (CXCursor_WhileStmt, &[test, body]) | (CXCursor_DoStmt, &[body, test]) => {
                let (test, body) = (Some(self.expr(test)), self.inner(body));
                let tests_first = cursor.kind() == CXCursor_WhileStmt;
                StmtKind::Loop(with_latch(Loop {
                    init: None,
                    test,
                    latch: None,
                    body,
                    tests_first,
                }))
            }
            (CXCursor_SwitchStmt, &[value, body]) => {
                StmtKind::Switch(self.expr(value), self.inner(body))
            }
            (CXCursor_CaseStmt, &[value, ref last @ .., inner]) => {
                // Importing it records what its names stand for.
                self.expr(value);
                let value = match value.evaluate() {
                    Some(Constant::Int(value)) if last.is_empty() => Some(value),
                    _ => None,
                };
                StmtKind::Label(Label::Case(value), self.inner(inner))
            }
            (CXCursor_DefaultStmt, &[inner]) => StmtKind::Label(Label::Default, self.inner(inner)),
            (CXCursor_LabelStmt, &[inner]) => {
                StmtKind::Label(Label::Named(cursor.spelling()), self.inner(inner))
            }
            (CXCursor_GotoStmt, &[label]) => StmtKind::Jump(Jump::Goto(label.spelling())),
            (CXCursor_BreakStmt, _) => StmtKind::Jump(Jump::Break),
            (CXCursor_ContinueStmt, _) => StmtKind::Jump(Jump::Continue),
            (CXCursor_ReturnStmt, _) => {
                StmtKind::Jump(Jump::Return(children.first().map(|value| self.expr(*value))))
            }
            (CXCursor_AsmStmt, _) => self.opaque("inline assembly", cursor),
            _ => self.opaque("this kind of statement", cursor),
        }
    }

    fn unmodelled(&mut self, what: &'static str, cursor: Cursor<'a>) -> StmtKind {
        StmtKind::Expr(Expr {
            kind: self.other(what, cursor),
            ty: Type::Void,
            span: self.span(cursor),
        })
    }

    /// A statement whose flow of control is not known.
    fn opaque(&mut self, what: &'static str, cursor: Cursor<'a>) -> StmtKind {
        self.current.is_irregular = true;
        self.unmodelled(what, cursor)
    }

    /// libclang leaves out the empty clauses of a `for`, so the semicolons have to tell which are there.
    fn header(&self, given: &[Cursor<'a>], span: Span) -> Option<[Option<Cursor<'a>>; 3]> {
        let mut clauses = [None; 3];
        for (position, clause) in given.iter().enumerate() {
            let position = match given.len() {
                3 => position,
                _ => self.text.clause_of_for(span.start, self.span(*clause).start)?,
            };
            if clauses[position].replace(*clause).is_some() {
                return None;
            }
        }
        Some(clauses)
    }
}

/// Reads `while (i < n) { …; i++; }` as `for (; i < n; i++) { … }`.
fn with_latch(mut turns: Loop) -> Loop {
    let continues = turns.body.jumps(&|jump| matches!(jump, Jump::Continue));
    if let (Some(test), StmtKind::Block(body), false) =
        (&turns.test, &mut turns.body.kind, continues)
    {
        let bumped = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Expr(last) => last.as_bump().map(|bump| bump.var),
            _ => None,
        };
        let trailing = body.iter().rev().map_while(bumped);
        let Some(position) = trailing.into_iter().position(|var| test.mentions(var)) else {
            return turns;
        };
        // The step is worked out before the loop, where the body's variables do not exist.
        let step = body[body.len() - 1 - position].exprs();
        let is_in_step = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Decl(declared) if declared.iter().any(|own| step.iter().any(|expr| expr.mentions(own.0))));
        if body.iter().any(is_in_step) {
            return turns;
        }
        let moved = body.split_off(body.len() - 1 - position).into_iter().filter_map(|stmt| {
            match stmt.kind {
                StmtKind::Expr(bump) => Some(bump),
                _ => None,
            }
        });
        turns.latch = moved.reduce(|first, then| Expr {
            span: first.span,
            ty: Type::Void,
            kind: ExprKind::Comma(Box::new(first), Box::new(then)),
        });
    }
    turns
}
