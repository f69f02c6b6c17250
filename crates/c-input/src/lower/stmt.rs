//! Statements. A jump becomes a branch: what follows it moves into the arm that does not jump.

use indexmap::IndexSet;
use lxopt_guard::negation;
use lxopt_ir::{Access, Decl, Expr, Shape, Stmt, StmtKind, VarId, While};

use super::hoist::Control;
use super::memory::describe;
use super::{Breakable, Lowered, Lowering, MOST_STATEMENTS, Stop, Value};
use crate::ast::{self, CVar, ExprKind, Jump, Storage, Type};
use crate::pragma::{self, Pragma};

impl<'a> Lowering<'a> {
    /// Translates statements up to the end of the innermost loop's body or inlined function.
    pub(super) fn sequence(&mut self, list: &[&'a ast::Stmt]) -> Lowered<()> {
        let outer = self.here;
        for (position, &stmt) in list.iter().enumerate() {
            let pragmas = self.enter(stmt, outer)?;
            if !stmt.is_loop() && self.has_modelled_jump(stmt) {
                self.jumping(stmt, &list[position + 1..])?;
                break;
            }
            let first = self.out.len();
            self.stmt(stmt, &pragmas)?;
            self.mark_schedules(first, &pragmas);
        }
        self.here = outer;
        Ok(())
    }

    /// Moves to a statement, and takes in the pragmas before it.
    fn enter(&mut self, stmt: &ast::Stmt, outer: lxopt_ir::Span) -> Lowered<Vec<Pragma>> {
        self.statements += 1;
        if self.statements > MOST_STATEMENTS {
            return self
                .decline(stmt.span, format!("there are more than {MOST_STATEMENTS} statements"));
        }
        if !self.calls.is_empty() {
            return Ok(Vec::new());
        }
        self.here = self.host.text.first_line(stmt.span);
        if stmt.span.start == outer.start {
            return Ok(Vec::new());
        }
        let pragmas = pragma::before(self.host.text, stmt.span.start).map_err(Stop::Error)?;
        for pragma in &pragmas {
            if let Pragma::Directive(deferred) = pragma {
                self.pass_names_of(deferred);
                let mut placeholder = Stmt::new(StmtKind::Assume(Expr::bool(true)), deferred.span);
                deferred.mark(&mut placeholder, &mut self.deferred);
                self.out.push(placeholder);
            }
        }
        Ok(pragmas)
    }

    fn mark_schedules(&mut self, first: usize, pragmas: &[Pragma]) {
        for pragma in pragmas {
            if let Pragma::Schedule(deferred) = pragma {
                self.pass_names_of(deferred);
                let own =
                    self.out[first..].iter_mut().filter(|stmt| !lxopt_guard::is_requirement(stmt));
                own.for_each(|stmt| deferred.mark(stmt, &mut self.deferred));
            }
        }
    }

    /// Makes arguments of the integers that only a pragma names.
    fn pass_names_of(&mut self, deferred: &pragma::Deferred) {
        for &var in &self.host.function.params {
            let variable = self.variable(var);
            if let Type::Number(ty) = variable.ty
                && deferred.names.contains(&variable.name)
                && self.is_private(var)
                && !self.locals.contains_key(&var)
            {
                self.argument(&variable.name, &variable.name, ty);
            }
        }
    }

    /// Whether `stmt` has a jump to the end of the innermost turn, case or inlined function.
    pub(super) fn has_modelled_jump(&self, stmt: &ast::Stmt) -> bool {
        stmt.jumps(&|jump| self.is_modelled(jump))
    }

    pub(super) fn is_modelled(&self, jump: &Jump) -> bool {
        match (jump, self.breaks.last()) {
            (Jump::Break, Some(_)) | (Jump::Continue, Some(Breakable::Loop(_))) => true,
            (Jump::Return(_), None) => !self.calls.is_empty(),
            _ => false,
        }
    }

    fn jumping(&mut self, stmt: &'a ast::Stmt, rest: &[&'a ast::Stmt]) -> Lowered<()> {
        match &stmt.kind {
            ast::StmtKind::Block(_) => self.sequence(&[&stmt.children(), rest].concat()),
            ast::StmtKind::If(test, then, otherwise) => {
                self.branch(test, [Some(then), otherwise.as_deref()], rest)
            }
            ast::StmtKind::Jump(Jump::Break | Jump::Continue) => {
                if let (ast::StmtKind::Jump(Jump::Break), Some(&Breakable::Loop(Some(flag)))) =
                    (&stmt.kind, self.breaks.last())
                {
                    self.assign(flag, Expr::bool(true));
                }
                Ok(())
            }
            ast::StmtKind::Jump(Jump::Return(value)) => {
                let result = self.place_of(self.source().result);
                match value {
                    Some(value) if result.ty != Type::Void => {
                        let value = self.value(value)?;
                        self.write(&result, value, false)
                    }
                    _ => value.iter().try_for_each(|value| self.effect(value)),
                }
            }
            _ => self.stmt(stmt, &[]).and_then(|()| self.sequence(rest)),
        }
    }

