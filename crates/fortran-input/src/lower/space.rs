//! The instances of an array statement: the loops and masks of `FORALL`, `WHERE` and the array's own dimensions.

use lxopt_guard::simplified;
use lxopt_ir::{
    Access, BinaryOp, Block, Dim, Expr, Layout, Range, Shape, Span, Stmt, StmtKind, VarId,
};

use super::Lowerer;
use super::value::{Array, Bounds, Value};
use crate::Result;

/// One step inwards in a nest.
#[derive(Clone)]
pub enum Level {
    /// From the first value through the second, by a constant.
    Loop(VarId, Expr, Expr, i64),
    Test(Expr),
    /// What the levels inside need to have run.
    Run(Block),
}

/// What encloses an assignment.
#[derive(Clone, Default)]
pub struct Space {
    /// Those of `FORALL`.
    pub levels: Vec<Level>,
    /// That of `WHERE`.
    pub mask: Option<Value>,
}

pub fn nest(levels: &[Level], body: Block, span: Span) -> Block {
    levels.iter().rfold(body, |body, level| match level.clone() {
        Level::Loop(var, first, last, step) => {
            vec![Stmt::for_loop(var, Range::inclusive(first, last), step, body, span)]
        }
        Level::Test(test) => vec![Stmt::branch(test, body, Vec::new(), span)],
        Level::Run(before) => [before, body].concat(),
    })
}

/// Whether `test` holds for an expression node in `block`.
pub fn any_expr(block: &[Stmt], test: &impl Fn(&Expr) -> bool) -> bool {
    block.iter().any(|stmt| stmt.any(&|inner| inner.kind.exprs().iter().any(|expr| expr.any(test))))
}

fn declares(level: &Level, var: VarId) -> bool {
    match level {
        Level::Loop(own, ..) => *own == var,
        Level::Test(_) => false,
        Level::Run(block) => {
            block.iter().any(|stmt| matches!(&stmt.kind, StmtKind::Decl(decl) if decl.var == var))
        }
    }
}

/// Whether `expr` may differ between the instances of `levels`.
pub fn varies(levels: &[Level], expr: &Expr) -> bool {
    expr.any(&|node| {
        node.named_var().is_some_and(|var| levels.iter().any(|level| declares(level, var)))
    })
}

impl Lowerer<'_> {
    /// Loops over a shape in the order of its elements, and the positions in terms of their iterators.
    /// Where it can, an iterator is the subscript of the first array in `sample`.
    pub(super) fn loops_over(
        &mut self,
        shape: &[Expr],
        sample: Option<&Expr>,
    ) -> (Vec<Level>, Vec<Expr>) {
        let mut subscripts = Vec::new();
        sample.inspect(|sample| {
            sample.walk(&mut |node| {
                if let Expr::Load(access) = node {
                    subscripts.extend(access.subscripts.clone());
                }
            });
        });
        let (mut levels, mut positions) = (Vec::new(), Vec::new());
        for (dimension, extent) in shape.iter().enumerate() {
            let origins =
                subscripts.iter().map(|own| simplified(&(own.clone() - self.position(dimension))));
            let origin =
                origins.into_iter().find(|origin| self.is_steady(origin)).unwrap_or(0.into());
            let var = self.iterator(&format!("i{}", dimension + 1));
            levels.insert(
                0,
                Level::Loop(
                    var,
                    origin.clone(),
                    simplified(&(origin.clone() + extent.clone() - 1)),
                    1,
                ),
            );
            positions.push(Expr::from(var) - origin);
        }
        (levels, positions)
    }

    /// Declares an array with a cell for each instance of `levels`, and gives the present instance's.
    pub(super) fn cells(&mut self, name: &str, levels: &[Level], like: &Expr) -> Access {
        let (mut dims, mut subscripts) = (Vec::new(), Vec::new());
        for (depth, level) in levels.iter().enumerate() {
            if let Level::Loop(var, first, last, step) = level {
                let (least, most) = if *step > 0 { (first, last) } else { (last, first) };
                let least = self.extreme(BinaryOp::Min, &levels[..depth], least);
                let most = self.extreme(BinaryOp::Max, &levels[..depth], most);
                dims.push(Dim::Range(Range::inclusive(least, most)));
                subscripts.push(Expr::from(*var));
            }
        }
        let var = self.function.new_local(name, self.scalar_of(like), Some(dims.len()));
        self.emit(Stmt::declare_uninit(
            var,
            Some(Shape { dims, layout: Layout::Dense }),
            self.span,
        ));
        Access::new(var, subscripts)
    }

    /// A bound that holds for every instance of `levels`, found by running them if it varies.
    fn extreme(&mut self, op: BinaryOp, levels: &[Level], bound: &Expr) -> Expr {
        if !varies(levels, bound) {
            return bound.clone();
        }
        let extreme = self.variable("extreme", 1.into());
        let widen = self.assignment(
            Access::new(extreme, Vec::new()),
            Expr::binary(op, extreme.into(), bound.clone()),
        );
        self.out.extend(nest(levels, vec![widen], self.span));
        self.settle("bound", extreme.into())
    }

    /// Evaluates `value` now for every instance of `levels`, and gives what reads it back.
    pub(super) fn freeze(&mut self, name: &str, levels: &[Level], mut value: Value) -> Value {
        let (loops, positions) = self.loops_over(&value.shape, None);
        value.substitute(&self.at(&positions));
        let levels = [levels, &loops].concat();
        let mut cell = self.cells(name, &levels, &value.expr);
        value.setup.push(self.assignment(cell.clone(), value.expr));
        self.out.extend(nest(&levels, value.setup, self.span));
        for (dimension, subscript) in
            cell.subscripts.iter_mut().rev().take(positions.len()).enumerate()
        {
            *subscript = self.position(dimension);
        }
        Value { expr: Expr::Load(cell), setup: Vec::new(), ..value }
    }

    /// An array value in a temporary.
    pub(super) fn hold(&mut self, value: Value) -> Result<Array> {
        let array = self.local_array("held", value.ty, Bounds::of(value.shape.clone()));
        self.fill(&array, value)?;
        Ok(array)
    }
}
