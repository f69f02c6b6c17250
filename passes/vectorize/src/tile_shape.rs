//! Recognizes a register tile: short marked loops, perfectly nested in the loops that it stays in registers across.

use itertools::Itertools;
use lxopt_ir::{Access, Expr, Loop, Stmt, attr};
use lxopt_poly::{Model, vars};
use lxopt_sets::{Aff, Conj, Constraint, Extremum, GaveUp, Solver};

/// The loops of a register tile, outermost first.
pub(crate) struct TileNest<'a> {
    /// The loops that run around the tile's points.
    pub around: Vec<&'a Stmt>,
    /// A loop marked `#[jam]`, one marked `#[vector]`, or both.
    pub points: Vec<&'a Stmt>,
    /// The cells that the body writes, and that stay the same through the loops around.
    pub resident: Vec<Access>,
}

/// The values that a point loop may take: `base` and the next `width - 1`.
#[derive(Clone)]
pub(crate) struct Window {
    pub base: Aff,
    pub width: i64,
}

/// The array elements that `stmt` stores, if it is a test with nothing but stores under it.
pub(crate) fn stores_under_test(stmt: &Stmt) -> Vec<&Access> {
    let lxopt_ir::StmtKind::If(branch) = &stmt.kind else { return Vec::new() };
    let stores =
        branch.then.iter().map(|own| own.target().filter(|target| !target.subscripts.is_empty()));
    stores.collect::<Option<_>>().filter(|_| branch.otherwise.is_empty()).unwrap_or_default()
}

pub(crate) fn loop_of(stmt: &Stmt) -> &Loop {
    stmt.as_loop().expect("a tile nest holds only loops")
}

impl<'a> TileNest<'a> {
    /// The tile nest that starts at `root`.
    pub fn at(root: &'a Stmt) -> Option<Self> {
        let is_marked = |stmt: &&Stmt| stmt.attrs.has(attr::JAM) || stmt.attrs.has(attr::VECTOR);
        let nest = std::iter::successors(Some(root), |stmt| {
            stmt.as_loop()?.body.iter().exactly_one().ok()
        })
        .take_while(|stmt| stmt.as_loop().is_some());
        let nest = nest.collect_vec();
        let (around, points) = nest.split_at(nest.iter().position(is_marked)?);
        let is_tile = match points {
            [only] => only.attrs.has(attr::JAM) || !around.is_empty(),
            [rows, lanes] => !rows.attrs.has(attr::VECTOR) && lanes.attrs.has(attr::VECTOR),
            _ => false,
        };
        let body = &loop_of(points[points.len() - 1]).body;
        let is_plain = |stmt: &&Stmt| {
            loop_of(stmt).step.as_int().is_some_and(|step| step.abs() == 1)
                && !stmt.attrs.has(attr::PARALLEL)
        };
        if !is_tile || !nest.iter().all(is_plain) || body.iter().any(Stmt::has_loop) {
            return None;
        }
        let stays = |place: &&Access| {
            !place.subscripts.iter().any(|subscript| {
                subscript.has_load()
                    || around.iter().any(|outer| subscript.mentions(loop_of(outer).var))
            })
        };
        let declares = |var| lxopt_ir::declares(body, var);
        let mentions_local = |place: &&Access| {
            declares(place.var)
                || place.subscripts.iter().any(|subscript| {
                    subscript.any(&|node| matches!(node, Expr::Var(var) if declares(*var)))
                })
        };
        // The model sees through a local that names a subscript, and would take two spellings of a cell for one.
        let has_alias = |place: &&Access| {
            crate::survey::places(body)
                .iter()
                .any(|(other, _)| other.var == place.var && mentions_local(other))
        };
        // A cell that is stored under a test may be loaded beforehand only if the body reads it anyway.
        let (all, always_read) =
            (crate::survey::places(body), crate::survey::unconditional_loads(body));
        let tested = body
            .iter()
            .flat_map(stores_under_test)
            .filter(|&place| always_read.contains(place) || !all.contains(&(place, false)));
        let resident = body
            .iter()
            .filter_map(Stmt::target)
            .chain(tested)
            .filter(|place| {
                !around.is_empty() && stays(place) && !mentions_local(place) && !has_alias(place)
            })
            .unique()
            .cloned()
            .collect_vec();
        // With nothing to keep in registers, only the test for a full tile moves out, and one loop is enough for that.
        (around.len() <= 1 || !resident.is_empty()).then(|| Self {
            around: around.to_vec(),
            points: points.to_vec(),
            resident,
        })
    }

