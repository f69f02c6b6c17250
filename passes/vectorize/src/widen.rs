//! Rewrites a loop body so that it runs several consecutive iterations at once, one in each lane.
//!
//! The caller has shown that those iterations are independent. What does not depend on the iterator stays scalar.

use std::collections::HashMap;

use itertools::Itertools;
use lxopt_ir::{
    Access, Assign, BinaryOp, Block, Decl, Expr, Function, If, Loop, Role, Scalar, Stmt, StmtKind,
    Type, UnaryOp, VarId, as_select,
};
use lxopt_poly::{Scope, tidy};

use crate::survey::{Walk, collect_loads, inputs, stride, unconditional_loads};

/// Widens the body of one loop.
pub struct Widener<'a> {
    /// Its function, which gets the vectors.
    pub function: &'a mut Function,
    /// What is known around the loop.
    pub scope: &'a Scope,
    /// The iterator that the lanes run along.
    pub iterator: VarId,
    /// Its value in lane 0.
    pub first: Expr,
    /// How many lanes there are.
    pub lanes: usize,
    /// Each scalar that has a value for each lane, with the vector that holds those.
    pub vectors: HashMap<VarId, VarId>,
    /// The lanes that are iterations of the loop, if not all are. At least one lane of the whole tile is.
    pub edge: Option<Expr>,
    /// What every iteration reads anyway, and so may be read under any test.
    pub(crate) always_read: Vec<Access>,
    /// Those of them that are from arrays which the body does not write.
    pub(crate) inputs: Vec<Access>,
}

impl<'a> Widener<'a> {
    /// For `lanes` iterations of a loop over `iterator` with this `body`, from `first` on.
    pub fn new(
        function: &'a mut Function,
        scope: &'a Scope,
        (iterator, body): (VarId, &[Stmt]),
        first: Expr,
        lanes: usize,
    ) -> Self {
        let always_read = unconditional_loads(body);
        let inputs = inputs(&always_read, body);
        Self {
            function,
            scope,
            iterator,
            first,
            lanes,
            vectors: HashMap::new(),
            edge: None,
            always_read,
            inputs,
        }
    }

    /// `block` for the lanes that `taken` selects.
    pub fn block(&mut self, block: &[Stmt], taken: Option<&Expr>) -> Block {
        let mut wide = Vec::new();
        block.iter().for_each(|stmt| self.stmt(stmt, taken, &mut wide));
        wide
    }

    /// A new vector for the scalar `var`.
    pub(crate) fn declare(&mut self, var: VarId) -> VarId {
        let old = self.function.vars[var].clone();
        let vector = self.function.new_local(old.name, old.ty.scalar.times(self.lanes), None);
        self.vectors.insert(var, vector);
        vector
    }

