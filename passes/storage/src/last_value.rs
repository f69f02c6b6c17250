//! Privatizes what outlives a loop: each iteration works on a copy, and the last one to write a cell stores it.
//!
//! `for i in 0..N { a[] = B[i]; C[i] = a[]; }` becomes
//! `for i in 0..N { var a_1 = B[i]; C[i] = a_1; if i == N - 1 { a[] = a_1; } }`.

use std::collections::HashSet;

use itertools::Itertools;
use lxopt_dataflow::{Accesses, Action, Constants, Site, earlier_iterator, rewrite_occurrences};
use lxopt_ir::{Block, Dim, Expr, Function, Shape, Stmt, StmtKind, VarId, attr};
use lxopt_pass::Context;
use lxopt_poly::{Scope, vars};
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Set, Solver};

use crate::cells::{self, Scanner};
use crate::edit::{self, Edits};

/// Frees each loop whose only dependences are on storage that its iterations reuse. Returns whether it found one.
pub(crate) fn privatize(function: &mut Function, context: &Context) -> bool {
    let mut tried = HashSet::new();
    edit::rewrite_blocks(function, &mut |function, scope, block, position| {
        let stmt = &block[position];
        if !stmt.as_loop().is_some_and(|counted| tried.insert(counted.var)) {
            return false;
        }
        match free(function, scope, stmt, context) {
            Ok(Some(replacement)) => {
                block.splice(position..=position, replacement);
                return true;
            }
            Ok(None) => {}
            Err(Refusal::GaveUp(reason)) => {
                context.remark(stmt.span, format!("nothing is privatized: {reason}"))
            }
            Err(Refusal::Depends(var, what)) => {
                let name = function.name_of(var);
                context.remark(
                    stmt.span,
                    format!("'{name}' is not privatized: {what} depends on data"),
                )
            }
        }
        false
    })
}

