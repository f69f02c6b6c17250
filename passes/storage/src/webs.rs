//! Splits variables into webs, and declares each web as deep as its values allow.
//!
//! A web is a class of accesses: each read is in one class with all the writes that may reach it. Webs share no
//! value, so each may have storage of its own. A web's `var` may stand inside every loop that is around all of its
//! accesses and carries none of its values.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_dataflow::{
    Accesses, Action, Constants, Site, Step, earlier_iterator, rewrite_occurrences,
};
use lxopt_ir::{Decl, Expr, Function, Shape, Stmt, StmtKind, VarId, attr, walk};
use lxopt_pass::Context;
use lxopt_poly::{Scope, vars};
use lxopt_sets::{GaveUp, Solver};
use petgraph::unionfind::UnionFind;

use crate::cells;
use crate::edit::{self, Edits};

/// How far to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// Split locals and arguments, and move no declaration into a loop.
    Rename,
    /// Split locals and one-cell arguments, and move declarations into loops.
    Privatize,
    /// The same, and also move an array into a loop whose iterations each use only a few of its subscripts.
    Fold,
}

/// Accesses that share values.
#[derive(Default)]
struct Web<'a> {
    sites: Vec<&'a Site>,
    /// The depth of the outermost loop that carries one of its values.
    carrier: Option<usize>,
    reads_first_value: bool,
    is_read_at_exit: bool,
}

/// Where an access goes: its new variable, and which of its dimensions remain.
type Move = (VarId, Vec<bool>);

/// Gives each web of `function` its own variable. Returns whether anything changed.
pub(crate) fn split(function: &mut Function, goal: Goal, context: &Context) -> bool {
    let (assigned, pinned) = (function.assigned(), edit::pinned(function, &function.body));
    let shapes: IndexMap<VarId, Shape> =
        function.shapes().into_iter().map(|(var, shape)| (var, shape.clone())).collect();
    let is_wanted = |var: VarId| {
        let is_small_or_bounded = |shape: &Shape| match goal {
            Goal::Rename => shape.dims.iter().all(|dim| dim.range().is_some()),
            Goal::Privatize | Goal::Fold => shape.dims.is_empty(),
        };
        assigned[var]
            && !pinned.contains(&var)
            && (!edit::outlives_call(function, var) || is_small_or_bounded(&shapes[&var]))
    };
    let accesses =
        Accesses::of(function, &Scope::of(function), &function.body, Constants::All, &is_wanted);
    let mut declarations = HashMap::new();
    walk(&function.body, &mut |stmt| {
        if let StmtKind::Decl(decl) = &stmt.kind {
            declarations.insert(decl.var, stmt.clone());
        }
    });
    let mut splitter = Splitter {
        function,
        accesses: &accesses,
        shapes,
        goal,
        context,
        edits: Edits::default(),
        moves: HashMap::new(),
        at_exit: Vec::new(),
    };
    for (&var, sites) in &accesses.by_variable {
        let solver = crate::solver();
        if let Err(reason) = splitter.variable(var, sites, declarations.get(&var), &solver) {
            let name = splitter.function.name_of(var);
            context.remark(sites[0].span, format!("'{name}' keeps its storage: {reason}"));
        }
    }
    let Splitter { edits, moves, at_exit, .. } = splitter;
    let before = function.clone();
    rewrite_occurrences(&mut function.body, &mut |var, number, occurrence| {
        if let Some((new, kept)) = moves.get(&(var, number)) {
            occurrence.redirect(|place| {
                let mut kept = kept.iter();
                place.subscripts.retain(|_| kept.next() == Some(&true));
                place.var = *new;
                function.vars[*new].rank.is_some()
            });
        }
    });
    edits.apply(&mut function.body);
    function.body.extend(at_exit);
    function.body != before.body
}

struct Splitter<'a> {
    function: &'a mut Function,
    accesses: &'a Accesses,
    shapes: IndexMap<VarId, Shape>,
    goal: Goal,
    context: &'a Context,
    edits: Edits,
    moves: HashMap<(VarId, usize), Move>,
    at_exit: Vec<Stmt>,
}

/// Where a web is declared.
struct Home {
    /// The statement before which its `var` stands.
    step: Step,
    kept: Vec<bool>,
}

