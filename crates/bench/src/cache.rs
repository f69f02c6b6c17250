//! Keeps the peers' results for `--reuse-peers`, by a hash of what they depend on.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use crate::options::Options;
use crate::program::Program;
use crate::variant::Variant;

pub struct Slot(PathBuf);

impl Slot {
    pub fn new(program: &Program, variant: &Variant, options: &Options) -> Self {
        let mut hasher = DefaultHasher::new();
        let threads =
            (std::thread::available_parallelism().ok(), std::env::var_os("OMP_NUM_THREADS"));
        (&program.files, &program.flags, variant, threads, options.timeout.to_bits())
            .hash(&mut hasher);
        Self(options.out.join(format!("peers/{:016x}", hasher.finish())))
    }

    /// The seconds, or why there are none.
    pub fn load(&self) -> Option<Result<f64, String>> {
        let text = fs::read_to_string(&self.0).ok()?;
        Some(text.parse().map_err(|_| text))
    }

    pub fn store(&self, seconds: &Result<f64, String>) -> std::io::Result<()> {
        fs::create_dir_all(self.0.parent().expect("a slot is in a folder"))?;
        fs::write(&self.0, seconds.as_ref().map_or_else(String::clone, f64::to_string))
    }
}
