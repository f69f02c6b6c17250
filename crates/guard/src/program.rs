//! The guard's statements as they are written, and folding shorthands for its expressions.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_ir::{BinaryOp, Expr, Function, Scalar, Stmt, UnaryOp, VarId};

/// Larger than any subscript, and small enough that sums of a few do not overflow.
pub(crate) const FAR: i64 = 1 << 56;

/// A function that grows at its end.
pub(crate) struct Program {
    pub(crate) function: Function,
    named: IndexMap<Expr, VarId>,
}

impl Program {
    /// An empty function with the arguments and variables of `protected`.
    pub(crate) fn beside(protected: &Function) -> Self {
        let function = Function {
            name: format!("{}_guard", protected.name),
            params: protected.params.clone(),
            vars: protected.vars.clone(),
            span: protected.span,
            ..Function::default()
        };
        Self { function, named: IndexMap::new() }
    }

    /// `value`, computed once.
    pub(crate) fn name(&mut self, name: &str, value: Expr) -> Expr {
        if value.depth() == 1 {
            return value;
        }
        let known = self.named.get(&value).copied();
        Expr::Var(known.unwrap_or_else(|| {
            let var = self.variable(name, value.clone());
            self.named.insert(value, var);
            var
        }))
    }

    /// A new variable, which may be assigned.
    pub(crate) fn variable(&mut self, name: &str, value: Expr) -> VarId {
        let var = self.function.new_local(name, self.function.type_of(&value), None);
        self.function.body.push(Stmt::define(var, value, self.function.span));
        var
    }

    pub(crate) fn assignment(&self, var: VarId, value: Expr) -> Stmt {
        Stmt::set(var, value, self.function.span)
    }

    /// `a * b`, or plus or minus [`FAR`] if it is beyond that.
    pub(crate) fn saturated_product(&mut self, a: &Expr, b: &Expr) -> Expr {
        if let (Some(a), Some(b)) = (a.as_int(), b.as_int()) {
            return a.saturating_mul(b).clamp(-FAR, FAR).into();
        }
        if [a, b].iter().any(|factor| factor.as_int() == Some(0)) {
            return 0.into();
        }
        if [a, b].iter().any(|factor| factor.as_int() == Some(1)) {
            return a.clone() * b.clone();
        }
        let real = |factor: &Expr| factor.clone().cast(Scalar::F64);
        let rough = self.name("rough", Expr::binary(BinaryOp::Mul, real(a), real(b)));
        let beyond = |op, limit: i64| {
            Expr::binary(op, rough.clone(), Expr::float(limit as f64, Scalar::F64))
        };
        let low = select(beyond(BinaryOp::Le, -FAR), (-FAR).into(), a.clone() * b.clone());
        self.name("product", select(beyond(BinaryOp::Ge, FAR), FAR.into(), low))
    }
}

pub(crate) fn select(test: Expr, a: Expr, b: Expr) -> Expr {
    match test.as_int() {
        Some(0) => b,
        Some(_) => a,
        None => Expr::select(test, a, b),
    }
}

/// The opposite of a test.
pub fn not(test: Expr) -> Expr {
    match test {
        Expr::Int(value, _) => Expr::bool(value == 0),
        Expr::Unary(UnaryOp::Not, inner) => *inner,
        _ => Expr::unary(UnaryOp::Not, test),
    }
}

/// `a <= b`.
pub(crate) fn at_most(a: Expr, b: Expr) -> Expr {
    match crate::simplified(&(b.clone() - a.clone())).as_int() {
        Some(lead) => Expr::bool(lead >= 0),
        None => Expr::binary(BinaryOp::Le, a, b),
    }
}

pub(crate) fn all(tests: impl IntoIterator<Item = Expr>) -> Expr {
    connect(BinaryOp::And, true, tests)
}

pub(crate) fn any(tests: impl IntoIterator<Item = Expr>) -> Expr {
    connect(BinaryOp::Or, false, tests)
}

fn connect(op: BinaryOp, neutral: bool, tests: impl IntoIterator<Item = Expr>) -> Expr {
    let tests =
        tests.into_iter().filter(|test| *test != Expr::bool(neutral)).unique().collect_vec();
    if tests.contains(&Expr::bool(!neutral)) {
        return Expr::bool(!neutral);
    }
    Expr::chain(op, tests).unwrap_or(Expr::bool(neutral))
}

/// The `min` or `max` of some values, without those that are a constant away from a better one.
pub(crate) fn extreme(op: BinaryOp, values: impl IntoIterator<Item = Expr>) -> Option<Expr> {
    let beats = |a: &Expr, b: &Expr| {
        let (low, high) = if op == BinaryOp::Min { (a, b) } else { (b, a) };
        at_most(low.clone(), high.clone()) == Expr::bool(true)
    };
    let mut best: Vec<Expr> = Vec::new();
    for value in values {
        if !best.iter().any(|known| beats(known, &value)) {
            best.retain(|known| !beats(&value, known));
            best.push(value);
        }
    }
    Expr::chain(op, best)
}
