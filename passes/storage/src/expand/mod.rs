//! `--expand`: gives the values that share a cell cells of their own.

mod classes;
mod stores;
mod worth;

use std::collections::HashSet;

use itertools::Itertools;
use lxopt_dataflow::{Accesses, Action, Constants, Order, Site};
use lxopt_ir::{Block, Function, Role, Stmt, StmtKind, VarId, attr, heading};
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::Scope;
use lxopt_sets::{GaveUp, Solver};

use crate::{cells, edit, fallback};
use classes::Flow;
use stores::Expansion;
use worth::Candidate;

/// `--expand`.
pub const EXPAND: PassInfo = PassInfo {
    name: "expand",
    summary: "Give reused scalars and arrays a cell for each iteration",
    description: "Maximal static expansion: writes share a cell only if one read may take its value from either, so \
        no choice is left for run time. The other forms give each assignment an array of its own, and a read with \
        several possible sources looks up the last writer. Last values are copied back to the arguments. If the new \
        arrays cannot be allocated, or exceed the limit, the original statements run. `--fold` takes back what the \
        final loops do not need.",
    options: &[
        OptionSpec {
            name: "form",
            kind: OptionKind::Choice(&["static", "single-assignment", "ssa"]),
            default: "static",
            help: "static expansion, one cell for each instance, or one array for each statement",
        },
        OptionSpec {
            name: "all",
            kind: OptionKind::Flag,
            default: "false",
            help: "also expand statically where that frees no loop from a variable's dependences",
        },
        crate::MEMORY_LIMIT,
        lxopt_loops::AUTO,
        OptionSpec {
            name: "fallback",
            kind: OptionKind::Flag,
            default: "true",
            help: "keep the original statements for when the memory cannot be had",
        },
    ],
    run,
};

/// The memory limit of `auto`, unless the user sets one.
const USUAL_LIMIT: i64 = 1 << 30;

/// What gets a cell of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// Each class of instances that no read has to choose among.
    Static,
    /// Each instance, but for the turns of a loop whose count is not known.
    SingleAssignment,
    /// Each statement's writes to each original cell.
    Ssa,
}

/// Why a variable keeps its storage.
enum Refusal {
    GaveUp(GaveUp),
    Because(&'static str),
}

impl From<GaveUp> for Refusal {
    fn from(reason: GaveUp) -> Self {
        Self::GaveUp(reason)
    }
}

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    let form = match options.text("form") {
        Some("single-assignment") => Form::SingleAssignment,
        Some("ssa") => Form::Ssa,
        _ => Form::Static,
    };
    let is_auto = options.flag("auto");
    let limit = options
        .int(crate::MEMORY_LIMIT.name)
        .or(context.settings.memory_limit)
        .or(is_auto.then_some(USUAL_LIMIT));
    let mut expander = Expander {
        form,
        is_eager: options.flag("all") || is_auto || form != Form::Static,
        room: limit,
        hoisted: Vec::new(),
        context,
    };
    // The copy that `--plain-path` keeps would pin every argument.
    let mut own = function.clone();
    if let Some(versions) = function.versions() {
        own.body.truncate(heading(&own.body));
        own.body.extend(versions.then.clone());
    }
    let (outside, mut original) = (own.body.len() - function.optimized().len(), own.body.clone());
    let changed = if is_auto {
        expander.where_it_pays(&mut own)
    } else {
        let all = own.vars.indices().collect_vec();
        expander.variables(&mut own, &all)
    };
    if !changed {
        return Ok(Outcome::Unchanged);
    }
    let kept = original[..heading(&original)]
        .iter()
        .zip(&own.body)
        .take_while(|(old, new)| old == new)
        .count();
    let (new, arrays) = (own.body.split_off(kept), expander.hoisted);
    let rest = if options.flag("fallback") {
        fallback::guard(&own, arrays, new, original.split_off(kept), limit)
    } else {
        [arrays, new].concat()
    };
    *function.optimized() = [&own.body[outside.min(kept)..], &rest].concat();
    function.vars = own.vars;
    Ok(Outcome::Changed)
}

struct Expander<'a> {
    form: Form,
    /// Whether to expand where that frees no loop.
    is_eager: bool,
    /// How many bytes the arrays of constant size may still take.
    room: Option<i64>,
    /// The new arrays that can be declared before everything else.
    hoisted: Block,
    context: &'a Context,
}

