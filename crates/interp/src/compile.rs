//! Flattens a function into [`Code`].

use std::collections::HashSet;

use lxopt_ir::{
    Access, BinaryOp, Decl, Expr, Function, Loop, MessageOp, Scalar, Stmt, StmtKind, Type, VarId,
    attr, walk,
};

use crate::code::{Code, Counted, Lanes, Op, Place, Reg, Threading};
use crate::{Interpreter, Value};

pub(crate) fn compile<'a>(
    function: &'a Function,
    settings: &Interpreter,
    is_observed: bool,
) -> Code<'a> {
    let mut registers = Vec::new();
    let home = |var: &lxopt_ir::Var| {
        registers.resize(registers.len() + var.ty.lanes, 0);
        registers.len() - var.ty.lanes
    };
    let homes = function.vars.iter().map(home).collect();
    let code = Code { function, ops: Vec::new(), origins: Vec::new(), registers, homes };
    let assigned = function.assigned();
    let observed = function.vars.indices().filter(|&var| assigned[var] || function.is_array(var));
    let watched = if is_observed { observed.collect() } else { HashSet::new() };
    let mut compiler = Compiler { code, settings, is_observed, watched, current: None };
    compiler.block(&function.body);
    compiler.code
}

struct Compiler<'a, 's> {
    code: Code<'a>,
    settings: &'s Interpreter<'s>,
    is_observed: bool,
    /// What the threaded loops around here write and share, and what an observer sees.
    watched: HashSet<VarId>,
    current: Option<&'a Stmt>,
}