    /// Translates a statement that is left only at its end, or by a rare branch.
    pub(super) fn stmt(&mut self, stmt: &'a ast::Stmt, pragmas: &[Pragma]) -> Lowered<()> {
        match &stmt.kind {
            ast::StmtKind::Expr(expr) => self.effect(expr),
            ast::StmtKind::Decl(declared) => {
                declared.iter().try_for_each(|(var, value)| self.declaration(*var, value.as_ref()))
            }
            ast::StmtKind::Block(_) => self.sequence(&stmt.children()),
            ast::StmtKind::If(test, then, otherwise) => {
                self.branch(test, [Some(then), otherwise.as_deref()], &[])
            }
            ast::StmtKind::Loop(turns)
                if turns.runs_once()
                    && !turns.body.jumps(&|jump| {
                        matches!(jump, Jump::Break | Jump::Continue) || self.is_modelled(jump)
                    }) =>
            {
                self.sequence(&[&turns.body])
            }
            ast::StmtKind::Loop(turns) => match self.counted(stmt, turns, pragmas)? {
                true => Ok(()),
                false => self.uncounted(turns),
            },
            ast::StmtKind::Switch(value, body) => self.switch(value, body),
            ast::StmtKind::Label(..) => self.unmodelled(self.here, "a label"),
            ast::StmtKind::Jump(_) => self.unmodelled(self.here, "a jump out of the loop"),
        }
    }

    fn declaration(&mut self, var: CVar, value: Option<&'a ast::Expr>) -> Lowered<()> {
        let variable = self.variable(var);
        if variable.storage == Storage::Static || variable.has_attributes {
            return self.unmodelled(self.here, "a static local, or one with attributes,");
        }
        if !matches!(variable.ty, Type::Array(..)) {
            let value = value.map(|value| self.value(value)).transpose()?;
            return self.declare(var, value);
        }
        let array = self.declare_array(var, value.is_some())?;
        value.iter().try_for_each(|value| {
            self.initialize(Access::new(array, Vec::new()), &variable.ty, value)
        })
    }

    fn initialize(&mut self, place: Access, ty: &Type, value: &'a ast::Expr) -> Lowered<()> {
        match (ty, &value.kind) {
            (Type::Array(element, Some(length)), ExprKind::List(items))
                if items.len() as i64 <= *length =>
            {
                (0..).zip(items).try_for_each(|(position, item)| {
                    let subscripts = [&place.subscripts[..], &[Expr::index(position)]].concat();
                    self.initialize(Access::new(place.var, subscripts), element, item)
                })
            }
            (Type::Number(ty), _) => {
                let number = self.number(value)?;
                let number = self.converted(number, *ty);
                self.out.push(Stmt::assign(place, number.expr, self.here));
                Ok(())
            }
            _ => self.unmodelled(value.span, "this initializer"),
        }
    }

    /// Gives a number or a pointer a new life in the IR function.
    pub(super) fn declare(&mut self, var: CVar, value: Option<Value>) -> Lowered<()> {
        let variable = self.variable(var);
        self.known.shift_remove(&var);
        match (&variable.ty, value) {
            (Type::Pointer(_), value) => {
                self.locals.insert(var, None);
                value
                    .into_iter()
                    .try_for_each(|value| self.write(&self.place_of(var), value, false))
            }
            (&Type::Number(ty), None) => {
                let local = self.uninitialized(&variable.name, self.local_type(var, ty));
                self.locals.insert(var, Some(local));
                Ok(())
            }
            (&Type::Number(ty), Some(Value::Number(number))) => {
                let local = self.function.new_local(&variable.name, self.local_type(var, ty), None);
                let number = self.converted(number, ty);
                let value = self.remember(var, local, number);
                self.out.push(Stmt::define(local, value, self.here));
                self.locals.insert(var, Some(local));
                Ok(())
            }
            (ty, value) if ty.fields().is_some() => self.declare_record(var, value),
            (ty, _) => self.unmodelled(self.here, describe(ty)),
        }
    }

    pub(super) fn declare_array(&mut self, var: CVar, starts_as_zero: bool) -> Lowered<VarId> {
        let variable = self.variable(var);
        let (mut ty, mut extents) = (&variable.ty, Vec::new());
        while let Type::Array(element, length) = ty {
            extents.push(match (length, variable.sizes.get(extents.len())) {
                (Some(length), _) => Expr::index(*length),
                (None, Some(size)) if let Some(extent) = self.extent(size)? => extent,
                _ => {
                    return self
                        .unmodelled(self.here, format_args!("the extent of '{}'", variable.name));
                }
            });
            ty = element;
        }
        let Type::Number(scalar) = *ty else {
            return self.unmodelled(self.here, "a local array of pointers or structs");
        };
        let array = self.function.new_local(&variable.name, scalar, Some(extents.len()));
        if let [_, .., length] = &extents[..] {
            self.row_lengths.insert(array, length.clone());
        }
        let shape = Some(Shape::dense(extents));
        self.out.push(match starts_as_zero {
            true => Stmt::new(StmtKind::Decl(Decl { var: array, shape, init: None }), self.here),
            false => Stmt::declare_uninit(array, shape, self.here),
        });
        self.locals.insert(var, Some(array));
        Ok(array)
    }