impl Expander<'_> {
    /// Expands the shared cells of each loop that gains by it, and its private scalars too if that is what it takes.
    fn where_it_pays(&mut self, function: &mut Function) -> bool {
        let mut changed = false;
        for candidate in Candidate::all(function, self.context) {
            let with_private = [&candidate.shared[..], &candidate.private].concat();
            for cells in [candidate.shared.clone(), with_private].into_iter().dedup() {
                let (mut expanded, context) =
                    (function.clone(), Context::new(self.context.settings.clone()));
                let mut trial =
                    Expander { hoisted: self.hoisted.clone(), context: &context, ..*self };
                cells
                    .iter()
                    .filter(|var| candidate.private.contains(var))
                    .for_each(|&var| worth::share(&mut expanded, var));
                if trial.variables(&mut expanded, &cells)
                    && candidate.plan_if_repaid(&mut expanded, cells.len(), &context)
                {
                    context.take_diagnostics().into_iter().for_each(|own| self.context.emit(own));
                    (*function, self.room, self.hoisted, changed) =
                        (expanded, trial.room, trial.hoisted, true);
                    break;
                }
            }
        }
        changed
    }

    /// Expands those of `vars` that can be, and says whether there are any.
    fn variables(&mut self, function: &mut Function, vars: &[VarId]) -> bool {
        let (assigned, pinned, mut changed) =
            (function.assigned(), edit::pinned(function, &function.body), false);
        for &var in vars.iter().unique().filter(|&var| assigned[*var] && !pinned.contains(var)) {
            let reason = match self.variable(function, var) {
                Ok(is_expanded) => {
                    changed |= is_expanded;
                    continue;
                }
                Err(Refusal::GaveUp(reason)) => reason.to_string(),
                Err(Refusal::Because(reason)) => reason.into(),
            };
            self.context.remark(
                function.span,
                format!("'{}' is not expanded: {reason}", function.name_of(var)),
            );
        }
        changed
    }

    fn variable(&mut self, function: &mut Function, var: VarId) -> Result<bool, Refusal> {
        let (scope, solver) = (Scope::of(function), Solver::new(crate::LONG_BUDGET));
        let mut accesses =
            Accesses::of(function, &scope, &function.body, Constants::Outer, &|own| own == var);
        let shape = function.shapes().get(&var).copied().cloned().unwrap_or_default();
        let declared = edit::outlives_call(function, var)
            .then(|| cells::declared(function, &mut accesses, &shape));
        let sites = accesses.sites(var);
        if !is_reused(&accesses, sites, &solver)? {
            return Ok(false);
        }
        if function.vars[var].ty.is_vector() || sites.iter().any(|site| site.place.lanes > 1) {
            return Err(Refusal::Because("it is accessed as a vector"));
        }
        let exit = declared.as_ref().map(|(cells, _)| {
            let mut exit = Site::exit(var, shape.dims.len());
            (exit.domain, exit.span) = (cells.clone(), sites[0].span);
            exit
        });
        let flow = Flow::of(&accesses, sites, exit.as_ref(), &solver)?;
        if !self.is_eager && !frees_a_loop(&flow)? {
            return Ok(false);
        }
        let is_bounded = declared.is_none_or(|(_, is_exact)| is_exact);
        let Some(expansion) = Expansion::plan(function, &flow, &shape, self.form, is_bounded)?
        else {
            return Err(Refusal::Because(
                "any read may need its first value, or any of its writes",
            ));
        };
        let arrays = expansion.declarations(function);
        let bytes = arrays.iter().filter_map(|array| fallback::constant_bytes(function, array));
        let room = self.room.map(|room| bytes.fold(room, i64::saturating_sub));
        if room.is_some_and(|room| room < 0) {
            return Err(Refusal::Because("it would exceed the memory limit"));
        }
        let shapes = arrays.iter().map(|array| describe(function, array)).join(", ");
        let is_outermost = sites[0].action != Action::Declare || sites[0].depth() == 0;
        let (hoisted, nearby): (Block, Block) = arrays.into_iter().partition(|array| {
            let is_argument = |var: VarId| function.vars[var].role == Role::Param;
            let names_local = |size: &&lxopt_ir::Expr| {
                size.any(&|node| node.named_var().is_some_and(|own| !is_argument(own)))
            };
            is_outermost
                && array.attrs.has(attr::UNINIT)
                && !array.kind.exprs().iter().any(names_local)
        });
        expansion.apply(function, nearby)?;
        self.room = room;
        self.hoisted.extend(hoisted);
        self.context.remark(
            sites[0].span,
            format!("'{}' is expanded into {shapes}", function.name_of(var)),
        );
        Ok(true)
    }
}

fn describe(function: &Function, array: &Stmt) -> String {
    let StmtKind::Decl(decl) = &array.kind else { return String::new() };
    match &decl.shape {
        Some(shape) => format!("[{}]", cells::show_extents(function, shape)),
        None => "a scalar".into(),
    }
}

/// Whether a cell may be written after another instance has read or written it.
fn is_reused(accesses: &Accesses, sites: &[Site], solver: &Solver) -> Result<bool, GaveUp> {
    let outermost =
        sites.first().filter(|site| site.action == Action::Declare).map_or(0, Site::depth);
    for write in sites.iter().filter(|site| site.action == Action::Write) {
        for other in sites.iter().filter(|site| site.is_access()) {
            let common = other.common_depth(write);
            let within = (other.ordinal() < write.ordinal()).then_some(Order::Within(common));
            for order in (outermost..common).map(Order::CarriedBy).chain(within) {
                if !solver.is_empty(&accesses.meetings(other, write, order))? {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}

/// Whether some `for` carries dependences on the variable, but none of its values.
fn frees_a_loop(flow: &Flow) -> Result<bool, GaveUp> {
    let mut seen: HashSet<usize> = flow.carriers.clone();
    for site in flow.sites {
        for (depth, &own) in site.loops.iter().enumerate().skip(flow.outermost) {
            if seen.insert(own) && flow.accesses.loops[own].iterator.is_some() {
                let inside = flow
                    .sites
                    .iter()
                    .filter(|other| other.is_access() && other.loops.get(depth) == Some(&own));
                if flow.accesses.carries(&inside.collect_vec(), depth, flow.solver)? {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}
