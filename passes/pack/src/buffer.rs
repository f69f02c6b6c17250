//! The layout of a packed operand, and the loops that fill it.

use itertools::Itertools;
use lxopt_codegen::{Separation, generate};
use lxopt_ir::{Access, Attrs, BinaryOp, Block, Expr, Function, Range, Shape, Stmt, attr};
use lxopt_pass::Target;
use lxopt_poly::{Model, Plan, Region, Row, Statement, vars};
use lxopt_sets::{Aff, Conj, Constraint, Extremum, GaveUp, Set, Solver};

use crate::ahead::{fetch_column, fetch_next_rows};
use crate::operand::{Operand, Sharing};

/// A buffer is worth filling if the loop that shares it may turn this often.
const LEAST_TURNS: i64 = 3;
/// A loop of unknown length is packed only if the buffer has room for this many of its iterations.
const LEAST_ROOM: i64 = 16;
/// The unused steps between two panels.
const PANEL_GAP: i64 = 4;

/// A dimension of a buffer: the iterator at `depth`, counted from `origin`.
#[derive(Clone)]
pub(crate) struct Axis {
    depth: usize,
    pub origin: Aff,
    pub extent: i64,
}

pub(crate) struct Buffer {
    /// Outermost first.
    axes: Vec<Axis>,
    /// The values of the parameters for which the operand does not fit.
    pub overflow: Set,
}

impl Buffer {
    /// A layout of bounded size in which a tile reads the operand in order, if there is one.
    pub fn plan(
        operand: &Operand,
        model: &Model,
        function: &Function,
        target: &Target,
        solver: &Solver,
    ) -> Result<Option<Self>, GaveUp> {
        let statement = &model.statements[operand.id];
        let [domain] = statement.domain.pieces() else { return Ok(None) };
        let domain = domain.intersect(&model.context);
        if operand.steps.contains(&0)
            || axis(&domain, 0, None, solver)?.is_some_and(|turns| turns.extent < LEAST_TURNS)
        {
            return Ok(None);
        }
        // The lanes of each tile form a panel of their own, numbered by the loop over those tiles.
        let mut point = axis(&domain, operand.point, None, solver)?;
        let mut panel = None;
        for outer in (1..statement.depth() - 3)
            .filter(|outer| operand.sharing == Sharing::Rows && !operand.steps.contains(outer))
        {
            let within = axis(&domain, operand.point, Some(outer), solver)?;
            if within.as_ref().is_some_and(|within| {
                point.as_ref().is_none_or(|known| within.extent < known.extent)
            }) {
                (point, panel) = (within, Some(outer));
            }
        }
        let Some(mut point) = point else { return Ok(None) };
        let element_bytes = function.type_of(&operand.expr).scalar.bytes() as i64;
        let most_bytes = 2 * target.l2_bytes as i64;
        let bytes = |axes: &[Axis]| {
            axes.iter().fold(element_bytes, |bytes, axis| bytes.saturating_mul(axis.extent))
        };
        let (mut axes, mut overflow) = (Vec::new(), Set::empty());
        for &depth in panel.iter().chain(&operand.steps) {
            let known = axis(&domain, depth, None, solver)?;
            if known.is_some()
                || depth != statement.depth() - 3
                || operand.sharing == Sharing::Lanes
            {
                let Some(known) = known else { return Ok(None) };
                axes.push(known);
                continue;
            }
            // An inner reduction loop cannot be tiled without reordering the sum, so it gets the room that is left.
            let room = most_bytes / bytes(&axes).saturating_mul(point.extent + 1);
            let Some(origin) =
                limits(&domain, depth, None, 1, solver)?.pop().filter(|_| room >= LEAST_ROOM)
            else {
                return Ok(None);
            };
            let mut beyond = domain.clone();
            beyond.extend([Constraint::ge(vars::iterator(depth), &origin + room)]);
            overflow = solver.shadow(&beyond, &statement.iterators())?.into();
            axes.push(Axis { depth, origin, extent: room });
        }
        if operand.sharing == Sharing::Lanes && !operand.is_contiguous {
            // Rows a cache line apart in length do not fall into one cache set.
            axes.last_mut()
                .into_iter()
                .for_each(|last| last.extent += Target::LINE_BYTES / element_bytes);
            axes.insert(0, point);
        } else {
            point.extent += point.extent % 2;
            // Panels are filled side by side, and must not all start in one cache set.
            axes.last_mut()
                .into_iter()
                .filter(|_| panel.is_some())
                .for_each(|last| last.extent += PANEL_GAP);
            axes.push(point);
        }
        Ok((bytes(&axes) <= most_bytes + most_bytes / 2).then_some(Self { axes, overflow }))
    }

