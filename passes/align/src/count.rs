//! Exact costs, for a nest that is small and has no unknown size. Each parcel is one element on one processor.

use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use lxopt_ir::VarId;
use lxopt_legalize::Problem;
use lxopt_placement::{Axis, Coordinate, Grid, Layout, Use};
use lxopt_poly::{Statement, StmtId, vars};
use lxopt_sets::{Aff, Conj, GaveUp, Solver};

use crate::sizes::Sizes;
use crate::traffic::Traffic;

/// The most accesses that are counted one by one.
const MOST_ACCESSES: f64 = 20_000.0;

pub(crate) struct Counter<'a> {
    layout: &'a Layout,
    grids: IndexMap<VarId, Grid>,
    instances: IndexVec<StmtId, Vec<Instance>>,
    /// The template of each element, and its owner along each axis.
    elements: IndexMap<(VarId, Vec<i64>), Owners>,
    /// Pairs of an element and a processor.
    parcels: IndexSet<(usize, i64)>,
}

struct Instance {
    iterators: Vec<i64>,
    /// The numbers of the distributed elements that it touches.
    elements: Vec<usize>,
}

struct Owners {
    /// The number of the template.
    template: usize,
    along: Vec<Option<i64>>,
}

/// The iterators of each instance of a statement, if it has no unknown size and is small enough to list.
pub fn instances(statement: &Statement, solver: &Solver) -> Result<Option<Vec<Vec<i64>>>, GaveUp> {
    let mut found = Vec::new();
    for piece in statement.domain.pieces() {
        let is_known = !piece.vars().into_iter().any(vars::is_parameter);
        if !is_known || volume(piece, statement.depth(), solver)? > MOST_ACCESSES {
            return Ok(None);
        }
        let mut add = |point: &[i64]| found.push(point.to_vec());
        solver.for_each_point(piece, &statement.iterators(), &mut add)?;
    }
    Ok(Some(found))
}

/// At least the number of its points.
fn volume(piece: &Conj, depth: usize, solver: &Solver) -> Result<f64, GaveUp> {
    Ok(Sizes::new(&Default::default(), solver)?.trips(piece, depth)?.iter().product())
}

impl<'a> Counter<'a> {
    /// `None` if the nest is too large, or something in it is unknown.
    pub fn new(problem: Problem<'a>, grid: &Grid, solver: &Solver) -> Result<Option<Self>, GaveUp> {
        let Problem { model, layout, .. } = problem;
        if !model.statements.indices().all(|id| is_known(problem, id)) {
            return Ok(None);
        }
        let grids = layout.templates.iter().map(|(&var, axes)| (var, grid.for_axes(axes.len())));
        let (instances_so_far, elements, parcels) = Default::default();
        let mut counter =
            Self { layout, grids: grids.collect(), instances: instances_so_far, elements, parcels };
        let mut accesses = 0;
        for (statement, placed) in model.statements.iter().zip(&layout.statements) {
            let uses = placed.uses.iter().filter(|own| own.template.is_some()).collect_vec();
            let points =
                if uses.is_empty() { Some(Vec::new()) } else { instances(statement, solver)? };
            let Some(points) = points else { return Ok(None) };
            accesses += points.len() * uses.len();
            if accesses as f64 > MOST_ACCESSES {
                return Ok(None);
            }
            let listed = points.into_iter().map(|point| counter.instance(statement, &uses, point));
            let listed = listed.try_collect()?;
            counter.instances.push(listed);
        }
        Ok(Some(counter))
    }

    pub fn traffic(&mut self, id: StmtId, rows: &[Aff]) -> Result<Traffic, GaveUp> {
        let home = self.layout.statements[id].home.expect("something is distributed");
        let (axes, grid) = (&self.layout.templates[&home], &self.grids[&home]);
        let mut traffic = Traffic::default();
        for instance in &self.instances[id] {
            let along = itertools::izip!(axes, rows, grid.extents())
                .map(|(axis, row, &count)| owner(axis, count, row, &instance.iterators));
            let processor = along.process_results(|along| grid.number(along))?;
            for &element in &instance.elements {
                let owners = &self.elements[element];
                if !self.grids[owners.template].holds(processor, owners.along.iter().copied()) {
                    traffic.accesses += 1.0;
                    traffic.parcels.push((self.parcels.insert_full((element, processor)).0, 1.0));
                }
            }
        }
        Ok(traffic)
    }

    fn instance(
        &mut self,
        statement: &Statement,
        uses: &[&Use],
        iterators: Vec<i64>,
    ) -> Result<Instance, GaveUp> {
        let mut elements = Vec::new();
        for own in uses {
            let reference = &statement.references[own.reference];
            if !reference.guard.contains(&|var| iterators[var.0 as usize]) {
                continue;
            }
            let template = own.template.and_then(|own| self.grids.get_index_of(&own));
            let template = template.expect("only distributed references are listed");
            let along = self.layout.coordinates(own).zip(self.grids[template].extents());
            let along = along.map(|((axis, coordinate), &count)| {
                coordinate.aff().map(|at| owner(axis, count, at, &iterators)).transpose()
            });
            let owners = Owners { template, along: along.try_collect()? };
            let subscripts = reference.subscripts.iter().flatten();
            let subscripts = subscripts.map(|own| value(own, &iterators)).try_collect()?;
            elements.push(self.elements.insert_full((reference.place.var, subscripts), owners).0);
        }
        Ok(Instance { iterators, elements })
    }
}

/// Whether the statement's iterators alone decide where it might run, what it touches and who owns that.
fn is_known(problem: Problem, id: StmtId) -> bool {
    let (layout, statement) = (problem.layout, &problem.model.statements[id]);
    let is_own = |var| vars::depth_of(var).is_some_and(|depth| depth < statement.depth());
    let is_plain = |aff: &Aff| aff.vars().into_iter().all(is_own);
    let is_fixed = |axis: &Axis<Aff>| {
        is_plain(&axis.origin) && (is_plain(&axis.extent) || axis.format != lxopt_ir::Format::Block)
    };
    let is_use_known = |own: &Use| {
        let reference = &statement.references[own.reference];
        reference.is_exact
            && reference.guard.vars().into_iter().all(is_own)
            && reference.subscripts.iter().flatten().all(is_plain)
            && layout.coordinates(own).all(|(axis, coordinate)| {
                is_fixed(axis)
                    && *coordinate != Coordinate::Unknown
                    && coordinate.aff().is_none_or(is_plain)
            })
    };
    let placed = &layout.statements[id];
    layout.home_axes(id).iter().all(is_fixed)
        && placed.iterators.iter().chain(placed.rows.iter().flatten()).all(is_plain)
        && placed.uses.iter().filter(|own| own.template.is_some()).all(is_use_known)
}

fn owner(axis: &Axis<Aff>, processors: i64, at: &Aff, iterators: &[i64]) -> Result<i64, GaveUp> {
    let offset = value(at, iterators)?.saturating_sub(axis.origin.constant_term());
    Ok(axis.deal(axis.extent.constant_term(), processors).owner(offset))
}

fn value(aff: &Aff, iterators: &[i64]) -> Result<i64, GaveUp> {
    aff.evaluate(&|var| iterators[var.0 as usize]).ok_or(GaveUp::TooLarge)
}
