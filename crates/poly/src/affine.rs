//! From expressions to quasi-affine functions and sets.

use lxopt_ir::{BinaryOp, Expr, Function, Loop, Scalar, Type, UnaryOp, VarId};
use lxopt_sets::{Aff, Conj, Constraint, Set, Var};

use crate::piecewise::{LARGEST_CONSTANT, Piecewise, Split};
use crate::{Symbols, vars};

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
            Expr::Binary(..) => node.has_doubtful_divisor(),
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
