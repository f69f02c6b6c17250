//! Finds the parts of a register tile's statement that are worth packing.

use lxopt_ir::{Access, BinaryOp, Expr, Function, Stmt, StmtKind, VarId, attr};
use lxopt_poly::{Model, Scope, StmtId, vars};

/// What an operand is the same across.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// The rows of the tile: it is a vector.
    Rows,
    /// The lanes: it is a scalar for each row.
    Lanes,
}

pub(crate) struct Operand {
    pub id: StmtId,
    pub expr: Expr,
    pub sharing: Sharing,
    /// The depth of the tile's loop along which it varies.
    pub point: usize,
    /// The depths of the other loops along which it varies, outermost first.
    pub steps: Vec<usize>,
    /// Whether its elements lie side by side along `point`.
    pub is_contiguous: bool,
}

impl Sharing {
    /// Whether `stmt` is the innermost loop that moves the rows, or the lanes, of a tile inside it.
    pub fn is_along(self, stmt: &Stmt) -> bool {
        stmt.as_loop().is_some_and(|outer| {
            stmt.any(&|rows| {
                let Some([lanes]) = rows.as_loop().filter(|_| rows.attrs.has(attr::JAM)).map(|own| own.body.as_slice()) else { return false };
                let moved = if self == Self::Rows { rows } else { lanes };
                let moves = |bound: &Expr| bound.any(&|node| matches!(node, Expr::Binary(BinaryOp::Mul, size, var) if **var == outer.var.into() && size.as_int().is_some_and(|size| is_width(size, moved))));
                lanes.attrs.has(attr::VECTOR) && moved.kind.exprs().into_iter().any(moves)
            })
        })
    }
}

/// Whether `size` may be the extent of the marked loop `point`.
fn is_width(size: i64, point: &Stmt) -> bool {
    let count = point.attrs.int(attr::JAM).unwrap_or(1);
    if point.attrs.has(attr::VECTOR) {
        size.abs() % count == 0 && lxopt_ir::Type::is_lane_count((size.abs() / count) as usize)
    } else {
        size.abs() == count
    }
}

impl Operand {
    /// The operands of a statement that is the body of a register tile with a reduction just around it.
    pub fn all(
        model: &Model,
        id: StmtId,
        sharing: Sharing,
        function: &Function,
        scope: &Scope,
    ) -> Vec<Self> {
        let statement = &model.statements[id];
        let (StmtKind::Assign(assign), &[.., _, rows, lanes]) =
            (&statement.stmt.kind, statement.loops.as_slice())
        else {
            return Vec::new();
        };
        let (depth, iterators) = (statement.depth(), model.iterator_vars(id));
        let is_tile =
            model.loops[rows].attrs.has(attr::JAM) && model.loops[lanes].attrs.has(attr::VECTOR);
        if !is_tile || !only_sums(model, id, depth - 3) {
            return Vec::new();
        }
        let (point, across) =
            if sharing == Sharing::Rows { (depth - 1, depth - 2) } else { (depth - 2, depth - 1) };
        let is_fixed = |var: VarId| {
            var != iterators[across]
                && (iterators.contains(&var)
                    || function.is_array(var) && model.locals.iter().all(|local| local.var != var)
                    || model.varying.binary_search(&var).is_err())
        };
        let mut found = Vec::new();
        largest_parts(
            &assign.value,
            &|expr| !expr.any(&|node| node.named_var().is_some_and(|var| !is_fixed(var))),
            &mut found,
        );
        let operands = found.into_iter().filter(|expr| {
            expr.has_load()
                && !function.type_of(expr).is_vector()
                && expr.mentions(iterators[point])
                && expr.mentions(iterators[depth - 3])
        });
        let operands = operands.map(|expr| {
            let steps = (0..depth - 2).filter(|&own| expr.mentions(iterators[own])).collect();
            Self {
                id,
                expr: expr.clone(),
                sharing,
                point,
                steps,
                is_contiguous: is_contiguous(expr, iterators[point], scope),
            }
        });
        operands.filter(|operand| operand.pays(&iterators, scope)).collect()
    }

