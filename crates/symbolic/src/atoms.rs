//! From `index` expressions to polynomials and back.

use lxopt_ir::{BinaryOp, Expr, Scalar, UnaryOp};
use lxopt_sets::Var;

use crate::Poly;

/// Names the parts of an expression that are not sums or products.
pub trait Atoms {
    /// The polynomial that stands for such a part, if one may.
    fn atom(&mut self, expr: &Expr) -> Option<Poly>;

    /// What a variable stands for.
    fn meaning(&self, var: Var) -> Expr;

    /// The polynomial of an `index` expression. A division counts as a product only if it is always exact.
    fn poly(&mut self, expr: &Expr) -> Option<Poly> {
        let poly = match expr {
            Expr::Int(value, Scalar::Index) => Some(Poly::from(*value)),
            Expr::Unary(UnaryOp::Neg, operand) => Some(-self.poly(operand)?),
            Expr::Binary(BinaryOp::Add, left, right) => Some(self.poly(left)? + self.poly(right)?),
            Expr::Binary(BinaryOp::Sub, left, right) => Some(self.poly(left)? - self.poly(right)?),
            Expr::Binary(BinaryOp::Mul, left, right) => Some(self.poly(left)? * self.poly(right)?),
            Expr::Binary(BinaryOp::FloorDiv | BinaryOp::CeilDiv, left, right)
                if right.as_int() > Some(0) =>
            {
                Some(self.poly(left)?.divided(right.as_int()?)).filter(Poly::is_integral)
            }
            _ => None,
        };
        poly.filter(|poly| !poly.overflowed()).or_else(|| self.atom(expr))
    }

    /// An expression for a polynomial whose values are integers; `None` if it has overflowed.
    ///
    /// Terms that the denominator divides stand outside the division, where an affine analysis can see them.
    fn expr(&self, poly: &Poly) -> Option<Expr> {
        let denominator = Some(poly.denominator()).filter(|&own| own > 0)?;
        let product = |(vars, factor): (&[Var], i64)| {
            (
                vars.iter()
                    .fold(Expr::index(factor.abs()), |product, &var| product * self.meaning(var)),
                factor < 0,
            )
        };
        let (whole, fractional): (Vec<_>, Vec<_>) =
            poly.terms().partition(|term| term.1 % denominator == 0);
        let quotient = sum(fractional.into_iter().map(product))
            .map(|own| (Expr::binary(BinaryOp::FloorDiv, own, denominator.into()), false));
        let whole = whole.into_iter().map(|(vars, factor)| product((vars, factor / denominator)));
        Some(sum(quotient.into_iter().chain(whole)).unwrap_or(0.into()))
    }
}

impl Poly {
    /// Its value as an `f64`, which cannot overflow, given that of each variable; `None` if it has overflowed.
    pub fn approximate(&self, value: &impl Fn(Var) -> Expr) -> Option<Expr> {
        let term = |(vars, factor): (&[Var], i64)| {
            let size = factor.abs() as f64 / self.denominator() as f64;
            let factors = (size != 1.0)
                .then(|| Expr::f64(size))
                .into_iter()
                .chain(vars.iter().map(|&var| value(var)));
            (Expr::chain(BinaryOp::Mul, factors).unwrap_or(Expr::f64(1.0)), factor < 0)
        };
        (!self.overflowed()).then(|| sum(self.terms().map(term)).unwrap_or(Expr::f64(0.0)))
    }
}

/// The sum of terms, each with whether it is subtracted.
fn sum(terms: impl Iterator<Item = (Expr, bool)>) -> Option<Expr> {
    let (subtracted, added): (Vec<_>, Vec<_>) = terms.partition(|term| term.1);
    added.into_iter().chain(subtracted).fold(None, |total, (term, is_subtracted)| {
        Some(match (total, is_subtracted) {
            (None, false) => term,
            (None, true) => term
                .as_int()
                .map_or_else(|| Expr::unary(UnaryOp::Neg, term), |value| (-value).into()),
            (Some(total), false) => total + term,
            (Some(total), true) => total - term,
        })
    })
}
