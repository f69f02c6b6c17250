//! Prints how much a function does, as polynomials in its sizes.

use itertools::Itertools;
use lxopt_ir::{Expr, Function};
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::{Model, NestAtoms, Scope, Statement, vars};
use lxopt_sets::{Conj, Constraint, GaveUp, Set, Solver, Var};
use lxopt_symbolic::{Atoms, Poly, points};

/// `--print-cost`.
pub const PRINT_COST: PassInfo = PassInfo {
    name: "print-cost",
    summary: "Print counts of instances, operations and array cells as polynomials in the sizes",
    description: "For each statement, how often it runs and how many arithmetic operations that makes; for each array, \
        how many cells are touched. The counts are exact, and come with the sizes for which they hold where no one \
        polynomial serves all. Where `--param` gives the sizes, the value follows. A count that depends on data, or on \
        the remainder of a size, is reported as such.",
    options: &[],
    run,
};

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let model = Model::new(function, &Scope::of(function), &function.body);
    let printer = Printer { function, model: &model, context, solver: Solver::default() };
    context.report(format!("@{}:", function.name));
    for statement in
        model.statements.iter().filter(|statement| statement.depth() > 0 || statement.is_compound())
    {
        let each = if statement.is_compound() {
            "a number of operations that depends on data".into()
        } else {
            match operations(statement, function) {
                1 => "1 operation".to_string(),
                count => format!("{count} operations"),
            }
        };
        context.report(format!(
            "  {}, with {each}, runs {}",
            statement.name,
            printer.count(Ok(Some(statement.domain.clone())), &statement.iterators())
        ));
    }
    let arrays = model
        .statements
        .iter()
        .flat_map(|statement| &statement.references)
        .map(|own| own.place.var);
    for array in arrays.filter(|&var| function.is_array(var)).unique() {
        let cell = (0..function.vars[array].rank.unwrap_or(0)).map(vars::subscript).collect_vec();
        context.report(format!(
            "  '{}' has a footprint of {}",
            function.name_of(array),
            printer.count(footprint(&model, array, &printer.solver), &cell)
        ));
    }
    Ok(Outcome::Unchanged)
}

/// The arithmetic of an assignment, apart from its subscripts.
fn operations(statement: &Statement, function: &Function) -> usize {
    let mut count = 0;
    statement.stmt.walk_exprs(&mut |node| {
        let computes =
            matches!(node, Expr::Unary(..) | Expr::Binary(..) | Expr::Math(..) | Expr::Call(..));
        count += usize::from(
            computes
                && function.type_of(node.operands().last().unwrap_or(&node)).scalar
                    != lxopt_ir::Scalar::Index,
        );
    });
    count
}

/// The cells of `array` that are touched, in disjoint pieces; `None` if that depends on data.
fn footprint(
    model: &Model,
    array: lxopt_ir::VarId,
    solver: &Solver,
) -> Result<Option<Set>, GaveUp> {
    let Some(cells) = model.cells(array, &|_| true, solver)? else { return Ok(None) };
    solver.make_disjoint(&solver.coalesce(&cells)?).map(Some)
}

struct Printer<'a> {
    function: &'a Function,
    model: &'a Model,
    context: &'a Context,
    solver: Solver,
}

impl Printer<'_> {
    fn count(&self, set: Result<Option<Set>, GaveUp>, over: &[Var]) -> String {
        let cases = match set {
            Ok(Some(set)) => points(&set, over, &self.model.context, &self.solver),
            Ok(None) => return "a number that depends on data".into(),
            Err(reason) => Err(reason),
        };
        match cases {
            Ok(Some(cases)) if cases.is_empty() => "0".into(),
            Ok(Some(cases)) => {
                cases.iter().map(|(when, count)| self.case(when, count)).join("; ")
                    + &self.value(&cases).map_or(String::new(), |value| format!(", here {value}"))
            }
            Ok(None) => "a number that is no polynomial in the sizes".into(),
            Err(reason) => format!("an unknown number, as {reason}"),
        }
    }

    fn case(&self, when: &Conj, count: &Poly) -> String {
        let mut symbols = self.model.symbols.clone();
        let count = NestAtoms { symbols: &mut symbols, iterators: &[], varies: &|_| false }
            .expr(count)
            .map_or("?".into(), |own| self.function.show(&own));
        if when.constraints().is_empty() {
            count
        } else {
            format!(
                "{count} if {}",
                self.function.show(&symbols.test(when, &|_| unreachable!("only sizes are left")))
            )
        }
    }

    /// The count for the sizes that `--param` gives, if it gives all that matter.
    fn value(&self, cases: &[(Conj, Poly)]) -> Option<i64> {
        let given = |var| {
            self.context
                .settings
                .params
                .get(&self.function.show(self.model.symbols.get(var)?))
                .copied()
        };
        let needed = cases
            .iter()
            .flat_map(|(when, count)| when.vars().into_iter().chain(count.vars()))
            .collect_vec();
        let values = needed
            .iter()
            .map(|&var| Some(Constraint::equal(var, given(var)?)))
            .collect::<Option<Conj>>()
            .filter(|_| !needed.is_empty())?;
        let applies =
            cases.iter().find(|case| self.solver.is_empty(&case.0.intersect(&values)) == Ok(false));
        applies.map_or(Some(0), |case| {
            case.1.substitute_all(&|var| given(var).map(Poly::from)).as_constant()
        })
    }
}