    /// Whether it reads `place`.
    pub fn reads(&self, place: &Access) -> bool {
        self.expr.any(&|node| matches!(node, Expr::Load(own) if own == place))
    }

    fn pays(&self, iterators: &[VarId], scope: &Scope) -> bool {
        let Expr::Load(place) = &self.expr else { return true };
        let moving = place
            .subscripts
            .iter()
            .filter(|subscript| iterators.iter().any(|&var| subscript.mentions(var)))
            .count();
        // A window that slides over an array would be copied once for each of its positions.
        let slides = moving <= self.steps.len();
        match self.sharing {
            Sharing::Rows => !self.is_contiguous || !slides,
            Sharing::Lanes => {
                !slides && !is_contiguous(&self.expr, iterators[iterators.len() - 3], scope)
            }
        }
    }
}

/// The largest parts of `expr` that pass `test` and are always evaluated.
fn largest_parts<'a>(expr: &'a Expr, test: &impl Fn(&Expr) -> bool, found: &mut Vec<&'a Expr>) {
    match expr {
        _ if test(expr) => found.extend(Some(expr).filter(|own| !found.contains(own))),
        Expr::Select(first, ..) | Expr::Binary(BinaryOp::And | BinaryOp::Or, first, _) => {
            largest_parts(first, test, found)
        }
        Expr::Load(_) => {}
        _ => expr.operands().into_iter().for_each(|operand| largest_parts(operand, test, found)),
    }
}

/// Whether only the last subscript of each of its loads moves with `iterator`, and by single elements.
fn is_contiguous(expr: &Expr, iterator: VarId, scope: &Scope) -> bool {
    !expr.any(&|node| {
        let Expr::Load(place) = node else { return false };
        let Some((last, others)) = place.subscripts.split_last() else { return false };
        let is_scaled = last.any(&|own| {
            matches!(own, Expr::Binary(op, ..) if !matches!(op, BinaryOp::Add | BinaryOp::Sub))
                && own.mentions(iterator)
        });
        let is_dense = scope.shapes.get(&place.var).is_none_or(lxopt_ir::Shape::has_unit_stride);
        is_scaled
            || others.iter().any(|subscript| subscript.mentions(iterator))
            || !is_dense && last.mentions(iterator)
    })
}

/// The statements in the same loop at `depth` as this one.
pub(crate) fn neighbours(model: &Model, id: StmtId, depth: usize) -> Vec<StmtId> {
    let own_loop = model.statements[id].loops.get(depth);
    let is_inside = |&other: &StmtId| model.statements[other].loops.get(depth) == own_loop;
    model.statements.indices().filter(is_inside).collect()
}

/// Whether the loop at `depth` holds nothing but this statement's register tile, and stays on its cells. Where the
/// tile's own bounds move with the loop, it is a small corner of a triangle.
pub(crate) fn only_sums(model: &Model, id: StmtId, depth: usize) -> bool {
    let statement = &model.statements[id];
    let (own_loop, points) = (statement.loops[depth], statement.depth() - 2..statement.depth());
    let stays = |other: StmtId| {
        let other = &model.statements[other];
        other.loops == statement.loops
            && other.stmt.target().is_some_and(|target| {
                !target.subscripts.iter().any(|own| own.mentions(model.loops[own_loop].var))
            })
    };
    let is_coupled = |own: &lxopt_sets::Constraint| {
        own.involves(vars::iterator(depth))
            && points.clone().any(|point| own.involves(vars::iterator(point)))
    };
    neighbours(model, id, depth).into_iter().all(stays)
        && !statement.domain.pieces().iter().flat_map(|piece| piece.constraints()).any(is_coupled)
}
