//! The temporaries through which a kernel hands back the variables that it changes.

use itertools::Itertools;
use lxopt_ir::Scalar;

use crate::region::c_type;

/// What a temporary holds after the kernel.
#[derive(Clone)]
pub(crate) enum Cell {
    /// The variable `name`.
    Value { name: String, ty: Scalar, is_live_in: bool },
    /// How far the pointer of this name has moved.
    Distance(String),
    /// How often each of these pointers is to take the value of the one beside it.
    Turns(Vec<[String; 2]>),
}

impl Cell {
    pub(crate) fn name(&self, prefix: &str) -> String {
        match self {
            Self::Value { name, .. } | Self::Distance(name) => format!("{prefix}_{name}"),
            Self::Turns(moves) => format!("{prefix}_{}", moves[0][0]),
        }
    }

    pub(crate) fn declaration(&self, prefix: &str) -> String {
        let (ty, first) = match self {
            Self::Value { name, ty, is_live_in } => {
                (*ty, if *is_live_in { name.as_str() } else { "0" })
            }
            Self::Distance(_) | Self::Turns(_) => (Scalar::I64, "0"),
        };
        format!("{} {} = {first};", c_type(ty), self.name(prefix))
    }

    /// The statement that hands it on to the user's variables.
    pub(crate) fn update(&self, prefix: &str) -> String {
        let cell = self.name(prefix);
        match self {
            Self::Value { name, .. } => format!("{name} = {cell};"),
            Self::Distance(name) => format!("{name} += {cell};"),
            Self::Turns(moves) => {
                let saves = moves
                    .iter()
                    .map(|[to, from]| format!("__typeof__({to}) {prefix}next_{to} = {from};"));
                let stores = moves.iter().map(|[to, _]| format!("{to} = {prefix}next_{to};"));
                format!("for (; {cell} > 0; {cell}--) {{ {} }}", saves.chain(stores).join(" "))
            }
        }
    }
}
