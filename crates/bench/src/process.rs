//! Runs other programs, within a time limit.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, bail};

/// The status with which `timeout` reports that it stopped its command.
const TIMED_OUT: i32 = 124;

/// Runs `words` in `folder`, and fails unless they succeed within `seconds`.
pub fn run(words: &[impl AsRef<OsStr>], folder: &Path, seconds: f64) -> Result<Output> {
    // `timeout` also stops what a script or a compiler driver has started.
    let output = Command::new("timeout")
        .args(["-k", "5", &seconds.to_string()])
        .args(words)
        .current_dir(folder)
        // These would hold OpenBLAS to another machine's kernels.
        .env_remove("OPENBLAS_CORETYPE")
        .env_remove("OPENBLAS_L2_SIZE")
        .output()
        .context("cannot run 'timeout', of the GNU coreutils")?;
    match output.status.code() {
        Some(0) => Ok(output),
        Some(TIMED_OUT) => bail!("stopped after {seconds} s"),
        _ => {
            let said = String::from_utf8_lossy(&output.stderr);
            let mut lines = said.lines().filter(|line| !line.trim().is_empty());
            let reason = lines
                .clone()
                .find(|line| line.to_lowercase().contains("error"))
                .or(lines.next_back());
            bail!(
                "{}",
                reason.map_or(output.status.to_string(), |line| line.chars().take(200).collect())
            )
        }
    }
}

/// The first of `names` that is on `PATH`.
pub fn find(names: &[&str]) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let candidates = names
        .iter()
        .flat_map(|name| std::env::split_paths(&path).map(move |folder| folder.join(name)));
    candidates.filter(|file| file.is_file()).find_map(|file| std::path::absolute(file).ok())
}
