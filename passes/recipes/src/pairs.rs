//! The recipes for a loop and one inside it.

use lxopt_ir::{Function, Stmt, StmtKind};
use lxopt_loops::{Aim, Refusal, Site, Study, Unnamed, is_called, rewrite_loops};
use lxopt_pass::{Context, PassResult};
use lxopt_poly::{StmtId, Unordered};
use lxopt_sets::{Constraint, GaveUp};

use crate::reorder::Made;

/// The greatest factor that `skew` tries by itself.
const STEEPEST_WAVEFRONT: i64 = 16;
/// Marks the loops of a skewed row with their old number, until they have their names back.
const SKEWED: &str = "skewed";

pub(crate) fn interchange(
    function: &mut Function,
    context: &Context,
    name: Option<&str>,
    other: Option<&str>,
) -> PassResult {
    let encloses = |outer, inner| {
        let holds = |stmt: &Stmt| {
            is_called(stmt, outer, function)
                && inside(stmt).any(|own| own.any(&|own| is_called(own, inner, function)))
        };
        lxopt_ir::any(&function.body, &holds)
    };
    let is_inside_out = other.is_some() && !encloses(name, other) && encloses(other, name);
    let (outer, inner) = if is_inside_out { (other, name) } else { (name, other) };
    rewrite_loops(
        function,
        context,
        Aim { verb: "interchange", name: outer, unnamed: Unnamed::Insist },
        |site| {
            if outer.is_none() && !has_child(site, inner) {
                return Ok(None);
            }
            let study = site.study()?;
            let depths = inner_depths(site, &study, inner)?;
            let (mut plan, mut segment, mut previous) = (study.original.clone(), 0, None);
            for ((tuple, statement), depth) in
                plan.tuples.iter_mut().zip(&study.model.statements).zip(depths)
            {
                let own = depth.map(|depth| statement.loops[depth]);
                segment += i64::from(std::mem::replace(&mut previous, own) != own);
                tuple[0] = segment.into();
                tuple.swap(1, 2 * depth.unwrap_or(0) + 1);
            }
            let loops = site.reorder(&study, &plan)?;
            site.remark("is interchanged");
            Ok(Some(loops))
        },
    )
}

pub(crate) fn skew(
    function: &mut Function,
    context: &Context,
    inner: Option<&str>,
    outer: Option<&str>,
    factor: Option<i64>,
) -> PassResult {
    let mut is_met = false;
    let outcome = rewrite_loops(
        function,
        context,
        Aim { verb: "skew by", name: outer, unnamed: Unnamed::Insist },
        |site| {
            if outer.is_none() && !has_child(site, inner) {
                return Ok(None);
            }
            is_met = true;
            skew_inside(site, inner, factor)
        },
    )?;
    if let (Some(name), None, false) = (inner, outer, is_met) {
        let message = format!("'@{}' has no inner loop called '{name}' to skew", function.name);
        context.emit(lxopt_ir::Diagnostic::warning(function.span, message));
    }
    Ok(outcome)
}

fn skew_inside(site: &mut Site, inner: Option<&str>, factor: Option<i64>) -> Made {
    let study = site.study()?;
    let (model, depths) = (&study.model, inner_depths(site, &study, inner)?);
    let factor = factor.map_or_else(|| wavefront_factor(&study, &depths), Ok)?;
    let mut plan = study.original.clone();
    for (id, depth) in model.statements.indices().zip(depths) {
        let Some(depth) = depth else { continue };
        let row = &mut plan.tuples[id][2 * depth + 1];
        row.value += model.forward(id, 0) * factor;
        row.attrs.set_expr(SKEWED, model.statements[id].loops[depth].index() as i64);
    }
    let mut loops = site.reorder(&study, &plan)?;
    lxopt_ir::walk_mut(&mut loops, &mut |stmt| {
        if let (Some(number), StmtKind::For(counted)) = (stmt.attrs.int(SKEWED), &stmt.kind) {
            let old = &model.loops[number as usize];
            site.function.vars[counted.var].name = site.function.name_of(old.var).into();
            stmt.label.clone_from(&old.label);
            stmt.attrs.remove(SKEWED);
        }
    });
    site.remark(format_args!("skews the loop inside it by a factor of {factor}"));
    Ok(Some(loops))
}

/// The least factor with which the inner row advances along every dependence that the outer loop carries, or else 1.
fn wavefront_factor(study: &Study, depths: &[Option<usize>]) -> Result<i64, GaveUp> {
    let depth = |id: StmtId| depths[id.index()];
    let carried = Unordered::new(
        study.carried().filter(|own| depth(own.source).and(depth(own.sink)).is_some()),
    );
    for factor in 1..=STEEPEST_WAVEFRONT {
        let row = |id| {
            study.model.forward(id, depth(id).unwrap_or(0)) + study.model.forward(id, 0) * factor
        };
        let advances = carried.pairs.iter().try_fold(true, |all, (dependence, pairs)| {
            Ok(all && study.solver.implies(pairs, &Constraint::gt(dependence.lead(&row), 0))?)
        });
        if advances? {
            return Ok(factor);
        }
    }
    Ok(1)
}

fn inside(stmt: &Stmt) -> impl Iterator<Item = &Stmt> {
    stmt.kind.blocks().into_iter().flatten()
}

/// Whether a loop of this name stands in the site's, with no other between them.
fn has_child(site: &Site, name: Option<&str>) -> bool {
    fn search(stmt: &Stmt, name: Option<&str>, function: &Function) -> bool {
        inside(stmt).any(|own| {
            is_called(own, name, function) || own.as_loop().is_none() && search(own, name, function)
        })
    }
    search(site.stmt, name, site.function)
}

/// For each statement, the depth of the outermost inner loop of this name around it.
fn inner_depths(
    site: &Site,
    study: &Study,
    name: Option<&str>,
) -> Result<Vec<Option<usize>>, Refusal> {
    let is_named = |own: &lxopt_poly::LoopInfo| {
        name.is_none_or(|name| {
            own.label.as_deref() == Some(name) || site.function.name_of(own.var) == name
        })
    };
    let depth = |statement: &lxopt_poly::Statement| {
        (1..statement.depth()).find(|&depth| is_named(&study.model.loops[statement.loops[depth]]))
    };
    let depths: Vec<_> = study.model.statements.iter().map(depth).collect();
    if depths.iter().all(Option::is_none) {
        let called = name.map_or(String::new(), |name| format!(" called '{name}'"));
        return Err(format!("it holds no affine loop{called}").into());
    }
    Ok(depths)
}
