//! The record of why a plan has the rows that it has.

use itertools::Itertools;
use lxopt_access_matrix::names;
use lxopt_ir::{Function, Span};
use lxopt_poly::{Dependence, Model, StmtId};
use lxopt_sets::{Aff, Solver};

/// What became of one row at one level.
#[derive(Clone, Debug)]
pub struct Decision {
    /// The place in the tuple, from 0.
    pub level: usize,
    /// The row, for each statement that it concerns.
    pub row: Vec<(StmtId, Aff)>,
    /// What became of it.
    pub verdict: Verdict,
}

/// What became of a row.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// It is in the plan.
    Kept,
    /// It is in the plan, with constants that keep this dependence from being reversed.
    Shifted(Dependence),
    /// It is in the plan, though the access matrix does not offer it.
    Padding,
    /// It is an original loop that stays around statements at different depths.
    Shared,
    /// It is a constant that runs statements one after another.
    Sequence,
    /// It is a combination of earlier rows.
    Dependent,
    /// It would reverse this dependence.
    Reverses(Dependence),
    /// It would carry this dependence, from one processor to another.
    Carries(Dependence),
}

impl Decision {
    /// The loop that it is about.
    pub fn span(&self, model: &Model) -> Span {
        let statement = &model.statements[self.row[0].0];
        statement.loops.first().map_or(statement.stmt.span, |&outer| model.loops[outer].span)
    }

    /// The decision and its reason, in words.
    pub fn describe(&self, model: &Model, function: &Function) -> String {
        let shown = self.row.iter().map(|(id, row)| (*id, function.show(&model.expr(*id, row))));
        let runs = shown.chunk_by(|own| own.1.clone());
        let runs = runs.into_iter().map(|(text, run)| (text, names(model, run.map(|own| own.0))));
        let row = match runs.collect_vec().as_slice() {
            [(text, _)] if self.row.len() == model.statements.len() => format!("'{text}'"),
            runs => runs.iter().map(|(text, names)| format!("'{text}' for {names}")).join(" and "),
        };
        let named = |dependence| model.describe(dependence, function, &Solver::default());
        let level = self.level + 1;
        match &self.verdict {
            Verdict::Kept => format!("row {level} is {row}"),
            Verdict::Shifted(own) => {
                format!("row {level} is {row}, shifted to keep the {}", named(own))
            }
            Verdict::Padding => format!("row {level} is {row}, as padding from the original loops"),
            Verdict::Shared => format!("row {level} is {row}, a shared loop that stays in place"),
            Verdict::Sequence => format!("row {level} is {row}, to run them one after another"),
            Verdict::Dependent => format!("dropped {row}: it depends linearly on earlier rows"),
            Verdict::Reverses(own) => {
                format!("dropped {row} as row {level}: it would reverse the {}", named(own))
            }
            Verdict::Carries(own) => {
                format!("dropped {row} as row {level}: it would carry the {}", named(own))
            }
        }
    }
}
