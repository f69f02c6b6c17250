//! What the directives in scope say, with every chain of alignments followed to its template.

use indexmap::IndexMap;
use lxopt_ir::{
    Align, Diagnostic, Directive, Distribute, Expr, Format, Shape, Span, Stmt, StmtKind, VarId,
    attr,
};
use lxopt_poly::{Region, Scope};

use crate::Deal;

/// The placement of the arrays at one place in a function. An array that reaches no distributed template has a copy
/// on every processor.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    templates: IndexMap<VarId, Vec<Axis>>,
    /// Each goes straight to a distributed template.
    alignments: IndexMap<VarId, Align>,
    processors: Option<Vec<Expr>>,
    groups: IndexMap<VarId, Group>,
}

/// One of several groups that share the ranks.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// Which one it is.
    pub number: usize,
    /// The work of each.
    pub shares: Vec<Expr>,
}

/// A distributed dimension of a template, with its bounds as expressions or as affine functions.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis<T = Expr> {
    /// Which dimension it is.
    pub dimension: usize,
    /// How it is spread; never [`Format::Local`].
    pub format: Format,
    /// Its first cell, which the first processor owns.
    pub origin: T,
    /// How many cells it has; zero if that is not known, which only a cyclic format allows.
    pub extent: T,
}

impl<T> Axis<T> {
    /// How it is dealt to `processors` when it has `extent` cells.
    pub fn deal(&self, extent: i64, processors: i64) -> Deal {
        Deal::new(self.format, extent, processors)
    }
}

impl Placement {
    /// The placement for a region.
    pub fn of(region: &Region) -> Result<Self, Diagnostic> {
        let mut scope = region.scope.clone();
        region.body.iter().for_each(|stmt| scope.pass(stmt, region.function));
        Self::in_scope(&scope)
    }

    /// Whether anything is distributed.
    pub fn is_distributed(&self) -> bool {
        !self.templates.is_empty()
    }

    /// The distributed templates, and the arrays that serve as such.
    pub fn templates(&self) -> impl Iterator<Item = VarId> {
        self.templates.keys().copied()
    }

    /// The distributed dimensions of a template, in order.
    pub fn axes(&self, template: VarId) -> &[Axis] {
        self.templates.get(&template).map_or(&[], Vec::as_slice)
    }

    /// The group of ranks that a template lies on, unless it lies on all.
    pub fn group(&self, template: VarId) -> Option<&Group> {
        self.groups.get(&template)
    }

    /// The most axes that any template has.
    pub fn rank(&self) -> usize {
        self.templates.values().map(Vec::len).max().unwrap_or(0)
    }

    /// The extents that the `processors` directive gives.
    pub fn processors(&self) -> Option<&[Expr]> {
        self.processors.as_deref()
    }

    /// The alignment that takes `array` to a distributed template in one step.
    pub fn alignment(&self, array: VarId) -> Option<&Align> {
        self.alignments.get(&array)
    }

    /// The distributed template that `array` is aligned with, or is.
    pub fn template_of(&self, array: VarId) -> Option<VarId> {
        let own = self.templates.contains_key(&array).then_some(array);
        own.or_else(|| Some(self.alignment(array)?.target))
    }

    /// The template and the cell that hold an element; `None` along a dimension where it is replicated.
    pub fn cell(&self, array: VarId, subscripts: &[Expr]) -> Option<(VarId, Vec<Option<Expr>>)> {
        let element: Vec<_> = subscripts.iter().cloned().map(Some).collect();
        let cell = self.alignment(array).map_or(element.clone(), |align| follow(align, &element));
        Some((self.template_of(array)?, cell))
    }

    /// The template in which a statement's space rows count: that of the first distributed array that it writes, or
    /// else reads, or else the first that was distributed.
    pub fn home(&self, stmt: &Stmt) -> Option<VarId> {
        let mut arrays = Vec::new();
        stmt.walk(&mut |inner| arrays.extend(inner.target().map(|target| target.var)));
        stmt.walk_exprs(&mut |expr| arrays.extend(expr.named_var()));
        arrays.into_iter().find_map(|array| self.template_of(array)).or(self.templates().next())
    }

