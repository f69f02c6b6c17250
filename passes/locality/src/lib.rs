//! Counts the accesses of a run that are remote, by running the function in the reference interpreter.
//!
//! So it takes any program, before or after code generation, and owes nothing to the cost model of `align`.

mod report;
mod sites;
mod tally;

use indexmap::IndexMap;
use lxopt_interp::{Argument, Arguments, Inputs, Interpreter, Value, replace_with_stand_ins};
use lxopt_ir::{Diagnostic, Directive, Expr, Function, Span, StmtKind, VarId, walk};
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult};
use lxopt_placement::Grid;

pub use report::{Counts, Locality, ReferenceCounts};

/// The processors when nothing gives their number.
const DEFAULT_PROCESSORS: i64 = 4;
/// About ten million instances of a stencil.
const MOST_STEPS: u64 = 400_000_000;

/// `--print-locality`.
pub const PRINT_LOCALITY: PassInfo = PassInfo {
    name: "print-locality",
    summary: "Count the remote accesses of each reference and each processor",
    description: "Runs the function on generated data, with the sizes that `--param` gives, for up to 400 million \
        interpreter steps. An instance runs on the owner of the template cell that its space rows give. A compound \
        assignment is a read and a write, and private temporaries do not count. `distinct` counts a remote element \
        once for each processor. See [the method](method.md#locality).",
    options: &[OptionSpec {
        name: "procs",
        kind: OptionKind::Ints(1, 1 << 20),
        default: "",
        help: "The processor grid, such as 4 or 2x2; by default that of the `processors` directive, or else 4",
    }],
    run,
};

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let locality = measure(function, options.ints("procs"), &context.settings.params)?;
    context.report(locality.to_string());
    Ok(Outcome::Unchanged)
}

/// The locality of one run on the grid with extents `procs`; with none, on that of the `processors` directive.
pub fn measure(
    function: &Function,
    procs: &[i64],
    params: &IndexMap<String, i64>,
) -> Result<Locality, Diagnostic> {
    require_sizes(function, params)?;
    let inputs = Inputs { params: params.clone(), ..Inputs::default() };
    let mut arguments = Arguments::generate(function, &inputs)
        .map_err(|fault| Diagnostic::error(function.span, fault.to_string()))?;
    let (mut probed, sites) = sites::instrument(function)?;
    replace_with_stand_ins(&mut probed, &|_| true);
    let mut scalars = vec![None; probed.vars.len()];
    for (param, argument) in function.params.iter().zip(arguments.0.values()) {
        if let Argument::Scalar(value) = argument {
            scalars[param.var.index()] = Some(*value);
        }
    }
    let grid = grid(function, procs, &|var| scalars[var.index()])?;
    let mut tally = tally::Tally::new(&probed, &sites, &grid, scalars);
    Interpreter { step_limit: MOST_STEPS, ..Interpreter::default() }
        .observe(&probed, &mut arguments, &mut |instance| tally.observe(instance))
        .map_err(|fault| {
            fault
                .diagnostic
                .with_note(function.span, "locality is counted by running this function")
        })?;
    tally.finish()
}

fn grid(
    function: &Function,
    procs: &[i64],
    known: &impl Fn(VarId) -> Option<Value>,
) -> Result<Grid, Diagnostic> {
    let (mut extents, mut span): (_, Span) = (Some(vec![DEFAULT_PROCESSORS]), function.span);
    walk(&function.body, &mut |stmt| {
        if let StmtKind::Directive(Directive::Processors(_, own)) = &stmt.kind {
            let value = |extent| Some(Value::of(extent, known)?.bits as i64);
            (extents, span) = (own.iter().map(value).collect(), stmt.span);
        }
    });
    if !procs.is_empty() {
        (extents, span) = (Some(procs.to_vec()), function.span);
    }
    let unknown = "the arguments do not give this grid; give it with 'procs='";
    Grid::new(&extents.ok_or_else(|| Diagnostic::error(span, unknown))?)
        .map_err(|fault| Diagnostic::error(span, fault.to_string()))
}

/// A count for a size that the user did not choose would mislead.
fn require_sizes(function: &Function, params: &IndexMap<String, i64>) -> Result<(), Diagnostic> {
    let mut shaping: Vec<&Expr> = function.shapes().values().flat_map(|own| own.exprs()).collect();
    walk(&function.body, &mut |stmt| match &stmt.kind {
        StmtKind::Assign(assign) => {
            shaping.extend(&assign.target.subscripts);
            assign.value.walk(&mut |node| {
                if let Expr::Load(place) = node {
                    shaping.extend(&place.subscripts);
                }
            });
        }
        StmtKind::Assume(_) => {}
        kind => shaping.extend(kind.exprs()),
    });
    let is_size = |&var: &VarId| {
        !function.is_array(var)
            && function.vars[var].ty.scalar.is_integer()
            && shaping.iter().any(|expr| expr.mentions(var))
    };
    let sizes = function.params.iter().map(|param| param.var).filter(is_size);
    let missing = sizes.map(|var| function.name_of(var)).filter(|name| !params.contains_key(*name));
    let flags: Vec<_> = missing.map(|name| format!("--param {name}=...")).collect();
    if flags.is_empty() {
        return Ok(());
    }
    let message = format!("counting accesses needs the sizes: give {}", flags.join(" "));
    Err(Diagnostic::error(function.span, message))
}
