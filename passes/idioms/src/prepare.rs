//! Rewrites a loop so that its state is in scalars and its updates are in their plain forms. The results stay the same.

use lxopt_ir::{Access, BinaryOp, Block, Expr, Scalar, Span, Stmt, StmtKind, VarId};
use lxopt_loops::{Header, Site};
use lxopt_poly::{Model, Scope, tidy};
use lxopt_sets::Solver;
use lxopt_vectorize::unconditional_loads;

use crate::body::{Builder, kept, outer_targets, plain, reads, varies};
use crate::update::{self, Doubt, Form, Update};

/// A longer body is not searched for cells that its bounds keep apart.
const SHORT_BODY: usize = 8;
/// The steps that the solver may spend on one such cell.
const BUDGET: u64 = 100_000;

/// A loop with what has to run before and after it.
pub(crate) struct Prepared {
    pub before: Block,
    pub stmt: Stmt,
    pub after: Block,
    pub guard: Guard,
}

/// What goes around all that.
pub(crate) struct Guard {
    pins: Block,
    /// That the loop runs at all, if a cell may be touched only then.
    test: Option<Expr>,
}

impl Guard {
    pub fn wrap(mut self, block: Block, span: Span) -> Block {
        self.pins.push(match self.test {
            Some(test) => Stmt::branch(test, block, Vec::new(), span),
            None => Stmt::new(StmtKind::Block(block), span),
        });
        self.pins
    }
}

struct Preparer<'a> {
    before: Builder<'a>,
    scope: &'a Scope,
    header: Header,
    after: Block,
    needs_iteration: bool,
}

impl Prepared {
    pub fn of(site: &mut Site) -> Self {
        let header = Header::of(site.stmt, site.function);
        let before = Builder::new(site.function, site.stmt.span);
        let mut own = Preparer {
            before,
            scope: site.scope,
            header,
            after: Vec::new(),
            needs_iteration: false,
        };
        own.carry_previous_elements();
        for cell in outer_targets(&own.header.counted.body) {
            own.promote(&cell);
        }
        own.make_sums_wrap();
        own.remove_doubts();
        let runs = Expr::binary(BinaryOp::Gt, own.header.trips(own.before.function), 0.into());
        let (stmt, test) = (own.header.with(|_| {}), own.needs_iteration.then_some(runs));
        Self {
            before: own.before.block,
            stmt,
            after: own.after,
            guard: Guard { pins: own.header.pins, test },
        }
    }
}

