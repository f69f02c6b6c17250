//! The cached analysis that the passes of the method share.

use std::collections::HashSet;

use lxopt_ir::{Diagnostic, Function, Span};
use lxopt_pass::{Analysis, Context};
use lxopt_placement::{Layout, Placement};
use lxopt_poly::{Dependence, Model, Plan, Region, StmtId, for_each_region};
use lxopt_sets::{GaveUp, Solver};

use crate::{AccessMatrix, linear_part};

/// A region with loops, and all that the method needs to know of it.
#[derive(Clone, Debug)]
pub struct Nest {
    /// How many regions [`for_each_region`] shows before it.
    pub region: usize,
    /// Its model.
    pub model: Model,
    /// Where its data is.
    pub layout: Layout,
    /// Its dependences.
    pub dependences: Vec<Dependence>,
    /// The access matrix of each loop body.
    pub matrices: Vec<AccessMatrix>,
    /// The plan that it carries, if that can be read.
    pub plan: Option<Plan>,
}

/// The nests of a function.
#[derive(Debug, Default)]
pub struct Nests {
    nests: Vec<Nest>,
    fault: Option<Diagnostic>,
}

impl Nests {
    /// Each nest, or the fault in the directives.
    pub fn iter(&self) -> Result<impl Iterator<Item = &Nest>, Diagnostic> {
        self.fault.clone().map_or(Ok(self.nests.iter()), Err)
    }
}

impl Analysis for Nests {
    fn compute(function: &Function, context: &Context) -> Self {
        let (mut found, mut numbers) = (Self::default(), 0..);
        // The insides of statements that are placed as a whole.
        let mut closed: HashSet<Span> = HashSet::new();
        for_each_region(function, &mut |region| {
            let (number, model) = (numbers.next().unwrap_or_default(), Model::of(region));
            let span = model.span();
            if model.depth() == 0 || closed.contains(&span) {
                return;
            }
            match Placement::of(region).map(|own| Nest::new(number, model, &own, region)) {
                Err(fault) => found.fault = Some(fault),
                Ok(Err(reason)) => context.remark(span, format!("left as it is: {reason}")),
                Ok(Ok(nest)) => {
                    for (id, statement) in nest.model.statements.iter_enumerated() {
                        if nest.layout.is_distributed() && !is_open(&nest.model, &nest.layout, id) {
                            statement.stmt.walk(&mut |inner| closed.extend([inner.span]));
                        }
                    }
                    found.nests.push(nest);
                }
            }
        });
        found
    }
}

impl Nest {
    fn new(
        number: usize,
        mut model: Model,
        placement: &Placement,
        region: &Region,
    ) -> Result<Self, GaveUp> {
        let solver = Solver::default();
        let layout = Layout::new(placement, &mut model, region);
        let plan = region.is_planned().then(|| Plan::read(&mut model, region.function).ok());
        let dependences = model.dependences(&solver)?;
        let matrices = AccessMatrix::all(&model, &layout, &dependences, &solver)?;
        Ok(Self { region: number, model, layout, dependences, matrices, plan: plan.flatten() })
    }
}

/// Whether a statement is left for the loops inside it to place, like a `while` around a stencil: it has some, and
/// the loops around it move none of its references along a distributed dimension.
pub fn is_open(model: &Model, layout: &Layout, id: StmtId) -> bool {
    let statement = &model.statements[id];
    let uses = layout.statements[id].uses.iter();
    let mut rows = uses
        .flat_map(|own| layout.coordinates(own))
        .filter_map(|(_, coordinate)| linear_part(coordinate.aff()?, statement.depth()));
    statement.stmt.has_loop() && !rows.any(|row| row.iter().any(|&own| own != 0))
}
