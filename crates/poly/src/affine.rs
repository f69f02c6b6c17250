//! From expressions to quasi-affine functions and sets.
//!
//! `min` and `max` stay a tree for as long as they can, so that `i <= min(a, b) + 1` is one conjunction.

use itertools::Itertools;
use lxopt_ir::{BinaryOp, Expr, Function, Loop, Scalar, Type, UnaryOp, VarId};
use lxopt_sets::{Aff, Conj, Constraint, Set, Var};

use crate::{Symbols, vars};

/// Beyond this many pieces an expression counts as not affine.
const MOST_PIECES: usize = 32;
/// A `min` or `max` of n values may have 2ⁿ⁻¹ cases, so no more than these are listed.
const MOST_CASES: usize = 128;
/// Beyond this size a constant would soon overflow the bounds derived from it, so it counts as a parameter.
const LARGEST_CONSTANT: i64 = 1 << 40;

/// A function that is quasi-affine on each of a few pieces.
#[derive(Clone, Debug)]
pub enum Piecewise {
    /// One piece.
    Aff(Aff),
    /// The lesser of two.
    Min(Box<[Piecewise; 2]>),
    /// The greater of two.
    Max(Box<[Piecewise; 2]>),
    /// Disjoint pieces that cover all points.
    Cases(Vec<(Conj, Aff)>),
}

impl Piecewise {
    /// The function on each of some disjoint pieces that cover all points, unless there are too many.
    pub fn cases(&self) -> Option<Vec<(Conj, Aff)>> {
        let (pair, sign) = match self {
            Self::Aff(aff) => return Some(vec![(Conj::universe(), aff.clone())]),
            Self::Cases(cases) => return Some(cases.clone()),
            Self::Min(pair) => (pair, 1),
            Self::Max(pair) => (pair, -1),
        };
        let (firsts, seconds, mut cases) = (pair[0].cases()?, pair[1].cases()?, Vec::new());
        if 2 * firsts.len() * seconds.len() > MOST_CASES {
            return None;
        }
        for ((first_piece, first), (second_piece, second)) in itertools::iproduct!(firsts, seconds)
        {
            let (both, lead) = (first_piece.intersect(&second_piece), (&second - &first) * sign);
            cases.extend([
                (both.with(Constraint::ge(&lead, 0)), first),
                (both.with(Constraint::lt(lead, 0)), second),
            ]);
        }
        cases.retain(|case| !case.0.plain_is_empty());
        Some(cases)
    }

    /// The function, if it has one piece.
    pub fn into_aff(self) -> Option<Aff> {
        match self {
            Self::Aff(aff) => Some(aff),
            Self::Cases(cases) => cases.into_iter().exactly_one().ok().map(|case| case.1),
            Self::Min(ref pair) | Self::Max(ref pair) => {
                let (first, second) = (pair[0].clone().into_aff()?, pair[1].clone().into_aff()?);
                let is_first_less = (&first - &second).as_constant()? < 0;
                Some(if is_first_less == matches!(self, Self::Min(_)) { first } else { second })
            }
        }
    }

    fn leaves(&self) -> Vec<&Aff> {
        match self {
            Self::Aff(aff) => vec![aff],
            Self::Min(pair) | Self::Max(pair) => pair.iter().flat_map(Self::leaves).collect(),
            Self::Cases(cases) => cases.iter().map(|case| &case.1).collect(),
        }
    }

    /// Applies a function that never descends or, if `reverses`, never ascends.
    fn map(&self, reverses: bool, apply: &impl Fn(&Aff) -> Aff) -> Self {
        match self {
            Self::Aff(aff) => Self::Aff(apply(aff)),
            Self::Min(pair) | Self::Max(pair) => {
                self.of_pair(reverses, [pair[0].map(reverses, apply), pair[1].map(reverses, apply)])
            }
            Self::Cases(cases) => {
                Self::Cases(cases.iter().map(|(piece, aff)| (piece.clone(), apply(aff))).collect())
            }
        }
    }

    /// The same extreme of another pair or, if `reverses`, the other extreme.
    fn of_pair(&self, reverses: bool, pair: [Self; 2]) -> Self {
        if matches!(self, Self::Min(_)) != reverses {
            Self::Min(pair.into())
        } else {
            Self::Max(pair.into())
        }
    }

    fn cases_within(&self, piece: &Conj) -> Option<Vec<(Conj, Aff)>> {
        let cases = self.cases()?.into_iter().map(|(own, aff)| (piece.intersect(&own), aff));
        Some(cases.filter(|case| !case.0.plain_is_empty()).collect())
    }

