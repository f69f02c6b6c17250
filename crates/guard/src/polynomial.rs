//! `index` expressions as polynomials whose atoms are whatever is not a sum or a product.
//!
//! `(i + 1) * (n + 2) + j` is `i·n + 2i + n + j + 2`. Divided by `n + 2` it is `i + 1`, with `j` left over.

use indexmap::{IndexMap, IndexSet};
use lxopt_ir::{BinaryOp, Expr, Stmt, StmtKind, UnaryOp};

/// Beyond this many terms an expression is left as it is written.
const MOST_TERMS: usize = 64;

/// A product of atoms, as their sorted numbers.
pub(crate) type Monomial = Vec<usize>;

/// The atoms of some polynomials.
#[derive(Default)]
pub(crate) struct Atoms(IndexSet<Expr>);

/// Monomials with their non-zero coefficients, in the order in which they were met.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Polynomial(pub(crate) IndexMap<Monomial, i64>);

/// Gathers the like terms that substitution has left in subscripts, bounds and directives.
pub fn simplify_positions(body: &mut [Stmt]) {
    let simplify = |expr: &mut Expr| *expr = simplified(expr);
    for stmt in body {
        stmt.rewrite_exprs(&mut |expr| {
            if let Expr::Load(access) = expr {
                access.subscripts.iter_mut().for_each(simplify);
            }
        });
        stmt.walk_mut(&mut |stmt| match &mut stmt.kind {
            StmtKind::Assign(assign) => assign.target.subscripts.iter_mut().for_each(simplify),
            StmtKind::For(_) | StmtKind::Directive(_) => {
                stmt.kind.exprs_mut().into_iter().for_each(simplify)
            }
            _ => {}
        });
    }
}

/// An `index` expression with its products multiplied out and its like terms gathered.
pub fn simplified(expr: &Expr) -> Expr {
    let mut atoms = Atoms::default();
    atoms.read(expr).map_or_else(|| expr.clone(), |polynomial| atoms.write(&polynomial))
}

impl Atoms {
    pub(crate) fn get(&self, number: usize) -> &Expr {
        &self.0[number]
    }

    /// `None` if it is too large.
    pub(crate) fn read(&mut self, expr: &Expr) -> Option<Polynomial> {
        match expr {
            Expr::Int(value, _) => Some(Polynomial::term(Vec::new(), *value)),
            Expr::Unary(UnaryOp::Neg, a) => Polynomial::default().plus(&self.read(a)?, -1),
            Expr::Binary(BinaryOp::Add, a, b) => self.read(a)?.plus(&self.read(b)?, 1),
            Expr::Binary(BinaryOp::Sub, a, b) => self.read(a)?.plus(&self.read(b)?, -1),
            Expr::Binary(BinaryOp::Mul, a, b) => self.read(a)?.times(&self.read(b)?),
            _ => Some(Polynomial::term(vec![self.0.insert_full(expr.clone()).0], 1)),
        }
    }

    pub(crate) fn write(&self, polynomial: &Polynomial) -> Expr {
        let mut terms: Vec<_> = polynomial.0.iter().filter(|term| !term.0.is_empty()).collect();
        terms.sort_by_key(|term| *term.1 < 0);
        let mut constant = polynomial.constant();
        let mut total = None;
        if constant > 0 && terms.first().is_some_and(|term| *term.1 < 0) {
            total = Some(Expr::index(std::mem::take(&mut constant)));
        }
        for (monomial, &factor) in terms {
            let product = |factor: i64| {
                monomial
                    .iter()
                    .fold(Expr::index(factor), |product, &atom| product * self.0[atom].clone())
            };
            total = Some(match total {
                None if factor == -1 => Expr::unary(UnaryOp::Neg, product(1)),
                None => product(factor),
                Some(total) if factor < 0 => total - product(-factor),
                Some(total) => Expr::binary(BinaryOp::Add, total, product(factor)),
            });
        }
        total.unwrap_or(0.into()) + constant
    }
}

impl Polynomial {
    pub(crate) fn term(monomial: Monomial, factor: i64) -> Self {
        Self((factor != 0).then_some((monomial, factor)).into_iter().collect())
    }

    pub(crate) fn constant(&self) -> i64 {
        self.0.get(&Monomial::new()).copied().unwrap_or(0)
    }

    /// The term of the highest degree.
    pub(crate) fn leading(&self) -> Option<(&Monomial, i64)> {
        let terms = self.0.iter().map(|(monomial, factor)| (monomial, *factor));
        terms.max_by_key(|(monomial, _)| (monomial.len(), *monomial))
    }

    /// `self + factor * other`.
    pub(crate) fn plus(mut self, other: &Self, factor: i64) -> Option<Self> {
        for (monomial, own) in &other.0 {
            let sum = self.0.entry(monomial.clone()).or_insert(0);
            *sum = sum.checked_add(own.checked_mul(factor)?).filter(|&sum| sum != i64::MIN)?;
        }
        self.0.retain(|_, factor| *factor != 0);
        (self.0.len() <= MOST_TERMS).then_some(self)
    }

    fn times(&self, other: &Self) -> Option<Self> {
        itertools::iproduct!(&self.0, &other.0).try_fold(Self::default(), |sum, (a, b)| {
            let monomial = itertools::merge(a.0, b.0).copied().collect();
            sum.plus(&Self::term(monomial, *a.1), *b.1)
        })
    }

    /// The quotient and the rest, where the quotient takes every term that the divisor's leading term divides.
    pub(crate) fn divided(&self, divisor: &Self) -> Option<(Self, Self)> {
        let (lead, lead_factor) = divisor.leading()?;
        let (mut quotient, mut rest) = (Self::default(), self.clone());
        for _ in 0..MOST_TERMS {
            let divisible = rest.0.iter().filter(|term| term.1 % lead_factor == 0);
            let parts = divisible
                .filter_map(|(monomial, factor)| Some((without(monomial, lead)?, *factor)));
            let Some((monomial, factor)) = parts.min_by_key(|part| std::cmp::Reverse(part.0.len()))
            else {
                return Some((quotient, rest));
            };
            let part = Self::term(monomial, factor / lead_factor);
            rest = rest.plus(&part.times(divisor)?, -1)?;
            quotient = quotient.plus(&part, 1)?;
        }
        None
    }
}

fn without(monomial: &Monomial, divisor: &Monomial) -> Option<Monomial> {
    let mut rest = monomial.clone();
    for atom in divisor {
        rest.remove(rest.iter().position(|own| own == atom)?);
    }
    Some(rest)
}
