//! A closed form multiplies before it divides or subtracts, so it may overflow where its counter would not.
//!
//! The magnitude of each new product is bounded by a polynomial in the magnitudes of the arguments, which a test on
//! entry evaluates in floating point. For `(i*i + i) floordiv 2` with `i` in `0..N`, that is `|N|² + |N|`.

use std::collections::{BTreeMap, HashMap, HashSet};

use lxopt_ir::{
    BinaryOp, Decl, Expr, Function, MathFn, Role, Scalar, Stmt, StmtKind, Type, VarId, walk,
};
use lxopt_sets::Var;
use lxopt_symbolic::Poly;

/// A multiple of up to this much is like any affine subscript, and needs no test.
const SMALL_FACTOR: u64 = 1 << 14;
/// What the products of one expression may add up to. The other half of the range is left to its plain terms.
const LARGEST: f64 = 4e18;

/// Whether `poly` is a sum of small multiples.
pub(crate) fn is_plain(poly: &Poly) -> bool {
    poly.denominator() == 1
        && poly.terms().all(|(vars, factor)| {
            vars.is_empty() || vars.len() == 1 && factor.unsigned_abs() <= SMALL_FACTOR
        })
}

/// The text of each product in `function`, and of each quotient of one.
pub(crate) fn products(function: &Function) -> HashSet<String> {
    let mut found = HashSet::new();
    for stmt in &function.body {
        stmt.walk_exprs(&mut |node| {
            found.extend(is_product(node, function).then(|| function.show(node)))
        });
    }
    found
}

fn is_product(expr: &Expr, function: &Function) -> bool {
    let is_small =
        |factor: &Expr| factor.as_int().is_some_and(|own| own.unsigned_abs() <= SMALL_FACTOR);
    let is_steep = |node: &Expr| matches!(node, Expr::Binary(BinaryOp::Mul, a, b) if !is_small(a) && !is_small(b));
    matches!(expr, Expr::Binary(BinaryOp::Mul | BinaryOp::FloorDiv, ..))
        && function.type_of(expr) == Type::INDEX
        && expr.any(&is_steep)
}

/// The test on entry that no product but the `old` ones overflows; `None` if the arguments do not bound one.
pub(crate) fn test(function: &Function, old: &HashSet<String>) -> Option<Expr> {
    let assigned = function.assigned();
    let is_argument = |&var: &VarId| function.vars[var].role == Role::Param && !assigned[var];
    let arguments =
        function.vars.indices().filter(is_argument).map(|var| (var, Var(var.raw()).into()));
    let mut bounds = Bounds { function, old, known: arguments.collect() };
    let (mut largest, mut is_bounded) = (BTreeMap::<Vec<Var>, i64>::new(), true);
    walk(&function.body, &mut |stmt| {
        for expr in stmt.kind.exprs() {
            expr.walk(&mut |node| match bounds.of_products(node).filter(|own| !own.overflowed()) {
                Some(bound) => bound.terms().for_each(|(vars, factor)| {
                    let known = largest.entry(vars.to_vec()).or_default();
                    *known = factor.max(*known);
                }),
                None => is_bounded = false,
            });
        }
        bounds.known.extend(bounds.declared_by(stmt).filter(|own| !assigned[own.0]));
    });
    let term = |(vars, factor): (Vec<Var>, i64)| {
        vars.into_iter().fold(Poly::from(factor), |all, var| all * var.into())
    };
    let total = largest.into_iter().map(term).fold(Poly::from(0), |all, own| all + own);
    match total.as_constant() {
        _ if !is_bounded => None,
        Some(constant) => ((constant as f64) < LARGEST).then(|| Expr::bool(true)),
        None => {
            let magnitude = |var: Var| {
                Expr::Math(MathFn::Abs, vec![Expr::from(VarId::from_raw(var.0)).cast(Scalar::F64)])
            };
            Some(Expr::binary(BinaryOp::Lt, total.approximate(&magnitude)?, Expr::f64(LARGEST)))
        }
    }
}

/// Bounds on magnitudes.
struct Bounds<'a> {
    function: &'a Function,
    old: &'a HashSet<String>,
    known: HashMap<VarId, Poly>,
}

impl Bounds<'_> {
    fn declared_by(&self, stmt: &Stmt) -> Option<(VarId, Poly)> {
        match &stmt.kind {
            StmtKind::For(own) => {
                Some((own.var, self.of(&own.range.start)? + self.of(&own.range.end)?))
            }
            StmtKind::Decl(Decl { var, init: Some(init), .. }) => Some((*var, self.of(init)?)),
            _ => None,
        }
    }

    /// Of the new products among the terms of a sum.
    fn of_products(&self, expr: &Expr) -> Option<Poly> {
        match expr {
            Expr::Binary(BinaryOp::Add | BinaryOp::Sub, a, b) => {
                Some(self.of_products(a)? + self.of_products(b)?)
            }
            _ if is_product(expr, self.function)
                && !self.old.contains(&self.function.show(expr)) =>
            {
                self.of(expr)
            }
            _ => Some(0.into()),
        }
    }

    fn of(&self, expr: &Expr) -> Option<Poly> {
        use BinaryOp::*;
        let scalar = self.function.type_of(expr).scalar;
        match expr {
            _ if !scalar.is_integer() => None,
            Expr::Int(value, _) => value.checked_abs().map(Poly::from),
            Expr::Var(var) if self.known.contains_key(var) => self.known.get(var).cloned(),
            _ if scalar.bytes() < 8 => {
                Some((1 << (8 * scalar.bytes() - usize::from(!scalar.is_unsigned()))).into())
            }
            _ if scalar != Scalar::Index => None,
            Expr::Cast(_, a) | Expr::Unary(lxopt_ir::UnaryOp::Neg, a) => self.of(a),
            Expr::Binary(FloorDiv | CeilDiv | Shr, a, _) | Expr::Binary(Mod, _, a) => self.of(a),
            Expr::Binary(Add | Sub | Min | Max, a, b) | Expr::Select(_, a, b) => {
                Some(self.of(a)? + self.of(b)?)
            }
            Expr::Binary(Mul, a, b) => Some(self.of(a)? * self.of(b)?),
            _ => None,
        }
    }
}
