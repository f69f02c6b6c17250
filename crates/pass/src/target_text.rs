//! Targets as text: a preset and overrides, as in `avx512,l2=1M,threads=8`.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::{Target, did_you_mean};

type Preset = (&'static str, fn() -> Target);

const PRESETS: [Preset; 5] = [
    ("host", Target::host),
    ("avx512", Target::avx512),
    ("avx2", Target::default),
    ("sse2", Target::sse2),
    ("neon", Target::neon),
];
const KEYS: [&str; 7] = ["vector", "registers", "fma", "l1", "l2", "l3", "threads"];
const UNITS: [(&str, usize); 4] = [("G", 1 << 30), ("M", 1 << 20), ("K", 1 << 10), ("", 1)];
const CACHE_BYTES: RangeInclusive<usize> = 1 << 10..=2 << 30;

/// Why the description of a target was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TargetError(String);

impl Target {
    pub(crate) fn avx512() -> Self {
        Self { vector_bytes: 64, vector_registers: 32, l2_bytes: 1 << 20, ..Self::default() }
    }

    pub(crate) fn sse2() -> Self {
        Self { vector_bytes: 16, has_fma: false, l2_bytes: 256 << 10, ..Self::default() }
    }

    pub(crate) fn neon() -> Self {
        Self { vector_bytes: 16, l1_bytes: 64 << 10, ..Self::avx512() }
    }

    fn set(&mut self, setting: &str) -> Result<(), String> {
        let (key, value) = setting
            .split_once('=')
            .ok_or_else(|| format!("expected KEY=VALUE after the preset, not '{setting}'"))?;
        let within = |range: RangeInclusive<usize>| {
            parse_size(value).filter(|size| range.contains(size)).ok_or_else(|| {
                let (least, most) = (show_size(*range.start()), show_size(*range.end()));
                format!("'{key}' takes a number from {least} to {most}, not '{value}'")
            })
        };
        match key {
            "vector" => {
                self.vector_bytes = Some(within(8..=64)?)
                    .filter(|bytes| bytes.is_power_of_two())
                    .ok_or("'vector' takes a power of two")?;
            }
            "registers" => self.vector_registers = within(8..=128)?,
            "fma" => self.has_fma = value.parse().or(Err("'fma' takes 'true' or 'false'"))?,
            "l1" => self.l1_bytes = within(CACHE_BYTES)?,
            "l2" => self.l2_bytes = within(CACHE_BYTES)?,
            "l3" => self.l3_bytes = within(CACHE_BYTES)?,
            "threads" => self.threads = within(1..=4096)?,
            _ => return Err(unknown("key", key, &KEYS)),
        }
        Ok(())
    }
}

impl FromStr for Target {
    type Err = TargetError;

    /// With no preset, the overrides apply to the host.
    fn from_str(text: &str) -> Result<Self, TargetError> {
        let mut items = text.split(',').map(str::trim).peekable();
        let name = items.next_if(|item| !item.contains('=')).unwrap_or("host");
        let (_, preset) = PRESETS
            .iter()
            .find(|(preset, _)| *preset == name)
            .ok_or_else(|| TargetError(unknown("target", name, &PRESETS.map(|(name, _)| name))))?;
        let mut target = preset();
        items.try_for_each(|setting| target.set(setting)).map_err(TargetError)?;
        Ok(target)
    }
}

impl fmt::Display for Target {
    /// Every key, so that the text means the same on any host.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [l1, l2, l3] = [self.l1_bytes, self.l2_bytes, self.l3_bytes].map(show_size);
        write!(
            f,
            "vector={},registers={},fma={},l1={l1},l2={l2},l3={l3},threads={}",
            self.vector_bytes, self.vector_registers, self.has_fma, self.threads
        )
    }
}

/// Reads a number with an optional `K`, `M` or `G`.
pub(crate) fn parse_size(text: &str) -> Option<usize> {
    let text = text.to_ascii_uppercase();
    UNITS.iter().find_map(|(suffix, unit)| {
        text.strip_suffix(suffix)?.parse::<usize>().ok()?.checked_mul(*unit)
    })
}

fn show_size(size: usize) -> String {
    let (suffix, unit) =
        UNITS.into_iter().find(|(_, unit)| size.is_multiple_of(*unit)).unwrap_or(("", 1));
    format!("{}{suffix}", size / unit)
}

fn unknown(kind: &str, name: &str, known: &[&str]) -> String {
    let hint = did_you_mean(name, known.iter().copied());
    format!("unknown {kind} '{name}': expected one of {}{hint}", known.join(", "))
}