    /// Declares and fills the buffer. Returns those statements, and the element that stands for the operand.
    pub fn fill(
        &self,
        operand: &Operand,
        model: &Model,
        region: &mut Region,
        solver: &Solver,
    ) -> Result<(Block, Expr), GaveUp> {
        let (statement, function) = (&model.statements[operand.id], &mut *region.function);
        let mut source = None;
        operand.expr.walk(&mut |node| {
            source = source.or(node.named_var().filter(|&var| function.is_array(var)))
        });
        let name = format!("{}_packed", source.map_or("", |var| function.name_of(var)));
        let array =
            function.new_local(name, function.type_of(&operand.expr), Some(self.axes.len()));
        let subscripts = self.axes.iter().map(|axis| {
            model.expr(operand.id, &(Aff::from(vars::iterator(axis.depth)) - &axis.origin))
        });
        let element = Access::new(array, subscripts.collect());

        let unused = (0..statement.depth())
            .filter(|&depth| self.axes.iter().all(|axis| axis.depth != depth))
            .map(vars::iterator)
            .collect_vec();
        let read = solver.make_disjoint(
            &solver.project(&statement.domain.pieces()[0].intersect(&model.context), &unused)?,
        )?;
        let pinned: Conj = unused.iter().map(|&iterator| Constraint::equal(iterator, 0)).collect();
        let copy = Statement {
            stmt: Stmt::assign(element.clone(), operand.expr.clone(), statement.stmt.span),
            domain: read.intersect(&pinned.into()),
            references: Vec::new(),
            ..statement.clone()
        };
        let copy_model = Model {
            statements: [copy].into_iter().collect(),
            locals: Vec::new(),
            preamble: Vec::new(),
            ..model.clone()
        };
        let plan = Plan::from_fn(&copy_model, |_| self.copy_order(operand));

        let shape = Shape::dense(self.axes.iter().map(|axis| axis.extent.into()));
        let mut block = vec![Stmt::declare_uninit(array, Some(shape), statement.stmt.span)];
        block.extend(generate(region, &copy_model, &plan, Separation::default(), solver)?.body);
        if operand.is_contiguous && self.axes.len() > 2 {
            block.iter_mut().for_each(|stmt| fetch_next_rows(stmt, region));
        }
        Ok((block, Expr::Load(element)))
    }

    /// If it holds a narrow column, each iteration's share of asking for the next one while the tiles work on this.
    pub fn next_column(
        &self,
        operand: &Operand,
        model: &Model,
        region: &Region,
        solver: &Solver,
    ) -> Result<Option<Stmt>, GaveUp> {
        let statement = &model.statements[operand.id];
        let ([step, point], Sharing::Lanes, true) =
            (&self.axes[..], operand.sharing, operand.is_contiguous)
        else {
            return Ok(None);
        };
        let domain = statement.domain.pieces()[0].intersect(&model.context);
        let Some(turns) = axis(&domain, 0, None, solver)? else { return Ok(None) };
        let share = lxopt_sets::ceil_div(step.extent, turns.extent);
        let first = model.expr(
            operand.id,
            &((Aff::from(vars::iterator(0)) - &turns.origin) * share + &step.origin),
        );
        let column = model.expr(operand.id, &(&point.origin + (2 * point.extent - 1)));
        let iterators = model.iterator_vars(operand.id);
        let ends = limits(&domain, step.depth, None, -1, solver)?
            .into_iter()
            .map(|last| model.expr(operand.id, &(last + 1)));
        let end =
            ends.fold(first.clone() + share, |end, own| Expr::binary(BinaryOp::Min, end, own));
        let rows = (iterators[step.depth], Range::exclusive(first, end));
        Ok(fetch_column(
            &operand.expr,
            rows,
            (iterators[point.depth], column),
            region,
            statement.stmt.span,
        ))
    }

    /// The buffer's own order, except that a source whose lanes are contiguous is read a whole row at a time.
    fn copy_order(&self, operand: &Operand) -> Vec<Row> {
        let (last, outer) = self.axes.split_last().expect("a buffer has the tile's own axis");
        let outer = outer
            .iter()
            .map(|axis| axis.depth)
            .sorted_by_key(|depth| operand.is_contiguous && !operand.steps.contains(depth));
        // The rows of a tile seldom fill whole vectors.
        let is_of_rows = operand.sharing == Sharing::Lanes && last.depth == operand.point;
        let mut attrs = if is_of_rows { Attrs::default() } else { Attrs::flag(attr::VECTOR) };
        if last.depth == operand.point {
            attrs.set_expr(attr::JAM, last.extent);
        }
        outer
            .map(|depth| vars::iterator(depth).into())
            .chain([Row { value: vars::iterator(last.depth).into(), attrs }])
            .collect()
    }
}

/// The narrowest range of the iterator at `depth`, from an origin over the parameters and perhaps one `outer` iterator.
pub(crate) fn axis(
    domain: &Conj,
    depth: usize,
    outer: Option<usize>,
    solver: &Solver,
) -> Result<Option<Axis>, GaveUp> {
    let mut best: Option<Axis> = None;
    for origin in limits(domain, depth, outer, 1, solver)? {
        let offset = Aff::from(vars::iterator(depth)) - &origin;
        if let Extremum::At(reach) = solver.maximize(domain, &offset)?
            && best.as_ref().is_none_or(|known| reach + 1 < known.extent)
        {
            best = Some(Axis { depth, origin, extent: reach + 1 });
        }
    }
    Ok(best)
}

/// The lower (`sign` 1) or upper (-1) bounds of the iterator at `depth`, over the parameters and perhaps one `outer` iterator.
fn limits(
    domain: &Conj,
    depth: usize,
    outer: Option<usize>,
    sign: i64,
    solver: &Solver,
) -> Result<Vec<Aff>, GaveUp> {
    let iterator = vars::iterator(depth);
    let others = domain
        .vars()
        .into_iter()
        .filter(|&var| vars::depth_of(var).is_some_and(|own| own != depth && Some(own) != outer))
        .collect_vec();
    let range = solver.shadow(domain, &others)?;
    let sides = range.constraints().iter().flat_map(Constraint::sides);
    let sides = sides
        .filter(|side| side.coefficient(iterator) * sign > 0 && !side.involves_in_floor(iterator));
    Ok(sides
        .map(|side| {
            (-side.replace(iterator, &0.into())).ceil_div(side.coefficient(iterator) * sign) * sign
        })
        .collect())
}
