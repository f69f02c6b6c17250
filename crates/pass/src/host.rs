//! Finds out what machine this process runs on.

use std::fs;

use crate::Target;
use crate::target_text::parse_size;

impl Target {
    /// This machine. What the system does not tell comes from the nearest preset.
    pub fn host() -> Self {
        let mut target = vector_unit();
        for (level, bytes) in (0..).map_while(cache).flatten() {
            match level {
                1 => target.l1_bytes = bytes,
                2 => (target.l2_bytes, target.l3_bytes) = (bytes, bytes),
                _ => target.l3_bytes = bytes,
            }
        }
        target.threads = std::thread::available_parallelism().map_or(1, usize::from);
        target
    }
}

#[cfg(target_arch = "x86_64")]
fn vector_unit() -> Target {
    if is_x86_feature_detected!("avx512f") {
        Target::avx512()
    } else if is_x86_feature_detected!("avx2") {
        Target { has_fma: is_x86_feature_detected!("fma"), ..Target::default() }
    } else {
        Target::sse2()
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn vector_unit() -> Target {
    if cfg!(target_arch = "aarch64") { Target::neon() } else { Target::sse2() }
}

/// Linux lists a core's caches from the inside out. The outer `None` ends the list; the inner one
/// is a cache of instructions, or of unknown size.
fn cache(index: usize) -> Option<Option<(usize, usize)>> {
    let read = |field| {
        fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{field}")).ok()
    };
    let level = read("level")?.trim().parse().ok()?;
    let holds_data = read("type")?.trim() != "Instruction";
    let bytes = read("size").and_then(|size| parse_size(size.trim()));
    Some(bytes.filter(|&bytes| holds_data && bytes > 0).map(|bytes| (level, bytes)))
}
