//! Which ranks hold an element, or run an instance.

use itertools::Itertools;
use lxopt_ir::{Expr, Format, Range, Type, VarId};
use lxopt_placement::Placement;
use lxopt_poly::vars;
use lxopt_sets::{Aff, Conj, Constraint, Var};

use crate::builder::Builder;
use crate::machine::{AxisId, Spread};

/// A cell of a template, as a function of subscripts or of iterators. With no axes it means every rank.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Mapping {
    /// One for each dimension of a grid.
    pub axes: Vec<AxisId>,
    /// The cell along each; `None` for all the ranks along it.
    pub cells: Vec<Option<Aff>>,
}

/// An end of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    From,
    To,
}

/// The axes of a mapping, and whether each picks one rank.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Side(pub Vec<(AxisId, bool)>);

impl End {
    pub const BOTH: [Self; 2] = [Self::From, Self::To];

    /// The variable for this end's cell along the axis at `position`.
    pub fn cell(self, position: usize) -> Var {
        vars::scratch(2 * position + self as usize)
    }

    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

impl Side {
    /// The axes that pick one rank, with their positions.
    pub fn picked(&self) -> impl Iterator<Item = (usize, AxisId)> + use<> {
        let axes = self.0.clone().into_iter().enumerate();
        axes.filter_map(|(position, (axis, picks))| picks.then_some((position, axis)))
    }
}

impl Mapping {
    pub fn new(axes: Vec<AxisId>, cells: Vec<Option<Aff>>) -> Self {
        if cells.iter().all(Option::is_none) { Self::default() } else { Self { axes, cells } }
    }

    pub fn is_everywhere(&self) -> bool {
        self.axes.is_empty()
    }

    pub fn side(&self) -> Side {
        Side(
            self.axes.iter().zip(&self.cells).map(|(&axis, cell)| (axis, cell.is_some())).collect(),
        )
    }

    /// The axes that pick one rank, with their positions and cells.
    pub fn picked(&self) -> impl Iterator<Item = (usize, AxisId, &Aff)> {
        let cells = self.axes.iter().zip(&self.cells).enumerate();
        cells.filter_map(|(position, (&axis, cell))| Some((position, axis, cell.as_ref()?)))
    }

    /// Its cell along `axis`, if that picks one rank.
    pub fn along(&self, axis: AxisId) -> Option<&Aff> {
        self.picked().find(|own| own.1 == axis).map(|own| own.2)
    }

    /// Says that the cell is that of one end of a message.
    pub fn as_end(&self, end: End) -> Conj {
        self.picked()
            .map(|(position, _, cell)| Constraint::equal(end.cell(position), cell))
            .collect()
    }

    /// The mapping of the element with these subscripts, unless it depends on one that is not affine.
    pub fn at(&self, subscripts: &[Option<Aff>]) -> Option<Self> {
        let dimension = vars::dimension_of;
        let is_known = |var| dimension(var).is_none_or(|own| subscripts[own].is_some());
        let value = |var| subscripts[dimension(var)?].clone();
        let cells = self.cells.iter().map(|cell| Some(cell.as_ref()?.substitute(&value))).collect();
        let is_affine = self.picked().all(|(.., cell)| cell.vars().into_iter().all(is_known));
        is_affine.then(|| Self { axes: self.axes.clone(), cells })
    }

    /// Whether a cell moves with several subscripts, so that a rank's elements form no box.
    pub fn is_skewed(&self) -> bool {
        self.picked().any(|(.., cell)| vars::unknowns(cell.vars()).len() > 1)
    }

