//! The start and the end of a region: the values that flow in and out, the guard, and the arguments.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use lxopt_guard::{Overlap, Promises, protect, remove_unread_locals, simplify_positions};
use lxopt_ir::{Expr, Scalar, Shape, Stmt, StmtKind, VarId};

use super::address::{Address, Step, name_for};
use super::number::Number;
use super::{Declined, Lowered, Lowering, Stop, Value, finals};
use crate::ast::{self, CVar, Storage, Type};
use crate::cell::Cell;
use crate::region::{Argument, Callable, Region};
use crate::text::contains;

/// A variable that the region assigns, and that is read after it.
enum Outliving {
    /// With the cell that hands it back.
    Number(CVar, VarId, Scalar),
    /// With an assignment to it.
    Pointer(CVar, lxopt_ir::Span),
}

impl<'a> Lowering<'a> {
    pub(super) fn translate(mut self, run: &[&'a ast::Stmt]) -> Lowered<Region> {
        self.here = self.host.text.first_line(run[0].span);
        let mut results = self.take_over_variables(run)?;
        self.here = lxopt_ir::Span::default();
        self.sequence(run)?;
        self.here = self.host.text.first_line(run[0].span);
        let rotated = self.hand_back_rotation(run, &results);
        results.retain(|own| !matches!(own, Outliving::Pointer(var, _) if rotated.contains(var)));
        results.into_iter().try_for_each(|result| self.hand_back(result))?;
        self.check_readers()?;
        let mut body = std::mem::take(&mut self.out);
        self.known.clear();
        for (array, place, members) in self.join_members(&mut body) {
            self.shape(array, &place, members.as_ref(), &mut body)?;
        }
        self.function.body = [std::mem::take(&mut self.out), body].concat();
        simplify_positions(&mut self.function.body);
        remove_unread_locals(&mut self.function);
        finals::extract_last_values(&mut self.function);
        finals::declare_at_first_assignment(&mut self.function.body);
        self.package(run)
    }

    /// Makes locals of the host's scalars that the region assigns, and of its work arrays.
    /// Returns those that are read afterwards.
    fn take_over_variables(&mut self, run: &[&'a ast::Stmt]) -> Lowered<Vec<Outliving>> {
        let (mut assigned, mut named) = (IndexMap::new(), IndexSet::new());
        for stmt in run {
            stmt.walk_exprs(&mut |node| {
                assigned.extend(node.assigned_var().map(|var| (var, node.span)));
                named.extend(node.as_var());
            });
        }
        named.retain(|&var| self.is_private(var) && !contains(self.span, self.variable(var).span));
        let (flow, first, last) = (&self.host.function.flow, run[0], run[run.len() - 1]);
        let mut results = Vec::new();
        for var in named {
            let variable = self.variable(var);
            let name = &variable.name;
            match (&variable.ty, assigned.get(&var)) {
                (Type::Array(..), _) if self.is_work_array(var, last) => {
                    self.declare_array(var, false)?;
                }
                (Type::Pointer(_), Some(&span)) => {
                    self.declare(var, Some(Self::pointee(&self.place_of(var), name.clone())))?;
                    results.extend(
                        flow.is_live_after(last, var).then_some(Outliving::Pointer(var, span)),
                    );
                }
                (ty, Some(_))
                    if ty.fields().is_some()
                        && !flow.is_live_after(last, var)
                        && !self.host.is_threaded =>
                {
                    self.take_over_record(var, flow.is_live_before(first, last, var))?;
                }
                // Another thread may assign it, so it is stored to only where the region does.
                (Type::Number(_), Some(_))
                    if self.host.is_threaded && flow.is_live_after(last, var) =>
                {
                    self.border.written.insert(name.clone());
                }
                (&Type::Number(ty), Some(_)) => {
                    let (is_live_in, is_live_out) =
                        (flow.is_live_before(first, last, var), flow.is_live_after(last, var));
                    let cell = is_live_out.then(|| {
                        self.function.new_param(format!("{name}_cell"), ty, Some(Shape::default()))
                    });
                    let value = is_live_in.then(|| match cell {
                        Some(cell) if !ty.is_integer() => {
                            Number::opaque(Expr::load(cell, Vec::new()), ty)
                        }
                        _ => self.argument(name, &format!("{name}_in"), ty),
                    });
                    self.declare(var, value.map(Value::Number))?;
                    self.border.arguments.extend(cell.map(|cell| {
                        (cell, Argument::Result(Cell::Value { name: name.clone(), ty, is_live_in }))
                    }));
                    results.extend(cell.map(|cell| Outliving::Number(var, cell, ty)));
                }
                _ => {}
            }
        }
        Ok(results)
    }

    /// Has the caller rotate the pointers as a loop of the region does, if they matter. Returns those pointers.
    fn hand_back_rotation(&mut self, run: &[&ast::Stmt], results: &[Outliving]) -> Vec<CVar> {
        let Some((rotation, turns)) = self.border.rotated.take() else { return Vec::new() };
        let is_rotated = |var: CVar| rotation.sources.contains_key(&var);
        let assigns = |stmt: &&&ast::Stmt| {
            let mut found = false;
            stmt.walk_exprs(&mut |node| found |= node.assigned_var().is_some_and(is_rotated));
            found
        };
        let is_only_change = matches!(run.iter().filter(assigns).collect_vec()[..], [only] if matches!(only.kind, ast::StmtKind::Loop(_)))
            && rotation.sources.keys().all(|var| {
                !self.known.contains_key(var) && !contains(self.span, self.variable(*var).span)
            });
        let matters =
            results.iter().any(|own| matches!(own, Outliving::Pointer(var, _) if is_rotated(*var)));
        if !is_only_change || !matters || self.host.is_threaded {
            return Vec::new();
        }
        let name = |var: &CVar| self.variable(*var).name.clone();
        let moves = rotation.sources.iter().map(|(to, from)| [name(to), name(from)]).collect();
        let cell = self.function.new_param("turns", Scalar::I64, Some(Shape::default()));
        self.border.arguments.insert(cell, Argument::Result(Cell::Turns(moves)));
        self.out.push(Stmt::set(cell, turns.cast(Scalar::I64), self.here));
        rotation.sources.into_keys().collect()
    }

    fn hand_back(&mut self, result: Outliving) -> Lowered<()> {
        let (cell, value) = match result {
            Outliving::Number(var, cell, ty) => {
                (cell, self.locals[&var].map(|local| self.value_of(local, ty).expr))
            }
            Outliving::Pointer(var, span) => {
                let name = &self.variable(var).name;
                let distance = match self.known.get(&var) {
                    Some(Value::Pointer(end))
                        if end.root.var == Some(var)
                            && end.steps.len() == 1
                            && !self.host.is_threaded =>
                    {
                        end.subscripts().next().map(|position| position.clone().cast(Scalar::I64))
                    }
                    _ => {
                        return self.decline(
                            span,
                            format!("where this leaves '{name}' pointing matters after the loop"),
                        );
                    }
                };
                let cell = self.function.new_param(
                    format!("{name}_moved"),
                    Scalar::I64,
                    Some(Shape::default()),
                );
                self.border.arguments.insert(cell, Argument::Result(Cell::Distance(name.clone())));
                (cell, distance)
            }
        };
        self.out.extend(value.map(|value| Stmt::set(cell, value, self.here)));
        Ok(())
    }

    /// Whether nothing outside the region can tell what a local array holds.
    fn is_work_array(&self, var: CVar, last: &ast::Stmt) -> bool {
        let (variable, host) = (self.variable(var), self.host.function);
        let mut is_named_elsewhere = false;
        host.body.walk_exprs(&mut |node| {
            is_named_elsewhere |= node.as_var() == Some(var) && !contains(self.span, node.span)
        });
        let (mut ty, mut rank, mut is_fixed) = (&variable.ty, 0, true);
        while let Type::Array(element, length) = ty {
            (ty, rank, is_fixed) = (element, rank + 1, is_fixed && length.is_some());
        }
        let has_extents = is_fixed
            || variable.sizes.len() == rank
                && variable.sizes.iter().all(|size| self.is_still_valid(size));
        let is_fresh =
            variable.storage == Storage::Local && !variable.is_initialized && !is_named_elsewhere;
        is_fresh
            && has_extents
            && ty.scalar().is_some()
            && !self.host.is_threaded
            && !host.flow.is_live_after(last, var)
    }

    /// Adds a cell for each place that was loaded beforehand, so that the guard watches it.
    fn places_of_arguments(&mut self) -> IndexMap<VarId, Address> {
        let mut places: IndexMap<_, _> = self.border.arrays.values().cloned().collect();
        for (text, place) in &self.border.watched {
            let ty = place.ty.scalar().unwrap_or(Scalar::U64);
            let cell = self.function.new_param(
                format!("{}_cell", name_for(text)),
                ty,
                Some(Shape::default()),
            );
            self.border.arguments.insert(cell, Argument::Watched(format!("&{text}")));
            places.insert(cell, place.clone());
        }
        places
    }

    fn package(mut self, run: &[&ast::Stmt]) -> Lowered<Region> {
        let places = self.places_of_arguments();
        let mut function = std::mem::take(&mut self.function);
        let is_promised = stores_once_in_parallel(&function);
        let overlap = |a, b| match places
            .get(&a)
            .zip(places.get(&b))
            .map_or(Overlap::Never, |(a, b)| self.overlap(a, b))
        {
            Overlap::Possible if is_promised => Overlap::Forbidden,
            overlap => overlap,
        };
        let first_extent_binds = |array| {
            places.get(&array).is_some_and(|place| {
                !place.root.is_pointer
                    && matches!(
                        place.steps.first(),
                        Some(Step::Index { whole: Type::Array(_, Some(_)), .. })
                    )
            })
        };
        let guard = protect(
            &mut function,
            &Promises { overlap: &overlap, first_extent_binds: &first_extent_binds },
        )
        .map_err(|reason| {
            let advice = reason
                .is_about_overlap
                .then_some("declare the pointers 'restrict' if they never overlap");
            Stop::Declined(Declined { span: reason.span, reason: reason.message, advice })
        })?;
        remove_unread_locals(&mut function);
        let has_work = function.body.iter().any(|stmt| {
            stmt.any(&|inner| matches!(inner.kind, StmtKind::For(_) | StmtKind::While(_)))
        });
        if let (Some(span), false) = (self.border.rare, has_work) {
            return self.decline(span, "it does nothing but decide on a call or a jump");
        }
        lxopt_guard::stop_early(&mut function);
        let arguments: Vec<_> =
            function.params.iter().map(|param| self.border.arguments[&param.var].clone()).collect();
        function.normalize();
        let externs: Vec<_> = std::mem::take(&mut self.externs).into_values().collect();
        let function =
            crate::pragma::resolve(function, &externs, &self.deferred).map_err(Stop::Error)?;
        let mut named = IndexSet::new();
        run.iter().for_each(|stmt| stmt.walk_exprs(&mut |node| named.extend(node.as_var())));
        let outer = named
            .into_iter()
            .map(|var| self.variable(var))
            .filter(|variable| !contains(self.span, variable.span));
        let scalars = outer
            .filter_map(|variable| Some((variable.name.clone(), variable.ty.scalar()?)))
            .collect();
        Ok(Region {
            span: self.span,
            scalars,
            rare: self.border.rare,
            kernel: Callable::pruned(function, &arguments),
            guard,
            arguments,
            preconditions: self
                .border
                .preconditions
                .into_iter()
                .filter(|test| test != "1")
                .collect(),
            inlined: self.inlined.into_iter().map(str::to_owned).collect(),
            loans: self.border.loans.into_iter().collect(),
            externs,
            warnings: self.warnings,
        })
    }
}

/// Whether the only store ends an iteration of an `independent` loop, which is all the function has.
/// No overlap can matter then: not between iterations by that promise, and not within one by its order.
fn stores_once_in_parallel(function: &lxopt_ir::Function) -> bool {
    let touches_memory = |stmt: &&Stmt| {
        function.vars.indices().any(|var| function.is_array(var) && stmt.mentions(var))
    };
    let stores = |stmt: &Stmt| stmt.target().is_some_and(|target| function.is_array(target.var));
    let Ok(nest) = function.body.iter().filter(touches_memory).exactly_one() else { return false };
    let body = nest
        .as_loop()
        .filter(|_| nest.attrs.has(lxopt_ir::attr::PARALLEL))
        .and_then(|counted| counted.body.split_last());
    body.is_some_and(|(last, before)| stores(last) && !before.iter().any(|stmt| stmt.any(&stores)))
}
