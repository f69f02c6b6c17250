//! Sets in isl's notation.

use std::fmt::Display;

use itertools::Itertools;
use lxopt_sets::{Conj, Set, Var};

/// `[a, b]`.
pub fn tuple<T: Display>(entries: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", entries.into_iter().join(", "))
}

/// The condition, with every variable that is not among `named` quantified.
pub fn condition(conj: &Conj, named: &[Var]) -> String {
    let parts = conj
        .constraints()
        .iter()
        .map(|own| format!("{} {} 0", own.expr(), if own.is_equality() { "=" } else { ">=" }));
    let all = parts.chain(["true".into()]).join(" and ");
    match conj.vars().into_iter().filter(|var| !named.contains(var)).join(", ") {
        hidden if hidden.is_empty() => format!("({all})"),
        hidden => format!("(exists {hidden} : {all})"),
    }
}

/// The values of `named` in `set`.
pub fn set(set: &Set, named: &[Var]) -> String {
    let pieces = set.pieces().iter().map(|piece| condition(piece, named));
    format!("{{ {} : {} }}", tuple(named), pieces.chain(["false".into()]).join(" or "))
}
