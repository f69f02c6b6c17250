//! The model of one loop, and the way from a plan for it back to statements.

use lxopt_codegen::{Separation, generate};
use lxopt_ir::{Block, Stmt};
use lxopt_nest::{BUDGET, Nest};
use lxopt_poly::{Dependence, Model, Plan, Region};
use lxopt_sets::{Aff, Solver};

use crate::site::obstacle;
use crate::{Header, Refusal, Site};

/// An affine loop, and any that were taken with it. Its iterator has depth 0 in every statement.
pub struct Study {
    /// Its header.
    pub header: Header,
    /// The statements that were modelled.
    pub body: Block,
    /// Their model.
    pub model: Model,
    /// Their [sufficient dependences](Model::sufficient_dependences).
    pub dependences: Vec<Dependence>,
    /// Their order.
    pub original: Plan,
    /// The solver, with what is left of the budget.
    pub solver: Solver,
}

impl Study {
    /// A row that numbers the blocks of `size` iterations of the loop.
    pub fn blocks(&mut self, size: i64, site: &Site) -> Aff {
        let (first, step) = (0.into(), self.model.loops[0].step);
        let start = &self.header.counted.range.start;
        // Blocks that moved with an outer iterator would undo a skew.
        let moves = site
            .scope
            .loops
            .iter()
            .filter_map(Stmt::as_loop)
            .any(|outer| start.mentions(outer.var));
        let start =
            self.model.translate(first, site.function, |read| read.aff(start)).filter(|_| !moves);
        (self.model.forward(first, 0) - start.unwrap_or_default() * step.signum())
            .floor_div(size * step.abs())
    }

    /// The dependences that the loop carries.
    pub fn carried(&self) -> impl Iterator<Item = &Dependence> {
        self.dependences.iter().filter(|own| own.carrier == Some(0))
    }
}

impl Site<'_> {
    /// Models the loop.
    pub fn study(&mut self) -> Result<Study, Refusal> {
        self.study_of(self.stmt, &[])
    }

    /// Models a loop in this place, and the loops that follow it.
    pub fn study_of(&mut self, stmt: &Stmt, others: &[Stmt]) -> Result<Study, Refusal> {
        if let Some(reason) = others.iter().find_map(obstacle) {
            return Err(format!("the next loop is closed, as {reason}").into());
        }
        let header = Header::of(stmt, self.function);
        let body = [&[header.with(|_| {})], others].concat();
        let model = Model::new(self.function, self.scope, &body);
        if model.statements.iter().any(|statement| statement.depth() == 0) {
            return Err("a loop is not affine".into());
        }
        if model.statements.is_empty() {
            return Err("it does nothing".into());
        }
        let solver = Solver::new(BUDGET);
        let (dependences, original) =
            (model.sufficient_dependences(&solver)?, Plan::original(&model));
        Ok(Study { header, body, model, dependences, original, solver })
    }

    /// A studied loop as the planners see it.
    pub fn nest<'a>(&'a self, study: &'a Study) -> Nest<'a> {
        Nest {
            layout: None,
            function: self.function,
            scope: self.scope,
            model: &study.model,
            dependences: &study.dependences,
            plan: &study.original,
            is_planned: false,
            solver: &study.solver,
            context: self.context,
        }
    }

    /// Loops in the order of `plan`, if that is legal.
    pub fn reorder(&mut self, study: &Study, plan: &Plan) -> Result<Block, Refusal> {
        let mut region = self.checked_region(study, plan)?;
        let generated =
            generate(&mut region, &study.model, plan, Separation::default(), &study.solver)?;
        Ok([study.header.pins.clone(), generated.body].concat())
    }

    /// The same loops with `plan` written on them, if that is legal.
    pub fn attach(&mut self, study: &Study, plan: &Plan) -> Result<Block, Refusal> {
        let mut region = self.checked_region(study, plan)?;
        plan.write(&study.model, &mut region);
        Ok([study.header.pins.clone(), region.body].concat())
    }

    fn checked_region(&mut self, study: &Study, plan: &Plan) -> Result<Region<'_>, Refusal> {
        if let Some(violation) = plan.check(&study.dependences, &study.solver)? {
            return Err(Refusal::Forbidden(violation.diagnostic(
                &study.model,
                plan,
                self.function,
            )));
        }
        Ok(Region {
            function: self.function,
            scope: self.scope,
            body: study.body.clone(),
            stands_alone: false,
        })
    }
}
