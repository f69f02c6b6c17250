//! `--fold`: shrinks local arrays to what the loops, as they stand, keep alive at once.

mod conflicts;
mod mapping;

use std::collections::HashSet;

use lxopt_dataflow::{Accesses, Constants, rewrite_occurrences};
use lxopt_ir::{Block, Decl, Function, StmtKind, attr, walk};
use lxopt_pass::{Context, OptionKind, OptionSpec, Options, Outcome, PassInfo, PassResult};
use lxopt_poly::Scope;
use lxopt_sets::{GaveUp, Solver};

use crate::webs::{self, Goal};
use crate::{cells, edit, fallback};
use conflicts::Conflicts;

/// `--fold`.
pub const FOLD: PassInfo = PassInfo {
    name: "fold",
    summary: "Shrink local arrays to the cells that are alive at once",
    description: "Runs on generated loops, and keeps their order and their parallel and vector loops. An array moves \
        into the loops that carry none of its values; then each dimension goes, wraps around, or shrinks to the window \
        that a tile uses, and where none of that is possible cells are shared along a diagonal. An expansion that no \
        loop profits from turns back into scalars, and its fallback goes with it.",
    options: &[
        OptionSpec {
            name: "occupancy-vectors",
            kind: OptionKind::Flag,
            default: "false",
            help: "share cells along a diagonal wherever that takes fewer rows",
        },
        crate::MEMORY_LIMIT,
        OptionSpec {
            name: "auto",
            kind: OptionKind::Flag,
            default: "false",
            help: "act only after an expansion, and take it back whole if it has put no loop on threads",
        },
    ],
    run,
};

fn run(function: &mut Function, options: &Options, context: &Context) -> PassResult {
    if options.flag("auto") {
        let Some(position) = fallback::find(function.optimized()) else {
            return Ok(Outcome::Unchanged);
        };
        if fallback::undo_if_idle(function.optimized(), position) {
            context.remark(function.span, "the expansion is undone: it has put no loop on threads");
            return Ok(Outcome::Changed);
        }
    }
    let before = function.clone();
    fallback::reopen(function, options.int(crate::MEMORY_LIMIT.name), |function| {
        webs::split(function, Goal::Fold, context);
        context.changed(function);
        let mut settled = edit::pinned(function, &function.body);
        let is_folded = edit::rewrite_blocks(function, &mut |function, scope, block, position| {
            let StmtKind::Decl(Decl { var, shape: Some(_), .. }) = block[position].kind else {
                return false;
            };
            let folder =
                Folder { scope, prefers_vectors: options.flag("occupancy-vectors"), context };
            settled.insert(var)
                && folder.fold(function, block, position, &mut settled).unwrap_or_else(|reason| {
                    context.remark(
                        block[position].span,
                        format!("'{}' is not folded: {reason}", function.name_of(var)),
                    );
                    false
                })
        });
        if is_folded {
            context.changed(function);
            webs::split(function, Goal::Privatize, &Context::default());
        }
    });
    Ok(Outcome::changed_if(*function != before))
}

struct Folder<'a> {
    scope: &'a Scope,
    prefers_vectors: bool,
    context: &'a Context,
}

impl Folder<'_> {
    /// Replaces the array that is declared at `position` by a smaller one, which joins `settled`.
    fn fold(
        &self,
        function: &mut Function,
        block: &mut Block,
        position: usize,
        settled: &mut HashSet<lxopt_ir::VarId>,
    ) -> Result<bool, GaveUp> {
        let declaration = block[position].clone();
        let StmtKind::Decl(Decl { var, shape: Some(shape), .. }) = &declaration.kind else {
            return Ok(false);
        };
        let (life, solver) = (&block[position..], Solver::new(crate::LONG_BUDGET));
        let accesses =
            Accesses::of(function, self.scope, life, Constants::Outer, &|own| own == *var);
        let mut concurrent = Vec::new();
        walk(life, &mut |stmt| {
            concurrent.push(
                [attr::PARALLEL, attr::VECTOR, attr::JAM].iter().any(|name| stmt.attrs.has(name)),
            )
        });
        let is_concurrent = |own: usize| concurrent[accesses.loops[own].ordinal];
        let (sites, is_uninit) = (accesses.sites(*var), declaration.attrs.has(attr::UNINIT));
        let name = function.name_of(*var).to_string();
        let Some(conflicts) = Conflicts::of(&accesses, sites, is_uninit, &is_concurrent, &solver)?
        else {
            self.context.remark(
                declaration.span,
                format!("'{name}' is not folded: its first zeros may be read"),
            );
            return Ok(false);
        };
        let sites = sites.iter().filter(|site| site.is_access()).collect();
        let search = mapping::Search {
            accesses: &accesses,
            sites,
            conflicts,
            shape,
            prefers_vectors: self.prefers_vectors,
            solver: &solver,
        };
        let Some(mapping) = search.run()? else { return Ok(false) };
        let new_shape = mapping.shape(shape);
        let (old_extents, new_extents) =
            (cells::show_extents(function, shape), cells::show_extents(function, &new_shape));
        self.context.remark(
            declaration.span,
            format!("'{name}' is folded from [{old_extents}] to [{new_extents}]"),
        );
        let new = edit::local_like(function, *var, new_shape.dims.len());
        settled.insert(new);
        rewrite_occurrences(&mut block[position..], &mut |own, _, occurrence| {
            if own == *var {
                occurrence.redirect(|place| {
                    (place.var, place.subscripts) = (new, mapping.subscripts(&place.subscripts));
                    function.is_array(new)
                });
            }
        });
        let mut replacement = edit::declare(function, self.scope, new, new_shape, declaration.span);
        if let Some(last) = replacement
            .last_mut()
            .filter(|_| declaration.attrs.has(attr::OPTIONAL) && function.is_array(new))
        {
            last.attrs.set_flag(attr::OPTIONAL);
        }
        block.splice(position..=position, replacement);
        Ok(true)
    }
}