impl<'a> Splitter<'a> {
    fn variable(
        &mut self,
        var: VarId,
        sites: &'a [Site],
        declaration: Option<&Stmt>,
        solver: &Solver,
    ) -> Result<(), GaveUp> {
        let is_uninit = declaration.is_some_and(|stmt| stmt.attrs.has(attr::UNINIT));
        // Each web can have a first value of its own, if that is a literal.
        let literal = declaration.and_then(|stmt| match &stmt.kind {
            StmtKind::Decl(Decl { shape: None, init: None, .. }) if !is_uninit => {
                Some(Expr::zero(self.function.vars[var].ty))
            }
            StmtKind::Decl(Decl {
                init: Some(init @ (Expr::Int(..) | Expr::Float(..))), ..
            }) => Some(init.clone()),
            _ => None,
        });
        let webs = self.webs(var, sites, solver)?;
        let declared_at = sites.first().filter(|site| site.action == Action::Declare);
        let has_entry_reads = webs.iter().any(|web| web.reads_first_value && !web.sites.is_empty());
        let is_copied_out = |web: &Web| {
            self.goal == Goal::Rename
                && has_entry_reads
                && !web.reads_first_value
                && self.shapes[&var].dims.is_empty()
        };
        let (staying, leaving): (Vec<_>, Vec<_>) = webs.iter().partition(|web| {
            web.reads_first_value && !is_uninit && literal.is_none()
                || web.is_read_at_exit && !is_copied_out(web)
        });
        let homes: Vec<_> =
            leaving.iter().map(|web| self.home(var, web, declared_at, solver)).try_collect()?;
        if let (true, Some(site)) = (staying.is_empty(), declared_at) {
            self.edits.at(site.ordinal()).is_removed = true;
        }
        let mut live = staying.len();
        for (web, home) in leaving.into_iter().zip(homes) {
            if web.is_read_at_exit || web.sites.iter().any(|site| site.action == Action::Read) {
                let first_value = literal.clone().filter(|_| web.reads_first_value);
                let is_in_same_block =
                    |old: &Site| web.sites[0].path.get(old.path.len() - 1) == Some(&home.step);
                let is_optional = declaration.is_some_and(|stmt| stmt.attrs.has(attr::OPTIONAL))
                    && declared_at.is_some_and(is_in_same_block);
                self.remark_on_depth(var, web, &home, declared_at.map_or(0, Site::depth));
                self.settle(var, web, home, first_value, is_optional);
                live += 1;
            } else {
                web.sites.iter().for_each(|site| self.edits.at(site.ordinal()).is_removed = true);
            }
        }
        if live > 1 {
            let name = self.function.name_of(var);
            self.context.remark(sites[0].span, format!("'{name}' is split into {live} variables"));
        }
        Ok(())
    }