    /// Whether `test` holds for the depth of every iterator that it names.
    pub fn uses_only(&self, test: impl Fn(usize) -> bool) -> bool {
        self.picked().flat_map(|(.., cell)| cell.vars()).filter_map(vars::depth_of).all(test)
    }
}

/// The one dimension, of `rank`, along which a cell moves, and by how much for each element.
pub(crate) fn stride_of(cell: &Aff, rank: usize) -> Option<(usize, i64)> {
    let dimension =
        (0..rank).filter(|&own| cell.involves(vars::subscript(own))).exactly_one().ok()?;
    Some((dimension, cell.coefficient(vars::subscript(dimension))))
}

impl Builder<'_> {
    /// Rank 0 alone.
    pub fn root(&mut self) -> Mapping {
        let spread = Spread {
            grid: 1,
            position: 0,
            format: Format::Block,
            origin: 0.into(),
            extent: 1.into(),
            group: None,
        };
        let axis = self.machine.axis(self.function, spread);
        self.machine.cover(axis, Range::inclusive(0.into(), 0.into()));
        Mapping::new(vec![axis], vec![Some(0.into())])
    }

    /// The axes of a template, unless its bounds are unknown when the function starts.
    pub fn axes_of(&mut self, placement: &Placement, template: VarId) -> Option<Vec<AxisId>> {
        let (given, mut axes) = (placement.axes(template), Vec::new());
        for (position, axis) in given.iter().enumerate() {
            let extent = if axis.format == Format::Block { axis.extent.clone() } else { 0.into() };
            let [origin, extent] = [&axis.origin, &extent].map(|expr| {
                let aff = self.parameter(expr);
                self.expr(&aff)
            });
            if !self.names_only_arguments(&origin) || !self.names_only_arguments(&extent) {
                return None;
            }
            let is_fixed = |share: &Expr| {
                self.function.type_of(share) == Type::INDEX && self.names_only_arguments(share)
            };
            let group = placement.group(template).cloned();
            if !group.iter().flat_map(|own| &own.shares).all(is_fixed) {
                return None;
            }
            let spread =
                Spread { grid: given.len(), position, format: axis.format, origin, extent, group };
            axes.push(self.machine.axis(self.function, spread));
        }
        Some(axes)
    }

    /// The owners of the elements of `array`; `None` if its alignment is not affine with each subscript along one axis at most.
    pub fn mapping_of(
        &mut self,
        placement: &Placement,
        array: VarId,
        assigned: &[VarId],
    ) -> Option<Mapping> {
        let rank = self.function.vars[array].rank?;
        let dummies = (0..rank).map(|_| self.function.new_iterator("e")).collect_vec();
        let subscripts = dummies.iter().map(|&dummy| dummy.into()).collect_vec();
        let Some((template, cell)) = placement.cell(array, &subscripts).filter(|_| rank > 0) else {
            return Some(Mapping::default());
        };
        let (mut cells, mut used) = (Vec::new(), Vec::new());
        for axis in placement.axes(template) {
            let Some(expr) = &cell[axis.dimension] else {
                cells.push(None);
                continue;
            };
            let aff = self.affine(expr, &dummies, assigned)?;
            let offset = aff.substitute(&|var| vars::depth_of(var).map(|_| 0.into()));
            let moving = vars::unknowns(aff.vars());
            let is_simple =
                moving.iter().all(|var| !aff.involves_in_floor(*var) && !used.contains(var));
            if !is_simple || !self.names_only_arguments(&self.expr(&offset)) {
                return None;
            }
            used.extend(moving);
            cells.push(Some(
                aff.substitute(&|var| Some(vars::subscript(vars::depth_of(var)?).into())),
            ));
        }
        let mapping = Mapping::new(self.axes_of(placement, template)?, cells);
        let has_owners = |(_, axis, cell): (usize, AxisId, &Aff)| {
            self.machine.axes[axis].is_cyclic() || self.reach_of(array, cell).is_some()
        };
        let has_owners = mapping.picked().all(has_owners);
        has_owners.then_some(mapping)
    }

    pub fn names_only_arguments(&self, expr: &Expr) -> bool {
        let is_local = |var: VarId| !self.fixed_arguments.contains(&var);
        !expr.has_load() && !expr.any(&|node| node.named_var().is_some_and(is_local))
    }
}
