//! The affine view of a placement, for the statements of one model.

use index_vec::IndexVec;
use indexmap::IndexMap;
use lxopt_ir::{Expr, Format, StmtKind, VarId};
use lxopt_poly::{Model, Reference, Region, StmtId, Translator, stated_space_rows, vars};
use lxopt_sets::Aff;

use crate::{Axis, Grid, Placement};

/// Where each statement of a model runs and where its data is, over the model's iterators and parameters.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The axes of each distributed template.
    pub templates: IndexMap<VarId, Vec<Axis<Aff>>>,
    /// Its statements.
    pub statements: IndexVec<StmtId, Placed>,
    /// The grid of the `processors` directive if that is constant, or else many processors.
    pub grid: Grid,
}

/// Where one statement runs, and where its data is.
#[derive(Clone, Debug)]
pub struct Placed {
    /// The template in which its space rows count; `None` if nothing is distributed.
    pub home: Option<VarId>,
    /// Its space rows as the text stands, one for each axis of its home; `None` where one is not quasi-affine.
    pub rows: Vec<Option<Aff>>,
    /// The iterators of the loops around it, after the rows that it inherits from around the region.
    pub iterators: Vec<Aff>,
    /// Its references to arrays.
    pub uses: Vec<Use>,
}

/// A reference to an array.
#[derive(Clone, Debug)]
pub struct Use {
    /// Its number among the statement's references.
    pub reference: usize,
    /// The distributed template that holds the array; `None` if every processor has a copy.
    pub template: Option<VarId>,
    /// Its cell, in every dimension of that template.
    pub cell: Vec<Coordinate>,
}

/// Where an element lies along one dimension of a template.
#[derive(Clone, Debug, PartialEq)]
pub enum Coordinate {
    /// At this function of the iterators, those of loops inside the statement included.
    At(Aff),
    /// It is replicated.
    Everywhere,
    /// Somewhere that is not quasi-affine.
    Unknown,
}

impl Coordinate {
    /// The function, if it has one.
    pub fn aff(&self) -> Option<&Aff> {
        match self {
            Self::At(aff) => Some(aff),
            _ => None,
        }
    }
}

impl Layout {
    /// The view of `placement` from the model of `region`, to which it may add parameters.
    pub fn new(placement: &Placement, model: &mut Model, region: &Region) -> Self {
        let mut axis = |axis: &Axis| {
            let mut bound = |expr: &Expr| {
                let aff = read(model, region, &[], expr);
                aff.unwrap_or_else(|| model.symbols.intern(expr).into())
            };
            let (origin, extent) = (bound(&axis.origin), bound(&axis.extent));
            Axis { dimension: axis.dimension, format: axis.format, origin, extent }
        };
        let templates = placement
            .templates()
            .map(|template| (template, placement.axes(template).iter().map(&mut axis).collect()))
            .collect();
        let statements =
            model.statements.indices().map(|id| place(placement, model, region, id)).collect();
        let grid = placement
            .processors()
            .and_then(|extents| extents.iter().map(Expr::as_int).collect::<Option<Vec<_>>>())
            .and_then(|extents| Grid::new(&extents).ok())
            .unwrap_or_else(|| Grid::many(placement.rank()));
        Self { templates, statements, grid }
    }

    /// Whether anything is distributed.
    pub fn is_distributed(&self) -> bool {
        !self.templates.is_empty()
    }

    /// The axes of a template; none for `None`.
    pub fn axes(&self, template: Option<VarId>) -> &[Axis<Aff>] {
        template.map_or(&[], |template| &self.templates[&template])
    }

    /// The axes of a statement's home.
    pub fn home_axes(&self, id: StmtId) -> &[Axis<Aff>] {
        self.axes(self.statements[id].home)
    }

