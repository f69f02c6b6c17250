//! Chooses the scalar arguments: those given, and others that satisfy the function's `assume`s.

use indexmap::IndexMap;
use lxopt_ir::{BinaryOp, Expr, Function, Scalar, StmtKind, VarId};

use super::{ArgumentError, Inputs, reach};
use crate::Value;

/// The value of each scalar argument.
pub(super) type Scalars = IndexMap<VarId, Value>;

/// How far from its first value an argument is searched for, one value at a time.
const NEIGHBOURS: i64 = 300;
/// How many arguments may be changed in all.
const REPAIRS: usize = 100;

pub(super) fn integer(expr: &Expr, scalars: &Scalars) -> Option<i64> {
    Some(Value::of(expr, &|var| scalars.get(&var).copied())?.bits as i64)
}

pub(super) fn choose(function: &Function, inputs: &Inputs) -> Result<Scalars, ArgumentError> {
    let mut rng = fastrand::Rng::with_seed(inputs.seed);
    let (mut scalars, mut free) = (Scalars::new(), Vec::new());
    for param in function.params.iter().filter(|param| param.shape.is_none()) {
        let (name, scalar) = (function.name_of(param.var), function.vars[param.var].ty.scalar);
        let unfit = |value: String| Err(ArgumentError::Range { name: name.into(), value });
        let value = match (inputs.params.get(name), inputs.reals.get(name)) {
            (Some(&value), _) if scalar.is_float() || fits(value, scalar) => {
                Value::int(value, scalar)
            }
            (Some(value), _) => return unfit(value.to_string()),
            (_, Some(&value)) if scalar.is_float() => Value::float(value, scalar),
            (_, Some(value)) => return unfit(format!("{value:?}")),
            (None, None) => {
                free.push(param.var);
                match scalar {
                    Scalar::F32 | Scalar::F64 => Value::float(0.5 + rng.f64(), scalar),
                    Scalar::Bool => Value::int(inputs.seed.is_multiple_of(2).into(), scalar),
                    _ => Value::int(inputs.size + rng.i64(0..=inputs.spread), scalar),
                }
            }
        };
        scalars.insert(param.var, value);
    }
    let tests = assumptions(function, &scalars);
    satisfy(function, &tests, &free, &mut scalars, &mut rng)?;
    if reach::widen_strides(function, &free, &mut scalars) {
        satisfy(function, &tests, &free, &mut scalars, &mut rng)?;
    }
    Ok(scalars)
}

fn fits(value: i64, scalar: Scalar) -> bool {
    scalar.widen(scalar.wrap(value)) == value.into()
}

/// The conjuncts of the outermost `assume`s that speak of constant arguments alone.
fn assumptions<'a>(function: &'a Function, scalars: &Scalars) -> Vec<&'a Expr> {
    let assigned = function.assigned();
    let is_unknown = |node: &Expr| {
        matches!(node, Expr::Threads | Expr::Call(..))
            || node.named_var().is_some_and(|var| !scalars.contains_key(&var) || assigned[var])
    };
    let tests = function.body.iter().filter_map(|stmt| match &stmt.kind {
        StmtKind::Assume(test) => Some(test.unchain(BinaryOp::And)),
        _ => None,
    });
    tests.flatten().filter(|test| !test.any(&is_unknown)).collect()
}

/// A local search: mends one broken test at a time, by the change that leaves the fewest broken.
fn satisfy(
    function: &Function,
    tests: &[&Expr],
    free: &[VarId],
    scalars: &mut Scalars,
    rng: &mut fastrand::Rng,
) -> Result<(), ArgumentError> {
    let holds = |test: &Expr, scalars: &Scalars| integer(test, scalars) == Some(1);
    let mut tried = Vec::new();
    for _ in 0..REPAIRS {
        let Some(&broken) = tests.iter().find(|test| !holds(test, scalars)) else { return Ok(()) };
        let movable: Vec<_> = free.iter().copied().filter(|&var| broken.mentions(var)).collect();
        let Some(var) = rng.choice(movable) else {
            return Err(ArgumentError::BrokenAssumption(function.show(broken)));
        };
        let current = scalars[&var];
        tried.push((var, current));
        let best = candidates(current, tests, scalars).into_iter().min_by_key(|&value| {
            scalars[&var] = value;
            let failures = tests.iter().filter(|test| !holds(test, scalars)).count();
            (!holds(broken, scalars), failures + usize::from(tried.contains(&(var, value))))
        });
        scalars[&var] = best.unwrap_or(current);
    }
    match tests.iter().find(|test| !holds(test, scalars)) {
        Some(broken) => Err(ArgumentError::Assumption(function.show(broken))),
        None => Ok(()),
    }
}

/// Values to try, the best first: neighbours that are not negative, then those near a term of a test.
fn candidates(current: Value, tests: &[&Expr], scalars: &Scalars) -> Vec<Value> {
    let start = current.to_f64() as i64;
    let neighbours =
        (1..=NEIGHBOURS).flat_map(|step| [start.saturating_add(step), start.saturating_sub(step)]);
    let mut terms = Vec::new();
    for test in tests {
        test.walk(&mut |node| terms.extend(Value::of(node, &|var| scalars.get(&var).copied())));
    }
    if current.scalar.is_float() {
        let near = |x: f64| [x + 0.25, x - 0.25, x * 0.5, x * 2.0, x];
        let values = terms.iter().flat_map(|term| near(term.to_f64()));
        return values.map(|value| Value::float(value, current.scalar)).collect();
    }
    let near = |x: i64| [x, x.saturating_add(1), x.saturating_sub(1)];
    (neighbours.filter(|&value| value >= 0))
        .chain(terms.iter().flat_map(|term| near(term.to_f64() as i64)))
        .filter(|&value| fits(value, current.scalar))
        .map(|value| Value::int(value, current.scalar))
        .collect()
}
