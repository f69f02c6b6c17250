//! C expressions as text, with only the brackets that C or its warnings ask for.

use std::fmt::{self, Display};

use itertools::Itertools;

/// How tightly an expression binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Choice,
    Logic,
    Bits,
    Comparison,
    Sum,
    Product,
    Prefix,
    Primary,
}

#[derive(Clone, Debug)]
pub(crate) struct Text {
    text: String,
    level: Level,
}

impl Text {
    pub fn primary(text: impl Into<String>) -> Self {
        Self { text: text.into(), level: Level::Primary }
    }

    /// A literal, which may have a sign.
    pub fn number(text: String) -> Self {
        Self { level: if text.starts_with('-') { Level::Prefix } else { Level::Primary }, text }
    }

    pub fn call(callee: impl Display, arguments: impl IntoIterator<Item = impl Display>) -> Self {
        Self::primary(format!("{callee}({})", arguments.into_iter().format(", ")))
    }

    pub fn prefix(self, symbol: &str) -> Self {
        Self { text: format!("{symbol}{}", self.at(Level::Primary)), level: Level::Prefix }
    }

    pub fn cast(self, ty: impl Display) -> Self {
        Self { text: format!("({ty}){}", self.at(Level::Prefix)), level: Level::Prefix }
    }

    pub fn element(self, subscript: impl Display) -> Self {
        Self::primary(format!("{}[{subscript}]", self.at(Level::Primary)))
    }

    pub fn infix(self, symbol: &str, right: Self) -> Self {
        let (level, least_left, least_right) = match symbol {
            "*" | "/" | "%" => (Level::Product, Level::Product, Level::Prefix),
            "+" | "-" => (Level::Sum, Level::Sum, Level::Product),
            "&" | "|" | "^" | "<<" | ">>" => (Level::Bits, Level::Prefix, Level::Prefix),
            "&&" | "||" => {
                let other = if symbol == "&&" { "||" } else { "&&" };
                let left = if self.text.contains(other) { Level::Comparison } else { Level::Logic };
                (Level::Logic, left, Level::Comparison)
            }
            _ => {
                let left = if self.text.starts_with('!') { Level::Primary } else { Level::Sum };
                (Level::Comparison, left, Level::Sum)
            }
        };
        Self { text: format!("{} {symbol} {}", self.at(least_left), right.at(least_right)), level }
    }

    pub fn choose(self, a: Self, b: Self) -> Self {
        let text = format!("{} ? {} : {b}", self.at(Level::Logic), a.at(Level::Logic));
        Self { text, level: Level::Choice }
    }

    /// The text for a place that needs at least `level`.
    pub fn at(self, level: Level) -> String {
        if self.level >= level { self.text } else { format!("({})", self.text) }
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