    /// For each distributed dimension, its format and the statement's space row as the text stands. It is empty if
    /// nothing is distributed or a row is not quasi-affine.
    pub fn space(&self, id: StmtId) -> Vec<(Format, Aff)> {
        let rows = self.home_axes(id).iter().zip(&self.statements[id].rows);
        let known = rows.map(|(axis, row)| Some((axis.format, row.clone()?)));
        known.collect::<Option<_>>().unwrap_or_default()
    }

    /// The space rows that a statement has with no plan and no `#[on]`.
    pub fn outermost_rows(&self, id: StmtId) -> Vec<Aff> {
        let iterators = self.statements[id].iterators.iter().cloned();
        iterators.chain(std::iter::repeat(0.into())).take(self.home_axes(id).len()).collect()
    }

    /// Where a reference lies along each axis of its template.
    pub fn coordinates<'a>(
        &'a self,
        own: &'a Use,
    ) -> impl Iterator<Item = (&'a Axis<Aff>, &'a Coordinate)> {
        self.axes(own.template).iter().map(|axis| (axis, &own.cell[axis.dimension]))
    }
}

fn place(placement: &Placement, model: &mut Model, region: &Region, id: StmtId) -> Placed {
    let (statement, own) = (model.statements[id].clone(), model.iterator_vars(id));
    let implied = region.scope.space_rows.iter().cloned().chain(own.iter().map(|&var| var.into()));
    let implied: Vec<Expr> = implied.collect();
    let home = placement.home(&statement.stmt);
    let count = home.map_or(0, |home| placement.axes(home).len());
    let mut rows = stated_space_rows(&statement.stmt).unwrap_or_else(|| implied.clone());
    rows.resize(count, 0.into());
    let rows = rows.iter().map(|row| read(model, region, &own, row)).collect();
    let iterators =
        implied.iter().map(|row| read(model, region, &own, row).unwrap_or_default()).collect();
    // Clearing a new array is no access: each processor clears its own part.
    let is_clearing = matches!(statement.stmt.kind, StmtKind::Decl(_));
    let references = statement.references.iter().enumerate();
    let uses = references
        .filter(|(_, reference)| region.function.is_array(reference.place.var) && !is_clearing)
        .map(|(number, reference)| Use {
            reference: number,
            template: placement.template_of(reference.place.var),
            cell: cell(placement, model, region, reference),
        });
    Placed { home, rows, iterators, uses: uses.collect() }
}

fn cell(
    placement: &Placement,
    model: &mut Model,
    region: &Region,
    reference: &Reference,
) -> Vec<Coordinate> {
    let (array, subscripts) = (reference.place.var, &reference.subscripts);
    let known = |aff: Option<Aff>| aff.map_or(Coordinate::Unknown, Coordinate::At);
    let Some(align) = placement.alignment(array) else {
        return subscripts.iter().cloned().map(known).collect();
    };
    // The array itself holds the place of a collapsed dimension's dummy, since no coordinate names it.
    let dummies: Vec<_> = align.dummies.iter().map(|dummy| dummy.unwrap_or(array)).collect();
    let mut at = |expr: &Expr| {
        let over_dummies = read(model, region, &dummies, expr)?;
        let mut depths = over_dummies.vars().into_iter().filter_map(vars::depth_of);
        depths
            .all(|depth| subscripts[depth].is_some())
            .then(|| over_dummies.substitute(&|var| subscripts[vars::depth_of(var)?].clone()))
            .filter(|aff| !aff.overflowed())
    };
    let cell = align.cell.iter();
    cell.map(|expr| expr.as_ref().map_or(Coordinate::Everywhere, |expr| known(at(expr)))).collect()
}

fn read(model: &mut Model, region: &Region, iterators: &[VarId], expr: &Expr) -> Option<Aff> {
    let varies = |var| model.varying.binary_search(&var).is_ok();
    Translator {
        function: region.function,
        symbols: &mut model.symbols,
        iterators,
        varies: &varies,
    }
    .aff(expr)
}