    pub(crate) fn vector(&mut self, expr: &Expr, taken: Option<&Expr>) -> Expr {
        if !self.differs(expr) {
            return self.uniform(expr, taken).splat(self.lanes);
        }
        match expr {
            Expr::Var(var) if *var == self.iterator => {
                self.first.clone().splat(self.lanes) + self.lane_numbers(Scalar::Index)
            }
            Expr::Var(var) => self.vectors[var].into(),
            Expr::Binary(op, left, right)
                if op.is_comparison()
                    && let Some(test) = self.narrow_comparison(*op, left, right, taken) =>
            {
                test
            }
            Expr::Cast(to @ (Scalar::I32 | Scalar::U32), position)
                if self.step_of(position) == Some(1) =>
            {
                self.uniform(&self.in_lane(position, 0), taken).cast(*to).splat(self.lanes)
                    + self.lane_numbers(*to)
            }
            Expr::Load(place) => {
                self.load(place, taken.filter(|_| !self.always_read.contains(place)))
            }
            Expr::Select(test, a, b) if !self.differs(test) && self.is_position_test(test) => {
                let [a, b] = [a, b].map(|arm| self.whole_arm(arm, taken));
                Expr::select(self.uniform(test, taken), a, b)
            }
            Expr::Select(test, a, b) => {
                let test = self.vector(test, taken);
                let [a, b] = [(a, test.clone()), (b, not(&test))]
                    .map(|(arm, when)| self.vector(arm, both(taken, Some(&when)).as_ref()));
                Expr::select(test, a, b)
            }
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let left = self.vector(left, taken);
                let when = if *op == BinaryOp::And { left.clone() } else { not(&left) };
                Expr::binary(*op, left, self.vector(right, both(taken, Some(&when)).as_ref()))
            }
            _ => {
                let mut wide = expr.clone();
                let at_risk = self.risky_operands(expr);
                for (position, operand) in wide.operands_mut().into_iter().enumerate() {
                    *operand = self.vector(operand, taken);
                    if let Some(mask) =
                        both(self.edge.as_ref(), taken).filter(|_| at_risk.contains(&position))
                    {
                        *operand = Expr::select(
                            mask,
                            operand.clone(),
                            Expr::zero(self.function.type_of(operand)),
                        );
                    }
                }
                wide
            }
        }
    }

    /// Statements that store a vector into the lanes' places.
    pub fn store(
        &mut self,
        place: &Access,
        value: Expr,
        taken: Option<&Expr>,
        like: &Stmt,
    ) -> Block {
        let mask = both(self.edge.as_ref(), taken);
        let assign = |target, value, compound| Stmt {
            label: like.label.clone(),
            ..Stmt::new(StmtKind::Assign(Assign { target, value, compound }), like.span)
        };
        match self.walk(place, taken) {
            walk @ (Walk::Forward | Walk::Backward) => vec![assign(
                self.contiguous(place, walk, mask),
                self.in_memory_order(value, walk),
                true,
            )],
            _ => {
                let values = self.function.new_local("lanes", self.function.type_of(&value), None);
                let each = (0..self.lanes).map(|lane| {
                    let store = assign(
                        self.place_in_lane(place, lane),
                        Expr::Lane(Box::new(values.into()), lane),
                        false,
                    );
                    mask.iter().fold(store, |store, mask| {
                        Stmt::branch(
                            Expr::Lane(Box::new(mask.clone()), lane),
                            vec![store],
                            Vec::new(),
                            like.span,
                        )
                    })
                });
                [Stmt::define(values, value, like.span)].into_iter().chain(each).collect()
            }
        }
    }

    /// The vector `0, 1, 2, …`.
    fn lane_numbers(&self, scalar: Scalar) -> Expr {
        Expr::Vector((0..self.lanes).map(|lane| Expr::Int(lane as i64, scalar)).collect())
    }

    fn stmt(&mut self, stmt: &Stmt, taken: Option<&Expr>, wide: &mut Block) {
        let kind = match &stmt.kind {
            // The caller has given it a dimension for the lanes.
            StmtKind::Decl(Decl { shape: Some(_), .. }) => stmt.kind.clone(),
            StmtKind::Decl(decl) => {
                let init = decl.init.as_ref().map(|init| self.value(init, taken, stmt.span, wide));
                StmtKind::Decl(Decl { var: self.declare(decl.var), shape: None, init })
            }
            StmtKind::Assign(assign) => {
                let value = self.value(&assign.value, taken, stmt.span, wide);
                let Some(&var) = self.vectors.get(&assign.target.var) else {
                    return wide.extend(self.store(&assign.target, value, taken, stmt));
                };
                let value = taken
                    .iter()
                    .fold(value, |value, &taken| Expr::select(taken.clone(), value, var.into()));
                StmtKind::Assign(Assign {
                    target: Access::new(var, Vec::new()),
                    value,
                    compound: assign.compound,
                })
            }
            StmtKind::If(branch) => match as_select(branch) {
                Some(assign) => {
                    return self.stmt(
                        &Stmt { kind: StmtKind::Assign(assign), ..stmt.clone() },
                        taken,
                        wide,
                    );
                }
                None if self.differs(&branch.test) => {
                    return self.masked_branch(branch, stmt, taken, wide);
                }
                None => StmtKind::If(If {
                    test: self.uniform(&branch.test, taken),
                    then: self.block(&branch.then, taken),
                    otherwise: self.block(&branch.otherwise, taken),
                }),
            },
            StmtKind::For(counted) => {
                StmtKind::For(Loop { body: self.block(&counted.body, taken), ..counted.clone() })
            }
            StmtKind::Block(body) => StmtKind::Block(self.block(body, taken)),
            _ => return,
        };
        let mut stmt = Stmt { kind, ..stmt.clone() };
        stmt.attrs.retain(|own| own.name == lxopt_ir::attr::UNINIT);
        wide.push(stmt);
    }

    pub(crate) fn is_position_test(&self, test: &Expr) -> bool {
        !test.any(&|node| {
            node.named_var().is_some_and(|var| self.function.vars[var].ty != Type::INDEX)
        }) && !test.has_load()
    }

    /// An arm of a choice that all lanes make alike, so that what it reads needs no mask of its own.
    fn whole_arm(&mut self, arm: &Expr, taken: Option<&Expr>) -> Expr {
        let known = self.always_read.len();
        if taken.is_none() {
            collect_loads(arm, &mut self.always_read);
        }
        let wide = self.vector(arm, taken);
        self.always_read.truncate(known);
        wide
    }

    fn masked_branch(&mut self, branch: &If, stmt: &Stmt, taken: Option<&Expr>, wide: &mut Block) {
        let outcome = self.function.new_local("taken", Scalar::Bool.times(self.lanes), None);
        let test = self.value(&branch.test, taken, stmt.span, wide);
        wide.push(Stmt::define(outcome, test, stmt.span));
        for (arm, when) in
            [(&branch.then, outcome.into()), (&branch.otherwise, not(&outcome.into()))]
        {
            wide.extend(self.block(arm, both(taken, Some(&when)).as_ref()));
        }
    }

    /// How far an `index` moves from one lane to the next, if that is constant.
    fn step_of(&self, position: &Expr) -> Option<i64> {
        stride(position, self.iterator, &|var| self.vectors.contains_key(&var))
            .filter(|_| self.function.type_of(position) == Type::INDEX)
    }

    /// A comparison of positions as one of lane numbers, since 64-bit lanes would take several registers.
    fn narrow_comparison(
        &self,
        op: BinaryOp,
        left: &Expr,
        right: &Expr,
        taken: Option<&Expr>,
    ) -> Option<Expr> {
        let step = self
            .step_of(left)?
            .checked_sub(self.step_of(right)?)
            .filter(|step| step.abs() == 1 && self.lanes > 4)?;
        let reach = self.lanes as i64;
        let within_reach = |value, of: Expr| {
            let [least, most] = [-reach, reach].map(|by| tidy(of.clone() + by, self.function));
            Expr::binary(BinaryOp::Min, Expr::binary(BinaryOp::Max, value, least), most)
        };
        let is_data = |side: &Expr| {
            side.has_load()
                || side.any(&|node| {
                    node.named_var().is_some_and(|var| self.function.vars[var].role == Role::Local)
                })
        };
        let [left, right] = [left, right].map(|side| (self.in_lane(side, 0), is_data(side)));
        // Data may be so large that their distance from a position overflows.
        let gap = match (left, right) {
            ((_, true), (_, true)) => return None,
            ((left, true), (right, _)) => right.clone() - within_reach(left, right),
            ((left, _), (right, true)) => within_reach(right, left.clone()) - left,
            ((left, _), (right, _)) => tidy(right - left, self.function),
        };
        let near = within_reach(self.uniform(&gap, taken), 0.into());
        let moves =
            Expr::Vector((0..reach).map(|lane| Expr::Int(lane * step, Scalar::I32)).collect());
        Some(Expr::binary(op, moves, near.cast(Scalar::I32).splat(self.lanes)))
    }

    pub(crate) fn differs(&self, expr: &Expr) -> bool {
        expr.any(&|node| matches!(node, Expr::Var(var) if *var == self.iterator || self.vectors.contains_key(var)))
    }

    /// Whether evaluating it could be an error where the source would not have.
    pub(crate) fn may_fault(&self, expr: &Expr) -> bool {
        expr.any(&|node| match node {
            Expr::Load(place) => !self.always_read.contains(place),
            Expr::Binary(op, _, by) if op.is_division() => {
                node.has_doubtful_divisor() && self.function.type_of(by).scalar.is_integer()
            }
            _ => !self.risky_operands(node).is_empty(),
        })
    }

    /// A scalar that all lanes share. If evaluating it could fault, that waits until some lane needs it.
    fn uniform(&self, expr: &Expr, taken: Option<&Expr>) -> Expr {
        let Some(mask) = taken
            .filter(|_| self.may_fault(expr))
            .and_then(|taken| both(self.edge.as_ref(), Some(taken)))
        else {
            return expr.clone();
        };
        let any_lane = Expr::chain(
            BinaryOp::Or,
            (0..self.lanes).map(|lane| Expr::Lane(Box::new(mask.clone()), lane)),
        );
        Expr::select(
            any_lane.expect("a vector has lanes"),
            expr.clone(),
            Expr::zero(self.function.type_of(expr)),
        )
    }

    /// The operands of this node whose values in an idle lane could be an error.
    fn risky_operands(&self, expr: &Expr) -> Vec<usize> {
        let may_be_huge = |node: &Expr| match node {
            Expr::Var(var) => self.vectors.contains_key(var),
            Expr::Int(value, _) => i32::try_from(*value).is_err(),
            _ => matches!(node, Expr::Load(_)),
        };
        match expr {
            Expr::Cast(to, operand)
                if to.is_integer() && self.function.type_of(operand).scalar.is_float() =>
            {
                vec![0]
            }
            Expr::Binary(BinaryOp::Shl, left, _) if self.function.type_of(left) == Type::INDEX => {
                vec![0, 1]
            }
            Expr::Binary(BinaryOp::Shl | BinaryOp::Shr, ..) if expr.has_doubtful_divisor() => {
                vec![1]
            }
            Expr::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, left, _)
            | Expr::Unary(UnaryOp::Neg, left)
                if self.function.type_of(left) == Type::INDEX =>
            {
                expr.operands().iter().positions(|operand| operand.any(&may_be_huge)).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(crate) fn walk(&self, place: &Access, taken: Option<&Expr>) -> Walk {
        // A vector access fetches its row's pointer even if no lane is on, and the test may be what shows that there is one.
        let has_rows = self
            .scope
            .shapes
            .get(&place.var)
            .is_some_and(|own| own.layout == lxopt_ir::Layout::Rows);
        if has_rows && taken.is_some() && !self.always_read.contains(place) {
            return Walk::Scattered;
        }
        Walk::of_load((place, &self.inputs), self.iterator, self.function, self.scope, &|var| {
            self.vectors.contains_key(&var)
        })
    }

    fn load(&mut self, place: &Access, taken: Option<&Expr>) -> Expr {
        let mask = both(self.edge.as_ref(), taken);
        match self.walk(place, taken) {
            walk @ (Walk::Forward | Walk::Backward) => {
                self.in_memory_order(Expr::Load(self.contiguous(place, walk, mask)), walk)
            }
            Walk::Skipping(step) if mask.is_none() && step < self.lanes as i64 => {
                self.every_nth(place, step as usize)
            }
            _ => Expr::Vector(
                (0..self.lanes)
                    .map(|lane| {
                        let zero = || Expr::zero(self.function.type_of_place(place));
                        let element = Expr::Load(self.place_in_lane(place, lane));
                        mask.iter().fold(element, |element, mask| {
                            Expr::select(Expr::Lane(Box::new(mask.clone()), lane), element, zero())
                        })
                    })
                    .collect(),
            ),
        }
    }

    fn contiguous(&self, place: &Access, walk: Walk, mask: Option<Expr>) -> Access {
        let mut lowest =
            self.place_in_lane(place, if walk == Walk::Forward { 0 } else { self.lanes - 1 });
        // The subscripts are evaluated even if no lane is on.
        lowest
            .subscripts
            .iter_mut()
            .for_each(|subscript| *subscript = self.uniform(subscript, mask.as_ref()));
        Access {
            lanes: self.lanes,
            mask: mask.map(|mask| Box::new(self.in_memory_order(mask, walk))),
            ..lowest
        }
    }

    fn in_memory_order(&self, vector: Expr, walk: Walk) -> Expr {
        if walk == Walk::Forward {
            return vector;
        }
        let unused = Expr::zero(self.function.type_of(&vector));
        Expr::Shuffle(Box::new(vector), Box::new(unused), (0..self.lanes).rev().collect())
    }

    pub(crate) fn place_in_lane(&self, place: &Access, lane: usize) -> Access {
        Access::new(
            place.var,
            place.subscripts.iter().map(|subscript| self.in_lane(subscript, lane)).collect(),
        )
    }

    /// The scalar that `expr` is in one lane.
    fn in_lane(&self, expr: &Expr, lane: usize) -> Expr {
        let mut expr = expr.clone();
        expr.substitute(&|var| match self.vectors.get(&var) {
            Some(&vector) => Some(Expr::Lane(Box::new(vector.into()), lane)),
            None => (var == self.iterator).then(|| self.first.clone() + lane as i64),
        });
        tidy(expr, self.function)
    }
}

fn not(mask: &Expr) -> Expr {
    Expr::unary(UnaryOp::Not, mask.clone())
}

fn both(first: Option<&Expr>, second: Option<&Expr>) -> Option<Expr> {
    Expr::chain(BinaryOp::And, first.into_iter().chain(second).cloned())
}
