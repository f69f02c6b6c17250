//! The least and greatest value of an expression over a set of iterations, in terms of the arguments.
//!
//! An affine expression is projected: `i + j` over `0 <= j < i < n` lies in `1..=2*n - 3` when `n >= 2`.
//! Any other is bounded from the bounds of its operands.

use std::collections::HashMap;

use lxopt_ir::{BinaryOp, Expr, MathFn, Scalar, UnaryOp, VarId};
use lxopt_poly::vars;
use lxopt_sets::{Aff, Conj, Constraint, Solver, Var};

use crate::program::{Program, at_most, extreme, select};
use crate::simplified;
use crate::sites::Reader;

/// Bounds that include every value; `None` where there is none.
#[derive(Clone, Default)]
pub(crate) struct Interval {
    pub(crate) least: Option<Expr>,
    pub(crate) most: Option<Expr>,
}

impl Interval {
    fn of(least: impl Into<Expr>, most: impl Into<Expr>) -> Self {
        Self { least: Some(least.into()), most: Some(most.into()) }
    }

    pub(crate) fn ends(&self) -> Option<[Expr; 2]> {
        Some([self.least.clone()?, self.most.clone()?])
    }

    fn map(self, apply: impl Fn(Expr) -> Expr) -> Self {
        Self { least: self.least.map(&apply), most: self.most.map(&apply) }
    }

    fn negated(self) -> Self {
        Self { least: self.most, most: self.least }
            .map(|end| simplified(&Expr::unary(UnaryOp::Neg, end)))
    }

    fn plus(self, other: Self) -> Self {
        let sum = |a: Option<Expr>, b: Option<Expr>| Some(a? + b?);
        Self { least: sum(self.least, other.least), most: sum(self.most, other.most) }
    }

    fn hull(self, other: Self) -> Self {
        Self {
            least: both(BinaryOp::Min, self.least, other.least),
            most: both(BinaryOp::Max, self.most, other.most),
        }
    }
}

fn both(op: BinaryOp, a: Option<Expr>, b: Option<Expr>) -> Option<Expr> {
    extreme(op, [a?, b?])
}

fn either(op: BinaryOp, a: Option<Expr>, b: Option<Expr>) -> Option<Expr> {
    extreme(op, a.into_iter().chain(b))
}

/// Computes intervals, and writes the statements that they need.
pub(crate) struct Bounder<'a> {
    pub(crate) reader: Reader<'a>,
    pub(crate) program: Program,
    projections: HashMap<(Conj, Aff), Interval>,
    conditions: HashMap<Conj, Expr>,
}

impl<'a> Bounder<'a> {
    pub(crate) fn new(reader: Reader<'a>) -> Self {
        let program = Program::beside(reader.function);
        Self { reader, program, projections: HashMap::new(), conditions: HashMap::new() }
    }

    /// A test on the arguments that holds if `piece` has a point.
    pub(crate) fn is_reached(&mut self, piece: &Conj) -> Expr {
        if let Some(known) = self.conditions.get(piece) {
            return known.clone();
        }
        let test = self.reader.symbols.test(&shadow(piece), &no_iterator);
        let test = self.program.name("runs", test);
        self.conditions.insert(piece.clone(), test.clone());
        test
    }

    /// The values of `expr` over `piece`. The bounds mean nothing if that is empty, but are safe to evaluate.
    pub(crate) fn interval(&mut self, expr: &Expr, iterators: &[VarId], piece: &Conj) -> Interval {
        // A product of arguments might overflow, which only the bounds of its factors can show.
        let has_product = expr.any(&|node| {
            matches!(node, Expr::Binary(BinaryOp::Mul, a, b) if a.as_int().or(b.as_int()).is_none())
        });
        let affine = (!has_product)
            .then(|| self.piecewise(expr, iterators, piece))
            .flatten()
            .unwrap_or_default();
        if affine.ends().is_some() {
            return affine;
        }
        let rough = self.by_operands(expr, iterators, piece);
        let mut named = |end: Option<Expr>| end.map(|end| self.program.name("bound", end));
        Interval {
            least: named(affine.least.or(rough.least)),
            most: named(affine.most.or(rough.most)),
        }
    }

    fn piecewise(&mut self, expr: &Expr, iterators: &[VarId], piece: &Conj) -> Option<Interval> {
        let cases =
            self.reader.translate(iterators, |translator| translator.value(expr))?.cases()?;
        if let [(_, aff)] = &cases[..] {
            return Some(self.affine(aff, piece));
        }
        let far = crate::program::FAR;
        let parts = cases.iter().map(|(case, aff)| {
            let part = piece.intersect(case);
            let (is_reached, Interval { least, most }) =
                (self.is_reached(&part), self.affine(aff, &part));
            let or_else = |end: Option<Expr>, none: i64| match is_reached.as_int() {
                Some(0) => Some(none.into()),
                _ => Some(select(is_reached.clone(), end?, none.into())),
            };
            Interval { least: or_else(least, far), most: or_else(most, -far) }
        });
        parts.reduce(Interval::hull)
    }