enum Refusal {
    GaveUp(GaveUp),
    Depends(VarId, &'static str),
}

impl From<GaveUp> for Refusal {
    fn from(reason: GaveUp) -> Self {
        Self::GaveUp(reason)
    }
}

/// The variables from outside the loop `stmt` that it writes, if some write ignores its iterator.
fn reused_variables(stmt: &Stmt) -> Option<HashSet<VarId>> {
    let iterator = stmt.as_loop()?.var;
    let (mut declared, mut written, mut is_reused) = (HashSet::new(), HashSet::new(), false);
    stmt.walk(&mut |inner| match (&inner.kind, inner.target()) {
        (StmtKind::Decl(decl), _) => declared.extend([decl.var]),
        (_, Some(target)) if !declared.contains(&target.var) => {
            written.insert(target.var);
            is_reused |= !target.subscripts.iter().any(|subscript| subscript.mentions(iterator));
        }
        _ => {}
    });
    is_reused.then_some(written)
}

fn free(
    function: &mut Function,
    scope: &Scope,
    stmt: &Stmt,
    context: &Context,
) -> Result<Option<Block>, Refusal> {
    let is_open = !stmt.attrs.has(attr::PARALLEL) && !stmt.any(&Stmt::is_sealed);
    let Some(written) = reused_variables(stmt).filter(|_| is_open) else { return Ok(None) };
    let (body, solver) = (std::slice::from_ref(stmt), crate::solver());
    let mut accesses =
        Accesses::of(function, scope, body, Constants::Outer, &|var| written.contains(&var));
    // The variable has its own storage again after the loop, so what happens elsewhere does not matter.
    let pinned = &(&edit::pinned(function, body) | &edit::pinned(function, &scope.directives));
    let works = match to_free(&accesses, pinned, &solver)? {
        Some(works) => works,
        None => work_rows(&accesses, pinned, &solver)?,
    };
    let (mut edits, mut copies) = (Edits::default(), Vec::new());
    for work in &works {
        let shape = scope.shapes.get(&work.var).cloned().unwrap_or_default();
        let declared = cells::declared(function, &mut accesses, &shape);
        let builder =
            Builder { accesses: &accesses, scope, shape, declared, work, solver: &solver };
        copies.push((work, builder.build(function, &mut edits)?));
    }
    let mut replacement = body.to_vec();
    rewrite_occurrences(&mut replacement, &mut |var, number, occurrence| {
        if let Some(&(_, copy)) = copies.iter().find(|own| {
            own.0.var == var && own.0.sites.iter().any(|site| site.occurrence == number)
        }) {
            occurrence.redirect(|place| {
                place.var = copy;
                function.is_array(copy)
            });
        }
    });
    edits.apply(&mut replacement);
    for work in &works {
        let name = function.name_of(work.var);
        context.remark(
            stmt.span,
            format!("each iteration works on a copy of '{name}', and the last values are stored"),
        );
    }
    Ok((!works.is_empty()).then_some(replacement))
}

/// The variables whose copies would free the outermost loop, if any would.
fn to_free(
    accesses: &Accesses,
    pinned: &HashSet<VarId>,
    solver: &Solver,
) -> Result<Option<Vec<Work>>, GaveUp> {
    let mut works = Vec::new();
    // A variable that is read first is the likeliest to end the search.
    for (&var, sites) in
        accesses.by_variable.iter().sorted_by_key(|own| own.1[0].action != Action::Read)
    {
        let own = sites.iter().filter(|site| site.is_access()).collect_vec();
        if own.iter().any(|site| site.depth() == 0) {
            return Ok(None);
        }
        if accesses.carries(&own, 0, solver)? {
            match Work::find(accesses, var, solver)?.filter(|_| !pinned.contains(&var)) {
                Some(work) => works.push(work),
                None => return Ok(None),
            }
        }
    }
    Ok(Some(works))
}

/// The matrices that each turn of the outermost loop overwrites, and of which each iteration of the loops directly
/// inside it reads only what it wrote. One row at a time is then enough, and stays in cache.
fn work_rows(
    accesses: &Accesses,
    pinned: &HashSet<VarId>,
    solver: &Solver,
) -> Result<Vec<Work>, GaveUp> {
    let mut works = Vec::new();
    'variables: for (&var, sites) in
        accesses.by_variable.iter().filter(|own| !pinned.contains(own.0))
    {
        let is_row = |site: &Site| {
            let moves_with = |depth| {
                site.subscripts.iter().flatten().any(|aff| aff.involves(vars::iterator(depth)))
            };
            site.is_access()
                && site.is_exact()
                && site.subscripts.len() > 1
                && site.depth() > 1
                && !moves_with(0)
                && moves_with(1)
        };
        if !sites.iter().all(is_row)
            || sites.iter().all(|site| site.action != Action::Read || site.depth() == 2)
        {
            continue;
        }
        let mut nests = Vec::new();
        for nest in sites.chunk_by(|a, b| a.loops[1] == b.loops[1]) {
            for read in nest.iter().filter(|site| site.action == Action::Read) {
                let reaching = accesses.reaching(nest, read, solver)?;
                if !reaching.from_entry.is_empty()
                    || reaching.outermost_carrier().is_some_and(|carrier| carrier < 2)
                {
                    continue 'variables;
                }
            }
            nests.push(Work { var, depth: 2, sites: nest.to_vec(), exposed: Vec::new() });
        }
        works.append(&mut nests);
    }
    Ok(works)
}

/// A variable that no iteration reads from another.
struct Work {
    var: VarId,
    /// How many loops are around the copy.
    depth: usize,
    /// The accesses that go to the copy.
    sites: Vec<Site>,
    /// The reads that may see the values from before the loop, with just those instances.
    exposed: Vec<Site>,
}

impl Work {
    fn find(accesses: &Accesses, var: VarId, solver: &Solver) -> Result<Option<Self>, GaveUp> {
        let sites = accesses.sites(var);
        let mut depth = sites.iter().map(|site| site.common_depth(&sites[0])).min().unwrap_or(0);
        let mut exposed = Vec::new();
        for read in sites.iter().filter(|site| site.action == Action::Read) {
            let reaching = accesses.reaching(sites, read, solver)?;
            depth = depth.min(reaching.outermost_carrier().unwrap_or(depth));
            if depth == 0 {
                return Ok(None);
            }
            exposed.extend(reaching.from_entry.into_iter().map(|instances| {
                let mut part = read.clone();
                part.domain = instances;
                part
            }));
        }
        let own = sites.iter().filter(|site| site.is_access()).collect_vec();
        let counted =
            sites[0].loops.iter().take_while(|&&own| accesses.loops[own].iterator.is_some());
        depth = depth.min(counted.count());
        while depth > 1
            && !(accesses.carries(&own, depth - 1, solver)?
                && written(sites, depth, solver)?.is_some())
        {
            depth -= 1;
        }
        Ok(Some(Self { var, depth, sites: sites.to_vec(), exposed }))
    }
}

/// The cells that each iteration of `depth` loops writes, unless that depends on data.
fn written(sites: &[Site], depth: usize, solver: &Solver) -> Result<Option<Set>, GaveUp> {
    let writes = sites.iter().filter(|site| site.action != Action::Read);
    let (certain, possible): (Vec<_>, Vec<_>) = writes.partition(|site| site.is_exact());
    let certain = cells::touched(certain, depth, solver)?;
    Ok(solver.is_subset(&cells::touched(possible, depth, solver)?, &certain)?.then_some(certain))
}

struct Builder<'a> {
    accesses: &'a Accesses,
    scope: &'a Scope,
    shape: Shape,
    /// What [`cells::declared`] gives for the shape.
    declared: (Conj, bool),
    work: &'a Work,
    solver: &'a Solver,
}