    fn scaled(&self, factor: i64) -> Self {
        self.map(factor < 0, &|aff| aff * factor)
    }

    /// The sum, unless it has too many pieces.
    fn plus(&self, other: &Self) -> Option<Self> {
        let shifted = |left: &Aff| other.map(false, &|right| left + right);
        match self {
            _ if self.leaves().len() * other.leaves().len() > MOST_PIECES => None,
            Self::Aff(aff) => Some(shifted(aff)),
            Self::Min(pair) | Self::Max(pair) => {
                Some(self.of_pair(false, [pair[0].plus(other)?, pair[1].plus(other)?]))
            }
            Self::Cases(cases) => {
                let sums = cases.iter().map(|(piece, aff)| shifted(aff).cases_within(piece));
                Some(Self::Cases(sums.collect::<Option<Vec<_>>>()?.concat()))
            }
        }
    }

    fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.scaled(-1))
    }

    fn checked(self) -> Option<Self> {
        let is_small = |value: i64| value.unsigned_abs() <= LARGEST_CONSTANT as u64;
        let fits = |aff: &&Aff| {
            !aff.overflowed()
                && is_small(aff.constant_term())
                && aff.terms().iter().all(|term| is_small(term.1))
        };
        let leaves = self.leaves();
        (leaves.len() <= MOST_PIECES && leaves.iter().all(fits)).then_some(self)
    }

    /// Where it is at least `bound`.
    fn at_least(&self, bound: i64) -> Option<Split> {
        match self {
            Self::Min(pair) => pair[0].at_least(bound)?.and(&pair[1].at_least(bound)?),
            Self::Max(pair) => Some(
                pair[0]
                    .at_least(bound)?
                    .negated()
                    .and(&pair[1].at_least(bound)?.negated())?
                    .negated(),
            ),
            _ => Split::of_cases(self.cases()?, |aff| Constraint::ge(aff, bound).multiplied_out()),
        }
    }
}

/// Where a test is true and where it is false, each in disjoint pieces.
#[derive(Clone)]
struct Split {
    yes: Set,
    no: Set,
}

impl Split {
    fn of_cases(cases: Vec<(Conj, Aff)>, test: impl Fn(&Aff) -> Constraint) -> Option<Self> {
        let yes = cases.iter().map(|(piece, aff)| piece.with(test(aff)));
        let no = cases.iter().flat_map(|(piece, aff)| {
            failures(&test(aff)).into_iter().map(|failure| piece.with(failure))
        });
        Self::new(yes.collect(), no.collect())
    }

    fn new(yes: Set, no: Set) -> Option<Self> {
        let pruned = |set: Set| {
            set.into_pieces().into_iter().filter(|piece| !piece.plain_is_empty()).collect::<Set>()
        };
        let (yes, no) = (pruned(yes), pruned(no));
        (yes.pieces().len().max(no.pieces().len()) <= MOST_PIECES).then_some(Self { yes, no })
    }

    fn negated(self) -> Self {
        Self { yes: self.no, no: self.yes }
    }

    fn and(&self, other: &Self) -> Option<Self> {
        Self::new(self.yes.intersect(&other.yes), self.no.union(&self.yes.intersect(&other.no)))
    }
}

/// The ways in which `constraint` fails, without those that ask a remainder to be negative or too large.
fn failures(constraint: &Constraint) -> Vec<Constraint> {
    let is_possible = |failure: &Constraint| {
        failure.clone().multiplied_out().truth() != Some(false) && !is_impossible_remainder(failure)
    };
    constraint.negated().into_iter().filter(is_possible).collect()
}

fn is_impossible_remainder(constraint: &Constraint) -> bool {
    let Some((lxopt_sets::Atom::Floor(floor), factor)) = constraint.expr().terms().last() else {
        return false;
    };
    let remainder = floor.numerator.modulo(floor.denominator);
    let greatest = if *factor > 0 {
        constraint.expr() + remainder
    } else {
        constraint.expr() - remainder + (floor.denominator - 1)
    };
    greatest.as_constant().is_some_and(|greatest| greatest < 0)
}

/// Reads expressions at one place in a nest.
pub struct Translator<'a> {
    /// The function that they belong to.
    pub function: &'a Function,
    /// The parameters so far; new ones are added.
    pub symbols: &'a mut Symbols,
    /// The iterators of the loops around that place, outermost first.
    pub iterators: &'a [VarId],
    /// Whether another scalar may have more than one value in the nest.
    pub varies: &'a dyn Fn(VarId) -> bool,
}