    /// The placement that the directives in scope give. Of two for one array, the later holds.
    pub fn in_scope(scope: &Scope) -> Result<Self, Diagnostic> {
        let (mut placement, mut steps) = (Self::default(), IndexMap::new());
        for stmt in &scope.directives {
            match &stmt.kind {
                StmtKind::Directive(Directive::Processors(_, extents)) => {
                    placement.processors = Some(extents.clone());
                }
                StmtKind::Directive(Directive::Align(align)) => {
                    placement.templates.shift_remove(&align.array);
                    steps.insert(align.array, (align, stmt.span));
                }
                StmtKind::Directive(Directive::Distribute(distribute)) => {
                    steps.shift_remove(&distribute.target);
                    let shape = &scope.shapes[&distribute.target];
                    let axes = axes(distribute, shape, stmt.span)?;
                    placement.groups.shift_remove(&distribute.target);
                    placement
                        .groups
                        .extend(group(stmt, &axes)?.map(|group| (distribute.target, group)));
                    placement.templates.insert(distribute.target, axes);
                }
                _ => {}
            }
        }
        placement.templates.retain(|_, axes| !axes.is_empty());
        for &(first, span) in steps.values() {
            let (mut whole, mut length) = (first.clone(), 1);
            while let Some((next, _)) = steps.get(&whole.target) {
                (whole.target, whole.cell) = (next.target, follow(next, &whole.cell));
                length += 1;
                let is_huge = whole.cell.iter().flatten().any(|own| size(own) > LARGEST_CELL);
                if length > steps.len() || is_huge {
                    let fault = if is_huge { "is too complex" } else { "runs in a circle" };
                    let message = format!("the chain of alignments that starts here {fault}");
                    return Err(Diagnostic::error(span, message));
                }
            }
            if placement.templates.contains_key(&whole.target) {
                placement.alignments.insert(whole.array, whole);
            }
        }
        Ok(placement)
    }
}

/// The most nodes in a coordinate. Each step of a chain could double them.
const LARGEST_CELL: usize = 2000;

fn size(expr: &Expr) -> usize {
    1 + expr.operands().into_iter().map(size).sum::<usize>()
}

fn axes(distribute: &Distribute, shape: &Shape, span: Span) -> Result<Vec<Axis>, Diagnostic> {
    let spread = distribute.formats.iter().enumerate().filter(|own| *own.1 != Format::Local);
    let axis = |(dimension, &format): (usize, &Format)| {
        let dim = &shape.dims[dimension];
        let extent = match dim.range() {
            Some(range) => range.extent(),
            None if format == Format::Block => {
                return Err(Diagnostic::error(span, "'block' needs a dimension with known bounds"));
            }
            None => 0.into(),
        };
        Ok(Axis { dimension, format, origin: dim.origin(), extent })
    };
    spread.map(axis).collect()
}

fn group(directive: &Stmt, axes: &[Axis]) -> Result<Option<Group>, Diagnostic> {
    if !directive.attrs.has(attr::GROUP) {
        return Ok(None);
    }
    let fail = |message| Err(Diagnostic::error(directive.span, message));
    let shares = directive.attrs.tuple(attr::SHARES).unwrap_or_default();
    let number = directive.attrs.int(attr::GROUP).and_then(|own| usize::try_from(own).ok());
    let Some(number) = number.filter(|&own| own < shares.len()) else {
        return fail("'group' must be the number of an entry of 'shares', counting from 0");
    };
    if !matches!(axes, [only] if only.format == Format::Block) {
        return fail("a group takes a distribution with one 'block' dimension");
    }
    Ok(Some(Group { number, shares: shares.iter().map(|own| own.expr.clone()).collect() }))
}

/// The cell of `element` under one alignment. What depends on a replicated subscript is replicated too.
fn follow(align: &Align, element: &[Option<Expr>]) -> Vec<Option<Expr>> {
    let subscript = |var| Some(&element[align.dummies.iter().position(|own| *own == Some(var))?]);
    let is_replicated =
        |node: &Expr| matches!(node, Expr::Var(var) if subscript(*var) == Some(&None));
    let coordinate = |expr: &Option<Expr>| {
        let mut expr = expr.clone().filter(|expr| !expr.any(&is_replicated))?;
        expr.substitute(&|var| subscript(var)?.clone());
        Some(expr)
    };
    align.cell.iter().map(coordinate).collect()
}
