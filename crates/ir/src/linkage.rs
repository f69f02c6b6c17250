//! The symbol and calling convention under which compiled code offers a function, if not its own.
//!
//! ```text
//! #[symbol = "ddot_"] #[by_reference = (i32(n))] #[returns = result[]]
//! func @ddot(n: index, x: f64[n], y: f64[n], result: f64[])
//! ```
//!
//! is `double ddot_(const int32_t *n, double *x, double *y)`. Passes and the interpreter see the plain function.

use crate::typing::{Checked, require};
use crate::{AttrValue, Expr, Function, Scalar, VarId, attr};

/// How callers from outside reach a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linkage {
    /// What the linker calls it.
    pub symbol: String,
    /// How each argument is passed, in order.
    pub params: Vec<(VarId, Passing)>,
}

/// How one argument is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// A scalar by value, or an array by its address.
    Plain,
    /// A scalar by its address, where it has this type.
    Reference(Scalar),
    /// Not at all: it is one cell, whose last value is returned.
    Returned,
}

impl Function {
    /// What `#[symbol]`, `#[by_reference]` and `#[returns]` say; `None` without a symbol.
    pub fn linkage(&self) -> Option<Linkage> {
        let AttrValue::Text(symbol) = self.attrs.get(attr::SYMBOL)? else { return None };
        let references = self.attrs.tuple(attr::BY_REFERENCE).unwrap_or_default();
        let passing = |var: VarId| {
            let is_own = |expr: &&Expr| match expr {
                Expr::Cast(_, operand) => **operand == var.into(),
                _ => **expr == var.into(),
            };
            let is_returned = self.attrs.expr(attr::RETURNS) == Some(&Expr::load(var, Vec::new()));
            match references.iter().map(|entry| &entry.expr).find(is_own) {
                Some(stored) => Passing::Reference(self.type_of(stored).scalar),
                None if is_returned => Passing::Returned,
                None => Passing::Plain,
            }
        };
        let params = self.params.iter().map(|param| (param.var, passing(param.var))).collect();
        Some(Linkage { symbol: symbol.clone(), params })
    }

    pub(crate) fn check_linkage(&self) -> Checked {
        let Some(Linkage { symbol, params }) = self.linkage() else {
            let names = [attr::SYMBOL, attr::BY_REFERENCE, attr::RETURNS];
            return require(!names.iter().any(|name| self.attrs.has(name)), || {
                "a calling convention needs '#[symbol = \"name\"]'".into()
            });
        };
        let is_name = symbol.starts_with(|c: char| !c.is_ascii_digit())
            && symbol.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        require(is_name, || "'#[symbol]' takes a name".into())?;
        let count =
            |is_meant: fn(Passing) -> bool| params.iter().filter(|own| is_meant(own.1)).count();
        let listed = self.attrs.tuple(attr::BY_REFERENCE).map(<[_]>::len);
        let found = count(|passing| matches!(passing, Passing::Reference(_)));
        require(listed == Some(found) || !self.attrs.has(attr::BY_REFERENCE), || {
            "'#[by_reference]' takes a tuple of distinct scalar arguments".into()
        })?;
        require(
            count(|passing| passing == Passing::Returned)
                == usize::from(self.attrs.has(attr::RETURNS)),
            || "'#[returns]' takes an argument of one cell".into(),
        )
    }
}
