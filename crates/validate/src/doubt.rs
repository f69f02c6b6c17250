//! Why a proof failed.

use itertools::Itertools;
use lxopt_ir::{Diagnostic, Shape, Span, VarId};
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Point, Solver, Var};

use crate::hints::unmarked;
use crate::tree::Table;
use crate::vars;

/// The steps for finding one example.
const BUDGET: u64 = 5_000_000;

pub(crate) type Proof<T = ()> = Result<T, Doubt>;

#[derive(Debug)]
pub(crate) struct Doubt(Box<Details>);

#[derive(Debug, Default)]
struct Details {
    cause: Cause,
    span: Option<Span>,
    message: String,
    /// Where an obligation is not met.
    witness: Option<Conj>,
    instance: Vec<(String, Aff)>,
    other: Option<(Span, Vec<(String, Aff)>)>,
    /// The function's integer arguments.
    sizes: Vec<(String, Var)>,
}

#[derive(Debug, Default, PartialEq)]
enum Cause {
    #[default]
    Unmet,
    Unsupported,
    TooHard,
}

impl Doubt {
    /// An obligation that is not met, which may or may not change a result.
    pub(crate) fn new(span: Span, message: &str) -> Self {
        Self(Box::new(Details { span: Some(span), message: message.into(), ..Details::default() }))
    }

    /// Something that the proofs do not cover.
    pub(crate) fn beyond(span: Span, what: &str) -> Self {
        let mut doubt = Self::new(span, &format!("the proof does not cover {what}"));
        doubt.0.cause = Cause::Unsupported;
        doubt
    }

    pub(crate) fn too_hard(span: Span) -> Self {
        Self::from(GaveUp::Budget).or_in(span)
    }

    pub(crate) fn at(mut self, witness: &Conj) -> Self {
        self.0.witness = Some(witness.clone());
        self
    }

    pub(crate) fn showing(mut self, instance: Vec<(String, Aff)>) -> Self {
        self.0.instance = instance;
        self
    }

    pub(crate) fn against(mut self, span: Span, instance: Vec<(String, Aff)>) -> Self {
        self.0.other = Some((span, instance));
        self
    }

    /// Gives it a place if it has none.
    pub(crate) fn or_in(mut self, span: Span) -> Self {
        self.0.span.get_or_insert(span);
        self
    }

    /// Names the sizes in its witness.
    pub(crate) fn located(mut self, table: &Table, params: &[(VarId, Option<Shape>)]) -> Self {
        let used = |var: Var| self.0.witness.as_ref().is_some_and(|witness| witness.involves(var));
        let sizes = params
            .iter()
            .map(|(var, _)| (table.function.name_of(*var).into(), vars::parameter(*var)));
        self.0.sizes = sizes.filter(|(_, var)| used(*var)).collect();
        self
    }

    pub(crate) fn may_be_fault(&self) -> bool {
        self.0.cause == Cause::Unmet
    }

    pub(crate) fn is_too_hard(&self) -> bool {
        self.0.cause == Cause::TooHard
    }

    /// Small sizes of at least `least` at which the obligation is not met, as far as it allows them to be that large.
    pub(crate) fn sizes(&self, least: i64) -> Option<Vec<(String, i64)>> {
        let point = self.example(least)?;
        Some(self.0.sizes.iter().map(|(name, var)| (name.clone(), point.get(*var))).collect())
    }

    fn example(&self, least: i64) -> Option<Point> {
        let (solver, mut witness) = (Solver::new(BUDGET), self.0.witness.clone()?);
        let mut total = Aff::from(0);
        for (_, size) in &self.0.sizes {
            for bound in [least, 0].map(|least| Constraint::ge(*size, least)) {
                if !solver.is_empty_with(&witness, std::slice::from_ref(&bound)).ok()? {
                    witness.add(bound);
                    total += *size;
                    break;
                }
            }
        }
        solver.lexmin(&witness, &[total]).or_else(|_| solver.sample(&witness)).ok()?
    }

    /// A warning that starts with `lead`, and is at `span` if there is no better place.
    pub(crate) fn explain(&self, lead: &str, span: Span) -> Diagnostic {
        let point = self.example(0);
        let values = |word: &str, named: &[(String, Aff)]| {
            let value =
                |own: &Aff| own.evaluate(&|var| point.as_ref().map_or(0, |point| point.get(var)));
            let shown = named
                .iter()
                .filter_map(|(name, own)| Some(format!("{name} = {}", value(own)?)))
                .join(", ");
            if point.is_none() || shown.is_empty() {
                String::new()
            } else {
                format!(" {word} {shown}")
            }
        };
        let Details { message, instance, other, sizes, .. } = &*self.0;
        let sizes: Vec<_> = sizes.iter().map(|(name, var)| (name.clone(), (*var).into())).collect();
        let text = format!("{lead}: {message}{}{}", values("at", instance), values("with", &sizes));
        let warning = Diagnostic::warning(self.0.span.map_or(span, unmarked), text);
        match other {
            Some((span, instance)) => warning.with_note(
                unmarked(*span),
                format!("the other access is here{}", values("at", instance)),
            ),
            None => warning,
        }
    }
}

impl From<GaveUp> for Doubt {
    fn from(reason: GaveUp) -> Self {
        Self(Box::new(Details {
            cause: Cause::TooHard,
            message: reason.to_string(),
            ..Details::default()
        }))
    }
}
