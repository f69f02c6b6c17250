//! From sets of array cells, whose coordinates are [`vars::subscript`]s, to shapes and to loops over them.

use itertools::Itertools;
use lxopt_dataflow::{Accesses, Site};
use lxopt_ir::{BinaryOp, Block, Dim, Expr, Function, Range, Shape, Span, Stmt};
use lxopt_poly::{Distance, vars};
use lxopt_sets::{Aff, Conj, Constraint, GaveUp, Set, Solver, Var};

/// The cells that `sites` may touch in each iteration of their outer `depth` loops.
pub(crate) fn touched<'a>(
    sites: impl IntoIterator<Item = &'a Site>,
    depth: usize,
    solver: &Solver,
) -> Result<Set, GaveUp> {
    let mut pieces = Vec::new();
    for site in sites {
        pieces.extend(
            solver.project(&site.footprint(), &iterators(depth..site.depth()))?.into_pieces(),
        );
    }
    solver.coalesce(&pieces.into_iter().collect())
}

/// The variables of the iterators at some depths.
pub(crate) fn iterators(depths: std::ops::Range<usize>) -> Vec<Var> {
    depths.map(vars::iterator).collect()
}

/// Lower and upper bounds, over the parameters, on what `value` is on some instances.
pub(crate) fn bounds_of(
    instances: &Conj,
    value: &Aff,
    solver: &Solver,
) -> Result<[Vec<Aff>; 2], GaveUp> {
    let unknowns = instances.vars().into_iter().chain(value.vars());
    let unknowns = unknowns.filter(|&var| !vars::is_parameter(var)).unique().collect_vec();
    let taken =
        solver.shadow(&instances.with(Constraint::equal(vars::scratch(0), value)), &unknowns)?;
    Ok(taken.bounds(vars::scratch(0)))
}

/// A function of the parameters alone, as an expression.
pub(crate) fn over_parameters(accesses: &Accesses, aff: &Aff) -> Expr {
    accesses.symbols.expr(aff, &|_| unreachable!("only parameters occur"))
}

/// A range over the parameters that holds each value on its set of instances; `None` if there is none.
pub(crate) fn range_of(
    accesses: &Accesses,
    values: &[(&Conj, Aff)],
    solver: &Solver,
) -> Result<Option<Range>, GaveUp> {
    let (mut lowest, mut highest) = (Vec::new(), Vec::new());
    for (instances, value) in values {
        if solver.is_empty(instances)? {
            continue;
        }
        let simplest = |list: Vec<Aff>| list.into_iter().min_by_key(|bound| bound.terms().len());
        let [Some(low), Some(high)] = bounds_of(instances, value, solver)?.map(simplest) else {
            return Ok(None);
        };
        lowest.push(-low);
        highest.push(high + 1);
    }
    if lowest.iter().chain(&highest).any(Aff::overflowed) {
        return Err(GaveUp::TooLarge);
    }
    let joined = |op, limits: &[Aff], sign: i64| {
        let is_exceeded =
            |own: &&Aff| limits.iter().any(|other| (other - *own).as_constant() > Some(0));
        let limits = limits.iter().filter(|own| !is_exceeded(own)).unique();
        Expr::chain(op, limits.map(|own| over_parameters(accesses, &(own * sign))))
            .unwrap_or(0.into())
    };
    Ok(Some(Range::exclusive(
        joined(BinaryOp::Min, &lowest, -1),
        joined(BinaryOp::Max, &highest, 1),
    )))
}

/// A range that holds the subscripts of `sites` in one dimension; `None` if they depend on data.
pub(crate) fn touched_range(
    accesses: &Accesses,
    sites: &[&Site],
    dimension: usize,
    solver: &Solver,
) -> Result<Option<Range>, GaveUp> {
    let values = sites.iter().map(|site| Some((&site.domain, site.subscripts[dimension].clone()?)));
    values
        .collect::<Option<Vec<_>>>()
        .map_or(Ok(None), |values| range_of(accesses, &values, solver))
}

/// The least and the greatest of some values on their sets of instances, if those are constants of a sane size.
pub(crate) fn constant_range<'a>(
    accesses: &Accesses,
    values: impl IntoIterator<Item = (&'a Conj, Aff)>,
    solver: &Solver,
) -> Result<Option<(i64, i64)>, GaveUp> {
    let mut ends = Vec::new();
    for (instances, value) in values {
        let instances = instances.intersect(&accesses.context);
        if !solver.is_empty(&instances)? {
            let Distance { least: Some(least), most: Some(most) } =
                Distance::of(&value, &instances, solver)?
            else {
                return Ok(None);
            };
            ends.extend([least, most]);
        }
    }
    Ok(ends
        .iter()
        .copied()
        .minmax()
        .into_option()
        .filter(|_| ends.iter().all(|&end| i32::try_from(end).is_ok())))
}

/// Whether all of `sites` have one subscript in a dimension, and `is_fixed` holds for all its variables.
pub(crate) fn has_fixed_subscript(
    sites: &[&Site],
    dimension: usize,
    is_fixed: &impl Fn(Var) -> bool,
) -> bool {
    let subscript = sites.iter().map(|site| &site.subscripts[dimension]).all_equal_value();
    matches!(subscript, Ok(Some(subscript)) if subscript.vars().into_iter().all(is_fixed))
}

