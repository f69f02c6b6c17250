//! Finds a new home for each `var` that was declared inside the loops.
//!
//! Every iteration of the loops around a declaration has its own copy, and the dependences let a plan
//! interleave them. The declaration goes to the deepest level whose rows keep each copy together, and
//! gets a dimension for each way in which copies then still differ: a tile's size where a tile bounds it.

use itertools::Itertools;
use lxopt_ir::{
    Access, Attrs, BinaryOp, Block, Decl, Dim, Expr, Function, Range, Shape, Stmt, StmtKind, VarId,
    attr, walk_mut,
};
use lxopt_poly::{Local, Model, Plan, Region, StmtId, vars};
use lxopt_sets::{Aff, Atom, Constraint, GaveUp, Matrix, Solver};

/// A local, and the level of the new nest at which it is declared.
pub(crate) struct Home {
    pub local: Local,
    pub level: usize,
    pub users: Vec<StmtId>,
    /// Unchanging copies of the sizes in its shape.
    sizes: Block,
}

/// A new dimension of a local.
struct Axis {
    subscript: Aff,
    range: Range,
    /// The first level that runs along it.
    level: usize,
}

impl Home {
    /// Places `local`, rewriting the statements of `model` if it has to grow. `tuples` are the whole tuples.
    pub fn find(
        local: &Local,
        model: &mut Model,
        plan: &Plan,
        tuples: &Plan,
        region: &mut Region,
        solver: &Solver,
    ) -> Result<Self, GaveUp> {
        let users: Vec<_> = model
            .statements
            .indices()
            .filter(|&id| model.statements[id].touches(local.var))
            .collect();
        let mut home = Self { local: local.clone(), level: 0, users, sizes: Vec::new() };
        let Some(&first) = home.users.first().filter(|_| local.depth > 0) else { return Ok(home) };
        let is_of_copy = |row: &Aff| {
            row.vars()
                .into_iter()
                .all(|var| vars::depth_of(var).is_none_or(|depth| depth < local.depth))
        };
        let keeps_together = |&level: &usize| {
            is_of_copy(&tuples.value(first, level))
                && home.users.iter().map(|&id| tuples.value(id, level)).all_equal()
        };
        home.level = (0..tuples.levels()).take_while(keeps_together).count();
        let axes = home.axes(model, tuples, solver)?;
        if !axes.is_empty() {
            let is_vector = |axis: &Axis| {
                home.users.iter().any(|&id| {
                    plan.tuples[id].get(axis.level).is_some_and(|row| row.attrs.has(attr::VECTOR))
                })
            };
            let outer_axes = axes.len() - usize::from(axes.last().is_some_and(is_vector));
            home.expand(&axes, outer_axes, model, region)?;
        }
        Ok(home)
    }

    /// Declares it in `block`, joined with its first value if that stands there.
    pub fn declare(&self, block: &mut Block, function: &mut Function) {
        let Local { var, ref shape, span, .. } = self.local;
        let is_use = |stmt: &Stmt| stmt.mentions(var) || stmt.any(&|inner| clears(inner, var));
        let first = block.iter().position(is_use).unwrap_or(block.len());
        let is_joined = match block.get_mut(first).map(|stmt| &mut stmt.kind) {
            Some(kind @ StmtKind::Assign(_)) if shape.is_none() => join(kind, var),
            Some(StmtKind::Decl(decl)) => decl.var == var,
            _ => false,
        };
        let rest = first + usize::from(is_joined);
        walk_mut(&mut block[rest..], &mut |stmt| spell_out_clearing(stmt, var, function));
        if !is_joined {
            block.splice(
                first..first,
                self.sizes.iter().cloned().chain([Stmt::declare_uninit(var, shape.clone(), span)]),
            );
        }
    }

    fn axes(&self, model: &Model, tuples: &Plan, solver: &Solver) -> Result<Vec<Axis>, GaveUp> {
        let depth = self.local.depth;
        let outer: Vec<_> =
            (0..self.level).map(|level| tuples.value(self.users[0], level)).collect();
        let direction =
            |aff: &Aff| (0..depth).map(|own| aff.coefficient(vars::iterator(own))).collect_vec();
        let mut fixed = outer.iter().filter(|row| !row.has_floor()).map(direction).collect_vec();
        let mut adds_to_fixed = |aff: &Aff| {
            let before = Matrix::from_rows(fixed.clone(), depth).rank()?;
            fixed.push(direction(aff));
            Ok(Matrix::from_rows(fixed.clone(), depth).rank()? > before)
        };
        let tiles = outer.iter().filter_map(|row| match row.terms() {
            [(Atom::Floor(floor), _)] if !floor.numerator.has_floor() => Some(floor),
            _ => None,
        });
        let mut axes = Vec::new();
        for tile in tiles.sorted_by_key(|tile| tile.denominator) {
            if adds_to_fixed(&tile.numerator)? {
                axes.push((
                    tile.numerator.modulo(tile.denominator),
                    Range::exclusive(0.into(), tile.denominator.into()),
                ));
            }
        }
        for own in 0..depth {
            if adds_to_fixed(&vars::iterator(own).into())? {
                // The axes so far fix the outer iterators, so the values of this one are whole steps apart.
                let step = model.loops[model.statements[self.users[0]].loops[own]].step.abs();
                let turn = Aff::from(vars::iterator(own)).floor_div(step);
                axes.push((turn, self.extent(own, step, model, solver)?));
            }
        }
        // The layout follows the loops of the statement that uses it most.
        let busiest = self
            .users
            .iter()
            .copied()
            .rev()
            .max_by_key(|&id| model.statements[id].depth())
            .unwrap_or(self.users[0]);
        let axes = axes.into_iter().map(|(subscript, range)| {
            let is_along = |row: Aff| {
                !row.has_floor()
                    && subscript
                        .vars()
                        .into_iter()
                        .any(|var| !vars::is_parameter(var) && row.involves(var))
            };
            let level = (self.level..tuples.levels())
                .find(|&level| is_along(tuples.value(busiest, level)))
                .unwrap_or(0);
            Axis { subscript, range, level }
        });
        Ok(axes.sorted_by_key(|axis| axis.level).collect())
    }

