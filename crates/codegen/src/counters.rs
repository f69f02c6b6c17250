//! The loops that are open, and the way from their dense counters to expressions over their iterators.

use lxopt_ir::{Expr, VarId};
use lxopt_poly::{Symbols, vars};
use lxopt_sets::{Aff, Atom, Conj, Constraint, GaveUp, Var, lcm};

/// Sets speak of the counter `k` of a loop, while the IR has its iterator `j = offset + step*k`.
pub(crate) struct Counters {
    pub symbols: Symbols,
    open: Vec<Counter>,
}

struct Counter {
    counter: Var,
    iterator: VarId,
    /// The counter, with each counter's variable standing for its iterator.
    value: Fraction,
}

/// A quotient that is exact wherever it is used.
#[derive(Clone)]
struct Fraction {
    numerator: Aff,
    denominator: i64,
}

impl Counters {
    pub fn new(symbols: Symbols) -> Self {
        Self { symbols, open: Vec::new() }
    }

    /// Opens a loop whose iterator is `offset + step*counter`.
    pub fn open(
        &mut self,
        counter: Var,
        iterator: VarId,
        offset: &Aff,
        step: i64,
    ) -> Result<(), GaveUp> {
        let offset = self.fraction(offset)?;
        let numerator =
            (Aff::from(counter) * offset.denominator - offset.numerator) * step.signum();
        let denominator = offset.denominator.checked_mul(step.abs()).ok_or(GaveUp::TooLarge)?;
        self.open.push(Counter { counter, iterator, value: Fraction { numerator, denominator } });
        Ok(())
    }

    pub fn close(&mut self) {
        self.open.pop();
    }

    pub fn iterators(&self) -> impl Iterator<Item = VarId> {
        self.open.iter().map(|open| open.iterator)
    }

    pub fn expr(&self, aff: &Aff) -> Result<Expr, GaveUp> {
        let fraction = self.fraction(aff)?;
        Ok(self
            .symbols
            .expr(&fraction.numerator.floor_div(fraction.denominator), &|var| self.iterator(var)))
    }

    pub fn test(&self, conj: &Conj) -> Result<Expr, GaveUp> {
        let in_iterators = |own: &Constraint| {
            Ok(Constraint::new(self.fraction(own.expr())?.numerator, own.relation()))
        };
        let conj = conj.constraints().iter().map(in_iterators).collect::<Result<Conj, GaveUp>>()?;
        Ok(self.symbols.test(&conj, &|var| self.iterator(var)))
    }

    fn find(&self, var: Var) -> &Counter {
        self.open
            .iter()
            .rfind(|open| open.counter == var)
            .expect("only the counters of open loops are left")
    }

    fn iterator(&self, var: Var) -> Expr {
        self.find(var).iterator.into()
    }

    fn fraction(&self, aff: &Aff) -> Result<Fraction, GaveUp> {
        let mut sum = Fraction { numerator: aff.constant_term().into(), denominator: 1 };
        for (atom, factor) in aff.terms() {
            let term = match atom {
                Atom::Var(var) if vars::is_parameter(*var) => {
                    Fraction { numerator: (*var).into(), denominator: 1 }
                }
                Atom::Var(var) => self.find(*var).value.clone(),
                Atom::Floor(floor) => {
                    let inner = self.fraction(&floor.numerator)?;
                    Fraction {
                        numerator: inner
                            .numerator
                            .floor_div(inner.denominator.saturating_mul(floor.denominator)),
                        denominator: 1,
                    }
                }
            };
            let denominator = lcm(sum.denominator, term.denominator).ok_or(GaveUp::TooLarge)?;
            let numerator = sum.numerator * (denominator / sum.denominator)
                + term.numerator * *factor * (denominator / term.denominator);
            sum = Fraction { numerator, denominator };
        }
        if aff.overflowed() || sum.numerator.overflowed() { Err(GaveUp::TooLarge) } else { Ok(sum) }
    }
}
