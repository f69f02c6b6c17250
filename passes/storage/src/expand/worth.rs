//! Where an expansion pays: it frees enough work from a loop's cycles to repay the memory that it touches.

use itertools::Itertools;
use lxopt_ir::{Function, Span, Stmt, StmtKind, VarId};
use lxopt_loops::{Aim, Refusal, Site, Unnamed, cycles, pays, rewrite_loops};
use lxopt_nest::{Group, Work};
use lxopt_pass::Context;

/// The cycles of an iteration that must become parallel for each new cell that it fills.
const CYCLES_PER_CELL: f64 = 10.0;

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

/// Visits the outermost loops for which `visit` has an answer.
fn survey<T>(
    function: &Function,
    context: &Context,
    visit: impl Fn(&mut Site) -> Result<Option<T>, Refusal>,
) -> Vec<T> {
    let (mut found, quiet) = (Vec::new(), Context::new(context.settings.clone()));
    let aim = Aim { verb: "expand", name: None, unnamed: Unnamed::Try };
    let _ = rewrite_loops(&mut function.clone(), &quiet, aim, |site| {
        Ok(visit(site)?.map(|own| found.push(own)).map(|()| vec![site.stmt.clone()]))
    });
    found
}

fn free_cycles(site: &mut Site) -> Result<f64, Refusal> {
    let study = site.study()?;
    let (nest, mut free) = (site.nest(&study), 0.0);
    for component in Group::whole(&nest).components(&|_, depth| depth > 0) {
        if component.is_parallel(&|id| study.model.forward(id, 0))? {
            free += cycles(&nest, &component.members, 1)?;
        }
    }
    Ok(free)
}

impl Candidate {
    pub fn all(function: &Function, context: &Context) -> Vec<Self> {
        survey(function, context, |site| {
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
            let is_straight =
                !body.iter().any(|stmt| stmt.any(&|own: &Stmt| own.as_loop().is_some()));
            if !is_straight
                || !shared.iter().copied().any(is_used)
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
            Ok(Some(Self {
                span: site.stmt.span,
                shared,
                private: declared,
                free: free_cycles(site)?,
            }))
        })
    }

    /// Whether its loop in `expanded` has gained enough for this many cells in each iteration.
    pub fn is_repaid(&self, expanded: &Function, cells: usize, context: &Context) -> bool {
        let free = survey(expanded, context, |site| {
            (site.stmt.span == self.span).then(|| free_cycles(site)).transpose()
        });
        free.into_iter().any(|free| free - self.free >= CYCLES_PER_CELL * cells as f64)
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
            *stmt = Stmt::assign(lxopt_ir::Access::new(var, Vec::new()), first, stmt.span);
        }
    });
    let position = lxopt_ir::heading(&function.body);
    function.body.insert(position, Stmt::define(var, zero, function.span));
}
