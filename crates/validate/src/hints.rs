//! Marks that let each statement of a pass's result say which instance of the input it claims to be.
//!
//! A pass needs to know nothing of them: whatever substitutes a statement's iterators does so in its attributes too.
//! They only steer the search for a proof, so a wrong one can lose a proof but never make one.

use lxopt_ir::{AttrValue, Expr, Function, Span, Stmt, StmtKind, walk_mut};

/// Statements often share a span. Multiples of this on its end tell them apart, even after a pass has rebuilt them.
const SPAN_STRIDE: usize = 1 << 32;
const INSTANCE: &str = "validate_instance";

/// A statement of the input, and the values of the iterators around it.
#[derive(Clone, Debug)]
pub(crate) struct Hint {
    pub statement: i64,
    pub iterators: Vec<Expr>,
}

impl Hint {
    pub(crate) fn of(stmt: &Stmt, copy: impl Fn(&Expr) -> Expr) -> Option<Self> {
        let (statement, iterators) = stmt.attrs.tuple(INSTANCE)?.split_first()?;
        let iterators = iterators.iter().map(|entry| copy(&entry.expr)).collect();
        Some(Self { statement: statement.expr.as_int()?, iterators })
    }
}

/// `function` with each statement marked as its own instance.
pub(crate) fn marked(function: &Function) -> Function {
    fn mark(block: &mut [Stmt], entries: &mut Vec<Expr>, count: &mut i64) {
        for stmt in block {
            *count += 1;
            stmt.span.end += *count as usize * SPAN_STRIDE;
            if matches!(stmt.kind, StmtKind::Assign(_) | StmtKind::Decl(_) | StmtKind::If(_)) {
                let tuple = [Expr::index(*count)].into_iter().chain(entries.iter().cloned());
                stmt.attrs.set(INSTANCE, AttrValue::Tuple(tuple.map(Into::into).collect()));
            }
            let outer = entries.len();
            entries.extend(stmt.as_loop().map(|counted| Expr::Var(counted.var)));
            stmt.kind.blocks_mut().into_iter().for_each(|inner| mark(inner, entries, count));
            entries.truncate(outer);
        }
    }
    let mut copy = function.clone();
    mark(&mut copy.body, &mut Vec::new(), &mut 0);
    copy
}

pub(crate) fn unmarked(span: Span) -> Span {
    Span { end: span.end % SPAN_STRIDE, ..span }
}

/// Whether `marked` is `plain` but for its marks.
pub(crate) fn only_marks_differ(marked: &Function, plain: &Function) -> bool {
    let [marked, plain] = [marked, plain].map(|function| {
        let mut copy = function.clone();
        walk_mut(&mut copy.body, &mut |stmt| {
            stmt.attrs.remove(INSTANCE);
            stmt.span = unmarked(stmt.span);
        });
        copy
    });
    marked == plain
}
