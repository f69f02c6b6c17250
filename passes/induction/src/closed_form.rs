//! Solves the recurrences of a loop's counters.
//!
//! Running the body on symbols gives each counter's next value as a polynomial in the present ones. If that is
//! `k + p`, with `p` known in every turn, then after `t` turns `k` has grown by the sum of `p`, again a polynomial.

use indexmap::IndexMap;
use lxopt_ir::{BinaryOp, Block, Expr, Function, Loop, Scalar, Stmt, StmtKind, Type, VarId};
use lxopt_pass::Context;
use lxopt_poly::{Model, Scope, Symbols, rewrite_loops, vars};
use lxopt_sets::{Solver, Var};
use lxopt_symbolic::{Atoms, Poly, is_non_negative};

use crate::free_atoms;

const BUDGET: u64 = 1_000_000;

/// A counter's value after some number of turns, in terms of that number and of the values before the loop.
enum Form {
    Polynomial(Poly),
    /// Its first value, and then this polynomial.
    WrapAround(Poly),
    /// Its first value in even turns, and this in odd ones.
    FlipFlop(Poly),
    /// Each turn shifts it left by this much, and adds this.
    Geometric(u32, Poly),
}

pub(crate) fn rewrite(function: &mut Function, may_multiply: bool, context: &Context) -> bool {
    rewrite_loops(function, &mut |function, scope, stmt| {
        let counted = stmt.as_loop().filter(|_| !stmt.any(&Stmt::is_sealed))?;
        let changed = stmt.changed();
        // The final values are computed after the loop, from its bounds.
        let is_steady = |bound: &&Expr| {
            !bound.has_load()
                && !bound.any(&|node| node.named_var().is_some_and(|var| changed.contains(&var)))
        };
        let mut bounds = Vec::new();
        let mut counted = counted.clone();
        for bound in [&mut counted.range.start, &mut counted.range.end]
            .into_iter()
            .filter(|bound| !is_steady(&&**bound))
        {
            let var = function.new_local("bound", Type::INDEX, None);
            bounds.push(Stmt::define(var, std::mem::replace(bound, var.into()), stmt.span));
        }
        let mut recurrences = Recurrences {
            symbols: Symbols::default(),
            changed,
            may_multiply,
            next: IndexMap::new(),
        };
        let forms = recurrences.solve(&counted, function)?;
        for (counter, form) in &forms {
            context.remark(
                stmt.span,
                format!("'{}' is a {} induction variable", function.name_of(*counter), form.name()),
            );
        }
        bounds.extend(recurrences.rewritten(stmt, counted, &forms, function, scope)?);
        Some(bounds)
    })
}

/// The number of turns that are over.
fn turns() -> Var {
    vars::scratch(0)
}

impl Form {
    fn name(&self) -> &'static str {
        match self {
            Self::Polynomial(_) => "polynomial",
            Self::WrapAround(_) => "wrap-around",
            Self::FlipFlop(_) => "flip-flop",
            Self::Geometric(..) => "geometric",
        }
    }
}

struct Recurrences {
    symbols: Symbols,
    changed: Vec<VarId>,
    may_multiply: bool,
    /// What each scalar that the body has assigned so far holds, over the values at its start; `None` if that is unknown.
    next: IndexMap<VarId, Option<Poly>>,
}

impl Atoms for Recurrences {
    fn atom(&mut self, expr: &Expr) -> Option<Poly> {
        match expr {
            Expr::Var(var) => self
                .next
                .get(var)
                .cloned()
                .unwrap_or_else(|| Some(self.symbols.intern(expr).into())),
            _ if expr.has_load()
                || expr.any(&|node| {
                    node.named_var().is_some_and(|var| self.changed.contains(&var))
                })
                || crate::is_risky(expr) =>
            {
                None
            }
            _ => Some(self.symbols.intern(expr).into()),
        }
    }

    fn meaning(&self, var: Var) -> Expr {
        self.symbols.get(var).cloned().expect("the number of turns has been replaced")
    }
}

