//! How the options change a kernel's sizes.

use clap::ValueEnum;

/// The sizes at which tiles and caches do worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Rounding {
    Prime,
    PowerOfTwo,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Sizes {
    /// Multiply each size of each kernel by this
    #[arg(long, default_value_t = 1.0, value_parser = crate::options::positive)]
    pub scale: f64,

    /// Grow the sizes so that the largest array is this many times as large
    #[arg(long, default_value_t = 1.0, value_parser = crate::options::positive, conflicts_with = "scale")]
    pub data: f64,

    /// Move each size to the nearest number of this kind
    #[arg(long)]
    pub round: Option<Rounding>,
}

impl Sizes {
    /// What becomes of `size` in a kernel whose arrays grow along at most `rank` dimensions.
    pub fn of(&self, size: f64, rank: usize) -> u64 {
        let size = (size * self.scale * self.data.powf(1.0 / rank.max(1) as f64)).round().max(1.0);
        let is_prime =
            |&n: &u64| n > 1 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
        match self.round {
            None => size as u64,
            Some(Rounding::Prime) => (0..)
                .flat_map(|gap| [size as u64 + gap, (size as u64).saturating_sub(gap)])
                .find(is_prime)
                .expect("there is always a next prime"),
            Some(Rounding::PowerOfTwo) => 1 << size.log2().round() as u32,
        }
    }
}

impl std::fmt::Display for Sizes {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.data == 1.0 {
            true => write!(out, "scale {}", self.scale)?,
            false => write!(out, "{} times the data", self.data)?,
        }
        self.round.iter().try_for_each(|&kind| write!(out, ", {}", crate::options::name_of(kind)))
    }
}

#[test]
fn rounds_and_grows() {
    let sizes = |data, round| Sizes { scale: 1.0, data, round };
    assert_eq!(sizes(1.0, Some(Rounding::Prime)).of(1000.0, 2), 997);
    assert_eq!(sizes(1.0, Some(Rounding::PowerOfTwo)).of(1200.0, 2), 1024);
    assert_eq!(sizes(10.0, None).of(1000.0, 2), 3162);
}