impl Translator<'_> {
    /// An `index` expression, if it is piecewise quasi-affine in the iterators and in what is invariant.
    pub fn value(&mut self, expr: &Expr) -> Option<Piecewise> {
        let structured = self.structured(expr).and_then(Piecewise::checked);
        structured.or_else(|| {
            self.is_invariant(expr).then(|| Piecewise::Aff(self.symbols.intern(expr).into()))
        })
    }

    /// An `index` expression, if it is quasi-affine.
    pub fn aff(&mut self, expr: &Expr) -> Option<Aff> {
        self.value(expr)?.into_aff()
    }

    /// Where a test has the value `wanted`, in disjoint pieces, if the test is affine.
    pub fn condition(&mut self, test: &Expr, wanted: bool) -> Option<Set> {
        self.split(test).map(|split| if wanted { split.yes } else { split.no })
    }

    /// Constraints that hold wherever a test of any kind has the value `wanted`.
    pub fn implied_by(&mut self, test: &Expr, wanted: bool) -> Conj {
        match test {
            Expr::Unary(UnaryOp::Not, inner) => self.implied_by(inner, !wanted),
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right)
                if (*op == BinaryOp::And) == wanted =>
            {
                self.implied_by(left, wanted).intersect(&self.implied_by(right, wanted))
            }
            _ => match self.condition(test, wanted).map(Set::into_pieces).as_deref() {
                Some([]) => Conj::empty(),
                Some([only]) => only.clone(),
                _ => Conj::universe(),
            },
        }
    }

    /// The values that `iterator` takes in a loop, in disjoint pieces, if its bounds are affine and its step constant.
    pub fn iterations(&mut self, counted: &Loop, iterator: Var) -> Option<Set> {
        let step =
            counted.step.as_int().filter(|step| step.unsigned_abs() <= LARGEST_CONSTANT as u64)?;
        let here = Piecewise::Aff(iterator.into());
        let done = here.minus(&self.value(&counted.range.start)?)?.scaled(step.signum());
        let left = self.value(&counted.range.end)?.minus(&here)?.scaled(step.signum());
        let within =
            done.at_least(0)?.and(&left.at_least(i64::from(!counted.range.inclusive))?)?.yes;
        let on_step = |aff: &Aff| Constraint::divisible(aff * step.signum(), step.abs());
        let starts = done.leaves();
        let is_congruent = |other: &&Aff| {
            Constraint::divisible(*other - starts[0], step.abs()).truth() == Some(true)
        };
        let lattice = if starts.iter().all(is_congruent) {
            Conj::universe().with(on_step(starts[0])).into()
        } else {
            Split::of_cases(done.cases()?, on_step)?.yes
        };
        Some(Split::new(within.intersect(&lattice), Set::empty())?.yes)
    }

    /// Constraints that hold on `iterator` in a loop of any kind.
    pub fn known_bounds(&mut self, counted: &Loop, iterator: Var) -> Conj {
        if let Some([only]) = self.iterations(counted, iterator).map(Set::into_pieces).as_deref() {
            return only.clone();
        }
        let sign = if counted.descends() { -1 } else { 1 };
        let (tightest_start, tightest_end) =
            if sign > 0 { (BinaryOp::Max, BinaryOp::Min) } else { (BinaryOp::Min, BinaryOp::Max) };
        let mut bounds = Conj::universe();
        for start in counted.range.start.unchain(tightest_start) {
            bounds.extend(
                self.aff(start)
                    .map(|start| Constraint::ge((Aff::from(iterator) - start) * sign, 0)),
            );
        }
        for end in counted.range.end.unchain(tightest_end) {
            let least = i64::from(!counted.range.inclusive);
            bounds.extend(
                self.aff(end).map(|end| Constraint::ge((end - Aff::from(iterator)) * sign, least)),
            );
        }
        bounds
    }

    /// Whether `expr` has one value throughout the nest, and is safe to evaluate anywhere in it.
    pub fn is_invariant(&self, expr: &Expr) -> bool {
        !expr.any(&|node| match node {
            Expr::Var(var) => self.iterators.contains(var) || (self.varies)(*var),
            Expr::Binary(op, _, right)
                if op.is_division() || matches!(op, BinaryOp::Shl | BinaryOp::Shr) =>
            {
                right.as_int().is_none()
            }
            Expr::Cast(_, operand) => self.function.type_of(operand).scalar.is_float(),
            Expr::Load(_) | Expr::Address(_) | Expr::Call(..) => true,
            _ => false,
        })
    }

    fn structured(&mut self, expr: &Expr) -> Option<Piecewise> {
        match expr {
            Expr::Int(value, Scalar::Index) => Some(Piecewise::Aff((*value).into())),
            Expr::Var(var) => Some(Piecewise::Aff(
                vars::iterator(self.iterators.iter().rposition(|own| own == var)?).into(),
            )),
            Expr::Unary(UnaryOp::Neg, operand) => Some(self.value(operand)?.scaled(-1)),
            Expr::Cast(_, operand) if self.function.type_of(operand) == Type::INDEX => {
                self.value(operand)
            }
            Expr::Math(lxopt_ir::MathFn::Abs, operand) => {
                let value = self.value(&operand[0])?;
                Some(Piecewise::Max(Box::new([value.scaled(-1), value])))
            }
            Expr::Binary(op, left, right) => binary(*op, self.value(left)?, self.value(right)?),
            Expr::Select(test, a, b) => {
                let (split, a, b) = (self.split(test)?, self.value(a)?, self.value(b)?);
                let first = split.yes.pieces().iter().map(|piece| a.cases_within(piece));
                let second = split.no.pieces().iter().map(|piece| b.cases_within(piece));
                Some(Piecewise::Cases(first.chain(second).collect::<Option<Vec<_>>>()?.concat()))
            }
            _ => None,
        }
    }

    fn split(&mut self, test: &Expr) -> Option<Split> {
        match test {
            Expr::Int(0, _) => Split::new(Set::empty(), Set::universe()),
            Expr::Int(..) => Split::new(Set::universe(), Set::empty()),
            Expr::Unary(UnaryOp::Not, inner) => Some(self.split(inner)?.negated()),
            Expr::Binary(BinaryOp::And, left, right) => self.split(left)?.and(&self.split(right)?),
            Expr::Binary(BinaryOp::Or, left, right) => {
                Some(self.split(left)?.negated().and(&self.split(right)?.negated())?.negated())
            }
            Expr::Binary(op, left, right) if self.function.type_of(right) == Type::INDEX => {
                let lead = self.value(left)?.minus(&self.value(right)?)?;
                match op {
                    BinaryOp::Ge => lead.at_least(0),
                    BinaryOp::Gt => lead.at_least(1),
                    BinaryOp::Le => Some(lead.at_least(1)?.negated()),
                    BinaryOp::Lt => Some(lead.at_least(0)?.negated()),
                    _ => {
                        let equal =
                            Split::of_cases(lead.cases()?, |aff| Constraint::zero(aff.clone()))?;
                        Some(if *op == BinaryOp::Eq { equal } else { equal.negated() })
                    }
                }
            }
            _ => None,
        }
    }
}

