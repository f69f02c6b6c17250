//! Reads one lane of an expression as a piecewise integer or test, where that is exactly its value.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use lxopt_ir::{BinaryOp, Expr, Range, Scalar, UnaryOp, VarId};
use lxopt_sets::{Aff, Conj, Constraint, Solver, Var};

use crate::piecewise::{Int, Test};
use crate::tree::{Table, is_harmless};
use crate::vars;

/// The most leaves of a piecewise value.
const MAX_SIZE: usize = 2000;

/// What the variables of a run of statements stand for.
pub(crate) struct Integers<'a> {
    pub table: &'a Table,
    pub solver: &'a Solver,
    /// The variables that the statements declare or assign. Every other integer is a parameter.
    pub changing: &'a HashSet<VarId>,
    /// The values of the iterators of the open loops.
    pub iterators: Vec<(VarId, Aff)>,
    /// Whether an unknown that changes with the iterators may get a variable, which loses its exact value.
    pub approximates: bool,
    /// Minima and maxima that get a variable each. That forgets their values, and saves a case for each operand.
    extremes: Vec<Extreme>,
    unknowns: RefCell<HashMap<Expr, Var>>,
}

/// Whether it is a minimum, and its operands in a standard order, the first with no constant.
type Extreme = (bool, Vec<Aff>);

impl<'a> Integers<'a> {
    pub(crate) fn new(table: &'a Table, solver: &'a Solver, changing: &'a HashSet<VarId>) -> Self {
        let unknowns = RefCell::default();
        Self {
            table,
            solver,
            changing,
            iterators: Vec::new(),
            approximates: false,
            extremes: Vec::new(),
            unknowns,
        }
    }

    /// The value of an integer or a `bool` on `domain`.
    pub(crate) fn int(&self, expr: &Expr, lane: &Aff, domain: &Conj) -> Option<Int> {
        let ty = self.table.function.type_of(expr).scalar;
        if ty == Scalar::Bool {
            let test = self.test(expr, lane, domain)?;
            return Some(Int::Select(test, Box::new(1.into()), Box::new(0.into())));
        }
        if ty.is_float() {
            return None;
        }
        let Some(value) = self.unwrapped(expr, lane, domain) else {
            return (ty == Scalar::Index).then(|| self.unknown(expr))?.map(Int::from);
        };
        let may_wrap = match expr {
            Expr::Binary(..) | Expr::Unary(..) => true,
            Expr::Cast(..) => ty != Scalar::I64,
            _ => ty == Scalar::U64,
        };
        (value.size() <= MAX_SIZE && (!may_wrap || self.fits(&value, ty, domain))).then_some(value)
    }

    /// The value of a scalar integer on `domain`.
    pub(crate) fn scalar(&self, expr: &Expr, domain: &Conj) -> Option<Int> {
        self.int(expr, &0.into(), domain)
    }

    /// The value that `expr` would have if its last operation did not wrap.
    fn unwrapped(&self, expr: &Expr, lane: &Aff, domain: &Conj) -> Option<Int> {
        let int = |part: &Expr| self.int(part, lane, domain);
        Some(match expr {
            Expr::Int(value, _) => (*value).into(),
            Expr::Var(var) => self.variable(*var)?.into(),
            Expr::Unary(UnaryOp::Neg, operand) => int(operand)?.times(-1),
            Expr::Binary(op, left, right) => {
                self.abridged(arithmetic(*op, int(left)?, int(right)?)?)
            }
            Expr::Select(test, a, b) => {
                Int::Select(self.test(test, lane, domain)?, int(a)?.into(), int(b)?.into())
            }
            Expr::Cast(_, operand) | Expr::Splat(_, operand) => int(operand)?,
            Expr::Lane(vector, which) => self.int(vector, &(*which as i64).into(), domain)?,
            Expr::Vector(lanes) => by_lane(lanes.iter().map(int).collect::<Option<_>>()?, lane),
            _ => return None,
        })
    }

