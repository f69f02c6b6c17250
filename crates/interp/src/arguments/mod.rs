//! The arguments of one call: scalars, and arrays in memory that native code can use as it is.

mod array;
mod compare;
mod fill;
mod npy;
mod reach;
mod sizes;

use std::path::PathBuf;

use indexmap::IndexMap;
use lxopt_ir::{Function, Param};

pub use array::Array;
pub(crate) use array::{Axis, axes_of};
pub(crate) use compare::element_name;
pub use compare::{Difference, Tolerance};

use crate::Value;

/// Why a function cannot be given arguments.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ArgumentError {
    #[error("no sizes were found that satisfy 'assume {0}'; give them with --param")]
    Assumption(String),
    #[error("the given sizes break 'assume {0}'")]
    BrokenAssumption(String),
    #[error("{value} does not fit the type of '{name}'")]
    Range { name: String, value: String },
    #[error("the shape of '{0}' cannot be evaluated for these sizes")]
    Shape(String),
    #[error("'{0}' is too large to allocate")]
    TooLarge(String),
    #[error("{}: {reason}", path.display())]
    File { path: PathBuf, reason: String },
}

/// How to make arguments. Equal inputs give equal arguments.
#[derive(Clone, Debug)]
pub struct Inputs {
    /// Values of scalar arguments by name.
    pub params: IndexMap<String, i64>,
    /// Values of floating-point arguments by name.
    pub reals: IndexMap<String, f64>,
    /// The value near which each other integer argument is chosen.
    pub size: i64,
    /// How far above `size` they may be, so that they differ from each other.
    pub spread: i64,
    /// Picks the data. Floats are positive with an even seed, and of both signs with an odd one,
    /// with which 8-bit and 16-bit integers also take any value where that is safe.
    pub seed: u64,
}

impl Default for Inputs {
    fn default() -> Self {
        Self { params: IndexMap::new(), reals: IndexMap::new(), size: 10, spread: 0, seed: 0 }
    }
}

/// One argument.
#[derive(Clone, Debug)]
pub enum Argument {
    /// Passed by value.
    Scalar(Value),
    /// Passed by reference.
    Array(Array),
}

/// The arguments of one call, by name and in the order of the signature.
#[derive(Clone, Debug)]
pub struct Arguments(pub IndexMap<String, Argument>);

impl Arguments {
    /// Arguments that suit `function`, and so any transformed form of it.
    pub fn generate(function: &Function, inputs: &Inputs) -> Result<Self, ArgumentError> {
        let scalars = sizes::choose(function, inputs)?;
        let integers = fill::integer_range(function, &scalars);
        let reach = reach::Reach::new(function, &scalars, &integers.range);
        let mut rng = fastrand::Rng::with_seed(inputs.seed);
        let mut argument = |param: &Param| {
            let Some(shape) = &param.shape else {
                return Ok(Argument::Scalar(scalars[&param.var]));
            };
            let var = &function.vars[param.var];
            let axes =
                reach.axes(param.var, shape).ok_or(ArgumentError::Shape(var.name.clone()))?;
            let mut array = Array::zeroed(var.ty.scalar, axes, &shape.layout)
                .ok_or(ArgumentError::TooLarge(var.name.clone()))?;
            fill::fill(&mut array, &integers, inputs.seed % 2 == 1, &mut rng);
            Ok(Argument::Array(array))
        };
        let named = |param: &Param| Ok((function.name_of(param.var).into(), argument(param)?));
        function.params.iter().map(named).collect::<Result<_, _>>().map(Self)
    }

    /// The array called `name`.
    pub fn array_mut(&mut self, name: &str) -> Option<&mut Array> {
        match self.0.get_mut(name)? {
            Argument::Array(array) => Some(array),
            Argument::Scalar(_) => None,
        }
    }

    /// One word for each argument of a native call: [`Value::bits`] or [`Array::pointer`].
    pub fn words(&mut self) -> Vec<u64> {
        let word = |argument: &mut Argument| match argument {
            Argument::Scalar(value) => value.bits,
            Argument::Array(array) => array.pointer().expose_provenance() as u64,
        };
        self.0.values_mut().map(word).collect()
    }

    /// The integer arguments, as `N=10, M=12`.
    pub fn sizes(&self) -> String {
        let sizes = self.0.iter().filter_map(|(name, argument)| match argument {
            Argument::Scalar(value) if value.scalar.is_integer() => Some(format!("{name}={value}")),
            _ => None,
        });
        sizes.collect::<Vec<_>>().join(", ")
    }
}
