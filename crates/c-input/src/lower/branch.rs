//! `if` and `switch`.

use indexmap::IndexMap;
use lxopt_guard::negation;
use lxopt_ir::{BinaryOp, Block, Expr, Stmt};

use super::hoist::Control;
use super::number::Number;
use super::{Breakable, Lowered, Lowering, Value};
use crate::ast::{self, CVar, Label, StmtKind};

/// Each case nests one level deeper in the IR.
const MOST_CASES: usize = 64;

/// The values that enter a `switch` at one statement.
struct Entry {
    values: Vec<i64>,
    position: usize,
}

impl<'a> Lowering<'a> {
    /// An `if`, with `rest` after each of its arms.
    pub(super) fn branch(
        &mut self,
        test: &'a ast::Expr,
        arms: [Option<&'a ast::Stmt>; 2],
        rest: &[&'a ast::Stmt],
    ) -> Lowered<()> {
        let test = self.test(test)?;
        let is_rare = arms.map(|arm| self.is_rare(arm.as_slice()));
        let [then, otherwise] = arms.map(|arm| [arm.as_slice(), rest].concat());
        self.fork(test, is_rare, |own| own.sequence(&then), |own| own.sequence(&otherwise))
    }

    /// Translates both arms of a test, or only one if the other is rare or cannot run.
    pub(super) fn fork(
        &mut self,
        test: Expr,
        is_rare: [bool; 2],
        then: impl FnOnce(&mut Self) -> Lowered<()>,
        otherwise: impl FnOnce(&mut Self) -> Lowered<()>,
    ) -> Lowered<()> {
        let span = self.here;
        match is_rare {
            [false, _] if test == Expr::bool(true) => return then(self),
            [_, false] if test == Expr::bool(false) => return otherwise(self),
            [true, _] => return self.expect(negation(test)).and_then(|()| otherwise(self)),
            [_, true] => return self.expect(test).and_then(|()| then(self)),
            _ => {}
        }
        let [then, otherwise] = self.both_ways(&test, then, otherwise)?.map(|(block, ())| block);
        self.out.push(match then.is_empty() {
            true => Stmt::branch(negation(test), otherwise, then, span),
            false => Stmt::branch(test, then, otherwise, span),
        });
        Ok(())
    }

    /// A chain of tests. Each arm runs on to the first `break`.
    pub(super) fn switch(&mut self, value: &'a ast::Expr, body: &'a ast::Stmt) -> Lowered<()> {
        let (mut stmts, mut entries, mut default) = (Vec::new(), Vec::new(), None);
        let is_block = matches!(body.kind, StmtKind::Block(_));
        for mut stmt in if is_block { body.children() } else { vec![body] } {
            let mut values = Vec::new();
            while let StmtKind::Label(label @ (Label::Case(Some(_)) | Label::Default), inner) =
                &stmt.kind
            {
                match label {
                    Label::Case(value) => values.extend(value),
                    _ => default = Some(stmts.len()),
                }
                stmt = inner;
            }
            if stmt.has_label() || matches!(stmt.kind, StmtKind::Decl(_)) {
                return self
                    .unmodelled(stmt.span, "a 'switch' with a declaration or an inner label");
            }
            entries.extend((!values.is_empty()).then_some(Entry { values, position: stmts.len() }));
            stmts.push(stmt);
        }
        if entries.iter().map(|entry| entry.values.len()).sum::<usize>() > MOST_CASES {
            return self.decline(self.here, format!("a 'switch' has more than {MOST_CASES} cases"));
        }
        let value = self.number(value)?;
        let value = self.kept_number(value);
        self.breaks.push(Breakable::Switch);
        self.cases(&value, &entries, &stmts, &stmts[default.unwrap_or(stmts.len())..])?;
        self.breaks.pop();
        Ok(())
    }

    fn cases(
        &mut self,
        value: &Number,
        entries: &[Entry],
        stmts: &[&'a ast::Stmt],
        default: &[&'a ast::Stmt],
    ) -> Lowered<()> {
        let Some((entry, later)) = entries.split_first() else { return self.sequence(default) };
        let mut tests = Vec::new();
        for &case in &entry.values {
            let test =
                value.clone().compare(BinaryOp::Eq, Number::int(case, value.ty), &self.function);
            self.commit(test.needs());
            tests.push(test.expr);
        }
        let test = Expr::chain(BinaryOp::Or, tests).unwrap_or(Expr::bool(false));
        let arm = &stmts[entry.position..];
        let is_rare = [self.is_rare(arm), later.is_empty() && self.is_rare(default)];
        self.fork(
            test,
            is_rare,
            |own| own.sequence(arm),
            |own| own.cases(value, later, stmts, default),
        )
    }

    /// Translates the two arms of a test, and keeps what is known after either.
    pub(super) fn both_ways<T>(
        &mut self,
        test: &Expr,
        then: impl FnOnce(&mut Self) -> Lowered<T>,
        otherwise: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<[(Block, T); 2]> {
        let controls = [test.clone(), negation(test.clone())].map(Control::Test);
        self.both_under(test, controls, then, otherwise)
    }

    pub(super) fn both_under<T>(
        &mut self,
        test: &Expr,
        [if_true, if_false]: [Control; 2],
        then: impl FnOnce(&mut Self) -> Lowered<T>,
        otherwise: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<[(Block, T); 2]> {
        let before = self.known.clone();
        let then = self.nested(if_true, then)?;
        let after_then = std::mem::replace(&mut self.known, before);
        let otherwise = self.nested(if_false, otherwise)?;
        let after_otherwise = std::mem::take(&mut self.known);
        self.known = self.merged(test, after_then, after_otherwise);
        Ok([then, otherwise])
    }

    fn merged(
        &self,
        test: &Expr,
        then: IndexMap<CVar, Value>,
        mut otherwise: IndexMap<CVar, Value>,
    ) -> IndexMap<CVar, Value> {
        let merge = |(var, a): (CVar, Value)| match (a, otherwise.swap_remove(&var)?) {
            (a, b) if a == b => Some((var, a)),
            (Value::Number(a), Value::Number(b)) => {
                let either = a.select(test, b, &self.function);
                self.is_worth_knowing(&either).then_some((var, Value::Number(either)))
            }
            _ => None,
        };
        then.into_iter().filter_map(merge).collect()
    }
}