/// The extents of a shape, for a remark.
pub(crate) fn show_extents(function: &Function, shape: &Shape) -> String {
    shape.dims.iter().filter_map(Dim::range).map(|range| function.show(&range.extent())).join(", ")
}

/// What an iterator or a coordinate of a set is at `site`, for the cell with these subscripts.
pub(crate) fn name_at(accesses: &Accesses, site: &Site, cell: &[Expr], var: Var) -> Expr {
    match vars::dimension_of(var) {
        Some(dimension) => cell[dimension].clone(),
        None => accesses.iterator_at(site, var).expect("only the iterators around the site remain"),
    }
}

/// Writes loops over sets of cells, at a place inside the outer loops of a site.
pub(crate) struct Scanner<'a> {
    pub accesses: &'a Accesses,
    pub site: &'a Site,
    /// What holds at that place.
    pub context: Conj,
    pub rank: usize,
    pub solver: &'a Solver,
}

impl Scanner<'_> {
    /// Loops that run `body` once for each of `cells`, given its subscripts.
    pub fn scan(
        &self,
        function: &mut Function,
        cells: &Set,
        body: &impl Fn(&Function, &[Expr]) -> Stmt,
    ) -> Result<Block, GaveUp> {
        let mut block = Vec::new();
        for piece in self.solver.make_disjoint(&self.solver.coalesce(cells)?)?.pieces() {
            if !self.solver.is_empty(&piece.intersect(&self.context))? {
                block.push(self.nest(function, piece, body)?);
            }
        }
        Ok(block)
    }

    fn nest(
        &self,
        function: &mut Function,
        piece: &Conj,
        body: &impl Fn(&Function, &[Expr]) -> Stmt,
    ) -> Result<Stmt, GaveUp> {
        let (solver, symbols, span) = (self.solver, &self.accesses.symbols, self.site.span);
        let coordinates = (0..self.rank).map(vars::subscript).collect_vec();
        let guard = solver.gist(&solver.shadow(piece, &coordinates)?, &self.context)?;
        let mut known = self.context.intersect(&guard);
        let (mut cell, mut loops) = (Vec::new(), Vec::new());
        for (dimension, &coordinate) in coordinates.iter().enumerate() {
            let outline =
                solver.gist(&solver.shadow(piece, &coordinates[dimension + 1..])?, &known)?;
            let [lower, upper] = outline.bounds(coordinate);
            known.extend(lower.iter().map(|bound| Constraint::ge(coordinate, bound)));
            known.extend(upper.iter().map(|bound| Constraint::le(coordinate, bound)));
            let joined = |op, limits: &[Aff], offset: i64| {
                let limits =
                    limits.iter().map(|own| symbols.expr(&(own + offset), &self.names(&cell)));
                Expr::chain(op, limits).ok_or(GaveUp::TooLarge)
            };
            let (start, end) =
                (joined(BinaryOp::Max, &lower, 0)?, joined(BinaryOp::Min, &upper, 1)?);
            if lower.len() == 1 && lower == upper {
                cell.push(start);
            } else {
                let iterator = function.new_iterator("e");
                loops.push((iterator, Range::exclusive(start, end)));
                cell.push(iterator.into());
            }
        }
        let test = |conj: &Conj| symbols.test(conj, &self.names(&cell));
        let innermost = guarded(test(&solver.gist(piece, &known)?), body(function, &cell), span);
        let nest = loops.into_iter().rfold(innermost, |inner, (iterator, range)| {
            Stmt::for_loop(iterator, range, 1, vec![inner], span)
        });
        Ok(guarded(test(&guard), nest, span))
    }

    fn names<'a>(&'a self, cell: &'a [Expr]) -> impl Fn(Var) -> Expr + 'a {
        move |var| name_at(self.accesses, self.site, cell, var)
    }
}

fn guarded(test: Expr, stmt: Stmt, span: Span) -> Stmt {
    if test == Expr::bool(true) { stmt } else { Stmt::branch(test, vec![stmt], Vec::new(), span) }
}

/// The cells within the declared bounds of an array, as far as those are known and affine, and whether all are.
pub(crate) fn declared(
    function: &Function,
    accesses: &mut Accesses,
    shape: &Shape,
) -> (Conj, bool) {
    let symbols = &mut accesses.symbols;
    let mut read = lxopt_poly::Translator { function, symbols, iterators: &[], varies: &|_| false };
    let (mut cells, mut is_exact) = (Conj::universe(), true);
    for (dimension, dim) in shape.dims.iter().enumerate() {
        let cell = vars::subscript(dimension);
        match dim.range().and_then(|range| read.aff(&range.start).zip(read.aff(&range.past_end())))
        {
            Some((start, end)) => {
                cells.extend([Constraint::ge(cell, start), Constraint::lt(cell, end)])
            }
            None => is_exact = false,
        }
    }
    (cells, is_exact)
}