    /// An integer that wraps to the value of `expr`. Sums and products commute with wrapping, so it is left to the end.
    pub(crate) fn congruent(&self, expr: &Expr, lane: &Aff, domain: &Conj) -> Option<Int> {
        let ty = self.table.function.type_of(expr).scalar;
        let part = |own: &Expr| self.congruent(own, lane, domain);
        match expr {
            _ if !ty.is_integer() => None,
            Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), a, b)
                if ty != Scalar::Index =>
            {
                arithmetic(*op, part(a)?, part(b)?)
            }
            Expr::Splat(_, operand) => part(operand),
            Expr::Cast(_, operand) => self.int(operand, lane, domain),
            _ => self.int(expr, lane, domain),
        }
    }

    /// From now on, treats `bound` as one unknown if it is a minimum or a maximum of parameters.
    pub(crate) fn abridge(&mut self, bound: &Expr) {
        let value = self.scalar(bound, &Conj::universe());
        self.extremes.extend(value.as_ref().and_then(as_extreme).map(|own| own.0));
    }

    fn abridged(&self, value: Int) -> Int {
        let known = || {
            let (extreme, offset) = as_extreme(&value).filter(|_| !self.extremes.is_empty())?;
            let number = self.extremes.iter().position(|own| *own == extreme)?;
            Some(Aff::from(vars::extreme(number)) + offset)
        };
        known().map_or(value, Int::from)
    }

    fn variable(&self, var: VarId) -> Option<Aff> {
        if let Some((_, value)) = self.iterators.iter().find(|(own, _)| *own == var) {
            return Some(value.clone());
        }
        let is_vector = self.table.function.vars[var].ty.is_vector();
        (!is_vector && !self.changing.contains(&var)).then(|| vars::parameter(var).into())
    }

    /// Whether `ty` holds `value` throughout `domain`.
    fn fits(&self, value: &Int, ty: Scalar, domain: &Conj) -> bool {
        let bits = (8 * ty.bytes() as u32).min(62);
        let (low, high) = match ty {
            Scalar::Index => return true,
            _ if ty.is_unsigned() => (0, (1 << bits) - 1),
            _ => (-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
        };
        let range = Test::All(vec![Int::from(low).at_most(value), value.at_most(&high.into())]);
        range.holds(self.solver, domain).unwrap_or(false)
    }

    /// A variable for a scalar that is not affine, such as `N * M` or an address.
    fn unknown(&self, expr: &Expr) -> Option<Var> {
        let names = |wanted: &dyn Fn(VarId) -> bool| {
            expr.any(&|node| matches!(node, Expr::Var(var) if wanted(*var)))
        };
        let is_iterator = |var| self.iterators.iter().any(|(own, _)| *own == var);
        let is_new_array = |node: &Expr| matches!(node, Expr::Address(place) if self.changing.contains(&place.var));
        let varies = names(&is_iterator) || expr.any(&is_new_array) && !self.iterators.is_empty();
        if names(&|var| self.changing.contains(&var) && !is_iterator(var))
            || varies && !self.approximates
            || !is_harmless(&self.table.function, expr)
            || self.table.function.type_of(expr).is_vector()
        {
            return None;
        }
        let mut unknowns = self.unknowns.borrow_mut();
        let count = unknowns.len() as u32;
        let fresh = if varies { vars::varying(count) } else { vars::fixed(count) };
        let var = *unknowns.entry(expr.clone()).or_insert(fresh);
        // The same text may stand for a value that is fixed in one place and varies in another.
        (vars::is_parameter(var) != varies).then_some(var)
    }

    /// Whether an unknown has been given a variable, which means something only to this reader.
    pub(crate) fn forget_unknowns(&self) -> bool {
        !self.unknowns.take().is_empty()
    }

    /// The value of a `bool` on `domain`.
    pub(crate) fn test(&self, expr: &Expr, lane: &Aff, domain: &Conj) -> Option<Test> {
        use BinaryOp::*;
        let test = |part: &Expr| self.test(part, lane, domain);
        Some(match expr {
            Expr::Int(value, _) => Test::constant(*value != 0),
            Expr::Var(var) => Test::Atom(Constraint::ge(self.variable(*var)?, 1)),
            Expr::Unary(UnaryOp::Not, operand) => test(operand)?.negated(),
            Expr::Splat(_, operand) => test(operand)?,
            Expr::Lane(vector, which) => self.test(vector, &(*which as i64).into(), domain)?,
            Expr::Binary(And, a, b) => Test::All(vec![test(a)?, test(b)?]),
            Expr::Binary(Or, a, b) => Test::Any(vec![test(a)?, test(b)?]),
            Expr::Select(which, a, b) => test(which)?.choose(test(a)?, test(b)?),
            Expr::Vector(lanes) => {
                let lanes = lanes.iter().map(|own| self.int(own, lane, domain));
                Int::from(1).at_most(&by_lane(lanes.collect::<Option<_>>()?, lane))
            }
            Expr::Binary(op, a, b) if op.is_comparison() => {
                let (a, b) = (self.int(a, lane, domain)?, self.int(b, lane, domain)?);
                (a.size() * b.size() <= MAX_SIZE).then_some(())?;
                match op {
                    Le => a.at_most(&b),
                    Ge => b.at_most(&a),
                    Gt => a.at_most(&b).negated(),
                    Lt => b.at_most(&a).negated(),
                    Eq => a.equals(&b),
                    _ => a.equals(&b).negated(),
                }
            }
            _ => return None,
        })
        .filter(|test| test.size() <= MAX_SIZE)
    }

    /// The first and the last bound of a loop, both inclusive, and its step.
    pub(crate) fn bounds(&self, range: &Range, step: &Expr, domain: &Conj) -> [Option<Int>; 2] {
        let inwards = if step.as_int().is_some_and(|step| step < 0) { 1 } else { -1 };
        let excluded = Int::from(if range.inclusive { 0 } else { inwards });
        let last = self.scalar(&range.end, domain).map(|end| end.plus(&excluded));
        [self.scalar(&range.start, domain), last]
    }
}