    fn affine(&mut self, aff: &Aff, piece: &Conj) -> Interval {
        let (offset, linear) = (aff.constant_term(), aff - aff.constant_term());
        let symbols = &self.reader.symbols;
        if linear.vars().into_iter().all(vars::is_parameter) {
            let value = symbols.expr(aff, &no_iterator);
            return Interval::of(value.clone(), value);
        }
        let projected =
            self.projections.entry((piece.clone(), linear.clone())).or_insert_with(|| {
                let value = vars::subscript(0);
                let shadow = shadow(&piece.with(Constraint::equal(value, linear)));
                let sides = shadow.constraints().iter().flat_map(Constraint::sides);
                let sides: Vec<_> = sides.filter(|side| !side.involves_in_floor(value)).collect();
                let ends = |sign: i64| {
                    sides
                        .iter()
                        .filter(move |side| side.coefficient(value).signum() == sign)
                        .filter_map(move |side| {
                            let end = side
                                .replace(value, &0.into())
                                .floor_div(side.coefficient(value).abs())
                                * -sign;
                            (!end.overflowed()).then(|| symbols.expr(&end, &no_iterator))
                        })
                };
                if shadow.plain_is_empty() {
                    return Interval::of(0, 0);
                }
                Interval {
                    least: extreme(BinaryOp::Max, ends(1)),
                    most: extreme(BinaryOp::Min, ends(-1)),
                }
            });
        projected.clone().map(|end| end + offset)
    }

    fn by_operands(&mut self, expr: &Expr, iterators: &[VarId], piece: &Conj) -> Interval {
        let mut of = |operand: &Expr| self.interval(operand, iterators, piece);
        match expr {
            Expr::Unary(UnaryOp::Neg, a) => of(a).negated(),
            Expr::Math(MathFn::Abs, a) => {
                let a = of(&a[0]);
                Interval { least: Some(0.into()), most: a.clone().hull(a.negated()).most }
            }
            Expr::Binary(op, a, b) => {
                let (a, b) = (of(a), of(b));
                self.binary(*op, a, b).unwrap_or_default()
            }
            Expr::Select(test, a, b) => {
                let [a, b] = [(a, true), (b, false)].map(|(arm, wanted)| {
                    let implied = self
                        .reader
                        .translate(iterators, |translator| translator.implied_by(test, wanted));
                    self.interval(arm, iterators, &piece.intersect(&implied))
                });
                a.hull(b)
            }
            Expr::Cast(_, value) => self.fixed_width(value),
            Expr::Var(var) => match self.reader.definitions.get(var).copied() {
                Some(value) => self.interval(value, iterators, piece),
                None => Interval::default(),
            },
            _ => Interval::default(),
        }
    }

    fn binary(&mut self, op: BinaryOp, a: Interval, b: Interval) -> Option<Interval> {
        use BinaryOp::{Max, Min};
        let is_natural =
            |interval: &Interval| interval.least.as_ref().and_then(Expr::as_int) >= Some(0);
        Some(match op {
            BinaryOp::Add => a.plus(b),
            BinaryOp::Sub => a.plus(b.negated()),
            Min => {
                Interval { least: both(Min, a.least, b.least), most: either(Min, a.most, b.most) }
            }
            Max => {
                Interval { least: either(Max, a.least, b.least), most: both(Max, a.most, b.most) }
            }
            BinaryOp::Mul => {
                let corners = itertools::iproduct!(a.ends()?, b.ends()?);
                let products: Vec<_> =
                    corners.map(|(a, b)| self.program.saturated_product(&a, &b)).collect();
                Interval::of(extreme(Min, products.clone())?, extreme(Max, products)?)
            }
            BinaryOp::Mod => Interval::of(0, b.clone().hull(b.negated()).most? - 1),
            BinaryOp::BitAnd if is_natural(&b) => Interval::of(0, b.most?),
            BinaryOp::FloorDiv | BinaryOp::CeilDiv => {
                let ([least, most], divisors) = (a.ends()?, b.ends()?);
                let is_positive = at_most(1.into(), divisors[0].clone());
                let quotients = |end: &Expr| {
                    divisors.clone().map(|by| {
                        Expr::binary(
                            op,
                            end.clone(),
                            extreme(Max, [by, 1.into()]).unwrap_or(1.into()),
                        )
                    })
                };
                let [below, above] = a.clone().hull(a.negated()).ends()?;
                Interval::of(
                    select(is_positive.clone(), extreme(Min, quotients(&least))?, below),
                    select(is_positive, extreme(Max, quotients(&most))?, above),
                )
            }
            _ => return None,
        })
    }

    /// What the type of a value, or a mask or remainder by a constant, says of it.
    fn fixed_width(&self, value: &Expr) -> Interval {
        let scalar = self.reader.function.type_of(value).scalar;
        let values = 1 << (8 * scalar.bytes().min(2));
        match value {
            _ if scalar.is_float() => Interval::default(),
            _ if scalar == Scalar::Bool => Interval::of(0, 1),
            _ if scalar.bytes() <= 2 && scalar.is_unsigned() => Interval::of(0, values - 1),
            _ if scalar.bytes() <= 2 => Interval::of(-values / 2, values / 2 - 1),
            Expr::Binary(op, _, by) => match (op, by.as_int()) {
                (BinaryOp::BitAnd, Some(mask @ 0..=0xffff_ffff)) => Interval::of(0, mask),
                (BinaryOp::Rem, Some(by @ 1..=0xffff_ffff)) => {
                    Interval::of(if scalar.is_unsigned() { 0 } else { 1 - by }, by - 1)
                }
                _ => Interval::default(),
            },
            _ => Interval::default(),
        }
    }
}

/// Constraints on everything but the iterators that hold at every point of `conj`.
fn shadow(conj: &Conj) -> Conj {
    let is_iterator = |var: &Var| vars::depth_of(*var).is_some();
    let iterators: Vec<_> = conj.vars().into_iter().filter(is_iterator).collect();
    let solver = Solver::default();
    let shadow = solver.shadow(conj, &iterators).unwrap_or_else(|_| Conj::universe());
    solver.simplify(&shadow).unwrap_or(shadow)
}

fn no_iterator(_: Var) -> Expr {
    unreachable!("the iterators have been eliminated")
}
