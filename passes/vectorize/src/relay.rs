//! Hands the value that one step of a recurrence stores to the next steps in registers.
//!
//! In `y[j] = a * y[j - 1] + x[j]`, the load of `y[j - 1]` would wait for the store before it, and across
//! vector lanes it would be a gather. A local that holds the last stored value takes its place.

use lxopt_ir::{Access, Attrs, Block, Expr, Function, Stmt, StmtKind, VarId, attr};
use lxopt_poly::tidy;
use lxopt_poly::{Dependence, Kind, Model, vars};
use lxopt_sets::{Aff, Constraint, GaveUp};

use crate::Site;
use crate::survey::{is_placed_by_local, unconditional_loads};
use crate::tile_shape::{TileNest, loop_of};

/// The most steps back that are kept.
const LONGEST_RELAY: usize = 3;

/// A store, and the loads that read what it stored one, two, … steps before.
pub(crate) struct Relay {
    /// The position of the store in the body.
    store: usize,
    loads: Vec<Access>,
}

impl Site<'_> {
    /// The relays of a tile with one loop around it. They hold where the tile is full.
    pub(crate) fn relays(
        &self,
        nest: &TileNest,
        model: &Model,
        dependences: &[Dependence],
    ) -> Result<Vec<Relay>, GaveUp> {
        let ([around], body) = (nest.around.as_slice(), nest.body()) else { return Ok(Vec::new()) };
        let (around, always_read) = (loop_of(around), unconditional_loads(body));
        let step = around.step.as_int().unwrap_or(1);
        let mut relays = Vec::new();
        for (store, stmt) in body.iter().enumerate() {
            let Some(target) = stmt
                .target()
                .filter(|target| target.subscripts.iter().any(|own| own.mentions(around.var)))
            else {
                continue;
            };
            let is_only_store = model
                .statements
                .iter()
                .flat_map(|own| &own.references)
                .filter(|own| own.writes && own.place.var == target.var)
                .count()
                == 1;
            let is_placed_by_data =
                target.subscripts.iter().any(Expr::has_load) || is_placed_by_local(target, body);
            let mut loads = Vec::new();
            for distance in
                (1..=LONGEST_RELAY as i64).take_while(|_| is_only_store && !is_placed_by_data)
            {
                let earlier = at(
                    target,
                    around.var,
                    &(Expr::from(around.var) - distance * step),
                    self.function,
                );
                match always_read
                    .iter()
                    .find(|load| at(load, around.var, &around.var.into(), self.function) == earlier)
                {
                    Some(load)
                        if self.is_fed_from(
                            load,
                            distance * step,
                            nest.points.len(),
                            model,
                            dependences,
                        )? =>
                    {
                        loads.push(load.clone())
                    }
                    _ => break,
                }
            }
            relays.extend((!loads.is_empty()).then_some(Relay { store, loads }));
        }
        Ok(relays)
    }

    /// Whether whatever `load` reads from a store of the nest comes from the same point of the tile, `distance` earlier.
    fn is_fed_from(
        &self,
        load: &Access,
        distance: i64,
        points: usize,
        model: &Model,
        dependences: &[Dependence],
    ) -> Result<bool, GaveUp> {
        let feeds = |own: &&Dependence| {
            own.kind == Kind::Flow
                && model.statements[own.sink].references[own.sink_reference].place == *load
        };
        for dependence in dependences.iter().filter(feeds) {
            for depth in 0..=points {
                let lead = Aff::from(vars::sink_iterator(depth)) - Aff::from(vars::iterator(depth));
                if !self.solver.implies(
                    &dependence.relation,
                    &Constraint::equal(lead, if depth == 0 { distance } else { 0 }),
                )? {
                    return Ok(false);
                }
            }
        }
        Ok(dependences.iter().any(|own| feeds(&own)))
    }
}

/// Rewrites one copy of the body to use the relays, and returns the definitions that go before the loop `around`.
pub(crate) fn apply(
    relays: &[Relay],
    body: &mut Block,
    around: &lxopt_ir::Loop,
    function: &mut Function,
) -> Block {
    let (mut before, mut handovers) = (Vec::new(), Vec::new());
    for relay in relays.iter().rev() {
        let span = body[relay.store].span;
        let StmtKind::Assign(assign) = &mut body[relay.store].kind else { continue };
        let (target, ty) = (assign.target.clone(), function.type_of_place(&assign.target));
        let name = function.name_of(target.var).to_lowercase();
        let cells: Vec<_> = (0..=relay.loads.len())
            .map(|age| function.new_local(format!("{name}{age}"), ty, None))
            .collect();
        let value = std::mem::replace(&mut assign.value, cells[0].into());
        let attrs = if ty.scalar.is_float() { Attrs::flag(attr::APART) } else { Attrs::default() };
        body.insert(relay.store, Stmt::define(cells[0], value, span).with_attrs(attrs));
        body[relay.store + 2..].iter_mut().for_each(|stmt| read_from(stmt, &target, cells[0]));
        for (age, load) in relay.loads.iter().enumerate().rev() {
            body.iter_mut().for_each(|stmt| read_from(stmt, load, cells[age + 1]));
            before.push(Stmt::define(
                cells[age + 1],
                Expr::Load(at(load, around.var, &around.range.start, function)),
                span,
            ));
            handovers.push(Stmt::assign(
                Access::new(cells[age + 1], Vec::new()),
                cells[age].into(),
                span,
            ));
        }
    }
    body.append(&mut handovers);
    before
}

/// Makes `stmt` read the local `cell` for `place`.
pub(crate) fn read_from(stmt: &mut Stmt, place: &Access, cell: VarId) {
    stmt.rewrite_exprs(&mut |expr| {
        if matches!(expr, Expr::Load(own) if own == place) || *expr == Expr::Var(place.var) {
            *expr = cell.into();
        }
    });
}

/// `place` where `iterator` has `value`.
pub(crate) fn at(place: &Access, iterator: VarId, value: &Expr, function: &Function) -> Access {
    let mut place = place.clone();
    for subscript in &mut place.subscripts {
        subscript.substitute(&|var| (var == iterator).then(|| value.clone()));
        *subscript = tidy(subscript.clone(), function);
    }
    place
}