    fn webs(&self, var: VarId, sites: &'a [Site], solver: &Solver) -> Result<Vec<Web<'a>>, GaveUp> {
        let exit = edit::outlives_call(self.function, var)
            .then(|| Site::exit(var, self.shapes[&var].dims.len()));
        let count = sites.last().map_or(0, |site| site.occurrence + 1);
        let mut classes = UnionFind::new(count + 1);
        let mut reads = Vec::new();
        for read in sites.iter().filter(|site| site.action == Action::Read).chain(&exit) {
            let reaching = self.accesses.reaching(sites, read, solver)?;
            let (own, mut reads_first_value) =
                (read.occurrence.min(count), !reaching.from_entry.is_empty());
            for (source, _) in reaching.sources() {
                reads_first_value |= sites[source].action == Action::Declare;
                if sites[source].action == Action::Write {
                    classes.union(own, sites[source].occurrence);
                }
            }
            reads.push((own, reaching.outermost_carrier(), reads_first_value));
        }
        let mut webs: IndexMap<usize, Web> = IndexMap::new();
        for site in sites.iter().filter(|site| site.is_access()) {
            webs.entry(classes.find(site.occurrence)).or_default().sites.push(site);
        }
        for (own, carrier, reads_first_value) in reads {
            let web = webs.entry(classes.find(own)).or_default();
            web.carrier = web.carrier.into_iter().chain(carrier).min();
            web.reads_first_value |= reads_first_value;
            web.is_read_at_exit |= own == count;
        }
        Ok(webs.into_values().collect())
    }

    /// The deepest place for a scalar. An array goes into a loop only if that removes a dependence or a dimension.
    fn home(
        &self,
        var: VarId,
        web: &Web,
        declared_at: Option<&Site>,
        solver: &Solver,
    ) -> Result<Home, GaveUp> {
        let first = web.sites[0];
        let outermost = declared_at.map_or(0, |site| site.path.len() - 1);
        let deepest = match self.goal {
            Goal::Rename => first.path[outermost].depth,
            Goal::Privatize | Goal::Fold => web.carrier.unwrap_or(usize::MAX),
        };
        let is_possible = |level: &usize| {
            let step = first.path[*level];
            let is_inside =
                |site: &&Site| site.path.get(*level).is_some_and(|own| own.block == step.block);
            !web.is_read_at_exit && step.depth <= deepest && web.sites.iter().all(is_inside)
        };
        let inner = (outermost + 1..first.path.len()).take_while(is_possible).collect_vec();
        let rank = self.function.vars[var].rank.unwrap_or(0);
        for &level in inner.iter().rev() {
            let step = first.path[level];
            let kept = self.kept_dimensions(web, rank, step.depth);
            let is_loop_body = first.path[level - 1].depth < step.depth;
            if !kept.contains(&true)
                || is_loop_body
                    && (kept != self.kept_dimensions(web, rank, step.depth - 1)
                        || self.accesses.carries(&web.sites, step.depth - 1, solver)?
                        || self.goal == Goal::Fold
                            && self.narrows(web, rank, step.depth, solver)?)
            {
                return Ok(Home { step, kept });
            }
        }
        let step = first.path[outermost];
        let kept = match self.goal {
            Goal::Rename => vec![true; rank],
            Goal::Privatize | Goal::Fold => self.kept_dimensions(web, rank, step.depth),
        };
        Ok(Home { step, kept })
    }

    /// Whether some subscript takes a bounded number of values in one iteration of `depth` loops, and more in the last of them.
    fn narrows(
        &self,
        web: &Web,
        rank: usize,
        depth: usize,
        solver: &Solver,
    ) -> Result<bool, GaveUp> {
        let width = |dimension: usize, depth: usize| {
            let other = |var| {
                Some(earlier_iterator(vars::depth_of(var).filter(|&own| own >= depth)?).into())
            };
            let first = web.sites[0];
            let distances = web.sites.iter().map(|site| {
                let (own, origin) = site.subscripts[dimension]
                    .as_ref()
                    .zip(first.subscripts[dimension].as_ref())?;
                Some((
                    site.domain.intersect(&first.domain.substitute(&other)),
                    own - origin.substitute(&other),
                ))
            });
            let Some(distances) = distances.collect::<Option<Vec<_>>>() else { return Ok(None) };
            let range = cells::constant_range(
                self.accesses,
                distances.iter().map(|own| (&own.0, own.1.clone())),
                solver,
            )?;
            Ok(range.map(|(least, most)| most - least))
        };
        for dimension in 0..rank {
            if let Some(inner) = width(dimension, depth)?
                && width(dimension, depth - 1)?.is_none_or(|outer| inner < outer)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// For each dimension, whether its subscript may take two values in one iteration of `depth` loops.
    fn kept_dimensions(&self, web: &Web, rank: usize, depth: usize) -> Vec<bool> {
        let is_fixed = |var| match vars::depth_of(var) {
            Some(own) => own < depth,
            None => self.accesses.depth_of_symbol(var) <= depth,
        };
        (0..rank)
            .map(|dimension| !cells::has_fixed_subscript(&web.sites, dimension, &is_fixed))
            .collect()
    }

    fn remark_on_depth(&self, var: VarId, web: &Web, home: &Home, old_depth: usize) {
        let (first, step) = (web.sites[0], home.step);
        if step.depth > old_depth {
            let owner = match self.accesses.loops[first.loops[step.depth - 1]].iterator {
                Some(iterator) => format!("loop '{}'", self.function.name_of(iterator)),
                None => "the 'while' loop".into(),
            };
            let name = self.function.name_of(var);
            self.context
                .remark(first.span, format!("'{name}' is private to each iteration of {owner}"));
        }
    }

    fn settle(
        &mut self,
        var: VarId,
        web: &Web,
        home: Home,
        first_value: Option<Expr>,
        is_optional: bool,
    ) {
        let (first, Home { step, kept }) = (web.sites[0], home);
        let old_dims = self.shapes.get(&var).into_iter().flat_map(|shape| &shape.dims);
        let dims = old_dims.zip(&kept).filter(|own| *own.1).map(|own| own.0.clone()).collect_vec();
        let new = edit::local_like(self.function, var, dims.len());
        let edit = self.edits.at(step.ordinal);
        if !dims.is_empty() {
            let mut array =
                Stmt::declare_uninit(new, Some(Shape { dims, ..Shape::default() }), first.span);
            if is_optional {
                array.attrs.set_flag(attr::OPTIONAL);
            }
            edit.before.push(array);
        } else if first.action == Action::Write && first.ordinal() == step.ordinal {
            edit.declares = true;
        } else {
            edit.before.push(match first_value {
                Some(value) => Stmt::define(new, value, first.span),
                None => Stmt::declare_uninit(new, None, first.span),
            });
        }
        if web.is_read_at_exit {
            self.at_exit.push(Stmt::set(var, new.into(), first.span));
        }
        self.moves
            .extend(web.sites.iter().map(|site| ((var, site.occurrence), (new, kept.clone()))));
    }
}