    /// The size of a variable-length array, if it depends on iterators and arguments alone.
    pub(super) fn extent(&mut self, size: &'a ast::Expr) -> Lowered<Option<Expr>> {
        let exact =
            self.number(size)?.settled(&self.function).filter(|exact| self.is_pure(&exact.expr));
        Ok(exact.map(|exact| {
            self.commit(exact.needs);
            exact.expr
        }))
    }

    /// Forgets the values of the variables that a turn of a loop assigns, and returns those variables.
    pub(super) fn forget_assigned(&mut self, turns: &ast::Loop) -> IndexSet<CVar> {
        let mut assigned = IndexSet::new();
        turns.walk_turn(&mut |node| assigned.extend(node.assigned_var()));
        self.known.retain(|var, _| {
            !assigned.contains(var) || self.counters.contains(var) || self.cursors.contains_key(var)
        });
        assigned
    }

    /// One turn without its test: the body, and then `latch` unless the body has set `flag`.
    pub(super) fn turn(
        &mut self,
        body: &'a ast::Stmt,
        latch: &[&'a ast::Expr],
        flag: Option<VarId>,
    ) -> Lowered<()> {
        self.breaks.push(Breakable::Loop(flag));
        self.sequence(&[body])?;
        self.breaks.pop();
        self.unless(flag, Control::Unknown, |own| {
            latch.iter().try_for_each(|expr| own.effect(expr))
        })
    }

    /// Translates what runs unless `flag` is set. `first_turn` says whether it runs in the loop's first turn.
    pub(super) fn unless(
        &mut self,
        flag: Option<VarId>,
        first_turn: Control,
        translate: impl FnOnce(&mut Self) -> Lowered<()>,
    ) -> Lowered<()> {
        let Some(flag) = flag else { return translate(self) };
        let (test, span) = (negation(flag.into()), self.here);
        let controls = [first_turn, Control::Unknown];
        let [(then, ()), _] = self.both_under(&test, controls, translate, |_| Ok(()))?;
        self.out.push(Stmt::branch(test, then, Vec::new(), span));
        Ok(())
    }

    /// When the body of a loop runs at least once, as far as a test without loads or effects shows.
    fn first_turn(&mut self, turns: &'a ast::Loop) -> Control {
        let Some(test) = turns.test.as_ref().filter(|_| turns.tests_first) else {
            return Control::Test(Expr::bool(true));
        };
        let is_simple = !test.any(&|node| {
            node.target().is_some()
                || matches!(node.kind, ExprKind::Call(..) | ExprKind::Conditional(..))
        });
        let first =
            is_simple.then(|| self.nested(Control::Test(Expr::bool(true)), |own| own.test(test)));
        match first {
            Some(Ok((needs, test))) if needs.iter().all(lxopt_guard::is_requirement) => {
                self.out.extend(needs);
                Control::Test(test)
            }
            _ => Control::Unknown,
        }
    }

    fn uncounted(&mut self, turns: &'a ast::Loop) -> Lowered<()> {
        turns.init.iter().try_for_each(|init| self.stmt(init, &[]))?;
        let first_turn = self.first_turn(turns);
        let cursors = self.cursors.len();
        self.start_cursors(turns, &[]);
        self.forget_assigned(turns);
        let (span, known) = (self.here, self.known.clone());
        let latch: Vec<_> = turns.latch.iter().collect();
        let test = |own: &mut Self| {
            turns.test.as_ref().map_or(Ok(Expr::bool(true)), |test| own.test(test))
        };
        let (effects, plain_test) = self.nested(
            if turns.tests_first { Control::Test(Expr::bool(true)) } else { Control::Unknown },
            test,
        )?;
        self.known = known.clone();
        let breaks = turns.body.jumps(&|jump| matches!(jump, Jump::Break));
        let flag = (breaks || !turns.tests_first || !effects.is_empty())
            .then(|| self.temporary("done", Expr::bool(false)));
        let test_into = |own: &mut Self, flag: VarId| {
            let fails = negation(test(own)?);
            own.assign(flag, fails);
            Ok(())
        };
        let (body, ()) = self.nested(first_turn, |own| match flag {
            None => own.turn(&turns.body, &latch, None),
            Some(done) if turns.tests_first => {
                test_into(own, done)?;
                own.unless(flag, Control::Test(Expr::bool(true)), |own| {
                    own.turn(&turns.body, &latch, flag)
                })
            }
            Some(done) => own
                .turn(&turns.body, &latch, flag)
                .and_then(|()| own.unless(flag, Control::Unknown, |own| test_into(own, done))),
        })?;
        self.known = known;
        self.cursors.truncate(cursors);
        let test = flag.map_or(plain_test, |flag| negation(flag.into()));
        self.out.push(Stmt::new(StmtKind::While(While { test, body }), span));
        Ok(())
    }
}
