//! Where an expansion pays: it frees enough work from a loop's cycles to repay the memory that it touches.
//!
//! Fresh pages for a cell in every iteration would cost more than most loops gain. So the loop is planned in blocks,
//! within which its cycles run one after the other, and `fold` then keeps only the cells of one block.

use itertools::Itertools;
use lxopt_ir::{Function, Span, Stmt, StmtKind, VarId};
use lxopt_loops::{Aim, Refusal, Site, Unnamed, cycles, pays, rewrite_loops};
use lxopt_nest::{Group, Nest, Work};
use lxopt_pass::{Context, Outcome};

/// The cycles of an iteration that must become parallel for each new cell that it fills. With fewer, one core
/// gains as much by overlapping them with the recurrence.
const CYCLES_PER_CELL: f64 = 50.0;

/// The iterations in a block: enough to hide two barriers, and few enough for the first-level cache.
const BLOCK: i64 = 2048;

/// A serial loop with dear work, and the cells that all its iterations use.
pub(super) struct Candidate {
    span: Span,
    /// The variables that it assigns at constant subscripts, once for each assignment.
    pub shared: Vec<VarId>,
    /// The scalars that it declares, which tie their statements together.
    pub private: Vec<VarId>,
    /// The cycles of an iteration that lie on no carried cycle of dependences.
    free: f64,
}

fn aim() -> Aim<'static> {
    Aim { verb: "expand", name: None, unnamed: Unnamed::Innermost }
}

/// The cycles of dependences, joined where they share a private scalar.
fn components<'a>(nest: &'a Nest<'a>) -> Vec<Group<'a>> {
    Group::whole(nest).components(&|_, depth| depth > 0)
}

fn free_cycles(site: &mut Site) -> Result<f64, Refusal> {
    let study = site.study()?;
    let (nest, mut free) = (site.nest(&study), 0.0);
    for component in components(&nest) {
        if component.is_parallel(&|id| study.model.forward(id, 0))? {
            free += cycles(&nest, &component.members, 1)?;
        }
    }
    Ok(free)
}

impl Candidate {
    pub fn all(function: &Function, context: &Context) -> Vec<Self> {
        let (mut found, quiet) = (Vec::new(), Context::new(context.settings.clone()));
        let _ = rewrite_loops(&mut function.clone(), &quiet, aim(), |site| {
            let body = &site.counted.body;
            let (mut shared, mut declared) = (Vec::new(), Vec::new());
            lxopt_ir::walk(body, &mut |stmt| match &stmt.kind {
                StmtKind::Decl(decl) => declared.push(decl.var),
                _ => shared.extend(
                    stmt.target()
                        .filter(|own| {
                            !declared.contains(&own.var)
                                && own.subscripts.iter().all(|at| at.as_int().is_some())
                        })
                        .map(|own| own.var),
                ),
            });
            // A cell that only its own updates name is a reduction, which no expansion frees.
            let is_used = |var: VarId| body.iter().filter(|own| own.mentions(var)).count() > 1;
            if !shared.iter().copied().any(is_used)
                || Work::of(body, site.function).operations / 2.0 < CYCLES_PER_CELL
            {
                return Ok(None);
            }
            let Some(study) = site.study_if_serial()? else { return Ok(None) };
            let all = study.model.statements.indices().collect_vec();
            if pays(&site.nest(&study), &all, 1)? == lxopt_ir::Expr::bool(false)
                || site.is_in_parallel_nest()
            {
                return Ok(None);
            }
            // An `index` may be a size or a bound, which must not be assigned.
            declared.retain(|&var| {
                !site.function.is_array(var) && site.function.vars[var].ty != lxopt_ir::Type::INDEX
            });
            found.push(Self {
                span: site.stmt.span,
                shared,
                private: declared,
                free: free_cycles(site)?,
            });
            Ok(None)
        });
        found
    }

    /// Plans its loop in `expanded` in blocks, if that has gained enough for this many cells in each iteration.
    pub fn plan_if_repaid(&self, expanded: &mut Function, cells: usize, context: &Context) -> bool {
        let outcome =
            rewrite_loops(expanded, &Context::new(context.settings.clone()), aim(), |site| {
                if site.stmt.span != self.span
                    || free_cycles(site)? - self.free < CYCLES_PER_CELL * cells as f64
                {
                    return Ok(None);
                }
                let mut study = site.study()?;
                let (blocks, mut plan) = (study.blocks(BLOCK, site), study.original.clone());
                for (place, component) in (0i64..).zip(components(&site.nest(&study))) {
                    for &id in &component.members {
                        plan.tuples[id].splice(..1, [blocks.clone().into(), place.into()]);
                    }
                }
                site.attach(&study, &plan).map(Some)
            });
        outcome.is_ok_and(|own| own == Outcome::Changed)
    }
}

/// Declares a private scalar at the start of the function, so that it is expanded like one that all iterations use.
pub(super) fn share(function: &mut Function, var: VarId) {
    let zero = lxopt_ir::Expr::zero(function.vars[var].ty);
    lxopt_ir::walk_mut(&mut function.body, &mut |stmt| {
        if let StmtKind::Decl(decl) = &stmt.kind
            && decl.var == var
        {
            let first = decl.init.clone().unwrap_or(zero.clone());
            *stmt = Stmt::set(var, first, stmt.span);
        }
    });
    let position = lxopt_ir::heading(&function.body);
    function.body.insert(position, Stmt::define(var, zero, function.span));
}
