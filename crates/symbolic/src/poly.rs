//! The arithmetic of polynomials. Like an [`Aff`], one whose coefficients do not fit is poisoned, and stays so.

use std::collections::BTreeMap;
use std::ops::{Add, Mul, Neg, Sub};

use itertools::Itertools;
use lxopt_sets::{Aff, Atom, Var, gcd};

/// Beyond these, a polynomial counts as overflowed.
const MOST_TERMS: usize = 256;
const HIGHEST_DEGREE: usize = 12;

/// A product of variables, sorted, each as often as its power.
type Monomial = Vec<Var>;

/// An integer polynomial over a positive denominator, in lowest terms. Equal polynomials compare equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Poly {
    terms: BTreeMap<Monomial, i64>,
    /// Zero if it has overflowed.
    denominator: i64,
}

impl Poly {
    /// The polynomial of an expression with no floors.
    pub fn from_aff(aff: &Aff) -> Option<Self> {
        let terms = aff.terms().iter().map(|(atom, factor)| {
            if let Atom::Var(var) = atom { Some((vec![*var], i128::from(*factor))) } else { None }
        });
        let terms = terms
            .chain([Some((Vec::new(), aff.constant_term().into()))])
            .collect::<Option<Vec<_>>>()?;
        Some(Self::new(terms, 1)).filter(|_| !aff.overflowed())
    }

    /// Its numerator, which has the same sign, if that is linear.
    pub fn linear_numerator(&self) -> Option<Aff> {
        let term = |(monomial, &factor): (&Monomial, &i64)| {
            monomial
                .iter()
                .at_most_one()
                .ok()
                .map(|var| var.map_or(Aff::from(1), |&var| var.into()) * factor)
        };
        self.terms.iter().map(term).sum::<Option<Aff>>().filter(|_| !self.overflowed())
    }

    /// Whether some step that led to it did not fit.
    pub fn overflowed(&self) -> bool {
        self.denominator == 0
    }

    /// The terms of its numerator, from the highest degree down.
    pub fn terms(&self) -> impl Iterator<Item = (&[Var], i64)> {
        self.terms
            .iter()
            .map(|(monomial, &factor)| (monomial.as_slice(), factor))
            .sorted_by_key(|term| std::cmp::Reverse(term.0.len()))
    }

    /// What its numerator is divided by.
    pub fn denominator(&self) -> i64 {
        self.denominator
    }

    /// Its value, if that is one integer.
    pub fn as_constant(&self) -> Option<i64> {
        self.linear_numerator()?.as_constant().filter(|_| self.denominator == 1)
    }

    /// Its variables, sorted.
    pub fn vars(&self) -> Vec<Var> {
        self.terms.keys().flatten().copied().sorted().dedup().collect()
    }

    /// The highest power of `var`.
    pub fn degree_in(&self, var: Var) -> usize {
        self.terms.keys().map(|monomial| power_of(monomial, var)).max().unwrap_or(0)
    }

    /// What multiplies this power of `var`.
    pub fn coefficient(&self, var: Var, power: usize) -> Self {
        let own = self.terms.iter().filter(|term| power_of(term.0, var) == power);
        Self::new(
            own.map(|(monomial, &factor)| {
                (monomial.iter().copied().filter(|&other| other != var).collect(), factor.into())
            }),
            self.denominator.into(),
        )
    }

    /// Its exact quotient by a positive number.
    pub fn divided(&self, divisor: i64) -> Self {
        Self::new(self.scaled_terms(1), i128::from(self.denominator) * i128::from(divisor))
    }

    /// Replaces one variable.
    pub fn substitute(&self, var: Var, value: &Self) -> Self {
        let powers = (0..=self.degree_in(var)).rev();
        powers
            .map(|power| self.coefficient(var, power))
            .reduce(|higher, own| higher * value.clone() + own)
            .expect("there is a power 0")
    }