    /// Bounds on the iterator at `depth` divided by `step`, over the parameters alone.
    fn extent(
        &self,
        depth: usize,
        step: i64,
        model: &Model,
        solver: &Solver,
    ) -> Result<Range, GaveUp> {
        let iterator = vars::iterator(depth);
        let (mut lowest, mut highest) = (Vec::new(), Vec::new());
        for statement in self.users.iter().map(|&id| &model.statements[id]) {
            for piece in statement.domain.pieces() {
                let copy = vars::sink_iterator(0);
                let range = solver.shadow(
                    &piece.with(Constraint::equal(copy, iterator)),
                    &statement.iterators(),
                )?;
                let sides = range
                    .constraints()
                    .iter()
                    .flat_map(Constraint::sides)
                    .filter(|side| !side.involves_in_floor(copy))
                    .collect_vec();
                let limit = |sign: i64| {
                    sides
                        .iter()
                        .find(|side| side.coefficient(copy).signum() == sign)
                        .map(|side| (side.replace(copy, &0.into()), side.coefficient(copy).abs()))
                };
                match (limit(1), limit(-1)) {
                    (Some((low, below)), Some((high, above))) => {
                        lowest.push((-low).ceil_div(below).floor_div(step));
                        highest.push(high.floor_div(above).floor_div(step));
                    }
                    _ if solver.is_empty(piece)? => {}
                    _ => return Err(GaveUp::TooLarge),
                }
            }
        }
        let joined = |op, limits: Vec<Aff>| {
            Expr::chain(op, limits.iter().unique().map(|limit| model.expr(self.users[0], limit)))
                .unwrap_or(0.into())
        };
        Ok(Range::inclusive(joined(BinaryOp::Min, lowest), joined(BinaryOp::Max, highest)))
    }

    /// Replaces the local by an array with these axes, the first `outer_axes` of them before its own.
    fn expand(
        &mut self,
        axes: &[Axis],
        outer_axes: usize,
        model: &mut Model,
        region: &mut Region,
    ) -> Result<(), GaveUp> {
        let (old, function) = (self.local.var, &mut *region.function);
        if function.vars[old].ty.is_vector() {
            return Err(GaveUp::TooLarge);
        }
        let mut dims = axes.iter().map(|axis| Dim::Range(axis.range.clone())).collect_vec();
        dims.splice(outer_axes..outer_axes, self.local.shape.take().unwrap_or_default().dims);
        let mut shape = Shape { dims, ..Shape::default() };
        for size in shape.exprs_mut().into_iter().filter(|size| !region.scope.is_stable(size)) {
            let copy = function.new_local("size", lxopt_ir::Type::INDEX, None);
            self.sizes.push(Stmt::define(
                copy,
                std::mem::replace(size, copy.into()),
                self.local.span,
            ));
        }
        let new = function.new_local(
            function.name_of(old).to_string(),
            function.vars[old].ty,
            Some(shape.dims.len()),
        );
        for &id in &self.users {
            let subscripts = axes.iter().map(|axis| model.expr(id, &axis.subscript)).collect_vec();
            let widen = |place: &mut Access| {
                place.subscripts =
                    [&subscripts[..outer_axes], &place.subscripts, &subscripts[outer_axes..]]
                        .concat();
                place.var = new;
            };
            let stmt = &mut model.statements[id].stmt;
            spell_out_clearing(stmt, old, function);
            stmt.rewrite_places(old, &widen);
        }
        (self.local.var, self.local.shape) = (new, Some(shape));
        Ok(())
    }
}

/// Turns `var = value` into the declaration of `var`, if that is what it is.
fn join(kind: &mut StmtKind, var: VarId) -> bool {
    let StmtKind::Assign(assign) = kind else { return false };
    let is_definition = assign.target.var == var && !assign.value.mentions(var);
    if is_definition {
        *kind = StmtKind::Decl(Decl { var, shape: None, init: Some(assign.value.clone()) });
    }
    is_definition
}

fn clears(stmt: &Stmt, array: VarId) -> bool {
    stmt.is_decl_of(array)
}

/// If `stmt` stands for the clearing of `array`, replaces it by loops that do that.
fn spell_out_clearing(stmt: &mut Stmt, array: VarId, function: &mut Function) {
    let StmtKind::Decl(Decl { var, shape: Some(shape), .. }) = &stmt.kind else { return };
    if *var != array {
        return;
    }
    let loops = shape
        .dims
        .iter()
        .filter_map(Dim::range)
        .map(|range| (function.new_iterator("e"), range.clone()))
        .collect_vec();
    let element = Access::new(array, loops.iter().map(|own| own.0.into()).collect());
    let zero = Stmt::assign(element, Expr::zero(function.vars[array].ty), stmt.span);
    let nest = loops.into_iter().rfold(zero, |body, (iterator, range)| {
        Stmt::for_loop(iterator, range, 1, vec![body], stmt.span)
    });
    (stmt.kind, stmt.attrs) = (nest.kind, Attrs::default());
}
