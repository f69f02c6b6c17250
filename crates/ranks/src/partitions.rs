//! Places data with the partitions that use it, so that a nest with no synchronization has no message either.
//!
//! Each iteration `p` of an outermost parallel loop runs on cell `p`. If it touches `A[p + j, j]`, then
//! `align A[i, j] with E[i - j]` puts every such element there. An array that partitions share is only read, and is
//! replicated.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{AttrValue, Block, Dim, Expr, Function, Range, Shape, VarId, attr};
use lxopt_poly::{Model, Reference, Scope, Statement, vars};
use lxopt_sets::{Aff, Conj, Constraint, Set};

use crate::builder::{Builder, Solved};
use crate::mapping::Mapping;
use crate::operands::elements;

/// An alignment with a template that is yet to be declared.
pub struct Aligned {
    /// The array.
    pub array: VarId,
    /// A variable for each of its dimensions that is not collapsed.
    pub dummies: Vec<Option<VarId>>,
    /// Its cell along each dimension of the template, and all the values of that; `None` where it is replicated.
    pub cells: Vec<Option<(Expr, Range)>>,
}

/// A reference in a partition.
struct Touch<'a> {
    statement: &'a Statement,
    reference: &'a Reference,
    /// The partition, and the variable of its loop.
    row: Aff,
    scanned_by: VarId,
}

/// Lets the statements of `function`, which has no directives, run `#[on]` its outermost parallel loops. Returns the
/// alignments of `arrays` that follow them, in a list for each template.
pub fn follow_partitions(
    function: &mut Function,
    arrays: &IndexMap<VarId, Shape>,
) -> Option<Vec<Vec<Aligned>>> {
    mark(&mut function.body, None);
    let mut scratch = function.clone();
    let mut model = Model::new(function, &Scope::of(function), &function.body);
    let mut builder = Builder::new(&mut scratch, Vec::new());
    builder.adopt(&mut model);
    let mut touches = IndexMap::<VarId, Vec<Touch>>::new();
    for (id, statement) in model.statements.iter_enumerated() {
        let stated =
            statement.stmt.attrs.tuple(attr::ON).and_then(|own| own.first()?.expr.named_var());
        let Some(scanned_by) = stated else { continue };
        let Some(depth) = model.iterator_vars(id).iter().position(|&own| own == scanned_by) else {
            continue;
        };
        for reference in statement
            .references
            .iter()
            .filter(|own| arrays.contains_key(&own.place.var) && !own.subscripts.is_empty())
        {
            let touch =
                Touch { statement, reference, row: vars::iterator(depth).into(), scanned_by };
            touches.entry(reference.place.var).or_default().push(touch);
        }
    }
    // Arrays that meet in a loop share a template.
    let mut families: Vec<(Vec<_>, Vec<_>)> = Vec::new();
    for (&array, touches) in &touches {
        let Some(cell) = builder.best_cell(touches).ok()? else { continue };
        let mut family = (touches.iter().map(|own| own.scanned_by).collect_vec(), Vec::new());
        for (loops, cells) in families
            .extract_if(.., |own| own.0.iter().any(|var| family.0.contains(var)))
            .collect_vec()
        {
            family.0.extend(loops);
            family.1.extend(cells);
        }
        family.1.push((array, cell));
        families.push(family);
    }
    let mut spell =
        |(array, cell): &(VarId, Aff)| builder.spelled(*array, cell, &arrays[array], function);
    (!families.is_empty())
        .then(|| families.iter().map(|own| own.1.iter().map(&mut spell).collect()).collect())
}

/// Lets the statements in each outermost parallel loop run on the cell of its iterator.
fn mark(block: &mut Block, partition: Option<VarId>) {
    for stmt in block {
        if let Some(var) = partition {
            stmt.attrs.set(attr::ON, AttrValue::Tuple(vec![Expr::from(var).into()]));
        }
        let own = stmt.as_loop().filter(|_| stmt.attrs.has(attr::PARALLEL)).map(|own| own.var);
        stmt.kind.blocks_mut().into_iter().for_each(|inner| mark(inner, partition.or(own)));
    }
}

impl Builder<'_> {
    /// The cell, over the subscripts, that brings the most `touches` of one array home: all, if it is only read.
    fn best_cell(&self, touches: &[Touch]) -> Solved<Option<Aff>> {
        let (mut best, is_written) = (None, touches.iter().any(|own| own.reference.writes));
        let mut most = if is_written { 0 } else { touches.len() - 1 };
        let cells: Vec<_> = touches.iter().map(|own| self.cell_for(own)).try_collect()?;
        for cell in cells.into_iter().flatten().unique() {
            let mut count = 0;
            for own in touches {
                let Some(owner) =
                    Mapping::new(vec![0], vec![Some(cell.clone())]).at(&own.reference.subscripts)
                else {
                    continue;
                };
                let is_home = owner
                    .picked()
                    .map(|(.., cell)| Constraint::equal(cell, &own.row))
                    .collect::<Conj>();
                count +=
                    usize::from(self.solver.is_subset(&own.statement.domain, &is_home.into())?);
            }
            if count > most {
                (best, most) = (Some(cell), count);
            }
        }
        Ok(best)
    }

    /// The partition as an affine function of the element, if it is one.
    fn cell_for(&self, touch: &Touch) -> Solved<Option<Aff>> {
        let Touch { reference, row, .. } = touch;
        let same = elements(&Set::universe(), reference);
        let Some(same) = same.pieces().first() else { return Ok(None) };
        let same = same.with(Constraint::equal(vars::scratch(0), row));
        let iterators = same.vars().into_iter().filter(|&var| vars::depth_of(var).is_some());
        let unknowns = [vars::scratch(0)].into_iter().chain(iterators).collect_vec();
        let cell = self.solver.solve_for(&same, &unknowns)?.swap_remove(0);
        let is_known = |var| match self.symbols.get(var) {
            Some(symbol) => self.names_only_arguments(symbol),
            None => !unknowns.contains(&var),
        };
        Ok(cell.filter(|own| !own.has_floor() && own.vars().into_iter().all(is_known)))
    }

    /// `cell` as an alignment of `array`, whose dummies are new in `function`.
    fn spelled(&self, array: VarId, cell: &Aff, shape: &Shape, function: &mut Function) -> Aligned {
        let ranges = shape.dims.iter().filter_map(Dim::range).cloned().collect_vec();
        let subscripts = (0..ranges.len()).map(vars::subscript).collect_vec();
        let dummies = subscripts
            .iter()
            .map(|&own| cell.involves(own).then(|| function.new_iterator("i")))
            .collect_vec();
        let dummy =
            |var| subscripts.iter().zip(&dummies).find(|own| *own.0 == var).and_then(|own| *own.1);
        let at =
            self.symbols.expr(cell, &|var| dummy(var).expect("a cell names subscripts").into());
        Aligned { array, dummies, cells: vec![Some((at, self.cells_of(cell, &ranges)))] }
    }
}
