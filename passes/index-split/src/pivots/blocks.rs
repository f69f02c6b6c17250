//! Writes the blocked loops of a closure.
//!
//! The loops over blocks, sides and strips have steps that are not literals. The model does not see into such loops, so
//! later passes plan each nest inside on its own, and once for both sides.

use lxopt_ir::{
    Access, Attrs, BinaryOp, Block, Dim, Expr, Function, Loop, Range, Scalar, Shape, Span, Stmt,
    StmtKind, VarId, attr,
};
use lxopt_nest::Work;
use lxopt_pass::Target;
use lxopt_poly::{Model, Plan, Region, Scope};

use super::closure::{Closure, Line};

const BEFORE: i64 = 0;
const AFTER: i64 = 1;
/// Enough accumulators to hide the latency of an update.
const VECTORS_PER_STRIP: i64 = 4;
/// The length of a range from which threads pay for the panels.
const EXTENT_FOR_THREADS: i64 = 256;

/// The loops that run `closure` over `range`, which is not empty, `block` steps at a time.
pub(super) fn build(
    closure: &Closure,
    range: &Range,
    block: i64,
    function: &mut Function,
    scope: &Scope,
    target: &Target,
) -> Block {
    let span = closure.span;
    let snapshot = |line: &Line| {
        let table = &function.vars[line.cell.var];
        let name = format!("{}_{}", table.name, ["columns", "rows"][line.along]);
        function.new_local(name, table.ty, Some(3))
    };
    let snapshots: Vec<_> = closure.lines.iter().map(snapshot).collect();
    let mut shape = Shape::dense([2.into(), block.into()]);
    shape.dims.push(Dim::Range(range.clone()));
    let mut result: Block =
        snapshots.iter().map(|&var| Stmt::declare_uninit(var, Some(shape.clone()), span)).collect();
    let (first, count) =
        (function.new_iterator("first"), function.new_local("count", Scalar::Index, None));
    let lanes = Work::of(&closure.body, function).lanes(target.vector_bytes) as i64;
    let strip_width = VECTORS_PER_STRIP * lanes;
    let mut builder =
        Builder { closure, range, snapshots, first, count, strip_width, function, scope, span };
    let at_most_a_block = |extent| Expr::binary(BinaryOp::Min, extent, block.into());
    let body = vec![
        Stmt::define(count, at_most_a_block(range.past_end() - Expr::from(first)), span),
        builder.diagonal().with_attrs(Attrs::flag(attr::KEEP)),
        builder.each_side(Builder::panels),
        builder.each_side(|builder, rows| {
            vec![builder.each_side(|builder, columns| vec![builder.bulk([rows, columns])])]
        }),
    ];
    let step = at_most_a_block(range.extent());
    result.push(Stmt::new(
        StmtKind::For(Loop { var: first, range: range.clone(), step, body }),
        span,
    ));
    result
}

struct Builder<'a> {
    closure: &'a Closure,
    range: &'a Range,
    /// For each line, an array over its side, its step within the block, and the position along it.
    snapshots: Vec<VarId>,
    /// The block's first pivot.
    first: VarId,
    /// The block's number of steps.
    count: VarId,
    strip_width: i64,
    function: &'a mut Function,
    scope: &'a Scope,
    span: Span,
}

/// The positions before the block, or those after it.
struct Side {
    number: Expr,
    positions: Range,
}

