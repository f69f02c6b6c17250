//! The forms of `DO`.

use lxopt_ir::{Access, BinaryOp, Block, Expr, Role, Scalar, Stmt, StmtKind, VarId, While, attr};

use super::Lowerer;
use super::arith::{as_float, at_least_zero, not, operate, trip_count};
use super::flow::{Flow, LoopJumps, none_taken};
use super::names::Binding;
use super::space::{Level, nest};
use super::value::Value;
use crate::ast::{self, Control, Counter, Do, Indices};
use crate::{Result, fail};

/// A counted loop whose step is a constant.
struct Counted {
    var: VarId,
    first: Expr,
    last: Expr,
    step: i64,
    /// The Fortran variable in terms of `var`.
    value: Expr,
    /// The Fortran variable after the last iteration.
    value_after: Expr,
}

impl Counted {
    fn level(&self) -> Level {
        Level::Loop(self.var, self.first.clone(), self.last.clone(), self.step)
    }
}

type Bindings<'a> = Vec<(&'a str, Binding<'a>)>;

impl<'a> Lowerer<'a> {
    pub(super) fn do_loop(&mut self, looping: &'a Do) -> Result<Flow> {
        let exit = self.flag("exited");
        let mut flow = match &looping.control {
            Control::Counted(counter) => self.counted_loop(looping, counter, exit),
            Control::Concurrent(indices) => self.concurrent_loop(looping, indices, exit),
            Control::While(test) => self.while_loop(looping, test.as_ref(), exit),
        }?;
        flow.jumps.shift_remove(&exit);
        Ok(flow)
    }

    fn counted(&mut self, counter: &'a Counter) -> Result<Counted> {
        let (first, last) = (
            self.steady_index("first", &counter.first)?,
            self.steady_index("last", &counter.last)?,
        );
        let step =
            counter.step.as_ref().map_or(Ok(1.into()), |step| self.steady_index("step", step))?;
        let count = trip_count(&first, &last, &step, self.span)?;
        let value_after = match step.as_int() {
            Some(1) => operate(BinaryOp::Max, first.clone(), last.clone() + 1),
            _ => first.clone() + step.clone() * at_least_zero(count.clone()),
        };
        let var = self.iterator(&counter.name);
        let counted = match step.as_int() {
            Some(step) => Counted { var, first, last, step, value: var.into(), value_after },
            // The sign of the step is unknown, so the loop counts its iterations.
            None => Counted {
                var,
                first: 0.into(),
                last: count - 1,
                step: 1,
                value: first + step * var.into(),
                value_after,
            },
        };
        let least = self.least_of(if counted.step > 0 { &counted.first } else { &counted.last });
        self.least.extend(least.map(|least| (var, least)));
        Ok(counted)
    }

    /// A loop over a real variable, and the statement that ends each iteration. As in gfortran, the count is fixed on
    /// entry and the rounding errors of the steps add up.
    fn real_counted(&mut self, counter: &'a Counter, ty: Scalar) -> Result<(Counted, Stmt)> {
        let first = self.steady_real("first", &counter.first, ty)?;
        let last = self.steady_real("last", &counter.last, ty)?;
        let step = match &counter.step {
            Some(step) => self.steady_real("step", step, ty)?,
            None => Expr::float(1.0, ty),
        };
        if as_float(&step) == Some(0.0) {
            return fail(self.span, "a step cannot be zero");
        }
        let is_less = |a: &Expr, b: &Expr| operate(BinaryOp::Lt, a.clone(), b.clone());
        let ascends = is_less(&Expr::float(0.0, ty), &step);
        let is_empty = Expr::select(ascends, is_less(&last, &first), is_less(&first, &last));
        let steps =
            operate(BinaryOp::Div, operate(BinaryOp::Sub, last, first.clone()), step.clone());
        let steps = Expr::select(is_empty, (-1).into(), self.cast(steps, Scalar::Index));
        let (last, now) = (self.settle("steps", steps), self.variable(&counter.name, first));
        let advance =
            self.assignment(Access::new(now, Vec::new()), operate(BinaryOp::Add, now.into(), step));
        let (var, value, value_after) = (self.iterator("turn"), now.into(), now.into());
        Ok((Counted { var, first: 0.into(), last, step: 1, value, value_after }, advance))
    }

    fn steady_real(&mut self, name: &str, expr: &'a ast::Expr, ty: Scalar) -> Result<Expr> {
        let value = self.expr(expr)?;
        if !value.shape.is_empty() {
            return fail(expr.span, "expected a scalar");
        }
        let value = self.convert(value, ty, expr.span)?;
        Ok(self.settle(name, value.expr))
    }

    /// The loops of `FORALL` or `DO CONCURRENT`, and their indices. The first index is innermost, as gfortran has it.
    pub(super) fn index_loops(
        &mut self,
        indices: &'a Indices,
    ) -> Result<(Vec<Level>, Bindings<'a>)> {
        let (mut levels, mut bindings) = (Vec::new(), Vec::new());
        for counter in &indices.counters {
            let declared =
                self.type_of_name(&counter.name, self.span).ok().filter(|ty| ty.is_integer());
            let counted = self.counted(counter)?;
            levels.insert(0, counted.level());
            let value = Value::scalar(counted.value, declared.unwrap_or(Scalar::I32));
            bindings.push((counter.name.as_str(), Binding::Value(value)));
        }
        Ok((levels, bindings))
    }

    /// What one iteration assigns is not known in the next.
    fn forget_written(&mut self, looping: &'a Do) {
        for var in self.written_vars(&looping.body) {
            self.known.remove(&var);
        }
    }