fn binary(op: BinaryOp, left: Piecewise, right: Piecewise) -> Option<Piecewise> {
    let constant = |value: &Piecewise| value.clone().into_aff()?.as_constant();
    let positive = constant(&right).filter(|&divisor| divisor > 0);
    let power = constant(&right).filter(|shift| (0..32).contains(shift)).map(|shift| 1 << shift);
    let remainder = |divisor: i64| match &left {
        Piecewise::Aff(aff) => Some(Piecewise::Aff(aff.modulo(divisor))),
        _ => Some(Piecewise::Cases(
            left.cases()?.into_iter().map(|(piece, aff)| (piece, aff.modulo(divisor))).collect(),
        )),
    };
    match op {
        BinaryOp::Add => left.plus(&right),
        BinaryOp::Sub => left.minus(&right),
        BinaryOp::Mul => constant(&left)
            .map(|factor| right.scaled(factor))
            .or_else(|| Some(left.scaled(constant(&right)?))),
        BinaryOp::Shl => Some(left.scaled(power?)),
        BinaryOp::FloorDiv | BinaryOp::Shr => {
            let divisor = if op == BinaryOp::Shr { power? } else { positive? };
            Some(left.map(false, &|aff| aff.floor_div(divisor)))
        }
        BinaryOp::CeilDiv => positive.map(|divisor| left.map(false, &|aff| aff.ceil_div(divisor))),
        BinaryOp::Mod => positive.and_then(remainder),
        BinaryOp::BitAnd => positive
            .map(|mask| mask + 1)
            .filter(|divisor| divisor.count_ones() == 1)
            .and_then(remainder),
        BinaryOp::Min => Some(Piecewise::Min(Box::new([left, right]))),
        BinaryOp::Max => Some(Piecewise::Max(Box::new([left, right]))),
        _ => None,
    }
}