impl<'a> Compiler<'a, '_> {
    /// Appends an operation, and gives its position.
    fn push(&mut self, op: Op<'a>) -> usize {
        self.code.ops.push(op);
        self.code.origins.extend(self.current);
        self.code.ops.len() - 1
    }

    /// Points an earlier jump at the next operation.
    fn land(&mut self, jump: usize) {
        let here = self.code.ops.len();
        if let Op::Jump(target) | Op::JumpIf(_, _, target) | Op::Enter(_, target) =
            &mut self.code.ops[jump]
        {
            *target = here;
        }
    }

    fn registers(&mut self, bits: u64, count: usize) -> Reg {
        let first = self.code.registers.len();
        self.code.registers.resize(first + count, bits);
        first
    }

    fn copy(&mut self, dst: Reg, source: Reg, lanes: usize) {
        self.push(Op::Gather(dst, (source..source + lanes).collect()));
    }

    fn block(&mut self, block: &'a [Stmt]) {
        let outer = self.current;
        for stmt in block {
            self.current = Some(stmt);
            let is_shown = self.is_observed
                && matches!(
                    stmt.kind,
                    StmtKind::Assign(_) | StmtKind::Decl(Decl { init: Some(_), .. })
                );
            if is_shown {
                self.push(Op::Begin);
            }
            self.stmt(stmt);
            if is_shown {
                self.push(Op::Report);
            }
        }
        self.current = outer;
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        match &stmt.kind {
            StmtKind::Assign(assign) if self.code.function.is_array(assign.target.var) => {
                let (value, place) = (self.expr(&assign.value), self.place(&assign.target));
                self.push(Op::Store(place, value));
            }
            StmtKind::Assign(assign) => {
                let value = self.expr(&assign.value);
                self.assign(assign.target.var, value);
            }
            StmtKind::Decl(decl) => self.declare(decl, stmt.attrs.has(attr::UNINIT)),
            StmtKind::For(counted) => self.counted(stmt, counted),
            StmtKind::If(branch) => {
                let skip = self.jump_unless(&branch.test);
                self.block(&branch.then);
                let done = (!branch.otherwise.is_empty()).then(|| self.push(Op::Jump(0)));
                self.land(skip);
                self.block(&branch.otherwise);
                done.into_iter().for_each(|jump| self.land(jump));
            }
            StmtKind::While(repeat) => {
                let top = self.code.ops.len();
                let exit = self.jump_unless(&repeat.test);
                self.block(&repeat.body);
                self.push(Op::Jump(top));
                self.land(exit);
            }
            StmtKind::Block(block) => self.block(block),
            StmtKind::Prefetch(_) => {}
            StmtKind::Assume(test) => {
                let test = self.expr(test);
                self.push(Op::Assume(test));
            }
            StmtKind::Post(flag, value) | StmtKind::Wait(flag, value) => {
                let (value, flag) = (self.expr(value), self.place(flag));
                let is_post = matches!(stmt.kind, StmtKind::Post(..));
                self.push(if is_post { Op::Post(flag, value) } else { Op::Wait(flag, value) });
            }
            StmtKind::Message(message) => {
                if let MessageOp::Send | MessageOp::Receive = message.op {
                    let count = self.expr(&message.operands[1]);
                    self.push(Op::Exchange(count));
                }
            }
            StmtKind::Directive(_) => {}
        }
    }

    fn jump_unless(&mut self, test: &'a Expr) -> usize {
        let test = self.expr(test);
        self.push(Op::JumpIf(test, false, 0))
    }

    fn assign(&mut self, var: VarId, value: Reg) {
        self.copy(self.code.homes[var], value, self.code.function.vars[var].ty.lanes);
        self.watch(var, true);
    }

    fn watch(&mut self, var: VarId, is_write: bool) {
        if self.watched.contains(&var) {
            self.push(Op::Watch(var, is_write));
        }
    }

    fn declare(&mut self, decl: &'a Decl, is_uninit: bool) {
        let Type { scalar, lanes } = self.code.function.vars[decl.var].ty;
        if decl.shape.is_some() || self.watched.contains(&decl.var) {
            self.push(Op::Renew(decl.var));
        }
        if let Some(shape) = &decl.shape {
            let bounds = shape.exprs().into_iter().map(|bound| self.expr(bound)).collect();
            self.push(Op::Allocate(decl.var, shape, bounds, is_uninit));
        } else if is_uninit {
            self.push(Op::Undefine(Lanes { dst: self.code.homes[decl.var], count: lanes, scalar }));
        } else {
            let value = match &decl.init {
                Some(init) => self.expr(init),
                None => self.registers(0, lanes),
            };
            self.assign(decl.var, value);
        }
    }

    fn counted(&mut self, stmt: &'a Stmt, counted: &'a Loop) {
        let threading =
            [(attr::PARALLEL, Threading::Parallel), (attr::PIPELINE, Threading::Pipeline)]
                .into_iter()
                .find_map(|(name, threading)| stmt.attrs.has(name).then_some(threading));
        let header = Counted {
            var: counted.var,
            iterator: self.code.homes[counted.var],
            bounds: [&counted.range.start, &counted.range.end, &counted.step]
                .map(|bound| self.expr(bound)),
            inclusive: counted.range.inclusive,
            descends: counted.descends(),
            threading,
        };
        let outer = threading.map(|_| self.watched.clone());
        if threading.is_some() {
            self.watched.extend(shared_targets(&counted.body));
        }
        let enter = self.push(Op::Enter(header, 0));
        self.block(&counted.body);
        self.push(Op::Next(enter + 1));
        self.land(enter);
        if let Some(outer) = outer {
            self.watched = outer;
        }
    }

    fn place(&mut self, access: &'a Access) -> Place {
        Place {
            var: access.var,
            subscripts: access.subscripts.iter().map(|subscript| self.expr(subscript)).collect(),
            lanes: access.lanes,
            crosses_rows: self.code.function.crosses_rows(access),
            mask: access.mask.as_ref().map(|mask| self.expr(mask)),
            is_watched: self.watched.contains(&access.var),
        }
    }

    /// The first register of the value of `expr`.
    fn expr(&mut self, expr: &'a Expr) -> Reg {
        match expr {
            Expr::Int(value, _) => self.registers(*value as u64, 1),
            Expr::Float(bits, scalar) => {
                self.registers(Value::float(f64::from_bits(*bits), *scalar).bits, 1)
            }
            Expr::Rank => self.registers(0, 1),
            Expr::Ranks => self.registers(1, 1),
            Expr::Threads => self.registers(self.settings.threads as u64, 1),
            Expr::Var(var) => {
                self.watch(*var, false);
                self.code.homes[*var]
            }
            Expr::Lane(vector, lane) => self.expr(vector) + lane,
            _ => {
                let ty = self.code.function.type_of(expr);
                let dst = self.registers(0, ty.lanes);
                if !self.lazy(expr, dst, ty) {
                    let op =
                        self.operation(expr, Lanes { dst, count: ty.lanes, scalar: ty.scalar });
                    self.push(op);
                }
                dst
            }
        }
    }

    /// Compiles `expr` if it may skip an operand.
    fn lazy(&mut self, expr: &'a Expr, dst: Reg, ty: Type) -> bool {
        let evaluate = |this: &mut Self, operand| {
            let value = this.expr(operand);
            this.copy(dst, value, ty.lanes);
        };
        let done = match expr {
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) if !ty.is_vector() => {
                evaluate(self, left);
                let done = self.push(Op::JumpIf(dst, *op == BinaryOp::Or, 0));
                evaluate(self, right);
                done
            }
            Expr::Select(test, a, b) if !self.code.function.type_of(test).is_vector() => {
                let skip = self.jump_unless(test);
                evaluate(self, a);
                let done = self.push(Op::Jump(0));
                self.land(skip);
                evaluate(self, b);
                done
            }
            _ => return false,
        };
        self.land(done);
        true
    }

    fn operation(&mut self, expr: &'a Expr, out: Lanes) -> Op<'a> {
        let function = self.code.function;
        match expr {
            Expr::Load(access) => return Op::Load(out.dst, self.place(access)),
            Expr::Address(access) => return Op::Address(out.dst, self.place(access)),
            _ => {}
        }
        let operands = expr.operands();
        let regs: Vec<_> = operands.iter().map(|operand| self.expr(operand)).collect();
        let scalar_of = |operand: &Expr| -> Scalar { function.type_of(operand).scalar };
        match expr {
            Expr::Unary(op, _) => Op::Unary(out, *op, regs[0]),
            Expr::Binary(op, _, b) => {
                Op::Binary(Lanes { scalar: scalar_of(b), ..out }, *op, regs[0], regs[1])
            }
            Expr::Select(..) => Op::Blend(out, [regs[0], regs[1], regs[2]]),
            Expr::Cast(to, a) => Op::Convert(Lanes { scalar: scalar_of(a), ..out }, *to, regs[0]),
            Expr::Math(math, _) => {
                Op::Math(out, *math, std::array::from_fn(|n| regs[n % regs.len()]))
            }
            Expr::Call(name, ..) => {
                let address = self.settings.libraries.and_then(|libraries| libraries.address(name));
                let scalars = operands.into_iter().map(scalar_of);
                Op::Call(out, name, address, regs.into_iter().zip(scalars).collect())
            }
            Expr::Splat(lanes, _) => Op::Gather(out.dst, vec![regs[0]; *lanes]),
            Expr::Shuffle(a, _, picks) => {
                let lanes = function.type_of(a).lanes;
                Op::Gather(
                    out.dst,
                    picks.iter().map(|pick| regs[pick / lanes] + pick % lanes).collect(),
                )
            }
            _ => Op::Gather(out.dst, regs),
        }
    }
}

/// What `body` writes but does not declare.
fn shared_targets(body: &[Stmt]) -> HashSet<VarId> {
    let (mut written, mut declared) = (HashSet::new(), HashSet::new());
    walk(body, &mut |stmt| {
        written.extend(stmt.target().map(|target| target.var));
        if let StmtKind::Decl(decl) = &stmt.kind {
            declared.insert(decl.var);
        }
    });
    &written - &declared
}
