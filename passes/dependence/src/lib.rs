//! Prints the dependences of a whole function.

use itertools::Itertools;
use lxopt_ir::Function;
use lxopt_pass::{
    Analysis, Context, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult,
};
use lxopt_poly::{Dependence, Model, Scope, for_each_region, vars};
use lxopt_sets::{GaveUp, Solver};

/// `--print-deps`.
pub const PRINT_DEPS: PassInfo = PassInfo {
    name: "print-deps",
    summary: "Print the flow, anti and output dependences",
    description: "Lists the pairs of instances that touch one cell, at least one of them writing it, split by the loop \
        that carries them. Each has a distance for the loops around both statements, or where that varies a direction: \
        `<` if the source's iterator is the smaller, and `*` for either order. They are exact over the integers, for \
        all sizes. Where a subscript, bound or test is not affine the dependence is only `possible`. A statement with \
        no label is called `S` and its number. Loops inside a statement that is not affine are listed after the rest.",
    options: &[OptionSpec {
        name: "relations",
        kind: OptionKind::Flag,
        default: "false",
        help: "also print each set of pairs, with the sink's iterators primed",
    }],
    run: print,
};

/// The dependences of the function's body, and then those within each nest that its model cannot see into.
struct Dependences(Vec<(Model, Result<Vec<Dependence>, GaveUp>)>);

impl Analysis for Dependences {
    fn compute(function: &Function, _: &Context) -> Self {
        let whole = Model::new(function, &Scope::of(function), &function.body);
        let mut hidden = Vec::new();
        for statement in whole.statements.iter().filter(|statement| statement.is_compound()) {
            statement.stmt.kind.blocks().into_iter().for_each(|block| {
                lxopt_ir::walk(block, &mut |inner| {
                    hidden.extend(inner.as_loop().map(|own| own.var))
                })
            });
        }
        let mut models = vec![whole];
        for_each_region(function, &mut |region| {
            models.extend(Some(Model::of(region)).filter(|model| {
                model.loops.first().is_some_and(|first| hidden.contains(&first.var))
            }));
        });
        let with_dependences = |model: Model| {
            let dependences = model.dependences(&Solver::default());
            (model, dependences)
        };
        Self(models.into_iter().map(with_dependences).collect())
    }
}

fn print(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    for (number, (model, dependences)) in
        context.analysis::<Dependences>(function).0.iter().enumerate()
    {
        let title = match model.loops.first().filter(|_| number > 0) {
            Some(first) => format!(
                "@{}, within the nest over '{}'",
                function.name,
                function.name_of(first.var)
            ),
            None => format!("@{}", function.name),
        };
        let dependences = match dependences {
            Ok(dependences) => dependences,
            Err(reason) => {
                context.report(format!("{title}: the dependences are unknown, as {reason}"));
                continue;
            }
        };
        let solver = Solver::default();
        let line = |dependence: &Dependence| {
            let described = model.describe(dependence, function, &solver);
            if options.flag("relations") {
                format!("{described}: {}", relation(dependence, model, function, &solver))
            } else {
                described
            }
        };
        let mut lines = dependences.iter().map(line).unique().collect_vec();
        let certain: std::collections::HashSet<_> = lines.iter().cloned().collect();
        lines.retain(|line| {
            line.strip_prefix("possible ").is_none_or(|rest| !certain.contains(rest))
        });
        context.report(format!(
            "{title}: {} dependence{}",
            lines.len(),
            if lines.len() == 1 { "" } else { "s" }
        ));
        lines.iter().for_each(|line| context.report(format!("  {line}")));
    }
    Ok(Outcome::Unchanged)
}

fn relation(
    dependence: &Dependence,
    model: &Model,
    function: &Function,
    solver: &Solver,
) -> String {
    let pairs =
        solver.simplify(&dependence.relation).unwrap_or_else(|_| dependence.relation.clone());
    let mut names = Function { vars: function.vars.clone(), ..Function::default() };
    let mut iterators = std::collections::HashMap::new();
    for var in pairs.vars().into_iter().filter(|&var| !vars::is_parameter(var)) {
        let (id, depth, mark) = match vars::depth_of(var) {
            Some(depth) => (dependence.source, depth, ""),
            None => (dependence.sink, (var.0 - vars::sink_iterator(0).0) as usize, "'"),
        };
        let name = model
            .iterator_vars(id)
            .get(depth)
            .map_or(format!("inner{depth}"), |&own| function.name_of(own).into());
        iterators.insert(var, names.new_iterator(name + mark));
    }
    names.show(&model.symbols.test(&pairs, &|var| iterators[&var].into()))
}