    /// Replaces, all at once, the variables for which `value` gives a polynomial.
    pub fn substitute_all(&self, value: &impl Fn(Var) -> Option<Self>) -> Self {
        let term = |(monomial, factor): (&[Var], i64)| {
            monomial.iter().fold(Self::from(factor), |product, &var| {
                product * value(var).unwrap_or(var.into())
            })
        };
        self.terms().map(term).fold(Self::from(0), Add::add).divided(self.denominator)
    }

    /// How much it grows when `var` grows by one.
    pub fn difference(&self, var: Var) -> Self {
        self.substitute(var, &(Self::from(var) + 1.into())) - self.clone()
    }

    /// Its sum over `var` from `first` to `last`, which may be `first - 1` but no less.
    ///
    /// By Newton's formula, `p(x)` is the sum of its differences at 0 times the binomials `C(x, k)`, and the sum of
    /// `C(x, k)` over `x < n` is `C(n, k + 1)`.
    pub fn sum(&self, var: Var, first: &Self, last: &Self) -> Self {
        let (mut below, mut binomial, mut difference) =
            (Self::from(0), Self::from(1), self.clone());
        for order in 0..=self.degree_in(var) as i64 {
            binomial = (binomial * (Self::from(var) - order.into())).divided(order + 1);
            below = below + difference.coefficient(var, 0) * binomial.clone();
            difference = difference.difference(var);
        }
        below.substitute(var, &(last.clone() + 1.into())) - below.substitute(var, first)
    }

    /// Whether it is an integer wherever its variables are: its differences at zero then all are.
    pub fn is_integral(&self) -> bool {
        match self.vars().first() {
            Some(&var) if self.denominator > 1 => {
                self.coefficient(var, 0).is_integral() && self.difference(var).is_integral()
            }
            _ => self.denominator == 1,
        }
    }

    fn scaled_terms(&self, scale: i64) -> impl Iterator<Item = (Monomial, i128)> {
        self.terms.iter().map(move |(monomial, &factor)| {
            (monomial.clone(), i128::from(factor) * i128::from(scale))
        })
    }

    fn new(terms: impl IntoIterator<Item = (Monomial, i128)>, denominator: i128) -> Self {
        let fitting = || {
            let mut sums: BTreeMap<Monomial, i64> = BTreeMap::new();
            for (monomial, factor) in terms {
                let sum = sums.entry(monomial).or_default();
                *sum =
                    i64::try_from(factor).ok()?.checked_add(*sum).filter(|&sum| sum != i64::MIN)?;
            }
            sums.retain(|_, factor| *factor != 0);
            let denominator = i64::try_from(denominator).ok().filter(|&own| own > 0)?;
            let common = sums.values().fold(denominator, |common, &factor| gcd(common, factor));
            sums.values_mut().for_each(|factor| *factor /= common);
            let is_small = sums.len() <= MOST_TERMS
                && sums.keys().all(|monomial| monomial.len() <= HIGHEST_DEGREE);
            is_small.then_some(Self { terms: sums, denominator: denominator / common })
        };
        fitting().unwrap_or(Self { terms: BTreeMap::new(), denominator: 0 })
    }
}

fn power_of(monomial: &[Var], var: Var) -> usize {
    monomial.iter().filter(|&&own| own == var).count()
}

impl From<i64> for Poly {
    fn from(value: i64) -> Self {
        Self::new([(Vec::new(), value.into())], 1)
    }
}

impl From<Var> for Poly {
    fn from(var: Var) -> Self {
        Self::new([(vec![var], 1)], 1)
    }
}

impl Add for Poly {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let terms =
            self.scaled_terms(other.denominator).chain(other.scaled_terms(self.denominator));
        Self::new(terms, [self.denominator, other.denominator].map(i128::from).iter().product())
    }
}

impl Neg for Poly {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(self.scaled_terms(-1), self.denominator.into())
    }
}

impl Sub for Poly {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(-other)
    }
}

impl Mul for Poly {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let pairs = self.terms.iter().cartesian_product(&other.terms);
        let terms = pairs.map(|((a, &x), (b, &y))| {
            (a.iter().merge(b).copied().collect(), i128::from(x) * i128::from(y))
        });
        Self::new(terms, i128::from(self.denominator) * i128::from(other.denominator))
    }
}