    /// Writes one iteration, and gives the jumps that end the loop.
    fn iteration(&mut self, looping: &'a Do, exit: VarId) -> Result<Flow> {
        let cycle = self.flag("cycled");
        let private = looping.private.iter().map(|name| Ok((name.as_str(), self.private(name)?)));
        let private = private.collect::<Result<_>>()?;
        self.scope.loops.push(LoopJumps { name: looping.name.as_deref(), exit, cycle });
        let mut flow = self.shadowing(private, |this| this.block(&looping.body))?;
        self.scope.loops.pop();
        flow.jumps.shift_remove(&cycle);
        Ok(Flow::of(flow.jumps))
    }

    /// A variable of `NEW` or `LOCAL`.
    fn private(&mut self, name: &'a str) -> Result<Binding<'a>> {
        Ok(match self.resolve(name, self.span)? {
            Binding::Variable(_, ty) => self.local_scalar(name, ty),
            Binding::Array(array) => {
                self.read_array(&array, self.span)?;
                Binding::Array(self.local_array(name, array.ty, array.bounds.clone()).into())
            }
            other => other,
        })
    }

    fn emit_loops(&mut self, is_independent: bool, levels: &[Level], body: Block) {
        let mut loops = nest(levels, body, self.span);
        if is_independent {
            loops[0].attrs.set_flag(attr::PARALLEL);
        }
        self.out.extend(loops);
    }

    fn counted_loop(&mut self, looping: &'a Do, counter: &'a Counter, exit: VarId) -> Result<Flow> {
        let name = counter.name.as_str();
        let Binding::Variable(place, ty) = self.resolve(name, self.span)? else {
            return fail(self.span, format!("'{name}' cannot be the variable of this loop"));
        };
        let (counted, advance) = match ty {
            Scalar::Bool => return fail(self.span, "the variable of a loop must be a number"),
            _ if ty.is_integer() => (self.counted(counter)?, None),
            _ => {
                self.real_counted(counter, ty).map(|(counted, advance)| (counted, Some(advance)))?
            }
        };
        self.forget_written(looping);
        let binding = vec![(name, Binding::Value(Value::scalar(counted.value.clone(), ty)))];
        let (mut body, flow) =
            self.nested(|this| this.shadowing(binding, |this| this.iteration(looping, exit)))?;
        body.extend(advance);
        match none_taken(&flow.jumps) {
            Some(goes_on) => self.loop_with_exit(counted, place, body, goes_on),
            None => {
                // Each step of a real variable starts from the one before, whatever a directive says.
                self.emit_loops(
                    looping.is_independent && ty.is_integer(),
                    &[counted.level()],
                    body,
                );
                self.store(place, counted.value_after);
            }
        }
        Ok(flow)
    }

    /// A counted loop that a jump may end, as a `while`.
    fn loop_with_exit(&mut self, counted: Counted, place: Access, body: Block, goes_on: Expr) {
        let Counted { var, first, last, step, value, value_after } = counted;
        let next = self.variable("next", first);
        self.function.vars[var].role = Role::Local;
        let advance = self.assignment(Access::new(next, Vec::new()), Expr::from(next) + step);
        let start = vec![
            Stmt::define(var, next.into(), self.span),
            advance,
            self.assignment(place.clone(), value),
        ];
        let within = operate(if step > 0 { BinaryOp::Le } else { BinaryOp::Ge }, next.into(), last);
        let test = operate(BinaryOp::And, goes_on.clone(), within);
        self.emit(Stmt::new(
            StmtKind::While(While { test, body: [start, body].concat() }),
            self.span,
        ));
        self.known.remove(&place.var);
        self.emit(Stmt::branch(
            goes_on,
            vec![self.assignment(place, value_after)],
            Vec::new(),
            self.span,
        ));
    }

    fn concurrent_loop(
        &mut self,
        looping: &'a Do,
        indices: &'a Indices,
        exit: VarId,
    ) -> Result<Flow> {
        let (mut levels, bindings) = self.index_loops(indices)?;
        self.forget_written(looping);
        let (body, flow) = self.shadowing(bindings, |this| {
            if let Some(mask) = &indices.mask {
                let (before, test) = this.nested(|this| this.test(mask))?;
                levels.extend([Level::Run(before), Level::Test(test)]);
            }
            this.nested(|this| this.iteration(looping, exit))
        })?;
        if !flow.jumps.is_empty() {
            return fail(self.span, "a jump cannot leave 'do concurrent'");
        }
        self.emit_loops(looping.is_independent, &levels, body);
        Ok(flow)
    }

    fn while_loop(
        &mut self,
        looping: &'a Do,
        test: Option<&'a ast::Expr>,
        exit: VarId,
    ) -> Result<Flow> {
        // The test too may call a function that assigns.
        self.known.clear();
        let (mut before, test) =
            self.nested(|this| test.map(|test| this.test(test)).transpose())?;
        let (mut body, mut flow) = self.nested(|this| this.iteration(looping, exit))?;
        let test = match test {
            Some(test) if !before.is_empty() => {
                let leave = self.assignment(Access::new(exit, Vec::new()), Expr::bool(true));
                before.push(Stmt::branch(not(test), vec![leave], body, self.span));
                body = before;
                flow.jumps.insert(exit);
                None
            }
            test => test,
        };
        let test = Expr::chain(BinaryOp::And, none_taken(&flow.jumps).into_iter().chain(test));
        self.emit(Stmt::new(
            StmtKind::While(While { test: test.unwrap_or(Expr::bool(true)), body }),
            self.span,
        ));
        Ok(flow)
    }
}
