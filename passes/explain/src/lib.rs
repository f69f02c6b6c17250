//! The steps of the align-and-distribute method for each nest, as a lecturer would show them.

mod bounds;
mod transformation;

use std::collections::HashMap;

use itertools::Itertools;
use lxopt_access_matrix::{Nest, Nests, names, show_matrix, show_rows};
use lxopt_align::{Choice, PROCS, align, grid_option, instances};
use lxopt_ir::Function;
use lxopt_legalize::{Mapping, legalize};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_placement::Grid;
use lxopt_poly::{Plan, StmtId, vars};
use lxopt_sets::{GaveUp, Solver};

pub use transformation::Transformation;

/// More dependences than this are counted and not listed.
const MOST_DEPENDENCES: usize = 24;

/// `--explain`.
pub const EXPLAIN: PassInfo = PassInfo {
    name: "explain",
    summary: "Show the steps of the align-and-distribute method",
    description: "Prints each nest's dependences, its access matrix, each dropped row and why, the displacements, \
        T = H*U, the Fourier-Motzkin eliminations and the bounds. It explains the plan that a nest carries, or else \
        the one that `--align` would write. Given after `--hnf-codegen` on the command line, it runs just before it, \
        while the plan is still there. See [the method](method.md).",
    options: &[PROCS],
    run,
};

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let grid = grid_option(options, function)?;
    let nests = context.analysis::<Nests>(function);
    if nests.iter()?.next().is_none() {
        context.report(format!("@{} has no affine loop to explain", function.name));
    }
    for (nest, number) in nests.iter()?.zip(1..) {
        let statements = names(&nest.model, nest.model.statements.indices());
        context.report(format!("@{}, nest {number}: {statements}", function.name));
        let grid = grid.as_ref().unwrap_or(&nest.layout.grid);
        let lecture = Lecture { nest, function, grid, context, solver: Solver::default() };
        if let Err(reason) = lecture.give() {
            lecture.say(format!("the explanation ends here, as {reason}"));
        }
        context.report("");
    }
    Ok(Outcome::Unchanged)
}

struct Lecture<'a> {
    nest: &'a Nest,
    function: &'a Function,
    grid: &'a Grid,
    context: &'a Context,
    solver: Solver,
}