    pub fn body(&self) -> &'a [Stmt] {
        &loop_of(self.points[self.points.len() - 1]).body
    }

    pub fn vector(&self) -> Option<&'a Stmt> {
        self.points.last().copied().filter(|stmt| stmt.attrs.has(attr::VECTOR))
    }

    pub fn rows(&self) -> Option<&'a Stmt> {
        self.points.first().copied().filter(|stmt| !stmt.attrs.has(attr::VECTOR))
    }
}

/// The iterations of the perfect nest that `model` holds, if they are one conjunction.
pub(crate) fn iterations(
    nest: &TileNest,
    model: &mut Model,
    function: &lxopt_ir::Function,
) -> Option<Conj> {
    let loops = nest.around.iter().chain(&nest.points).map(|stmt| loop_of(stmt)).collect_vec();
    let first = model.statements.position(|statement| statement.depth() == loops.len())?;
    model.translate(first, function, |read| {
        let mut each = loops.iter().enumerate().map(|(depth, counted)| {
            read.iterations(counted, vars::iterator(depth))?
                .into_pieces()
                .into_iter()
                .exactly_one()
                .ok()
        });
        each.fold_options(Conj::universe(), |all, own| all.intersect(&own))
    })
}

/// The narrowest window of at most `most` values, with a base over the parameters alone, that holds the iterator at `depth`.
pub(crate) fn window(
    domain: &Conj,
    context: &Conj,
    depth: usize,
    most: i64,
    solver: &Solver,
) -> Result<Option<Window>, GaveUp> {
    let iterator = vars::iterator(depth);
    let others = domain
        .vars()
        .into_iter()
        .filter(|&var| var != iterator && !vars::is_parameter(var))
        .collect_vec();
    let (range, all) = (solver.shadow(domain, &others)?, domain.intersect(context));
    let sides = domain.constraints().iter().chain(range.constraints()).flat_map(Constraint::sides);
    let sides = sides.filter(|side| {
        side.coefficient(iterator).abs() == 1
            && !side.involves_in_floor(iterator)
            && !others.iter().any(|&other| side.involves(other))
    });
    let mut best: Option<(Window, (i64, bool))> = None;
    for side in sides.unique() {
        let Extremum::At(reach) = solver.maximize(&all, &side)? else { continue };
        let is_lower = side.coefficient(iterator) > 0;
        let base =
            if is_lower { Aff::from(iterator) - &side } else { side + Aff::from(iterator) - reach };
        if reach < most && best.as_ref().is_none_or(|known| (reach, !is_lower) < known.1) {
            best = Some((Window { base, width: reach + 1 }, (reach, !is_lower)));
        }
    }
    Ok(best.map(|own| own.0))
}

/// Constraints on the parameters under which every point of the windows is an iteration, whenever the loops around run.
pub(crate) fn fullness(domain: &Conj, around: usize, windows: &[Window]) -> Option<Conj> {
    let depth_of = |aff: &Aff| aff.vars().into_iter().filter_map(vars::depth_of).max();
    let sides = domain.constraints().iter().flat_map(Constraint::sides).collect_vec();
    let worst_case = |side: &Aff| {
        let mut least = side.clone();
        while let Some(depth) = depth_of(&least) {
            let (iterator, factor) =
                (vars::iterator(depth), least.coefficient(vars::iterator(depth)));
            let extreme = match depth.checked_sub(around) {
                _ if least.involves_in_floor(iterator) => return None,
                Some(point) => {
                    &windows[point].base + if factor < 0 { windows[point].width - 1 } else { 0 }
                }
                None => {
                    let bounds = sides.iter().filter(|own| {
                        depth_of(own) == Some(depth)
                            && own.coefficient(iterator) == factor.signum()
                            && !own.involves_in_floor(iterator)
                    });
                    Aff::from(iterator)
                        - bounds.min_by_key(|own| own.terms().len())? * factor.signum()
                }
            };
            least = least.replace(iterator, &extreme);
        }
        Some(Constraint::non_negative(least)).filter(|own| !own.expr().overflowed())
    };
    sides.iter().filter(|side| depth_of(side) >= Some(around)).map(worst_case).collect()
}

/// The least value of a loop whose step is 1 or -1, and the first past its greatest.
pub(crate) fn ascending(counted: &Loop) -> (Expr, Expr) {
    let range = &counted.range;
    if counted.descends() {
        (range.end.clone() + i64::from(!range.inclusive), range.start.clone() + 1)
    } else {
        (range.start.clone(), range.past_end())
    }
}
