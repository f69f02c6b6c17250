//! Instances to draw: a slice of a nest along its two outermost loops, at sizes small enough to see and large enough to
//! hold several tiles.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_access_matrix::{Nest, is_independent, linear_part};
use lxopt_ir::{Expr, Function};
use lxopt_placement::{Axis, Coordinate, Grid};
use lxopt_poly::{StmtId, vars};
use lxopt_sets::{Aff, Atom, Conj, Constraint, Extremum, GaveUp, Point, Solver, Var};

/// The size to draw at, if nothing is tiled or given.
const DEFAULT_SIZE: i64 = 12;
/// The most dots along each loop.
const MOST_DOTS: i64 = 32;
const BUDGET: u64 = 30_000_000;
const DEFAULT_PROCESSORS: i64 = 4;
/// Tiles of at least this many dots each way get a colour.
const VISIBLE_TILE: i64 = 2;

/// Some instances of some statements.
pub(crate) struct Slice {
    pub sizes: Vec<(String, i64)>,
    /// One iteration in so many is drawn, along each of the two loops.
    pub stride: i64,
    /// The axis of the outer loop: 0 is across, and 1 is up.
    pub outer_axis: usize,
    pub colouring: Colouring,
    pub before: View,
    /// `None` if there is no plan.
    pub after: Option<View>,
}

pub(crate) enum Colouring {
    /// With their number.
    Processors(i64),
    Tiles,
    /// By the outer coordinate afterwards.
    Iterations,
}

/// The instances in one order.
#[derive(Default)]
pub(crate) struct View {
    pub axes: [String; 2],
    pub dots: Vec<Dot>,
}

impl View {
    /// The least and the greatest coordinate along an axis.
    pub(crate) fn ends(&self, axis: usize) -> Option<(i64, i64)> {
        self.dots.iter().map(|dot| dot.position[axis]).minmax().into_option()
    }
}

pub(crate) struct Dot {
    /// Its statement's position among those that are drawn.
    pub statement: usize,
    pub position: [i64; 2],
    pub colour: i64,
    pub remote: usize,
    /// The values of its iterators.
    pub iterators: Vec<i64>,
}

/// `None` if the first of `statements`, which must be a deepest one, never runs.
pub(crate) fn slice(
    nest: &Nest,
    statements: &[StmtId],
    function: &Function,
    given: &IndexMap<String, i64>,
) -> Result<Option<Slice>, GaveUp> {
    let grid = match nest.layout.grid == Grid::many(nest.layout.grid.extents().len()) {
        true => Grid::new(&[DEFAULT_PROCESSORS]).expect("a small grid is valid"),
        false => nest.layout.grid.clone(),
    };
    let sampler = Sampler { nest, statements, function, grid, solver: Solver::new(BUDGET) };
    let Some(sizes) = sampler.sizes(given)? else { return Ok(None) };
    let Some(ranges) = sampler.ranges(&sizes)? else { return Ok(None) };
    let longest =
        ranges.iter().map(|[low, high]| high.checked_sub(*low)).collect::<Option<Vec<_>>>();
    let stride = longest.ok_or(GaveUp::TooLarge)?.into_iter().max().unwrap_or(0) / MOST_DOTS + 1;
    let (axes, tiles) = (sampler.new_axes()?, sampler.tile_levels(stride));
    let (mut before, mut after) = (View::default(), View::default());
    let [across, up] = ranges.map(|[low, high]| (low..=high).step_by(stride as usize));
    for ((position, &id), at) in
        statements.iter().enumerate().cartesian_product(across.cartesian_product(up))
    {
        let Some(point) = sampler.instance(id, &sizes, at.into())? else { continue };
        let [old, new] =
            sampler.dots(id, position, &point, &axes, &tiles).ok_or(GaveUp::TooLarge)?;
        before.dots.push(old);
        after.dots.push(new);
    }
    let name = |row: Aff| match row.as_constant() {
        Some(_) => String::new(),
        None => function.show(&nest.model.expr(statements[0], &row)),
    };
    before.axes = [0, 1].map(|axis| name(sampler.coordinate(statements[0], None, axis)));
    after.axes = [0, 1].map(|axis| name(sampler.coordinate(statements[0], axes[axis], axis)));
    let colouring = match () {
        _ if nest.layout.is_distributed() => Colouring::Processors(sampler.grid.count()),
        _ if after.dots.iter().map(|dot| dot.colour).all_equal() || tiles.is_empty() => {
            Colouring::Iterations
        }
        _ => Colouring::Tiles,
    };
    if matches!(colouring, Colouring::Iterations) {
        for (old, new) in before.dots.iter_mut().zip(&mut after.dots) {
            [old.colour, new.colour] = [new.position[0].div_euclid(stride); 2];
        }
    }
    let [width, height] =
        [0, 1].map(|axis| after.ends(axis).map_or(0, |(low, high)| high.abs_diff(low)));
    // A page is wider than it is high.
    let is_turned = height / 3 > width / 2;
    for view in [&mut before, &mut after].into_iter().filter(|_| is_turned) {
        view.axes.reverse();
        view.dots.iter_mut().for_each(|dot| dot.position.reverse());
    }
    let after = nest.plan.is_some().then_some(after);
    Ok(Some(Slice {
        sizes: sampler.named(&sizes),
        stride,
        outer_axis: is_turned.into(),
        colouring,
        before,
        after,
    }))
}

