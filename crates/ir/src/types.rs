//! The types of values.

use std::fmt;

/// The type of one lane or one array element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Scalar {
    /// A 64-bit integer whose arithmetic is exact: overflow is an error, never a wrap.
    Index,
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
}

const NAMES: [(Scalar, &str); 12] = [
    (Scalar::Index, "index"),
    (Scalar::Bool, "bool"),
    (Scalar::I8, "i8"),
    (Scalar::I16, "i16"),
    (Scalar::I32, "i32"),
    (Scalar::I64, "i64"),
    (Scalar::U8, "u8"),
    (Scalar::U16, "u16"),
    (Scalar::U32, "u32"),
    (Scalar::U64, "u64"),
    (Scalar::F32, "f32"),
    (Scalar::F64, "f64"),
];

impl Scalar {
    /// The type that the IR spells `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        NAMES.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }

    /// How the IR spells it.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// Its size in memory.
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::Index | Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Whether it is `f32` or `f64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether it is `index` or a fixed-width integer.
    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    /// Whether it is one of `u8` to `u64`.
    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Wraps `value` into this integer type. A `u64` keeps its bits in the `i64`.
    pub fn wrap(self, value: i64) -> i64 {
        let unused = 64 - 8 * self.bytes() as u32;
        match self {
            Self::Bool => i64::from(value != 0),
            _ if self.is_unsigned() => ((value as u64) << unused >> unused) as i64,
            _ => value << unused >> unused,
        }
    }

    /// The number that the bits of a wrapped `value` stand for.
    pub fn widen(self, value: i64) -> i128 {
        if self == Self::U64 { i128::from(value as u64) } else { i128::from(value) }
    }

    /// A vector of this type.
    pub fn times(self, lanes: usize) -> Type {
        Type { scalar: self, lanes }
    }
}

/// A scalar, or a vector such as `f64x4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type {
    /// The type of each lane.
    pub scalar: Scalar,
    /// 1 for a scalar; otherwise a power of two up to [`Type::MAX_LANES`].
    pub lanes: usize,
}

impl Type {
    /// The widest vector.
    pub const MAX_LANES: usize = 64;
    /// The type of iterators, bounds and subscripts.
    pub const INDEX: Self = Self { scalar: Scalar::Index, lanes: 1 };
    /// The type of conditions.
    pub const BOOL: Self = Self { scalar: Scalar::Bool, lanes: 1 };

    /// The type that the IR spells `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        if let Some(scalar) = Scalar::from_name(name) {
            return Some(scalar.into());
        }
        let (scalar, lanes) = name.rsplit_once('x')?;
        let lanes = lanes.parse().ok().filter(|&lanes| Self::is_lane_count(lanes))?;
        Some(Scalar::from_name(scalar)?.times(lanes))
    }

    /// Whether a vector may have this many lanes.
    pub fn is_lane_count(lanes: usize) -> bool {
        lanes.is_power_of_two() && (2..=Self::MAX_LANES).contains(&lanes)
    }

    /// Whether it has more than one lane.
    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        scalar.times(1)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lanes {
            1 => write!(f, "{}", self.scalar),
            lanes => write!(f, "{}x{lanes}", self.scalar),
        }
    }
}
