//! Places in memory, as a path of subscripts and members from a variable or an invariant pointer.

use lxopt_ir::Expr;

use crate::ast::{CVar, Field, Type};

/// A place. As the value of a pointer, it is the place pointed to.
#[derive(Clone, PartialEq)]
pub(super) struct Address {
    pub(super) root: Root,
    pub(super) steps: Vec<Step>,
    pub(super) ty: Type,
}

#[derive(Clone, PartialEq)]
pub(super) struct Root {
    /// How C names it where the region starts.
    pub(super) text: String,
    /// The variable, unless it is a pointer that was loaded from a member or an element.
    pub(super) var: Option<CVar>,
    /// Whether the path starts at what it points to.
    pub(super) is_pointer: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Step {
    /// An element of an array or of what a pointer points to, which is `whole`.
    Index {
        subscript: Expr,
        whole: Type,
    },
    Member(Field),
    /// The load of a pointer from a table.
    Row,
}

impl Address {
    /// The first element of the array or pointer that is this place.
    pub(super) fn first_element(mut self) -> Option<Self> {
        let element = self.ty.target()?.clone();
        let whole = std::mem::replace(&mut self.ty, element);
        self.steps.push(Step::Index { subscript: 0.into(), whole });
        Some(self)
    }

    /// A member of the struct that is this place.
    pub(super) fn member(mut self, field: &Field, ty: Type) -> Self {
        self.steps.push(Step::Member(field.clone()));
        Self { ty, ..self }
    }

    /// The variable, if the place is a whole one.
    pub(super) fn as_var(&self) -> Option<CVar> {
        self.root.var.filter(|_| self.steps.is_empty() && !self.root.is_pointer)
    }

    /// The subscript that arithmetic on a pointer to this place changes.
    pub(super) fn position(&mut self) -> Option<&mut Expr> {
        match self.steps.last_mut()? {
            Step::Index { subscript, .. } => Some(subscript),
            _ => None,
        }
    }

    pub(super) fn subscripts(&self) -> impl Iterator<Item = &Expr> {
        self.steps.iter().filter_map(|step| match step {
            Step::Index { subscript, .. } => Some(subscript),
            _ => None,
        })
    }

    pub(super) fn has_row(&self) -> bool {
        self.steps.contains(&Step::Row)
    }

    /// The C text of the place that the first `steps` steps reach.
    pub(super) fn spell(
        &self,
        steps: usize,
        subscript: impl Fn(&Expr) -> Option<String>,
    ) -> Option<String> {
        self.steps[..steps].iter().try_fold(self.root.text.clone(), |text, step| {
            Some(match step {
                Step::Index { subscript: own, .. } => format!("{text}[{}]", subscript(own)?),
                Step::Member(field) => format!("{text}.{}", field.name),
                Step::Row => text,
            })
        })
    }

    /// The same with every subscript 0. Places with the same whole text are elements of one IR array.
    pub(super) fn origin(&self, steps: usize) -> String {
        self.spell(steps, |_| Some("0".into())).unwrap_or_default()
    }

    pub(super) fn key(&self) -> String {
        self.origin(self.steps.len())
    }

    /// Whether two paths part at different members of one struct.
    pub(super) fn is_other_member_than(&self, other: &Self) -> bool {
        let differs = |pair: &(&Step, &Step)| {
            !matches!(pair, (Step::Index { .. }, Step::Index { .. })) && pair.0 != pair.1
        };
        let parting = self.steps.iter().zip(&other.steps).find(differs);
        self.root == other.root
            && !self.has_row()
            && !other.has_row()
            && matches!(parting, Some((Step::Member(_), Step::Member(_))))
    }
}

/// A name for the IR: `m[0].data[0]` gives `m_data`.
pub(super) fn name_for(text: &str) -> String {
    let mut depth = 0;
    let outside_brackets = text.chars().filter(|&c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        depth == 0 && c != ']'
    });
    outside_brackets.map(|c| if c == '.' { '_' } else { c }).collect()
}
