//! Statements. A variable that a loop or a branch assigns is carried through it as an SSA value.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Expr, If, Loop, Stmt, StmtKind, VarId, While, attr};
use melior::ir::{self as mlir, Region, ValueLike};

use super::Emitter;
use super::affine::Map;
use super::prepare::assigned_from_outside;
use super::threads::Threads;
use crate::builder::{Op, Val, identity};

/// The bounds and the step of a loop that counts up, evaluated.
pub(super) enum Bounds<'c> {
    /// Each map comes with its number of results.
    Affine {
        lower: (Map<'c>, usize),
        upper: (Map<'c>, usize),
        step: i64,
    },
    Values([Val<'c>; 3]),
}

impl Bounds<'_> {
    pub(super) fn terminator(&self) -> &'static str {
        if matches!(self, Self::Affine { .. }) { "affine.yield" } else { "scf.yield" }
    }
}

impl<'c> Emitter<'_, 'c> {
    pub(super) fn block(&mut self, block: &[Stmt]) {
        let visible = self.values.len();
        let mut on_heap = Vec::new();
        let is_shared =
            |stmt: &Stmt| matches!(stmt.kind, StmtKind::Decl(_)) || stmt.any(&Stmt::is_threaded);
        let in_team = self.threads == Threads::Team;
        for run in block.chunk_by(|a, b| in_team && !is_shared(a) && !is_shared(b)) {
            if in_team && !is_shared(&run[0]) {
                self.on_one_thread(run);
            } else {
                self.stmt(&run[0], &mut on_heap);
            }
        }
        on_heap.into_iter().for_each(|array| self.free(array));
        self.values.truncate(visible);
    }

    fn stmt(&mut self, stmt: &Stmt, on_heap: &mut Vec<Val<'c>>) {
        let outer = self.b.location;
        let own = self.site.and_then(|site| site.locations.get(&stmt.span));
        self.b.location = own.copied().unwrap_or(outer);
        match &stmt.kind {
            StmtKind::Assign(assign) if self.function.is_array(assign.target.var) => {
                let value = self.expr(&assign.value);
                self.store(&assign.target, value);
            }
            StmtKind::Assign(assign) => {
                let value = self.expr(&assign.value);
                self.bind(assign.target.var, value);
            }
            StmtKind::Decl(decl) => {
                let value = match (&decl.shape, &decl.init) {
                    (Some(shape), _) => {
                        self.allocate(decl.var, shape, stmt.attrs.has(attr::OPTIONAL), on_heap)
                    }
                    (_, Some(init))
                        if stmt.attrs.has(attr::APART)
                            && self.is_native()
                            && self.function.type_of(init).scalar.is_float() =>
                    {
                        let fence = Op::new("llvm.call_intrinsic", &[self.expr(init)])
                            .attr("intrin", "\"llvm.arithmetic.fence\"")
                            .attr("op_bundle_sizes", "array<i32>")
                            .attr("operandSegmentSizes", "array<i32: 1, 0>");
                        self.b.value(fence, &super::types::of(self.function.type_of(init)))
                    }
                    (_, Some(init)) => self.affine_value(init),
                    _ => self.expr(&Expr::zero(self.function.vars[decl.var].ty)),
                };
                self.bind(decl.var, value);
            }
            // Even a team of one would start the OpenMP library.
            _ if self.threads == Threads::None
                && stmt.attrs.expr(attr::THREADS_IF) == Some(&Expr::bool(false)) =>
            {
                self.run_by(Threads::Busy, |this| this.stmt(stmt, on_heap));
            }
            StmtKind::For(counted) if stmt.is_threaded() && self.threads != Threads::Busy => {
                self.threaded_loop(stmt, counted);
            }
            StmtKind::For(counted) => self.counted_loop(stmt, counted),
            StmtKind::If(branch) => self.branch(stmt, branch),
            StmtKind::While(repeat) => self.while_loop(stmt, repeat),
            StmtKind::Block(body)
                if stmt.attrs.has(attr::TEAM) && self.threads == Threads::None =>
            {
                self.team(stmt, body);
            }
            StmtKind::Block(body) => self.block(body),
            StmtKind::Post(flag, value) => self.post(flag, value),
            StmtKind::Wait(flag, value) => self.wait(flag, value),
            StmtKind::Message(_) => unreachable!("functions over ranks are refused"),
            StmtKind::Prefetch(Expr::Address(line)) => self.prefetch(line),
            StmtKind::Assume(_) | StmtKind::Directive(_) | StmtKind::Prefetch(_) => {}
        }
        self.b.location = outer;
    }

    pub(super) fn bounds(&mut self, counted: &Loop) -> Bounds<'c> {
        self.affine_bounds(counted).unwrap_or_else(|| Bounds::Values(self.bound_values(counted)))
    }

    fn affine_bounds(&mut self, counted: &Loop) -> Option<Bounds<'c>> {
        let step = counted.step.as_int()?;
        let range = &counted.range;
        let lower = self.affine_bound(&range.start, BinaryOp::Max, 0)?;
        let upper = self.affine_bound(&range.end, BinaryOp::Min, range.inclusive.into())?;
        Some(Bounds::Affine { lower, upper, step })
    }

    pub(super) fn bound_values(&mut self, counted: &Loop) -> [Val<'c>; 3] {
        [&counted.range.start, &counted.range.past_end(), &counted.step].map(|expr| self.expr(expr))
    }

    /// Opens the body of a loop, whose arguments are its iterator and then the `carried` variables.
    pub(super) fn open_body(&mut self, counted: &Loop, is_affine: bool, carried: &[VarId]) {
        let types = [vec![self.b.ty("index")], self.types_of(carried)].concat();
        let arguments = self.b.open(&types);
        if is_affine {
            self.dims.insert(identity(arguments[0]));
        }
        match self.least_of(&counted.range.start) {
            Some(least) => self.least.insert(counted.var, least),
            None => self.least.remove(&counted.var),
        };
        self.bind(counted.var, arguments[0]);
        self.bind_all(carried, &arguments[1..]);
    }

    pub(super) fn counted_loop(&mut self, stmt: &Stmt, counted: &Loop) {
        let carried = self.carried(stmt);
        let (bounds, first) = (self.bounds(counted), self.values_of(&carried));
        let op = match &bounds {
            Bounds::Values(values) => Op::new("scf.for", &[&values[..], &first].concat()),
            Bounds::Affine { lower: (lower, _), upper: (upper, _), step } => {
                Op::segmented("affine.for", &[&lower.operands, &upper.operands, &first])
                    .attr("lowerBoundMap", &lower.attr)
                    .attr("upperBoundMap", &upper.attr)
                    .attr("step", format!("{step} : index"))
            }
        };
        self.open_body(counted, matches!(bounds, Bounds::Affine { .. }), &carried);
        let body = self.close_with(&counted.body, bounds.terminator(), &carried);
        self.values.pop();
        self.add_carrying(op.region(body), &carried);
    }

    fn branch(&mut self, stmt: &Stmt, branch: &If) {
        let carried = self.carried(stmt);
        let before = self.values_of(&carried);
        let (mut op, terminator) = match self.affine_set(&branch.test) {
            Some(set) => {
                (Op::new("affine.if", &set.operands).attr("condition", set.attr), "affine.yield")
            }
            None => (Op::new("scf.if", &[self.expr(&branch.test)]), "scf.yield"),
        };
        self.b.open(&[]);
        op = op.region(self.close_with(&branch.then, terminator, &carried));
        if branch.otherwise.is_empty() && carried.is_empty() {
            op = op.region(Region::new());
        } else {
            self.bind_all(&carried, &before);
            self.b.open(&[]);
            op = op.region(self.close_with(&branch.otherwise, terminator, &carried));
        }
        self.add_carrying(op, &carried);
    }

    fn while_loop(&mut self, stmt: &Stmt, repeat: &While) {
        let carried = self.carried(stmt);
        let (op, types) =
            (Op::new("scf.while", &self.values_of(&carried)), self.types_of(&carried));
        let arguments = self.b.open(&types);
        self.bind_all(&carried, &arguments);
        let test = self.expr(&repeat.test);
        let before = self.b.close("scf.condition", &[vec![test], arguments].concat());
        let arguments = self.b.open(&types);
        self.bind_all(&carried, &arguments);
        let after = self.close_with(&repeat.body, "scf.yield", &carried);
        self.add_carrying(op.region(before).region(after), &carried);
    }

    fn carried(&self, stmt: &Stmt) -> Vec<VarId> {
        assigned_from_outside(self.function, stmt).into_iter().collect()
    }

    fn values_of(&self, vars: &[VarId]) -> Vec<Val<'c>> {
        vars.iter().map(|var| self.values[var]).collect()
    }

    fn types_of(&self, vars: &[VarId]) -> Vec<mlir::Type<'c>> {
        vars.iter().map(|var| self.values[var].r#type()).collect_vec()
    }

    fn bind_all(&mut self, vars: &[VarId], values: &[Val<'c>]) {
        self.values.extend(vars.iter().copied().zip(values.iter().copied()));
    }

    /// Fills the open block with `body`, and yields the `carried` variables.
    fn close_with(&mut self, body: &[Stmt], terminator: &str, carried: &[VarId]) -> Region<'c> {
        self.block(body);
        let last = self.values_of(carried);
        self.b.close(terminator, &last)
    }

    fn add_carrying(&mut self, op: Op<'c>, carried: &[VarId]) {
        let op = op.results(self.types_of(carried));
        let results = self.b.add(op);
        self.bind_all(carried, &results);
    }
}
