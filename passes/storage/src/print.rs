//! `--print-dataflow`.

use itertools::Itertools;
use lxopt_dataflow::{Accesses, Action, Constants, Site};
use lxopt_ir::Function;
use lxopt_pass::{Context, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::Scope;

use crate::{cells, edit};

/// `--print-dataflow`.
pub const PRINT_DATAFLOW: PassInfo = PassInfo {
    name: "print-dataflow",
    summary: "Print which write gives each read its value, instance by instance",
    description: "Lists the sources of each read of a variable that the function assigns, and of each argument's last \
        values. A source is exact where control and subscripts are affine. Under a `while`, a test on data or an \
        indirect subscript, the lines that start with `maybe` are writes that may come later than it.",
    options: &[],
    run,
};

fn run(function: &mut Function, _: &Options, context: &Context) -> PassResult {
    let (assigned, scope) = (function.assigned(), Scope::of(function));
    let mut accesses =
        Accesses::of(function, &scope, &function.body, Constants::All, &|var| assigned[var]);
    let mut exits = Vec::new();
    for (&var, shape) in
        scope.shapes.iter().filter(|own| assigned[*own.0] && edit::outlives_call(function, *own.0))
    {
        let mut exit = Site::exit(var, shape.dims.len());
        exit.domain = cells::declared(function, &mut accesses, shape).0;
        exits.push(exit);
    }
    let reads = accesses.by_variable.values().flatten().filter(|site| site.action == Action::Read);
    context.report(format!("@{}:", function.name));
    for read in reads.sorted_by_key(|site| site.ordinal()).chain(&exits) {
        let (sites, solver) = (accesses.sites(read.place.var), crate::solver());
        let lines = accesses
            .reaching(sites, read, &solver)
            .and_then(|reaching| accesses.describe(function, sites, read, &reaching, &solver))
            .unwrap_or_else(|reason| vec![format!("unknown: {reason}")]);
        let place = if read.path.is_empty() {
            let cell = (0..read.subscripts.len()).map(|own| format!("e{own}")).join(", ");
            format!("{}[{cell}]", function.name_of(read.place.var))
        } else {
            function.show_place(&read.place)
        };
        if !lines.is_empty() {
            context
                .report(format!("  {} reads {place} from", accesses.show_instance(function, read)));
            lines.iter().for_each(|line| context.report(format!("    {line}")));
        }
    }
    Ok(Outcome::Unchanged)
}
