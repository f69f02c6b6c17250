//! Index expressions that know their own bounds, so that arrays can be sized to fit their subscripts.
//!
//! A bound is `a*N + b*M + c`. As `N` and `M` are not negative, the lesser of two bounds is at least their
//! coefficient-wise minimum: `i - j` with `i` in `[0, N - 1]` and `j` in `[1, M]` lies in `[-M, N - 2]`.

use std::array::from_fn;

type Bound = [i64; 3];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub low: Bound,
    pub high: Bound,
}

impl Span {
    pub const ZERO: Self = Self { low: [0; 3], high: [0; 3] };

    pub fn hull(self, other: Self) -> Self {
        Self {
            low: from_fn(|n| self.low[n].min(other.low[n])),
            high: from_fn(|n| self.high[n].max(other.high[n])),
        }
    }

    /// As a dimension of an array.
    pub fn dimension(self) -> String {
        let show = |bound: Bound| {
            let terms =
                [Index::size(0), Index::size(1)].into_iter().zip(bound).filter(|term| term.1 != 0);
            let sum = terms.map(|(size, factor)| size.times(factor)).reduce(|a, b| a.plus(&b));
            sum.map_or(Index::constant(bound[2]), |sum| sum.shifted(bound[2])).text
        };
        format!("{}..={}", show(self.low), show(self.high))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Index {
    pub text: String,
    pub span: Span,
}

impl Index {
    pub fn constant(value: i64) -> Self {
        Self::between(value.to_string(), value, value)
    }

    pub fn between(text: String, low: i64, high: i64) -> Self {
        Self { text, span: Span { low: [0, 0, low], high: [0, 0, high] } }
    }

    /// `N` or `M`.
    pub fn size(which: usize) -> Self {
        let bound = from_fn(|n| (n == which).into());
        Self { text: ["N", "M"][which].into(), span: Span { low: bound, high: bound } }
    }

    pub fn plus(&self, other: &Self) -> Self {
        let (a, b) = (self.span, other.span);
        let span = Span {
            low: from_fn(|n| a.low[n] + b.low[n]),
            high: from_fn(|n| a.high[n] + b.high[n]),
        };
        let text = match other.text.strip_prefix('-') {
            Some(rest) => format!("{} - {rest}", self.text),
            None => format!("{} + {}", self.text, other.text),
        };
        Self { text, span }
    }

    pub fn shifted(&self, offset: i64) -> Self {
        if offset == 0 { self.clone() } else { self.plus(&Self::constant(offset)) }
    }

    /// A multiple of a name.
    pub fn times(&self, factor: i64) -> Self {
        let [low, high] =
            [self.span.low, self.span.high].map(|bound| bound.map(|term| term * factor));
        let text = match factor {
            1 => self.text.clone(),
            -1 => format!("-{}", self.text),
            _ => format!("{factor}*{}", self.text),
        };
        Self {
            text,
            span: if factor < 0 { Span { low: high, high: low } } else { Span { low, high } },
        }
    }

    pub fn floordiv(&self, divisor: i64) -> Self {
        Self {
            text: format!("({}) floordiv {divisor}", self.text),
            span: self.span.hull(Span::ZERO),
        }
    }

    pub fn modulo(&self, divisor: i64) -> Self {
        Self::between(format!("({}) mod {divisor}", self.text), 0, divisor - 1)
    }

    pub fn min(&self, other: &Self) -> Self {
        let span = Span { high: self.span.high, ..self.span.hull(other.span) };
        Self { text: format!("min({}, {})", self.text, other.text), span }
    }

    pub fn max(&self, other: &Self) -> Self {
        let span = Span { low: self.span.low, ..self.span.hull(other.span) };
        Self { text: format!("max({}, {})", self.text, other.text), span }
    }
}