impl Recurrences {
    fn solve(&mut self, counted: &Loop, function: &Function) -> Option<IndexMap<VarId, Form>> {
        let step = counted.step.as_int()?;
        let iterator = free_atoms(&mut self.symbols).poly(&counted.range.start)?
            + Poly::from(turns()) * step.into();
        let counters = self.run_body(&counted.body, function);
        let mut known = IndexMap::from([(self.symbols.intern(&counted.var.into()), iterator)]);
        let mut forms = IndexMap::new();
        // Solving one counter may open the way to another that adds it up.
        while let Some((counter, form)) =
            counters.iter().filter(|own| !forms.contains_key(own.0)).find_map(|(&counter, next)| {
                Some((counter, self.form(counter, next, &counters, &known)?))
            })
        {
            if let Form::Polynomial(poly) = &form {
                known.insert(self.symbols.intern(&counter.into()), poly.clone());
            }
            forms.insert(counter, form);
        }
        // A flip-flop reads its partners as they were before the loop, and only solved counters stay so.
        while let Some(position) = forms.values().position(|form| {
            let Form::FlipFlop(odd) = form else { return false };
            let mut partners =
                odd.vars().into_iter().filter_map(|var| self.symbols.get(var)?.named_var());
            partners.any(|var| self.changed.contains(&var) && !forms.contains_key(&var))
        }) {
            forms.shift_remove_index(position);
        }
        Some(forms).filter(|forms| !forms.is_empty())
    }

    /// The value at the end of the body of each counter from outside it, where that is a polynomial.
    fn run_body(&mut self, body: &[Stmt], function: &Function) -> IndexMap<VarId, Poly> {
        let mut declared = Vec::new();
        for stmt in body {
            let assigned = match &stmt.kind {
                StmtKind::Assign(assign) => Some((assign.target.var, &assign.value)),
                StmtKind::Decl(decl) => decl.init.as_ref().map(|init| (decl.var, init)),
                _ => None,
            };
            let assigned = assigned.filter(|(var, _)| {
                function.vars[*var].ty == Type::INDEX && !function.is_array(*var)
            });
            let value = assigned.and_then(|(_, value)| self.poly(value));
            self.next.extend(stmt.changed().into_iter().map(|var| (var, value.clone())));
            declared.extend(if let StmtKind::Decl(decl) = &stmt.kind {
                Some(decl.var)
            } else {
                None
            });
        }
        std::mem::take(&mut self.next)
            .into_iter()
            .filter_map(|(var, next)| Some((var, next.filter(|_| !declared.contains(&var))?)))
            .collect()
    }

    fn form(
        &mut self,
        counter: VarId,
        next: &Poly,
        counters: &IndexMap<VarId, Poly>,
        known: &IndexMap<Var, Poly>,
    ) -> Option<Form> {
        let own = self.symbols.intern(&counter.into());
        let counter_of = |var| {
            self.symbols.get(var).and_then(Expr::named_var).filter(|var| self.changed.contains(var))
        };
        let after_turn = |poly: &Poly| {
            let is_known = poly
                .vars()
                .into_iter()
                .all(|var| counter_of(var).is_none_or(|other| counters.contains_key(&other)));
            is_known.then(|| poly.substitute_all(&|var| counters.get(&counter_of(var)?).cloned()))
        };
        if *next != Poly::from(own) && after_turn(next) == Some(own.into()) {
            return Some(Form::FlipFlop(next.clone()));
        }
        let (factor, rest) = (
            next.coefficient(own, 1).as_constant().filter(|_| next.degree_in(own) <= 1)?,
            next.coefficient(own, 0),
        );
        if rest.vars().into_iter().any(|var| counter_of(var).is_some() && !known.contains_key(&var))
        {
            return None;
        }
        let (rest, before) =
            (rest.substitute_all(&|var| known.get(&var).cloned()), Poly::from(turns()) - 1.into());
        let form = match factor {
            0 => Form::WrapAround(rest.substitute(turns(), &before)),
            1 => Form::Polynomial(Poly::from(own) + rest.sum(turns(), &0.into(), &before)),
            2.. if factor.count_ones() == 1 && rest.degree_in(turns()) == 0 => {
                Form::Geometric(factor.ilog2(), rest)
            }
            _ => return None,
        };
        let (Form::Polynomial(poly)
        | Form::WrapAround(poly)
        | Form::FlipFlop(poly)
        | Form::Geometric(_, poly)) = &form;
        (!poly.overflowed() && (self.may_multiply || crate::overflow::is_plain(poly)))
            .then_some(form)
    }

