//! Statements as sets of instances: what each writes, the term that it computes, and when it runs.

use std::collections::HashMap;

use lxopt_ir::{BinaryOp, MathFn, Scalar, Span, UnaryOp, VarId};
use lxopt_sets::{Aff, Conj, Constraint, Var};

use crate::piecewise::Int;
use crate::vars;

/// A run of statements.
#[derive(Default)]
pub(crate) struct Model {
    pub sites: Vec<Site>,
    /// Every access that is made, whether or not its value is used.
    pub touches: Vec<Touch>,
    pub locals: HashMap<u32, Local>,
    pub signals: Vec<Signal>,
    /// A statement whose arithmetic may fail.
    pub trap: Option<Span>,
    pub has_vectors: bool,
    /// Whether it has instances that may not run.
    pub is_inexact: bool,
}

/// Where and when something happens.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Moment {
    /// The counters of the loops around it, which increase with time.
    pub loops: Vec<Var>,
    /// Its position in the text.
    pub order: u32,
    pub domain: Conj,
    pub span: Span,
}

/// One piece of an assignment, in which a vector's lanes are instances that run at the same moment.
pub(crate) struct Site {
    pub moment: Moment,
    /// The counters, and then the lane if it has one.
    pub vars: Vec<Var>,
    /// One for each of `vars`.
    pub iterators: Vec<Counter>,
    pub target: Cell,
    /// Under a test on data, this chooses between the new value and the old.
    pub value: Term,
    /// How many tests on data are around it.
    pub guards: usize,
    /// The statement that it claims to be, with the values of that one's iterators.
    pub hint: Option<(i64, Vec<Aff>)>,
}

/// An iterator, whose value is `start + step * counter`.
#[derive(Clone, Debug)]
pub(crate) struct Counter {
    pub name: String,
    pub var: Var,
    pub start: Aff,
    pub step: i64,
}

/// An array or a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    /// Declared outside the model, so it is an input and a result.
    Outer(VarId),
    /// Declared by the node of this number.
    Local(u32),
}

pub(crate) struct Local {
    pub scalar: Scalar,
    pub is_zeroed: bool,
}

/// The first subscripts of a local are the counters around its declaration, and the last of a vector is the lane.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cell {
    pub place: Place,
    pub subscripts: Vec<Term>,
}

/// A value. Operators are not interpreted, so equal terms have equal bits.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Term {
    Int(Aff),
    Bits(u64, Scalar),
    Read(Cell),
    Apply(Operator, Vec<Term>),
}

/// An operator with the type of its operands; for a cast, that of its result.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Operator {
    Unary(UnaryOp, Scalar),
    Binary(BinaryOp, Scalar),
    Math(MathFn, Scalar),
    Cast(Scalar),
    Call(String),
    Select,
}

/// An access to memory.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Touch {
    pub moment: Moment,
    pub var: VarId,
    pub place: Place,
    /// As those of a [`Cell`]; `None` for one that is not affine.
    pub subscripts: Vec<Option<Aff>>,
    /// The least and greatest valid values of the last subscripts, where they are known.
    pub limits: Vec<Option<[Int; 2]>>,
    pub is_write: bool,
    /// False if it depends on data whether it happens.
    pub is_certain: bool,
    /// The value for which its iteration has waited before it.
    pub awaited: Option<Aff>,
}

/// A `post` or a `wait`.
pub(crate) struct Signal {
    pub touch: Touch,
    pub value: Aff,
}

impl Counter {
    pub(crate) fn value(&self) -> Aff {
        &self.start + Aff::from(self.var) * self.step
    }
}

impl Site {
    pub(crate) fn lane(&self) -> Option<Var> {
        self.vars.get(self.moment.loops.len()).copied()
    }

    /// The counters at which the iterators have these values, if any do.
    pub(crate) fn counters_at(&self, values: &[Aff]) -> Vec<Aff> {
        let mut point = Vec::new();
        for (counter, value) in self.iterators.iter().zip(values) {
            let start = counter.start.substitute(&vars::binding(&self.vars[..point.len()], &point));
            point.push(((value - start) * counter.step.signum()).floor_div(counter.step.abs()));
        }
        point
    }

    /// The iterator of the loop that is called like `other`, but for a number at its end.
    pub(crate) fn namesake(&self, other: &Counter) -> Option<&Counter> {
        let stem = |name: &'_ str| name.split('_').next().map(str::to_owned);
        let exact = self.iterators.iter().find(|own| own.name == other.name);
        exact.or_else(|| self.iterators.iter().rfind(|own| stem(&own.name) == stem(&other.name)))
    }

    /// The values that its hint gives to the iterators of `source`.
    pub(crate) fn hinted(&self, source: &Site) -> Option<&[Aff]> {
        let ((claimed, values), (statement, _)) = (self.hint.as_ref()?, source.hint.as_ref()?);
        let outer = values.len().checked_sub(source.moment.loops.len())?;
        (claimed == statement).then(|| &values[outer..])
    }

    /// What it writes, and then all that it reads.
    pub(crate) fn cells(&self) -> Vec<&Cell> {
        fn reads<'a>(terms: &'a [Term], found: &mut Vec<&'a Cell>) {
            for term in terms {
                match term {
                    Term::Read(cell) => {
                        found.push(cell);
                        reads(&cell.subscripts, found);
                    }
                    Term::Apply(_, operands) => reads(operands, found),
                    Term::Int(_) | Term::Bits(..) => {}
                }
            }
        }
        let mut found = vec![&self.target];
        reads(&self.target.subscripts, &mut found);
        reads(std::slice::from_ref(&self.value), &mut found);
        found
    }
}

impl Term {
    pub(crate) fn zero(scalar: Scalar) -> Self {
        if scalar.is_float() { Self::Bits(0, scalar) } else { Self::Int(0.into()) }
    }
}

impl Cell {
    /// Its subscripts; `None` for one that is not affine.
    pub(crate) fn affine(&self) -> Vec<Option<Aff>> {
        let plain = |term: &Term| if let Term::Int(own) = term { Some(own.clone()) } else { None };
        self.subscripts.iter().map(plain).collect()
    }
}

impl Moment {
    /// How many loops are around both.
    pub(crate) fn shared_loops(&self, other: &Moment) -> usize {
        self.loops.iter().zip(&other.loops).take_while(|(a, b)| a == b).count()
    }

    /// Its counters in the `nth` further instance of a query.
    pub(crate) fn counters(&self, nth: u32) -> Vec<Aff> {
        self.loops.iter().map(|&var| vars::primed(var, nth).into()).collect()
    }

    /// The disjoint ways in which its instance `own` runs before the instance `theirs` of `other`, outermost first.
    pub(crate) fn before(&self, own: &[Aff], other: &Moment, theirs: &[Aff]) -> Vec<Conj> {
        let (mut ways, mut tied) = (Vec::new(), Conj::universe());
        for (a, b) in own.iter().zip(theirs).take(self.shared_loops(other)) {
            ways.push(tied.with(Constraint::lt(a, b)));
            tied.add(Constraint::equal(a, b));
        }
        ways.extend((self.order < other.order).then_some(tied));
        ways
    }
}

/// Where `first` and the next instance's `second` may be the same subscripts.
pub(crate) fn coinciding(first: &[Option<Aff>], second: &[Option<Aff>]) -> Conj {
    let pairs = first.iter().zip(second).filter_map(|(a, b)| a.as_ref().zip(b.as_ref()));
    pairs.map(|(a, b)| Constraint::equal(a, b.substitute(&vars::priming(1)))).collect()
}