/// `value` as an [`Extreme`] plus a constant.
fn as_extreme(value: &Int) -> Option<(Extreme, i64)> {
    let is_min = matches!(value, Int::Min(..));
    let (mut operands, mut pending) = (Vec::new(), vec![value]);
    while let Some(part) = pending.pop() {
        match part {
            Int::Min(a, b) if is_min => pending.extend([&**a, &**b]),
            Int::Max(a, b) if !is_min => pending.extend([&**a, &**b]),
            Int::Plain(own)
                if !own.overflowed() && own.vars().into_iter().all(vars::is_parameter) =>
            {
                operands.push(own)
            }
            _ => return None,
        }
    }
    operands
        .sort_by_cached_key(|own| ((*own - own.constant_term()).to_string(), own.constant_term()));
    let offset = operands[0].constant_term();
    (operands.len() > 1)
        .then(|| ((is_min, operands.iter().map(|own| *own - offset).collect()), offset))
}

fn arithmetic(op: BinaryOp, left: Int, right: Int) -> Option<Int> {
    (left.size() * right.size() <= MAX_SIZE).then_some(())?;
    let divisor = right.as_constant().filter(|&divisor| divisor > 0);
    Some(match op {
        BinaryOp::Add => left.plus(&right),
        BinaryOp::Sub => left.plus(&right.times(-1)),
        BinaryOp::Mul => match left.as_constant() {
            Some(factor) => right.times(factor),
            None => left.times(right.as_constant()?),
        },
        BinaryOp::Min => Int::Min(left.into(), right.into()),
        BinaryOp::Max => Int::Max(left.into(), right.into()),
        BinaryOp::FloorDiv => divisor.map(|by| left.rising(&|own| own.floor_div(by).into()))?,
        BinaryOp::CeilDiv => divisor.map(|by| left.rising(&|own| own.ceil_div(by).into()))?,
        BinaryOp::Mod => left.modulo(divisor?),
        _ => return None,
    })
}

/// The entry of `values` that `lane` selects.
pub(crate) fn by_lane(mut values: Vec<Int>, lane: &Aff) -> Int {
    if let Some(only) = lane.as_constant().and_then(|own| values.get(own as usize)) {
        return only.clone();
    }
    let plain: Option<Vec<_>> = values.iter().map(Int::as_plain).collect();
    if let Some([first, second, ..]) = plain.as_deref()
        && let Some(stride) = (*second - *first).as_constant()
        && (0..)
            .zip(plain.iter().flatten())
            .all(|(at, own)| **own == *first + Aff::from(at) * stride)
    {
        return (*first + lane * stride).into();
    }
    let last = values.pop().expect("a vector has lanes");
    values.into_iter().enumerate().rfold(last, |rest, (at, value)| {
        Int::Select(Test::Atom(Constraint::le(lane, at as i64)), value.into(), rest.into())
    })
}