impl Builder<'_> {
    /// The cells whose row and column are both pivots of the block, step by step.
    fn diagonal(&mut self) -> Stmt {
        let [rows, columns] = self.closure.axes;
        self.each(self.closure.pivot, self.steps(), |this, step| {
            let copy_lines = |this: &mut Self, side| {
                this.each(columns, this.steps(), |this, offset| {
                    let copy = |along| this.copies(along, side, &step, &this.pivot(&offset));
                    [copy(0), copy(1)].concat()
                })
            };
            let before = copy_lines(this, BEFORE);
            let updates = this.each(rows, this.steps(), |this, row| {
                let update = |this: &mut Self, column: Expr| {
                    this.update(&step, [this.pivot(&row), this.pivot(&column)], [None, None])
                };
                let left = Range::exclusive(0.into(), step.clone());
                let mut parts = vec![this.each(columns, left, update)];
                parts.extend(update(this, step.clone()));
                parts.push(this.each(columns, this.steps_after(&step), update));
                parts
            });
            vec![before, updates, copy_lines(this, AFTER)]
        })
    }

    /// A strip of the block's lines along an axis. Each takes the steps before its own, is copied around its own, and
    /// takes the later ones in a second nest.
    fn panel(&mut self, along: usize, side: &Expr, strip: &Range) -> Block {
        let (pivot, axes) = (self.closure.pivot, self.closure.axes);
        let update = |this: &Self, step: &Expr, line: &Expr, position: &Expr, own: Option<i64>| {
            let mut cell = [position.clone(), this.pivot(line)];
            let mut sides = [own.map(Expr::index), Some(side.clone())];
            cell.rotate_left(along);
            sides.rotate_left(along);
            this.update(step, cell, sides)
        };
        let up_to_own = self.each(axes[1 - along], self.steps(), |this, line| {
            let earlier = Range::exclusive(0.into(), line.clone());
            let before = this.each(pivot, earlier, |this, step| {
                this.in_lanes(along, strip, |this, at| update(this, &step, &line, &at, Some(AFTER)))
            });
            let own = this.each(axes[along], strip.clone(), |this, at| {
                let copies = |side| this.copies(along, side, &line, &at);
                [copies(BEFORE), update(this, &line, &line, &at, None), copies(AFTER)].concat()
            });
            vec![before, own]
        });
        let past_own = self.each(axes[1 - along], self.steps(), |this, line| {
            vec![this.each(pivot, this.steps_after(&line), |this, step| {
                this.in_lanes(along, strip, |this, at| {
                    update(this, &step, &line, &at, Some(BEFORE))
                })
            })]
        });
        self.as_written(vec![up_to_own, past_own])
    }

    /// Both panels on one side of the block, in parallel strips that a few vector registers hold.
    fn panels(&mut self, side: &Side) -> Block {
        let (var, width) = (self.function.new_iterator("strip"), self.strip_width);
        let end = Expr::binary(BinaryOp::Min, Expr::from(var) + width, side.positions.end.clone());
        let strip = Range::exclusive(var.into(), end);
        let body =
            [1, 0].into_iter().flat_map(|along| self.panel(along, &side.number, &strip)).collect();
        let step = Expr::binary(BinaryOp::Min, self.range.extent(), width.into());
        let mut attrs = Attrs::flag(attr::PARALLEL);
        let is_long = Expr::binary(BinaryOp::Ge, self.range.extent(), EXTENT_FOR_THREADS.into());
        attrs.set_expr(attr::THREADS_IF, is_long);
        let strips = Loop { var, range: side.positions.clone(), step, body };
        vec![Stmt::new(StmtKind::For(strips), self.span).with_attrs(attrs)]
    }

    /// A loop over a strip, marked as a register tile.
    fn in_lanes(
        &mut self,
        along: usize,
        strip: &Range,
        body: impl FnOnce(&mut Self, Expr) -> Block,
    ) -> Block {
        let mut attrs = Attrs::flag(attr::VECTOR);
        attrs.set_expr(attr::JAM, VECTORS_PER_STRIP);
        vec![self.each(self.closure.axes[along], strip.clone(), body).with_attrs(attrs)]
    }

    /// `body` with its own order as a plan. Tiling triangles this small would only multiply the code.
    fn as_written(&mut self, body: Block) -> Block {
        let mut region =
            Region { function: self.function, scope: self.scope, body, stands_alone: false };
        let model = Model::of(&region);
        Plan::original(&model).write(&model, &mut region);
        region.body
    }

    /// A quadrant of the cells on none of the block's lines.
    fn bulk(&mut self, [rows, columns]: [&Side; 2]) -> Stmt {
        let Closure { pivot, axes, .. } = *self.closure;
        let sides = [columns, rows].map(|side| Some(side.number.clone()));
        self.each(axes[0], rows.positions.clone(), |this, row| {
            vec![this.each(pivot, this.steps(), |this, step| {
                vec![this.each(axes[1], columns.positions.clone(), |this, column| {
                    this.update(&step, [row, column], sides)
                })]
            })]
        })
    }

    /// The body for one cell and step. The lines along each axis come from that side's snapshot, or else from the table.
    fn update(&self, step: &Expr, cell: [Expr; 2], sides: [Option<Expr>; 2]) -> Block {
        let mut body = self.closure.body.clone();
        for stmt in &mut body {
            for (line, &snapshot) in self.closure.lines.iter().zip(&self.snapshots) {
                let Some(side) = &sides[line.along] else { continue };
                let read = Expr::Load(self.closure.place(line));
                let subscripts = vec![side.clone(), step.clone(), cell[line.along].clone()];
                stmt.replace_expr(&read, &Expr::load(snapshot, subscripts));
            }
            self.bind(stmt, step, &cell);
        }
        body
    }

    /// Takes one element of the snapshot of each line along an axis.
    fn copies(&self, along: usize, side: i64, step: &Expr, position: &Expr) -> Block {
        let lines = self.closure.lines.iter().zip(&self.snapshots);
        let copy = |(line, &snapshot): (&Line, _)| {
            let target = Access::new(snapshot, vec![side.into(), step.clone(), position.clone()]);
            let mut stmt = Stmt::assign(target, Expr::Load(self.closure.place(line)), self.span);
            self.bind(&mut stmt, step, &[position.clone(), position.clone()]);
            stmt
        };
        lines.filter(|(line, _)| line.along == along).map(copy).collect()
    }

    fn bind(&self, stmt: &mut Stmt, step: &Expr, cell: &[Expr; 2]) {
        stmt.substitute(&|var| match self.closure.axes.iter().position(|&axis| axis == var) {
            Some(axis) => Some(cell[axis].clone()),
            None => (var == self.closure.pivot).then(|| self.pivot(step)),
        });
    }

    fn pivot(&self, step: &Expr) -> Expr {
        Expr::from(self.first) + step.clone()
    }

    fn steps(&self) -> Range {
        Range::exclusive(0.into(), self.count.into())
    }

    fn steps_after(&self, step: &Expr) -> Range {
        Range::exclusive(step.clone() + 1, self.count.into())
    }

    /// A loop with a new iterator that is named after `original`.
    fn each(
        &mut self,
        original: VarId,
        range: Range,
        body: impl FnOnce(&mut Self, Expr) -> Block,
    ) -> Stmt {
        let var = self.function.new_iterator(self.function.name_of(original).to_string());
        Stmt::for_loop(var, range, 1, body(self, var.into()), self.span)
    }

    /// A loop of two turns, which start at the start of the range and just past the block.
    fn each_side(&mut self, body: impl FnOnce(&mut Self, &Side) -> Block) -> Stmt {
        let from = self.function.new_iterator("from");
        let [number, to] =
            ["side", "to"].map(|name| self.function.new_local(name, Scalar::Index, None));
        let (start, past_block) = (self.range.start.clone(), self.pivot(&self.count.into()));
        let step = past_block.clone() - start.clone();
        let turn = Expr::binary(BinaryOp::FloorDiv, Expr::from(from) - start.clone(), step.clone());
        let end =
            self.pivot(&(Expr::from(number) * (self.range.past_end() - Expr::from(self.first))));
        let mut block =
            vec![Stmt::define(number, turn, self.span), Stmt::define(to, end, self.span)];
        let positions = Range::exclusive(from.into(), to.into());
        block.extend(body(self, &Side { number: number.into(), positions }));
        let range = Range::inclusive(start, past_block);
        Stmt::new(StmtKind::For(Loop { var: from, range, step, body: block }), self.span)
    }
}
