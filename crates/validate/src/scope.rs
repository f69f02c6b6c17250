//! What is known of the integers at a statement, from the loops, tests and promises around it.

use lxopt_ir::Expr;
use lxopt_sets::{Conj, Solver};

use crate::integers::Integers;
use crate::piecewise::{Int, Test};
use crate::tree::{Kind, Table};
use crate::vars;

/// The steps for one small question.
const BUDGET: u64 = 1_000_000;

/// What holds at a statement.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    /// Enough for most proofs.
    pub convex: Conj,
    /// Facts that are alternatives.
    pub choices: Vec<Test>,
}

impl Table {
    /// `scope`, with what holds in the block `which` of a statement, or after an `assume`.
    pub(crate) fn inside(&self, scope: &Scope, kind: &Kind, which: usize) -> Scope {
        let solver = Solver::new(BUDGET);
        let integers = Integers::new(self, &solver, &self.assigned);
        let (context, mut narrowed) = (&scope.convex, scope.clone());
        let mut learn = |fact: Option<Test>| {
            if let (false, Some(fact)) = (integers.forget_unknowns(), fact) {
                let mut choices = Vec::new();
                fact.narrow(&mut narrowed.convex, &mut choices);
                narrowed.choices.extend(choices.into_iter().map(|own| Test::Any(own.to_vec())));
            }
        };
        match kind {
            Kind::If(test) if which == 1 => {
                learn(integers.test(test, &0.into(), context).map(|own| own.negated()))
            }
            Kind::If(test) | Kind::Assume(test) => {
                for part in test.unchain(lxopt_ir::BinaryOp::And) {
                    learn(integers.test(part, &0.into(), context));
                }
            }
            Kind::For { var, range, step } => {
                let value = Int::from(vars::parameter(*var));
                let descends = step.as_int().is_some_and(|step| step < 0);
                let [first, last] = integers.bounds(range, step, context);
                let (low, high) = if descends { (&last, &first) } else { (&first, &last) };
                let mut facts: Vec<_> = low.iter().map(|low| low.at_most(&value)).collect();
                facts.extend(high.iter().map(|high| value.at_most(high)));
                if let (Some(Int::Plain(first)), Some(step @ 2..)) = (&first, step.as_int()) {
                    facts.push(value.plus(&(-first).into()).modulo(step).equals(&0.into()));
                }
                learn(Some(Test::All(facts)));
            }
            _ => {}
        }
        narrowed
    }

    /// Whether two scalar integers are sure to be equal in `context`.
    pub(crate) fn are_equal(&self, context: &Conj, a: &Expr, b: &Expr) -> bool {
        let solver = Solver::new(BUDGET);
        let integers = Integers::new(self, &solver, &self.assigned);
        let values = integers.scalar(a, context).zip(integers.scalar(b, context));
        values.is_some_and(|(a, b)| a.equals(&b).holds(&solver, context).unwrap_or(false))
    }
}
