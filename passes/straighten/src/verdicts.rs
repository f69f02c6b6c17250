//! What the models of a function have shown of the accesses in some of its statements.

use std::collections::HashMap;

use itertools::Itertools;
use lxopt_ir::{Access, Function, Span, Stmt, attr};

/// Copies of a statement share its span, so a verdict counts only if all of them were seen, and all agree.
pub(crate) struct Verdicts {
    unseen: HashMap<Span, i64>,
    is_safe: HashMap<(Span, Access), bool>,
}

impl Verdicts {
    /// For the statements that pass `test`.
    pub fn new(function: &Function, test: impl Fn(&Stmt) -> bool) -> Self {
        let mut unseen = HashMap::new();
        let mut open = function.body.iter().collect_vec();
        // No model looks into what is kept as it is, and nothing there is changed.
        while let Some(stmt) = open.pop() {
            if test(stmt) {
                *unseen.entry(stmt.span).or_default() += 1;
            }
            open.extend(
                stmt.kind.blocks().into_iter().flatten().filter(|_| !stmt.attrs.has(attr::KEEP)),
            );
        }
        Self { unseen, is_safe: HashMap::new() }
    }

    /// Whether no statement asks for any.
    pub fn is_empty(&self) -> bool {
        self.unseen.is_empty()
    }

    /// Records those of one statement.
    pub fn add(&mut self, span: Span, verdicts: impl IntoIterator<Item = (Access, bool)>) {
        *self.unseen.entry(span).or_default() -= 1;
        for (place, is_safe) in verdicts {
            *self.is_safe.entry((span, place)).or_insert(true) &= is_safe;
        }
    }

    pub fn is_safe(&self, span: Span, place: &Access) -> bool {
        self.unseen.get(&span) == Some(&0)
            && self.is_safe.get(&(span, place.clone())) == Some(&true)
    }
}