struct Sampler<'a> {
    nest: &'a Nest,
    statements: &'a [StmtId],
    function: &'a Function,
    grid: Grid,
    solver: Solver,
}

/// The value of each parameter.
type Sizes = IndexMap<Var, i64>;

impl Sampler<'_> {
    fn sizes(&self, given: &IndexMap<String, i64>) -> Result<Option<Sizes>, GaveUp> {
        let (model, lead) = (&self.nest.model, self.statements[0]);
        let Some(piece) = model.statements[lead].domain.pieces().first() else { return Ok(None) };
        let widest = self.rows(lead).iter().filter_map(tile_width).max();
        let usual = widest.map_or(DEFAULT_SIZE, |width| {
            width.saturating_mul(2).saturating_add(width / 2).max(DEFAULT_SIZE)
        });
        let mut known = piece.intersect(&model.context);
        for (var, symbol) in model.symbols.iter() {
            let chosen = if let Expr::Var(own) = symbol {
                given.get(self.function.name_of(*own))
            } else {
                None
            };
            for wanted in chosen.copied().into_iter().chain([usual]) {
                if !self.solver.is_empty(&known.with(Constraint::equal(var, wanted)))? {
                    known.add(Constraint::equal(var, wanted));
                    break;
                }
            }
        }
        let point = self.solver.sample(&known)?;
        Ok(point.map(|point| model.symbols.iter().map(|(var, _)| (var, point.get(var))).collect()))
    }

    /// The sizes that the statements' loops depend on.
    fn named(&self, sizes: &Sizes) -> Vec<(String, i64)> {
        let model = &self.nest.model;
        let pieces = self
            .statements
            .iter()
            .flat_map(|&id| model.statements[id].domain.pieces())
            .collect_vec();
        let used =
            model.symbols.iter().filter(|(var, _)| pieces.iter().any(|piece| piece.involves(*var)));
        used.map(|(var, symbol)| (self.function.show(symbol), sizes[&var])).collect()
    }

    fn pieces(&self, id: StmtId, sizes: &Sizes) -> impl Iterator<Item = Conj> {
        let fixed: Conj =
            sizes.iter().map(|(&var, &value)| Constraint::equal(var, value)).collect();
        let pieces = self.nest.model.statements[id].domain.pieces().iter();
        pieces.map(move |piece| piece.intersect(&fixed))
    }

    /// The least and greatest values of the two outermost iterators.
    fn ranges(&self, sizes: &Sizes) -> Result<Option<[[i64; 2]; 2]>, GaveUp> {
        let mut ends = [Vec::new(), Vec::new()];
        for (&id, axis) in self.statements.iter().cartesian_product(0..2) {
            let value = self.coordinate(id, None, axis);
            for piece in self.pieces(id, sizes) {
                for end in
                    [self.solver.minimize(&piece, &value)?, self.solver.maximize(&piece, &value)?]
                {
                    match end {
                        Extremum::At(end) => ends[axis].push(end),
                        Extremum::Unbounded => return Err(GaveUp::TooLarge),
                        Extremum::Empty => {}
                    }
                }
            }
        }
        let [across, up] = ends.map(|own| own.into_iter().minmax().into_option().map(Into::into));
        Ok(across.zip(up).map(Into::into))
    }

    /// The first instance whose outermost iterators are `at`.
    fn instance(&self, id: StmtId, sizes: &Sizes, at: [i64; 2]) -> Result<Option<Point>, GaveUp> {
        let iterators =
            self.nest.model.statements[id].iterators().into_iter().map(Aff::from).collect_vec();
        for mut piece in self.pieces(id, sizes) {
            piece.extend(
                (0..2).map(|axis| Constraint::equal(self.coordinate(id, None, axis), at[axis])),
            );
            if let Some(point) = self.solver.lexmin(&piece, &iterators)? {
                return Ok(Some(point));
            }
        }
        Ok(None)
    }

    fn rows(&self, id: StmtId) -> Vec<Aff> {
        let plan = self.nest.plan.iter();
        plan.flat_map(|plan| (0..plan.levels()).map(move |level| plan.value(id, level))).collect()
    }

    /// A level of the plan, or with none the iterator of the loop `axis`.
    fn coordinate(&self, id: StmtId, level: Option<usize>, axis: usize) -> Aff {
        match level.zip(self.nest.plan.as_ref()) {
            Some((level, plan)) => plan.value(id, level),
            None if axis < self.nest.model.statements[id].depth() => vars::iterator(axis).into(),
            None => 0.into(),
        }
    }

    /// The first levels of the plan that tell the iterations of the two loops apart.
    fn new_axes(&self) -> Result<[Option<usize>; 2], GaveUp> {
        let depth = self.nest.model.statements[self.statements[0]].depth();
        let (mut basis, mut levels) = (Vec::new(), Vec::new());
        for (level, row) in self.rows(self.statements[0]).iter().enumerate() {
            let Some(mut linear) = linear_part(row, depth) else { continue };
            linear.truncate(2);
            if is_independent(&linear, &basis)? {
                basis.push(linear);
                levels.push(level);
            }
        }
        let is_complete = levels.len() == depth.min(2);
        Ok([0, 1].map(|axis| levels.get(axis).copied().filter(|_| is_complete)))
    }

    /// The first levels of the plan that cut the slice into tiles that can be seen.
    fn tile_levels(&self, stride: i64) -> Vec<usize> {
        let is_visible =
            |row: &Aff| tile_width(row).is_some_and(|width| width / VISIBLE_TILE >= stride);
        self.rows(self.statements[0]).iter().positions(is_visible).take(3).collect()
    }

    /// One instance before and after.
    fn dots(
        &self,
        id: StmtId,
        statement: usize,
        point: &Point,
        axes: &[Option<usize>; 2],
        tiles: &[usize],
    ) -> Option<[Dot; 2]> {
        let value = |own: &Aff| own.evaluate(&|var| point.get(var));
        let layout = &self.nest.layout;
        let stated =
            layout.statements[id].rows.iter().cloned().map(Option::unwrap_or_default).collect();
        // Neighbours along any row get different colours.
        let weighted = tiles.iter().zip([1, 3, 2]).map(|(&level, weight)| {
            Some(value(&self.coordinate(id, Some(level), 0))? % 8 * weight)
        });
        let tile = weighted.sum::<Option<i64>>()?;
        let dot = |levels: &[Option<usize>; 2], space: Vec<Aff>| {
            let [across, up] = [0, 1].map(|axis| value(&self.coordinate(id, levels[axis], axis)));
            let (colour, remote) =
                if layout.is_distributed() { self.placed(id, &space, &value)? } else { (tile, 0) };
            let iterators = self.nest.model.statements[id]
                .iterators()
                .into_iter()
                .map(|var| point.get(var))
                .collect();
            Some(Dot { statement, position: [across?, up?], colour, remote, iterators })
        };
        Some([dot(&[None; 2], layout.outermost_rows(id))?, dot(axes, stated)?])
    }

    /// The processor of an instance with these space rows, and how many of its accesses are to another's cells.
    fn placed(
        &self,
        id: StmtId,
        space: &[Aff],
        value: &impl Fn(&Aff) -> Option<i64>,
    ) -> Option<(i64, usize)> {
        let layout = &self.nest.layout;
        let owner = |axis: &Axis<Aff>, cell: &Aff, processors| {
            Some(axis.deal(value(&axis.extent)?, processors).owner(value(&(cell - &axis.origin))?))
        };
        let grid = self.grid.for_axes(space.len());
        let home = itertools::izip!(layout.home_axes(id), space, grid.extents());
        let processor = grid.number(
            home.map(|(axis, row, &count)| owner(axis, row, count)).collect::<Option<Vec<_>>>()?,
        );
        let mut remote = 0;
        for own in layout.statements[id].uses.iter().filter(|own| own.template.is_some()) {
            let grid = self.grid.for_axes(layout.axes(own.template).len());
            let owners =
                layout.coordinates(own).zip(grid.extents()).map(|((axis, at), &count)| match at {
                    Coordinate::At(cell) => owner(axis, cell, count).map(Some),
                    Coordinate::Everywhere => Some(None),
                    Coordinate::Unknown => None,
                });
            let is_local = owners
                .collect::<Option<Vec<_>>>()
                .is_some_and(|owners| grid.holds(processor, owners));
            remote += usize::from(!is_local);
        }
        Some((processor, remote))
    }
}

/// How many iterations of the two outermost loops a row of tiles takes, if it depends on them alone.
fn tile_width(row: &Aff) -> Option<i64> {
    let width = |(atom, _): &(Atom, i64)| {
        let Atom::Floor(floor) = atom else { return None };
        let depths = floor.numerator.vars().into_iter().filter_map(vars::depth_of);
        depths.max().filter(|&deepest| deepest < 2)?;
        let fastest =
            (0..2).map(|axis| floor.numerator.coefficient(vars::iterator(axis)).abs()).max()?;
        floor.denominator.checked_div(fastest)
    };
    row.terms().iter().filter_map(width).max()
}