    /// The loop with a private copy of each solved counter, and the assignments of their final values.
    fn rewritten(
        &mut self,
        stmt: &Stmt,
        mut counted: Loop,
        forms: &IndexMap<VarId, Form>,
        function: &mut Function,
        scope: &Scope,
    ) -> Option<Block> {
        let (step, span) = (counted.step.as_int()?, stmt.span);
        let along =
            |value: Expr| Expr::index(step.signum()) * (value - counted.range.start.clone());
        let in_steps = |op, distance: Expr| {
            if step.abs() == 1 { distance } else { Expr::binary(op, distance, step.abs().into()) }
        };
        let so_far =
            in_steps(BinaryOp::FloorDiv, lxopt_poly::tidy(along(counted.var.into()), function));
        let length = lxopt_poly::tidy(
            along(counted.range.end.clone()) + i64::from(counted.range.inclusive),
            function,
        );
        let all = in_steps(
            BinaryOp::CeilDiv,
            if self.is_never_negative(&length, function, scope) {
                length
            } else {
                Expr::binary(BinaryOp::Max, length, 0.into())
            },
        );
        let (mut starts, mut finals, mut stores) = (Vec::new(), Vec::new(), Vec::new());
        for (&counter, form) in forms {
            let [copy, last] = [(); 2].map(|()| {
                function.new_local(function.name_of(counter).to_string(), Type::INDEX, None)
            });
            counted.body.iter_mut().for_each(|own| own.rename(counter, copy));
            starts.push(Stmt::define(copy, self.value(counter, form, &so_far)?, span));
            finals.push(Stmt::define(last, self.value(counter, form, &all)?, span));
            stores.push(Stmt::set(counter, last.into(), span));
        }
        counted.body.splice(0..0, starts);
        Some([vec![Stmt { kind: StmtKind::For(counted), ..stmt.clone() }], finals, stores].concat())
    }

    fn is_never_negative(&mut self, expr: &Expr, function: &Function, scope: &Scope) -> bool {
        let Some(poly) = free_atoms(&mut self.symbols).poly(expr) else { return false };
        let known = Model::known_in(function, scope, &mut self.symbols);
        is_non_negative(&poly, &known, &Solver::new(BUDGET)) == Ok(true)
    }

    fn value(&mut self, counter: VarId, form: &Form, count: &Expr) -> Option<Expr> {
        let count_poly = free_atoms(&mut self.symbols).poly(count)?;
        let at = |poly: &Poly| self.expr(&poly.substitute(turns(), &count_poly));
        let is_zero = |expr: Expr| Expr::binary(BinaryOp::Eq, expr, 0.into());
        Some(match form {
            Form::Polynomial(poly) => at(poly)?,
            Form::WrapAround(poly) => {
                Expr::select(is_zero(count.clone()), counter.into(), at(poly)?)
            }
            Form::FlipFlop(odd) => Expr::select(
                is_zero(Expr::binary(BinaryOp::Mod, count.clone(), 2.into())),
                counter.into(),
                at(odd)?,
            ),
            Form::Geometric(shift, added) => geometric(counter.into(), *shift, at(added)?, count),
        })
    }
}

/// `first` after `count` turns that shift it and add. In wrapping arithmetic and with no division, that is right
/// whenever the result fits: the sum of the powers is a 1 in every place that a shift has passed.
fn geometric(first: Expr, shift: u32, added: Expr, count: &Expr) -> Expr {
    let (word, wrapping) =
        (|value| Expr::Int(value, Scalar::I64), |value: Expr| value.cast(Scalar::I64));
    let bits = Expr::index(shift.into()) * Expr::binary(BinaryOp::Min, count.clone(), 64.into());
    let shifted = Expr::binary(BinaryOp::Shl, word(1), wrapping(bits.clone()));
    let power = Expr::select(Expr::binary(BinaryOp::Lt, bits, 64.into()), shifted, word(0));
    let ones = word((0..64).step_by(shift as usize).fold(0, |ones, place| ones | 1 << place));
    let sum = Expr::binary(BinaryOp::BitAnd, ones, power.clone() - word(1));
    (wrapping(first) * power + wrapping(added) * sum).cast(Scalar::Index)
}