impl Builder<'_> {
    /// Adds the declaration of the copy and the transfers to and from it. Returns the copy.
    fn build(&self, function: &mut Function, edits: &mut Edits) -> Result<VarId, Refusal> {
        let (Work { var, depth, sites, exposed }, solver) = (self.work, self.solver);
        let written =
            written(sites, *depth, solver)?.ok_or(Refusal::Depends(*var, "its last value"))?;
        let mut incoming = cells::touched(exposed, *depth, solver)?;
        if !exposed.iter().all(Site::is_exact) {
            if !self.declared.1 {
                return Err(Refusal::Depends(*var, "which cells are read"));
            }
            incoming = incoming.intersect(&self.declared.0.clone().into());
        }
        let shape = self.private_shape(sites)?.ok_or(Refusal::Depends(*var, "its size"))?;
        let (rank, span) = (shape.dims.len(), sites[0].span);
        let scanner =
            |context| Scanner { accesses: self.accesses, site: &sites[0], context, rank, solver };
        let transfer = |to, from| {
            move |function: &Function, cell: &[Expr]| edit::copy(function, to, from, cell, span)
        };
        let over_all_iterations = |set: &Set| -> Result<Set, GaveUp> {
            let outer = cells::iterators(0..*depth);
            set.pieces()
                .iter()
                .map(|own| solver.project(own, &outer).map(Set::into_pieces))
                .flatten_ok()
                .collect()
        };
        let mut source = *var;
        let needed = over_all_iterations(&incoming)?;
        if !solver.is_subset(&needed.intersect(&written), &Set::empty())? {
            // One iteration would read an old value while another stores the last one.
            source = edit::local_like(function, *var, rank);
            let mut snapshot = edit::declare(function, self.scope, source, shape.clone(), span);
            snapshot.extend(scanner(self.accesses.context.clone()).scan(
                function,
                &needed,
                &transfer(source, *var),
            )?);
            edits.at(0).before.extend(snapshot);
        }
        let owner = &self.accesses.loops[sites[0].loops[depth - 1]];
        let scanner = scanner(owner.domain.intersect(&self.accesses.context));
        let copy = edit::local_like(function, *var, rank);
        let mut start = edit::declare(function, self.scope, copy, shape, span);
        let sizes = start.drain(..start.len() - 1).collect_vec();
        edits.at(0).before.extend(sizes);
        start.extend(scanner.scan(function, &incoming, &transfer(copy, source))?);
        let end =
            scanner.scan(function, &self.last(&written, &sites[0])?, &transfer(*var, copy))?;
        let around = &mut edits.at(owner.ordinal).around_body;
        around[0].extend(start);
        around[1].extend(end);
        Ok(copy)
    }

    /// The part of `written` that no later iteration writes again.
    fn last(&self, written: &Set, site: &Site) -> Result<Set, GaveUp> {
        let mut rest = written.clone();
        for carrier in (0..self.work.depth).rev() {
            let other = |var| {
                Some(earlier_iterator(vars::depth_of(var).filter(|&own| own >= carrier)?).into())
            };
            let lead = Aff::from(earlier_iterator(carrier)) - Aff::from(vars::iterator(carrier));
            let is_later = Constraint::gt(lead * self.accesses.direction(site, carrier), 0);
            let unknowns = (carrier..self.work.depth).map(earlier_iterator).collect_vec();
            for piece in written.substitute(&other).pieces() {
                let overwritten = self.solver.project(&piece.with(is_later.clone()), &unknowns)?;
                rest = self.solver.subtract(&rest, &overwritten)?;
            }
        }
        rest.pieces().iter().map(|piece| self.solver.simplify(piece)).collect()
    }

    /// A box around the cells that the loop touches.
    fn private_shape(&self, sites: &[Site]) -> Result<Option<Shape>, GaveUp> {
        let mut dims = Vec::new();
        for (dimension, declared) in self.shape.dims.iter().enumerate() {
            let range = cells::touched_range(
                self.accesses,
                &sites.iter().collect_vec(),
                dimension,
                self.solver,
            )?;
            let Some(range) = range.or(declared.range().cloned()) else { return Ok(None) };
            dims.push(Dim::Range(range));
        }
        Ok(Some(Shape { dims, ..Shape::default() }))
    }
}
