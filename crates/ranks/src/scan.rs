//! Loops from the code generator, for the statements of a nest or over the points of a set.

use itertools::Itertools;
use lxopt_codegen::{Separation, generate};
use lxopt_ir::{Attrs, Block, Stmt, VarId};
use lxopt_poly::{LoopInfo, Model, Plan, Region, Scope, Statement, vars};
use lxopt_sets::{Aff, Conj, Var};

use crate::builder::{Builder, Solved};
use crate::localize::{Owner, leaf};

impl Builder<'_> {
    /// The loops of `model`, whose statements are [leaves](leaf), as `owners` run them.
    pub fn generate(
        &mut self,
        mut model: Model,
        plan: &Plan,
        scope: &Scope,
        separation: Separation,
        owners: &[Owner],
    ) -> Solved<Block> {
        model.symbols = self.symbols.clone();
        let mut region =
            Region { function: self.function, scope, body: Vec::new(), stands_alone: false };
        let body = generate(&mut region, &model, plan, separation, &self.solver)?.body;
        Ok(self.localize(body, owners))
    }

    /// Runs `stmt` at each point of `conj` in lexicographic order, where each owner has the cell given with it.
    pub fn scan(
        &mut self,
        conj: &Conj,
        iterators: &[(Var, VarId)],
        stmt: Stmt,
        owned: &[(Owner, Aff)],
    ) -> Solved<Block> {
        let depth = |var| iterators.iter().position(|own| own.0 == var);
        let cells = owned.iter().map(|(_, cell)| {
            Some(
                self.symbols
                    .expr(cell, &|var| iterators[depth(var).expect("it is scanned")].1.into()),
            )
        });
        let mut model = Model::default();
        let loops = iterators.iter().map(|&(_, var)| {
            let attrs = Attrs::default();
            model.loops.push(LoopInfo { var, step: 1, label: None, attrs, span: self.span })
        });
        let statement = Statement {
            name: String::new(),
            stmt: leaf(stmt, cells),
            initializes: false,
            loops: loops.collect(),
            domain: conj.substitute(&|var| Some(vars::iterator(depth(var)?).into())).into(),
            position: vec![0; iterators.len() + 1],
            references: Vec::new(),
            ordinal: 0,
        };
        model.statements.push(statement);
        let (plan, owners) =
            (Plan::original(&model), owned.iter().map(|own| own.0.clone()).collect_vec());
        self.generate(model, &plan, &Scope::default(), Separation::default(), &owners)
    }
}