impl Lecture<'_> {
    fn give(&self) -> Result<(), GaveUp> {
        self.dependences();
        self.heading("2. Data access matrix");
        for matrix in &self.nest.matrices {
            self.say(show_matrix(matrix, self.nest, self.function));
        }
        let (mapping, choice) = self.derivation()?;
        self.heading("3. Legality and padding");
        let Some(plan) = self.legality(mapping.as_ref())? else { return Ok(()) };
        let all = self.nest.model.statements.indices();
        let all: Vec<_> = all.map(|id| Transformation::new(self.nest, plan, id)).try_collect()?;
        self.heading("4. Alignment");
        self.alignment(&all, choice.as_ref())?;
        self.heading("5. Code generation");
        for (_, same) in &all.iter().chunk_by(|own| &own.matrix) {
            self.code_generation(&same.collect_vec())?;
        }
        self.heading("6. Guard elimination");
        self.guards(plan)
    }

    fn heading(&self, text: &str) {
        self.context.report(format!("\n{text}"));
    }

    fn say(&self, text: impl AsRef<str>) {
        text.as_ref().lines().for_each(|line| self.context.report(format!("  {line}")));
    }

    fn dependences(&self) {
        self.heading("1. Dependences");
        let Nest { model, dependences, .. } = self.nest;
        let described =
            dependences.iter().map(|own| model.describe(own, self.function, &self.solver));
        let mut described = described.unique();
        described.by_ref().take(MOST_DEPENDENCES).for_each(|line| self.say(line));
        match described.count() {
            0 if dependences.is_empty() => self.say("none between different instances"),
            0 => {}
            more => self.say(format!("and {more} more")),
        }
    }

    /// How `align` or `legalize` comes to the nest's plan, if either does; with no plan, how `align` makes one.
    fn derivation(&self) -> Result<(Option<Mapping>, Option<Choice>), GaveUp> {
        let aligned = align(self.nest.into(), self.grid, &self.solver)?;
        let Some(carried) = &self.nest.plan else { return Ok(aligned) };
        let gives_it = |mapping: &Mapping| {
            let levels = 0..carried.levels().max(mapping.plan.levels());
            let mut entries = carried.tuples.indices().cartesian_product(levels);
            entries.all(|(id, level)| carried.value(id, level) == mapping.plan.value(id, level))
        };
        if aligned.0.as_ref().is_some_and(gives_it) {
            return Ok(aligned);
        }
        Ok((legalize(self.nest.into(), &self.solver)?.filter(gives_it), None))
    }

    /// Shows how the rows were chosen, and gives the plan if it is legal.
    fn legality<'p>(&'p self, mapping: Option<&'p Mapping>) -> Result<Option<&'p Plan>, GaveUp> {
        let Nest { model, dependences, plan, .. } = self.nest;
        match (mapping, plan) {
            (Some(mapping), _) => {
                mapping
                    .decisions
                    .iter()
                    .for_each(|own| self.say(own.describe(model, self.function)));
                return Ok(Some(&mapping.plan));
            }
            (None, None) => self.say("no legal plan was found"),
            (None, Some(plan)) => match plan.check(dependences, &self.solver)? {
                Some(violation) => {
                    self.say(violation.diagnostic(model, plan, self.function).message)
                }
                None => {
                    self.say("the plan is given, and it reverses no dependence");
                    return Ok(Some(plan));
                }
            },
        }
        Ok(None)
    }

    fn alignment(&self, all: &[Transformation], choice: Option<&Choice>) -> Result<(), GaveUp> {
        let model = &self.nest.model;
        for own in all {
            let (name, tuple) = (&model.statements[own.id].name, &own.tuple);
            let tuple = show_rows(tuple, own.id, model, self.function);
            match own.show_displacement(model, self.function)? {
                Some(shift) => {
                    self.say(format!("D_{name} = {shift}, so {name} runs at J = {tuple}"))
                }
                None => self.say(format!("{name} runs at J = {tuple}")),
            }
        }
        if let Some(choice) = choice {
            for own in all {
                self.say(choice.describe_statement(own.id, self.nest.into(), self.function));
            }
            self.say(choice.describe(self.grid));
        }
        Ok(())
    }

    /// For statements with one matrix.
    fn code_generation(&self, same: &[&Transformation]) -> Result<(), GaveUp> {
        let statements = names(&self.nest.model, same.iter().map(|own| own.id));
        let Some(matrix) = &same[0].matrix else {
            self.say(format!("{statements}: no non-singular matrix describes the tuple, so it is scanned as it is"));
            return Ok(());
        };
        let factors = matrix.hermite()?;
        self.say(format!("{statements}: T = {matrix} = H*U"));
        self.say(format!("  H = {}, lower triangular: its diagonal gives the steps", factors.h));
        self.say(format!("  U = {}, unimodular: K = U*(I + D) is dense, and J = H*K", factors.u));
        for own in same {
            self.say(bounds::derive(own, &factors, &self.nest.model, self.function, &self.solver)?);
        }
        Ok(())
    }

    /// Counts the points of the new loops by which statements run there.
    fn guards(&self, plan: &Plan) -> Result<(), GaveUp> {
        let model = &self.nest.model;
        let mut points: HashMap<Vec<Option<i64>>, Vec<StmtId>> = HashMap::new();
        for (id, statement) in model.statements.iter_enumerated() {
            let rows = (0..plan.levels()).map(|level| plan.value(id, level)).collect_vec();
            let is_known = !rows.iter().flat_map(|row| row.vars()).any(vars::is_parameter);
            let Some(instances) = instances(statement, &self.solver)?.filter(|_| is_known) else {
                self.say("each loop is split where a statement starts or stops, so that its core has no guard");
                return Ok(());
            };
            for iterators in instances {
                let time = rows.iter().map(|row| row.evaluate(&|var| iterators[var.0 as usize]));
                points.entry(time.collect()).or_default().push(id);
            }
        }
        let kinds = points.values().map(|own| own.iter().copied().dedup().collect_vec()).counts();
        let kinds =
            kinds.into_iter().sorted_by_key(|(own, _)| (std::cmp::Reverse(own.len()), own.clone()));
        for (statements, count) in kinds {
            let is_alone = statements.len() == 1 && model.statements.len() > 1;
            let noun = if count == 1 { "point runs" } else { "points run" };
            let alone = if is_alone { " alone" } else { "" };
            self.say(format!("{count} {noun} {}{alone}", names(model, statements)));
        }
        self.say("where all the statements of a loop run is its core, which needs no guard");
        Ok(())
    }
}
