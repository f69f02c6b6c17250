//! The machine that code is tuned for. Code stays correct on any other.

/// What the cost models know of a machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The width of a vector register.
    pub vector_bytes: usize,
    /// How many vector registers there are.
    pub vector_registers: usize,
    /// Whether it has a fused multiply-add.
    pub has_fma: bool,
    /// The first-level data cache of one core.
    pub l1_bytes: usize,
    /// The second-level cache of one core.
    pub l2_bytes: usize,
    /// The last-level cache.
    pub l3_bytes: usize,
    /// How many threads to plan for.
    pub threads: usize,
}

impl Target {
    /// The size of a cache line.
    pub const LINE_BYTES: i64 = 64;
}

impl Default for Target {
    /// A common machine with AVX2.
    fn default() -> Self {
        Self {
            vector_bytes: 32,
            vector_registers: 16,
            has_fma: true,
            l1_bytes: 32 << 10,
            l2_bytes: 512 << 10,
            l3_bytes: 16 << 20,
            threads: 4,
        }
    }
}