impl Preparer<'_> {
    fn body(&self) -> &Block {
        &self.header.counted.body
    }

    /// `place` in the iteration in which the iterator is `value`.
    fn in_iteration(&self, place: &Access, value: Expr) -> Expr {
        let mut load = Expr::Load(place.clone());
        load.substitute(&|var| (var == self.header.counted.var).then(|| value.clone()));
        load.operands_mut()
            .into_iter()
            .for_each(|own| *own = tidy(own.clone(), self.before.function));
        load
    }

    /// Turns `D[i] = f(D[i - 1])` into `x = f(x); D[i] = x`.
    fn carry_previous_elements(&mut self) {
        let (iterator, step) =
            (Expr::from(self.header.counted.var), self.header.counted.step.clone());
        for position in (0..self.body().len()).rev() {
            let StmtKind::Assign(assign) = self.body()[position].kind.clone() else { continue };
            let target = assign.target;
            let previous = self.in_iteration(&target, iterator.clone() - step.clone());
            let is_previous =
                |place: &Access| self.in_iteration(place, iterator.clone()) == previous;
            let Some(read) = unconditional_loads(&self.body()[position..=position])
                .into_iter()
                .find(is_previous)
            else {
                continue;
            };
            let writers = lxopt_ir::count(self.body(), &|own| own.is_write_of(target.var));
            if writers > 1
                || target.lanes > 1
                || is_previous(&target)
                || target.subscripts.iter().any(|own| varies(self.body(), own))
            {
                continue;
            }
            let first = self.in_iteration(&read, self.header.counted.range.start.clone());
            let carried = self.before.stand_in(target.var, first);
            let body = &mut self.header.counted.body;
            body[position].replace_place(&read, carried);
            let store = Stmt::assign(target, carried.into(), body[position].span);
            if let StmtKind::Assign(assign) = &mut body[position].kind {
                assign.target = plain(carried);
            }
            body.insert(position + 1, store);
            self.needs_iteration = true;
        }
    }

    /// Keeps a cell that does not move in a scalar, if no other reference can be to that cell.
    fn promote(&mut self, cell: &Access) {
        let moves = |own: &Expr| varies(self.body(), own);
        if !self.before.function.is_array(cell.var)
            || cell.lanes > 1
            || cell.subscripts.iter().any(|own| own.mentions(self.header.counted.var))
            || cell.subscripts.iter().any(moves)
        {
            return;
        }
        let is_apart = |other: &Access| {
            let differ =
                |(a, b): (&Expr, &Expr)| a.as_int().zip(b.as_int()).is_some_and(|(a, b)| a != b);
            other.var != cell.var
                || other == cell
                || other.lanes == 1 && other.subscripts.iter().zip(&cell.subscripts).any(differ)
        };
        let (mut is_alone, mut is_read) = (outer_targets(self.body()).iter().all(is_apart), false);
        for stmt in self.body() {
            stmt.walk_exprs(&mut |node| {
                if let Expr::Load(other) = node {
                    is_alone &= is_apart(other);
                    is_read |= other == cell;
                }
            });
        }
        if !is_alone && !self.is_proved_alone(cell) {
            return;
        }
        let is_safe = self.is_within_bounds(cell);
        if !is_read {
            return self.defer_store(cell);
        }
        if is_safe
            || unconditional_loads(crate::body::through_fixed_loop(self.body())).contains(cell)
        {
            let scalar = self.before.stand_in(cell.var, Expr::Load(cell.clone()));
            self.header.counted.body.iter_mut().for_each(|stmt| stmt.replace_place(cell, scalar));
            self.after.insert(0, Stmt::assign(cell.clone(), scalar.into(), self.before.span));
            self.needs_iteration |= !is_safe;
        }
    }

    /// Whether the loop's bounds keep every other reference away from `cell`, as in `r[j] += r[j - i]` for `i` from 1.
    fn is_proved_alone(&self, cell: &Access) -> bool {
        if self.body().len() > SHORT_BODY || !self.header.pins.is_empty() {
            return false;
        }
        let model = Model::new(self.before.function, self.scope, &[self.header.with(|_| {})]);
        let all = model
            .statements
            .iter_enumerated()
            .flat_map(|(id, own)| own.references.iter().map(move |reference| (id, reference)));
        let (own, others): (Vec<_>, Vec<_>) =
            all.filter(|own| own.1.place.var == cell.var).partition(|own| own.1.place == *cell);
        let solver = Solver::new(BUDGET);
        let mut meetings = itertools::iproduct!(&own, &others)
            .flat_map(|(&own, &other)| model.conflicts(own, other));
        own.iter().any(|&(id, own)| {
            own.is_exact
                && model.statements[id].depth() == 1
                && self.body().contains(&model.statements[id].stmt)
        }) && meetings.all(|pairs| solver.is_empty(&pairs) == Ok(true))
    }

    /// Stores a cell that is only written once after the loop, if the loop has written it.
    fn defer_store(&mut self, cell: &Access) {
        if cell.subscripts.iter().any(|own| {
            own.any(&|node| {
                node.has_load() || matches!(node, Expr::Binary(op, ..) if op.is_division())
            })
        }) {
            return;
        }
        let scalar =
            self.before.stand_in(cell.var, Expr::zero(self.before.function.type_of_place(cell)));
        let is_set = self.before.define_like(cell.var, "is_set", Expr::bool(false));
        fn flag(block: &mut Block, cell: &Access, is_set: VarId) {
            for mut stmt in std::mem::take(block) {
                stmt.kind.blocks_mut().into_iter().for_each(|inner| flag(inner, cell, is_set));
                let note = (stmt.target() == Some(cell))
                    .then(|| Stmt::set(is_set, Expr::bool(true), stmt.span));
                block.extend([stmt].into_iter().chain(note));
            }
        }
        flag(&mut self.header.counted.body, cell, is_set);
        self.header.counted.body.iter_mut().for_each(|stmt| stmt.replace_place(cell, scalar));
        let store = Stmt::assign(cell.clone(), scalar.into(), self.before.span);
        self.after
            .insert(0, Stmt::branch(is_set.into(), vec![store], Vec::new(), self.before.span));
    }

    fn is_within_bounds(&self, cell: &Access) -> bool {
        let holds = |(dim, subscript): (&lxopt_ir::Dim, &Expr)| {
            let range = dim.range()?;
            Some((range.start.as_int()?..range.past_end().as_int()?).contains(&subscript.as_int()?))
        };
        let shape = self.scope.shapes.get(&cell.var);
        shape.is_some_and(|shape| {
            shape.dims.iter().zip(&cell.subscripts).all(|own| holds(own) == Some(true))
        })
    }

    /// An `index` may not overflow, but a partial sum of its terms may, so those are added in an `i64`.
    fn make_sums_wrap(&mut self) {
        for old in outer_targets(self.body()) {
            let function = &*self.before.function;
            let scalar = function.vars[old.var].ty.scalar;
            if function.is_array(old.var) || function.vars[old.var].ty.is_vector() {
                continue;
            }
            let updates =
                update::all(self.body(), function).into_iter().filter(|own| own.place == old);
            let forms: Vec<_> = updates.map(|own| own.form).collect();
            let is_sum =
                !forms.is_empty() && !forms.iter().any(|own| matches!(own, Form::Extreme(_)));
            let wrapping = match scalar {
                Scalar::Index if is_sum => Scalar::I64,
                // C spells a signed sum that wraps with conversions, behind which gcc misses its widening instructions.
                Scalar::I32
                    if is_sum
                        && forms.iter().all(|own| matches!(own, Form::Fold(BinaryOp::Add, _))) =>
                {
                    Scalar::U32
                }
                _ => continue,
            };
            let new = self.before.stand_in(old.var, Expr::from(old.var).cast(wrapping));
            let mut body = update::replaced(
                &self.header.counted.body,
                self.before.function,
                &mut |own, function| {
                    (own.place == old)
                        .then(|| vec![Update { place: plain(new), ..own }.to_stmt(function)])
                },
            );
            let narrowed = Expr::from(new).cast(scalar);
            lxopt_ir::walk_mut(&mut body, &mut |stmt| match &mut stmt.kind {
                StmtKind::Assign(assign) if assign.target == old => {
                    (assign.target, assign.value) =
                        (plain(new), assign.value.clone().cast(wrapping));
                }
                _ => {}
            });
            body.iter_mut().for_each(|stmt| {
                stmt.substitute(&|var| (var == old.var).then(|| narrowed.clone()))
            });
            self.header.counted.body = body;
            self.after.insert(0, Stmt::assign(old, narrowed, self.before.span));
        }
    }

    /// Replaces each doubtful extreme by a plain one. Where the two may have differed, the loop runs again as it was.
    fn remove_doubts(&mut self) {
        let (original, mut tests) = (self.header.with(|_| {}), Vec::new());
        let targets = outer_targets(self.body());
        let (arrays, scalars): (Vec<_>, Vec<_>) =
            targets.iter().map(|own| own.var).partition(|&var| self.before.function.is_array(var));
        let is_repeatable = !arrays.iter().any(|&array| reads(self.body(), array));
        let (span, mut flags) = (self.before.span, Vec::new());
        let body = update::replaced(
            &self.header.counted.body,
            self.before.function,
            &mut |mut own, function| {
                let Form::Extreme(extreme) = &mut own.form else { return None };
                let doubt = extreme
                    .doubt
                    .take()
                    .filter(|_| is_repeatable && scalars.contains(&own.place.var))?;
                let (mut block, best) = (Builder::new(function, span), Expr::from(own.place.var));
                let scalar = block.function.type_of(&best).scalar;
                let value = Expr::from(block.define("value", extreme.value.clone()));
                extreme.value = value.clone();
                block.block.push(own.to_stmt(block.function));
                if doubt == Doubt::Library {
                    tests.push((
                        own.place.var,
                        Expr::binary(BinaryOp::Eq, best, Expr::zero(scalar.into())),
                    ));
                    return Some(block.block);
                }
                let word = if scalar == Scalar::F32 { Scalar::I32 } else { Scalar::I64 };
                let (flag, [no, yes]) = (
                    block.function.new_local("saw_nan", word, None),
                    [0, 1].map(|bit| Expr::Int(bit, word)),
                );
                block.set(
                    flag,
                    Expr::binary(
                        BinaryOp::BitOr,
                        flag.into(),
                        Expr::select(is_nan(value), yes, no.clone()),
                    ),
                );
                flags.push(Stmt::define(flag, no.clone(), span));
                tests.push((own.place.var, Expr::binary(BinaryOp::Ne, flag.into(), no)));
                Some(block.block)
            },
        );
        if tests.is_empty() {
            return;
        }
        self.header.counted.body = body;
        self.before.block.extend(flags);
        let saved: Vec<_> = scalars
            .iter()
            .map(|&var| (var, self.before.define_like(var, "before", var.into())))
            .collect();
        let was_nan = |var| saved.iter().find(|own| own.0 == var).map(|own| is_nan(own.1.into()));
        let tests =
            tests.into_iter().flat_map(|(var, test)| was_nan(var).into_iter().chain([test]));
        let restored = saved.iter().map(|&(var, copy)| Stmt::set(var, copy.into(), span));
        let again = restored.chain([kept(original)]).collect();
        self.after.insert(
            0,
            Stmt::branch(
                Expr::chain(BinaryOp::Or, tests).unwrap_or(Expr::bool(false)),
                again,
                Vec::new(),
                span,
            ),
        );
    }
}

fn is_nan(value: Expr) -> Expr {
    Expr::binary(BinaryOp::Ne, value.clone(), value)
}
